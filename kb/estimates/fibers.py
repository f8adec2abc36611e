"""A fiber by the names of its constants, without a word to Prolog."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError
from ...mdrs.signature import Floats, Pattern, cells
from ...records.relations import SYMMETRIC
from ..storage.world import World


def numbered(world: World, relation: str, constants: Sequence[object]) -> Pattern | None:
    """The number of each constant, keeping each None. None if that is no slice of a relation."""
    sorts = world.signatures.get(relation)
    if sorts is None or len(sorts) != len(constants):
        return None
    pairs = zip(sorts, constants, strict=True)
    pattern = tuple([None if c is None else world.names[sort].find(str(c)) for sort, c in pairs])
    return pattern if pattern.count(None) == constants.count(None) else None


def own_partner(relation: str, atoms: ArrayLike) -> NDArray[np.bool_]:
    """Whether an atom, or each of many, would make a robot its own partner, which none can be."""
    atoms = np.asarray(atoms)
    if relation not in SYMMETRIC:
        return np.zeros(atoms.shape[:-1], bool)
    return np.asarray(atoms[..., 0] == atoms[..., 2])


def ranked_shares(
    world: World, relation: str, pattern: Pattern, robot_weights: Floats | None = None
) -> list[tuple[str, float]]:
    """Each constant that could stand in place of the one None, with its share, best first.

    Raises:
        InputError: There are weights for the robots' scores, and the None is no robot.
    """
    structure = world.oracle[relation]
    sort, scores = structure.signature.sorts[pattern.index(None)], structure.fiber(pattern)
    if robot_weights is not None:
        if sort != "robot":
            raise InputError(f"a time or a context tells which robot, not which {sort}")
        scores = scores * robot_weights
    order = np.argsort(-scores, kind="stable")
    if relation in SYMMETRIC:
        order = order[~own_partner(relation, cells(pattern, structure.shape))[order]]
    scores = scores[order]
    shares = scores / scores.sum() if scores.any() else np.ones(len(order)) / len(order)
    names = world.names[sort].spellings
    return list(zip(map(names.__getitem__, order.tolist()), shares.tolist(), strict=True))
