"""From what is known of tasks and robots to the scheduler's work and prices."""

from __future__ import annotations

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...errors import CrewlogWarning
from ...planning.allocation import pricing, urgency
from ...planning.allocation.problem import Flags, Floats, Prices, Work
from ..storage.parts import Batch
from .batteries import UNTIMED_TASK
from .habits import pause_after_failure
from .pauses import rest_ranks
from .result import Held
from .staffing import Staffing

TAKING_TURNS = 0.02
"""The most that is added to the chance of the robot that has rested longest."""
LUCKY_RUN = 8
"""Nor is more added than this many successes would add: each adds about the chance's variance."""
EXPERIENCE_POWER = 0.1
"""Where no outcome is known, a share of experience counts as a chance by this power: twice the
experience is not twice the chance, and would heap all work on veterans."""
NOT_YET_DUE = 0.01
"""The weight of a task that is released later, beside one that could be done first."""


class Formulation(NamedTuple):
    work: Work
    prices: Prices
    spared: Flags
    """The pairs that are not allowed only because the task does better to wait."""
    has_times: bool
    """Whether any time is known. If not, the work's seconds are mere stand-ins."""
    failure_cost: float
    pause: float
    """The seconds for which a robot stands still after a failure."""
    retries: Floats
    """Shape (tasks, robots): the seconds of a failed attempt, and of the way back from it."""
    has_yielded: Flags
    """The tasks that count as of a lower priority, because they can wait."""


def formulate(
    staffing: Staffing,
    previous: Mapping[str, Held],
    *,
    max_tasks: int,
    failure_cost: float | None,
    may_wait: bool,
) -> Formulation:
    """The problem in expected seconds or, for one task a robot where no time is known, in scores.

    Args:
        staffing: The tasks and robots.
        previous: The earlier allocation.
        max_tasks: The most tasks that one robot gets.
        failure_cost: The seconds that a failure costs; by default learned.
        may_wait: Whether a task may be left to wait for a much better robot.
    """
    tasks, allowed = staffing.tasks, staffing.allowed
    before, kept = staffing.previous(previous)
    carrying = np.where(allowed, staffing.carrying, 0)
    seconds, is_timed = staffing.seconds, staffing.is_timed
    releases = np.array([task.release or 0.0 for task in tasks])
    deadlines = np.array([math.inf if t.deadline is None else t.deadline for t in tasks])
    has_times = is_timed or any(
        some.any() for some in (staffing.ready, releases > 0, deadlines < math.inf)
    )
    in_seconds = has_times or max_tasks > 1 or failure_cost is not None
    if not has_times:
        seconds = seconds + UNTIMED_TASK
    work = Work(
        allowed,
        staffing.pinned,
        kept,
        seconds,
        setbacks=np.zeros(seconds.shape),
        sizes=np.array([min(task.robots, len(staffing.names) + 1) for task in tasks], np.int64),
        ranks=np.zeros(len(tasks), np.int64),
        after=[[staffing.number[first] for first in task.after] for task in tasks],
        releases=releases,
        deadlines=deadlines,
        ready=staffing.ready,
        roads=staffing.roads,
        max_tasks=min(max_tasks, int(allowed.any(1).sum())),
    )
    pause = pause_after_failure(staffing.team.world)
    if pause is None:
        pause = failure_cost or 0.0
    if failure_cost is None:
        # The pause holds up the task. It also keeps a robot from other work, as does the retry.
        failure_cost = (
            2 * pause + work.typical_seconds + UNTIMED_TASK * (has_times and not is_timed)
        )
    retries = _failed_seconds(staffing, seconds)
    retries += carrying
    stated = np.array([task.priority for task in tasks], float).clip(-1e9, 1e9)
    priorities, is_early = urgency.yielded(work, stated), urgency.not_yet_due(work)
    claims = list(zip(priorities.tolist(), (bool(task.pin) for task in tasks), strict=True))
    rank = {claim: rank for rank, claim in enumerate(sorted(set(claims)), 1)}
    work.ranks[:] = np.where(is_early, 0, [rank[claim] for claim in claims])
    if is_early.any():
        work = dataclasses.replace(work, is_early=is_early)
    rest = staffing.team.world.derived(rest_ranks, Batch)[staffing.rows]

    if not in_seconds:
        weights = priorities - priorities.min(initial=1) + 1
        weights /= weights.max()
        # A task that is open again stays put on a tie, and otherwise the most rested robot goes.
        scores = staffing.scores + 1e-4 * before + 1e-7 * rest
        prices, spared = pricing.in_scores(work, weights[:, None] * scores), np.zeros_like(allowed)
        worth = weights
    else:
        if staffing.team.patience is not None:
            advice = (
                "patience only changes the scores shown; failure_cost weighs chance against time"
            )
            warnings.warn(advice, CrewlogWarning, stacklevel=5)
        weights, chances = pricing.priority_weights(priorities), _hopes(staffing, work, rest)
        weights[is_early] *= NOT_YET_DUE
        failures = pricing.expected_failures(chances)
        np.multiply(failures, retries + pause, out=work.setbacks, where=staffing.is_judged[:, None])
        failures[before] -= 1e-4  # A task that is open again stays put on a tie.
        risks = np.multiply(failures, retries + failure_cost, out=failures)
        chances[~staffing.is_judged] = 1
        risks -= 1e-5 * rest
        prices = pricing.in_seconds(work, weights, risks)
        spared = pricing.not_worth_sending(work, prices, chances) & may_wait
        if spared.any():
            work = dataclasses.replace(work, allowed=allowed & ~spared)
        worth = weights * (failure_cost + retries.max(1, where=allowed, initial=0))
    bonds = {key: worth[key[0]] * staffing.bond(*key) for key in staffing.partners()}
    prices = prices._replace(bonds=bonds)
    return Formulation(
        work, prices, spared, has_times, failure_cost, pause, retries, priorities < stated
    )


def _failed_seconds(staffing: Staffing, seconds: Floats) -> Floats:
    """The seconds of an attempt that fails, which may end sooner or later than others."""
    failed, usual = staffing.forecast.failure_seconds, staffing.forecast.seconds
    lost = np.divide(failed, usual, out=np.ones_like(usual), where=usual > 0)[staffing.pieces]
    lost *= seconds
    return lost


def _hopes(staffing: Staffing, work: Work, rest: Floats) -> Floats:
    """The chances to plan by, which let like robots take turns and a written-off one try again."""
    forecast, unjudged = staffing.forecast, ~staffing.is_judged
    bonus = np.minimum(LUCKY_RUN * forecast.variance, TAKING_TURNS * forecast.chance) * rest
    hopes = np.minimum(bonus, 1 - forecast.chance)[staffing.pieces]
    hopes += staffing.merits
    if unjudged.any():
        shares = staffing.merits[unjudged]
        hopes[unjudged] = (shares / shares.max(1, initial=1e-9, keepdims=True)) ** EXPERIENCE_POWER

    routine = np.array([task.priority <= 1 for task in staffing.tasks])
    for robot in np.flatnonzero(forecast.retry.any(0) & (work.ready == 0)):
        if (due := forecast.retry[staffing.pieces, robot] & work.allowed[:, robot] & routine).any():
            task = np.where(due, work.deadlines, -np.inf).argmax()
            hopes[task, robot] = hopes[task].max()
    return hopes
