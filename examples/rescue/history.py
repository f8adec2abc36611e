"""Earlier missions and drills. `python -m crewlog.examples.rescue.history` prints `reports.txt`."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random

from . import town
from .mission import run_mission
from .teams import Nearest

PAIRS = {
    ("ugv1", "ugv3"): 12,
    ("ugv1", "ugv2"): 7,
    ("ugv2", "ugv4"): 7,
    ("ugv3", "ugv4"): 6,
    ("ugv2", "ugv3"): 4,
}
"""How many missions each pair of ground robots went on with uav1. ugv1 never went with ugv4."""


def reports() -> Iterator[str]:
    crews = [(*pair, "uav1") for pair, missions in PAIRS.items() for _ in range(missions)]
    yield "# Simulated rescue missions, written by crewlog.examples.rescue.history."
    for number, crew in enumerate(crews, 1):
        yield f"# Mission {number}: {', '.join(crew)}"
        yield from run_mission(Nearest(), seed=-number, crew=crew).reports


def drills(rounds: int = 200) -> Iterator[dict[str, object]]:
    """A timed log in which each robot gets into a building, with and without a map."""
    dice = Random(0)
    for _ in range(rounds):
        for robot, truth in town.ROBOTS.items():
            helper = dice.choice([None, "ugv2" if robot == "uav1" else "uav1"])
            work = [(helper, "mapping")] if helper else []
            for who, process in [*work, (robot, truth.entering), (robot, "exploring")]:
                succeeded, seconds = town.attempt(who, process, helper, dice)
                row = {"robot": who, "process": process, "outcome": succeeded, "duration": seconds}
                yield row | (
                    {"mapped": "yes" if helper else "no"} if process == truth.entering else {}
                )


if __name__ == "__main__":
    print(*reports(), sep="\n")
