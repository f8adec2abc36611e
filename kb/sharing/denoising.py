"""From noisy tallies of successes and failures to counts that a model can take at face value.

Taking noisy counts as they are invents trials for pairs that nobody tried. So each pair's counts
are replaced by those that say as much about its rate as the noisy ones do: the posterior of the
rate is worked out with the noise in the likelihood, and matched to a Beta distribution by its mean
and variance, as in expectation propagation. The priors are fitted to the table itself.

Here a lone failure among untried pairs is probably noise, and the busy pair keeps its counts:

>>> noisy = np.zeros((1, 20, 2), int)
>>> noisy[0, :3] = [(40, 10), (0, 1), (-1, 0)]
>>> total = NoisySum(1, 20)
>>> total.add(np.arange(1), np.arange(20), noisy, epsilon=3)
>>> total.denoised(own_trials=np.zeros((1, 20)))[0, :3].round().tolist()
[[40.0, 10.0], [0.0, 0.0], [0.0, 0.0]]
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, expit, gammaln, xlogy

from ...mdrs.signature import Floats

Integers = NDArray[np.integer[Any]]

_CLEAR_TRIALS = 30
"""A pair with this many trials more than noise would give keeps its counts as they are."""
_EDGES = np.r_[0, expit(np.linspace(-7, 7, 47)), 1]
_RATES = (_EDGES[:-1] + _EDGES[1:]) / 2
"""The grid of rates of success. It is symmetric about one half."""
_CONCENTRATIONS = (1, 2, 4, 8, 16, 32)
"""Those that are tried for the Beta prior of the rates."""
_EM_STEPS = 40


def noise_variance(epsilon: float) -> float:
    """The variance of the discrete Laplace distribution with scale 1 / epsilon.

    >>> round(noise_variance(3), 2)
    0.11
    """
    return 0.5 / math.sinh(epsilon / 2) ** 2


def noise_margin(cells: int, epsilon: float) -> float:
    """A total that the noise in so many cells passes less than once in 500 times.

    It is three standard deviations, and some more for the long tail that a few cells have.
    """
    return 3 * math.sqrt(cells * noise_variance(epsilon)) + 6 / epsilon


class NoisySum:
    """A sum of tables of successes and failures, each with discrete Laplace noise in every cell."""

    def __init__(self, rows: int, columns: int) -> None:
        self._counts, self._clipped = np.zeros((2, rows, columns, 2), np.int64)
        self._tables = np.zeros((rows, columns), np.int64)
        self._variances = np.zeros((rows, columns))

    def add(self, rows: Integers, columns: Integers, counts: Integers, epsilon: float) -> None:
        """Add a table of shape (rows, columns, 2), whose noise has the scale 1 / epsilon.

        A row may be named several times.
        """
        cells = np.ix_(rows, columns)
        np.add.at(self._counts, cells, counts)
        np.add.at(self._clipped, cells, counts.clip(min=0))
        np.add.at(self._tables, cells, 1)
        np.add.at(self._variances, cells, noise_variance(epsilon))

    @property
    def variance(self) -> float:
        """The largest variance of the noise in any cell of the sum."""
        return float(self._variances.max(initial=0))

    def denoised(self, own_trials: NDArray[Any]) -> Floats:
        """Shape (rows, columns, 2): fractional successes and failures, none below zero.

        `own_trials` says how often each pair was tried at home, which may hint at how often it was
        tried elsewhere.
        """
        result = self._counts.clip(min=0).astype(float)
        successes, failures = self._counts.sum((0, 1)).clip(min=0) + 1
        for tables in np.unique(self._tables[self._tables > 0]).tolist():
            covered = self._tables == tables
            epsilon = 2 * math.asinh((2 * self._variances[covered].mean() / tables) ** -0.5)
            spurious = tables / math.sinh(epsilon)  # What clipped noise adds to an untried pair.
            most = _CLEAR_TRIALS + math.ceil(spurious + 4 * math.sqrt(spurious / min(epsilon, 1)))
            unclear = covered & (self._clipped.sum(2) <= most)
            if unclear.any():
                result[unclear] = _equivalent_counts(
                    np.column_stack([self._clipped[unclear], own_trials[unclear].clip(max=3)]),
                    _count_probabilities(tables, epsilon, most),
                    successes / (successes + failures),
                )
        return result


def _count_probabilities(tables: int, epsilon: float, most: int) -> Floats:
    """Shape (counts, intensities, rates): the chance of each sum of clipped, noisy successes.

    A pair's trials are taken to be Poisson with some intensity, and spread evenly over the tables.
    """
    counts = np.arange(4 * most)
    means = np.outer(np.r_[0, np.geomspace(0.2, 1.5 * most, 14)], _RATES)[..., None] / tables
    exact = np.exp(xlogy(counts, means) - means - gammaln(counts + 1))
    noise = math.tanh(epsilon / 2) * np.exp(-epsilon * abs(counts[:, None] - counts))
    noise[:, 0] /= 1 - math.exp(-epsilon)  # Every negative count is clipped to zero.
    summed = np.fft.irfft(np.fft.rfft(exact @ noise) ** tables)
    return np.moveaxis(summed[..., : most + 1].clip(min=1e-15), 2, 0)


def _equivalent_counts(pairs: NDArray[Any], probabilities: Floats, mean_rate: float) -> Floats:
    """For rows of (successes, failures, group), the exact counts that would say as much.

    Each group has its own distribution of intensities.
    """
    distinct, places, repeats = np.unique(
        pairs.astype(np.int64), axis=0, return_inverse=True, return_counts=True
    )
    successes, failures, groups = distinct.T
    likelihood = probabilities[successes] * probabilities[failures, :, ::-1]

    def fitted(concentration: float) -> tuple[float, Floats, Floats]:
        """The log evidence, the prior of the rates, and each row's posterior."""
        prior = np.diff(betainc(concentration * mean_rate, concentration * (1 - mean_rate), _EDGES))
        by_intensity = likelihood @ prior
        weights = _mixture_weights(by_intensity, groups, repeats)
        posterior = np.einsum("ni,nir->nr", weights, likelihood) * prior
        return repeats @ np.log(posterior.sum(1)), prior, posterior

    _, prior, posterior = max(map(fitted, _CONCENTRATIONS), key=lambda fit: fit[0])
    return np.asarray(
        (_beta_matching(posterior) - _beta_matching(prior[None])).clip(min=0)[places.ravel()]
    )


def _mixture_weights(likelihood: Floats, groups: Integers, repeats: Integers) -> Floats:
    """For each row, the weights of the components in its group, fitted by EM."""
    members = (groups == np.arange(groups.max() + 1)[:, None]) * repeats
    weights = np.ones(likelihood.shape)
    for _ in range(_EM_STEPS):
        shares = weights * likelihood
        totals = members @ (shares / shares.sum(1, keepdims=True)) + 1 / likelihood.shape[1]
        weights = (totals / totals.sum(1, keepdims=True))[groups]
    return weights


def _beta_matching(masses: Floats) -> Floats:
    """For each distribution on the grid, the Beta's two parameters with its mean and variance."""
    masses = masses / masses.sum(1, keepdims=True)
    mean = masses @ _RATES
    variance = (masses * (_RATES - mean[:, None]) ** 2).sum(1)
    return np.asarray(
        np.column_stack([mean, 1 - mean]) * (mean * (1 - mean) / variance - 1)[:, None]
    )
