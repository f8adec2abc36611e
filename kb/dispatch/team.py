"""The team at one moment: who may do a process, how well, with whom, and how far away."""

from __future__ import annotations

import statistics
import time as clock
import warnings
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...chances.groups import Flags, Floats, Ints
from ...errors import CrewlogWarning, InputError
from ...mdrs.signature import Pattern
from ...mdrs.tensors.counts import COUNT
from ...records.executions import Value
from ...records.relations import CONCURRENT, SYMMETRIC
from ...records.values import context_value
from ..estimates.context import PerRobot
from ..estimates.team_estimates import NO_CONTEXT, NO_RECORD, Context, TeamEstimates
from ..maps.availability import free_time, seconds_left
from ..query.logic import Solve
from ..storage.world import World
from .eligibility import (
    ABSENCES,
    FORBIDDEN_IN_CONTEXT,
    NOT_GIVEN,
    OBSTACLES,
    context_term,
    is_overdue,
    own_contexts,
    own_values,
    state_keys,
    words_in_rules,
)
from .habits import keys_of_places, typical_seconds
from .roster import LIVE_STATE, Roster

if TYPE_CHECKING:
    from ...planning.maps.travel import Travel


PARTNERSHIP = 0.3
"""The most of a score that rests on the record together."""

_ABSENT = "member(R, Robots), robot_absent(R, Why)"
_UNTRIED = "robot_untried(Robots, P, R, Why)"
_CAN, _CANNOT = "member(R, Robots), once(can(R, P))", "member(R, Robots), once(cannot(R, P))"


class Pairing(NamedTuple):
    """The candidate is to work `with` a robot, or `before` or `after` it does a process."""

    timing: str
    robot: str
    process: str


