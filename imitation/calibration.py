"""What the filter needs to know of a log, measured on the log itself."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from .features import Floats

Logs = Iterable[tuple[Floats, Floats]]
"""Rising times, and positions of shape (times, robots, 2) with NaN where a robot was not seen."""

LEAST_NOISE = 0.001
LEAST_SPEED = 0.01


def noise_in(logs: Logs) -> float:
    """A coordinate's standard error, from how far samples lie off their neighbours' line."""
    residuals = [np.empty((0, 2))]
    for times, path in paths(logs):
        along = ((times[1:-1] - times[:-2]) / (times[2:] - times[:-2]))[:, None]
        off = path[1:-1] - (1 - along) * path[:-2] - along * path[2:]
        residuals.append(abs(off) / np.sqrt(1 + along**2 + (1 - along) ** 2))
    # A quantile ignores sharp turns and glitches. Four in five normal errors are under 1.28 sigma.
    return max(_quantile(residuals, 0.8) / 1.2816, LEAST_NOISE)


def speed_in(logs: Logs) -> float:
    """How fast the robots go when they hurry, over a second or more so that noise counts little."""
    speeds = [np.empty(0)]
    for times, path in paths(logs):
        later = times.searchsorted(times + 1)
        now = np.flatnonzero(later < len(times))
        distances = np.linalg.norm(path[later[now]] - path[now], axis=1)
        speeds.append(distances / (times[later[now]] - times[now]))
    return max(_quantile(speeds, 0.95), LEAST_SPEED)


def paths(logs: Logs) -> Iterator[tuple[Floats, Floats]]:
    """The times and positions at which each robot was seen."""
    for times, robots in logs:
        for path in robots.swapaxes(0, 1):
            seen = ~np.isnan(path).any(1)
            yield times[seen], path[seen]


def _quantile(parts: list[Floats], share: float) -> float:
    values = np.concatenate(parts)
    return float(np.quantile(values, share)) if values.size else 0.0
