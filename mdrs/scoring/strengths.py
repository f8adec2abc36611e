"""The *strength* of any atom: the weighted sum of its features, plus a network's output.

The strength is the log-odds of the atom's guess, up to a constant.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..signature import Floats, Indices, Pattern, unbound
from .features import Feature, weighted
from .model import Network

_CACHED_VALUES = 2**23
_SMALL_BLOCK = 4096
_ATOMS_AT_ONCE = 2**17
_ONE_THREAD = 2**18
"""OpenBLAS starts no threads, which stall on a busy machine, for so many multiplications."""


class _SlicePlan(NamedTuple):
    """How the features enter a slice with certain unbound modes."""

    varying: list[tuple[Feature, list[int], slice, list[int]]]
    """Those with an unbound mode: their sizes, their rows, and their shape for broadcasting."""
    of_varying: Floats
    fixed: list[tuple[Feature, list[int]]]
    """Those that are the same for the whole slice, with their sizes."""
    of_fixed: Floats
    """The columns of the first layer for each kind."""


class Strengths:
    """Computes strengths for lists of atoms and for whole slices, and upper bounds on them."""

    def __init__(
        self,
        features: Sequence[Feature],
        weights: Mapping[str, Sequence[float]],
        network: Network | None = None,
    ) -> None:
        self._network = network
        self._units = len(network.outputs) if network else 0
        self._features: list[Feature] = []
        self._layer: dict[str, Floats] = {}
        """Shape (values, 1 + units) for each feature: its weights in the sum and in each unit."""
        for feature in features:
            layer = np.zeros((len(feature.default), 1 + self._units))
            layer[:, 0] = weights.get(feature.name, feature.default)
            layer += network.inputs.get(feature.name, 0) if network else 0
            if layer.any():
                self._features.append(feature)
                self._layer[feature.name] = layer
        self._plans: dict[tuple[int, ...], _SlicePlan] = {}
        self._blocks: dict[tuple[str, Pattern], tuple[int, Floats]] = {}
        self._cached = 0
        self._shape: tuple[int, ...] = ()

    @property
    def has_bounds(self) -> bool:
        """A network has no bounds that are tight enough to be of use."""
        return self._network is None

    def direct_weights(self) -> list[tuple[Feature, Floats]]:
        """Each feature that counts, with its weights in the sum."""
        return [(feature, self._layer[feature.name][:, 0]) for feature in self._features]

    def at(self, indices: Indices) -> Floats:
        """The strengths of many atoms."""
        layer, strengths = self._columns(self._features), []
        for chunk in np.array_split(indices, 1 + len(indices) // _ATOMS_AT_ONCE):
            values = [feature.at(chunk[:, feature.modes]) for feature in self._features]
            stacked = np.concatenate([np.zeros((0, len(chunk))), *values])
            strengths.append(self._forward(layer, stacked, np.zeros(len(layer))))
        return np.concatenate(strengths)

    def block(self, pattern: Pattern, shape: tuple[int, ...]) -> Floats:
        """The strengths of a slice, in row-major order."""
        self._resize(shape)
        free = tuple(unbound(pattern))
        plan, sizes = self._plan(free, shape), [shape[mode] for mode in free]
        values = np.empty((plan.of_varying.shape[1], *sizes))
        for feature, own_sizes, rows, broadcast in plan.varying:
            values[rows] = self._block(feature, pattern, own_sizes).reshape(broadcast)
        fixed = [self._block(feature, pattern, own_sizes) for feature, own_sizes in plan.fixed]
        offsets = plan.of_fixed @ np.concatenate([np.zeros(0), *fixed])
        return self._forward(plan.of_varying, values.reshape(-1, math.prod(sizes)), offsets)

    def bounds(self, pattern: Pattern, mode: int, shape: tuple[int, ...]) -> Floats:
        """For each constant of an unbound mode, an upper bound on the strengths of its slice."""
        if not self.has_bounds:
            return np.full(shape[mode], np.inf)
        self._resize(shape)
        # The features that vary along one and the same mode are summed before they are bounded.
        along = {free: np.zeros(shape[free]) for free in unbound(pattern)}
        for feature in self._features:
            weights, sizes = self._layer[feature.name][:, 0], [shape[m] for m in feature.modes]
            own = [m for m in feature.modes if m in along]
            free = own[0] if own and mode not in own else mode
            if len(own) > 1:
                part = tuple(pattern[m] for m in feature.modes)
                along[free] += feature.bounds(weights, part, feature.modes.index(free), sizes)
            else:
                along[free] += weighted(weights, self._block(feature, pattern, sizes))
        bounds: Floats = along.pop(mode) + sum(sums.max() for sums in along.values())
        return bounds

    def _resize(self, shape: tuple[int, ...]) -> None:
        """Drop what was kept for a tensor of another shape."""
        if shape != self._shape:
            self._shape, self._plans, self._blocks, self._cached = shape, {}, {}, 0

    def _forward(self, layer: Floats, values: Floats, offsets: Floats) -> Floats:
        """From values of shape (rows, atoms), and what other features add to the first layer."""
        sums, step = np.empty((len(layer), values.shape[1])), 1 + _ONE_THREAD // (1 + layer.size)
        for first in range(0, values.shape[1], step):
            np.matmul(layer, values[:, first : first + step], out=sums[:, first : first + step])
        strengths: Floats = sums[0] + offsets[0]
        if self._network:
            # A ReLU of x + b is max(x, -b) + b, which saves a pass over the units.
            biases, outputs = offsets[1:] + self._network.biases, self._network.outputs
            np.maximum(sums[1:], -biases[:, None], out=sums[1:])
            strengths += weighted(outputs, sums[1:]) + outputs @ biases
        return strengths

    def _block(self, feature: Feature, pattern: Pattern, sizes: list[int]) -> Floats:
        """A feature's values, kept until they change: many slices agree in a feature's modes."""
        part = tuple([pattern[mode] for mode in feature.modes])
        key, revision = (feature.name, part), feature.revision
        if (kept := self._blocks.get(key)) and kept[0] == revision:
            return kept[1]
        block = feature.block(part, sizes)
        # A margin's long fiber is mostly zeros, and takes less time to make than room to keep.
        is_cheap = len(block) > 1 and len(part) > 1 and block.size > _SMALL_BLOCK
        if not is_cheap:
            if self._cached > _CACHED_VALUES:
                self._blocks, self._cached = {}, 0
            self._blocks[key] = revision, block
            self._cached += block.size + 64
        return block

    def _plan(self, free: tuple[int, ...], shape: tuple[int, ...]) -> _SlicePlan:
        if plan := self._plans.get(free):
            return plan
        varying, fixed, row = [], [], 0
        for feature in self._features:
            sizes, width = [shape[mode] for mode in feature.modes], len(feature.default)
            if set(free).isdisjoint(feature.modes):
                fixed.append((feature, sizes))
            else:
                broadcast = [width, *(shape[m] if m in feature.modes else 1 for m in free)]
                varying.append((feature, sizes, slice(row, row + width), broadcast))
                row += width
        of_varying, of_fixed = (self._columns([each[0] for each in of]) for of in (varying, fixed))
        plan = self._plans[free] = _SlicePlan(varying, of_varying, fixed, of_fixed)
        return plan

    def _columns(self, features: Sequence[Feature]) -> Floats:
        """The first layer's weights for these features, of shape (1 + units, values)."""
        layers = [self._layer[feature.name] for feature in features]
        return np.concatenate([np.zeros((0, 1 + self._units)), *layers]).T.copy()
