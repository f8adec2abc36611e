"""Fitted models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args

from ....chances.model import OutcomeModel
from ....errors import InputError
from ....mdrs.tensors.table import LogTable
from ....records.names import Names
from .base import Arrays, Part

Method = Literal["poisson", "hals"]

MAX_RANK = 4096


class FitSettings(NamedTuple):
    """How the oracle is fitted."""

    method: Method = "poisson"
    rank: int | None = None
    seed: int = 0

    def changed(self, method: Method | None, rank: int | None, seed: int | None) -> FitSettings:
        """These settings with those that are given. A method alone chooses its rank again."""
        if method not in (None, *get_args(Method)):
            raise InputError(f"the method is one of {', '.join(get_args(Method))}, not {method}")
        if rank is not None and not 1 <= rank <= MAX_RANK:
            raise InputError(f"the rank is from 1 to {MAX_RANK:,}, not {rank}")
        if seed is not None and seed < 0:
            raise InputError(f"the seed is 0 or more, not {seed}")
        return FitSettings(
            method or self.method,
            rank if method or rank else self.rank,
            self.seed if seed is None else seed,
        )


@dataclass(frozen=True, eq=False)
class Fit(Part):
    """The oracle as the last full fit left it."""

    KIND = "oracle"

    settings: FitSettings
    names: Mapping[str, Sequence[str]]
    """The constants of each sort, in the order in which the oracle numbers them."""
    oracle: Any
    arrays: Arrays
    """With `oracle`, what `Oracle.save` gives. Both are empty once the fit has been discarded."""
    covers: int = 0
    """The place of the last batch that it saw."""

    def encode(self) -> tuple[Mapping[str, Any], Arrays]:
        header, arrays = super().encode()
        return {**header, "settings": self.settings._asdict()}, arrays

    @classmethod
    def decode(cls, header: Mapping[str, Any], arrays: Arrays) -> Mapping[str, Any]:
        return {**header, "settings": FitSettings(**header["settings"]), "arrays": arrays}


@dataclass(frozen=True, eq=False)
class CustomTensor(Part):
    """A user's own completion of the relation `name`, which gives its scores."""

    KIND = "custom tensor"

    labels: Sequence[Sequence[str]]
    """The constants along each mode."""
    arrays: Arrays
    """`logs`, those of a `LogTable`."""

    def table(self, names: Sequence[Names]) -> LogTable:
        """Over the constants of each mode, as they are numbered now."""
        positions = []
        for labels, of_mode in zip(self.labels, names, strict=True):
            found = {of_mode.find(label): position for position, label in enumerate(labels)}
            positions.append([found.get(number, -1) for number in range(len(of_mode))])
        return LogTable(self.arrays["logs"]).reordered(positions)


@dataclass(frozen=True, eq=False)
class Outcomes(Part):
    """The hidden types of the robots."""

    KIND = "outcomes"

    processes: Sequence[str]
    """The model's columns."""
    arrays: Arrays

    @classmethod
    def of(cls, model: OutcomeModel, processes: Sequence[str]) -> Self:
        """From a model whose first columns are these processes."""
        arrays = model._replace(tallies=model.tallies[:, :, : len(processes)].copy())._asdict()
        return cls(list(processes), arrays)

    @property
    def model(self) -> OutcomeModel:
        return OutcomeModel(*map(self.arrays.__getitem__, OutcomeModel._fields))


@dataclass(frozen=True, eq=False)
class Estimates(Part):
    """How context and time move chances, and the models of durations, as the last fit left them."""

    KIND = "estimates"

    fit: Sequence[int]
    """How many executions, robots and processes that fit had."""
    models: Mapping[str, Any]
    arrays: Arrays
    """With `models`, what `chances.saving.saved` gives."""
