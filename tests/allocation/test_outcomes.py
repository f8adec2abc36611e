import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from crewlog.chances.fit import fit_outcomes
from crewlog.chances.model import OutcomeModel, Posterior, Predictor


def observed(rates, rng, tried=0.5, trials=5):
    counts = rng.poisson(trials, rates.shape) * (rng.random(rates.shape) < tried)
    wins = rng.binomial(counts, rates)
    return wins, counts - wins


def typed(rng, rows=40, columns=20):
    return expit(rng.normal(0, 1.5, (3, columns)))[np.arange(rows) % 3]


def error(estimate, rates):
    return np.sqrt(np.mean((estimate - rates) ** 2))


@pytest.mark.parametrize(("structure", "most"), [("types", 0.7), ("additive", 0.5), ("none", 1.03)])
def test_estimates_beat_smoothed_rates_and_are_calibrated(structure, most):
    rng = np.random.default_rng(1)
    rates = {
        "types": typed(rng),
        "additive": expit(rng.normal(size=(40, 1)) + rng.normal(size=20)),
        "none": rng.uniform(size=(40, 20)),
    }[structure]
    wins, losses = observed(rates, rng)
    estimate = Predictor(fit_outcomes(wins, losses)).estimate(wins, losses)
    assert error(estimate.mean, rates) < most * error((wins + 1) / (wins + losses + 2), rates)
    low, high = estimate.interval()
    assert np.mean((low < rates) & (rates < high)) > 0.8
    assert np.mean(high - low) < 0.8


def test_a_large_table_with_no_pattern_is_given_no_types():
    rng = np.random.default_rng(0)
    wins, losses = observed(rng.uniform(size=(1000, 100)), rng, trials=2)
    chances = Predictor(fit_outcomes(wins, losses)).estimate(wins, losses).mean
    assert chances[wins + losses == 0].std() < 0.02


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.3, 4), (9, 2), (40, 0.5), (3000, 20)])
def test_intervals_are_those_of_the_beta(a, b):
    beta = stats.beta(a, b)
    found = Posterior(np.array(beta.mean()), np.array(beta.var())).interval()
    assert found == pytest.approx(beta.interval(0.9), abs=beta.std() / 15)


@pytest.mark.parametrize(("won", "lost"), [(10**7, 0), (0, 10**7), (1, 0), (0, 0)])
def test_extreme_tables_give_proper_chances(won, lost):
    wins, losses = np.diag([won, won, 0]), np.diag([lost, lost, 0])
    estimate = Predictor(fit_outcomes(wins, losses)).estimate(wins, losses)
    low, high = estimate.interval()
    assert ((estimate.mean > 0) & (estimate.mean < 1)).all()
    assert ((low >= 0) & (low <= estimate.mean) & (estimate.mean <= high) & (high <= 1)).all()


def test_columns_can_be_reordered_and_added():
    model = OutcomeModel.blank(2)
    model.tallies[0, 0] = [[1, 2], [3, 4]]
    assert model.with_columns(np.array([1, -1, 0])).tallies[0, 0].tolist() == [
        [3, 4],
        [0, 0],
        [1, 2],
    ]


def test_columns_of_one_kind_share_what_is_known_of_them():
    rng = np.random.default_rng(3)
    blocks = expit(rng.normal(0, 1.5, (3, 3)))[np.arange(30) % 3]
    rates = blocks[:, np.arange(36) % 3]
    errors = []
    for truth in (rates, np.array([rng.permutation(row) for row in rates[:3]])[np.arange(30) % 3]):
        wins, losses = observed(truth, rng, trials=3)
        estimate = Predictor(fit_outcomes(wins, losses)).estimate(wins, losses)
        errors.append(error(estimate.mean, truth))
    assert errors[0] < 0.75 * errors[1]
