"""The one form in which a site's logs leave it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records.evidence import Outcome
from ...records.execution_table import ExecutionTable

EPSILON_RANGE = 0.5, 20.0

SUCCEEDED, FAILED, UNMARKED = LAYERS = range(3)
"""The last axis of a table of tallies."""


def layers_of(table: ExecutionTable) -> NDArray[np.int8]:
    """The layer in which each execution is counted.

    A success that is only implied counts as unmarked. Otherwise one row more, which changes what
    its log implies, would move all of that log's executions.
    """
    layers = np.full(len(table), UNMARKED, np.int8)
    layers[table["outcome"] == Outcome.FAILED] = FAILED
    layers[(table["outcome"] == Outcome.SUCCEEDED) & ~table["implied"]] = SUCCEEDED
    return layers


class Tallies(NamedTuple):
    """How often each robot did each process, with noise in every cell."""

    robots: list[str]
    """The key of a robot's name or, where its kind is known, `kind:` and the key of that."""
    processes: list[str]
    """The keys of their names."""
    epsilon: float
    """The noise is discrete Laplace with the scale 1 / epsilon."""
    counts: NDArray[np.int32]
    """Shape (robots, processes, 3): stated successes, failures, and all other executions."""
