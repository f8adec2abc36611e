"""GraphML, as networkx, yEd, igraph and OSMnx write it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from ...errors import InputError
from ...planning.maps.access import any_of
from ...planning.maps.layout import Sketch
from ..tables.table import heading_key
from .documents import MapFile
from .edge_list import COLUMNS

_COSTS = ["weight", *map(heading_key, COLUMNS["cost"])]


def read_graphml(text: str, _stem: str) -> MapFile:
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
    return MapFile(sketch.layout(), [])


def _access(written: str) -> str:
    """OpenStreetMap may give several values, as `['private', 'yes']` or `private;yes`."""
    if re.fullmatch(r"\[.*\]|[\w ]+(;[\w ]+)+", written):
        return any_of(*re.findall(r"\w[\w .-]*", written))
    return written
