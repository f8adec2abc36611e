"""How likely each task of a plan is to meet its deadline, by simulating the plan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .pricing import LEAST_CHANCE
from .problem import Floats, Slot, Work

_MOST_RUNS, _FEWEST_RUNS, _DRAWS = 1000, 100, 1_000_000


def on_time(
    work: Work,
    slots: Sequence[Slot],
    weights: Floats,
    chances: Floats,
    spreads: Floats,
    failure_costs: Floats,
    tries: float,
) -> list[float]:
    """The probability that each slot's task has succeeded by its deadline.

    Durations are log-normal, a failed task is tried again by the same robots, and delays pass on
    to whatever comes later.

    Args:
        work: The tasks and robots.
        slots: The plan's timetable.
        weights: Shape (slots, classes): the probability of each hidden class of job.
        chances: The same shape: that an attempt succeeds, independently of others in its class.
        spreads: The standard deviation of the logarithm of its duration.
        failure_costs: The seconds that each of its failures adds.
        tries: After so many failures a job is given up.
    """
    shape = len(slots), min(max(_DRAWS // max(len(slots), 1), _FEWEST_RUNS), _MOST_RUNS)
    shares, waits, normals = _draws(shape)
    classes = (shares > weights.cumsum(1).T[:-1, :, None]).sum(0)
    rates = -np.log1p(-chances.clip(LEAST_CHANCE, 1 - 1e-12))
    failures = np.floor(waits / np.take_along_axis(rates, classes, 1))  # Geometric.
    planned = np.array([slot.end - slot.start for slot in slots])
    seconds = planned[:, None] * np.exp(spreads[:, None] * normals)
    seconds += np.minimum(failures, tries - 1) * failure_costs[:, None]

    free: list[Floats] = list(work.ready)
    ends: dict[int, Floats] = {}
    for slot, taken in zip(slots, seconds, strict=True):
        start = work.releases[slot.task]
        for robot, trip in zip(slot.robots, slot.trips, strict=True):
            start = np.maximum(start, free[robot] + trip)
        for first in work.after[slot.task]:
            start = np.maximum(start, ends[first])
        ends[slot.task] = start + taken
        for robot in slot.robots:
            free[robot] = ends[slot.task]
    met = np.array(list(ends.values())).reshape(shape) <= work.deadlines[list(ends), None] + 1e-6
    return list((met & (failures < tries)).mean(1).tolist())


@lru_cache(8)
def _draws(shape: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
    """Uniform, exponential and normal numbers. The first two are spread evenly along each row."""
    rng = np.random.default_rng(0)
    even = np.broadcast_to((np.arange(shape[1]) + 0.5) / shape[1], shape)
    return rng.permuted(even, axis=1), -np.log(rng.permuted(even, axis=1)), rng.normal(size=shape)
