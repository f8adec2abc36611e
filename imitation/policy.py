"""A policy: a small network from a state to the behaviour that a teacher would choose.

It is plain arrays, and asking it takes numpy alone. `training` fits it.

>>> layers = [(np.array([[-2.0, 2.0]]), np.zeros(2))]
>>> policy = Policy(("gap",), ("stop", "go"), np.array([1.0]), np.array([0.5]), layers)
>>> policy.choose([[0.2], [3.0]]).tolist()
['stop', 'go']
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError

Floats = NDArray[np.float64]
Layers = list[tuple[Any, Any]]
"""The weights and biases of each layer, as numpy or JAX arrays."""

HIDDEN = (32, 32)
"""The hidden layers of Pierpaoli et al.'s network."""


def random_layers(
    inputs: int, outputs: int, hidden: Sequence[int] = HIDDEN, seed: int = 0
) -> Layers:
    """An untrained network, with Glorot's normal weights."""
    rng = np.random.default_rng(seed)
    return [
        (rng.normal(0, np.sqrt(2 / (m + n)), (m, n)).astype(np.float32), np.zeros(n, np.float32))
        for m, n in pairwise((inputs, *hidden, outputs))
    ]


def logits(layers: Layers, inputs: Any) -> Any:
    """The forward pass, in the array library that `inputs` belongs to."""
    tanh = inputs.__array_namespace__().tanh
    for weights, biases in layers[:-1]:
        inputs = tanh(inputs @ weights + biases)
    weights, biases = layers[-1]
    return inputs @ weights + biases


@dataclass(frozen=True, eq=False)
class Policy:
    """A network with the names of its inputs and outputs, and the scaling of its inputs."""

    features: tuple[str, ...]
    behaviours: tuple[str, ...]
    centre: Floats = field(repr=False)
    scale: Floats = field(repr=False)
    layers: Layers = field(repr=False)

    @property
    def hidden(self) -> list[int]:
        """The width of each hidden layer."""
        return [len(biases) for _, biases in self.layers[:-1]]

    def inputs(self, states: ArrayLike) -> Floats:
        """States as the network takes them. A missing value (NaN) counts as the typical one."""
        states = np.atleast_1d(np.asarray(states, float))
        if states.shape[-1] != len(self.features):
            raise InputError(
                f"the policy takes {len(self.features)} features ({', '.join(self.features)}), "
                f"not {states.shape[-1]}"
            )
        if np.isinf(states).any():
            raise InputError("a feature is infinite")
        return np.where(np.isnan(states), 0.0, (states - self.centre) / self.scale)

    def probabilities(self, states: ArrayLike) -> Floats:
        """The chance of each behaviour, for one state or for each row of many."""
        scores = logits(self.layers, self.inputs(states))
        chances: Floats = np.exp(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))
        return chances

    def choose(self, states: ArrayLike) -> NDArray[np.str_]:
        """The likeliest behaviour in each state."""
        return np.asarray(np.take(self.behaviours, self.probabilities(states).argmax(-1)))

    def ranked(self, state: ArrayLike) -> list[tuple[str, float]]:
        """Each behaviour and its chance in one state, best first."""
        chances = zip(self.behaviours, self.probabilities(state).tolist(), strict=True)
        return sorted(chances, key=lambda pair: -pair[1])

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All the numbers, by name. `from_arrays` is the inverse."""
        named = {"centre": self.centre, "scale": self.scale}
        for depth, (weights, biases) in enumerate(self.layers):
            named |= {f"weights{depth}": weights, f"biases{depth}": biases}
        return named

    @classmethod
    def from_arrays(
        cls, features: Sequence[str], behaviours: Sequence[str], arrays: Mapping[str, NDArray[Any]]
    ) -> Policy:
        count = sum(name.startswith("weights") for name in arrays)
        layers = [(arrays[f"weights{depth}"], arrays[f"biases{depth}"]) for depth in range(count)]
        return cls(tuple(features), tuple(behaviours), arrays["centre"], arrays["scale"], layers)
