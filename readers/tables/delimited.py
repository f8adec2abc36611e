"""CSV and its dialects. The text is cut into rows, each with its line, and Arrow parses those.

Cutting comes first so that a bad row, such as one with an open quote, costs only itself.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import InputError
from ...records.evidence import SkippedRow
from .cells import TEXT, Cells, to_arrow
from .columns import Flags, Indices
from .grid import CUT_SHORT, FORMULA, NOT_TEXT, OPEN_QUOTE, Grid, cleaned
from .headings import MAX_TITLE, Wanted, cells_of, find_header

MAX_ROW = 1 << 20
"""Bytes in one row."""

_QUOTED = r'"(?:[^"]|"")*"'


def read_delimited(
    content: bytes, name: str, wanted: Wanted, headless: bool, header: Sequence[str] = ()
) -> Grid:
    """The table in some UTF-8 text, below any titles and with no empty rows.

    Given a `header`, the text has none of its own.
    """
    if not content.isascii() or b"\x1b" in content:
        content = cleaned(content.decode()).encode()
    top = content[:MAX_ROW].decode(errors="ignore").split("\n", MAX_TITLE)[:MAX_TITLE]
    if not any(map(str.strip, top)):
        raise InputError("is empty", name)
    separator, above, numbered = find_header(top, wanted, headless=headless)
    if separator == " ":
        content = re.sub(rb"(?m)^ +| +(?= |$)", b"", content)
    last_line = 0 if content.endswith(b"\n") else content.count(b"\n") + 1
    rows, lines, faults = _rows(
        content + b"\n" * bool(last_line), separator, 0 if header else above
    )

    header_line = None
    if not (header := list(header or map(str, range(1, numbered + 1)))):
        if (header_line := above + 1) in faults:
            raise InputError(faults[header_line], name, header_line)
        header = [heading.strip() for heading in cells_of(rows[0].rstrip("\n"), separator)]
    table, widths = _squared(rows, separator, len(header))
    for row in np.flatnonzero(widths > len(header)):
        cause = f"has {widths[row]} cells under {len(header)} headings"
        faults[int(lines[row])] = f"{cause}; quote text with {separator!r}"
    lines, widths = lines[widths <= len(header)], widths[widths <= len(header)]

    columns = list(map(Cells, table.columns))
    if b"'" in content:  # An export puts it before what looks like a formula.
        columns = [cells.replaced(f"^'({FORMULA})", r"\1") for cells in columns]
    columns = [cells.tidied() for cells in columns]
    # Files joined end to end repeat their header, and pasted ones end with a code fence.
    has_data = ~_are_like(columns, [["", "```"], *[[""]] * (len(header) - 1)])
    if not numbered:
        has_data &= ~_are_like(columns, [[heading] for heading in header])
    if faults.get(last_line) in (OPEN_QUOTE, NOT_TEXT):
        faults[last_line] = CUT_SHORT
    return Grid(
        header,
        [cells.flagged(has_data) for cells in columns],
        lines[has_data].data,  # A view whose items are plain ints.
        header_line,
        bool((has_data & (lines == last_line) & (widths < len(header))).any()),
        skipped=sorted(map(SkippedRow._make, faults.items())),
    )


def _rows(content: bytes, separator: str, above: int) -> tuple[Cells, Indices, dict[int, str]]:
    """The well-formed rows below some lines, the line of each, and the fault on each other line."""
    bounds = np.append(0, np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1)
    is_start, faults = np.ones(len(bounds), bool), {}
    mark = f"\\x{ord(separator):02x}"
    if has_quotes := b'"' in content:
        cell = rf'(?: *{_QUOTED} *| *[^"{mark}\n ][^{mark}\n]*| *)'
        row = rf"{cell}(?:{mark}{cell})*\n"
        match_row = re.compile(row.replace(")*", ")*+").replace(" *", " *+").encode()).match
        for at in np.flatnonzero(~Cells.within(content, bounds).matches(f"^{row}$")).tolist():
            if at >= above and is_start[at]:
                if whole := match_row(content, bounds[at], bounds[at] + MAX_ROW):
                    is_start[at + 1 : at + whole[0].count(b"\n")] = False
                else:
                    faults[at + 1] = OPEN_QUOTE
    rows, lines = Cells.within(content, bounds[is_start]), np.flatnonzero(is_start)[:-1] + 1
    too_long = f"is longer than the {MAX_ROW:,} bytes that a row may have"
    faults |= dict.fromkeys(lines[rows.sizes > MAX_ROW].tolist(), too_long)
    if b"\0" in content:
        faults |= dict.fromkeys(lines[rows.matches(r"\x00")].tolist(), NOT_TEXT)
    is_kept = (lines > above) & ~np.isin(lines, list(faults))
    rows = rows.flagged(is_kept)
    if has_quotes and separator != " " and b' "' in content:  # To Arrow, that opens no quote.
        rows = rows.replaced(f"(^|{mark}) *({_QUOTED})", r"\1\2", None)
    return rows, lines[is_kept], {line: cause for line, cause in faults.items() if line > above}


def _squared(rows: Cells, separator: str, width: int) -> tuple[pa.Table, Indices]:
    """The rows of at most so many cells, with the short ones filled; and each row's count."""
    table, ragged = _parsed(rows, separator, width)
    widths, filled = np.full(len(rows), width), {}
    for row, (count, text) in ragged.items():
        bare = text.rstrip(f"{separator} \t")
        widths[row] = count - text[len(bare) :].count(separator)
        if widths[row] <= width:
            filled[row] = bare + separator * (width - widths[row]) + "\n"
    if filled:
        table = pa.concat_tables(
            [table, _parsed(Cells.of([*filled.values()]), separator, width)[0]]
        )
        order = np.append(np.delete(np.arange(len(rows)), list(ragged)), list(filled))
        table = table.take(to_arrow(order.argsort()))
    return table, widths


def _parsed(rows: Cells, separator: str, width: int) -> tuple[pa.Table, dict[int, tuple[int, str]]]:
    """The rows that have so many cells, and the count and the text of each other."""
    ragged, names = {}, list(map(str, range(width)))

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.actual_columns, row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(rows.array.buffers()[2] or b"\n"),
        # Only on one thread does Arrow number the rows that it refuses.
        pyarrow.csv.ReadOptions(use_threads=False, block_size=2 * MAX_ROW, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
    )
    return table[: len(rows)], ragged


def _are_like(columns: Sequence[Cells], texts: Sequence[list[str]]) -> Flags:
    """The rows whose every cell is among its column's texts."""
    are_like = np.ones(len(columns[0]), bool)
    for cells, allowed in zip(columns, texts, strict=True):
        are_like[are_like] = cells.flagged(are_like).among(allowed)
    return are_like
