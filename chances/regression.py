"""Fits `Effects`: which terms the data supports, and how large their coefficients are.

A term's coefficients have a spike-and-slab prior that is learned with them (empirical Bayes), so
that a few large effects stand out from many absent ones. Each number that matters has a slope, and
one by robot. Other terms enter by forward selection, on their gain in marginal likelihood. Rows of
one case or one spell are not independent, so each term's evidence is discounted by its dispersion.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..mdrs.tensors.blas import one_blas_thread
from .context import ONSET, TIME, Encoding, Rows, features_of
from .dispersion import dispersion
from .effects import By, Effects, EffectTerm
from .groups import Flags, Floats, Groups, Ints
from .rules import Conjunction, RuleSearch, gain_of, tempered

Likelihood = Callable[[Floats], tuple[Floats, Floats]]
"""From each row's prediction to the gradient and the curvature of its log likelihood."""

EVIDENCE, FURTHER_EVIDENCE = 4.0, 2.5
"""The gain in log marginal likelihood that a key must bring, and each further term of one."""
RULE_EVIDENCE = 3.0
"""The same for a rule, beyond the cost of its conditions."""
ROUNDS = 4
MOST_RULES, FEWEST_FOR_RULES = 8, 300
"""Those that one search adds, and the rows that it needs."""
RULE_VARIANCE = 4.0
SLOPE_VARIANCE = 0.5
"""Of the priors of a rule's effect, and of a slope that all share, per standard deviation."""
STEP = 0.8
"""The share of a Newton step that is taken. A whole one can overshoot under Huber's loss."""
LONGEST_STEP = 6.0
"""The most that a step moves any row."""
CONTENDER = 0.3
"""Of the terms with this share of the best gain, a round takes the smallest. A table by robot or by
process can mimic an effect that all of them share, but predicts worse."""
DISPERSION_SAMPLE = 8000
MOST_CROSSED = 3
"""How many of a model's categories are tried two at a time."""
MOST_COEFFICIENTS = 200_000
"""In one term of context."""

_SLABS = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0], np.float32)
_SHARES = np.array([1.0, 0.2, 0.04], np.float32)
"""The priors that are tried: a slab's variance, and the share of the coefficients that have it."""
_SPIKE = 0.01
"""The variance of the other coefficients, as a share of the slab's."""


