"""Fitting an oracle."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np

from .counts import Counts
from .model import Model
from .oracle import Observations, Oracle
from .tensor import SparseTensor


def fit_oracle(
    observations: Sequence[Observations],
    sizes: Mapping[str, int],
    *,
    method: Literal["poisson", "hals"] = "poisson",
    rank: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Oracle:
    oracle = Oracle(sizes)
    for seen in observations:
        tensor = SparseTensor.summing(seen.indices, np.ones((len(seen.indices), 2)))
        oracle.adopt(
            Counts(seen.signature, tensor), Model("poisson" if seen.decompose else "counts")
        )
    if progress:
        progress(1.0)
    return oracle
