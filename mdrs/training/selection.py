"""Choosing a relation's model on held-out atoms: its weights, its ensembles and its smoothing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..scoring.completion import logistic
from ..scoring.features import weighted
from ..signature import Floats
from .negative_samples import Queries
from .network import Trainer, corrections
from .regression import fit_weights, softmax

_LEAST_ENSEMBLE_WEIGHT = 0.03
"""An ensemble that earns less is dropped."""
_FEWEST_FOR_NETWORK = 2500
"""Queries about new atoms."""
_LEAST_NETWORK_GAIN = 0.02
"""In log loss. Scores take longer with a network, so it has to be worth having."""
_EPOCHS = 12


class Selection(NamedTuple):
    weights: Floats
    """Of the count features' values, and then of the ensembles."""
    network: tuple[Floats, Floats, Floats] | None
    """See `Trainer.layers`."""
    bias: float
    quality: dict[str, float | None]

    def strengths(self, features: NDArray[np.float32]) -> Floats:
        """From values of shape (values, atoms)."""
        added = corrections(self.network, features) if self.network else 0
        return np.asarray(weighted(self.weights, features) + added, float)


def select(
    queries: Queries,
    future: int,
    defaults: Floats,
    largest_guess: float,
    network_rng: np.random.Generator | None,
) -> Selection:
    """Fit on three quarters of the atoms, judge on the rest, and then fit on all.

    Args:
        queries: Those of all splits.
        future: How many of them, from the first, are of the split that is like the future. These
            choose the bias and measure the quality.
        defaults: The count features' default weights.
        largest_guess: How many reports the surest guess is worth.
        network_rng: For trying a network; None to try none.
    """
    unseen, ensembles = queries.unseen(), len(queries.features) - len(defaults)
    start = np.append(np.zeros_like(defaults), np.full(ensembles, 1 / ensembles))
    defaults = np.append(defaults, np.zeros(ensembles))
    is_ensemble = np.arange(len(start)) >= len(start) - ensembles

    def regressed(queries: Queries, weights: Floats) -> Floats:
        used = ~is_ensemble | (weights > 0)
        while True:
            weights = fit_weights(queries, defaults, weights, used)
            if not (useless := used & is_ensemble & (weights < _LEAST_ENSEMBLE_WEIGHT)).any():
                return weights
            used &= ~useless

    training = unseen.where(~unseen.validates)
    weights, network = regressed(training, start), None
    judged = strengths = weighted(weights, queries.features).astype(float)
    if network_rng and np.count_nonzero(unseen.reports) >= _FEWEST_FOR_NETWORK:
        trainer = Trainer(unseen, strengths, ~is_ensemble | (weights > 0), network_rng)
        trainer.train(training.reports, _EPOCHS)
        corrected = strengths + corrections(trainer.layers(), queries.features)
        if _is_clearly_better(unseen.where(unseen.validates), corrected, strengths):
            trainer.train(unseen.reports, _EPOCHS // 2, pace=0.5)
            network, judged = trainer.layers(), corrected
            strengths = strengths + corrections(trainer.layers(), queries.features)
    if network is None:
        weights = regressed(unseen, weights)
        strengths = weighted(weights, queries.features).astype(float)

    def centre(strengths: Floats) -> float:
        """The median strength of a new atom that came true."""
        of_new = strengths[unseen.starts[unseen.reports > 0]]
        return float(np.median(of_new)) if len(of_new) else float(strengths.max())

    first = queries.first(future)
    level = _level(first, strengths[: len(first.reported)] - centre(strengths), largest_guess)
    judged = judged[: len(first.reported)] - centre(judged) + level
    scores = first.reported + largest_guess * logistic(judged)
    quality = _quality(first.where(first.validates), scores)
    return Selection(weights, network, level - centre(strengths), quality)


def _is_clearly_better(queries: Queries, strengths: Floats, than: Floats) -> bool:
    """Whether the mean gain in log loss is worth having, and over two standard errors."""
    gains = softmax(queries, than)[1] - softmax(queries, strengths)[1]
    shares = queries.reports / queries.reports.sum()
    gain = np.sum(shares * gains)
    return bool(gain > max(_LEAST_NETWORK_GAIN, 2 * np.linalg.norm(shares * (gains - gain))))


def _level(queries: Queries, strengths: Floats, largest_guess: float) -> float:
    """The log-odds of a typical guess that comes true, which sets the smoothing of equation 5.

    They stay well under even, also where no atom is ever reported twice, and near 1 to 20 when
    there is little data.
    """
    starts, importance = queries.starts, queries.reports / queries.reports.mean()
    multiplicity = queries.multiplicity.copy()
    multiplicity[starts] = 1
    reported = queries.totals(queries.reported * multiplicity)
    odds_against = np.exp(-strengths.clip(min=-600))

    def loss(level: float) -> float:
        guesses = largest_guess / (1 + np.exp(-level) * odds_against)
        totals = reported + queries.totals(guesses * multiplicity)
        losses = np.log(totals / (queries.reported[starts] + guesses[starts]))
        return float(np.sum(importance * losses)) + (level + 3) ** 2 / 2

    return min((halves / 2 for halves in range(-20, -3)), key=loss)


def _quality(queries: Queries, scores: Floats) -> dict[str, float | None]:
    unseen = _mean_reciprocal_rank(queries.unseen(), scores)
    # Where no atom recurs, as in link prediction, the reported ones are not ranked.
    recurs = (queries.reported[queries.starts] * queries.reports).any()
    return {
        "mrr": _mean_reciprocal_rank(queries, scores) if recurs else unseen,
        "unseen_mrr": unseen,
    }


def _mean_reciprocal_rank(queries: Queries, scores: Floats) -> float | None:
    """Ties share their ranks. None where candidates were sampled, since a sample flatters."""
    if not queries.reports.any() or (queries.multiplicity > 1).any():
        return None
    ahead = (np.sign(scores - scores[queries.starts].repeat(queries.lengths)) + 1) / 2
    ranks = 0.5 + queries.totals(ahead * queries.multiplicity)  # An atom ties with itself.
    return round(float(np.average(1 / ranks, weights=queries.reports)), 3)
