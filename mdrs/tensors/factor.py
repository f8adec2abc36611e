"""One mode's factor matrices for all the members of an ensemble, stored sparsely.

A constant takes part in few components, so most entries equal the smallest of their column, its
*floor*. Only the *excess* of the others over the floor is stored.

>>> factor = Factor.of(np.array([[1.0, 5.0], [3.0, 5.0]]))
>>> factor.excess.tolist(), factor.row(1).tolist(), factor.row(7).tolist()
([2.0], [[3.0, 5.0]], [[1.0, 5.0]])
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ..signature import Floats, Indices
from .tensor import Positions, ranges

TINY = 1e-300
"""Added to an entry before its logarithm is taken."""


class Member(NamedTuple):
    """One (rows, rank) matrix: each column's floor, and the entries above it."""

    floor: NDArray[Any]
    rows: Positions
    columns: Positions
    excess: NDArray[Any]


@dataclass(frozen=True)
class Factor:
    """The members' factor matrices side by side, as the floors plus a CSR matrix of the excess.

    It has a row for each of `constants`, and a last row, all floor, for any other constant.
    """

    constants: Indices
    floor: NDArray[np.float32]
    """Of shape (members, rank)."""
    starts: NDArray[np.int64]
    """Where each row begins in `columns` and `excess`, as in a CSR matrix."""
    columns: NDArray[Any]
    """Positions in the flattened floor."""
    excess: NDArray[np.float32]

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Factor:
        """From one dense (constants, rank) matrix."""
        floor = matrix.min(axis=0)
        rows, columns = np.nonzero(matrix > floor)
        member = Member(floor, rows, columns, matrix[rows, columns] - floor[columns])
        return cls.joining(np.arange(len(matrix)), [member])

    @classmethod
    def ones(cls, members: int, rank: int) -> Factor:
        """The factor of a mode on which the decomposition does not depend."""
        nothing = np.zeros(0, np.intp)
        return cls.joining(nothing, [Member(np.ones(rank), nothing, nothing, nothing)] * members)

    @classmethod
    def joining(cls, constants: NDArray[Any], members: Sequence[Member]) -> Factor:
        """From each member's matrix, whose rows are those of `constants`."""
        floor = np.array([member.floor for member in members], np.float32)
        rows = np.concatenate([member.rows for member in members])
        columns = np.concatenate([m.columns + n * len(m.floor) for n, m in enumerate(members)])
        excess = np.concatenate([member.excess for member in members])
        order = np.argsort(rows, kind="stable")
        return cls(
            constants.astype(np.int32),
            floor,
            rows[order].searchsorted(np.arange(len(constants) + 2)).astype(np.int64),
            columns[order].astype(np.min_scalar_type(floor.size)),
            excess[order].astype(np.float32),
        )

    def first_member(self) -> Factor:
        own = self.columns < self.floor.shape[1]
        starts = np.append(0, own.cumsum())[self.starts]
        return Factor(self.constants, self.floor[:1], starts, self.columns[own], self.excess[own])

    def rows(self, constants: NDArray[Any] | int) -> Positions:
        """The row of each constant."""
        return self._row_of.take(constants, mode="clip")

    def row(self, constant: int) -> Floats:
        """A constant's entries, of shape (members, rank)."""
        row = self.rows(constant)
        span = slice(self.starts[row], self.starts[row + 1])
        entries = self.floor.astype(float)
        entries.ravel()[self._columns[span]] += self.excess[span]
        return entries

    def at(self, constants: NDArray[Any]) -> Floats:
        """The entries of many constants, of shape (constants, members, rank)."""
        rows, places = np.unique(self.rows(constants), return_inverse=True)
        stored, owners = ranges(self.starts[rows], self.starts[rows + 1])
        entries = np.tile(self.floor.ravel().astype(float), (len(rows), 1))
        entries[owners, self.columns[stored]] += self.excess[stored]
        return entries.reshape(len(rows), *self.floor.shape)[places]

    def matrix(self, member: int) -> Floats:
        """One member's entries, of shape (rows, rank)."""
        rows, rank = len(self.constants) + 1, self.floor.shape[1]
        own = self._columns // rank == member
        matrix = np.tile(self.floor[member].astype(float), (rows, 1))
        matrix[self._cells[own] % rows, self._columns[own] % rank] += self.excess[own]
        return matrix

    def mean_log_dot(self, vectors: Floats) -> Floats:
        """For each row, the members' mean logarithm of its product with their row of `vectors`."""
        of_floor = (self.floor * vectors).sum(axis=1, keepdims=True) + TINY
        # At this scale twelve members' products can be multiplied, and share one logarithm.
        scales = np.maximum(of_floor, 1e-25 * (self.peaks * vectors).sum(axis=1, keepdims=True))
        terms = (vectors / scales).ravel().take(self._columns, mode="wrap")  # The quickest mode.
        terms *= self.excess
        sums = (of_floor / scales).repeat(len(self.constants) + 1, axis=1)
        np.add.at(sums.ravel(), self._cells, terms)
        logs = sum(np.log(sums[n : n + 12].prod(axis=0)) for n in range(0, len(sums), 12))
        return cast(Floats, (logs + np.log(scales).sum()) / len(sums))

    @cached_property
    def peaks(self) -> Floats:
        """The largest entry of each column, of shape (members, rank)."""
        highest = np.zeros(self.floor.size, np.float32)
        np.maximum.at(highest, self._columns, self.excess)
        return cast(Floats, self.floor.astype(float) + highest.reshape(self.floor.shape))

    @cached_property
    def _row_of(self) -> Positions:
        rows = np.full(self.constants.max(initial=0) + 2, len(self.constants))
        rows[self.constants] = np.arange(len(self.constants))
        return rows

    @cached_property
    def _columns(self) -> Positions:
        return self.columns.astype(np.intp)

    @cached_property
    def _cells(self) -> Positions:
        """For each stored entry, its position in a flattened (members, rows) array."""
        members, rank = self.floor.shape
        rows = np.arange(len(self.starts) - 1)
        firsts = (len(rows) * np.arange(members)).repeat(rank)
        return cast(Positions, rows.repeat(np.diff(self.starts)) + firsts[self._columns])
