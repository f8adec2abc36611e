"""The page's robots: their present state and their chances."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....errors import InputError
from ....records.times import seconds_of
from ....review.history import WEEK
from ....review.page.content import BestChoice, PresentState, ProcessProspects, Prospect
from ....review.page.fleet import FleetTables
from ...dispatch.ranking import candidates
from ...dispatch.team import Team
from ...query.logic import Solve
from ...storage.world import World
from ..gathering import Reviewed

LONG_IDLE = 2 * WEEK

_LASTING = {"forbidden": "forbidden", "never_does": "never does", "new_work": "never does"}
_OUT_OF_SERVICE = ("offline", "faulted", "manual")
_STATE = """
    sort_of(R, robot),
    findall(Why, once(robot_absent(R, Why)), Absence), findall(P, once(at(R, P)), Place),
    findall(B, once(battery(R, B)), Battery), findall(T, once(free_at(R, T)), FreeAt)
"""


def states(world: World, solve: Solve) -> dict[str, PresentState]:
    """Of each robot of which anything was told."""
    found = {}
    for answer in solve(world, _STATE):
        told = [
            next(iter(answer[name]), None) for name in ("Absence", "Place", "Battery", "FreeAt")
        ]
        if any(value is not None for value in told):
            absence, place, battery, free_at = told
            found[answer["R"]] = PresentState(
                absence, None if place is None else str(place), battery, _time(world, free_at)
            )
    return found


def _time(world: World, told: Any) -> float | None:
    try:
        return seconds_of(told, zone=world.zone)
    except InputError:
        return None


def prospects(
    world: World, solve: Solve, found: Reviewed, shown: FleetTables
) -> dict[str, ProcessProspects]:
    """For each process that is shown. Whoever is busy just now is judged as if free."""
    team, history = Team(world, solve), found.history
    last = np.full(len(history.robots), np.nan)
    np.fmax.at(last, history.robot, history.end)
    now = found.review.until or 0
    idle = {
        robot: float(at)
        for robot, at in zip(history.robots, last, strict=True)
        if at < now - LONG_IDLE
    }
    robots, by_process = {robot.name for robot in shown.robots}, {}
    for process in (of.name for of in shown.processes):
        answers = solve(world, "ineligible(R, P, Why)", P=process)
        obstacles = {a["R"]: _LASTING[a["Why"]] for a in reversed(answers) if a["Why"] in _LASTING}
        obstacles |= dict.fromkeys(found.retired, "retired")
        barred = {*obstacles, *(a["R"] for a in answers if a["Why"] in _OUT_OF_SERVICE)}
        each = {
            c.robot: Prospect(
                c.score, c.chance, c.interval, c.attempts, c.failures, obstacles.get(c.robot)
            )
            for c in candidates(team, process, team.merits(process), range(len(team.robots)))
        }
        choices = (BestChoice(r, of, idle.get(r)) for r, of in each.items() if r not in barred)
        listed = {robot: of for robot, of in each.items() if robot in robots}
        by_process[process] = ProcessProspects(listed, max(choices, key=_preference, default=None))
    return by_process


def _preference(choice: BestChoice) -> tuple[bool, bool, float, int]:
    """A robot that is at work and has done the process comes before any that is only a hope."""
    attempts = choice.prospect.attempts
    return attempts > 0, choice.idle_since is None, round(choice.prospect.score, 12), attempts
