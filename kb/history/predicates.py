"""Executions and past state in Prolog. `prolog/library/executions.pl` builds on these."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import InputError, QueryError
from ...prolog.terms import Term, shown
from ...records.arrays import Positions
from ...records.executions import Columns, ContextColumn, context_key, times_of
from ...records.identity import id_number, id_text, is_dated
from ...records.intervals import relation_between
from ...records.times import seconds_of
from ..estimates.context import PREVIOUS_PROCESS, context_column, context_keys
from ..query.predicate import Rows, predicate
from ..storage.state_history import held
from ..storage.world import World
from .selection import in_time_order, matching, selected, spelled

_CHUNK = 4096


class _Index:
    """Finds an execution by its id, and the one before it, and follows the table as it grows."""

    def __init__(self, world: World) -> None:
        self._world, self._table = world, world.executions
        self._by_id = np.zeros(0, np.intp)
        self._ids = np.zeros(0, np.uint64)
        self._timelines: dict[int, tuple[Positions, Positions]] = {}
        self._cursor, self._lookups = self._table.cursor, 0
        self._previous: tuple[object, ContextColumn] | None = None

    def row(self, id_: object) -> Positions:
        """The execution's row alone, or no row."""
        if (number := id_number(id_)) is None:
            return self._by_id[:0]
        wanted, ids = np.uint64(number), self._table["id"]
        self._lookups += 1
        if len(ids) > len(self._ids) + _CHUNK and self._lookups > 100:  # Sorting costs many scans.
            self._by_id = np.argsort(ids)
            self._ids, self._lookups = ids[self._by_id], 0
        at = self._ids.searchsorted(wanted)
        if at < len(self._ids) and self._ids[at] == wanted:
            return self._by_id[at : at + 1]
        return len(self._ids) + np.flatnonzero(ids[len(self._ids) :] == wanted)

    def context(self, key: str, rows: Positions) -> ContextColumn:
        """A key's values. One previous process costs as much as all, so all are kept."""
        if key != PREVIOUS_PROCESS:
            return context_column(self._world, key, rows)
        if self._previous is None or self._previous[0] != self._table.cursor:
            self._previous = self._table.cursor, context_column(self._world, key)
        return self._previous[1].take(rows)

    def timeline(self, robot: int) -> tuple[Positions, Positions]:
        """A robot's rows that follow another on one clock, and the row that each follows."""
        table = self._table
        if self._cursor != table.cursor:
            self._cursor, self._timelines = table.cursor, {}
        if robot not in self._timelines:
            rows = in_time_order(self._world, np.flatnonzero(table["robot"] == robot))
            clocks = _clocks(table.take(rows))
            order = np.argsort(clocks, kind="stable")
            follows = np.flatnonzero(np.diff(clocks[order]) == 0)
            self._timelines[robot] = rows[order[follows + 1]], rows[order[follows]]
        return self._timelines[robot]


@predicate("_", "_", "_", "_", "_", "_")
def execution_row(world: World, id_: Any, robot: Any, process: Any, outcome: Any, *_: Any) -> Rows:
    # The id, robot, process, outcome, start and end, with `none` for a time that is not known.
    if id_ is not None:
        return list(_described(world, world.derived(_Index).row(id_)))
    try:
        rows = selected(world, {"robot": robot, "process": process, "outcome": outcome})
    except InputError:  # As with any other atom, an unknown name has no answers.
        return []
    return _described(world, rows)


@predicate("+_", "_", "_", "_", "_", "_", "_")
def selected_row(world: World, filters: Any, *_: Any) -> Rows:
    # The same for a list of Key=Value.
    if not isinstance(filters, list) or not all(
        isinstance(f, Term) and f.name == "=" and None not in f.args for f in filters
    ):
        raise QueryError(f"executions/2 takes a list such as [robot=ugv1], not {shown(filters)}")
    try:
        rows = selected(world, {str(key): value for _, (key, value) in filters})
    except InputError as error:
        raise QueryError(error.cause) from None
    return ((filters, *row) for row in _described(world, rows))


