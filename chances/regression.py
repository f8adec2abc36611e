"""Fits `Effects`: which terms the data supports, and how large their coefficients are.

A term's coefficients have a spike-and-slab prior that is learned with them (empirical Bayes), so
that a few large effects stand out from many absent ones. Terms of context enter by forward
selection, on their gain in marginal likelihood. Rows of one case or one spell are not independent,
so each term's evidence is discounted by a cluster-robust estimate of its dispersion.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from .context import Feature, Rows, features_of
from .effects import By, Effects, Term
from .groups import Floats, Groups, Ints

Likelihood = Callable[[Floats], tuple[Floats, Floats]]
"""From each row's prediction to the gradient and the curvature of its log likelihood."""

EVIDENCE, FURTHER_EVIDENCE, SLOPE_EVIDENCE = 4.0, 2.5, 0.7
"""The gain in log marginal likelihood that the first term of context must bring, and each further
one. A further slope that all share, or that goes by robot, needs less: a false one costs little."""
ROUNDS = 6
STEP = 0.8
"""The share of a Newton step that is taken. A whole one can overshoot under Huber's loss."""
CONTENDER = 0.3
"""Of the terms with this share of the best gain, a round takes the smallest. A table by robot or by
process can mimic an effect that all of them share, but predicts worse."""
MOST_CROSSED = 4
"""How many of a model's keys are tried two at a time."""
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
    """

    def __init__(
        self, rows: Rows, shape: tuple[int, int], likelihood: Likelihood, clusters: Sequence[Ints]
    ) -> None:
        self._rows, self._shape, self._clusters = rows, shape, clusters
        self._scopes: list[By] = ["all"]
        if np.ptp(rows.robot) and np.ptp(rows.process):
            self._scopes += ["robot", "process", "pair"]
        elif np.ptp(rows.robot) or np.ptp(rows.process):
            self._scopes += ["robot" if np.ptp(rows.robot) else "process"]
        self._pairs = Groups(rows.robot.astype(np.int64) * shape[1] + rows.process).numbers
        self._candidates: dict[str, list[_Design]] = {}
        self._fitted: dict[frozenset[str], Effects] = {}
        self._plain = _Fit(likelihood, len(self._scopes) - 1)
        for design in self._designs(None, self._scopes):
            self._plain.add(design, 100.0 if design.term.by == "all" else 0.5)
        self._plain.improve(4)
        self._plain.allow_for(clusters)
        self._plain.improve(4)

    def keys_that_matter(self) -> list[str]:
        """Those that have an effect, strongest first: alone, or once the others are allowed for."""
        alone = self._ranked(self._plain, self._terms_of(self._rows.context))
        if not alone:
            return []
        whole = self.fitted(self._rows.context)
        keys = list(dict.fromkeys([*(entry.design.key for entry in alone), *whole.keys]))
        self._fitted[frozenset(keys)] = whole
        return keys

    def fitted(self, keys: Collection[str] = ()) -> Effects:
        """The model that may use these keys."""
        if frozenset(keys) not in self._fitted:
            self._fitted[frozenset(keys)] = self._selected(keys)
        return self._fitted[frozenset(keys)]

    def _selected(self, keys: Collection[str]) -> Effects:
        fit = self._plain.copy()
        self._grow(fit, self._terms_of(keys))
        if fit.has_context:
            self._grow(fit, self._crossed(fit.effects().keys[:MOST_CROSSED]))
            fit.improve(3)
        return fit.effects()

    def _grow(self, fit: _Fit, left: list[_Design]) -> None:
        """Add terms while they gain enough. The first rounds prefer those that all share."""
        for number in range(ROUNDS):
            if not (ranked := self._ranked(fit, left)):
                return
            contenders = [entry for entry in ranked if entry.design.term.by == "all"]
            if number > 1 or not contenders:
                contenders = [entry for entry in ranked if entry.gain > CONTENDER * ranked[0].gain]
            contenders.sort(key=lambda entry: entry.design.size)
            taken, largest = set(), max(2 * contenders[0].design.size, 5)
            for _, design, variances, dispersion in contenders:
                if design.key not in taken and design.size <= largest:
                    taken.add(design.key)
                    fit.add(design, variances if design.size > 1 else 1 / dispersion, dispersion)
                    left.remove(design)
            fit.improve(3)

    def _terms_of(self, keys: Collection[str]) -> list[_Design]:
        for key in keys:
            if key not in self._candidates:
                features = features_of(key, self._rows.context[key])
                self._candidates[key] = [
                    d for f in features for d in self._designs(f, self._scopes)
                ]
        return [design for key in keys for design in self._candidates[key]]

    def _crossed(self, keys: Sequence[str]) -> list[_Design]:
        """The terms in which one key's effect depends on another's level, as with a trip's ends."""
        features = [d.term.feature for d in self._terms_of(keys) if d.term.by == "all"]
        return [
            design
            for one, other in permutations(filter(None, features), 2)
            if other.shape == "levels" and (one.key < other.key or one.shape != "levels")
            if one.key != other.key and one.size * other.size < len(self._pairs) / 4
            for design in self._designs(replace(one, within=other), ["all"])
        ]

    def _designs(self, feature: Feature | None, scopes: Sequence[By]) -> list[_Design]:
        index: Ints = np.zeros((1, len(self._pairs)), np.intp)
        weights: Floats = np.ones(index.shape)
        if feature:
            index, weights = feature.encode(self._rows.context)
        cells = _Cells(self._pairs, index, weights)
        return [
            _Design(term, self._rows, term.shape(*self._shape), cells)
            for term in (Term(by, feature) for by in scopes)
            if not feature or np.prod(term.shape(*self._shape)) <= MOST_COEFFICIENTS
        ]

    def _ranked(self, fit: _Fit, designs: Sequence[_Design]) -> list[_Candidate]:
        """The terms that would gain enough, best first."""
        found, slope = [], fit.slope()
        for design in designs:
            score, information = slope.score(design), slope.information(design)
            is_slope = design.shape[1:] == (1, 1) and fit.has_context
            needed = (
                SLOPE_EVIDENCE if is_slope else FURTHER_EVIDENCE if fit.has_context else EVIDENCE
            )
            if _best_prior(score, information, 1)[0] > needed:
                dispersion = design.dispersion(slope, self._clusters)
                gain, variances = _best_prior(score, information, dispersion)
                if gain > needed:
                    found.append(_Candidate(gain, design, variances, dispersion))
        return sorted(found, key=lambda entry: -entry.gain)


