"""Counts in equal steps of time, and the shapes that draw them."""

from __future__ import annotations

import math
from datetime import tzinfo
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ...records.evidence import EARLIEST_DATE
from ...records.executions import Floats
from ...records.times import DAY, wall_clock
from ..history import Period, Totals, WorkHistory
from ..wording import moment

_MOST_STEPS = 60
_STEPS = (1, 10, 60, 600, 3600, 6 * 3600, *(days * DAY for days in (1, 7, 28, 365, 36500)))
_SPARK_POINTS = 20


class Clock(NamedTuple):
    """The equal steps in which trends are counted, by the clocks of a time zone."""

    start: float
    step: float
    steps: int
    period_start: float
    """How many steps come before the period."""

    @classmethod
    def of(cls, history: WorkHistory, period: Period) -> Clock:
        """From as far back as a review looks, so that a stretch with no work shows as a gap."""
        first = min(max(float(history.time[0]), period.with_past.since), period.since)
        first, since, last = _shown(np.array([first, period.since, period.until - 1]), history.zone)
        step = next((of for of in _STEPS if (last - first) / of < _MOST_STEPS), _STEPS[-1])
        start = first // step * step
        return cls(start, step, max(int((last - start) // step), 0) + 1, (since - start) / step)

    @property
    def labels(self) -> list[str]:
        labels = [moment(self.start + at * self.step) for at in range(self.steps)]
        if self.start < EARLIEST_DATE:
            return labels
        parts = [1, 2, 4] if self.step < DAY else [1, 2] if self.step == DAY else [1, 2, 3]
        return [" ".join(label.split()[part] for part in parts) for label in labels]


class Trend(NamedTuple):
    """Counts for each step of a clock. Its shapes are SVG paths, a step wide and 100 high."""

    executions: list[int]
    decided: list[int]
    failed: list[int]

    @classmethod
    def of(cls, history: WorkHistory, clock: Clock) -> Trend:
        steps = (_shown(history.time, history.zone) - clock.start) // clock.step
        steps = np.clip(steps, 0, clock.steps - 1).astype(int)
        weights = (None, history.decided, history.failed)
        return cls(*(np.bincount(steps, of, clock.steps).astype(int).tolist() for of in weights))

    @property
    def most_work(self) -> int:
        return _round_above(max(self.executions))

    @property
    def most_percent(self) -> int:
        rates = (100 * of / max(all, 1) for of, all in zip(self.failed, self.decided, strict=True))
        return _round_above(max(rates))

    def bars(self, counts: list[int]) -> str:
        heights = (100 * count / self.most_work for count in counts)
        return "".join(f"M{at}.1 100v{-up:.3g}h.8V100" for at, up in enumerate(heights) if up)

    @property
    def gaps(self) -> str:
        return "".join(f"M{at} 0h1V100h-1" for at, count in enumerate(self.executions) if not count)

    @property
    def rates(self) -> str:
        """A line that breaks wherever there is no outcome."""
        path, scale = "", 100 * 100 / self.most_percent
        for is_known, run in groupby(range(len(self.failed)), lambda at: self.decided[at] > 0):
            if is_known:
                ys = {at: 100 - scale * self.failed[at] / self.decided[at] for at in run}
                path += "M" + " ".join(f"{at}.5 {y:.3g}" for at, y in ys.items()) + "h0"
        return path

    @property
    def sparkline(self) -> list[tuple[float, float]]:
        """The failure rate in steps that end with the latest: pairs of 0 to 1, across and up."""
        steps = len(self.decided)
        width = -(-steps // _SPARK_POINTS)
        ends = range(steps, 0, -width)[::-1]
        counts = [[sum(of[max(end - width, 0) : end]) for of in self[1:]] for end in ends]
        return [
            (at / max(len(counts) - 1, 1), failed / decided)
            for at, (decided, failed) in enumerate(counts)
            if decided
        ]


def rise(now: Totals, before: Totals) -> float | None:
    """By how many standard errors a failure rate has risen, so that a few attempts count little.

    >>> rise(Totals(2, 1, 1), Totals(2, 2, 0)) < rise(Totals(99, 70, 29), Totals(99, 90, 9))
    True
    """
    if now.failure_rate is None or before.failure_rate is None:
        return None
    pooled = (now.failed + before.failed) / (now.decided + before.decided)
    variance = pooled * (1 - pooled) * (1 / now.decided + 1 / before.decided)
    return (now.failure_rate - before.failure_rate) / math.sqrt(variance) if variance else 0


def ticks(seconds: float) -> list[float]:
    """At most five round numbers from 0 on.

    >>> ticks(130)
    [0, 50, 100]
    """
    power = 10 ** math.floor(math.log10(seconds / 5))
    step = next(power * times for times in (1, 2, 5, 10) if seconds / (power * times) < 5)
    return [step * number for number in range(int(seconds / step) + 1)]


def _shown(times: Floats, zone: tzinfo) -> Floats:
    return np.where(times > EARLIEST_DATE, wall_clock(times, zone), times)


def _round_above(most: float) -> int:
    """An even, round number that is no less, to be the top of an axis.

    >>> _round_above(0), _round_above(17), _round_above(100), _round_above(333)
    (2, 20, 100, 400)
    """
    power = 10 ** math.floor(math.log10(max(most, 1)))
    tops = (times * power for times in (1, 2, 3, 4, 6, 8, 10))
    return int(next(top for top in tops if top >= most and top % 2 == 0))
