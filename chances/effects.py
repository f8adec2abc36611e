"""An additive model of robots, processes and context, for log odds or for log seconds.

The model is a sum of terms. Each is a table of coefficients: by robot, by process, by pair, or by a
feature of the context crossed with one of those.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from .context import Encoding, Rows
from .groups import Floats, Ints
from .rules import Conjunction

By = Literal["all", "robot", "process", "pair"]


class EffectTerm(NamedTuple):
    by: By
    feature: Encoding | Conjunction | None = None

    def shape(self, robots: int, processes: int) -> tuple[int, int, int]:
        """That of its table of coefficients."""
        return (
            robots if self.by in ("robot", "pair") else 1,
            processes if self.by in ("process", "pair") else 1,
            self.feature.size if self.feature else 1,
        )


class Effects(NamedTuple):
    """A fitted model. The last robot and process stand for all those that it has not seen."""

    terms: Sequence[EffectTerm]
    tables: Sequence[Floats]
    """For each term, shape (2, *term.shape): its coefficients, and their posterior variances."""

    @property
    def keys(self) -> list[str]:
        """The keys of context that it uses."""
        features = (term.feature for term in self.terms if term.feature)
        return list(dict.fromkeys(key for feature in features for key in feature.keys))

    def predict(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """The sum of the terms, its variance, and the part of that which is due to the context.

        The arrays of `rows` broadcast together, with the context along their last axis.
        """
        robot = np.minimum(rows.robot, max(table.shape[1] for table in self.tables) - 1)
        process = np.minimum(rows.process, max(table.shape[2] for table in self.tables) - 1)
        cells = {
            "all": (0, 0),
            "robot": (robot, 0),
            "process": (0, process),
            "pair": (robot, process),
        }
        mean, plain, of_context = np.zeros((3, *np.broadcast(robot, process).shape))
        encoded: dict[Encoding | Conjunction, tuple[Ints, Floats]] = {}
        for (by, feature), (means, variances) in zip(self.terms, self.tables, strict=True):
            if feature is None:
                mean += means[*cells[by], 0]
                plain += variances[*cells[by], 0]
                continue
            if feature not in encoded:
                encoded[feature] = feature.encode(rows)
            for index, weight in zip(*encoded[feature], strict=True):
                index = index if feature.size > 1 else 0
                mean += means[*cells[by], index] * weight
                of_context += variances[*cells[by], index] * weight**2
        return mean, plain + of_context, of_context
