"""Which place a vehicle means by a node id that several LIF files have."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import CrewlogWarning
from ...planning.maps.layout import SAME_PLACE, kept_apart
from ...spellings import name_key
from ..storage.parts import Map
from ..storage.world import World


class _LifNode(NamedTuple):
    place: str
    position: list[float]
    places_of_its_file: set[str]


def place_of_node(
    world: World, node: str, position: Sequence[float] | None, previous: str
) -> str | None:
    """The one that is nearest to the vehicle, or else in the file of its previous place.

    None, with a warning, if neither settles it.
    """
    nodes = world.derived(_nodes_by_id, Map).get(name_key(node), [])
    if len({of.place for of in nodes}) < 2:
        return node
    if position:
        gaps = [math.dist(of.position, position) for of in nodes]
        nodes = [
            of for of, gap in zip(nodes, gaps, strict=True) if not gap > min(gaps) + SAME_PLACE
        ]
    for fitting in (nodes, [of for of in nodes if name_key(previous) in of.places_of_its_file]):
        if len({of.place for of in fitting}) == 1:
            return fitting[0].place
    places = " or ".join(dict.fromkeys(of.place for of in nodes))
    note = f"the node {node} may be {places}; tell at/2 once for each vehicle that reports it"
    warnings.warn(note, CrewlogWarning, stacklevel=2)
    return None


def _nodes_by_id(world: World) -> dict[str, list[_LifNode]]:
    layouts, nodes = [part.layout for part in world.parts(Map)], defaultdict(list)
    for layout, apart in zip(layouts, kept_apart(layouts), strict=True):
        places = set(map(name_key, apart.places))
        for at, node in enumerate(layout.places if layout.scope else ()):
            nodes[name_key(node)].append(
                _LifNode(apart.places[at], [*layout.positions[at]], places)
            )
    return nodes
