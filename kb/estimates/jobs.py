"""The chances of several attempts at one job, which depend on one another through its class."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...chances.groups import Floats
from ...records.executions import CASE, Value
from ..storage.world import World
from .record import NO_CONTEXT, Context, Record


class Attempt(NamedTuple):
    robot: str
    process: str
    context: Context = NO_CONTEXT
    """As `asked_context` gives it."""
    time: float | None = None


class JobChances(NamedTuple):
    """Given the job's class, its attempts are independent."""

    weights: Floats
    """The probability of each class, given the job's outcomes so far."""
    chances: Floats
    """Shape (classes, attempts)."""


def job_chances(world: World, case: Value | None, attempts: Sequence[Attempt]) -> JobChances:
    """The classes of one job. A case that is None, or has no outcomes yet, is a fresh job.

    There is one class if the log shows no failures that stick to a job. Keys of context explain
    part of a job's difficulty, so the classes are those for the keys that all the attempts give.
    """
    record = Record.of(world)
    if not attempts:
        return JobChances(np.ones(1), np.zeros((1, 0)))
    seats = np.array([record.seat(one.robot) for one in attempts])
    fresh = np.empty(len(attempts))
    by_time: dict[float | None, list[int]] = defaultdict(list)
    for at, one in enumerate(attempts):
        by_time[one.time].append(at)
    for time, rows in by_time.items():
        pieces: dict[tuple[Any, ...], int] = {}
        works = ((one.process, *one.context.items()) for one in map(attempts.__getitem__, rows))
        of_row = [pieces.setdefault(work, len(pieces)) for work in works]
        columns = np.array([record.column(process) for process, *_ in pieces])
        contexts = [{key: value for key, value in pairs if key != CASE} for _, *pairs in pieces]
        fresh[rows] = record.chances(columns, contexts, time).mean[of_row, seats[rows]]
    common = set.intersection(*(set(one.context) for one in attempts))
    times = [one.time for one in attempts if one.time is not None]
    time = min(times) if len(times) == len(attempts) else None
    classes, weights = record.job(case, common, time)
    return JobChances(weights, classes.chances(fresh, seats).T)
