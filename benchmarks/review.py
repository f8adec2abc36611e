"""How often a review finds what is not there, how often it finds what is, and how long it takes.

    python benchmarks/review.py [steady | troubles | planted | real | speed] [COUNT]

The first three use COUNT simulated fleets of each kind, and `speed` COUNT executions.
`real` checks the findings on public logs against the files, which it reads with pandas.
"""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
from harness import DATA, duration, median_seconds, spread, table, timed

from crewlog import KnowledgeBase
from crewlog.examples.warehouse.fleet import DAY, HEAVY, OPENING, Warehouse
from crewlog.examples.warehouse.simulation import history

FIRST_SEED = 2000
"""The thresholds were chosen on lower seeds."""


def findings_of(count, make, *arguments):
    """Those of some fleets, whose rows `make` gives for a seed."""
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return spread(partial(_findings, make, arguments), seeds)


def _findings(make, arguments, seed):
    with KnowledgeBase(auto_refit=False, timezone="UTC") as kb:
        kb.learn(pd.DataFrame(make(seed, *arguments)))
        return kb.review().findings


def warehouse(seed, **how):
    return history(Warehouse(seed, **how))


def fleet(seed, robots=12, per_day=150, days=42, keys=4, burst=0.0, retry=0.0):
    """Rows of a fleet in which nothing changes, and context that bears on nothing.

    Robots differ in skill, speed and share of the work. After a failure, a robot fails again with
    the chance `burst`, and stays in the same context with the chance `retry`.
    """
    rng, last = random.Random(seed), {}
    names, processes = [f"r{n}" for n in range(robots)], ["lift", "carry", "scan", "dock"]
    shares = [rng.lognormvariate(0, 0.5) for _ in names]
    risks = {(r, p): min(rng.lognormvariate(-2.8, 0.5), 0.25) for r in names for p in processes}
    paces = {pair: rng.uniform(3, 6) for pair in risks}
    for number, robot in enumerate(rng.choices(names, shares, k=per_day * days)):
        context = {"process": rng.choice(processes)}
        for key in range(keys):
            context[f"k{key}"] = f"v{rng.randrange(3 + 4 * key)}" if key % 2 else rng.random()
        has_failed, earlier = last.get(robot, (False, None))
        if has_failed and rng.random() < retry:
            context = earlier
        pair = robot, context["process"]
        fails = rng.random() < (burst if has_failed and burst else risks[pair])
        last[robot] = fails, context
        yield context | {
            "robot": robot,
            "start": OPENING + number * DAY // per_day,
            "seconds": rng.lognormvariate(paces[pair], 0.5),
            "outcome": "failed" if fails else "ok",
        }


STEADY = {
    "The warehouse, with no troubles": partial(warehouse, messy=False),
    "3 robots, 20 executions a day": partial(fleet, robots=3, per_day=20),
    "60 robots": partial(fleet, robots=60),
    "20 keys of context": partial(fleet, keys=20, per_day=75),
    "Half of failures are followed by another": partial(fleet, burst=0.5),
    "7 in 10 are, on a retry in the same context": partial(fleet, burst=0.7, retry=1),
}


def steady(count=40):
    alarms = []

    def row(name, make):
        reviews = findings_of(count, make)
        kinds = Counter(finding.kind for findings in reviews for finding in findings)
        alarms.append(sum(map(bool, reviews)))
        listed = ", ".join(f"{n} {kind}" for kind, n in kinds.items()) or "-"
        return name, f"{alarms[-1]} of {count}", listed

    header = ["Simulated fleet", "Reviews with a finding", "Findings"]
    table("False findings", header, (row(*each) for each in STEADY.items()))
    print(f"\nThat is {sum(alarms)} of {count * len(STEADY)} reviews.")