class _Candidate(NamedTuple):
    gain: float
    design: _Design
    variances: Floats
    dispersion: float


class _Cells:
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

    def __init__(self, term: Term, rows: Rows, shape: tuple[int, int, int], cells: _Cells) -> None:
        self.term, self.shape, self.cells = term, shape, cells
        self.key = term.feature.key if term.feature else ""
        robots, processes = rows.robot[cells.row] % shape[0], rows.process[cells.row] % shape[1]
        flat = np.ravel_multi_index((robots, processes, cells.index), shape)
        self.used, self.of_cell = np.unique(flat, return_inverse=True)
        self.size = len(self.used)

    def totals(self, by_cell: Floats) -> Floats:
        return np.asarray(np.bincount(self.of_cell, by_cell), float)

    def dispersion(self, slope: _Slope, clusters: Sequence[Ints]) -> float:
        """How many of its rows are worth one independent row.

        That is how much more the residuals vary when each cluster's rows are taken together. They
        are residuals from the term's own effects, but for those that rest on a single cluster.
        """
        coefficient, weights = self.of_cell[self.cells.of_entry].ravel(), self.cells.weights
        scores, information = (
            (slope.gradient * weights).ravel(),
            (slope.curvature * weights**2).ravel(),
        )
        totals = np.bincount(coefficient, information) + 1e-9
        effects, found = np.bincount(coefficient, scores) / totals, [1.0]
        for labels in clusters:
            labels = Groups(np.where(labels < 0, -1 - np.arange(len(labels)), labels)).numbers
            groups = Groups(np.tile(labels, len(weights)) * self.size + coefficient)
            own = groups.labels % self.size
            shares = np.bincount(groups.numbers, information) / totals[own]
            is_spread = np.bincount(own, shares**2) < 0.7
            residuals = scores - information * (effects * is_spread)[coefficient]
            apart = np.bincount(groups.numbers, residuals**2)
            together = np.bincount(groups.numbers, residuals) ** 2
            expected = apart @ (1 - shares * is_spread[own])
            found.append((together.sum() + apart.mean()) / (expected + apart.mean() + 1e-300))
        return float(max(found))


