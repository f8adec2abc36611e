"""The ensembles that a fit tries, from coarse to fine, and how large they can afford to be."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .counts import WEIGHT, Counts
from .decomposition import Decomposition
from .poisson import Random, fit_poisson
from .signature import Indices, Signature

RANKS = (8, 32, 128, 512)
MIRRORED_RANK = 64
MEMBERS = 32
WORK = 2e9
"""Multiplications in one sweep over all the final ensembles of an oracle."""
STORAGE = 6e6
"""Factor entries above the floor, over all the ensembles of an oracle."""


class Rung(NamedTuple):
    rank: int
    members: int
    mirrored: bool = False
    """Whether modes of one sort are made to share their factors."""

    def fit(self, counts: Counts, seed: int) -> Decomposition:
        # Guesses are about new atoms, so an atom's tenth report says less than its first.
        indices, amounts = counts.tensor.indices, np.log1p(counts.tensor.values[:, WEIGHT]) + 0.1
        if self.mirrored:
            turns = counts.signature.turns
            indices = np.vstack([indices[:, turn] for turn in turns])
            amounts = np.tile(amounts, len(turns))
        return fit_poisson(indices, amounts, Random(self.rank, self.members, seed))


def ladder(atoms: Indices, signature: Signature, share: float, rank: int | None) -> list[Rung]:
    """The rungs for a relation with this share of the budgets. A given rank is the only one."""
    sizes = sorted(int(np.count_nonzero(np.bincount(column))) for column in atoms.T)
    useful = max(1, min(len(atoms) // 6, int(np.prod(sizes[:-1], dtype=float).clip(max=1e6))))
    ranks = [r for r in RANKS if r <= useful] or [useful]
    wanted = [(r, 1) for r in ([rank] if rank else ranks)]
    if (turns := len(signature.turns)) > 1:
        wanted.append((rank or min(MIRRORED_RANK, useful), turns))

    rungs: list[Rung] = []
    for columns, copies in wanted:
        cells, entries = atoms.size * copies, sum(sizes) * copies * columns
        affordable = min(WORK / (cells * columns + 2 * entries), STORAGE / min(cells, entries))
        members = min(MEMBERS, len(atoms) // 20 + 4, int(affordable * share / len(wanted)))
        if members >= 2 or not rungs:
            rungs.append(Rung(columns, max(1, members), copies > 1))
    return rungs
