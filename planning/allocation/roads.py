"""The travel times that a plan needs, from the map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...errors import LimitError
from .problem import NOWHERE, Floats, Roads
from .tasks import Task

if TYPE_CHECKING:
    from ..maps.travel import Travel

MAX_TRIPS = 100_000_000
"""Times between two stops, which are kept for each kind of robot. 800 MB in all."""


def roads_of(
    site: tuple[Travel, Floats] | None,
    robots: Sequence[str],
    tasks: Sequence[Task],
    *,
    between_tasks: bool,
) -> tuple[Roads, Floats]:
    """The trips to tasks, and by task and robot the seconds from its place to its drop-off.

    Args:
        site: The map, with the seconds from where each robot is to each of its places.
        robots: Their names.
        tasks: The work.
        between_tasks: Whether the trips from task to task are needed too.
    """
    if site is None:
        return Roads.none(len(tasks), len(robots)), np.zeros((len(tasks), len(robots)))
    (travel, first), ends = site, [(task.place, task.dropoff or task.place) for task in tasks]
    places = dict.fromkeys(place for both in ends for place in both if place)
    stops: dict[str | None, int] = {place: stop for stop, place in enumerate(places)}
    numbers = np.array([travel.number(place) for place in places], np.intp)
    pickups, dropoffs = np.array([[stops.get(end, NOWHERE) for end in both] for both in ends]).T

    # Robots that have the same view of the map are of one kind.
    views = list(map(travel.ways, robots))
    kinds = {ways: kind for kind, ways in enumerate(dict.fromkeys(views))}
    kind_of, onward = [kinds[ways] for ways in views], len(kinds) * between_tasks
    if onward * len(stops) ** 2 > MAX_TRIPS:
        raise LimitError(f"kinds of robot times places squared may be at most {MAX_TRIPS:,}")
    trips = np.zeros((len(robots) + onward * len(stops), len(stops) + 1))
    trips[: len(robots), :-1] = first[:, numbers]
    offsets = len(robots) + len(stops) * np.arange(len(kinds))
    carrying, carried = np.zeros((len(tasks), len(kinds))), np.flatnonzero(pickups != dropoffs)
    for ways, kind in kinds.items():
        for task in carried[pickups[carried].argsort()].tolist():
            tree = ways.tree(numbers.item(pickups[task]))
            carrying[task, kind] = tree.seconds[numbers[dropoffs[task]]]
        if between_tasks:
            used = np.unique(dropoffs[dropoffs != NOWHERE])
            trips[offsets[kind] + used, :-1] = ways.between(numbers[used], numbers)
    return Roads(trips, offsets[kind_of], pickups, dropoffs), carrying.take(kind_of, axis=1)
