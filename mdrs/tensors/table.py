"""A small non-negative tensor written out in full, so that reading it takes no arithmetic.

>>> table = LogTable.of(np.array([[1.0, 2.0], [4.0, 8.0]]))
>>> np.exp(table.log_block((1, None), shape=(2, 3))).round(3).tolist()
[4.0, 8.0, 6.0]
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..signature import Floats, Indices, Pattern, unbound
from .decomposition import Decomposition
from .factor import TINY
from .tensor import dense_block


@dataclass(frozen=True)
class LogTable:
    """The logarithm of each entry. It is read as a `Decomposition` is."""

    logs: NDArray[np.float32]
    """The last position of each mode stands for all the constants past it."""

    @classmethod
    def of(cls, entries: NDArray[Any]) -> LogTable:
        """Negative entries count as zero. Constants past the array get their mode's mean."""
        entries = np.pad(entries.clip(min=0), (0, 1), "mean")
        return cls(np.log(entries.astype(float) + TINY).astype(np.float32))

    @classmethod
    def tabulating(cls, decomposition: Decomposition) -> LogTable:
        shape = cls.shape_for(decomposition)
        return cls(decomposition.log_block((None,) * len(shape), shape).astype(np.float32))

    @staticmethod
    def shape_for(decomposition: Decomposition) -> list[int]:
        return [int(factor.constants.max(initial=-1)) + 2 for factor in decomposition.factors]

    def reordered(self, positions: Sequence[Sequence[int]]) -> LogTable:
        """With each mode's constants taken from these positions, in which -1 is an unknown one."""
        return LogTable(self.logs[np.ix_(*([*of_mode, -1] for of_mode in positions))])

    @property
    def modes(self) -> tuple[int, ...]:
        """Those on which the entries depend."""
        return tuple(mode for mode, size in enumerate(self.logs.shape) if size > 1)

    def squeezed(self) -> LogTable:
        """The same tensor over its `modes` alone."""
        return LogTable(self.logs.squeeze())

    def log_at(self, indices: Indices) -> Floats:
        cells = np.ravel_multi_index(tuple(indices.T), self.logs.shape, "clip")
        return cast(Floats, self.logs.take(cells).astype(float))

    def log_block(self, pattern: Pattern, shape: Sequence[int]) -> Floats:
        return dense_block(self.logs, pattern, shape).astype(float)

    def log_bounds(self, pattern: Pattern, mode: int, shape: Sequence[int]) -> Floats:
        others = tuple(axis for axis, free in enumerate(unbound(pattern)) if free != mode)
        logs = self.log_block(pattern, self.logs.shape).max(axis=others)
        return cast(Floats, logs.take(np.arange(shape[mode]), mode="clip"))
