"""Each execution once, from all the reports that have its id.

A later report replaces what an earlier one said, but never with less: an outcome that was stated
outranks one that was implied or left open, and a time outranks a coarser one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Growing, Hashes, Positions, positions_in, repeats_before
from .evidence import Outcome
from .executions import (
    ENDS,
    EXECUTION,
    OUTCOME_WORD,
    Columns,
    ContextColumn,
    Executions,
    Precision,
    Selection,
    is_decided,
)
from .names import Constants

__all__ = ["Changes", "Columns", "Cursor", "ExecutionTable"]

_FIELDS = EXECUTION.names or ()
_TYPES = {**{field: EXECUTION[field] for field in _FIELDS}, "source": np.int32}
_UNSEEN = ("instance", "pinned", "start_precision", "end_precision")
"""Fields that only tell reports apart, so that a change in them corrects nothing."""


class Cursor(NamedTuple):
    """A moment in the life of a table."""

    rows: int = 0
    corrections: int = 0


class Changes(NamedTuple):
    """What has happened to a table since some moment."""

    corrected: Positions
    """The rows that it had then, and that a later report has changed."""
    before: Columns
    """Those rows as they were."""
    added: Positions


class _GrowingColumns(Mapping[str, NDArray[Any]]):
    """Columns that grow together. One that is never read is never copied."""

    def __init__(self, types: Mapping[str, Any], *, read_only: bool = False) -> None:
        self._read_only = read_only
        self._columns = {field: Growing(dtype) for field, dtype in types.items()}

    def extend(self, values: Columns) -> None:
        for field, column in self._columns.items():
            column.extend(values[field])

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self._columns[field].peek() if self._read_only else self._columns[field].values

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class ExecutionTable:
    """Columns of executions in their order of arrival, numbered by a KB's names.

    `table[field]` is a column, for each field of `EXECUTION` and for the `source` of its first
    report. Treat it as read-only, and ask for it again after the table has changed.
    """

    def __init__(self, names: Constants) -> None:
        self._names, self._columns = names, _GrowingColumns(_TYPES)
        self.reports = _GrowingColumns({**_TYPES, "row": np.intp, "run": np.int32}, read_only=True)
        """The same columns for every report, with the `row` of its execution."""
        self._runs: list[tuple[Executions, Positions]] = []
        self._corrected = _GrowingColumns({**_TYPES, "row": np.intp})  # As they were before.
        self._context: dict[str, _MergedContext] = {}
        self._latest = Cursor(), 0.0
        self.corrections = 0
        """How often a later report has changed an execution."""
        self.fitted = Cursor()
        """The moment of the last fit."""

    def __len__(self) -> int:
        return len(self["id"])

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self._columns[field]

    def take(self, rows: Selection) -> Columns:
        return {field: column[rows] for field, column in self._columns.items()}

    def find(self, ids: Hashes) -> Positions:
        """The row of each id, or -1."""
        return positions_in(self["id"], ids)

    @property
    def latest(self) -> float:
        """The last moment of any execution; 0 if none has a time."""
        if self._latest[0] != self.cursor:
            ends = (float(np.fmax.reduce(self[end], initial=0)) for end in ENDS)
            self._latest = self.cursor, max(ends)
        return self._latest[1]

    @property
    def keys(self) -> list[str]:
        """The keys of the context, in the order of their first use."""
        return list(self._context)

    def context(self, key: str) -> ContextColumn:
        """Each execution's value for a key. The column is merged when it is first asked for."""
        if key not in self._context:
            return ContextColumn.blank(len(self))
        return self._context[key].column(key, self._runs, self)

    def reports_of(self, rows: Positions) -> list[list[tuple[int | None, int]]]:
        """The source and line of each report of some executions, oldest first."""
        wanted = np.zeros(len(self), bool)
        wanted[rows] = True
        found = np.flatnonzero(wanted[self.reports["row"]])
        columns = (self.reports[field][found].tolist() for field in ("row", "source", "line"))
        places: dict[int, list[tuple[int | None, int]]] = {}
        for row, source, line in zip(*columns, strict=True):
            places.setdefault(row, []).append((source or None, line))
        return [places[row] for row in np.asarray(rows).tolist()]

    def runs_at(self, positions: Positions) -> list[Executions]:
        """Some of the `reports`, in order, as their sources gave them."""
        runs = np.ascontiguousarray(self.reports["run"])
        numbers, firsts = np.unique(runs[positions], return_index=True)
        pieces = []
        for number, at in zip(numbers.tolist(), np.split(positions, firsts[1:]), strict=False):
            run = self._runs[number][0]
            pieces.append(
                run if len(at) == run.size else run.take(at - runs.searchsorted(np.int32(number)))
            )
        return pieces

    @property
    def cursor(self) -> Cursor:
        return Cursor(len(self), self.corrections)

    def since(self, cursor: Cursor) -> Changes:
        rows, firsts = np.unique(self._corrected["row"][cursor.corrections :], return_index=True)
        firsts = cursor.corrections + firsts[rows < cursor.rows]
        before = {field: self._corrected[field][firsts] for field in _FIELDS}
        return Changes(rows[rows < cursor.rows], before, np.arange(cursor.rows, len(self)))

    def add(self, runs: Sequence[tuple[int | None, Executions]]) -> None:
        """Take in runs of reports that have their ids, oldest first, each with its source."""
        runs = [(source, executions) for source, executions in runs if executions.size]
        if not runs:
            return
        numbered = [self.numbered(executions, add_names=True) for _, executions in runs]
        for at, (source, executions) in enumerate(runs):
            for field, number in (("source", source or 0), ("run", len(self._runs) + at)):
                numbered[at][field] = np.broadcast_to(np.int32(number), executions.size)
        new = numbered[0] if len(runs) == 1 else _stacked(numbered)
        ids = np.ascontiguousarray(new["id"])
        rows = self.find(ids)
        is_first = (rows < 0) & (repeats_before(ids) == 0)
        rows[is_first] = len(self) + np.arange(np.count_nonzero(is_first))
        again = np.flatnonzero(~is_first)
        self._columns.extend({f: new[f][is_first] for f in _TYPES} if len(again) else new)
        if len(again):
            rows[again] = self.find(ids[again])
            turns = repeats_before(ids[again])  # Several reports of one execution take turns.
            for turn in range(int(turns.max()) + 1):
                at = again[turns == turn]
                self._correct(rows[at], {field: new[field][at] for field in _FIELDS})
        self.reports.extend({**new, "row": rows})
        stop = 0
        for _, executions in runs:
            self._runs.append((executions, rows[stop : (stop := stop + executions.size)]))
            new_keys = (key for key in executions.context if key not in self._context)
            self._context.update({key: _MergedContext() for key in new_keys})

    def numbered(
        self, executions: Executions, *, add_names: bool = False
    ) -> dict[str, NDArray[Any]]:
        """A source's executions in this table's numbering, with -1 for each name that it lacks."""
        columns = executions.columns
        for sort, names in (("robot", executions.robots), ("process", executions.processes)):
            find = self._names[sort].add if add_names else self._names[sort].find
            numbers = [-1 if at is None else at for at in map(find, names)]
            columns[sort] = np.array(numbers, np.int32)[columns[sort]]
        return columns

    def _correct(self, rows: Positions, later: Columns) -> None:
        before, differs = self.take(rows), np.zeros(len(rows), bool)
        after = _merged(before, later)
        for field in _FIELDS:  # NaN differs from itself.
            self[field][rows] = after[field]
            old, new = before[field], after[field]
            differs |= (old != new) & ((old == old) | (new == new)) & (field not in _UNSEEN)
        if differs.any():
            self._corrected.extend({f: of[differs] for f, of in {**before, "row": rows}.items()})
            self.corrections += int(differs.sum())


