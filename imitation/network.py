"""A policy that is a small neural network. `training` fits it.

>>> weights_and_biases = np.array([-2.0, 2.0, 0.0, 0.0])
>>> policy = NetworkPolicy(("gap",), ("stop", "go"), np.ones(1), np.ones(1), weights_and_biases, ())
>>> policy.choose([[0.2], [3.0]]).tolist()
['stop', 'go']
>>> policy.rearranged(["light", "Gap"], ["go", "turn", "stop"]).layers[0][0].tolist()
[[0.0, 0.0, 0.0], [2.0, 0.0, -2.0]]
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Floats, places_among
from .policy import Policy

Layers = list[tuple[Any, Any]]
"""The weights and biases of each layer, as numpy or JAX arrays."""

HIDDEN = (32, 32)
"""The hidden layers of Pierpaoli et al.'s network."""


def random_vector(widths: Sequence[int], seed: int) -> NDArray[np.float32]:
    """The parameters of an untrained network, with Glorot's normal weights."""
    rng = np.random.default_rng(seed)
    layers = [
        (rng.normal(0, np.sqrt(2 / (m + n)), m * n), np.zeros(n)) for m, n in pairwise(widths)
    ]
    return _joined(layers).astype(np.float32)


def layers_of(vector: Any, widths: Sequence[int]) -> Layers:
    """The weights and biases in a numpy or JAX vector."""
    shapes = [shape for m, n in pairwise(widths) for shape in ((m, n), (n,))]
    parts = vector.__array_namespace__().split(vector, np.cumsum([*map(math.prod, shapes)])[:-1])
    arrays = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def logits(layers: Layers, inputs: Any) -> Any:
    """The forward pass, in the array library that `inputs` belongs to."""
    tanh = inputs.__array_namespace__().tanh
    for weights, biases in layers[:-1]:
        inputs = tanh(inputs @ weights + biases)
    weights, biases = layers[-1]
    return inputs @ weights + biases


@dataclass(frozen=True, eq=False)
class NetworkPolicy(Policy):
    """The scaling of the inputs, and the weights and biases of all layers in one vector."""

    centre: Floats = field(repr=False)
    scale: Floats = field(repr=False)
    vector: NDArray[Any] = field(repr=False)
    hidden: tuple[int, ...] = HIDDEN

    @property
    def widths(self) -> tuple[int, ...]:
        return len(self.features), *self.hidden, len(self.behaviours)

    @cached_property
    def layers(self) -> Layers:
        return layers_of(self.vector, self.widths)

    def __str__(self) -> str:
        return f"a network with hidden layers of {' and '.join(map(str, self.hidden))}"

    def inputs(self, states: Floats) -> Floats:
        """States as the layers take them. A missing value counts as the typical one."""
        return np.where(np.isnan(states), 0.0, (states - self.centre) / self.scale)

    def log_chances(self, states: Floats) -> Floats:
        scores = logits(self.layers, self.inputs(states))
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))

    def rearranged(self, features: Sequence[str], behaviours: Sequence[str]) -> NetworkPolicy:
        """The network with other columns and behaviours. Those that are new have zero weights."""
        rows = places_among(features, self.features)
        columns = places_among(behaviours, self.behaviours)
        layers, one_more = list(self.layers), (0, 1)
        layers[0] = np.pad(layers[0][0], [one_more, (0, 0)])[rows], layers[0][1]
        last = np.pad(np.vstack(layers[-1]), [(0, 0), one_more])[:, columns]
        layers[-1] = last[:-1], last[-1]
        scaling = np.append(self.centre, 0)[rows], np.append(self.scale, 1)[rows]
        return NetworkPolicy((*features,), (*behaviours,), *scaling, _joined(layers), self.hidden)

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
        hidden = tuple(len(biases) for _, biases in layers[:-1])
        scaling = arrays["centre"], arrays["scale"]
        return cls(tuple(features), tuple(behaviours), *scaling, _joined(layers), hidden)


def _joined(layers: Layers) -> NDArray[Any]:
    return np.concatenate([array.ravel() for layer in layers for array in layer])
