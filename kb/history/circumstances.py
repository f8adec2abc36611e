"""Which robots tend to work at a time of day, or in a context such as a case or a place."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...errors import InputError
from ...records.arrays import Flags
from ...records.executions import CASE, Floats, context_key, times_of
from ...records.times import DAY, Time, seconds_of, wall_clock
from ...records.values import context_value
from ..storage.world import World
from .selection import known_key, matching

HOUR = 3_600
NEAR = 1 / 8
"""Two numbers are alike if at most this share of the executions lies between them."""
PRIOR_EXECUTIONS = 40
"""A robot counts as having so many more executions, in the team's usual circumstances."""
TEMPERING = 0.5
"""The power of each likelihood ratio. Circumstances repeat much of what an atom says."""


def robot_weights(world: World, time: Time | None, context: Mapping[str, object]) -> Floats:
    """How much likelier each robot is than the team to work in these circumstances: naive Bayes.

    Raises:
        InputError: The time cannot be used, or no execution has a key of the context.
    """
    robots, size = world.executions["robot"], len(world.names["robot"])
    circumstances = [_alike_in(world, key, value) for key, value in context.items()]
    if time is not None:
        circumstances.append(_alike_in_time_of_day(world, time))
    ratios = np.ones(size)
    for is_known, is_alike in circumstances:
        if is_alike.any():
            usual = np.count_nonzero(is_alike) / np.count_nonzero(is_known)
            alike, known = (np.bincount(robots[of], minlength=size) for of in (is_alike, is_known))
            ratios *= (alike / usual + PRIOR_EXECUTIONS) / (known + PRIOR_EXECUTIONS)
    return ratios**TEMPERING


def _alike_in_time_of_day(world: World, time: Time) -> tuple[Flags, Flags]:
    """Which executions have a time, and which began within an hour of this time of day."""
    times = times_of(world.executions)
    if not (is_timed := ~np.isnan(times)).any():
        raise InputError("no execution has a time, so a time tells nothing")
    clock = wall_clock(np.append(times, seconds_of(time, zone=world.zone)), world.zone)
    return is_timed, (clock[:-1] - clock[-1] + HOUR) % DAY <= 2 * HOUR


def _alike_in(world: World, key: str, value: object) -> tuple[Flags, Flags]:
    """Which executions have a value for the key, and which have one like this."""
    key = known_key(world, context_key(key))
    column, wanted = world.executions.context(key), context_value(value)
    numbers = column.numbers[~np.isnan(column.numbers)]
    if key == CASE or wanted is None or isinstance(wanted, str) or not len(numbers):
        return column.given, matching(column, value)
    middle = (np.mean(numbers < wanted) + np.mean(numbers <= wanted)) / 2
    shares = np.clip([middle - NEAR, middle + NEAR], 0, 1)
    low, high = np.quantile(numbers, shares, method="nearest")
    return column.given, (low <= column.numbers) & (column.numbers <= high)
