"""Routes that visit a team's goals soonest, and why any goal is left out."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...aliases import Progress
from ...errors import LimitError
from ...tabulation import tabulated
from ..maps.layout import Seconds
from .exact import MOST_GOALS, optimal_tours
from .legs import Legs

if TYPE_CHECKING:
    from ..maps.graph import Ways
    from ..maps.travel import Travel

MAX_GOALS = 3000
"""Goals in one plan."""
MAX_LEGS = 40_000_000
"""Times between two goals, which are kept for each kind of robot. About 2 GB in all."""


class Unreachable(NamedTuple):
    place: str
    reason: str


class Plan(NamedTuple):
    """What `explore` answers. Times are in seconds from now."""

    makespan: float
    """When the last robot finishes."""
    routes: dict[str, list[str]]
    """Every place on each robot's way, from its start on."""
    unreachable: list[Unreachable]
    goals: dict[str, list[str]]
    """The goals that fall to each robot, in order."""
    times: dict[str, float]
    """When each robot finishes its route; 0 if it has nothing to do."""

    def __str__(self) -> str:
        rows = [(r, self.times[r], " > ".join(route)) for r, route in self.routes.items()]
        lines = [tabulated(["robot", "time", "route"], rows), f"Makespan: {self.makespan:.3f}"]
        lines += [f"Unreachable: {', '.join(at)} ({why})" for why, at in self.by_reason().items()]
        return "\n".join(lines)

    def by_reason(self) -> dict[str, list[str]]:
        """The unreachable goals, under each reason: one closed door may cut off hundreds."""
        places: dict[str, list[str]] = {}
        for place, reason in self.unreachable:
            places.setdefault(reason, []).append(place)
        return places


class Explorer(NamedTuple):
    """A robot as a plan finds it."""

    name: str
    start: str
    ready: float
    """Seconds until it can set out."""
    visits: Mapping[str, float]
    """Seconds that it would spend at a goal, where that is not 0."""


def plan(
    travel: Travel,
    team: Sequence[Explorer],
    goals: Sequence[str],
    *,
    closed: bool,
    seconds: float | None,
    progress: Progress | None,
) -> Plan:
    """With `closed`, each route ends where it began."""
    deadline = None if seconds is None else time.perf_counter() + seconds
    underfoot = {
        robot.start: robot.name
        for robot in reversed(team)
        if not robot.ready and not robot.visits.get(robot.start)
    }
    ends = [_first_and_last(travel, robot, goals, closed) for robot in team]
    kept = np.isfinite(np.sum(ends, axis=1)).any(0) & np.array(
        [g not in underfoot for g in goals], bool
    )
    stops = list(compress(goals, kept))
    tables = _tables(travel, team, stops, progress)
    legs = [
        Legs(first[kept], table, last[kept])
        for (first, last), table in zip(ends, tables, strict=True)
    ]
    if len(stops) <= MOST_GOALS:
        tours = optimal_tours(legs)
    else:
        from .search import short_tours

        tours = short_tours(legs, deadline, progress)

    routes, shares, times = {}, {}, {}
    for robot, its_legs, tour in zip(team, legs, tours, strict=True):
        share = [goal for goal in goals if underfoot.get(goal) == robot.name]
        shares[robot.name] = share = share + [stops[stop] for stop in tour]
        routes[robot.name] = [robot.start]
        for here, there in pairwise([robot.start, *share, *[robot.start] * closed]):
            routes[robot.name] += travel.path(robot.name, here, there)[1:]
        times[robot.name] = float(its_legs.along(tour).sum())
    planned = {goal for share in shares.values() for goal in share}
    left_out = [Unreachable(g, _reason(travel, team, g, closed)) for g in goals if g not in planned]
    return Plan(max(times.values()), routes, left_out, shares, times)


def _first_and_last(
    travel: Travel, robot: Explorer, goals: Sequence[str], closed: bool
) -> tuple[Seconds, Seconds]:
    """The seconds to each goal from a robot's start, and from each goal to the end of its tour."""
    ways, start = travel.ways(robot.name), travel.number(robot.start)
    numbers = [travel.number(goal) for goal in goals]
    first = robot.ready + ways.tree(start).seconds[numbers] + _visits(robot, goals)
    return first, ways.tree_to(start).seconds[numbers] if closed else np.zeros(len(goals))


def _tables(
    travel: Travel, team: Sequence[Explorer], goals: Sequence[str], progress: Progress | None
) -> Iterator[Seconds]:
    """Each robot's seconds from goal to goal. Robots of a kind get the same array."""
    numbers = np.array([travel.number(goal) for goal in goals], int)
    tables: dict[tuple[Ways, bytes], Seconds] = {}
    for robot in team:
        ways, visits = travel.ways(robot.name), _visits(robot, goals)
        if (kind := (ways, visits.tobytes())) not in tables:
            if (len(tables) + 1) * len(goals) ** 2 > MAX_LEGS:
                raise LimitError(f"kinds of robot times goals squared may be at most {MAX_LEGS:,}")
            if progress:
                progress(f"ways of {robot.name}", 0)
            tables[kind] = ways.between(numbers, numbers) + visits
        yield tables[kind]


def _visits(robot: Explorer, goals: Sequence[str]) -> Seconds:
    return np.array([robot.visits.get(goal, 0.0) for goal in goals], float)


def _reason(travel: Travel, team: Sequence[Explorer], goal: str, closed: bool) -> str:
    robots = defaultdict(list)
    for robot in team:
        robots[_hindrance(travel, robot, goal, closed)].append(robot.name)
    return "; ".join(f"{' or '.join(names)} {hindrance}" for hindrance, names in robots.items())


def _hindrance(travel: Travel, robot: Explorer, goal: str, closed: bool) -> str:
    if travel.trip(robot.name, goal, robot.start) == math.inf:
        return travel.obstacle(robot.name, goal, robot.start)
    if closed and travel.trip(robot.name, robot.start, goal) == math.inf:
        return f"could not return: it {travel.obstacle(robot.name, robot.start, goal)}"
    if robot.visits.get(goal) == math.inf:
        return "would never finish there, by visit_time/3"
    return "has no way between it and its other goals, in either order"
