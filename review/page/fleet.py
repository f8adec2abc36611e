"""The page's robots and processes: which are shown, their trends and their use of time."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...records.executions import Floats
from ..history import Labels, WorkHistory
from ..result import Finding, Review, Totals
from ..totals import totals, totals_by
from .executions import ListedExecution, Lister
from .trends import Clock, Trend, rise

MOST_ROBOTS, MOST_PROCESSES = 120, 50
LATEST_LISTED = 5

_FEW_ROBOTS = 20
"""A finding about more robots than this is about the fleet, and marks none of them."""


class RobotRow(NamedTuple):
    name: str
    is_retired: bool
    period: Totals
    before: Totals
    findings: list[Finding]
    trend: Trend | None
    rise: float | None
    """Of its failure rate since the period before, in standard errors."""
    by_process: dict[str, Totals]
    """In the period."""
    at_work: float | None
    """The share of the fleet's working hours in which it worked too."""
    failures: list[ListedExecution]
    executions: list[ListedExecution]
    """The latest of each in the period."""


class ProcessRow(NamedTuple):
    name: str
    period: Totals
    before: Totals


class LeftOut(NamedTuple):
    """Robots or processes that did not fit, and their work in the period."""

    names: int
    period: Totals


class FleetTables(NamedTuple):
    robots: list[RobotRow]
    processes: list[ProcessRow]
    """These two have the most troubled first."""
    other_robots: LeftOut
    other_processes: LeftOut
    clock: Clock | None
    trend: Trend | None


def fleet(
    history: WorkHistory, review: Review, retired: Collection[str], lister: Lister
) -> FleetTables:
    history = history._replace(context={})
    period, current, before, past = review.span, history, history.take(slice(0)), history
    if period:
        current, before, past = (
            history.between(*of) for of in (period, period.before, period.with_past)
        )
    clock = Clock.of(history, period) if period else None
    findings = [f for f in review.findings if len(f.robots) <= _FEW_ROBOTS]
    of_robot = {of.robot: of for of in review.robots}
    listed = [robot for robot, name in enumerate(history.robots) if name in of_robot]
    named = {robot for finding in findings if finding.cost > 0 for robot in finding.robots}
    robots = _most_troubled(history, current, "robot", listed, named)
    done = np.unique(history.process).tolist()
    named = {of.process for of in review.findings if of.process and of.cost > 0}
    processes = _most_troubled(history, current, "process", done, named)

    hours, robot_rows = _seconds_at_work(current), []
    for robot in robots:
        name, own = history.robots[robot], past.take(past.robot == robot)
        recent = own.between(*period) if period else own
        by_process = totals_by(recent, recent.process, len(history.processes))
        robot_rows.append(
            RobotRow(
                name,
                name in retired,
                of_robot[name].period,
                of_robot[name].before,
                [finding for finding in findings if name in finding.robots],
                Trend.of(own, clock) if clock else None,
                rise(of_robot[name].period, of_robot[name].before),
                {history.processes[at]: by_process[at] for at in processes},
                _seconds_at_work(recent) / hours if hours else None,
                lister.listed(recent.row[recent.failed][::-1][:LATEST_LISTED]),
                lister.listed(recent.row[::-1][:LATEST_LISTED]),
            )
        )
    now, then = (totals_by(of, of.process, len(history.processes)) for of in (current, before))
    return FleetTables(
        robot_rows,
        [ProcessRow(history.processes[at], now[at], then[at]) for at in processes],
        LeftOut(len(of_robot) - len(robots), totals(current, ~np.isin(current.robot, robots))),
        LeftOut(
            len(done) - len(processes),
            totals(current, ~np.isin(current.process, processes)),
        ),
        clock,
        Trend.of(past, clock) if clock else None,
    )


def _most_troubled(
    history: WorkHistory, current: WorkHistory, sort: str, among: list[int], named: Collection[str]
) -> list[int]:
    """The robots or processes that fit the page: those that findings name, then the worst now.

    What is left out is what is surest never to have failed much, alone or in any pairing.
    """
    is_robot = sort == "robot"
    names, most = (history.robots, MOST_ROBOTS) if is_robot else (history.processes, MOST_PROCESSES)
    ever, now = (_sure_rate(of, getattr(of, sort), len(names)) for of in (history, current))
    work, worst = np.bincount(getattr(current, sort), minlength=len(names)), np.maximum(ever, now)
    if len(among) > most:
        pairs, of_pair = np.unique(history.pair, return_inverse=True)
        own = np.divmod(pairs, len(history.processes))[not is_robot]
        np.maximum.at(worst, own, _sure_rate(history, of_pair, 0))
    kept = sorted(among, key=lambda at: (names[at] not in named, -worst[at], -work[at]))[:most]
    return sorted(kept, key=lambda at: (names[at] not in named, -now[at], -ever[at], -work[at]))


def _sure_rate(history: WorkHistory, labels: Labels, groups: int) -> Floats:
    """The lower end of Wilson's interval, at one standard deviation."""
    size, failed = (np.bincount(labels, of, groups) for of in (history.decided, history.failed))
    spread = np.sqrt(failed * (size - failed) / np.maximum(size, 1) + 0.25)
    return np.asarray((failed + 0.5 - spread) / (size + 1))


def _seconds_at_work(history: WorkHistory) -> float:
    """For how long at least one of some executions was under way."""
    timed = history.take((history.seconds > 0) & ~np.isnan(history.time))
    reached = np.maximum.accumulate(timed.end)
    return float((reached - np.maximum(timed.time, np.append(-np.inf, reached)[:-1])).sum())
