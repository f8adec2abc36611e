"""A map as a table with one edge a row, or as GraphML, whose attributes have the same names."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...errors import InputError
from ...planning.maps.access import any_of, checked
from ...planning.maps.layout import EDGE, MAX_COST, Layout, Sketch
from ...records.names import Names
from ...spellings import name_key
from ..logs.options import DESTINATIONS, ORIGINS
from ..logs.words import ANSWERS
from ..tables.table import Column, Table, Wanted, heading_key, listed, slips
from ..tables.values import numbers

COLUMNS: Wanted = {
    "from": ORIGINS,
    "to": DESTINATIONS,
    "cost": ["cost", "weight", "length", "distance", "time", "seconds", "travel time"],
    "access": ["access", "capability", "requires", "needs"],
    "two_way": ["two_way", "bidirectional", "both ways", "undirected"],
    "one_way": ["one_way", "directed"],
}
_COSTS = ["weight", *map(heading_key, COLUMNS["cost"])]


def read_edge_list(table: Table) -> tuple[Layout, list[str]]:
    """From a table whose `COLUMNS` have been picked."""
    name, columns = table.source, table.columns
    if not table.lines:
        raise InputError("has no edges", name)
    unused = [column for key, column in columns.items() if key not in COLUMNS]
    for column in unused:  # Passing over `metres` or `access rule` would give wrong routes.
        heading, is_number = column.heading, np.isfinite(numbers(column, lenient=True)).any()
        is_cost = is_number and not heading_key(heading).endswith("id")
        is_access = any(known in heading.lower() for known in COLUMNS["access"])
        for key, seems in (("cost", is_cost), ("access", is_access)):
            if seems and key not in columns:
                cause = f"if the column {heading!r} is the {key}, call it {key!r}; else remove it"
                raise InputError(cause, name)
    for end in (columns["from"], columns["to"]):
        if "" in end.texts:
            raise end.error(end.texts.index(""), "is empty, but an edge needs both its ends")

    places, edges = Names(name_key), np.zeros(len(table.lines), EDGE)
    ends = zip(columns["from"].texts, columns["to"].texts, strict=True)
    numbered = [places.add(place) for pair in ends for place in pair]
    for slip in slips(places):  # It would cut the map in two.
        raise InputError(slip, name)
    edges["source"], edges["target"] = numbered[::2], numbered[1::2]
    edges["length"], edges["limit"] = numbers(columns["cost"]) if "cost" in columns else 1, np.inf
    for row in np.flatnonzero(~((edges["length"] >= 0) & (edges["length"] <= MAX_COST))).tolist():
        raise columns["cost"].error(row, f"is not a number from 0 to {MAX_COST:g}")
    accesses = [""]
    if access := columns.get("access"):
        texts, edges["access"] = access.cells.distinct
        accesses = [_checked(text, access) for text in texts]

    is_two_way = np.zeros(len(edges), bool)
    if direction := columns.get("two_way") or columns.get("one_way"):
        answers = list(map((ANSWERS | {"x": True, "": False}).get, map(str.lower, direction.texts)))
        if None in answers:
            raise direction.error(answers.index(None), "is neither yes nor no")
        is_two_way = np.array(answers) == ("two_way" in columns)
    back = edges[is_two_way]
    back["source"], back["target"] = back["target"].copy(), back["source"].copy()
    positions = np.full((len(places), 2), np.nan)
    layout = Layout(places.spellings, positions, [], np.concatenate([edges, back]), accesses)
    notes = [f"a map has no use for {listed([column.heading for column in unused])}"] * bool(unused)
    return layout, [*table.notes, *notes]


def _checked(access: str, column: Column) -> str:
    try:
        return checked(access)
    except InputError as error:
        line = column.lines[column.texts.index(access)]
        raise type(error)(error.cause, column.source, line) from None


def read_graphml(text: str, _stem: str) -> tuple[Layout, list[str]]:
    """As networkx, yEd, igraph and OSMnx write it."""
    from xml.etree.ElementTree import ParseError

    import networkx as nx

    try:
        graph = nx.parse_graphml(text.lstrip()).to_directed(as_view=True)
    except ParseError as error:
        raise InputError(f"is not XML: {error}", line=error.position[0]) from None
    except nx.NetworkXError as error:
        raise InputError(f"is not GraphML that can be read: {error}") from None

    def lowered(values: Mapping[str, Any], defaults: str) -> dict[str, Any]:
        return {heading_key(key): value for key, value in (graph.graph[defaults] | values).items()}

    nodes = {node: lowered(values, "node_default") for node, values in graph.nodes.items()}
    names = {node: str(at.get("name", at.get("label", ""))) for node, at in nodes.items()}
    numbered = all(re.fullmatch(r"n\d+", node) for node in nodes)  # As yEd and igraph write them.
    if not numbered or len(set(filter(None, names.values()))) < len(nodes):
        names = {node: node for node in nodes}
    sketch = Sketch()
    for node, at in nodes.items():
        x, y = at.get("x", math.nan), at.get("y", math.nan)
        sketch.place(names[node], x, y, str(at.get("level", "")))
    for source, target, values in graph.edges(data=True):
        edge = lowered(values, "edge_default")
        cost = next((edge[key] for key in _COSTS if key in edge), 1)
        access = next((edge[key] for key in COLUMNS["access"] if key in edge), "")
        sketch.edge(names[source], names[target], float(cost), _access(str(access)))
    return sketch.layout(), []


def _access(written: str) -> str:
    """OpenStreetMap may give several values, as `['private', 'yes']` or `private;yes`."""
    if re.fullmatch(r"\[.*\]|[\w ]+(;[\w ]+)+", written):
        return any_of(*re.findall(r"\w[\w .-]*", written))
    return written
