"""A KB's map and told state, as the planners take them."""

from __future__ import annotations

from functools import cache
from typing import Any

from ...planning.maps.graph import Graph, Ways
from ...planning.maps.layout import kept_apart
from ...planning.maps.travel import Travel, ways_of
from ..query.logic import Solve
from ..storage.parts import Map
from ..storage.world import World

_STATE = "findall(P, once(at(R, P)), At), map_mobility(R, Mobility)"


def graph_of(world: World) -> Graph:
    return world.derived(_merged_maps, Map)


def travel_in(world: World, solve: Solve) -> Travel:
    """The trips that the robots can make from where `at/2` says that they are."""
    graph = graph_of(world)

    @cache
    def team() -> dict[str, Any]:
        """The state of every known robot, since one call of Prolog is quicker than one each."""
        [answer] = solve(world, f"findall([R, At, Mobility], (sort_of(R, robot), {_STATE}), All)")
        return {str(robot): told for robot, *told in answer["All"]}

    def state(robot: str) -> Any:
        if robot not in team():
            [answer] = solve(world, _STATE, R=robot)
            team()[robot] = answer["At"], answer["Mobility"]
        return team()[robot]

    def position(robot: str) -> str | None:
        return next(map(str, state(robot)[0]), None)

    def ways(robot: str) -> Ways:
        return ways_of(graph, *state(robot)[1])

    return Travel(graph, position, ways)


def _merged_maps(world: World) -> Graph:
    return Graph(world.places, kept_apart(part.layout for part in world.parts(Map)))
