"""The truth of the simulated town and its robots. Teams know the map, but none of the chances."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import NamedTuple

import networkx as nx

FOLDER = Path(str(files(__package__)))
MAP, RULES, REPORTS = FOLDER / "town.graphml", FOLDER / "rules.pl", FOLDER / "reports.txt"

BASE = "base0"
BUILDINGS = tuple(f"building{letter}" for letter in "ABCDEFGHI")

ATTEMPT_SECONDS = 60
RECOVERY_SECONDS = 60
MAPPING_SECONDS = 40
EXPLORING_SECONDS = 120
SERVICE_SECONDS = 240
"""At the base, before a robot that turned back is heard from again."""

SILENCE_CHANCE = 0.25
"""That contact with a robot is lost on its way to a building."""
STIMULI = {"wifi connection lost": 0.7, "battery low": 0.15, "motor failure": 0.15}
"""What caused it."""
STOIC_CHANCE = 0.1
"""That a robot carries on in spite of a low battery or a failing motor."""


class Robot(NamedTuple):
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
    "ugv1": Robot(1, _STAIRS, "climbing", fails=0.5, map_worth=0.6, carries_on=0.15),
    "ugv2": Robot(1, _STAIRS, "climbing", fails=0.15, map_worth=0.5, carries_on=0.95),
    "ugv3": Robot(1, _STAIRS, "climbing", fails=0.3, map_worth=0.6, carries_on=0.6),
    "ugv4": Robot(1, _STAIRS, "climbing", fails=0.25, map_worth=0.6, carries_on=0.4),
    "uav1": Robot(3, _AIR, "flying", fails=0.1, map_worth=0.2, carries_on=0.8),
}


@cache
def _town() -> nx.Graph[str]:
    town: nx.Graph[str] = nx.read_graphml(MAP)
    return town


def square_of(place: str) -> str:
    """The open ground outside a building. Any other place is its own."""
    return next(iter(_town()[place])) if place in BUILDINGS else place


def way_in(robot: str, building: str) -> str | None:
    """The stairs, window or roof hole by which a robot gets in, if it can."""
    ways = _town()[building][square_of(building)]["access"].split(" | ")
    return next((way for way in ways if way in ROBOTS[robot].ways_in), None)


@cache
def travel_seconds(robot: str, origin: str, place: str) -> float:
    metres: float = nx.dijkstra_path_length(_town(), origin, place)
    return metres / ROBOTS[robot].speed


def attempt(robot: str, process: str, helper: str | None, dice: Random) -> tuple[bool, float]:
    """Whether a robot succeeds at getting in, mapping or exploring, and in how many seconds."""
    seconds = {"mapping": MAPPING_SECONDS, "exploring": EXPLORING_SECONDS}.get(process)
    fails = 0.02 if seconds else ROBOTS[robot].fails * (ROBOTS[helper].map_worth if helper else 1)
    succeeded = dice.random() >= fails
    seconds = seconds or ATTEMPT_SECONDS + (0 if succeeded else RECOVERY_SECONDS)
    return succeeded, round(seconds * dice.uniform(0.9, 1.1))
