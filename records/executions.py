"""Executions in columns: who did what, when, how it ended, and in what context.

>>> rows = [{"robot": "ugv1", "process": "climbing", "start": 60}]
>>> executions = Executions.of(rows, [{"battery": 20, "place": "ramp"}])
>>> executions.robots, executions.rows["start"].tolist()
(['ugv1'], [60.0])
>>> {key: column.values() for key, column in executions.context.items()}
{'battery': [20], 'place': ['ramp']}
"""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import chain, compress, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .evidence import Evidence, Outcome, blank_rows

Value = str | int | float
"""One cell of context."""
Floats = NDArray[np.float64]
Selection = NDArray[np.intp] | NDArray[np.bool_] | slice

CASE = "case"
OUTCOME_WORD = "outcome_word"
"""The context keys of the case and of the outcome as written, whatever their headings."""

ENDS = ("start", "end")

Columns = Mapping[str, NDArray[Any]]
"""Some executions, as an array for each field of `EXECUTION`."""


class Precision(IntEnum):
    """How finely a source gives a time. It belongs to the time's column, and not to its row."""

    NONE = 0
    """The source does not give it, though it may follow from a duration."""
    DAY = 1
    MINUTE = 2
    SECOND = 3
    MILLISECOND = 4
    MICROSECOND = 5

    @classmethod
    def of_step(cls, seconds: float | None) -> Precision:
        """The precision of times that are written in steps of so many seconds, if any are."""
        fitting = (level for level, step in STEPS.items() if seconds and step <= seconds)
        return next(fitting, cls.MICROSECOND if seconds else cls.NONE)


STEPS = dict(zip(list(Precision)[1:], (86400, 60, 1, 1e-3, 1e-6), strict=True))
"""The seconds in a step of each precision."""

EXECUTION = np.dtype(
    [
        ("id", "<u8"),  # 0 until a KB has identified it.
        ("chain", "<u8"),  # Hand-overs are derived within one; see `identity.chains`. 0 is none.
        ("instance", "<u8"),  # A hash of the id that its source gives it. 0 is none.
        ("robot", "<i4"),  # A position among the robots.
        ("process", "<i4"),
        ("line", "<i4"),  # The first line of its source that reports it.
        ("start", "<f8"),  # Or its one plain time: since 1970, or on the log's clock. NaN if none.
        ("end", "<f8"),  # NaN unless an end or a duration was given.
        ("seconds", "<f8"),  # How long it took; NaN if unknown.
        ("told_at", "<f8"),  # When it was told or recorded; NaN if it comes from a file.
        ("start_precision", "i1"),  # A `Precision`.
        ("end_precision", "i1"),
        ("outcome", "i1"),  # An `Outcome`.
        ("implied", "?"),  # It succeeded only in that its source reports nothing but failures.
        ("running", "?"),  # It is reported to have started, and not yet to have ended.
        ("pinned", "?"),  # Its source gave the KB's own `id`, as an export does.
    ]
)
"""One execution. This is also its layout in a KB file."""
_AS_BYTES = np.dtype((np.void, EXECUTION.itemsize))


def blank_executions(size: int) -> NDArray[np.void]:
    """Rows to fill in, with no times and no outcome."""
    blank = np.zeros(1, EXECUTION)
    blank["start"] = blank["end"] = blank["seconds"] = blank["told_at"] = np.nan
    return blank.view(_AS_BYTES).repeat(size).view(EXECUTION)


def context_key(heading: str) -> str:
    """A column's heading in lower case with underscores.

    >>> context_key(" Battery (%) "), context_key("Qty Rejected")
    ('battery', 'qty_rejected')
    """
    return re.sub(r"[\W_]+", "_", heading.lower()).strip("_")


