"""The map in Prolog. `prolog/library/topology.pl` builds route/5 and the rest on these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import TYPE_CHECKING, Any

from ...records.names import Names
from ...spellings import name_key
from ..query.predicate import predicate
from ..storage.parts import Map
from ..storage.world import World
from .visits import visited_places

if TYPE_CHECKING:
    from ...planning.maps.graph import Tree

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
def edge(world: World, source: Name, target: Name, cost: object) -> Iterator[Row]:
    """An edge of the map, whoever may use it, and the seconds that it takes at a speed of 1."""
    from .travel import graph_of

    graph = graph_of(world)
    for ends in product(
        *([None] if end is None else _numbers(world, end) for end in (source, target))
    ):
        edges = graph.described(graph.joining(*ends))
        for start, end, seconds in dict.fromkeys(row[:3] for row in edges):
            start_and_end = start if source is None else source, end if target is None else target
            yield *start_and_end, _as_given(seconds, cost)


@predicate("+_", "_")
def map_robot(world: World, known: list[str], robot: object) -> Iterator[Row]:
    # One of the known robots, or of those that the map's files name.
    fleets = (part.layout.fleet for part in world.parts(Map))
    robots = Names.among(name_key, chain(known, *(fleet.robots for fleet in fleets if fleet)))
    if robot is None:
        yield from ((known, name) for name in robots)
    elif str(robot) in robots:
        yield known, robot


@predicate("+_", "place", "place", "_", "_")
def map_route(
    world: World, mobility: Row, source: Name, target: Name, _path: object, seconds: object
) -> Iterator[Row]:
    # route/5, given what map_mobility/2 says of the robot.
    for ends, tree, far, step in _connections(world, mobility, source, target):
        path = [world.places[number] for number in tree.path(far)[::step]]
        yield mobility, *ends, path, _as_given(tree.seconds.item(far), seconds)


@predicate("+_", "place", "place")
def map_reach(world: World, mobility: Row, source: Name, target: Name) -> Iterator[Row]:
    # The same for can_reach/3.
    return ((mobility, *ends) for ends, *_ in _connections(world, mobility, source, target))


def _connections(
    world: World, mobility: Row, source: Name, target: Name
) -> Iterator[tuple[Row, Tree, int, int]]:
    """For each way: its ends, a tree that holds it, its far end, and -1 if that tree runs back."""
    from ...planning.maps.travel import ways_of
    from .travel import graph_of

    ways = ways_of(graph_of(world), *mobility)
    step = -1 if source is None and target is not None else 1
    near, far = (source, target)[::step]
    for root in _numbers(world, near):
        tree = ways.tree(root) if step == 1 else ways.tree_to(root)
        for end in tree.reached(None if far is None else _numbers(world, far)):
            yield (_shown(world, root, near), _shown(world, end, far))[::step], tree, end, step


def _numbers(world: World, name: Name) -> Sequence[int]:
    """The places that an argument can be."""
    if name is None:
        return range(len(world.places))
    number = world.places.find(str(name))
    return () if number is None else (number,)


def _shown(world: World, number: int, given: Name) -> Name:
    return world.places[number] if given is None else given


def _as_given(seconds: float, given: object) -> object:
    """A goal may write 10 for 10.0, though the two do not unify."""
    return given if given == seconds else seconds
