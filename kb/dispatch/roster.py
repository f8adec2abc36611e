"""The team's members and their state, as told to the KB or as given with a question.

A dispatcher tells positions, free times and batteries between any two questions. What Prolog said
of the rest is kept meanwhile, unless a rule defines it, since a rule may rest on anything.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...errors import InputError
from ...records.executions import context_key
from ...records.names import Names, key_function
from ...records.relations import STATE
from ...records.values import context_value, text_of
from ...spellings import name_key
from ..estimates.team_estimates import TeamEstimates
from ..query.logic import Solve
from ..storage.parts import Clauses, Map
from ..storage.world import World
from .eligibility import ABSENCES

T = TypeVar("T")

LIVE_STATE = "at", "free_at", "battery"

RobotStates = Iterable[Mapping[str, Any]]
"""A dict for each robot, with the keys `robot`, `at`, `free_at`, `battery` and any context."""

_STATE_NAME = re.compile(rf"\b({'|'.join(STATE)})'?[(/]")
_MOST_ANSWERS = 4096


def read_states(robots: RobotStates) -> dict[str, dict[str, Any]]:
    """Each robot's other keys, by its name.

    Raises:
        InputError: A robot has no name, is given twice, or has a battery that is no percentage.
    """
    states: dict[str, dict[str, Any]] = {}
    keys = set()
    for given in [robots] if isinstance(robots, str | Mapping) else robots:
        if not isinstance(given, Mapping) or context_value(given.get("robot")) is None:
            example = '{"robot": "ugv1", "at": "dock"}'
            raise InputError(f"robots is a list of dicts such as {example}, not of {given!r:.60}")
        state = {context_key(str(key)): value for key, value in given.items()}
        name = text_of(state.pop("robot"))
        if name_key(name) in keys:
            raise InputError(f"robots has {name} twice")
        keys.add(name_key(name))
        if (battery := context_value(state.get("battery"))) is not None:
            if isinstance(battery, str) or not 0 <= battery <= 100:
                raise InputError(f"the battery of {name} is a percentage, unlike {battery!r:.60}")
            state["battery"] = battery
        for key in state.keys() & ABSENCES:
            if state[key] not in (True, False, None, "true", "false"):
                raise InputError(f"{key} of {name} is true or false, unlike {state[key]!r:.60}")
            state[key] = state[key] in (True, "true")
        states[name] = state
    return states


class Roster:
    """The robots and processes that Prolog knows, each in the order of their names.

    They include those that only state names, and the `newcomers` of one question.
    """

    @classmethod
    def of(cls, world: World, solve: Solve, newcomers: Sequence[str] = ()) -> Roster:
        """The world's roster, which is the last one if only live state has changed since."""
        sizes = len(world.names["robot"]), len(world.names["process"])
        outline = world.derived(_Outline.of, Clauses)
        key = outline.lasting, outline.placed, world.revisions[Map], sizes, *newcomers
        latest = world.derived(_no_rosters_yet)
        was, roster = latest.get(bool(newcomers), (None, None))
        if roster is None or was != key:
            roster = cls(world, solve, newcomers)
        latest[bool(newcomers)], roster.outline = (key, roster), outline
        return roster

    def __init__(self, world: World, solve: Solve, newcomers: Sequence[str]) -> None:
        goal = "findall(R, sort_of(R, robot), Robots), findall(P, sort_of(P, process), Work)"
        [known] = solve(world, goal)
        robots = sorted(map(str, [*known["Robots"], *newcomers]), key=str.casefold)
        work = sorted(map(str, known["Work"]), key=str.casefold)
        self.robots = Names(key_function("robot"), robots)
        self.processes = Names(key_function("process"), work)
        record = TeamEstimates.of(world)
        self.rows = np.fromiter(map(record.row, self.robots), np.intp)
        self.indices = np.fromiter(map(record.robot_index, self.robots), np.intp)
        """Each robot's row in the record's counts, and its index in the estimates."""
        self.outline = world.derived(_Outline.of, Clauses)
        self._told: dict[str, tuple[object, dict[int, Any]]] = {}
        self._answers: dict[Hashable, Any] = {}

    def told(self, world: World, solve: Solve, name: str) -> Mapping[int, Any]:
        """Each robot's value for one of the `LIVE_STATE`."""

        def numbered(pairs: Iterable[Sequence[Any]]) -> dict[int, Any]:
            values, spelling = {}, world.names["robot"].spelling
            for robot, value in pairs:
                number = self.robots.find(spelling(str(robot)) or str(robot))
                if number is not None:
                    values[number] = value
            return values

        if name in self.outline.ruled:
            goal = f"member(R, Robots), once({name}(R, Value))"
            return numbered((a["R"], a["Value"]) for a in solve(world, goal, Robots=[*self.robots]))
        facts = self.outline.live[name]
        if name not in self._told or self._told[name][0] != facts:
            self._told[name] = facts, numbered(args for args in facts if len(args) == 2)
        return self._told[name][1]

    def kept(self, question: Hashable, state: Sequence[str], answer: Callable[[], T]) -> T:
        """An answer that rests on some predicates of state, kept while only facts define them."""
        if not self.outline.ruled.isdisjoint(state):
            return answer()
        if question not in self._answers:
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
            self._answers[question] = answer()
        return self._answers[question]  # type: ignore[no-any-return]


class _Outline(NamedTuple):
    """The clauses, by how often they change."""

    lasting: list[str]
    absences: tuple[str, ...]
    """The facts that keep robots from all work."""
    live: dict[str, list[Sequence[Any]]]
    """By predicate, the arguments of its facts."""
    placed: set[object]
    """The robots that `at/2` makes known."""
    ruled: frozenset[str]
    """The predicates of state that some rule or directive mentions."""

    @classmethod
    def of(cls, world: World) -> _Outline:
        lasting, absences, rules = list[str](), list[str](), []
        live: dict[str, list[Sequence[Any]]] = {name: [] for name in LIVE_STATE}
        for _, _, _, text, name, args in world.clauses.values():
            if name in live:
                live[name].append(args)
            else:
                (absences if name in ABSENCES else lasting).append(text)
            if name is None:
                rules.append(text)
        ruled = frozenset(_STATE_NAME.findall(" ".join(rules)))
        return cls(lasting, tuple(absences), live, {args[:1] for args in live["at"]}, ruled)


def _no_rosters_yet(_: World) -> dict[bool, tuple[object, Roster]]:
    """The latest without newcomers, and the latest with."""
    return {}
