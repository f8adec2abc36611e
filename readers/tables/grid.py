"""What every kind of table is read into, before a reader picks its columns."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from ...errors import InputError
from ...records.evidence import SkippedRow

FORMULA = r"'*\s*[-+=@]"
"""How a cell begins that a spreadsheet could take for a formula. An export puts a ' before it."""

CUT_SHORT = "is cut short, as if it was still being written"
OPEN_QUOTE = "has a quote that is left open or out of place"
NOT_TEXT = "holds NULs, or bytes that are no text in the file's encoding; see --encoding"


class Grid(NamedTuple):
    """Headings, and a column of stripped text under each."""

    header: list[str]
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]
    """The line of each row; where there are no lines, its number from 1."""
    header_line: int | None = None
    cut_short: bool = False
    """The last row lacks both cells and its line's end, as if it was still being written."""
    notes: Sequence[str] = ()
    skipped: Sequence[SkippedRow] = ()
    """The rows that could not be split into cells."""

    def whole(self, name: str) -> Grid:
        """The same grid, unless it lacks a row of its file."""
        for line, cause in self.skipped:
            raise InputError(cause, name, line)
        return self


def as_text(value: object, unit: float = 1) -> str:
    """A value as a CSV file would have it. A length of time counts units of so many seconds."""
    if isinstance(value, timedelta):
        value = value / timedelta(microseconds=1) / (1e6 * unit)
    if isinstance(value, float) and value.is_integer():  # Frames make floats of gappy integers.
        return str(int(value))
    text = str(value)
    return "" if text in ("None", "nan", "NaT", "<NA>") and text is not value else text
