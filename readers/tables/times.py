"""Columns of text as times. A table's time columns are read together, by one convention.

>>> times([Column("start", ["13/01/1970 00:00", "02/01/1970 0:01"], [2, 3], "log.csv")]).tolist()
[[1036800.0, 86460.0]]

Arrow reads a column that is all ISO 8601. In any other, the time of day is taken out of each cell,
so that dateutil, which is slow, is asked only once for each day of a log.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from ...errors import InputError
from ...records.evidence import EARLIEST_DATE
from ...records.times import DAY, LATEST_DATE
from .table import Column, Flags, Floats
from .values import TIME_UNITS, in_seconds, is_number, numbers, unread

YEAR_2100 = 4.2e9
"""A larger number counts smaller units than seconds since 1970."""
SPREADSHEET_1970 = 25569
"""The number that spreadsheets give to its first day."""

_EPOCH = datetime(1970, 1, 1)
_SPREADSHEET_DAYS = (36526, 55153)  # The years 2000 to 2050, as spreadsheets number their days.
_DISORDER = 120  # Seconds by which rows may be out of order, with no change of the clocks.
_PRECISIONS = (DAY, 60, 1, 1e-3, 1e-6)
_ODD = "has a time zone where most times have none, or the reverse"

_CLOCK = r"(?:^|,? |[T_,])(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
_TWELVE_HOURS = re.compile(r"(?i)\d\s*[ap]\.?m")
_DATE_LIKE = re.compile(r"\d:\d\d|\d[-/.]\d+[-/.]\d|^\d{8}|(?i:[a-z]{3}).*\d{4}|\d-\w{3}-\d")
_PACKED_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
_YEAR_LAST = re.compile(r"(?<![-\d:/.])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_AROUND_OFFSET = re.compile(r"(UTC|GMT)(?=[-+])|(?<=\d\d) ?(\([\w ]+\)|\[[\w/]+\])$")
"""dateutil reads UTC+2 as two hours behind, and refuses the names that Java and JavaScript add."""


class Times(NamedTuple):
    """What one time column says."""

    seconds: Floats
    """Since 1970, or on the file's own clock. NaN for a blank, and for whatever is no time."""
    again: Floats
    """How much later the clocks show that time once more, as they do when they go back; or 0."""
    precision: float | None = None
    """The seconds to which it is written: a day, a minute, a second or less."""
    faults: Mapping[int, InputError] = {}
    """For each row that holds something and gave no time."""
    day_first: bool | None = None


def times(
    columns: Sequence[Column],
    *,
    day_first: bool | None = None,
    unit: str | None = None,
    zone: tzinfo = UTC,
) -> Floats:
    """The seconds of `read_times`, unless some cell is neither blank nor a time."""
    read = read_times(columns, day_first, unit, zone)
    for fault in (fault for column in read for fault in column.faults.values()):
        raise fault
    return np.array([column.seconds for column in read])


def read_times(
    columns: Sequence[Column], day_first: bool | None, unit: str | None, zone: tzinfo
) -> list[Times]:
    """Dates that name no zone are in `zone`, and plain numbers count `unit` of `TIME_UNITS`.

    With no `unit` they count seconds, unless their size shows them to be ms, µs or ns since 1970.
    """
    columns = [column._replace(texts=column.cells) for column in columns]
    samples = [column.sample() for column in columns]
    counts = [text for sample in samples for text in sample if is_number(text)]
    are_packed_dates = not unit and all(map(_PACKED_DATE.fullmatch, counts))
    if 2 * len(counts) > sum(map(len, samples)) and not are_packed_dates:
        values = np.array([numbers(column, lenient=True) for column in columns])
        unit = unit or _unit(columns, values)
        if is_local := unit == "days" and _are_spreadsheet_days(values):
            values, unit = np.round((values - SPREADSHEET_1970) * DAY, 3), "s"
        seconds, is_odd = in_seconds(values, unit), np.zeros(values.shape, bool)
        precisions = [_precision(np.round(1e6 * row), max(TIME_UNITS[unit], 1)) for row in seconds]
    else:
        microseconds, zoned, day_first = _dates(columns, day_first, zone)
        is_time = microseconds > 0
        is_local = bool(2 * np.count_nonzero(zoned & is_time) <= np.count_nonzero(is_time))
        microseconds[is_odd := is_time & (zoned == is_local)] = np.nan
        precisions = list(map(_precision, microseconds, map(_written_precision, samples)))
        seconds = np.divide(microseconds, 1e6, microseconds)
    again = np.broadcast_to(0.0, seconds.shape)
    if is_local and str(zone) != "UTC":
        seconds, again = _in_zone(seconds, zone)
        if len(columns) == 1:
            _follow_clock_back(seconds[0], again[0])
    faults = (
        {r: column.error(r, _ODD if odd[r] else "is not a time") for r in unread(column, values)}
        for column, values, odd in zip(columns, seconds, is_odd, strict=True)
    )
    return list(map(partial(Times, day_first=day_first), seconds, again, precisions, faults))


