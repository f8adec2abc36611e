"""The ways to complete a count tensor: to turn each atom's reports and strength into a score.

Among unreported atoms the score rises with the strength, so a search can work on its bounds.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import cast

import numpy as np

from ..signature import Floats, Indices, Pattern
from ..tensors.counts import COUNT, WEIGHT, Counts
from ..tensors.table import LogTable
from .feature_sets import count_features, popularity
from .features import LogEntry
from .model import Model
from .strengths import Strengths


class Completion(ABC):
    """Gives the score of any atom, from the counts as they stand."""

    column = COUNT
    """Which value of the count tensor is an atom's reports."""

    def __init__(self, counts: Counts, strengths: Strengths) -> None:
        self.counts, self.strengths = counts, strengths

    @staticmethod
    def of(counts: Counts, others: Sequence[Counts], model: Model) -> Completion:
        """The completion that a model calls for, among the other relations of its oracle."""
        if model.method == "hals":
            return Imputation(counts, Strengths(model.decomposition_features(), {}))
        return Smoothing(counts, others, model)

    @abstractmethod
    def scores(self, reported: Floats, strengths: Floats) -> Floats:
        """From each atom's reports and strength. It never falls as the strength rises."""

    def probabilities(self, strengths: Floats) -> Floats:
        """That unreported atoms hold. With no calibration, a guess is read as a Poisson count."""
        guesses = self.scores(np.zeros(len(strengths)), strengths) * self.counts.total_weight
        return cast(Floats, -np.expm1(-guesses))

    def at(self, indices: Indices) -> Floats:
        """The scores of many atoms."""
        reported = self.counts.tensor.at(indices)[:, self.column]
        return self.scores(reported, _rounded(self.strengths.at(indices)))

    def block(self, pattern: Pattern, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The scores of a slice in row-major order, and the reports of its atoms."""
        reported = self.counts.tensor.block(pattern, shape, self._reports).ravel()
        return self.scores(reported, _rounded(self.strengths.block(pattern, shape))), reported

    def bounds(self, pattern: Pattern, mode: int, shape: tuple[int, ...]) -> Floats:
        """For each constant of an unbound mode, a bound on the unreported scores of its slice."""
        strengths = self.strengths.bounds(pattern, mode, shape)
        return self.scores(np.zeros(len(strengths)), _rounded(strengths + 1e-9))

    def _reports(self, values: Floats) -> Floats:
        return values[self.column : self.column + 1]


class Smoothing(Completion):
    """The default: equation 5, in which each atom's prior count is its guess."""

    column = WEIGHT

    def __init__(self, counts: Counts, others: Sequence[Counts], model: Model) -> None:
        if model.method == "counts":
            features = popularity(counts)
        else:
            features = count_features(counts, others, model.graphs)
        self._model = model
        self._of_joint_margins = sum(sum(f.default) for f in features if len(f.modes) > 1)
        features += model.decomposition_features()
        super().__init__(counts, Strengths(features, model.weights, model.network))

    def scores(self, reported: Floats, strengths: Floats) -> Floats:
        most = self._model.largest_guess
        guesses = most * logistic(strengths + self._bias())
        return (reported + guesses) / (self.counts.total_weight + most)

    def probabilities(self, strengths: Floats) -> Floats:
        if line := self._model.calibration:
            return logistic(line.log_odds(strengths))
        return super().probabilities(strengths)

    def _bias(self) -> float:
        if self._model.weights:
            return self._model.bias
        # With the default weights, the popularities multiply to about the count that independent
        # arguments would give, once they are divided by the totals. A guess stays well below that.
        modes, total = self.counts.signature.arity, self.counts.total_weight
        totals = (modes - 1) * math.log1p(math.sqrt(total * len(self.counts.tensor)))
        return self._model.bias - totals - self._of_joint_margins - 2


class Imputation(Completion):
    """Equation 7: a reported atom keeps its value from equation 5, and others get the model's."""

    def scores(self, reported: Floats, strengths: Floats) -> Floats:
        total = self.counts.total_weight + len(self.counts.tensor)
        return np.where(reported > 0, (reported + 1) / total, np.exp(strengths.clip(max=0)))


class Custom(Completion):
    """A reported atom keeps its count, and others get their entry in a user's own tensor."""

    def __init__(self, counts: Counts, table: LogTable) -> None:
        super().__init__(counts, Strengths([LogEntry.of("custom", table, 1.0)], {}))

    def scores(self, reported: Floats, strengths: Floats) -> Floats:
        total = max(1.0, self.counts.tensor.values[:, COUNT].sum())
        return np.where(reported > 0, reported, np.minimum(total, np.exp(strengths))) / total


def logistic(strengths: Floats) -> Floats:
    """The logistic function, kept above zero."""
    return cast(Floats, 1 / (1 + np.exp(-np.maximum(strengths, -600))))


def _rounded(strengths: Floats) -> Floats:
    """To seven decimals or so, so that a score does not depend on the order of a sum."""
    return np.rint(strengths * 2.0**24) / 2.0**24
