"""Finds a plan: a sound one at once, and then better ones by the lightest method that serves."""

from __future__ import annotations

import time
from contextlib import suppress
from subprocess import Popen, TimeoutExpired

import numpy as np

from .greedy import first_plan
from .problem import Ints, Plan, Prices, Work, first_costs, shortfall, timetable

_MATCHING_STEPS = 1e9
"""In a second, at least. A matching cannot be interrupted, so it must be seen to fit."""
_PROVABLE_TASKS, _PROVABLE_ARCS, _PROVABLE_PAIRS = 8, 1000, 5000
"""HiGHS proves the best order only for few tasks, and the best choice of robots for many more."""
_STAFFABLE_PAIRS = 50_000
_SEARCHABLE_PAIRS = 2_000_000
_SPARE = 1e-4
"""The share of the range of costs that all the early tasks may weigh together."""


def solve(work: Work, prices: Prices, deadline: float, seconds: float) -> tuple[Plan, bool]:
    """The best plan found, and whether it was shown to be the best there is.

    Args:
        work: The tasks and robots.
        prices: What a plan is charged for.
        deadline: When to answer, as a reading of `time.monotonic`.
        seconds: The time that was allowed in all, which sets how thorough a search is.
    """
    possible, pairs = np.flatnonzero(work.allowed.any(1)), int(work.allowed.sum())
    if not pairs:
        return {}, True
    one_each = work.max_tasks == 1
    if one_each and not work.is_coupled and _can_match(work, len(possible), deadline):
        return _matched(work, prices, possible), True

    plan = first_plan(work, prices)
    if one_each and _can_match(work, len(plan), deadline):
        plan = _rematched(work, prices, plan)
        if len(plan) == len(possible) and not (prices.heed_time or prices.bonds):
            return plan, True  # The cost is then a sum over robots, which the matching made least.
    is_small = len(possible) <= _PROVABLE_TASKS and pairs * len(possible) <= _PROVABLE_ARCS
    is_provable = is_small or (one_each and pairs <= _PROVABLE_PAIRS)
    needs_program = is_provable or (pairs <= _STAFFABLE_PAIRS and _may_staff_more(work, plan))
    if needs_program and time.monotonic() < deadline:
        from .program import solved

        plan, proven = solved(work, prices, plan, deadline, seconds, priced=is_provable)
        if proven:
            return plan, True
    if plan and pairs <= _SEARCHABLE_PAIRS and _can_anneal(deadline):
        from .annealing import annealed

        # With one task a robot there is no order to find, and a matching finishes the search.
        plan = annealed(work, prices, plan, deadline, seconds / 200 if one_each else seconds)
        if one_each and _can_match(work, len(plan), deadline):
            plan = _rematched(work, prices, plan)
    return plan, False


def _can_match(work: Work, tasks: int, deadline: float) -> bool:
    steps = tasks * len(work.ready) * min(tasks, len(work.ready))
    return steps <= _MATCHING_STEPS * max(deadline - time.monotonic(), 0.02)


def _matched(work: Work, prices: Prices, tasks: Ints) -> Plan:
    """The best robots for some tasks, in the order given, where none affects another's time.

    It is the best plan there is if each task needs one robot. A task for several is left out
    unless it happens to get them all.
    """
    from scipy.optimize import linear_sum_assignment

    openings = np.repeat(tasks, work.sizes[tasks])
    allowed = work.allowed[openings]
    for task in np.flatnonzero(work.pinned.any(1) & (work.sizes > 1)):
        # A task's first openings are for its pinned robots.
        pins = np.flatnonzero(work.pinned[task])
        for opening, pin in zip(np.flatnonzero(openings == task), pins, strict=False):
            allowed[opening] &= np.arange(allowed.shape[1]) == pin
    if not allowed.any():
        return {}
    savings = ((prices.unstaffed / work.sizes)[:, None] - first_costs(work, prices))[openings]
    least, most = savings[allowed].min(), savings[allowed].max()
    gains = (savings - least) / (most - least or 1)
    # The sets of tasks that can be staffed form a matroid, so any increasing weights respect rank.
    unit = min(allowed.shape) + 1.0
    gains += unit * work.kept[openings] + unit**2 * (work.ranks[openings] + 1)[:, None]
    gains[work.is_early[openings]] *= _SPARE / unit**3
    crews: dict[int, list[int]] = {}
    for opening, robot in np.transpose(linear_sum_assignment(np.where(allowed, gains, 0), True)):
        if allowed[opening, robot]:
            crews.setdefault(int(openings[opening]), []).append(int(robot))
    return {task: tuple(crew) for task, crew in crews.items() if len(crew) == work.sizes[task]}


def _rematched(work: Work, prices: Prices, plan: Plan) -> Plan:
    """The same tasks with their robots chosen jointly, if that is better."""
    crews = _matched(work, prices, np.array(list(plan), np.int64))
    other = {slot.task: slot.robots for slot in timetable(work, crews)}
    return min(plan, other, key=lambda plan: shortfall(work, prices, plan))


def _may_staff_more(work: Work, plan: Plan) -> bool:
    """Whether the first plan might fall short in the aims that come before cost."""
    kept = np.argwhere(work.kept & work.allowed).tolist()
    if any(robot not in plan.get(task, ()) for task, robot in kept):
        return True
    # No plan beats filling all the robots' room with the smallest tasks of the highest ranks.
    room, ranks = work.max_tasks * int(work.allowed.any(0).sum()), []
    for task in np.lexsort((work.sizes, -work.ranks)):
        if work.sizes[task] <= room and work.allowed[task].any():
            room -= work.sizes[task]
            ranks.append(work.ranks[task])
    return work.is_coupled and ranks != sorted(work.ranks[list(plan)], reverse=True)


def _can_anneal(deadline: float) -> bool:
    """Whether the search is compiled in time, which takes seconds after an install."""
    if time.monotonic() < deadline and (compiler := _compiler()):
        with suppress(TimeoutExpired):
            compiler.wait(max(deadline - time.monotonic(), 0))
    return time.monotonic() < deadline


def _compiler() -> Popen[bytes] | None:
    from ...compiled import compiling_apart
    from .moves import walk

    return compiling_apart(f"import {__package__}.annealing", walk)
