"""The questions about one robot or one process: `success`, `duration`, `who` and `why_not`."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...errors import InputError, QueryError
from ...records.names import Names
from ...records.times import Time, seconds_of
from ..estimates.asking import asked_context
from ..estimates.predicates import NO_OUTCOMES, checked_quantile
from ..estimates.team_estimates import TeamEstimates
from ..query.logic import Solve
from ..storage.world import World
from .eligibility import work_context
from .explanation import Explainer, Explanation, Prove
from .ranking import Question, Ranking, rank_robots
from .team import Pairing, Team

MAX_EXPLAINED = 100
"""How many of a ranking's robots get their reasons. `why_not` gives those of any."""

Given = Mapping[str, object]
"""Context, as a user gives it."""
Partner = str | tuple[str, str]
"""`"ugv1:exploring"` or `("ugv1", "exploring")`. A robot alone does the process asked about."""


def success(
    world: World, solve: Solve, robot: str, process: str, time: Time | None, given: Given
) -> float:
    """The probability that a robot's attempt at a process succeeds."""
    record, index, column = _pair(world, solve, robot, process)
    if not record.has_outcomes:
        raise QueryError(f"{NO_OUTCOMES}; who ranks by experience instead")
    moment = None if time is None else seconds_of(time, zone=world.zone)
    return float(record.steps(column, asked_context(world, given), moment).now.mean[index, 0])


def duration(
    world: World, solve: Solve, robot: str, process: str, quantile: float, given: Given
) -> float:
    """The seconds within which a share of a robot's attempts at a process end, if they succeed."""
    record, index, column = _pair(world, solve, robot, process)
    asked = np.array([column]), [asked_context(world, given)], checked_quantile(quantile)
    seconds = float(record.durations(*asked)[0][0, index])
    if math.isnan(seconds):
        raise QueryError(f"no execution of {process} has a duration")
    return seconds


def _pair(world: World, solve: Solve, robot: str, process: str) -> tuple[TeamEstimates, int, int]:
    """The record, with a robot's index and a process's column. Prolog is asked only if need be."""
    record = TeamEstimates.of(world)
    index, column = record.robot_index(robot), record.column(process)
    if min(index, column) < 0:
        team = Team(world, solve)
        index, column = record.robot_index(team.robot(robot)), record.column(team.process(process))
    return record, index, column


def who(team: Team, asked: Question, prove: Prove | None) -> Ranking:
    """The eligible robots, best first. With `prove`, each has its reasons."""
    ranking = rank_robots(team, asked)
    if prove:
        explainer, record = Explainer(team, prove), team.record
        rows = [record.row(one.robot) for one in ranking[:MAX_EXPLAINED]]
        explainer.look_up(rows, record.column(asked.process))
        ranking[:MAX_EXPLAINED] = (
            one._replace(why=explainer.reasons(one, asked)) for one in ranking[:MAX_EXPLAINED]
        )
    return ranking


def why_not(team: Team, robot: str, asked: Question, prove: Prove) -> Explanation:
    """Where one robot stands in the answer to a question, and why."""
    return Explainer(team, prove).standing(team.robot(robot), asked)


def question(
    team: Team,
    process: str,
    with_: Partner | None,
    before: Partner | None,
    after: Partner | None,
    at: str | None,
    given: Given | None,
) -> Question:
    """What was asked, in the KB's spelling. The place is context too."""
    process, place = team.process(process), None if at is None else team.travel.place(at)
    context = ({"place": place} if place else {}) | work_context(team.world, given or {})
    if place:
        team.note_place(context)
    asked = {"with": with_, "before": before, "after": after}
    partners = [(timing, partner) for timing, partner in asked.items() if partner is not None]
    if not partners:
        return Question(process, place, None, context)
    if len(partners) > 1:
        raise InputError("ask for one partner at a time: with, before or after")
    [(timing, partner)] = partners
    robot, work = _parted(partner, team.robots, process) if isinstance(partner, str) else partner
    return Question(process, place, Pairing(timing, team.robot(robot), team.process(work)), context)


def _parted(partner: str, robots: Names, process: str) -> tuple[str, str]:
    """`ROBOT:PROCESS` or `ROBOT`, where either name may hold a colon of its own."""
    colons = [at for at, mark in enumerate(partner) if mark == ":"]
    if not colons or partner in robots:
        return partner, process
    at = max(colons, key=lambda at: partner[:at].strip() in robots)
    return partner[:at].strip(), partner[at + 1 :].strip()
