"""From what is known of tasks and robots to the solver's work and prices, and to its timetable."""

from __future__ import annotations

import dataclasses
import math
import time
import warnings
from collections.abc import Mapping

import numpy as np

from ...errors import CrewlogWarning
from ...planning.allocation import pricing
from ...planning.allocation.problem import Flags, Floats, Prices, Slot, Work, timetable
from ...planning.allocation.punctuality import on_time
from ...planning.allocation.solver import solve
from ...spellings import name_key
from ..storage.parts import Batch
from .habits import UNTIMED_TASK, most_tries, pause_after_failure, rest_ranks
from .result import Held
from .staffing import Staffing

MAX_SECONDS = 3600
"""The longest search, whatever time is allowed."""
TAKING_TURNS = 0.02
"""The most that is added to the chance of the robot that has rested longest."""
LUCKY_RUN = 8
"""Nor is more added than this many successes would add: each adds about the chance's variance."""
LUCK = 1.4
"""A robot's lead over the middle one counts for half at so many standard errors of a chance."""
EXPERIENCE_POWER = 0.1
"""Where no outcome is known, a share of experience counts as a chance by this power: twice the
experience is not twice the chance, and would heap all work on veterans."""
NOT_YET_DUE = 0.01
"""The weight of a task that is released later, beside one that could be done first."""
_BATTERY_ROUNDS = 6


