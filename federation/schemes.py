"""The arithmetic of the schemes: equations 6 to 15 of Papadopoulos et al.

>>> careful, careless = np.eye(2), np.full((2, 2), 0.5)
>>> trust(np.array([careful, careful, careless])).round(2).tolist()
[1.0, 1.0, 0.04]
"""

from __future__ import annotations

import numpy as np

from .messages import Array

RATE = 0.03
"""The local learning rate. The global one is 1."""
TRANSFER, MULTI_TASK = 2.0, 1.0
"""Strengths against a loss that is summed over a task's demonstrations."""
_SOFTENING = 0.01
_NEAREST = 0.02
"""Profiles that are closer than this count as this close, so that no weight is infinite."""
_LONGEST = 3.0
"""An update is cut to this many times the median length."""


def profile(chosen: Array, shown: Array, behaviours: int) -> Array:
    """Q: where the shared model chooses a row's behaviour, how often the teacher chose a column's.

    Rows with few demonstrations behind them lean to agreement, and all are rounded to twentieths.
    """
    table = 2 * np.eye(behaviours)
    np.add.at(table, (chosen, shown), 1)
    return np.asarray(np.rint(20 * table / table.sum(1, keepdims=True)) / 20)


def trust(profiles: Array) -> Array:
    """Equation 9, with the median profile as the global one. The nearer half all count as 1."""
    offsets = profiles - np.median(profiles, axis=0)
    distances = np.sqrt((offsets**2).mean((1, 2)))
    usual = max(float(np.median(distances)), _NEAREST)
    return np.asarray(usual / distances.clip(min=usual))


def bounded(updates: Array) -> Array:
    """No teacher can pull the model much further than the others do."""
    lengths = np.linalg.norm(updates, axis=1, keepdims=True) + 1e-12
    limit = _LONGEST * np.quantile(lengths, 0.5, method="lower")
    return np.asarray(updates * np.minimum(limit / lengths, 1))


def styles(updates: Array, count: int) -> Array:
    """θ of equation 11 when it is first drawn up: teachers whose updates point the same way."""
    from scipy.cluster.hierarchy import fcluster, linkage

    directions = updates / (np.linalg.norm(updates, axis=1, keepdims=True) + 1e-12)
    return np.asarray(fcluster(linkage(directions, "ward"), count, "maxclust") - 1)


def updated(model: Array, updates: Array, weights: Array) -> Array:
    """Equation 6, where Γ is a mean weighted by teacher and parameter: 7, 9, 10 or 11."""
    if not weights.any():
        return model
    return np.asarray(model + (weights * updates).sum(0) / weights.sum(0))


# With the other tasks' models held still, each scheme below adds a quadratic term to one task's
# loss: a spring on each parameter, given as a row of stiffnesses and a row of forces. `models` has
# a row for each task: how far each parameter is from the common start, or NaN if it has none.


def transfer(models: Array, task: int, sources: Array) -> Array:
    """Equation 13: the distance to each task in `sources`, over the parameters in common."""
    others = models[sources] + 0 * models[task]
    return np.array([TRANSFER * (~np.isnan(others)).sum(0), TRANSFER * np.nansum(others, axis=0)])


def task_covariance(models: Array) -> Array:
    """Ω⁻¹ of equation 15 at its optimum: the square root of AᵀA, scaled to a trace of 1.

    >>> task_covariance(np.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])).round(1).tolist()
    [[0.3, 0.3, 0.0], [0.3, 0.3, 0.0], [0.0, 0.0, 0.4]]
    """
    values, vectors = np.linalg.eigh(models @ models.T)
    roots = np.sqrt(values.clip(min=0))
    roots += _SOFTENING * roots.sum() + 1e-12  # Ω must exist even where two tasks are the same.
    return np.asarray(vectors * (roots / roots.sum()) @ vectors.T)


def multi_task(models: Array, task: int, family: Array) -> Array:
    """Equation 14: λ/2 tr(AΩAᵀ), over the parameters that a whole family of tasks has."""
    common = ~np.isnan(models[family]).any(0)
    matrix = np.where(common, models[family], 0.0)
    own = int(family[:task].sum())
    precision = np.linalg.inv(task_covariance(matrix))[own]
    others = precision @ matrix - precision[own] * matrix[own]
    return np.array([MULTI_TASK * precision[own] * common, -MULTI_TASK * others])
