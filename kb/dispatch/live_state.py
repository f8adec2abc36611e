"""Where each robot is, when it is free and how full its battery is: as told, or as given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...errors import InputError
from ...records.executions import context_key
from ...records.values import context_value, text_of
from ...spellings import name_key
from ..maps.availability import seconds_left
from ..storage.parts import StateFact
from ..storage.state_history import last_change
from ..storage.world import World
from .eligibility import ABSENCES

OVERDUE_AFTER = 300.0
"""The seconds past its `free_at/2` for which a robot is still expected at any moment."""

RobotStates = Iterable[Mapping[str, Any]]
"""A dict for each robot, with the keys `robot`, `at`, `free_at`, `battery` and any context."""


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


def is_overdue(world: World, robot: str, due: float, now: float) -> bool:
    """Whether a robot is long past its told `free_at/2`, and no work of its has ended since."""
    if seconds_left(robot, due, now) >= -OVERDUE_AFTER:
        return False
    table, row = world.executions, world.names["robot"].find(robot)
    told = last_change(world, StateFact("free_at", (robot,), "_"))
    # A robot that merely stands idle is among the latest executions, so those are tried first.
    for rows in (slice(-500, None), slice(None)):
        own = table["robot"][rows] == row
        ends, reported, outcomes = (table[of][rows][own] for of in ("end", "told_at", "outcome"))
        has_ended = ~np.isnan(ends) | (np.abs(outcomes) == 1) | np.isnan(table["start"][rows][own])
        is_news = has_ended & (np.fmax(ends, reported) >= told) & (told > -np.inf)
        if is_news.any() or (ends >= due - OVERDUE_AFTER).any():
            return False
    return True
