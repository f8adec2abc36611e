"""Where robots can go and how long it takes them, given the map and what was told of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from ...errors import InputError
from ...spellings import name_key
from .graph import Graph, Mobility, Ways
from .layout import Seconds


class Travel:
    """A team's trips at one moment: make a new one after a robot or the map has changed.

    Args:
        graph: The map.
        position: Where a robot is, on the map or not; None if that is not known.
        ways: The map as it is for a robot.
    """

    def __init__(
        self, graph: Graph, position: Callable[[str], str | None], ways: Callable[[str], Ways]
    ) -> None:
        self.graph, self.position, self.ways = graph, cache(position), cache(ways)

    def number(self, place: object) -> int:
        places, name = self.graph.places, str(place)
        if (number := places.find(name)) is not None:
            return number
        if not places:
            raise InputError("the KB has no map; learn one first")
        near = places.nearest(name)
        raise InputError(f"the map has no place {name!r}" + (f"; is it {near!r}?" if near else ""))

    def place(self, name: object) -> str:
        """A place as the map spells it."""
        return self.graph.places[self.number(name)]

    def trips(self, robot: str, origin: str | None = None) -> Seconds:
        """Seconds to every place, from `origin` or else where the robot is. Infinite if no way."""
        origin = origin or self.position(robot)
        if origin is None or origin not in self.graph.places:
            return np.full(len(self.graph.places), math.inf)
        return self.ways(robot).tree(self.number(origin)).seconds

    def trip(self, robot: str, place: str, origin: str | None = None) -> float:
        return self.trips(robot, origin).item(self.number(place))

    def path(self, robot: str, origin: str, place: str) -> list[str]:
        """The quickest way between two places that have one, with both ends."""
        path = self.ways(robot).tree(self.number(origin)).path(self.number(place))
        return [self.graph.places[step] for step in path]

    def obstacle(self, robot: str, place: str, origin: str | None = None) -> str:
        """Why a robot cannot get to a place, worded to follow its name."""
        origin = origin or self.position(robot)
        if origin is None:
            return "has no known position"
        if origin not in self.graph.places:
            return f"is at {origin}, which is not on the map"
        return self.ways(robot).obstacle(self.number(origin), self.number(place))


def ways_of(
    graph: Graph,
    robot: str,
    capabilities: Iterable[object],
    speeds: Sequence[object],
    blocked: Iterable[Sequence[object]],
) -> Ways:
    """The map as it is for a robot, given its capabilities, its speeds and the blocked edges."""
    speed = speeds[0] if speeds else 1
    if not isinstance(speed, int | float) or not 0 < speed < math.inf:
        raise InputError(f"the speed of {robot} must be a number above 0, not {speed}")
    held = {name_key(str(capability)) for capability in capabilities}
    held.update(graph.fleets.get(name_key(robot), ()))
    ends = ((graph.places.find(str(a)), graph.places.find(str(b))) for a, b in blocked)
    closed = frozenset((a, b) for a, b in ends if a is not None and b is not None)
    return graph.ways(Mobility(frozenset(held), speed, closed))
