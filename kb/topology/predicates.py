"""The map in Prolog. `prolog/library/topology.pl` builds route/5 and the rest on these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from ..predicates import predicate
from ..world import World
from .visits import visited_places

Row = tuple[Any, ...]
Name = str | int | None
"""A place as a goal gives it. Nav2's are numbers."""


@predicate("place")
def place(world: World, name: Name) -> Iterator[Row]:
    """A place of the map."""
    for number in _numbers(world, name):
        yield (_shown(world, number, name),)


@predicate("place")
def visited(world: World, name: Name) -> Iterator[Row]:
    """A robot explored the place, or moved to it, in the mission in hand."""
    done = visited_places(world)
    for number in sorted(done if name is None else done.intersection(_numbers(world, name))):
        yield (_shown(world, number, name),)


@predicate("place", "place", "_")
def edge(world: World, source: Name, target: Name, _cost: object) -> Iterator[Row]:
    """An edge of the map, whoever may use it, and the seconds that it takes at a speed of 1."""
    from .graph import Graph

    graph = Graph.of(world)
    for ends in product(
        *([None] if end is None else _numbers(world, end) for end in (source, target))
    ):
        edges = graph.described(graph.joining(*ends))
        for start, end, cost in dict.fromkeys(row[:3] for row in edges):
            yield start if source is None else source, end if target is None else target, cost


@predicate("+_", "+_", "+_", "+_", "place", "place", "_", "_")
def map_route(world: World, *arguments: Any) -> Iterator[Row]:
    # route/5, given the robot and what map_mobility/4 says of it.
    for row, tree, end, forwards in _connections(world, *arguments[:6]):
        path = [world.places[step] for step in tree.path(end)]
        yield *row, path if forwards else path[::-1], tree.seconds.item(end)


@predicate("+_", "+_", "+_", "+_", "place", "place")
def map_reach(world: World, *arguments: Any) -> Iterator[Row]:
    # The same for can_reach/3.
    return (row for row, *_ in _connections(world, *arguments))


def _connections(world: World, *arguments: Any) -> Iterator[tuple[Row, Any, int, bool]]:
    """For each way: the row so far, a tree with it, its far end there, and if it runs forwards."""
    from .graph import Graph
    from .travel import ways_of

    *mobility, source, target = arguments
    ways = ways_of(Graph.of(world), *mobility)
    forwards = source is not None or target is None
    near, far = (source, target) if forwards else (target, source)
    for root in _numbers(world, near):
        tree = ways.tree(root) if forwards else ways.tree_to(root)
        for end in tree.reached(None if far is None else _numbers(world, far)):
            ends = _shown(world, root, near), _shown(world, end, far)
            yield (*mobility, *(ends if forwards else ends[::-1])), tree, end, forwards


def _numbers(world: World, name: Name) -> Sequence[int]:
    """The places that an argument can be."""
    if name is None:
        return range(len(world.places))
    number = world.places.find(str(name))
    return () if number is None else (number,)


def _shown(world: World, number: int, given: Name) -> Name:
    return world.places[number] if given is None else given
