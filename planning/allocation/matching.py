"""One task a robot, as a linear assignment problem."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from .problem import Flags, Ints, Plan, Prices, Work, first_costs

_SPARE = 1e-4
"""The share of the range of costs that all the early tasks may weigh together."""


def matched(work: Work, prices: Prices, tasks: Ints) -> Plan:
    """The best robots for some tasks, in the order given, where none affects another's time.

    It is the best plan there is if each task needs one robot. A task for several is left out
    unless it happens to get them all.
    """
    seats = np.repeat(tasks, work.sizes[tasks])
    allowed = _open_to(work, seats)
    if not allowed.any():
        return {}
    savings = ((prices.unstaffed / work.sizes)[:, None] - first_costs(work, prices))[seats]
    least, most = savings[allowed].min(), savings[allowed].max()
    gains = (savings - least) / (most - least or 1)
    # The sets of tasks that can be staffed form a matroid, so any increasing weights respect rank.
    unit = min(allowed.shape) + 1.0
    gains += unit * work.kept[seats] + unit**2 * (work.ranks[seats] + 1)[:, None]
    if work.is_early is not None:
        gains[work.is_early[seats]] *= _SPARE / unit**3
    crews: dict[int, list[int]] = {}
    for seat, robot in zip(*linear_sum_assignment(np.where(allowed, gains, 0), True), strict=True):
        if allowed[seat, robot]:
            crews.setdefault(int(seats[seat]), []).append(int(robot))
    return {task: tuple(crew) for task, crew in crews.items() if len(crew) == work.sizes[task]}


def _open_to(work: Work, seats: Ints) -> Flags:
    """Which robots may take each seat. A task's first seats are those of its pinned robots."""
    allowed = work.allowed[seats]
    for task in np.flatnonzero(work.pinned.any(1) & (work.sizes > 1)):
        for seat, pin in zip(
            np.flatnonzero(seats == task), np.flatnonzero(work.pinned[task]), strict=False
        ):
            allowed[seat] &= np.arange(allowed.shape[1]) == pin
    return allowed
