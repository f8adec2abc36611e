"""Whether `replay` tells the truth: on simulated fleets, where that is known, and on real logs.

    python benchmarks/replay.py [troubled | lucky | real | speed]...

docs/benchmarks/replay.md describes the fleets. The truth is the same period played in the
simulation itself, by a KB that learned the days before and is asked through `allocate`.
"""

import math
import random
import statistics
from collections import defaultdict
from io import BytesIO

import pandas as pd
from harness import DATA, chosen, duration, spread, table, timed

from crewlog import KnowledgeBase
from crewlog.examples.warehouse.dispatchers import Crewlog
from crewlog.examples.warehouse.fleet import DAY, OPENING, Warehouse
from crewlog.examples.warehouse.simulation import history, row_of
from crewlog.planning.replay.simulation import (
    Dispatcher,
    NearestIdle,
    SimulatedRobot,
    Try,
    Workplace,
    play,
)

TROUBLED, LUCKY = range(110, 150), range(200, 220)
"""The settings of `replay` were chosen on seeds below 110."""
DAYS_BEFORE, DAYS, JOBS_A_DAY = 12, 5, 100
TROUBLES = "lemon", "capacity", "glare", "spells", "wear", "heat", "hard jobs"


class Fleet(Workplace):
    """Five to nine robots on the warehouse's floor, with three of the `TROUBLES` or none."""

    def __init__(self, seed, is_troubled):
        rng = random.Random(f"fleet {seed}")
        shape = {"robots": rng.randint(5, 9), "grid": rng.choice([(4, 3), (5, 4)])}
        self.floor = Warehouse(seed, **shape, jobs_per_day=JOBS_A_DAY, busy=rng.uniform(0.3, 0.55))
        self.seed, self.names = seed, self.floor.robots[:-1]
        self.troubles = rng.sample(TROUBLES, 3) if is_troubled else []
        self.base = rng.uniform(0.02, 0.06) if is_troubled else rng.uniform(0.05, 0.2)
        self.rule = rng.choice([NearestIdle, NearestIdle, AtRandom, HeavyToFew])
        self.some = {name: rng.sample(self.names, len(self.names) // 2) for name in TROUBLES}
        self.capacities = {name: rng.uniform(22, 60) for name in self.names}
        self.paces = {name: rng.uniform(0.9, 1.15) for name in self.names}
        self.bright = rng.sample(list(self.floor.cells), len(self.floor.cells) // 3)
        self.past = defaultdict(list)
        self.risks = {}

    def trip(self, robot, job):
        return self.floor.trip(robot.place, job.place)

    def risk(self, name, job, start):
        def draw(*keys):
            return random.Random(f"{self.seed} {keys}").random()

        some, past = self.some, self.past[name]
        warmth = sum(max(one.end - max(one.start, start - 1800), 0) for one in past[-10:]) / 1800
        is_late = (start - OPENING) % DAY > self.floor.shift / 2
        risks = {
            "lemon": 0.35 * (name == some["lemon"][0]),
            "capacity": 0.6 / (1 + math.exp((self.capacities[name] - job.context["load"]) / 4)),
            "glare": 0.6 * (name in some["glare"] and job.dropoff in self.bright and is_late),
            "spells": 0.5 * (name in some["spells"][:2] and draw(name, start // 20_000) < 0.4),
            "wear": 0.4 * min(len(past) / 400, 1) ** 2 * (name in some["wear"][:2]),
            "heat": 0.6 * warmth * (name in some["heat"]),
            "hard jobs": (draw(job.task) < 0.1) * (0.9 if name in some["hard jobs"] else 0.5),
        }
        return 1 - (1 - self.base) * math.prod(1 - risks[trouble] for trouble in self.troubles)

    def attempt(self, now, job, robot, earlier):
        luck = random.Random(f"{self.seed} {job.task} {len(earlier)} {robot.name}")
        start, usual = now + self.trip(robot, job), self.floor.seconds(job)
        risk = self.risks[job.task, start] = self.risk(robot.name, job, start)
        failed = luck.random() < risk
        seconds = usual * self.paces[robot.name] * luck.lognormvariate(0, 0.15) * (1 - 0.3 * failed)
        one = Try(job, robot.name, start, start + seconds, failed, is_retried=len(earlier) < 2)
        self.past[robot.name].append(one)
        return one._replace(pause=240 * failed, expected_end=start + usual)

    def played(self, dispatcher, days, before=()):
        """The tries of some days, after the tries `before`."""
        self.past = defaultdict(list)
        for one in before:
            self.past[one.robot].append(one)
        places = {one.robot: one.job.dropoff for one in before}
        robots = [SimulatedRobot(name, places.get(name, "a1")) for name in self.names]
        return play(self, dispatcher, self.floor.jobs(days), robots)

    def totals(self, tries):
        """The figures of a replay. Failures are also given as their true expectation."""
        firsts = {one.job.task: one for one in reversed(tries)}
        return {
            "failures": sum(one.failed for one in tries),
            "expected": sum(self.risks[one.job.task, one.start] for one in tries),
            "wait": sum(one.start - one.job.release for one in firsts.values()),
            "busy": sum(one.end - one.start for one in tries),
            "on_time": -sum(not t.failed and t.end <= t.job.deadline for t in tries) / len(firsts),
        }


class AtRandom(Dispatcher):
    def __init__(self, fleet):
        self.rng = random.Random(fleet.seed)

    def assign(self, now, jobs, robots):
        idle = [robot.name for robot in robots if robot.is_idle]
        return dict(zip((job.task for job in jobs), self.rng.sample(idle, len(idle)), strict=False))


class HeavyToFew(NearestIdle):
    """Heavy loads go to half of the robots only, so the log cannot tell the load from them."""

    def assign(self, now, jobs, robots):
        few, chosen = self.site.names[::2], {}
        for job in jobs:
            free = [robot for robot in robots if robot.name not in chosen.values()]
            able = [robot for robot in free if robot.name in few or job.context["load"] < 30]
            chosen |= super().assign(now, [job], able)
        return chosen


def logged(fleet):
    """The tries before the period, and in it."""
    before = fleet.played(fleet.rule(fleet), range(DAYS_BEFORE))
    return before, fleet.played(fleet.rule(fleet), range(DAYS_BEFORE, DAYS_BEFORE + DAYS), before)


def replayed(fleet, before, period):
    with KnowledgeBase(timezone="UTC", auto_refit=False) as kb:
        aisles = (f"{one},{other},{seconds}" for one, other, seconds in fleet.floor.edges())
        kb.learn(
            BytesIO("\n".join(["from,to,cost", *aisles]).encode()), map(row_of, before + period)
        )
        return kb.replay(since=OPENING + DAYS_BEFORE * DAY - 60)


def true_savings(fleet, before, period):
    was = fleet.totals(period)
    with KnowledgeBase(timezone="UTC") as kb:
        fleet.floor.kinds = {}
        crewlog = Crewlog(fleet.floor, kb, list(map(row_of, before)))
        tries = fleet.played(crewlog, range(DAYS_BEFORE, DAYS_BEFORE + DAYS), before)
    return {name: was[name] - figure for name, figure in fleet.totals(tries).items()}


def rounded(figure):
    return f"{float(f'{figure:.3g}'):,g}"


def summary(runs):
    """For each figure, how often the interval covers the truth, and how far off the estimate is."""
    for name, label in {
        "failures": "Failures",
        "expected": "Failures, against their true expectation",
        "wait": "Wait",
        "busy": "Busy",
        "on_time": "On time",
    }.items():
        figure = name.replace("expected", "failures")
        pairs = [(getattr(replay.saved, figure), truth[name]) for replay, truth in runs]
        errors = [abs(saved.estimate - true) / max(abs(true), 1e-9) for saved, true in pairs]
        yield (
            label,
            f"{sum(saved.low <= true <= saved.high for saved, true in pairs)} of {len(pairs)}",
            f"{statistics.median(errors):.0%}",
            rounded(statistics.median(true for _, true in pairs)),
            rounded(statistics.median((saved.high - saved.low) / 2 for saved, _ in pairs)),
            f"{sum(saved.estimate for saved, _ in pairs) / sum(true for _, true in pairs):.0%}",
        )


def replay_and_truth(seed):
    fleet = Fleet(seed, is_troubled=True)
    tries = logged(fleet)
    return replayed(fleet, *tries), true_savings(fleet, *tries)


def troubled():
    header = ["Saving", "Covered", "Median error", "Median truth", "Median half-width"]
    rows = summary(spread(replay_and_truth, TROUBLED))
    table("Simulated fleets with troubles", [*header, "Estimates over truths, in all"], rows)


def replay_of_luck(seed):
    fleet = Fleet(seed, is_troubled=False)
    return replayed(fleet, *logged(fleet)), fleet.rule is NearestIdle


def lucky():
    runs = spread(replay_of_luck, LUCKY)
    savings = [replay.saved.failures for replay, _ in runs]
    waits = [one.proposed.wait / one.baseline.wait - 1 for one, is_nearest in runs if is_nearest]
    row = (
        len(savings),
        sum(saved.low > 0 for saved in savings),
        f"{statistics.fmean(saved.estimate for saved in savings):.1f}",
        f"{min(waits):+.0%} to {max(waits):+.0%}, on {len(waits)} fleets",
    )
    header = ["Fleets", "Claims", "Mean estimate", "Wait beside nearest-idle's"]
    table("Simulated fleets that fail by luck", header, [row])


def real_logs():
    production = pd.read_csv(DATA / "logs" / "Production.csv")
    production = production[production["Qty_Rejected"].str.isdigit()]
    names = {"Case ID": "case", "Resource": "robot", "Activity": "process"}
    names |= {"Start Timestamp": "start", "Complete Timestamp": "end", "Report_Type": "report_type"}
    outcomes = production["Qty_Rejected"] == "0"
    yield "Production", production[list(names)].rename(columns=names).assign(outcome=outcomes)
    yield "strands", DATA / "outcomes" / "strands.csv"


def real():
    def rows():
        for name, log in real_logs():
            with KnowledgeBase(timezone="UTC", auto_refit=False) as kb:
                kb.learn(log)
                replay = kb.replay()
            pairs = zip(replay.observed[:5], replay.baseline, strict=False)
            cells = (f"{seen:,.0f}, {played:,.0f}" for seen, played in pairs)
            yield name, *cells, f"{replay.expected_failures:.0f}"

    figures = ["Jobs", "Done", "Failures", "Wait", "Busy", "Expected failures"]
    table("Real logs: observed, baseline", ["Log", *figures], rows())


def speed():
    warehouse = Warehouse(robots=25, kinds=5, grid=(8, 5), days=21, jobs_per_day=930)
    with KnowledgeBase(timezone="UTC") as kb:
        Crewlog(warehouse, kb, history(warehouse))
        replay, seconds = timed(kb.replay)
    table("Speed", ["Robots", "Jobs", "Time"], [(25, replay.observed.jobs, duration(seconds))])


if __name__ == "__main__":
    for part in chosen(troubled, lucky, real, speed):
        part()
