"""What a fit finds out about one relation, and its layout in a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..signature import Floats
from ..tensors.decomposition import Decomposition
from ..tensors.factor import Factor
from ..tensors.similarity import NeighbourGraph
from ..tensors.table import LogTable
from .features import LogEntry

Method = Literal["poisson", "hals", "counts"]
Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
_Record = TypeVar("_Record", Factor, NeighbourGraph)


class Network(NamedTuple):
    """A neural network with one hidden layer of ReLUs, which adds to the features' weighted sum."""

    inputs: Mapping[str, Floats]
    """By feature name, shape (values, 1 + units): a direct weight, and one into each unit."""
    biases: Floats
    outputs: Floats
    """The weight of each unit."""


class Calibration(NamedTuple):
    """The log-odds that an unreported atom holds, as a line in its strength with one bend."""

    bend: float
    """The strength at which the slope changes."""
    height: float
    """The log-odds there."""
    slope_below: float
    slope_above: float

    def log_odds(self, strengths: Floats) -> Floats:
        slopes = np.where(strengths < self.bend, self.slope_below, self.slope_above)
        return self.height + slopes * (strengths - self.bend)


@dataclass(frozen=True)
class Model:
    """The fitted parameters of one relation. The defaults are those of one never fitted."""

    method: Method = "poisson"
    weights: Mapping[str, list[float]] = field(default_factory=dict)
    """Of each count feature, by name. One that is not here has its default weights."""
    decompositions: tuple[tuple[float, Decomposition], ...] = ()
    """Each with its weight, which is not negative. The first is the one that users are shown."""
    bias: float = 0.0
    largest_guess: float = 1.0
    """The number of reports that the surest guess is worth."""
    quality: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[int, LogTable] = field(default_factory=dict)
    """Some decompositions written out in full, by position."""
    graphs: Mapping[str, NeighbourGraph] = field(default_factory=dict)
    """By sort."""
    network: Network | None = None
    calibration: Calibration | None = None
    """None where nothing was held out."""

    def decomposition_features(self) -> list[LogEntry]:
        """A feature for each decomposition that has any weight."""
        return [
            LogEntry.of(self.decomposition_name(n), self.tables.get(n, decomposition), weight)
            for n, (weight, decomposition) in enumerate(self.decompositions)
            if weight
        ]

    @staticmethod
    def decomposition_name(position: int) -> str:
        return f"decomposition {position}"

    def save(self, prefix: str) -> tuple[Header, Arrays]:
        """Plain data for `load`. The name of each array starts with `prefix`."""
        header = {
            "method": self.method,
            "weights": dict(self.weights),
            "decompositions": [weight for weight, _ in self.decompositions],
            "bias": self.bias,
            "largest_guess": self.largest_guess,
            "quality": dict(self.quality),
            "tables": list(self.tables),
            "graphs": list(self.graphs),
            "network": list(self.network.inputs) if self.network else [],
            "calibration": self.calibration,
        }
        arrays: Arrays = {f"{n}/table": table.logs for n, table in self.tables.items()}
        for n, (_, decomposition) in enumerate(self.decompositions):
            for mode, factor in enumerate(decomposition.factors):
                arrays |= _arrays(f"{n}/{mode}", factor)
        for sort, graph in self.graphs.items():
            arrays |= _arrays(f"graph/{sort}", graph)
        if self.network:
            arrays |= {f"inputs/{name}": inputs for name, inputs in self.network.inputs.items()}
            arrays |= {"biases": self.network.biases, "outputs": self.network.outputs}
        return header, {f"{prefix}/{name}": array for name, array in arrays.items()}

    @classmethod
    def load(
        cls, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], prefix: str, arity: int
    ) -> Model:
        def record(kind: type[_Record], name: str) -> _Record:
            return kind(*(arrays[f"{prefix}/{name}/{array.name}"] for array in fields(kind)))

        decompositions = tuple(
            (weight, Decomposition([record(Factor, f"{n}/{mode}") for mode in range(arity)]))
            for n, weight in enumerate(header["decompositions"])
        )
        network = None
        if inputs := {name: arrays[f"{prefix}/inputs/{name}"] for name in header["network"]}:
            network = Network(inputs, arrays[f"{prefix}/biases"], arrays[f"{prefix}/outputs"])
        return cls(
            header["method"],
            header["weights"],
            decompositions,
            header["bias"],
            header["largest_guess"],
            header["quality"],
            {n: LogTable(arrays[f"{prefix}/{n}/table"]) for n in header["tables"]},
            {sort: record(NeighbourGraph, f"graph/{sort}") for sort in header["graphs"]},
            network,
            Calibration(*line) if (line := header["calibration"]) else None,
        )


def _arrays(name: str, record: Factor | NeighbourGraph) -> Arrays:
    return {f"{name}/{array.name}": getattr(record, array.name) for array in fields(record)}
