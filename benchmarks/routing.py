"""How short explore's longest tour is, beside OR-Tools and the published best; and route/5's speed.

    python benchmarks/routing.py            # Everything: about 3 minutes, fixed by the budgets.
    python benchmarks/routing.py maps       # Only the maps.
    python benchmarks/routing.py eil51      # Only the tours of some instances.

Each solver runs in a process of its own, because their native libraries can clash. Each uses one
core, so two run at a time.
"""

import csv
import math
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, permutations
from pathlib import Path

from harness import DATA, apart, duration, table, timed

# Kim, Park and Park, Neuro CROSS exchange (ICLR 2023), Table A.4; He and Hao's solution files.
PUBLISHED = {
    "eil51": {2: 222.7, 3: 159.6, 5: 118.1},
    "eil76": {2: 280.9, 3: 197.3, 5: 143.4},
    "kroA200": {3: 10691.0, 5: 7412.1},
    "rat783": {3: 3052.4, 5: 1961.1},
}
# OR-Tools gets the whole budget from each, and its better result counts. The first is its guide's.
# The second was the best of six on a random instance, but on rat783 it overruns with no tour.
STARTS = ("PATH_CHEAPEST_ARC", "LOCAL_CHEAPEST_COST_INSERTION")


def cities(instance):
    text = (DATA / "routing" / f"{instance}.tsp").read_text()
    rows = (line.split() for line in text.split("NODE_COORD_SECTION")[1].splitlines())
    return [(float(row[1]), float(row[2])) for row in rows if len(row) == 3]


def longest(points, tours):
    """The longest tour, measured afresh, once the tours are seen to be closed and complete."""
    assert {city for tour in tours for city in tour} == set(range(len(points)))
    assert all(tour[0] == tour[-1] == 0 for tour in tours)
    return max(sum(math.dist(points[a], points[b]) for a, b in pairwise(tour)) for tour in tours)


