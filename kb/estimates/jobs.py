"""The chances of several attempts at one job, which depend on one another through its class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...chances.groups import Floats
from ...records.executions import Value
from ..storage.world import World
from .team_estimates import NO_CONTEXT, Context, TeamEstimates


class Attempt(NamedTuple):
    robot: str
    process: str
    context: Context = NO_CONTEXT
    """As `asked_context` gives it."""
    time: float | None = None


class JobChances(NamedTuple):
    """Given the job's class, its attempts are independent."""

    weights: Floats
    """The probability of each class, given the job's outcomes so far."""
    chances: Floats
    """Shape (classes, attempts)."""


def job_chances(world: World, case: Value | None, attempts: Sequence[Attempt]) -> JobChances:
    """The classes of one job. A case that is None, or has no outcomes yet, is a fresh job.

    There is one class if the log shows no failures that stick to a job. Keys of context explain
    part of a job's difficulty, so the classes are those for the keys that all the attempts give.
    """
    estimates = TeamEstimates.of(world)
    if not attempts:
        return JobChances(np.ones(1), np.zeros((1, 0)))
    indices = np.array([estimates.robot_index(one.robot) for one in attempts])
    fresh = np.empty(len(attempts))
    for time in {one.time for one in attempts}:
        own = [at for at, one in enumerate(attempts) if one.time == time]
        columns = np.array([estimates.column(attempts[at].process) for at in own])
        steps = estimates.all_steps(columns, [attempts[at].context for at in own], time)
        fresh[own] = steps.in_form[np.arange(len(own)), indices[own]]
    common = set.intersection(*(set(one.context) for one in attempts))
    times = [one.time for one in attempts if one.time is not None]
    time = min(times) if len(times) == len(attempts) else None
    classes, weights = estimates.job(case, common, time)
    return JobChances(weights, classes.chances(fresh, indices).T)
