"""A policy's parameters as one vector, which is what the paper's equations work on.

>>> small = NetworkLayout(("gap",), ("go", "stop"), hidden=(2,))
>>> large = NetworkLayout(("gap", "speed"), ("go", "stop", "turn"), hidden=(2,))
>>> small.size, large.size, small.places_in(large).tolist()
(10, 15, [0, 1, 4, 5, 6, 7, 9, 10, 12, 13])
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...imitation.network import HIDDEN, Layers, random_layers
from ..messages import Array


class NetworkLayout(NamedTuple):
    features: tuple[str, ...]
    behaviours: tuple[str, ...]
    hidden: tuple[int, ...] = HIDDEN

    @property
    def widths(self) -> tuple[int, ...]:
        return len(self.features), *self.hidden, len(self.behaviours)

    @property
    def size(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    def random(self, seed: int) -> Array:
        return _joined(random_layers(len(self.features), len(self.behaviours), self.hidden, seed))

    def places_in(self, other: NetworkLayout) -> Array:
        """Where each parameter is in a network that has all of these features and behaviours."""
        layers = layers_of(np.arange(other.size), other.widths)
        rows = list(map(other.features.index, self.features))
        columns = list(map(other.behaviours.index, self.behaviours))
        layers[0] = layers[0][0][rows], layers[0][1]
        layers[-1] = layers[-1][0][:, columns], layers[-1][1][columns]
        return _joined(layers)


def layers_of(vector: Any, widths: tuple[int, ...]) -> Layers:
    """The weights and biases in a numpy or JAX vector."""
    layers, start = [], 0
    for inputs, outputs in pairwise(widths):
        block = vector[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        layers.append((block[:-1], block[-1]))
        start += block.size
    return layers


def _joined(layers: Layers) -> Array:
    return np.concatenate([array.ravel() for layer in layers for array in layer])
