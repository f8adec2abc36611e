"""A sheet of an Excel or OpenDocument workbook, as the CSV file that it would be saved as."""

from __future__ import annotations

import csv
import io
import zipfile
from datetime import timedelta

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from ...errors import InputError
from .frames import as_text
from .table import MAX_TITLE, Wanted, heading_key, heading_keys, listed
from .text import Readable, check_unpacked, open_bytes, suffix


def sheet_as_csv(
    path: Readable, name: str, wanted: Wanted, sheet: str | None, most: int | None
) -> tuple[bytes, list[str]]:
    """The named sheet, or else the first with most of the wanted headings, and a note of others.

    Each row is one line, and a cell that is merged over several rows stands in each.
    """
    sheets, known = _sheets(path, name, sheet), heading_keys(wanted)
    chosen = max(sheets, key=lambda title: len(known & _top_cells(sheets[title])))
    rows = sheets[chosen].to_python(skip_empty_area=False, nrows=most)
    for (top, left), (bottom, _) in sheets[chosen].merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_one_line, row) for row in rows)
    others = [title for title in sheets if title != chosen]
    note = f"read the sheet {chosen!r} and not {listed(others)}; see --sheet"
    return text.getvalue().encode(errors="replace"), [note] if others else []


def _sheets(path: Readable, name: str, only: str | None) -> dict[str, CalamineSheet]:
    """The sheets that hold something, or only the one that is named."""
    try:
        with open_bytes(path) as stream:
            content = stream.read()
        if zipfile.is_zipfile(archive := io.BytesIO(content)):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(archive).infolist())
            check_unpacked(unpacked, len(content), name)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            if only and only not in book.sheet_names:
                raise InputError(f"no sheet {only!r} among {listed(book.sheet_names)}", name)
            sheets = {
                title: book.get_sheet_by_name(title, load_merged_cells=suffix(name) != ".ods")
                for title in ([only] if only else book.sheet_names)
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"is not a workbook that can be read: {error!s:.200}", name) from None
    if filled := {title: sheet for title, sheet in sheets.items() if sheet.start}:
        return filled
    raise InputError("is empty", name)


def _top_cells(sheet: CalamineSheet) -> set[str]:
    return {heading_key(str(cell)) for row in sheet.to_python(nrows=MAX_TITLE) for cell in row}


def _one_line(value: object) -> str:
    if isinstance(value, timedelta):  # As the sheet shows it, whatever unit its heading names.
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return " ".join(as_text(value).splitlines())
