"""From a log in any format to its cells, before any of them is given a meaning."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...records.evidence import SkippedRow
from ..tables.files import binary_table, read_file
from ..tables.frames import Record, numbered_rows, table_of
from ..tables.json_rows import flattened, is_json, is_json_lines, read_json
from ..tables.table import MAX_TITLE, OPEN_QUOTE, Indices, Table, Wanted, heading_key, heading_keys
from ..tables.text import (
    Readable,
    choose_encoding,
    has_plain_lines,
    read_first_block,
    read_start,
    suffix,
)
from .bags import is_bag, read_bag
from .columns import wanted_headings
from .fleets import FleetReader, fleet_format
from .messages import Message, opened, parts
from .options import LogOptions
from .resuming import Memory
from .xes import XesReader

SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
    ".xes": "XES",
}

_TELLING_MESSAGES = 5000
"""How many messages are looked through for one of a fleet's own kind."""
_CELL_LINES = 20
"""How many lines a cell may have by now, if its writer has yet to close its quote."""
_XML = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<")


class RawLog(NamedTuple):
    """A log's cells, and what its format says of them."""

    table: Table
    account: Mapping[str, str]
    """See `Log.account`."""
    own_headings: Wanted = {}  # noqa: RUF012
    """The headings that the format gives to some roles."""
    is_digest: bool = False
    """Its rows were worked out from messages, and their times are in seconds."""
    starts: Indices | None = None
    """The first line of each row or message, if the file can be read again from any of them."""
    memory: Memory | None = None
    """What a reader of messages must see again. None if the rows are the file's own."""


def from_file(path: Readable, name: str, options: LogOptions, owners: Mapping[str, str]) -> RawLog:
    first = read_first_block(path, name)
    kind = binary_table(first, name)
    if options.sheet and kind != "workbook":
        raise InputError("is no workbook, so it has no sheets to choose from", name)
    wanted = {} if options.relation else wanted_headings(options, {})
    if is_bag(first) and isinstance(path, Path):
        return digested("ROS 2 bag", name, *read_bag(path, name, options.fill.get("robot")))
    if kind:
        return RawLog(read_file(path, name, wanted, sheet=options.sheet), {"format": kind})
    known = SUFFIXES.get(suffix(name))
    if known == "XES" or (not known and _XML.match(first)):
        reader = XesReader(name, options.encoding)
        table = table_of(reader.events(path), name)
        return RawLog(table, {"format": "XES"}, own_headings=reader.own_headings())

    encoding, guessed = choose_encoding(path, name, options.encoding)
    start = read_start(path, name, encoding)
    if known == "JSON" or (not known and is_json(start)):
        skipped: list[SkippedRow] = []
        starts = array("q")
        messages = _noted(read_json(path, name, skipped, encoding), starts)
        raw = _from_messages(messages, "JSON", name, wanted, owners)
        table, lines = (
            raw.table._replace(skipped=skipped),
            np.asarray(starts if is_json_lines(start) else []),
        )
    else:
        header = () if _has_header(start, wanted, options.header) else options.header
        table = read_file(path, name, wanted, encoding=encoding, header=header)
        raw, lines = RawLog(table, {"format": "CSV"}), _settled_lines(table)
    return raw._replace(
        table=table._replace(notes=[*guessed, *table.notes]),
        account={**raw.account, "encoding": encoding},
        starts=lines if len(lines) and has_plain_lines(path, encoding) else None,
    )


def from_rows(rows: Any, name: str, options: LogOptions, owners: Mapping[str, str]) -> RawLog:
    return _from_messages(
        numbered_rows(rows, name), "rows", name, wanted_headings(options, {}), owners
    )


def digested(kind: str, name: str, rows: Iterable[Record], notes: Sequence[str] = ()) -> RawLog:
    """The rows that a reader of messages has worked out."""
    table = table_of(sorted(rows, key=lambda row: row[0]), name)._replace(notes=notes)
    return RawLog(table, {"format": kind}, is_digest=True)


def _from_messages(
    records: Iterable[Record], kind: str, name: str, wanted: Wanted, owners: Mapping[str, str]
) -> RawLog:
    messages = ((line, opened(message)) for line, message in records)
    first = list(islice(messages, _TELLING_MESSAGES))
    if own_kind := next(filter(None, (fleet_format(message) for _, message in first)), None):
        fleet = FleetReader(owners)
        raw = digested(
            own_kind, name, fleet.take(chain(first, messages)) + fleet.unfinished(), fleet.notes()
        )
        return raw._replace(memory=fleet.memory())
    processes = heading_keys({"process": wanted.get("process", ())})
    shared = heading_keys({role: wanted.get(role, ()) for role in ("robot", "case")})
    rows = (
        (line, flattened(row))
        for line, message in chain(first, messages)
        for row in _steps(message, processes, shared) or [message]
    )
    return RawLog(table_of(rows, name), {"format": kind})


def _steps(run: Message, processes: set[str], shared: set[str]) -> list[Message]:
    """If an object names no process, the objects in its lists that do, with its robot and case."""
    if list not in map(type, run.values()) or _names_any(run, processes):
        return []
    common = {key: value for key, value in run.items() if heading_key(str(key)) in shared}
    steps = (step for value in run.values() if isinstance(value, list) for step in parts(value))
    return [common | step for step in steps if _names_any(step, processes)]


def _names_any(row: Iterable[object], keys: set[str]) -> bool:
    return not keys.isdisjoint(heading_key(str(heading)) for heading in row)


def _has_header(start: str, wanted: Wanted, usual: Sequence[str]) -> bool:
    """Whether a line near a CSV file's top has the robot's heading, or most of the usual ones."""
    robots, keys = heading_keys({"robot": wanted.get("robot", ())}), set(map(heading_key, usual))
    rows = (re.split(r"[,;\t|]", line) for line in start.split("\n", MAX_TITLE)[:MAX_TITLE])
    return not usual or any(
        _names_any(row, robots) or 2 * len(keys.intersection(map(heading_key, row))) > len(keys)
        for row in rows
    )


def _settled_lines(table: Table) -> Indices:
    """The lines of a CSV file's rows, short of a quote near its end that may yet be closed."""
    lines = np.asarray(table.lines)
    quotes = (line for line, cause in table.skipped if cause == OPEN_QUOTE)
    late = next((line for line in quotes if line + _CELL_LINES > lines.max(initial=0)), None)
    return lines[lines < late] if late else lines


def _noted(records: Iterable[Record], lines: array[int]) -> Iterator[Record]:
    """The records, whose lines are added to `lines` as they pass."""
    for record in records:
        lines.append(record[0])
        yield record