class Regression:
    """Fits models of some rows, each with its own keys of context.

    Args:
        rows: The robot, process and context of each row.
        shape: How many robots and processes there are, with one more for those not seen.
        likelihood: See `Likelihood`.
        clusters: Ways to label the rows so that those with one label may be correlated.
        rules: Each is a term of the models that have any of its keys. `find_rules` adds to them.
    """

    def __init__(
        self,
        rows: Rows,
        shape: tuple[int, int],
        likelihood: Likelihood,
        clusters: Sequence[Ints],
        rules: list[Conjunction],
    ) -> None:
        self._rules = rules
        self._rows, self._shape, self._clusters = rows, shape, clusters
        self._scopes: list[By] = ["all"]
        if np.ptp(rows.robot) and np.ptp(rows.process):
            self._scopes += ["robot", "process", "pair"]
        elif np.ptp(rows.robot) or np.ptp(rows.process):
            self._scopes += ["robot" if np.ptp(rows.robot) else "process"]
        self._pairs = Groups(rows.robot.astype(np.int64) * shape[1] + rows.process).numbers
        self._candidates: dict[str, list[_Design]] = {}
        self._plain = _Solution(likelihood, len(self._scopes) - 1, np.zeros(len(self._pairs)))
        self._trials: dict[tuple[_Solution, bytes], Floats] = {}
        self._fits: dict[frozenset[str | Conjunction], _Solution] = {frozenset(): self._plain}
        for design in self._designs(None, self._scopes):
            self._plain.add(design, 100.0 if design.term.by == "all" else 0.5)
        self._plain.improve(4)
        self._plain.allow_for(clusters)
        self._plain.improve(4)

    def _keys_alone(self) -> list[str]:
        """Those that have an effect on their own, strongest first.

        Where one has, so do the numbers whose slopes would if all rows were independent. A slope
        that is false costs little, and many weak ones together predict well.
        """
        slope, every = self._plain.slope(), self._terms_of(self._rows.context)
        keys = [entry.design.key for entry in self._ranked(slope, every, EVIDENCE)]
        if set(keys) - {TIME}:
            keys += [
                d.key
                for d in every
                if d.is_slope and d.key != TIME and slope.prior(d, 1)[0] > EVIDENCE
            ]
        return list(dict.fromkeys(keys))

    def keys_that_matter(self) -> list[str]:
        """Those that have an effect alone or in a rule, and those that have one beside these."""
        of_rules = (key for rule in self._rules for key in rule.keys)
        keys = list(dict.fromkeys([*self._keys_alone(), *of_rules]))
        if set(keys) - {TIME}:
            others = [d for d in self._terms_of(self._rows.context) if d.key not in keys]
            keys += [
                one.design.key for one in self._ranked(self._fit(keys).slope(), others, EVIDENCE)
            ]
        return list(dict.fromkeys(keys))

    def find_rules(self, keys: Collection[str], periods: Ints) -> None:
        """Add the conjunctions on some keys that gain most, one at a time.

        Args:
            periods: Long ones, by row. Unless a rule says when it holds, it must not rest on a
                single period, for which any key of that period would stand in.
        """
        if len(self._pairs) < FEWEST_FOR_RULES or not set(keys) - {ONSET}:
            return
        search = RuleSearch(self._rows._replace(context={k: self._rows.context[k] for k in keys}))
        fit = replace(self._plain)
        for _ in range(MOST_RULES):
            slope, best, most = fit.slope(), None, RULE_EVIDENCE
            for rule, cost in search.candidates(slope.gradient, slope.curvature):
                [design] = self._designs(rule, ["all"])
                gain = gain_of(slope.score(design), slope.information(design)).sum()
                if gain - cost > most:
                    clusters = [*self._clusters, *[periods] * (ONSET not in rule.keys)]
                    within = (design.cells.weights[0] > 0.5).astype(np.intp)
                    gain /= dispersion(slope.gradient, clusters, within)
                if gain - cost > most:
                    best, most = (rule, design), gain - cost
            if best is None:
                return
            fit.add(best[1], RULE_VARIANCE)
            fit.improve(3)
            # Robots, processes and time compete with the context, but have models of their own.
            if set(best[0].keys) - {ONSET}:
                self._rules.append(best[0])

    def fitted(self, keys: Collection[str] = ()) -> Effects:
        """The model that may use these keys."""
        return self._fit(keys).effects()

    def predicted_without(self, keys: Collection[str], is_left_out: Flags) -> Floats:
        """The predictions for all rows of the same terms, fitted again without some rows."""
        if (question := (self._fit(keys), is_left_out.tobytes())) in self._trials:
            return self._trials[question]

        def likelihood(predicted: Floats) -> tuple[Floats, Floats]:
            gradient, curvature = self._plain.likelihood(predicted)
            return gradient * ~is_left_out, curvature * ~is_left_out

        fit = replace(self._fit(keys), likelihood=likelihood)
        fit.improve(3)
        return self._trials.setdefault(question, fit.predicted)

    def _fit(self, keys: Collection[str]) -> _Solution:
        rules = [rule for rule in self._rules if set(rule.keys) & set(keys)]
        if (terms := frozenset[str | Conjunction]([*keys, *rules])) not in self._fits:
            fit = self._fits[terms] = replace(self._plain)
            designs = self._terms_of(keys)
            for rule in rules:
                fit.add(self._designs(rule.within(keys), ["all"])[0], RULE_VARIANCE)
            for design in designs:
                if design.is_slope:
                    fit.add(design, (SLOPE_VARIANCE if design.size == 1 else 0.05))
            fit.improve(3)
            self._grow(fit, [design for design in designs if not design.is_slope])
            self._grow(fit, self._crossed(fit))
            fit.allow_for(self._clusters)
            fit.improve(2)
        return self._fits[terms]

    def _grow(self, fit: _Solution, left: list[_Design]) -> None:
        """Add terms while they gain enough."""
        for _ in range(ROUNDS):
            if not (ranked := self._ranked(fit.slope(), left, FURTHER_EVIDENCE)):
                return
            contenders = [entry for entry in ranked if entry.gain > CONTENDER * ranked[0].gain]
            contenders.sort(key=lambda entry: entry.design.size)
            taken = set()
            for _, design, variances, spread in contenders:
                if design.key not in taken:
                    taken.add(design.key)
                    fit.add(design, variances if design.size > 1 else SLOPE_VARIANCE, spread)
                    left.remove(design)
            fit.improve(2)

    def _terms_of(self, keys: Collection[str]) -> list[_Design]:
        for key in keys:
            if key not in self._candidates:
                features = features_of(key, self._rows.context[key])
                self._candidates[key] = [
                    d for f in features for d in self._designs(f, self._scopes)
                ]
        return [design for key in keys for design in self._candidates[key]]

    def _crossed(self, fit: _Solution) -> list[_Design]:
        """Tables by two categories, such as a trip's ends."""
        features = dict.fromkeys(design.term.feature for design in fit.designs)
        categories = [
            one for one in features if isinstance(one, Encoding) and one.shape == "levels"
        ]
        return [
            design
            for one, other in combinations(categories[:MOST_CROSSED], 2)
            if one.size * other.size < len(self._pairs) / 4
            for design in self._designs(replace(one, within=other), ["all"])
        ]

    def _designs(
        self, feature: Encoding | Conjunction | None, scopes: Sequence[By]
    ) -> list[_Design]:
        index: Ints = np.zeros((1, len(self._pairs)), np.intp)
        weights: Floats = np.ones(index.shape)
        if feature:
            index, weights = feature.encode(self._rows)
        cells = _PairSums(self._pairs, index, weights)
        return [
            _Design(term, self._rows, term.shape(*self._shape), cells)
            for term in (EffectTerm(by, feature) for by in scopes)
            if not feature or np.prod(term.shape(*self._shape)) <= MOST_COEFFICIENTS
        ]

    def _ranked(
        self, slope: _Slope, designs: Sequence[_Design], needed: float
    ) -> list[_ScoredTerm]:
        """The terms that would gain enough, best first."""
        found = []
        for design in designs:
            if slope.prior(design, 1)[0] > needed:
                spread = design.dispersion(slope, self._clusters)
                gain, variances = slope.prior(design, spread)
                if gain > needed:
                    found.append(_ScoredTerm(gain, design, variances, spread))
        return sorted(found, key=lambda entry: -entry.gain)


