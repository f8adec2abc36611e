"""Fits policies with JAX and optax, which the extra `crewlog[learn]` installs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import optax
from jax.tree_util import Partial

from .demonstrations import Demonstrations
from .features import MEMORY
from .network import HIDDEN, Layers, NetworkPolicy, logits, random_layers

STEPS = 6000
RATE = 0.01
BATCH = 128
CHUNK = 100
"""Steps in one compiled call. Its shapes never depend on the number of demonstrations."""

_ADAM = optax.scale_by_adam()


def loss(layers: Layers, inputs: Any, targets: Any) -> Any:
    """The mean cross-entropy. `inputs` is a JAX array of what `NetworkPolicy.inputs` gives."""
    errors = optax.softmax_cross_entropy_with_integer_labels(logits(layers, inputs), targets)
    return errors.mean()


def simplicity(strength: float, layers: Layers) -> Any:
    """A penalty on large weights, and on heeding many features: teachers seldom do."""
    decay = sum((weights**2).sum() for weights, _ in layers) / 2
    return strength * (decay + 3 * abs(layers[0][0]).sum())


def distance(strength: float, anchor: Layers, layers: Layers) -> Any:
    """A penalty on straying from other parameters."""
    return strength / 2 * optax.tree.norm(optax.tree.sub(layers, anchor), squared=True)


def untrained(
    shown: Demonstrations, hidden: Sequence[int] = HIDDEN, seed: int = 0
) -> NetworkPolicy:
    """A random policy whose inputs are scaled to these demonstrations."""
    known = np.ma.masked_invalid(shown.states)
    centre, spread = known.mean(0).filled(0.0), known.std(0).filled(0.0)
    scale = np.where(spread > 1e-9 * np.abs(centre), spread, 1.0)
    layers = random_layers(len(shown.features), len(shown.behaviours), hidden, seed)
    return NetworkPolicy(shown.features, shown.behaviours, centre, scale, layers)


def refine(
    policy: NetworkPolicy,
    shown: Demonstrations,
    *,
    steps: int,
    penalty: Partial,
    seed: int,
) -> NetworkPolicy:
    """Continue from a policy's parameters with Adam, the rate falling to zero along a cosine.

    `penalty(layers)` is added to the loss. As a `jax.tree_util.Partial` of a module-level function
    it is compiled once, whatever arrays it binds. Rows are drawn in proportion to the
    emphasis that corrections get.
    """
    inputs = policy.inputs(shown.states).astype(np.float32)
    targets = shown.targets(policy.behaviours).astype(np.int32)
    bounds = shown.emphasis.cumsum()
    rng = np.random.default_rng(seed)
    layers = jax.tree.map(lambda array: np.asarray(array, np.float32), policy.layers)
    state = layers, _ADAM.init(layers)
    for done in range(0, steps, CHUNK):
        rows = bounds.searchsorted(bounds[-1] * rng.random((CHUNK, BATCH)), "right")
        rates = RATE * (1 + np.cos(np.pi * (done + np.arange(CHUNK)) / steps)) / 2
        state = _descend(state, inputs[rows], targets[rows], rates, steps - done, penalty)
    return replace(policy, layers=jax.tree.map(np.array, state[0]))


def train(shown: Demonstrations, hidden: Sequence[int] = HIDDEN, seed: int = 0) -> NetworkPolicy:
    """A new policy for these demonstrations."""
    penalty = Partial(simplicity, prior_strength(len(shown)))  # type: ignore[no-untyped-call]
    return refine(untrained(shown, hidden, seed), shown, steps=STEPS, penalty=penalty, seed=seed)


def adapt(policy: NetworkPolicy, shown: Demonstrations, seed: int = 0) -> NetworkPolicy:
    """Fit a policy that was learned elsewhere to these demonstrations, staying near it."""
    new = [behaviour for behaviour in shown.behaviours if behaviour not in policy.behaviours]
    shown = shown.in_columns(policy.encoding.union(shown.encoding.without(MEMORY)))
    more, ((first, biases), *rest) = (0, len(shown.features) - len(policy.features)), policy.layers
    *hidden, (weights, biases) = (np.pad(first, [more, (0, 0)]), biases), *rest
    layers = [*hidden, (np.pad(weights, [(0, 0), (0, len(new))]), np.pad(biases, (0, len(new))))]
    centre, scale = np.pad(policy.centre, more), np.pad(policy.scale, more, constant_values=1)
    start = NetworkPolicy(shown.features, (*policy.behaviours, *new), centre, scale, layers)
    penalty = Partial(distance, 10 * prior_strength(len(shown)), layers)  # type: ignore[no-untyped-call]
    return refine(start, shown, steps=STEPS // 4, penalty=penalty, seed=seed)


def prior_strength(rows: float) -> float:
    """It fades as data grows, and is capped so that a handful of rows can still be fitted."""
    return 1 / (rows + 1000)


@jax.jit
def _descend(state: Any, inputs: Any, targets: Any, rates: Any, left: int, penalty: Partial) -> Any:
    def objective(layers: Layers, step: int) -> Any:
        return loss(layers, inputs[step], targets[step]) + penalty(layers)

    def update(step: int, state: Any) -> Any:
        layers, moments = state
        direction, moments = _ADAM.update(jax.grad(objective)(layers, step), moments)
        return optax.tree.add_scale(layers, -rates[step], direction), moments

    return jax.lax.fori_loop(0, jax.numpy.minimum(left, CHUNK), update, state)
