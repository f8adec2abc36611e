"""The truth of the simulated town and its robots. Teams know the map, but none of the chances."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import NamedTuple

FOLDER = Path(str(files(__package__)))
MAP, RULES, REPORTS = FOLDER / "town.graphml", FOLDER / "rules.pl", FOLDER / "reports.txt"

ATTEMPT_SECONDS = 60
RECOVERY_SECONDS = 60
MAPPING_SECONDS = 40
EXPLORING_SECONDS = 120


class Traits(NamedTuple):
    speed: float
    ways_in: frozenset[str]
    entering: str
    """The process by which it gets into a building."""
    fails: float
    """The chance that an attempt to get in fails."""
    map_worth: float
    """How much of another robot's chance of failure is left once this one has mapped the way in."""
    carries_on: float
    """The chance that it keeps to its task when it loses the wifi."""


_STAIRS, _AIR = frozenset({"stairs"}), frozenset({"window", "roof_hole"})
ROBOTS = {
    "ugv1": Traits(1, _STAIRS, "climbing", fails=0.5, map_worth=0.6, carries_on=0.15),
    "ugv2": Traits(1, _STAIRS, "climbing", fails=0.15, map_worth=0.5, carries_on=0.95),
    "ugv3": Traits(1, _STAIRS, "climbing", fails=0.3, map_worth=0.6, carries_on=0.6),
    "ugv4": Traits(1, _STAIRS, "climbing", fails=0.25, map_worth=0.6, carries_on=0.4),
    "uav1": Traits(3, _AIR, "flying", fails=0.1, map_worth=0.2, carries_on=0.8),
}


def attempt(robot: str, process: str, helper: str | None, dice: Random) -> tuple[bool, float]:
    """Whether a robot succeeds at getting in, mapping or exploring, and in how many seconds."""
    seconds = {"mapping": MAPPING_SECONDS, "exploring": EXPLORING_SECONDS}.get(process)
    fails = 0.02 if seconds else ROBOTS[robot].fails * (ROBOTS[helper].map_worth if helper else 1)
    succeeded = dice.random() >= fails
    seconds = seconds or ATTEMPT_SECONDS + (0 if succeeded else RECOVERY_SECONDS)
    return succeeded, round(seconds * dice.uniform(0.9, 1.1))


def drills(rounds: int = 200) -> Iterator[dict[str, object]]:
    """A timed log in which each robot gets into a building, with and without a map."""
    dice = Random(0)
    for _ in range(rounds):
        for robot, truth in ROBOTS.items():
            helper = dice.choice([None, "ugv2" if robot == "uav1" else "uav1"])
            work = [(helper, "mapping")] if helper else []
            for who, process in [*work, (robot, truth.entering), (robot, "exploring")]:
                succeeded, seconds = attempt(who, process, helper, dice)
                row = {"robot": who, "process": process, "outcome": succeeded, "duration": seconds}
                yield row | (
                    {"mapped": "yes" if helper else "no"} if process == truth.entering else {}
                )
