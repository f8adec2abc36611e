import json
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.errors import CrewlogError, InputError
from crewlog.examples.recycling.plant import PROCESSES, ROBOTS, Teacher
from crewlog.federation.local import federate, in_process
from crewlog.federation.rounds import Run
from crewlog.federation.settings import Settings
from crewlog.federation.site import Site
from crewlog.imitation.demonstrations import Demonstrations

SHORT = Settings(rounds=3, steps=20)


@pytest.fixture(scope="module")
def federated(originals, tmp_path_factory):
    folder = tmp_path_factory.mktemp("federated")
    paths = [shutil.copy(path, folder) for path in originals]
    result = CliRunner().invoke(main, ["federate", "local", *paths, "--share-policies", "--json"])
    assert result.exit_code == 0, result.output
    return paths, json.loads(result.stdout)


@pytest.fixture
def north(federated, tmp_path):
    with KnowledgeBase(shutil.copy(federated[0][0], tmp_path)) as kb:
        yield kb


def test_each_kind_of_model_is_shared_and_shown(federated, north):
    models = {each["model"]: each["sites"] for each in federated[1]["models"]}
    for model in ("tallies", "policy sorting"):
        assert models[model] == ["north", "south", "west"]
        assert model in str(north.info())
    assert north.policies()["sorting"].shared
    weights = north.info().shared.trust["sorting"]
    assert weights["secret-careless"] < 0.5 < weights["secret-teacher"]


def test_a_site_does_better_than_alone(originals, north, chances):
    test = Teacher("judge", lapses=0).shows("sorting", 2000, np.random.default_rng(9))

    def errors(kb):
        guessed = [[kb.success(robot, process) for process in PROCESSES] for robot in ROBOTS]
        return np.array(
            [((guessed - chances) ** 2).mean(), 1 - test.accuracy(kb.policy("sorting"))]
        )

    with KnowledgeBase(originals[0]) as alone:
        assert (errors(north) < 0.8 * errors(alone)).all()


def test_the_oracle_learns_who_does_a_process_at_another_site(log):
    def share(kb):
        fiber = dict(kb.fiber("handover", "agv1", "lifting", None, "cutting"))
        return fiber["cell2"] / sum(fiber.values())

    with KnowledgeBase() as here, KnowledgeBase() as there:
        here.learn(log(0))
        there.learn(log(1) + [{"robot": "cell2", "process": "cutting"}] * 60)
        before = share(here)
        federate([here, there])
        assert share(here) > 3 * before
        assert here.query("handover(agv1, lifting, cell2, cutting)") == []


def attempts(robot, count, outcome=None):
    return [{"robot": robot, "process": "docking", "outcome": outcome}] * count


def test_a_site_whose_log_reports_only_failures_is_not_taken_to_fail_always():
    with KnowledgeBase() as here, KnowledgeBase() as there:
        here.learn(attempts("a", 1, "success") + attempts("b", 1, "failure"))
        there.learn(attempts("b", 180) + attempts("b", 20, "failure"))
        federate([here, there])
        assert here.success("b", "docking") == pytest.approx(0.9, abs=0.05)


def test_noise_gives_no_outcomes_to_logs_that_have_none(log):
    with KnowledgeBase() as here, KnowledgeBase() as there:
        for seed, kb in enumerate((here, there)):
            kb.learn([{key: row[key] for key in ("robot", "process")} for row in log(seed)])
        before = here.who("cutting")
        federate([here, there])
        assert here.who("cutting") == before


def test_results_survive_learning(north, originals, answers):
    shared = answers(north.path)
    north.learn()
    np.testing.assert_array_equal(answers(north.path), shared)
    north.learn([{"robot": "aaa1", "process": "aligning", "outcome": "success"}])
    moved, gained = (abs(answers(path) - shared)[:48] for path in (north.path, originals[0]))
    assert moved[24:].mean() < gained[24:].mean() / 2
    assert north.info().shared


def test_forgetting_shared_restores_the_oracle_and_success(north, originals, answers):
    assert not np.allclose(answers(north.path)[:24], answers(originals[0])[:24])
    north.forget("shared")
    assert north.info().shared is None
    np.testing.assert_array_equal(answers(north.path)[:48], answers(originals[0])[:48])


@pytest.fixture(scope="module")
def run(originals, tmp_path_factory):
    """Plays a run in which `meddle` may change replies. Returns what north is given to keep."""
    sites, folder = {}, tmp_path_factory.mktemp("run")
    for path in originals:
        with KnowledgeBase(shutil.copy(path, folder)) as kb:
            sites[path.stem] = Site(kb, share_policies=True)
            sites[path.stem].answer({"step": "offer"})

    def play(meddle, state=None):
        kept = {}

        def exchange(requests):
            if next(iter(requests.values()))["step"] == "keep":
                kept.update(requests["north"])
                return {site: {} for site in requests}
            replies = in_process(sites)(requests)
            meddle(requests["north"].get("round"), replies)
            return replies

        summary = Run(SHORT, state).play(sites, exchange)
        return summary, kept["policies"]["tasks"][0]["centres"]

    return play


def spoil(name, change):
    def spoiled(reply):
        holder = reply["updates"]["0"][0] if "updates" in reply else reply["tallies"][0]
        holder[name] = change(holder[name])

    return spoiled


