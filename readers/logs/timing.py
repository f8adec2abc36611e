"""Each row's start, end and duration, from whichever of them a log gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...records.evidence import EARLIEST_DATE
from ...tabulation import counted
from ..tables.table import Column, Floats
from ..tables.times import read_times
from ..tables.values import durations, is_number, unit_of, unread
from .findings import Findings
from .options import LogOptions

_TIME_OF_DAY = r"^\d\d?:\d\d"


class Timing(NamedTuple):
    """Seconds for each row, NaN where unknown. A lone time is a start."""

    start: Floats
    end: Floats
    seconds: Floats
    roles: list[str]
    """Those of the columns that were used."""
    precision: dict[str, float]
    """The seconds to which `start` and `end` are written. One that is worked out has none."""
    again: Floats
    """How much later the clocks showed each start once more, as they do when they go back; or 0."""


class _Moments(NamedTuple):
    """One column of `Times`."""

    seconds: Floats
    again: Floats
    precision: float | None = None


def read_timing(roles: Mapping[str, Column], options: LogOptions, findings: Findings) -> Timing:
    """Rows with a time that cannot be read, or that end before they start, are skipped."""
    used: list[str] = []
    given = {key: column for key in ("start", "end") if (column := _dated(roles, key, used))}
    # Beside a whole interval, a plain time is when the row was written, perhaps on another clock.
    if (len(given) < 2 or not given["start"].filled.all()) and "time" in roles:
        given["time"] = _dated(roles, "time", used) or roles["time"]
    elif not given and "date" in roles:
        given["time"] = roles["date"]
        used.append("date")
    read = _read(given, options, findings)
    count = len(findings.kept)
    unknown = _Moments(np.broadcast_to(np.nan, count), np.broadcast_to(0.0, count))
    time = read.get("time", unknown)
    # Beside one end of an interval, a plain time is the other end.
    first = read.get("start", time)
    last = read.get("end", time if "start" in read else unknown)
    start, end = first.seconds, last.seconds
    if "date" in used or "start_date" in used:
        end = _past_midnight(roles, start, end)
    if last.again.any():
        end = np.where(end < start, end + last.again, end)
    start = latest_start(start, first.again, end)
    seconds = end - start
    if "duration" in roles and np.isnan(seconds).all():
        used.append("duration")
        seconds = _read_durations(roles["duration"], findings)
        start, end = either(start, end - seconds), either(end, start + seconds)
    findings.skip(seconds < 0, "ends before it starts")
    if "time" in read:
        start = np.where(np.isnan(end), either(start, time.seconds), start)
    written = {"start": first.precision, "end": last.precision}
    precision = {key: seconds for key, seconds in written.items() if seconds}
    return Timing(
        start, end, seconds, used, precision, unknown.again if "end" in read else first.again
    )


def latest_start(start: Floats, again: Floats, end: Floats) -> Floats:
    """Work that began at a time that the clocks showed twice is taken to be as short as it can."""
    return np.where(start + again <= end, start + again, start) if again.any() else start


def either(first: Floats, *others: Floats) -> Floats:
    """For each row, the first of these that is known."""
    return np.where(np.isnan(first), either(*others), first) if others else first


def _read(
    given: Mapping[str, Column], options: LogOptions, findings: Findings
) -> dict[str, _Moments]:
    if not given:
        return {}
    units = {unit_of(column.heading) for column in given.values()}
    unit = options.time_unit or (units.pop() if len(units) == 1 else None)
    read = read_times(list(given.values()), options.day_first, unit, options.zone)
    for at, column in enumerate(given.values()):
        findings.skip_cells(column, read.faults(at, column))
    if read.day_first is not None:
        findings.conventions["day_first"] = read.day_first
    if (read.seconds > EARLIEST_DATE).any():
        read.seconds[read.seconds <= 0] = np.nan  # Among dates, a clock's zero was never set.
    return dict(zip(given, map(_Moments, read.seconds, read.again, read.precisions), strict=True))


def _read_durations(column: Column, findings: Findings) -> Floats:
    unit = unit_of(column.heading)
    seconds = durations(column, unit or "s")
    if not unit and any(map(is_number, column.sample())):
        findings.notes.append(f"read {column.heading} as seconds")
    if rows := unread(column, seconds):
        first = column.error(rows[0], "is no length of time such as 90, 0:01:30 or 1m 30s")
        count = counted(len(rows), "row")
        findings.notes.append(f"took no duration from {count}; on line {first.line}, {first.cause}")
    return seconds


def _dated(roles: Mapping[str, Column], key: str, used: list[str]) -> Column | None:
    """A time column, with its dates if they stand in a column of their own. It adds to `used`."""
    if key not in roles:
        used += [f"{key}_date"] * (f"{key}_date" in roles)
        return roles.get(f"{key}_date")
    column = roles[key]
    used.append(key)
    day = next((role for role in (f"{key}_date", "date", "start_date") if role in roles), None)
    if day is None:
        return column
    used.append(day)
    days = roles[day].cells.replaced(r"[ T]00:00(:00)?(\.0+)?$", "")
    is_bare = column.cells.matches(_TIME_OF_DAY)
    return column._replace(texts=days.beside(column.cells).where(is_bare, column.cells))


def _past_midnight(roles: Mapping[str, Column], start: Floats, end: Floats) -> Floats:
    """Where a row has one date, work from 23:50 to 00:10 ends on the next day."""
    if "end_date" in roles or "end" not in roles:
        return end
    wraps = (start - end > 12 * 3600) & roles["end"].cells.matches(_TIME_OF_DAY)
    return np.asarray(end + 24 * 3600 * wraps)
