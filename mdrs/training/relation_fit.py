"""The default method on one relation: try models on held-out reports, then fit all the reports."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise, permutations
from typing import NamedTuple

import numpy as np

from ..scoring.completion import Smoothing
from ..scoring.feature_sets import count_features
from ..scoring.features import Feature
from ..scoring.model import Model, Network
from ..signature import Floats, Indices
from ..tensors.counts import COUNT, WEIGHT, Counts
from ..tensors.decomposition import Decomposition
from ..tensors.similarity import NeighbourGraph
from ..tensors.table import LogTable
from ..tensors.tensor import SparseTensor
from .budget import Budget
from .calibration import Unreported, calibrate
from .ensembles import Ensemble, plan_ensembles
from .history import History
from .negative_samples import Queries, queries, sample
from .selection import select

FEWEST_ATOMS = 12
"""With fewer, nothing can be held out, and the features keep their default weights."""
_ENOUGH_NEW = 500
"""No more reports are held out once so many new atoms have been."""
_FEWEST_SAMPLED = 1000
"""Unreported atoms, on which the probabilities are calibrated."""
_SPARSE_EFFORT = 3
"""How many times more queries and folds a sparse relation gets, for its network to learn from."""
_SPARSE_CONSTANTS = 200
_SPARSE_SIZE = 1_000_000
"""A relation is *sparse* if no other informs it and a sort has more constants than the first.

