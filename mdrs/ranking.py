"""A slice's atoms, best first, by branch and bound."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import cast

import numpy as np

from .completion import Completion
from .signature import Floats, Index, Pattern, bind, unbound
from .tensor import SparseTensor

Ranked = Iterator[tuple[Index, float]]


def ranked(
    tensor: SparseTensor, completion: Completion, pattern: Pattern, shape: Sequence[int]
) -> Ranked:
    """Every atom that matches, with its score. No guess is looked at while counts outweigh it."""
    best_guess = float(completion.scores(np.zeros(1), np.array([np.inf]))[0])
    guessed = _unreported(tensor, completion, pattern, shape)
    reported = _reported(tensor, completion, pattern)
    for atom in reported:
        if atom[1] < best_guess:
            yield from heapq.merge([atom], reported, guessed, key=lambda found: -found[1])
            return
        yield atom
    yield from guessed


def _reported(tensor: SparseTensor, completion: Completion, pattern: Pattern) -> Ranked:
    """Scores the most reported atoms first, in batches that double."""
    indices, values = tensor.slice(pattern)
    order = np.lexsort((*indices.T[::-1], -values[:, completion.column]))
    indices, reported = indices[order], values[order, completion.column]
    ceilings = np.append(completion.scores(reported, np.full(len(order), np.inf)), -np.inf)
    rows, scores = np.zeros(0, int), np.zeros(0)
    done = 0
    while done < len(order):
        batch = np.arange(done, min(len(order), 2 * done + 64))
        done += len(batch)
        fresh = completion.scores(reported[batch], completion.strengths(indices[batch]))
        rows, scores = np.append(rows, batch), np.append(scores, fresh)
        sure = scores >= ceilings[done]
        for n in np.flatnonzero(sure)[np.argsort(-scores[sure], kind="stable")]:
            yield tuple(indices[rows[n]].tolist()), float(scores[n])
        rows, scores = rows[~sure], scores[~sure]


def _unreported(
    tensor: SparseTensor, completion: Completion, pattern: Pattern, shape: Sequence[int]
) -> Ranked:
    """Binds one mode at a time, always in the slice whose bound is highest."""
    heap: list[tuple[float, int, Pattern, Iterator[tuple[Pattern, float]]]] = []
    tickets = count(0, -1)  # Among equal bounds the latest goes first, so ties reach an atom soon.

    def children(parent: Pattern) -> Iterator[tuple[Pattern, float]]:
        free = unbound(parent)
        mode = min(free, key=shape.__getitem__)
        bounds: Floats = completion.ceiling(parent, mode, shape[mode])
        order = np.argsort(-bounds, kind="stable")
        if len(free) == 1:
            order = order[~np.isin(order, tensor.slice(parent)[0][:, mode])]
        return ((bind(parent, mode, int(constant)), bounds[constant]) for constant in order)

    def offer(siblings: Iterator[tuple[Pattern, float]]) -> None:
        if child := next(siblings, None):
            heapq.heappush(heap, (-child[1], next(tickets), child[0], siblings))

    offer(children(pattern))
    while heap:
        negated, _, best, siblings = heapq.heappop(heap)
        offer(siblings)
        if None in best:
            offer(children(best))
        else:
            yield cast(Index, best), float(completion.scores(np.zeros(1), np.array([-negated]))[0])
