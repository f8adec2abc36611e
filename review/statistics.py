"""Likelihood ratios between groups of executions, given what was expected of each execution.

A *response* is a number from 0 to 1 for each execution: whether it failed, or the rank of its
duration. *Tallies* are an array whose first axis holds a group's size, the sum of its responses,
and the sum that was expected.

>>> inside, whole = np.array([10, 8, 2.0]), np.array([100, 20, 20.0])
>>> round(float(contrast(inside, whole)), 1)
9.7
"""

from __future__ import annotations

from functools import cache, cached_property

import numpy as np

from ..chances.dispersion import dispersion
from ..records.arrays import Positions
from ..records.executions import CASE, Floats, Selection
from .history import Labels, WorkHistory, categories

FALSE_ALARMS = 0.01
"""The chance allowed to each kind of search of finding something where there is nothing."""

_TINY = 1e-9
_PRIOR_EXECUTIONS = 4
"""A group's own rate outweighs what was expected of it once it has more executions than this."""
_RUN = 20
_FEW_GROUPS = 20
_MAX_DISPERSION = 10.0
_MEASURED = 30_000
"""Executions that suffice to measure the usual dispersion."""
RANK_PRECISION = 3
"""The variance of a failure at even odds, 1/4, over that of a rank, 1/12."""


def contrast(inside: Floats, whole: Floats) -> Floats:
    """The log-likelihood ratio that a part has a rate of its own; negative if that is the lower."""
    outside = whole - inside
    ratio = _divergence(inside) + _divergence(outside) - _divergence(whole)
    sign = np.sign(inside[1] * outside[2] - outside[1] * inside[2])
    return np.asarray(sign * np.maximum(ratio, 0) * (inside[0] > 0.5) * (outside[0] > 0.5))


def _divergence(tallies: Floats) -> Floats:
    rest, expected_rest = np.maximum(tallies[0] - tallies[1:], _TINY)
    observed, expected = np.maximum(tallies[1:], _TINY)
    return np.asarray(observed * np.log(observed / expected) + rest * np.log(rest / expected_rest))


def odds_ratio(tallies: Floats) -> Floats:
    """The observed odds over the expected ones, drawn towards 1 where the group is small."""
    size, observed, expected = tallies
    usual = np.clip(expected / np.maximum(size, 1), _TINY, 1 - _TINY)
    rate = (observed + _PRIOR_EXECUTIONS * usual) / (size + _PRIOR_EXECUTIONS)
    return np.asarray(rate / (1 - rate) * (1 - usual) / usual)


@cache
def log_subsets(choices: int, most: int) -> Floats:
    """The penalty for picking the best 1, 2, ... `most` of some choices.

    The size k is given the prior 1 / (k (k + 1)), which sums to 1.
    """
    sizes = np.arange(1, most + 1)
    subsets = np.cumsum(np.log((choices + 1 - sizes) / sizes))
    return np.asarray(subsets + np.log(sizes * (sizes + 1)))


def group_ranks(values: Floats, groups: Labels) -> Floats:
    """Each value's rank within its group, from 0 to 1. Equal values share the middle rank.

    >>> group_ranks(np.array([5.0, 9, 2, 2]), np.array([0, 0, 1, 1])).tolist()
    [0.25, 0.75, 0.5, 0.5]
    """
    step = np.ptp(values) + 2
    cells, of_value, ties = np.unique(
        groups * step + (values - values.min() + 1), return_inverse=True, return_counts=True
    )
    sizes, group = np.bincount(groups), (cells // step).astype(int)
    below = np.cumsum(ties) - ties / 2 - (np.cumsum(sizes) - sizes)[group]
    return np.asarray((below / sizes[group])[of_value])


class Baseline:
    """The response expected of each execution, from the groups that it is in."""

    def __init__(self, response: Floats, *groupings: Labels) -> None:
        self.response = response
        self.expected = np.full(len(response), (response.sum() + 0.5) / (len(response) + 1))
        for labels in groupings:
            self.fit(slice(None), labels)

    def tallies(self, rows: Selection, labels: Labels, groups: int = 0) -> Floats:
        """Shape (3, groups), for some executions with a label each."""
        weights = (None, self.response[rows], self.expected[rows])
        return np.array([np.bincount(labels, each, groups) for each in weights], float)

    def each(self, rows: Positions) -> Floats:
        """The tallies of each of some executions alone."""
        return np.array([np.ones(len(rows)), self.response[rows], self.expected[rows]])

    def fit(self, rows: Selection, labels: Labels) -> None:
        """Move the odds of each group of some executions to those that were observed."""
        ratio, expected = odds_ratio(self.tallies(rows, labels))[labels], self.expected[rows]
        self.expected[rows] = expected * ratio / (1 + expected * (ratio - 1))


class Bursts:
    """How far executions fail together: in a robot's runs of consecutive ones, or by the case."""

    def __init__(self, history: WorkHistory) -> None:
        self._history = history

    @cached_property
    def _groupings(self) -> list[Labels]:
        history, runs = self._history, np.empty(self._history.size, np.intp)
        runs[history.by_robot] = np.arange(history.size) // _RUN
        return [runs, *(categories(of)[0] for key, of in history.context.items() if key == CASE)]

    def runs(self, rows: Positions) -> int:
        return len(np.unique(self._groupings[0][rows]))

    def allow(self, strength: float, rows: Positions, residuals: Floats) -> bool:
        """Whether evidence of so many times what is needed outlasts their dispersion."""
        return strength > _MAX_DISPERSION or (strength > 1 and strength > self.of(rows, residuals))

    def of(self, rows: Positions, residuals: Floats) -> float:
        """The dispersion of some executions. Where they lie in few groups, the others' tells it."""
        others, found, latest = residuals.copy(), 1.0, slice(-_MEASURED, None)
        others[rows] = 0
        for labels in self._groupings:
            groups = len(np.unique(labels[rows]))
            own = _excess(residuals[rows], labels[rows])
            usual = _excess(others[latest], labels[latest])
            found = max(found, 1 + (groups * own + _FEW_GROUPS * usual) / (groups + _FEW_GROUPS))
        return found


def _excess(residuals: Floats, labels: Labels) -> float:
    """The dispersion beyond 1. Residuals that add up to less than one failure prove little."""
    squares = float(residuals @ residuals)
    return (dispersion(residuals, [labels]) - 1) * squares / (squares + 1)