class _ScoredTerm(NamedTuple):
    gain: float
    design: _Design
    variances: Floats
    dispersion: float


class _PairSums:
    """A feature's entries, grouped by pair and coefficient. Its terms are sums of such cells."""

    def __init__(self, pairs: Ints, index: Ints, weights: Floats) -> None:
        self.weights = weights
        self.is_plain = bool((weights == 1).all())
        groups = Groups((pairs * (int(index.max()) + 1) + index).ravel())
        self.of_entry = groups.numbers.reshape(index.shape)
        firsts = groups.order[groups.starts]
        self.row, self.index = firsts % len(pairs), index.ravel()[firsts]
        """For each cell, one of its rows and its coefficient within the feature."""
        self.pair = pairs[self.row]

    def sums(self, values: Floats, power: int = 1) -> Floats:
        """For each cell, the sum of its rows' values times their weights to a power."""
        weighted = values if self.is_plain else values * self.weights**power
        return np.asarray(np.bincount(self.of_entry.ravel(), weighted.ravel()), float)

    def spread(self, values: Floats) -> Floats:
        """Each row's weighted sum of its cells' values."""
        taken = values.take(self.of_entry)
        return np.asarray(taken[0] if self.is_plain else np.einsum("ij,ij->j", taken, self.weights))


class _Design:
    """One term's columns of the design matrix, for those of its coefficients that some row uses."""

    def __init__(
        self, term: EffectTerm, rows: Rows, shape: tuple[int, int, int], cells: _PairSums
    ) -> None:
        self.term, self.shape, self.cells = term, shape, cells
        self.key = term.feature.keys[0] if term.feature and term.feature.keys else ""
        robots, processes = rows.robot[cells.row] % shape[0], rows.process[cells.row] % shape[1]
        flat = np.ravel_multi_index((robots, processes, cells.index), shape)
        self.used, self.of_cell = np.unique(flat, return_inverse=True)
        self.size, self._dispersions = len(self.used), dict[bool, float]()
        is_line = isinstance(term.feature, Encoding) and term.feature.shape == "line"
        self.is_slope = is_line and (term.by == "robot" or (term.by == "all" and self.key != TIME))

    def totals(self, by_cell: Floats) -> Floats:
        return np.asarray(np.bincount(self.of_cell, by_cell), float)

    def dispersion(self, slope: _Slope, clusters: Sequence[Ints]) -> float:
        """How many of its rows are worth one independent row. Context may change that, once."""
        if slope.has_context not in self._dispersions:
            last = slice(-DISPERSION_SAMPLE, None)
            weights = self.cells.weights[:, last]
            self._dispersions[slope.has_context] = dispersion(
                (slope.gradient[last] * weights).ravel(),
                [np.tile(labels[last], len(weights)) for labels in clusters],
                self.of_cell[self.cells.of_entry[:, last]].ravel(),
                (slope.curvature[last] * weights**2).ravel(),
            )
        return self._dispersions[slope.has_context]


