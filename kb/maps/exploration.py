"""From a KB's team and map to routes that cover goals."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...aliases import Progress
from ...errors import CrewlogWarning, InputError, LimitError
from ...planning.exploration.plan import MAX_GOALS, MAX_LEGS, Explorer, Plan, plan
from ...planning.maps.travel import Travel
from ...spellings import name_key
from ..estimates.team_estimates import TeamEstimates
from ..query.logic import Logic
from ..storage.world import World
from .availability import seconds_until_free
from .travel import travel_in
from .visits import visited_places


def explore(
    world: World,
    logic: Logic,
    starts: Mapping[str, str] | None,
    goals: Iterable[str] | None,
    *,
    return_to_start: bool,
    seconds: float | None,
    ready: Mapping[str, float] | None,
    progress: Progress | None,
) -> Plan:
    """See `KnowledgeBase.explore`."""
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"the time to search must be above 0 seconds, not {seconds}")
    travel = travel_in(world, logic.solve)
    places = _goals(world, travel, [goals] if isinstance(goals, str) else goals)
    if len(places) > MAX_GOALS:
        raise LimitError(f"a plan may have at most {MAX_GOALS:,} goals, not {len(places):,}")
    positions = _team(world, logic, travel, starts or {})
    waits = {logic.spelling(world, "robot", robot): wait for robot, wait in (ready or {}).items()}
    for robot, wait in waits.items():
        if robot not in positions or not 0 <= wait < math.inf:
            raise InputError(f"ready needs a robot of the team and seconds: {robot}={wait}")
    waits = seconds_until_free(world, logic.solve, time.time()) | waits
    learned = _learned_visits(world, list(positions), places)
    team = [
        Explorer(
            robot, start, waits.get(robot, 0), learned[robot] | _visits(world, logic, robot, places)
        )
        for robot, start in positions.items()
    ]
    return plan(travel, team, places, closed=return_to_start, seconds=seconds, progress=progress)


def _team(world: World, logic: Logic, travel: Travel, starts: Mapping[str, str]) -> dict[str, str]:
    if len(set(map(name_key, starts))) < len(starts):
        raise InputError(f"one robot has two starts among {', '.join(starts)}")
    team = {
        logic.spelling(world, "robot", robot): travel.place(start)
        for robot, start in starts.items()
    }
    barred = "(retired(R) ; cannot(R, exploring))"
    for robot in [robot for robot in team if logic.solve(world, barred, R=robot)]:
        cause = f"{robot} is retired or cannot explore, so it is left out"
        warnings.warn(cause, CrewlogWarning, stacklevel=4)
        del team[robot]
    for answer in logic.solve(world, rf"at(R, P), \+ robot_absent(R, _), \+ {barred}"):
        robot, start = answer["R"], str(answer["P"])
        if robot not in team and start not in world.places:
            cause = f"{robot} {travel.obstacle(robot, start)}, so it is left out"
            warnings.warn(cause, CrewlogWarning, stacklevel=4)
        else:
            team.setdefault(robot, world.places.spelling(start) or start)
    if not team:
        raise InputError("no free robot has a position: tell at(ROBOT, PLACE), or give a start")
    return team


def _learned_visits(
    world: World, robots: Sequence[str], goals: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Each robot's seconds at each goal, retries included. Empty if `exploring` was never timed.

    A plan keeps a table of legs for each robot whose times differ. Where those would not fit, all
    robots get the team's mean.
    """
    untimed: dict[str, dict[str, float]] = {robot: {} for robot in robots}
    if not goals or "exploring" not in world.names["process"]:
        return untimed
    estimates = TeamEstimates.of(world)
    column, indices = (
        estimates.column("exploring"),
        [estimates.robot_index(robot) for robot in robots],
    )
    columns, contexts = np.full(len(goals), column), [{"place": goal} for goal in goals]
    seconds = estimates.durations(columns, contexts)[0][:, indices]
    if np.isnan(seconds).any():
        return untimed
    if estimates.judges_success(column):
        seconds /= estimates.chances(columns, contexts).mean[:, indices]
    if len(robots) * len(goals) ** 2 > MAX_LEGS:
        seconds[:] = seconds.mean(1, keepdims=True)
    return {
        robot: dict(zip(goals, times, strict=True))
        for robot, times in zip(robots, seconds.T.tolist(), strict=True)
    }


def _visits(world: World, logic: Logic, robot: str, goals: list[str]) -> dict[str, float]:
    goal = "member(P, Goals), once(visit_time(R, P, S))"
    visits = {a["P"]: a["S"] for a in logic.solve(world, goal, R=robot, Goals=goals)}
    for place, seconds in visits.items():
        if not isinstance(seconds, int | float) or not seconds >= 0:
            raise InputError(f"visit_time({robot}, {place}, {seconds}) gives no seconds")
    return visits


def _goals(world: World, travel: Travel, given: Iterable[str] | None) -> list[str]:
    if not world.places:
        raise InputError("the KB has no map; learn one first")
    if given is not None:
        return list(dict.fromkeys(map(travel.place, given)))
    visited = visited_places(world)
    return [place for number, place in enumerate(world.places) if number not in visited]
