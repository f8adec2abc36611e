"""What tasks teach each other: transfer (equations 12, 13) and multi-task learning (14, 15).

With the other tasks' models held still, each adds a quadratic term to one task's loss. The server
works that term out, and the sites descend on it. `models` has a row for each task, which holds how
far each parameter has moved from the start that all have in common, or NaN where it has none.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..messages import Array

TRANSFER, MULTI_TASK = 2.0, 1.0
"""Strengths against a loss that is summed over a task's demonstrations."""
_SOFTENING = 0.01


class Pull(NamedTuple):
    """A spring on each parameter. Springs add up, and rest at `force / stiffness`."""

    stiffness: Array
    force: Array

    @classmethod
    def towards(cls, anchor: Array, stiffness: Array | float) -> Pull:
        return cls(stiffness * np.ones_like(anchor), stiffness * anchor)

    def energy(self, vector: Any) -> Any:
        return (vector * (self.stiffness * vector / 2 - self.force)).sum()


def transfer(models: Array, task: int, teachers: Array) -> Pull:
    """Equation 13: the distance to each task in `teachers`, over the parameters in common."""
    others = models[teachers] + 0 * models[task]
    return Pull(TRANSFER * (~np.isnan(others)).sum(0), TRANSFER * np.nansum(others, axis=0))


def task_covariance(models: Array) -> Array:
    """Ω⁻¹ of equation 15 at its optimum: the square root of AᵀA, scaled to a trace of 1.

    >>> task_covariance(np.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])).round(1).tolist()
    [[0.3, 0.3, 0.0], [0.3, 0.3, 0.0], [0.0, 0.0, 0.4]]
    """
    values, vectors = np.linalg.eigh(models @ models.T)
    roots = np.sqrt(values.clip(min=0))
    roots += _SOFTENING * roots.sum() + 1e-12  # Ω must exist even where two tasks are the same.
    return np.asarray(vectors * (roots / roots.sum()) @ vectors.T)


def multi_task(models: Array, task: int, family: Array) -> Pull:
    """Equation 14: λ/2 tr(AΩAᵀ), over the parameters that a whole family of tasks has."""
    common = ~np.isnan(models[family]).any(0)
    matrix = np.where(common, models[family], 0.0)
    own = int(family[:task].sum())
    precision = np.linalg.inv(task_covariance(matrix))[own]
    others = precision @ matrix - precision[own] * matrix[own]
    return Pull(MULTI_TASK * precision[own] * common, -MULTI_TASK * others)
