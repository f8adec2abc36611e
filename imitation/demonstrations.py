"""Demonstrations: states, the behaviour chosen in each, and who chose it in which episode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from .features import Features, Floats, places_among
from .policy import Policy

Words = NDArray[np.str_]

DEFAULT_TEACHER = "expert"
CORRECTION = "correction"
"""The episode of the rows in which a teacher overruled a policy."""


@dataclass(frozen=True, eq=False)
class Demonstrations:
    """One row for each choice, in time order. A missing feature is NaN.

    >>> shown = Demonstrations.of(["gap"], [[0.2], [3.0], [2.0]], ["stop", "go", "go"])
    >>> len(shown[shown.labels == "go"]), shown.behaviours
    (2, ('go', 'stop'))
    """

    features: tuple[str, ...]
    """The names of the columns of `states`; see `features.py`."""
    states: Floats
    labels: Words
    teachers: Words
    episodes: Words
    sources: Words
    lines: NDArray[np.intp]
    """With `sources`, where each row stands in its file; 0 if that is not known."""

    @classmethod
    def of(
        cls,
        features: Sequence[str],
        states: ArrayLike,
        labels: ArrayLike,
        teachers: ArrayLike = DEFAULT_TEACHER,
        episodes: ArrayLike = "",
        sources: ArrayLike = "",
        lines: ArrayLike = 0,
    ) -> Demonstrations:
        """Build from lists. A single label, teacher, episode or source stands for every row."""
        try:
            states = np.array(states, float).reshape(len(states), len(features))  # type: ignore[arg-type]
            words = [np.asarray(column, str) for column in (labels, teachers, episodes, sources)]
            columns: list[Any] = [
                np.broadcast_to(column, len(states)).copy()
                for column in (*words, np.asarray(lines, np.intp))
            ]
        except (TypeError, ValueError):
            raise InputError(
                f"each demonstration needs a label and {len(features)} numbers"
            ) from None
        if np.isinf(states).any():
            raise InputError("a feature is infinite")
        return cls(tuple(features), states, *columns)

    @classmethod
    def joined(cls, parts: Sequence[Demonstrations]) -> Demonstrations:
        """One after another, in the columns of all."""
        features = reduce(Features.union, (part.encoding for part in parts))
        for part in parts:
            if part.encoding.signature != features.signature:
                ours, theirs = (", ".join(of.sensed) for of in (parts[0].encoding, part.encoding))
                raise InputError(f"the features differ: {ours} against {theirs}")
        columns = zip(*(part.in_columns(features)._columns() for part in parts), strict=True)
        return cls(features.columns, *map(np.concatenate, columns))

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.states, self.labels, self.teachers, self.episodes, self.sources, self.lines

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Demonstrations:
        return Demonstrations(self.features, *(column[rows] for column in self._columns()))

    @cached_property
    def encoding(self) -> Features:
        return Features(self.features)

    def in_columns(self, features: Features) -> Demonstrations:
        """The same rows with these features, of which those that they lack are missing."""
        if features.columns == self.features:
            return self
        states = features.taken_from(self.encoding, self.states)
        return replace(self, features=features.columns, states=states)

    def runs(self) -> list[NDArray[np.intp]]:
        """The rows of each episode of each teacher, in order. Corrections are in none."""
        rows = np.flatnonzero(self.episodes != CORRECTION)
        rows = rows[np.lexsort((self.teachers[rows], self.episodes[rows]))]
        differs = [of[rows[1:]] != of[rows[:-1]] for of in (self.teachers, self.episodes)]
        return np.split(rows, 1 + np.flatnonzero(differs[0] | differs[1])) if len(rows) else []

    @property
    def behaviours(self) -> tuple[str, ...]:
        return tuple(np.unique(self.labels).tolist())

    @property
    def emphasis(self) -> Floats:
        """Each row's weight. A correction weighs 5% of all rows, and together 30% at most."""
        corrected = self.episodes == CORRECTION
        share = min(0.05, 0.3 / max(corrected.sum(), 1))
        return np.where(corrected, max(share * len(self), 1.0), 1.0)

    def origin(self, row: int) -> str:
        """Where a row came from and what was shown in it, for a teacher to read."""
        step = (self.episodes[: row + 1] == self.episodes[row]).sum()
        place = f"{self.episodes[row]} example {step}".strip()
        if self.lines[row]:
            place = f"{self.sources[row]}:{self.lines[row]}"
        return f"{place}, where {self.teachers[row]} chose {self.labels[row]}"

    def moments(self) -> tuple[Floats, Floats]:
        """Each column's mean and standard deviation, which is 0 if it is only rounding error."""
        known = np.ma.masked_invalid(self.states)
        mean, spread = known.mean(0).filled(0.0), known.std(0).filled(0.0)
        return mean, np.where(spread > 1e-9 * abs(mean), spread, 0.0)

    def targets(self, behaviours: Sequence[str]) -> NDArray[np.int32]:
        """The position of each row's label among `behaviours`, or -1."""
        names, rows = np.unique(self.labels, return_inverse=True)
        return places_among(names.tolist(), behaviours)[rows]

    def choices(self, policy: Policy) -> NDArray[np.intp]:
        """What a policy chooses in each row, as a position among its behaviours."""
        return np.asarray(policy.log_chances(self.in_columns(policy.encoding).states).argmax(-1))

    def agreement(self, policy: Policy) -> NDArray[np.bool_]:
        """The rows in which a policy chooses as the teacher did."""
        return np.asarray(self.choices(policy) == self.targets(policy.behaviours))

    def accuracy(self, policy: Policy) -> float:
        return float(self.agreement(policy).mean())

    def split(self, held_out: float) -> tuple[Demonstrations, Demonstrations]:
        """The earlier and the later part: whole episodes if there are several, or else rows.

        Rows that follow each other are nearly copies, so a random split would flatter a policy.
        """
        if not len(self):
            return self, self
        _, first_rows, episode = np.unique(self.episodes, return_index=True, return_inverse=True)
        starts = first_rows[episode] if len(first_rows) > 1 else np.arange(len(self))
        units = np.unique(starts)
        kept = max(1, min(round(len(units) * (1 - held_out)), len(units) - (held_out > 0)))
        early = starts <= units[kept - 1]
        return self[early], self[~early]
