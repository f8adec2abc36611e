"""The axes along which executions may cluster: time, and each key of their context."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..records.arrays import Positions
from ..records.executions import CASE, Floats
from .history import PREVIOUS_PROCESS, WEEK, Labels, WorkHistory, categories

_NUMBER_BINS = 16
_TIME_BINS = 12
_MOST_VALUES = 200
"""Of a key with more values, those with the greatest sum of responses are looked at."""
_MOST_NUMBERS = 6
"""More whole numbers than this in one cluster are an amount, which a range describes better."""
_SAMPLED = 5000
"""Executions that suffice to place the bins."""
_CYCLE_SECONDS = {"hour": WEEK / 7, "weekday": WEEK}
_CYCLES = 3
"""In fewer weeks than this, a bad Monday cannot be told from bad Mondays."""


class Axis(NamedTuple):
    """Executions in bins: ranges of a number, or values that have no order."""

    key: str | None
    """None for time."""
    labels: Labels
    """Each execution's bin, or -1 if it has no value."""
    bins: int
    numbers: Floats | None = None
    """Each execution's number, if the bins are ranges."""
    choices: int = 0
    """Or else how many values there are. The last bin holds those that have none to themselves."""
    most_chosen: int = _MOST_VALUES
    """How many of the values one cluster may have."""


def axes_of(history: WorkHistory, response: Floats, first: int | None) -> list[Axis]:
    """Time, if there is a period that begins at `first`, and then the keys that can be scanned."""
    axes = [] if first is None else [_time_axis(history, first)]
    covered = np.fmax.reduce(history.time) - np.fmin.reduce(history.time)
    for key in history.context:
        if key != CASE and not covered < _CYCLES * _CYCLE_SECONDS.get(key, 0):
            axes += _context_axes(history, key, response)
    return axes


def _time_axis(history: WorkHistory, first: int) -> Axis:
    """Bins that are narrower in the period, which begins at `first`, and yet more so at its end."""
    size = history.size
    cuts = [
        np.linspace(0, first, _TIME_BINS, endpoint=False),
        np.linspace(first, size, _TIME_BINS, endpoint=False),
        size - (size - first) / _TIME_BINS / 2 ** np.arange(1, 5),
    ]
    edges = history.time[np.minimum(np.concatenate(cuts).astype(int), size - 1)]
    return _ranges(None, history.time, edges)


def _context_axes(history: WorkHistory, key: str, response: Floats) -> Iterator[Axis]:
    """Whole numbers may be amounts or the names of places, so they are tried both ways."""
    column = history.context[key]
    step = history.size // _SAMPLED + 1
    numbers, times = column.numbers[::step], history.time[::step]
    numbers, times = numbers[~np.isnan(numbers)], times[~np.isnan(numbers)]
    distinct = np.unique(numbers)
    if len(distinct) > 2:
        if np.ptp(times) > 0 and abs(np.corrcoef(numbers, times)[0, 1]) > 0.95:
            return  # A clock or a serial number says no more than time does.
        edges = np.quantile(numbers, np.arange(_NUMBER_BINS) / _NUMBER_BINS, method="lower")
        yield _ranges(key, column.numbers, np.append(edges, distinct[1]))
    are_names = len(distinct) <= 2 or (len(distinct) <= _MOST_VALUES and not (distinct % 1).any())
    if are_names or column.texts:
        labels, values = categories(column)
        if key == PREVIOUS_PROCESS:  # What follows a failure is often a retry, and tells of that.
            labels[_follows_a_failure(history)] = -1
        sums = np.bincount(labels + 1, response, len(values) + 1)[1:]
        kept = np.argsort(-sums, kind="stable")[:_MOST_VALUES]
        kept = kept[sums[kept] >= 2]
        bins = np.append(np.full(len(values), len(kept)), -1)
        bins[kept] = np.arange(len(kept))
        if len(kept) and (choices := np.count_nonzero(np.bincount(labels + 1)[1:])) > 1:
            most = _MOST_VALUES if len(distinct) <= 2 else _MOST_NUMBERS
            yield Axis(key, bins[labels], len(kept) + 1, None, int(choices), most)


def _ranges(key: str | None, numbers: Floats, lower_edges: Floats) -> Axis:
    edges = np.unique(lower_edges)[1:]
    labels = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, side="right"))
    return Axis(key, labels, len(edges) + 1, numbers)


def _follows_a_failure(history: WorkHistory) -> Positions:
    order = history.by_robot
    is_same_robot = np.diff(history.robot[order]) == 0
    return np.asarray(order[1:][history.failed[order[:-1]] & is_same_robot])
