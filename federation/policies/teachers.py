"""How the updates of many teachers become one: equations 6 to 11.

>>> careful, careless = np.eye(2), np.full((2, 2), 0.5)
>>> trust(np.array([careful, careful, careless])).round(2).tolist()
[1.0, 1.0, 0.04]
"""

from __future__ import annotations

import numpy as np

from ..messages import Array

RATE, GLOBAL_RATE = 0.03, 1.0
"""The local and the global learning rate."""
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
    return np.asarray(model + GLOBAL_RATE * (weights * updates).sum(0) / weights.sum(0))
