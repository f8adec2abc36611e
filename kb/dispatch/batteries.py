"""How fast work drains each robot's battery, from the levels at which its executions began."""

from __future__ import annotations

import numpy as np

from ...chances.groups import Floats
from ..estimates.context import context_column
from ..storage.world import World
from .habits import RECENT, lately

UNTIMED_TASK = 60.0
"""The seconds that stand in for a task's length when nothing at all is known of it."""
_PRIOR_TASKS = 3
"""A robot's own rate at a process counts for half after so many executions."""


@lately
def drain_rates(world: World) -> Floats:
    """By row and column of the record, the percent that a second of work takes. 0 if unknown.

    An execution's drain is the fall from its level to that of the robot's next. A rise, or a long
    pause between the two, may hide a charge, so such pairs are left out.
    """
    table, shape = (
        world.executions,
        (len(world.names["robot"]) + 1, len(world.names["process"]) + 1),
    )
    rows = np.arange(len(table))[-RECENT:]
    rows = rows[
        np.lexsort((np.fmin(table["start"][rows], table["end"][rows]), table["robot"][rows]))
    ]
    robot, process, start = (table[field][rows] for field in ("robot", "process", "start"))
    seconds = np.nan_to_num(table["seconds"][rows], nan=UNTIMED_TASK)
    falls = -np.diff(context_column(world, "battery", rows).numbers)
    pauses = np.nan_to_num(np.diff(start) - seconds[:-1])
    pairs = np.flatnonzero((robot[1:] == robot[:-1]) & (falls >= 0))
    if not len(pairs):
        return np.zeros(shape)
    pairs = pairs[pauses[pairs] <= np.quantile(pauses[pairs], 0.75)]
    drained, worked = np.zeros((2, *shape))
    np.add.at(drained, (robot[pairs], process[pairs]), falls[pairs])
    np.add.at(worked, (robot[pairs], process[pairs]), seconds[pairs])
    prior = _PRIOR_TASKS * max(seconds[pairs].mean(), 1e-3)
    overall = drained.sum() / max(worked.sum(), 1e-3)
    by_process = (drained.sum(0) + prior * overall) / (worked.sum(0) + prior)
    return np.asarray((drained + prior * by_process) / (worked + prior))
