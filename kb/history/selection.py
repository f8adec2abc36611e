"""Choosing executions, and listing them as plain dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ...errors import InputError
from ...records.arrays import Flags, Positions
from ...records.evidence import Outcome
from ...records.executions import ENDS, ContextColumn, context_key, plain_number, times_of
from ...records.identity import id_number, id_text, is_dated
from ...records.names import Names
from ...records.times import seconds_of
from ...records.values import context_value
from ...spellings import name_key
from ..storage.world import World

FIELDS = ("id", "robot", "process", "outcome", "start", "end", "source")
"""What every listed execution has. A context key of the same name gets `_` after it."""

_WORDS: dict[int, str] = {Outcome.SUCCEEDED: "succeeded", Outcome.FAILED: "failed"}
_OUTCOMES = {"succeeded": 1, "success": 1, "ok": 1, "failed": -1, "failure": -1, "unknown": 0}


def selected(world: World, filters: Mapping[str, Any]) -> Positions:
    """The rows of the executions that pass every filter, oldest first.

    The filters are `robot`, `process`, `outcome`, `since`, `until`, `id` and any context key.
    One that is None passes all.

    Raises:
        InputError: A name, an outcome, a time or a key is unknown.
    """
    table = world.executions
    given = {context_key(key): value for key, value in filters.items() if value is not None}
    rows = None
    for sort in given.keys() & {"robot", "process"}:
        names = world.names[sort]
        column = table[sort] if rows is None else table[sort][rows]
        found = np.flatnonzero(column == names.add(names.known(sort, given.pop(sort))))
        rows = found if rows is None else rows[found]
    rows = np.arange(len(table)) if rows is None else rows
    if (word := given.pop("outcome", None)) is not None:
        if (wanted := _OUTCOMES.get(str(word).lower())) is None:
            raise InputError(f"an outcome is succeeded, failed or unknown, not {word!r}")
        outcomes = table["outcome"][rows]
        rows = rows[outcomes == wanted if wanted else np.abs(outcomes) != 1]
    if (since := given.pop("since", None)) is not None:
        rows = rows[_times(world, rows) >= seconds_of(since, lambda: table.latest, zone=world.zone)]
    if (until := given.pop("until", None)) is not None:
        rows = rows[_times(world, rows) < seconds_of(until, lambda: table.latest, zone=world.zone)]
    number = id_number(given.get("id"))
    if number is not None and ("id" not in table.keys or number in table["id"]):
        rows, _ = rows[table["id"][rows] == number], given.pop("id")
    for key, value in given.items():
        rows = rows[matching(table.context(known_key(world, key)).take(rows), value)]
    return in_time_order(world, rows)


def in_time_order(world: World, rows: Positions) -> Positions:
    """Those with no time come last, in their order of arrival."""
    is_timed = world.executions.latest > 0
    return rows[np.argsort(_times(world, rows), kind="stable")] if is_timed else rows


def matching(column: ContextColumn, value: object) -> Flags:
    """Which values are this one, whatever their letter case, spaces and underscores."""
    wanted = context_value(value)
    is_number = column.numbers == (np.nan if isinstance(wanted, str | None) else wanted)
    key = name_key(wanted if isinstance(wanted, str) else str(value))  # Such as the version 1.10.
    codes = np.unique(column.codes).tolist() if len(column.texts) else []
    texts = [code for code in codes if code >= 0 and name_key(column.texts[code]) == key]
    return np.asarray(is_number | np.isin(column.codes, texts))


def spelled(world: World, rows: Positions) -> dict[str, Iterator[Any]]:
    """The id, robot, process, outcome, start and end of some executions, as users see them."""
    spell: dict[str, Callable[[Any], Any]] = {
        "id": id_text,
        "robot": world.names["robot"].spellings.__getitem__,
        "process": world.names["process"].spellings.__getitem__,
        "outcome": lambda outcome: _WORDS.get(outcome, "unknown"),
        **dict.fromkeys(ENDS, plain_number),
    }
    return {field: map(spell[field], world.executions[field][rows].tolist()) for field in spell}


def listed(world: World, rows: Positions) -> list[dict[str, Any]]:
    """Executions as dicts, each with the context that it has."""
    table, sources = world.executions, ("; ".join(map(str, of)) for of in world.ledger.places(rows))
    columns = zip(*spelled(world, rows).values(), sources, strict=True)
    executions = [dict(zip(FIELDS, fields, strict=True)) for fields in columns]
    for key in table.keys:
        heading, values = key + "_" * (key in FIELDS), table.context(key).take(rows).values()
        for execution, value in zip(executions, values, strict=True):
            if value is not None:
                execution[heading] = value
    return executions


def _times(world: World, rows: Positions) -> np.ndarray:
    """One that was told with no time counts from then, unless the others are on a log's clock."""
    table = world.executions
    times = times_of({end: table[end][rows] for end in ("start", "end")})
    if np.isnan(times).any() and (not table.latest or is_dated(np.array(table.latest))):
        return np.where(np.isnan(times), table["told_at"][rows], times)
    return times


def known_key(world: World, key: str) -> str:
    return Names(str, world.executions.keys).known("key of the context", key)
