"""The scan on its own, against exhaustive search and against chance."""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binom

from crewlog.records.executions import ContextColumn
from crewlog.review.axes import Axis, axes_of
from crewlog.review.clusters import clusters
from crewlog.review.history import WorkHistory
from crewlog.review.scan import best_bins, best_units, sharpened
from crewlog.review.search import Search
from crewlog.review.statistics import Baseline, Bursts, contrast, log_subsets
from crewlog.review.subjects import Subject


def tallies(rates, size=200, seed=0):
    failures = np.random.default_rng(seed).binomial(size, rates)
    return np.array([np.full(len(rates), size), failures, np.full(len(rates), failures.mean())])


def subsets(count):
    return (list(of) for size in range(1, count + 1) for of in combinations(range(count), size))


def executions(risk, seed, size=4000):
    """Six robots, with the keys a and b from 0 to 1, and c and d from 0 to 3."""
    rng = np.random.default_rng(seed)
    keys = dict(
        zip("abcd", [*rng.random((2, size)), *rng.integers(4, size=(2, size))], strict=True)
    )
    robot, rows = rng.integers(6, size=size), np.arange(size)
    outcome = np.where(rng.random(size) < risk(robot=robot, **keys), -1, 1)
    context = {key: ContextColumn.of_numbers(of.astype(float)) for key, of in keys.items()}
    times, names = rows.astype(float), [f"r{number}" for number in range(6)]
    return WorkHistory(
        names, ["lift"], rows, robot, rows * 0, times, times * np.nan, outcome, context
    )


def subjects(history):
    failed = history.failed.astype(float)
    axes = axes_of(history, failed, 3000)
    search = Search(history, Baseline(failed, history.robot), axes)
    return clusters(search, 3000)


def test_the_contrast_is_the_binomial_likelihood_ratio():
    apart = binom.logpmf(12, 40, 12 / 40) + binom.logpmf(9, 160, 9 / 160)
    pooled = binom.logpmf(12, 40, 21 / 200) + binom.logpmf(9, 160, 21 / 200)
    whole = np.array([200, 21, 21.0])
    assert contrast(np.array([40, 12, 4.2]), whole) == pytest.approx(apart - pooled)
    assert contrast(np.array([160, 9, 16.8]), whole) == pytest.approx(pooled - apart)


@pytest.mark.parametrize("seed", range(10))
def test_the_best_values_and_the_best_robots_are_those_of_an_exhaustive_search(seed):
    table = tallies(np.random.default_rng(seed).choice([0.05, 0.05, 0.3], 7), seed=seed)
    whole, penalties = table.sum(axis=1), log_subsets(7, 7)
    best = max(contrast(table[:, of].sum(1), whole) - penalties[len(of) - 1] for of in subsets(7))
    padded = np.pad(table, ((0, 0), (0, 1)))[:, None]
    scores, *_ = best_bins(Axis("place", np.zeros(0, int), 8, choices=7), padded, 1)
    assert scores[0] == pytest.approx(best)

    wholes, penalties = table + tallies([0.05] * 7, 800, seed), [*penalties[:-1], 0]
    table[2], wholes[2] = wholes[1] / 5, wholes[1]
    scores = (
        contrast(table[:, of].sum(1), wholes[:, of].sum(1)) - penalties[len(of) - 1]
        for of in subsets(7)
    )
    assert best_units(table, wholes, 1)[0] == pytest.approx(max(scores), abs=0.5)


def test_a_range_is_sharpened_to_the_numbers_at_which_failures_begin_and_end():
    numbers = np.arange(100.0)
    own = np.array([np.ones(100), (numbers >= 37) & (numbers <= 52), np.full(100, 0.16)])
    labels, bins = np.arange(100) // 10, np.arange(10)
    ends = partial(sharpened, numbers, labels, own, own.sum(axis=1))
    assert ends((bins >= 3) & (bins < 6)) == ends(bins == 4) == (37, 52)
    assert ends(bins >= 3) == (37, math.inf)


@pytest.mark.parametrize("seed", range(3))
def test_three_conditions_are_found_together(seed):
    def risk(a, b, c, **_):
        return 0.04 + 0.7 * ((a > 0.6) & (b < 0.5) & (c == 1))

    (subject,) = subjects(executions(risk, seed))
    near = {"a": {"min": pytest.approx(0.6, abs=0.03)}, "b": {"max": pytest.approx(0.5, abs=0.03)}}
    assert subject == Subject(context={**near, "c": [1]})


def test_chance_alone_seldom_makes_a_cluster():
    def risk(robot, **_):
        return 0.02 * (1 + robot)

    assert sum(bool(subjects(executions(risk, seed))) for seed in range(40)) <= 2


def test_failures_that_come_in_fours_count_as_a_quarter():
    history = replace(executions(lambda **_: 0, 0), robot=np.zeros(4000, int))
    failed, rows = np.random.default_rng(0).random(4000) < 0.2, np.arange(2000)
    assert Bursts(history).of(rows, failed - 0.2) == pytest.approx(1, abs=0.3)
    assert Bursts(history).of(rows, failed[:1000].repeat(4) - 0.2) == pytest.approx(4, abs=1)
