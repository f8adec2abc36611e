"""The scheduling problem as a mixed-integer linear program, for HiGHS."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import combinations, permutations

import highspy
import numpy as np
from scipy.sparse import coo_array

from .problem import NOWHERE, Floats, Plan, Prices, Work, shortfall, timetable

_NODES = 150
"""For one aim, for each second allowed. It ends a hopeless proof at the same point anywhere."""

Terms = list[tuple[float, int]]
"""A sum of variables, each after its coefficient."""
Wishes = dict[tuple[int, int | None], int]
"""That tasks be staffed, each by a given robot or by any."""


def solved(
    work: Work, prices: Prices, plan: Plan, deadline: float, seconds: float, *, priced: bool
) -> tuple[Plan, bool]:
    """A plan that is no worse than the one given, and whether it was shown to be the best.

    Unless `priced`, it only sees to which tasks are staffed and which pairs are kept.
    """
    program, proven = _Program(work, prices, plan), True
    cost = program.cost() if priced else None
    for wishes in program.wishes():
        if program.granted(wishes) < len(wishes):
            proven &= program.minimise(_sum(wishes.values(), -1), deadline, seconds)
        if time.monotonic() > deadline:
            return program.plan, False
        program.require(_sum(wishes.values()), program.granted(wishes))
    proven &= cost is not None and program.minimise(cost, deadline, seconds)
    return program.plan, proven


def _sum(variables: Iterable[int], factor: float = 1) -> Terms:
    return [(factor, variable) for variable in variables]


def _less(terms: Terms) -> Terms:
    return [(-factor, variable) for factor, variable in terms]


class _Program:
    """The variables and constraints, and the best plan so far."""

    def __init__(self, work: Work, prices: Prices, plan: Plan) -> None:
        self.work, self.prices, self.plan = work, prices, plan
        self._is_binary: list[bool] = []
        self._rows: list[tuple[Terms, float, float]] = []
        self.staffed = [self._binary() for _ in work.sizes]
        self.on = [{r: self._binary() for r in np.flatnonzero(a).tolist()} for a in work.allowed]
        """Whether each robot that may do a task does."""
        self.duties: dict[int, dict[int, int]] = {}
        """The same, by robot and then by task."""
        self.times: list[tuple[int, int]] = []
        for task, (staffed, crew) in enumerate(zip(self.staffed, self.on, strict=True)):
            self.require([*_sum(crew.values()), (-work.sizes[task], staffed)], 0, 0)
            for first in work.after[task]:
                self.require([(1, self.staffed[first]), (-1, staffed)])
            for robot, on in crew.items():
                self.duties.setdefault(robot, {})[task] = on
                if work.sizes[task] > 1 or work.pinned[task, robot]:
                    self.require([(1, staffed), (-1, on)], 0, 1 - work.pinned[task, robot])
        for duties in self.duties.values():
            self.require(_sum(duties.values()), 0, work.max_tasks)

    def _binary(self) -> int:
        self._is_binary.append(True)
        return len(self._is_binary) - 1

    def _amount(self) -> int:
        self._is_binary.append(False)
        return len(self._is_binary) - 1

    def require(self, terms: Terms, least: float = 0, most: float = np.inf) -> None:
        self._rows.append((terms, least, most))

    def _require_if(self, conditions: Sequence[int], terms: Terms, least: float = 0) -> None:
        """A constraint on times that holds only if one of some exclusive conditions does."""
        self.require(terms + _sum(conditions, -self._horizon), least - self._horizon)

    def wishes(self) -> Iterator[Wishes]:
        """The aims that come before cost: each rank's tasks, and then the previous pairs."""
        work, possible = self.work, self.work.allowed.any(1)
        for rank in np.unique(work.ranks[possible])[::-1]:
            tasks = np.flatnonzero(possible & (work.ranks == rank)).tolist()
            yield {(task, None): self.staffed[task] for task in tasks}
        yield {(t, r): self.on[t][r] for t, r in np.argwhere(work.kept & work.allowed).tolist()}

    def granted(self, wishes: Wishes) -> int:
        return sum(
            task in self.plan and robot in (None, *self.plan[task]) for task, robot in wishes
        )

    def cost(self) -> Terms:
        """The cost of a plan, less a constant."""
        prices, terms = self.prices, []
        for task, crew in enumerate(self.on):
            terms.append((-prices.unstaffed[task], self.staffed[task]))
            terms += [(prices.pairs[task, robot], on) for robot, on in crew.items()]
        for (task, *two), saving in prices.bonds.items():
            if all(robot in self.on[task] for robot in two):
                terms.append((-saving, both := self._amount()))
                for robot in two:
                    self.require([(1, self.on[task][robot]), (-1, both)])
        return terms + (self._time_plan() if prices.heed_time else [])

    def minimise(self, objective: Terms, deadline: float, seconds: float) -> bool:
        """Search from the best plan so far, and say whether the search was complete."""
        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in {
            "output_flag": False,
            "mip_rel_gap": 1e-6,
            "mip_max_nodes": int(_NODES * seconds) + 1,
            "time_limit": max(deadline - time.monotonic(), 0.0),
        }.items():
            solver.setOptionValue(option, value)
        solver.passModel(self._model(objective))
        start = {
            on: float(robot in self.plan.get(task, ()))
            for task, crew in enumerate(self.on)
            for robot, on in crew.items()
        }
        solver.setSolution(len(start), np.array([*start], np.int32), np.array([*start.values()]))
        solver.run()
        if solver.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
            plans = self.plan, self._plan(np.array(solver.getSolution().col_value))
            self.plan = min(plans, key=lambda plan: shortfall(self.work, self.prices, plan))
        return bool(solver.getModelStatus() == highspy.HighsModelStatus.kOptimal)

    def _model(self, objective: Terms) -> highspy.HighsLp:
        model, kinds = highspy.HighsLp(), highspy.HighsVarType
        shape = model.num_row_, model.num_col_ = len(self._rows), len(self._is_binary)
        sums, model.row_lower_, model.row_upper_ = map(list, zip(*self._rows, strict=True))
        cells = [(factor, row, at) for row, terms in enumerate(sums) for factor, at in terms]
        factors, rows, variables = zip(*cells, strict=True)
        matrix = coo_array((factors, (rows, variables)), shape=shape, dtype=float).tocsc()
        model.a_matrix_.start_, model.a_matrix_.index_ = matrix.indptr, matrix.indices
        model.a_matrix_.value_ = matrix.data
        prices, priced = zip(*objective, strict=True)
        model.col_cost_ = np.bincount(priced, prices, shape[1]).astype(float)
        model.col_lower_ = [0.0] * shape[1]
        model.col_upper_ = [1.0 if binary else np.inf for binary in self._is_binary]
        model.integrality_ = [kinds.kInteger if b else kinds.kContinuous for b in self._is_binary]
        return model

    def _plan(self, values: Floats) -> Plan:
        """The solver's choice, in the order of its times or else of the plan so far."""
        order = [*self.plan, *TopologicalSorter(dict(enumerate(self.work.after))).static_order()]
        if self.times:
            order.sort(key=lambda task: values[list(self.times[task])].sum())
        crews = {t: tuple(r for r, on in self.on[t].items() if values[on] > 0.5) for t in order}
        plan = {task: crew for task, crew in crews.items() if crew}
        return {slot.task: slot.robots for slot in timetable(self.work, plan)}

    def _time_plan(self) -> Terms:
        """Add the times, and give their cost."""
        work, prices, trips = self.work, self.prices, self.work.roads.trips
        longest = work.seconds.max(1, where=work.allowed, initial=0)
        horizon = max(work.ready.max(), work.releases.max()) + longest.sum() + 1
        self._horizon = horizon + (len(longest) + 1) * trips.max(where=trips < np.inf, initial=0)
        self.times, makespan = [(self._amount(), self._amount()) for _ in longest], self._amount()
        cost = [(prices.makespan, makespan)]
        for task, (_, end) in enumerate(self.times):
            self.require([(1, makespan), (-1, end)])
            cost += self._time_task(task)
        ways = {robot: self._trips(robot) for robot in self.duties}
        for robot, duties in self.duties.items():
            travel = [term for terms in ways[robot].values() for term in terms]
            cost += [(prices.travel * seconds, taken) for seconds, taken in travel]
            busy = [(work.seconds[task, robot], on) for task, on in duties.items()]
            self.require([(1, makespan), *_less(busy + travel)])
            for task, on in duties.items():
                arrival = [(work.ready[robot], on), *ways[robot].get(task, [])]
                self.require([(1, self.times[task][0]), *_less(arrival)])
        shortest = work.seconds.min(1, where=work.allowed, initial=longest.max())
        ahead: list[Terms] = [[] for _ in longest]
        for two in combinations(range(len(longest)), 2) if work.max_tasks > 1 else ():
            for order, (one, other) in zip(
                self._orders(two, ways), permutations(two), strict=False
            ):
                ahead[other].append((shortest[one], order))
        # Not needed, but it shortens the proof: a task waits for all that its robot does before.
        for task, (start, _) in enumerate(self.times):
            if work.sizes[task] == 1:
                self.require([(1, start), *_less(ahead[task])])
        return cost

    def _time_task(self, task: int) -> Terms:
        """Bind a task's start and end, and give the cost of its delay and lateness."""
        work, staffed, crew = self.work, self.staffed[task], self.on[task]
        start, end = self.times[task]
        self.require([(1, start), (-max(work.releases[task], 0), staffed)])
        for first in work.after[task]:
            self._require_if([staffed], [(1, start), (-1, self.times[first][1])])
        # No task takes no time, so that the order of the times is the order of the work.
        lengths = [(max(work.seconds[task, r], 1e-5 * self._horizon), on) for r, on in crew.items()]
        arrivals = work.earliest_ends[task] - work.seconds[task]
        if work.roads.pickups[task] != NOWHERE and work.max_tasks > 1:
            arrivals = work.ready  # A way through other tasks may be shorter than the first trip.
        starts = [(arrivals[robot], on) for robot, on in crew.items()]
        for terms, of in ((lengths, [(1.0, end), (-1.0, start)]), (starts, [(1.0, start)])):
            for part in [terms] if work.sizes[task] == 1 else ([term] for term in terms):
                self.require(of + _less(part))
        cost = [(self.prices.delay[task], end)]
        if work.deadlines[task] < np.inf:
            late, setback = self._amount(), [(work.setbacks[task, r], on) for r, on in crew.items()]
            self.require([(1, late), (-1, end), *_less(setback), (work.deadlines[task], staffed)])
            cost.append((self.prices.lateness[task], late))
        return cost

    def _orders(self, two: tuple[int, int], ways: dict[int, dict[int, Terms]]) -> list[int]:
        """Whether each of two tasks ends before a robot that they share sets out for the other."""
        shared = self.on[two[0]].keys() & self.on[two[1]].keys()
        orders = [self._binary(), self._binary()] if shared else []
        for robot in sorted(shared):
            self.require(_sum(orders) + _sum((self.on[task][robot] for task in two), -1), -1)
        for order, (one, other) in zip(orders, permutations(two), strict=False):
            gap = [(1.0, self.times[other][0]), (-1.0, self.times[one][1])]
            if self.work.sizes[other] == 1:
                trip = [term for way in ways.values() for term in way.get(other, [])]
                self._require_if([order], gap + _less(trip))
            for robot in sorted(shared) if self.work.sizes[other] > 1 else ():
                both = [(-self._horizon, self.on[one][robot])]
                trip = ways[robot].get(other, [])
                self._require_if([order], gap + _less(trip) + both, -self._horizon)
        return orders

    def _trips(self, robot: int) -> dict[int, Terms]:
        """A robot's seconds on the way to each task with a place: a path runs through them."""
        roads = self.work.roads
        duties = {t: on for t, on in self.duties[robot].items() if roads.pickups[t] != NOWHERE}
        first = {task: roads.trips[robot, roads.pickups[task]] for task in duties}
        if self.work.max_tasks == 1:
            return {task: [(first[task], on)] for task, on in duties.items()}
        trips = {task: [(first[task], self._binary())] for task in duties}
        self.require(_sum(way[0][1] for way in trips.values()), 0, 1)
        for one, on in duties.items():
            onward = []
            for other in duties.keys() - {one}:
                trip = roads.trips[roads.offsets[robot] + roads.dropoffs[one], roads.pickups[other]]
                if trip < np.inf:
                    onward.append(follows := self._binary())
                    trips[other].append((trip, follows))
                    gap = [(1.0, self.times[other][0]), (-1.0, self.times[one][1])]
                    self._require_if([follows], gap, trip)
            self.require([(1, on), *_sum(onward, -1)])
        for task, on in duties.items():
            self.require([(1, on), *_sum((taken for _, taken in trips[task]), -1)], 0, 0)
        return trips
