"""A non-negative low-rank decomposition of the joint outcomes of one job's attempts.

The table of probabilities of all the ways in which a job's attempts can end is a tensor with one
mode of size two for each attempt. Written as a weighted sum of outer products, which is a
non-negative CP decomposition, it is a latent class model (Lazarsfeld, 1950): a job is of one hidden
class, and given the class its attempts are independent. Each factor is an attempt's expected chance
with its log odds shifted, by class and by robot.

Here a job either always fails or always succeeds, so a failure foretells the next:

>>> job = np.arange(400) // 2
>>> trials = Trials(job, np.zeros(400, int), np.zeros(400), won=job % 4 > 0)
>>> classes = decompose(trials, robots=1)
>>> classes.weights.round(2).tolist(), classes.chances(np.array(0.75), 0).round(1).tolist()
([0.25, 0.75], [0.0, 1.0])
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .tensors.blas import one_blas_thread

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]

MOST_CLASSES = 5
FOLDS = 2
EVIDENCE, FURTHER_EVIDENCE = 4.0, 2.0
"""The gain in held-out log likelihood that a second class must bring, and each further one."""
CLASS_VARIANCE, ROBOT_VARIANCE, SLOPE_VARIANCE = 25.0, 0.5, 0.1
"""Of the priors of a class's shift, of a robot's departure from it, and of the slope around 1."""


class Trials(NamedTuple):
    """Attempts with a known outcome."""

    job: Ints
    """Numbered from 0."""
    robot: Ints
    log_odds: Floats
    """What was expected of it, by a model that has not seen its job."""
    won: NDArray[np.bool_]

    def of_jobs(self, chosen: NDArray[np.bool_]) -> Trials:
        own, numbers = chosen[self.job], chosen.cumsum() - 1
        return Trials(numbers[self.job[own]], self.robot[own], self.log_odds[own], self.won[own])


class JobClasses(NamedTuple):
    """The hidden classes of job. Arrays of chances have the class on their last axis."""

    weights: Floats
    """The share of the jobs in each class."""
    shifts: Floats
    """Shape (robots, classes). The last robot stands for all after it."""
    slope: float
    """On the expected log odds."""

    @classmethod
    def single(cls) -> JobClasses:
        """All jobs are alike."""
        return cls(np.ones(1), np.zeros((1, 1)), 1.0)

    @property
    def rank(self) -> int:
        return len(self.weights)

    def factors(self, log_odds: Floats, robot: Ints | int) -> Floats:
        """The chances in each class as they were fitted, from the expected log odds."""
        shifts = self.shifts[np.minimum(robot, len(self.shifts) - 1)]
        return np.asarray(1 / (1 + np.exp(-(self.slope * log_odds[..., None] + shifts))))

    def chances(self, chance: Floats, robot: Ints | int) -> Floats:
        """The chances in each class, scaled so that their mean over all jobs is `chance`."""
        factors = self.factors(np.log(chance / (1 - chance)), robot)
        # The classes in doubt give way first, as far as they can, so a hopeless one stays hopeless.
        doubts = factors * (1 - factors)
        step = (chance - factors @ self.weights) / (doubts @ self.weights + 1e-9)
        factors = factors + doubts * np.minimum(np.maximum(step, -0.95), 0.95)[..., None]
        mean, chance = (factors @ self.weights)[..., None], chance[..., None]
        lowered, raised = factors * chance / mean, 1 - (1 - factors) * (1 - chance) / (1 - mean)
        return np.where(mean > chance, lowered, raised)

    def posterior(self, log_likelihoods: Floats) -> Floats:
        """The probability of each class, given the log likelihood of a job's outcomes in each."""
        odds = self.weights * np.exp(log_likelihoods - log_likelihoods.max(-1, keepdims=True))
        return np.asarray(odds / odds.sum(-1, keepdims=True))