class ContextColumn(NamedTuple):
    """One key's value for each execution: a number, a text or neither."""

    numbers: Floats
    """NaN where the value is no number."""
    codes: NDArray[np.int32]
    """Positions among `texts`, and -1 where the value is no text."""
    texts: Sequence[str]

    @classmethod
    def of(cls, values: Sequence[Value | None]) -> ContextColumn:
        texts: dict[str, int] = {}
        codes = [texts.setdefault(v, len(texts)) if isinstance(v, str) else -1 for v in values]
        numbers = [math.nan if v is None or isinstance(v, str) else v for v in values]
        return cls(np.array(numbers, float), np.array(codes, np.int32), list(texts))

    @classmethod
    def of_numbers(cls, numbers: Floats) -> ContextColumn:
        return cls(numbers, np.broadcast_to(np.int32(-1), len(numbers)), [])

    @classmethod
    def blank(cls, size: int) -> ContextColumn:
        return cls.of_numbers(np.broadcast_to(np.nan, size))

    @classmethod
    def of_texts(cls, codes: NDArray[np.integer], texts: Sequence[str]) -> ContextColumn:
        return cls(np.broadcast_to(np.nan, len(codes)), np.asarray(codes, np.int32), texts)

    @property
    def given(self) -> NDArray[np.bool_]:
        """Which executions have a value."""
        return np.asarray((self.codes >= 0) | ~np.isnan(self.numbers))

    def take(self, rows: Selection) -> ContextColumn:
        return ContextColumn(self.numbers[rows], self.codes[rows], self.texts)

    def compacted(self) -> ContextColumn:
        """The same values, without the texts that no execution has."""
        if len(self.codes) * 10 < len(self.texts):
            return ContextColumn.of(self.values())
        is_used = np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:] > 0
        if is_used.all():
            return self
        codes = np.append(is_used.cumsum() - 1, -1).astype(np.int32)[self.codes]
        return ContextColumn(self.numbers, codes, list(compress(self.texts, is_used.tolist())))

    def values(self) -> list[Value | None]:
        """Each execution's value. A whole number is an int."""
        cells = zip(self.codes.tolist(), self.numbers.tolist(), strict=True)
        texts = self.texts
        return [texts[code] if code >= 0 else plain_number(number) for code, number in cells]


def plain_number(number: float) -> int | float | None:
    """None for NaN, and an int for a whole number."""
    if math.isnan(number):
        return None
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


