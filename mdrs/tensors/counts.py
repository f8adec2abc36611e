"""How often each atom of a relation was reported, and the margins of those counts.

>>> counts = Counts(Signature("process", ("robot", "process")))
>>> counts.observe(np.array([[0, 1], [2, 1], [0, 1]]))
>>> counts.retract([(0, 1)])
>>> counts.tensor.indices.tolist(), counts.tensor.values[:, COUNT].tolist()
([[0, 1], [2, 1]], [1.0, 1.0])
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..signature import Floats, Index, Indices, Signature
from .tensor import DenseTensor, SparseTensor, distinct

COUNT, WEIGHT = 0, 1
"""The two values of an atom: its number of reports, and their sum once old ones have faded."""

_REPLAYED = 64
"""Up to so many changes are applied one by one. For more, building a tensor afresh is quicker."""
_DENSE_CELLS = 2**17
"""A margin is kept dense if it has at most so many cells, or four for each atom."""


class Change(NamedTuple):
    atom: Index
    of_margin: Floats
    """What it adds to a margin: to the number of distinct atoms, and to the weight."""


class Counts:
    """A relation's count tensor. Reports that arrive after a fit are counted when it is read."""

    def __init__(self, signature: Signature, tensor: SparseTensor | None = None) -> None:
        self.signature = signature
        if tensor is None:
            tensor = SparseTensor(np.zeros((0, signature.arity), np.int32), np.zeros((0, 2)))
        self._tensor = tensor
        self._total_weight: float | None = None
        self._waiting: list[Indices] = []
        self._postponed: dict[Callable[[], None], None] = {}
        self._revision = 0
        self._latest: deque[Change] = deque(maxlen=_REPLAYED)

    def observe(self, indices: Indices) -> None:
        """Count one report of each row, at full weight."""
        if len(indices):
            self._waiting.append(indices)

    def retract(self, indices: Iterable[Sequence[int]]) -> None:
        """Take back one report of each atom. One with none left keeps its place, with count 0."""
        self._count_waiting()
        for index in map(tuple, indices):
            for count, weight in self._tensor.slice(index)[1].tolist():
                if count:  # How far that report had faded is not known, so the mean is taken.
                    self._change(index, -1, -weight / count, -(count == 1))

    def postpone(self, work: Callable[[], None]) -> None:
        """Call `work`, which may observe and retract, once before the tensor is next read."""
        self._postponed[work] = None

    @property
    def tensor(self) -> SparseTensor:
        self._catch_up()
        return self._tensor

    @property
    def revision(self) -> int:
        """How many reports were counted or taken back since the fit."""
        self._catch_up()
        return self._revision

    def changes_since(self, revision: int) -> list[Change] | None:
        """None if there are too many to replay."""
        missed = self.revision - revision
        if missed > len(self._latest):
            return None
        return [self._latest[n] for n in range(-missed, 0)]

    @property
    def total_weight(self) -> float:
        tensor = self.tensor
        if self._total_weight is None:
            self._total_weight = float(tensor.values[:, WEIGHT].sum())
        return self._total_weight

    def _catch_up(self) -> None:
        while self._postponed:
            self._postponed.popitem()[0]()
        if self._waiting:
            self._count_waiting()

    def _count_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        if sum(map(len, waiting)) > _REPLAYED:
            self._count_many(np.concatenate(waiting))
            return
        for index in (tuple(row) for rows in waiting for row in rows.tolist()):
            self._change(index, 1, 1, not self._tensor.slice(index)[1][:, COUNT].any())

    def _change(self, index: Index, count: int, weight: float, atoms: int) -> None:
        self._tensor.add(index, np.array([count, weight]))
        self._latest.append(Change(index, np.array([atoms, weight], float)))
        self._revision += 1
        if self._total_weight is not None:
            self._total_weight += weight

    def _count_many(self, reports: Indices) -> None:
        """As one by one: new atoms are appended in the order of their first reports."""
        old, (atoms, places) = self._tensor, distinct(reports)
        positions = old.locate(atoms)
        by_arrival = np.argsort(np.unique(places, return_index=True)[1])
        new = by_arrival[positions[by_arrival] < 0]
        positions[new] = len(old) + np.arange(len(new))
        values = np.vstack([old.values, np.zeros((len(new), 2))])
        values[positions] += np.bincount(places)[:, None]
        self._tensor = SparseTensor(np.vstack([old.indices, atoms[new]]), values)
        self._revision += len(reports)
        self._latest.clear()
        self._total_weight = None


Projection = tuple[Counts, tuple[int, ...]]
"""Some modes of a count tensor."""


class Margin:
    """Counts summed over all other modes, and pooled over projections. It follows later reports.

    An entry holds the number of distinct atoms behind it, and their weight.
    """

    def __init__(self, projections: Sequence[Projection]) -> None:
        self.projections = projections
        self._tensor: SparseTensor | DenseTensor | None = None
        self._revisions: list[int] = []

    @property
    def revision(self) -> int:
        """It rises whenever an entry changes."""
        return sum([counts.revision for counts, _ in self.projections])

    @property
    def tensor(self) -> SparseTensor | DenseTensor:
        revisions = [counts.revision for counts, _ in self.projections]
        if self._tensor is None or not (revisions == self._revisions or self._replay(self._tensor)):
            self._tensor = self._summed()
        self._revisions = revisions
        return self._tensor

    def _replay(self, tensor: SparseTensor | DenseTensor) -> bool:
        """Apply the latest changes. False if the tensor has to be built afresh."""
        for (counts, modes), revision in zip(self.projections, self._revisions, strict=True):
            if (changes := counts.changes_since(revision)) is None:
                return False
            for change in changes:
                index = tuple([change.atom[mode] for mode in modes])
                if isinstance(tensor, DenseTensor) and not tensor.holds(index):
                    return False
                tensor.add(index, change.of_margin)
        return True

    def _summed(self) -> SparseTensor | DenseTensor:
        indices = np.concatenate([c.tensor.indices[:, modes] for c, modes in self.projections])
        values: Floats = np.concatenate([counts.tensor.values for counts, _ in self.projections])
        values[:, COUNT] = values[:, COUNT] > 0
        # With room for a few more constants.
        shape = [int(column.max(initial=0)) * 17 // 16 + 3 for column in indices.T]
        if math.prod(shape) <= max(_DENSE_CELLS, 4 * len(indices)):
            return DenseTensor(indices, values, shape)
        return SparseTensor.summing(indices, values)
