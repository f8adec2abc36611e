"""What the latest executions show of the team's ways. It changes slowly, and so is kept a while."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

import numpy as np

from ...chances.groups import Groups
from ...records.evidence import Outcome
from ...records.executions import CASE
from ..storage.world import World
from . import pauses

T = TypeVar("T")

RECENT = 5000
"""How many of the latest executions are looked at."""
_NEWS = 0.02


def lately(find: Callable[[World], T]) -> Callable[[World], T]:
    """Keep what a function finds until a name is new, or a fiftieth of the executions is."""

    def nothing_yet(_: World) -> list[tuple[int, int, T]]:
        return []

    @wraps(find)
    def kept(world: World) -> T:
        last, table = world.derived(nothing_yet), world.executions
        size = len(table) + table.corrections
        names = len(world.names["robot"]) + len(world.names["process"])
        if not last or names != last[0][1] or size - last[0][0] > _NEWS * min(size, RECENT):
            last[:] = [(size, names, find(world))]
        return last[0][2]

    return kept


pause_after_failure = lately(pauses.pause_after_failure)


@lately
def typical_seconds(world: World) -> dict[int, float]:
    """By process, the median duration of its latest executions that did not fail."""
    table = world.executions
    rows = np.flatnonzero((table["seconds"] >= 0) & (table["outcome"] != Outcome.FAILED))
    processes = Groups(table["process"][rows])
    runs = np.split(table["seconds"][rows][processes.order], processes.starts[1:])
    labels = processes.labels.tolist()
    return {
        label: float(np.median(run[-RECENT:])) for label, run in zip(labels, runs, strict=False)
    }


@lately
def most_tries(world: World) -> int | None:
    """The tries after which the log gives a job up: the most failures of a case, if it recurs."""
    table = world.executions
    rows = np.flatnonzero(table["outcome"] == Outcome.FAILED)[-RECENT:]
    cases = Counter(table.context(CASE).take(rows).values())
    cases.pop(None, None)
    most = max(cases.values(), default=0)
    return most if most > 1 and Counter(cases.values())[most] > 2 else None
