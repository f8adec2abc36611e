"""Which robots may do each task, and how well and how quickly they would."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from graphlib import TopologicalSorter

import numpy as np

from ...errors import InputError, LimitError
from ...planning.allocation.problem import Flags, Floats, Ints
from ...planning.allocation.roads import carrying_times, roads_of
from ...planning.allocation.tasks import Task
from ...prolog.bridge import PrologError
from ...records.executions import CASE
from ...records.values import context_value
from ...spellings import name_key
from ..estimates.fits import MAX_PAIRS
from .batteries import UNTIMED_TASK, drain_rates
from .drives import forecast_without_drives
from .eligibility import NOT_GIVEN
from .result import Held
from .team import Forecast, Pairing, Team

_NAMED = 5
"""How many robots a reason names."""


class Staffing:
    """Tasks set against robots. Tables have the shape (tasks, robots).

    Args:
        team: The team, whose robots come first and keep their numbers.
        tasks: The work.
        time: When, for chances and durations; by default just after the latest execution.
        several: Whether a robot may do several tasks, so that trips between tasks are needed.
        min_chance: No robot may do a task at which its chance is lower.
        without: Robots to leave out.
        another: Robots to add a copy of, which is free and stands where the original does.
        reserve: No task may take a battery below this percentage.
        forecast: One with a row for each task, if that has been made already.
    """

    def __init__(
        self,
        team: Team,
        tasks: Sequence[Task],
        *,
        time: float | None = None,
        several: bool = False,
        min_chance: float = 0,
        without: Sequence[str] = (),
        another: Sequence[str] = (),
        reserve: float = 0,
        forecast: Forecast | None = None,
    ) -> None:
        self.team, self.tasks, self._min_chance = team, list(tasks), min_chance
        self.time, self.reserve = time, reserve
        self.number = {task.task: number for number, task in enumerate(tasks)}
        self._without = [team.robots.add(team.robot(robot)) for robot in without]
        copied = [team.robots.add(team.robot(robot)) for robot in another]
        self.originals = np.array([*range(len(team.robots)), *copied], np.intp)
        """The number in the team of each robot, or of the one that it is a copy of."""
        self.names = list(team.robots)
        for robot in copied:
            copies = (f"{team.robots[robot]} ({n})" for n in range(2, len(self.originals) + 2))
            self.names.append(next(name for name in copies if name not in self.names))
        if len(tasks) * len(self.names) > MAX_PAIRS:
            raise LimitError(f"tasks times robots may be at most {MAX_PAIRS:,}")

        self.hopeless: dict[str, str] = {}
        """Why each task could not be staffed even if it were the only one."""
        self._spell_names()
        self.columns = np.array([team.record.column(task.process) for task in self.tasks], np.intp)
        self.forecast, self.pieces = (
            (forecast, np.arange(len(tasks))) if forecast else self._forecast_each_piece_once(time)
        )
        """A row for each distinct process and context, and which row each task has."""
        self.chances = self.forecast.chance[self.pieces]
        self.is_judged = np.asarray(~np.isnan(self.chances[:, :1]).any(1))
        """Whether any outcome of each task's process is known."""
        travel = team.travel if team.world.places and any(t.place for t in tasks) else None
        robots = [*team.robots, *(team.robots[robot] for robot in copied)]
        first = team.trips[self.originals] if travel else None
        self.roads = roads_of(travel, first, robots, self.tasks, between_tasks=several)
        self.travel = self.roads.first
        self.carrying = carrying_times(travel, robots, self.tasks)
        self.seconds, self.is_timed = self._durations()
        """The seconds of an attempt with its drive, and whether any task's are known."""
        self.ready = np.append(team.waits, np.zeros(len(copied)))
        """The seconds until each robot is free."""
        self.allowed, self.pinned = self._permissions()

    @cached_property
    def batteries(self) -> Floats:
        """Each robot's charge once it is free; NaN where none is known, or no reserve is kept."""
        levels = self.team.batteries[self.originals] * (1 if self.reserve else np.nan)
        if np.isnan(levels).all():
            return levels
        return np.asarray(levels - self.ready * drain_rates(self.team.world)[self.rows, -1])

    def drains(self, trips: Floats | float, tasks: int | slice = slice(None)) -> Floats:
        """The percent that tasks take of each robot's battery, with the trips there."""
        rates = drain_rates(self.team.world)[self.rows].T[self.columns[tasks]]
        return np.asarray(
            rates * (trips + self.seconds[tasks] + UNTIMED_TASK * (not self.is_timed))
        )

    @cached_property
    def too_flat(self) -> Flags:
        """The pairs that would take a battery below the reserve."""
        if np.isnan(self.batteries).all():
            return np.zeros(self.chances.shape, bool)
        trips = np.where(self.travel < math.inf, self.travel, 0)
        return np.asarray(self.batteries - self.drains(trips) < self.reserve)

    @cached_property
    def merits(self) -> Floats:
        """The chance of success or, where no outcome is known, the share of experience."""
        merits = (self.forecast.chance * self.forecast.able)[self.pieces]
        for column in set(self.columns[~self.is_judged].tolist()):
            numbers = np.flatnonzero((self.columns == column) & self.allowed.any(1))
            if len(numbers):
                merits[numbers] = self.team.merits(self.tasks[numbers[0]].process)[self.originals]
        merits[~self.allowed] = 0
        return merits

    @cached_property
    def scores(self) -> Floats:
        """Each robot's score as `who` gives it: its merit, less for the way there."""
        if not self.travel.any():
            return self.merits
        halving = np.array(list(map(self.team.halving_time, self.columns.tolist())))
        scores = self.travel / halving[:, None]
        scores += 1
        return np.asarray(np.divide(self.merits, scores, out=scores))

    def obstacle(self, number: int, robot: int) -> str | None:
        """Why a robot may not do a task, worded to follow its name."""
        task, name = self.tasks[number], self.team.robots[self.originals[robot]]
        if robot in self._without:
            return "is left out"
        if self.names[robot] in task.exclude:
            return "is excluded"
        if obstacle := self._ineligible(task).get(robot):
            return obstacle
        if self.travel[number, robot] == math.inf:
            return self.team.travel.obstacle(name, str(task.place))
        if self.carrying[number, robot] == math.inf:
            return self.team.travel.obstacle(name, str(task.dropoff), task.place)
        if (chance := self.chances[number, robot]) < self._min_chance:
            return f"has a chance of {chance:.2f}, under {self._min_chance:g}"
        if self.too_flat[number, robot]:
            level = self.team.batteries[self.originals[robot]]
            left = max(self.batteries[robot] - self.drains(self.travel[number], number)[robot], 0)
            falls = f", and would be left with {left:.1f}%" * bool(left < level - 0.05)
            return f"has {level:g}% of its battery{falls}, under the reserve of {self.reserve:g}%"
        return None

    def listed(self, robots: Sequence[int], reason: Callable[[int], object]) -> str:
        """The first few robots, each followed by its reason."""
        shown = [f"{self.names[robot]} {reason(robot)}" for robot in robots[:_NAMED]]
        return "; ".join(shown + [f"and {len(robots) - _NAMED} more"] * (len(robots) > _NAMED))

    def failures(self, number: int, robots: Sequence[int]) -> int:
        """How often these robots have failed at a task's process."""
        rows, losses = self.rows, self.team.record.losses
        return sum(losses.item(rows[robot], self.columns[number]) for robot in robots)

    @cached_property
    def rows(self) -> list[int]:
        """Each robot's row in the team's record."""
        return list(self.team.rows[self.originals].tolist())

    def previous(self, held: Mapping[str, Held]) -> tuple[Flags, Flags]:
        """The previous pairs, and those to keep: a task that has failed since is open again."""
        before, kept = np.zeros((2, *self.allowed.shape), bool)
        by_key = {name_key(task): was for task, was in held.items()}
        numbers = {name_key(name): robot for robot, name in enumerate(self.names if held else ())}
        for number, task in enumerate(self.tasks if held else ()):
            if was := by_key.get(name_key(task.task)):
                robots = [numbers[key] for key in map(name_key, was.robots) if key in numbers]
                failed = was.failures is not None and self.failures(number, robots) > was.failures
                before[number, robots], kept[number, robots] = True, not failed
        return before, kept

    def bond(self, number: int, one: int, other: int) -> float:
        """What two robots' record together adds to the score of a task that both are on."""
        task, weaker = self.tasks[number], self.scores[number, [one, other]].min()
        familiarity = self._familiarity(task.process)[one, other]
        bond = self.team.partnership_weight(task.process, weaker) * familiarity
        return float(bond / math.comb(task.robots, 2))

    def partners(self) -> Iterator[tuple[int, int, int]]:
        """Each task for several robots, with each two that may do it and have done so together."""
        pairs: dict[str, Ints] = {}
        for number, task in enumerate(self.tasks):
            if task.robots > 1 and (able := self.allowed[number]).any():
                if task.process not in pairs:
                    pairs[task.process] = np.argwhere(np.triu(self._familiarity(task.process), 1))
                known = pairs[task.process]
                yield from (
                    (number, one, other) for one, other in known[able[known].all(1)].tolist()
                )

    @cached_property
    def _familiarity(self) -> Callable[[str], Floats]:
        @cache
        def at(process: str) -> Floats:
            pairings = (Pairing("with", robot, process) for robot in self.team.robots)
            counts = np.array([self.team.reported_together(process, one) for one in pairings])
            return np.asarray((counts / (counts + 2))[np.ix_(self.originals, self.originals)])

        return at

    def _spell_names(self) -> None:
        """Give each task the KB's spellings. One that names what the KB lacks is hopeless."""
        team = self.team
        has_cases = CASE in team.world.executions.keys
        for number, task in enumerate(self.tasks):
            context = dict(task.context)
            if has_cases:
                context.setdefault(CASE, context_value(task.task) or 0)
            process, place, dropoff = task.process, task.place, task.dropoff
            try:
                process = team.process(process)
                if team.world.places:
                    place, dropoff = (end and team.travel.place(end) for end in (place, dropoff))
            except InputError as error:
                self.hopeless[task.task], place, dropoff = error.cause, None, None
            self.tasks[number] = task._replace(
                process=process, place=place, dropoff=dropoff, context=context
            )

    def _durations(self) -> tuple[Floats, bool]:
        """A task that was never timed is taken to be as long as the typical one that was."""
        seconds = self.forecast.seconds[self.pieces]
        for row, task in zip(seconds, self.tasks, strict=True):
            if task.seconds is not None:
                row[:] = task.seconds
        known = ~np.isnan(seconds[:, :1]).any(1)
        if not known.all():
            seconds[~known] = np.median(seconds[known].mean(1)) if known.any() else 0
        seconds += np.where(self.carrying < math.inf, self.carrying, 0)
        return seconds, bool(known.any())

    def _forecast_each_piece_once(self, time: float | None) -> tuple[Forecast, Ints]:
        pieces: dict[tuple[str, tuple[tuple[str, str | float], ...]], int] = {}
        keys = ((task.process, tuple(task.context.items())) for task in self.tasks)
        numbers = [pieces.setdefault(key, len(pieces)) for key in keys]
        work = [(process, dict(context)) for process, context in pieces]
        forecast = forecast_without_drives(self.team, work, time)
        if len(self.names) > len(self.team.robots):
            forecast = Forecast._make(table[:, self.originals] for table in forecast)
        return forecast, np.array(numbers, np.int64)

    def _ineligible(self, task: Task) -> dict[int, str]:
        """A copy is free, and is otherwise barred from what its original is."""
        team, unfit = self.team, self.team.unfit_for(task.process, task.context)
        copies = enumerate(self.originals[len(team.robots) :].tolist(), len(team.robots))
        return unfit | team.absent | {copy: unfit[of] for copy, of in copies if of in unfit}

    def _permissions(self) -> tuple[Flags, Flags]:
        """The pairs that are allowed, and those that are pinned. Notes each hopeless task."""
        allowed = (self.travel < math.inf) & (self.carrying < math.inf)
        allowed &= ~(self.chances < self._min_chance) & ~self.too_flat
        allowed[:, self._without] = False
        pinned, robots = np.zeros_like(allowed), self.team.robots
        waits = {task.task: task.after for task in self.tasks}
        for name in TopologicalSorter(waits).static_order() if any(waits.values()) else waits:
            number = self.number[name]
            task, able = self.tasks[number], allowed[number]
            if name not in self.hopeless:
                try:
                    able[list(self._ineligible(task))] = False
                except PrologError as error:
                    self.team.unfit_for(task.process)  # A rule that fails for any task is an error.
                    self.hopeless[name] = f"a rule cannot be applied to its columns: {error}"
            if name not in self.hopeless:
                if task.exclude or task.pin:
                    able[[robots.add(robot) for robot in task.exclude]] = False
                    pinned[number, [robots.add(robot) for robot in task.pin]] = True
                if reason := self._why_hopeless(number, able):
                    self.hopeless[name] = reason
            if name in self.hopeless:
                able[:] = False
            elif len(task.pin) == task.robots:
                able &= pinned[number]
        return allowed, pinned

    def _why_hopeless(self, number: int, able: Flags) -> str | None:
        task = self.tasks[number]

        def obstacles(robots: Sequence[int]) -> str:
            return self.listed(robots, lambda robot: self.obstacle(number, robot))

        if pins := [robot for robot in map(self.team.robots.add, task.pin) if not able[robot]]:
            return f"it is pinned, but {obstacles(pins)}"
        if (count := np.count_nonzero(able)) < task.robots:
            lack = f"it needs {task.robots} robots and only {count}" if count else "no robot"
            others = [
                r for r in np.flatnonzero(~able).tolist() if self.team.absent.get(r) != NOT_GIVEN
            ]
            causes = f": {obstacles(others)}" if others else ""
            return f"{lack} can do it{causes}"
        return next((comes_after(first) for first in task.after if first in self.hopeless), None)


def comes_after(first: str) -> str:
    return f"it comes after {first}, which is not assigned"