def _unit(columns: Sequence[Column], values: Floats) -> str:
    """What times that are plain numbers count, as far as their size shows it."""
    typical = np.median(values[values > 0]) if (values > 0).any() else 0
    for unit in ("s", "ms", "us", "ns"):
        if EARLIEST_DATE <= typical * TIME_UNITS[unit] <= YEAR_2100:
            return unit
    if typical > YEAR_2100:
        cause = "is too large for seconds; say what it counts with --time-unit"
    elif typical and _are_spreadsheet_days(values):
        cause = "could be a spreadsheet's date or seconds; say --time-unit days or --time-unit s"
    else:
        return "s"
    column, row = np.argwhere(values >= typical)[0]
    raise columns[column].error(row, cause)


def _are_spreadsheet_days(values: Floats) -> bool:
    known = values[values > 0]
    return np.array_equal(known, known.clip(*_SPREADSHEET_DAYS))


def _written_precision(sample: list[str]) -> float:
    if re.search(r"\d:\d\d:|T\d{6}|\d{14}", written := " ".join(sample)):
        return 1
    return 60 if re.search(r":|T\d", written) else DAY


def _precision(microseconds: Floats, written: float) -> float:
    """As written, or finer if some time is. Several times that are all midnight are dates."""
    for some in (microseconds[:1000], microseconds):  # The first few may settle it.
        known = some[np.abs(some) < 2**62].astype(np.int64)
        if (step := int(np.gcd.reduce(known))) % 1000:
            break
    if len(known) > 1 and step and step % (DAY * 10**6) == 0:
        return DAY
    return next(each for each in _PRECISIONS if each <= written and step % round(each * 1e6) == 0)


def _dates(
    columns: Sequence[Column], day_first: bool | None, zone: tzinfo
) -> tuple[Floats, Flags, bool | None]:
    """Microseconds since 1970 or NaN, in a row for each column, and which cells name their zone.

    The last result is `day_first` as it was given, or else as some date shows it.
    """
    microseconds = np.full((len(columns), len(columns[0].texts)), np.nan)
    zoned, spelled = np.zeros(microseconds.shape, bool), {}
    for at, column in enumerate(columns):
        cells = column.cells.take(filled := column.filled)
        for has_zone in (False, True):
            if (counts := cells.iso_nanoseconds(zoned=has_zone)) is not None:
                microseconds[at][filled], zoned[at] = (counts + 500) // 1000, has_zone
                break
        else:  # One o'clock is an hour on both the 12 and the 24-hour clock.
            spelled[at] = column.cells.replaced(_CLOCK, " 01:00:00").distinct
    if day_first is None:
        dates = (_YEAR_LAST.search(text) for days, _ in spelled.values() for text in days)
        fits = ((int(date[1]) <= 12, int(date[3]) <= 12) for date in dates if date)
        day_first = next((second for first, second in fits if first != second), None)
    for at, (days, day) in spelled.items():
        found = list(map(_YEAR_LAST.search, days))
        is_doubtful = np.array([day_first is None and _needs_order(date) for date in found])[day]
        if is_doubtful.any() and columns[at].is_usual(np.array(list(map(bool, found)))[day]):
            cause = "could be day-first or month-first; say --day-first or --month-first"
            raise columns[at].error(int(is_doubtful.argmax()), cause)
        moments = [_moment(text, day_first is not False, zone) for text in days]
        zoned[at] = np.array([bool(moment and moment.tzinfo) for moment in moments])[day]
        on_twelve = np.array([bool(_TWELVE_HOURS.search(text)) for text in days])[day]
        figures = (cells.distinct for cells in columns[at].cells.extracted(_CLOCK))
        hour, minute, second = (
            np.array([float(text.replace(",", ".") or blank) for text in texts]).take(positions)
            for (texts, positions), blank in zip(figures, (1, 0, 0), strict=True)
        )
        hour = np.where(is_doubtful | (hour > 23), np.nan, np.where(on_twelve, hour % 12, hour))
        past_one = np.round(1e6 * (3600 * (hour - 1) + 60 * minute + second))
        microseconds[at] = np.array(list(map(_microseconds, moments)))[day] + past_one
    return microseconds, zoned, day_first


