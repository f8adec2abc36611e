"""Failures and punctuality in the simulated warehouse, beside two bandits.

    python benchmarks/closed_loop.py [FLEET [SEED]...]

Every dispatcher starts from the same log, meets the same jobs and luck, and hears each outcome.
"""

import math
import sys
from itertools import product

import numpy as np
from harness import spread, table
from vowpalwabbit import Workspace

from crewlog import KnowledgeBase
from crewlog.examples.warehouse.dispatchers import Crewlog, Matching
from crewlog.examples.warehouse.fleet import Warehouse
from crewlog.examples.warehouse.simulation import Floor, history, play, row_of
from crewlog.planning.replay.simulation import NearestIdle

FLEETS = {  # The warehouse, and the days to play.
    "messy": ({}, 7),
    "steady": ({"messy": False}, 7),
    "small": ({"robots": 6, "kinds": 2, "grid": (4, 3), "days": 14, "jobs_per_day": 150}, 7),
    "large": ({"robots": 30, "kinds": 5, "grid": (8, 5), "days": 21, "jobs_per_day": 600}, 3),
}
SEEDS = (1, 2, 3)
FADING, RATES = 0.98, (0.02, 0.1, 0.5)


class Bandit(Matching):
    def finished(self, attempt):
        self.learn(row_of(attempt))


class Thompson(Bandit):
    """Draws each robot's chance at each process from counts that fade with each of its attempts."""

    def __init__(self, warehouse, log, *, waits):
        super().__init__(warehouse, waits=waits)
        self.counts, self.rng = {}, np.random.default_rng(0)
        for row in log:
            self.learn(row)

    def chances(self, now, jobs, robots):
        counts = [[self.counts.get((r, job.process), (0, 0)) for r in robots] for job in jobs]
        return self.rng.beta(*np.moveaxis(counts, -1, 0) + 1)

    def learn(self, row):
        pair, won = (row["robot"], row["process"]), row["outcome"] == "succeeded"
        wins, losses = self.counts.get(pair, (0, 0))
        self.counts[pair] = FADING * wins + won, FADING * losses + (not won)


class Wabbit(Bandit):
    """Vowpal Wabbit's contextual bandit, with each column crossed with the robot and its kind.

    Its predicted cost, 1 for a failure, is the chance of failing that the matching goes by.
    """

    def __init__(self, warehouse, log, *, waits, rate):
        super().__init__(warehouse, waits=waits)
        self.model = Workspace(f"--cb_adf --cb_type mtr -q ja -l {rate} --quiet")
        for row in log:
            self.learn(row)

    def chances(self, now, jobs, robots):
        actions = list(map(self._action, robots))
        costs = [
            self.model.predict([self._shared(job._asdict() | job.context), *actions])
            for job in jobs
        ]
        return 1 - np.array(costs)

    def learn(self, row):
        label = f"0:{int(row['outcome'] == 'failed')}:1"
        self.model.learn([self._shared(row), f"{label} {self._action(row['robot'])}"])

    def _shared(self, job):
        words = " ".join(f"{key}={job[key]}" for key in ("process", "place", "dropoff", "customer"))
        return f"shared |j {words} load:{job['load'] / 40} band={job['load'] // 10}"

    def _action(self, robot):
        return f"|a {robot} {self.warehouse.kinds[robot]}"


def played(fleet, seed):
    """Each dispatcher's failures, and its share of jobs on time."""
    shape, days = FLEETS[fleet]
    warehouse = Warehouse(seed, **shape)
    log = history(warehouse)
    with KnowledgeBase() as kb:
        dispatchers = {"Nearest idle robot": NearestIdle(Floor(warehouse))}
        for how, waits in (("", False), (", waiting", True)):
            dispatchers[f"Fading Thompson sampling{how}"] = Thompson(warehouse, log, waits=waits)
            for rate in RATES:
                wabbit = Wabbit(warehouse, log, waits=waits, rate=rate)
                dispatchers[f"Vowpal Wabbit{how}, at rate {rate}"] = wabbit
            dispatchers[f"Told the true chances{how}"] = Matching(warehouse, waits=waits)
        dispatchers["crewlog"] = Crewlog(warehouse, kb, log)
        weeks = {name: play(warehouse, one, days) for name, one in dispatchers.items()}
    return {name: (week.failures, week.on_time / week.jobs) for name, week in weeks.items()}


def cells(runs):
    """By dispatcher, the mean failures, the avoidable ones, and the jobs on time."""
    means = {name: tuple(np.mean([run[name] for run in runs], 0)) for name in runs[0]}
    for name in ("Vowpal Wabbit", "Vowpal Wabbit, waiting"):
        means[f"{name}, at its best rate"] = min(means[f"{name}, at rate {r}"] for r in RATES)
    floor, _ = means["Told the true chances, waiting"]
    return {
        name: f"{failures:.0f}, {math.floor(failures - floor + 0.5)}, {on_time:.1%}"
        for name, (failures, on_time) in means.items()
    }


def compare(fleets, seeds):
    runs = iter(spread(played, *zip(*product(fleets, seeds), strict=True)))
    columns = [cells([next(runs) for _ in seeds]) for _ in fleets]
    rows = ((name, *(column[name] for column in columns)) for name in columns[0])
    title = f"Failures, avoidable ones and jobs on time, on seeds {', '.join(map(str, seeds))}"
    table(title, ["Dispatcher", *map(str.capitalize, fleets)], rows)


if __name__ == "__main__":
    compare(sys.argv[1:2] or list(FLEETS), [int(seed) for seed in sys.argv[2:]] or SEEDS)
