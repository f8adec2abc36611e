"""Which tasks have the first claim to robots: by priority, unless time says otherwise."""

from __future__ import annotations

import numpy as np

from .problem import Flags, Floats, Work

SLACK = 2
"""A task can wait if its deadline is this many times further off than the end of all the work."""


def yielded(work: Work, priorities: Floats) -> Floats:
    """The priorities, where a task that can wait is no higher than one that waiting makes late."""
    if priorities.min() == priorities.max() or np.isinf(work.deadlines).all():
        return priorities
    robots = work.allowed.sum(1)
    lengths = (work.roads.first + work.seconds + work.setbacks).max(
        1, where=work.allowed, initial=0
    )
    backlog = (lengths * work.sizes).sum() / np.maximum(robots, 1) + lengths.max()
    last_ends = _soonest_ends(work) + backlog
    is_pressed = (work.deadlines < last_ends) & (robots > 0)
    can_wait = (work.deadlines > SLACK * last_ends) & (work.deadlines < np.inf)
    can_wait[[first for firsts in work.after for first in firsts]] = False
    floor = priorities.min(where=is_pressed, initial=np.inf)
    return np.where(can_wait, np.minimum(priorities, floor), priorities)


def not_yet_due(work: Work) -> Flags:
    """The tasks that are released so late that a robot could first do another, and be in time."""
    if work.max_tasks > 1 or not (work.releases > 0).any():
        return np.zeros(len(work.releases), bool)
    departures = work.releases - work.roads.first.max(1, where=work.allowed, initial=0)
    return np.asarray(departures > _soonest_ends(work).min())


def _soonest_ends(work: Work) -> Floats:
    return np.asarray(work.earliest_ends.min(1, where=work.allowed, initial=np.inf))
