"""How much work a fit may do. It is counted in operations, not seconds, so that a fit repeats."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREADS = min(8, os.cpu_count() or 1)


def on_threads(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """`map` on all cores, for work that mostly releases the GIL."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


class Budget(NamedTuple):
    """For all the relations of an oracle, or for one that has a share of it."""

    compiled: bool
    """Whether to use numba's kernels. They are ten times as quick, but take long to start."""
    sweeps: int
    """Of expectation-maximisation, for each decomposition."""
    multiplications: float
    """In one sweep over all the final ensembles."""
    overhead: float
    """What one more ensemble costs whatever its size, in multiplications."""
    factor_entries: float
    """A bound on those that are stored. A fiber takes time in proportion."""
    queries: float
    """Held-out atoms with one argument hidden, from which the features' weights are learned."""
    fiber_entries: float
    """Looked at to draw the negative samples of those queries."""
    folds: int
    """The most times that a part of the reports is held out."""
    share: float = 1.0

    def part(self, share: float) -> Budget:
        """What a relation with this share of the oracle's atoms gets."""
        return self._replace(
            multiplications=share * self.multiplications,
            factor_entries=share * self.factor_entries,
            queries=share * self.queries,
            fiber_entries=share * self.fiber_entries,
            share=share,
        )

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """On threads, unless the fit is so small that they would only wait for the GIL."""
        return on_threads(work, items) if self.compiled else list(map(work, items))


FULL = Budget(
    compiled=True,
    sweeps=20,
    multiplications=1.2e9,
    overhead=0,
    factor_entries=1.2e7,
    queries=9_000,
    fiber_entries=3e8,
    folds=2,
)
QUICK = Budget(
    compiled=False,
    sweeps=16,
    multiplications=4e6,
    overhead=1e5,
    factor_entries=1e6,
    queries=8_000,
    fiber_entries=2e7,
    folds=2,
)
"""For a small oracle, which is then fitted in less time than numba takes to start."""
