"""Gathers from a KB what a review reads."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from ...records.arrays import Positions
from ...records.evidence import EARLIEST_DATE
from ...records.executions import times_of
from ...records.times import Time
from ...review.history import Period, WorkHistory
from ...review.reviewing import Reviewed, review
from ..estimates.context import (
    afterwards_keys,
    beforehand_keys,
    context_column,
    context_keys,
    unlogged_keys,
)
from ..query.logic import Solve
from ..storage.world import World


def reviewed(world: World, solve: Solve, since: Time | None, until: Time | None) -> Reviewed:
    """See `KnowledgeBase.review`. The history's `row` counts among the world's executions."""
    robots, retired = dict.fromkeys(world.names["robot"]), set()
    if world.clauses:  # Only then is Prolog needed.
        robots |= dict.fromkeys(answer["R"] for answer in solve(world, "sort_of(R, robot)"))
        retired = {answer["R"] for answer in solve(world, "sort_of(R, robot), once(retired(R))")}
    history, afterwards = _history(world, list(robots)), afterwards_keys(world)
    beforehand = {*beforehand_keys(world), *unlogged_keys(world)} - afterwards
    period = Period.of(history, since, until)
    return review(history, period, partial(cited, world), retired, beforehand, afterwards)


def cited(world: World, rows: Positions, names: Mapping[str, str] = {}) -> list[str]:
    """The source and line of some executions. `names` has other names for sources."""
    places = (reports[0] for reports in world.ledger.places(rows))
    return [f"{names.get(source, source)}:{line}" for source, line in places]


def _history(world: World, robots: list[str]) -> WorkHistory:
    table = world.executions
    times = times_of(table)
    if not 0 < table.latest < EARLIEST_DATE:  # What was told with no time had just happened.
        times = np.where(np.isnan(times), table["told_at"], times)
    history = WorkHistory(
        robots,
        list(world.names["process"]),
        np.arange(len(table)),
        table["robot"],
        table["process"],
        times,
        table["seconds"],
        table["outcome"],
        {key: context_column(world, key) for key in context_keys(world)},
        world.zone,
    )
    is_sorted = (np.diff(times) >= 0).all()
    return history if is_sorted else history.take(np.argsort(times, kind="stable"))
