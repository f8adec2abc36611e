"""A Parquet file as columns of text."""

from __future__ import annotations

from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet

from ...errors import InputError
from .cells import TEXT, Cells
from .frames import as_texts
from .table import Table
from .text import Readable, open_bytes


def read_parquet(path: Readable, name: str, *, only_header: bool = False) -> Table:
    """Rows are numbered from 1. The fields of a struct are columns, such as `robot.name`."""
    try:
        with open_bytes(path) as stream:  # Given a path, Arrow would take a colon for a URL's.
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
            if only_header:
                return Table(name, file.schema_arrow.names, [], [])
            table = file.read(use_threads=False)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        header = [heading for heading in table.column_names if not heading.startswith("__index_")]
        columns = [_as_cells(table[heading], heading) for heading in header]
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"is not a Parquet file that can be read: {error!s:.200}", name) from None
    return Table(name, header, columns, range(1, len(table) + 1))


def _as_cells(column: pa.ChunkedArray, heading: str) -> Cells:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:  # Its numbers are in UTC already.
        texts = Cells(column.cast(pa.timestamp(kind.unit)).cast(TEXT))
        return texts.beside(Cells.of(["Z"] * len(texts)), "").tidied()
    if not (pa.types.is_nested(kind) or pa.types.is_duration(kind)):
        with suppress(pa.ArrowInvalid):  # Bytes may be no text, as those of a UUID are not.
            cells = Cells(column.cast(TEXT)).tidied()
            return cells.replaced("^nan$", "") if pa.types.is_floating(kind) else cells
    return Cells.of(as_texts(column.to_pylist(), heading))
