"""Signatures, and the ways to point into a tensor that has one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Index = tuple[int, ...]
"""An atom: the position of each argument among the constants of its sort."""
Pattern = tuple[int | None, ...]
"""An index with None for each unbound argument. One None makes a fiber, and more make a slice."""

Indices = NDArray[np.int32]
"""One index a row."""
Floats = NDArray[np.float64]


class Signature(NamedTuple):
    """A relation's name and the sort of each argument.

    >>> print(Signature("process", ("robot", "process")))
    process(robot, process)
    """

    name: str
    sorts: tuple[str, ...]

    @property
    def arity(self) -> int:
        return len(self.sorts)

    @property
    def turns(self) -> list[list[int]]:
        """The orders of the modes in which each sort's arguments take each other's places.

        >>> Signature("before", ("robot", "process", "robot", "process")).turns
        [[0, 1, 2, 3], [2, 3, 0, 1]]
        """
        peers = [[m for m, other in enumerate(self.sorts) if other == sort] for sort in self.sorts]
        return [
            [own[(own.index(mode) + turn) % len(own)] for mode, own in enumerate(peers)]
            for turn in range(max(map(len, peers)))
        ]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.sorts)})"


def bind(pattern: Pattern, mode: int, constant: int | None) -> Pattern:
    return (*pattern[:mode], constant, *pattern[mode + 1 :])


def unbound(pattern: Pattern) -> list[int]:
    return [mode for mode, constant in enumerate(pattern) if constant is None]
