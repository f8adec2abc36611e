"""The models of chances, each on arrays alone."""

import numpy as np
import pytest

from crewlog.chances.chance_fit import ChanceFit, OtherSites
from crewlog.chances.chances import Chances
from crewlog.chances.context import Rows
from crewlog.chances.dispersion import dispersion
from crewlog.chances.drift import NEVER, Attempts, Drift, Filter, fit_drifts
from crewlog.chances.groups import Kinds, expit
from crewlog.chances.history import ExecutionLog
from crewlog.chances.regression import Regression
from crewlog.chances.trees import boost
from crewlog.mdrs.latent_classes import Trials, decompose
from crewlog.records.executions import ContextColumn


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def work(rng, count):
    context = {
        "load": ContextColumn.of_numbers(rng.integers(1, 41, count).astype(float)),
        "place": ContextColumn.of_texts(rng.integers(3, size=count), ["dock", "hall", "ramp"]),
        "idle": ContextColumn.of_numbers(rng.random(count)),
    }
    return Rows(rng.integers(4, size=count), rng.integers(3, size=count), context)


def logistic(rows, won, rules=None):
    rules = [] if rules is None else rules

    def likelihood(log_odds):
        chance = expit(log_odds)
        return won - chance, chance * (1 - chance)

    return Regression(rows, (5, 4), likelihood, [np.arange(len(won)) // 50], rules)


def find_rules(rows, won):
    logistic(rows, won, rules := []).find_rules(rows.context, np.arange(len(won)) * 6 // len(won))
    return rules


def test_the_regression_recovers_a_slope_and_a_level_of_one_robot(rng):
    rows = work(rng, 6000)
    load, place = rows.context["load"].numbers, rows.context["place"].codes
    truth = 2.5 - load / 20 - 2 * (rows.robot == 1) * (place == 2)
    regression = logistic(rows, rng.random(6000) < expit(truth))
    keys = regression.keys_that_matter()
    assert sorted(keys) == ["load", "place"]
    mean, variance, _ = regression.fitted(keys).predict(rows)
    assert np.abs(mean - truth).mean() < 0.12
    assert np.mean(np.abs(mean - truth) < 2 * np.sqrt(variance)) > 0.85


def test_the_regression_finds_nothing_in_noise(rng):
    assert logistic(work(rng, 3000), rng.random(3000) < 0.9).keys_that_matter() == []


def test_copies_of_a_row_are_worth_one_row(rng):
    residuals, clusters = rng.normal(size=500).repeat(4), np.arange(2000) // 4
    assert dispersion(residuals, [clusters]) == pytest.approx(4, rel=0.1)
    assert dispersion(rng.permutation(residuals), [clusters]) == pytest.approx(1, abs=0.15)
    assert dispersion(residuals, [np.full(2000, -1)]) == pytest.approx(1, abs=0.01)


def test_a_conjunction_of_three_conditions_is_found_exactly(rng):
    rows = work(rng, 4000)
    load, place = rows.context["load"].numbers, rows.context["place"].codes
    is_hard = (rows.process == 1) & (place == 2) & (load > 25)
    [rule] = find_rules(rows, rng.random(4000) < np.where(is_hard, 0.2, 0.95))
    assert (rule.encode(rows)[1][0] == is_hard).all()
    assert find_rules(rows, rng.random(4000) < 0.9) == []


def test_lone_failures_in_a_large_table_are_no_effect(rng):
    count, shape = 20_000, (201, 11)
    hours = ContextColumn.of_numbers(rng.integers(24, size=count) * 1.0)
    rows = Rows(rng.integers(200, size=count), rng.integers(10, size=count), {"hour": hours})
    won = rng.random(count) < 0.96

    def likelihood(log_odds):
        return won - expit(log_odds), expit(log_odds) * expit(-log_odds)

    assert Regression(rows, shape, likelihood, [], []).keys_that_matter() == []


def test_trees_learn_what_no_sum_can_say_and_nothing_from_noise(rng):
    rows, is_held_out = work(rng, 1500), np.arange(1500) % 4 == 0
    truth = ((rows.context["load"].numbers < 20) ^ (rows.context["place"].codes == 1)) - 0.5
    noise = rng.normal(0, 0.1, 1500)
    trees = boost(rows, truth + noise, truth + noise, is_held_out)
    assert np.abs(trees.predict(rows) - truth).mean() < 0.06
    assert trees.predict(rows._replace(robot=rows.robot + 99)) == pytest.approx(truth, abs=0.45)
    idle = boost(rows, noise, noise, is_held_out)
    assert idle is None or np.abs(idle.predict(rows)).mean() < 0.02


def attempts(won, times=None, robots=4):
    count = len(won)
    times = 60.0 * np.arange(count) if times is None else times
    return Attempts(np.arange(count) % robots, np.zeros(count, int), times, won)


def test_a_filter_gives_the_same_in_one_batch_as_step_by_step(rng):
    drift, whole = Drift("robot", 0.5, 1.5, 20, 3000), attempts(rng.random(200) < 0.7)
    expected, stepwise = rng.uniform(0.5, 0.9, 200), Filter(drift)
    steps = [
        stepwise.observe(Attempts(*(of[n : n + 1] for of in whole)), expected[n : n + 1])[0]
        for n in range(200)
    ]
    assert Filter(drift).observe(whole, expected) == pytest.approx(steps, abs=1e-4)


def test_steady_outcomes_have_no_drift_but_breakdowns(rng):
    drifts = fit_drifts(attempts(rng.random(3000) < 0.8), np.full(3000, 0.8))
    assert [drift.share <= 0.02 for drift in drifts] == [True, True]


@pytest.mark.parametrize("rest_repairs", [False, True])
def test_rest_repairs_only_if_the_log_shows_it(rng, rest_repairs):
    steps = np.arange(6000)
    day, robot = steps // 60, steps % 4
    spell = day if rest_repairs else (day + robot) // 5
    won = rng.random(6000) < np.where(rng.random((200, 4))[spell, robot] < 0.3, 0.3, 0.95)
    learned = fit_drifts(
        attempts(won, 86400.0 * day + 60 * (steps % 60)), np.full(6000, won.mean())
    )[0]
    assert (learned.seconds < NEVER) == rest_repairs
    assert (learned.lasts(np.array(3e7)) < 0.5) == rest_repairs


def steps_after(robot, process, won, times):
    """Every pair's chances after some attempts."""
    robots, processes, blank = robot.max() + 2, process.max() + 2, np.full(len(won), np.nan)
    columns = robot, process, np.where(won, 1, -1), times, blank, blank, blank
    fit = ChanceFit(ExecutionLog((robots, processes), *columns, [], None), len(won), OtherSites())
    chances = Chances(fit, Kinds(np.zeros(robots, int)), np.full(robots, -np.inf))
    return chances.estimate(Rows(*np.ogrid[:robots, :processes], {}), None)


def test_a_steady_fleet_of_many_short_records_has_no_recent_form(rng):
    rates, robot = rng.beta(12, 3, 1500), rng.integers(1500, size=12_000)
    won = rng.random(12_000) < rates[robot]
    steps = steps_after(robot, 0 * robot, won, 60.0 * np.arange(12_000))
    best = np.argsort(-steps.in_form[:, 0])[:100]
    assert steps.in_form[best, 0] == pytest.approx(steps.in_context[best, 0], abs=0.02)


def test_outcomes_that_follow_a_strict_pattern_still_give_probabilities():
    n = np.arange(125 * 55)
    now = steps_after(n // 55, n % 55, n % 7 > 0, 1.8e9 + n * 7919 % 3e6).now
    low, high = now.interval()
    assert ((low >= 0) & (low <= now.mean) & (now.mean <= high) & (high <= 1)).all()
    assert ((now.mean > 0) & (now.mean < 1)).all()


def retried(rng, hopeless, jobs=2000):
    """Each job is tried until it succeeds, three times at most."""
    won = (rng.random((jobs, 3)) < 0.9) & (rng.random((jobs, 1)) >= hopeless)
    job, turn = np.nonzero(won.cumsum(1) - won == 0)
    return Trials(job, np.zeros(len(job), int), np.zeros(len(job)), won[job, turn])


def test_the_decomposition_finds_the_jobs_that_always_fail(rng):
    classes = decompose(retried(rng, hopeless=0.15), robots=1)
    assert classes.weights == pytest.approx([0.15, 0.85], abs=0.03)
    assert classes.factors(np.zeros(()), 0) == pytest.approx([0, 0.9], abs=0.04)
    chances = np.linspace(0.001, 0.999, 20)
    assert classes.chances(chances, 0) @ classes.weights == pytest.approx(chances)


def test_independent_attempts_have_one_class(rng):
    assert decompose(retried(rng, hopeless=0), robots=1).rank == 1


def test_classes_may_differ_in_which_robot_they_suit(rng):
    job, robot = np.arange(2400) // 4, np.arange(2400) % 2
    won = rng.random(2400) < np.where(rng.integers(2, size=600)[job] == robot, 0.9, 0.2)
    factors = decompose(Trials(job, robot, np.zeros(2400), won), 2).factors(
        np.zeros(2), np.arange(2)
    )
    assert np.sort(factors, axis=None) == pytest.approx([0.2, 0.2, 0.9, 0.9], abs=0.06)
    assert factors[0].argmax() != factors[1].argmax()
