"""What a release gives away. At `EXACT` a cell has noise once in 250 million, so counts show."""

import contextlib
import csv
import json
import math
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from crewlog import InputError, KnowledgeBase, SetupError
from crewlog.cli.main import main
from crewlog.federation.local import federate
from crewlog.federation.preview import preview
from crewlog.federation.site import Site
from crewlog.kb.sharing.noise import private_count, private_histogram

EXACT = 20
ROBOTS, PROCESSES = ["ugv1", "ugv2", "uav1"], ["lifting", "docking"]


def rows(count, seed=0, dated=True, outcomes=("success", "failure", "")):
    """Executions in a few cases, often at once. The first six name every robot and process."""
    rng = random.Random(seed)
    made = []
    for n in range(count):
        start = 1_700_000_000 + 100_000 * seed + 10 * n
        times = {"start": start, "end": start + rng.randrange(1, 40)} if dated else {}
        robot, process = (
            of[n % len(of)] if n < 6 else rng.choice(of) for of in (ROBOTS, PROCESSES)
        )
        made.append(
            {"case": rng.choice("abc"), "robot": robot, "process": process, **times}
            | {"outcome": rng.choice(outcomes)}
        )
    return made


def saved(path, log):
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, log[0])
        writer.writeheader()
        writer.writerows(log)
    return path


def totals(kb, epsilon=EXACT):
    """For each release that a run would send, its successes, failures and unmarked executions."""
    return [each.counts.sum((0, 1)).tolist() for each in kb.release(epsilon).tallies]


def truth(log):
    return [sum(row["outcome"] == word for row in log) for word in ("success", "failure", "")]


@pytest.fixture
def kb():
    with KnowledgeBase(auto_refit=False) as kb:
        yield kb


def offered(log):
    """A site's whole first message, and apart from it the one table of counts."""
    with KnowledgeBase(auto_refit=False) as kb:
        kb.learn(log)
        offer = Site(kb, EXACT).answer({"step": "offer"})
    return offer, offer["tallies"][0].pop("counts")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("dated", [True, False])
def test_one_execution_more_or_less_moves_one_count_by_one_and_nothing_else(seed, dated):
    log = rows(20, seed, dated)
    gone = random.Random(seed).randrange(len(log))
    (offer, counts), (other, fewer) = offered(log), offered(log[:gone] + log[gone + 1 :])
    assert offer == other
    assert abs(counts - fewer).sum() == 1


@pytest.mark.parametrize(("others", "extra"), [([""], "failure"), (["", "failure"], "success")])
def test_so_does_one_that_changes_how_the_rest_of_its_log_is_read(others, extra):
    log = rows(30, outcomes=others)
    (_, counts), (_, more) = offered(log), offered(log + rows(1, seed=1, outcomes=[extra]))
    assert abs(counts - more).sum() == 1


@pytest.mark.parametrize("epsilon", [0.5, 2.75, 3])
def test_opendp_accounts_for_no_more_than_the_epsilon_asked_for(epsilon):
    for measurement in (private_histogram(6, epsilon), private_count(epsilon)):
        assert 0.999 * epsilon < measurement.map(1) <= epsilon


def test_pairs_that_nobody_tried_have_the_noise_of_epsilon_3(kb):
    kb.learn([{"robot": f"r{n}", "process": f"p{n}"} for n in range(60)])
    [release] = kb.release().tallies
    untried = release.counts[~np.eye(60, dtype=bool)]
    for noise in (-1, 0, 1):
        expected = math.tanh(1.5) * math.exp(-3 * abs(noise))
        assert (untried == noise).mean() == pytest.approx(expected, abs=0.015)


def test_running_again_sends_the_same_numbers_and_spends_no_more(tmp_path, log):
    def run():
        with KnowledgeBase(tmp_path / "site.db") as kb:
            return [each.counts.tolist() for each in kb.release().tallies], kb.info().privacy

    with (
        KnowledgeBase(tmp_path / "site.db", auto_refit=False) as kb,
        KnowledgeBase(auto_refit=False) as other,
    ):
        kb.learn(log(0))
        other.learn(log(1))
        assert kb.info().privacy is None
        first = run()
        federate([kb, other])
        kb.forget("shared")
        assert "Privacy spent: epsilon 3 on 360 executions, in 1 release" in str(kb.info())
    assert run() == first