class _Slope:
    """The log likelihood's gradient and curvature at one point, as each term sees them."""

    def __init__(
        self, gradient: Floats, curvature: Floats, pairs: _Fitted, has_context: bool
    ) -> None:
        self.gradient, self.curvature, self.has_context = gradient, curvature, has_context
        finest = self._finest = pairs.design
        self._doubts = 1 / (finest.cells.sums(curvature) + 1 / pairs.variances[finest.of_cell])
        self._sums: dict[_PairSums, tuple[Floats, Floats, Floats]] = {}

    def score(self, design: _Design) -> Floats:
        return design.totals(self._of(design.cells)[0])

    def diagonal(self, design: _Design) -> Floats:
        """The information in each coefficient's rows, were all other coefficients known."""
        return design.totals(self._of(design.cells)[1])

    def information(self, design: _Design) -> Floats:
        """The same, less what the pairs' own coefficients could explain as well."""
        return design.totals(self._of(design.cells)[1 if design is self._finest else 2])

    def prior(self, design: _Design, spread: float) -> tuple[float, Floats]:
        """`_best_prior` for a term that is not yet in the model, at some dispersion.

        The scores are tempered, or a large table would gain by each lone failure in it.
        """
        information = self.information(design)
        return _best_prior(tempered(self.score(design), information), information, spread)

    def with_best_prior(self, term: _Fitted) -> _Fitted:
        """The same for a term that is."""
        information = self.information(term.design)
        score = self.score(term.design) + information * term.coefficients
        return term._replace(variances=_best_prior(score, information, term.dispersion)[1])

    def _of(self, cells: _PairSums) -> tuple[Floats, Floats, Floats]:
        if cells not in self._sums:
            whole = cells.sums(self.curvature, 2)
            shared = cells.sums(self.curvature) ** 2 * self._doubts[cells.pair]
            self._sums[cells] = cells.sums(self.gradient), whole, np.maximum(whole - shared, 0)
        return self._sums[cells]


class _Fitted(NamedTuple):
    design: _Design
    coefficients: Floats
    variances: Floats
    """Of their priors."""
    dispersion: float


