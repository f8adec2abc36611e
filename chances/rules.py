"""Conjunctions of up to three conditions under which attempts go unusually badly, or well.

Every node of some boosted trees is a candidate. The few that explain most are kept, and become
terms of the regression (Friedman and Popescu, RuleFit, 2008).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..mdrs.tensors.blas import one_blas_thread
from .context import Encoding, Rows
from .dispersion import dispersion
from .groups import Flags, Floats, Ints, expit
from .trees import TreeInputs

MOST_RULES = 8
EVIDENCE, CONDITION_COST = 4.0, 4.0
"""The gain in log likelihood that a rule must bring, and that it must bring for each condition."""
_TREES, _TRIED, _VARIANCE = 16, 3, 9.0
_SETTINGS = {
    "learning_rate": 0.25,
    "max_cat_to_onehot": 10**6,
    "min_gain_to_split": 2.0,
    "min_data_in_leaf": 5,
}
_Split = tuple[int, int, int, bool]
"""A condition, with the position of its input."""


class RuleCondition(NamedTuple):
    """That a row's place lies in a range or, if negated, that it does not."""

    of: Encoding | str
    """A feature, `robot` or `process`."""
    low: int
    high: int
    is_negated: bool
    share: float = 0
    """Of the rows in which it held. It holds so far where the value is unknown."""

    def holds(self, places: Ints) -> Flags:
        is_within = (places >= self.low) & (places <= self.high)
        return np.asarray((is_within != self.is_negated) & (places >= 0))


@dataclass(frozen=True, eq=False)
class Conjunction:
    """A feature that is 1 where all its conditions hold."""

    conditions: Sequence[RuleCondition]
    size = 1

    @property
    def keys(self) -> list[str]:
        return [*dict.fromkeys(of.key for of, *_ in self.conditions if isinstance(of, Encoding))]

    def encode(self, rows: Rows) -> tuple[Ints, Floats]:
        """As for `Encoding`."""
        weights = np.ones(1)
        for condition, table in zip(self.conditions, self._tables, strict=True):
            of = condition.of
            places = getattr(rows, of) if isinstance(of, str) else of.places(rows.context[of.key])
            weights = weights * table[np.minimum(places, len(table) - 2)]
        return np.zeros((1, *weights.shape), np.intp), weights[None]

    @cached_property
    def _tables(self) -> list[Floats]:
        """For each condition, its weight at each place up to one past its range, and then at -1."""
        return [np.append(c.holds(np.arange(c.high + 2)), c.share) for c in self.conditions]


def find_rules(rows: Rows, won: Flags, clusters: Sequence[Ints]) -> list[Conjunction]:
    """Those that have a key of the context. Robots and processes alone compete with them."""
    if (table := TreeInputs.of(rows)) is None:
        return []
    booster = table.boosted("binary", won.astype(float), _TREES, settings=_SETTINGS)
    inputs: list[Encoding | str] = ["robot", "process", *table.features]
    roots = (tree["tree_structure"] for tree in booster.dump_model()["tree_info"])
    parts = (combinations(p, size) for root in roots for p in _paths(root) for size in (1, 2, 3))
    candidates = sorted({tuple(sorted(part)) for some in parts for part in some})
    if not candidates:
        return []
    splits = {split for candidate in candidates for split in candidate}
    conditions = {split: RuleCondition(inputs[split[0]], *split[1:]) for split in splits}
    holds = {split: one.holds(table.places[split[0]]) for split, one in conditions.items()}

    for split, held in holds.items():
        known = np.count_nonzero(table.places[split[0]] >= 0)
        conditions[split] = conditions[split]._replace(share=float(held.sum() / max(known, 1)))

    def selected(among: Sequence[tuple[_Split, ...]]) -> list[tuple[_Split, ...]]:
        members = np.array([np.logical_and.reduce([holds[s] for s in one]) for one in among])
        costs = CONDITION_COST * np.array([*map(len, among)])
        return [among[at] for at in _forward_selection(members, costs, won, clusters)]

    # A tree may have had the right inputs at a wrong value, so the others are tried in its place.
    chosen = selected(candidates)
    variants = {
        (*one[:at], other, *one[at + 1 :])
        for one in chosen
        for at, split in enumerate(one)
        for other in splits
        if other[0] == split[0]
    }
    chosen = selected(sorted(variants)) if chosen else []
    rules = (Conjunction([conditions[split] for split in one]) for one in chosen)
    return [rule for rule in rules if rule.keys]


