"""Plays days in the warehouse under a dispatcher, on the event loop that `replay` uses.

>>> rows = history(Warehouse(days=1, jobs_per_day=10))
>>> sorted(rows[0])[:6]
['battery', 'case', 'customer', 'deadline', 'dropoff', 'end']
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...planning.allocation.tasks import Task
from ...planning.replay import simulation
from ...planning.replay.simulation import Dispatcher, NearestIdle, SimulatedRobot, Try, Workplace
from .fleet import DOWNTIME, TRIES, Warehouse

Row = dict[str, Any]
"""One attempt, as `KnowledgeBase.learn` and `KnowledgeBase.record` take it."""

_DRAIN, _LOW_BATTERY, _CHARGING = 0.008, 20, 1200


class Floor(Workplace):
    """How each try in the warehouse goes. A robot charges itself when it runs low."""

    def __init__(self, warehouse: Warehouse, names: Sequence[str] = ()) -> None:
        self.warehouse = warehouse
        rng, places = random.Random(warehouse.seed), list(warehouse.cells)
        starts = {name: (rng.choice(places), rng.randint(30, 100)) for name in names}
        self.robots = [SimulatedRobot(name, place) for name, (place, _) in starts.items()]
        self._batteries = {name: float(battery) for name, (_, battery) in starts.items()}

    def trip(self, robot: SimulatedRobot, job: Task) -> float:
        return self.warehouse.trip(robot.place, job.place)

    def attempt(self, now: float, job: Task, robot: SimulatedRobot, earlier: Sequence[Try]) -> Try:
        warehouse, battery = self.warehouse, self._batteries[robot.name]
        luck = random.Random(f"{warehouse.seed} {job.task} {len(earlier) + 1}")
        start = now + self.trip(robot, job)
        end = start + round(warehouse.seconds(job) * luck.lognormvariate(0, 0.1))
        failed = luck.random() >= warehouse.chance(robot.name, job, start)
        left = battery - _DRAIN * (end - now)
        self._batteries[robot.name] = 100 if left < _LOW_BATTERY else left
        return Try(
            job,
            robot.name,
            start,
            end,
            failed,
            is_retried=len(earlier) + 1 < TRIES,
            pause=DOWNTIME * failed + _CHARGING * (left < _LOW_BATTERY),
            expected_end=start + warehouse.seconds(job),
            context={"battery": round(battery)},
        )


class Played(NamedTuple):
    tries: list[Try]
    """In the order of their ends."""
    jobs: int

    @property
    def failures(self) -> int:
        return sum(one.failed for one in self.tries)

    @property
    def on_time(self) -> int:
        return sum(not one.failed and one.end <= (one.job.deadline or 0) for one in self.tries)


def row_of(attempt: Try) -> Row:
    job = attempt.job
    row = {"robot": attempt.robot, "process": job.process, "case": job.task}
    row |= {"outcome": "failed" if attempt.failed else "succeeded"}
    times = {"start": attempt.start, "end": attempt.end}
    known = {key: getattr(job, key) for key in ("release", "deadline", "place", "dropoff")}
    return {**row, **times, **known, **job.context, **attempt.context}


def history(warehouse: Warehouse) -> list[Row]:
    """The log of the days before the new robot joins, under nearest-idle dispatch."""
    floor, jobs = Floor(warehouse, warehouse.robots[:-1]), warehouse.jobs(range(warehouse.days))
    return list(map(row_of, simulation.play(floor, NearestIdle(floor), jobs, floor.robots)))


def play(warehouse: Warehouse, dispatcher: Dispatcher, days: int) -> Played:
    """The days after the history. Every dispatcher meets the same jobs and the same luck."""
    floor = Floor(warehouse, warehouse.robots)
    jobs = list(warehouse.jobs(range(warehouse.days, warehouse.days + days)))
    return Played(simulation.play(floor, dispatcher, jobs, floor.robots), len(jobs))
