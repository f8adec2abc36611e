"""Lets what other sites have logged weigh the oracle's guesses, at each refit."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...mdrs.signature import Floats
from ...mdrs.tensors.decomposition import Decomposition
from ..storage.parts import Fit, Part, SharedFactors
from ..storage.world import World
from .shared_tallies import shared_tallies

FLOOR = 0.02
"""Added to what other sites expect of every atom, so that their silence rules nothing out."""
HEADROOM = 8
"""How many times more a guess may be worth with other sites behind it."""


def with_shared_factors(world: World) -> Iterator[Part]:
    """The oracle to store in place of the one just fitted, if other sites have added to it."""
    fit = world.part(Fit)
    outside = {part.name: [_decomposition(world, part)] for part in world.parts(SharedFactors)}
    if (ratios := _pair_ratios(world)) is not None:
        outside.setdefault("handover", [_on_pair(ratios, first) for first in (True, False)])
    outside = {
        name: of for name, of in outside.items() if world.oracle[name].model.method == "poisson"
    }
    if fit and outside:
        for relation, decompositions in outside.items():
            structure = world.oracle[relation]
            structure.model = replace(
                structure.model,
                largest_guess=structure.model.largest_guess * HEADROOM,
                bias=structure.model.bias - math.log(HEADROOM),
            )
            for decomposition in decompositions:
                structure.lean_on(decomposition)
        oracle, arrays = world.oracle.save()
        yield replace(fit, oracle=oracle, arrays=arrays)


def _pair_ratios(world: World) -> Floats | None:
    """By robot and process: its executions at all sites, over what this site's would predict.

    None unless the KB has both tallies and hand-overs.
    """
    elsewhere, table = shared_tallies(world), world.executions
    if elsewhere is None or not len(world.oracle["handover"].counts.tensor):
        return None
    others = (elsewhere.wins + elsewhere.losses + elsewhere.unmarked)[: len(world.names["robot"])]
    own = np.zeros(others.shape)
    np.add.at(own, (table["robot"], table["process"]), 1)
    predicted = own * (1 + others.sum() / max(own.sum(), 1))
    return np.asarray((own + others + 1) / (predicted + 1))


def _on_pair(ratios: Floats, first: bool) -> Decomposition:
    """A tensor of hand-overs whose entry is the ratio of the first pair in it, or of the second."""
    (robots, processes), least = ratios.shape, ratios.min()
    excess = ratios - least  # The least is a flat component, which also serves for new names.
    pair = [excess, np.eye(processes)] if processes <= robots else [np.eye(robots), excess.T]
    pair = [np.column_stack([matrix, np.full(len(matrix), least**0.5)]) for matrix in pair]
    flat = [np.ones_like(matrix) for matrix in pair]
    return Decomposition.of(pair + flat if first else flat + pair)


def _decomposition(world: World, part: SharedFactors) -> Decomposition:
    """Other sites' components, over this site's constants, and a flat one."""
    matrices = []
    for mode, sort in enumerate(world.signatures[part.name]):
        theirs, names = np.exp2(part.arrays[str(mode)].astype(float)), world.names[sort]
        rows = {key: row for row, key in enumerate(part.names[sort])}
        theirs = np.vstack([theirs, theirs.min(0)])
        own = theirs[[*(rows.get(names.key(name), -1) for name in names), -1]]
        matrices.append(np.column_stack([own, np.ones(len(own))]))
    matrices[0] *= np.append(np.exp2(part.arrays["masses"].astype(float)), FLOOR)
    return Decomposition.of(matrices)
