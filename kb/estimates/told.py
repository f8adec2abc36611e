"""What told facts say of the robots: their kinds, their services and their state."""

from __future__ import annotations

import warnings
from typing import NamedTuple

from ...errors import CrewlogWarning, InputError
from ...records.executions import Value
from ...records.times import seconds_of
from ...records.values import context_value
from ...spellings import name_key
from ..storage.parts import Batch, Clauses, StateChanges
from ..storage.state_history import StateHistory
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
    """Each robot's state over time, by the key of its name."""

    def __init__(self, world: World) -> None:
        self._history = StateHistory.of(world)
        self.names = dict.fromkeys(of[0] for of in self._history.runs if of[1] and len(of) == 3)
        """Of the state that gives a robot one value at a time."""

    @classmethod
    def of(cls, world: World) -> ToldState:
        return world.derived(cls, StateChanges)

    def value(self, name: str, robot: str, time: float) -> Value | None:
        """The value that was last told by a time."""
        found = self._history.latest(self._history.subject(name, [robot], True), time)
        text = found[0].fact.value if found and found[0].holds else None
        return None if text is None else context_value(text.strip("'"), name)

    def serviced(self, robot: str) -> float:
        """When `serviced/1` was last told."""
        return self._history.last_time(self._history.subject("serviced", [robot], False))