class Team:
    """Robots are numbered in the order of their names, which is how ties are broken.

    Args:
        world: The KB.
        solve: Runs a Prolog goal in it.
        patience: The seconds of travel that halve a score.
        now: The moment in question; by default this one.
        states: The whole team, by name, with what holds of each in place of what was told.
    """

    def __init__(
        self,
        world: World,
        solve: Solve,
        patience: float | None = None,
        *,
        now: float | None = None,
        states: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        if patience is not None and not patience > 0:
            raise InputError(f"patience is a number of seconds above 0, not {patience}")
        self.world, self.record = world, TeamEstimates.of(world)
        self.solve, self.patience = solve, patience
        self.now = clock.time() if now is None else now
        roster = Roster.of(world, solve)
        if newcomers := sorted(name for name in states or () if roster.robots.find(name) is None):
            roster = Roster.of(world, solve, newcomers)
        self._roster, self.robots, self.processes = roster, roster.robots, roster.processes
        self.rows, self.indices = roster.rows, roster.indices
        self._given = None if states is None else {self.robots.add(r): states[r] for r in states}
        self._able: dict[str, Floats] = {}
        self._unfit: dict[tuple[object, ...], dict[int, str]] = {}

    def robot(self, name: str) -> str:
        return self.robots.known("robot", name)

    def process(self, name: str) -> str:
        return self.processes.known("process", name)

    @cached_property
    def travel(self) -> Travel:
        from ..maps.travel import travel_in

        def position(robot: str) -> str | None:
            place = self._live["at"].get(self.robots.add(robot))
            return None if place is None else str(place)

        state = "capability", "speed", "blocked"
        travel = copy(self._roster.kept("ways", state, lambda: travel_in(self.world, self.solve)))
        travel.position = position  # type: ignore[assignment]
        return travel

    def note_place(self, given: Collection[str]) -> None:
        """Warn if work has a place, and the log tells of places under a key that is not given."""
        for key in keys_of_places(self.world):
            if key not in given:
                cause = (
                    f"the log calls places {key}; give {key} too, for chances and rules to see it"
                )
                warnings.warn(cause, CrewlogWarning, stacklevel=4)

    @cached_property
    def waits(self) -> Floats:
        """The seconds until each robot is free."""
        waits = np.zeros(len(self.robots))
        for robot, due in self._free_times.items():
            waits[robot] = max(seconds_left(self.robots[robot], due, self.now), 0)
        return waits

    @cached_property
    def batteries(self) -> Floats:
        """Each robot's charge in percent; NaN where no number is known."""
        levels = map(self._live["battery"].get, range(len(self.robots)))
        return np.array([level if isinstance(level, int | float) else np.nan for level in levels])

    @cached_property
    def _free_times(self) -> dict[int, float]:
        told = self._live["free_at"].items()
        return {robot: free_time(self.world, self.robots[robot], time) for robot, time in told}

    @cached_property
    def _live(self) -> dict[str, Mapping[int, Any]]:
        """By predicate and robot, the value that was given, or else the one that was told."""
        live = {name: self._roster.told(self.world, self.solve, name) for name in LIVE_STATE}
        for name, told in live.items() if self._given else ():
            given = {robot: own[name] for robot, own in (self._given or {}).items() if name in own}
            values = {**told, **given}.items()
            live[name] = {robot: v for robot, v in values if v is not None and v == v}
        return live

    def merits(self, process: str, context: Context = NO_CONTEXT) -> Floats:
        """Each robot's chance of success or, where no outcome is known, its share of experience.

        The chance of a robot that never did the work counts the risk that it cannot do it at all.
        """
        record, column = self.record, self.record.column(process)
        if record.judges_success(column):
            chances: Floats = record.steps(column, context).now.mean[self.indices, 0]
            return chances * self.able(process)
        return record.experience(column)[self.rows]

    def able(self, process: str) -> Floats:
        """The probability that each robot does such work at all: 1 once it has, or by `can/2`."""
        if process not in self._able:
            able = self._able[process] = self.record.able[self.indices, self.record.column(process)]
            if (able < 1).any():
                able[[robot for robot, _ in self._ask(_CAN, ["can"], P=process)]] = 1
        return self._able[process]

    def retry(self, process: str) -> Flags:
        """The robot, if any, that was written off at a process and is now to be tried again."""
        due = np.zeros(len(self.rows), bool)
        if (overdue := self.record.overdue(self.record.column(process))) is not None:
            waits, merits = overdue[self.rows], self.merits(process)
            waits[list(self.ineligible(process))] = 0
            waits[merits == merits.max(initial=0)] = 0
            due[waits.argmax()] = waits.any()
        return due

    def partnership_weight(self, process: str, scores: Floats) -> Floats:
        """How far the record together can move each score.

        It never moves a chance from one side of 0.5 to the other, so a familiar partner that
        mostly fails stays below a stranger that mostly succeeds.
        """
        if self.record.judges_success(self.record.column(process)):
            scores = np.minimum(scores, abs(2 * scores - 1))
        return PARTNERSHIP * scores

    def reported_together(self, process: str, pairing: Pairing) -> Ints:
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

    def expected_together(self, process: str, pairing: Pairing) -> Floats:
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
        given = self._given or {}
        absent = {
            robot: OBSTACLES["overdue"]
            for robot, due in self._free_times.items()
            if "free_at" not in given.get(robot, ())
            and is_overdue(self.world, self.robots[robot], due, self.now)
        }
        for robot, why in self._ask(_ABSENT, ABSENCES, self._roster.outline.absences):
            if why not in given.get(robot, ()):
                absent[robot] = OBSTACLES[why]
        absent |= {r: OBSTACLES[why] for r in given for why in ABSENCES if given[r].get(why)}
        if self._given is not None:
            absent |= dict.fromkeys(set(range(len(self.robots))) - set(given), NOT_GIVEN)
        return absent

    def unfit_for(self, process: str, context: Context = NO_CONTEXT) -> dict[int, str]:
        """The robots that would not be given a process in a context even if they were free."""
        is_read = bool(words_in_rules(self.world))
        if (work := (process, *(context.items() if is_read else ()))) not in self._unfit:
            ruled_out = self.record.never_does[:, self.record.column(process)].tobytes()
            untried = self._ask(_UNTRIED, ["can"], ruled_out, P=process)
            unfit = self._unfit[work] = {robot: OBSTACLES[why] for robot, why in untried}
            if is_read:
                unfit |= dict.fromkeys(self._forbidden(process, context), FORBIDDEN_IN_CONTEXT)
            for robot, _ in self._ask(_CANNOT, ["cannot"], P=process):
                unfit[robot] = OBSTACLES["forbidden"]
        return self._unfit[work]

    def _forbidden(self, process: str, context: Context) -> list[int]:
        """By `cannot/3`, which sees each robot's own context too."""
        words = words_in_rules(self.world)
        own = [
            [robot, context_term({k: v for k, v in its.items() if k not in context}, words)]
            for robot, its in zip(self.robots, self._own_contexts, strict=True)
        ]
        goal = "member([R, Its], Own), append(Context, Its, Whole), robot_forbidden(R, P, Whole)"
        goal = f"findall(R, ({goal}), Forbidden)"
        asked = {"Own": own, "P": process, "Context": context_term(context, words)}
        return list(map(self.robots.add, self.solve(self.world, goal, **asked)[0]["Forbidden"]))

    @cached_property
    def _own_contexts(self) -> list[dict[str, Value]]:
        contexts = own_contexts(self.world, list(self.robots), self.now)
        for key in self._states.keys() & words_in_rules(self.world).keys():
            for robot, value in self._states[key].items():
                contexts[self.robots.add(robot)][key] = value
        return contexts

    @cached_property
    def _states(self) -> dict[str, dict[str, Value]]:
        """By key and robot, the context that is each robot's own: as given, or as last told."""
        states: dict[str, dict[str, Any]] = {}
        for key in set(state_keys(self.world)) - {"battery"}:
            told = own_values(self.world, key, self.now)
            states[key] = dict(zip(self.world.names["robot"], told, strict=False))
        states["battery"] = {self.robots[n]: level for n, level in self._live["battery"].items()}
        for robot, state in (self._given or {}).items():
            for key in state.keys() - LIVE_STATE - set(ABSENCES):
                states.setdefault(key, {})[self.robots[robot]] = context_value(state[key], key)
        known = {key: {r: v for r, v in of.items() if v is not None} for key, of in states.items()}
        return {key: of for key, of in known.items() if of}

    def with_own_state(self, contexts: Iterable[Context]) -> list[Context]:
        """Contexts in which each robot has its own state, for the keys that they leave out."""
        return [{**self._per_robot, **context} for context in contexts]

    @cached_property
    def _per_robot(self) -> dict[str, Any]:
        recorded = set(self.world.names["robot"].spellings)
        return {
            key: PerRobot({robot: value for robot, value in values.items() if robot in recorded})
            for key, values in self._states.items()
        }

    def _ask(
        self, goal: str, state: Sequence[str], given: Hashable = None, **parameters: str
    ) -> list[tuple[int, Any]]:
        """Each `R` and `Why` of a goal, last first. It rests on some state, and on `given`."""

        def answers() -> list[tuple[int, Any]]:
            found = self.solve(self.world, goal, Robots=list(self.robots), **parameters)
            return [(self.robots.add(one["R"]), one.get("Why")) for one in reversed(found)]

        return self._roster.kept((goal, given, *parameters.values()), state, answers)

    @cached_property
    def trips(self) -> Floats:
        """Seconds from where each robot is to each place."""
        ways, places, at = self.travel.ways, self.world.places, self._live["at"]
        trips = np.full((len(self.robots), len(places)), np.inf)
        for number, robot in enumerate(self.robots):
            if number in at and (origin := places.find(str(at[number]))) is not None:
                trips[number] = ways(robot).tree(origin).seconds
        return trips

    @cached_property
    def _longest_trip(self) -> float:
        """The longest trip that the typical robot could make."""
        longest = self.trips.max(1, initial=0, where=np.isfinite(self.trips))
        return statistics.median(longest[longest > 0].tolist()) if longest.any() else 1.0

    def halving_time(self, column: int) -> float:
        """The seconds of travel that halve a score."""
        return self.patience or self._longest_trip + typical_seconds(self.world).get(column, 0)


def reported_counts(world: World, relation: str, pattern: Pattern) -> Floats:
    """How often each atom of a fiber was reported."""
    structure, mode = world.oracle[relation], pattern.index(None)
    indices, values = structure.counts.tensor.slice(pattern)
    return np.bincount(indices[:, mode], values[:, COUNT], structure.shape[mode]).astype(float)
