import json
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from crewlog.mdrs.fitting import fit_oracle
from crewlog.mdrs.oracle import Oracle
from crewlog.mdrs.training.history import History

PAIR = ("robot", "process")


def everything(structure):
    return structure.scores(np.argwhere(np.ones(structure.shape)))


def test_atoms_that_fit_the_pattern_outrank_those_that_do_not(saved):
    before = Oracle.load(*saved)["before"]
    plausible, others = [], []
    for r1, p1, r2 in product(range(12), range(6), range(12)):
        atom = r1, p1, r2, (p1 + 1) % 6
        if r1 % 3 == p1 % 3 and not before.count(atom):
            (plausible if r2 % 3 == atom[3] % 3 else others).append(before.score(atom))
    assert len(plausible) > 10
    assert min(plausible) > max(others)


def test_the_order_of_reports_does_not_matter_and_the_seed_does(team, sizes, saved):
    backwards = [seen._replace(indices=seen.indices[::-1]) for seen in reversed(team)]
    expected = everything(Oracle.load(*saved)["before"])
    assert np.array_equal(everything(fit_oracle(backwards, sizes)["before"]), expected)
    assert not np.array_equal(everything(fit_oracle(team, sizes, seed=1)["before"]), expected)


@pytest.mark.parametrize("fitted", [True, False])
def test_a_robot_seen_only_at_work_is_guessed_to_take_over_that_work(team, sizes, saved, fitted):
    newcomer = np.array([[12, 1]] * 8, np.int32)
    if fitted:
        work = np.vstack([team[0].indices, newcomer])
        process = team[0]._replace(indices=work, times=np.full(len(work), np.nan))
        oracle = fit_oracle([process, team[1]], {**sizes, "robot": 13})
    else:
        oracle = Oracle.load(*saved)
        oracle.observe("process", newcomer)
    before = oracle["before"]
    scores = before.fiber((0, 0, None, 1))
    assert scores[12] > max(scores[robot] for robot in range(12) if robot % 3 != 1)
    assert scores[12] > before.score((1, 1, 12, 2))


def test_old_reports_fade_only_where_that_predicts_better(observed):
    rng = np.random.default_rng(0)
    processes, times = rng.integers(5, size=600), np.arange(600)
    robots = np.where(times < 380, 0, 1)

    def fitted(robots):
        seen = observed("process", PAIR, np.stack([robots, processes], axis=1), times)
        return fit_oracle([seen], {"robot": 2, "process": 5})["process"]

    drifting, steady = fitted(robots), fitted(rng.permutation(robots))
    assert drifting.count((0, 0)) > drifting.count((1, 0))
    assert drifting.score((0, 0)) < drifting.score((1, 0))
    assert steady.score((0, 0)) > steady.score((1, 0))


def test_a_fact_outranks_every_guess_where_no_fact_is_repeated(observed):
    atoms = [(a, b) for a, b in product(range(14), repeat=2) if a % 2 == b % 2 and (a + 3 * b) % 10]
    structure = fit_oracle([observed("likes", "ab", atoms)], {"a": 14, "b": 14})["likes"]
    ranked = [index for index, _ in structure.ranked((None, None))]
    assert set(ranked[: len(atoms)]) == set(atoms)
    assert all(a % 2 == b % 2 for a, b in ranked[:98])


def test_both_ways_of_a_symmetric_atom_are_held_out_together(observed):
    pairs = np.random.default_rng(0).integers(9, size=(80, 2))
    history = History(observed("with", "aa", np.vstack([pairs, pairs[:, ::-1]])))
    for split in history.splits(3, 500, np.random.default_rng(0)):
        kept = history.counts(None, split.kept).tensor
        assert not split.kept.all()
        assert np.array_equal(kept.at(kept.indices[:, ::-1]), kept.values)


