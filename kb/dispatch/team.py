"""The team at one moment: who may do a process, how well, with whom, and how far away."""

from __future__ import annotations

import time as clock
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...mdrs.signature import Floats, Pattern
from ...mdrs.tensors.counts import COUNT
from ...records.names import Names, key_function
from ...records.relations import CONCURRENT, SYMMETRIC
from ..estimates.record import NO_CONTEXT, NO_RECORD, Context, Record
from ..query.logic import Solve
from ..storage.parts import Clauses
from ..storage.world import World
from .eligibility import FORBIDDEN_IN_CONTEXT, OBSTACLES, context_term, is_overdue, words_in_rules

if TYPE_CHECKING:
    from ...planning.maps.travel import Travel


PARTNERSHIP = 0.3
"""The most of a score that rests on the record together."""
RETRY_MARGIN = 0.02
"""A robot this close to the best needs no retry."""


class Pairing(NamedTuple):
    """The candidate is to work `with` a robot, or `before` or `after` it does a process."""

    timing: str
    robot: str
    process: str


class Prospects(NamedTuple):
    """Each robot's prospects for one piece of work."""

    scores: Floats
    travel: Floats | None
    """Seconds to get to its place, if it has one."""
    obstacles: dict[int, str]
    """Why some robots are out of the question, worded to follow their names."""


class Forecast(NamedTuple):
    """How some pieces of work are likely to go. Each array has the shape (pieces, robots)."""

    chance: Floats
    """The probability that an attempt succeeds; NaN where no outcome of the process is known."""
    variance: Floats
    """The variance of the true success rate around `chance`."""
    able: Floats
    """The probability that the robot does such work at all. It is 1 once it has, or by `can/2`."""
    retry: NDArray[np.bool_]
    """The robot was written off and is due another try, so that a repair is noticed."""
    seconds: Floats
    """The median duration of an attempt that does not fail; NaN if the process was never timed."""
    spread: Floats
    """The standard deviation of the logarithm of that duration."""
    failure_seconds: Floats
    """The median duration of an attempt that fails, or `seconds` if no failure was timed."""


