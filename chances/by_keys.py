"""One model for each set of keys that a question may give.

A key that a question leaves out is left out of the model too. So the answer is averaged over that
key, and a column that is known only afterwards, such as an error code, cannot hide the others.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Generic, TypeVar

from .context import TIME

Model = TypeVar("Model")


class ByKeys(Generic[Model]):
    """Fits each model when it is first needed, unless it was stored.

    Args:
        fit: Gives the model that may use some keys.
        find_keys: Gives the keys that matter, strongest first.
    """

    def __init__(
        self, fit: Callable[[Sequence[str]], Model], find_keys: Callable[[], list[str]]
    ) -> None:
        self._fit, self._find_keys = fit, find_keys
        self.found: list[str] | None = None
        self.models: dict[tuple[str, ...], Model] = {}
        """By the keys that each was allowed."""

    @property
    def keys(self) -> list[str]:
        """Those that matter, strongest first."""
        if self.found is None:
            self.found = self._find_keys()
        return self.found

    def mattering(self, given: Iterable[str]) -> tuple[str, ...]:
        named = {TIME, *given}
        return tuple(key for key in self.keys if key in named)

    def model(self, given: Iterable[str]) -> Model:
        keys = self.mattering(given)
        if keys not in self.models:
            self.models[keys] = self._fit(keys)
        return self.models[keys]

    def drop(self, keys: Collection[str]) -> None:
        """Use these keys no more."""
        if self.found:
            self.found = [key for key in self.found if key not in keys]

    def prepare(
        self, implied: Sequence[Sequence[str]], suspects: Collection[str] = (), alone: int = 0
    ) -> None:
        """Fit the models most likely to be asked for, by questions that have some keys anyway.

        They are those with no more keys, with all, with all but the suspects, and with each of the
        strongest few alone.
        """
        others = [key for key in self.keys if key not in (TIME, *implied[-1])]
        trusted = [key for key in others if key not in suspects]
        for given in (others, trusted, (), *([key] for key in others[:alone])):
            for known in reversed(implied):
                self.model([*given, *known])
