"""From a guess's strength to the probability that its atom holds, by Platt scaling.

Held-out atoms are the positives, and a sample of all unreported atoms stands for the rest. Those
are unlabelled and not false, which matters in one of two ways:

- Where atoms are reported again and again, as in a log, an atom *holds* if it is reported by the
  time that the reports have doubled.
- Where each is reported once, as in a knowledge graph, the reported atoms are taken for a random
  sample of the true ones. Even of the surest guesses only a part was held out, and that part
  tells how complete the relation is (Elkan and Noto 2008).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit, logit

from ..scoring.features import Feature
from ..scoring.model import Calibration
from ..scoring.strengths import Strengths
from ..signature import Floats, Indices
from ..tensors.counts import COUNT
from ..tensors.decomposition import Decomposition
from ..tensors.tensor import SparseTensor

_UNIFORM_SHARE = 0.2
"""Of the sampled atoms. The others are drawn from a decomposition, so that many are likely ones."""
_USUAL_COMPLETENESS = 0.75
"""The centre of the prior on the share of the true atoms that were reported."""
_MOST_SHIFT = 5
_PRIOR_DEVIATIONS = 5, 0.5, 0.5, 0.5
"""Of the height, the logarithm of each slope, and the log-odds of that share."""


class Unreported(NamedTuple):
    """A sample of the atoms that a fold did not learn from."""

    atoms: Indices
    features: NDArray[np.float32]
    """Of shape (values, atoms)."""
    stands_for: Floats
    is_held_out: NDArray[np.bool_]
    held_out_share: float
    """Of all the reports."""
    recurs: bool
    """Whether some atom was both learned and held out."""

    @classmethod
    def sampled(
        cls,
        learned: SparseTensor,
        held_out: SparseTensor,
        features: Sequence[Feature],
        decompositions: Sequence[Decomposition],
        shape: Sequence[int],
        size: int,
        rng: np.random.Generator,
    ) -> Unreported:
        """About `size` atoms. The values of `decompositions` come after those of `features`."""
        new = held_out.indices[learned.locate(held_out.indices) < 0]
        positives = rng.permutation(new)[: size // 5]
        whole = (each for each in decompositions if len(each.modes) == len(shape))
        others, expected = _drawn(max(whole, key=lambda each: each.rank), shape, size, rng)
        is_unlabelled = (learned.locate(others) < 0) & (held_out.locate(others) < 0)
        atoms = np.vstack([positives, others[is_unlabelled]])
        values = [feature.at(atoms[:, feature.modes]) for feature in features]
        values += [each.log_at(atoms)[None] for each in decompositions]
        of_positives = np.full(len(positives), len(new) / max(1, len(positives)))
        reports = [tensor.values[:, COUNT].sum() for tensor in (learned, held_out)]
        return cls(
            atoms,
            np.concatenate(values, dtype=np.float32),
            np.append(of_positives, 1 / expected[is_unlabelled]),
            np.arange(len(atoms)) < len(positives),
            float(reports[1] / sum(reports)),
            len(new) < len(held_out),
        )


def calibrate(
    sample: Unreported, strengths: Floats, final: Strengths, counts: Floats
) -> Calibration | None:
    """The most probable scaling, under weak priors; None if every atom was learned.

    Args:
        sample: That of the first fold.
        strengths: Those of its atoms, by what the fold learned.
        final: The strengths by all the reports, which the result is for.
        counts: How often each reported atom was reported.
    """
    if not len(strengths):
        return None
    share, is_held_out = sample.held_out_share, sample.is_held_out
    bend = np.quantile(strengths[is_held_out], 0.15) if is_held_out.any() else strengths.max()
    usual = np.array([-1, 0, 0, logit(_USUAL_COMPLETENESS)])

    def curve(parameters: Floats) -> tuple[Calibration, float]:
        """With its ceiling: the held-out share of the true atoms that were not learned."""
        height, *log_slopes, completeness = parameters.tolist()
        line = Calibration(float(bend), height, *map(math.exp, log_slopes))
        missing = 1 - expit(completeness) * (1 - share)
        return line, 1.0 if sample.recurs else expit(completeness) * share / missing

    def loss(parameters: Floats) -> float:
        line, ceiling = curve(parameters)
        logs = np.log(ceiling) + log_expit(line.log_odds(strengths))
        logs = np.where(is_held_out, logs, np.log(1e-12 - np.expm1(logs)))
        prior = np.sum(((parameters - usual) / _PRIOR_DEVIATIONS) ** 2) / 2
        return float(prior - np.sum(sample.stands_for * logs))

    found = minimize(loss, usual, bounds=[(-40, 20), *[(-3, 5)] * 3]).x
    line, _ = curve(found)
    # The probabilities are shifted to add up to the number of atoms that are missing.
    missing = _new_on_doubling(counts) if sample.recurs else len(counts) * math.exp(-found[-1])
    unlabelled = ~is_held_out
    if not unlabelled.any():
        return line
    log_odds, weights = (
        line.log_odds(final.at(sample.atoms[unlabelled])),
        sample.stands_for[unlabelled],
    )

    def surplus(shift: float) -> float:
        return float(np.sum(weights * expit(log_odds + shift)) - missing)

    if surplus(-_MOST_SHIFT) < 0 < surplus(_MOST_SHIFT):
        return line._replace(height=line.height + brentq(surplus, -_MOST_SHIFT, _MOST_SHIFT))
    return line


def _new_on_doubling(counts: Floats) -> float:
    """How many new atoms as many reports again would bring (Shen, Chao and Lin 2003)."""
    once, twice = (1 + np.count_nonzero(counts == n) for n in (1, 2))
    unseen = once**2 / (2 * twice)
    return float(-unseen * np.expm1(-once / unseen))


def _drawn(
    model: Decomposition, shape: Sequence[int], size: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Random atoms, each with the number of times that it was expected to be drawn.

    A non-negative CP decomposition is a mixture of its components, in each of which the modes are
    independent. One more, flat component gives every atom a chance.
    """
    matrices = model.matrices(shape)
    masses = np.prod([matrix.sum(axis=0) for matrix in matrices], axis=0)
    shares = np.append(masses * (1 - _UNIFORM_SHARE) / masses.sum(), _UNIFORM_SHARE)
    draws = rng.multinomial(size, shares)
    atoms, expected = np.empty((size, len(shape)), np.int32), np.tile(size * shares, (size, 1))
    for mode, matrix in enumerate(matrices):
        chances = np.column_stack([matrix, np.ones(len(matrix))])
        chances /= chances.sum(axis=0)
        drawn = (rng.choice(len(chances), n, p=p) for n, p in zip(draws, chances.T, strict=True))
        atoms[:, mode] = np.concatenate(list(drawn))
        expected *= chances[atoms[:, mode]]
    return atoms, expected.sum(axis=1)