def _stacked(runs: Sequence[Columns]) -> dict[str, NDArray[Any]]:
    return {field: np.concatenate([run[field] for run in runs]) for field in runs[0]}


def _merged(earlier: Columns, later: Columns) -> Columns:
    """What two reports of each of some executions say together."""
    merged = {**earlier, "running": earlier["running"] & later["running"]}
    choices: list[tuple[Sequence[str], Any]] = [
        (("robot", "process"), True),
        (("chain",), np.minimum(later["chain"], 2) >= np.minimum(earlier["chain"], 2)),
        (("outcome", "implied"), _outcome_weight(later) >= _outcome_weight(earlier)),
        (("seconds",), _duration_weight(later) >= _duration_weight(earlier)),
        *(
            ((end, f"{end}_precision"), _time_weight(later, end) >= _time_weight(earlier, end))
            for end in ENDS
        ),
    ]
    for fields, takes_later in choices:
        merged |= {field: np.where(takes_later, later[field], earlier[field]) for field in fields}
    start, end, seconds = merged["start"], merged["end"], merged["seconds"]
    gives_start, gives_end = (merged[f"{of}_precision"] > Precision.NONE for of in ENDS)
    has_duration = ~np.isnan(seconds)
    start = np.where(has_duration & gives_end & ~gives_start, end - seconds, start)
    end = np.where(has_duration & gives_start & ~gives_end, start + seconds, end)
    end = np.where(end < start, start, end)  # As when it is given only to the minute.
    precision = np.minimum(merged["start_precision"], merged["end_precision"])
    is_better = precision > np.maximum(_duration_weight(earlier), _duration_weight(later))
    seconds = np.where(is_better, end - start, seconds)
    return {**merged, "start": start, "end": end, "seconds": seconds}


