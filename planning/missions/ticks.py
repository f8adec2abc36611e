"""Values as functions of the time that is left, counted in ticks."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .model import LONGEST, Floats, LogNormal

MAX_TICKS = 500

_NORMAL = np.linspace(-3.5, 3.5, 201)
_DENSITY = np.exp(-(_NORMAL**2) / 2) / np.exp(-(_NORMAL**2) / 2).sum()


class Delay(NamedTuple):
    """The distribution of a duration."""

    mean: float
    ticks: Floats
    """The probability of each number of ticks, as far as the deadline."""

    def before(self, value: Floats) -> Floats:
        """The chance and the expected seconds by the ticks left, from those after this delay."""
        size = value.shape[-1]
        rows = [np.convolve(row, self.ticks)[:size] for row in value.reshape(-1, size)]
        earlier = np.array(rows).reshape(value.shape)
        earlier[..., 1, :] += self.mean
        return earlier


class Ticks:
    """A tick is 1, 2 or 5 times a power of ten, so that round durations are counted exactly.

    With no deadline there is one tick, and nothing uses it up.
    """

    def __init__(self, deadline: float | None) -> None:
        self.deadline, self.tick = deadline, math.inf
        if deadline is not None:
            least = max(deadline, 1e-6) / MAX_TICKS
            power = 10.0 ** math.floor(math.log10(least))
            self.tick = min(step * power for step in (1, 2, 5, 10) if step * power >= least)
        self.size = self.left(0) + 1
        self.log_normal = lru_cache(4096)(self._log_normal)

    def left(self, elapsed: float) -> int:
        """The whole ticks that are left. It is negative once the deadline has passed."""
        if self.deadline is None:
            return 0
        return math.floor((self.deadline - elapsed) / self.tick + 1e-6)

    def delay(self, seconds: Floats, probabilities: Floats, mean: float) -> Delay:
        """A duration between two ticks is shared between them, so that its mean is kept."""
        if self.deadline is None:
            return Delay(mean, np.ones(1))
        ticks = np.minimum((seconds / self.tick).round(6), self.size)
        whole = ticks.astype(np.intp)
        late = probabilities * (ticks - whole)
        shares = np.bincount(
            np.concatenate([whole, whole + 1]), np.concatenate([probabilities - late, late])
        )
        return Delay(mean, np.asarray(shares[: self.size], float))

    def shifted(self, value: Floats, seconds: float) -> Floats:
        """A value, if so many seconds more must be spent first. They may be negative."""
        if not seconds:
            return value
        left, rows = np.arange(self.size), value.reshape(-1, self.size)
        rows = np.array([np.interp(left - seconds / self.tick, left, row, 0) for row in rows])
        rows[1::2] = np.maximum(rows[1::2] + seconds, 0)
        return rows.reshape(value.shape)

    def _log_normal(self, fixed: float, duration: LogNormal) -> Delay:
        seconds = fixed + duration.median * np.minimum(np.exp(duration.spread * _NORMAL), LONGEST)
        return self.delay(seconds, _DENSITY, fixed + duration.mean)
