"""Sums, ranks, medians and rates within groups: of an array's items, or of robots."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

SETTLED = 30
"""The executions at which a robot's own record counts as much as that of its kind."""


class Groups:
    """Items that share a label, each group in the items' own order.

    >>> groups = Groups(np.array([7, 3, 7, 7]))
    >>> groups.ranks.tolist(), groups.sums_before(np.array([1.0, 2.0, 4.0, 8.0])).tolist()
    ([0, 0, 1, 2], [0.0, 0.0, 1.0, 5.0])
    """

    def __init__(self, labels: Ints) -> None:
        self.order = np.argsort(labels, kind="stable")
        """The items, group by group."""
        ordered = labels[self.order]
        is_first = np.ones(len(labels), bool)
        is_first[1:] = ordered[1:] != ordered[:-1]
        self.starts = np.flatnonzero(is_first)
        """Where each group begins in `order`."""
        self.labels = ordered[self.starts]
        self.sizes = np.append(self.starts[1:], len(labels))[: len(self.starts)] - self.starts
        self._place = np.empty(len(labels), np.intp)
        self._place[self.order] = np.arange(len(labels))
        self.numbers = (is_first.cumsum() - 1)[self._place]
        """Each item's group, as a position among `labels`."""
        self._first = self.starts[self.numbers]
        self.ranks = self._place - self._first
        """How many of its group come before each item."""

    def sums_before(self, values: Floats) -> Floats:
        """For each item, the sum of the values of its group's earlier items, on the last axis."""
        ordered = values.take(self.order, -1)
        before = ordered.cumsum(-1) - ordered
        return np.asarray(before.take(self._place, -1) - before.take(self._first, -1))


class Kinds:
    """Each robot's told kind, as a number from 1, or 0 for none. Tables have a row for each."""

    def __init__(self, labels: Ints) -> None:
        self._members = (labels == np.arange(1, labels.max() + 1)[:, None]).astype(float)
        self._has_kind = (labels > 0)[:, None]

    def __bool__(self) -> bool:
        return len(self._members) > 0

    def sums_of_others(self, table: Floats) -> Floats:
        """For each robot, the sum of the rows of the other robots of its kind."""
        return np.asarray(self._members.T @ (self._members @ table) - table * self._has_kind)

    def blended(self, table: Floats, experience: Floats) -> Floats:
        """Each row, moved towards those of its kind the more, the less experience it has."""
        if not self:
            return table
        own = (experience / (experience + SETTLED))[:, None]
        fellows = np.maximum(self.sums_of_others(own), 0)
        typical = self.sums_of_others(own * table) / np.maximum(fellows, 1e-9)
        return np.asarray(table + (1 - own) * np.minimum(4 * fellows, 1) * (typical - table))


def medians(labels: Ints, values: Floats, size: int) -> Floats:
    """The median of the values with each label from 0 to `size - 1`, or NaN if there is none."""
    ordered = values[np.lexsort((values, labels))]
    counts = np.bincount(labels, minlength=size)
    present = np.flatnonzero(counts)
    firsts, counts = (counts.cumsum() - counts)[present], counts[present]
    result = np.full(size, np.nan)
    result[present] = (ordered[firsts + (counts - 1) // 2] + ordered[firsts + counts // 2]) / 2
    return result


def smoothed(counts: Floats, prior: Floats | float, trials: float = 6) -> Floats:
    """The share of wins among stacked wins and losses, with so many more trials at a prior rate."""
    return np.asarray((counts[0] + trials * prior) / (counts[0] + counts[1] + trials))


def entries(table: Floats, rows: Ints, columns: Ints) -> Floats:
    """Some entries of a table whose last row and column stand for all after them."""
    height, width = table.shape
    return np.asarray(table[np.minimum(rows, height - 1), np.minimum(columns, width - 1)])


def logit(chance: Floats) -> Floats:
    return np.asarray(np.log(chance / (1 - chance)))


def expit(log_odds: Floats) -> Floats:
    """The inverse of `logit`, which never quite reaches 0 or 1."""
    return np.asarray(1 / (1 + np.exp(-np.minimum(np.maximum(log_odds, -20), 20))))
