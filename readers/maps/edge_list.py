"""A map as a table with one edge a row."""

from __future__ import annotations

import numpy as np

from ...aliases import File
from ...errors import InputError
from ...planning.maps.access import checked
from ...planning.maps.layout import EDGE, MAX_COST, Layout
from ...records.names import Names
from ...spellings import name_key
from ..logs.findings import slips
from ..logs.options import DESTINATIONS, ORIGINS
from ..tables.files import read_table
from ..tables.table import Column, Indices, Table, Wanted, heading_key, listed
from ..tables.values import numbers
from .documents import MapFile

COLUMNS: Wanted = {
    "from": ORIGINS,
    "to": DESTINATIONS,
    "cost": ["cost", "weight", "length", "distance", "time", "seconds", "travel time"],
    "access": ["access", "capability", "requires", "needs"],
    "two_way": ["two_way", "bidirectional", "both ways", "undirected"],
    "one_way": ["one_way", "directed"],
}

_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "x"), True),
    **dict.fromkeys(("no", "n", "false", "0", ""), False),
}


def read_edge_list(path: File, name: str, encoding: str | None, sheet: str | None) -> MapFile:
    table = read_table(
        path,
        COLUMNS,
        required=["from", "to"],
        others=True,
        name=name,
        encoding=encoding,
        sheet=sheet,
    )
    if not table.lines:
        raise InputError("has no edges", name)
    _refuse_near_misses(table)
    columns = table.columns
    for end in (columns["from"], columns["to"]):
        if "" in end.texts:
            raise end.error(end.texts.index(""), "is empty, but an edge needs both its ends")

    places, edges = Names(name_key), np.zeros(len(table.lines), EDGE)
    ends = zip(columns["from"].texts, columns["to"].texts, strict=True)
    numbered = [places.add(place) for pair in ends for place in pair]
    for slip in slips(places):  # It would cut the map in two.
        raise InputError(slip, name)
    edges["source"], edges["target"] = numbered[::2], numbered[1::2]
    edges["length"] = _costs(columns["cost"]) if "cost" in columns else 1
    edges["limit"] = np.inf
    accesses = [""]
    if "access" in columns:
        accesses, edges["access"] = _accesses(columns["access"])

    back = edges[_two_way(table)]
    back["source"], back["target"] = back["target"].copy(), back["source"].copy()
    positions = np.full((len(places), 2), np.nan)
    layout = Layout(places.spellings, positions, [], np.concatenate([edges, back]), accesses)
    unused = [column.heading for key, column in columns.items() if key not in COLUMNS]
    notes = [f"a map has no use for {listed(unused)}"] if unused else []
    account = {key: repr(columns[key].heading) for key in COLUMNS if key in columns}
    return MapFile(layout, [*table.notes, *notes], account)


def _refuse_near_misses(table: Table) -> None:
    """Passing over a column such as `metres` or `access rule` would give wrong routes."""
    for heading in (heading for heading in table.columns if heading not in COLUMNS):
        is_number = np.isfinite(numbers(table.columns[heading], lenient=True)).any()
        seems = {
            "cost": is_number and not heading_key(heading).endswith("id"),
            "access": any(known in heading.lower() for known in COLUMNS["access"]),
        }
        for key in (key for key in seems if seems[key] and key not in table.columns):
            cause = f"if the column {heading!r} is the {key}, call it {key!r}; else remove it"
            raise InputError(cause, table.source)


def _costs(column: Column) -> np.ndarray:
    costs = numbers(column)
    for row in np.flatnonzero(~((costs >= 0) & (costs <= MAX_COST))).tolist():
        raise column.error(row, f"is not a number from 0 to {MAX_COST:g}")
    return costs


def _accesses(column: Column) -> tuple[list[str], Indices]:
    texts, numbered = column.cells.distinct
    accesses = []
    for text in texts:
        try:
            accesses.append(checked(text))
        except InputError as error:
            line = column.lines[column.texts.index(text)]
            raise type(error)(error.cause, column.source, line) from None
    return accesses, numbered.astype(np.intp)


def _two_way(table: Table) -> np.ndarray:
    if "two_way" in table.columns:
        return _answers(table.columns["two_way"])
    if "one_way" in table.columns:
        return ~_answers(table.columns["one_way"])
    return np.zeros(len(table.lines), bool)


def _answers(column: Column) -> np.ndarray:
    answers = [_ANSWERS.get(text.lower()) for text in column.texts]
    if None in answers:
        raise column.error(answers.index(None), "is neither yes nor no")
    return np.array(answers)
