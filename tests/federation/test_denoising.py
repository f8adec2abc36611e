import numpy as np
import pytest

from crewlog.kb.sharing.denoising import NoisySum, noise_margin


def summed(counts, epsilon):
    """Tables with seeded discrete Laplace noise: their denoised sum, and their clipped one."""
    rng, (_, rows, columns, _) = np.random.default_rng(0), counts.shape
    noise = np.subtract(*rng.geometric(1 - np.exp(-epsilon), (2, *counts.shape)))
    total = NoisySum(rows, columns)
    for table in counts + noise:
        total.add(np.arange(rows), np.arange(columns), table, epsilon)
    return total.denoised(np.zeros((rows, columns))), (counts + noise).clip(min=0).sum(0)


@pytest.mark.parametrize(("tables", "epsilon"), [(1, 3), (3, 3), (30, 3), (3, 0.5)])
def test_noise_alone_gives_next_to_no_trials(tables, epsilon):
    denoised, clipped = summed(np.zeros((tables, 40, 30, 2), int), epsilon)
    assert denoised.min() >= 0
    assert denoised.sum() < clipped.sum() / 10


@pytest.mark.parametrize("cells", [1, 3, 100])
@pytest.mark.parametrize("epsilon", [0.5, 3])
def test_noise_seldom_passes_its_margin(cells, epsilon):
    draws = np.random.default_rng(0).geometric(1 - np.exp(-epsilon), (2, 10_000, cells))
    assert (np.subtract(*draws).sum(1) > noise_margin(cells, epsilon)).mean() < 1 / 500


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.99])
def test_the_overall_rate_of_a_sparse_table_is_kept(rate):
    counts = np.random.default_rng(1).poisson([rate, 1 - rate], (3, 40, 30, 2))
    denoised, _ = summed(counts, 3)
    assert denoised[..., 0].sum() / denoised.sum() == pytest.approx(rate, abs=0.02)
    assert denoised.sum() > counts.sum() * 2 / 3


def test_a_long_record_at_one_site_alone_is_kept():
    counts = np.zeros((3, 10, 10, 2), int)
    counts[0, 0, :2] = (5000, 40), (15, 5)
    denoised, _ = summed(counts, 3)
    np.testing.assert_allclose(denoised[0, :2], counts[0, 0, :2], atol=3)
