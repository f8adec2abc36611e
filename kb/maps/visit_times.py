"""How long each robot is expected to spend exploring a place, from the team's record."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...planning.exploration.plan import MAX_LEGS
from ..estimates.team_estimates import TeamEstimates
from ..storage.world import World


def learned_visits(
    world: World, robots: Sequence[str], goals: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Each robot's seconds at each goal, retries included. Empty if `exploring` was never timed.

    A plan keeps a table of legs for each robot whose times differ. Where those would not fit, all
    robots get the team's mean.
    """
    untimed: dict[str, dict[str, float]] = {robot: {} for robot in robots}
    if not goals or "exploring" not in world.names["process"]:
        return untimed
    estimates = TeamEstimates.of(world)
    column, indices = (
        estimates.column("exploring"),
        [estimates.robot_index(robot) for robot in robots],
    )
    columns, contexts = np.full(len(goals), column), [{"place": goal} for goal in goals]
    seconds = estimates.durations(columns, contexts)[0][:, indices]
    if np.isnan(seconds).any():
        return untimed
    if estimates.judges_success(column):
        seconds /= estimates.chances(columns, contexts).mean[:, indices]
    if len(robots) * len(goals) ** 2 > MAX_LEGS:
        seconds[:] = seconds.mean(1, keepdims=True)
    return {
        robot: dict(zip(goals, times, strict=True))
        for robot, times in zip(robots, seconds.T.tolist(), strict=True)
    }
