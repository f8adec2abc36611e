"""Two dispatchers for the warehouse: crewlog, and one that is told the true chances."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ... import KnowledgeBase
from ...planning.allocation.tasks import Task
from ...planning.replay.simulation import Dispatcher, SimulatedRobot, Try
from .fleet import DOWNTIME, Warehouse
from .simulation import Row, row_of


class Crewlog(Dispatcher):
    """Knows the map, the log and the robots' kinds, and nothing of which columns matter."""

    def __init__(self, warehouse: Warehouse, kb: KnowledgeBase, log: Sequence[Row]) -> None:
        self.kb = kb
        aisles = (f"{one},{other},{seconds}" for one, other, seconds in warehouse.edges())
        kb.learn(BytesIO("\n".join(["from,to,cost", *aisles]).encode()), log)
        for robot, kind in warehouse.kinds.items():
            kb.tell(f"robot_kind({robot}, {kind})")

    def assign(
        self, now: float, jobs: Sequence[Task], robots: Sequence[SimulatedRobot]
    ) -> dict[str, str]:
        states = [
            {"robot": one.name, "at": one.place, "free_at": None if one.is_idle else one.free_at}
            for one in robots
        ]
        plan = self.kb.allocate(jobs, now=now, robots=states)
        return {task: robot for task, (robot,) in plan.robots.items()}

    def finished(self, attempt: Try) -> None:
        self.kb.record(**row_of(attempt))


class Matching(Dispatcher):
    """Matches jobs to robots at the least expected time, by the true chances.

    With `waits`, a job may be matched to a robot that is still at work.
    """

    def __init__(self, warehouse: Warehouse, *, waits: bool = False) -> None:
        self.warehouse, self.waits = warehouse, waits

    def chances(
        self, now: float, jobs: Sequence[Task], robots: Sequence[str]
    ) -> NDArray[np.float64]:
        """Shape (jobs, robots). A dispatcher that has to learn them overrides this."""
        return np.array([[self.warehouse.chance(r, job, now) for r in robots] for job in jobs])

    def assign(
        self, now: float, jobs: Sequence[Task], robots: Sequence[SimulatedRobot]
    ) -> dict[str, str]:
        robots = [robot for robot in robots if robot.is_idle or self.waits]
        jobs, trip = jobs[: len(robots)], self.warehouse.trip
        delays = [[max(r.free_at - now, 0) + trip(r.place, j.place) for r in robots] for j in jobs]
        lost = np.array([[DOWNTIME + 2 * self.warehouse.seconds(job)] for job in jobs])
        chances = self.chances(now, jobs, [robot.name for robot in robots]).clip(0.01, 1)
        pairs = zip(*linear_sum_assignment(delays + (1 / chances - 1) * lost), strict=True)
        return {jobs[job].task: robots[robot].name for job, robot in pairs}
