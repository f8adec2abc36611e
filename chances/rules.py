"""Conjunctions of up to three conditions under which work goes unusually badly, or well.

A condition is a threshold on a number or on time, or a set of robots, processes or texts. Given the
others, the best condition on one input takes a single pass over the residuals, since the best set
is among those that begin or end a ranking of its values (Neill, fast subset scan, 2012).
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .context import Encoding, Input, Rows, inputs_of, is_ordered, places_of
from .groups import Floats, Ints

MOST_CONDITIONS = 3
THRESHOLD_COST, SET_COST = 4.5, 1.0
"""The gain in log likelihood that a condition must bring. A set adds that of naming its members."""
STEPS = 250
"""The thresholds that are tried on a number."""
FAINT = 0.1
"""The precision of a very wide prior."""
STARTS = 4
"""The search starts from the best condition on so many inputs, and from the opposite of each."""


class RuleCondition(NamedTuple):
    of: Input
    holds: Floats
    """1 or 0 at each place. Last, for an unknown value, comes the share of rows where it held."""


@dataclass(frozen=True, eq=False)
class Conjunction:
    """A feature that is 1 where all its conditions hold."""

    conditions: Sequence[RuleCondition]
    size = 1

    @property
    def keys(self) -> list[str]:
        return [*dict.fromkeys(of.key for of, _ in self.conditions if isinstance(of, Encoding))]

    def within(self, keys: Collection[str]) -> Conjunction:
        """Without its conditions on other keys, so that it stands for its average over those."""
        return Conjunction(
            [c for c in self.conditions if isinstance(c.of, str) or c.of.key in keys]
        )

    def encode(self, rows: Rows) -> tuple[Ints, Floats]:
        """As for `Encoding`."""
        weights = np.ones(1)
        for of, holds in self.conditions:
            weights = weights * holds[np.minimum(places_of(of, rows), len(holds) - 1)]
        return np.zeros((1, *weights.shape), np.intp), weights[None]


class _Subset(NamedTuple):
    """A condition during the search."""

    input: int
    places: tuple[int, ...]
    cost: float


class RuleSearch:
    """Finds the conjunctions in which the residuals of some rows gather."""

    def __init__(self, rows: Rows) -> None:
        self._inputs = [of for of in inputs_of(rows, STEPS) if np.ptp(places_of(of, rows))]
        self._places, self._costs = [], []
        for of in self._inputs:
            places = places_of(of, rows).astype(np.intp)
            size = int(places.max()) + 1 if isinstance(of, str) else of.size
            self._places.append(np.where(places < 0, size, places))
            cuts = np.arange(1, size)
            ways = np.log((size + 1 - cuts) / cuts).cumsum()  # Of choosing so many places.
            self._costs.append(THRESHOLD_COST + 0 * ways if is_ordered(of) else SET_COST + ways)

    def candidates(self, gradient: Floats, curvature: Floats) -> list[tuple[Conjunction, float]]:
        """The best conjunction found and the best few conditions alone, with their costs."""
        gradient = gradient - curvature * gradient.sum() / curvature.sum()
        values: dict[tuple[_Subset, ...], float] = {}
        extended: dict[tuple[_Subset, ...], list[tuple[_Subset, ...]]] = {}

        def extensions(rule: tuple[_Subset, ...]) -> list[tuple[_Subset, ...]]:
            """With the best further condition on each input, best first."""
            if rule not in extended:
                found = self._further(rule, gradient, curvature)
                extended[rule] = [tuple(sorted((*rule, choice))) for _, choice in found]
                values.update(zip(extended[rule], (value for value, _ in found), strict=True))
            return extended[rule]

        if not (starts := extensions(())[:STARTS]):
            return []
        rules = [*starts, *((self._opposite(choice),) for (choice,) in starts)]
        for _ in range(MOST_CONDITIONS - 1):
            rules = [extensions(rule)[0] for rule in rules]
        # An early condition was chosen without the later ones, so each is chosen again.
        last = None
        while last != (best := max(values, key=values.__getitem__)):
            last = best
            for left_out in range(len(best) + (len(best) < MOST_CONDITIONS)):
                extensions(best[:left_out] + best[left_out + 1 :])
        return [
            (Conjunction([*map(self._condition, rule)]), sum(choice.cost for choice in rule))
            for rule in dict.fromkeys([best, *starts])
        ]

    def _further(
        self, rule: Sequence[_Subset], gradient: Floats, curvature: Floats
    ) -> list[tuple[float, _Subset]]:
        """Each input's best condition within a rule, and what the whole gains beyond its cost."""
        rows, whole, found = np.arange(len(gradient)), curvature.sum(), []
        for choice in rule:
            rows = rows[(self._holds(choice) > 0).take(self._places[choice.input].take(rows))]
        weights = gradient[rows], curvature[rows]
        for at, (of, costs) in enumerate(zip(self._inputs, self._costs, strict=True)):
            places, size = self._places[at].take(rows), len(costs) + 1
            sums = np.array([np.bincount(places, one, size + 1)[:size] for one in weights])
            order = np.arange(size) if is_ordered(of) else np.argsort(sums[0] / (sums[1] + 0.5))
            below = sums[:, order].cumsum(1)
            score, information = np.stack([below[:, :-1], below[:, -1:] - below[:, :-1]], 1)
            values = gain_of(score, information * (1 - information / whole)) - costs
            is_above, cut = divmod(int(values.argmax()), len(costs))
            chosen = np.sort(np.split(order, [cut + 1])[is_above]).tolist()
            value = values.max() - sum(choice.cost for choice in rule)
            found.append((float(value), _Subset(at, tuple(chosen), float(costs[cut]))))
        return sorted(found, reverse=True)

    def _holds(self, choice: _Subset) -> Floats:
        return np.bincount(choice.places, minlength=len(self._costs[choice.input]) + 2).astype(
            float
        )

    def _opposite(self, choice: _Subset) -> _Subset:
        return choice._replace(places=tuple(np.flatnonzero(self._holds(choice)[:-1] == 0).tolist()))

    def _condition(self, choice: _Subset) -> RuleCondition:
        holds, places = self._holds(choice), self._places[choice.input]
        holds[-1] = holds[places[places < len(holds) - 1]].mean()
        return RuleCondition(self._inputs[choice.input], holds)


def tempered(score: Floats, information: Floats) -> Floats:
    """A score whose parabola is near the true log likelihood, also for a few rare failures."""
    step = score / (information + FAINT)
    return np.asarray(score * (1 + step**2 / 2) ** -0.09)


def gain_of(score: Floats, information: Floats) -> Floats:
    """What a coefficient of their own adds to the log likelihood of some rows."""
    return np.asarray(tempered(score, information) ** 2 / (information + FAINT) / 2)
