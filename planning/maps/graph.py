"""A map, merged from its files, and the quickest ways through it for one robot.

Searches run on arrays, from one place at a time, so nothing here grows with the pairs of places.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ...records.names import Names
from ...spellings import name_key
from .access import admits, all_of
from .layout import EDGE, Edges, Layout, Seconds

if TYPE_CHECKING:
    import networkx as nx

_KEPT_MOBILITIES = 64
_KEPT_PLACES = 1 << 20  # Over all the trees that are kept for one mobility.


class Mobility(NamedTuple):
    """All that decides where a robot can go, and how fast."""

    capabilities: frozenset[str] = frozenset()
    """By their name keys."""
    speed: float = 1.0
    blocked: frozenset[tuple[int, int]] = frozenset()


class Tree(NamedTuple):
    """The quickest ways from one place to all others."""

    seconds: Seconds
    previous: NDArray[np.int32]

    def reached(self, among: Sequence[int] | None = None) -> list[int]:
        """The places that have a way: those among some, or all of them, nearest first."""
        places = np.argsort(self.seconds, kind="stable").tolist() if among is None else among
        return [place for place in places if self.seconds[place] < np.inf]

    def path(self, target: int) -> list[int]:
        backwards = [target]
        while (target := self.previous.item(target)) >= 0:
            backwards.append(target)
        return backwards[::-1]


class Graph:
    """Places are numbered as in `places`. Files meet at the places that they both name."""

    def __init__(self, places: Names, layouts: Sequence[Layout]) -> None:
        self.places = places
        self.positions = np.full((len(places), 2), np.nan)
        self.levels: dict[int, str] = {}
        self.lifts: dict[str, str] = {}
        """The name of the lift that stops at a place."""
        self.accesses = Names(str)
        self.fleets: dict[str, set[str]] = {}
        """The capabilities that the map itself gives to robots, all by their name keys."""
        files = Counter(layout.fleet.site for layout in layouts if layout.fleet)
        runs = [np.zeros(0, EDGE)]
        for layout in layouts:
            fleet = ""
            if layout.fleet and files[layout.fleet.site] > 1:
                fleet = layout.fleet.capability
                for robot in layout.fleet.robots:
                    self.fleets.setdefault(name_key(robot), set()).add(name_key(fleet))
            runs.append(self._merged(layout, fleet))
        edges = np.concatenate(runs)
        self.edges: Edges = edges[np.lexsort((edges["target"], edges["source"]))]
        self.ways = lru_cache(_KEPT_MOBILITIES)(partial(Ways, self))

    def _merged(self, layout: Layout, fleet: str) -> Edges:
        numbers = np.array([self.places.find(place) for place in layout.places])
        placed = np.isfinite(layout.positions).all(axis=1)
        self.positions[numbers[placed]] = layout.positions[placed]
        self.levels |= zip(numbers.tolist(), layout.levels, strict=False)
        for lift, stops in (layout.lifts or {}).items():
            self.lifts |= dict.fromkeys((self.places.spelling(of) or of for of in stops), lift)
        accesses = [self.accesses.add(all_of(fleet, access)) for access in layout.accesses]
        edges = layout.edges.copy()
        edges["source"], edges["target"] = numbers[edges["source"]], numbers[edges["target"]]
        edges["access"] = np.array(accesses, int)[edges["access"]]
        return edges

    @cached_property
    def _offsets(self) -> NDArray[np.intp]:
        return np.searchsorted(self.edges["source"], np.arange(len(self.places) + 1))

    def joining(self, source: int | None, target: int | None) -> Edges:
        """The edges between two places, where None is any."""
        edges = self.edges
        if source is not None:
            edges = edges[self._offsets[source] : self._offsets[source + 1]]
        return edges if target is None else edges[edges["target"] == target]

    def described(self, edges: Edges) -> Iterator[tuple[str, str, float, str]]:
        """The ends, the cost at a speed of 1 and the access of edges, each once."""
        columns = edges["source"], edges["target"], seconds_along(edges, 1), edges["access"]
        rows = dict.fromkeys(zip(*(column.tolist() for column in columns), strict=True))
        for source, target, cost, access in rows:
            yield self.places[source], self.places[target], cost, self.accesses[access]

    def networkx(self) -> nx.MultiDiGraph[str]:
        import networkx as nx

        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
        graph.add_nodes_from(self.places)
        for place in np.flatnonzero(np.isfinite(self.positions[:, 0])).tolist():
            x, y = self.positions[place].tolist()
            graph.add_node(self.places[place], x=x, y=y)
        for place, level in self.levels.items():
            graph.add_node(self.places[place], level=level)
        for source, target, cost, access in self.described(self.edges):
            graph.add_edge(source, target, weight=cost, access=access)
        return graph


class Ways:
    """The map as it is for robots of one mobility."""

    def __init__(self, graph: Graph, mobility: Mobility) -> None:
        self._graph = graph
        edges, size = graph.edges, len(graph.places)
        self._admitted = np.array([admits(a, mobility.capabilities) for a in graph.accesses], bool)
        self._pairs = edges["source"].astype(np.int64) * size + edges["target"]
        self._barred = ~self._admitted[edges["access"]]
        self._blocked = np.isin(self._pairs, [a * size + b for a, b in mobility.blocked])
        closed = self._barred | self._blocked
        self.matrix = self._weighted(np.where(closed, np.inf, seconds_along(edges, mobility.speed)))
        """The seconds from place to place, where an edge may be taken."""
        kept = max(_KEPT_PLACES // max(size, 1), 2)
        self.tree = lru_cache(kept)(partial(_tree, self.matrix))
        """The quickest ways from a place."""

    @cached_property
    def _backwards(self) -> csr_array:
        return self.matrix.T.tocsr()

    def between(self, sources: NDArray[np.intp], targets: NDArray[np.intp]) -> Seconds:
        """Shape (sources, targets): the seconds by the quickest ways."""
        seconds = np.empty((len(sources), len(targets)))
        for row, source in zip(seconds, sources.tolist(), strict=True):
            row[:] = self.tree(source).seconds[targets]
        return seconds

    def tree_to(self, target: int) -> Tree:
        """The quickest ways to a place. Their paths run backwards."""
        return _tree(self._backwards, target)

    def obstacle(self, source: int, target: int) -> str:
        """Why there is no way: the first hindrance on the way that has fewest."""
        places, hindered = self._graph.places, self._least_hindered(source)
        if hindered.seconds[target] == np.inf:
            return f"has no way from {places[source]} to {places[target]}"
        path = hindered.path(target)
        free = np.count_nonzero(hindered.seconds[path] == 0)
        start, end = path[free - 1 : free + 1]
        accesses = list(dict.fromkeys(self._graph.joining(start, end)["access"].tolist()))
        step = f"from {places[start]} to {places[end]}"
        if self._admitted[accesses].any():
            return f"finds the way {step} blocked"
        return f"needs {' or '.join(self._graph.accesses[a] for a in accesses)} to go {step}"

    @cached_property
    def _least_hindered(self) -> Callable[[int], Tree]:
        # A block may be lifted, so a way that only needs that is the one to name.
        hindrances = self._blocked + self._barred * float(len(self._pairs))
        return lru_cache(2)(partial(_tree, self._weighted(hindrances)))

    def _weighted(self, weights: Seconds) -> csr_array:
        """The least finite weight from place to place."""
        finite = np.isfinite(weights)
        pairs, firsts = np.unique(self._pairs[finite], return_index=True)
        least = np.minimum.reduceat(weights[finite], firsts)
        size = len(self._graph.places)
        ends = np.array(np.divmod(pairs, size), np.int32)
        return csr_array((least, tuple(ends)), shape=(size, size))


def seconds_along(edges: Edges, speed: float) -> Seconds:
    seconds: Seconds = edges["length"] / np.minimum(edges["limit"], speed) + edges["delay"]
    return seconds


def _tree(matrix: csr_array, source: int) -> Tree:
    return Tree(*dijkstra(matrix, indices=source, return_predecessors=True))
