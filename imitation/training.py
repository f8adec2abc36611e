"""Fits networks with JAX and optax, which the extra `crewlog[learn]` installs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from numpy.typing import NDArray

from .demonstrations import Demonstrations
from .features import MEMORY, Floats
from .network import HIDDEN, NetworkPolicy, layers_of, logits, random_vector

STEPS, RATE = 6000, 0.01
SHOTS = 10
"""Meta-learning prepares for a teacher who shows this many demonstrations."""
INNER_STEPS, INNER_RATE = 3, 0.5
_CHUNK = 150
"""Steps in one compiled call. Its shapes never depend on the number of demonstrations."""


class Descent(NamedTuple):
    """How Adam takes its steps, and what is added to the mean cross-entropy."""

    rates: Floats
    """One for each step."""
    batch: int = 128
    epsilon: float = 1e-8
    """Gradients much smaller than this take plain steps."""
    decay: float = 0.0
    """The penalty on large weights, and on heeding many features: teachers seldom do."""
    stiffness: Floats | float = 0.0
    force: Floats | float = 0.0
    """With `stiffness`, a spring on each parameter, which rests at `force / stiffness`."""
    meta: bool = False
    """First-order MAML: the loss is that of the network after it has adapted to a few rows."""


def train(shown: Demonstrations, hidden: Sequence[int] = HIDDEN, seed: int = 0) -> NetworkPolicy:
    """A new policy for these demonstrations."""
    centre, spread = shown.moments()
    scale = np.where(spread > 0, spread, 1.0)
    vector = random_vector((len(shown.features), *hidden, len(shown.behaviours)), seed)
    start = NetworkPolicy(shown.features, shown.behaviours, centre, scale, vector, tuple(hidden))
    how = Descent(_cosine(STEPS), decay=prior_strength(len(shown)))
    return descend(start, shown, shown.emphasis, how, np.random.default_rng(seed))


def adapt(policy: NetworkPolicy, shown: Demonstrations, seed: int = 0) -> NetworkPolicy:
    """Fit a policy that was learned elsewhere to these demonstrations, staying near it."""
    features = policy.encoding.union(shown.encoding.without(MEMORY))
    start = policy.rearranged(
        features.columns, [*dict.fromkeys(policy.behaviours + shown.behaviours)]
    )
    stiffness = 10 * prior_strength(len(shown))
    how = Descent(_cosine(STEPS // 4), stiffness=stiffness, force=stiffness * start.vector)
    return descend(start, shown, shown.emphasis, how, np.random.default_rng(seed))


def prior_strength(rows: float) -> float:
    """It fades as data grows, and is capped so that a handful of rows can still be fitted."""
    return 1 / (rows + 1000)


def descend(
    start: NetworkPolicy,
    shown: Demonstrations,
    weights: Floats,
    how: Descent,
    rng: np.random.Generator,
) -> NetworkPolicy:
    """Continue from a network's parameters, on rows drawn in proportion to their weights."""
    inputs, targets = _examples(start, shown)
    vector, bounds = start.vector.astype(np.float32), weights.cumsum()
    spring = [np.full(len(vector), of, np.float32) for of in (how.stiffness, how.force)]
    state = vector, optax.scale_by_adam().init(vector)
    for rates in np.split(how.rates, range(_CHUNK, len(how.rates), _CHUNK)):
        rows = bounds.searchsorted(bounds[-1] * rng.random((_CHUNK, how.batch)), "right")
        steps = len(rates), inputs[rows], targets[rows], np.resize(rates, _CHUNK)
        state = _descend(state, steps, how.epsilon, how.decay, spring, start.widths, how.meta)
    return replace(start, vector=np.array(state[0]))


def after_few_shots(start: NetworkPolicy, shown: Demonstrations) -> NetworkPolicy:
    """MAML's inner update, for a teacher who has shown little."""
    vector = _after_few_shots(start.vector, *_examples(start, shown), start.widths)
    return replace(start, vector=np.array(vector))


def fisher_information(policy: NetworkPolicy, shown: Demonstrations) -> Floats:
    """Its diagonal: how much the choices that were shown hang on each parameter."""
    inputs, targets = _examples(policy, shown)
    return np.asarray(_fisher(policy.vector, inputs[:, None], targets[:, None], policy.widths))


def _cosine(steps: int) -> Floats:
    return np.asarray(RATE * (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2)


def _examples(policy: NetworkPolicy, shown: Demonstrations) -> tuple[NDArray[Any], NDArray[Any]]:
    inputs = policy.inputs(shown.in_columns(policy.encoding).states)
    return inputs.astype(np.float32), shown.targets(policy.behaviours)


def _loss(vector: Any, inputs: Any, targets: Any, widths: tuple[int, ...]) -> Any:
    scores = logits(layers_of(vector, widths), inputs)
    return optax.softmax_cross_entropy_with_integer_labels(scores, targets).mean()


@partial(jax.jit, static_argnames="widths")
def _after_few_shots(vector: Any, inputs: Any, targets: Any, widths: tuple[int, ...]) -> Any:
    for _ in range(INNER_STEPS):
        # First-order MAML: the outer gradient does not pass through the inner ones.
        gradient = jax.grad(_loss)(jax.lax.stop_gradient(vector), inputs, targets, widths)
        vector -= INNER_RATE * gradient / jax.numpy.maximum(optax.tree.norm(gradient), 1)
    return vector


@partial(jax.jit, static_argnames="widths")
def _fisher(vector: Any, inputs: Any, targets: Any, widths: tuple[int, ...]) -> Any:
    gradients = jax.vmap(lambda *row: jax.grad(_loss)(vector, *row, widths=widths))(inputs, targets)
    return (gradients**2).mean(0)


@partial(jax.jit, static_argnames=("widths", "meta"))
def _descend(
    state: Any, steps: Any, epsilon: Any, decay: Any, spring: Any, widths: Any, meta: bool
) -> Any:
    (count, inputs, targets, rates), (stiffness, force) = steps, spring
    adam = optax.scale_by_adam(eps=epsilon)

    def objective(vector: Any, inputs: Any, targets: Any) -> Any:
        weights = [weights for weights, _ in layers_of(vector, widths)]
        size = sum((each**2).sum() for each in weights) / 2 + 3 * abs(weights[0]).sum()
        penalty = decay * size + (vector * (stiffness * vector / 2 - force)).sum()
        if meta:
            vector = _after_few_shots(vector, inputs[:SHOTS], targets[:SHOTS], widths)
            inputs, targets = inputs[SHOTS:], targets[SHOTS:]
        return _loss(vector, inputs, targets, widths) + penalty

    def update(step: int, state: Any) -> Any:
        vector, moments = state
        gradient = jax.grad(objective)(vector, inputs[step], targets[step])
        direction, moments = adam.update(gradient, moments)
        return vector - rates[step] * direction, moments

    return jax.lax.fori_loop(0, count, update, state)
