import numpy as np
import pytest

from crewlog.errors import InputError
from crewlog.imitation.controllers import (
    NOBODY,
    CircleFormation,
    ConeFormation,
    CyclicPursuit,
    LeaderFollower,
    library,
)


def settled(controller, size, others=NOBODY):
    team = np.random.default_rng(size).uniform(-1, 1, (size, 2))
    for _ in range(3000):
        team = team + 0.1 * controller(team, others)
    return team


def gaps(team):
    return np.linalg.norm(team - np.roll(team, 1, 0), axis=1)


@pytest.mark.parametrize("size", [2, 3, 5, 8])
@pytest.mark.parametrize("kind", [CircleFormation, CyclicPursuit])
def test_rings_are_even_and_of_their_radius(kind, size):
    team = settled(kind(radius=0.5, centre=(1, 2)), size)
    assert np.linalg.norm(team - [1, 2], axis=1) == pytest.approx(0.5, abs=0.01)
    assert gaps(team) == pytest.approx(np.sin(np.pi / size), abs=0.02)


def test_pursuit_turns_anticlockwise_at_its_rate():
    pursuit = CyclicPursuit(rate=0.2)
    team = settled(pursuit, 5)
    assert pursuit(team) == pytest.approx(0.2 * team @ [[0, 1], [-1, 0]], abs=1e-3)


def test_cone_has_its_angle_and_its_tip_amid_the_others():
    tip, left, *_, right = settled(ConeFormation(angle=60), 5, np.array([[1.0, 1], [1, -1]]))
    assert tip == pytest.approx([1, 0], abs=1e-3)
    assert gaps(np.array([tip, left, right])) == pytest.approx(0.2, abs=1e-3)


def test_followers_trail_a_leader_that_goes_for_the_nearest_other():
    team = settled(LeaderFollower(), 4, np.array([[3.0, 0], [0, -1]]))
    assert team[0] == pytest.approx([0, -1], abs=1e-3)
    assert gaps(team)[1:] == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize("size", [1, 2, 7, 40])
def test_batches_match_single_teams_and_keep_to_the_speed(size):
    rng = np.random.default_rng(size)
    teams, others = rng.normal(0, 3, (6, size, 2)), rng.normal(0, 3, (6, 2, 2))
    teams[0] = 0
    for controller in library({"speed": 0.3}).values():
        velocities = controller(teams, others)
        assert velocities == pytest.approx(np.array(list(map(controller, teams, others))))
        assert np.linalg.norm(velocities, axis=-1).max() <= 0.3 + 1e-12


def test_a_controllers_own_setting_wins_over_a_general_one():
    controllers = library({"circle_formation.radius": 1, "radius": 2, "goal": [0, 0]})
    assert controllers["circle_formation"].radius == 1
    assert controllers["cyclic_pursuit"].radius == 2
    assert controllers["leader_follower"](np.zeros((1, 2)), np.ones((1, 2))).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "settings",
    [{"radios": 1}, {"cone_formation.radius": 1}, {"radius": -1}, {"centre": 1}, {"gain": "high"}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        library(settings)
