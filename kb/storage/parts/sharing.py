"""What a KB has released to other sites, and what it has received from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .base import Arrays, Part

DEFAULT_EPSILON = 3.0


@dataclass(frozen=True, eq=False)
class Release(Part):
    """Noisy tallies of some executions. It belongs to no source, so nothing forgets it."""

    KIND = "release"

    epsilon: float
    """What it cost each of its executions."""
    noise_epsilon: float
    """The part of that which went to the noise in the tallies."""
    arrays: Arrays
    """`counts`, hashes of its `robots` and `processes`, and a `digest` of what it was drawn for."""
    may_repeat: bool = False
    """Released executions had been forgotten or replaced, so it may hold some of them anew."""


@dataclass(frozen=True, eq=False)
class Released(Part):
    """Which executions the releases hold. This never leaves the KB."""

    KIND = "released"

    threshold_noise: int
    """The secret part of the number of new executions that the next release waits for."""
    arrays: Arrays
    """For each execution its `id`, `source`, `stamp` and `layer`, and whether it still `waits`."""


@dataclass(frozen=True, eq=False)
class SharedTallies(Part):
    """What the other sites' releases say together, with the noise taken out."""

    KIND = "tallies"

    robots: Sequence[str]
    processes: Sequence[str]
    """The keys of the names of the rows and the columns."""
    variance: float
    """Of the noise that was in each count."""
    arrays: Arrays
    """`counts`, of shape (robots, processes, 3): successes, failures and unmarked executions."""


@dataclass(frozen=True, eq=False)
class SharedFactors(Part):
    """Other sites' components of the relation `name`, kept until the next run."""

    KIND = "factors"

    names: Mapping[str, Sequence[str]]
    """The keys of the factors' rows, by sort."""
    arrays: Arrays
    """`masses`, and a factor matrix under the number of each mode, all as exponents of 2."""


@dataclass(frozen=True, eq=False)
class Sharing(Part):
    """The last federated run that a KB took part in."""

    KIND = "shared"

    sites: list[str]
    rounds: int
    models: list[str]
    trust: dict[str, dict[str, float]]
