"""The context of executions, with the keys that need not be logged.

| Key | Value |
| --- | --- |
| `hour`, `weekday` | Of the start, in the KB's zone: 0 to 23, and `monday` to `sunday` |
| `previous_process` | What the robot did just before |
| The name of told state, such as `battery` | The robot's value at the start |

A log's own column of the same name comes first.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ...chances.groups import Floats, Ints
from ...records.evidence import EARLIEST_DATE
from ...records.executions import ContextColumn, Value, context_key
from ...records.times import DAY, wall_clock
from ...spellings import name_key
from ..storage.parts import Clauses
from ..storage.world import World
from .told import ToldState

Selection = Ints | slice

HOUR, WEEKDAY, PREVIOUS_PROCESS = "hour", "weekday", "previous_process"
WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
PERIODS = {HOUR: DAY, WEEKDAY: 7 * DAY}
OUTCOME_KEYS = "outcome_word", "outcome_code"
"""These restate the outcome."""

_NO_CIRCUMSTANCES = "at", "free_at"
"""State that only says where and when the robot's work ends."""


class PerRobot(tuple[tuple[str, Value], ...]):
    """A value in a question's context that differs by robot. The others keep their own."""

    def __new__(cls, values: Mapping[str, Value]) -> PerRobot:
        return super().__new__(cls, values.items())


class Timetable(NamedTuple):
    """Who did what and when, from which the unlogged context follows."""

    robots: Sequence[str]
    processes: Sequence[str]
    columns: Any
    """Gives the array of `robot`, `process`, `start`, `end` and `told_at` by its name."""

    @classmethod
    def of(cls, world: World) -> Timetable:
        names = world.names
        return cls(names["robot"].spellings, names["process"].spellings, world.executions)

    def starts(self, rows: Selection) -> Floats:
        """Each execution's start, or else its end, or else when it was told."""
        start, end, told = (self.columns[field][rows] for field in ("start", "end", "told_at"))
        return np.asarray(np.where(np.isnan(start), np.where(np.isnan(end), told, end), start))

    def last_processes(self, before: float) -> Ints:
        """By robot, the last process that it began before a time, or -1."""
        starts, robot = self.starts(slice(None)), self.columns["robot"]
        rows = np.flatnonzero(starts < before)
        latest, processes = np.full(len(self.robots), -np.inf), np.full(len(self.robots), -1)
        np.maximum.at(latest, robot[rows], starts[rows])
        rows = rows[starts[rows] == latest[robot[rows]]]
        np.maximum.at(processes, robot[rows], self.columns["process"][rows])
        return processes

    def previous_processes(self, rows: Selection) -> Ints:
        """For each of some executions, the last process that its robot began before it, or -1."""
        robot, process = self.columns["robot"], self.columns["process"]
        is_asked = np.bincount(robot[rows], minlength=len(self.robots)) > 0
        own = np.flatnonzero(is_asked[robot])
        starts = self.starts(own)
        small = np.min_scalar_type(max(len(self.robots), len(self.processes)))  # For a radix sort.
        order = np.lexsort((process[own].astype(small), starts, robot[own].astype(small)))
        own, starts = own[order], starts[order]
        is_tied = (np.diff(starts, prepend=np.nan) == 0) & (np.diff(robot[own], prepend=-1) == 0)
        before = np.maximum.accumulate(np.where(is_tied, 0, np.arange(len(own)))) - 1
        is_known = (before >= 0) & (robot[own[before]] == robot[own]) & ~np.isnan(starts)
        previous = np.empty(len(robot), np.int32)
        previous[own] = np.where(is_known, process[own[before]], -1)
        return previous[rows]


def context_keys(world: World) -> list[str]:
    """The logged keys, and then the others."""
    return [*world.executions.keys, *unlogged_keys(world)]


def unlogged_keys(world: World) -> list[str]:
    keys = HOUR, WEEKDAY, PREVIOUS_PROCESS, *ToldState.of(world).names
    taken = {*world.executions.keys, *_NO_CIRCUMSTANCES}
    return [key for key in dict.fromkeys(keys) if key not in taken]


def implied_keys(world: World, *, is_timed: bool) -> list[str]:
    """Those that a question has without giving them: each robot's own, and those of its time."""
    keys = [PREVIOUS_PROCESS, *([HOUR, WEEKDAY] if is_timed else [])]
    logged = world.executions.keys
    told = [name for name in ToldState.of(world).names if name not in _NO_CIRCUMSTANCES]
    return [key for key in keys if key not in logged] + told


def context_column(world: World, key: str, rows: Selection = slice(None)) -> ContextColumn:
    """A key's value for some of the world's executions, by default for all."""
    if key in world.executions.keys:
        return world.executions.context(key).take(cast("Any", rows))
    return unlogged_column(world, Timetable.of(world), key, rows)


def unlogged_column(world: World, timetable: Timetable, key: str, rows: Selection) -> ContextColumn:
    if key == PREVIOUS_PROCESS:
        return ContextColumn.of_texts(timetable.previous_processes(rows), timetable.processes)
    if key in (HOUR, WEEKDAY):
        return calendar_column(world, key, timetable.starts(rows))
    state, robots = ToldState.of(world), timetable.columns["robot"][rows].tolist()
    keys = {robot: name_key(timetable.robots[robot]) for robot in set(robots)}
    moments = zip(robots, timetable.starts(rows).tolist(), strict=True)
    return ContextColumn.of([state.value(key, keys[robot], time) for robot, time in moments])


def values_by_robot(world: World, key: str, time: float) -> list[Value | None]:
    """What a key is at a time for each robot that has a record, and last for any other."""
    robots = world.names["robot"]
    if key in (HOUR, WEEKDAY):
        return calendar_column(world, key, np.array([time])).values() * (len(robots) + 1)
    if key == PREVIOUS_PROCESS:
        timetable = Timetable.of(world)
        last = ContextColumn.of_texts(timetable.last_processes(time), timetable.processes)
        return [*last.values(), None]
    state = ToldState.of(world)
    return [*(state.value(key, name_key(robot), time) for robot in robots), None]


def calendar_column(world: World, key: str, times: Floats) -> ContextColumn:
    """The hours or the weekdays of some times. A log's own clock has neither."""
    shown = np.where(times > EARLIEST_DATE, wall_clock(times, world.zone), np.nan)
    if key == HOUR:
        return ContextColumn.of_numbers(np.floor(shown % DAY / 3600))
    days = (np.floor(shown / DAY) + WEEKDAYS.index("thursday")) % 7  # The first day of 1970.
    return ContextColumn.of_texts(np.nan_to_num(days, nan=-1).astype(np.int32), WEEKDAYS)


def afterwards_keys(world: World) -> set[str]:
    """Those that `afterwards/1` says are known only once the outcome is."""
    return {key for key, word in world.derived(_settled, Clauses).items() if word == "afterwards"}


def beforehand_keys(world: World) -> set[str]:
    """Those that `beforehand/1` says are known before the attempt."""
    return {key for key, word in world.derived(_settled, Clauses).items() if word == "beforehand"}


def _settled(world: World) -> dict[str, str]:
    """What was last told of each key."""
    return {
        context_key(str(clause.args[0])): clause.name
        for clause in world.clauses.values()
        if clause.name in ("afterwards", "beforehand") and len(clause.args) == 1
    }
