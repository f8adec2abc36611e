"""A table from a CSV file, a workbook, a Parquet file, a frame or dicts.

Arrow and calamine are imported only for the files that need them.
"""

from __future__ import annotations

import csv
import io
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from os import PathLike
from typing import Any, Literal

from ...aliases import File
from ...errors import InputError
from .frames import as_text, as_texts, numbered_rows, table_of
from .table import MAX_TITLE, Table, Wanted, heading_key, heading_keys, listed
from .text import InputFile, check_unpacked


def read_table(
    source: File | Iterable[Mapping[str, object]] | Any,
    wanted: Wanted,
    *,
    required: Collection[str] = (),
    others: bool = False,
    headless: bool = False,
) -> Table:
    """Read a file, a pandas, Polars or Arrow frame, or dicts. See `Table.checked`.

    With `headless`, a file that opens with a row of numbers has no header, and its columns are
    headed 1, 2 and so on.
    """
    if isinstance(source, str | PathLike):
        table = read_file(InputFile(source), wanted, headless=headless)
    else:
        table = table_of(numbered_rows(source, "rows"), "rows")
    return table.checked(wanted, required, others=others)


def read_file(
    file: InputFile,
    wanted: Wanted,
    sheet: str | None = None,
    *,
    headless: bool = False,
    header: Sequence[str] = (),
    only_header: bool = False,
) -> Table:
    """The table in a file, short of its bad rows. The wanted headings help to find its header.

    Given a `header`, a CSV file has none of its own. With `only_header`, rows may be left out.
    """
    from .delimited import read_delimited

    kind, known = binary_table(file), heading_keys(wanted)
    if kind == "Parquet":
        return _read_parquet(file, only_header)
    if kind == "workbook":
        file, notes = _sheet_as_csv(file, known, sheet, MAX_TITLE if only_header else None)
    else:
        notes = file.encoding_notes()
    return read_delimited(file, known, headless, header)._replace(notes=notes)


def binary_table(file: InputFile) -> Literal["Parquet", "workbook"] | None:
    """The kind of table that a file holds, by its first bytes, unless it is text."""
    if (start := file.first_block).startswith(b"PAR1\x15"):
        return "Parquet"
    is_zip_or_old_excel = start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0"))
    is_named = file.suffix in (".xlsx", ".xlsm", ".xls", ".ods")
    return "workbook" if is_zip_or_old_excel and (is_named or b"xl/" in start) else None


def _read_parquet(file: InputFile, only_header: bool) -> Table:
    """Rows are numbered from 1. The fields of a struct are columns, such as `robot.name`."""
    import pyarrow as pa
    import pyarrow.parquet

    from .cells import TEXT, Cells

    def as_cells(heading: str) -> Cells:
        column, kind = table[heading], table[heading].type
        if pa.types.is_timestamp(kind) and kind.tz:  # Its numbers are in UTC already.
            texts = Cells(column.cast(pa.timestamp(kind.unit)).cast(TEXT))
            return texts.beside(Cells.of(["Z"] * len(texts)), "").tidied()
        if not (pa.types.is_nested(kind) or pa.types.is_duration(kind)):
            with suppress(pa.ArrowInvalid):  # Bytes may be no text, as those of a UUID are not.
                cells = Cells(column.cast(TEXT)).tidied()
                return cells.replaced("^nan$", "") if pa.types.is_floating(kind) else cells
        return Cells.of(as_texts(column.to_pylist(), heading))

    try:
        with file.open() as stream:  # Given a path, Arrow would take a colon for a URL's.
            parquet = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
            if only_header:
                return Table(file.name, parquet.schema_arrow.names, [], [])
            table = parquet.read(use_threads=False)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        header = [heading for heading in table.column_names if not heading.startswith("__index_")]
        return Table(file.name, header, list(map(as_cells, header)), range(1, len(table) + 1))
    except (pa.ArrowException, OSError, KeyError) as error:
        cause = f"is not a Parquet file that can be read: {error!s:.200}"
        raise InputError(cause, file.name) from None


def _sheet_as_csv(
    file: InputFile, known: set[str], only: str | None, most: int | None
) -> tuple[InputFile, list[str]]:
    """The named sheet, or else the first with most of the known headings, and a note of others.

    Each row is one line, and a cell that is merged over several rows stands in each.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open() as stream:
            content = stream.read()
        if zipfile.is_zipfile(archive := io.BytesIO(content)):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(archive).infolist())
            check_unpacked(unpacked, len(content), file.name)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            if only and only not in book.sheet_names:
                raise InputError(f"no sheet {only!r} among {listed(book.sheet_names)}", file.name)
            sheets = [
                book.get_sheet_by_name(title, load_merged_cells=file.suffix != ".ods")
                for title in ([only] if only else book.sheet_names)
            ]
    except (CalamineError, zipfile.BadZipFile) as error:
        cause = f"is not a workbook that can be read: {error!s:.200}"
        raise InputError(cause, file.name) from None
    if not (sheets := [sheet for sheet in sheets if sheet.start]):
        raise InputError("is empty", file.name)
    tops = (sheet.to_python(nrows=MAX_TITLE) for sheet in sheets)
    fits = [len(known & {heading_key(str(cell)) for row in top for cell in row}) for top in tops]
    chosen = sheets.pop(fits.index(max(fits)))
    rows = chosen.to_python(skip_empty_area=False, nrows=most)
    for (top, left), (bottom, _) in chosen.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    csv.writer(text := io.StringIO()).writerows(map(_one_line, row) for row in rows)
    note = f"read the sheet {chosen.name!r} and not {listed([s.name for s in sheets])}; see --sheet"
    content = text.getvalue().encode(errors="replace")
    return InputFile(content, file.name, "utf-8"), [note] if sheets else []


def _one_line(value: object) -> str:
    if isinstance(value, timedelta):  # As the sheet shows it, whatever unit its heading names.
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return " ".join(as_text(value).splitlines())
