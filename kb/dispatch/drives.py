"""Tells the drive to a drop-off from the work, in a log that times them together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...planning.allocation.problem import Floats
from ...records.evidence import Outcome
from ..estimates.team_estimates import Context
from ..storage.parts import Map
from .team import Forecast, Team

_RECENT, _FEWEST = 200, 10
"""How many of a process's deliveries are looked at, and how many it takes."""
_ENDS = ("place", "dropoff")


class Drive(NamedTuple):
    """The drive's part in the logged durations of a process."""

    seconds: float
    """Its share of the median duration."""
    spread: float
    """The standard deviation of the durations' logarithm that it leaves unexplained."""


def forecast_without_drives(
    team: Team, work: Sequence[tuple[str, Context]], time: float | None = None
) -> Forecast:
    """The forecast with only the work left in its durations, for the map to add each drive to."""
    drives = team.world.derived(_no_drives_yet, Map)
    keys = team.world.executions.keys
    pieces, contexts = [], [context for _, context in work]
    for piece, (process, context) in enumerate(work if team.world.places else ()):
        if all(end in context and end in keys for end in _ENDS):
            if drives.get(process, (None, 0))[1] < _FEWEST:
                drives[process] = _logged_drive(team, process)
            if drive := drives[process][0]:
                contexts[piece] = {key: context[key] for key in context if key not in _ENDS}
                pieces.append((piece, *drive))
    forecast = team.forecast(work, time, contexts)
    if pieces:
        rows, drive_seconds, spreads = map(np.array, zip(*pieces, strict=True))
        whole = forecast.seconds[rows]
        seconds = forecast.seconds[rows] = np.maximum(whole - drive_seconds[:, None], 0)
        forecast.failure_seconds[rows] *= seconds / np.maximum(whole, 1e-9)
        # The spread is of the whole, and so is that much greater as a share of the work alone.
        forecast.spread[rows] = spreads[:, None] * whole / np.maximum(seconds, 1e-9)
    return forecast


def _no_drives_yet(_: object) -> dict[str, tuple[Drive | None, int]]:
    """What was found for each process, which is kept until the next fit or map."""
    return {}


def _logged_drive(team: Team, process: str) -> tuple[Drive | None, int]:
    """With the number of deliveries. None unless durations grow by at least half the drive."""
    trips, seconds = _deliveries(team, process)
    if len(trips) < _FEWEST or np.cov(trips, seconds)[0, 1] < np.var(trips, ddof=1) / 2:
        return None, len(trips)
    handling = max(np.median(seconds - trips), 0)
    spread = np.log(seconds / np.maximum(handling + trips, 1e-9)).std()
    return Drive(float(np.median(seconds) - handling), float(spread)), len(trips)


def _deliveries(team: Team, process: str) -> tuple[Floats, Floats]:
    """The drive by the map and the duration of the latest deliveries that did not fail."""
    world, table = team.world, team.world.executions
    ends = [table.context(end) for end in _ENDS]
    timed = (table["seconds"] > 0) & (table["outcome"] != Outcome.FAILED)
    chosen = timed & (table["process"] == team.record.column(process))
    rows = np.flatnonzero(chosen & ends[0].given & ends[1].given)[-_RECENT:]
    trips = np.full(len(rows), np.inf)
    places, dropoffs = (map(str, end.take(rows).values()) for end in ends)
    for at, (robot, place, dropoff) in enumerate(
        zip(table["robot"][rows].tolist(), places, dropoffs, strict=True)
    ):
        if dropoff in world.places:
            trips[at] = team.travel.trip(world.names["robot"][robot], dropoff, place)
    return trips[trips < np.inf], table["seconds"][rows][trips < np.inf]
