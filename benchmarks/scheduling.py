"""How good `allocate`'s schedules are, beside CP-SAT and OR-Tools' routing solver, and how quick.

    python benchmarks/scheduling.py PART [INSTANCE]...

The parts are shops, deliveries, speed and decision. Each schedule is checked and measured afresh.
"""

import csv
import math
import random
import statistics
import sys
from io import StringIO
from itertools import pairwise, permutations

from harness import DATA, apart, duration, median_seconds, table, timed

SHOP_SECONDS, DELIVERY_SECONDS = 10, 4
DELIVERIES = {  # Jobs, robots, and the latest release as a share of the time that the work needs.
    "40-tight": (40, 5, 0.5),
    "60-loose": (60, 8, 1.0),
    "100-tight": (100, 10, 0.7),
    "200-busy": (200, 20, 0.8),
}


def fleet(rows, edges=(), facts=()):
    """A KB in memory, with the solvers loaded: imports are not timed, for any solver."""
    import scipy.optimize  # noqa: F401

    from crewlog import KnowledgeBase
    from crewlog.planning.allocation import annealing  # noqa: F401

    kb = KnowledgeBase()
    kb.learn(rows)
    if edges:
        kb.learn(StringIO("\n".join(["from,to,cost", *(",".join(map(str, e)) for e in edges)])))
    if facts:
        kb.learn(StringIO("".join(f"{fact}.\n" for fact in facts)), format="rules")
    kb.query("true")
    return kb


def read_shop(name):
    """Each job's operations, each as its seconds on every machine that can do it."""
    _, *lines = (DATA / "scheduling" / f"{name}.txt").read_text().strip().splitlines()
    jobs = []
    for line in lines:
        take = map(int, line.split()).__next__
        jobs.append([{take(): take() for _ in range(take())} for _ in range(take())])
    return jobs


def shop_by_crewlog(jobs, seconds):
    """Each operation is a process, which each of its machines was seen to do three times."""
    operations = {f"j{j}o{o}": op for j, job in enumerate(jobs) for o, op in enumerate(job)}
    machines = {machine for op in operations.values() for machine in op}
    rows = [
        {"case": f"{name} {m} {n}", "robot": f"m{m}", "process": name, "start": 0, "end": length}
        | {"outcome": "succeeded"}
        for name, op in operations.items()
        for m, length in op.items()
        for n in range(3)
    ]
    facts = [f"cannot(m{m}, {name})" for name, op in operations.items() for m in machines - {*op}]
    tasks = [
        {"task": f"j{j}o{o}", "process": f"j{j}o{o}", "after": f"j{j}o{o - 1}" if o else ""}
        for j, job in enumerate(jobs)
        for o in range(len(job))
    ]
    with fleet(rows, facts=facts) as kb:
        plan, took = timed(lambda: kb.allocate(tasks, max_tasks=len(tasks), seconds=seconds))
    # The true lengths in the plan's order, so that no error in a learned duration counts.
    ends, after = {"": 0}, {task["task"]: task["after"] for task in tasks}
    for one in sorted(plan.assignments, key=lambda one: one.start):
        [machine] = one.robots
        start = max(ends[after[one.task]], ends.get(machine, 0))
        ends[one.task] = ends[machine] = start + operations[one.task][int(machine[1:])]
    assert not plan.unassigned
    return max(ends.values()), took


def shop_by_cpsat(jobs, seconds):
    from pyjobshop import Model

    model = Model()
    machines = {
        m: model.add_machine() for m in sorted({m for job in jobs for op in job for m in op})
    }
    for job in jobs:
        tasks = [model.add_task() for _ in job]
        for task, operation in zip(tasks, job, strict=True):
            for machine, length in operation.items():
                model.add_mode(task, machines[machine], length)
        for first, second in pairwise(tasks):
            model.add_end_before_start(first, second)
    result, took = timed(lambda: model.solve(time_limit=seconds, display=False, num_workers=2))
    return round(result.objective), took


def shops(names):
    with (DATA / "scheduling" / "best.csv").open() as stream:
        best = {row["instance"]: int(row["upper_bound"]) for row in csv.DictReader(stream)}

    def rows():
        gaps = []
        for name in names or best:
            jobs = read_shop(name)
            runs = [apart(shop_by_crewlog, jobs, SHOP_SECONDS / share) for share in (1, 2)]
            runs.append(apart(shop_by_cpsat, jobs, SHOP_SECONDS))
            gaps.append([makespan / best[name] - 1 for makespan, _ in runs])
            yield name, best[name], *(f"{makespan} in {duration(took)}" for makespan, took in runs)
        yield "Mean gap", "", *(f"{statistics.fmean(run):.1%}" for run in zip(*gaps, strict=True))

    header = ["Instance", "Best known", "crewlog, 10 s", "crewlog, 5 s", "CP-SAT, 10 s"]
    table("Makespan of flexible job shops", header, rows())


