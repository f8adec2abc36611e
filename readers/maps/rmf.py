"""Open-RMF nav graphs, of which a site has one for each fleet."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ...errors import InputError
from ...planning.maps.layout import Fleet, Sketch
from .documents import MapFile, load_yaml, word

# As Open-RMF's own planner reckons them, in parse_graph.cpp.
DOOR_SECONDS = 4 + 4  # To open it, and to close it.
LIFT_DOOR_SECONDS = 4
DOCK_SECONDS = 5
FLOOR_SECONDS = 1


def read_nav_graph(text: str, stem: str) -> MapFile:
    site = load_yaml(text)
    sketch, robots = Sketch(), []
    stops: dict[str, list[str]] = defaultdict(list)
    for level, floor in site["levels"].items():
        if "lanes" in floor and "drawing" in floor:
            raise InputError("is a building file; learn the nav graphs that Open-RMF makes of it")
        names, lifts = {}, {}
        for index, (x, y, vertex) in enumerate(floor["vertices"]):
            # A nameless vertex is named by where it is, which is the same in each fleet's file.
            names[index] = word(vertex.get("name") or f"{level}_{x:.3f}_{y:.3f}")
            lifts[index] = word(vertex.get("lift") or "")
            if vertex.get("name") or names[index] not in sketch:
                sketch.place(names[index], x, y, str(level))
            if lifts[index]:
                stops[lifts[index]].append(names[index])
            if vertex.get("spawn_robot_name"):
                robots.append(word(vertex["spawn_robot_name"]))
        for start, end, lane in floor["lanes"]:
            if start not in names or end not in names:
                raise InputError(f"on level {level}, lane {start} to {end} joins no vertex")
            delay = _delay(lane, by_lift=lifts[start] != lifts[end])
            limit = max(float(lane.get("speed_limit", 0)), 0) or math.inf
            sketch.edge(names[start], names[end], limit=limit, delay=delay)
    for cabins in stops.values():
        for lower, upper in pairwise(cabins):
            sketch.edge(lower, upper, 0, delay=FLOOR_SECONDS)
            sketch.edge(upper, lower, 0, delay=FLOOR_SECONDS)
    fleet = Fleet(word(site.get("building_name") or ""), f"fleet_{stem}", robots)
    return MapFile(sketch.layout(fleet)._replace(lifts=dict(stops)), [])


def _delay(lane: Mapping[str, Any], *, by_lift: bool) -> float:
    """The seconds that a robot waits on a lane, which may lead into or out of a lift."""
    doors = LIFT_DOOR_SECONDS if by_lift else DOOR_SECONDS if lane.get("door_name") else 0
    return doors + (DOCK_SECONDS if lane.get("dock_name") else 0)
