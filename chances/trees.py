"""Boosted trees for what an additive model of durations leaves unexplained.

The trees are oblivious: all nodes of one depth ask the same question (as in CatBoost). So each
value of each input sets some bits of a leaf's number, and a prediction is a few look-ups.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .context import Input, Rows, inputs_of, is_ordered, places_of
from .groups import Flags, Floats, Ints

DEPTH, MOST_TREES, PATIENCE = 5, 150, 12
RATE, SHRINKAGE = 0.3, 20
"""The share of its rows' mean that a leaf takes, and the rows at which it takes half of that."""
STEPS = 32
"""The thresholds that are tried on a number."""
SAMPLE = 6000
"""The most rows that one tree is grown on."""
FEWEST_HELD_OUT, LEAST_GAIN = 300, 0.002
"""Trees must cut the error on so many held-out rows by this share."""


class Trees(NamedTuple):
    inputs: Sequence[Input]
    bits: Sequence[NDArray[np.uint8]]
    """For each input, shape (places, trees). The last place is for an unknown value."""
    leaves: Floats
    """Shape (trees, leaves)."""
    optimism: float
    """The error on rows that they have not seen, over that on rows that they have."""

    def predict(self, rows: Rows) -> Floats:
        leaf = sum(
            bits[np.minimum(places_of(of, rows), len(bits) - 1)]
            for of, bits in zip(self.inputs, self.bits, strict=True)
        )
        return np.asarray(self.leaves[np.arange(len(self.leaves)), leaf].sum(-1))


def boost(rows: Rows, residuals: Floats, trial: Floats, is_held_out: Flags) -> Trees | None:
    """Trees for a model's residuals, unless they fail to help in a trial.

    Args:
        trial: The residuals of the same model, fitted without the held-out rows.
    """
    inputs, errors = inputs_of(rows, STEPS), [np.abs(trial[is_held_out]).mean()]
    for *_, left in islice(_grown(inputs, rows, trial, ~is_held_out), MOST_TREES):
        errors.append(np.abs(left[is_held_out]).mean())
        if len(errors) > (count := int(np.argmin(errors))) + PATIENCE:
            break
    if errors[count] >= (1 - LEAST_GAIN) * errors[0]:
        return None
    trees = islice(_grown(inputs, rows, residuals, np.ones_like(is_held_out)), count)
    bits, leaves, lefts = zip(*trees, strict=True)
    optimism = np.clip(errors[count] / (np.abs(lefts[-1][is_held_out]).mean() + 1e-9), 1, 2)
    by_input = [np.stack(of_input, 1) for of_input in zip(*bits, strict=True)]
    return Trees(inputs, by_input, np.array(leaves), float(optimism))


def _grown(
    inputs: Sequence[Input], rows: Rows, residuals: Floats, is_used: Flags
) -> Iterator[tuple[list[NDArray[np.uint8]], Floats, Floats]]:
    """Tree after tree: its bits, its leaves, and the residuals that are then left."""
    places = [places_of(of, rows).astype(np.intp) for of in inputs]
    sizes = [int(of.max()) + 2 for of in places]
    places = [of % size for of, size in zip(places, sizes, strict=True)]
    rng, used = np.random.default_rng(0), np.flatnonzero(is_used)
    while True:
        some = rng.choice(used, min(len(used) // 2, SAMPLE), replace=False)
        reach = 2 * np.median(np.abs(residuals[some]))
        pulls = residuals[some].clip(-reach, reach)  # Huber's loss.
        ranks = [
            np.arange(size)
            if is_ordered(one)
            else _means(of[some], pulls, size).argsort().argsort()
            for one, of, size in zip(inputs, places, sizes, strict=True)
        ]
        ranked = [rank[of[some]] for rank, of in zip(ranks, places, strict=True)]
        bits, leaf = [np.zeros(size, np.uint8) for size in sizes], np.zeros(len(residuals), np.intp)
        for depth in range(DEPTH):
            splits = [_best_split(leaf[some], of, pulls) for of in ranked]
            at = splits.index(max(splits))
            bit = (ranks[at] > splits[at][1]).astype(np.uint8) << depth
            bits[at] += bit
            leaf += bit[places[at]]
        leaves = RATE * _means(leaf[used], residuals[used].clip(-reach, reach), 2**DEPTH)
        residuals = residuals - leaves[leaf]
        yield bits, leaves, residuals


def _best_split(leaf: Ints, ranks: Ints, pulls: Floats) -> tuple[float, int]:
    """The gain of the best threshold for all the leaves so far, and the last rank below it."""
    shape = int(leaf.max()) + 1, int(ranks.max()) + 1
    cells = leaf * shape[1] + ranks
    sums = np.array([np.bincount(cells, of, shape[0] * shape[1]) for of in (pulls, None)])
    below = sums.reshape(2, *shape).cumsum(2)
    totals, counts = np.hstack([below, below[..., -1:] - below])
    gains = (totals**2 / (counts + SHRINKAGE)).sum(0)
    return float(gains.max()), int(gains.argmax())


def _means(labels: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(labels, values, size) / (np.bincount(labels, minlength=size) + SHRINKAGE)
