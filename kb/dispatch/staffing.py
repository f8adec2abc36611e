"""Which robots may do each task, and how well and how quickly they would."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from numbers import Real

import numpy as np

from ...errors import InputError, LimitError
from ...planning.allocation.problem import Flags, Floats, Ints
from ...planning.allocation.roads import roads_of
from ...planning.allocation.tasks import Task
from ...prolog.bridge import PrologError
from ...records.executions import CASE
from ...records.times import Time
from ...records.values import context_value
from ..estimates.fits import MAX_PAIRS
from .eligibility import NOT_GIVEN
from .forecast import Forecast, forecast_work
from .habits import UNTIMED_TASK, drain_rates
from .result import Previous
from .roster import RobotStates
from .team import Pairing, Team

_NAMED = 5
"""How many robots a reason names."""


@dataclass(frozen=True)
class Options:
    """The options of `KnowledgeBase.allocate`."""

    seconds: float
    previous: Previous | None = None
    max_tasks: int = 1
    now: Time | None = None
    failure_cost: float | None = None
    min_chance: float | None = None
    without: Iterable[str] | str = ()
    another: Iterable[str] | str = ()
    robots: RobotStates | None = None
    reserve: float = 0
    patience: float | None = None
    may_wait: bool = True
    """Whether a task may be left to wait for a much better robot."""

    def __post_init__(self) -> None:
        if not isinstance(self.max_tasks, int) or self.max_tasks < 1:
            raise InputError(f"max_tasks is a whole number from 1 up, not {self.max_tasks!r}")
        if not isinstance(self.seconds, Real) or not self.seconds > 0:
            raise InputError(f"seconds must be above 0, not {self.seconds!r}")
        for name, most in (("failure_cost", 10**9), ("min_chance", 1), ("reserve", 100)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
                raise InputError(f"{name} is a number from 0 to {most:,}, not {value!r}")


def one_or_several(names: Iterable[str] | str | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class Staffing:
    """Tasks set against robots. Tables have the shape (tasks, robots).

    Args:
        team: The team, whose robots come first and keep their numbers. Copies follow.
        tasks: The work.
        options: What was asked.
        forecast: One with a row for each task, if that has been made already.
    """

    def __init__(
        self, team: Team, tasks: Sequence[Task], options: Options, forecast: Forecast | None = None
    ) -> None:
        self.team, self.options, self.reserve = team, options, options.reserve or 0
        self.time = None if options.now is None else team.now
        """When, for chances and durations; by default just after the latest execution."""
        self.number = {task.task: number for number, task in enumerate(tasks)}
        self._without, copied = (
            [team.robots.add(team.robot(name)) for name in one_or_several(names)]
            for names in (options.without, options.another)
        )
        self.originals = np.array([*range(len(team.robots)), *copied], np.intp)
        """The number in the team of each robot, or of the one that it is a copy of."""
        self.rows, self.names = team.rows[self.originals], list(team.robots)
        for robot in copied:
            copies = (f"{team.robots[robot]} ({n})" for n in range(2, len(self.originals) + 2))
            self.names.append(next(name for name in copies if name not in self.names))
        if len(tasks) * len(self.names) > MAX_PAIRS:
            raise LimitError(f"tasks times robots may be at most {MAX_PAIRS:,}")

        self.hopeless: dict[str, str] = {}
        """Why each task could not be staffed even if it were the only one."""
        self.tasks = list(map(self._spelled, tasks))
        self.columns = np.array([team.record.column(task.process) for task in self.tasks], np.intp)
        self.forecast, self.pieces = (
            (forecast, np.arange(len(tasks))) if forecast else self._forecast_each_piece_once()
        )
        """A row for each distinct process and context, and which row each task has."""
        self.chances = self.forecast.chance[self.pieces]
        self.is_judged = np.asarray(~np.isnan(self.chances[:, :1]).any(1))
        """Whether any outcome of each task's process is known."""
        has_places = team.world.places and any(task.place for task in self.tasks)
        self.roads, self.carrying = roads_of(
            (team.travel, team.trips[self.originals]) if has_places else None,
            [*team.robots, *(team.robots[robot] for robot in copied)],
            self.tasks,
            between_tasks=options.max_tasks > 1,
        )
        self.travel = self.roads.first
        self.seconds, self.is_timed = self._durations()
        """The seconds of an attempt with its drive, and whether any task's are known."""
        self.ready = np.append(team.waits, np.zeros(len(copied)))
        """The seconds until each robot is free."""
        self.batteries = team.batteries[self.originals] * (1.0 if self.reserve else np.nan)
        """Each robot's charge once it is free; NaN where none is known, or no reserve is kept."""
        self.has_batteries = not np.isnan(self.batteries).all()
        self.too_flat = np.zeros(self.chances.shape, bool)
        """The pairs that would take a battery below the reserve."""
        if self.has_batteries:
            self.batteries -= self.ready * drain_rates(team.world)[self.rows, -1]
            trips = np.where(self.travel < math.inf, self.travel, 0)
            self.too_flat |= self.batteries - self.drains(trips) < self.reserve
        self.allowed, self.pinned = self._permissions()

    def drains(self, trips: Floats | float, tasks: int | slice = slice(None)) -> Floats:
        """The percent that tasks take of each robot's battery, with the trips there."""
        rates = drain_rates(self.team.world)[self.rows].T[self.columns[tasks]]
        seconds = self.seconds[tasks] + UNTIMED_TASK * (not self.is_timed)
        return np.asarray(rates * (trips + seconds))

    @cached_property
    def merits(self) -> Floats:
        """The chance of success or, where no outcome is known, the share of experience."""
        merits = (self.forecast.chance * self.forecast.able)[self.pieces]
        for column in set(self.columns[~self.is_judged].tolist()):
            merits[self.columns == column] = self.team.record.experience(column)[self.rows]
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
        if (chance := self.chances[number, robot]) < (least := self.options.min_chance or 0):
            return f"has a chance of {chance:.2f}, under {least:g}"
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
        losses = self.team.record.losses
        return sum(losses.item(self.rows[robot], self.columns[number]) for robot in robots)

    @cached_property
    def bonds(self) -> dict[tuple[int, int, int], float]:
        """By task and two robots, what their record together adds to its score."""
        return dict(self._bonds())

    def _bonds(self) -> Iterator[tuple[tuple[int, int, int], float]]:
        team, together = self.team, dict[str, Floats]()
        for number, (_, process, size, *_) in enumerate(self.tasks):
            if size > 1 and (able := self.allowed[number]).any():
                if process not in together:
                    pairings = (Pairing("with", robot, process) for robot in team.robots)
                    counts = np.array([team.reported_together(process, one) for one in pairings])
                    both = np.ix_(self.originals, self.originals)
                    together[process] = np.triu((counts / (counts + 2))[both], 1)
                ones, others = np.nonzero(together[process] * able * able[:, None])
                weaker = np.minimum(self.scores[number, ones], self.scores[number, others])
                gains = team.partnership_weight(process, weaker) * together[process][ones, others]
                keys = zip([number] * len(ones), ones.tolist(), others.tolist(), strict=True)
                yield from zip(keys, (gains / math.comb(size, 2)).tolist(), strict=True)

    def _spelled(self, task: Task) -> Task:
        """A task in the KB's spellings. One that names what the KB lacks is hopeless."""
        team, context = self.team, dict(task.context)
        if CASE in team.world.executions.keys:
            context.setdefault(CASE, context_value(task.task) or 0)
        process, place, dropoff = task.process, task.place, task.dropoff
        try:
            process = team.process(process)
            if team.world.places:
                place, dropoff = (end and team.travel.place(end) for end in (place, dropoff))
        except InputError as error:
            self.hopeless[task.task], place, dropoff = error.cause, None, None
        return task._replace(process=process, place=place, dropoff=dropoff, context=context)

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

    def _forecast_each_piece_once(self) -> tuple[Forecast, Ints]:
        pieces: dict[tuple[str, tuple[tuple[str, str | float], ...]], int] = {}
        keys = ((task.process, tuple(task.context.items())) for task in self.tasks)
        numbers = [pieces.setdefault(key, len(pieces)) for key in keys]
        work = [(process, dict(context)) for process, context in pieces]
        forecast = forecast_work(self.team, work, self.time)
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
        allowed &= ~(self.chances < (self.options.min_chance or 0)) & ~self.too_flat
        allowed[:, self._without] = False
        pinned, waits = np.zeros_like(allowed), {task.task: task.after for task in self.tasks}
        for name in TopologicalSorter(waits).static_order() if any(waits.values()) else waits:
            number = self.number[name]
            able, pins = allowed[number], pinned[number]
            if reason := self.hopeless.get(name) or self._narrow(number, able, pins):
                self.hopeless[name], able[:] = reason, False
        return allowed, pinned

    def _narrow(self, number: int, able: Flags, pinned: Flags) -> str | None:
        """Apply the rules, pins and exclusions to a task's rows, and say why if it is hopeless."""
        team, task = self.team, self.tasks[number]

        def obstacles(robots: Sequence[int]) -> str:
            return self.listed(robots, lambda robot: self.obstacle(number, robot))

        try:
            able[[*self._ineligible(task), *map(team.robots.add, task.exclude)]] = False
        except PrologError as error:
            team.unfit_for(task.process)  # A rule that fails for any task is an error.
            return f"a rule cannot be applied to its columns: {error}"
        if pins := list(map(team.robots.add, task.pin)):
            pinned[pins] = True
            if unable := [robot for robot in pins if not able[robot]]:
                return f"it is pinned, but {obstacles(unable)}"
            able &= pinned | (len(pins) < task.robots)
        if (count := np.count_nonzero(able)) < task.robots:
            lack = f"it needs {task.robots} robots and only {count}" if count else "no robot"
            others = [r for r in np.flatnonzero(~able).tolist() if team.absent.get(r) != NOT_GIVEN]
            return f"{lack} can do it" + (f": {obstacles(others)}" if others else "")
        return next((comes_after(first) for first in task.after if first in self.hopeless), None)


def comes_after(first: str) -> str:
    return f"it comes after {first}, which is not assigned"
