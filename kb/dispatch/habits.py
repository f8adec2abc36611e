"""What the latest executions show of the team's ways: its pauses, its retries, its batteries."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

import numpy as np

from ...chances.groups import Floats, Groups, Ints
from ...records.evidence import Outcome
from ...records.executions import CASE
from ..estimates.context import context_column
from ..storage.parts import Map
from ..storage.world import World

T = TypeVar("T")

RECENT = 5000
"""How many of the latest executions are looked at."""
UNTIMED_TASK = 60.0
"""The seconds that stand in for a task's length when nothing at all is known of it."""
_NEWS = 0.02
_FEWEST_PAUSES = 3
_PRIOR_TASKS = 3
"""A robot's own rate of drain at a process counts for half after so many executions."""


def lately(find: Callable[[World], T]) -> Callable[[World], T]:
    """Keep what a function finds until a name or a map is new, or a fiftieth of the executions."""

    def nothing_yet(_: World) -> list[tuple[int, int, T]]:
        return []

    @wraps(find)
    def kept(world: World) -> T:
        last, table = world.derived(nothing_yet, Map), world.executions
        size = len(table) + table.corrections
        names = len(world.names["robot"]) + len(world.names["process"])
        if not last or names != last[0][1] or size - last[0][0] > _NEWS * min(size, RECENT):
            last[:] = [(size, names, find(world))]
        return last[0][2]

    return kept


def by_robot(world: World, first: int = -RECENT) -> Ints:
    """The rows from one on, by robot and then in the order of time."""
    table = world.executions
    rows = np.arange(len(table))[first:]
    times = np.fmin(table["start"][rows], table["end"][rows])
    return rows[np.lexsort((times, table["robot"][rows]))]


def rest_ranks(world: World) -> Floats:
    """By row of the record: from 0 for the robot that worked last, to 1 for the most rested."""
    fields = "robot", "start", "end", "told_at"
    robots, starts, ends, told = (world.executions[field][-RECENT:] for field in fields)
    ends, last = np.fmax(starts, ends), np.full(len(world.names["robot"]) + 1, -np.inf)
    np.maximum.at(last, robots, np.where(np.isnan(ends), np.fmax(told, -np.inf), ends))
    moments, ranks = np.unique(-last, return_inverse=True)
    return np.asarray(ranks / max(len(moments) - 1, 1))


@lately
def pause_after_failure(world: World) -> float | None:
    """How much longer a robot stands still after a failure than after a success.

    It compares the lower quartiles of the pauses, which leaves out those for lack of work. None if
    the log shows too few.
    """
    fields, rows = ("robot", "start", "end", "outcome"), by_robot(world)
    robots, starts, ends, outcomes = (world.executions[field][rows] for field in fields)
    pauses = np.where(robots[1:] == robots[:-1], starts[1:] - ends[:-1], np.nan)
    after = [
        pauses[(pauses >= 0) & (outcomes[:-1] == outcome)]
        for outcome in (Outcome.FAILED, Outcome.SUCCEEDED)
    ]
    if min(map(len, after)) < _FEWEST_PAUSES:
        return None
    failure, success = (np.partition(some, len(some) // 4)[len(some) // 4] for some in after)
    return max(float(failure - success), 0.0)


@lately
def typical_seconds(world: World) -> dict[int, float]:
    """By process, the median duration of its latest executions that did not fail."""
    table = world.executions
    rows = np.flatnonzero((table["seconds"] >= 0) & (table["outcome"] != Outcome.FAILED))
    processes = Groups(table["process"][rows])
    runs = np.split(table["seconds"][rows][processes.order], processes.starts[1:])
    medians = (float(np.median(run[-RECENT:])) for run in runs)
    return dict(zip(processes.labels.tolist(), medians, strict=False))


@lately
def most_tries(world: World) -> int | None:
    """The tries after which the log gives a job up: the most failures of a case, if it recurs."""
    table = world.executions
    rows = np.flatnonzero(table["outcome"] == Outcome.FAILED)[-RECENT:]
    cases = Counter(table.context(CASE).take(rows).values())
    cases.pop(None, None)
    most = max(cases.values(), default=0)
    return most if most > 1 and Counter(cases.values())[most] > 2 else None


@lately
def keys_of_places(world: World) -> list[str]:
    """In a log with no `place`, the keys such as `zone` whose texts are mostly on the map."""
    keys = world.executions.keys if world.places and "place" not in world.executions.keys else []
    texts = {key: world.executions.context(key).texts[:100] for key in keys if key != "dropoff"}
    return [key for key, of in texts.items() if 2 * sum(t in world.places for t in of) > len(of)]


@lately
def drain_rates(world: World) -> Floats:
    """By row and column of the record, the percent that a second of work takes. 0 if unknown.

    An execution's drain is the fall from its level to that of the robot's next. A rise, or a long
    pause between the two, may hide a charge, so such pairs are left out.
    """
    table, rows = world.executions, by_robot(world)
    robot, process, start = (table[field][rows] for field in ("robot", "process", "start"))
    seconds = np.nan_to_num(table["seconds"][rows], nan=UNTIMED_TASK)
    falls = -np.diff(context_column(world, "battery", rows).numbers)
    pauses = np.nan_to_num(np.diff(start) - seconds[:-1])
    drained, worked = np.zeros((2, len(world.names["robot"]) + 1, len(world.names["process"]) + 1))
    if not len(pairs := np.flatnonzero((robot[1:] == robot[:-1]) & (falls >= 0))):
        return np.asarray(drained)
    pairs = pairs[pauses[pairs] <= np.quantile(pauses[pairs], 0.75)]
    np.add.at(drained, (robot[pairs], process[pairs]), falls[pairs])
    np.add.at(worked, (robot[pairs], process[pairs]), seconds[pairs])
    prior = _PRIOR_TASKS * max(seconds[pairs].mean(), 1e-3)
    overall = drained.sum() / max(worked.sum(), 1e-3)
    by_process = (drained.sum(0) + prior * overall) / (worked.sum(0) + prior)
    return np.asarray((drained + prior * by_process) / (worked + prior))
