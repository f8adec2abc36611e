"""The compiled arithmetic of the IMM filter, on a bank with one Gaussian for each mode.

`means` has shape (modes, d) and `covariances` (modes, d, d). Both are changed in place.
"""

from __future__ import annotations

import math

import numpy as np

from ..compiled import compiled
from .features import Floats

NUDGE = 2.0**-20
"""The step of the finite differences that linearise a controller, in metres."""


@compiled
def mix(chances: Floats, stay: float, means: Floats, covariances: Floats) -> Floats:
    """Start each mode from the modes that may have led to it, and return their prior chances.

    With probability `1 - stay` the mode is drawn afresh, so each mode blends its own Gaussian with
    one pooled Gaussian. That equals the usual sum over pairs of modes, in linear time.
    """
    modes, size = means.shape
    pooled_mean, pooled = np.zeros(size), np.zeros((size, size))
    for mode in range(modes):
        for i in range(size):
            pooled_mean[i] += chances[mode] * means[mode, i]
    for mode, i, j in np.ndindex(modes, size, size):
        spread = (means[mode, i] - pooled_mean[i]) * (means[mode, j] - pooled_mean[j])
        pooled[i, j] += chances[mode] * (covariances[mode, i, j] + spread)
    priors: Floats = stay * chances + (1 - stay) / modes
    for mode in range(modes):
        own = stay * chances[mode] / priors[mode]
        gap = means[mode] - pooled_mean
        for i, j in np.ndindex(size, size):
            blend = own * covariances[mode, i, j] + (1 - own) * pooled[i, j]
            covariances[mode, i, j] = blend + own * (1 - own) * gap[i] * gap[j]
        for i in range(size):
            means[mode, i] -= (1 - own) * gap[i]
    return priors


@compiled
def predict(
    means: Floats,
    covariances: Floats,
    velocities: Floats,
    seconds: float,
    variances: Floats,
    lost: float,
) -> None:
    """One Euler step. `velocities[mode]` is at the mean, then with each coordinate nudged.

    No variance grows past `lost`: far from its mean, a linearised controller says nothing true.
    """
    modes, size = means.shape
    jacobian = np.empty((size, size))
    for mode in range(modes):
        for i, j in np.ndindex(size, size):
            slope = (velocities[mode, 1 + j, i] - velocities[mode, 0, i]) / NUDGE
            jacobian[i, j] = (i == j) + seconds * slope
        moved = jacobian @ covariances[mode] @ jacobian.T
        for i in range(size):
            means[mode, i] += seconds * velocities[mode, 0, i]
            moved[i, i] += variances[mode]
        shrink = np.sqrt(lost / np.maximum(np.diag(moved), lost))
        for i, j in np.ndindex(size, size):
            covariances[mode, i, j] = (moved[i, j] + moved[j, i]) / 2 * (shrink[i] * shrink[j])


@compiled
def update(
    priors: Floats, means: Floats, covariances: Floats, seen: Floats, variance: float
) -> tuple[Floats, float]:
    """Take in the coordinates that are not NaN; give the modes' chances and the log likelihood.

    Their errors are independent, so they go in one at a time and no matrix is inverted.
    """
    modes, size = means.shape
    scores = np.log(priors)
    for mode, k in np.ndindex(modes, size):
        if not math.isnan(seen[k]):
            column = covariances[mode, k].copy()
            total = max(float(column[k]), 0.0) + variance
            error = seen[k] - means[mode, k]
            scores[mode] -= (error**2 / total + math.log(total)) / 2
            for i in range(size):
                weight = column[i] / total
                means[mode, i] += weight * error
                for j in range(size):
                    covariances[mode, i, j] -= weight * column[j]
    odds: Floats = np.exp(scores - scores.max())
    return odds / odds.sum(), scores.max() + math.log(odds.sum())
