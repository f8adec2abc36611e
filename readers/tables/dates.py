"""Columns of dates and times of day as they are written, and a zone's clock as times since 1970.

Arrow reads a column that is all ISO 8601. In any other, the time of day is taken out of each cell,
so that dateutil, which is slow, is asked only once for each day of a log.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, partial
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from ...records.evidence import EARLIEST_DATE
from ...records.times import DAY, LATEST_DATE
from .columns import Column, Flags, Floats

if TYPE_CHECKING:
    from .cells import Cells

_EPOCH = datetime(1970, 1, 1)
_CLOCK = r"(?:^|,? |[T_,])(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
_TWELVE_HOURS = re.compile(r"(?i)\d\s*[ap]\.?m")
_DATE_LIKE = re.compile(r"\d:\d\d|\d[-/.]\d+[-/.]\d|\d{14}|(?i:[a-z]{3}).*\d{4}|\d-\w{3}-\d")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(?<![\d:])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")


def read_dates(
    columns: Sequence[Column], day_first: bool | None, zone: tzinfo
) -> tuple[Floats, Flags, bool | None]:
    """Microseconds since 1970 or NaN, in a row for each column, and which cells name their zone.

    The last result is `day_first` as it was given, or else as some date shows it.
    """
    microseconds = np.full((len(columns), len(columns[0].texts)), np.nan)
    zoned, spelled = np.zeros(microseconds.shape, bool), {}
    for at, column in enumerate(columns):
        filled = column.filled
        cells, rows = column.cells.flagged(filled), slice(None) if filled.all() else filled
        for has_zone in (False, True):
            if (counts := cells.iso_nanoseconds(zoned=has_zone)) is not None:
                counts += 500
                microseconds[at, rows], zoned[at, rows] = (
                    np.floor_divide(counts, 1000, counts),
                    has_zone,
                )
                break
        else:  # One o'clock is an hour on both the 12 and the 24-hour clock.
            spelled[at] = column.cells.replaced(_CLOCK, " 01:00:00").distinct
    if day_first is None:
        orders = (_is_day_first(text) for days, _ in spelled.values() for text in days)
        day_first = next((order for order in orders if order is not None), None)
    for at, (days, day) in spelled.items():
        moments = [_moment(text, day_first, zone) for text in days]
        if day_first is None:
            _refuse_doubtful(columns[at], days, day)
        zoned[at] = np.array([bool(moment and moment.tzinfo) for moment in moments])[day]
        on_twelve = np.array([bool(_TWELVE_HOURS.search(text)) for text in days])[day]
        hour, minute, second = map(_figures, columns[at].cells.extracted(_CLOCK), (1, 0, 0))
        hour = np.where(hour > 23, np.nan, np.where(on_twelve, hour % 12, hour))
        past_one = np.round(1e6 * (3600 * (hour - 1) + 60 * minute + second))
        microseconds[at] = np.array(list(map(_microseconds, moments)))[day] + past_one
    return microseconds, zoned, day_first


def in_zone(shown: Floats, zone: tzinfo) -> tuple[Floats, Floats]:
    """When a zone's clocks first show some times, and how much later they show them again.

    That is 0 but in the hour that is repeated when daylight saving ends.
    """

    def offsets(times: NDArray[np.floating], fold: int = 0) -> Floats:
        moments = (_EPOCH + timedelta(seconds=time) for time in times.tolist())
        found = (moment.replace(tzinfo=zone, fold=fold).utcoffset() for moment in moments)
        return np.array([offset.total_seconds() if offset else 0.0 for offset in found])

    is_dated = (shown > EARLIEST_DATE) & (shown < LATEST_DATE)
    day = np.where(is_dated, shown / DAY, 0).astype(np.intp)
    at_midnight = np.zeros(day.max(initial=0) + 2)
    days = np.flatnonzero(np.bincount(day[is_dated]))
    for each in (days, days + 1):
        at_midnight[each] = offsets(each * float(DAY))
    first, again = shown - at_midnight[day], np.zeros(shown.shape)
    on_a_change = (np.diff(at_midnight) != 0)[day]
    before, after = (offsets(shown[on_a_change], fold) for fold in (0, 1))
    first[on_a_change] = shown[on_a_change] - before
    again[on_a_change] = np.maximum(before - after, 0)
    return first, again


def _figures(cells: Cells, blank: float) -> Floats:
    texts, positions = cells.distinct
    return np.array([float(text.replace(",", ".") or blank) for text in texts]).take(positions)


def _microseconds(moment: datetime | None) -> float:
    if moment is None:
        return np.nan
    return (moment - _EPOCH.replace(tzinfo=moment.tzinfo and UTC)) / timedelta(microseconds=1)


def _year_last(text: str) -> re.Match[str] | None:
    return None if _YEAR_FIRST.search(text) else _YEAR_LAST.search(text)


def _is_day_first(text: str) -> bool | None:
    """What a date shows, if it can be read in one way only."""
    date = _year_last(text)
    return int(date[1]) > 12 if date and (int(date[1]) > 12) != (int(date[3]) > 12) else None


def _is_doubtful(date: re.Match[str] | None) -> bool:
    """Whether a date needs its order to be known. Nobody puts the month first with dots."""
    return bool(date and date[2] != "." and int(date[1]) != int(date[3]))


def _refuse_doubtful(column: Column, days: Sequence[str], day: NDArray[np.int32]) -> None:
    """Refuse a column whose order nothing shows, unless most of its dates need none."""
    dates = list(map(_year_last, days))
    is_doubtful = np.array(list(map(_is_doubtful, dates)))[day]
    if is_doubtful.any() and column.is_usual(np.array(list(map(bool, dates)))[day]):
        cause = "could be day-first or month-first; say --day-first or --month-first"
        raise column.error(int(is_doubtful.argmax()), cause)


def _moment(text: str, day_first: bool | None, zone: tzinfo) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if len(text) > 80 or not _DATE_LIKE.search(text):
        return None
    from dateutil import parser

    if date := _YEAR_FIRST.search(text):
        year, month, day = date.groups()
    elif date := _YEAR_LAST.search(text):
        month, mark, day, year = date.groups()
        if (len(year) == 2 and mark == "-") or (day_first is None and _is_doubtful(date)):
            return None  # 24-03-01 may as well begin with its year.
        if day_first is not False:
            day, month = month, day
    if date:
        if int(month) > 12:
            return None  # dateutil would take it for the day.
        year = year if len(year) == 4 else ("19" if year >= "69" else "20") + year
        text = f"{text[: date.start()]}{year}-{month:0>2}-{day:0>2}{text[date.end() :]}"
    # dateutil reads UTC+2 as POSIX does, two hours behind. People mean two hours ahead.
    text = re.sub(r"(UTC|GMT)(?=[-+])", "", text)
    with suppress(ValueError, ArithmeticError):
        moment = parser.parse(text, default=_EPOCH, tzinfos=partial(_offset, zone))
        moment.utcoffset()  # Refuses an offset of a day or more.
        return moment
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
