import numpy as np
import pytest

from crewlog.kb.allocation.repertoire import Repertoire

GROUND, AIR = [12, 6, 5, 0], [0, 6, 5, 10]  # Driving, mapping, exploring, flying.


@pytest.mark.parametrize(("ground", "air"), [(1, 1), (2, 1), (20, 1), (20, 20), (1, 6), (900, 400)])
def test_ground_robots_do_not_fly_nor_drones_drive(ground, air):
    repertoire = Repertoire(np.array([GROUND] * ground + [AIR] * air))
    assert repertoire.never_do(3).tolist() == list(range(ground))
    assert repertoire.never_do(0).tolist() == list(range(ground, ground + air))


@pytest.mark.parametrize(
    "executions",
    [
        pytest.param([[2, 1, 1, 0], AIR], id="a short record"),
        pytest.param([GROUND, [12, 6, 5, 1]], id="work done once"),
        pytest.param([[0, 30, 25, 0], AIR, AIR, GROUND, GROUND], id="similar robots do it"),
        pytest.param([[0, 0, 0, 0], AIR], id="no record"),
    ],
)
def test_an_untried_pair_stays_open(executions):
    assert 0 not in Repertoire(np.array(executions)).never_do(3)


@pytest.mark.parametrize(
    ("tried", "trials", "most"), [(0.5, 4, 0.05), (0.5, 40, 0.05), (0.2, 10, 0.2)]
)
def test_pairs_untried_by_chance_mostly_stay_open(tried, trials, most):
    rng = np.random.default_rng(0)
    executions = rng.poisson(trials, (40, 30)) * (rng.random((40, 30)) < tried)
    repertoire = Repertoire(executions)
    barred = sum(len(repertoire.never_do(process)) for process in range(30))
    assert barred < most * (executions == 0).sum()
