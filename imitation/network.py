"""A policy that is a small neural network. `training` fits it.

>>> layers = [(np.array([[-2.0, 2.0]]), np.zeros(2))]
>>> policy = NetworkPolicy(("gap",), ("stop", "go"), np.array([1.0]), np.array([0.5]), layers)
>>> policy.choose([[0.2], [3.0]]).tolist()
['stop', 'go']
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Floats
from .policy import Policy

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
class NetworkPolicy(Policy):
    """The layers, and the scaling of their inputs."""

    centre: Floats = field(repr=False)
    scale: Floats = field(repr=False)
    layers: Layers = field(repr=False)

    @property
    def hidden(self) -> list[int]:
        """The width of each hidden layer."""
        return [len(biases) for _, biases in self.layers[:-1]]

    def __str__(self) -> str:
        return f"a network with hidden layers of {' and '.join(map(str, self.hidden))}"

    def inputs(self, states: Floats) -> Floats:
        """States as the layers take them. A missing value counts as the typical one."""
        return np.where(np.isnan(states), 0.0, (states - self.centre) / self.scale)

    def log_chances(self, states: Floats) -> Floats:
        scores = logits(self.layers, self.inputs(states))
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))

    def arrays(self) -> dict[str, NDArray[Any]]:
        named = {"centre": self.centre, "scale": self.scale}
        for depth, (weights, biases) in enumerate(self.layers):
            named |= {f"weights{depth}": weights, f"biases{depth}": biases}
        return named

    @classmethod
    def from_arrays(
        cls, features: Sequence[str], behaviours: Sequence[str], arrays: Mapping[str, NDArray[Any]]
    ) -> NetworkPolicy:
        count = sum(name.startswith("weights") for name in arrays)
        layers = [(arrays[f"weights{depth}"], arrays[f"biases{depth}"]) for depth in range(count)]
        return cls(tuple(features), tuple(behaviours), arrays["centre"], arrays["scale"], layers)
