"""Tables: CSV files as people save them, workbooks, Parquet, frames and rows, as columns of text.

>>> table = read_table([{"Agent": "ugv1", "Cost": 2.0}], {"robot": ["robot", "agent"]}, others=True)
>>> list(table.rows())
[(1, {'robot': 'ugv1', 'Cost': '2'})]
"""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from os import PathLike
from typing import Any, Literal, NamedTuple, TextIO

from ...aliases import File
from ...errors import InputError
from .columns import Column
from .frames import Record, grid_of, numbered_rows
from .grid import FORMULA, Grid
from .headings import MAX_TITLE, find_columns, listed
from .headings import Wanted as Wanted
from .headings import heading_key as heading_key
from .text import Readable, read_first_block, read_utf8, suffix


class Table(NamedTuple):
    """The columns that were wanted and found. Cells are stripped, and empty rows are gone."""

    source: str
    header: list[str]
    """Every heading as it was written, wanted or not."""
    lines: Sequence[int]
    """The line of each row; for a frame or plain rows, its number from 1."""
    columns: dict[str, Column]

    @classmethod
    def of(cls, grid: Grid, wanted: Wanted, name: str, *, others: bool = False) -> Table:
        """Pick the wanted columns of a grid and, with `others`, the rest."""
        columns = {
            key: Column(grid.header[at], grid.columns[at], grid.lines, name)
            for key, at in find_columns(grid.header, wanted, others, name, grid.header_line).items()
        }
        return cls(name, grid.header, grid.lines, columns)

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line and cells."""
        cells = zip(*(column.texts for column in self.columns.values()), strict=True)
        named = (dict(zip(self.columns, row, strict=True)) for row in cells)
        return zip(self.lines, named, strict=False)

    def require(self, wanted: Wanted, *keys: str) -> None:
        """Refuse the table unless it has these columns."""
        for key in keys:
            if key not in self.columns:
                expected = " or ".join(map(repr, wanted[key][:3]))
                cause = f"no {key} column: expected {expected}, found {self.headings()}"
                raise InputError(cause, self.source)

    def headings(self) -> str:
        """The header, for a message."""
        return listed(self.header)


def read_table(
    source: File | Iterable[Mapping[str, object]] | Any,
    wanted: Wanted,
    *,
    required: Collection[str] = (),
    others: bool = False,
    headless: bool = False,
    name: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV, Excel or Parquet file, a pandas, Polars or Arrow frame, or dicts.

    Letter case, spacing and punctuation do not matter in headings. With `others`, the columns
    that were not asked for follow, under their own headings. With `headless`, a file that opens
    with a row of numbers has no header, and its columns are headed 1, 2 and so on.
    """
    if isinstance(source, str | PathLike):
        name = name or str(source)
        grid = read_grid(source, name, wanted, headless=headless, encoding=encoding).whole(name)
    else:
        name = name or "rows"
        grid = grid_of(numbered_rows(source, name))
    table = Table.of(grid, wanted, name, others=others)
    table.require(wanted, *required)
    return table


def read_records(
    records: Iterable[Record], wanted: Wanted, name: str, *, others: bool = False
) -> Table:
    """Read numbered dicts, which need not all have the same keys."""
    return Table.of(grid_of(records), wanted, name, others=others)


def read_grid(
    path: Readable,
    name: str,
    wanted: Wanted,
    *,
    headless: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    header: Sequence[str] = (),
    only_header: bool = False,
) -> Grid:
    """All the columns of a table's file. The wanted headings help to find its header.

    Given a `header`, a CSV file has none of its own. With `only_header`, rows may be left out.
    """
    match binary_table(read_first_block(path, name), name):
        case "Parquet":
            from .parquet import read_parquet

            return read_parquet(path, name, only_header=only_header)
        case "workbook":
            from .workbooks import read_workbook

            return read_workbook(
                path, name, wanted, headless, sheet, MAX_TITLE if only_header else None
            )
    from .delimited import read_delimited

    return read_delimited(read_utf8(path, name, encoding), name, wanted, headless, header)


def binary_table(start: bytes, name: str) -> Literal["Parquet", "workbook"] | None:
    """The kind of table that a file holds, by its first bytes, unless it is text."""
    if start.startswith(b"PAR1\x15"):
        return "Parquet"
    is_zip, is_old_excel = start.startswith(b"PK\3\4"), start.startswith(b"\xd0\xcf\x11\xe0")
    is_named = suffix(name) in (".xlsx", ".xlsm", ".xls", ".ods")
    return "workbook" if (is_zip or is_old_excel) and (is_named or b"xl/" in start) else None


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which a spreadsheet takes no text for a formula: such text gets a leading '."""
    writer = csv.writer(stream, lineterminator="\n")
    for row in chain([header], rows):
        writer.writerow(map(_inert, row))


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"\r\n?", "\n", cell)  # The writer would leave a bare \r unquoted.
    return f"'{text}" if re.match(FORMULA, text) else text
