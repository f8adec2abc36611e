"""Columns of text as numbers and times. A column is read as a whole, by one convention.

>>> numbers(Column("cost", ["1,5", "", "1.200,25"], [2, 3, 4], "tasks.csv")).tolist()
[1.5, nan, 1200.25]
>>> times([Column("start", ["13/01/1970 00:00", "02/01/1970 0:01"], [2, 3], "log.csv")]).tolist()
[[1036800.0, 86460.0]]
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...records.evidence import EARLIEST_DATE
from ...records.times import DAY
from .columns import BLANKS as BLANKS
from .columns import Column as Column
from .columns import Flags
from .columns import Floats as Floats
from .columns import is_number as is_number
from .dates import in_zone, read_dates
from .headings import heading_words

MAX_NUMBER = 1e30
"""Anything larger is taken for no number, so that no arithmetic on it overflows."""

TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "days": 86400}
UNIT_NAMES = {
    name: unit
    for unit, names in {
        "ns": "ns nanos nanoseconds",
        "us": "us µs micros microseconds",
        "ms": "ms msec millis milliseconds",
        "s": "s sec secs second seconds",
        "min": "min mins minute minutes",
        "h": "h hr hrs hour hours",
        "days": "day days",
    }.items()
    for name in names.split()
}
"""The ways of writing each of the `TIME_UNITS`."""

_EPOCH_SECONDS = (EARLIEST_DATE, 4.2e9)  # To about 2100.
_SPREADSHEET_DAYS = (36526, 55153)  # The years 2000 to 2050, as spreadsheets number their days.
_SPREADSHEET_1970 = 25569
_DISORDER = 120  # Seconds by which rows may be out of order, with no change of the clocks.
_PRECISIONS = (DAY, 60, 1, 1e-3, 1e-6)

_WITH_POINT = re.compile(r"[-+]?([1-9]\d{0,2}([, ']\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?")
_WITH_COMMA = re.compile(r"[-+]?([1-9]\d{0,2}([. ']\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?")
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-zµ]+),? ?")
_PACKED_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")


class Times(NamedTuple):
    """What a table's time columns say. Each array has a row for each column."""

    seconds: Floats
    """Since 1970, or on the file's own clock. NaN for a blank, and for whatever is no time."""
    again: Floats
    """How much later the clocks show that time once more, as they do when they go back; or 0."""
    is_odd: Flags
    """Which times have a zone where most have none, or the reverse. They are not read."""
    precisions: list[float]
    """The seconds to which each column is written: a day, a minute, a second or less."""
    day_first: bool | None

    def faults(self, at: int, column: Column) -> Iterator[tuple[int, str]]:
        """Each row of one column that holds something and gave no time, with the cause."""
        odd = "has a time zone where most times have none, or the reverse"
        for row in unread(column, self.seconds[at]):
            yield row, odd if self.is_odd[at, row] else "is not a time"


def numbers(column: Column, *, lenient: bool = False) -> Floats:
    """A column's finite numbers, with NaN for blanks and, if lenient, for whatever is no number."""
    column = column._replace(texts=column.cells)
    values, rows = np.full(len(column.texts), np.nan), column.filled
    if (plain := column.cells.flagged(rows).floats()) is None:
        values = _written_numbers(column, lenient)
    else:
        values[rows] = plain
    values[np.abs(values) > MAX_NUMBER] = np.nan
    if not lenient:
        for row in unread(column, values):
            raise column.error(row, "is not a number")
    return values


def times(
    columns: Sequence[Column],
    *,
    day_first: bool | None = None,
    unit: str | None = None,
    zone: tzinfo = UTC,
) -> Floats:
    """The seconds of `read_times`, unless some cell is neither blank nor a time."""
    read = read_times(columns, day_first, unit, zone)
    for at, column in enumerate(columns):
        for row, cause in read.faults(at, column):
            raise column.error(row, cause)
    return read.seconds