def _needs_order(date: re.Match[str] | None) -> bool:
    """Whether the order of day and month must be known. Nobody puts the month first with dots."""
    return bool(date and date[2] != "." and int(date[1]) != int(date[3]))


def _microseconds(moment: datetime | None) -> float:
    if moment is None:
        return np.nan
    return (moment - _EPOCH.replace(tzinfo=moment.tzinfo and UTC)) / timedelta(microseconds=1)


def _moment(text: str, day_first: bool, zone: tzinfo) -> datetime | None:
    from dateutil.parser import parse

    date, bare = _YEAR_LAST.search(text), _AROUND_OFFSET.sub("", text[:100])
    if len(text) > 100 or not _DATE_LIKE.search(text) or (date and re.search(r"-\d\d$", date[0])):
        return None  # 24-03-01 may as well begin with its year.
    with suppress(ValueError, ArithmeticError):
        offset = partial(_offset, zone)
        moment = parse(bare, default=_EPOCH, dayfirst=bool(date and day_first), tzinfos=offset)
        moment.utcoffset()  # Refuses an offset of a day or more.
        # dateutil swaps day and month where they do not fit the order that it was given.
        return None if date and moment.day != int(date[1 if day_first else 3]) else moment
    return None


def _offset(zone: tzinfo, name: str | None, seconds: int | None) -> int | None:
    """Of a name such as CEST, as the given zone uses it, or else as all that use it agree."""
    if seconds is not None or not name:
        return seconds
    [offset] = _abbreviations(zone).get(name) or _abbreviations(None).get(name, set())
    return offset


@cache
def _abbreviations(zone: tzinfo | None) -> dict[str | None, set[int]]:
    """The offsets that each name stands for this year, in one zone or in all."""
    offsets, year = defaultdict(set), datetime.now(UTC).year
    for each in [zone] if zone else map(ZoneInfo, available_timezones()):
        for moment in (datetime(year, month, 1, tzinfo=each) for month in (1, 7)):
            offsets[moment.tzname()].add(int((moment.utcoffset() or timedelta()).total_seconds()))
    return offsets


def _in_zone(shown: Floats, zone: tzinfo) -> tuple[Floats, Floats]:
    """When a zone's clocks first show some times, and how much later they show them again."""

    def offsets(times: Floats, fold: int = 0) -> Floats:
        moments = (_EPOCH + timedelta(seconds=time) for time in times.tolist())
        found = (moment.replace(tzinfo=zone, fold=fold).utcoffset() for moment in moments)
        return np.array([offset.total_seconds() if offset else 0.0 for offset in found])

    is_dated = (shown > EARLIEST_DATE) & (shown < LATEST_DATE)
    day = np.where(is_dated, shown / DAY, 0).astype(np.intp)
    at_midnight = np.zeros(day.max(initial=0) + 2)
    days = np.flatnonzero(np.bincount(day[is_dated]))
    for each in (days, days + 1):
        at_midnight[each] = offsets((each * DAY).astype(np.float64))
    first, again = shown - at_midnight[day], np.zeros(shown.shape)
    on_a_change = (np.diff(at_midnight) != 0)[day] & is_dated
    before, after = (offsets(shown[on_a_change], fold) for fold in (0, 1))
    first[on_a_change] = shown[on_a_change] - before
    again[on_a_change] = np.maximum(before - after, 0)
    return first, again


def _follow_clock_back(seconds: Floats, again: Floats) -> None:
    """Where rows are in order of time, those after the clock steps back are in its second hour."""
    others = seconds[(again == 0) & ~np.isnan(seconds)]
    rows = np.flatnonzero(again)[:: -1 if len(others) and others[0] > others[-1] else 1]
    for hour in np.split(rows, np.flatnonzero(np.abs(np.diff(seconds[rows])) > DAY) + 1):
        second = hour[1:][np.logical_or.accumulate(np.diff(seconds[hour]) < -_DISORDER)]
        seconds[second] += again[second]
        again[second] = 0
