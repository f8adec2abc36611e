"""The ensembles that a fit tries, and how large they can afford to be."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .counts import WEIGHT, Counts
from .decomposition import Decomposition
from .factor import Factor
from .poisson import Random, fit_poisson
from .signature import Indices, Signature
from .tensor import SparseTensor

RANKS = (8, 48, 256)
SIDE_RANK = 64
"""Of the rungs that mirror the tensor or leave a mode out."""
MEMBERS = 24
WORK = 2e9
"""Multiplications in one sweep over all the final ensembles of an oracle."""
STORAGE = 8e6
"""Factor entries above the floor, over all the ensembles of an oracle."""


class Rung(NamedTuple):
    rank: int
    members: int = 1
    mirrored: bool = False
    """Whether modes of one sort are made to share their factors."""
    without: int | None = None
    """A mode that is summed out first, and on which the result does not depend."""

    @property
    def is_plain(self) -> bool:
        return not self.mirrored and self.without is None

    def fit(self, counts: Counts, seed: int) -> Decomposition:
        tensor, signature = counts.tensor, counts.signature
        if self.without is not None:
            tensor = SparseTensor.summing(np.delete(tensor.indices, self.without, 1), tensor.values)
        # Guesses are about new atoms, so an atom's tenth report says less than its first.
        indices, amounts = tensor.indices, np.log1p(tensor.values[:, WEIGHT]) + 0.1
        if self.mirrored:
            indices = np.vstack([indices[:, turn] for turn in signature.turns])
            amounts = np.tile(amounts, len(signature.turns))
        factors = list(fit_poisson(indices, amounts, Random(self.rank, self.members, seed)).factors)
        if self.without is not None:
            factors.insert(self.without, Factor.ones(self.members, self.rank))
        return Decomposition(factors)


def ladder(atoms: Indices, signature: Signature, share: float, rank: int | None) -> list[Rung]:
    """The rungs for a relation with this share of the budgets. A given rank is the only one."""
    sizes = [int(np.count_nonzero(np.bincount(column))) for column in atoms.T]
    wanted = list(_wanted(len(atoms), sizes, signature, rank))
    rungs: list[Rung] = []
    for rung in wanted:
        copies = len(signature.turns) if rung.mirrored else 1
        cells, entries = atoms.size * copies, sum(sizes) * copies * rung.rank
        affordable = min(WORK / (cells * rung.rank + 2 * entries), STORAGE / min(cells, entries))
        members = min(MEMBERS, len(atoms) // 80 + 4, int(affordable * share / len(wanted)))
        if members >= 2 or not rungs:
            rungs.append(rung._replace(members=max(1, members)))
    return rungs


def _wanted(atoms: int, sizes: list[int], signature: Signature, rank: int | None) -> Iterator[Rung]:
    def useful(sizes: list[int]) -> int:
        """A component needs a few atoms, and one for each fiber would fit anything."""
        return max(1, min(atoms // 6, math.prod(sizes) // max(sizes)))

    ranks = [rank] if rank else [r for r in RANKS if r <= useful(sizes)] or [useful(sizes)]
    yield from map(Rung, ranks)
    if len(signature.turns) > 1:
        yield Rung(rank or min(SIDE_RANK, useful(sizes)), mirrored=True)
    if signature.arity > 2 and atoms >= 3 * SIDE_RANK:
        for mode in range(signature.arity):
            others = sizes[:mode] + sizes[mode + 1 :]
            yield Rung(rank or min(SIDE_RANK, useful(others)), without=mode)