@predicate("_", "_", "_")
def context(world: World, id_: Any, key: Any, value: Any) -> Rows:
    """A column of an execution's row or, by name, its hour, weekday or previous_process."""
    table, index = world.executions, world.derived(_Index)
    rows = np.arange(len(table)) if id_ is None else index.row(id_)
    for name in table.keys if key is None else {context_key(str(key))} & set(context_keys(world)):
        column = index.context(name, rows)
        found = np.flatnonzero(column.given if value is None else matching(column, value))
        for chunk in _chunks(found):
            ids = map(id_text, table["id"][rows[chunk]].tolist())
            for its_id, its_value in zip(ids, column.take(chunk).values(), strict=True):
                yield its_id, key or name, its_value if value is None else value


@predicate("_", "_")
def previous(world: World, id_: Any, earlier_id: Any) -> Rows:
    """The same robot's execution just before."""
    table, index = world.executions, world.derived(_Index)
    side = 0 if id_ is not None else 1
    row = index.row((id_, earlier_id)[side])
    is_open = id_ is None and earlier_id is None
    for robot in range(len(world.names["robot"])) if is_open else table["robot"][row].tolist():
        pairs = index.timeline(robot)
        found = slice(None) if is_open else pairs[side] == row[0]
        yield from zip(
            *(map(id_text, table["id"][rows[found]].tolist()) for rows in pairs), strict=True
        )


@predicate("+_", "_", "+_")
def allen(world: World, id_: Any, _relation: Any, other: Any) -> Rows:
    """How two executions lie in time: one of Allen's thirteen relations."""
    index = world.derived(_Index)
    both = world.executions.take(np.append(index.row(id_), index.row(other)))
    starts = times_of(both)
    if len(starts) < 2 or np.isnan(starts).any() or np.ptp(_clocks(both)):
        return []
    a, b = zip(starts.tolist(), np.fmax(starts, both["end"]).tolist(), strict=True)
    relation, is_inverse = ("equal", False) if a == b else relation_between(a, b)
    return [(id_, _INVERSES[relation] if is_inverse else relation, other)]


_INVERSES = {
    "before": "after",
    "meet": "met_by",
    "overlap": "overlapped_by",
    "start": "started_by",
    "during": "contains",
    "finish": "finished_by",
}


@predicate("robot", "+_", "_")
def doing(world: World, robot: Any, time: Any, _id: Any) -> Rows:
    """The execution that a robot was running at a time."""
    table, moment = world.executions, _seconds(world, time)
    starts = times_of(table)
    rows = np.flatnonzero((starts == moment) | ((starts < moment) & (table["end"] > moment)))
    return [(doer, time, id_) for id_, doer, *_ in _described(world, rows)]


@predicate("_", "+_", "_")
def held_state(world: World, fact: Any, time: Any, _text: Any) -> Rows:
    # The text of each fact of told state that held at a time.
    pattern = fact if isinstance(fact, Term) else None
    return [(fact, time, text) for text in held(world, pattern, _seconds(world, time))]


def _clocks(executions: Columns) -> Positions:
    """A number for the clock of each: all dates are on one, and other times on their source's."""
    times = times_of(executions)
    return np.where(is_dated(times), -1, 2 * executions["source"] + np.isnan(times))


def _seconds(world: World, time: Any) -> float:
    try:
        return seconds_of(time, zone=world.zone)
    except InputError as error:
        raise QueryError(f"{error.cause}, in quotes") from None


def _chunks(rows: Positions) -> Iterator[Positions]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


def _described(world: World, rows: Positions) -> Iterator[tuple[Any, ...]]:
    for chunk in _chunks(rows):
        for *fields, start, end in zip(*spelled(world, chunk).values(), strict=True):
            yield *fields, "none" if start is None else start, "none" if end is None else end
