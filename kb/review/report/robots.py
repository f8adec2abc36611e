"""The page's robots and processes: which are shown, their state, their work and their chances."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from types import SimpleNamespace

import numpy as np

from ....errors import InputError
from ....records.executions import Floats
from ....records.times import seconds_of
from ....review.history import WEEK, Labels, WorkHistory
from ....review.page.trends import Clock, Trend, rise
from ....review.reviewing import Reviewed
from ...dispatch.ranking import candidates
from ...dispatch.team import Team
from ...query.logic import Solve
from ...storage.world import World

MOST_ROBOTS, MOST_PROCESSES = 120, 50
LATEST_LISTED = 5
LONG_IDLE = 2 * WEEK

_FEW_ROBOTS = 20
"""A finding about more robots than this is about the fleet, and marks none of them."""
_LASTING = {"forbidden": "forbidden", "never_does": "never does", "new_work": "never does"}
_OUT_OF_SERVICE = ("offline", "faulted", "manual")
_STATE = {"absence": "robot_absent", "place": "at", "battery": "battery", "free_at": "free_at"}


def states(world: World, solve: Solve) -> dict[str, dict[str, object]]:
    """Whatever was told of each robot's `absence`, `place`, `battery` and `free_at`."""
    found: dict[str, dict[str, object]] = {}
    for key, goal in _STATE.items():
        for answer in solve(world, f"sort_of(R, robot), once({goal}(R, Value))"):
            with suppress(InputError):
                value = answer["Value"]
                value = seconds_of(value, zone=world.zone) if key == "free_at" else value
                found.setdefault(answer["R"], {})[key] = str(value) if key == "place" else value
    return found


def fleet(world: World, solve: Solve, found: Reviewed) -> SimpleNamespace:
    """The most troubled robots and processes first, and the totals of those that did not fit."""
    review, period, history = found.review, found.review.span, found.history.with_keys()
    current, past = history.during(period), history.during(period and period.with_past)
    clock = period and Clock.of(history, period)
    findings = [of for of in review.findings if len(of.robots) <= _FEW_ROBOTS]
    of_robot = {of.robot: of for of in review.robots}
    listed = [robot for robot, name in enumerate(history.robots) if name in of_robot]
    named = {robot for finding in findings if finding.cost > 0 for robot in finding.robots}
    robots = _most_troubled(history, current, "robot", listed, named)
    done = np.unique(history.process).tolist()
    named = {of.process for of in review.findings if of.process and of.cost > 0}
    processes = _most_troubled(history, current, "process", done, named)
    hours, count = _seconds_at_work(current), len(history.processes)

    def robot_row(robot: int) -> SimpleNamespace:
        (name, now, before), own = of_robot[history.robots[robot]], past.take(past.robot == robot)
        recent = own.during(period)
        return SimpleNamespace(
            name=name,
            is_retired=name in found.excused,
            period=now,
            before=before,
            findings=[finding for finding in findings if name in finding.robots],
            trend=clock and Trend.of(own, clock),
            rise=rise(now, before),
            by_process=recent.totals_by(recent.process, count),
            at_work=_seconds_at_work(recent) / hours if hours else None,
            failures=recent.row[recent.failed][::-1][:LATEST_LISTED],
            executions=recent.row[::-1][:LATEST_LISTED],
        )

    earlier = history.during(period.before) if period else history.take(slice(0))
    now, before = (of.totals_by(of.process, count) for of in (current, earlier))
    team, last = Team(world, solve), np.full(len(history.robots), np.nan)
    np.fmax.at(last, history.robot, history.end)
    ends = zip(history.robots, last.tolist(), strict=True)
    idle = {robot: end for robot, end in ends if end < (review.until or 0) - LONG_IDLE}
    rows = [_process(world, solve, team, history.processes[at], found, idle) for at in processes]
    for at, row in zip(processes, rows, strict=True):
        row.number, row.period, row.before = at, now[at], before[at]
    return SimpleNamespace(
        robots=list(map(robot_row, robots)),
        processes=rows,
        idle_since=idle,
        other_robots=(len(listed) - len(robots), current.totals(~np.isin(current.robot, robots))),
        other_processes=(
            len(done) - len(rows),
            current.totals(~np.isin(current.process, processes)),
        ),
        clock=clock,
        trend=clock and Trend.of(past, clock),
    )


def _process(
    world: World, solve: Solve, team: Team, name: str, found: Reviewed, idle: Mapping[str, float]
) -> SimpleNamespace:
    """Each robot's chance at a process, as if it were free, and what would still bar it.

    A robot that is at work and has done the process is a better choice than one that is a hope.
    """
    answers = solve(world, "ineligible(R, P, Why)", P=name)
    obstacles = {a["R"]: _LASTING[a["Why"]] for a in reversed(answers) if a["Why"] in _LASTING}
    obstacles |= dict.fromkeys(found.excused, "retired")
    barred = {*obstacles, *(a["R"] for a in answers if a["Why"] in _OUT_OF_SERVICE)}
    each = {
        of.robot: of for of in candidates(team, name, team.merits(name), range(len(team.robots)))
    }
    best = max(
        (of for of in each.values() if of.robot not in barred),
        key=lambda of: (of.attempts > 0, of.robot not in idle, round(of.score, 12), of.attempts),
        default=None,
    )
    return SimpleNamespace(name=name, candidates=each, obstacles=obstacles, best=best)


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
