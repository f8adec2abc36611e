"""Choosing the weights and the smoothing under which held-out atoms best win their contests."""

from __future__ import annotations

import numpy as np

from . import kernels
from .completion import guesses
from .contests import Contests
from .signature import Floats

STIFFNESS = 4.0
"""The precision of the prior that holds each weight near its default when there is little data."""
_STEPS = 25


def weigh(contests: Contests, defaults: Floats, start: Floats) -> Floats:
    """The weights of greatest posterior under a softmax in each contest, by Newton's method."""
    winners = np.flatnonzero(contests.wins)
    if not len(winners):
        return defaults
    contest, wins = contests.contest, contests.wins[winners]
    wins = wins / wins.mean()
    starts = contest.searchsorted(np.arange(len(winners)))
    leads = contests.features - contests.features[winners][contest]
    offsets = np.log(contests.stands_for / contests.stands_for[winners][contest])

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = leads @ weights.astype(np.float32) + offsets
        peaks = np.maximum.reduceat(logits, starts)
        odds = np.exp(logits - peaks[contest])
        totals = contests.totals(odds)
        penalty = STIFFNESS / 2 * np.sum((weights - defaults) ** 2)
        return float(wins @ (np.log(totals) + peaks) + penalty), odds / totals[contest]

    weights = start
    current, chances = loss(weights)
    for _ in range(_STEPS):
        means = np.zeros((len(wins), len(weights)))
        roots = kernels.deviations(leads, chances, contest, wins, means)
        gradient = wins @ means + STIFFNESS * (weights - defaults)
        hessian = roots.T @ roots
        step = np.linalg.solve(hessian + STIFFNESS * np.eye(len(weights)), gradient)
        if step @ gradient < 1e-3 * len(winners):
            break
        for _ in range(12):
            lower, chances = loss(weights - step)
            if lower < current:
                break
            step = step / 2
        else:
            break
        weights, current = weights - step, lower
    return weights


def choose_bias(contests: Contests, strengths: Floats, most: float, typical: float) -> float:
    """How much guesses count against reports: the concentration of equation 5.

    `typical` is the strength of a new atom that did turn up. It is kept well under a report, also
    where no atom is ever reported twice, and held near a twentieth when there is little data.
    """
    winners = np.flatnonzero(contests.wins)
    wins = contests.wins[winners] / contests.wins[winners].mean()

    def loss(level: float) -> float:
        scores = contests.reported + most * guesses(strengths - typical + level)
        totals = contests.totals(scores * np.where(contests.wins, 1, contests.stands_for))
        return float(wins @ np.log(totals / scores[winners])) + (level + 3) ** 2 / 2

    return min(np.arange(-10, -1.9, 0.5).tolist(), key=loss) - typical  # type: ignore[no-any-return]


def mean_reciprocal_rank(contests: Contests, scores: Floats) -> float | None:
    """Estimated from the rivals that were drawn. Ties share their ranks."""
    winners = np.flatnonzero(contests.wins)
    if not len(winners):
        return None
    ahead = (np.sign(scores - scores[winners][contests.contest]) + 1) / 2 * (contests.wins == 0)
    ranks = 1 + contests.totals(ahead * contests.stands_for)
    return round(float(np.average(1 / ranks, weights=contests.wins[winners])), 3)
