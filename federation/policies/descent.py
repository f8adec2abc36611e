"""What is learned from one teacher, in JAX: local updates (equation 5) and meta-learning."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from ...imitation.network import logits
from ...imitation.training import loss, prior_strength, simplicity
from ..messages import Array, nearest_power
from .layout import layers_of
from .tasks import Pull
from .teachers import RATE

BATCH = 48
SHOTS = 10
"""Meta-learning prepares for a teacher who shows this many demonstrations."""
INNER_STEPS, INNER_RATE = 3, 0.5

Widths = tuple[int, ...]


class Lesson(NamedTuple):
    """Demonstrations as a network takes them."""

    widths: Widths
    inputs: Array
    targets: Array
    weights: Array

    def rows(self, kept: Array) -> Lesson:
        return Lesson(self.widths, self.inputs[kept], self.targets[kept], self.weights[kept])

    def drawn(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        rows = rng.choice(len(self.inputs), shape, p=self.weights / self.weights.sum())
        return self.inputs[rows], self.targets[rows]

    def choices(self, vector: Array) -> Array:
        return np.asarray(logits(layers_of(vector, self.widths), self.inputs).argmax(1))

    def favourite(self, centres: Array) -> int:
        """The model that agrees with most of it."""
        agreement = [self.weights @ (self.choices(centre) == self.targets) for centre in centres]
        return int(np.argmax(agreement))


def descend(
    start: Array,
    lesson: Lesson,
    pull: Pull,
    steps: int,
    rng: np.random.Generator,
    *,
    rows: float,
    meta: bool = False,
) -> Array:
    """Equation 5 with Adam's steps, the rate falling to zero.

    The penalty on weights fades with `rows`, the number of demonstrations behind the model.
    With `meta` this is MAML: the loss is that of the model after it has adapted to a few rows.
    """
    rates = np.linspace(RATE, 0, steps, endpoint=False)
    batches, decay = lesson.drawn((steps, BATCH), rng), prior_strength(rows)
    return np.asarray(_descend(start, *batches, rates, pull, decay, lesson.widths, meta))


def adapted(start: Array, lesson: Lesson) -> Array:
    """MAML's inner update, for a teacher who has shown little."""
    return np.asarray(_adapted(start, lesson.inputs, lesson.targets, lesson.widths))


def sensitivity(vector: Array, lesson: Lesson, rng: np.random.Generator) -> Array:
    """U of equation 10: how much the teacher's choices hang on each parameter, against the mean.

    It is the diagonal of the Fisher information, blurred to powers of two.
    """
    fisher = np.asarray(_fisher(vector, *lesson.drawn((4 * BATCH, 1), rng), lesson.widths))
    return nearest_power((fisher / (fisher.mean() + 1e-30)).clip(2**-4, 2**4))


def _loss(vector: Any, inputs: Any, targets: Any, widths: Widths) -> Any:
    return loss(layers_of(vector, widths), inputs, targets)


@partial(jax.jit, static_argnames="widths")
def _adapted(vector: Any, inputs: Any, targets: Any, widths: Widths) -> Any:
    for _ in range(INNER_STEPS):
        # First-order MAML: the outer gradient does not pass through the inner ones.
        gradient = jax.grad(_loss)(jax.lax.stop_gradient(vector), inputs, targets, widths)
        vector -= INNER_RATE * gradient / jax.numpy.maximum(optax.tree.norm(gradient), 1)
    return vector


@partial(jax.jit, static_argnames="widths")
def _fisher(vector: Any, inputs: Any, targets: Any, widths: Widths) -> Any:
    gradients = jax.vmap(lambda *row: jax.grad(_loss)(vector, *row, widths=widths))(inputs, targets)
    return (gradients**2).mean(0)


@partial(jax.jit, static_argnames=("widths", "meta"))
def _descend(
    start: Any,
    inputs: Any,
    targets: Any,
    rates: Any,
    pull: Pull,
    decay: float,
    widths: Widths,
    meta: bool,
) -> Any:
    adam = optax.scale_by_adam(eps=0.03)  # So large that small gradients take plain steps.

    def objective(vector: Any, inputs: Any, targets: Any) -> Any:
        penalty = pull.energy(vector) + simplicity(decay, layers_of(vector, widths))
        if meta:
            vector = _adapted(vector, inputs[:SHOTS], targets[:SHOTS], widths)
            inputs, targets = inputs[SHOTS:], targets[SHOTS:]
        return _loss(vector, inputs, targets, widths) + penalty

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        (vector, moments), (inputs, targets, rate) = state, batch
        direction, moments = adam.update(jax.grad(objective)(vector, inputs, targets), moments)
        return (vector - rate * direction, moments), None

    (end, _), _ = jax.lax.scan(step, (start, adam.init(start)), (inputs, targets, rates))
    return end
