"""A fit with one model for each set of keys that a question may give.

A key that a question leaves out is left out of the model too. So the answer is averaged over that
key, and a column that is known only afterwards, such as an error code, cannot hide the others.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Generic, TypeVar

from .context import CLOCKS
from .groups import Floats, Ints
from .history import ExecutionLog
from .regression import Likelihood, Regression
from .rules import Conjunction

Model = TypeVar("Model")

FEWEST_ROWS = 12
"""With fewer executions, no key matters."""


class KeyedFit(ABC, Generic[Model]):
    """Of some rows of a history. Each part is computed when it is needed, unless it was set."""

    def __init__(self, history: ExecutionLog, rows: Ints) -> None:
        self.history, self.rows = history, rows
        self.rules: list[Conjunction] = []
        """They are found with the keys."""
        self.models: dict[tuple[str, ...], Model] = {}
        """By the keys that each was allowed."""

    @cached_property
    def keys(self) -> list[str]:
        """Those that matter, strongest first."""
        return self._keys_that_matter() if len(self.rows) >= FEWEST_ROWS else []

    def model(self, given: Iterable[str]) -> Model:
        named = {*CLOCKS, *given}
        if (keys := tuple(key for key in self.keys if key in named)) not in self.models:
            self.models[keys] = self._model(keys)
        return self.models[keys]

    def prepare(
        self, implied: Sequence[Sequence[str]], suspects: Collection[str] = (), alone: int = 0
    ) -> None:
        """Fit the models most likely to be asked for, by questions that have some keys anyway.

        They are those with no more keys, with all, with all but the suspects, and with each of the
        strongest few alone.
        """
        others = [key for key in self.keys if key not in (*CLOCKS, *implied[-1])]
        trusted = [key for key in others if key not in suspects]
        for given in (others, trusted, (), *([key] for key in others[:alone])):
            for known in reversed(implied):
                self.model([*given, *known])

    @cached_property
    def _sample(self) -> Ints:
        return self.history.sample(self.rows)

    @cached_property
    def _regression(self) -> Regression:
        history, rows = self.history, self._sample
        work = history.rows(rows, self.keys if "keys" in vars(self) else self._keys_to_try())
        return Regression(
            work, history.shape, self._likelihood(), history.clusters(rows), self.rules
        )

    def _keys_to_try(self) -> list[str]:
        return self.history.keys_to_try(self._sample)

    def _proven(
        self, kept: list[str], doubtful: Iterable[Collection[str]], gain: float
    ) -> list[str]:
        """The keys, less each doubtful group that fails to cut the held-out loss by some share."""
        is_held_out = self.history.held_out(self._sample)

        def loss(keys: Sequence[str]) -> float:
            predicted = self._regression.predicted_without(keys, is_held_out)
            return self._loss(self._sample[is_held_out], predicted[is_held_out])

        for group in doubtful:
            fewer = [key for key in kept if key not in group]
            if fewer != kept and loss(kept) >= (1 - gain) * loss(fewer):
                kept = fewer
        return kept

    @abstractmethod
    def _likelihood(self) -> Likelihood:
        """That of the sample."""

    @abstractmethod
    def _loss(self, rows: Ints, predicted: Floats) -> float: ...

    @abstractmethod
    def _keys_that_matter(self) -> list[str]: ...

    @abstractmethod
    def _model(self, keys: Sequence[str]) -> Model: ...
