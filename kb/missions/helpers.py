"""Which robot the oracle expects to prepare the way for another."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ...planning.missions.formulas import Formula
from ...planning.missions.model import Action
from ..estimates.fibers import numbered, ranked_shares
from ..storage.world import World

_RELATION = "handover"


def helper_shares(world: World, actions: Sequence[Action], goal: Formula) -> dict[int, float]:
    """By action, its robot's share in the fiber `handover(_, Process, Next, NextProcess)`.

    `Next` is the likely robot of the step that follows. Only steps of which some handover was
    reported have shares.
    """
    shares: dict[int, float] = {}
    fibers: dict[tuple[object, ...], dict[str, float]] = {}
    formulas, seen = [goal] if len(world.oracle[_RELATION].counts.tensor) else [], {goal}
    for formula in formulas:
        formulas += [part for part in formula.parts if part not in seen]
        seen.update(formula.parts)
        for step, following in pairwise(formula.parts if formula.kind == "all" else ()):
            helped = actions[_quickest(following)]
            for number in step.first:
                key = actions[number].process, helped.robot, helped.process
                if key not in fibers:
                    fibers[key] = _fiber(world, *key)
                if (share := fibers[key].get(str(actions[number].robot))) is not None:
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
