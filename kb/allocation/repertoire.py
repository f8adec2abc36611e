"""When a record shows that a robot does not do a kind of work, and not only that it has yet to.

>>> executions = np.array([[20, 9, 0], [18, 0, 0], [0, 8, 15]])  # Driving, mapping, flying.
>>> repertoire = Repertoire(executions)
>>> repertoire.never_do(2).tolist(), Repertoire(executions // 8).never_do(2).tolist()
([0, 1], [])
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

LONG_RECORD = 3.0
"""How often a robot would have done the work by now, were it one of those that do it. Less than
one such robot in twenty would have no execution of it."""

MAX_PEERS = 512
"""A larger team is judged by a sample."""


class Repertoire:
    """A robot never does a process if its record is long, and robots like it do not do it either.

    Robots are alike when they divide their work among the other processes alike.
    """

    def __init__(self, executions: NDArray[np.int64]) -> None:
        self._executions = executions
        self._judged: dict[int, NDArray[np.intp]] = {}
        self._totals = executions.sum(1)
        self._breadth = (executions > 0).sum(1) / max(executions.any(0).sum(), 1)
        active = np.flatnonzero(self._totals)
        self._peers = active[:: 1 + len(active) // MAX_PEERS]
        self._shares = executions / np.maximum(self._totals, 1)[:, None]
        profiles = np.sqrt(self._shares)
        self._likeness = profiles @ profiles[self._peers].T
        self._likeness[self._peers, np.arange(len(self._peers))] = -np.inf

        # "Like it" is measured against the usual distance to a nearest neighbour. In a team of two
        # or three that may be another kind of robot, so a few pairs of twins are counted in.
        nearest = 1 - self._likeness[active].max(1, initial=0)
        self._reach = max(nearest.sum() / (len(active) + 4), 0.05)

    def never_do(self, process: int) -> NDArray[np.intp]:
        """The robots whose record shows that they do not do the process."""
        if process not in self._judged:
            self._judged[process] = self._judge(process)
        return self._judged[process]

    def _judge(self, process: int) -> NDArray[np.intp]:
        counts = self._executions[:, process]
        does = counts > 0
        # Each robot's first execution is left out: it is how the robot came to be counted.
        rate = (counts.sum() - does.sum()) / max(self._totals[does].sum(), 1)
        expected = self._totals * rate
        robots = np.flatnonzero(~does & (expected >= LONG_RECORD))

        peers = self._peers
        rest = np.sqrt(np.maximum(1 - self._shares[peers, process], 1e-12))
        kinship = np.exp((self._likeness[robots] / rest - 1) / self._reach)
        doing = kinship @ does[peers]
        abstaining = 1 + kinship @ (~does[peers] * -np.expm1(-expected[peers]))
        # Where robots have tried little, few of its kin will have tried any one process.
        return robots.compress(doing / (doing + abstaining) < self._breadth[robots] / 2)