def _outcome_weight(executions: Columns) -> NDArray[Any]:
    is_unknown = executions["outcome"] == Outcome.UNKNOWN
    decided = 3 - executions["implied"].astype(int)
    return np.asarray(np.where(is_decided(executions), decided, is_unknown))


def _time_weight(executions: Columns, end: str) -> NDArray[Any]:
    return np.asarray(executions[f"{end}_precision"] - np.isnan(executions[end]))


def _duration_weight(executions: Columns) -> NDArray[Any]:
    """The precision of each duration. One that is stated outranks any that is worked out."""
    precision = np.minimum(executions["start_precision"], executions["end_precision"])
    return np.where(precision > 0, precision, len(Precision)) * ~np.isnan(executions["seconds"])


class _MergedContext:
    """One key's column, which catches up with the table when it is asked for."""

    def __init__(self) -> None:
        self._numbers, self._codes = Growing(float), Growing(np.int32)
        self._texts: list[str] = []
        self._code_of: dict[str, int] = {}
        self._merged = 0

    def column(
        self, key: str, runs: Sequence[tuple[Executions, Positions]], table: ExecutionTable
    ) -> ContextColumn:
        missing = len(table) - len(self._codes.values)
        if missing:
            self._numbers.extend(np.full(missing, np.nan))
            self._codes.extend(np.full(missing, -1, np.int32))
        for executions, rows in runs[self._merged :]:
            if column := executions.context.get(key):
                given = column.given
                if key == OUTCOME_WORD:  # A late `running` does not replace the word that decided.
                    is_open = ~is_decided({"outcome": table["outcome"][rows]})
                    given &= is_decided(executions.rows) | is_open
                self._numbers.values[rows[given]] = column.numbers[given]
                self._codes.values[rows[given]] = self._coded(column.texts)[column.codes[given]]
        self._merged = len(runs)
        return ContextColumn(self._numbers.values, self._codes.values, self._texts)

    def _coded(self, texts: Sequence[str]) -> NDArray[np.intp]:
        """The code of each text, and then -1."""
        if not self._texts:  # One source with a million ids needs no dictionary.
            self._texts += texts
            return np.append(np.arange(len(texts)), -1)
        if not self._code_of:
            self._code_of = {text: code for code, text in enumerate(self._texts)}
        for text in texts:
            if self._code_of.setdefault(text, len(self._texts)) == len(self._texts):
                self._texts.append(text)
        return np.array([*map(self._code_of.__getitem__, texts), -1])
