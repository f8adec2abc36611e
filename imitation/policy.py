"""A policy: from a state to the behaviour that a teacher would choose.

It is a `TreePolicy` or a `NetworkPolicy`. Either is plain arrays, and asking it takes numpy alone.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Features, Floats


@dataclass(frozen=True, eq=False)
class Policy(ABC):
    """A state has a value for each of `encoding.names`: a number, a text, or None for none."""

    features: tuple[str, ...]
    """The names of the columns that a state is encoded in."""
    behaviours: tuple[str, ...]

    @cached_property
    def encoding(self) -> Features:
        return Features(self.features)

    @abstractmethod
    def log_chances(self, states: Floats) -> Floats:
        """The logarithm of each behaviour's chance, in states that are already encoded."""

    @abstractmethod
    def arrays(self) -> dict[str, NDArray[Any]]:
        """All the numbers, by name, for the `from_arrays` of its class."""

    def probabilities(self, states: Any) -> Floats:
        """The chance of each behaviour, for one state or for each row of many."""
        return np.exp(self.log_chances(self.encoding.encode(states)))

    def choose(self, states: Any) -> NDArray[np.str_]:
        """The likeliest behaviour in each state."""
        return np.asarray(np.take(self.behaviours, self.probabilities(states).argmax(-1)))

    def ranked(self, state: Any) -> list[tuple[str, float]]:
        """Each behaviour and its chance in one state, best first."""
        chances = zip(self.behaviours, self.probabilities(state).tolist(), strict=True)
        return sorted(chances, key=lambda pair: -pair[1])
