"""The record's answers as Prolog predicates."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np

from ...errors import CrewlogWarning
from ...mdrs.outcomes import Floats
from ..predicates import predicate
from ..world import World
from .record import NO_RECORD, Record

NO_OUTCOMES = "no execution is marked as a success or a failure, so there is no chance of success"


@predicate("robot", "process", "_")
def success(
    world: World, robot: str | None, process: str | None, _chance: object
) -> Iterator[tuple[str, str, float]]:
    """The probability that an attempt succeeds, highest first."""
    record = Record.of(world)
    if record.has_outcomes:
        yield from _entries(world, record.chances.mean, robot, process, sign=-1)
    else:
        warnings.warn(NO_OUTCOMES, CrewlogWarning, stacklevel=1)


@predicate("robot", "process", "_")
def duration(
    world: World, robot: str | None, process: str | None, _seconds: object
) -> Iterator[tuple[str, str, float]]:
    """The seconds that the process typically takes the robot, where logs have times."""
    return _entries(world, Record.of(world).durations, robot, process, sign=1)


@predicate("robot", "+process")
def never_does(world: World, _robot: str | None, process: str) -> Iterator[tuple[str, str]]:
    """A long record shows that the robot does not do the process."""
    record, robots = Record.of(world), world.names["robot"]
    return ((robots[row], process) for row in record.repertoire.never_do(record.column(process)))


def _entries(
    world: World, table: Floats, robot: str | None, process: str | None, sign: int
) -> Iterator[tuple[str, str, float]]:
    """The known entries of a table of the record, in rising order of their value times `sign`."""
    record = Record.of(world)
    robots = list(world.names["robot"]) if robot is None else [robot]
    processes = list(world.names["process"]) if process is None else [process]
    rows, columns = [record.row(r) for r in robots], [record.column(p) for p in processes]
    if NO_RECORD in (*rows, *columns):
        return
    values = table[np.ix_(np.array(rows, int), np.array(columns, int))].ravel()
    for at in np.argsort(sign * values, kind="stable")[: np.count_nonzero(~np.isnan(values))]:
        yield robots[at // len(processes)], processes[at % len(processes)], float(values[at])
