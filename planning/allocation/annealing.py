"""Improves a plan by simulated annealing over who does each task and in what order.

It keeps the number of staffed tasks of each rank, and never keeps fewer of the previous pairs.
Importing this module compiles the search.
"""

from __future__ import annotations

import time

import numpy as np

from .moves import State, walk
from .packed import ROBOT, as_rows, packed
from .problem import Plan, Prices, Roads, Work, shortfall

_STEPS = 100
"""The most moves of a search for each second allowed, times the square of the number of tasks."""
_HOT, _COLD = 0.06, 0.002
"""The share of notable uphill moves that is taken at the start and at the end. Steering the
temperature by this suits any scale of costs."""
_NOTABLE = 0.05
"""A move is notable if it costs as much as adding this share of a typical task to the makespan."""
_STEERED, _QUENCH = 0.85, 1e-3
"""After this share of the search, the temperature falls by this factor to settle the details."""
_BATCH = 2000
_FEWEST = 100_000
"""A search of fewer moves says too little about what a longer one would find."""
_WORTHWHILE = 0.002
"""The share of the cost that a search must save for a longer one to follow."""


def annealed(work: Work, prices: Prices, plan: Plan, deadline: float, seconds: float) -> Plan:
    """The best plan that ever longer searches from this one find, for as long as they pay.

    The searches are seeded and counted in moves, so the result is repeatable unless the deadline,
    a reading of `time.monotonic`, makes one hurry.
    """
    lengths = [_STEPS * seconds * max(len(work.sizes), 10) ** 2]
    while lengths[-1] >= 4 * _FEWEST and len(lengths) < 5:
        lengths.append(lengths[-1] / 4)
    merit = shortfall(work, prices, plan)
    for number, moves in enumerate(reversed(lengths)):
        found = _searched(work, prices, plan, deadline, moves)
        reached = shortfall(work, prices, found)
        paid = reached < (*merit[:-1], merit[-1] - _WORTHWHILE * abs(merit[-1]))
        if reached < merit:
            plan, merit = found, reached
        if (number and not paid) or time.monotonic() > deadline:
            break
    return plan


def _searched(work: Work, prices: Prices, plan: Plan, deadline: float, moves: float) -> Plan:
    """The best plan on one walk from hot to cold."""
    tables, rows = packed(work, prices, plan), as_rows(work, plan)
    tasks, robots = work.allowed.shape
    state = State(
        plan=rows,
        trial=rows.copy(),
        best=rows.copy(),
        positions=np.full(tasks, tasks),
        critical=np.zeros(tasks, np.int64),
        robots=np.zeros(robots, ROBOT),
        starts=np.zeros(tasks),
        ends=np.zeros(tasks),
        seed=np.ones(1, np.uint64),
    )
    batch = min(_BATCH, 1 + 500 * _BATCH // len(rows))
    batches = 1 + int(moves / batch)
    typical = work.seconds.mean(where=work.allowed)
    notable = _NOTABLE * typical * prices.makespan + 1e-6
    least, temperature, done, started = np.inf, notable, 0.0, time.monotonic()
    for number in range(1, batches + 1):
        quenched = _QUENCH ** max((done - _STEERED) / (1 - _STEERED), 0)
        least, taken = walk(tables, state, batch, temperature * quenched, least, notable)
        staffed = state.plan[: len(plan)]
        staffed[:] = staffed[np.argsort(state.starts[staffed[:, 0]], kind="stable")]
        if (now := time.monotonic()) > deadline:
            break
        done = max(number / batches, ((now - started) / (deadline - started) - 0.1) / 0.9)
        if done < _STEERED:
            wanted = _HOT * (_COLD / _HOT) ** (done / _STEERED)
            temperature *= min(max(wanted / (taken + 1e-9), 0.2), 5) ** 0.25
    return {t: tuple(crew[: work.sizes[t]]) for t, *crew in state.best[: len(plan)].tolist()}


def _compile() -> None:
    """Compile the inner loop, or load it from numba's cache."""
    row, whole = np.ones(1), np.ones(1, np.int64)
    table, yes, roads = row[None], row[None] > 0, Roads.none(1, 1)
    work = Work(yes, ~yes, ~yes, table, table, whole, whole, [[]], row, row, row, roads, 1, row < 0)
    _searched(work, Prices(table, {}, row, row, row, 0, 0), {0: (0,)}, np.inf, 0)


_compile()
