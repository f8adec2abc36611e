"""The scheduler against a checker and a brute-force search that share no code with it."""

import time
from itertools import combinations, permutations, product

import numpy as np
import pytest

from crewlog.planning.allocation.greedy import first_plan
from crewlog.planning.allocation.problem import Prices, Roads, Work, timetable
from crewlog.planning.allocation.solver import solve


def random_problem(rng, tasks, robots, *, coupled=True, one_way=True, max_tasks=None):
    shape, stops = (tasks, robots), 4
    sizes = rng.choice([1, 1, 1, 2], tasks) if coupled else np.ones(tasks, int)
    allowed = rng.random(shape) < 0.8
    pinned = allowed & (np.arange(robots) == rng.integers(5 * robots, size=(tasks, 1)))
    allowed = np.where((pinned.sum(1) == sizes)[:, None], pinned, allowed)
    allowed[allowed.sum(1) < sizes] = False
    links = 0.6 * coupled / tasks
    after = [[first for first in range(task) if rng.random() < links] for task in range(tasks)]
    trips = rng.uniform(0, 9, (robots + 2 * stops, stops + 1))
    trips[robots:][rng.random((2 * stops, stops + 1)) < 0.15 * one_way] = np.inf
    trips[:, -1] = 0
    pickups = rng.integers(-1, stops, tasks)
    dropoffs = np.where(pickups < 0, -1, rng.integers(stops, size=tasks))
    work = Work(
        allowed,
        pinned,
        kept=rng.random(shape) < 0.2 / robots,
        seconds=rng.uniform(1, 9, shape),
        setbacks=rng.uniform(0, 2, shape),
        sizes=sizes,
        ranks=rng.integers(rng.integers(1, 4), size=tasks),
        after=after,
        releases=rng.uniform(-10, 10, tasks),
        deadlines=np.where(rng.random(tasks) < 0.5, rng.uniform(-5, 30, tasks), np.inf),
        ready=rng.choice([0.0, 4.0], robots),
        roads=Roads(trips, robots + stops * rng.integers(2, size=robots), pickups, dropoffs),
        max_tasks=max_tasks or int(rng.choice([1, 2, 4])),
        is_early=np.zeros(tasks, bool),
    )
    bonds = {
        (task, *two): 5 * rng.random()
        for task in np.flatnonzero(sizes > 1).tolist()
        for two in combinations(range(robots), 2)
        if rng.random() < 0.5
    }
    delay, lateness, unstaffed = rng.uniform(0, [[1], [5], [50]], (3, tasks))
    makespan = 2.0 * (work.max_tasks > 1)
    return work, Prices(rng.uniform(0, 9, shape), bonds, delay, lateness, unstaffed, 0.2, makespan)


def judged(work, prices, plan):
    """What a plan leaves undone and what it costs, with its ends. None if it is unsound."""
    ends, last, place, cost = {}, dict(enumerate(work.ready)), {}, 0
    for task, crew in plan.items():
        crew = list(crew)
        if (
            len(set(crew)) != work.sizes[task]
            or not work.allowed[task, crew].all()
            or work.pinned[task, crew].sum() != work.pinned[task].sum()
            or not set(work.after[task]) <= set(ends)
            or any(sum(r in other for other in plan.values()) > work.max_tasks for r in crew)
        ):
            return None
        trips = [work.roads.trips[place.get(r, r), work.roads.pickups[task]] for r in crew]
        if np.isinf(trips).any():
            return None
        moments = [last[r] + trip for r, trip in zip(crew, trips, strict=True)]
        moments += [work.releases[task], *(ends[first] for first in work.after[task])]
        end = ends[task] = max(moments) + work.seconds[task, crew].max()
        last |= dict.fromkeys(crew, end)
        if work.roads.dropoffs[task] >= 0:
            place |= {r: work.roads.offsets[r] + work.roads.dropoffs[task] for r in crew}
        late = max(0, end + work.setbacks[task, crew].sum() - work.deadlines[task])
        cost += prices.pairs[task, crew].sum() + prices.travel * sum(trips)
        cost += prices.delay[task] * end + prices.lateness[task] * late
        cost -= prices.bonds.get((task, *sorted(crew)), 0)
    left = [task for task in range(len(work.sizes)) if task not in plan]
    cost += prices.makespan * max(ends.values(), default=0) + prices.unstaffed[left].sum()
    undone = [sum(work.ranks[left] == rank) for rank in (2, 1, 0)]
    dropped = work.kept.sum() - sum(
        work.kept[task, list(crew)].sum() for task, crew in plan.items()
    )
    return (*undone, dropped, cost), ends


def best_by_brute_force(work, prices):
    crews = [
        [(), *combinations(np.flatnonzero(able).tolist(), size)]
        for able, size in zip(work.allowed, work.sizes, strict=True)
    ]
    plans = (
        dict(order)
        for choice in product(*crews)
        for order in permutations((task, crew) for task, crew in enumerate(choice) if crew)
    )
    return min(found[0] for plan in plans if (found := judged(work, prices, plan)))


def solved(work, prices, seconds=10):
    return solve(work, prices, time.monotonic() + 200, seconds)


@pytest.mark.parametrize("seed", range(4))
def test_small_cases_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        work, prices = random_problem(rng, rng.integers(1, 5), rng.integers(1, 4), coupled=seed % 2)
        plan, optimal = solved(work, prices)
        merit, ends = judged(work, prices, plan)
        assert optimal
        assert merit == pytest.approx(best_by_brute_force(work, prices), abs=0.02)
        assert {slot.task: slot.end for slot in timetable(work, plan)} == pytest.approx(ends)


def test_annealing_alone_finds_the_best_of_small_cases():
    from crewlog.planning.allocation.annealing import annealed

    rng = np.random.default_rng(4)
    for number in range(12):
        work, prices = random_problem(rng, 4, 3, coupled=number % 2, one_way=False, max_tasks=4)
        if plan := first_plan(work, prices):
            merit, _ = judged(work, prices, annealed(work, prices, plan, np.inf, 10))
            assert merit == pytest.approx(best_by_brute_force(work, prices))


def test_larger_plans_are_sound_repeatable_and_no_worse_than_the_first():
    rng = np.random.default_rng(5)
    for number in range(10):
        work, prices = random_problem(rng, 25, rng.integers(3, 12), coupled=number % 2)
        plan, _ = solved(work, prices, 0.5)
        assert judged(work, prices, plan)[0] <= judged(work, prices, first_plan(work, prices))[0]
        assert list(plan.items()) == list(solved(work, prices, 0.5)[0].items())


def test_the_first_plan_is_sound_and_staffs_all_that_can_be_of_lone_tasks():
    rng = np.random.default_rng(6)
    for _ in range(100):
        work, prices = random_problem(rng, rng.integers(1, 30), rng.integers(1, 8))
        assert judged(work, prices, first_plan(work, prices))
        work, prices = random_problem(rng, 12, 8, coupled=False, max_tasks=1)
        work.allowed[:] &= work.pinned | (rng.random(work.allowed.shape) < 0.3)
        first, best = first_plan(work, prices), solved(work, prices)[0]
        assert judged(work, prices, first)[0][:3] == judged(work, prices, best)[0][:3]


def test_with_no_time_a_long_chain_still_gets_a_full_plan():
    rng = np.random.default_rng(7)
    work, prices = random_problem(rng, 300, 10, coupled=False, one_way=False, max_tasks=300)
    work.after[1:] = [[task] for task in range(299)]
    plan, optimal = solve(work, prices, time.monotonic(), 0)
    assert (len(plan), optimal) == (300, False)
    assert judged(work, prices, plan)
