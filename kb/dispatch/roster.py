"""The team's members, and the state of theirs that seldom changes.

A dispatcher tells positions, free times and batteries between any two questions. What Prolog said
of the rest is kept meanwhile, unless a rule defines it, since a rule may rest on anything.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...records.names import Names, key_function
from ...records.relations import STATE
from ..estimates.record import Record
from ..query.logic import Solve
from ..storage.parts import Clauses, Map
from ..storage.world import World

T = TypeVar("T")

LIVE_STATE = "at", "free_at", "battery"

_STATE_NAME = re.compile(rf"\b({'|'.join(STATE)})'?[(/]")
_MOST_ANSWERS = 4096


class Roster:
    """The robots and processes that Prolog knows, each in the order of their names.

    They include those that only state names, and the `newcomers` of one question.
    """

    @classmethod
    def of(cls, world: World, solve: Solve, newcomers: Sequence[str] = ()) -> Roster:
        """The world's roster, which is the last one if only live state has changed since."""
        sizes = len(world.names["robot"]), len(world.names["process"])
        key = world.derived(_Outline.of, Clauses), world.revisions[Map], sizes, *newcomers
        latest = world.derived(_no_rosters_yet)  # One without newcomers, and one with.
        was, roster = latest.get(bool(newcomers), (None, None))
        if roster is None or was != key:
            roster = cls(world, solve, newcomers)
        latest[bool(newcomers)] = key, roster
        return roster

    def __init__(self, world: World, solve: Solve, newcomers: Sequence[str]) -> None:
        goal = "findall(R, sort_of(R, robot), Robots), findall(P, sort_of(P, process), Work)"
        [known] = solve(world, goal)
        self.robots = _sorted_names("robot", [*known["Robots"], *newcomers])
        self.processes = _sorted_names("process", known["Work"])
        record = Record.of(world)
        self.rows = np.fromiter(map(record.row, self.robots), np.intp)
        self.seats = np.fromiter(map(record.seat, self.robots), np.intp)
        """Each robot's row in the record's counts, and its place in the estimates."""
        self.ruled = world.derived(_Outline.of, Clauses).ruled
        self._answers: dict[Hashable, Any] = {}

    def told(self, world: World, solve: Solve, name: str) -> dict[int, Any]:
        """Each robot's value for one of the `LIVE_STATE`."""
        if name in self.ruled:
            goal = f"member(R, Robots), once({name}(R, Value))"
            pairs = [(a["R"], a["Value"]) for a in solve(world, goal, Robots=list(self.robots))]
        else:
            facts = (clause.args for clause in world.clauses.values() if clause.name == name)
            pairs = [args for args in facts if len(args) == 2]
        spelled = (world.names["robot"].spelling(str(robot)) or str(robot) for robot, _ in pairs)
        found = zip(map(self.robots.find, spelled), pairs, strict=True)
        return {robot: pair[1] for robot, pair in found if robot is not None}

    def kept(self, question: Hashable, state: Sequence[str], answer: Callable[[], T]) -> T:
        """An answer that rests on some predicates of state, kept while only facts define them."""
        if not self.ruled.isdisjoint(state):
            return answer()
        if question not in self._answers:
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
            self._answers[question] = answer()
        return self._answers[question]  # type: ignore[no-any-return]


class _Outline(NamedTuple):
    """The clauses, without the values of live state."""

    lasting: tuple[str, ...]
    placed: frozenset[object]
    """The robots that `at/2` makes known."""
    ruled: frozenset[str]
    """The predicates of state that some rule or directive mentions."""

    @classmethod
    def of(cls, world: World) -> _Outline:
        clauses = world.clauses.values()
        rules = " ".join(clause.text for clause in clauses if clause.name is None)
        return cls(
            tuple(clause.text for clause in clauses if clause.name not in LIVE_STATE),
            frozenset(clause.args[:1] for clause in clauses if clause.name == "at"),
            frozenset(_STATE_NAME.findall(rules)),
        )


def _no_rosters_yet(_: World) -> dict[bool, tuple[object, Roster]]:
    return {}


def _sorted_names(sort: str, names: Sequence[object]) -> Names:
    return Names(key_function(sort), sorted(map(str, names), key=str.casefold))
