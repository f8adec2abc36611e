"""The compiled inner loop of the annealing search: random changes to a packed plan."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .packed import Records, Rows, Tables, kernel, price
from .problem import NOWHERE, Floats, Ints

Move = tuple[int, int, int, int]
"""The first and last rows that changed, and the two robots concerned. The robots are -1 if only
the order of the rows changed, and no robot's."""


class State(NamedTuple):
    """The search's working arrays, which the compiled loop changes in place."""

    plan: Rows
    trial: Rows
    """A copy of the plan, in which moves are made."""
    best: Rows
    positions: Ints
    """Each task's row in the plan."""
    critical: Ints
    """The tasks of a critical path, and then unused entries."""
    robots: Records
    starts: Floats
    ends: Floats
    seed: NDArray[np.uint64]


@kernel
def walk(
    tables: Tables, state: State, steps: int, temperature: float, least: float, notable: float
) -> tuple[float, float]:
    """Try moves by the Metropolis rule, and keep in `state.best` any plan that beats `least`.

    Returns:
        The least cost so far, and the share that were taken of the moves that would have added
        more than `notable` to the cost.
    """
    plan, trial, best, positions, critical, _, starts, ends, seed = state
    robots: Any = state.robots
    _copy(plan, trial, 0, len(plan) - 1)
    for position in range(len(plan)):
        positions[plan[position, 0]] = position
    cost, uphill, taken = price(tables, plan, robots, starts, ends, -1, -1), 1, 0
    length = _trace_critical_path(tables, state)
    for _ in range(steps):
        if _draw(seed) < tables.focus:
            here = positions[critical[_between(seed, 0, length - 1)]]
        else:
            here = _between(seed, 0, tables.staffed - 1)
        low, high, one, other = _move(tables, state, here)
        first, second = robots[one], robots[other]
        before = first.free, first.cost, first.load, second.free, second.cost, second.load
        proposed = cost if one < 0 else price(tables, trial, robots, starts, ends, one, other)
        is_uphill = cost + notable < proposed < np.inf
        uphill += is_uphill
        if proposed <= cost - temperature * math.log(1 - _draw(seed)):
            cost, taken = proposed, taken + is_uphill
            _copy(trial, plan, low, high)
            for position in range(low, high + 1):
                positions[plan[position, 0]] = position
            if cost < least - 1e-9:
                least = cost
                _copy(plan, best, 0, len(plan) - 1)
            if tables.focus and one >= 0:
                length = _trace_critical_path(tables, state)
        else:
            _copy(plan, trial, low, high)
            first.free, first.cost, first.load, second.free, second.cost, second.load = before
    price(tables, plan, robots, starts, ends, -1, -1)
    return least, taken / uphill


@kernel
def _trace_critical_path(tables: Tables, state: State) -> int:
    """List a chain of tasks that ends the plan, each held up by the next, and give its length."""
    tasks: Any = tables.tasks
    plan, ends, last = state.plan, state.ends, 0
    for position in range(tables.staffed):
        lead = ends[plan[position, 0]] - ends[plan[last, 0]]
        if lead > 0 or (lead == 0 and _draw(state.seed) < 0.5):
            last = position
    state.critical[0], length = plan[last, 0], 1
    for position in range(last - 1, -1, -1):
        number, task = plan[position, 0], tasks[plan[last, 0]]
        is_tight = ends[number] == state.starts[plan[last, 0]]
        holds = plan[position, 1] == plan[last, 1] and (is_tight or task.pickup != NOWHERE)
        for at in range(task.firsts, task.nexts if is_tight else 0):
            holds |= tables.lists[at] == number
        if holds:
            state.critical[length], length, last = number, length + 1, position
    return length


@kernel
def _move(tables: Tables, state: State, here: int) -> Move:
    """Make a random move of the task in a row."""
    tasks: Any = tables.tasks
    plan, seed, last = state.plan, state.seed, tables.staffed - 1
    task = tasks[plan[here, 0]]
    member = _between(seed, 1, task.size)
    one = int(plan[here, member])
    other = int(tables.lists[_between(seed, task.robots, task.stop - 1)])
    # Rows are in order of time, so most moves stay within a couple of tasks for each robot.
    reach = int(2 * len(tables.ready) * (2 + last / len(tables.ready)) ** _draw(seed) ** 2)
    low, high = max(here - reach, 0), min(here + reach, last)
    for at in range(task.firsts, task.nexts):
        low = max(low, state.positions[tables.lists[at]] + 1)
    for at in range(task.nexts, task.robots):
        high = min(high, state.positions[tables.lists[at]] - 1)
    there, kind = _between(seed, low, high), _draw(seed)

    if kind < 0.1 and last + 1 < len(plan):
        return _replace(tables, state, here, member)
    if kind < 0.2:
        return _swap(tables, state, here, there)
    if kind > 0.8:
        return _relocate(tables, state, here, there, member, one)
    if task.pickup != NOWHERE and tables.max_tasks > 1 and _draw(seed) < 0.6:
        near = _nearby(tables, state, task.pickup, low, high)
        other, there = int(plan[near, 1]), min(near + (near < here), high)
    if kind < 0.35 and one != other:
        return _trade(tables, state, min(here, there), max(here, there), one, other)
    return _relocate(tables, state, here, there, member, other)


