"""Which tasks have the first claim to robots, and what a plan is charged for."""

from __future__ import annotations

import numpy as np

from .problem import Flags, Floats, Prices, Work, first_costs

LATENESS_WEIGHT = 10
"""A second past a deadline counts as this many of any other."""
SIDE_WEIGHT = 0.2
"""In a plan of several tasks a robot, how much the tasks' mean end and the robots' busy time count
beside the makespan."""
AGE_WEIGHT = 0.1
"""What each second that a task has waited adds to its claim to be staffed now."""
MUCH_BETTER = 0.3
"""A task may be left to wait for a robot whose chance is higher by this much."""
SLACK = 2
"""A task can wait if its deadline is this many times further off than the end of all the work."""
LEAST_CHANCE = 0.01


def rank_tasks(work: Work, priorities: Floats) -> Floats:
    """Fill in `ranks` and `is_early`, and give the priorities as far as time lets them count.

    A task that can wait is no higher than one that waiting makes late. One is early if it is
    released so late that a robot could first do another, and be in time.
    """
    soonest = work.earliest_ends.min(1, where=work.allowed, initial=np.inf)
    if priorities.min() < priorities.max():
        robots = work.allowed.sum(1)
        lengths = (work.roads.first + work.seconds).max(1, where=work.allowed, initial=0)
        last_ends = soonest + (lengths * work.sizes).sum() / np.maximum(robots, 1) + lengths.max()
        can_wait = (work.deadlines > SLACK * last_ends) & (work.deadlines < np.inf)
        can_wait[[first for firsts in work.after for first in firsts]] = False
        floor = priorities.min(where=(work.deadlines < last_ends) & (robots > 0), initial=np.inf)
        priorities = np.where(can_wait, np.minimum(priorities, floor), priorities)
    if work.max_tasks == 1 and (work.releases > 0).any():
        departures = work.releases - work.roads.first.max(1, where=work.allowed, initial=0)
        work.is_early[:] = departures > soonest.min()
    claims = list(zip(priorities.tolist(), np.ravel(work.pinned.any(1)).tolist(), strict=True))
    rank = {claim: rank for rank, claim in enumerate(sorted(set(claims)), 1)}
    work.ranks[:] = np.where(work.is_early, 0, [rank[claim] for claim in claims])
    return priorities


def expected_failures(chances: Floats) -> Floats:
    """How often a robot is expected to fail, if it tries until it succeeds.

    >>> expected_failures(np.array([0.5, 0.8])).tolist()
    [1.0, 0.25]
    """
    failures = np.maximum(chances, LEAST_CHANCE)
    np.reciprocal(failures, out=failures)
    failures -= 1
    return failures


def priority_weights(priorities: Floats) -> Floats:
    """Each priority counts ten times the one below it, or less so as to stay within 100 in all.

    >>> priority_weights(np.array([3, 1, 1])).tolist()
    [10.0, 1.0, 1.0]
    """
    if priorities.min() == priorities.max():
        return np.ones(len(priorities))
    _, levels = np.unique(priorities, return_inverse=True)
    return np.asarray(10.0 ** (levels * 2 / max(levels.max(initial=0), 2)))


def in_seconds(work: Work, weights: Floats, risks: Floats) -> Prices:
    """Prices in expected seconds, times each task's weight.

    With one task a robot, each task is charged its time to finish. With several, the plan's
    makespan is charged for each robot that could be at work. Both add risks and lateness.

    Args:
        work: The tasks and robots.
        weights: How much each task counts, from 1 up.
        risks: Shape (tasks, robots): the expected cost of each pair's failures.
    """
    tasks, team = max(work.allowed.any(1).sum(), 1), max(work.allowed.any(0).sum(), 1)
    pairs, at_work = weights[:, None] * risks, min(tasks, team)
    if work.max_tasks == 1:
        delay, lateness, travel, makespan = weights, LATENESS_WEIGHT * weights, 0.0, 0.0
    else:
        pairs += SIDE_WEIGHT * work.seconds
        delay = SIDE_WEIGHT * weights * at_work / tasks
        lateness, travel, makespan = LATENESS_WEIGHT * at_work * weights, SIDE_WEIGHT, at_work
    prices = Prices(pairs, {}, delay, lateness, np.zeros(len(weights)), travel, float(makespan))

    # A task that is left out is expected to start a round later, on a robot that suits it.
    later = work.typical_seconds * work.max_tasks + work.ready.mean(where=work.allowed.any(0))
    unstaffed = _cost_if_started(work, prices, np.full(len(weights), later), work.allowed)
    unstaffed += AGE_WEIGHT * weights * np.maximum(-work.releases, 0)
    # Of two like tasks, the older gets the earlier turn and is the one to be staffed.
    nudge = 1e-3 * delay * _seniority(work)
    delays = work.ready, work.releases, work.roads.trips, work.seconds
    latest = later + sum(table.max(initial=0, where=table < np.inf) for table in delays)
    unstaffed += nudge * 2 * latest
    return prices._replace(delay=delay + nudge, unstaffed=unstaffed)


def in_scores(work: Work, values: Floats) -> Prices:
    """Prices by which the best plan has the greatest sum of values: a task's is its crew's mean."""
    pairs, nothing = -values / work.sizes[:, None], np.zeros(len(values))
    return Prices(pairs, {}, nothing, nothing, 1e-8 * _seniority(work), 0, 0)


def not_worth_sending(work: Work, prices: Prices, chances: Floats) -> Flags:
    """The pairs that cost more than it does to wait for a much better robot to have room.

    The wait is taken at its longest: all the other tasks go to the better robots first.
    """
    best = chances.max(1, where=work.allowed, initial=0, keepdims=True)
    poor = work.allowed & (chances <= best - MUCH_BETTER) & ~work.pinned & ~work.kept
    if not poor.any():
        return np.zeros_like(work.allowed)
    better = work.allowed & (chances > best - MUCH_BETTER)
    crews = better.sum(1) // work.sizes
    rounds = (work.allowed.any(1).sum() - 1) / np.maximum(crews, 1)
    starts = better @ work.ready / np.maximum(better.sum(1), 1) + rounds * work.typical_seconds
    waiting = _cost_if_started(work, prices, starts, better) / work.sizes
    return np.asarray(poor & (crews > 0)[:, None] & (first_costs(work, prices) > waiting[:, None]))


def _cost_if_started(work: Work, prices: Prices, departures: Floats, among: Flags) -> Floats:
    """What each task would cost if its best robot set out at some time, from a typical distance."""
    trips = work.roads.first.sum(1, where=among) / np.maximum(among.sum(1), 1)
    seconds = prices.delay[:, None] * work.seconds
    seconds += prices.pairs
    seconds[~among] = np.inf
    best = np.arange(len(seconds)), seconds.argmin(1)
    ends = np.maximum(departures + trips, work.releases) + work.seconds[best]
    late = np.maximum(ends + work.setbacks[best] - work.deadlines, 0)
    crew = work.sizes * (prices.pairs[best] + prices.travel * trips)
    return np.asarray((crew + prices.delay * ends + prices.lateness * late) * among.any(1))


def _seniority(work: Work) -> Floats:
    """From 1 for the task with the earliest release, or the first of those, down to 0."""
    turns = work.releases.argsort(kind="stable").argsort()
    return np.asarray(1 - turns / max(len(turns) - 1, 1))
