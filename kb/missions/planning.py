"""`plan`: from a goal's ground program to its plan."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from ...errors import CrewlogWarning, InputError, QueryError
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
from .obstacles import hindrance, steps_with_nobody, without_unknown_names
from .support import helper_shares

MAX_TRIES = 100

Outcomes = Sequence[bool | str | tuple[bool | str, float]]
"""Of the attempts so far, each of which may come with the seconds that it took."""


def plan_goal(
    logic: Logic, world: World, goal: str, parameters: Mapping[str, object], *settings: Any
) -> MissionPlan:
    """See `KnowledgeBase.plan`. The settings are those of `plan_mission`."""
    if not isinstance(goal, str):
        raise InputError(f"a goal is Prolog text, not {goal!r}")
    grounding = ground(logic, world, goal, None, parameters, DEFAULT_SECONDS, any_answer=True)
    return plan_mission(world, logic.solve, goal, grounding, *settings)


def plan_mission(
    world: World,
    solve: Solve,
    goal: str,
    grounding: Grounding,
    deadline: float | None = None,
    tries: int = 3,
    now: Time | None = None,
    after: Outcomes = (),
) -> MissionPlan:
    """The plan for a ground program that has one answer."""
    if not isinstance(tries, Integral) or not 1 <= tries <= MAX_TRIES:
        raise InputError(f"tries is a whole number from 1 to {MAX_TRIES}, not {tries!r}")
    if deadline is not None and not (isinstance(deadline, Real) and 0 <= deadline < math.inf):
        raise InputError(f"deadline is a number of seconds from now, not {deadline!r}")
    time = None if now is None else seconds_of(now, zone=world.zone)
    team = Team(world, solve, now=time)
    grounding, unknown = without_unknown_names(team, grounding)
    by_literal, jobs, untimed = available_actions(team, grounding, tries, time)
    literals, actions = list(by_literal), list(by_literal.values())
    if untimed and deadline is not None:
        raise InputError(f"a deadline needs durations, and no log times {', '.join(untimed)}")

    hindrances = {n: why for n, action in enumerate(actions) if (why := hindrance(team, action))}
    # That has asked for each robot's position and speed, so later trips need no more of the KB.
    model = MissionModel(actions, jobs, lambda robot, at, to: team.travel.trip(robot, to, at))
    start = _start(team, model, grounding, literals, hindrances)
    model.preference = helper_shares(world, actions, start.goal)

    obstacles = []
    if start.goal is FALSE:
        obstacles = [*unknown, *steps_with_nobody(team, grounding.unstaffed, actions, hindrances)]
        obstacles = obstacles or ["The rules give no proof of it, whatever succeeds."]
    else:
        for line in unknown:
            warnings.warn(line, CrewlogWarning, stacklevel=1)
    plan = MissionPlan(StateGraph(model, start, deadline), start, goal, obstacles, not untimed)
    steps: Sequence[Any] = after if isinstance(after, list | tuple) else [after]
    for step in steps:
        is_timed = isinstance(step, list | tuple) and len(step) == 2
        plan = plan.after(*step) if is_timed else plan.after(step)
    return plan


def _start(
    team: Team,
    model: MissionModel,
    grounding: Grounding,
    literals: Sequence[int],
    impossible: Iterable[int],
) -> Situation:
    """What is to be done, given the evidence and without some actions, and who is still at work."""
    leaves = dict(zip(literals, model.formulas.actions, strict=True))
    for literal, failure in zip(literals, model.formulas.failures, strict=True):
        leaves.setdefault(-literal, failure)
    goal = model.formulas.unfold(grounding.rules, leaves, grounding.answers[0].atom)
    start = _given_evidence(model, Situation(goal), grounding, leaves)
    for number in impossible:
        start = start._replace(goal=model.formulas.settle(start.goal, number, False))
    robots = {action.robot for action in model.actions}
    waits = zip(team.robots, team.waits.tolist(), strict=True)
    return start._replace(waits=tuple([(r, wait) for r, wait in waits if wait and r in robots]))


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
