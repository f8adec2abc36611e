"""Rows as aligned text, for the `str` of results."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def tabulated(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns of numbers are aligned to the right, and None is shown as a dash.

    >>> print(tabulated(["robot", "score"], [("ugv1", 0.5), ("uav10", None)]))
    robot  score
    ugv1   0.500
    uav10      -
    """
    table = list(rows)
    columns = []
    for position, title in enumerate(header):
        values = [row[position] for row in table]
        cells = [title, *map(_cell, values)]
        width = max(map(len, cells))
        numeric = any(isinstance(value, int | float) for value in values)
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "robot"), counted(1200, "process")
    ('1 robot', '1,200 processes')
    """
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def in_full(number: float) -> str:
    """A number as it was given. Only the endless digits of one that was worked out are rounded.

    >>> list(map(in_full, [1777881600.5, 0.1234567, 2.0, 100 / 3, 1e-9 / 3]))
    ['1777881600.5', '0.1234567', '2', '33.333333', '3.33333e-10']
    """
    if float(short := f"{number:.13g}") == number:
        return short
    if not 1 <= abs(number) < 1e16:
        return f"{number:.6g}"
    return f"{number:.6f}".rstrip("0").rstrip(".")


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    text = str(value)
    return text if text.isprintable() else repr(text)
