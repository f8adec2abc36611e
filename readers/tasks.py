"""The tasks to allocate, from a file, a stream, a data frame, dicts or `Task`s."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from ..aliases import File
from ..errors import InputError, LimitError
from ..planning.allocation.tasks import PRIORITIES, Task
from ..records.evidence import EARLIEST_DATE, SkippedRow
from ..records.executions import Value, context_key
from ..records.names import Names
from ..records.times import DAY
from ..records.values import context_value, is_version
from ..spellings import name_key
from .tables.files import read_table
from .tables.frames import table_of
from .tables.json_rows import read_json
from .tables.table import Column, Floats, Table
from .tables.text import suffix
from .tables.times import times
from .tables.values import numbers

MAX_TASKS = 20_000

_HEADINGS = {
    "task": ["task", "task id", "task name", "id", "name"],
    "process": ["process", "activity"],
    "robots": ["robots", "robots needed", "team size"],
    "place": ["place", "location", "pickup"],
    "priority": ["priority"],
    "after": ["after", "depends on"],
    "pin": ["pin", "pinned"],
    "exclude": ["exclude", "excluded"],
    "dropoff": ["dropoff"],
    "release": ["release", "released", "release time"],
    "deadline": ["deadline", "due"],
    "seconds": ["seconds", "duration"],
}
_ALSO_CONTEXT = ("place", "dropoff", "priority", "robots")
_FEW, _PLAIN_NUMBER = 200, re.compile(r"-?\d{1,15}(\.\d+)?", re.ASCII)
_WRITTEN_NUMBER = re.compile(r"[-+]?\d*[,.]\d|[-+]?[1-9]\d{0,2}[ ']\d{3}")
_SPREADSHEET_DAY_OF_1970, _NEAR_DAYS = 25569, 1000
_LATEST_SECONDS = 4.2e9
"""A larger number counts smaller units since 1970."""


Tasks = File | Iterable[Task | Mapping[str, object]] | Any


class TaskSetting(NamedTuple):
    """What tasks are read against."""

    robots: Names
    has_map: bool
    context_keys: Collection[str]
    now: float
    zone: ZoneInfo


def read_tasks(source: Tasks, known: TaskSetting) -> tuple[list[Task], list[str]]:
    """The checked tasks, and the headings of the columns that have no use.

    Raises:
        InputError: A task cannot be used.
        LimitError: There are too many.
    """
    if not (table := _table(source)):
        return [], []
    if len(table.lines) > MAX_TASKS:
        raise LimitError(f"at most {MAX_TASKS:,} tasks can be allocated at once", table.source)
    contexts, unused = _contexts(table, known)
    _refuse_misspelt_headings(unused, table)
    if column := table.columns.get("priority"):
        levels = [str(PRIORITIES.get(text.casefold(), text)) for text in column.texts]
        table.columns["priority"] = column._replace(texts=levels)

    def values(key: str, read: Callable[[Column], Floats] = _numbers) -> list[float | None]:
        if key not in table.columns or not any(table.columns[key].texts):
            return [None] * len(table.lines)
        return [None if math.isnan(value) else value for value in read(table.columns[key]).tolist()]

    sizes, priorities, seconds = map(values, ("robots", "priority", "seconds"))
    releases, deadlines = (
        values(key, partial(_from_now, known=known)) for key in ("release", "deadline")
    )
    place = partial(_place, table, known)

    names = Names(name_key)
    for row, name in enumerate(table.columns["task"].texts):
        if not name:
            raise InputError("a task has no name", table.source, table.lines[row])
        if names.add(name) != row:
            raise table.columns["task"].error(row, "is used twice")

    tasks = []
    for row, (line, cells) in enumerate(table.rows()):
        try:
            pin, priority = _listed(cells.get("pin", ""), known.robots, "robot"), priorities[row]
            task = Task(
                cells["task"],
                cells["process"],
                _team_size(sizes[row], len(pin)),
                place("place", cells.get("place")),
                1 if priority is None else priority,
                _listed(cells.get("after", ""), names, "task"),
                pin,
                _listed(cells.get("exclude", ""), known.robots, "robot"),
                place("dropoff", cells.get("dropoff")),
                releases[row],
                deadlines[row],
                seconds[row],
                contexts[row],
            )
            if not 0 <= (task.seconds or 0) < EARLIEST_DATE:
                raise InputError(f"seconds is how long the work takes, unlike {task.seconds:g}")
            if task.dropoff and not task.place and known.has_map:
                raise InputError("a task with a dropoff needs a place to start at")
            if not task.process:
                raise InputError(f"task {task.task!r} has no process")
            if both := sorted(set(task.pin) & set(task.exclude)):
                raise InputError(f"{both[0]} is both pinned and excluded")
        except InputError as error:
            raise InputError(error.cause, table.source, line) from None
        tasks.append(task)
    try:
        TopologicalSorter({task.task: task.after for task in tasks if task.after}).prepare()
    except CycleError as error:
        circle = " after ".join(reversed(error.args[1]))
        line = table.lines[names.add(error.args[1][0])]
        raise InputError(f"tasks wait for each other: {circle}", table.source, line) from None
    return tasks, unused


def _table(source: Tasks) -> Table | None:
    read = partial(read_table, wanted=_HEADINGS, required=["task", "process"], others=True)
    if isinstance(source, str | PathLike) and Path(source).is_fifo():
        with Path(source).open("rb") as pipe:  # It can be read only once.
            return _table(pipe)
    if hasattr(source, "read") and not hasattr(source, "columns"):
        with TemporaryDirectory() as folder:
            content, copy = source.read(), Path(folder, "tasks")
            copy.write_bytes(content.encode() if isinstance(content, str) else content)
            name = str(getattr(source, "name", "stream")).strip("<>")
            if content.lstrip()[:1] not in ("[", "{", b"[", b"{"):
                return read(copy, name=name)
            return _json_table(copy, name)
    if isinstance(source, str | PathLike) and suffix(source) in (".json", ".jsonl"):
        return _json_table(source, str(source))
    if isinstance(source, Iterable) and not isinstance(source, str | Mapping):
        source = source if hasattr(source, "columns") else [_flat(row) for row in source]
    return None if isinstance(source, list) and not source else read(source)


def _json_table(path: File, name: str) -> Table | None:
    skipped: list[SkippedRow] = []
    records = [(line, _flat(row)) for line, row in read_json(path, name, skipped)]
    for line, cause in skipped:
        raise InputError(f"a task {cause}", name, line)
    if not records:
        return None
    table = table_of(records, name).picked(_HEADINGS, others=True)
    table.require(_HEADINGS, "task", "process")
    return table


def _contexts(table: Table, known: TaskSetting) -> tuple[list[dict[str, Value]], list[str]]:
    """Each task's context, and the headings that are neither a task's field nor context."""
    contexts: list[dict[str, Value]] = [{} for _ in table.lines]
    unused = []
    for field, column in table.columns.items():
        if field in _HEADINGS and field not in _ALSO_CONTEXT:
            continue
        keys = {context_key(field), context_key(column.heading)}.intersection(known.context_keys)
        if not keys and field not in _HEADINGS:
            unused.append(column.heading)
        for key in sorted(keys):
            for context, value in zip(contexts, _values(column, key), strict=True):
                if value is not None:
                    context[key] = value
    return contexts, unused


def _values(column: Column, key: str) -> list[Value | None]:
    """As a question gives them, but that a file may write its numbers with commas."""
    values = [context_value(text, key) for text in column.texts]
    if not is_version(key) and any(isinstance(v, str) and _WRITTEN_NUMBER.match(v) for v in values):
        read = numbers(column, lenient=True).tolist()
        return [v if math.isnan(number) else number for v, number in zip(values, read, strict=True)]
    return values


def _numbers(column: Column, *, lenient: bool = False) -> Floats:
    """As `numbers`. A dispatcher asks about a few tasks at a time, for which Arrow is slow."""
    texts = list(column.texts[: _FEW + 1])
    if len(texts) <= _FEW and all(map(_PLAIN_NUMBER.fullmatch, filter(None, texts))):
        return np.array([float(text or "nan") for text in texts])
    return numbers(column, lenient=lenient)


def _place(table: Table, known: TaskSetting, field: str, name: str | None) -> str | None:
    """With no map, a place can still be context."""
    if name and not known.has_map:
        keys = {field, context_key(table.columns[field].heading)}
        if keys.isdisjoint(known.context_keys):
            raise InputError("the KB has no map; learn one first")
    return name or None


def _from_now(column: Column, known: TaskSetting) -> Floats:
    """Dates and small numbers, which one column may mix, as seconds from now."""
    seconds, now = _numbers(column, lenient=True), known.now
    today = (now if now > EARLIEST_DATE else time.time()) / DAY + _SPREADSHEET_DAY_OF_1970
    could_be_days = (np.abs(seconds - today) < _NEAR_DAYS) & (seconds % 10 != 0)
    if could_be_days.any() and (could_be_days | np.isnan(seconds)).all():
        cause = (
            "could be a spreadsheet's date or seconds; write a date, or round the seconds to tens"
        )
        raise column.error(int(could_be_days.argmax()), cause)
    is_date = ~(np.abs(seconds) < EARLIEST_DATE)
    if not (seconds[is_date] < _LATEST_SECONDS).all():
        is_date &= column.filled
        texts = [text if date else "" for text, date in zip(column.texts, is_date, strict=True)]
        seconds[is_date] = times([column._replace(texts=texts)], zone=known.zone)[0, is_date]
    for row in np.flatnonzero(is_date & (np.minimum(seconds, now) < EARLIEST_DATE)).tolist():
        cause = "has no date" if seconds[row] < EARLIEST_DATE else "is a date, and now is not"
        raise column.error(row, f"{cause}; give dates, or seconds from now")
    return np.asarray(seconds - now * is_date)


def _flat(row: Any) -> Any:
    """A row whose lists of names are text, as in a file."""
    if isinstance(row, Task):
        row = row._replace(robots=max(row.robots, 1 if isinstance(row.pin, str) else len(row.pin)))
        row = row._asdict()
        row = {**row.pop("context"), **row}
    if not isinstance(row, Mapping):
        return row
    return {
        key: "\n".join(map(str, cell)) if isinstance(cell, list | tuple | set) else cell
        for key, cell in row.items()
    }


def _refuse_misspelt_headings(unused: Sequence[str], table: Table) -> None:
    """A note is not enough for `exlude`, which would send a robot that must not go."""
    missing = [key for key in _HEADINGS if key not in table.columns]
    for heading in unused:
        for meant in get_close_matches(heading.casefold(), missing, n=1, cutoff=0.8):
            cause = f"no column is read as {heading!r}; did you mean {meant!r}?"
            raise InputError(cause, table.source)


def _listed(text: str, names: Names, sort: str) -> tuple[str, ...]:
    """The names in a cell. It is split no further than it must be, as names may hold spaces."""

    def split(text: str, separators: Sequence[str]) -> Iterable[str]:
        if text in names or not separators:
            return [names.known(sort, text)]
        parts = filter(None, map(str.strip, re.split(separators[0], text)))
        return [name for part in parts for name in split(part, separators[1:])]

    return tuple(dict.fromkeys(split(text, ["\n", "[;,|]", r"\s"]))) if text else ()


def _team_size(size: float | None, pinned: int) -> int:
    if size is None:
        return max(pinned, 1)
    if size < 1 or not size.is_integer():
        raise InputError(f"robots is the number needed together, from 1 up, not {size:g}")
    if size < pinned:
        raise InputError(f"{pinned} robots are pinned to a task that needs {size:g}")
    return int(size)
