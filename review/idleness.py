"""Robots that get no work, or far less than they did."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from typing import Literal

import numpy as np

from ..records.arrays import Positions
from ..tabulation import counted
from .findings import Found, Inquiry
from .history import Period, WorkHistory
from .statistics import FALSE_ALARMS
from .subjects import Subject
from .wording import listing, moment

Idleness = Literal["stopped", "starved", "absent"]

_LITTLE = 0.2
"""Of a robot's former share of the work."""
_LONG_REST = 2
"""Times the longest that a robot has rested before, counted in the executions of the others."""
_MOST_APART = 3
"""Robots that have stopped get a finding each, unless there are more than this."""


def idleness(inquiry: Inquiry, period: Period, excused: Collection[str]) -> Iterator[Found]:
    """It has no cost, since others did the work."""
    history = inquiry.history
    if inquiry.first_of(history) == history.size:
        return
    groups: dict[Idleness, list[str]] = {"stopped": [], "starved": [], "absent": []}
    for robot, name in enumerate(history.robots):
        rows = np.flatnonzero(history.robot == robot)
        if name not in excused and (how := _how_idle(history, period, rows)):
            groups[how].append(name)
    for how, robots in groups.items():
        is_apart = how == "stopped" and len(robots) <= _MOST_APART
        for some in filter(None, [[robot] for robot in robots] if is_apart else [robots]):
            yield _found(inquiry, how, sorted(some))


def _how_idle(history: WorkHistory, period: Period, rows: Positions) -> Idleness | None:
    if not len(rows):
        return "absent"
    surprising, last = math.log(len(history.robots) / FALSE_ALARMS), history.end[rows].max()
    first = int(np.searchsorted(history.time, period.since))
    rest = history.size - np.searchsorted(history.time, last, side="right")
    gaps = np.diff(rows, prepend=rows[0] - 1 if len(rows) > 2 else -1)
    is_unusual = rest > max(_LONG_REST * gaps.max(), surprising * gaps.mean())
    has_stopped = is_unusual and history.time[-1] - last > period.length / 7

    earlier = int(np.searchsorted(rows, first))
    usual = earlier / max(first - rows[0], 1) * (history.size - first)
    gets_little = min(earlier, usual) > 4 * surprising and len(rows) - earlier < _LITTLE * usual
    if has_stopped or (gets_little and last < period.since):
        return "absent" if last < period.before.since else "stopped"
    return "starved" if gets_little else None


def _found(inquiry: Inquiry, how: Idleness, robots: list[str]) -> Found:
    history, these, is_one = inquiry.history, inquiry.in_period(Subject(robots)), len(robots) == 1
    own, first = Subject(robots).holds(history), inquiry.first_of(history)
    earlier = history.totals(np.flatnonzero(own[:first]))
    since, done = None, counted(history.size - first, "execution")
    if how == "stopped":
        since = float(history.end[own].max())
        done = counted(int((history.time > since).sum()), "execution")
        words = f"{'has' if is_one else 'have'} had no work since {moment(since, history.zone)}"
        detail = f"The others have done {done} since."
    elif how == "starved":
        words = f"{'gets' if is_one else 'get'} little work"
        detail = (
            f"{'It' if is_one else 'They'} did {own[first:].sum():,} of this period's {done}, "
            f"against {earlier.executions:,} of {first - own.argmax():,} before."
        )
    else:
        words = "had no work in this period or the one before"
        detail = f"The others did {done} in this one."
    return inquiry.found(
        "idle",
        Subject(robots, since=since),
        these,
        others=earlier,
        headline=f"{listing(robots)} {words}",
        detail=detail,
        losses=np.zeros(history.size),
        shown=own,
    )
