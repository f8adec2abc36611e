import numpy as np
import pytest

from crewlog.chances.repertoire import able_to_do, ruled_out


def never_done(executions):
    return ruled_out(executions, able_to_do(executions))


GROUND, AIR = [12, 6, 5, 0], [0, 6, 5, 10]  # Driving, mapping, exploring, flying.


@pytest.mark.parametrize(("ground", "air"), [(1, 1), (2, 1), (20, 1), (20, 20), (1, 6), (900, 400)])
def test_ground_robots_do_not_fly_nor_drones_drive(ground, air):
    executions = np.array([GROUND] * ground + [AIR] * air)
    assert (never_done(executions) == (executions == 0)).all()


@pytest.mark.parametrize(
    "executions",
    [
        pytest.param([[50, 0], [50, 50]], id="the drone does all that it does"),
        pytest.param([[30, 30, 0]] * 2 + [[30, 30, 30]] * 2, id="so do two drones"),
        pytest.param([[61, 0, 0], [40, 21, 0], [30, 0, 40]], id="it does only the common work"),
        pytest.param([[8, 0, 2, 0], [8, 6, 0, 0], [0, 0, 6, 10]], id="forty reports"),
        pytest.param([[8, 4, 0], [8, 6, 0], [6, 0, 8]], id="forty reports with common work"),
    ],
)
def test_the_first_robot_is_not_sent_to_fly(executions):
    assert never_done(np.array(executions))[0, -1]


@pytest.mark.parametrize(
    "executions",
    [
        pytest.param([[2, 1, 1, 0], AIR], id="a short record"),
        pytest.param([[9, 0], [0, 20]], id="a newcomer"),
        pytest.param([GROUND, [12, 6, 5, 1]], id="work done once"),
        pytest.param([[20, 20, 0, 0]] + [[20, 20, 0, 20]] * 2 + [[0, 0, 40, 0]], id="twins do it"),
        pytest.param([[4, 1, 0, 0], [4, 0, 0, 3], [0, 3, 5, 0]], id="twenty reports"),
        pytest.param([[0, 0, 0, 0], AIR], id="no record"),
        pytest.param([[0, 0]], id="an empty log"),
    ],
)
def test_an_untried_pair_stays_open(executions):
    assert not never_done(np.array(executions))[0, -1]


@pytest.mark.parametrize(("tried", "trials"), [(0.5, 4), (0.5, 40), (0.2, 10), (0.1, 10)])
@pytest.mark.parametrize("shape", [(40, 30), (200, 100)])
def test_pairs_untried_by_chance_stay_open(shape, tried, trials):
    rng = np.random.default_rng(0)
    executions = rng.poisson(trials, shape) * (rng.random(shape) < tried)
    assert never_done(executions).mean() < 0.01


def test_gaps_by_chance_are_told_from_gaps_by_kind():
    rng = np.random.default_rng(0)
    able = np.arange(30) % 3 != np.arange(40)[:, None] % 2
    barred = never_done(able * rng.poisson(5, able.shape) * (rng.random(able.shape) < 0.5))
    assert barred[~able].mean() > 0.95
    assert barred[able].mean() < 0.02


@pytest.mark.parametrize("kinds", [2, 3, 5, 8, 12])
@pytest.mark.parametrize(("robots", "shared"), [(1, 0), (2, 0), (2, 10)])
def test_specialists_keep_to_their_own_work(kinds, robots, shared):
    own = np.tile(np.eye(kinds, dtype=int), (robots, 1)) * 30
    executions = np.column_stack([own, np.full(len(own), shared)])
    assert (never_done(executions)[:, :-1] == (own == 0)).all()
