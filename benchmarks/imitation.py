"""The IMM filter against filterpy, the perimeter experiment, and a real robot's policy."""

import math
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
from filterpy.kalman import IMMEstimator, KalmanFilter
from harness import DATA, duration, interval, median_seconds, spread, table, timed
from scipy.stats import binomtest
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from crewlog import KnowledgeBase
from crewlog.examples.perimeter import arena
from crewlog.examples.perimeter.story import NOISE, write_trajectories
from crewlog.imitation.controllers import NOBODY, library
from crewlog.imitation.demonstrations import Demonstrations
from crewlog.imitation.explanation import SURE, Experience, sureness
from crewlog.imitation.imm import IMM, PERSISTENCE
from crewlog.imitation.kalman import NUDGE
from crewlog.imitation.network import HIDDEN
from crewlog.imitation.training import train

TICK = arena.TICK
SEEDS = range(100, 105)
CONTROLLERS = library({"leader_follower.goal": (1.2, 0.6), "cone_formation.goal": (-1.0, -0.3)})


@cache
def random_switching(seed, steps=4000, robots=5):
    """A team that keeps a controller for 3 s, and 2 s more on average."""
    rng = np.random.default_rng(seed)
    controllers = list(CONTROLLERS.values())
    team, mode, left = rng.uniform(-0.9, 0.9, (robots, 2)), rng.integers(4), 0
    positions, modes = [], []
    for _ in range(steps):
        if left <= 0:
            mode, left = (mode + rng.integers(1, 4)) % 4, 3 + rng.exponential(2)
        team = rng.normal(team + TICK * controllers[mode](team, NOBODY), 0.001)
        left -= TICK
        positions.append(team)
        modes.append(mode)
    return TICK * np.arange(steps), np.array(positions), np.array(modes)


class Extended(KalmanFilter):
    """filterpy's filter on a controller, linearised by the very call that crewlog makes."""

    def __init__(self, controller, start, noise, stray):
        super().__init__(start.size, start.size)
        self.controller, self.x, self.H = controller, start.ravel().copy(), np.eye(start.size)
        self.P, self.R = noise**2 * self.H, noise**2 * self.H
        self.Q = stray**2 / 2 * TICK * (TICK + PERSISTENCE) * self.H
        self.nudges = NUDGE * np.eye(start.size + 1, start.size, -1)

    def predict(self, u=None):
        probes = self.x + self.nudges
        velocities = self.controller(probes.reshape(len(probes), -1, 2)).reshape(probes.shape)
        self.F = self.H + TICK / NUDGE * (velocities[1:] - velocities[0]).T
        self.x = self.x + TICK * velocities[0]
        self.P = self.F @ self.P @ self.F.T + self.Q


def filterpy_chances(seen):
    stay = math.exp(-TICK / 5)
    filters = [Extended(each, seen[0], NOISE, 0.35 * 0.2) for each in CONTROLLERS.values()]
    peer = IMMEstimator(filters, np.full(4, 0.25), stay * np.eye(4) + (1 - stay) / 4)
    chances = [peer.mu]
    for sample in seen[1:]:
        peer.predict()
        peer.update(sample.ravel())
        chances.append(peer.mu)
    return np.array(chances)