class Team:
    """Robots are numbered in the order of their names, which is how ties are broken."""

    def __init__(self, world: World, solve: Solve, patience: float | None = None) -> None:
        if patience is not None and not patience > 0:
            raise InputError(f"patience is a number of seconds above 0, not {patience}")
        self.world, self.record = world, Record.of(world)
        self.solve, self.patience = solve, patience
        roster = world.derived(_Roster, Clauses)
        self.robots, self.processes, self.rows, self.seats = roster.called(world, solve)
        self._able: dict[str, Floats] = {}
        self._unfit: dict[tuple[object, ...], dict[int, str]] = {}
        self.now = clock.time()
        """The moment by which robots are overdue. Set it before asking who is eligible."""

    def robot(self, name: str) -> str:
        return self.robots.known("robot", name)

    def process(self, name: str) -> str:
        return self.processes.known("process", name)

    @cached_property
    def travel(self) -> Travel:
        from ..maps.travel import travel_in

        return travel_in(self.world, self.solve)

    def forecast(self, work: Sequence[tuple[str, Context]], time: float | None = None) -> Forecast:
        """Every robot's chance and duration at each process in its context.

        Keys that are not among `record.context_keys` have no effect. `time` is in seconds since
        1970, and by default is the moment after the latest execution.
        """
        record, contexts = self.record, [context for _, context in work]
        columns = np.array([record.column(process) for process, _ in work], np.intp)
        chance, variance = (
            table[:, self.seats] for table in record.chances(columns, contexts, time)
        )
        chance[[not record.judges_success(column) for column in columns.tolist()]] = np.nan
        seconds, spread = (table[:, self.seats] for table in record.durations(columns, contexts))
        failures = record.failure_seconds[columns, None]
        failures = np.where(np.isnan(failures), seconds, failures)
        able, retry = np.ones(chance.shape), np.zeros(chance.shape, bool)
        due = cache(self.retry)
        for piece, (process, _) in enumerate(work):
            able[piece], retry[piece] = self.able(process), due(process)
        return Forecast(chance, variance, able, retry, seconds, spread, failures)

    def merits(self, process: str, context: Context = NO_CONTEXT) -> Floats:
        """Each robot's chance of success or, where no outcome is known, its share of experience.

        The chance of a robot that never did the work counts the risk that it cannot do it at all.
        """
        record, column = self.record, self.record.column(process)
        if record.judges_success(column):
            chances: Floats = record.steps(column, context).now.mean[self.seats, 0]
            return chances * self.able(process)
        return record.experience(column)[self.rows]

    def able(self, process: str) -> Floats:
        """The probability that each robot does such work at all: 1 once it has, or by `can/2`."""
        if process not in self._able:
            able = self._able[process] = self.record.able[self.seats, self.record.column(process)]
            if (able < 1).any():
                goal = "member(R, Robots), once(can(R, P))"
                doubted = [self.robots[robot] for robot in np.flatnonzero(able < 1).tolist()]
                for answer in self.solve(self.world, goal, Robots=doubted, P=process):
                    able[self.robots.add(answer["R"])] = 1
        return self._able[process]

    def retry(self, process: str) -> NDArray[np.bool_]:
        """The robot, if any, that was written off at a process and is now to be tried again."""
        due = np.zeros(len(self.rows), bool)
        if (overdue := self.record.overdue(self.record.column(process))) is not None:
            waits, merits = overdue[self.rows], self.merits(process)
            waits[list(self.ineligible(process))] = 0
            waits[merits > merits.max(initial=0) - RETRY_MARGIN] = 0
            due[waits.argmax()] = waits.any()
        return due

    def unfit(self, robot: str) -> dict[str, str]:
        """The processes that a robot would not be given even if it were free, and why."""
        number = self.robots.add(robot)
        reasons = ((process, self.unfit_for(process).get(number)) for process in self.processes)
        return {process: reason for process, reason in reasons if reason}

    def prospects(
        self,
        process: str,
        place: str | None = None,
        pairing: Pairing | None = None,
        context: Context = NO_CONTEXT,
    ) -> Prospects:
        """Each robot's score: its merit, less for an unfamiliar partner and for the way to go."""
        record, obstacles = self.record, self.ineligible(process, context)
        column = record.column(process)
        scores, travel = self.merits(process, context), None
        if pairing:
            obstacles[self.robots.add(pairing.robot)] = "cannot be its own partner"
            expected = self._expected_together(process, pairing)
            if expected.any() and record.judges_success(column):
                scores -= self.partnership_weight(process, scores) * (1 - expected / expected.max())
            elif expected.any():
                scores = expected / expected.sum()
        if place:
            travel = self._trips[:, self.travel.number(place)]
            for robot in np.flatnonzero(np.isinf(travel)).tolist():
                if robot not in obstacles:
                    obstacles[robot] = self.travel.obstacle(self.robots[robot], place)
            scores = scores / (1 + travel / self.halving_time(column))
        return Prospects(scores, travel, obstacles)

    def partnership_weight(self, process: str, scores: Floats) -> Floats:
        """How far the record together can move each score.

        It never moves a chance from one side of 0.5 to the other, so a familiar partner that
        mostly fails stays below a stranger that mostly succeeds.
        """
        if self.record.judges_success(self.record.column(process)):
            scores = np.minimum(scores, abs(2 * scores - 1))
        return PARTNERSHIP * scores

    def reported_together(self, process: str, pairing: Pairing) -> NDArray[np.int64]:
        """How often each robot was reported in the pairing."""
        counts = np.zeros(len(self.record.executions))
        for relation, pattern in self.patterns(process, pairing):
            counts[:-1] += reported_counts(self.world, relation, pattern)
        return counts[self.rows].astype(np.int64)

    def patterns(self, process: str, pairing: Pairing) -> Iterator[tuple[str, Pattern]]:
        """The fibers that tell of a pairing."""
        own = None, self.record.column(process)
        other = self.record.row(pairing.robot), self.record.column(pairing.process)
        if NO_RECORD in (*own, *other):
            return
        for relation in CONCURRENT if pairing.timing == "with" else ["handover"]:
            if len(self.world.oracle[relation].counts.tensor):
                if pairing.timing != "before":
                    yield relation, (*other, *own)
                if pairing.timing != "after" and relation not in SYMMETRIC:
                    yield relation, (*own, *other)

    def _expected_together(self, process: str, pairing: Pairing) -> Floats:
        """The completed counts of the pairing, reported or not."""
        expected = np.zeros(len(self.record.executions))
        for relation, pattern in self.patterns(process, pairing):
            structure = self.world.oracle[relation]
            expected[:-1] += structure.fiber(pattern) * structure.counts.total_weight
        expected[self.record.row(pairing.robot)] = 0
        return expected[self.rows]

    def ineligible(self, process: str, context: Context = NO_CONTEXT) -> dict[int, str]:
        """The robots that may not be given a process in a context, and why."""
        return self.unfit_for(process, context) | self.absent

    @cached_property
    def absent(self) -> dict[int, str]:
        """The robots that take no work of any kind for now, and why."""
        goal = """findall([R, Why], robot_absent(R, Why), Absent),
            findall([R, T], (sort_of(R, robot), once(free_at(R, T))), Free)"""
        [told] = self.solve(self.world, goal)
        late = [
            [r, "overdue"] for r, due in told["Free"] if is_overdue(self.world, r, due, self.now)
        ]
        return {self.robots.add(r): OBSTACLES[why] for r, why in reversed(told["Absent"] + late)}

    def unfit_for(self, process: str, context: Context = NO_CONTEXT) -> dict[int, str]:
        """The robots that would not be given a process in a context even if they were free."""
        context = context if words_in_rules(self.world) else NO_CONTEXT
        if (work := (process, *context.items())) not in self._unfit:
            goal = "robot_unfit(R, P, Context, Why), (cannot(R, P) -> Always = 1 ; Always = 0)"
            answers = self.solve(self.world, goal, P=process, Context=context_term(context))
            self._unfit[work] = {
                self.robots.add(a["R"]): FORBIDDEN_IN_CONTEXT
                if a["Why"] == "forbidden" and not a["Always"]
                else OBSTACLES[a["Why"]]
                for a in reversed(answers)
            }
        return self._unfit[work]

    @cached_property
    def _trips(self) -> Floats:
        """Seconds from where each robot is to each place."""
        trips = [self.travel.trips(robot) for robot in self.robots]
        return np.reshape(trips, (len(trips), len(self.world.places)))

    @cached_property
    def _longest_trip(self) -> float:
        """The longest trip that the typical robot could make."""
        longest = self._trips.max(1, initial=0, where=np.isfinite(self._trips))
        return float(np.median(longest[longest > 0])) if longest.any() else 1.0

    def halving_time(self, column: int) -> float:
        """The seconds of travel that halve a score."""
        work = np.nan_to_num(self.record.durations(np.array([column]))[0][0, NO_RECORD])
        return self.patience or self._longest_trip + float(work)