@dataclass(eq=False)
class _Solution:
    """Terms as they are fitted so far. Changing one of these leaves its copies as they were."""

    likelihood: Likelihood
    finest: int
    """The position of the pairs' term."""
    predicted: Floats
    terms: Sequence[_Fitted] = ()

    @property
    def designs(self) -> list[_Design]:
        return [term.design for term in self.terms]

    def add(self, design: _Design, variances: Floats | float, spread: float = 1) -> None:
        term = _Fitted(design, np.zeros(design.size), np.full(design.size, variances), spread)
        self.terms = [*self.terms, term]

    def allow_for(self, clusters: Sequence[Ints]) -> None:
        """Measure each term's dispersion from the residuals."""
        slope, terms = self.slope(), []
        for design, means, variances, _ in self.terms:
            spread = design.dispersion(slope, clusters)
            # A slope that is clearly steep may be so.
            steep = np.maximum(SLOPE_VARIANCE, means**2 / spread) / spread
            terms.append(
                _Fitted(
                    design, means, steep if design.size == 1 and design.key else variances, spread
                )
            )
        self.terms = terms

    def slope(self) -> _Slope:
        return _Slope(
            *self.likelihood(self.predicted),
            self.terms[self.finest],
            bool(self.terms[-1].design.key),
        )

    def improve(self, steps: int) -> None:
        """Take Newton steps, and choose the priors again between them."""
        for step in range(steps):
            slope = self.slope()
            self.terms = [
                slope.with_best_prior(t) if step and t.design.size > 1 else t for t in self.terms
            ]
            changes, ascent = self._newton_step(slope)
            moves = self._predicted(changes)
            longest = np.abs(moves).max() + 1e-9
            damping = min(LONGEST_STEP / longest, STEP)
            if longest > LONGEST_STEP / 2:  # Past the maximum, log odds could swing to and fro.
                beyond = self.likelihood(self.predicted + damping * moves)[0]
                fall = ((slope.gradient - beyond) * moves).sum()
                damping *= ascent / fall if fall > ascent > 0 else 1
            self.terms = [
                term._replace(coefficients=term.coefficients + damping * change)
                for term, change in zip(self.terms, changes, strict=True)
            ]
            self.predicted = self.predicted + damping * moves

    def effects(self) -> Effects:
        slope, tables = self.slope(), []
        for design, means, priors, spread in self.terms:
            table = np.zeros((2, int(np.prod(design.shape))))
            table[1] = priors.mean() * spread
            table[:, design.used] = means, spread / (slope.diagonal(design) + 1 / priors)
            tables.append(table.reshape(2, *design.shape))
        return Effects([design.term for design in self.designs], tables)

    def _predicted(self, coefficients: Sequence[Floats]) -> Floats:
        by_cell: dict[_PairSums, Floats] = {}
        for design, values in zip(self.designs, coefficients, strict=True):
            by_cell[design.cells] = by_cell.get(design.cells, 0) + values[design.of_cell]
        return sum((cells.spread(values) for cells, values in by_cell.items()), np.zeros(1))

    def _newton_step(self, slope: _Slope) -> tuple[list[Floats], float]:
        """By conjugate gradients, with the slope of the log posterior along it."""
        from scipy.sparse.linalg import LinearOperator, cg

        ends = np.cumsum([0, *(design.size for design in self.designs)]).tolist()
        precisions = 1 / np.concatenate([term.variances for term in self.terms])
        # In these units the Hessian's diagonal is 1, and the tolerance is in standard errors.
        units = (np.concatenate([*map(slope.diagonal, self.designs)]) + precisions) ** -0.5

        def parted(values: Floats) -> list[Floats]:
            return [values[start:end] for start, end in pairwise(ends)]

        def times_hessian(scaled: Floats) -> Floats:
            direction = scaled * units
            by_row = slope.curvature * self._predicted(parted(direction))
            sums = {cells: cells.sums(by_row) for cells in {d.cells for d in self.designs}}
            totals = [design.totals(sums[design.cells]) for design in self.designs]
            return np.asarray((np.concatenate(totals) + precisions * direction) * units)

        gradient = np.concatenate([*map(slope.score, self.designs)])
        gradient -= precisions * np.concatenate([term.coefficients for term in self.terms])
        hessian = LinearOperator((len(units), len(units)), times_hessian, dtype=float)
        with one_blas_thread():
            step, _ = cg(hessian, gradient * units, rtol=0.05, atol=0.1, maxiter=25)
        return parted(step * units), float((gradient * step * units).sum())


def _best_prior(score: Floats, information: Floats, spread: float) -> tuple[float, Floats]:
    """The best spike and slab for a term, from each coefficient's score and information at zero.

    Returns its gain in log marginal likelihood over having no such term, and for each coefficient
    the variance of the Gaussian prior that would shrink it as much.
    """
    variances = np.array([_SLABS, _SLABS * _SPIKE])[..., None]
    widths = 1 + variances * (information / spread).astype(np.float32)
    squares = ((score / spread) ** 2).astype(np.float32)
    slab, spike = (squares * variances / widths - np.log(widths)) / 2
    highest, shares = np.maximum(slab, spike), _SHARES[:, None, None]
    wide = shares * np.exp(np.maximum(slab - highest, -60))
    either = wide + (1 - shares) * np.exp(np.maximum(spike - highest, -60))
    gains = np.log(either).sum(2, float) + highest.sum(1, float) - (_SHARES[:, None] < 1)
    share, size = np.unravel_index(gains.argmax(), gains.shape)
    is_wide = (wide[share, size] / either[share, size]).astype(float)
    weights = np.array([is_wide, 1 - is_wide]) / widths[:, size]
    return float(gains.max()), (weights * variances[:, size]).sum(0) / weights.sum(0) / spread