def read_times(
    columns: Sequence[Column], day_first: bool | None, unit: str | None, zone: tzinfo
) -> Times:
    """Read a table's time columns together. Dates that name no zone are in `zone`.

    Plain numbers count `unit`, one of `TIME_UNITS`; without it they count seconds, unless their
    size shows them to be ms, µs or ns since 1970.
    """
    columns = [column._replace(texts=column.cells) for column in columns]
    texts = [text for column in columns for text in column.sample()]
    counted = [text for text in texts if is_number(text)]
    if 2 * len(counted) > len(texts) and (unit or not all(map(_PACKED_DATE.fullmatch, counted))):
        values = np.array([numbers(column, lenient=True) for column in columns])
        unit = unit or _unit(columns, values)
        if is_local := unit == "days" and _are_spreadsheet_days(values[values > 0]):
            values, unit = np.round((values - _SPREADSHEET_1970) * DAY, 3), "s"
        seconds, is_odd = in_seconds(values, unit), np.zeros(values.shape, bool)
        precisions = [_precision(np.round(1e6 * row), max(TIME_UNITS[unit], 1)) for row in seconds]
    else:
        microseconds, zoned, day_first = read_dates(columns, day_first, zone)
        is_time = microseconds > 0
        is_local = bool(2 * np.count_nonzero(zoned & is_time) <= np.count_nonzero(is_time))
        microseconds[is_odd := is_time & (zoned == is_local)] = np.nan
        precisions = list(map(_precision, microseconds, map(_written_precision, columns)))
        seconds = np.divide(microseconds, 1e6, microseconds)
    again = np.broadcast_to(0.0, seconds.shape)
    if is_local and str(zone) != "UTC":
        seconds, again = in_zone(seconds, zone)
        if len(columns) == 1:
            _follow_clock_back(seconds[0], again[0])
    return Times(seconds, again, is_odd, precisions, day_first)


def durations(column: Column, unit: str) -> Floats:
    """Lengths of time in seconds, with NaN for whatever is none. Plain numbers count `unit`.

    >>> durations(Column("took", ["90", "0:01:30", "1m 30s", "PT1.5M"], range(4), ""), "s").tolist()
    [90.0, 90.0, 90.0, 90.0]
    """
    seconds = in_seconds(numbers(column, lenient=True), unit)
    if rows := list(unread(column, seconds)):
        texts, positions = column.cells.take(np.array(rows)).distinct
        seconds[rows] = np.array(list(map(_written_duration, texts)))[positions]
    return seconds


def in_seconds(values: Floats, unit: str) -> Floats:
    """Numbers that count one of the `TIME_UNITS`, in seconds."""
    if unit not in TIME_UNITS:
        raise InputError(f"the time unit is one of {', '.join(TIME_UNITS)}, not {unit!r}")
    seconds = TIME_UNITS[unit]
    # 0.001 is not exact, and a time in ms must equal the same time written as a date.
    return values / round(1 / seconds) if seconds < 1 else values * seconds


def unit_of(heading: str) -> str | None:
    """The one of the `TIME_UNITS` that a heading such as `duration_ms` or `Start (min)` names."""
    return next(filter(None, map(UNIT_NAMES.get, heading_words(heading))), None)


def unit_seconds(heading: str) -> float:
    """What a length of time under a heading counts, in seconds."""
    return TIME_UNITS[unit_of(heading) or "s"]


def unread(column: Column, values: Floats) -> Iterator[int]:
    """The rows that hold something, yet gave no value."""
    missing = np.isnan(values)
    return iter(np.flatnonzero(missing & column.filled).tolist() if missing.any() else ())


def _written_precision(column: Column) -> float:
    written = " ".join(column.sample())
    return (
        1
        if re.search(r"\d:\d\d:|T\d{6}|\d{14}", written)
        else 60
        if re.search(r":|T\d", written)
        else DAY
    )


def _precision(microseconds: Floats, written: float) -> float:
    """As written, or finer if some time is. Several times that are all midnight are dates."""
    for some in (microseconds[:1000], microseconds):  # The first few may settle it.
        known = some[np.abs(some) < 2**62].astype(np.int64)
        if (step := int(np.gcd.reduce(known))) % 1000:
            break
    if len(known) > 1 and step and step % (DAY * 10**6) == 0:
        return DAY
    return next(each for each in _PRECISIONS if each <= written and step % round(each * 1e6) == 0)


