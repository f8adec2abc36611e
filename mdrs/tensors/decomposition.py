"""Non-negative CP decompositions, alone or as an ensemble of equal rank.

>>> model = Decomposition.of([np.array([[1.0], [3.0]]), np.array([[2.0], [4.0]])])
>>> np.exp(model.log_at(np.array([[1, 0]]))).round(6).tolist()
[6.0]
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ..signature import Floats, Indices, Pattern, bind, cells, unbound
from .blas import one_blas_thread
from .factor import TINY, Factor

_CHUNK = 2**18
_SMALLEST_SHOWN = 0.01
"""A component, or a constant's part in one, is not shown below this share of the largest."""


class Component(NamedTuple):
    """Constants that go together."""

    share: float
    """The component's share of the sum of the tensor."""
    constants: tuple[list[tuple[int, float]], ...]
    """For each mode, the largest constants, each with its share of the component."""


@dataclass(frozen=True)
class Decomposition:
    """An ensemble of CP decompositions, its *members*. An entry is the geometric mean of theirs."""

    factors: Sequence[Factor]

    def __post_init__(self) -> None:
        if len({factor.floor.shape for factor in self.factors}) != 1:
            raise ValueError("the factors of a decomposition must agree in members and rank")

    @classmethod
    def of(cls, matrices: Sequence[NDArray[Any]]) -> Decomposition:
        """A single decomposition, from one (constants, rank) matrix for each mode.

        A constant past the end of a matrix gets the smallest entry of each column.
        """
        return cls([Factor.of(matrix) for matrix in matrices])

    @property
    def members(self) -> int:
        return int(self.factors[0].floor.shape[0])

    @property
    def rank(self) -> int:
        return int(self.factors[0].floor.shape[1])

    def matrices(self, shape: Sequence[int], member: int = 0) -> list[Floats]:
        """One member's factors as (constants, rank) matrices."""
        return [
            factor.matrix(member)[factor.rows(np.arange(size))]
            for factor, size in zip(self.factors, shape, strict=True)
        ]

    @property
    def modes(self) -> tuple[int, ...]:
        """Those on which the entries depend."""
        return tuple(mode for mode, factor in enumerate(self.factors) if len(factor.constants))

    def squeezed(self) -> Decomposition:
        """The same tensor over its `modes` alone."""
        return Decomposition([self.factors[mode] for mode in self.modes])

    def first_member(self) -> Decomposition:
        return Decomposition([factor.first_member() for factor in self.factors])

    def products(self, indices: Indices, without: int | None = None) -> Floats:
        """Shape (atoms, members, rank): the product of the factors' rows, but for one mode's."""
        products = np.ones((len(indices), self.members, self.rank))
        for mode in self.modes:
            if mode != without:
                products *= self.factors[mode].at(indices[:, mode])
        return products

    def log_at(self, indices: Indices) -> Floats:
        """The logarithm of many entries."""
        chunks = np.array_split(indices, 1 + len(indices) * self.members * self.rank // _CHUNK)
        entries = np.concatenate([self.products(chunk).sum(axis=2) for chunk in chunks])
        return mean_log(entries.T)

    @one_blas_thread()
    def log_fibers(self, indices: Indices, mode: int, size: int) -> Floats:
        """Shape (atoms, size): the logarithms along the fiber of each atom in one mode."""
        logs, step = np.empty((len(indices), size)), 1 + _CHUNK // (self.members * self.rank)
        for first in range(0, size, 8 * step):
            constants = np.arange(first, min(size, first + 8 * step))
            matrices = self.factors[mode].at(constants).transpose(1, 2, 0)
            for row in range(0, len(indices), step):
                products = self.products(indices[row : row + step], mode).transpose(1, 0, 2)
                logs[row : row + step, first : first + 8 * step] = mean_log(products @ matrices)
        return logs

    def log_block(self, pattern: Pattern, shape: Sequence[int]) -> Floats:
        """The logarithms of a slice, with an axis for each unbound mode."""
        free = unbound(pattern)
        if not free:
            return np.asarray(mean_log(self._products_bound(pattern).sum(axis=1)))
        if len(free) == 1:
            return self.log_bounds(pattern, free[0], shape)
        fibers = cells(bind(pattern, free[-1], 0), shape)
        logs = self.log_fibers(fibers, free[-1], shape[free[-1]])
        return logs.reshape([shape[mode] for mode in free])

    def log_bounds(self, pattern: Pattern, mode: int, shape: Sequence[int]) -> Floats:
        """For each constant of an unbound mode, an upper bound on the logarithms of its slice.

        With no other mode unbound, these are the logarithms themselves.
        """
        factor = self.factors[mode]
        logs = factor.mean_log_dot(self._products_bound(pattern, mode))
        return logs[factor.rows(np.arange(shape[mode]))]

    def _products_bound(self, pattern: Pattern, without: int | None = None) -> Floats:
        """As `products` for one pattern, in which an unbound mode gives its largest entries."""
        products = np.ones((self.members, self.rank))
        for mode, (factor, constant) in enumerate(zip(self.factors, pattern, strict=True)):
            if mode != without:
                products *= factor.peaks if constant is None else factor.row(constant)
        return products

    @property
    def log_peak(self) -> float:
        """An upper bound on the logarithm of every entry."""
        return float(mean_log(self._products_bound((None,) * len(self.factors)).sum(axis=1)))

    def components(self, leading: int = 5) -> list[Component]:
        """The first member's components, largest first."""
        matrices = [factor.matrix(0)[:-1] for factor in self.factors]
        masses = np.prod([matrix.sum(axis=0) for matrix in matrices], axis=0)

        def leaders(mode: int, r: int) -> list[tuple[int, float]]:
            shares = matrices[mode][:, r] / matrices[mode][:, r].sum()
            best = _notable(shares)[:leading]
            return [(int(self.factors[mode].constants[row]), float(shares[row])) for row in best]

        return [
            Component(
                float(masses[r] / masses.sum()),
                tuple(leaders(mode, r) for mode in range(len(matrices))),
            )
            for r in _notable(masses)
        ]

    def cp_tensor(self, shape: Sequence[int]) -> Any:
        """The members' arithmetic mean, as a tensorly `CPTensor`."""
        from tensorly.cp_tensor import CPTensor

        matrices = [
            factor.at(np.arange(size)).reshape(size, -1)
            for factor, size in zip(self.factors, shape, strict=True)
        ]
        return CPTensor((np.full(self.members * self.rank, 1 / self.members), matrices))


def mean_log(entries: Floats) -> Floats:
    """The mean logarithm over the first axis, which is the members'. It overwrites `entries`."""
    entries += TINY
    return cast(Floats, np.log(entries, out=entries).sum(axis=0) / len(entries))


def _notable(amounts: Floats) -> list[int]:
    """The positions of the amounts that are large enough to show, largest first."""
    order = np.argsort(-amounts, kind="stable")
    return [int(n) for n in order[amounts[order] > _SMALLEST_SHOWN * amounts.max(initial=0)]]
