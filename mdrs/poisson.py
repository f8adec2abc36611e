"""Poisson CP by expectation-maximisation, on a compiled kernel.

Every unreported atom counts as a zero, yet a sweep touches only the reported ones: it costs
atoms x rank x arity. See Chi and Kolda, "On tensors, sparsity, and nonnegative factorizations"
(2012), for the model.

>>> indices = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
>>> start = random_start(indices, rank=1, members=1, rng=np.random.default_rng(0))
>>> model = fit_poisson(indices, np.array([1.0, 3, 2, 6]), start, sweeps=2, smoothing=1e-6)
>>> (12 * np.exp(model.log_at(indices))).round(2).tolist()
[1.0, 3.0, 2.0, 6.0]
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from .decomposition import Decomposition
from .signature import Floats, Indices

THREADS = min(8, os.cpu_count() or 1)


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _expect(rows: Any, counts: Any, factors: Any, shares: Any, expected: Any) -> None:
    """Split each atom's count among the components, and add the parts to its constants' rows."""
    rank = factors.shape[1]
    parts = np.empty(rank, np.float32)
    for atom in range(rows.shape[0]):
        row = rows[atom, 0]
        for r in range(rank):
            parts[r] = shares[r] * factors[row, r]
        for mode in range(1, rows.shape[1]):
            row = rows[atom, mode]
            for r in range(rank):
                parts[r] *= factors[row, r]
        rate = np.float32(1e-30)
        for r in range(rank):
            rate += parts[r]
        scale = counts[atom] / rate
        for mode in range(rows.shape[1]):
            row = rows[atom, mode]
            for r in range(rank):
                expected[row, r] += scale * parts[r]


def random_start(
    indices: Indices, rank: int, members: int, rng: np.random.Generator
) -> Decomposition:
    constants = [np.unique(column).astype(np.int32) for column in indices.T]
    shapes = [(len(known) + 1, members, rank) for known in constants]
    return Decomposition(constants, [rng.random(shape, np.float32) + 0.1 for shape in shapes])


def fit_poisson(
    indices: Indices, counts: Floats, start: Decomposition, *, sweeps: int, smoothing: float
) -> Decomposition:
    """Continue each member of `start` on these counts. Each member of the result sums to 1."""
    constants = [
        np.union1d(known, column).astype(np.int32)
        for known, column in zip(start.constants, indices.T, strict=True)
    ]
    sizes = [len(known) + 1 for known in constants]
    offsets = np.cumsum([0, *sizes])
    rows = np.stack(
        [offsets[m] + known.searchsorted(indices[:, m]) for m, known in enumerate(constants)], 1
    ).astype(np.uint32)
    fitted = np.concatenate(
        [
            factor[np.append(start.rows(mode, constants[mode]), -1)]
            for mode, factor in enumerate(start.factors)
        ]
    )
    amounts = counts.astype(np.float32)

    def fit(member: int) -> None:
        factors = np.ascontiguousarray(fitted[:, member])
        shares = np.ones(start.rank, np.float32)
        expected = np.empty_like(factors)
        for _ in range(sweeps):
            expected.fill(smoothing)
            _expect(rows, amounts, factors, shares, expected)
            for block in np.split(expected, offsets[1:-1]):
                totals = block.sum(axis=0)
                block /= totals
            shares = totals / totals.sum()
            factors, expected = expected, factors
        factors[: sizes[0]] *= shares
        fitted[:, member] = factors

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(fit, range(start.members)))
    return Decomposition(constants, np.split(fitted, offsets[1:-1]))
