"""The scheduling problem as a mixed-integer linear program, for HiGHS."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable
from graphlib import TopologicalSorter
from itertools import combinations, permutations
from typing import Any

import highspy
import numpy as np

from .problem import NOWHERE, Plan, Prices, Work, shortfall, timetable

_NODES = 150
"""For one aim, for each second allowed. It ends a hopeless proof at the same point anywhere."""

Linear = Any
"""One of highspy's variables, or a linear expression of them."""


def solved(
    work: Work, prices: Prices, plan: Plan, deadline: float, seconds: float, *, priced: bool
) -> tuple[Plan, bool]:
    """A plan that is no worse than the one given, and whether it was shown to be the best.

    Unless `priced`, it only sees to which tasks are staffed and which pairs are kept.
    """
    program, proven, possible = _Program(work, prices, plan), True, work.allowed.any(1)
    cost = program.cost() if priced else None
    # The aims that come before cost are wishes: that a task be staffed, by any robot or by one.
    aims: list[list[tuple[int, int | None]]] = [
        [(task, None) for task in np.flatnonzero(possible & (work.ranks == rank)).tolist()]
        for rank in np.unique(work.ranks[possible])[::-1]
    ]
    aims.append([(task, robot) for task, robot in np.argwhere(work.kept & work.allowed).tolist()])
    for wishes in aims:
        total = _sum(program.staffed[t] if r is None else program.on[t][r] for t, r in wishes)
        if program.granted(wishes) < len(wishes):
            proven &= program.minimise(-total, deadline, seconds)
        if time.monotonic() > deadline:
            return program.plan, False
        program.require(total >= program.granted(wishes))
    proven &= cost is not None and program.minimise(cost, deadline, seconds)
    return program.plan, proven


def _sum(terms: Iterable[Linear]) -> Linear:
    return highspy.Highs.qsum(terms)