def _follow_clock_back(seconds: Floats, again: Floats) -> None:
    """Where rows are in order of time, those after the clock steps back are in its second hour."""
    others = seconds[(again == 0) & ~np.isnan(seconds)]
    rows = np.flatnonzero(again)[:: -1 if len(others) and others[0] > others[-1] else 1]
    for hour in np.split(rows, np.flatnonzero(np.abs(np.diff(seconds[rows])) > DAY) + 1):
        second = hour[1:][np.logical_or.accumulate(np.diff(seconds[hour]) < -_DISORDER)]
        seconds[second] += again[second]
        again[second] = 0


def _written_duration(text: str) -> float:
    """Such as 0:01:30, 90 s, 1m 30s or PT1M30S. 1:30 could be hours or minutes, and is none."""
    spelled = re.sub(r"(\d+):(\d\d):([\d.,]+)$", r"\1h\2m\3s", text[:60].lower())
    spelled = re.sub(r"^p(\d+d)?t", r"\1", spelled)
    amounts = _AMOUNT.findall(spelled)
    units = [UNIT_NAMES.get(name, {"m": "min", "d": "days"}.get(name, "")) for _, name in amounts]
    if not amounts or not all(units) or _AMOUNT.sub("", spelled):
        return math.nan
    figures = (float(figure.replace(",", ".")) for figure, _ in amounts)
    return sum(figure * TIME_UNITS[unit] for figure, unit in zip(figures, units, strict=True))


def _written_numbers(column: Column, lenient: bool) -> Floats:
    """Numbers with decimal commas or grouped thousands."""
    texts, positions = column.cells.distinct
    plain = {
        text: unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-") for text in texts
    }
    pointed = {text: _number(plain[text], _WITH_POINT, ",") for text in plain}
    commaed = {text: _number(plain[text], _WITH_COMMA, ".") for text in plain}
    only_pointed = any(math.isnan(commaed[t]) and not math.isnan(pointed[t]) for t in plain)
    only_commaed = any(math.isnan(pointed[t]) and not math.isnan(commaed[t]) for t in plain)
    if only_pointed == only_commaed:  # The column does not settle it, so each cell has to.
        doubts = {}
        for at, text in enumerate(texts):
            if math.isnan(pointed[text]):
                pointed[text] = commaed[text]
            elif abs(pointed[text] - commaed[text]) > 0 and (only_commaed or "," in text):
                doubts[at] = f"{pointed[text]:.15g} or {commaed[text]:.15g}"
                pointed[text] = math.nan
        is_doubtful = np.isin(positions, list(doubts))
        if doubts and (not lenient or column.is_usual(is_doubtful)):
            cause = f"could be {doubts[min(doubts)]}; write it as one of those"
            raise column.error(int(is_doubtful.argmax()), cause)
    values = commaed if only_commaed and not only_pointed else pointed
    return np.array([values[text] for text in texts]).take(positions)


def _number(text: str, form: re.Pattern[str], thousands: str) -> float:
    if form.fullmatch(text):
        with suppress(ValueError):
            bare = text.replace(thousands, "").replace(" ", "").replace("'", "")
            return float(bare.replace(",", "."))
    return math.nan


def _unit(columns: Sequence[Column], values: Floats) -> str:
    """What times that are plain numbers count, as far as their size shows it."""
    known = values[values > 0]
    if not known.size:
        return "s"
    typical = np.median(known)
    for unit in ("s", "ms", "us", "ns"):
        if _EPOCH_SECONDS[0] <= typical * TIME_UNITS[unit] <= _EPOCH_SECONDS[1]:
            return unit
    if typical > _EPOCH_SECONDS[1]:
        cause = "is too large for seconds; say what it counts with --time-unit"
    elif _are_spreadsheet_days(known):
        cause = "could be a spreadsheet's date or seconds; say --time-unit days or --time-unit s"
    else:
        return "s"
    column, row = np.argwhere(values >= typical)[0]
    raise columns[column].error(row, cause)


def _are_spreadsheet_days(values: Floats) -> bool:
    return bool(((_SPREADSHEET_DAYS[0] <= values) & (values <= _SPREADSHEET_DAYS[1])).all())