def delivery_problem(jobs, robots, spread):
    """Whole seconds between 60 random places, each robot's place, and the jobs."""
    rng = random.Random(jobs)
    points = [(rng.uniform(0, 400), rng.uniform(0, 400)) for _ in range(60)]
    trips = [[math.ceil(math.dist(a, b)) for b in points] for a in points]
    work = []
    for _ in range(jobs):
        (place, dropoff), seconds = rng.sample(range(60), 2), rng.randint(20, 90)
        release = rng.randint(0, round(spread * 330 * jobs / robots))
        length = seconds + trips[place][dropoff]
        work.append((place, dropoff, seconds, release, release + length + rng.randint(100, 700)))
    return trips, [rng.randrange(60) for _ in range(robots)], work


def lateness(problem, routes):
    trips, homes, work = problem
    assert sorted(job for route in routes for job in route) == list(range(len(work)))
    total = 0
    for here, route in zip(homes, routes, strict=True):
        clock = 0
        for place, dropoff, seconds, release, deadline in (work[job] for job in route):
            clock = max(clock + trips[here][place], release) + seconds + trips[place][dropoff]
            total, here = total + max(clock - deadline, 0), dropoff
    return total


def deliveries_by_crewlog(problem, seconds):
    trips, homes, work = problem
    robots = [f"r{robot}" for robot in range(len(homes))]
    rows = [{"robot": r, "process": "haul", "outcome": True} for r in robots for _ in range(50)]
    edges = [(f"p{a}", f"p{b}", trips[a][b]) for a, b in permutations(range(len(trips)), 2)]
    tasks = [
        {"task": job, "process": "haul", "place": f"p{place}", "dropoff": f"p{dropoff}"}
        | dict(zip(("seconds", "release", "deadline"), times, strict=True))
        for job, (place, dropoff, *times) in enumerate(work)
    ]
    with fleet(rows, edges, [f"at(r{r}, p{home})" for r, home in enumerate(homes)]) as kb:
        plan = kb.allocate(tasks, max_tasks=len(tasks), seconds=seconds)
    routes = [[int(a.task) for a in plan.assignments if a.robots == [robot]] for robot in robots]
    return lateness(problem, routes)


def deliveries_by_ortools(problem, seconds, start):
    """A node for each job, with a soft time window, under guided local search."""
    from ortools.constraint_solver import pywrapcp, routing_enums_pb2

    trips, homes, work = problem
    jobs, robots = len(work), len(homes)
    lengths = [work_seconds + trips[a][b] for a, b, work_seconds, *_ in work] + [0] * robots
    exits = [dropoff for _, dropoff, *_ in work] + homes
    matrix = [
        [length + trips[at][place] for place, *_ in work] + [length] * (robots + 1)
        for at, length in zip(exits, lengths, strict=True)
    ] + [[0] * (jobs + robots + 1)]
    starts, ends = list(range(jobs, jobs + robots)), [jobs + robots] * robots
    manager = pywrapcp.RoutingIndexManager(len(matrix), robots, starts, ends)
    model = pywrapcp.RoutingModel(manager)
    transit = model.RegisterTransitMatrix(matrix)
    model.SetArcCostEvaluatorOfAllVehicles(transit)
    model.AddDimension(transit, 10**6, 10**6, True, "time")
    clock = model.GetDimensionOrDie("time")
    for job, (*_, release, deadline) in enumerate(work):
        clock.CumulVar(manager.NodeToIndex(job)).SetMin(release)
        clock.SetCumulVarSoftUpperBound(manager.NodeToIndex(job), deadline - lengths[job], 100)
    options = pywrapcp.DefaultRoutingSearchParameters()
    options.first_solution_strategy = getattr(routing_enums_pb2.FirstSolutionStrategy, start)
    options.local_search_metaheuristic = (
        routing_enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    )
    options.time_limit.seconds = seconds
    if not (solution := model.SolveWithParameters(options)):
        return math.inf
    routes = [[] for _ in homes]
    for robot, route in enumerate(routes):
        index = model.Start(robot)
        while not model.IsEnd(index := solution.Value(model.NextVar(index))):
            route.append(manager.IndexToNode(index))
    return lateness(problem, routes)


def deliveries(names):
    def row(name):
        problem = delivery_problem(*DELIVERIES[name])
        ours = apart(deliveries_by_crewlog, problem, DELIVERY_SECONDS)
        theirs = min(
            apart(deliveries_by_ortools, problem, 2 * DELIVERY_SECONDS, start)
            for start in ("PATH_CHEAPEST_ARC", "LOCAL_CHEAPEST_COST_INSERTION")
        )
        return name, *DELIVERIES[name][:2], f"{ours:,}", f"{theirs:,}"

    header = ["Instance", "Jobs", "Robots", "crewlog, 4 s", "OR-Tools, 8 s"]
    table("Seconds late in all, on simulated deliveries", header, map(row, names or DELIVERIES))


