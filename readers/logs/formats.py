"""Event logs and tables of facts, from any of the formats that they come in.

>>> log = read_log([
...     {"robot": "ugv1", "process": "grasping", "start": 0, "end": 9, "outcome": "ok"},
...     {"robot": "uav1", "process": "filming", "start": 2, "end": 5},
... ])
>>> log.content.robots, log.content.rows["seconds"].tolist()
(['ugv1', 'uav1'], [9.0, 3.0])
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import File
from ...errors import InputError
from ...records.evidence import SkippedRow
from ...records.relations import Sorts
from ..tables.files import binary_table, read_file
from ..tables.frames import Record, numbered_rows, table_of
from ..tables.json_rows import flattened, is_json, is_json_lines, read_json
from ..tables.table import OPEN_QUOTE, Table, Wanted, heading_key, heading_keys, likely_rows
from ..tables.text import InputFile
from .columns import wanted_headings
from .events import read_events
from .fleets import FleetReader, fleet_format
from .log import Log
from .messages import Message, opened, parts
from .options import LogOptions
from .relation_table import read_facts
from .ros_actions import is_bag, read_bag
from .xes import XesReader

SUFFIXES = {".csv": "CSV", ".tsv": "CSV", ".xes": "XES"}
SUFFIXES |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON")

_TELLING_MESSAGES = 5000
"""How many messages are looked through for one of a fleet's own kind."""
_CELL_LINES = 20
"""How many lines a cell may have by now, if its writer has yet to close its quote."""
_XML = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<")


def read_log(
    source: File | bytes | Iterable[Mapping[str, object]] | Any,
    options: LogOptions = LogOptions(),  # noqa: B008
    *,
    name: str | None = None,
    signatures: Mapping[str, Sorts] = {},
    owners: Mapping[str, str] = {},
) -> Log:
    """Read a table, XES, JSON, a fleet's messages or a ROS 2 bag; a data frame; or dicts.

    Args:
        source: A path, a file's content, or the rows.
        options: How to read it, where it does not say itself.
        name: What messages call the source.
        signatures: The declared relations, which matter only if `options.relation` is given.
        owners: The maker or fleet of each known robot, which tells its namesakes from it.

    Raises:
        NothingToLearnError: It is a log, but so far it reports no work.
        InputError: It cannot be read, or could be read in two ways.
    """
    if isinstance(source, str | PathLike | bytes):
        log = _from_file(InputFile(source, name, options.encoding), options, owners)
    else:
        log = _from_messages(numbered_rows(source, name := name or "rows"), name, options, owners)
    if not log.rows:
        log.count(0)
    return read_events(log) if options.relation is None else read_facts(log, signatures)


def digest(
    kind: str, name: str, options: LogOptions, rows: Iterable[Record], notes: Sequence[str] = ()
) -> Log:
    """The rows that a reader of messages has worked out, whose times are in seconds."""
    table = table_of(sorted(rows, key=lambda row: row[0]), name)._replace(notes=notes)
    log = Log(table, options._replace(time_unit="s"), kind)
    log.is_settled = True
    return log


def _from_file(file: InputFile, options: LogOptions, owners: Mapping[str, str]) -> Log:
    name, kind, wanted = file.name, binary_table(file), wanted_headings(options)
    if options.sheet and kind != "workbook":
        raise InputError("is no workbook, so it has no sheets to choose from", name)
    if is_bag(file.first_block) and not isinstance(file.path, bytes):
        rows, notes = read_bag(Path(file.path), name, options.fill.get("robot"))
        return digest("ROS 2 bag", name, options, rows, notes)
    if kind:
        return Log(read_file(file, wanted, options.sheet), options, kind)
    known = SUFFIXES.get(file.suffix)
    if known == "XES" or (not known and _XML.match(file.first_block)):
        reader = XesReader(name, options.encoding)
        log = Log(table_of(reader.events(file.blocks()), name), options, "XES")
        log.own_headings = reader.own_headings()
        return log
    if known == "JSON" or (not known and is_json(file.start)):
        skipped, lines = list[SkippedRow](), array("q")
        log = _from_messages(_noted(read_json(file, skipped), lines), name, options, owners, "JSON")
        log.skipped, log.notes = skipped, [*file.encoding_notes(), *log.notes]
        starts = np.asarray(lines if is_json_lines(file.start) else [])
    else:
        header = () if _has_header(file.start, wanted, options.header) else options.header
        log = Log(table := read_file(file, wanted, header=header), options, "CSV")
        log.conventions["header"], starts = table.header, _settled_lines(table)
    log.account["encoding"] = file.encoding
    log.starts = starts if len(starts) and file.has_plain_lines else None
    return log


def _from_messages(
    records: Iterable[Record],
    name: str,
    options: LogOptions,
    owners: Mapping[str, str],
    kind: str = "rows",
) -> Log:
    messages = ((line, opened(message)) for line, message in records)
    first = list(islice(messages, _TELLING_MESSAGES))
    if own_kind := next(filter(None, (fleet_format(message) for _, message in first)), None):
        fleet = FleetReader(owners)
        ended = fleet.take(chain(first, messages), is_last=True)
        log = digest(own_kind, name, options, ended, fleet.notes())
        log.memory = fleet.memory()
        return log
    wanted = wanted_headings(options)
    processes, shared = heading_keys(wanted, "process"), heading_keys(wanted, "robot", "case")
    rows = (
        (line, flattened(row))
        for line, message in chain(first, messages)
        for row in _steps(message, processes, shared) or [message]
    )
    return Log(table_of(rows, name), options, kind)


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
    robots, keys = heading_keys(wanted, "robot"), set(map(heading_key, usual))
    return not usual or any(
        _names_any(row, robots) or 2 * len(keys.intersection(map(heading_key, row))) > len(keys)
        for row in likely_rows(start)
    )


def _settled_lines(table: Table) -> np.ndarray:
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
