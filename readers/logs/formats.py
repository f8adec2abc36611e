"""Event logs and tables of facts, from any of the formats that they come in.

>>> log = read_log([
...     {"robot": "ugv1", "process": "grasping", "start": 0, "end": 9, "outcome": "ok"},
...     {"robot": "uav1", "process": "filming", "start": 2, "end": 5},
... ])
>>> log.content.robots, log.content.rows["seconds"].tolist()
(['ugv1', 'uav1'], [9.0, 3.0])
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...records.relations import Sorts
from ..exports import restored
from ..tables.cells import Cells
from ..tables.table import CUT_SHORT, Table, heading_key
from ..tables.text import Readable
from .columns import LogColumns, pick_columns
from .events import leave_out, read_events
from .findings import Findings, Log
from .options import COLUMNS, LogOptions
from .outcomes import check_outcome_options
from .relation_table import read_facts
from .resuming import resume_of
from .sources import RawLog, from_file, from_rows

_EXPORTED = ("id", "case", "robot", "process", "start", "end", "outcome", "chain")
"""The first columns of crewlog's own export. The others have no role, whatever their headings."""


def read_log(
    source: Readable | Iterable[Mapping[str, object]] | Any,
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
    check_outcome_options(options)
    if isinstance(source, str | PathLike):
        raw = from_file(Path(source), name or str(source), options, owners)
    elif isinstance(source, bytes):
        raw = from_file(source, name or "content", options, owners)
    else:
        raw = from_rows(source, name or "rows", options, owners)
    return read_cells(raw, options, signatures)


def read_cells(raw: RawLog, options: LogOptions, signatures: Mapping[str, Sorts] = {}) -> Log:
    """Give a log's cells their meaning."""
    table = _filled(raw.table, options.fill)
    findings = Findings(table.source, table.lines, options.strict, table.skipped, table.notes)
    if table.cut_short:
        findings.skip(findings.lines == table.lines[-1], CUT_SHORT)
    if not len(table.lines):
        findings.check(0)
    if options.relation is not None:
        table = table.picked({}, others=True)
        leave_out(LogColumns({}, list(table.columns.values())), options, findings)
        log = read_facts(table, options.relation, signatures, findings)
        return log._replace(account={**raw.account, **findings.account})

    if raw.is_digest:
        options = options._replace(time_unit="s")
    if is_export := tuple(table.header[: len(_EXPORTED)]) == _EXPORTED:
        roles = {role: role if role in _EXPORTED else "" for role in COLUMNS}
        options = options._replace(columns={**roles, **options.columns})
    if raw.account["format"] == "CSV":
        findings.conventions["header"] = raw.table.header
    columns = pick_columns(table, options, raw.own_headings, findings.notes)
    content, memory = read_events(columns, options, findings, is_settled=raw.is_digest or is_export)
    return Log(
        restored(content) if is_export else content,
        len(table.lines),
        content.size,
        findings.skipped,
        findings.notes,
        None if raw.starts is None else resume_of(raw.starts, raw.memory or memory),
        {**raw.account, **findings.account},
        findings.conventions,
        findings.closing_lines,
    )


def _filled(table: Table, fill: Mapping[str, str]) -> Table:
    """The table with the user's values in the empty cells of some columns, which may be new."""
    header, columns = list(table.header), list(table.texts)
    for heading, value in fill.items():
        if not str(heading).strip() or not str(value).strip():
            raise InputError(f"cells are filled by COLUMN=VALUE, unlike {f'{heading}={value}'!r}")
        keys = list(map(heading_key, header))
        if heading_key(heading) in keys:
            at = keys.index(heading_key(heading))
            columns[at] = [text or str(value) for text in columns[at]]
        else:
            header.append(heading)
            columns.append([str(value)] * len(table.lines))
    return table._replace(header=header, texts=list(map(Cells.of, columns)))
