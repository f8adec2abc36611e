"""Failures in a row: which of them are a breakdown, and when to try the robot again."""

from __future__ import annotations

import numpy as np

from .groups import Flags, Floats, Groups, Ints

IMPROBABLE = 1e-4
"""A streak this unlikely at a pair's usual rate is a breakdown, which says nothing of that rate."""
RETRY_PERIOD, RETRY_TURNS = 23, 2
"""Of every so many executions of a process, so many may go to robots that were written off."""
WAIT, LONGEST_WAIT = 20, 200
"""The executions that such a robot sits out for each failure in a row, and at most."""
REMEMBERED, PROBATION = 6, 12
"""A robot counts as written off while two failures in a row are among its last so many attempts.
If it has not failed since, it stays so for the second number."""


def streaks(pairs: Ints, won: Flags, before: Ints) -> Ints:
    """Each attempt's failures in a row, itself included. `before` is by pair, and is updated.

    >>> streaks(np.zeros(4, int), np.array([False, True, False, False]), np.array([5])).tolist()
    [6, 0, 1, 2]
    """
    if len(pairs) == 1:
        before[pairs] = 0 if won[0] else before[pairs] + 1
        return before[pairs]
    wins = (Groups(pairs).sums_before(won.astype(float)) + won).astype(np.int64)
    lengths = Groups(wins * len(before) + pairs).ranks + (wins == 0) * (before[pairs] + 1)
    before[pairs] = lengths
    return np.asarray(lengths)


def is_breakdown(lengths: Ints, chances: Floats) -> Flags:
    """Which attempts prolong a streak that was improbable already."""
    return np.asarray((lengths > 1) & ((lengths - 1) * np.log1p(-chances) < np.log(IMPROBABLE)))


def is_retry_turn(told: int) -> bool:
    """Whether the next execution of a process, after so many were told, may be a retry."""
    return told >= RETRY_PERIOD and told % RETRY_PERIOD < RETRY_TURNS


def overdue(robot: Ints, won: Flags, is_told: Flags, robots: int) -> Floats:
    """By robot, how long it has been due a retry, or 0, from one process's attempts in order.

    Only executions that were told count as passing a robot over: a log had no advice to follow.
    """
    result, groups = np.zeros(robots), Groups(robot)
    passed = is_told.sum() - is_told.cumsum()
    for label, start, size in zip(groups.labels, groups.starts, groups.sizes, strict=True):
        own = groups.order[start : start + size]
        lost = ~won[own][::-1]
        flawless = min((~lost).cumprod().sum(), PROBATION)
        if (lost[1:] & lost[:-1])[: max(REMEMBERED - 1, flawless + 1)].any():
            wait = min(WAIT * lost.cumprod().sum(), LONGEST_WAIT)
            result[label] = max(passed[own[-1]] - wait + 1, 0)
    return result