class Schedule:
    """The best plan for a staffing in which some pair is allowed.

    It is priced in expected seconds or, for one task a robot where no time is known, in scores.

    Args:
        staffing: The tasks and robots.
        held: The earlier allocation, by the key of each task's name.
        deadline: When to be done, as a reading of `time.monotonic`.
    """

    def __init__(self, staffing: Staffing, held: Mapping[str, Held], deadline: float) -> None:
        self.staffing, tasks, options = staffing, staffing.tasks, staffing.options
        releases = np.array([task.release or 0.0 for task in tasks])
        deadlines = np.array([math.inf if t.deadline is None else t.deadline for t in tasks])
        self.has_times = staffing.is_timed or any(
            some.any() for some in (staffing.ready, releases > 0, deadlines < math.inf)
        )
        """Whether any time is known. If not, the work's seconds are mere stand-ins."""
        before, kept = _previous_pairs(staffing, held)
        self.work = work = Work(
            staffing.allowed,
            staffing.pinned,
            kept,
            seconds=staffing.seconds if self.has_times else staffing.seconds + UNTIMED_TASK,
            setbacks=np.zeros(kept.shape),
            sizes=np.array([min(t.robots, len(staffing.names) + 1) for t in tasks], np.int64),
            ranks=np.zeros(len(tasks), np.int64),
            after=[[staffing.number[first] for first in task.after] for task in tasks],
            releases=releases,
            deadlines=deadlines,
            ready=staffing.ready,
            roads=staffing.roads,
            max_tasks=min(options.max_tasks, int(staffing.allowed.any(1).sum())),
            is_early=np.zeros(len(tasks), bool),
        )
        stated = np.array([task.priority for task in tasks], float).clip(-1e9, 1e9)
        priorities = pricing.rank_tasks(work, stated)
        self.has_yielded = priorities < stated
        """The tasks that count as of a lower priority, because they can wait."""

        pause = pause_after_failure(staffing.team.world)
        self._pause = (options.failure_cost or 0.0) if pause is None else pause
        # The pause holds up the task. It also keeps a robot from other work, as does the retry.
        untimed = UNTIMED_TASK * (self.has_times and not staffing.is_timed)
        learned = 2 * self._pause + work.typical_seconds + untimed
        self.failure_cost = learned if options.failure_cost is None else options.failure_cost
        failed, usual = staffing.forecast.failure_seconds, staffing.forecast.seconds
        shares = np.divide(failed, usual, out=np.ones_like(usual), where=usual > 0)
        self._retries = shares[staffing.pieces] * work.seconds
        """The seconds of a failed attempt, and of the way back from it."""
        np.add(self._retries, staffing.carrying, out=self._retries, where=work.allowed)

        self.spared = np.zeros_like(work.allowed)
        """The pairs that are not allowed only because the task does better to wait."""
        in_seconds = self.has_times or options.max_tasks > 1 or options.failure_cost is not None
        rest = staffing.team.world.derived(rest_ranks, Batch)[staffing.rows]
        price = self._in_seconds if in_seconds else self._in_scores
        prices, worth = price(priorities, before, rest)
        bonds = {key: worth[key[0]] * gain for key, gain in staffing.bonds.items()}
        self.drained: set[int] = set()
        """The robots whose batteries, and not `max_tasks`, limit their work."""
        self.slots, self.optimal = self._solved(prices._replace(bonds=bonds), deadline)

    def _in_scores(self, priorities: Floats, before: Flags, rest: Floats) -> tuple[Prices, Floats]:
        """The prices, and what a whole score is worth to each task."""
        weights = priorities - priorities.min(initial=1) + 1
        weights /= weights.max()
        # A task that is open again stays put on a tie, and otherwise the most rested robot goes.
        scores = self.staffing.scores + 1e-4 * before + 1e-7 * rest
        return pricing.in_scores(self.work, weights[:, None] * scores), weights

    def _in_seconds(self, priorities: Floats, before: Flags, rest: Floats) -> tuple[Prices, Floats]:
        staffing, work, retries = self.staffing, self.work, self._retries
        if staffing.team.patience is not None:
            cause = (
                "patience only changes the scores shown; failure_cost weighs chance against time"
            )
            warnings.warn(cause, CrewlogWarning, stacklevel=6)
        weights, chances = pricing.priority_weights(priorities), self._chances_to_plan_by(rest)
        weights[work.is_early] *= NOT_YET_DUE
        failures, is_judged = pricing.expected_failures(chances), staffing.is_judged[:, None]
        np.multiply(failures, retries + self._pause, out=work.setbacks, where=is_judged)
        failures[before] -= 1e-4  # A task that is open again stays put on a tie.
        risks = np.multiply(failures, retries + self.failure_cost, out=failures)
        risks -= 1e-5 * rest
        chances[~staffing.is_judged] = 1
        prices = pricing.in_seconds(work, weights, risks)
        self.spared = pricing.not_worth_sending(work, prices, chances) & staffing.options.may_wait
        if self.spared.any():
            self.work = dataclasses.replace(work, allowed=work.allowed & ~self.spared)
        return prices, weights * (self.failure_cost + retries.max(1, where=work.allowed, initial=0))

    def _chances_to_plan_by(self, rest: Floats) -> Floats:
        """Leads that luck explains fade, like robots take turns, a written-off one tries again."""
        staffing, work, forecast = self.staffing, self.work, self.staffing.forecast
        chance, variance, middle = forecast.chance, forecast.variance, len(rest) // 2
        leads = chance - np.sort(chance, 1)[:, middle, None]
        doubt = (LUCK**2 * np.sort(variance, 1)[:, middle, None]) ** 2 + 1e-30
        changes = np.minimum(LUCKY_RUN * variance, TAKING_TURNS * chance) * rest
        changes -= leads * doubt / (leads**4 + doubt)
        chances = np.minimum(changes, 1 - chance)[staffing.pieces]
        chances += staffing.merits
        if (unjudged := ~staffing.is_judged).any():
            shares = staffing.merits[unjudged]
            shares /= shares.max(1, initial=1e-9, keepdims=True)
            chances[unjudged] = shares**EXPERIENCE_POWER
        for robot in np.flatnonzero(forecast.retry.any(0) & (work.ready == 0)):
            due = forecast.retry[staffing.pieces, robot] & work.allowed[:, robot]
            if (due := due & [task.priority <= 1 for task in staffing.tasks]).any():
                task = np.where(due, work.deadlines, -np.inf).argmax()
                chances[task, robot] = chances[task].max()
        return chances

    def _solved(self, prices: Prices, deadline: float) -> tuple[list[Slot], bool]:
        """The timetable, and whether it was shown to be the best.

        The solvers know no batteries. A robot that a plan would drain keeps the tasks that it can
        finish, and the plan is made again with no other task open to it.
        """
        staffing, seconds = self.staffing, min(self.staffing.options.seconds, MAX_SECONDS)
        may_drain = self.work.max_tasks > 1 and staffing.has_batteries
        for rounds_left in range(_BATTERY_ROUNDS if may_drain else 1, 0, -1):
            now, levels, beyond = time.monotonic(), staffing.batteries.copy(), {}
            until = now + (deadline - now) / min(rounds_left, 2)
            plan, optimal = solve(self.work, prices, until, seconds)
            for slot in timetable(self.work, plan) if may_drain else ():
                for robot, trip in zip(slot.robots, slot.trips, strict=True):
                    levels[robot] -= staffing.drains(trip, slot.task)[robot]
                    if levels[robot] < staffing.reserve:
                        beyond[slot.task] = robot
            if not beyond:
                break
            plan = {task: robots for task, robots in plan.items() if task not in beyond}
            self.work = dataclasses.replace(
                self.work, allowed=(allowed := self.work.allowed.copy())
            )
            for robot in set(beyond.values()):
                allowed[:, robot] = [robot in plan.get(task, ()) for task in range(len(allowed))]
                self.drained.add(robot)
        return list(timetable(self.work, plan)), optimal and not self.drained

    def punctuality(self) -> list[float | None]:
        """Each slot's probability of meeting its deadline, if it has one."""
        staffing, team, slots = self.staffing, self.staffing.team, self.slots
        tasks = [staffing.tasks[slot.task] for slot in slots]
        if all(task.deadline is None for task in tasks):
            return [None] * len(slots)
        numbers, leads = np.array([(slot.task, slot.robots[0]) for slot in slots]).T
        # Only the learned part of a duration varies, and not the drive that the map adds to it.
        cells, seconds = (staffing.pieces[numbers], leads), self.work.seconds[numbers, leads]
        learned = np.minimum(staffing.forecast.seconds[cells] / np.maximum(seconds, 1e-9), 1)
        is_learned = ~np.isnan(learned) & [task.seconds is None for task in tasks]
        spreads = np.where(is_learned, staffing.forecast.spread[cells] * learned, 0)
        # A job that failed for a reason of its own is likely to fail again.
        weights, chances = np.ones((len(slots), 1)), staffing.chances[numbers, None]
        if team.record.job(None, (), None)[0].rank > 1:
            asked = staffing.columns[numbers], team.with_own_state(task.context for task in tasks)
            weights, chances = team.record.by_class(*asked, staffing.time)
            chances = chances[:, :, team.indices[staffing.originals]]
        crews = np.array([chances[at][:, slot.robots].prod(1) for at, slot in enumerate(slots)])
        crews[~staffing.is_judged[numbers]] = 1
        costs, tries = self._pause + self._retries[numbers, leads], most_tries(team.world)
        found = on_time(self.work, slots, weights, crews, spreads, costs, tries or math.inf)
        return [None if task.deadline is None else p for task, p in zip(tasks, found, strict=True)]


def _previous_pairs(staffing: Staffing, held: Mapping[str, Held]) -> tuple[Flags, Flags]:
    """The previous pairs, and those to keep: a task that has failed since is open again."""
    before, kept = np.zeros((2, *staffing.allowed.shape), bool)
    numbers = {name_key(name): robot for robot, name in enumerate(staffing.names if held else ())}
    for number, task in enumerate(staffing.tasks if held else ()):
        if was := held.get(name_key(task.task)):
            robots = [numbers[key] for key in was.robots if key in numbers]
            before[number, robots] = True
            kept[number, robots] = staffing.failures(number, robots) <= was.failures
    return before, kept
