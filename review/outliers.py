"""Robots and processes that fail far more than their like, whether or not that is new."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from ..records.arrays import Positions
from ..records.executions import CASE, Floats
from .history import Labels, WorkHistory
from .statistics import FALSE_ALARMS, Baseline, Bursts, contrast, odds_ratio
from .subjects import Subject

LEAST_ODDS, PLAIN_ODDS = 2.5, 6
"""Robots always differ in skill. An outlier's odds of failure are between these two times its
peers', or more: `_DEVIATIONS` times as far out as the peers lie from each other."""
_DEVIATIONS = 4.5
_MAD_TO_DEVIATION = 1.4826
PROCESS_ODDS, PROCESS_RATE = 8, 0.25
"""Processes differ far more, so one must also fail this often."""
_RECURRENCES = 8
"""A process that failed in so many separate runs of executions did not just have one bad spell."""


def outliers(history: WorkHistory, first: int, known: Sequence[Subject]) -> Iterator[Subject]:
    """The robots, processes and pairs that stand out, beyond what the known subjects explain.

    Args:
        history: Executions that succeeded or failed.
        first: Where the period begins among them. Earlier ones add to the proof.
        known: The troubles that were found, whose executions are left out.
    """
    is_free = ~np.any([np.zeros(history.size, bool), *(of.holds(history) for of in known)], axis=0)
    rest, in_period = (
        history.with_keys({CASE} & {*history.context}).take(is_free),
        (np.arange(history.size) >= first)[is_free],
    )
    if not rest.failed[in_period].any():
        return
    own = Baseline(rest.failed.astype(float), rest.process, rest.robot, rest.pair)
    residuals, bursts = own.response - own.expected, Bursts(rest)
    is_open = np.ones(rest.size, bool)  # Those of an outlier are no measure for the next.
    for sort, is_counted in product(("robot", "pair", "process"), (True, in_period)):
        rows = np.flatnonzero(is_open & is_counted)
        units, tallies, peers = _against_peers(rest, rows, sort)
        needed = math.log(6 * max(len(units), 1) / FALSE_ALARMS)
        for at, ratio in _far_out(tallies, peers, is_process=sort == "process"):
            is_own = getattr(rest, sort) == units[at]
            own_rows, others = rows[is_own[rows]], residuals * (is_open & is_counted)
            failures = own_rows[rest.failed[own_rows]]
            recurs = sort == "process" and bursts.runs(failures) >= _RECURRENCES
            if (recurs and ratio > needed) or bursts.allow(ratio / needed, own_rows, others):
                is_open &= ~is_own
                yield Subject(
                    None if sort == "process" else [rest.robots[rest.robot[own_rows[0]]]],
                    None if sort == "robot" else rest.processes[rest.process[own_rows[0]]],
                )


def _against_peers(
    history: WorkHistory, rows: Positions, sort: str
) -> tuple[Labels, Floats, Floats]:
    """Each unit, its tallies as expected at its peers' rates, and how much the peers did.

    The peers of a robot or a pair did the same processes. Those of a process did the others.
    """
    cell = (history.process if sort == "process" else history.pair)[rows]
    (cells, sizes), failed = np.unique(cell, return_counts=True), cell[history.failed[rows]]
    failures = np.bincount(np.searchsorted(cells, failed), minlength=len(cells))
    robot, process = np.divmod(cells, len(history.processes))
    strata = process * (sort != "process")
    units, labels = np.unique(robot if sort == "robot" else cells, return_inverse=True)
    peers = np.bincount(strata, sizes)[strata] - sizes
    rates = (np.bincount(strata, failures)[strata] - failures + 0.5) / (peers + 1)
    sums = [np.bincount(labels, of * (peers > 0)) for of in (sizes, failures, sizes * rates, peers)]
    return units, np.array(sums[:3], float), np.asarray(sums[3], np.float64)


def _far_out(tallies: Floats, peers: Floats, *, is_process: bool) -> Iterator[tuple[int, float]]:
    """The units beyond the usual spread, each with the log-likelihood ratio that this leaves it."""
    size, observed, expected = tallies
    effects = np.log(odds_ratio(tallies))
    allowed = math.log(PROCESS_ODDS) if is_process else _usual_spread(effects, expected)
    pooled, whole = observed + peers * expected / np.maximum(size, 1), size + peers
    inside = np.array([size, observed, pooled * size / np.maximum(whole, 1)])
    ratios = contrast(inside, np.array([whole, pooled, pooled]))
    is_far = (effects > allowed) & (observed >= is_process * PROCESS_RATE * size)
    for unit in np.flatnonzero(is_far).tolist():
        chance = 0 if is_process else (allowed / effects[unit]) ** 2
        yield unit, float(ratios[unit] * (1 - chance))


def _usual_spread(effects: Floats, expected: Floats) -> float:
    """The log odds ratio up to which a unit is only as different as its peers are."""
    measured = effects[expected > 0]
    if len(measured) < 4:
        return math.log(PLAIN_ODDS)
    spread = _MAD_TO_DEVIATION * np.median(np.abs(measured - np.median(measured)))
    variance = max(spread**2 - np.median(1 / expected[expected > 0]), 0)
    return float(np.clip(_DEVIATIONS * variance**0.5, *np.log([LEAST_ODDS, PLAIN_ODDS])))