def decompose(trials: Trials, robots: int) -> JobClasses:
    """The decomposition whose rank best predicts the outcomes of held-out jobs."""
    fold_of = np.random.default_rng(0).permutation(trials.job.max() + 1) % FOLDS
    folds = [(trials.of_jobs(fold_of != n), trials.of_jobs(fold_of == n)) for n in range(FOLDS)]
    best, best_score = JobClasses.single(), -np.inf
    for rank in range(1, MOST_CLASSES + 1):
        fits = [refitted(_spread_evenly(rank, robots), learned) for learned, _ in folds]
        score = sum(
            _log_likelihood(fit, held)[0] for fit, (_, held) in zip(fits, folds, strict=True)
        )
        if score < best_score + (EVIDENCE if rank == 2 else FURTHER_EVIDENCE):
            break
        best, best_score = fits[0], score
    return refitted(best, trials, 1e-7) if best.rank > 1 else JobClasses.single()


def refitted(start: JobClasses, trials: Trials, tolerance: float = 3e-5) -> JobClasses:
    """The most probable classes of the same rank, found by L-BFGS from a start."""
    from scipy.optimize import minimize

    robots, rank = start.shifts.shape
    common = start.shifts.mean(0)
    sizes = rank, rank, 1, robots * rank
    variances = np.repeat([CLASS_VARIANCE, CLASS_VARIANCE, SLOPE_VARIANCE, ROBOT_VARIANCE], sizes)
    # Each parameter is searched for in units of about its standard error.
    attempts = np.bincount(trials.robot, minlength=robots).repeat(rank)
    counts = np.append(np.full(2 * rank + 1, len(trials.job)), attempts)
    units = (1 / variances + counts / (10 * rank)) ** -0.5

    def unpacked(point: Floats) -> JobClasses:
        odds, shared, slope, own = np.split(point * units, np.cumsum(sizes)[:-1])
        weights = np.exp(odds - odds.max())
        return JobClasses(weights / weights.sum(), shared + own.reshape(robots, rank), 1 + slope[0])

    def loss(point: Floats) -> tuple[float, Floats]:
        classes = unpacked(point)
        total, posterior, factors = _log_likelihood(classes, trials)
        errors = posterior[:, trials.job] * (trials.won - factors)
        by_robot = np.transpose([np.bincount(trials.robot, of, robots) for of in errors])
        by_weight = posterior.sum(1) - posterior.shape[1] * classes.weights
        by_slope = errors.sum(0) @ trials.log_odds
        gradient = np.concatenate([by_weight, by_robot.sum(0), [by_slope], by_robot.ravel()])
        pull = point * units / variances
        return pull @ (point * units) / 2 - total, (pull - gradient) * units

    first = np.log(start.weights), common, [start.slope - 1], (start.shifts - common).ravel()
    options = {"maxiter": 60, "ftol": tolerance}
    point = np.concatenate(first) / units
    with one_blas_thread():
        return unpacked(minimize(loss, point, jac=True, method="L-BFGS-B", options=options).x)


def _spread_evenly(rank: int, robots: int) -> JobClasses:
    shifts = (np.arange(rank) - (rank - 1) / 2) * 4 / rank
    return JobClasses(np.full(rank, 1 / rank), np.tile(shifts, (robots, 1)), 1.0)


def _log_likelihood(classes: JobClasses, trials: Trials) -> tuple[float, Floats, Floats]:
    """With each job's posterior and each attempt's factors, both by class on their first axis."""
    log_odds = classes.slope * trials.log_odds + classes.shifts.T[:, trials.robot]
    factors = 1 / (1 + np.exp(-log_odds.clip(-30, 30)))
    fits = np.log(np.where(trials.won, factors, 1 - factors))
    joint = (
        np.array([np.bincount(trials.job, of) for of in fits]) + np.log(classes.weights)[:, None]
    )
    highest = joint.max(0)
    odds = np.exp(joint - highest)
    return float((highest + np.log(odds.sum(0))).sum()), odds / odds.sum(0), factors
