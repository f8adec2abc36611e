"""`plan`: from a goal's ground program to its plan."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real

from ...errors import InputError, QueryError
from ...planning.missions.formulas import FALSE, Formula
from ...planning.missions.model import MissionModel, Situation
from ...planning.missions.plan import MissionPlan
from ...planning.missions.search import StateGraph
from ...records.times import Time, seconds_of
from ..dispatch.team import Team
from ..probability.grounding import Grounding, ground
from ..query.logic import DEFAULT_SECONDS, Logic, Solve
from ..storage.world import World
from .actions import available_actions
from .helpers import helper_shares
from .obstacles import hindrance, steps_with_nobody

MAX_TRIES = 100


def plan_goal(
    logic: Logic,
    world: World,
    goal: str,
    parameters: Mapping[str, object],
    deadline: float | None,
    tries: int,
    now: Time | None,
    after: Sequence[bool | str],
) -> MissionPlan:
    """See `KnowledgeBase.plan`."""
    grounding = ground(logic, world, goal, None, parameters, DEFAULT_SECONDS, any_answer=True)
    return plan_mission(world, logic.solve, goal, grounding, deadline, tries, now, after)


def plan_mission(
    world: World,
    solve: Solve,
    goal: str,
    grounding: Grounding,
    deadline: float | None = None,
    tries: int = 3,
    now: Time | None = None,
    after: Sequence[bool | str] = (),
) -> MissionPlan:
    """The plan for a ground program that has one answer."""
    if not isinstance(tries, Integral) or not 1 <= tries <= MAX_TRIES:
        raise InputError(f"tries is a whole number from 1 to {MAX_TRIES}, not {tries!r}")
    if deadline is not None and not (isinstance(deadline, Real) and 0 <= deadline < math.inf):
        raise InputError(f"deadline is a number of seconds from now, not {deadline!r}")
    time = None if now is None else seconds_of(now, zone=world.zone)
    team = Team(world, solve, now=time)
    literals, actions, jobs, untimed = available_actions(team, grounding, tries, time)
    if untimed and deadline is not None:
        raise InputError(f"a deadline needs durations, and no log times {', '.join(untimed)}")

    hindrances = {n: why for n, action in enumerate(actions) if (why := hindrance(team, action))}
    # That has asked for each robot's position and speed, so later trips need no more of the KB.
    model = MissionModel(actions, jobs, lambda robot, at, to: team.travel.trip(robot, to, at))
    leaves = dict(zip(literals, model.formulas.actions, strict=True))
    for literal, failure in zip(literals, model.formulas.failures, strict=True):
        leaves.setdefault(-literal, failure)
    formula = model.formulas.unfold(grounding.rules, leaves, grounding.answers[0].atom)
    start = _given_evidence(model, Situation(formula), grounding, leaves)
    possible = start.goal
    for number in hindrances:
        possible = model.formulas.settle(possible, number, False)
    robots = {action.robot for action in actions}
    waits = zip(team.robots, team.waits.tolist(), strict=True)
    busy = tuple([(robot, wait) for robot, wait in waits if wait and robot in robots])
    start = start._replace(goal=possible, waits=busy)
    model.preference = helper_shares(world, actions, start.goal)

    obstacles = []
    if possible is FALSE:
        obstacles = [*steps_with_nobody(team, grounding.unstaffed, actions, hindrances)]
        obstacles = obstacles or ["The rules give no proof of it, whatever succeeds."]
    plan = MissionPlan(StateGraph(model, start, deadline), start, goal, obstacles, not untimed)
    for outcome in after if isinstance(after, list | tuple) else [after]:
        plan = plan.after(outcome)
    return plan


def _given_evidence(
    model: MissionModel, start: Situation, grounding: Grounding, leaves: Mapping[int, Formula]
) -> Situation:
    """Evidence of a fact or an attempt counts as its outcome. Of a failed attempt, as one try."""
    for literal, cited in grounding.evidence:
        evidence = model.formulas.unfold(grounding.rules, leaves, literal)
        for part in evidence.parts if evidence.kind == "all" else [evidence]:
            if part.kind in ("success", "failure"):
                [number] = part.first
                start = model.observed(start, number, part.kind == "success")
            elif part is FALSE:
                raise QueryError(f"{cited}: the evidence cannot hold")
            elif model.related(part) & start.goal.mask:
                raise QueryError(
                    f"{cited}: a plan takes evidence only of single facts and attempts"
                )
    return start
