"""Fitting an oracle. It is seeded, and its work is counted in operations, so that it repeats.

>>> teams = np.array([(r, p) for r in range(12) for p in range(12) if r % 2 == p % 2])
>>> seen = Observations(Signature("does", ("robot", "process")), teams[1:], np.full(71, np.nan))
>>> does = fit_oracle([seen], {"robot": 12, "process": 12})["does"]
>>> does.score((0, 0)) > 10 * does.score((0, 1))
True
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np

from .oracle import Observations, Oracle
from .scoring.feature_sets import informs
from .scoring.model import Model
from .signature import Signature
from .tensors.blas import one_blas_thread
from .tensors.counts import COUNT, Counts
from .tensors.decomposition import Decomposition
from .tensors.tensor import posterior_predictive
from .training import budget
from .training.history import History
from .training.relation_fit import RelationFit

QUICK_ATOMS = 3000
"""An oracle gets the quick fit if no relation has more distinct atoms than this."""
QUICK_ATOMS_ALONE = 500
"""The same for a relation of three or more arguments to which no other gives features."""
MOST_RARE_CONSTANTS = 20_000
"""With more constants in a mode, each in under two atoms on average, a relation is only counted."""


@one_blas_thread()
def fit_oracle(
    observations: Sequence[Observations],
    sizes: Mapping[str, int],
    *,
    method: Literal["poisson", "hals"] = "poisson",
    rank: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Oracle:
    """Count and complete each relation.

    Args:
        observations: The reports of each relation.
        sizes: The number of constants of each sort.
        method: `hals` is the paper's Algorithm 1.
        rank: That of every decomposition. With none, the default method finds which ranks help on
            reports that it holds out.
        seed: The same reports and seed give the same oracle.
        progress: Called with the share of the work that is done.
    """
    report = progress or (lambda done: None)
    histories = [History(seen) for seen in observations]
    decomposed = [history for history in histories if not _has_only_rare_constants(history)]
    total = max(1, sum(history.atoms.size for history in decomposed))
    whole = budget.QUICK if all(_is_small(h, decomposed) for h in decomposed) else budget.FULL
    if (
        whole.compiled or method == "hals"
    ) and threading.current_thread() != threading.main_thread():
        _compile_apart()
    oracle, done = Oracle(sizes), 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        report(min(done, 1.0))

    for history in histories:
        shape, share = [sizes[sort] for sort in history.signature.sorts], history.atoms.size / total
        if history not in decomposed:
            oracle.adopt(history.counts(), Model("counts"))
        elif not len(history):
            oracle.adopt(history.counts(), Model())
        elif method == "hals":
            counts = history.counts()
            oracle.adopt(counts, fit_algorithm_1(counts, shape, rank, seed))
            advance(share)
        else:
            others = _informing(history, decomposed)
            fit = RelationFit(history, others, shape, whole.part(share), seed)
            oracle.adopt(fit.counts, fit.model(rank, advance))
    report(1.0)
    return oracle


@one_blas_thread()
def fit_algorithm_1(
    counts: Counts, shape: Sequence[int], rank: int | None = None, seed: int = 0
) -> Model:
    """The paper's method: equation 5 on the reported atoms, with all others missing."""
    from .training import hals  # It imports numba and tensorly.

    tensor, rank = counts.tensor, rank or hals.RANK
    values = posterior_predictive(tensor.values[:, COUNT])
    factors = hals.fit_hals(tensor.indices, values, hals.random_factors(shape, rank, seed))
    return Model("hals", decompositions=((1.0, Decomposition.of(factors)),), quality={"rank": rank})


def call_each_kernel() -> None:
    """Fit a tiny relation by both methods, which compiles all that a large fit needs."""
    pairs = np.argwhere(np.tri(8)).astype(np.int32)
    history = History(Observations(Signature("", ("", "")), pairs, np.full(len(pairs), np.nan)))
    RelationFit(history, [], (8, 8), budget.FULL, 0).model(None, lambda done: None)
    fit_algorithm_1(history.counts(), (8, 8))


def _compile_apart() -> None:
    """A fit in the background must not compile beside its host program's threads."""
    from ..compiled import compiling_apart
    from .training.kernels import add_excess, update_unit_columns

    code = f"import {__name__}; {__name__}.call_each_kernel()"
    if process := compiling_apart(code, add_excess, update_unit_columns):
        process.wait()


def _informing(history: History, relations: Sequence[History]) -> list[History]:
    return [other for other in relations if informs(other.signature, history.signature)]


def _is_small(history: History, relations: Sequence[History]) -> bool:
    """Without another relation's counts to go on, guesses depend far more on decompositions."""
    is_alone = history.signature.arity > 2 and not any(_informing(history, relations))
    return len(history.atoms) <= (QUICK_ATOMS_ALONE if is_alone else QUICK_ATOMS)


def _has_only_rare_constants(history: History) -> bool:
    """Such as the objects of a long run of statements, most of which are named once."""
    most = max(np.count_nonzero(np.bincount(column)) for column in history.atoms.T)
    return bool(most > max(MOST_RARE_CONSTANTS, len(history.atoms) / 2))
