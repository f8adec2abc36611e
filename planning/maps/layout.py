"""What one map file says, as plain data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...records.names import Names
from ...spellings import name_key
from .access import checked

Edges = NDArray[np.void]
Seconds = NDArray[np.float64]

EDGE = np.dtype(
    [
        ("source", "<i4"),
        ("target", "<i4"),
        ("length", "<f8"),  # What a robot's speed divides.
        ("limit", "<f8"),  # The top speed; infinite if there is none.
        ("delay", "<f8"),  # Seconds that any robot waits, as for a door.
        ("access", "<i4"),  # A position among the accesses.
    ]
)

MAX_COST = 1e12
"""The cost of one edge. It keeps sums of costs finite."""
SAME_PLACE = 0.5
"""How many metres apart two files may have one place."""


class Fleet(NamedTuple):
    """Whose lanes a file holds, where a site has a file for each fleet."""

    site: str
    capability: str
    robots: Sequence[str]


class Layout(NamedTuple):
    places: list[str]
    positions: NDArray[np.float64]
    """x and y of each place; NaN if unknown."""
    levels: list[str]
    """The floor of each place, or empty if the file has none."""
    edges: Edges
    accesses: list[str]
    fleet: Fleet | None = None
    lifts: dict[str, list[str]] | None = None
    """The places at which each lift stops, where the file names its lifts."""
    scope: str = ""
    """What to call its file, if another such file may use its names for other places."""


def kept_apart(layouts: Iterable[Layout]) -> list[Layout]:
    """The layouts, in which a place is SCOPE/NAME if an earlier one has its name somewhere else."""
    apart, where = [], dict[str, tuple[list[float], str]]()
    for layout in layouts:
        names = list(layout.places)
        for at, position in enumerate(layout.positions.tolist() if layout.scope else ()):
            level = layout.levels[at] if layout.levels else ""
            while True:
                first, its_level = where.setdefault(name_key(names[at]), (position, level))
                if not (math.dist(first, position) > SAME_PLACE or "" != level != its_level != ""):
                    break
                names[at] = f"{layout.scope}/{names[at]}"
        apart.append(layout._replace(places=names))
    return apart


class Sketch:
    """Builds a layout a place and an edge at a time. Its errors name no file."""

    def __init__(self) -> None:
        self._places = Names(name_key)
        self._positions: list[tuple[float, float]] = []
        self._levels: list[str] = []
        self._edges: list[tuple[int, int, float, float, float, int]] = []
        self._accesses = Names(str)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def place(self, name: str, x: float = math.nan, y: float = math.nan, level: str = "") -> None:
        if not name.strip():
            raise InputError("a place has no name")
        if first := self._places.spelling(name):
            raise InputError(f"two places have one name: {first!r} and {name!r}")
        self._places.add(name)
        self._positions.append((float(x), float(y)))
        self._levels.append(level)

    def place_at(self, name: str, other: str) -> None:
        """Add a place that lies where another does."""
        number = self._number(other)
        self.place(name, *self._positions[number], self._levels[number])

    def distance(self, source: str, target: str) -> float:
        """The straight line between two places, or NaN if either has no position."""
        return math.dist(*(self._positions[self._number(place)] for place in (source, target)))

    def edge(
        self,
        source: str,
        target: str,
        length: float | None = None,
        access: str = "",
        limit: float = math.inf,
        delay: float = 0,
    ) -> None:
        """With no length given, an edge is as long as its straight line."""
        start, end = self._number(source), self._number(target)
        if length is None:
            length = self.distance(source, target)
        if not 0 <= length <= MAX_COST:
            cause = "no cost" if math.isnan(length) else f"a cost outside 0 to {MAX_COST:g}"
            raise InputError(f"the edge from {source} to {target} has {cause}")
        if not (limit > 0 and 0 <= delay <= MAX_COST):
            raise InputError(
                f"the edge from {source} to {target} has no usable speed limit or time"
            )
        self._edges.append((start, end, length, limit, delay, self._accesses.add(access)))

    def layout(self, fleet: Fleet | None = None) -> Layout:
        if not self._places:
            raise InputError("the map has no places")
        return Layout(
            self._places.spellings,
            np.array(self._positions),
            self._levels if any(self._levels) else [],
            np.array(self._edges, EDGE),
            [checked(access) for access in self._accesses],
            fleet,
        )

    def _number(self, name: str) -> int:
        if (number := self._places.find(name)) is None:
            raise InputError(f"an edge joins {name!r}, which is not a place of the map")
        return number
