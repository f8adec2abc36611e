"""The kinds of feature from which the strength of a guess is computed.

A feature gives a few numbers for each atom, from the atom's constants in some of its modes. Its
methods take indices, patterns and shapes of those modes alone.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..signature import Floats, Indices, Pattern, bind, unbound
from ..tensors.counts import COUNT, WEIGHT, Margin
from ..tensors.decomposition import Decomposition
from ..tensors.similarity import NeighbourGraph
from ..tensors.table import LogTable
from ..tensors.tensor import SparseTensor, fingerprints


def weighted(weights: Floats, values: NDArray[Any]) -> Floats:
    """The weighted sum over the first axis, without BLAS, whose threads stall on a busy machine."""
    return cast(Floats, np.einsum("f,f...->...", weights.astype(values.dtype), values))


@dataclass(frozen=True)
class Feature(ABC):
    """Each array that it gives has a first axis with one position for each of its weights."""

    name: str
    """Its weights are saved under this name."""
    modes: tuple[int, ...]
    """In ascending order."""
    default: tuple[float, ...] = field(default=(0.0,), kw_only=True)
    """Its weights before any fit."""

    @property
    def revision(self) -> int:
        """It rises whenever the feature's values change."""
        return 0

    @abstractmethod
    def at(self, indices: Indices) -> Floats:
        """The values of many atoms."""

    @abstractmethod
    def block(self, pattern: Pattern, shape: Sequence[int]) -> Floats:
        """The values of a slice, with an axis for each unbound mode."""

    @abstractmethod
    def bounds(self, weights: Floats, pattern: Pattern, mode: int, shape: Sequence[int]) -> Floats:
        """For each constant of an unbound mode, an upper bound on its slice's weighted values."""


@dataclass(frozen=True)
class MarginCounts(Feature):
    """Whether the constants were reported together, in how many distinct atoms, and how often."""

    margin: Margin
    default: tuple[float, ...] = field(default=(0.0, 0.0, 0.0), kw_only=True)

    @property
    def revision(self) -> int:
        return self.margin.revision

    def at(self, indices: Indices) -> Floats:
        return self.margin.tensor.at(indices, self.values).T

    def block(self, pattern: Pattern, shape: Sequence[int]) -> Floats:
        return self.margin.tensor.block(pattern, shape, self.values)

    def bounds(self, weights: Floats, pattern: Pattern, mode: int, shape: Sequence[int]) -> Floats:
        indices, entries = self.margin.tensor.slice(pattern)
        return _largest(weighted(weights, self.values(entries.T)), indices[:, mode], shape[mode])

    @staticmethod
    def values(entries: Floats) -> Floats:
        """From entries of the margin, of shape (2, ...)."""
        values = np.empty((3, *entries.shape[1:]))
        values[0] = entries[COUNT] > 0
        np.log1p(entries, out=values[1:])
        return values


@dataclass(frozen=True)
class NeighbourCounts(Feature):
    """How often the constants were reported together, with a similar one in place of one of them.

    This is collaborative filtering by nearest neighbours.
    """

    margin: Margin
    replaced: int
    """The position among `modes` of the constant that is replaced."""
    graph: NeighbourGraph

    @property
    def revision(self) -> int:
        return self.margin.revision

    def at(self, indices: Indices) -> Floats:
        reported, entries = self.margin.tensor.slice((None,) * len(self.modes))
        others = [mode for mode in range(len(self.modes)) if mode != self.replaced]
        needed = np.isin(fingerprints(reported, others), fingerprints(indices, others))
        return self._summed(reported[needed], entries[needed]).at(indices, self._values).T

    def block(self, pattern: Pattern, shape: Sequence[int]) -> Floats:
        indices, entries = self.margin.tensor.slice(bind(pattern, self.replaced, None))
        if (constant := pattern[self.replaced]) is None:
            indices, amounts = self._spread(indices, entries)
        else:
            alike = self.graph.row(constant, shape[self.replaced])[indices[:, self.replaced]]
            rows = np.flatnonzero(alike > 0)
            indices, amounts = indices[rows], alike[rows] * np.log1p(entries[rows, WEIGHT])
        cells, sizes = np.zeros(len(indices), np.intp), []
        for mode in unbound(pattern):
            cells = cells * shape[mode] + indices[:, mode]
            sizes.append(shape[mode])
        return self._values(np.bincount(cells, amounts, math.prod(sizes)).reshape(1, *sizes))

    def bounds(self, weights: Floats, pattern: Pattern, mode: int, shape: Sequence[int]) -> Floats:
        summed = self._summed(*self.margin.tensor.slice(bind(pattern, self.replaced, None)))
        indices, sums = summed.slice(pattern)
        return _largest(weighted(weights, self._values(sums.T)), indices[:, mode], shape[mode])

    def _spread(self, indices: Indices, entries: Floats) -> tuple[Indices, Floats]:
        """Each entry once for each neighbour of its replaced constant, with the amount it gives."""
        owners, neighbours, similarities = self.graph.links(indices[:, self.replaced])
        spread = indices.take(owners, axis=0)
        spread[:, self.replaced] = neighbours
        return spread, np.log1p(entries[:, WEIGHT])[owners] * similarities

    def _summed(self, indices: Indices, entries: Floats) -> SparseTensor:
        spread, amounts = self._spread(indices, entries)
        return SparseTensor.summing(spread, amounts[:, None])

    @staticmethod
    def _values(sums: NDArray[Any]) -> Floats:
        # A constant's similarities sum to about 1 at most, so a typical one is small.
        return cast(Floats, np.log1p(1000.0 * sums))


@dataclass(frozen=True)
class SameConstant(Feature):
    """Whether two modes of one sort hold the same constant."""

    def at(self, indices: Indices) -> Floats:
        return cast(Floats, np.equal(*indices.T)[None].astype(float))

    def block(self, pattern: Pattern, shape: Sequence[int]) -> Floats:
        first, second = (np.arange(shape[0]) if c is None else c for c in pattern)
        return np.array([np.equal.outer(first, second)], float)

    def bounds(self, weights: Floats, pattern: Pattern, mode: int, shape: Sequence[int]) -> Floats:
        return np.full(shape[mode], max(0.0, weights[0]))


@dataclass(frozen=True)
class LogEntry(Feature):
    """The logarithm of the atom's entry in a decomposition. Its weight is never negative."""

    tensor: Decomposition | LogTable

    @classmethod
    def of(cls, name: str, tensor: Decomposition | LogTable, weight: float) -> LogEntry:
        return cls(name, tensor.modes, tensor.squeezed(), default=(weight,))

    def at(self, indices: Indices) -> Floats:
        return self.tensor.log_at(indices)[None]

    def block(self, pattern: Pattern, shape: Sequence[int]) -> Floats:
        return self.tensor.log_block(pattern, shape)[None]

    def bounds(self, weights: Floats, pattern: Pattern, mode: int, shape: Sequence[int]) -> Floats:
        return float(weights[0]) * self.tensor.log_bounds(pattern, mode, shape)


def _largest(values: Floats, constants: Indices, size: int) -> Floats:
    """The largest value of each constant, and at least 0."""
    largest = np.zeros(size)
    np.maximum.at(largest, constants, values)
    return largest