def site(robots, tasks):
    """A KB of robots on a grid of 100 places, and tasks with drop-offs, deadlines and loads."""
    rng, processes = random.Random(0), ["tote", "cart", "pallet"]
    rows = [
        {"robot": f"r{n % robots}", "process": rng.choice(processes), "load": (load := n % 41)}
        | {"start": 60 * n, "end": 60 * n + rng.randint(30, 59)}
        | {"outcome": rng.random() > 0.05 + 0.3 * (load > 30 and n % robots % 3 == 0)}
        for n in range(max(20 * robots, 3000))
    ]
    edges = [(f"p{n}", f"p{n + 1}", 20) for n in range(100) if n % 10 < 9]
    edges += [(f"p{n}", f"p{n + 10}", 20) for n in range(90)]
    edges += [(b, a, seconds) for a, b, seconds in edges]
    work = [
        {"task": f"t{n}", "process": rng.choice(processes), "load": rng.randint(0, 40)}
        | {"place": f"p{rng.randrange(100)}", "dropoff": f"p{rng.randrange(100)}"}
        | {"deadline": rng.randint(300, 600 + 300 * tasks // robots)}
        for n in range(tasks)
    ]
    return fleet(rows, edges, [f"at(r{r}, p{rng.randrange(100)})" for r in range(robots)]), work


def speed(_):
    def rows():
        kb, tasks = site(30, 40)
        with kb:
            yield (
                "30 robots, 40 tasks",
                30,
                "",
                duration(median_seconds(lambda: kb.allocate(tasks), 51)),
            )

            def after_news():
                kb.record("r1", "tote", outcome="succeeded", load=10)
                kb.tell(f"at(r1, p{random.randrange(100)})")
                return timed(lambda: kb.allocate(tasks))[1]

            fresh = statistics.median(after_news() for _ in range(21))
            yield "The same, after a `record` and a move", 30, "", duration(fresh)
        for robots in (100, 1000):
            kb, tasks = site(robots, 10_000)
            chained = [task | {"after": f"t{n - 1}" if n else ""} for n, task in enumerate(tasks)]
            ranked = [task | {"priority": n % 1000} for n, task in enumerate(tasks)]
            with kb:
                for name, work, most in (
                    ("10,000 tasks", tasks, 10_000),
                    ("10,000 tasks in one chain", chained, 10_000),
                    ("10,000 tasks of 1,000 priorities, one each", ranked, 1),
                ):
                    plan, took = timed(lambda: kb.allocate(work, max_tasks=most, seconds=5))  # noqa: B023
                    staffed = f"{len(plan.assignments):,}"
                    yield f"{robots:,} robots, {name}", staffed, "5 s", duration(took)

    table("Speed", ["Question", "Tasks staffed", "`seconds`", "Time"], rows())


def decision(_):
    """One decision of a dispatch loop in the simulated warehouse, after a record and a move."""
    from crewlog import KnowledgeBase
    from crewlog.examples.warehouse.dispatchers import Crewlog
    from crewlog.examples.warehouse.fleet import Warehouse
    from crewlog.examples.warehouse.simulation import history, row_of
    from crewlog.planning.replay.simulation import Try

    warehouse, rng = Warehouse(robots=24, grid=(8, 5), days=42, jobs_per_day=620), random.Random(0)
    log, jobs = history(warehouse), warehouse.jobs(range(42, 44))

    def after_news(back):
        done, *waiting = (next(jobs) for _ in range(4))
        robot, now = rng.choice(warehouse.robots), waiting[-1].release
        attempt = Try(done, robot, now - 200, now, rng.random() < 0.1, context={"battery": 50})
        kb.record(**row_of(attempt))
        kb.tell(f"at({robot}, {done.dropoff})")
        return timed(lambda: kb.allocate(waiting, now=now - back))[1]

    with KnowledgeBase() as kb:
        Crewlog(warehouse, kb, log)
        kb.tell(" ".join(f"at({robot}, a1). battery({robot}, 80)." for robot in warehouse.robots))
        rows = [
            (name, f"{len(log):,}", duration(statistics.median(map(after_news, [back] * 101))))
            for name, back in (("At the latest execution", 0), ("An hour before it", 3600))
        ]
    table("25 robots and three tasks", ["`now`", "Executions", "Time"], rows)


if __name__ == "__main__":
    for part in (shops, deliveries, speed, decision):
        if sys.argv[1:2] in ([], [part.__name__]):
            part(sys.argv[2:])
