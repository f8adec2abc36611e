"""Guesses as probabilities: their calibration, their pruning, and the reports behind them."""

import numpy as np
import pytest

from crewlog import CrewlogWarning, KnowledgeBase
from crewlog.kb.estimates import guesses
from crewlog.kb.estimates.guesses import likely_atoms, raised_by
from crewlog.mdrs.fitting import fit_oracle
from crewlog.mdrs.oracle import Observations, Oracle
from crewlog.mdrs.signature import Signature

LINK = Signature("link", ("robot", "process"))


def fitted(atoms, shape, times=None):
    times = np.full(len(atoms), np.nan) if times is None else times
    return fit_oracle([Observations(LINK, atoms, times)], dict(zip(LINK.sorts, shape, strict=True)))


@pytest.mark.parametrize("reported", [0.65, 0.85])
def test_the_probabilities_of_facts_stated_once_match_how_many_are_true(reported):
    rng = np.random.default_rng(0)
    holds = np.equal.outer(np.arange(90) % 5, np.arange(90) % 5)
    is_reported = holds & (rng.random(holds.shape) < reported)
    link = fitted(np.argwhere(is_reported), holds.shape)["link"]
    chances = link.probabilities((None, None)).reshape(holds.shape)
    assert (chances[is_reported] == 1).all()
    assert chances[holds & ~is_reported].mean() > 0.6
    assert chances[~holds].mean() < 0.02


def test_in_a_log_they_say_what_will_be_reported_once_it_has_doubled():
    rng = np.random.default_rng(0)
    rates = np.equal.outer(np.arange(60) % 3, np.arange(60) % 3) + 0.02
    cells = rng.choice(rates.size, 2400, p=rates.ravel() / rates.sum())
    atoms = np.column_stack(np.unravel_index(cells, rates.shape))
    link = fitted(atoms[:1200], rates.shape, np.arange(1200.0))["link"]
    chances, later = link.probabilities((None, None)), np.isin(np.arange(3600), cells[1200:])
    for alike in (rates.ravel() > 1, rates.ravel() < 1):
        guessed = alike & (chances < 1)
        assert chances[guessed].mean() == pytest.approx(later[guessed].mean(), abs=0.15)


def test_the_calibration_is_saved():
    oracle = fitted(np.argwhere(np.random.default_rng(0).random((12, 12)) < 0.4), (12, 12))
    again = Oracle.load(*oracle.save())["link"]
    assert again.is_calibrated
    assert (again.probabilities((0, None)) == oracle["link"].probabilities((0, None))).all()


@pytest.fixture(scope="module")
def teams():
    pairs = [(r, p) for r in range(40) for p in range(40) if r % 4 == p % 4][1:]
    with KnowledgeBase() as kb:
        kb.learn([{"robot": f"r{r}", "process": f"p{p}"} for r, p in pairs])
        with kb._session.reading() as world:
            yield world


def test_what_is_pruned_adds_up_to_no_more_than_the_bound(teams, monkeypatch):
    monkeypatch.setattr(guesses, "MOST_LEFT_OUT", 0.05)
    kept, left_out = likely_atoms(teams, "process", ["r0", None])
    each = dict(likely_atoms(teams, "process", ["r0", f"p{p}"]).atoms[0] for p in range(40))
    assert 0 < left_out <= 0.05
    assert sum(chance for _, chance in kept) + left_out == pytest.approx(sum(each.values()))
    assert next(atom for atom, chance in kept if chance < 1) == ("r0", "p0")
    assert likely_atoms(teams, "process", ["nobody", None]).atoms == []


def test_a_guess_is_raised_by_reports_of_its_own_kind(teams):
    reasons = raised_by(teams, "process", ["r0", "p0"])
    assert len(reasons) == 3
    for _, (robot, process) in reasons:
        assert robot == "r0" or process == "p0"
        assert int(robot[1:]) % 4 == int(process[1:]) % 4 == 0


def test_too_few_atoms_to_calibrate_on_are_named():
    with KnowledgeBase() as kb:
        kb.learn([{"robot": "a", "process": "towing"}, {"robot": "b", "process": "lifting"}])
        with kb._session.reading() as world, pytest.warns(CrewlogWarning, match="not calibrated"):
            assert likely_atoms(world, "process", ["a", None]).atoms[0] == (("a", "towing"), 1)


@pytest.mark.parametrize("seed", range(6))
def test_a_relation_that_is_full_or_nearly_so_is_fitted(seed):
    rng = np.random.default_rng(seed)
    shape = 14, 1 + seed % 2
    atoms = np.argwhere(np.ones(shape)).repeat(1 + 9 * (seed // 2 % 2), axis=0)[seed // 4 :]
    chances = fitted(atoms, shape, rng.random(len(atoms)))["link"].probabilities((None, None))
    assert ((chances > 0) & (chances <= 1)).all()