It then gets neighbours' counts and a network. Their cost is its atoms times its arity squared,
which must be at most the second.
"""
_DENSE_ATOMS = 20_000
"""Any other relation that none informs gets more sweeps and folds, up to so many atoms."""
_TABLE_CELLS_PER_ATOM = 200
_TABLE_CELLS = 2**20
"""A decomposition is written out in full if it has at most so many cells, and so many an atom."""


class _Fold(NamedTuple):
    """A part of the reports to learn from, the others, and a sample of those to ask about."""

    learned: Counts
    others: list[Counts]
    held_out: SparseTensor
    asked: tuple[Indices, Floats]
    rng: np.random.Generator


class RelationFit:
    """The fit of one relation, within its share of the budget."""

    def __init__(
        self,
        history: History,
        others: Sequence[History],
        shape: Sequence[int],
        budget: Budget,
        seed: int,
    ) -> None:
        """`others` are the relations that give features to this one."""
        self._history, self._others, self._shape = history, others, shape
        self._budget, self._seed, self._rng = budget, seed, np.random.default_rng(seed)
        self.counts = history.counts(history.half_life)
        is_alone = budget.compiled and not any(others)
        self._is_sparse = (
            is_alone
            and max(shape) > _SPARSE_CONSTANTS
            and len(history.atoms) * len(shape) ** 2 <= _SPARSE_SIZE
        )
        if is_alone and not self._is_sparse and len(history.atoms) <= _DENSE_ATOMS:
            self._budget = budget._replace(sweeps=2 * budget.sweeps, folds=budget.folds + 1)

    def model(self, rank: int | None, advance: Callable[[float], None]) -> Model:
        """Fit the model, calling `advance` with each share of the oracle's work that gets done."""
        history, budget, share = self._history, self._budget, self._budget.share
        ensembles = plan_ensembles(history.atoms, history.signature, budget, rank)
        if len(history.atoms) < FEWEST_ATOMS or history.signature.arity == 1:
            advance(share)
            shown = self._decomposed(ensembles[0], self.counts, members=1)
            return Model(decompositions=((0.0, shown),), quality={"rank": shown.rank})

        features, held_out, future, unreported = self._queries(ensembles)
        advance(share / 2)
        defaults = np.concatenate([feature.default for feature in features])
        largest_guess = _usual_count(self.counts)
        network_rng = self._rng if self._is_sparse else None
        chosen = select(held_out, future, defaults, largest_guess, network_rng)
        del held_out
        advance(share / 4)

        rows = dict(zip((f.name for f in features), _rows(features), strict=True))
        weights = {name: chosen.weights[own].tolist() for name, own in rows.items()}
        decompositions: list[tuple[float, Decomposition]] = []
        for row, ensemble in enumerate(ensembles, len(defaults)):
            weight = float(chosen.weights[row])
            if weight:
                rows[Model.decomposition_name(len(decompositions))] = slice(row, row + 1)
            if weight or not decompositions:  # The first is always kept, for its components.
                members = ensemble.members if weight else 1
                decompositions.append((weight, self._decomposed(ensemble, self.counts, members)))
            advance(share / 4 / len(ensembles))

        network = None
        if chosen.network:
            inputs, biases, outputs = chosen.network
            network = Network({name: inputs[own] for name, own in rows.items()}, biases, outputs)
        quality = {
            "rank": max(decomposition.rank for _, decomposition in decompositions),
            "half_life": history.half_life,
            **chosen.quality,
        }
        others = [other.counts(other.half_life) for other in self._others]
        model = Model(
            weights=weights,
            decompositions=tuple(decompositions),
            bias=chosen.bias,
            largest_guess=largest_guess,
            quality=quality,
            tables=self._tables(decompositions),
            graphs=self._graphs(self.counts, others),
            network=network,
        )
        final = Smoothing(self.counts, others, model).strengths
        strengths, counts = (
            chosen.strengths(unreported.features),
            self.counts.tensor.values[:, COUNT],
        )
        return replace(model, calibration=calibrate(unreported, strengths, final, counts))

    def _queries(
        self, ensembles: Sequence[Ensemble]
    ) -> tuple[list[Feature], Queries, int, Unreported]:
        """The features, all folds' queries, how many are of the first fold, and its sample."""
        budget, shape = self._budget, self._shape

        def ask(fold: _Fold) -> tuple[list[Feature], list[Decomposition], Queries]:
            counts, others = fold.learned, fold.others
            features = count_features(counts, others, self._graphs(counts, others))
            halved = [self._decomposed(e, counts, (e.members + 1) // 2) for e in ensembles]
            found = queries(counts.tensor, fold.asked, features, halved, shape, budget, fold.rng)
            return features, halved, found

        folds = list(self._folds())
        asked, first = budget.map(ask, folds), folds[0]
        features, halved, future = asked[0]
        size = max(_FEWEST_SAMPLED, int(budget.queries))
        unreported = Unreported.sampled(
            first.learned.tensor, first.held_out, features, halved, shape, size, first.rng
        )
        joined = Queries.joining([part for *_, part in asked])
        return features, joined, len(future.lengths), unreported

    def _folds(self) -> Iterator[_Fold]:
        history, budget, shape = self._history, self._budget, self._shape
        effort = _SPARSE_EFFORT if self._is_sparse else 1
        # The features, and so a query's memory, grow with the square of the arity.
        affordable = effort * budget.queries / len(shape) * min(1, 5 / len(shape)) ** 2
        wanted = max(60, int(min(affordable, budget.fiber_entries / sum(shape))))
        enough_new = wanted if self._is_sparse else min(wanted, _ENOUGH_NEW)
        for split in history.splits(effort * budget.folds, enough_new, self._rng):
            learned, later = history.counts(history.half_life, split.kept), history.held_out(split)
            others = [h.counts(h.half_life, h.before(split.until)) for h in self._others]
            if split.until == math.inf:
                later = _about_known_constants(later, [learned, *others])
            atoms, reports = sample(learned.tensor, later, max(20, wanted), self._rng)
            wanted -= int(np.sum(learned.tensor.locate(atoms) < 0))
            if len(atoms):
                yield _Fold(learned, others, later, (atoms, reports), self._rng.spawn(1)[0])

    def _decomposed(self, ensemble: Ensemble, counts: Counts, members: int) -> Decomposition:
        return ensemble._replace(members=members).fit(counts, self._budget, self._seed)

    def _graphs(self, counts: Counts, others: Sequence[Counts]) -> dict[str, NeighbourGraph]:
        """By sort: from the smaller relations whose atoms this one holds, or else from its own."""
        sorts = counts.signature.sorts
        if not self._is_sparse:
            adjacent: set[tuple[str, ...]] = set(pairwise(sorts))
            pairs = [other for other in others if other.signature.sorts in adjacent]
            firsts = sorted({other.signature.sorts[0] for other in pairs})
            return {sort: _graph(sort, pairs) for sort in firsts}
        long = {s for s, size in zip(sorts, self._shape, strict=True) if size > _SPARSE_CONSTANTS}
        return {sort: _graph(sort, [counts]) for sort in sorted(long)}

    def _tables(self, decompositions: Sequence[tuple[float, Decomposition]]) -> dict[int, LogTable]:
        most = min(_TABLE_CELLS, _TABLE_CELLS_PER_ATOM * len(self._history.atoms))
        return {
            n: LogTable.tabulating(decomposition)
            for n, (weight, decomposition) in enumerate(decompositions)
            if weight and math.prod(LogTable.shape_for(decomposition)) <= most
        }


def _about_known_constants(held_out: SparseTensor, learned: Sequence[Counts]) -> SparseTensor:
    """Without the atoms that name a constant which was never learned, unless nearly all do.

    A random split makes such constants by itself. They would teach that to be unknown is a merit.
    """
    is_known = np.ones(len(held_out), bool)
    for sort, asked in zip(learned[0].signature.sorts, held_out.indices.T, strict=True):
        columns = [
            counts.tensor.indices[:, mode]
            for counts in learned
            for mode, own in enumerate(counts.signature.sorts)
            if own == sort
        ]
        is_known &= np.isin(asked, np.concatenate(columns))
    if np.count_nonzero(is_known) <= len(held_out) / 10:
        return held_out
    return SparseTensor(held_out.indices[is_known], held_out.values[is_known])


def _graph(sort: str, relations: Sequence[Counts]) -> NeighbourGraph:
    """A constant's companions are those that stand in any other mode of its atoms."""
    sorts = sorted({each for counts in relations for each in counts.signature.sorts})
    pairs, weights = [np.zeros((0, 2), np.int32)], [np.zeros(0)]
    for counts in relations:
        own, tensor = counts.signature.sorts, counts.tensor
        for mode, other in permutations(range(len(own)), 2):
            if own[mode] == sort:
                companions = tensor.indices[:, other] * len(sorts) + sorts.index(own[other])
                pairs.append(np.stack([tensor.indices[:, mode], companions], axis=1))
                weights.append(tensor.values[:, WEIGHT])
    summed = SparseTensor.summing(np.concatenate(pairs), np.concatenate(weights)[:, None])
    return NeighbourGraph.of(summed.indices, np.log1p(summed.values[:, 0]))


def _rows(features: Sequence[Feature]) -> list[slice]:
    """Where each feature's values lie among those of all."""
    ends = accumulate(len(feature.default) for feature in features)
    return [slice(end - len(f.default), end) for f, end in zip(features, ends, strict=True)]


def _usual_count(counts: Counts) -> float:
    """The mean count of an atom, unless a few atoms, such as heartbeats, make up that mean."""
    of_atoms = counts.tensor.values[:, COUNT]
    return float(min(of_atoms.mean(), 10 * np.quantile(of_atoms, 0.75)))