def troubles(count=30):
    found, exact, others = Counter(), Counter(), 0
    for seed, findings in enumerate(findings_of(count, warehouse), FIRST_SEED):
        truth = Warehouse(seed)
        heavy = [robot for robot in truth.weak_with_loads if robot != truth.robots[-1]]
        for name, kind, robots, key, wanted in (
            ("Wear, two days old", "worse", [truth.worn], None, truth.worn_at),
            ("A repair, a week old", "better", [truth.repaired], None, truth.repaired_at),
            ("The ramp", "context", truth.weak_on_ramp, "dropoff", truth.ramp),
            ("Heavy loads", "context", heavy, "load", {"min": HEAVY}),
        ):
            matches = [
                of
                for of in findings
                if (of.kind, next(iter(of.context), None)) == (kind, key)
                and set(of.robots) <= set(robots)
            ]
            found[name] += bool(matches)
            exact[name] += any(
                of.robots == robots
                and (of.context[key] == wanted if key else abs(of.since - wanted) < DAY)
                for of in matches
            )
            findings = [of for of in findings if of not in matches]
        others += bool(findings)
    rows = [(name, found[name], exact[name]) for name in found]
    rows.append(("Any other finding", others, "-"))
    header = ["Trouble", "Found", "With exactly its robots and values, or its date within a day"]
    table(f"Troubles in {count} simulated warehouses", header, rows)


def planted_fleet(seed, name):
    """Ten robots, a job every ten minutes for eight weeks, and 3% of failures but for a trouble."""
    rng, last = random.Random(seed), {}
    for number in range(8 * 7 * 144):
        robot, process = rng.randrange(10), rng.choice(["lift", "carry", "scan"])
        place, load, day = rng.randrange(12), rng.randint(1, 40), number / 144
        job = SimpleNamespace(robot=robot, process=process, place=place, load=load, day=day)
        job.previous, last[robot] = last.get(robot), process
        risk, slowdown = PLANTED[name][0](job) or (0.03, 1)
        yield {
            "robot": f"r{robot}",
            "process": process,
            "place": f"p{place}",
            "load": load,
            "start": OPENING - OPENING % DAY + 600 * number,
            "seconds": slowdown * rng.lognormvariate(5, 0.3),
            "outcome": "failed" if rng.random() < risk else "ok",
        }


PLANTED = {  # What gives a job its risk and its slowdown, and the robots and keys to be named.
    "One robot fails 30%": (lambda j: j.robot == 0 and (0.3, 1), 1, []),
    "One robot fails 12%": (lambda j: j.robot == 0 and (0.12, 1), 1, []),
    "One robot wears from 3% to 30%": (lambda j: j.robot == 0 and (0.03 + j.day / 207, 1), 1, []),
    "All fail 30% from 11:00 to 13:00": (
        lambda j: 11 <= j.day % 1 * 24 < 13 and (0.3, 1),
        10,
        ["hour"],
    ),
    "Half fail at one process just after another": (
        lambda j: (j.previous, j.process) == ("scan", "lift") and (0.5, 1),
        10,
        ["previous_process"],
    ),
    "Half fail at two places with a load over 25": (
        lambda j: j.place < 2 and j.load > 25 and (0.5, 1),
        10,
        ["place", "load"],
    ),
    "Four robots fail half the time at three places, from day 47": (
        lambda j: j.robot < 4 and j.place < 3 and j.day > 47 and (0.5, 1),
        4,
        ["place"],
    ),
    "Trips to one place take 40% longer, from day 47": (
        lambda j: j.place == 0 and j.day > 47 and (0.03, 1.4),
        10,
        ["place"],
    ),
}


def planted(count=10):
    def row(name, _, robots, keys):
        reviews = findings_of(count, planted_fleet, name)
        said = [[(len(of.robots), list(of.context)) for of in findings] for findings in reviews]
        return name, sum(map(bool, said)), said.count([(robots, keys)])

    header = ["Trouble", "Has a finding", "Just one, with its keys and its number of robots"]
    table(f"One trouble in {count} fleets", header, (row(n, *of) for n, of in PLANTED.items()))


