"""A table as the facts of one relation. Each row is a fact, and the headings are its sorts."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from ...errors import InputError
from ...records.evidence import Evidence, blank_rows
from ...records.relations import RELATIONS, Sorts
from ...spellings import name_key
from ..tables.table import Column, heading_key, listed
from .log import Log
from .options import COLUMNS

_ATOM = re.compile(r"[a-z]\w*", re.ASCII)


def read_facts(log: Log, signatures: Mapping[str, Sorts]) -> Log:
    """A relation that is not among `signatures` is declared by the table's header."""
    relation, columns = log.options.relation or "", log.columns
    log.leave_out()
    if not _ATOM.fullmatch(relation):
        raise InputError(f"a relation's name is a word that starts in lower case, not {relation!r}")
    if relation in RELATIONS:
        raise InputError(f"{relation} is learned from logs and reports; choose another name")
    if sorts := signatures.get(relation):
        columns = _matched(log, relation, sorts)
    else:
        sorts = tuple(_sort(column.heading) for column in columns)
        for column, sort in zip(columns, sorts, strict=True):
            if not sort[:1].isalpha():
                cause = f"the heading {column.heading!r} cannot name a sort; is the header missing?"
                raise InputError(cause, log.source)
    for column in columns:
        log.skip(column.cells.sizes == 0, f"names no {column.heading}")
    kept = np.flatnonzero(log.kept & bool(columns))
    log.count(len(kept))
    log.account["facts"] = f"{relation}({', '.join(sorts)})"
    log.account["arguments"] = listed([column.heading for column in columns])
    if unused := [c.heading for c in log.columns if not any(c is used for used in columns)]:
        log.notes.append(f"{relation} has no argument for {listed(unused)}")

    rows, names = blank_rows(len(kept), len(sorts)), {}
    rows["line"] = log.lines[kept]
    for sort in dict.fromkeys(sorts):
        places = [place for place, other in enumerate(sorts) if other == sort]
        cells = zip(*(columns[place].cells.take(kept) for place in places), strict=True)
        of_sort = columns[0]._replace(texts=[text for row in cells for text in row])
        names[sort], numbers = of_sort.cells.distinct
        rows["args"][:, places] = numbers.reshape(len(kept), len(places))
    log.content = Evidence({relation: sorts}, names, {relation: rows})
    return log


def _sort(heading: str) -> str:
    """Numbered headings, such as `robot 1` and `robot 2`, are of one sort."""
    return re.sub(r"\W+", "_", re.sub(r"[\W_]*\d+$", "", name_key(heading))).strip("_")


def _matched(log: Log, relation: str, sorts: Sorts) -> list[Column]:
    """The column for each argument of a declared relation."""
    free, matched = log.columns, []
    for sort in sorts:
        fitting = (
            column
            for heading in COLUMNS.get(sort) or [sort]
            for column in free
            if heading_key(heading) in map(heading_key, (column.heading, _sort(column.heading)))
        )
        if (column := next(fitting, None)) is None:
            cause = f"{relation}({', '.join(sorts)}) needs a column for each argument"
            raise InputError(
                f"{cause}, and lacks {sort} among {listed(log.table.header)}", log.source
            )
        matched.append(column)
        free = [other for other in free if other is not column]
    return matched
