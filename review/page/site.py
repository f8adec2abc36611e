"""The map, a level at a time: its ways, lifts, robots, routes and failures.

Positions are percentages of a level's picture, so text and marks keep their size at any width.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...records.executions import CASE, Floats
from ..history import WorkHistory, categories
from ..result import Review, Totals
from ..totals import totals_by

if TYPE_CHECKING:
    import networkx as nx

MOST_PLACES, MOST_WAYS = 2000, 4000
_FEW_PLACES, _PIVOTS = 150, 30
_FLATTEST = 4
"""A picture is at most this many times as wide as it is high, or as high as it is wide."""


class Place(NamedTuple):
    name: str
    x: float
    y: float
    is_named: bool
    """Whether its file names it. If not, its name is only its coordinates."""
    is_visited: bool
    robots: Sequence[str]
    lift: str
    lift_to: list[str]
    """The other levels to which a way leads from here."""
    work: Totals


class Way(NamedTuple):
    source: int
    target: int
    """These two count among the site's places."""
    is_two_way: bool
    kind: int
    """The number of the access that it needs, or of the robot whose route it is."""
    is_blocked: bool = False


class Line(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    heading: int | None
    """Degrees clockwise from the right; None if it may be taken both ways."""
    way: Way


class Level(NamedTuple):
    name: str
    aspect: float
    """Width over height."""
    places: list[Place]
    ways: list[Line]
    routes: list[Line]

    @property
    def failed(self) -> int:
        return sum(place.work.failed for place in self.places)

    @property
    def blocked(self) -> int:
        return sum(line.way.is_blocked for line in self.ways)


class SiteDrawing(NamedTuple):
    levels: list[Level]
    places: list[str]
    accesses: list[str]
    """What the ways need. The first is empty, for those that are open to all."""
    places_left_out: int
    ways_left_out: int


class RouteCosts(NamedTuple):
    """What the page's script finds routes on."""

    edges: list[tuple[int, int]]
    """Between the site's places."""
    seconds: list[list[float | None]]
    """Along each edge, for each way of moving; None where it may not be taken."""
    robots: dict[str, int]
    """How each moves. The first way of moving is nobody's, and takes every edge at a speed of 1."""


class Whereabouts(NamedTuple):
    """The period's work at each place, by one key of its context."""

    key: str
    places: dict[str, Totals]


def whereabouts(
    history: WorkHistory, review: Review, spelling: Callable[[str], str | None]
) -> Whereabouts:
    """By the key that a finding is about, or else that which places the most failures.

    Args:
        history: All the executions.
        review: The period's.
        spelling: Gives the map's name for a value, or None if it is no place.
    """
    current, found = history.between(*review.span) if review.span else history, []
    blamed = {key for finding in review.findings for key in finding.context}
    for key in (key for key in history.context if key != CASE):
        labels, values = categories(current.context[key].compacted())
        if len(values) > 10 * MOST_PLACES:
            continue
        numbers: dict[str | None, int] = {None: 0}
        places = [numbers.setdefault(spelling(str(value)), len(numbers)) for value in values]
        if 2 * np.count_nonzero(places) > len(places):
            work = totals_by(current, np.array([*places, 0])[labels], len(numbers))
            at = {place: work[number] for place, number in numbers.items() if place}
            rank = (key in blamed, sum(of.failed for of in at.values()), key == "place")
            found.append((rank, Whereabouts(key, at)))
    return max(found, key=lambda one: one[0])[1] if found else Whereabouts("", {})


def site(
    graph: nx.MultiDiGraph[str],
    robots_at: Mapping[str, Sequence[str]],
    routes: Sequence[Sequence[str]],
    visited: Collection[str],
    work: Mapping[str, Totals],
    blocked: Collection[tuple[str, str]],
) -> SiteDrawing:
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
    accesses, ways = {"": 0}, []
    for (source, target), need in needs.items():
        is_blocked, back = (source, target) in blocked, (target, source)
        is_two_way = needs.get(back) == need and (back in blocked) == is_blocked
        if source < target or not is_two_way:
            kind = accesses.setdefault(
                "" if "" in need else " or ".join(sorted(need)), len(accesses)
            )
            ways.append(Way(number[source], number[target], is_two_way, kind, is_blocked))
    ways.sort(key=lambda way: not way.is_blocked)
    legs = [
        Way(number[source], number[target], False, robot)
        for robot, route in enumerate(routes)
        for source, target in pairwise(route)
        if source in number and target in number
    ]

    levels = []
    for level in sorted(set(level_of.values()), key=lambda name: (len(name), name)):
        names = [place for place in shown if level_of[place] == level]
        points, aspect = _fitted(_positions(graph, names))
        at = {number[name]: point for name, point in zip(names, points.tolist(), strict=True)}
        nameless = re.compile(re.escape(level) + r"(_-?\d+\.\d{3}){2}")
        places = [
            Place(
                name,
                x,
                y,
                not nameless.fullmatch(name),
                name in visited,
                robots_at.get(name, ()),
                graph.nodes[name].get("lift", ""),
                sorted(lifts[name]),
                work.get(name, Totals()),
            )
            for name, (x, y) in zip(names, at.values(), strict=True)
        ]
        drawn_ways, drawn_legs = (list(_lines(of[:MOST_WAYS], at, aspect)) for of in (ways, legs))
        levels.append(Level(level, aspect, places, drawn_ways, drawn_legs))
    ways_left_out = sum(max(len(of) - MOST_WAYS, 0) for of in (ways, legs))
    return SiteDrawing(levels, shown, list(accesses), len(graph) - len(shown), ways_left_out)


def _lines(ways: Sequence[Way], at: Mapping[int, Sequence[float]], aspect: float) -> Iterator[Line]:
    for way in ways:
        if way.source in at and way.target in at:
            (x1, y1), (x2, y2) = at[way.source], at[way.target]
            heading = round(math.degrees(math.atan2(y2 - y1, (x2 - x1) * aspect)))
            yield Line(x1, y1, x2, y2, None if way.is_two_way else heading, way)


def _positions(graph: nx.MultiDiGraph[str], places: Sequence[str]) -> Floats:
    """Where the files put the places, or else a layout by the edges, with its long side across."""
    import networkx as nx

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