def test_only_new_executions_are_in_a_later_release_and_a_few_wait_for_more(kb):
    first, few, many = rows(50), rows(1, seed=1), rows(300, seed=2)
    kb.learn(first)
    assert totals(kb) == [truth(first)]
    kb.learn(few)
    outgoing = kb.release(EXACT, dry_run=True)
    assert len(outgoing.tallies) == 1
    assert "1 new execution will be released" in outgoing.notes[0]
    kb.learn(many)
    assert totals(kb) == [truth(first), truth(few + many)]
    assert [each.epsilon for each in kb.release(EXACT).tallies] == [20, 19.75]
    assert kb.info().privacy == (20, 2, 351, 0, 20, 0)


@pytest.mark.parametrize("dated", [True, False])
def test_a_log_that_is_forgotten_and_learned_again_is_not_released_again(kb, tmp_path, dated):
    old, new = rows(300, dated=dated), rows(300, seed=1, dated=dated)
    kb.learn(saved(tmp_path / "old.csv", old))
    totals(kb)
    kb.forget(tmp_path / "old.csv")
    totals(kb)
    renamed = [row | {"case": row["case"] * 2} for row in old]
    kb.learn(saved(tmp_path / "all.csv", new + renamed[::-1]))
    assert totals(kb) == [truth(old), truth(new)]


@pytest.mark.parametrize("forgets", [False, True])
def test_corrected_outcomes_are_not_released_again(kb, tmp_path, forgets):
    path, log = tmp_path / "log.csv", rows(300, outcomes=["failure"])
    kb.learn(saved(path, log))
    totals(kb)
    if forgets:
        kb.forget(path)
    kb.learn(saved(path, [row | {"outcome": "success"} for row in log]))
    assert len(kb.executions(outcome="succeeded")) == 300
    assert totals(kb) == [[0, 300, 0]]
    assert kb.info().privacy.unreleased == 0


def test_a_kb_of_format_1_releases_nothing_twice_when_its_logs_are_learned_anew(tmp_path):
    with KnowledgeBase(shutil.copy(Path(__file__).parents[1] / "kb/format-1.db", tmp_path)) as kb:
        executions = kb.executions()
        totals(kb)
        for source in kb.info().sources:
            if source.kind in ("log", "reports"):
                kb.forget(source.name)
        kept = {each["id"] for each in kb.executions()}
        lost = [each for each in executions if each["id"] not in kept]
        keys = "robot", "process", "start", "outcome"
        kb.learn([{key: each[key] for key in keys} for each in lost])
        assert lost
        assert len({each["id"] for each in kb.executions() + executions}) > len(executions)
        assert kb.info().privacy[2:4] == (len(executions), 0)


def test_a_forgotten_robots_name_no_longer_leaves(kb, tmp_path):
    kb.learn(rows(20))
    kb.learn(saved(tmp_path / "guest.csv", [{"robot": "guest", "process": "lifting"}]))
    assert "guest" in kb.release().tallies[0].robots
    kb.forget(tmp_path / "guest.csv")
    assert "guest" not in str(preview(kb))


def test_a_dry_run_shows_the_very_message_that_then_leaves_and_spends_nothing(tmp_path, log):
    path = str(tmp_path / "site.db")
    with KnowledgeBase(path) as kb:
        kb.learn(log(0))
        shown = CliRunner().invoke(main, ["federate", "join", path, "--dry-run", "--json"])
        assert kb.info().privacy is None
        sent = Site(kb).answer({"step": "offer"})
    assert json.loads(shown.stdout) == json.loads(json.dumps(sent, default=np.ndarray.tolist))


def test_nothing_leaves_at_a_higher_epsilon_than_the_one_given(kb):
    kb.learn(rows(20))
    kb.release(EXACT, dry_run=True)
    assert [each.epsilon for each in kb.release(3).tallies] == [3]
    outgoing = kb.release(1)
    assert outgoing.tallies == []
    assert "1 earlier release" in outgoing.notes[0]


