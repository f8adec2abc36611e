"""Which robot the oracle expects to prepare the way for another."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np

from ...planning.missions.formulas import Formula
from ...planning.missions.model import Action
from ..estimates.fibers import numbered, ranked_shares
from ..estimates.team_estimates import TeamEstimates
from ..storage.world import World

_RELATION = "handover"


def helper_shares(world: World, actions: Sequence[Action], goal: Formula) -> dict[int, float]:
    """By action, its robot's share in the fiber `handover(_, Process, Next, NextProcess)`.

    `Next` is the likely robot of the step that follows. A helper prepares for work that it has
    never done or may not do, at a step of which some handover was reported. Others have no share.
    """
    record, fiber = TeamEstimates.of(world), cache(partial(_fiber, world))

    @cache
    def experienced(process: str) -> set[str]:
        rows = np.flatnonzero(record.executions[:-1, record.column(process)])
        return {world.names["robot"][row] for row in rows.tolist()}

    shares: dict[int, float] = {}
    formulas, seen = [goal] if len(world.oracle[_RELATION].counts.tensor) else [], {goal}
    for formula in formulas:
        formulas += [part for part in formula.parts if part not in seen]
        seen.update(formula.parts)
        for step, following in pairwise(formula.parts if formula.kind == "all" else ()):
            helped = actions[_quickest(following)]
            doers = {actions[number].robot for number in following.first} & experienced(
                helped.process
            )
            for number in [number for number in step.first if actions[number].robot not in doers]:
                robot, process, *_ = actions[number]
                if (
                    share := fiber(process, helped.robot, helped.process).get(str(robot))
                ) is not None:
                    shares[number] = max(share, shares.get(number, 0))
    return shares


def _quickest(formula: Formula) -> int:
    """The action that its quickest proof begins with."""
    while parts := formula.parts:
        formula = parts[0] if formula.kind == "all" else min(parts, key=lambda part: part.cost)
    return next(iter(formula.first))


def _fiber(world: World, process: str, robot: str | None, next_process: str) -> dict[str, float]:
    pattern = numbered(world, _RELATION, (None, process, robot, next_process))
    if robot is None or pattern is None:
        return {}
    reported, _ = world.oracle[_RELATION].counts.tensor.slice((None, pattern[1], None, pattern[3]))
    return dict(ranked_shares(world, _RELATION, pattern)) if len(reported) else {}
