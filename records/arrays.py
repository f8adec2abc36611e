"""Small tools on columns of numbers: growing one, and finding or pairing its values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Hashes = NDArray[np.uint64]
Positions = NDArray[np.intp]
Flags = NDArray[np.bool_]

_FEW = 4


class Growing:
    """A column to which appending costs only what is appended, and nothing until it is read."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._values = self._room = np.zeros(0, dtype)
        self._waiting: list[NDArray[Any]] = []

    def extend(self, values: NDArray[Any]) -> None:
        self._waiting.append(values)

    def peek(self) -> NDArray[Any]:
        """The values, not to be changed. If they came in one piece, that piece itself."""
        is_whole = len(self._waiting) == 1 and not len(self._values)
        return self._waiting[0] if is_whole else self.values

    @property
    def values(self) -> NDArray[Any]:
        if self._waiting:
            size = len(self._values)
            needed = size + sum(map(len, self._waiting))
            if needed > len(self._room):
                self._room = np.empty(needed + needed // 4 + 16, self._room.dtype)
                self._room[:size] = self._values
            np.concatenate(self._waiting, out=self._room[size:needed], casting="unsafe")
            self._values, self._waiting = self._room[:needed], []
        return self._values


def positions_in(column: Hashes, wanted: Hashes) -> Positions:
    """Where each wanted hash first stands in a column, or -1. The column is scanned, not sorted.

    >>> positions_in(np.array([7, 9, 7], np.uint64), np.array([9, 8, 7], np.uint64)).tolist()
    [1, -1, 0]
    """
    if not len(column):
        return np.full(len(wanted), -1)
    if len(wanted) <= _FEW:
        firsts = np.array([(column == one).argmax() for one in wanted], np.intp)
        return np.where(column[firsts] == wanted, firsts, -1)
    endings = np.zeros(1 << 16, bool)
    endings[wanted.astype(np.uint16)] = True
    likely = np.flatnonzero(endings[column.astype(np.uint16)])
    found = first_equal(np.append(column[likely], wanted))[len(likely) :]
    return np.append(likely, -1)[np.minimum(found, len(likely))]


def is_among(hashes: Hashes, others: Hashes) -> Flags:
    """As `np.isin`, but quicker on hashes."""
    return positions_in(others, hashes) >= 0


def first_equal(keys: NDArray[Any]) -> Positions:
    """Where each key first stands. It is far quicker than `np.unique`, whose sort is stable.

    >>> first_equal(np.array([5, 3, 5, 3])).tolist()
    [0, 1, 0, 1]
    """
    order, firsts = np.argsort(keys), np.empty(len(keys), np.intp)
    in_order, is_new = keys[order], np.ones(len(keys), bool)
    is_new[1:] = in_order[1:] != in_order[:-1]
    firsts[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[is_new.cumsum() - 1]
    return firsts


def repeats_before(keys: Hashes) -> Hashes:
    """How often each key has occurred before it.

    >>> repeats_before(np.array([5, 3, 5, 5], np.uint64)).tolist()
    [0, 0, 1, 2]
    """
    repeats = np.zeros(len(keys), np.uint64)
    if len(keys) > 1 and not np.diff(np.sort(keys)).all():
        order = np.argsort(keys, kind="stable")
        repeats[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return repeats


def paired(keys: Hashes, others: Hashes) -> Positions:
    """The position among `others` of each key's partner, or -1. Equal keys pair off in order.

    >>> paired(np.array([50, 50, 30], np.uint64), np.array([30, 50], np.uint64)).tolist()
    [1, -1, 0]
    """
    return positions_in(others + repeats_before(others), keys + repeats_before(keys))
