"""Scan statistics: the bins of an axis, and the robots, in which the response stands out most.

Every score is a log-likelihood ratio less the logarithm of the number of choices that were open,
so that scores from different searches can be compared with each other and with one threshold.
The subset search follows Neill, "Fast subset scan for spatial pattern detection" (2012).
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from ..records.arrays import Flags, Positions
from ..records.executions import Floats
from .axes import Axis
from .history import Labels
from .statistics import contrast, log_subsets

OPEN_RANGES, CLOSED_RANGES = math.log(20), math.log(1000)
"""The penalties for a threshold and for a range with two ends. Neighbouring ranges hold nearly the
same executions, so these are effective numbers of choices, which `benchmarks/review.py` checks."""


def best_bins(
    axis: Axis, table: Floats, precision: float, whole: Floats | None = None
) -> tuple[Floats, Floats, Flags]:
    """For each row of tallies of shape (3, rows, bins), the range or the set that scores best.

    It is contrasted with the rest of its row, or of the tallies `whole`.

    Returns:
        Each row's score, the penalty that is in that, and its bins.
    """
    whole = table.sum(axis=2, keepdims=True) if whole is None else whole.reshape(3, 1, 1)
    rows = np.arange(table.shape[1])
    if axis.numbers is not None:
        sums = np.concatenate([np.zeros_like(whole), table.cumsum(axis=2)], axis=2)
        starts, ends, penalties = _ranges(axis.bins)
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
    return scores[rows, best], penalties[best], chosen


@cache
def _ranges(bins: int) -> tuple[Positions, Positions, Floats]:
    starts, ends = np.triu_indices(bins + 1, 1)
    return starts, ends, np.where((starts == 0) | (ends == bins), OPEN_RANGES, CLOSED_RANGES)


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


def sharpened(
    numbers: Floats, labels: Labels, tallies: Floats, whole: Floats, bins: Flags
) -> tuple[float, float]:
    """Move the ends of a range from the edges of bins to the numbers at which it stands out most.

    Args:
        numbers: Each execution's number.
        labels: Its bin, or -1.
        tallies: Its own, of shape (3, executions).
        whole: The tallies with the rest of which the range is contrasted.
        bins: Those of the range. It is open at an end of the axis.

    Returns:
        The least and the greatest number of the range, infinite where it is open.
    """
    ends, inside = [-math.inf, math.inf], np.append(bins, False)[labels]
    for side, sign in ((0, -1), (1, 1)):
        if bins[-side]:
            continue
        edge = np.flatnonzero(bins)[-side]
        is_near = (labels >= 0) & ((labels == edge) | (labels == edge + sign))
        near = np.flatnonzero(is_near & (numbers >= ends[0]))
        distinct, levels = np.unique(sign * numbers[near], return_inverse=True)
        if not len(near):
            ends[side] = sign * (sign * numbers[inside]).max()
            continue
        sums = np.array([np.bincount(levels, each[near]).cumsum() for each in tallies])
        sums += (tallies @ (inside & ~is_near))[:, None]
        ends[side] = sign * distinct[contrast(sums, whole[:, None]).argmax()]
        inside = (inside | is_near) & (sign * numbers <= sign * ends[side])
    return ends[0], ends[1]
