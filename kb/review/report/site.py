"""The page's map: where the robots are, which ways each may take, and what is left to explore."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from ....errors import InputError
from ....planning.exploration.plan import Plan
from ....planning.maps.graph import Ways
from ....records.executions import CASE
from ....review.history import Totals, categories
from ....review.page.site import MOST_PLACES, site
from ....review.reviewing import Reviewed
from ...maps.exploration import explore
from ...maps.travel import graph_of, travel_in
from ...maps.visits import visited_places
from ...query.logic import Logic
from ...storage.world import World

MOST_GOALS = 300
"""Routes through more places take too long to plan for a page."""
_MOST_COSTS = 100_000
"""Of edges, over all the ways of moving."""


def map_section(
    world: World, logic: Logic, found: Reviewed, states: Mapping[str, Mapping[str, object]]
) -> SimpleNamespace:
    spelling, graph = world.places.spelling, graph_of(world)
    visited = {world.places[place] for place in visited_places(world)}
    plan, why_no_plan = _exploration(world, logic, len(world.places) - len(visited))
    robots_at = defaultdict(list)
    for robot, state in states.items():
        if "place" in state and robot not in found.excused:
            robots_at[spelling(str(state["place"])) or ""].append(robot)
    blocked = {
        (spelling(str(answer["A"])) or "", spelling(str(answer["B"])) or "")
        for answer in logic.solve(world, "blocked(A, B)")
    }
    (key, work), network = _work_by_place(world, found), graph.networkx()
    network.add_nodes_from((place, {"lift": lift}) for place, lift in graph.lifts.items())
    routes = list(plan.routes.values()) if plan else []
    drawing = site(network, robots_at, routes, visited, work, blocked)
    is_whole = not drawing.places_left_out and len(graph.edges) <= _MOST_COSTS
    roads = _roads(world, logic, drawing.places) if is_whole else None
    return SimpleNamespace(
        site=drawing, roads=roads, key=key, work=work, plan=plan, why_no_plan=why_no_plan
    )


def _work_by_place(world: World, found: Reviewed) -> tuple[str, dict[str, Totals]]:
    """By the key that a finding is about, or else that which places the most failures."""
    current, ranked = found.history.during(found.review.span), []
    blamed = {key for finding in found.review.findings for key in finding.context}
    for key, column in current.context.items():
        labels, values = categories(column.compacted())
        if key == CASE or len(values) > 10 * MOST_PLACES:
            continue
        numbers: dict[str | None, int] = {None: 0}
        places = [numbers.setdefault(world.places.spelling(str(of)), len(numbers)) for of in values]
        if 2 * np.count_nonzero(places) > len(places):
            work = current.totals_by(np.array([*places, 0])[labels], len(numbers))
            at = {place: work[number] for place, number in numbers.items() if place}
            rank = (key in blamed, sum(of.failed for of in at.values()), key == "place")
            ranked.append((rank, (key, at)))
    return max(ranked, key=lambda one: one[0])[1] if ranked else ("", {})


def _exploration(world: World, logic: Logic, goals: int) -> tuple[Plan | None, str]:
    """A plan, or why there is none."""
    if goals > MOST_GOALS:
        return None, f"over {MOST_GOALS} places are left; crewlog explore plans those"
    try:
        plan = explore(
            world, logic, None, None, return_to_start=False, seconds=None, ready=None, progress=None
        )
    except InputError as error:
        return None, str(error)
    return plan, ""


def _roads(world: World, logic: Logic, places: Sequence[str]) -> dict[str, object]:
    """What the page's script finds routes on: each edge's seconds for each way of moving.

    The first way is nobody's, and takes every edge at a speed of 1. `robots` says which is whose.
    """
    travel, graph = travel_in(world, logic.solve), graph_of(world)
    positions = np.argsort([world.places.find(place) or 0 for place in places]).tolist()
    anyone: dict[tuple[int, int], float] = {}
    for source, target, seconds, _ in graph.described(graph.edges):
        ends = travel.number(source), travel.number(target)
        anyone[ends] = min(seconds, anyone.get(ends, seconds))
    costs, robots = [anyone], {}
    kinds: dict[Ways, int] = {}
    for robot in (str(of["R"]) for of in logic.solve(world, r"map_traveller(R), \+ retired(R)")):
        ways = travel.ways(robot)
        if ways not in kinds and (len(costs) + 1) * len(anyone) <= _MOST_COSTS:
            kinds[ways], matrix = len(costs), ways.matrix.tocoo()
            pairs = zip(matrix.row.tolist(), matrix.col.tolist(), strict=True)
            costs.append(dict(zip(pairs, matrix.data.tolist(), strict=True)))
        if ways in kinds:
            robots[robot] = kinds[ways]
    return {
        "places": places,
        "edges": [(positions[source], positions[target]) for source, target in anyone],
        "seconds": [[round(of[at], 2) if at in of else None for at in anyone] for of in costs],
        "robots": robots,
    }