@threadpool_limits.wrap(1)  # On two cores, BLAS threads make filterpy ten times slower.
def speed(robots):
    times, positions, _ = random_switching(0, 5000 // robots, robots)
    seen = np.random.default_rng(0).normal(positions, NOISE)

    def whole():
        return IMM(CONTROLLERS, unknown=False).run(times, seen, smooth=False).chances

    def stepwise():
        imm = IMM(CONTROLLERS, unknown=False)
        return [imm.step(*sample) for sample in zip(times, seen, strict=True)]

    peer, *ours = (
        median_seconds(work, 3) / len(times)
        for work in (lambda: filterpy_chances(seen), whole, stepwise)
    )
    cells = [f"{duration(seconds)} ({peer / seconds:.1f}x)" for seconds in ours]
    return robots, duration(peer), *cells, f"{abs(whole() - filterpy_chances(seen)).max():.0e}"


def recognition(cm, lost):
    rng, imm = np.random.default_rng(0), IMM(CONTROLLERS, noise=cm / 100)
    right = {False: [], True: []}
    for times, positions, modes in map(random_switching, SEEDS):
        seen = rng.normal(positions, cm / 100)
        seen[rng.random(seen.shape[:2]) < lost] = np.nan
        for smooth, shares in right.items():
            shares.append(100 * np.mean(imm.run(times, seen, smooth=smooth).modes == modes))
    return f"{cm} cm", f"{lost:.0%}", *(interval(shares, 1) for shares in right.values())


def withheld():
    runs = [random_switching(seed) for seed in SEEDS]
    rng = np.random.default_rng(0)
    for mode, name in enumerate(CONTROLLERS):
        imm = IMM({other: each for other, each in CONTROLLERS.items() if other != name})
        said = [(imm.run(t, rng.normal(x, NOISE)).modes == 3, m == mode) for t, x, m in runs]
        yield (
            name,
            interval([100 * unknown[ran].mean() for unknown, ran in said], 1),
            interval([100 * unknown[~ran].mean() for unknown, ran in said], 1),
        )


def learned_defences(episodes):
    """The paper's four policies, and each one's held-out accuracy against its own labels."""
    labels = np.take(arena.BEHAVIOURS, np.concatenate([e.behaviours for e in episodes]))
    states = np.concatenate([np.hstack([e.intruders, e.defenders]) for e in episodes])
    numbers = np.repeat(range(len(episodes)), [len(e.behaviours) for e in episodes])
    with tempfile.TemporaryDirectory() as folder, KnowledgeBase() as kb:
        write_trajectories(Path(folder, "seen.csv"), episodes, NOISE, seed=0)
        _, seconds = timed(lambda: kb.observe(Path(folder, "seen.csv")))
        print(f"\nObserving {7 * len(labels):,} rows took {duration(seconds)}.")
        for agents, inputs in (2, "intruders"), (7, "intruders and robots"):
            features = [str(at) for at in range(2 * agents)]
            true = Demonstrations.of(features, states[:, :agents], labels, episodes=numbers)
            for origin, source in ("inferred", None), ("true", true):
                name = f"{origin} labels, {inputs}"
                options = {"robot_state": agents > 2 and not source, "hidden": HIDDEN}
                summary = kb.imitate(source, name=name, **options)
                yield name, kb.policy(name), f"{summary.held_out.accuracy:.1%}"


def rate(breached):
    low, high = binomtest(int(breached.sum()), len(breached)).proportion_ci(method="wilson")
    return f"{100 * breached.mean():.1f} ({100 * low:.1f} to {100 * high:.1f})"


def attacks(defence):
    """Against a policy, a fixed behaviour or, with neither, the expert."""
    make = arena.always if isinstance(defence, str) else arena.imitator
    return arena.simulate(make(defence) if defence else arena.expert, 500, 4, seed=101)


def perimeter():
    episodes = arena.simulate(arena.expert, 50, 4, seed=100, record=True).episodes
    defences = [("expert", None, ""), *learned_defences(episodes)]
    defences += [(f"always {name}", name, "") for name in arena.BEHAVIOURS]
    rows, played = [], spread(attacks, [defence for _, defence, _ in defences])
    for (name, _, accuracy), (duo, breached, _) in zip(defences, played, strict=True):
        gap = interval(100.0 * breached - 100.0 * played[0].breached, 1)
        rows.append((name, accuracy, *map(rate, (breached[~duo], breached[duo], breached)), gap))
    table(
        f"Breaches in % of {len(duo):,} simulated attacks, {duo.sum():,} of them duo",
        ["Defence", "Held-out accuracy", "Solo", "Duo", "All", "Minus the expert"],
        rows,
    )


def imitated(shown, seed):
    with KnowledgeBase() as kb:
        kb.imitate(shown, name="wall", held_out=0, seed=seed)
        return kb.policy("wall")


def peer(shown, seed, **settings):
    warnings.simplefilter("ignore", ConvergenceWarning)
    network = MLPClassifier(random_state=seed, **settings)
    return make_pipeline(StandardScaler(), network).fit(shown.states, shown.labels).predict


LEARNERS = {
    "crewlog": lambda shown, seed: imitated(shown, seed).choose,
    "crewlog's network": lambda shown, seed: train(shown, seed=seed).choose,
    "MLPClassifier, defaults": peer,
    "MLPClassifier, 2 x 32 tanh": partial(
        peer, hidden_layer_sizes=(32, 32), activation="tanh", max_iter=1000
    ),
}


@threadpool_limits.wrap(1)
def accuracy(learner, early, late, seed):
    return 100 * np.mean(LEARNERS[learner](early, seed)(late.states) == late.labels)


def wall_following():
    scores, flags = [], []
    for readings in (4, 24):
        with KnowledgeBase() as kb:
            kb.imitate(
                DATA / f"demonstrations/sensor_readings_{readings}.data", name="wall", held_out=0
            )
            early, late = kb.demonstrations("wall").split(0.3)
        for name in LEARNERS:
            right = spread(partial(accuracy, name, early, late), SEEDS)
            scores.append((readings, name, interval(right, 1)))
        policy = imitated(early, 0)
        unsure = sureness(policy, Experience(early.states), late.states) < SURE
        wrong = policy.choose(late.states) != late.labels
        groups = unsure, unsure[wrong], wrong[unsure], wrong[~unsure]
        flags.append((readings, *(f"{of.mean():.1%}" if len(of) else "" for of in groups)))
    table("Wall following, last 30%", ["Readings", "Learner", "Accuracy, %"], scores)
    table(
        "Flagging unsure states",
        ["Readings", "States flagged", "Errors flagged", "Wrong if flagged", "Wrong if not"],
        flags,
    )


if __name__ == "__main__":
    table(
        "One filter step with four controllers",
        ["Robots", "filterpy", "IMM.run", "IMM.step", "Largest difference in a chance"],
        map(speed, (5, 50)),
    )
    table(
        "The right controller, % of steps",
        ["Noise", "Samples lost", "Online", "Smoothed"],
        spread(recognition, (0.1, 0.5, 1, 2, 5, 10, 20, 1, 1), [0] * 7 + [0.5, 0.9]),
    )
    table(
        "Unknown, % of steps, with one controller withheld from the filter",
        ["Withheld", "While it runs", "While others run"],
        withheld(),
    )
    perimeter()
    wall_following()