class _Slope:
    """The log likelihood's gradient and curvature at one point, as each term sees them."""

    def __init__(
        self, gradient: Floats, curvature: Floats, finest: _Design, priors: Floats
    ) -> None:
        self.gradient, self.curvature, self._finest = gradient, curvature, finest
        self._doubts = 1 / (finest.cells.sums(curvature) + 1 / priors[finest.of_cell])
        self._sums: dict[_Cells, tuple[Floats, Floats, Floats]] = {}

    def score(self, design: _Design) -> Floats:
        return design.totals(self._of(design.cells)[0])

    def diagonal(self, design: _Design) -> Floats:
        """The information in each coefficient's rows, were all other coefficients known."""
        return design.totals(self._of(design.cells)[1])

    def information(self, design: _Design) -> Floats:
        """The same, less what the pairs' own coefficients could explain as well."""
        return design.totals(self._of(design.cells)[1 if design is self._finest else 2])

    def _of(self, cells: _Cells) -> tuple[Floats, Floats, Floats]:
        if cells not in self._sums:
            whole = cells.sums(self.curvature, 2)
            shared = cells.sums(self.curvature) ** 2 * self._doubts[cells.pair]
            self._sums[cells] = cells.sums(self.gradient), whole, np.maximum(whole - shared, 0)
        return self._sums[cells]


