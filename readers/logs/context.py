"""The context of executions: their case, their outcome as written, and every other column."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ...errors import InputError
from ...records.executions import CASE, OUTCOME_WORD, ContextColumn, context_key
from ...records.values import is_version
from ..tables.cells import Cells
from ..tables.table import Column, Floats
from ..tables.values import MAX_NUMBER, numbers
from .findings import Findings, is_missing
from .lifecycle import Spans

_RESERVED = (CASE, "robot", "process", "outcome", "start", "end")
_NUMBER = "[-+\u2212]?[.,]?[0-9]([0-9.,]|[ '\xa0\u202f][0-9]{3})*([eE][-+]?[0-9][0-9]?)?$"
_IDENTIFIER = r"^[-+]?(0\d|\d{16})"  # Such as 007, or with more digits than a float can hold.


OUTCOME_CODE = "outcome_code"
"""The context key of a count of what went wrong, in a log that has an outcome column too."""


def read_context(
    roles: Mapping[str, Column],
    others: Sequence[Column],
    spans: Spans,
    as_text: Collection[str],
    findings: Findings,
) -> dict[str, ContextColumn]:
    """Each execution's context. Its closing row gives the outcome, and fills the first's blanks.

    The columns whose headings are `as_text` hold no numbers.
    """
    keyed = {CASE: (roles["case"], spans)} if "case" in roles else {}
    for column in others:
        key = context_key(column.heading) or "column"
        while key in keyed or key in _RESERVED:
            key += "_2"
        keyed[key] = column, spans
    ending = spans._replace(first=spans.closing, closing=spans.first)
    outcomes = (roles[role] for role in ("outcome", "failed_if") if role in roles)
    for key, column in zip((OUTCOME_WORD, OUTCOME_CODE), outcomes, strict=False):
        keyed.setdefault(key, (column, ending))
    context = {
        key: _values(column, rows, column.heading in as_text or is_version(key), findings.notes)
        for key, (column, rows) in keyed.items()
    }
    return {key: values.compacted() for key, values in context.items() if values.given.any()}


def marked(text: str) -> str:
    """A text as a cell that is read back as that text, though it looks like a number.

    >>> marked("1e5"), marked("007"), marked("dock")
    ("'1e5", '007', 'dock')
    """
    is_number = re.match(f"'*{_NUMBER}", text) and not re.match(_IDENTIFIER, text)
    return f"'{text}" if is_number else text


def _values(column: Column, spans: Spans, is_text_only: bool, notes: list[str]) -> ContextColumn:
    cells = column.cells
    if not is_text_only and (measured := _measurements(cells)) is not None:
        return ContextColumn.of_numbers(spans.at_first(measured))
    distinct = column._replace(texts=cells.dictionary)
    values = np.full(len(distinct.texts), np.nan) if is_text_only else _numbers(distinct, notes)
    is_number = ~np.isnan(values)
    if is_number.all():
        return ContextColumn.of_numbers(values[spans.at_first(cells.codes)])
    is_text = ~is_number & ~is_missing(distinct.cells)
    if is_number.any() and is_text.any():  # NA is a name, but not among numbers.
        is_text &= distinct.filled

    codes = spans.at_first(cells.codes)
    if spans.first is not spans.closing:
        codes = np.where((is_text | is_number)[codes], codes, spans.at_closing(cells.codes))
    if not is_text.any():
        return ContextColumn.of_numbers(values[codes])
    text_codes = np.where(is_text, is_text.cumsum() - 1, -1).astype(np.int32)
    unmarked = distinct.cells.take(is_text).replaced(f"^'('*{_NUMBER})", r"\1")
    texts = ContextColumn.of_texts(text_codes[codes], unmarked[:])
    return texts._replace(numbers=values[codes]) if is_number.any() else texts


def _measurements(cells: Cells) -> Floats | None:
    """The numbers of a column of fractions that all differ, which a dictionary would only slow."""
    first = Cells(cells.array[:1000])
    is_varied = len(first.dictionary) == 1000 and first.matches(r"\.").all()
    if not is_varied or (values := cells.floats()) is None:
        return None
    return values if np.abs(values).max() <= MAX_NUMBER and np.diff(np.sort(values)).all() else None


def _numbers(column: Column, notes: list[str]) -> Floats:
    """NaN for each of these different cells that is no plain number."""
    cells, values = column.cells, np.full(len(column.texts), np.nan)
    if cells.matches(r"[\x{ff10}-\x{ff19}]").any():  # Digits as East Asian keyboards type them.
        cells = Cells.of([unicodedata.normalize("NFKC", text) for text in cells])
    is_number = cells.matches(f"^{_NUMBER}")
    if is_number.any():
        is_number &= ~cells.matches(_IDENTIFIER)
        with suppress(InputError):  # 1,234 could be two numbers, so it stays as it was written.
            plain = column._replace(texts=cells.take(is_number))
            values[is_number] = numbers(plain, lenient=True)
    ordered = np.sort(values)
    for value in ordered[1:][np.diff(ordered) == 0][:1]:
        first, second = cells.take(values == value)[:2]
        notes.append(
            f"read {column.heading} {first!r} and {second!r} as one number; "
            f"if they differ, say --text {column.heading!r}"
        )
    return values
