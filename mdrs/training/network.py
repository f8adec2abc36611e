"""A small neural network that corrects the features' weighted sum, trained with Adam.

It learns how the features interact: a constant's popularity, say, matters less once the other
arguments are well known.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..signature import Floats
from .negative_samples import Queries
from .regression import softmax

UNITS = 24
_CANDIDATES = 24
"""Of each query's, so many are kept: the held-out atom, and mostly the hardest of the others."""
_BATCH = 48
_LEARNING_RATE = 0.012
_DECAY = 8.0
"""The precision of the normal prior on the hidden layer's weights."""


class Trainer:
    """Holds the training data in dense arrays, and the network as far as it is trained."""

    def __init__(
        self, queries: Queries, base: Floats, used: NDArray[np.bool_], rng: np.random.Generator
    ) -> None:
        """`base` is each candidate's strength, to which the network adds, from `used` features."""
        self._rng, self._used = rng, used
        rows, multiplicity = _hard_candidates(queries, base, rng)
        with np.errstate(divide="ignore"):
            self._logits = (base[rows] + np.log(multiplicity)).astype(np.float32)
        self._inputs = np.ones((*rows.shape, used.sum() + 1), np.float32)  # The last is the bias's.
        values = queries.features.take(rows.ravel(), axis=1)[used]
        self._means, self._scales = values.mean(axis=1), values.std(axis=1) + 0.2
        self._inputs[..., :-1] = ((values.T - self._means) / self._scales).reshape(*rows.shape, -1)

        # The first column holds the direct weights, and the last row the units' output weights.
        self._parameters = np.zeros((used.sum() + 2, 1 + UNITS), np.float32)
        self._parameters[:-2, 1:] = rng.normal(0, 0.5 / used.sum() ** 0.5, (used.sum(), UNITS))
        self._parameters[-1] = 1, *rng.normal(0, 0.1, UNITS)

    def train(self, reports: Floats, epochs: int, pace: float = 1.0) -> None:
        """Go on training, on the queries that stand for any reports. The step size falls to 0."""
        chosen = np.flatnonzero(reports)
        importance = (reports / reports[chosen].mean()).astype(np.float32)
        order = np.concatenate([self._rng.permutation(chosen) for _ in range(epochs)])
        batches = np.array_split(order, 1 + len(order) // _BATCH)
        decay = np.full_like(self._parameters, _DECAY / len(chosen))
        decay[:, 0] /= 10
        decay[-2] = decay[-1, 0] = 0
        mean, square = np.zeros_like(decay), np.zeros_like(decay)
        for step, batch in enumerate(batches):
            gradient = self._gradient(batch, importance[batch]) + decay * self._parameters
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            rate = pace * _LEARNING_RATE * (1 - step / len(batches))
            self._parameters -= rate * mean / (np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-8)

    def layers(self) -> tuple[Floats, Floats, Floats]:
        """The inputs, biases and outputs of a `Network`, for features that are not standardised."""
        inputs = np.zeros((len(self._used), 1 + UNITS))
        inputs[self._used] = self._parameters[:-2] / self._scales[:, None]
        biases = self._parameters[-2, 1:] - self._means @ inputs[self._used, 1:]
        return inputs, biases, self._parameters[-1, 1:].astype(float)

    def _gradient(self, batch: NDArray[np.intp], importance: NDArray[np.float32]) -> Floats:
        """The gradient of the batch's mean log loss."""
        inputs, outputs = self._inputs[batch], self._parameters[-1]
        sums = inputs @ self._parameters[:-1]
        is_active = sums > 0
        is_active[..., 0] = True
        sums *= is_active
        logits = self._logits[batch] + sums @ outputs
        residuals = np.exp(logits - logits.max(axis=1, keepdims=True))
        residuals /= residuals.sum(axis=1, keepdims=True)
        residuals[:, 0] -= 1
        residuals *= importance[:, None] / len(batch)

        gradient = np.empty_like(self._parameters)
        gradient[-1] = (residuals[:, None] @ sums).sum(axis=0)
        gradient[:-1] = (inputs.swapaxes(1, 2) @ (is_active * residuals[..., None])).sum(axis=0)
        gradient[:-1] *= outputs
        gradient[-2:, 0] = 0
        return gradient


def corrections(layers: tuple[Floats, Floats, Floats], features: NDArray[np.float32]) -> Floats:
    """What a network with these `Trainer.layers` adds to the strengths of candidates."""
    inputs, biases, outputs = (layer.astype(np.float32) for layer in layers)
    sums = inputs.T @ features
    sums[1:] += biases[:, None]
    return np.asarray(sums[0] + outputs @ np.maximum(sums[1:], 0, out=sums[1:]), float)


def _hard_candidates(
    queries: Queries, strengths: Floats, rng: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    """Shape (queries, kept): candidates and their new multiplicities, by priority sampling.

    See Duffield, Lund and Thorup 2007. Empty places have multiplicity 0.
    """
    places = np.arange(max(queries.lengths.max(), _CANDIDATES + 1))
    is_real = places < queries.lengths[:, None]
    rows = queries.starts[:, None] + places * is_real
    sizes = np.sqrt(softmax(queries, strengths)[0])[rows] * is_real
    priorities = sizes / (1 - rng.random(sizes.shape))
    priorities[:, 0] = np.inf
    order = np.argsort(-priorities, axis=1, kind="stable")
    thresholds = np.take_along_axis(priorities, order[:, [_CANDIDATES]], axis=1)
    rows, sizes = (np.take_along_axis(a, order[:, :_CANDIDATES], axis=1) for a in (rows, sizes))
    factors = np.maximum(1, thresholds / (sizes + 1e-300)) * (sizes > 0)
    factors[:, 0] = 1
    return rows, queries.multiplicity[rows] * factors
