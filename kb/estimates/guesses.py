"""The oracle's guesses as probabilities, and the reports behind each: what `likely/1` rests on."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import CrewlogWarning, LimitError
from ...mdrs.signature import cells, unbound
from ..storage.world import World
from .fibers import numbered, own_partner

MOST_LEFT_OUT = 0.001
"""The probabilities of the atoms that one call leaves out add up to no more than this."""
MOST_CELLS = 1_000_000

Constants = tuple[str, ...]


class LikelyAtoms(NamedTuple):
    atoms: list[tuple[Constants, float]]
    """Each with the probability that it holds, likeliest first. A reported one has 1."""
    left_out: float
    """The sum of the other atoms' probabilities, which bounds the error of leaving them out."""


def likely_atoms(world: World, relation: str, constants: Sequence[str | None]) -> LikelyAtoms:
    """The atoms with these constants, where None stands for any. An unknown constant has none.

    Raises:
        LimitError: There are over `MOST_CELLS` such atoms.
    """
    pattern = numbered(world, relation, constants)
    if pattern is None or 0 in (structure := world.oracle[relation]).shape:
        return LikelyAtoms([], 0.0)
    if math.prod(structure.shape[mode] for mode in unbound(pattern)) > MOST_CELLS:
        raise LimitError(
            f"over {MOST_CELLS:,} atoms of {structure.signature} fit; bind another argument"
        )
    indices, chances = cells(pattern, structure.shape), structure.probabilities(pattern)
    if not structure.is_calibrated and (chances < 1).any():
        warnings.warn(
            f"the guesses of {relation} are not calibrated: that takes a fit by the default "
            "method, on at least 12 different atoms",
            CrewlogWarning,
            stacklevel=1,
        )
    chances[own_partner(relation, indices)] = 0
    rising = np.argsort(-chances, kind="stable")[::-1]
    most = MOST_LEFT_OUT if None in pattern else 0
    pruned = int(chances[rising].cumsum().searchsorted(most, "right"))
    kept = rising[pruned:][::-1]
    atoms = (spelled_constants(world, relation, index) for index in indices[kept].tolist())
    return LikelyAtoms(
        list(zip(atoms, chances[kept].tolist(), strict=True)), float(chances[rising[:pruned]].sum())
    )


def raised_by(
    world: World, relation: str, constants: Sequence[str], most: int = 3
) -> list[tuple[str, Constants]]:
    """The reported atoms that raise a guess most, each with its relation."""
    index = numbered(world, relation, constants)
    if index is None:
        return []
    found = world.oracle[relation].supporters(tuple(n for n in index if n is not None))
    return [
        (each.relation, spelled_constants(world, each.relation, each.atom)) for each in found[:most]
    ]


def spelled_constants(world: World, relation: str, index: Sequence[int]) -> Constants:
    """The names of an atom's constants, from their numbers."""
    sorts = world.signatures[relation]
    return tuple([world.names[sort][n] for sort, n in zip(sorts, index, strict=True)])
