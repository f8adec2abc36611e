"""What a fit finds out about one relation, and its layout in a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from .decomposition import Decomposition

Method = Literal["poisson", "hals", "counts"]
Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Model:
    """The defaults are those of a relation that was never fitted."""

    method: Method = "poisson"
    weights: Mapping[str, list[float]] = field(default_factory=dict)
    """Of each clue, by name. A clue that is not here has its default weights."""
    decompositions: tuple[tuple[float, Decomposition], ...] = ()
    """Each with its weight, which is positive."""
    bias: float = 0.0
    quality: Mapping[str, Any] = field(default_factory=dict)

    def save(self, prefix: str) -> tuple[Header, Arrays]:
        arrays: Arrays = {}
        for n, (_, decomposition) in enumerate(self.decompositions):
            for mode, factor in enumerate(decomposition.factors):
                arrays[f"{prefix}/{n}/constants/{mode}"] = decomposition.constants[mode]
                arrays[f"{prefix}/{n}/factor/{mode}"] = factor
        header = {
            "method": self.method,
            "weights": dict(self.weights),
            "decompositions": [weight for weight, _ in self.decompositions],
            "bias": self.bias,
            "quality": dict(self.quality),
        }
        return header, arrays

    @classmethod
    def load(
        cls, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], prefix: str, arity: int
    ) -> Model:
        def modes(name: str) -> list[NDArray[Any]]:
            return [arrays[f"{prefix}/{name}/{mode}"] for mode in range(arity)]

        decompositions = tuple(
            (weight, Decomposition(modes(f"{n}/constants"), modes(f"{n}/factor")))
            for n, weight in enumerate(header["decompositions"])
        )
        return cls(
            header["method"], header["weights"], decompositions, header["bias"], header["quality"]
        )
