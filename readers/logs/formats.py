"""Event logs and tables of facts, from any of the formats that they come in.

>>> log = read_log([
...     {"robot": "ugv1", "process": "grasping", "start": 0, "end": 9, "outcome": "ok"},
...     {"robot": "uav1", "process": "filming", "start": 2, "end": 5},
... ])
>>> list(log.evidence.spelled("during"))
[('uav1', 'filming', 'ugv1', 'grasping')]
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
from ..tables.grid import CUT_SHORT, Grid
from ..tables.headings import heading_key
from ..tables.table import Table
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
        name = name or str(source)
        raw = from_file(Path(source), name, options, owners)
    elif isinstance(source, bytes):
        raw = from_file(source, name := name or "content", options, owners)
    else:
        raw = from_rows(source, name := name or "rows", options, owners)
    return read_cells(raw, name, options, signatures)


def read_cells(
    raw: RawLog, name: str, options: LogOptions, signatures: Mapping[str, Sorts] = {}
) -> Log:
    """Give a log's cells their meaning."""
    grid = _filled(raw.grid, options.fill)
    findings = Findings(name, grid.lines, options.strict, grid.skipped, grid.notes)
    if grid.cut_short:
        findings.skip(findings.lines == grid.lines[-1], CUT_SHORT)
    if not len(grid.lines):
        findings.check(0)
    if options.relation is not None:
        table = Table.of(grid, {}, name, others=True)
        leave_out(LogColumns({}, list(table.columns.values())), options, findings)
        log = read_facts(table, options.relation, signatures, findings)
        return log._replace(account={**raw.account, **findings.account})

    if raw.is_digest:
        options = options._replace(time_unit="s")
    if is_export := tuple(grid.header[: len(_EXPORTED)]) == _EXPORTED:
        roles = {role: role if role in _EXPORTED else "" for role in COLUMNS}
        options = options._replace(columns={**roles, **options.columns})
    if raw.account["format"] == "CSV":
        findings.conventions["header"] = raw.grid.header
    columns = pick_columns(grid, name, options, raw.own_headings, findings.notes)
    content, memory = read_events(columns, options, findings, is_settled=raw.is_digest or is_export)
    return Log(
        restored(content) if is_export else content,
        len(grid.lines),
        content.size,
        findings.skipped,
        findings.notes,
        None if raw.starts is None else resume_of(raw.starts, raw.memory or memory),
        {**raw.account, **findings.account},
        findings.conventions,
        findings.closing_lines,
    )


def _filled(grid: Grid, fill: Mapping[str, str]) -> Grid:
    """The grid with the user's values in the empty cells of some columns, which may be new."""
    header, columns = list(grid.header), list(grid.columns)
    for heading, value in fill.items():
        if not str(heading).strip() or not str(value).strip():
            raise InputError(f"cells are filled by COLUMN=VALUE, unlike {f'{heading}={value}'!r}")
        keys = list(map(heading_key, header))
        if heading_key(heading) in keys:
            at = keys.index(heading_key(heading))
            columns[at] = [text or str(value) for text in columns[at]]
        else:
            header.append(heading)
            columns.append([str(value)] * len(grid.lines))
    return grid._replace(header=header, columns=list(map(Cells.of, columns)))
