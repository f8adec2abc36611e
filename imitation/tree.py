"""A policy that is a small decision tree, grown by scikit-learn's CART.

As in C4.5, a state takes both branches of a test if its value is missing, or lies between the
nearest ones that were shown on either side. So the tree is unsure where it was not taught.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .demonstrations import Demonstrations
from .features import Floats
from .policy import Policy

_NODE = np.dtype([("column", "i4"), ("left", "i4"), ("right", "i4"), ("low", "f8"), ("high", "f8")])
"""Values up to `low` go left, and those from `high` go right. A leaf has no column: -1."""
_PRIOR_ROWS = 0.5
"""Added to a leaf, spread over the behaviours, so that a leaf of a few rows is unsure."""


class Comparison(NamedTuple):
    column: int
    is_above: bool
    threshold: float


@dataclass(frozen=True, eq=False)
class TreePolicy(Policy):
    """The nodes, each before its children."""

    nodes: NDArray[np.void] = field(repr=False)
    weights: Floats = field(repr=False)
    """Shape (nodes, behaviours): the demonstrations that reach each node."""

    @classmethod
    def grown(cls, shown: Demonstrations, leaves: int, seed: int = 0) -> TreePolicy:
        from sklearn.tree import DecisionTreeClassifier

        # scikit-learn compares in single precision, which ranks survive and clock times do not.
        ranks = np.column_stack([np.unique(c, return_inverse=True)[1] for c in shown.states.T])
        ranks = np.where(np.isnan(shown.states), np.nan, ranks)
        model = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=leaves, random_state=seed
        )
        model.fit(ranks, shown.targets(shown.behaviours), sample_weight=shown.emphasis)
        tree, reached = model.tree_, model.decision_path(ranks).tocsc()
        nodes = np.zeros(tree.node_count, _NODE)
        nodes["left"], nodes["right"] = tree.children_left, tree.children_right
        nodes["column"] = np.maximum(tree.feature, -1)
        for node in nodes[:]:
            if node["column"] >= 0:
                left, right = (
                    shown.states[reached[:, node[side]].indices, node["column"]]
                    for side in ("left", "right")
                )
                node["low"] = np.fmax.reduce(left, initial=-np.finfo("f4").max)
                node["high"] = np.fmin.reduce(right, initial=np.finfo("f4").max)
        weights = tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
        return cls(shown.features, shown.behaviours, nodes, weights)

    def pruned(self, leaves: int) -> TreePolicy:
        """The tree as it was at this size: it grew by its best split, two nodes at a time."""
        nodes = self.nodes[: 2 * leaves - 1].copy()
        nodes["column"][nodes["left"] >= len(nodes)] = -1
        return replace(self, nodes=nodes, weights=self.weights[: len(nodes)])

    def __str__(self) -> str:
        return f"a decision tree of {len(list(self.rules()))} rules"

    def log_chances(self, states: Floats) -> Floats:
        totals, chances = self.weights.sum(1), np.zeros((*states.shape[:-1], len(self.behaviours)))
        smoothed = self.weights + _PRIOR_ROWS / len(self.behaviours)
        shares = smoothed / smoothed.sum(1, keepdims=True)
        waiting = [(0, np.ones(states.shape[:-1]))]
        while waiting:
            node, reach = waiting.pop()
            column, left, right, low, high = self.nodes[node].item()
            if column < 0:
                chances += reach[..., None] * shares[node]
                continue
            above = ((states[..., column] - low) / (high - low)).clip(0, 1)
            above = reach * np.where(np.isnan(above), totals[right] / totals[node], above)
            waiting += [pair for pair in ((left, reach - above), (right, above)) if pair[1].any()]
        return np.log(chances)

    def rules(self, node: int = 0) -> Iterator[tuple[list[Comparison], str]]:
        """The tests on the way to each choice. A test that changes no choice is left out."""
        column, left, right, low, high = self.nodes[node].item()
        if column < 0:
            yield [], self.behaviours[self.weights[node].argmax()]
            return
        sides = list(self.rules(left)), list(self.rules(right))
        if len({choice for side in sides for _, choice in side}) == 1:
            yield [], sides[0][0][1]
            return
        for is_above, side in zip((False, True), sides, strict=True):
            test = Comparison(column, is_above, _round_between(low, high))
            for later, choice in side:
                is_implied = any(other[:2] == test[:2] for other in later)
                yield (later if is_implied else [test, *later]), choice

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"reached": self.weights} | {n: self.nodes[n].copy() for n in _NODE.names or ()}

    @classmethod
    def from_arrays(
        cls, features: Sequence[str], behaviours: Sequence[str], arrays: Mapping[str, NDArray[Any]]
    ) -> TreePolicy:
        nodes = np.zeros(len(arrays["reached"]), _NODE)
        for name in _NODE.names or ():
            nodes[name] = arrays[name]
        return cls(tuple(features), tuple(behaviours), nodes, arrays["reached"])


def _round_between(low: float, high: float) -> float:
    """The shortest number that is near the middle of two others.

    >>> _round_between(0.97, 1.02), _round_between(20, 21)
    (1.0, 20.5)
    """
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(number for number in rounded if abs(number - middle) <= (high - low) / 4)
