"""A log as it is read: its columns, the rows still in use, and what to tell the user."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, SupportsInt

import numpy as np

from ...errors import InputError, NothingToLearnError
from ...records.evidence import Evidence, SkippedRow
from ...records.executions import Executions
from ...spellings import name_key
from ...tabulation import counted
from ..tables.table import CUT_SHORT, Column, Flags, Indices, Table, Wanted, heading_key, listed
from .options import LogOptions
from .resuming import Memory, Resume


class Log:
    """What a log or a table of facts says. Each step of reading fills in its part."""

    content: Executions | Evidence
    records: int
    """How many executions or facts its rows came to."""
    closing_lines: Indices
    """For each execution, the line that says how it ended, or else its first."""
    starts: Indices | None = None
    """The first line of each row, if the file can be read again from any of them."""
    memory: Memory | None = None
    """What a reader of messages must see again. None if the rows are the file's own."""
    is_settled = False
    """Its rows are crewlog's own, so a time that one of them lacks says nothing."""
    own_headings: Wanted = {}  # noqa: RUF012
    """The headings that its format gives to some roles."""
    resume: Resume | None = None
    """None if it must always be read whole."""

    def __init__(self, table: Table, options: LogOptions, kind: str) -> None:
        self.table = _filled(table, options.fill).picked({}, others=True)
        self.options, self.source, self.rows = options, table.source, len(table.lines)
        self.columns = list(self.table.columns.values())
        self.roles: dict[str, Column] = {}
        """The columns that have a part to play, by the keys of `COLUMNS`."""
        self.lines, self.kept = np.asarray(table.lines, np.intp), np.ones(self.rows, bool)
        self.skipped, self.notes = list(table.skipped), list(table.notes)
        self.account = {"format": kind}
        """How it was read: its format, the column in each role, and what each word meant."""
        self.conventions: dict[str, Any] = {}
        """The `LogOptions` that its rows have settled, for the next file of its feed."""
        if table.cut_short:
            self.skip(self.lines == self.lines[-1], CUT_SHORT)

    @property
    def executions(self) -> Executions:
        if not isinstance(self.content, Executions):
            raise InputError("a table of facts cannot be followed; learn it from a file")
        return self.content

    def named(self, heading: str) -> Column:
        """The column under a heading that the user gave, or else the one with that role."""
        alike = (c for c in self.columns if heading_key(c.heading) == heading_key(heading))
        if column := next(alike, self.roles.get(heading)):
            return column
        raise InputError(f"no column {heading!r} among {listed(self.table.header)}", self.source)

    def besides(self, roles: Collection[str]) -> list[Column]:
        """The columns that have none of these roles."""
        taken = {id(self.roles[role].texts) for role in roles if role in self.roles}
        return [column for column in self.columns if id(column.texts) not in taken]

    def note(self, count: SupportsInt, noun: str, remark: str) -> None:
        """Remark on some things, if there are any. They take the place of `{}`."""
        if count:
            self.notes.append(remark.replace("{}", counted(int(count), noun), 1))

    def drop(self, rows: Flags) -> int:
        """Stop using rows that have nothing wrong with them. Returns how many were in use."""
        count = np.count_nonzero(rows & self.kept)
        self.kept &= ~rows
        return int(count)

    def skip(self, rows: Flags, cause: str) -> None:
        self.skipped += [SkippedRow(line, cause) for line in self.lines[rows & self.kept].tolist()]
        self.kept &= ~rows

    def leave_out(self) -> None:
        """Drop the rows that the user does not want."""
        for rule in self.options.leave_out:
            heading, equals, unwanted = rule.partition("=")
            if not equals:
                raise InputError(f"rows are left out by COLUMN=VALUE, unlike {rule!r}")
            values, positions = self.named(heading.strip()).cells.distinct
            matches = np.array([name_key(value) == name_key(unwanted) for value in values], bool)
            count = counted(self.drop(matches[positions]), "row")
            self.notes.append(f"left out {count} with {rule}")

    def count(self, records: int) -> None:
        """Set `records`. Having none is an error, and so is a skipped row if reading is strict."""
        self.records, refusal = records, InputError if records else NothingToLearnError
        self.skipped.sort()
        if self.skipped and (self.options.strict or not records):
            line, cause = self.skipped[0]
            ending = "" if records else ", and no other row can be learned from either"
            raise refusal(cause + ending, self.source, line)
        if not records:
            raise refusal("; ".join(["has no rows to learn from", *self.notes]), self.source)


def _filled(table: Table, fill: Mapping[str, str]) -> Table:
    """The table with the user's values in the empty cells of some columns, which may be new."""
    from ..tables.cells import Cells  # Arrow is slow to import, and `tell` needs none.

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