@pytest.mark.parametrize("method", ["poisson", "hals"])
@pytest.mark.parametrize(
    ("sorts", "atoms"),
    [
        ("ab", []),
        ("a", [(1,)]),
        ("a", [(n % 20,) for n in range(50)]),
        ("abc", [(0, 0, 0)]),
        ("aba", [(n, 0, 0) for n in range(20)]),
        ("ab", [(n, n) for n in range(20)]),
        ("a" * 9, np.random.default_rng(0).integers(2, size=(40, 9))),
    ],
)
def test_degenerate_tensors_get_finite_positive_scores(observed, method, sorts, atoms):
    for times in (None, np.zeros(len(atoms)), np.arange(len(atoms))):
        seen = observed("r", sorts, atoms, times)
        oracle = fit_oracle([seen], {"a": 20, "b": 20, "c": 1}, method=method)
        json.dumps(oracle.save()[0], allow_nan=False)
        scores = oracle["r"].fiber((None, *[0] * (len(sorts) - 1)))
        assert ((scores > 0) & (scores <= 1)).all()


def test_counts_from_one_to_a_million(observed):
    atoms = np.array([(n % 5, n % 4) for n in range(16)])
    seen = observed("r", "ab", np.repeat(atoms, [10**6, 1000, *[1] * 14], axis=0))
    structure = fit_oracle([seen], {"a": 5, "b": 4})["r"]
    assert structure.count((0, 0)) == 10**6
    assert structure.score((0, 0)) > 0.9 > structure.score((1, 1)) > structure.score((2, 2)) > 0
    assert np.isfinite(everything(structure)).all()


def test_a_given_rank_is_used_and_progress_only_rises(team, sizes):
    done = []
    oracle = fit_oracle(team, sizes, rank=3, progress=done.append)
    assert (
        oracle["before"].quality["rank"]
        == oracle["before"].cp_tensor().rank / (oracle["before"].model.decompositions[0][1].members)
        == 3
    )
    assert done == sorted(done)
    assert done[-1] == 1


def test_fits_agree_on_threads_and_in_a_forked_child(team, sizes, saved):
    def same_fit(_=None):
        return fit_oracle(team, sizes).save()[0] == saved[0]

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(same_fit, range(2)))
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    child = context.Process(target=lambda: answers.put(same_fit()), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert answers.get()


def test_a_small_fit_does_not_import_numba():
    script = """
import sys, numpy as np
from crewlog.mdrs.fitting import fit_oracle
from crewlog.mdrs.oracle import Observations
from crewlog.mdrs.signature import Signature
atoms, sorts = np.random.default_rng(0).integers(30, size=(2000, 4)), ("robot", "process") * 2
seen = [Observations(Signature(str(n), sorts[:n]), atoms[:, :n], np.arange(2e3)) for n in (2, 4)]
fit_oracle(seen, dict.fromkeys(sorts, 30))
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_fit_owes_nothing_to_the_blas_threads_and_leaves_them_as_they_were(observed):
    seen = observed("r", "abab", np.random.default_rng(0).integers(25, size=(400, 4)))
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            fits.append(fit_oracle([seen], {"a": 25, "b": 25}).save()[0])
            assert threadpool_info() == before
    assert fits[0] == fits[1]


def test_a_heartbeat_does_not_lift_guesses_above_the_reports_of_other_atoms(observed):
    rare = np.unique(np.random.default_rng(0).integers(1, 7, size=(40, 3)), axis=0)
    reports = np.vstack([np.zeros((200_000, 3), int), *[rare] * 3])
    structure = fit_oracle([observed("r", "abc", reports)], dict.fromkeys("abc", 7))["r"]
    best = [index for index, _ in structure.ranked((None, None, None))][: len(rare) + 1]
    assert all(map(structure.count, best))


@pytest.mark.parametrize(("size", "given"), [(100, True), (600, False)])
def test_the_fit_gives_an_mrr_only_where_it_ranked_every_rival(observed, size, given):
    atoms = np.random.default_rng(0).integers((size, 5), size=(300, 2))
    quality = fit_oracle([observed("r", "ab", atoms)], {"a": size, "b": 5}, rank=2)["r"].quality
    assert (quality["mrr"] is not None, quality["unseen_mrr"] is not None) == (given, given)
