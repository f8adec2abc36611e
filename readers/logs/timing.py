"""Each row's start, end and duration, from whichever of them a log gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...records.evidence import EARLIEST_DATE, SkippedRow
from ...records.executions import Precision
from ...records.times import DAY, LATEST_DATE
from ..tables.table import Column, Floats
from ..tables.times import Times, read_times
from ..tables.values import durations, is_number, unit_of, unread
from .log import Log

_TIME_OF_DAY = r"^\d\d?:\d\d"


class Timing(NamedTuple):
    """Seconds for each row, NaN where unknown. A lone time is a start."""

    start: Floats
    end: Floats
    seconds: Floats
    roles: list[str]
    """Those of the columns that were used."""
    start_precision: Precision
    end_precision: Precision
    """How finely `start` and `end` are written. One that is worked out has none."""
    again: Floats
    """How much later the clocks showed each start once more, as they do when they go back; or 0."""


def read_timing(log: Log) -> Timing:
    """Rows with a time that cannot be read, or that end before they start, are skipped."""
    roles, used = log.roles, list[str]()
    given = {key: column for key in ("start", "end") if (column := _dated(roles, key, used))}
    # Beside a whole interval, a plain time is when the row was written, perhaps on another clock.
    if "time" in roles and (len(given) < 2 or not given["start"].filled.all()):
        given["time"] = _dated(roles, "time", used) or roles["time"]
    elif not given and "date" in roles:
        given["time"] = roles["date"]
        used.append("date")
    read = dict(zip(given, _read(list(given.values()), log) if given else (), strict=True))
    unknown = Times(np.broadcast_to(np.nan, log.rows), np.broadcast_to(0.0, log.rows))
    time = read.get("time", unknown)
    # Beside one end of an interval, a plain time is the other end.
    first = read.get("start", time)
    last = read.get("end", time if "start" in read else unknown)
    start, end = first.seconds, last.seconds
    if ("date" in used or "start_date" in used) and "end" in roles and "end_date" not in roles:
        # Where a row has one date, work from 23:50 to 00:10 ends on the next day.
        end = end + DAY * ((start - end > DAY / 2) & roles["end"].cells.matches(_TIME_OF_DAY))
    if last.again.any():
        end = np.where(end < start, end + last.again, end)
    start = latest_start(start, first.again, end)
    seconds = end - start
    if "duration" in roles and np.isnan(seconds).all():
        used.append("duration")
        seconds = _read_durations(roles["duration"], log)
        start, end = either(start, end - seconds), either(end, start + seconds)
    log.skip(seconds < 0, "ends before it starts")
    if "time" in read:
        start = np.where(np.isnan(end), either(start, time.seconds), start)
    again = unknown.again if "end" in read else first.again
    precisions = Precision.of_step(first.precision), Precision.of_step(last.precision)
    return Timing(start, end, seconds, used, *precisions, again)


def latest_start(start: Floats, again: Floats, end: Floats) -> Floats:
    """Work that began at a time that the clocks showed twice is taken to be as short as it can."""
    return np.where(start + again <= end, start + again, start) if again.any() else start


def either(first: Floats, *others: Floats) -> Floats:
    """For each row, the first of these that is known."""
    return np.where(np.isnan(first), either(*others), first) if others else first


def _read(columns: list[Column], log: Log) -> list[Times]:
    units, options = {unit_of(column.heading) for column in columns}, log.options
    unit = options.time_unit or (units.pop() if len(units) == 1 else None)
    read = read_times(columns, options.day_first, unit, options.zone)
    if read[0].day_first is not None:
        log.conventions["day_first"] = read[0].day_first
    are_dates = any((times.seconds > EARLIEST_DATE).any() for times in read)
    for column, times in zip(columns, read, strict=True):
        for row, error in times.faults.items():
            log.skipped += [SkippedRow(column.lines[row], error.cause)] * bool(log.kept[row])
            log.kept[row] = False
        if are_dates:  # A clock's zero was never set, and a database says "not yet" by 9999.
            times.seconds[is_unset := (times.seconds <= 0) | (times.seconds > LATEST_DATE)] = np.nan
            remark = f"took no {column.heading} from {{}} with a date such as 1970-01-01 or 9999"
            log.note(np.count_nonzero(is_unset & log.kept), "row", remark)
    return read


def _read_durations(column: Column, log: Log) -> Floats:
    unit = unit_of(column.heading)
    seconds = durations(column, unit or "s")
    if not unit and any(map(is_number, column.sample())):
        log.notes.append(f"read {column.heading} as seconds")
    if rows := unread(column, seconds):
        first = column.error(rows[0], "is no length of time such as 90, 0:01:30 or 1m 30s")
        example = f"on line {first.line}, {first.cause}"
        log.note(len(rows), "row", "took no duration from {}; " + example)
    return seconds


def _dated(roles: dict[str, Column], key: str, used: list[str]) -> Column | None:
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
