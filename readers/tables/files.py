"""Which reader a table goes to: that of CSV, of workbooks, of Parquet, or of frames and rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from ...aliases import File
from ...errors import InputError
from .frames import numbered_rows, table_of
from .table import MAX_TITLE, Table, Wanted
from .text import Readable, read_first_block, read_utf8, suffix


def read_table(
    source: File | Iterable[Mapping[str, object]] | Any,
    wanted: Wanted,
    *,
    required: Collection[str] = (),
    others: bool = False,
    headless: bool = False,
    name: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a file, a pandas, Polars or Arrow frame, or dicts, and pick the wanted columns.

    A bad row is an error. With `headless`, a file that opens with a row of numbers has no header,
    and its columns are headed 1, 2 and so on.
    """
    if isinstance(source, str | PathLike):
        name = name or str(source)
        table = read_file(source, name, wanted, headless=headless, encoding=encoding, sheet=sheet)
    else:
        table = table_of(numbered_rows(source, name := name or "rows"), name)
    for line, cause in table.skipped:
        raise InputError(cause, name, line)
    table = table.picked(wanted, others=others)
    table.require(wanted, *required)
    return table


def read_file(
    path: Readable,
    name: str,
    wanted: Wanted,
    *,
    headless: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    header: Sequence[str] = (),
    only_header: bool = False,
) -> Table:
    """The table in a file, short of its bad rows. The wanted headings help to find its header.

    Given a `header`, a CSV file has none of its own. With `only_header`, rows may be left out.
    """
    kind, notes = binary_table(read_first_block(path, name), name), list[str]()
    if kind == "Parquet":
        from .parquet import read_parquet

        return read_parquet(path, name, only_header=only_header)
    if kind == "workbook":
        from .workbooks import sheet_as_csv

        path, notes = sheet_as_csv(path, name, wanted, sheet, MAX_TITLE if only_header else None)
    from .delimited import read_delimited

    runs = read_utf8(path, name, "utf-8" if kind else encoding)
    return read_delimited(runs, name, wanted, headless, header)._replace(notes=notes)


def binary_table(start: bytes, name: str) -> Literal["Parquet", "workbook"] | None:
    """The kind of table that a file holds, by its first bytes, unless it is text."""
    if start.startswith(b"PAR1\x15"):
        return "Parquet"
    is_zip_or_old_excel = start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0"))
    is_named = suffix(name) in (".xlsx", ".xlsm", ".xls", ".ods")
    return "workbook" if is_zip_or_old_excel and (is_named or b"xl/" in start) else None
