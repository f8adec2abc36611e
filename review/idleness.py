"""Robots that get no work, or far less than they did."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from typing import Literal

import numpy as np

from ..records.arrays import Positions
from ..tabulation import counted
from .findings import Found
from .history import Cite, Period, WorkHistory
from .result import LINES_CITED, Finding
from .statistics import FALSE_ALARMS
from .subjects import Subject
from .totals import totals
from .wording import listing, moment

Idleness = Literal["stopped", "starved", "absent"]

_LITTLE = 0.2
"""Of a robot's former share of the work."""
_LONG_REST = 2
"""Times the longest that a robot has rested before, counted in the executions of the others."""
_MOST_APART = 3
"""Robots that have stopped get a finding each, unless there are more than this."""


def idleness(
    history: WorkHistory, period: Period, excused: Collection[str], cite: Cite
) -> Iterator[Found]:
    """Among a history that ends with the period. It has no cost, since others did the work."""
    first = int(np.searchsorted(history.time, period.since))
    if first == history.size:
        return
    bounds = np.cumsum(np.bincount(history.robot, minlength=len(history.robots)))
    own_rows = np.split(np.argsort(history.robot, kind="stable"), bounds[:-1])
    groups: dict[Idleness, list[int]] = {"stopped": [], "starved": [], "absent": []}
    for robot, rows in enumerate(own_rows):
        if history.robots[robot] not in excused and (how := _how_idle(history, period, rows)):
            groups[how].append(robot)
    for how, robots in groups.items():
        is_apart = how == "stopped" and len(robots) <= _MOST_APART
        for some in filter(None, [[robot] for robot in robots] if is_apart else [robots]):
            yield _found(history, period, how, some, cite)


def _how_idle(history: WorkHistory, period: Period, rows: Positions) -> Idleness | None:
    if not len(rows):
        return "absent"
    surprising, last = math.log(len(history.robots) / FALSE_ALARMS), _last_end(history, rows)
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


def _last_end(history: WorkHistory, rows: Positions) -> float:
    return float((history.time[rows] + np.nan_to_num(history.seconds[rows])).max())


def _found(
    history: WorkHistory, period: Period, how: Idleness, robots: list[int], cite: Cite
) -> Found:
    first = int(np.searchsorted(history.time, period.since))
    rows, is_one = np.flatnonzero(np.isin(history.robot, robots)), len(robots) == 1
    names = sorted(history.robots[robot] for robot in robots)
    now, earlier = totals(history, rows[rows >= first]), totals(history, rows[rows < first])
    since, done = None, counted(history.size - first, "execution")
    if how == "stopped":
        since = _last_end(history, rows)
        done = counted(int((history.time > since).sum()), "execution")
        words = f"{'has' if is_one else 'have'} had no work since {moment(since, history.zone)}"
        detail = f"The others have done {done} since."
    elif how == "starved":
        words = f"{'gets' if is_one else 'get'} little work"
        detail = (
            f"{'It' if is_one else 'They'} did {now.executions:,} of this period's {done}, "
            f"against {earlier.executions:,} of {first - rows[0]:,} before."
        )
    else:
        words = "had no work in this period or the one before"
        detail = f"The others did {done} in this one."
    shown = history.row[rows[::-1][:LINES_CITED]]
    finding = Finding(
        "idle",
        names,
        process=None,
        context={},
        since=since,
        until=None,
        cost=0,
        headline=f"{listing(names)} {words}",
        detail=detail,
        these=now,
        others=earlier,
        lines=cite(shown),
        goal=Subject(names).during(*period).goal(),
        rule=None,
    )
    return Found(finding, shown, shown[:0], np.zeros(0))