class Executions(NamedTuple):
    """Reports of executions, as a reader gives them and a KB stores them, in their own spelling."""

    robots: list[str]
    processes: list[str]
    rows: NDArray[np.void]
    """See `EXECUTION`."""
    context: dict[str, ContextColumn]

    @classmethod
    def of(
        cls,
        executions: Iterable[Mapping[str, Any]],
        contexts: Sequence[Mapping[str, Value | None]] = (),
    ) -> Executions:
        """From dicts with fields of `EXECUTION`, but names for numbers, and the context of each."""
        listed = list(executions)
        rows, names = blank_executions(len(listed)), {}
        for sort in ("robot", "process"):
            column = ContextColumn.of([one[sort] for one in listed])
            rows[sort], names[sort] = column.codes, list(column.texts)
        for field in {field for one in listed for field in one} - names.keys():
            blank = rows[field][0].item()
            rows[field] = [one.get(field, blank) for one in listed]
        context = {
            key: ContextColumn.of([one.get(key) for one in contexts])
            for key in dict.fromkeys(key for one in contexts for key in one if one[key] is not None)
        }
        return cls(names["robot"], names["process"], rows, context)

    @classmethod
    def among(cls, evidence: Evidence) -> Executions:
        """The executions that stand in evidence as its `process/2` atoms. They have no chain."""
        atoms = evidence.atoms.get("process", blank_rows(0, 2))
        rows = blank_executions(len(atoms))
        rows["robot"], rows["process"] = atoms["args"].T
        rows["line"], rows["outcome"] = atoms["line"], atoms["outcome"]
        rows["start"], rows["seconds"] = atoms["time"], atoms["seconds"]
        rows["end"] = rows["start"] + rows["seconds"]
        robots, processes = (evidence.names.get(sort, []) for sort in ("robot", "process"))
        return cls(robots, processes, rows, {}).take(slice(None))

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        return {field: self.rows[field] for field in EXECUTION.names or ()}

    def copy(self) -> Executions:
        """The same executions, with rows that may be changed."""
        return self._replace(rows=self.rows.view(_AS_BYTES).copy().view(EXECUTION))

    def imply_successes(self) -> None:
        """Mark in place that those with no outcome succeeded. An exported one stays as it is."""
        self.rows["implied"] |= (self.rows["outcome"] == Outcome.UNMARKED) & ~self.rows["pinned"]
        self.rows["outcome"][self.rows["implied"]] = Outcome.SUCCEEDED

    def take(self, selected: Selection) -> Executions:
        """Some of the executions, without the names and texts that only the others have."""
        # As plain bytes, rows are copied whole and not a field at a time.
        rows, names = self.rows.view(_AS_BYTES)[selected].copy().view(EXECUTION), []
        for sort, spellings in (("robot", self.robots), ("process", self.processes)):
            _, rows[sort], used = ContextColumn.of_texts(rows[sort], spellings).compacted()
            names.append(list(used))
        context = {key: column.take(selected).compacted() for key, column in self.context.items()}
        context = {key: column for key, column in context.items() if column.given.any()}
        return Executions(names[0], names[1], rows, context)

    @classmethod
    def joined(cls, runs: Sequence[Executions]) -> Executions:
        """Several runs of executions, one after another."""
        rows = np.frombuffer(bytearray().join(run.rows.tobytes() for run in runs), EXECUTION)
        robots = _joined([ContextColumn.of_texts(run.rows["robot"], run.robots) for run in runs])
        processes = _joined([ContextColumn.of_texts(r.rows["process"], r.processes) for r in runs])
        rows["robot"], rows["process"] = robots.codes, processes.codes
        context = {
            key: _joined([run.context.get(key) or ContextColumn.blank(run.size) for run in runs])
            for key in dict.fromkeys(key for run in runs for key in run.context)
        }
        return cls(list(robots.texts), list(processes.texts), rows, context)

    def encode(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A header that JSON can hold, and arrays of plain numbers."""
        arrays: dict[str, NDArray[Any]] = {}
        arrays["executions"] = np.ascontiguousarray(self.rows).view(np.uint8)
        for key, (numbers, codes, texts) in self.context.items():
            if not np.isnan(numbers).all():
                arrays[f"numbers/{key}"] = numbers
            if len(texts):
                arrays[f"codes/{key}"], arrays[f"texts/{key}"] = codes, Texts.packed(texts)
        header = {"robots": self.robots, "processes": self.processes, "context": [*self.context]}
        return header, arrays

    @classmethod
    def decode(cls, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Executions:
        """From what `encode` gave, with nothing copied."""
        rows, context = arrays["executions"].view(EXECUTION), {}
        blank = ContextColumn.blank(len(rows))
        for key in header["context"]:
            context[key] = ContextColumn(
                arrays.get(f"numbers/{key}", blank.numbers),
                arrays.get(f"codes/{key}", blank.codes),
                Texts(arrays[f"texts/{key}"]) if f"texts/{key}" in arrays else [],
            )
        return cls(header["robots"], header["processes"], rows, context)

    def to_bytes(self) -> bytes:
        """For another process, which reads it with `from_bytes`."""
        header, arrays = self.encode()
        np.savez(file := io.BytesIO(), header=json.dumps(header), **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Executions:
        arrays = dict(np.load(io.BytesIO(data)))
        return cls.decode(json.loads(arrays["header"].item()), arrays)


class Texts(Sequence[str]):
    """A JSON list that is parsed on first use, so that a column of a million ids opens at once."""

    def __init__(self, packed: NDArray[np.uint8]) -> None:
        self._packed = packed

    @staticmethod
    def packed(texts: Sequence[str]) -> NDArray[np.uint8]:
        return np.frombuffer(json.dumps(list(texts)).encode(), np.uint8)

    @cached_property
    def _list(self) -> list[str]:
        return list(json.loads(self._packed.tobytes()))

    def __len__(self) -> int:
        return len(self._list)

    def __iter__(self) -> Iterator[str]:
        return iter(self._list)

    def __getitem__(self, index: Any) -> Any:
        return self._list[index]


def times_of(rows: Any) -> Floats:
    """Each execution's start or, where only that is known, its end."""
    return np.asarray(np.where(np.isnan(rows["start"]), rows["end"], rows["start"]))


def is_decided(rows: Any) -> NDArray[np.bool_]:
    """Which executions succeeded or failed."""
    return np.asarray(np.abs(rows["outcome"]) == Outcome.SUCCEEDED)


def finest_precision(rows: Any) -> NDArray[np.int8]:
    """The precision of each execution's start or end, whichever is finer."""
    return np.asarray(np.maximum(rows["start_precision"], rows["end_precision"]))


def is_coarse(rows: Any) -> NDArray[np.bool_]:
    """Which executions are timed only to the minute or the day."""
    finest = finest_precision(rows)
    return (finest > Precision.NONE) & (finest < Precision.SECOND)


def _joined(columns: Sequence[ContextColumn]) -> ContextColumn:
    # A text's number is the place where it first occurs, which takes no loop in Python to find.
    texts: dict[str, int] = {}
    places = map(texts.setdefault, chain.from_iterable(c.texts for c in columns), count())
    firsts = np.fromiter(places, np.intp)
    numbering = (np.cumsum(firsts == np.arange(len(firsts)), dtype=np.int32) - 1)[firsts]
    codes, stop = [np.zeros(0, np.int32)], 0
    for column in columns:
        own = numbering[stop : (stop := stop + len(column.texts))]
        codes.append(np.append(own, np.int32(-1))[column.codes])
    numbers = np.concatenate([np.zeros(0), *(column.numbers for column in columns)])
    return ContextColumn(numbers, np.concatenate(codes), list(texts))