def real():
    names = "strands", "frc2017", "frc2024", "graspa", "mapf", "Production"
    rows = spread(_checked, names)
    header = ["Log", "Findings", "Counts that agree with the file", "The most costly"]
    table("Real logs", header, rows)


def _checked(name):
    """Each finding's executions and failures, counted again from the file."""
    is_shop = name == "Production"
    path = DATA / ("logs" if is_shop else "outcomes") / f"{name}.csv"
    with KnowledgeBase(auto_refit=False, timezone="UTC") as kb:
        kb.learn(path, **({"failed_if": "Qty_Rejected"} if is_shop else {}))
        review = kb.review()
    log = pd.read_csv(path).rename(columns=str.lower)
    if is_shop:
        log = log[log.qty_rejected.str.isdigit()]
        start = pd.to_datetime(log["start timestamp"]) - pd.Timestamp(0)
        log = log.assign(robot=log.resource, process=log.activity, start=start.dt.total_seconds())
        log["outcome"] = log.qty_rejected == "0"
    if name == "frc2024":
        start = pd.to_datetime(log.start) - pd.Timestamp(0, tz="UTC")
        log = log.assign(start=start.dt.total_seconds(), outcome=log.outcome == "success")
    if "start" in log:
        log = log.sort_values("start", kind="stable")
        log["previous_process"] = log.groupby("robot").process.shift()
        log["hour"] = log.get("hour", log.start % DAY // 3600)
    agreeing = 0
    for finding in review.findings:
        rows = log[log.robot.isin(finding.robots)]
        rows = rows[rows.process == finding.process] if finding.process else rows
        for key, values in finding.context.items():
            if isinstance(values, list):
                rows = rows[rows[key].isin(values)]
            else:
                rows = rows[rows[key].between(values.get("min", -1e99), values.get("max", 1e99))]
        if review.since is not None:
            is_change = finding.since and finding.kind in ("worse", "better", "slower")
            since = finding.since if is_change else max(review.since, finding.since or 0)
            since = review.since if finding.kind == "idle" else since
            rows = rows[(since <= rows.start) & (rows.start < (finding.until or review.until))]
        counts = finding.these.executions, finding.these.failed
        agreeing += counts == (len(rows), (rows.outcome == 0).sum())
    kinds = Counter(finding.kind for finding in review.findings)
    listed = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "-"
    first = next((f"{of.headline}: {of.detail}" for of in review.findings), "-")
    return name, listed, f"{agreeing} of {kinds.total()}", first


def speed(count=200_000):
    truth = Warehouse(FIRST_SEED, robots=60, kinds=5, jobs_per_day=count // 47)
    with tempfile.TemporaryDirectory() as folder:
        path, page = Path(folder) / "fleet.db", Path(folder) / "fleet.html"
        with KnowledgeBase(path, auto_refit=False) as kb:
            kb.learn(pd.DataFrame(history(truth)))
            kb.learn()
            size, findings = kb.info().executions, len(kb.review().findings)
            warm = [median_seconds(call, 3) for call in (kb.review, kb.report)]
        cold = []
        for command in (["review", path], ["report", path, "-o", page]):
            whole = [sys.executable, "-m", "crewlog", *command]
            run = partial(subprocess.run, whole, check=True, capture_output=True)
            cold.append(sorted(timed(run)[1] for _ in range(3))[1])
        megabytes = page.stat().st_size / 1e6
    title = f"{size:,} executions by 60 robots: {findings} findings, a page of {megabytes:.2f} MB"
    rows = zip(["`review`", "`report`"], map(duration, warm), map(duration, cold), strict=True)
    table(title, ["", "In Python", "The command, from start to end"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (steady, troubles, planted, real, speed)}
    for name in sys.argv[1:2] or PARTS:
        PARTS[name](*map(int, sys.argv[2:]))
