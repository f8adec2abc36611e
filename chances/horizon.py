"""How much less a long-run chance says of the distant future, as far as the log shows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .dispersion import dispersion
from .groups import Floats, Ints
from .history import ExecutionLog

SHARES = np.linspace(0, 0.4, 17)
SMOOTHING = 6
"""The attempts at which a pair's own rate counts as much as its process's."""
EVIDENCE = 2.0
"""The gain in log likelihood that fading must bring, once its dispersion is allowed for."""


class Horizon(NamedTuple):
    """With time, a share of each chance gives way to the team's overall rate."""

    share: float = 0.0
    seconds: float = 1.0
    overall: float = 0.5

    def faded(self, chance: Floats, ahead: Floats | float) -> Floats:
        """The chances so many seconds after the latest outcome."""
        lost = self.share * -np.expm1(-np.maximum(ahead, 0) / self.seconds)
        return np.asarray(chance + lost * (self.overall - chance))


def fit_horizon(history: ExecutionLog, rows: Ints) -> Horizon:
    """By how well the first half of some attempts, which are in order, foretells the second."""
    earlier, later = np.array_split(rows, 2)
    if len(later) < 100 or not (span := float(np.ptp(history.times(later)))):
        return Horizon()
    counts, won = history.counts(earlier), history.outcome[later] > 0
    overall = (counts[0].sum() + 1) / (counts.sum() + 2)
    by_process = (counts[0].sum(0) + SMOOTHING * overall) / (counts.sum((0, 1)) + SMOOTHING)
    by_pair = (counts[0] + SMOOTHING * by_process) / (counts.sum(0) + SMOOTHING)
    chance = by_pair.ravel()[history.pairs(later)]
    faded = chance + SHARES[:, None] * (overall - chance)
    gains = np.log(np.where(won, faded / chance, (1 - faded) / (1 - chance)))
    best = gains.sum(1).argmax()
    if gains[best].sum() < EVIDENCE * dispersion(gains[best], [history.spells(later)]):
        return Horizon()
    return Horizon(float(SHARES[best]), span / 10, float(np.mean(history.outcome[rows] > 0)))
