"""One task a robot, as a linear assignment problem."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from .problem import Ints, Plan, Prices, Work, first_costs

_SPARE = 1e-4
"""The share of the range of costs that all the early tasks may weigh together."""


def matched(work: Work, prices: Prices, tasks: Ints) -> Plan:
    """The best robots for some tasks, in the order given, where none affects another's time.

    It is the best plan there is if each task needs one robot. A task for several is left out
    unless it happens to get them all.
    """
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