@kernel
def _nearby(tables: Tables, state: State, stop: int, low: int, high: int) -> int:
    """Of a few random rows, that whose task ends nearest to a stop."""
    tasks: Any = tables.tasks
    least, nearest = np.inf, low
    for _ in range(6):
        row = _between(state.seed, low, high)
        dropoff = tasks[state.plan[row, 0]].dropoff
        if dropoff != NOWHERE:
            trip = tables.trips[tables.offsets[state.plan[row, 1]] + dropoff, stop]
            if trip < least:
                least, nearest = trip, row
    return nearest


@kernel
def _replace(tables: Tables, state: State, here: int, member: int) -> Move:
    """Staff a waiting task of the same rank and size instead, perhaps with another robot."""
    tasks: Any = tables.tasks
    plan, trial, seed = state.plan, state.trial, state.seed
    there = _between(seed, tables.staffed, len(plan) - 1)
    task, waiting = tasks[plan[here, 0]], tasks[plan[there, 0]]
    if waiting.rank != task.rank or waiting.size != task.size:
        return here, here, -1, -1
    trial[here, 0], trial[there, 0] = plan[there, 0], plan[here, 0]
    if _draw(seed) < 0.3:
        trial[here, member] = tables.lists[_between(seed, waiting.robots, waiting.stop - 1)]
    return here, there, int(plan[here, member]), int(trial[here, member])


@kernel
def _swap(tables: Tables, state: State, here: int, there: int) -> Move:
    """Two tasks change places, and robots too if they need equally many."""
    tasks: Any = tables.tasks
    plan, trial = state.plan, state.trial
    alike = tasks[plan[here, 0]].size == tasks[plan[there, 0]].size
    for column in range(1 if alike else plan.shape[1]):
        trial[here, column], trial[there, column] = plan[there, column], plan[here, column]
    return min(here, there), max(here, there), int(plan[here, 1]), int(plan[there, 1])


@kernel
def _trade(tables: Tables, state: State, low: int, high: int, one: int, other: int) -> Move:
    """Two robots trade their tasks in some rows, and often in all the later ones."""
    last = tables.staffed - 1
    high = min(high + int(_draw(state.seed) ** 2 * 2 * (last - high + 1)), last)
    for position in range(low, high + 1):
        for column in range(1, state.plan.shape[1]):
            if state.plan[position, column] in (one, other):
                state.trial[position, column] = one + other - state.plan[position, column]
    return low, high, one, other


@kernel
def _relocate(tables: Tables, state: State, here: int, there: int, member: int, robot: int) -> Move:
    """Move a task to another row, and put a robot in one of its columns."""
    tasks: Any = tables.tasks
    plan, trial, shift = state.plan, state.trial, 1 if here < there else -1
    former, low, high = int(plan[here, member]), min(here, there), max(here, there)
    matters = former != robot or tasks[plan[here, 0]].size > 1
    for position in range(here, there, shift):
        for column in range(plan.shape[1]):
            trial[position, column] = plan[position + shift, column]
        matters |= trial[position, 1] == former or tasks[trial[position, 0]].size > 1
    for column in range(plan.shape[1]):
        trial[there, column] = plan[here, column]
    trial[there, member] = robot
    return (low, high, former, robot) if matters else (low, high, -1, -1)


@kernel
def _draw(seed: NDArray[np.uint64]) -> float:
    """A number from 0 up to 1, by Knuth's 64-bit linear congruential generator."""
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (seed[0] >> np.uint64(11)) * 2.0**-53  # type: ignore[no-any-return]


@kernel
def _between(seed: NDArray[np.uint64], low: int, high: int) -> int:
    return low + int(_draw(seed) * (high - low + 1))


@kernel
def _copy(source: Rows, target: Rows, low: int, high: int) -> None:
    for position in range(low, high + 1):
        for column in range(source.shape[1]):
            target[position, column] = source[position, column]
