"""The Layout Interchange Format (LIF), in which VDA 5050 fleets' maps are exchanged."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...planning.maps.access import any_of
from ...planning.maps.layout import Sketch
from ...tabulation import counted
from .documents import MapFile, load_json, word

_CURVE_POINTS = 200

Item = Mapping[str, Any]


def read_lif(text: str, stem: str) -> MapFile:
    """All the layouts of a file, as one map. Each vehicle type is a capability."""
    layouts = load_json(text)["layouts"]
    sketch, types_at = Sketch(), {}
    for layout in layouts:
        for node in layout["nodes"]:
            name, at = word(node["nodeId"]), node.get("nodePosition") or {}
            x, y = (at.get(axis, math.nan) for axis in "xy")
            sketch.place(name, x, y, word(layout.get("layoutLevelId") or ""))
            types_at[name] = set(_by_type(node, "vehicleTypeNodeProperties"))
    edges = [edge for layout in layouts for edge in layout.get("edges") or ()]
    types = {kind for edge in edges for kind in _by_type(edge, "vehicleTypeEdgeProperties")}

    served = defaultdict[str, set[str]](set)  # The vehicle types with an edge at each node.
    unmeasured = restricted = by_load = 0
    for edge in edges:
        ends = word(edge["startNodeId"]), word(edge["endNodeId"])
        straight = sketch.distance(*ends)
        unmeasured += math.isnan(straight)
        ways = defaultdict(list)  # The vehicle types that have each length and speed limit.
        by_type = _by_type(edge, "vehicleTypeEdgeProperties")
        for kind, way in (by_type or {"": {}}).items():
            if not kind or all(kind in (types_at.get(end) or types) for end in ends):
                is_curved = (way.get("trajectory") or {}).get("controlPoints")
                length = _curve_length(way["trajectory"]) if is_curved else straight
                limit = max(float(way.get("maxSpeed") or 0), 0) or math.inf
                ways[1 if math.isnan(length) else length, limit].append(kind)
        for (length, limit), kinds in ways.items():
            sketch.edge(*ends, length, "" if set(kinds) == types else any_of(*kinds), limit)
            for end in ends:
                served[end] |= set(kinds) - {""} or types
        restricted += bool(by_type) and [*map(set, ways.values())] != [types]
        by_load += any(_depends_on_load(way) for way in by_type.values())

    stations = [station for layout in layouts for station in layout.get("stations") or ()]
    notes = [note for station in stations for note in _add_station(sketch, station, served)]
    if unmeasured:
        notes.append(
            f"gave a cost of 1 to {counted(unmeasured, 'edge')} with an end of no position"
        )
    if restricted:
        notes.append(
            f"vehicle types differ on {counted(restricted, 'edge')}; tell each robot's type, "
            f"as in capability(ROBOT, '{min(types)}')"
        )
    if by_load:
        notes.append(f"passed over the load restrictions of {counted(by_load, 'edge')}")
    return MapFile(sketch.layout()._replace(scope=stem), notes)


def _by_type(item: Item, key: str) -> dict[str, Item]:
    """A node's or an edge's properties, by vehicle types that are spelled as an access allows."""
    return {
        re.sub(r"[^\w.-]+|^\W", "_", word(each["vehicleTypeId"])): each
        for each in item.get(key) or ()
    }


def _depends_on_load(way: Item) -> bool:
    restriction = way.get("loadRestriction") or {}
    return not (restriction.get("loaded", True) and restriction.get("unloaded", True))


def _curve_length(trajectory: Item) -> float:
    """The length of a NURBS curve."""
    from scipy.interpolate import BSpline

    points = np.array(
        [(at["x"], at["y"], at.get("weight", 1)) for at in trajectory["controlPoints"]], float
    )
    knots, degree = np.array(trajectory["knotVector"], float), int(trajectory.get("degree", 1))
    points[:, :2] *= points[:, 2:]
    steps = np.union1d(np.linspace(knots[degree], knots[-degree - 1], _CURVE_POINTS), knots)
    weighted = BSpline(knots, points, degree)(steps)
    return float(np.hypot(*np.diff(weighted[:, :2] / weighted[:, 2:], axis=0).T).sum())


def _add_station(sketch: Sketch, station: Item, served: Mapping[str, set[str]]) -> list[str]:
    """Each vehicle type reaches a station by one node, as a second would make a short cut."""
    name = own = word(station["stationId"])
    nodes = list(map(word, station.get("interactionNodeIds") or ()))
    if not nodes or own in nodes:
        return []
    if own in sketch:  # Stations and nodes are numbered apart.
        name = f"station_{own}"
    sketch.place_at(name, nodes[0])
    left = set().union(*(served.get(node, ()) for node in nodes))
    ways = {}
    for node in nodes:
        if kinds := left & served.get(node, set()):
            ways[node], left = any_of(*sorted(kinds)), left - kinds
    for node in ways or nodes[:1]:
        for ends in ((node, name), (name, node)):
            sketch.edge(*ends, 0, ways[node] if len(ways) > 1 else "")
    return [f"the station {own} is named {name}, since a node has its id"] * (name != own)
