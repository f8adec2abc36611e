"""The two decompositions beside pyttb and tensorly, and the oracle on large simulated tensors.

python benchmarks/kernels.py [peers] [large]
"""

import importlib.util
import resource
import sys
from itertools import count, islice

import numpy as np
from harness import apart, duration, median_seconds, table, timed
from links import atoms

from crewlog import LimitError
from crewlog.mdrs.fitting import fit_oracle
from crewlog.mdrs.oracle import Observations
from crewlog.mdrs.signature import Signature
from crewlog.mdrs.tensors.tensor import distinct
from crewlog.mdrs.training import hals
from crewlog.mdrs.training.poisson import Random, fit_poisson

CONSTANTS = 10_000


def kinship():
    columns = zip(*atoms("kinship", "train"), strict=True)
    indices = np.stack([np.unique(c, return_inverse=True)[1] for c in columns], 1, dtype=np.int32)
    return indices, tuple((indices.max(axis=0) + 1).tolist())


def log_likelihood(indices, weights, factors):
    """Poisson's, of a tensor of ones and zeros."""
    rates = np.prod([f[column] for f, column in zip(factors, indices.T, strict=True)], 0) @ weights
    return np.log(rates + 1e-300).sum() - np.prod([f.sum(axis=0) for f in factors], 0) @ weights


def beside_pyttb(indices, shape, rank, iterations):
    import pyttb

    ones = np.ones(len(indices))
    tensor = pyttb.sptensor(indices.astype(int), ones[:, None], shape)
    pyttb.cp_apr(tensor, rank, maxiters=1, printitn=0)  # So that it, too, is timed warm.
    np.random.seed(0)
    (model, *_), theirs = timed(lambda: pyttb.cp_apr(tensor, rank, maxiters=iterations, printitn=0))
    goal = log_likelihood(indices, model.weights, model.factor_matrices)

    def fit(sweeps):
        return fit_poisson(indices, ones, Random(rank, members=2), sweeps=sweeps)

    def reached(sweeps):
        model, weights = fit(sweeps), np.full(rank, len(indices))
        return max(log_likelihood(indices, weights, model.matrices(shape, n)) for n in range(2))

    ladder = (round(5 * 1.3**step) for step in range(25))
    sweeps = next((sweeps for sweeps in ladder if reached(sweeps) >= goal), None)
    if sweeps is None:
        return rank, iterations, f"{goal:,.0f}", duration(theirs), "not reached", "", ""
    ours = median_seconds(lambda: fit(sweeps))
    times = duration(theirs), duration(ours), sweeps, f"{theirs / ours:.0f}x"
    return rank, iterations, f"{goal:,.0f}", *times


def beside_tensorly(indices, shape, rank=10, sweeps=100):
    from tensorly.decomposition import non_negative_parafac

    dense = np.zeros(shape)
    dense[tuple(indices.T)] = 1

    def error(factors):
        entries = np.prod([f[column] for f, column in zip(factors, indices.T, strict=True)], 0)
        return f"{np.sqrt(np.mean((entries.sum(axis=1) - 1) ** 2)):.4f}"

    def ours():
        start = hals.random_factors(shape, rank, seed=0)
        return hals.fit_hals(indices, np.ones(len(indices)), start, sweeps=sweeps)

    def theirs():
        settings = {"n_iter_max": sweeps, "init": "random", "tol": 0, "random_state": 0}
        return non_negative_parafac(dense, rank, mask=dense, **settings).factors

    fast, slow = median_seconds(ours), median_seconds(theirs, 3)
    return duration(slow), error(theirs()), duration(fast), error(ours()), f"{slow / fast:.1f}x"


def large(atoms):
    """Distinct atoms in 100 hidden groups, with a tenth of the constants drawn from anywhere."""
    rng = np.random.default_rng(0)
    drawn = 100 * rng.integers(100, size=(atoms + atoms // 10, 1))
    drawn = drawn + rng.integers(100, size=(len(drawn), 4))
    noisy = np.where(
        rng.random(drawn.shape) < 0.1, rng.integers(CONSTANTS, size=drawn.shape), drawn
    )
    indices = rng.permutation(distinct(noisy)[0])[:atoms]
    signature = Signature("large", tuple("abcd"))
    seen = Observations(signature, indices, np.full(atoms, np.nan))
    oracle, seconds = timed(lambda: fit_oracle([seen], dict.fromkeys("abcd", CONSTANTS)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    structure, fresh = oracle["large"], count(CONSTANTS)

    def top_ten(pattern):
        try:
            return duration(timed(lambda: list(islice(structure.ranked(pattern), 10)))[1])
        except LimitError:
            return "refused"

    def tell_and_ask():
        oracle.observe("large", np.array([[1, 2, next(fresh), 3]]))
        structure.fiber((1, 2, None, 3))

    slices = top_ten((None,) * 4), top_ten((1, 2, None, None))
    telling = duration(median_seconds(tell_and_ask))
    return f"{atoms:,}", duration(seconds), f"{megabytes:,.0f} MB", *slices, telling


def peers():
    indices, shape = kinship()
    if importlib.util.find_spec("pyttb"):
        header = ["Rank", "Its iterations", "Log likelihood", "pyttb", "crewlog", "Sweeps", "Ratio"]
        rows = (beside_pyttb(indices, shape, *case) for case in ((16, 50), (64, 10), (64, 50)))
        table("Reaching the likelihood of `pyttb.cp_apr` on Kinship", header, rows)
    else:
        print("pyttb is not installed, so it is left out.")
    header = ["tensorly", "Its error", "Algorithm 1", "Its error", "Ratio"]
    table("100 masked sweeps at rank 10 on Kinship", header, [beside_tensorly(indices, shape)])


def large_tensors():
    header = [
        "Atoms",
        "Fit",
        "Peak memory",
        "Top 10, 4 unbound",
        "Top 10, 2 unbound",
        "Tell and ask",
    ]
    rows = (apart(large, atoms) for atoms in (100_000, 1_000_000))
    table("A simulated 4-way tensor with 10,000 constants a mode", header, rows)


if __name__ == "__main__":
    parts = {"peers": peers, "large": large_tensors}
    for part in sys.argv[1:] or parts:
        parts[part]()