@pytest.mark.parametrize(
    "spoiled",
    [
        spoil("update", lambda update: update * np.nan),
        spoil("update", lambda update: update[1:]),
        spoil("update", lambda update: update + 1e6),
        spoil("update", lambda update: update.tolist()),
        spoil("cluster", lambda _: -1),
        spoil("profile", lambda profile: profile + np.inf),
        dict.clear,
    ],
)
def test_a_bad_reply_counts_as_none(run, spoiled):
    summary, model = run(lambda number, replies: number == 0 and spoiled(replies["west"]))
    _, without = run(lambda number, replies: number == 0 and replies.pop("west"))
    assert [absence[:2] for absence in summary.absences] == [("round 1", "west")]
    np.testing.assert_array_equal(model, without)


@pytest.mark.parametrize(
    "spoiled",
    [
        lambda offer: offer["policies"][0].update(centre=np.full(8, np.nan)),
        spoil("counts", lambda counts: counts * np.nan),
        spoil("counts", lambda counts: counts[1:]),
        spoil("processes", lambda processes: processes[:1] * len(processes)),
        spoil("epsilon", lambda _: 0),
    ],
)
def test_a_bad_offer_leaves_its_site_out(run, spoiled):
    summary, model = run(lambda number, replies: number is None and spoiled(replies["west"]))
    assert summary.stored == ["north", "south"]
    assert np.isfinite(model).all()


def test_a_resumed_run_ends_as_an_unbroken_one(run, tmp_path):
    state, played = tmp_path / "run.state", []
    with pytest.raises(CrewlogError, match="no site took part in round 3"):
        run(lambda number, replies: number == 2 and replies.clear(), state)
    with pytest.raises(InputError, match="same settings"):
        Run(Settings(), state)
    _, resumed = run(lambda number, _: played.append(number), state)
    assert played == [2]
    assert list(tmp_path.iterdir()) == []
    np.testing.assert_array_equal(resumed, run(lambda *_: None)[1])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["A"], "at least two"),
        (["A", "A"], "given twice"),
        (["A", "missing.db"], "no such KB"),
        (["A", "B", "--scheme", "best"], "the schemes are"),
        (["A", "B", "--rounds", "0"], "rounds is from 1"),
        (["A", "B", "--epsilon", "0"], "epsilon is from 0.5"),
        (["A", "B", "--epsilon", "nan"], "epsilon is from 0.5"),
        (["A", "B", "--state", "A"], "not the state of a run"),
    ],
)
def test_bad_arguments_change_nothing(originals, arguments, cause):
    before = originals[0].read_bytes()
    paths = [{"A": str(originals[0]), "B": str(originals[1])}.get(a, a) for a in arguments]
    result = CliRunner().invoke(main, ["federate", "local", *paths])
    assert (result.exit_code, originals[0].read_bytes()) == (1, before)
    assert cause in result.stderr


def test_sites_with_nothing_in_common_are_left_as_they_are(log):
    with KnowledgeBase() as empty, KnowledgeBase() as busy:
        busy.learn(log(0, cases=30))
        assert "Nothing was shared" in str(federate([empty, busy]))
        assert empty.is_empty()
        assert busy.info().shared is None


def test_a_site_that_gets_nothing_is_not_said_to_have_stored_something(log):
    unfitted = partial(KnowledgeBase, auto_refit=False)
    with unfitted() as empty, unfitted() as one, unfitted() as two:
        one.learn(log(0, cases=30))
        two.learn(log(1, cases=30))
        summary = str(federate({"empty": empty, "one": one, "two": two}, SHORT))
    assert summary.startswith("2 sites stored")
    assert "Nothing for empty" in summary


@pytest.mark.parametrize(
    ("given", "schemes"),
    [
        ("meta", ("meta",)),
        (["average"], ()),
        (["Meta, teacher_weighting", "meta"], ("teacher-weighting", "meta")),
    ],
)
def test_schemes_are_named_alike_in_python_and_on_the_command_line(given, schemes):
    assert Settings(schemes=given).schemes == schemes


@pytest.mark.parametrize(
    ("lapses", "unit", "there", "declined"),
    [
        (0, 1, ("up", "down"), False),
        (0, 1000, ("left", "right"), True),
        (0, 1, ("left", "right"), False),
        (0.3, 1, ("left", "right"), False),
    ],
)
def test_an_outvoted_site_goes_on_choosing_well(lapses, unit, there, declined, monkeypatch):
    monkeypatch.setattr("crewlog.imitation.training.STEPS", 150)  # Only for training alone.
    rng = np.random.default_rng(0)

    def shown(teachers, behaviours, unit=1, lapses=0):
        states = rng.random((60 * teachers, 2))
        labels = np.take(behaviours, (states[:, 0] > 0.5) ^ (rng.random(len(states)) < lapses))
        return Demonstrations.of("xy", unit * states, labels, np.arange(len(states)) % teachers)

    with KnowledgeBase() as here, KnowledgeBase() as other:
        here.imitate(shown(2, ("left", "right"), lapses=lapses), name="steer", held_out=0)
        other.imitate(shown(20, there, unit), name="steer", held_out=0)
        federate([here, other], Settings(rounds=4), share_policies=True)
        assert shown(5, ("left", "right")).accuracy(here.policy("steer")) > 0.9
        assert ("declined" in str(here.info())) is declined
        assert here.policies()["steer"].shared is not declined


def test_logs_alone_need_neither_flower_nor_jax(tmp_path, log):
    for seed in range(2):
        with KnowledgeBase(tmp_path / f"{seed}.db", auto_refit=False) as kb:
            kb.learn(log(seed, cases=30))
    program = (
        "import sys; sys.modules.update(flwr=None, jax=None, optax=None)\n"
        "from crewlog.federation.local import federate\n"
        "assert federate(['0.db', '1.db']).models"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
