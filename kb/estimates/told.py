"""What told facts say of the robots: their kinds, their services and their state."""

from __future__ import annotations

import warnings
from bisect import bisect_right, insort
from operator import itemgetter
from typing import NamedTuple

from ...errors import CrewlogWarning, InputError
from ...grammar.words import name_key
from ...records.executions import Value
from ...records.times import seconds_of
from ...records.values import context_value
from ..storage.parts import Batch, Clauses, StateChanges
from ..storage.world import World
from .classes import classes_of


class RobotFacts(NamedTuple):
    """Each by the key of a robot's name."""

    kinds: dict[str, str]
    serviced: dict[str, float]
    """The time of its last service."""

    @classmethod
    def of(cls, world: World) -> RobotFacts:
        if classes_of(world):
            return world.derived(_with_classes, Clauses, StateChanges, Batch)
        return world.derived(_robot_facts, Clauses, StateChanges)


def _with_classes(world: World) -> RobotFacts:
    """Where no kind was told, a class that some robot with a record is of stands for one."""
    told, classes = world.derived(_robot_facts, Clauses, StateChanges), classes_of(world)
    of_robots = {classes.get(name_key(robot)) for robot in world.names["robot"]}
    kinds = {key: name_key(class_) for key, class_ in classes.items() if class_ in of_robots}
    return told._replace(kinds=kinds | told.kinds)


def _robot_facts(world: World) -> RobotFacts:
    facts = RobotFacts({}, {})
    for name, robot, *rest in world.derived(_stated, Clauses):
        if name == "robot_kind":
            facts.kinds[robot] = name_key(str(rest[0]))
            continue
        try:
            time = (
                seconds_of(rest[0], zone=world.zone)
                if rest
                else ToldState.of(world).serviced(robot)
            )
        except InputError as error:
            warnings.warn(f"serviced/2 is not used: {error}", CrewlogWarning, stacklevel=1)
        else:
            facts.serviced[robot] = max(time, facts.serviced.get(robot, time))
    return facts


def _stated(world: World) -> list[tuple[str, str, *tuple[str | float, ...]]]:
    wanted = ("robot_kind", 2), ("serviced", 1), ("serviced", 2)
    return [
        (str(clause.name), name_key(str(clause.args[0])), *clause.args[1:])
        for clause in world.clauses.values()
        if (clause.name, len(clause.args)) in wanted
    ]


class ToldState:
    """Each robot's state over time, by the key of its name. Each change is read only once."""

    def __init__(self, world: World) -> None:
        self._world, self._revision = world, -1
        self._start()

    def _start(self) -> None:
        self.names: dict[str, None] = {}
        """Of the state that gives a robot one value at a time."""
        self._timelines: dict[tuple[str, str], list[tuple[float, str | None]]] = {}
        self._parts: list[StateChanges] = []

    @classmethod
    def of(cls, world: World) -> ToldState:
        state = world.derived(cls)
        if state._revision != world.revisions[StateChanges]:
            state._revision = world.revisions[StateChanges]
            state._follow(world.parts(StateChanges))
        return state

    def value(self, name: str, robot: str, time: float) -> Value | None:
        """The value that was last told by a time."""
        timeline = self._timelines.get((name, robot), ())
        at = bisect_right(timeline, time, key=itemgetter(0)) if time == time else 0
        text = timeline[at - 1][1] if at else None
        return None if text is None else context_value(text.strip("'"))

    def serviced(self, robot: str) -> float:
        """When `serviced/1` was last told."""
        return self._timelines.get(("serviced", robot), [(float("-inf"), None)])[-1][0]

    def _follow(self, parts: list[StateChanges]) -> None:
        """Mostly the last part has only grown, or parts were added after it."""
        old, last = self._parts, max(len(self._parts) - 1, 0)
        taken = old[last].changes if old else []
        is_grown = parts[:last] == old[:last] and len(parts) > last
        if not is_grown or parts[last].changes[: len(taken)] != taken:
            self._start()
            last, taken = 0, []
        changes = [change for part in parts[last:] for change in part.changes]
        for time, name, args, value, holds in changes[len(taken) :]:
            if len(args) == 1 and (value is not None or (name == "serviced" and holds)):
                timeline = self._timelines.setdefault((name, name_key(str(args[0]))), [])
                insort(timeline, (time, value if holds else None), key=itemgetter(0))
                if value is not None:
                    self.names[name] = None
        self._parts = parts
