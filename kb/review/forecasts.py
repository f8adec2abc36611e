"""The part of `evaluate` that judges chances and durations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...chances.evaluation import (
    ChanceResults,
    DurationResults,
    judge_chances,
    judge_durations,
)
from ...chances.groups import Ints
from ...chances.history import ExecutionLog
from ...records.executions import EXECUTION, ContextColumn, Executions, blank_executions
from ...tabulation import counted, tabulated
from ..estimates.context import Timetable, unlogged_column
from ..estimates.fits import MAX_PAIRS, history_of
from ..storage.world import World


class Forecasts(NamedTuple):
    """Either is None where there are too few outcomes, or durations, to judge."""

    chances: ChanceResults | None = None
    durations: DurationResults | None = None

    def sections(self) -> Iterator[str]:
        if chances := self.chances:
            title = f"Chances: {counted(chances.attempts, 'attempt')}{_using(chances.keys)}"
            rows = [(name, *measures) for name, measures in chances.methods.items()]
            yield f"{title}\n{tabulated(('method', 'log loss', 'Brier'), rows)}"
            header = "attempts", "mean chance", "succeeded"
            yield f"Calibration of the last crewlog row\n{tabulated(header, chances.calibration)}"
        if durations := self.durations:
            title = (
                f"Durations: {counted(durations.executions, 'execution')}{_using(durations.keys)}"
            )
            errors = [(name, *measures) for name, measures in durations.methods.items()]
            yield f"{title}\n{tabulated(('method', 'error of log', '90% range covers'), errors)}"


def judge_forecasts(world: World, test: Executions | None, held_out: float) -> Forecasts:
    """On a test's executions or, with none, on the latest share of the world's own."""
    history, own, seed = history_of(world), len(world.executions), world.settings.seed
    if test is not None:
        history = _followed_by(world, history, test)
    if history.shape[0] * history.shape[1] > MAX_PAIRS:
        return Forecasts()
    count = len(history.robot)
    # Executions with no time come first, in a random order, and so do those of one moment.
    times = np.nan_to_num(history.times(np.arange(count)), nan=-np.inf)
    order = np.lexsort((np.random.default_rng(seed).random(count), times, np.arange(count) >= own))
    history, learned = history.take(order), round((1 - held_out) * own) if test is None else own
    return Forecasts(judge_chances(history, learned, seed), judge_durations(history, learned))


def _followed_by(world: World, history: ExecutionLog, test: Executions) -> ExecutionLog:
    table, rows = world.executions, blank_executions(len(history.robot))
    for field in EXECUTION.names or ():
        rows[field] = table[field]
    robots, processes = world.names["robot"], world.names["process"]
    own = Executions([*robots], [*processes], rows, {key: table.context(key) for key in table.keys})
    both = Executions.joined(
        [
            own,
            test._replace(
                robots=[robots.spelling(name) or name for name in test.robots],
                processes=[processes.spelling(name) or name for name in test.processes],
            ),
        ]
    )
    columns: dict[str, Any] = {
        field: both.rows[field]
        for field in ExecutionLog._fields
        if field in (EXECUTION.names or ())
    }
    columns["told_at"] = np.append(history.told_at, np.full(test.size, np.nan))
    timetable = Timetable(both.robots, both.processes, columns)

    def context(key: str, rows: Ints) -> ContextColumn:
        if key in table.keys:
            return both.context[key].take(rows.astype(np.intp))
        return unlogged_column(world, timetable, key, rows)

    return history._replace(
        **columns,
        shape=(len(both.robots) + 1, len(both.processes) + 1),
        context=context,
    )


def _using(keys: list[str]) -> str:
    return f". The context that matters is {', '.join(keys)}" if keys else ""
