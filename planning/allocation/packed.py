"""A problem and a plan in the flat arrays that compiled code can read, and the plan's cost.

A plan has a row for each task: the task, and then its robots. The staffed tasks come first, in the
order in which they are scheduled.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from ...compiled import cached
from .problem import NOWHERE, Floats, Ints, Plan, Prices, Work, shortfall

F = TypeVar("F", bound=Callable[..., Any])

TASK = np.dtype(
    [(name, "f8") for name in ("release", "deadline", "delay", "lateness")]
    + [(name, "u4") for name in ("size", "rank", "pins")]
    + [(name, "i4") for name in ("pickup", "dropoff")]
    # Positions in `Tables.lists`: of the tasks that it awaits, those that await it, its robots.
    + [(name, "u4") for name in ("firsts", "nexts", "robots", "stop")],
    align=True,
)
PAIR = np.dtype([("cost", "f8"), ("seconds", "f8"), ("setback", "f4"), ("pinned", "u4")])
"""The cost is infinite for a pair that is not allowed."""
ROBOT = np.dtype([("free", "f8"), ("cost", "f8"), ("row", "u4"), ("load", "u4")])
"""A robot part of the way through a plan. `row` is that of `trips` for where it is."""

Records = NDArray[np.void]
Rows = NDArray[np.uint32]


class Tables(NamedTuple):
    """`Work` and `Prices`, laid out for the compiled loop."""

    tasks: Records
    pairs: Records
    lists: Rows
    bond_keys: Ints
    """(task * robots + one) * robots + other, ascending, and ending in one too great to match."""
    bond_savings: Floats
    trips: Floats
    offsets: Ints
    ready: Floats
    travel: float
    makespan: float
    max_tasks: int
    staffed: int
    is_coupled: bool
    focus: float
    """The share of moves that are spent on the critical path."""


def kernel(function: F) -> F:
    """Compile a function that allocates nothing, and so need not count references to arrays."""
    return cached(numba.njit, nogil=True, error_model="numpy", _nrt=False)(function)


def as_rows(work: Work, plan: Plan) -> Rows:
    waiting = [task for task in np.flatnonzero(work.allowed.any(1)).tolist() if task not in plan]
    rows = np.zeros((len(plan) + len(waiting), 1 + max(map(len, plan.values()))), np.uint32)
    rows[:, 0] = [*plan, *waiting]
    for row, crew in zip(rows, plan.values(), strict=False):
        row[1 : 1 + len(crew)] = crew
    return rows


def packed(work: Work, prices: Prices, plan: Plan) -> Tables:
    """The tables for a search from this plan. Keeping a previous pair outweighs any cost."""
    count, robots = work.allowed.shape
    nexts: list[list[int]] = [[] for _ in range(count)]
    for task, firsts in enumerate(work.after):
        for first in firsts:
            nexts[first].append(task)
    runs = [
        np.asarray(run, np.uint32)
        for of_task in zip(work.after, nexts, map(np.flatnonzero, work.allowed), strict=True)
        for run in of_task
    ]
    bounds = np.cumsum([0, *map(len, runs)])
    tasks = np.zeros(count, TASK)
    tasks["firsts"], tasks["nexts"], tasks["robots"] = bounds[:-1].reshape(-1, 3).T
    tasks["stop"], tasks["pins"] = bounds[3::3], work.pinned.sum(1)
    tasks["release"], tasks["deadline"] = work.releases, work.deadlines
    tasks["delay"], tasks["lateness"] = prices.delay, prices.lateness
    tasks["size"], tasks["rank"] = work.sizes, work.ranks
    tasks["pickup"], tasks["dropoff"] = work.roads.pickups, work.roads.dropoffs

    costs = prices.pairs - (prices.unstaffed / work.sizes)[:, None]
    if work.kept.any():
        costs -= work.kept * 1e3 * (abs(shortfall(work, prices, plan)[-1]) + abs(costs).max())
    pairs = np.zeros((count, robots), PAIR)
    pairs["cost"], pairs["seconds"] = np.where(work.allowed, costs, np.inf), work.seconds
    pairs["setback"], pairs["pinned"] = work.setbacks, work.pinned

    focus = 0.5 if (work.deadlines < np.inf).any() else 0.9
    focus *= any(work.after) and prices.makespan > 0
    bonds = sorted([*prices.bonds.items(), ((count, 0, 0), 0.0)])
    return Tables(
        tasks,
        pairs,
        np.concatenate(runs),
        np.array([(task * robots + one) * robots + other for (task, one, other), _ in bonds]),
        np.array([saving for _, saving in bonds], float),
        np.ascontiguousarray(work.roads.trips),
        work.roads.offsets,
        work.ready,
        float(prices.travel),
        float(prices.makespan),
        work.max_tasks,
        len(plan),
        work.is_coupled,
        focus,
    )


@kernel
def price(
    tables: Tables, plan: Rows, robots: Any, starts: Floats, ends: Floats, one: int, other: int
) -> float:
    """A plan's cost, or infinity if it breaks a constraint.

    Where robots are independent and `one` is not -1, only two robots' tasks are timed again.
    """
    tasks: Any = tables.tasks
    pairs: Any = tables.pairs
    everyone = tables.is_coupled or one < 0
    for number in range(len(robots)):
        if everyone or number in (one, other):
            robot = robots[number]
            robot.free, robot.cost, robot.row, robot.load = tables.ready[number], 0, number, 0
    if tables.is_coupled:
        for number in range(len(ends)):
            ends[number] = np.inf
    for position in range(tables.staffed):
        number, lead = plan[position, 0], plan[position, 1]
        if not (everyone or lead in (one, other)):
            continue
        task = tasks[number]
        start, seconds, setback, cost, pins = task.release, 0.0, 0.0, 0.0, 0
        for at in range(task.firsts, task.nexts):
            start = max(start, ends[tables.lists[at]])
        for column in range(1, task.size + 1):
            member = plan[position, column]
            robot, pair = robots[member], pairs[number, member]
            if robot.load == tables.max_tasks:
                return np.inf
            trip = tables.trips[robot.row, task.pickup]
            start, seconds = max(start, robot.free + trip), max(seconds, pair.seconds)
            setback, pins = setback + pair.setback, pins + pair.pinned
            cost += pair.cost + tables.travel * trip
            for earlier in range(1, column):
                partner = plan[position, earlier]
                low, high = min(member, partner), max(member, partner)
                key = (number * len(robots) + low) * len(robots) + high
                bond = np.searchsorted(tables.bond_keys, key)
                cost -= tables.bond_savings[bond] if tables.bond_keys[bond] == key else 0.0
                cost += np.inf if low == high else 0.0
        end = start + seconds
        if not end + cost < np.inf or pins != task.pins:
            return np.inf
        starts[number], ends[number] = start, end
        for column in range(1, task.size + 1):
            robot = robots[plan[position, column]]
            robot.free, robot.load = end, robot.load + 1
            if task.dropoff != NOWHERE:
                robot.row = tables.offsets[plan[position, column]] + task.dropoff
        late = max(end + setback - task.deadline, 0)
        robots[lead].cost += cost + task.delay * end + task.lateness * late
    total = makespan = 0.0
    for robot in robots:
        total += robot.cost
        makespan = max(makespan, robot.free if robot.load else 0)
    return total + tables.makespan * makespan
