"""Gathers from a KB what a review reads."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...records.arrays import Positions
from ...records.evidence import EARLIEST_DATE
from ...records.executions import times_of
from ...records.times import Time
from ...review.findings import Found
from ...review.history import Cite, Period, WorkHistory
from ...review.result import Review
from ...review.reviewing import review
from ..estimates.context import (
    afterwards_keys,
    beforehand_keys,
    context_column,
    context_keys,
    unlogged_keys,
)
from ..query.logic import Solve
from ..storage.world import World


class Reviewed(NamedTuple):
    review: Review
    found: list[Found]
    """The review's findings, with their rows of the world's executions."""
    history: WorkHistory
    retired: set[str]
    cite: Cite


def reviewed(
    world: World,
    solve: Solve,
    since: Time | None,
    until: Time | None,
    source_name: Callable[[str], str] = str,
) -> Reviewed:
    """Review a period, and cite each source by `source_name` of its name."""

    def cite(rows: Positions) -> list[str]:
        places = (reports[0] for reports in world.ledger.places(rows))
        return [f"{source_name(source)}:{line}" for source, line in places]

    robots, retired = dict.fromkeys(world.names["robot"]), set()
    if world.clauses:  # Only then is Prolog needed.
        robots |= dict.fromkeys(answer["R"] for answer in solve(world, "sort_of(R, robot)"))
        retired = {answer["R"] for answer in solve(world, "sort_of(R, robot), once(retired(R))")}
    history, afterwards = _history(world, list(robots)), afterwards_keys(world)
    beforehand = {*beforehand_keys(world), *unlogged_keys(world)} - afterwards
    period = Period.of(history, since, until)
    whole, found = review(history, period, cite, retired, beforehand, afterwards)
    return Reviewed(whole, found, history, retired, cite)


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
    return history.take(np.argsort(times, kind="stable"))
