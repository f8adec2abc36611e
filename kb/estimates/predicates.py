"""The team's estimates as Prolog predicates."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ...errors import CrewlogWarning, InputError, QueryError
from ...prolog.terms import Term
from ...records.times import seconds_of
from ...spellings import name_key
from ..query.predicate import Rows, predicate
from ..storage.world import World
from .asking import asked_context
from .classes import classes_of
from .team_estimates import TeamEstimates

NO_OUTCOMES = "no execution is marked as a success or a failure, so there is no chance of success"


@predicate("_", "_", "_", "_", "_", "_", "_")
def record_entry(
    world: World, table: str, robots: list[str], processes: list[str], given: Any, *_entry: object
) -> Rows:
    # The chances of these robots at these processes, best first, or their durations, least first.
    estimates, pairs = TeamEstimates.of(world), _pairs(given)
    indices = np.fromiter(map(estimates.robot_index, robots), int)
    columns = np.fromiter(map(estimates.column, processes), int)
    if table == "durations":
        quantile = checked_quantile(pairs.pop("quantile", 0.5))
        contexts = [asked_context(world, pairs)] * len(columns)
        values = estimates.durations(columns, contexts, quantile)[0]
    elif estimates.has_outcomes:
        time = seconds_of(pairs.pop("time"), zone=world.zone) if "time" in pairs else None
        values = estimates.chances(columns, [asked_context(world, pairs)] * len(columns), time).mean
    else:
        warnings.warn(NO_OUTCOMES, CrewlogWarning, stacklevel=1)
        return
    values = values.T[indices].ravel()
    # Rounded, so that the last digits of a sum do not order those that tie.
    order = np.argsort((-values if table == "chances" else values).round(9), kind="stable")
    for at in order[: np.count_nonzero(~np.isnan(values))]:
        robot, process = divmod(at, len(processes))
        yield table, None, None, None, robots[robot], processes[process], float(values[at])


@predicate("robot", "process")
def never_does(world: World, robot: str | None, process: str | None) -> Rows:
    """A long record shows that the robot does not do the process."""
    estimates = TeamEstimates.of(world)
    robots, processes = world.names["robot"], world.names["process"]
    if robot is not None and process is not None:
        is_ruled_out = estimates.never_does[estimates.row(robot), estimates.column(process)]
        return [(robot, process)] if is_ruled_out else []
    rows = np.arange(len(robots)) if robot is None else np.array([estimates.row(robot)])
    columns = (
        np.arange(len(processes)) if process is None else np.array([estimates.column(process)])
    )
    pairs = np.argwhere(estimates.never_does[rows[:, None], columns]).tolist()
    return [(robots[rows[row]], processes[columns[column]]) for row, column in pairs]


def checked_quantile(quantile: object) -> float:
    if not isinstance(quantile, int | float) or not 0 < quantile < 1:
        raise InputError(f"a quantile lies between 0 and 1, and {quantile!r} does not")
    return quantile


def _pairs(given: Any) -> dict[str, Any]:
    """A Prolog list of `Key=Value`."""
    if not all(isinstance(one, Term) and (one.name, len(one.args)) == ("=", 2) for one in given):
        raise QueryError("a context is a list of Key=Value, such as [place=ramp, payload=40]")
    return {str(one.args[0]): one.args[1] for one in given}


@predicate("+_", "_")
def specific_class(world: World, robot: str, _class: object) -> Rows:
    class_ = classes_of(world).get(name_key(robot))
    return [(robot, class_)] if class_ else []
