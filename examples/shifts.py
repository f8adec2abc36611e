"""Prints a simulated log of two weeks in a small warehouse, for the tutorial.

    python -m crewlog.examples.shifts > shifts.csv

amr1 is the surest robot but mostly fails on the ramp, and amr3 wears out in the last three days.
"""

from __future__ import annotations

import csv
import random
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta

DAYS, JOBS_A_DAY = 14, 48
CHANCES = {"amr1": 0.99, "amr2": 0.9, "amr3": 0.93, "amr4": 0.85}
SECONDS = {"picking": 120, "towing": 300}
PLACES = ["aisle"] * 5 + ["dock"] * 4 + ["ramp"]


def rows(seed: int = 0) -> Iterator[tuple[object, ...]]:
    """The header, and then each attempt."""
    rng = random.Random(seed)
    yield "robot", "process", "start", "end", "outcome", "place", "load"
    for day in range(DAYS):
        for job in range(JOBS_A_DAY):
            robot, process = rng.choice(list(CHANCES)), rng.choice(list(SECONDS))
            place, load = rng.choice(PLACES), rng.randrange(5, 40)
            chance = CHANCES[robot]
            if robot == "amr1" and place == "ramp":
                chance = 0.3
            if robot == "amr3" and day >= DAYS - 3:
                chance = 0.45
            start = datetime(2026, 3, 2, 8) + timedelta(days=day, minutes=10 * job)
            seconds = (SECONDS[process] + 4 * load) * rng.lognormvariate(0, 0.1)
            end = start + timedelta(seconds=round(seconds))
            outcome = "ok" if rng.random() < chance else "failed"
            yield robot, process, start, end, outcome, place, load


if __name__ == "__main__":
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows())
