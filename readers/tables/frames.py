"""Rows from Python: dicts, named tuples, or a data frame of any of the usual libraries."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from itertools import chain, islice
from os import PathLike
from typing import Any

from ...errors import InputError, LimitError
from .table import Table, heading_key
from .text import cleaned
from .values import TIME_UNITS, unit_of

Record = tuple[int, dict[str, Any]]
"""A row's line or number, and its values by column."""

MAX_COLUMNS = 2048
"""Different keys among all the rows."""

_BATCH = 500


def numbered_rows(source: Any, name: str) -> Iterator[Record]:
    """The rows of a frame or an iterable, as dicts that are numbered from 1."""
    for number, row in enumerate(_rows(source), 1):
        if hasattr(row, "_asdict"):
            row = row._asdict()
        if not hasattr(row, "keys"):
            cause = f"a row maps column names to values, unlike {row!r:.60}"
            advice = "; give each file as an argument" if isinstance(row, str | PathLike) else ""
            raise InputError(cause + advice, name, number)
        yield number, dict(row)  # A copy, since a generator may fill one dict again and again.


def table_of(records: Iterable[Record], name: str) -> Table:
    """Numbered dicts as columns. They need not all have the same keys, or spell them alike."""
    header: dict[str, str] = {}
    texts: dict[str, list[str]] = {}
    lines, records = array("q"), iter(records)
    while batch := list(islice(records, _BATCH)):
        numbers, rows = zip(*batch, strict=True)
        found: dict[str, list[str]] = {}
        for field in dict.fromkeys(chain.from_iterable(rows)):
            header.setdefault(key := heading_key(str(field)), cleaned(str(field)))
            if len(header) > MAX_COLUMNS:
                raise LimitError(f"rows may have at most {MAX_COLUMNS:,} different keys", name)
            cells = as_texts([row.get(field, "") for row in rows], str(field))
            if key in found:
                cells = [old or new for old, new in zip(found[key], cells, strict=True)]
            found[key] = cells
        for key in header:
            if key not in texts:
                texts[key] = [""] * len(lines)
            texts[key] += found.get(key) or [""] * len(rows)
        lines.extend(numbers)
    return Table(name, list(header.values()), list(texts.values()), lines)


def as_texts(values: list[Any], heading: str) -> list[str]:
    """A column's values as stripped, clean text. Equal ones become one object, to save memory."""
    unit = TIME_UNITS[unit_of(heading) or "s"]
    cells = values if set(map(type, values)) == {str} else [as_text(v, unit) for v in values]
    if cleaned(joined := "".join(cells)) != joined or "\0" in joined:
        cells = [cleaned(cell).replace("\0", "") for cell in cells]
    cells = list(map(str.strip, cells))
    first: dict[str, str] = {}
    return list(map(first.setdefault, cells, cells))


def as_text(value: object, unit: float = 1) -> str:
    """A value as a CSV file would have it. A length of time counts units of so many seconds."""
    if isinstance(value, timedelta):
        value = value / timedelta(microseconds=1) / (1e6 * unit)
    if isinstance(value, float) and value.is_integer():  # Frames make floats of gappy integers.
        return str(int(value))
    text = value.hex() if isinstance(value, bytes) else str(value)
    return "" if text in ("None", "nan", "NaT", "<NA>") and text is not value else text


def _rows(source: Any) -> Iterable[Any]:
    if hasattr(source, "to_batches"):  # Arrow
        return chain.from_iterable(batch.to_pylist() for batch in source.to_batches(10_000))
    if hasattr(source, "iter_rows"):  # Polars
        return map(dict, source.iter_rows(named=True))
    if hasattr(source, "itertuples"):  # pandas
        headings = list(source.columns)
        if len(set(headings)) < len(headings):
            raise InputError("two columns of the frame have the same name; rename one")
        rows = source.itertuples(index=False, name=None)
        return (dict(zip(headings, row, strict=True)) for row in rows)
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise InputError(f"expected a path, a data frame or dicts, not {type(source).__name__}")
    return source
