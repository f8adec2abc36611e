"""The compiled loops of a fit. Only a large fit imports this module, and with it numba.

They release the GIL and start no threads of their own, so they are safe under threads and fork.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np

from ...compiled import cached, compiled


@cached(numba.njit, nogil=True, fastmath={"reassoc"})
def _sum(values: Any) -> Any:
    """A vectorised sum. It is the one loop in which the compiler may reorder additions.

    Whether a loop that writes to an array is vectorised depends on the arrays' addresses, so if it
    could be reordered too, a fit would not repeat to the last digit.
    """
    total = values.dtype.type(0)
    for n in range(len(values)):
        total += values[n]
    return total


@compiled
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
        scale = counts[atom] / (_sum(parts) + np.float32(1e-30))
        for mode in range(rows.shape[1]):
            row = rows[atom, mode]
            for r in range(rank):
                expected[row, r] += scale * parts[r]


@compiled
def _maximise(offsets: Any, smoothing: Any, factors: Any, shares: Any, expected: Any) -> None:
    """Turn expected counts into factors and shares, and clear them for the next sweep.

    Each row is then scaled to sum to 1. That cancels in `_expect`, and keeps products in range.
    """
    rank = factors.shape[1]
    for mode in range(len(offsets) - 1):
        for r in range(rank):
            shares[r] = 0
        for row in range(offsets[mode], offsets[mode + 1]):
            for r in range(rank):
                shares[r] += expected[row, r] + smoothing
        for row in range(offsets[mode], offsets[mode + 1]):
            for r in range(rank):
                factors[row, r] = (expected[row, r] + smoothing) / shares[r]
            scale = np.float32(1) / _sum(factors[row])
            for r in range(rank):
                factors[row, r] *= scale
                expected[row, r] = 0


@compiled
def _alternate(
    sweeps: int,
    rows: Any,
    counts: Any,
    offsets: Any,
    smoothing: Any,
    factors: Any,
    shares: Any,
    expected: Any,
) -> None:
    for sweep in range(sweeps):
        if sweep:
            _maximise(offsets, smoothing, factors, shares, expected)
        _expect(rows, counts, factors, shares, expected)


def expected_counts(
    sweeps: int, rows: Any, counts: Any, offsets: Any, smoothing: Any, factors: Any
) -> Any:
    """Run expectation-maximisation, and give each constant's expected count in each component.

    `factors` holds every mode's matrix, one below the other, each from its row in `offsets`.
    `rows` has the rows of each atom's constants.
    """
    expected, shares = np.zeros_like(factors), np.ones(factors.shape[1], np.float32)
    _alternate(sweeps, rows, counts, offsets, smoothing, factors, shares, expected)
    return expected


@compiled
def add_excess(
    vectors: Any, owners: Any, rows: Any, starts: Any, columns: Any, excess: Any, entries: Any
) -> None:
    """Add to `entries` what the excess of some rows of a factor adds to their products.

    Each row has a vector of its own, whose position is in `owners`.
    """
    member_of = np.empty(vectors.shape[1], np.uint32)
    for column in range(vectors.shape[1]):
        member_of[column] = column * entries.shape[1] // vectors.shape[1]
    for n in range(len(rows)):
        owner = owners[n]
        for stored in range(starts[rows[n]], starts[rows[n] + 1]):
            column = columns[stored]
            entries[n, member_of[column]] += excess[stored] * vectors[owner, column]


@compiled
def entries(rows: Any, factors: Any) -> Any:
    """Equation 14 for each atom."""
    found, parts = np.zeros(rows.shape[0]), np.empty(factors.shape[1])
    for atom in range(rows.shape[0]):
        _multiply(parts, 1.0, rows, atom, factors, -1)
        found[atom] = _sum(parts)
    return found


@compiled
def unfolded_product(rows: Any, values: Any, factors: Any, mode: int) -> Any:
    """A sparse tensor's unfolding times the Khatri-Rao product of the other modes' factors."""
    product, parts = np.zeros(factors.shape), np.empty(factors.shape[1])
    for atom in range(rows.shape[0]):
        _multiply(parts, values[atom], rows, atom, factors, mode)
        row = rows[atom, mode]
        for r in range(len(parts)):
            product[row, r] += parts[r]
    return product


@compiled
def update_unit_columns(factor: Any, target: Any, gram: Any, least: float) -> None:
    """Equation 12 on one column after the other, each scaled to length 1 before the next."""
    for j in range(factor.shape[1]):
        squares = 0.0
        for row in range(factor.shape[0]):
            entry = gram[j, j] * factor[row, j] + target[row, j]
            for r in range(factor.shape[1]):
                entry -= factor[row, r] * gram[j, r]
            factor[row, j] = max(least, entry)
            squares += factor[row, j] ** 2
        for row in range(factor.shape[0]):
            factor[row, j] /= np.sqrt(squares)


@numba.njit(inline="always")
def _multiply(parts: Any, scale: float, rows: Any, atom: int, factors: Any, without: int) -> None:
    for r in range(len(parts)):
        parts[r] = scale
    for mode in range(rows.shape[1]):
        if mode != without:
            row = rows[atom, mode]
            for r in range(len(parts)):
                parts[r] *= factors[row, r]
