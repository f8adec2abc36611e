"""How well held-out atoms are ranked, by a structure and by simple baselines."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from .scoring.structure import Structure
from .signature import Floats, Indices, Pattern, bind, unbound
from .tensors.counts import COUNT
from .tensors.tensor import SparseTensor, posterior_predictive
from .training.budget import on_threads

Ranker = Callable[[Pattern], Floats]
"""Scores for each constant of a fiber, in proportion to its chance."""

_LEAST_CHANCE = 1e-9
_LONG_FIBER = 3000
"""Longer ones are ranked on threads. For shorter ones those would only wait for the GIL."""


class Measures(NamedTuple):
    """Means over reports and arguments. Constants that tie share their ranks."""

    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float
    log_loss: float


class Results(NamedTuple):
    """The measures of one method. Either is None where there is nothing to measure."""

    all: Measures | None
    """Each held-out report against every constant of the sort."""
    unseen: Measures | None
    """Atoms that were never learned, against the constants that make no known atom."""


def popularity(structure: Structure) -> Ranker:
    """How often each constant stood in the mode, whatever the other arguments."""
    return back_off(structure, depth=0)


def back_off(structure: Structure, depth: int | None = None) -> Ranker:
    """Counts given all the other arguments, with ties broken by counts given ever fewer.

    The neighbouring argument is kept longest, and before it those of the same sort. So for
    `handover(R1, P1, ?, P2)` it backs off to (R1, P2), to P2 and to popularity.
    """
    sorts, tensor = structure.signature.sorts, structure.counts.tensor

    @cache
    def summed_to(*modes: int) -> SparseTensor:
        return SparseTensor.summing(tensor.indices[:, modes], tensor.values)

    @lru_cache(maxsize=256)
    def chances(mode: int, others: tuple[int, ...], given: Pattern) -> Floats:
        size = structure.shape[mode]
        prior = chances(mode, others[:-1], given[:-1]) if others else np.full(size, 1 / size)
        indices, values = summed_to(mode, *others).slice((None, *given))
        counts = np.bincount(indices[:, 0], values[:, COUNT], size).astype(float)
        return posterior_predictive(counts, prior)

    def scores(pattern: Pattern) -> Floats:
        (mode,) = unbound(pattern)
        neighbour = mode ^ 1 if mode ^ 1 < len(sorts) else 0
        others = [other for other in range(len(sorts)) if other != mode]
        others.sort(key=lambda other: (other != neighbour, sorts[other] != sorts[mode]))
        return chances(mode, tuple(others[:depth]), tuple(pattern[m] for m in others[:depth]))

    return scores


def measure(
    rankers: Mapping[str, Ranker],
    learned: SparseTensor,
    known: SparseTensor,
    atoms: Indices,
    reports: Floats,
    modes: Sequence[int],
) -> dict[str, Results]:
    """Hide each of `modes` in each held-out atom, and see how each ranker places it.

    Args:
        rankers: By name.
        learned: The atoms that the rankers were fitted on.
        known: Every atom that is known to be true, among them `atoms`.
        atoms: The held-out atoms.
        reports: How many reports each of them stands for.
        modes: The arguments to hide in turn.
    """
    unseen = learned.locate(atoms) < 0
    # Shape (rankers, atoms, modes, 2, 3): against all constants, and against the unknown ones.
    standings = np.zeros((len(rankers), len(atoms), len(modes), 2, 3))

    def rank(fiber: tuple[int, Pattern, list[int]]) -> None:
        column, pattern, rows = fiber
        mode = modes[column]
        of_known = known.slice(pattern)[0][:, mode]
        for standing, ranker in zip(standings, rankers.values(), strict=True):
            scores = ranker(pattern)
            for row in rows:
                own = scores[atoms[row, mode]]
                ahead, tied, total = _against(own, scores)
                standing[row, column, 0] = ahead, tied - 1, own / (total or 1)
                less = _against(own, scores[of_known])
                share = own / (own + max(0, total - less[2]) or 1)
                standing[row, column, 1] = ahead - less[0], tied - less[1], share

    for column, mode in enumerate(modes):
        # The atoms of one fiber are taken together, so that its scores are computed once.
        rows_of: dict[Pattern, list[int]] = {}
        for row, atom in enumerate(atoms.tolist()):
            rows_of.setdefault(bind(tuple(atom), mode, None), []).append(row)
        fibers = [(column, pattern, rows_of[pattern]) for pattern in sorted(rows_of)]
        # The first builds the margins, which two threads must not do at once.
        alone = 1 if known.indices[:, mode].max(initial=0) > _LONG_FIBER else len(fibers)
        for fiber in fibers[:alone]:
            rank(fiber)
        on_threads(rank, fibers[alone:])

    return {
        name: Results(
            # Where nothing recurs, as in link prediction, only the filtered ranks mean anything.
            None if unseen.all() else _measures(standing[:, :, 0], reports),
            _measures(standing[unseen, :, 1], reports[unseen]) if unseen.any() else None,
        )
        for name, standing in zip(rankers, standings, strict=True)
    }


def _against(own: float, scores: Floats) -> tuple[float, float, float]:
    """How many scores are higher, how many are equal, and the sum of all."""
    return int(np.count_nonzero(scores > own)), int(np.count_nonzero(scores == own)), scores.sum()


def _measures(standings: Floats, reports: Floats) -> Measures:
    """From each atom's constants ahead, constants tied and share of the scores, in each mode."""
    ahead, tied, shares = np.moveaxis(standings, -1, 0)
    hits = (np.clip((k - ahead) / (tied + 1), 0, 1) for k in (1, 3, 10))
    each = 1 / (1 + ahead + tied / 2), *hits, -np.log(np.maximum(shares, _LEAST_CHANCE))
    return Measures(*np.average(np.mean(each, axis=2), axis=1, weights=reports).tolist())