def history(seed):
    """Steps on two files, whose rows come from a small pool, so that many are alike."""
    rng = random.Random(seed)
    timing = rng.choice(["none", "none", "day", "second"])
    pool = []
    for n in range(14):
        time = {"none": "", "day": f"2026-03-0{rng.randint(1, 2)}", "second": 1_700_000_001 + 7 * n}
        outcome = rng.choice(["success", "failure"])
        pool.append(
            {"robot": "ugv1", "process": "lifting", "start": time[timing], "outcome": outcome}
        )
    steps = []
    for _ in range(rng.randint(2, 4)):
        file = rng.randrange(2)
        kept = rng.sample(range(file, len(pool), 2), rng.randint(2, 7))
        steps += [("forget", file, [])] * (rng.random() < 0.3)
        steps += [("learn", file, rng.choice([kept, sorted(kept)])), ("release", 0, [])]
    return pool, steps


def released(folder, pool, steps, without=None):
    """The counts of each release, and the account at the end."""
    folder.mkdir()
    with KnowledgeBase(auto_refit=False) as kb:
        kb.record("ugv1", "lifting")
        for action, file, numbers in steps:
            path = folder / f"{file}.csv"
            if action == "learn":
                log = [pool[n] | {"site": file} for n in numbers if n != without]
                kb.learn(saved(path, log), replace=True)
            elif action == "forget":
                with contextlib.suppress(InputError):
                    kb.forget(path)
            else:
                tallies = kb.release(EXACT).tallies
        return np.array([each.counts.ravel() for each in tallies]), kb.info().privacy


@pytest.mark.parametrize("seed", range(40))
def test_neighbouring_histories_differ_by_no_more_than_the_account_says(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr("crewlog.kb.sharing.releasing.FEWEST_NEW", -1000)  # Every run releases.
    pool, steps = history(seed)
    counts, spent = released(tmp_path / "all", pool, steps)
    for without in random.Random(seed).sample(next(of for *_, of in steps if of), 2):
        fewer, _ = released(tmp_path / str(without), pool, steps, without)
        moved = abs(counts - fewer).sum(1)
        assert moved.max() <= 1
        assert moved.sum() * EXACT <= spent.epsilon


def test_a_date_order_that_is_corrected_spends_nothing(kb, tmp_path):
    log = [
        row | {"start": f"0{1 + n % 5}/0{6 + n % 3}/2026"}
        for n, row in enumerate(rows(300, dated=False))
    ]
    kb.learn(saved(tmp_path / "log.csv", log), day_first=False)
    totals(kb)
    kb.learn(tmp_path / "log.csv", day_first=True)
    assert totals(kb) == [truth(log)]
    assert kb.info().privacy.epsilon == EXACT


def test_what_may_have_been_released_twice_is_counted_and_said(kb, tmp_path):
    kb.learn(saved(tmp_path / "log.csv", rows(300)))
    totals(kb)
    kb.forget(tmp_path / "log.csv")
    kb.learn(saved(tmp_path / "log.csv", rows(300, seed=1)))
    assert "costs epsilon 20 once more" in kb.release(EXACT).notes[0]
    assert "up to 40 on any that was forgotten or replaced" in str(kb.info())


def test_a_release_without_opendp_names_the_extra(kb, monkeypatch):
    monkeypatch.setitem(sys.modules, "opendp", None)
    kb.learn(rows(6))
    with pytest.raises(SetupError, match=r"needs opendp.*crewlog\[federate\]"):
        kb.release()


def test_the_account_still_shows_released_executions_that_were_forgotten(kb, tmp_path):
    (tmp_path / "log.csv").write_text("robot,process,outcome\n" + "r1,towing,success\n" * 7)
    kb.learn(tmp_path / "log.csv")
    kb.release()
    kb.forget(str(tmp_path / "log.csv"))
    assert "also on 7 since forgotten" in str(kb.info().privacy)