class _Roster:
    """The robots and processes that Prolog knows, which include those that only state names."""

    def __init__(self, _: World) -> None:
        self._sizes: tuple[int, int] | None = None

    def called(
        self, world: World, solve: Solve
    ) -> tuple[Names, Names, NDArray[np.intp], NDArray[np.intp]]:
        """The robots, the processes, and each robot's row and seat in the record."""
        if self._sizes != (sizes := (len(world.names["robot"]), len(world.names["process"]))):
            goal = "findall(R, sort_of(R, robot), Robots), findall(P, sort_of(P, process), Work)"
            [answer] = solve(world, goal)
            robots, processes = (
                Names(key_function(sort), sorted(map(str, names), key=str.casefold))
                for sort, names in (("robot", answer["Robots"]), ("process", answer["Work"]))
            )
            record = Record.of(world)
            rows, seats = (np.fromiter(map(f, robots), np.intp) for f in (record.row, record.seat))
            self._sizes, self._called = sizes, (robots, processes, rows, seats)
        return self._called


def reported_counts(world: World, relation: str, pattern: Pattern) -> Floats:
    """How often each atom of a fiber was reported."""
    structure, mode = world.oracle[relation], pattern.index(None)
    indices, values = structure.counts.tensor.slice(pattern)
    return np.bincount(indices[:, mode], values[:, COUNT], structure.shape[mode]).astype(float)
