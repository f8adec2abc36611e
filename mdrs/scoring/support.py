"""The reported atoms that raise a guess, each by the strength that the guess would lose without it.

The loss is exact for the counts of margins. For a decomposition it is that of one step of
expectation-maximisation: each factor entry loses the atom's share in it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..signature import Floats, Index, Indices, bind
from ..tensors.counts import COUNT, WEIGHT, Counts
from ..tensors.decomposition import Decomposition
from ..tensors.factor import TINY
from .features import MarginCounts, weighted
from .model import Model
from .strengths import Strengths

_MOST_ATOMS = 4000
"""Of the atoms that share a constant with the guess, those that share the most are looked at."""

_Gains = Iterator[tuple[Counts, Indices, Floats]]


class Supporter(NamedTuple):
    relation: str
    atom: Index
    gain: float


def supporters(counts: Counts, strengths: Strengths, model: Model, guess: Index) -> list[Supporter]:
    """See `Structure.supporters`."""
    parts = [
        part
        for feature, weights in strengths.direct_weights()
        if isinstance(feature, MarginCounts)
        for part in _through_margin(feature, weights, guess)
    ]
    for weight, decomposition in model.decompositions:
        parts += _through_factors(counts, decomposition, weight, guess) if weight else ()
    gains: Counter[tuple[str, Index]] = Counter()
    for relation, atoms, amounts in parts:
        keys = ((relation.signature.name, tuple(atom)) for atom in atoms.tolist())
        gains.update(dict(zip(keys, amounts.tolist(), strict=True)))
    return [Supporter(*key, gain) for key, gain in gains.most_common() if gain > 0]


def _through_margin(feature: MarginCounts, weights: Floats, guess: Index) -> _Gains:
    constants = [guess[mode] for mode in feature.modes]
    entry = feature.margin.tensor.at(np.array([constants], np.int32), np.asarray)
    for counts, modes in feature.margin.projections:
        bound = dict(zip(modes, constants, strict=True))
        atoms, reports = _reported(counts, tuple(map(bound.get, range(counts.signature.arity))))
        without = (entry - np.column_stack([np.ones(len(atoms)), reports])).clip(min=0)
        yield counts, atoms, weighted(weights, feature.values(entry.T) - feature.values(without.T))


def _through_factors(counts: Counts, model: Decomposition, weight: float, guess: Index) -> _Gains:
    def shares(atoms: Indices) -> Floats:
        """Shape (atoms, members, rank): each component's part in each atom's entry."""
        products = model.products(atoms) + TINY
        return np.asarray(products / products.sum(axis=2, keepdims=True))

    of_guess = shares(np.array([guess]))[0]
    for mode in model.modes:
        atoms, reports = _reported(counts, bind((None,) * len(guess), mode, guess[mode]))
        nearest = np.argsort((atoms != guess).sum(axis=1), kind="stable")[:_MOST_ATOMS]
        expected = shares(atoms[nearest]) * np.log1p(reports[nearest])[:, None, None]
        expected /= expected.sum(axis=0) + 0.01
        yield counts, atoms[nearest], weight * (expected * of_guess).sum(axis=2).mean(axis=1)


def _reported(counts: Counts, pattern: tuple[int | None, ...]) -> tuple[Indices, Floats]:
    """The atoms of a slice that still have reports, and the weight of those."""
    atoms, values = counts.tensor.slice(pattern)
    return atoms[values[:, COUNT] > 0], values[values[:, COUNT] > 0, WEIGHT]
