"""How work is likely to go with each robot: its chance, and its duration without the drives.

A plan adds two drives by the map: the *approach* to a task's place, and the *carry* from there to
its drop-off. A log may time either together with the work, and then it is taken out here.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...chances.groups import Flags, Floats, Ints
from ...records.evidence import Outcome
from ...records.executions import Value, plain_number
from ..estimates.team_estimates import Context
from .habits import by_robot, lately
from .team import Team

_MOST, _FEWEST = 200, 10
"""How many of a process's executions are compared with their drives, and how many it takes."""
_ENDS = "place", "dropoff"


class Forecast(NamedTuple):
    """Each array has the shape (pieces of work, robots)."""

    chance: Floats
    """The probability that an attempt succeeds; NaN where no outcome of the process is known."""
    variance: Floats
    """The variance of the true success rate around `chance`."""
    able: Floats
    """The probability that the robot does such work at all. It is 1 once it has, or by `can/2`."""
    retry: Flags
    """The robot was written off and is due another try, so that a repair is noticed."""
    seconds: Floats
    """The median duration of an attempt that does not fail; NaN if the process was never timed."""
    spread: Floats
    """The standard deviation of the logarithm of that duration."""
    failure_seconds: Floats
    """The median duration of an attempt that fails, or `seconds` if no failure was timed."""
    failure_spread: Floats


class TimedDrives(NamedTuple):
    """The seconds of a process's median duration that are drives: 0 for one that is not timed."""

    approach: float = 0
    carry: float = 0
    spread: float = 0
    """The standard deviation of the durations' logarithm that the drives leave unexplained."""


def forecast_work(
    team: Team, work: Sequence[tuple[str, Context]], time: float | None = None
) -> Forecast:
    """Every robot's chance and duration at each process in its context.

    `time` is in seconds since 1970, and by default is the moment after the latest execution.
    """
    record, contexts = team.record, team.with_own_state(context for _, context in work)
    columns = np.array([record.column(process) for process, _ in work], np.intp)
    chance, variance = (of[:, team.indices] for of in record.chances(columns, contexts, time))
    able, retry = np.ones(chance.shape), np.zeros(chance.shape, bool)
    due = {process: team.retry(process) for process in dict(work)}
    drives = np.zeros((len(work), 2))
    for piece, (column, (process, context)) in enumerate(zip(columns.tolist(), work, strict=True)):
        able[piece], retry[piece] = team.able(process), due[process]
        if not record.judges_success(column):
            chance[piece] = np.nan
        if "place" in context:
            approach, carry, unexplained = timed_drives(team, column)
            if driving := approach + carry * ("dropoff" in context):
                drives[piece] = driving, unexplained
                contexts[piece] = {k: v for k, v in contexts[piece].items() if k not in _ENDS}
    whole, spread = (of[:, team.indices] for of in record.durations(columns, contexts, time=time))
    failure_seconds, failure_spread = record.failure_lengths.beside(columns, whole, spread)
    seconds = np.maximum(whole - drives[:, :1], 0)
    if (driven := drives[:, 0] > 0).any():
        share = np.maximum(seconds[driven], 1e-9) / np.maximum(whole[driven], 1e-9)
        failure_seconds[driven] *= share
        # The spread is of the whole, and so is that much greater as a share of the work alone.
        spread[driven] = drives[driven, 1:] / share
    return Forecast(chance, variance, able, retry, seconds, spread, failure_seconds, failure_spread)


def timed_drives(team: Team, column: int) -> TimedDrives:
    """The drives in a process's durations: those by at least half of which the durations grow."""
    found = _drives_by_process(team.world)
    if column not in found:
        found[column] = _timed_drives(team, column)
    return found[column]


_drives_by_process = lately(lambda _: dict[int, TimedDrives]())


def _timed_drives(team: Team, column: int) -> TimedDrives:
    table = team.world.executions
    if not (team.world.places and "place" in table.keys):
        return TimedDrives()
    is_timed = (table["seconds"] > 0) & (table["outcome"] != Outcome.FAILED)
    chosen = np.flatnonzero(is_timed & (table["process"] == column))[-_MOST:]
    rows = by_robot(team.world, chosen.min(initial=len(table)))
    at = np.flatnonzero(np.isin(rows, chosen))
    seconds, drives = table["seconds"][rows[at]], logged_drives(team, rows, at)
    is_in, rest = np.zeros(2, bool), seconds
    # An approach that never varies cannot be seen, and is not assumed. A carry is.
    for kind, errors in ((1, 0), (0, 3)):
        if np.count_nonzero(known := ~np.isnan(drives[kind] + rest)) >= _FEWEST:
            (across, both), (_, left) = np.cov(drives[kind, known], rest[known])
            noise = np.sqrt(max(across * left - both**2, 0) / known.sum())
            is_in[kind] = both >= across / 2 and (not errors or both > errors * noise + 1e-9)
            rest = rest - drives[kind] if is_in[kind] else rest
    if not is_in.any():
        return TimedDrives()
    seconds, drives = seconds[~np.isnan(rest)], drives[:, ~np.isnan(rest)]
    drives[~is_in], work = 0, max(np.nanmedian(rest), 0)
    spread = np.log(seconds / np.maximum(work + drives.sum(0), 1e-9)).std()
    approach, carry = drives.sum(1) / max(drives.sum(), 1e-9) * max(np.median(seconds) - work, 0)
    return TimedDrives(float(approach), float(carry), float(spread))


def logged_drives(team: Team, rows: Ints, chosen: Ints) -> Floats:
    """Shape (2, chosen): the approach and the carry of some executions, by the map, or NaN.

    `rows` are by robot and then in the order of time, and `chosen` are positions among them.
    """
    world, table, drives = team.world, team.world.executions, np.full((2, len(chosen)), np.nan)

    @cache
    def number(place: Value | None) -> int | None:
        spelled = plain_number(place) if isinstance(place, float) else place
        return None if place is None else world.places.find(str(spelled))

    def ends(positions: Ints) -> Iterator[tuple[int | None, ...]]:
        both = (table.context(end).take(rows[positions].astype(np.intp)).values() for end in _ENDS)
        return zip(*(map(number, places) for places in both), strict=True)

    robots = table["robot"][rows]
    steps = zip(chosen.tolist(), ends(chosen), ends(chosen - 1), strict=True)
    for position, (at, (place, dropoff), (before, left_at)) in enumerate(steps):
        origin = before if left_at is None else left_at
        origin = origin if at and robots[at - 1] == robots[at] else None
        ways = team.travel.ways(world.names["robot"][robots[at]])
        for kind, (one, other) in enumerate([(origin, place), (place, dropoff)]):
            if one is not None and other is not None:
                drives[kind, position] = ways.tree(one).seconds[other]
    return np.where(np.isinf(drives), np.nan, drives)
