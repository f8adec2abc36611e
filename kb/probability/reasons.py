"""What a count, a score or a chance rests on, as a step of a proof of `why/2`."""

from __future__ import annotations

from typing import Any

from ...prolog.terms import Term
from ..dispatch.influences import Influences
from ..estimates.asking import asked_context
from ..estimates.oracle_predicates import reported, supporting_reports
from ..estimates.team_estimates import TeamEstimates
from ..query.predicate import Rows, predicate
from ..storage.world import World

_MOST_KIN = 3


@predicate("+_", "_")
def estimate_step(world: World, goal: Term, _step: object) -> Rows:
    # The goal is an answer of count/2, score/2, success/3 or success/4.
    if goal.name == "success":
        robot, process, *context, _ = goal.args
        own = _outcomes(world, robot, process)
        steps = [*(own or _of_kin(world, robot, process)), *_moves(world, robot, process, *context)]
    else:
        own = reported(world, goal.args[:1])
        steps = own or (supporting_reports(world, goal.args[0]) if goal.name == "score" else [])
    is_scored = own or goal.name == "count"
    return [(goal, Term("scored" if is_scored else "predicted", (goal, steps)))]


def _outcomes(world: World, robot: str, process: str) -> list[Term]:
    return reported(world, [Term(f"{kind}_process", (robot, process)) for kind in ("succ", "fail")])


def _of_kin(world: World, robot: str, process: str) -> list[Term]:
    """The outcomes of the robots that a chance leans on where the robot itself has none."""
    record, robots = TeamEstimates.of(world), world.names["robot"]
    kin = record.kin(record.robot_index(robot), record.column(process))[:_MOST_KIN]
    return [step for other, _ in kin for step in _outcomes(world, robots[other], process)]


def _moves(world: World, robot: str, process: str, context: Any = ()) -> list[Term]:
    """What moved the chance from the robot's overall record, in the words of `who --why`."""
    given = dict(pair.args for pair in context)
    if "time" in given:  # The reasons are those of today.
        return []
    influences = Influences(world, process, asked_context(world, given))
    return [Term("reason", (text,)) for text in influences.on(robot)]
