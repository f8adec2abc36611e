"""The tasks to allocate, from a file, a stream, a data frame, dicts or `Task`s."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from pathlib import Path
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
from .logs.options import COLUMNS
from .tables.files import read_file
from .tables.frames import numbered_rows, table_of
from .tables.json_rows import read_json
from .tables.table import Column, Floats, Table
from .tables.text import InputFile
from .tables.times import SPREADSHEET_1970, YEAR_2100, read_times
from .tables.values import numbers

MAX_TASKS = 20_000

_HEADINGS = {
    "task": ["task", "task id", "task name", "id", "name", "job id", "job", "order id"],
    "process": [heading for heading in COLUMNS["process"] if heading not in ("task", "task_name")],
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
_WRITTEN_NUMBER = re.compile(r"[-+]?\d*[,.]\d|[-+]?[1-9]\d{0,2}[ ']\d{3}")
_NEAR_DAYS = 1000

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
    if not (table := _table(source)).header and not table.skipped:
        return [], []
    table = table.checked(_HEADINGS, ["task", "process"], others=True)
    if len(table.lines) > MAX_TASKS:
        raise LimitError(f"at most {MAX_TASKS:,} tasks can be allocated at once", table.source)
    contexts, unused = _contexts(table, known)
    missing = [key for key in _HEADINGS if key not in table.columns]
    for heading in unused:  # A note is not enough for `exlude`, which would send the wrong robot.
        for meant in get_close_matches(heading.casefold(), missing, n=1, cutoff=0.8):
            cause = f"no column is read as {heading!r}; did you mean {meant!r}?"
            raise InputError(cause, table.source)
    if column := table.columns.get("priority"):
        levels = [str(PRIORITIES.get(text.casefold(), text)) for text in column.texts]
        table.columns["priority"] = column._replace(texts=levels)

    figures: dict[str, list[float]] = {}
    for key in ("robots", "priority", "seconds", "release", "deadline"):
        if (column := table.columns.get(key)) and any(column.texts):
            read = _from_now(column, known) if key in ("release", "deadline") else numbers(column)
            figures[key] = read.tolist()

    names = Names(name_key)
    for row, name in enumerate(table.columns["task"].texts):
        if not name:
            raise InputError("a task has no name", table.source, table.lines[row])
        if names.add(name) != row:
            raise table.columns["task"].error(row, "is used twice")

    ends = () if known.has_map else table.columns.keys() & {"place", "dropoff"}
    unmapped = [end for end in ends if not _context_keys(end, table.columns[end], known)]
    tasks = []
    for row, (line, cells) in enumerate(table.rows()):
        try:
            given: Any = {key: of[row] for key, of in figures.items() if not math.isnan(of[row])}
            pin = _listed(cells.get("pin", ""), known.robots, "robot")
            task = Task(
                cells["task"],
                cells["process"],
                _team_size(given.pop("robots", max(len(pin), 1)), len(pin)),
                place=cells.get("place") or None,
                dropoff=cells.get("dropoff") or None,
                after=_listed(cells.get("after", ""), names, "task"),
                pin=pin,
                exclude=_listed(cells.get("exclude", ""), known.robots, "robot"),
                context=contexts[row],
                **given,
            )
            if any(map(cells.get, unmapped)):
                raise InputError("the KB has no map; learn one first")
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


def _table(source: Tasks) -> Table:
    if hasattr(source, "read") and not hasattr(source, "columns"):
        content, name = source.read(), str(getattr(source, "name", "stream")).strip("<>")
        file = InputFile(content.encode() if isinstance(content, str) else content, name)
    elif isinstance(source, str | PathLike):  # A pipe can be read only once.
        path = Path(source)
        file = InputFile(path.read_bytes() if path.is_fifo() else path, str(source))
    else:
        is_rows = isinstance(source, Iterable) and not isinstance(source, Mapping)
        rows = map(_flat, source) if is_rows and not hasattr(source, "columns") else source
        return table_of(numbered_rows(rows, "rows"), "rows")
    opens_as_json = file.first_block.lstrip().startswith((b"[", b"{")) and file.suffix != ".csv"
    if not opens_as_json and file.suffix not in (".json", ".jsonl"):
        return read_file(file, _HEADINGS)
    skipped: list[SkippedRow] = []
    table = table_of(((line, _flat(row)) for line, row in read_json(file, skipped)), file.name)
    return table._replace(skipped=[SkippedRow(line, f"a task {cause}") for line, cause in skipped])


def _context_keys(field: str, column: Column, known: TaskSetting) -> set[str]:
    return {context_key(field), context_key(column.heading)}.intersection(known.context_keys)


def _contexts(table: Table, known: TaskSetting) -> tuple[list[dict[str, Value]], list[str]]:
    """Each task's context, and the headings that are neither a task's field nor context."""
    contexts: list[dict[str, Value]] = [{} for _ in table.lines]
    unused = []
    for field, column in table.columns.items():
        if field in _HEADINGS and field not in _ALSO_CONTEXT:
            continue
        keys = _context_keys(field, column, known)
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


def _from_now(column: Column, known: TaskSetting) -> Floats:
    """Dates and small numbers, which one column may mix, as seconds from now."""
    seconds, now = numbers(column, lenient=True), known.now
    today = (now if now > EARLIEST_DATE else time.time()) / DAY + SPREADSHEET_1970
    could_be_days = (np.abs(seconds - today) < _NEAR_DAYS) & (seconds % 10 != 0)
    if could_be_days.any() and (could_be_days | np.isnan(seconds)).all():
        remedy = "write a date, or round the seconds to tens"
        cause = f"could be a spreadsheet's date or seconds; {remedy}"
        raise column.error(int(could_be_days.argmax()), cause)
    remedy = "give dates, or seconds from now"
    is_date = ~(np.abs(seconds) < EARLIEST_DATE)
    if not (seconds[is_date] < YEAR_2100).all():
        is_date &= column.filled
        texts = [text if date else "" for text, date in zip(column.texts, is_date, strict=True)]
        [dates] = read_times([column._replace(texts=texts)], None, None, known.zone)
        for row, error in dates.faults.items():
            raise InputError(f"{error.cause}; {remedy}", column.source, column.lines[row])
        seconds[is_date] = dates.seconds[is_date]
    for row in np.flatnonzero(is_date & (np.minimum(seconds, now) < EARLIEST_DATE)).tolist():
        cause = "has no date" if seconds[row] < EARLIEST_DATE else "is a date, and now is not"
        raise column.error(row, f"{cause}; {remedy}")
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


def _listed(text: str, names: Names, sort: str) -> tuple[str, ...]:
    """The names in a cell. It is split no further than it must be, as names may hold spaces."""

    def split(text: str, separators: Sequence[str]) -> Iterable[str]:
        if text in names or not separators:
            return [names.known(sort, text)]
        parts = filter(None, map(str.strip, re.split(separators[0], text)))
        return [name for part in parts for name in split(part, separators[1:])]

    return tuple(dict.fromkeys(split(text, ["\n", "[;,|]", r"\s"]))) if text else ()


def _team_size(size: float, pinned: int) -> int:
    if size < 1 or size % 1:
        raise InputError(f"robots is the number needed together, from 1 up, not {size:g}")
    if size < pinned:
        raise InputError(f"{pinned} robots are pinned to a task that needs {size:g}")
    return int(size)
