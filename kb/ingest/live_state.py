"""`update_robots`: the state of many robots at once, as a live feed reports it."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping

from ...errors import InputError
from ...prolog.terms import fact_text
from ...records.times import seconds_of
from ..maps.namesakes import place_of_node
from ..storage.journal import Journal
from ..storage.parts import TOLD, Clause
from ..storage.world import World
from .state import add_clauses, end_state, remove_clauses, same_clauses

_FLAGS = ("busy", "faulted", "manual", "offline", "retired")
_VALUES = ("at", "battery", "free_at", "live_robot")


def update_robots(journal: Journal, robots: Iterable[Mapping[str, object]]) -> int:
    """See `KnowledgeBase.update_robots`."""
    world, now = journal.world, time.time()
    wanted: dict[tuple[str, str], tuple[str, object]] = {}
    for state in robots:
        robot = _name("robot", state.get("robot"))
        if "position" in state:
            state = {**state, "at": _place(world, robot, state.get("at"), state["position"])}
        for key in state.keys() - {"robot", "position"}:
            wanted[world.names["robot"].key(robot), key] = robot, state[key]
    begun, ended = [], []
    for (_, key), (robot, value) in wanted.items():
        if (args := _arguments(world, robot, key, value)) is None:
            ended += world.alike(_fact(key, (robot,) if key in _FLAGS else (robot, "")))
        elif not same_clauses(world, fact := _fact(key, args)):
            begun.append(fact)
    end_state(journal, ended, now)
    remove_clauses(journal, ended)
    add_clauses(journal, begun, now)
    return len(begun) + len(ended)


def _place(world: World, robot: str, node: object, position: object) -> str | None:
    """The map's name for the node at which a vehicle says it is."""
    match position:
        case None | [int() | float(), int() | float()]:
            told = [str(fact.args[1]) for fact in world.alike(_fact("at", (robot, "")))]
            return place_of_node(world, _name("at", node), position, "".join(told[-1:]))
    raise InputError(f"position of {robot} is {position!r}, and must be x and y")


def _fact(name: str, args: tuple[str | float, ...]) -> Clause:
    return Clause(0, TOLD, 0, fact_text(name, args), name, args)


def _arguments(world: World, robot: str, key: str, value: object) -> tuple[str | float, ...] | None:
    """Those of the fact that a key and its value stand for, or None if no such fact holds."""
    if key not in (*_FLAGS, *_VALUES):
        raise InputError(f"a robot's state has no {key!r}, only {', '.join(_VALUES + _FLAGS)}")
    if value is None:
        return None
    if key in _FLAGS:
        if not isinstance(value, bool):
            raise InputError(f"{key} of {robot} is {value!r}, and must be true or false")
        return (robot,) if value else None
    if key == "live_robot":  # The robot's maker or fleet, which may be blank.
        return robot, str(value)
    if key == "at":
        return robot, _name(key, value)
    if key == "free_at":
        value = seconds_of(value, zone=world.zone)  # type: ignore[arg-type]
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise InputError(f"{key} of {robot} is {value!r}, and must be a number")
    if key == "battery" and not 0 <= value <= 100:
        raise InputError(f"battery of {robot} is {value}, and must be a percentage")
    return robot, int(value) if value == int(value) else float(value)


def _name(key: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{key} is {value!r}, and must be a name")
    return value
