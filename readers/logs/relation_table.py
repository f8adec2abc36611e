"""A table as the facts of one relation. Each row is a fact, and the headings are its sorts."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from ...errors import InputError
from ...records.evidence import Evidence, blank_rows
from ...records.relations import RELATIONS, Sorts
from ...spellings import name_key
from ..tables.cells import Cells
from ..tables.table import Column, Table, heading_key, listed
from .findings import Findings, Log
from .options import COLUMNS

_ATOM = re.compile(r"[a-z]\w*", re.ASCII)


def read_facts(
    table: Table, relation: str, signatures: Mapping[str, Sorts], findings: Findings
) -> Log:
    """A relation that is not among `signatures` is declared by the table's header."""
    if not _ATOM.fullmatch(relation):
        raise InputError(f"a relation's name is a word that starts in lower case, not {relation!r}")
    if relation in RELATIONS:
        raise InputError(f"{relation} is learned from logs and reports; choose another name")
    columns = list(table.columns.values())
    if sorts := signatures.get(relation):
        columns = _matched(table, relation, sorts)
    else:
        sorts = tuple(_sort(column.heading) for column in columns)
        for column, sort in zip(columns, sorts, strict=True):
            if not sort[:1].isalpha():
                cause = f"the heading {column.heading!r} cannot name a sort; is the header missing?"
                raise InputError(cause, table.source)
    findings.drop(np.full(len(table.lines), not columns))
    for column in columns:
        findings.skip(column.cells.sizes == 0, f"names no {column.heading}")
    kept = np.flatnonzero(findings.kept)
    findings.check(len(kept))
    findings.account["facts"] = f"{relation}({', '.join(sorts)})"
    findings.account["arguments"] = listed([column.heading for column in columns])
    if unused := [c.heading for c in table.columns.values() if not any(c is u for u in columns)]:
        findings.notes.append(f"{relation} has no argument for {listed(unused)}")

    rows, names = blank_rows(len(kept), len(sorts)), {}
    rows["line"] = findings.lines[kept]
    for sort in dict.fromkeys(sorts):
        places = [place for place, other in enumerate(sorts) if other == sort]
        cells = zip(*(columns[place].cells.take(kept) for place in places), strict=True)
        names[sort], numbers = Cells.of([text for row in cells for text in row]).distinct
        rows["args"][:, places] = numbers.reshape(len(kept), len(places))
    evidence = Evidence({relation: sorts}, names, {relation: rows})
    return Log(evidence, len(table.lines), len(rows), findings.skipped, findings.notes)


def _sort(heading: str) -> str:
    """Numbered headings, such as `robot 1` and `robot 2`, are of one sort."""
    return re.sub(r"\W+", "_", re.sub(r"[\W_]*\d+$", "", name_key(heading))).strip("_")


def _matched(table: Table, relation: str, sorts: Sorts) -> list[Column]:
    """The column for each argument of a declared relation."""
    free, matched = list(table.columns.values()), []
    for sort in sorts:
        fitting = (
            column
            for heading in COLUMNS.get(sort, [sort])
            for column in free
            if heading_key(heading) in map(heading_key, (column.heading, _sort(column.heading)))
        )
        if (column := next(fitting, None)) is None:
            cause = f"{relation}({', '.join(sorts)}) needs a column for each argument"
            raise InputError(
                f"{cause}, and lacks {sort} among {listed(table.header)}", table.source
            )
        matched.append(column)
        free = [other for other in free if other is not column]
    return matched
