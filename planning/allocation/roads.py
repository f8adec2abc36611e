"""The travel times that a plan needs, from the map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...errors import LimitError
from .problem import NOWHERE, Floats, Roads
from .tasks import Task

if TYPE_CHECKING:
    from ..maps.graph import Ways
    from ..maps.travel import Travel

MAX_TRIPS = 100_000_000
"""Times between two stops, which are kept for each kind of robot. 800 MB in all."""


def roads_of(
    travel: Travel | None,
    first: Floats | None,
    robots: Sequence[str],
    tasks: Sequence[Task],
    *,
    between_tasks: bool,
) -> Roads:
    """The trips from each robot to each task and, if asked for, from task to task.

    `first` has the seconds from where each robot is to each place of the map.
    """
    if travel is None or first is None:
        return Roads.none(len(tasks), len(robots))
    ends = [(task.place, task.dropoff or task.place) for task in tasks]
    places = dict.fromkeys(place for both in ends for place in both if place)
    stops: dict[str | None, int] = {place: stop for stop, place in enumerate(places)}
    numbers = np.array([travel.number(place) for place in places], np.intp)
    pickups, dropoffs = np.array([[stops.get(end, NOWHERE) for end in both] for both in ends]).T

    kinds, kind_of = _kinds(travel, robots) if between_tasks else ([], [0] * len(robots))
    if len(kinds) * len(stops) ** 2 > MAX_TRIPS:
        raise LimitError(f"kinds of robot times places squared may be at most {MAX_TRIPS:,}")
    trips = np.zeros((len(robots) + len(kinds) * len(stops), len(stops) + 1))
    trips[: len(robots), :-1] = first[:, numbers]
    offsets = len(robots) + len(stops) * np.arange(max(len(kinds), 1))
    for offset, ways in zip(offsets, kinds, strict=False):
        used = np.unique(dropoffs[dropoffs != NOWHERE])
        trips[offset + used, :-1] = ways.between(numbers[used], numbers)
    return Roads(trips, offsets[kind_of], pickups, dropoffs)


def carrying_times(travel: Travel | None, robots: Sequence[str], tasks: Sequence[Task]) -> Floats:
    """Shape (tasks, robots): the seconds from a task's place to its drop-off."""
    carried = [number for number, task in enumerate(tasks) if task.dropoff]
    if travel is None or not carried:
        return np.zeros((len(tasks), len(robots)))
    ends = sorted(
        (travel.number(tasks[n].place), travel.number(tasks[n].dropoff), n) for n in carried
    )
    kinds, kind_of = _kinds(travel, robots)
    seconds = np.zeros((len(tasks), len(kinds)))
    for kind, ways in enumerate(kinds):
        for place, dropoff, task in ends:
            seconds[task, kind] = ways.tree(place).seconds[dropoff]
    return seconds.take(kind_of, axis=1)


def _kinds(travel: Travel, robots: Sequence[str]) -> tuple[list[Ways], list[int]]:
    """The distinct views that the robots have of the map, and which each robot has."""
    kinds: dict[Ways, int] = {}
    kind_of = [kinds.setdefault(travel.ways(robot), len(kinds)) for robot in robots]
    return list(kinds), kind_of
