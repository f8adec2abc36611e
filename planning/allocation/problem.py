"""The scheduling problem as arrays, and what a plan for it costs.

A plan has three aims, each before the next: staff the most tasks of each rank, from the highest
down; keep the most pairs of the previous allocation; cost the least.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]

Plan = dict[int, tuple[int, ...]]
"""The robots of each staffed task. A robot does its tasks in this order, each as soon as it can."""

NOWHERE = -1
"""The stop of a task that has no place. The trip there takes no time, and moves no robot."""


@dataclass(frozen=True)
class Roads:
    """Travel times between stops, which are the places where tasks begin and end."""

    trips: Floats
    """Seconds to each stop and, last, to `NOWHERE`; infinite where there is no way. The first rows
    are from where each robot is now. The others, needed only if a robot may do several tasks, are
    from each stop, for each kind of robot."""
    offsets: Ints
    """Each robot's row for stop 0."""
    pickups: Ints
    """The stop where each task begins."""
    dropoffs: Ints
    """The stop where it leaves its robots."""

    @classmethod
    def none(cls, tasks: int, robots: int) -> Roads:
        """The roads of tasks that have no places."""
        nowhere = np.full(tasks, NOWHERE)
        return cls(np.zeros((robots, 1)), np.zeros(robots, np.int64), nowhere, nowhere)

    @cached_property
    def first(self) -> Floats:
        """Shape (tasks, robots): the trip to a task from where a robot is now."""
        return self.trips[: len(self.offsets)].T.copy()[self.pickups]


@dataclass(frozen=True)
class Work:
    """What may be done and how long it takes. Tables have the shape (tasks, robots)."""

    allowed: Flags
    pinned: Flags
    kept: Flags
    """The pairs of the previous allocation."""
    seconds: Floats
    """From the start of a task to its end. Several robots take as long as the slowest."""
    setbacks: Floats
    """The seconds that failures and retries are expected to add. Those of a crew add up."""
    sizes: Ints
    """How many robots each task needs."""
    ranks: Ints
    """From 0 up."""
    after: Sequence[Sequence[int]]
    """The tasks that each one waits for."""
    releases: Floats
    """Seconds from now; below 0 for a task that has been waiting."""
    deadlines: Floats
    """Infinite if there is none."""
    ready: Floats
    """When each robot is free."""
    roads: Roads
    max_tasks: int
    is_early: Flags
    """The tasks, all of the lowest rank, that get only robots which the others can spare."""

    @cached_property
    def earliest_ends(self) -> Floats:
        """When each task would end if it were a robot's first, and waited for no other."""
        ends = self.ready + self.roads.first
        np.maximum(ends, self.releases[:, None], out=ends)
        ends += self.seconds
        ends[~self.allowed] = 0
        return ends

    @cached_property
    def typical_seconds(self) -> float:
        """How long a task keeps a robot on average, with the trip there."""
        total = self.roads.first.sum(where=self.allowed) + self.seconds.sum(where=self.allowed)
        return float(total / max(np.count_nonzero(self.allowed), 1))

    @cached_property
    def is_coupled(self) -> bool:
        """Whether one robot's work can hold up another's."""
        return any(self.after) or bool((self.sizes[self.allowed.any(1)] > 1).any())


class Prices(NamedTuple):
    """What a plan is charged for."""

    pairs: Floats
    """Shape (tasks, robots): for having the robot on the task."""
    bonds: Mapping[tuple[int, int, int], float]
    """What is saved by having two robots on one task, by task and robots, the lower first."""
    delay: Floats
    """For each second until a task ends."""
    lateness: Floats
    """For each second by which a task's end, with its setback, is past its deadline."""
    unstaffed: Floats
    """For leaving a task to a later plan."""
    travel: float
    """For each second that a robot spends on its way to a task."""
    makespan: float
    """For each second until the last task ends."""

    @property
    def heed_time(self) -> bool:
        return bool(self.delay.any() or self.lateness.any() or self.travel or self.makespan)


class Slot(NamedTuple):
    """A task's place in time."""

    task: int
    robots: tuple[int, ...]
    step: int
    """One more than that of any task that it waits for, or that its robots do before it."""
    trips: list[float]
    """Each robot's seconds on the way there."""
    start: float
    """When the work starts, with every robot at the place."""
    end: float


def timetable(work: Work, plan: Plan) -> Iterator[Slot]:
    """The plan's tasks, in its order, without any that a robot has no way to or that await one."""
    roads, free = work.roads, work.ready.tolist()
    rows, steps = list(range(len(free))), [0] * len(free)
    slots: dict[int, Slot] = {}
    for task, robots in plan.items():
        trips = [roads.trips.item(rows[robot], roads.pickups[task]) for robot in robots]
        if np.inf in trips or not all(first in slots for first in work.after[task]):
            continue
        firsts = [slots[first] for first in work.after[task]]
        arrivals = (free[robot] + trip for robot, trip in zip(robots, trips, strict=True))
        start = max(work.releases.item(task), *arrivals, *(first.end for first in firsts))
        end = start + max(work.seconds.item(task, robot) for robot in robots)
        step = 1 + max([steps[robot] for robot in robots] + [first.step for first in firsts])
        for robot in robots:
            free[robot], steps[robot] = end, step
            if roads.dropoffs[task] != NOWHERE:
                rows[robot] = roads.offsets[robot] + roads.dropoffs[task]
        slots[task] = Slot(task, robots, step, trips, start, end)
        yield slots[task]


def shortfall(work: Work, prices: Prices, plan: Plan) -> tuple[float, ...]:
    """How a plan meets each aim in turn. Of two plans, that with the lower tuple is the better."""
    waiting = np.ones(len(work.sizes), bool)
    kept, cost, makespan = 0, 0.0, 0.0
    for task, robots, _, trips, _, end in timetable(work, plan):
        waiting[task], makespan = False, max(makespan, end)
        kept += sum(work.kept.item(task, robot) for robot in robots)
        late = end + sum(work.setbacks.item(task, r) for r in robots) - work.deadlines[task]
        cost += sum(prices.pairs.item(task, robot) for robot in robots) + prices.travel * sum(trips)
        cost -= sum(prices.bonds.get((task, *two), 0) for two in combinations(sorted(robots), 2))
        cost += prices.delay[task] * end + prices.lateness[task] * max(late, 0)
    cost += prices.makespan * makespan + prices.unstaffed[waiting].sum()
    return *np.bincount(work.ranks, waiting)[::-1].tolist(), -kept, cost


def first_costs(work: Work, prices: Prices) -> Floats:
    """What each task would cost as a robot's first. Each of a crew bears its share of the time."""
    costs = work.earliest_ends + work.setbacks
    costs -= work.deadlines[:, None]
    costs.clip(min=0, out=costs)
    costs *= (prices.lateness / work.sizes)[:, None]
    costs += (prices.delay / work.sizes)[:, None] * work.earliest_ends
    costs += prices.pairs
    if prices.travel:
        np.add(costs, prices.travel * work.roads.first, out=costs, where=work.allowed)
    return costs
