"""The kinds that robots are told to be of, by which a new robot starts from its fellows."""

from __future__ import annotations

import numpy as np

from .groups import Floats, Ints

SETTLED = 30
"""The executions at which a robot's own record counts as much as that of its kind."""


class Kinds:
    """Each robot's kind, as a number from 1, or 0 if none is told. Tables have a row for each."""

    def __init__(self, labels: Ints) -> None:
        self._members = (labels == np.arange(1, labels.max() + 1)[:, None]).astype(float)
        self._has_kind = (labels > 0)[:, None]

    def __bool__(self) -> bool:
        return len(self._members) > 0

    def sums_of_others(self, table: Floats) -> Floats:
        """For each robot, the sum of the rows of the other robots of its kind."""
        return np.asarray(self._members.T @ (self._members @ table) - table * self._has_kind)

    def blended(self, table: Floats, experience: Floats) -> Floats:
        """Each row, moved towards those of its kind the more, the less experience it has."""
        if not self:
            return table
        own = (experience / (experience + SETTLED))[:, None]
        fellows = np.maximum(self.sums_of_others(own), 0)
        typical = self.sums_of_others(own * table) / np.maximum(fellows, 1e-9)
        return np.asarray(table + (1 - own) * np.minimum(4 * fellows, 1) * (typical - table))
