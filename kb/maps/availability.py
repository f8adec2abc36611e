"""When robots that are at work will be free, by `free_at/2`."""

from __future__ import annotations

from typing import Any

from ...errors import InputError
from ...records.evidence import EARLIEST_DATE
from ...records.times import seconds_of
from ..query.logic import Solve
from ..storage.world import World


def free_time(world: World, robot: str, free_at: Any) -> float:
    """A robot's `free_at` in seconds.

    Raises:
        InputError: It is no time.
    """
    if isinstance(free_at, int | float) and abs(free_at) < 1e11:
        return float(free_at)
    try:
        return seconds_of(free_at, zone=world.zone)
    except InputError as error:
        raise InputError(f"free_at/2 of {robot}: {error.cause}") from None


def seconds_left(robot: str, due: float, now: float) -> float:
    """Until a robot is free; below 0 after that. If `now` is a date, a small `due` counts from it.

    Raises:
        InputError: Only `due` is a date.
    """
    if now < EARLIEST_DATE <= due:
        raise InputError(f"free_at/2 of {robot} is a date, and now is not")
    return max(due, 0) if due < EARLIEST_DATE <= now else due - now


def seconds_until_free(world: World, solve: Solve, now: float) -> dict[str, float]:
    """The robots that are not free at `now`, and how long each still needs."""
    [answer] = solve(world, "findall([R, T], (sort_of(R, robot), once(free_at(R, T))), Told)")
    waits = {r: seconds_left(r, free_time(world, r, told), now) for r, told in answer["Told"]}
    return {robot: wait for robot, wait in waits.items() if wait > 0}
