"""Times, shares and lists as a person would say them.

>>> moment(1_767_600_000), moment(90), span(5400), share(2, 3), listing(["a", "b", "c"], "or")
('Mon 5 Jan 2026 08:00', '90 s', '1.5 h', '2 of 3 (67%)', 'a, b or c')
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

from ..records.evidence import EARLIEST_DATE

_MOST_LISTED = 8


def moment(time: float, zone: tzinfo = UTC) -> str:
    """A date, or seconds on a log's own clock."""
    if time < EARLIEST_DATE:
        return f"{time:,.0f} s"
    date = datetime.fromtimestamp(time, zone)
    return f"{date:%a} {date.day} {date:%b %Y %H:%M}"


def span(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{round(seconds / size, 1):,g} {unit}"
    return f"{seconds:.3g} s"


def amount(number: float) -> str:
    """Four significant digits, or the whole part if it has more.

    >>> amount(0.899843), amount(30), amount(123456.7)
    ('0.8998', '30', '123,457')
    """
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def percent(part: float, whole: float) -> str:
    """Never 0% or 100% unless it is exactly so."""
    rounded = round(100 * part / whole)
    if 0 < part < whole and rounded in (0, 100):
        return ">99%" if rounded else "<1%"
    return f"{rounded}%"


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({percent(part, whole)})"


def citations(lines: Sequence[str]) -> str:
    """Each file once, with its lines.

    >>> citations(["a.csv:9", "told:1", "a.csv:4"])
    'a.csv:9, 4; told:1'
    """
    numbers: dict[str, list[str]] = {}
    for source, _, number in (line.rpartition(":") for line in lines):
        numbers.setdefault(source, []).append(number)
    return "; ".join(f"{source}:{', '.join(of)}" for source, of in numbers.items())


def listing(items: Sequence[object], joint: str = "and") -> str:
    words = [str(item) for item in items]
    if len(words) > _MOST_LISTED + 1:
        words[_MOST_LISTED:] = [f"{len(words) - _MOST_LISTED:,} more"]
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)
