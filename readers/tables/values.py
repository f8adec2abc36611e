"""Columns of text as numbers and lengths of time. A column is read by one convention.

>>> numbers(Column("cost", ["1,5", "", "1.200,25"], [2, 3, 4], "tasks.csv")).tolist()
[1.5, nan, 1200.25]
"""

from __future__ import annotations

import re
import unicodedata

import numpy as np

from ...errors import InputError
from .table import Column, Floats, heading_words

MAX_NUMBER = 1e30
"""Anything larger is taken for no number, so that no arithmetic on it overflows."""

TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "days": 86400}

_UNIT_NAMES = {
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), "ns"),
    **dict.fromkeys(("us", "µs", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), "min"),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), "h"),
    **dict.fromkeys(("day", "days"), "days"),
}
_UNITS_AFTER_FIGURES = {**_UNIT_NAMES, "m": "min", "d": "days"}
_NUMBER = re.compile(
    r"[-+\u2212]?(?!\d\d?\.\d\d?\.\d+$|\d{4}\.\d+\.)[\d.,' \xa0\u202f]+([eE][-+]?\d+)?"
)
_WITH_POINT = re.compile(r"[-+]?(?=\.?\d)([1-9]\d{0,2}([, ']\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?")
_FEW, _PLAIN = 200, re.compile(r"-?\d{1,15}(\.\d+)?", re.ASCII)
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-zµ]+),? ?")


def is_number(text: str) -> bool:
    """Whether a cell looks like a number, by any convention."""
    return bool(_NUMBER.fullmatch(text))


def numbers(column: Column, *, lenient: bool = False) -> Floats:
    """A column's finite numbers, with NaN for blanks and, if lenient, for whatever is no number."""
    if len(column.texts) <= _FEW and all(map(_PLAIN.fullmatch, filter(None, column.texts))):
        return np.array([float(text or "nan") for text in column.texts])  # Quicker than Arrow.
    column = column._replace(texts=column.cells)
    values, rows = np.full(len(column.texts), np.nan), column.filled
    if (plain := column.cells.take(rows).floats()) is None:
        values = _written_numbers(column, lenient)
    else:
        values[rows] = plain
    values[np.abs(values) > MAX_NUMBER] = np.nan
    if not lenient:
        for row in unread(column, values):
            raise column.error(row, "is not a number")
    return values


def durations(column: Column, unit: str) -> Floats:
    """Lengths of time in seconds, with NaN for whatever is none. Plain numbers count `unit`.

    >>> durations(Column("took", ["90", "0:01:30", "1m 30s", "PT1.5M"], range(4), ""), "s").tolist()
    [90.0, 90.0, 90.0, 90.0]
    """
    seconds = in_seconds(numbers(column, lenient=True), unit)
    if rows := unread(column, seconds):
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
    return next(filter(None, map(_UNIT_NAMES.get, heading_words(heading))), None)


def unread(column: Column, values: Floats) -> list[int]:
    """The rows that hold something, yet gave no value."""
    missing = np.isnan(values)
    return np.flatnonzero(missing & column.filled).tolist() if missing.any() else []


def _written_duration(text: str) -> float:
    """Such as 0:01:30, 90 s, 1m 30s or PT1M30S. 1:30 could be hours or minutes, and is none."""
    spelled = re.sub(r"(\d+):(\d\d):([\d.,]+)$", r"\1h\2m\3s", text[:60].lower())
    spelled = re.sub(r"^p(\d+d)?t", r"\1", spelled)
    amounts = [
        float(figure.replace(",", ".")) * TIME_UNITS.get(_UNITS_AFTER_FIGURES.get(name, ""), np.nan)
        for figure, name in _AMOUNT.findall(spelled)
    ]
    return sum(amounts) if amounts and not _AMOUNT.sub("", spelled) else np.nan


def _written_numbers(column: Column, lenient: bool) -> Floats:
    """Numbers with decimal commas or grouped thousands."""
    texts, positions = column.cells.distinct
    texts = [unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-") for text in texts]
    swapped = str.maketrans(".,", ",.")
    by_point = np.array(list(map(_number, texts)))
    by_comma = np.array([_number(text.translate(swapped)) for text in texts])
    needs_point = (np.isnan(by_comma) & ~np.isnan(by_point)).any()
    needs_comma = (np.isnan(by_point) & ~np.isnan(by_comma)).any()
    if needs_point != needs_comma:
        return (by_point if needs_point else by_comma).take(positions)
    # The column does not settle it, so each cell has to.
    differs = (by_point < by_comma) | (by_point > by_comma)
    is_doubtful = (differs & [needs_comma or "," in text for text in texts])[positions]
    if is_doubtful.any() and (not lenient or column.is_usual(is_doubtful)):
        at = positions[row := int(is_doubtful.argmax())]
        readings = f"{by_point[at]:.15g} or {by_comma[at]:.15g}"
        raise column.error(row, f"could be {readings}; write it as one of those")
    return np.where(is_doubtful, np.nan, np.fmax(by_point, by_comma)[positions])


def _number(text: str) -> float:
    return float(re.sub("[, ']", "", text)) if _WITH_POINT.fullmatch(text) else np.nan
