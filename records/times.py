"""Single moments as users give them and read them, in a time zone.

>>> berlin = zone_named("Europe/Berlin")
>>> seconds_of("1970-01-02 01:00", zone=berlin), seconds_of("12h", latest=lambda: 86400)
(86400.0, 43200.0)
>>> readable(1.8e9), readable(1.8e9, berlin)
('2027-01-15T08:00:00Z', '2027-01-15T09:00:00+01:00')
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, tzinfo
from numbers import Real
from zoneinfo import ZoneInfo

import numpy as np

from ..errors import InputError
from .evidence import EARLIEST_DATE
from .executions import STEPS, Floats, Precision, plain_number

Time = datetime | date | str | float
"""A `datetime`, a `date`, ISO text or seconds since 1970.

A date, and text with no zone, are in the KB's zone. A naive `datetime` is the machine's local time.
"""

LATEST_DATE = 2.5e11
"""Shortly before the year 10000, past which there is no `datetime`."""
DAY = 86400

_AGO = re.compile(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d|w)", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?[\d.]+(e[-+]?\d+)?\s*")
_CLOCK = re.compile(r"[T ]\d\d(:?\d\d(?P<seconds>:?\d\d)?)?")
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY}


def zone_named(name: str | ZoneInfo) -> ZoneInfo:
    """The time zone with an IANA name, such as `Europe/Berlin`.

    Raises:
        InputError: There is no such zone.
    """
    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"{str(name)[:60]!r} is not a time zone; write it like Europe/Berlin or UTC"
        ) from None


def machine_zone() -> ZoneInfo:
    """The time zone that this machine is set to.

    Raises:
        InputError: The setting names no zone.
    """
    import tzlocal

    try:
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except (KeyError, ValueError, OSError):
        raise InputError(
            "this machine's time zone has no name; give the KB one, as in --timezone Europe/Berlin"
        ) from None


def seconds_of(
    time: Time, latest: Callable[[], float] | None = None, *, zone: tzinfo = UTC
) -> float:
    """A time in seconds since 1970. Given `latest`, text such as `7d` counts back from its time.

    Raises:
        InputError: It is no time.
    """
    if isinstance(time, str) and latest is not None and (ago := _AGO.fullmatch(time.strip())):
        return latest() - float(ago[1]) * _SECONDS[ago[2].lower()]
    try:
        seconds = _seconds(time, zone)
    except (ValueError, OverflowError):
        seconds = math.nan
    if not abs(seconds) < LATEST_DATE:
        ways = "2026-03-02T09:00, or seconds since 1970" + ", or 7d" * (latest is not None)
        raise InputError(f"{str(time)[:60]!r} is not a time; write it like {ways}")
    return seconds


def _seconds(time: object, zone: tzinfo) -> float:
    if isinstance(time, str) and _NUMBER.fullmatch(time):
        return float(time)
    if isinstance(time, Real) and not isinstance(time, bool):
        return float(time)
    if isinstance(time, datetime):
        # Through text, because pandas' subclass would take a naive time for UTC.
        return datetime.fromisoformat(time.isoformat()).replace(fold=time.fold).timestamp()
    moment = datetime.fromisoformat(str(time).strip())
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def precision_of(time: Time) -> Precision:
    """How finely one time is given. A float is exact.

    >>> [precision_of(time).name for time in ("2026-03-02", "2026-03-02T09:00Z", 1772442000)]
    ['DAY', 'MINUTE', 'SECOND']
    """
    if isinstance(time, float):
        return Precision.MICROSECOND
    clock = _CLOCK.search(text := time.isoformat() if isinstance(time, date) else str(time).strip())
    if clock and not clock["seconds"]:
        return Precision.MINUTE
    if not clock and not _NUMBER.fullmatch(text):
        return Precision.DAY
    return Precision.of_step(10.0 ** -len(re.split(r"\D", text.partition(".")[2])[0]))


def precision_in(times: Floats, zone: tzinfo) -> Precision:
    """The coarsest precision that a column's values allow, for when its text is not at hand."""
    shown = np.rint(wall_clock(times[~np.isnan(times)], zone) * 1e6)
    return next(level for level, step in STEPS.items() if not (shown % round(step * 1e6)).any())


def readable(seconds: float, zone: tzinfo = UTC) -> str | int | float | None:
    """A date as ISO text with its offset, a time on a log's own clock as a number, NaN as None."""
    if not EARLIEST_DATE < seconds < LATEST_DATE:
        return plain_number(float(seconds))
    return datetime.fromtimestamp(seconds, zone).isoformat().replace("+00:00", "Z")


def wall_clock(times: Floats, zone: tzinfo) -> Floats:
    """What a clock in the zone shows at each time, in seconds since it showed 1970-01-01 00:00.

    NaN, and a time on a log's own clock, stay as they are.

    >>> wall_clock(np.array([1.8e9]), zone_named("Europe/Berlin")) % DAY // 3600
    array([9.])
    """

    def offsets_at(moments: Floats) -> Floats:
        offsets = (datetime.fromtimestamp(each, zone).utcoffset() for each in moments.tolist())
        return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])

    shown = np.array(times, float)
    is_dated = (shown > EARLIEST_DATE) & (shown < LATEST_DATE)
    dated = shown[is_dated]
    days, day_of = np.unique(dated // DAY * DAY, return_inverse=True)
    offsets = offsets_at(days)[day_of]
    on_a_change = offsets != offsets_at(days + DAY)[day_of]
    offsets[on_a_change] = offsets_at(dated[on_a_change])
    shown[is_dated] += offsets
    return shown
