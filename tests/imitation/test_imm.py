import numpy as np
import pytest
from filterpy.kalman import IMMEstimator, KalmanFilter

from crewlog.errors import InputError
from crewlog.imitation.calibration import noise_in, speed_in
from crewlog.imitation.controllers import BUILT_IN, library
from crewlog.imitation.imm import IMM, PERSISTENCE
from crewlog.imitation.segments import SHORTEST, stretches

OTHERS = np.array([[1.5, 0.5]])


def run(imm, times, seen, **options):
    return imm.run(times, seen, np.broadcast_to(OTHERS, (len(times), 1, 2)), **options)


def share_right(track, behaviours):
    return np.mean(np.take(track.behaviours, track.modes) == behaviours)


@pytest.fixture(scope="module")
def switching(perform):
    rng = np.random.default_rng(1)
    modes = rng.integers(1, 4, 20).cumsum() % 4
    return perform([(list(BUILT_IN)[mode], 3 + rng.exponential(1)) for mode in modes])


def test_matches_filterpy_on_a_linear_problem(perform):
    tick, noise, stray, dwell = 0.033, 0.01, 0.05, 4.0
    matrices = np.random.default_rng(0).normal(0, 0.2, (4, 10, 10)) - 0.2 * np.eye(10)
    linear = {
        str(at): lambda robots, _, matrix=matrix: (matrix @ robots.ravel()).reshape(-1, 2)
        for at, matrix in enumerate(matrices)
    }
    times, seen, _ = perform([(name, 2) for name in "02131"], controllers=linear)
    filters = [KalmanFilter(10, 10) for _ in matrices]
    for kalman, matrix in zip(filters, matrices, strict=True):
        kalman.x, kalman.F, kalman.H = seen[0].ravel(), np.eye(10) + tick * matrix, np.eye(10)
        kalman.P, kalman.R = noise**2 * np.eye(10), noise**2 * np.eye(10)
        kalman.Q = stray**2 / 2 * tick * (tick + PERSISTENCE) * np.eye(10)
    stay = np.exp(-tick / dwell)
    peer = IMMEstimator(filters, np.full(4, 0.25), stay * np.eye(4) + (1 - stay) / 4)

    imm = IMM(linear, noise=noise, speed=stray, slack=1, dwell=dwell, unknown=False)
    imm.step(times[0], seen[0])
    for time, sample in zip(times[1:], seen[1:], strict=True):
        peer.predict()
        peer.update(sample.ravel())
        estimate = imm.step(time, sample)
        assert list(estimate.chances.values()) == pytest.approx(peer.mu, rel=0, abs=1e-8)
        assert estimate.robots.ravel() == pytest.approx(peer.x, rel=0, abs=1e-8)


def test_recognises_random_switching(switching):
    times, seen, behaviours = switching
    online = share_right(run(IMM(), times, seen, smooth=False), behaviours)
    smoothed = share_right(run(IMM(), times, seen), behaviours)
    assert 0.9 <= online < smoothed
    assert smoothed >= 0.97


def test_stepping_equals_running(switching):
    times, seen = switching[0][:200], switching[1][:200]
    imm = IMM()
    steps = [imm.step(time, sample, OTHERS) for time, sample in zip(times, seen, strict=True)]
    track = run(imm, times, seen, smooth=False)
    assert [list(step.chances.values()) for step in steps] == track.chances.tolist()


def test_copes_with_uneven_steps_and_missing_samples(switching):
    rng = np.random.default_rng(0)
    times, seen, behaviours = (column.copy() for column in switching)
    seen[rng.random(seen.shape[:2]) < 0.3] = np.nan
    seen[:300, 2] = np.nan
    kept = rng.random(len(times)) < 0.3
    assert share_right(run(IMM(), times[kept], seen[kept]), behaviours[kept]) > 0.95


def test_recovers_from_a_glitch_and_a_long_silence(switching):
    times, seen, behaviours = (column.copy() for column in switching)
    seen[500, 1] = 1e6
    times[1000:] += 1e7
    assert share_right(run(IMM(), times, seen), behaviours) > 0.97


def test_stays_stable_for_twenty_minutes_with_a_robot_out_of_sight(perform):
    times, seen, behaviours = perform([(name, 6) for name in BUILT_IN] * 50, tick=0.1)
    seen[100:-600, 3] = np.nan
    track = run(IMM(), times, seen)
    assert track.chances.sum(1) == pytest.approx(1)
    assert share_right(track, behaviours) > 0.97
    assert abs(track.robots - seen)[-500:].max() < 0.06


@pytest.mark.parametrize("withheld", BUILT_IN)
def test_says_unknown_for_a_controller_that_it_lacks(switching, withheld):
    times, seen, behaviours = switching
    imm = IMM({name: each for name, each in library().items() if name != withheld})
    expected = np.where(behaviours == withheld, "unknown", behaviours)
    assert share_right(run(imm, times, seen), expected) > 0.93


def test_noise_and_speed_are_measured(switching):
    times, seen, _ = switching
    kept = np.random.default_rng(0).random(len(times)) < 0.5
    assert noise_in([(times[kept], seen[kept])]) == pytest.approx(0.01, rel=0.05)
    assert speed_in([(times, seen)]) == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize(
    ("time", "robots", "cause"),
    [(0, [[0, 0]], "go back"), (2, [[0, 0], [1, 1]], "size"), (2, [[np.inf, 0]], "origin")],
)
def test_bad_samples_are_refused(time, robots, cause):
    imm = IMM()
    imm.step(1, [[0, 0]])
    with pytest.raises(InputError, match=cause):
        imm.step(time, robots)


def test_a_controller_that_gives_nan_is_named():
    with pytest.raises(InputError, match="controller lost"):
        IMM({"lost": lambda robots, others: robots * np.nan}).run([0, 1], np.zeros((2, 3, 2)))


@pytest.mark.parametrize("seed", range(20))
def test_stretches_tile_the_log_without_flickers(seed):
    rng = np.random.default_rng(seed)
    modes = np.repeat(rng.integers(0, 3, 15), rng.integers(1, 15, 15))
    times = rng.uniform(0.01, 0.06, len(modes)).cumsum()
    mode, first, last = np.array(stretches(times, modes)).T
    assert [*first, len(modes) - 1] == [0, *last]
    assert np.diff(mode).all()
    assert (times[last] - times[first] >= SHORTEST).all()