def learned(edges, folder):
    """The path of a KB that has learned these edges."""
    from crewlog import KnowledgeBase

    with Path(folder, "map.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("from", "to", "cost"), *edges])
    with KnowledgeBase(Path(folder, "map.db")) as kb:
        kb.learn(Path(folder, "map.csv"))
        return kb.path


def with_crewlog(points, robots, budget):
    """The final length, and (seconds, length) as they were reported along the way."""
    from crewlog import KnowledgeBase
    from crewlog.planning.exploration import search  # noqa: F401  Imports are not timed.
    from crewlog.planning.maps import travel  # noqa: F401  Imports are not timed.

    pairs = permutations(range(len(points)), 2)
    edges = [(f"c{a}", f"c{b}", math.dist(points[a], points[b])) for a, b in pairs]
    trace = []

    def progress(stage, _done):
        if stage.startswith("makespan"):
            trace.append((time.perf_counter() - started, float(stage.split()[1])))

    with tempfile.TemporaryDirectory() as folder, KnowledgeBase(learned(edges, folder)) as kb:
        kb.query("true")
        started = time.perf_counter()
        starts = {f"r{robot}": "c0" for robot in range(robots)}
        plan = kb.explore(starts, return_to_start=True, seconds=budget, progress=progress)
    length = longest(points, [[int(c[1:]) for c in route] for route in plan.routes.values()])
    return length, [*trace, (budget, length)]


def with_ortools(points, robots, budget, start):
    """Its guide's model of the longest route, a global span cost, under guided local search."""
    from ortools.constraint_solver import pywrapcp, routing_enums_pb2

    started, scale, trace = time.perf_counter(), 1000, []
    manager = pywrapcp.RoutingIndexManager(len(points), robots, 0)
    model = pywrapcp.RoutingModel(manager)
    matrix = [[round(scale * math.dist(a, b)) for b in points] for a in points]
    transit = model.RegisterTransitMatrix(matrix)
    model.SetArcCostEvaluatorOfAllVehicles(transit)
    model.AddDimension(transit, 0, 10**9, True, "distance")
    model.GetDimensionOrDie("distance").SetGlobalSpanCostCoefficient(100)

    def record():
        tours = [[model.Start(robot)] for robot in range(robots)]
        for tour in tours:
            while not model.IsEnd(tour[-1]):
                tour.append(model.NextVar(tour[-1]).Value())
        length = longest(points, [list(map(manager.IndexToNode, tour)) for tour in tours])
        trace.append((time.perf_counter() - started, length))

    model.AddAtSolutionCallback(record)
    options = pywrapcp.DefaultRoutingSearchParameters()
    options.first_solution_strategy = getattr(routing_enums_pb2.FirstSolutionStrategy, start)
    options.local_search_metaheuristic = (
        routing_enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    )
    options.time_limit.seconds = budget
    model.SolveWithParameters(options)
    return min(length for _, length in trace), trace


def first_time(trace, length):
    return next((seconds for seconds, found in trace if found <= length * (1 + 1e-5)), math.inf)


def tour_rows(instances):
    with ThreadPoolExecutor(2) as cores:
        cases = []
        for instance in instances:
            budget, starts = (30, STARTS[:1]) if instance == "rat783" else (5, STARTS)
            for robots, best in PUBLISHED[instance].items():
                problem = cities(instance), robots, budget
                runs = [cores.submit(apart, with_crewlog, *problem)]
                runs += [cores.submit(apart, with_ortools, *problem, start) for start in starts]
                cases.append((f"{instance} / {robots}", f"{budget} s", best, runs))
        for *cells, best, runs in cases:
            (ours, our_trace), *peers = (run.result() for run in runs)
            theirs, their_trace = min(peers)
            our_time, their_time = (first_time(t, theirs) for t in (our_trace, their_trace))
            yield (
                *cells,
                best,
                *(f"{length:.1f} ({length / best - 1:+.2%})" for length in (ours, theirs)),
                duration(their_time),
                duration(our_time) if our_time < math.inf else "never",
            )


def grid(rows, columns):
    rng = random.Random(0)
    for place in range(rows * columns):
        for other in (place + 1 if (place + 1) % columns else None, place + columns):
            if other is not None and other < rows * columns:
                cost = round(rng.uniform(1, 10), 2)
                yield from ((f"p{place}", f"p{other}", cost), (f"p{other}", f"p{place}", cost))


def map_row(rows, columns, questions):
    import resource

    import networkx as nx

    from crewlog import KnowledgeBase

    edges, rng = list(grid(rows, columns)), random.Random(1)
    pairs = [[f"p{n}" for n in rng.sample(range(rows * columns), 2)] for _ in range(questions)]
    with tempfile.TemporaryDirectory() as folder:
        path, learning = timed(lambda: learned(edges, folder))
        with KnowledgeBase(path) as kb:
            kb.tell("at(r1, p0)")

            def ask(a, b):
                return timed(lambda: kb.query("route(r1, A, B, Path, Cost)", A=a, B=b)[0]["Cost"])

            _, first = ask("p0", "p1")
            ours = [ask(a, b) for a, b in pairs]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    graph = nx.DiGraph((a, b, {"weight": cost}) for a, b, cost in edges)
    theirs = [timed(lambda p=pair: nx.bidirectional_dijkstra(graph, *p)[0]) for pair in pairs]
    assert all(math.isclose(a[0], b[0]) for a, b in zip(ours, theirs, strict=True))
    medians = (statistics.median(seconds for _, seconds in runs) for runs in (ours, theirs))
    return f"{rows * columns:,}", *map(duration, (learning, first, *medians)), f"{megabytes:.0f} MB"


def town_row():
    from crewlog import KnowledgeBase
    from crewlog.examples.rescue import town

    with KnowledgeBase() as kb:
        kb.learn(town.MAP, town.RULES, town.REPORTS)
        starts = dict.fromkeys(("ugv1", "ugv2", "uav1"), "base0")
        return [duration(timed(lambda: kb.explore(starts))[1]) for _ in range(2)]


def site_row(side):
    from crewlog import KnowledgeBase

    starts = {f"r{robot}": "p0" for robot in range(5)}
    with (
        tempfile.TemporaryDirectory() as folder,
        KnowledgeBase(learned(grid(side, side), folder)) as kb,
    ):
        plan, seconds = timed(lambda: kb.explore(starts))
    return f"{side * side:,}", f"{plan.makespan:,.0f}", duration(seconds)


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["maps", *PUBLISHED]
    if "maps" in chosen:
        table(
            "route/5 between random places of a grid, no pair asked twice",
            ["Places", "Learn", "First route", "route/5", "networkx alone", "Peak memory"],
            (apart(map_row, *size) for size in ((20, 25, 300), (100, 100, 50), (250, 400, 20))),
        )
        table("explore on the nine-building map", ["First call", "Next call"], [apart(town_row)])
        title = "explore on a grid, with 5 robots and no budget"
        table(title, ["Places", "Makespan", "Time"], [apart(site_row, 50)])
    if instances := [name for name in chosen if name != "maps"]:
        header = ["Instance / robots", "Budget", "Published", "crewlog", "OR-Tools"]
        times = ["OR-Tools reached its length in", "crewlog reached that in"]
        table("Longest tour", [*header, *times], tour_rows(instances))