class _Fit:
    """Terms with their coefficients and prior variances. Term `finest` is that of the pairs."""

    def __init__(self, likelihood: Likelihood, finest: int) -> None:
        self._likelihood, self._finest = likelihood, finest
        self.designs: list[_Design] = []
        self._coefficients: list[Floats] = []
        self._variances: list[Floats] = []
        self._dispersions: list[float] = []

    @property
    def has_context(self) -> bool:
        return len(self.designs) > self._finest + 1

    def copy(self) -> _Fit:
        twin = _Fit(self._likelihood, self._finest)
        twin.designs, twin._variances = list(self.designs), list(self._variances)
        twin._coefficients, twin._dispersions = list(self._coefficients), list(self._dispersions)
        return twin

    def add(self, design: _Design, variances: Floats | float, dispersion: float = 1) -> None:
        self._dispersions.append(dispersion)
        self.designs.append(design)
        self._coefficients.append(np.zeros(design.size))
        self._variances.append(np.full(design.size, variances))

    def allow_for(self, clusters: Sequence[Ints]) -> None:
        """Measure each term's dispersion from the residuals."""
        slope = self.slope()
        self._dispersions = [design.dispersion(slope, clusters) for design in self.designs]

    def slope(self) -> _Slope:
        finest = self.designs[self._finest], self._variances[self._finest]
        return _Slope(*self._likelihood(self._predicted(self._coefficients)), *finest)

    def improve(self, steps: int) -> None:
        """Take Newton steps, and choose the priors again between them."""
        for step in range(steps):
            slope = self.slope()
            for at, design in enumerate(self.designs):
                if step and design.size > 1:
                    information = slope.information(design)
                    score = slope.score(design) + information * self._coefficients[at]
                    self._variances[at] = _best_prior(score, information, self._dispersions[at])[1]
            changes = self._newton_step(slope)
            damping = min(6 / max(np.abs(self._predicted(changes)).max(), 6), STEP)
            for at, change in enumerate(changes):
                self._coefficients[at] = self._coefficients[at] + damping * change

    def effects(self) -> Effects:
        slope, tables = self.slope(), []
        terms = self.designs, self._coefficients, self._variances, self._dispersions
        for design, means, priors, dispersion in zip(*terms, strict=True):
            table = np.zeros((2, int(np.prod(design.shape))))
            table[1] = priors.mean() * dispersion
            table[:, design.used] = means, dispersion / (slope.diagonal(design) + 1 / priors)
            tables.append(table.reshape(2, *design.shape))
        return Effects([design.term for design in self.designs], tables)

    def _predicted(self, coefficients: Sequence[Floats]) -> Floats:
        by_cell: dict[_Cells, Floats] = {}
        for design, values in zip(self.designs, coefficients, strict=True):
            by_cell[design.cells] = by_cell.get(design.cells, 0) + values[design.of_cell]
        return sum((cells.spread(values) for cells, values in by_cell.items()), np.zeros(1))

    def _newton_step(self, slope: _Slope) -> list[Floats]:
        """By conjugate gradients, preconditioned with the diagonal."""
        ends = np.cumsum([0, *(design.size for design in self.designs)]).tolist()
        precisions = 1 / np.concatenate(self._variances)
        diagonal = np.concatenate([*map(slope.diagonal, self.designs)]) + precisions

        def parted(values: Floats) -> list[Floats]:
            return [values[start:end] for start, end in pairwise(ends)]

        def times_hessian(direction: Floats) -> Floats:
            by_row = slope.curvature * self._predicted(parted(direction))
            sums = {cells: cells.sums(by_row) for cells in {d.cells for d in self.designs}}
            totals = [design.totals(sums[design.cells]) for design in self.designs]
            return np.concatenate(totals) + precisions * direction

        residual = np.concatenate([*map(slope.score, self.designs)])
        residual -= precisions * np.concatenate(self._coefficients)
        step, direction, previous = np.zeros(ends[-1]), np.zeros(ends[-1]), np.inf
        for _ in range(25):
            if (size := residual @ (residual / diagonal)) < 0.003:
                break
            direction, previous = residual / diagonal + size / previous * direction, size
            bent = times_hessian(direction)
            length = size / (direction @ bent)
            step, residual = step + length * direction, residual - length * bent
        return parted(step)


def _best_prior(score: Floats, information: Floats, dispersion: float) -> tuple[float, Floats]:
    """The best spike and slab for a term, from each coefficient's score and information at zero.

    Returns its gain in log marginal likelihood over having no such term, and for each coefficient
    the variance of the Gaussian prior that would shrink it as much.
    """
    variances = np.array([_SLABS, _SLABS * _SPIKE])[..., None]
    widths = 1 + variances * (information / dispersion).astype(np.float32)
    squares = ((score / dispersion) ** 2).astype(np.float32)
    slab, spike = (squares * variances / widths - np.log(widths)) / 2
    highest, shares = np.maximum(slab, spike), _SHARES[:, None, None]
    wide = shares * np.exp(np.maximum(slab - highest, -60))
    either = wide + (1 - shares) * np.exp(np.maximum(spike - highest, -60))
    gains = np.log(either).sum(2, float) + highest.sum(1, float) - (_SHARES[:, None] < 1)
    share, size = np.unravel_index(gains.argmax(), gains.shape)
    is_wide = (wide[share, size] / either[share, size]).astype(float)
    weights = np.array([is_wide, 1 - is_wide]) / widths[:, size]
    return float(gains.max()), (weights * variances[:, size]).sum(0) / weights.sum(0) / dispersion
