"""The context of executions: their case, their outcome as written, and every other column."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from unicodedata import normalize

import numpy as np

from ...errors import InputError
from ...records.executions import CASE, OUTCOME_WORD, ContextColumn, context_key
from ...records.values import is_version
from ..tables.table import Column, Flags, Floats
from ..tables.values import MAX_NUMBER, numbers
from .lifecycle import Spans
from .log import Log

OUTCOME_CODE = "outcome_code"
"""The context key of a count of what went wrong, in a log that has an outcome column too."""

_RESERVED = (CASE, "robot", "process", "outcome", "start", "end")
_MISSING = frozenset(("", "-", "--", "?", "n/a", "#n/a", "<na>", "null", "nan", "undefined"))
_NUMBER = "[-+\u2212]?[.,]?[0-9]([0-9.,]|[ '\xa0\u202f][0-9]{3})*([eE][-+]?[0-9][0-9]?)?$"
_IDENTIFIER = r"^[-+]?(0\d|\d{16})"  # Such as 007, or with more digits than a float can hold.
_is_number = re.compile(f"(?!{_IDENTIFIER}){_NUMBER}").match
_is_marked = re.compile(f"'+{_NUMBER}").match


def read_context(log: Log, others: Sequence[Column], spans: Spans) -> dict[str, ContextColumn]:
    """Each execution's context. Its closing row gives the outcome, and fills the first's blanks."""
    roles, as_text = log.roles, [log.named(heading).heading for heading in log.options.text]
    keyed = {CASE: (roles["case"], spans)} if "case" in roles else {}
    places = {roles[role].heading: role for role in ("place", "dropoff") if role in roles}
    for column in others:
        key = places.get(column.heading) or context_key(column.heading) or "column"
        is_taken = column.heading not in places and key in places.values()
        while key in keyed or key in _RESERVED or is_taken:
            key, is_taken = f"{key}_2", False
        keyed[key] = column, spans
    ending = spans._replace(first=spans.closing, closing=spans.first)
    outcomes = (roles[role] for role in ("outcome", "failed_if") if role in roles)
    for key, column in zip((OUTCOME_WORD, OUTCOME_CODE), outcomes, strict=False):
        keyed.setdefault(key, (column, ending))
    context = {
        key: _values(column, rows, column.heading in as_text or is_version(key), log)
        for key, (column, rows) in keyed.items()
    }
    return {key: values.compacted() for key, values in context.items() if values.given.any()}


def marked(text: str) -> str:
    """A text as a cell that is read back as that text, though it looks like a number.

    >>> marked("1e5"), marked("007"), marked("dock")
    ("'1e5", '007', 'dock')
    """
    return f"'{text}" if _is_number(text) or _is_marked(text) else text


def are_missing(texts: Sequence[str]) -> Flags:
    """Which texts say that there is no value. NA and Nan may be names, and none an answer."""
    flags = np.fromiter(map(_MISSING.__contains__, map(str.lower, texts)), bool, len(texts))
    flags[flags] = [texts[at] != "Nan" for at in np.flatnonzero(flags).tolist()]
    return flags


def _values(column: Column, spans: Spans, is_text_only: bool, log: Log) -> ContextColumn:
    if not is_text_only and (measured := _measurements(column)) is not None:
        return ContextColumn.of_numbers(spans.at_first(measured))
    texts, positions = column.cells.distinct
    distinct = column._replace(texts=texts)
    values = np.full(len(texts), np.nan) if is_text_only else _numbers(distinct, log)
    is_number = ~np.isnan(values)
    is_text = ~is_number & ~are_missing(texts)
    if is_number.any() and is_text.any():  # NA is a name, but not among numbers.
        is_text &= distinct.filled
    codes = spans.at_first(positions)
    if spans.first is not spans.closing:
        codes = np.where((is_text | is_number)[codes], codes, spans.at_closing(positions))
    if not is_text.any():
        return ContextColumn.of_numbers(values.take(codes))
    text_codes = np.where(is_text, is_text.cumsum() - 1, -1).astype(np.int32)
    unmarked = [t[1:] if t[0] == "'" and _is_marked(t) else t for t in compress(texts, is_text)]
    found = ContextColumn.of_texts(text_codes.take(codes), unmarked)
    return found._replace(numbers=values.take(codes)) if is_number.any() else found


def _measurements(column: Column) -> Floats | None:
    """The numbers of a long column in which all differ, which a dictionary would only slow."""
    cells = column.cells
    if len(set(cells[:1000])) < 1000 or (values := cells.floats()) is None:
        return None
    is_plain = np.abs(values).max() <= MAX_NUMBER and not cells.matches(_IDENTIFIER).any()
    return values if is_plain and np.diff(np.sort(values)).all() else None


def _numbers(column: Column, log: Log) -> Floats:
    """NaN for each of these different cells that is no plain number."""
    texts, values = column.texts, np.full(len(column.texts), np.nan)
    if re.search("[\uff10-\uff19]", "".join(texts)):  # Digits as East Asian keyboards type them.
        texts = [normalize("NFKC", text) for text in texts]
    if rows := list(compress(range(len(texts)), map(_is_number, texts))):
        with suppress(InputError):  # 1,234 could be two numbers, so it stays as it was written.
            values[rows] = numbers(column._replace(texts=[texts[at] for at in rows]), lenient=True)
    ordered = np.sort(values[rows])
    for value in ordered[1:][np.diff(ordered) == 0][:1]:
        first, second, *_ = compress(texts, values == value)
        log.notes.append(
            f"read {column.heading} {first!r} and {second!r} as one number; "
            f"if they differ, say --text {column.heading!r}"
        )
    return values
