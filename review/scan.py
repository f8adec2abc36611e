"""Scan statistics: the bins of an axis, and the robots, in which the response stands out most.

Every score is a log-likelihood ratio less the logarithm of the number of choices that were open,
so that scores from different searches can be compared with each other and with one threshold.
The subset search follows Neill, "Fast subset scan for spatial pattern detection" (2012).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..records.arrays import Flags
from ..records.executions import Floats
from .axes import Axis
from .statistics import contrast, log_subsets

OPEN_RANGES, CLOSED_RANGES = math.log(20), math.log(1000)
"""The penalties for a threshold and for a range with two ends. Neighbouring ranges hold nearly the
same executions, so these are effective numbers of choices, which `benchmarks/review.py` checks."""
_ALTERNATIONS = 4


class Picks(NamedTuple):
    """For each row of a table, its best bins."""

    score: Floats
    penalty: Floats
    bins: Flags


class Block(NamedTuple):
    """Some rows of a table, and the bins in which they together stand out."""

    score: float
    units: Flags
    bins: Picks


def best_bins(axis: Axis, table: Floats, precision: float, whole: Floats | None = None) -> Picks:
    """For each row of tallies of shape (3, rows, bins), the range or the set that scores best.

    It is contrasted with the rest of its row, or of the tallies `whole`.
    """
    whole = table.sum(axis=2, keepdims=True) if whole is None else whole.reshape(3, 1, 1)
    rows = np.arange(table.shape[1])
    if axis.numbers is not None:
        sums = np.concatenate([np.zeros_like(whole), table.cumsum(axis=2)], axis=2)
        starts, ends = np.triu_indices(axis.bins + 1, 1)
        penalties = np.where((starts == 0) | (ends == axis.bins), OPEN_RANGES, CLOSED_RANGES)
        scores = precision * contrast(sums[..., ends] - sums[..., starts], whole) - penalties
        best, bins = scores.argmax(axis=1), np.arange(axis.bins)
        chosen = (starts[best, None] <= bins) & (bins < ends[best, None])
    else:
        named = table[..., :-1]
        order = np.argsort(-contrast(named, whole), axis=1)[:, : axis.most_chosen]
        penalties = log_subsets(axis.choices, order.shape[1])
        sums = named[:, rows[:, None], order].cumsum(axis=2)
        scores = precision * contrast(sums, whole) - penalties
        best, chosen = scores.argmax(axis=1), np.zeros(table.shape[1:], bool)
        chosen[rows[:, None], order] = np.arange(order.shape[1]) <= best[:, None]
    return Picks(scores[rows, best], penalties[best], chosen)


def best_units(inside: Floats, whole: Floats, precision: float) -> tuple[float, Flags]:
    """The units, such as robots, whose tallies `inside` stand out most from their `whole` ones.

    Those with nothing inside are no choice, so that it costs nothing to leave them out.
    """
    order = np.argsort(-contrast(inside, whole))
    order = order[inside[0, order] > 0]
    if not (count := len(order)):
        return -math.inf, np.ones(inside.shape[1], bool)
    ratios = contrast(inside[:, order].cumsum(axis=1), whole[:, order].cumsum(axis=1))
    scores = precision * ratios - np.append(log_subsets(count, count - 1), 0)
    best, units = scores.argmax(), np.zeros(inside.shape[1], bool)
    units[order[: best + 1]] = True
    return float(scores[best]), units


def best_block(axis: Axis, table: Floats, precision: float, units: Flags) -> Block:
    """Starting from some rows, choose the bins for the rows and the rows for the bins in turn."""
    for _ in range(_ALTERNATIONS):
        picks = best_bins(axis, table[:, units].sum(axis=1, keepdims=True), precision)
        inside, previous = table[..., picks.bins[0]].sum(axis=2), units
        score, units = best_units(inside, table.sum(axis=2), precision)
        if (units == previous).all():
            break
    return Block(score - picks.penalty[0], units, picks)


def sharpened(
    numbers: Floats, tallies: Floats, whole: Floats, inside: Flags, is_open: Flags
) -> tuple[float, float]:
    """Move the ends of a range from the edges of bins to the numbers at which it stands out most.

    Args:
        numbers: Each execution's number.
        tallies: Each execution's own, of shape (3, executions).
        whole: The tallies with the rest of which the range is contrasted.
        inside: Which are in the range.
        is_open: Whether the range has no lower end, and whether no upper end.

    Returns:
        The least and the greatest number of the range, infinite where it is open.
    """
    distinct, levels = np.unique(numbers, return_inverse=True)
    sums = np.array([np.bincount(levels + 1, each).cumsum() for each in tallies])
    start, end, whole = levels[inside].min(), levels[inside].max() + 1, whole[:, None]
    if not is_open[0]:
        start = contrast(sums[:, [end]] - sums[:, :end], whole).argmax()
    if not is_open[1]:
        end = start + 1 + contrast(sums[:, start + 1 :] - sums[:, [start]], whole).argmax()
    low = distinct[start] if start else -np.inf
    return low, distinct[end - 1] if end < len(distinct) else np.inf
