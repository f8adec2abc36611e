"""The maps of fleet software: LIF, Open-RMF nav graphs, Nav2 route graphs and tmap2.

Each reader takes a loaded document and its file's stem, and gives a layout and notes.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from ...errors import InputError
from ...planning.maps.access import all_of, any_of, checked
from ...planning.maps.layout import Fleet, Layout, Sketch
from ...tabulation import counted

# As Open-RMF's own planner reckons them, in parse_graph.cpp.
DOOR_SECONDS = 4 + 4  # To open it, and to close it.
LIFT_DOOR_SECONDS = 4
DOCK_SECONDS = 5
FLOOR_SECONDS = 1

_CURVE_POINTS = 200

Item = Mapping[str, Any]


def read_lif(document: Item, stem: str) -> tuple[Layout, list[str]]:
    """All the layouts of a file, as one map. Each vehicle type is a capability."""
    layouts = document["layouts"]
    sketch, types_at = Sketch(), {}
    for layout in layouts:
        for node in layout["nodes"]:
            name, at = _name(node["nodeId"]), node.get("nodePosition") or {}
            x, y = (at.get(axis, math.nan) for axis in "xy")
            sketch.place(name, x, y, _name(layout.get("layoutLevelId") or ""))
            types_at[name] = set(_by_type(node, "vehicleTypeNodeProperties"))
    edges = [edge for layout in layouts for edge in layout.get("edges") or ()]
    types = {kind for edge in edges for kind in _by_type(edge, "vehicleTypeEdgeProperties")}

    served = defaultdict[str, set[str]](set)  # The vehicle types with an edge at each node.
    unmeasured = restricted = by_load = 0
    for edge in edges:
        ends = _name(edge["startNodeId"]), _name(edge["endNodeId"])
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
        loads = [way.get("loadRestriction") or {} for way in by_type.values()]
        by_load += not all(load.get(key, True) for load in loads for key in ("loaded", "unloaded"))

    stations = [station for layout in layouts for station in layout.get("stations") or ()]
    notes = [note for station in stations for note in _add_station(sketch, station, served)]
    advice = f"tell each robot's type, as in capability(ROBOT, '{min(types, default='')}')"
    notes += _note(unmeasured, "gave a cost of 1 to {} with an end of no position")
    notes += _note(restricted, "vehicle types differ on {}; " + advice)
    notes += _note(by_load, "passed over the load restrictions of {}")
    return sketch.layout()._replace(scope=stem), notes


def _by_type(item: Item, key: str) -> dict[str, Item]:
    """A node's or an edge's properties, by vehicle types that are spelled as an access allows."""
    return {
        re.sub(r"[^\w.-]+|^\W", "_", _name(each["vehicleTypeId"])): each
        for each in item.get(key) or ()
    }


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
    name = own = _name(station["stationId"])
    nodes = list(map(_name, station.get("interactionNodeIds") or ()))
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


def read_nav_graph(document: Item, stem: str) -> tuple[Layout, list[str]]:
    """An Open-RMF site has one for each fleet."""
    sketch, robots = Sketch(), []
    stops: dict[str, list[str]] = defaultdict(list)
    for level, floor in document["levels"].items():
        if "lanes" in floor and "drawing" in floor:
            raise InputError("is a building file; learn the nav graphs that Open-RMF makes of it")
        names, lifts = {}, {}
        for index, (x, y, vertex) in enumerate(floor["vertices"]):
            # A nameless vertex is named by where it is, which is the same in each fleet's file.
            names[index] = _name(vertex.get("name") or f"{level}_{x:.3f}_{y:.3f}")
            lifts[index] = _name(vertex.get("lift") or "")
            if vertex.get("name") or names[index] not in sketch:
                sketch.place(names[index], x, y, str(level))
            if lifts[index]:
                stops[lifts[index]].append(names[index])
            if vertex.get("spawn_robot_name"):
                robots.append(_name(vertex["spawn_robot_name"]))
        for start, end, lane in floor["lanes"]:
            if start not in names or end not in names:
                raise InputError(f"on level {level}, lane {start} to {end} joins no vertex")
            door = DOOR_SECONDS if lane.get("door_name") else 0
            delay = LIFT_DOOR_SECONDS if lifts[start] != lifts[end] else door
            delay += DOCK_SECONDS if lane.get("dock_name") else 0
            limit = max(float(lane.get("speed_limit", 0)), 0) or math.inf
            sketch.edge(names[start], names[end], limit=limit, delay=delay)
    for cabins in stops.values():
        for lower, upper in pairwise(cabins):
            sketch.edge(lower, upper, 0, delay=FLOOR_SECONDS)
            sketch.edge(upper, lower, 0, delay=FLOOR_SECONDS)
    fleet = Fleet(_name(document.get("building_name") or ""), f"fleet_{stem}", robots)
    return sketch.layout(fleet)._replace(lifts=dict(stops)), []


def read_nav2(document: Item, _stem: str) -> tuple[Layout, list[str]]:
    sketch, edges, shapes = Sketch(), [], 0
    for feature in document["features"]:
        geometry, properties = feature["geometry"] or {}, feature.get("properties") or {}
        if geometry.get("type") == "Point":
            x, y, *_ = geometry["coordinates"]
            sketch.place(_name(properties["id"]), x, y)
        elif "startid" in properties or "endid" in properties:
            edges.append(properties)
        else:
            shapes += 1
    scored = penalties = 0
    for edge in edges:
        ends, metadata = (_name(edge["startid"]), _name(edge["endid"])), edge.get("metadata") or {}
        taken, limit, percent = (
            max(float(metadata.get(key) or 0), 0)
            for key in ("abs_time_taken", "abs_speed_limit", "speed_limit")
        )
        fixed_cost = 0 if edge.get("overridable", True) else float(edge.get("cost") or 0)
        if fixed_cost or taken:
            sketch.edge(*ends, fixed_cost, delay=0 if fixed_cost else taken)
        else:
            # Nav2's files give the share of top speed both as 0.85 and as 85.
            share = percent / 100 if percent > 1 else percent or 1
            sketch.edge(*ends, sketch.distance(*ends) / share, limit=limit / share or math.inf)
        scored += bool(edge.get("cost")) and not fixed_cost
        penalties += "penalty" in metadata
    return sketch.layout(), [
        *_note(shapes, "passed over {} other than nodes and edges", "shape"),
        *_note(scored, "passed over the cost of {}, as Nav2 does unless overridable is false"),
        *_note(penalties, "passed over the penalty of {}, which is no time"),
    ]


def read_tmap2(document: Item, _stem: str) -> tuple[Layout, list[str]]:
    def restriction(item: Item) -> str:
        written = item.get("restrictions_planning")
        return "" if written is None else checked(_name(written))

    nodes = [entry["node"] for entry in document["nodes"]]
    sketch = Sketch()
    for node in nodes:
        position = node["pose"]["position"]
        sketch.place(_name(node["name"]), position["x"], position["y"])
    needs = {_name(node["name"]): restriction(node) for node in nodes}
    for node in nodes:
        for edge in node.get("edges") or ():
            source, target = _name(node["name"]), _name(edge["node"])
            access = all_of(needs[source], restriction(edge), needs.get(target, ""))
            sketch.edge(source, target, access=access)
    return sketch.layout(), []


def _note(count: int, remark: str, noun: str = "edge") -> list[str]:
    return [remark.format(counted(count, noun))] if count else []


def _name(value: object) -> str:
    """A name, which the file may have as a number."""
    if not isinstance(value, str | int | float):
        raise InputError(f"expected a name, found {type(value).__name__}")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
