"""The map, a level at a time: its ways, lifts, robots, routes and failures.

Positions are percentages of a level's picture, so text and marks keep their size at any width.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import NamedTuple

import networkx as nx
import numpy as np

from ...records.executions import Floats
from ..history import Totals

MOST_PLACES, MOST_WAYS = 2000, 4000
_FEW_PLACES, _PIVOTS = 150, 30
_FLATTEST = 4
"""A picture is at most this many times as wide as it is high, or as high as it is wide."""


class _Way(NamedTuple):
    source: str
    target: str
    is_two_way: bool
    kind: int
    """The number of the access that it needs, or of the robot whose route it is."""
    is_blocked: bool = False


def site(
    graph: nx.MultiDiGraph[str],
    robots_at: Mapping[str, Sequence[str]],
    routes: Sequence[Sequence[str]],
    visited: Collection[str],
    work: Mapping[str, Totals],
    blocked: Collection[tuple[str, str]],
) -> SimpleNamespace:
    """Draw a map whose places may have `x`, `y`, `level` and `lift`, and its edges an `access`."""
    failing = sorted((place for place in work if work[place].failed), key=lambda p: -work[p].failed)
    wanted = dict.fromkeys([*failing, *robots_at, *(p for route in routes for p in route), *graph])
    shown = [place for place in wanted if place in graph][:MOST_PLACES]
    level_of = {place: str(graph.nodes[place].get("level", "")) for place in shown}
    number = {place: at for at, place in enumerate(shown)}

    needs: dict[tuple[str, str], set[str]] = defaultdict(set)
    lifts: dict[str, set[str]] = defaultdict(set)
    for source, target, access in graph.subgraph(shown).edges(data="access", default=""):
        if level_of[source] == level_of[target]:
            needs[source, target].add(access or "")
        else:
            lifts[source].add(level_of[target] + " (blocked)" * ((source, target) in blocked))
    accesses, ways = {"": 0}, []  # The first is for the ways that are open to all.
    for (source, target), need in needs.items():
        is_blocked, back = (source, target) in blocked, (target, source)
        is_two_way = needs.get(back) == need and (back in blocked) == is_blocked
        if source < target or not is_two_way:
            kind = accesses.setdefault(
                "" if "" in need else " or ".join(sorted(need)), len(accesses)
            )
            ways.append(_Way(source, target, is_two_way, kind, is_blocked))
    ways.sort(key=lambda way: not way.is_blocked)
    legs = [
        _Way(source, target, False, robot)
        for robot, route in enumerate(routes)
        for source, target in pairwise(route)
        if source in number and target in number
    ]

    def level_drawn(level: str) -> SimpleNamespace:
        names = [place for place in shown if level_of[place] == level]
        points, aspect = _fitted(_positions(graph, names))
        at = dict(zip(names, points.tolist(), strict=True))
        nameless = re.compile(re.escape(level) + r"(_-?\d+\.\d{3}){2}")  # Only its coordinates.
        places = [
            SimpleNamespace(
                name=name,
                x=x,
                y=y,
                is_named=not nameless.fullmatch(name),
                is_visited=name in visited,
                robots=robots_at.get(name, ()),
                lift=graph.nodes[name].get("lift", ""),
                lift_to=sorted(lifts[name]),
                failed=work.get(name, Totals()).failed,
            )
            for name, (x, y) in at.items()
        ]
        lines = [list(_lines(of[:MOST_WAYS], at, number, aspect)) for of in (ways, legs)]
        return SimpleNamespace(
            name=level,
            aspect=aspect,
            places=places,
            ways=lines[0],
            routes=lines[1],
            failed=sum(place.failed for place in places),
            blocked=sum(line.way.is_blocked for line in lines[0]),
        )

    levels = sorted(set(level_of.values()), key=lambda name: (len(name), name))
    return SimpleNamespace(
        levels=list(map(level_drawn, levels)),
        places=shown,
        accesses=list(accesses),
        places_left_out=len(graph) - len(shown),
        ways_left_out=sum(max(len(of) - MOST_WAYS, 0) for of in (ways, legs)),
    )


def _lines(
    ways: Sequence[_Way], at: Mapping[str, list[float]], number: Mapping[str, int], aspect: float
) -> Iterator[SimpleNamespace]:
    """Those of a level. A heading is in degrees, clockwise from the right."""
    for way in ways:
        if way.source in at and way.target in at:
            (x1, y1), (x2, y2) = at[way.source], at[way.target]
            heading = round(math.degrees(math.atan2(y2 - y1, (x2 - x1) * aspect)))
            ends = f"{number[way.source]} {number[way.target]}"
            yield SimpleNamespace(x1=x1, y1=y1, x2=x2, y2=y2, heading=heading, ends=ends, way=way)


def _positions(graph: nx.MultiDiGraph[str], places: Sequence[str]) -> Floats:
    """Where the files put the places, or else a layout by the edges, with its long side across."""
    nodes = [graph.nodes[place] for place in places]
    points = np.array([(node.get("x", np.nan), node.get("y", np.nan)) for node in nodes], float)
    if not np.isnan(points).any():
        return points
    plain: nx.Graph[str] = nx.Graph()
    plain.add_nodes_from(sorted(places))
    plain.add_edges_from((a, b) for a, b in graph.edges(sorted(places)) if b in plain)
    pivots = places[:: max(len(places) // _PIVOTS, 1)]  # Pivot MDS: by the steps from these to all.
    steps = [nx.shortest_path_length(plain, pivot) for pivot in pivots]
    squares = np.array([[of.get(place, -1) for of in steps] for place in places], float)
    squares = np.where(squares < 0, squares.max() + 1, squares) ** 2
    points = squares - squares.mean(axis=1, keepdims=True)
    if len(places) <= _FEW_PLACES:  # From a start that has no twists, and no two places alike.
        layout = nx.spring_layout(plain, seed=0)
        if len(places) > 2 and nx.is_connected(plain):
            start = _principal(points) + np.array([layout[place] for place in places]) / 10
            layout = nx.kamada_kawai_layout(plain, pos=dict(zip(places, start, strict=True)))
        points = np.array([layout[place] for place in places])
    return _principal(points)


def _principal(points: Floats) -> Floats:
    """The coordinates along the two directions in which some points spread most."""
    points = points - points.mean(axis=0)
    return np.asarray(points @ np.linalg.eigh(points.T @ points)[1][:, :-3:-1])


def _fitted(points: Floats) -> tuple[Floats, float]:
    """Percentages from the top left, and the picture's width over its height."""
    extent = np.ptp(points, axis=0)
    extent = np.maximum(extent, extent.max() / _FLATTEST or 1)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    percentages = 50 + (points - middle) / extent * (100, -100)
    return percentages.round(2), round(float(extent[0] / extent[1]), 3)