def _paths(node: Mapping[str, Any], above: tuple[_Split, ...] = ()) -> Iterator[tuple[_Split, ...]]:
    """The splits that lead to each leaf below a node of LightGBM's `dump_model`."""
    if "split_feature" not in node:
        yield above
        return
    threshold = int(float(node["threshold"]) // 1)
    low = threshold if node["decision_type"] == "==" else 0
    for side in ("left", "right"):
        split = node["split_feature"], low, threshold, side == "right"
        yield from _paths(node[f"{side}_child"], (*above, split))


def _forward_selection(
    members: Flags, costs: Floats, won: Flags, clusters: Sequence[Ints]
) -> list[int]:
    """The candidates that each add most to a logistic regression on those before.

    Args:
        members: Shape (candidates, rows): where each holds.
    """
    from scipy.special import rel_entr

    def sums(values: Floats) -> Floats:
        """Within each candidate's rows, and outside them."""
        within = as_numbers @ values.astype(np.float32)
        return np.array([within, values.sum() - within], float).clip(1e-3)

    chosen, as_numbers = list[int](), members.astype(np.float32)
    wins, losses = sums(won.astype(float)), sums((~won).astype(float))
    chance, loss = _logistic(members[chosen], won)
    while len(chosen) < MOST_RULES:
        expected = np.minimum(sums(chance), wins + losses - 1e-4)
        gains = (rel_entr(wins, expected) + rel_entr(losses, wins + losses - expected)).sum(0)
        # What rules that overlap it would give up to a candidate shows only once all are refitted.
        tried = {
            at: _logistic(members[[*chosen, at]], won)
            for at in np.argsort(costs - gains)[:_TRIED].tolist()
        }
        best = min(tried, key=lambda at: tried[at][1] + costs[at])
        spread = dispersion(won - chance, clusters, members[best].astype(np.intp))
        chance, new_loss = tried[best]
        if loss - new_loss < (EVIDENCE + costs[best]) * spread:
            break
        chosen.append(best)
        loss = new_loss
    # A rule that was only a rough start on a later one is dropped.
    for at in chosen.copy():
        others = [other for other in chosen if other != at]
        if (without := _logistic(members[others], won)[1]) < loss + EVIDENCE + costs[at]:
            chosen, loss = others, without
    return chosen


def _logistic(features: Flags, won: Flags) -> tuple[Floats, float]:
    """Each row's fitted chance, and the loss. Rows with the same features are fitted as one."""
    from scipy.optimize import minimize

    bits = np.arange(len(features))
    cell, size = ((1 << bits).astype(np.float32) @ features).astype(np.intp), 1 << len(bits)
    wins, attempts = np.bincount(cell, won, size), np.bincount(cell, minlength=size)
    design = np.vstack([np.ones(size), np.arange(size) >> bits[:, None] & 1])

    def loss(point: Floats) -> tuple[float, Floats]:
        log_odds, pull = point @ design, point / _VARIANCE
        value = attempts @ np.logaddexp(0, log_odds) - wins @ log_odds + point @ pull / 2
        return float(value), design @ (attempts * expit(log_odds) - wins) + pull

    with one_blas_thread():
        result = minimize(loss, np.zeros(len(design)), jac=True, method="L-BFGS-B", tol=1e-5)
    return expit(result.x @ design)[cell], float(result.fun)