class _Program:
    """The variables and constraints, and the best plan so far."""

    def __init__(self, work: Work, prices: Prices, plan: Plan) -> None:
        self.work, self.prices, self.plan = work, prices, plan
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self.highs.silent()
        self.staffed = self.highs.addBinaries(len(work.sizes))
        self.on = [self.highs.addBinaries(np.flatnonzero(a).tolist()) or {} for a in work.allowed]
        """Whether each robot that may do a task does."""
        self.duties: dict[int, dict[int, Linear]] = defaultdict(dict)
        """The same, by robot and then by task."""
        self.times: list[tuple[Linear, Linear]] = []
        for task, (staffed, crew) in enumerate(zip(self.staffed, self.on, strict=True)):
            self.require(_sum(crew.values()) == staffed * work.sizes.item(task))
            for first in work.after[task]:
                self.require(self.staffed[first] >= staffed)
            for robot, on in crew.items():
                self.duties[robot][task] = on
                if work.sizes[task] > 1 or work.pinned[task, robot]:
                    self.require(on == staffed if work.pinned[task, robot] else on <= staffed)
        for duties in self.duties.values():
            self.require(_sum(duties.values()) <= work.max_tasks)

    def require(self, constraint: Linear) -> None:
        """Unlike `addConstr`, this lets HiGHS drop a coefficient that is next to nothing."""
        variables, factors = constraint.unique_elements()
        self.highs.addRow(*constraint.bounds, len(variables), variables, factors)

    def _require_if(self, gap: Linear, *conditions: Linear) -> None:
        """That a gap between times is at least 0, if some binary variables are all 1."""
        self.require(gap >= (_sum(conditions) - len(conditions)) * self._horizon)

    def granted(self, wishes: Iterable[tuple[int, int | None]]) -> int:
        return sum(t in self.plan and robot in (None, *self.plan[t]) for t, robot in wishes)

    def cost(self) -> Linear:
        """The cost of a plan, less a constant."""
        prices = self.prices
        terms = [self.staffed[task] * -price for task, price in enumerate(prices.unstaffed)]
        terms += (on * prices.pairs[t, r] for t, of in enumerate(self.on) for r, on in of.items())
        for (task, *two), saving in prices.bonds.items():
            if all(robot in self.on[task] for robot in two):
                terms.append((both := self.highs.addVariable()) * -saving)
                for robot in two:
                    self.require(both <= self.on[task][robot])
        return _sum([*terms, *(self._time_plan() if prices.heed_time else ())])

    def minimise(self, objective: Linear, deadline: float, seconds: float) -> bool:
        """Search from the best plan so far, and say whether the search was complete."""
        highs, work = self.highs, self.work
        highs.setOptionValue("mip_rel_gap", 1e-6)
        highs.setOptionValue("mip_max_nodes", int(_NODES * seconds) + 1)
        highs.setOptionValue("time_limit", max(deadline - time.monotonic(), 0.0))
        highs.setObjective(objective)
        pairs = [(t, robot, on.index) for t, of in enumerate(self.on) for robot, on in of.items()]
        start = np.array([robot in self.plan.get(task, ()) for task, robot, _ in pairs], float)
        highs.setSolution(len(pairs), np.array([at for *_, at in pairs], np.int32), start)
        highs.run()
        if highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
            values = highs.getSolution().col_value
            # The tasks go in the order of their times or else of the plan so far.
            order = [*self.plan, *TopologicalSorter(dict(enumerate(work.after))).static_order()]
            if self.times:
                order.sort(key=lambda task: sum(values[of.index] for of in self.times[task]))
            crews = {
                t: [r for r, on in self.on[t].items() if values[on.index] > 0.5] for t in order
            }
            slots = timetable(work, {task: tuple(crew) for task, crew in crews.items() if crew})
            plans = self.plan, {slot.task: slot.robots for slot in slots}
            self.plan = min(plans, key=lambda plan: shortfall(work, self.prices, plan))
        return bool(highs.getModelStatus() == highspy.HighsModelStatus.kOptimal)

    def _time_plan(self) -> list[Linear]:
        """Add the times, and give the terms of their cost."""
        work, prices, trips = self.work, self.prices, self.work.roads.trips
        longest = work.seconds.max(1, where=work.allowed, initial=0)
        horizon = max(work.ready.max(), work.releases.max()) + longest.sum() + 1
        self._horizon = horizon + (len(longest) + 1) * trips.max(where=trips < np.inf, initial=0)
        self.times = [tuple(self.highs.addVariables(2)) for _ in longest]
        makespan = self.highs.addVariable()
        cost = [makespan * prices.makespan, *map(self._time_task, range(len(longest)))]
        ways = {robot: self._trips(robot) for robot in self.duties}
        for robot, duties in self.duties.items():
            cost.append((travel := _sum(ways[robot].values())) * prices.travel)
            busy = _sum(on * work.seconds[task, robot] for task, on in duties.items())
            self.require(makespan >= busy + travel)
            for task, on in duties.items():
                self.require(self.times[task][0] >= on * work.ready[robot] + ways[robot][task])
        shortest = work.seconds.min(1, where=work.allowed, initial=longest.max())
        ahead = [_sum(()) for _ in longest]
        for two in combinations(range(len(longest)), 2) if work.max_tasks > 1 else ():
            if shared := sorted(self.on[two[0]].keys() & self.on[two[1]].keys()):
                # Whether each ends before a robot that they share sets out for the other.
                orders = self.highs.addBinaries(2)
                for robot in shared:
                    self.require(_sum(orders) >= _sum(self.on[task][robot] for task in two) - 1)
                for order, (one, other) in zip(orders, permutations(two), strict=True):
                    gap = self.times[other][0] - self.times[one][1]
                    ahead[other] += order * shortest[one]
                    if work.sizes[other] == 1:
                        self._require_if(gap - _sum(way[other] for way in ways.values()), order)
                    for robot in shared if work.sizes[other] > 1 else ():
                        self._require_if(gap - ways[robot][other], order, self.on[one][robot])
        for task, (start, end) in enumerate(self.times):
            self.require(makespan >= end)
            if work.sizes[task] == 1:  # Not needed, but it shortens the proof.
                self.require(start >= ahead[task])
        return cost

    def _time_task(self, task: int) -> Linear:
        """Bind a task's start and end, and give the cost of its delay and lateness."""
        work, staffed, crew = self.work, self.staffed[task], self.on[task]
        (start, end), late = self.times[task], self.highs.addVariable()
        self.require(start >= staffed * max(work.releases[task], 0))
        for first in work.after[task]:
            self._require_if(start - self.times[first][1], staffed)
        # No task takes no time, so that the order of the times is the order of the work.
        lengths = work.seconds[task].clip(1e-5 * self._horizon)
        arrivals = work.earliest_ends[task] - work.seconds[task]
        if work.roads.pickups[task] != NOWHERE and work.max_tasks > 1:
            arrivals = work.ready  # A way through other tasks may be shorter than the first trip.
        for some in [crew] if work.sizes[task] == 1 else ([robot] for robot in crew):
            self.require(end - start >= _sum(crew[robot] * lengths[robot] for robot in some))
            self.require(start >= _sum(crew[robot] * arrivals[robot] for robot in some))
        if work.deadlines[task] < np.inf:
            setback = _sum(on * work.setbacks[task, robot] for robot, on in crew.items())
            self.require(late >= end + setback - staffed * work.deadlines[task])
        return end * self.prices.delay[task] + late * self.prices.lateness[task]

    def _trips(self, robot: int) -> dict[int, Linear]:
        """A robot's seconds on the way to each task. A path runs through those with a place."""
        roads, ways = self.work.roads, defaultdict[int, Linear](lambda: _sum(()))
        duties = {t: on for t, on in self.duties[robot].items() if roads.pickups[t] != NOWHERE}
        if self.work.max_tasks == 1:
            return ways | {task: on * roads.first[task, robot] for task, on in duties.items()}
        arcs = {task: [self.highs.addBinary()] for task in duties}
        ways |= {task: first * roads.first[task, robot] for task, [first] in arcs.items()}
        self.require(_sum(first for [first] in arcs.values()) <= 1)
        for one, on in duties.items():
            onward = []
            for other in duties.keys() - {one}:
                trip = roads.trips[roads.offsets[robot] + roads.dropoffs[one], roads.pickups[other]]
                if trip < np.inf:
                    onward.append(follows := self.highs.addBinary())
                    arcs[other].append(follows)
                    ways[other] += follows * trip
                    self._require_if(self.times[other][0] - self.times[one][1] - trip, follows)
            self.require(on >= _sum(onward))
        for task, on in duties.items():
            self.require(on == _sum(arcs[task]))
        return ways
