"""An additive model of robots, processes and context, for log odds or for log seconds.

The model is a sum of terms. Each is a table of coefficients: by robot, by process, by pair, or by a
feature of the context crossed with one of those.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from .context import Feature, Rows
from .groups import Floats, Ints

By = Literal["all", "robot", "process", "pair"]


class Term(NamedTuple):
    by: By
    feature: Feature | None = None

    def shape(self, robots: int, processes: int) -> tuple[int, int, int]:
        """That of its table of coefficients."""
        return (
            robots if self.by in ("robot", "pair") else 1,
            processes if self.by in ("process", "pair") else 1,
            self.feature.size if self.feature else 1,
        )


class Effects(NamedTuple):
    """A fitted model. The last robot and process stand for all those that it has not seen."""

    terms: Sequence[Term]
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
        shape = np.broadcast_shapes(rows.robot.shape, rows.process.shape)
        plain, of_context = np.zeros((2, 2, *shape))
        encoded: dict[Feature, tuple[Ints, Floats]] = {}
        for (_, feature), table in zip(self.terms, self.tables, strict=True):
            robot = np.minimum(rows.robot, table.shape[1] - 1)
            process = np.minimum(rows.process, table.shape[2] - 1)
            if feature is None:
                plain += table[:, robot, process, 0]
                continue
            if feature not in encoded:
                encoded[feature] = feature.encode(rows.context)
            for index, weight in zip(*encoded[feature], strict=True):
                mean, variance = table[:, robot, process, index]
                of_context[0] += mean * weight
                of_context[1] += variance * weight**2
        return plain[0] + of_context[0], plain[1] + of_context[1], of_context[1]
