"""Non-negative CP decompositions, alone or as an ensemble of equal rank.

>>> model = Decomposition.of([np.array([[1.0], [3.0]]), np.array([[2.0], [4.0]])])
>>> np.exp(model.log_at(np.array([[1, 0]]))).round(6).tolist()
[6.0]
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .signature import Floats, Indices, Pattern
from .tensor import Positions

Factor = NDArray[np.float32]
_TINY = 1e-300
_CHUNK = 2**16


class Component(NamedTuple):
    """Constants that go together."""

    share: float
    """Its part of the whole tensor."""
    constants: tuple[list[tuple[int, float]], ...]
    """For each mode, the leading constants and their part of the component."""


class Decomposition:
    """The geometric mean of its members, each a sum of `rank` products of factor entries.

    A mode's factor has the shape (rows, members, rank). There is a row for each of that mode's
    `constants`, which are sorted, and a last row that stands for any other constant.
    """

    def __init__(self, constants: Sequence[Indices], factors: Sequence[Factor]) -> None:
        for known, factor in zip(constants, factors, strict=True):
            if factor.shape != (len(known) + 1, *factors[0].shape[1:]):
                raise ValueError(f"a factor of shape {factor.shape} for {len(known)} constants")
        self.constants, self.factors = list(constants), list(factors)
        self.members, self.rank = factors[0].shape[1:]

    @classmethod
    def of(cls, matrices: Sequence[NDArray[Any]]) -> Decomposition:
        """One member, from a (constants, rank) matrix a mode. Others get each column's least."""
        padded = [np.vstack([matrix, matrix.min(axis=0)]) for matrix in matrices]
        return cls(
            [np.arange(len(matrix), dtype=np.int32) for matrix in matrices],
            [matrix[:, None, :].astype(np.float32) for matrix in padded],
        )

    def rows(self, mode: int, constants: NDArray[Any] | int) -> Positions:
        """The factor's row for each constant."""
        return self._rows[mode].take(constants, mode="clip")

    def log_at(self, indices: Indices) -> Floats:
        """The logarithm of many entries."""
        logs = np.empty(len(indices))
        step = max(1, _CHUNK // (self.members * self.rank))
        for start in range(0, len(indices), step):
            products = np.ones(1)
            for mode, column in enumerate(indices[start : start + step].T):
                products = products * self._exact[mode][:, self.rows(mode, column)]
            logs[start : start + step] = np.log(products.sum(axis=2) + _TINY).mean(axis=0)
        return logs

    def log_ceiling(self, pattern: Pattern, mode: int, size: int) -> Floats:
        """For each constant of an unbound mode, a bound on the logarithm of its slice's entries.

        With no other mode unbound, these are the entries of the fiber.
        """
        context = np.ones((self.members, self.rank))
        for other, constant in enumerate(pattern):
            if constant is not None:
                context *= self._exact[other][:, self.rows(other, constant)]
            elif other != mode:
                context *= self._peaks[other]
        entries = np.matmul(self._exact[mode], context[:, :, None])[:, :, 0]
        logs: Floats = np.log(entries + _TINY).mean(axis=0)
        return logs[self.rows(mode, np.arange(size))]

    def log_peak(self) -> float:
        """A bound on the logarithm of every entry."""
        return float(np.log(np.prod(self._peaks, axis=0).sum(axis=1) + _TINY).mean())

    def components(self, leading: int = 5) -> list[Component]:
        """The first member's components, largest first."""
        columns = [factor[:-1, 0].astype(float) for factor in self.factors]
        masses = np.prod([column.sum(axis=0) for column in columns], axis=0)

        def leaders(mode: int, r: int) -> list[tuple[int, float]]:
            shares = columns[mode][:, r] / columns[mode][:, r].sum()
            best = np.argsort(-shares, kind="stable")[:leading]
            return [(int(self.constants[mode][row]), float(shares[row])) for row in best]

        return [
            Component(
                float(masses[r] / masses.sum()),
                tuple(leaders(mode, r) for mode in range(len(columns))),
            )
            for r in np.argsort(-masses, kind="stable")
            if masses[r] > 0
        ]

    def cp_tensor(self, shape: Sequence[int]) -> Any:
        """The members' arithmetic mean, as a tensorly `CPTensor`."""
        from tensorly.cp_tensor import CPTensor

        matrices = [
            self.factors[mode][self.rows(mode, np.arange(size))].reshape(size, -1).astype(float)
            for mode, size in enumerate(shape)
        ]
        return CPTensor((np.full(self.members * self.rank, 1 / self.members), matrices))

    @cached_property
    def _rows(self) -> list[Positions]:
        tables = [np.full(known.max(initial=0) + 2, len(known)) for known in self.constants]
        for table, known in zip(tables, self.constants, strict=True):
            table[known] = np.arange(len(known))
        return tables

    @cached_property
    def _exact(self) -> list[Floats]:
        """By member, and in double precision so that the order of a product hardly matters."""
        return [np.ascontiguousarray(factor.swapaxes(0, 1), float) for factor in self.factors]

    @cached_property
    def _peaks(self) -> list[Floats]:
        return [factor.max(axis=1) for factor in self._exact]
