import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.errors import CrewlogWarning, InputError, QueryError, SetupError
from crewlog.imitation.demonstrations import Demonstrations

pytest.importorskip("jax")


@pytest.fixture(autouse=True)
def _short_training(monkeypatch, request):
    if "data" not in request.fixturenames:
        monkeypatch.setattr("crewlog.imitation.training.STEPS", 1000)


def lessons(count=300, seed=0, **more):
    """A teacher who stops when the gap is under 1, whatever the light."""
    states = np.random.default_rng(seed).uniform(0, 2, (count, 2)).round(3).tolist()
    return [
        {"gap": gap, "light": light, **more, "label": "stop" if gap < 1 else "go"}
        for gap, light in states
    ]


def write(path, rows):
    lines = [rows[0], *(row.values() for row in rows)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def crewlog(*words, typed=None):
    result = CliRunner().invoke(main, list(map(str, words)), input=typed)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def kb(tmp_path):
    """With a network. `test_trees.py` has the trees."""
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.imitate(lessons(), name="Drive", held_out=0, hidden=(32, 32))
        yield kb


def test_the_real_wall_follower(data):
    table = data / "demonstrations/sensor_readings_4.data"
    summary = KnowledgeBase().imitate(table, name="wall", label="5")
    assert (summary.features, summary.demonstrations) == (["1", "2", "3", "4"], 5456)
    assert (summary.held_out.split, summary.held_out.rows) == ("time", 1637)
    assert summary.held_out.accuracy >= 0.98


def test_real_teachers_with_missing_values(data, tmp_path):
    kb = KnowledgeBase()
    arff = data / "demonstrations/wisdm/WISDM_ar_v1.1_transformed.arff"
    table = tmp_path / "wisdm.csv"
    table.write_text(arff.read_text().partition("@data")[2])
    summary = kb.imitate(table, name="walk", teacher="2", ignore=["1"], held_out=0, hidden=(32, 32))
    assert (len(summary.features), len(summary.teachers)) == (43, 36)
    shown = kb.demonstrations("walk")
    assert (len(shown), np.isnan(shown.states).any(1).sum()) == (5418, 474)
    assert shown.accuracy(kb.policy("walk")) > 0.9


def test_held_out_episodes_are_whole_and_unseen():
    rows = [row for n in range(10) for row in lessons(30, n, episode=n, time=n, teacher="a", id=n)]
    for row in rows[210:]:
        row["label"] = {"go": "stop", "stop": "go"}[row["label"]]
    summary = KnowledgeBase().imitate(rows, name="drive")
    assert summary.features == ["gap", "light"]
    assert summary.held_out[:2] == ("episode", 90)
    assert summary.held_out.accuracy < 0.1


def test_rows_are_put_in_time_order_and_unlabelled_ones_reported():
    rows = [
        {"time": -n, "gap": n, "label": label} for n, label in enumerate(["go", "?", "Go", "x"])
    ]
    kb = KnowledgeBase()
    with pytest.warns(CrewlogWarning, match="1 row with no label"):
        kb.imitate(rows, name="drive", held_out=0)
    shown = kb.demonstrations("drive")
    assert (shown.states.ravel().tolist(), shown.labels.tolist()) == ([3, 2, 0], ["x", "go", "go"])
    assert shown.accuracy(kb.policy("drive")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "gap,light,choice\n0.5,1,stop\n1.5,0,go\n",
        "Choice;Run;gap;light;\nstop;1;0,5;yes;\n\ngo;1;1,5;no;\n",
        "0.5,1,stop,\n1.5,0,go,\n",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    kb = KnowledgeBase()
    kb.imitate(tmp_path / "t.csv", name="drive", held_out=0)
    shown = kb.demonstrations("drive")
    assert (shown.states.tolist(), shown.labels.tolist()) == ([[0.5, 1], [1.5, 0]], ["stop", "go"])


def test_a_rule_can_veto_the_policy(kb):
    answers = kb.query("policy(drive, [1.8, 1], B, P)")
    assert [(answer["B"], answer["P"]) for answer in answers] == kb.policy("drive").ranked([1.8, 1])
    assert answers[0]["B"] == "go"
    assert kb.query("policy(drive, [1.8, 1], 'GO', P)") == [{"P": answers[0]["P"]}]
    kb.tell("cannot(ugv1, go)")
    assert kb.query("policy(drive, [1.8, 1], B, _), \\+ cannot(ugv1, B)") == [{"B": "stop"}]


def test_a_veto_holds_in_any_spelling():
    kb = KnowledgeBase()
    kb.tell("Robot r1 completed moving object o1")
    kb.tell("cannot(r1, hard_left)")
    kb.tell("cannot(r1, moving)")
    assert kb.query("cannot(r1, hard_left)") == [{}]
    rows = [{"gap": n, "label": label} for n, label in enumerate(["Hard Left", "Move", "Wait"])]
    kb.imitate(rows, name="drive", held_out=0)
    assert kb.query("policy(drive, [nan], B, _), \\+ cannot(r1, B)") == [{"B": "Wait"}]
    assert kb.query("policy(drive, [0], B, _), B \\= hard_left, B \\= wait") == [{"B": "moving"}]
    with pytest.raises(QueryError, match="list of numbers"):
        kb.query("policy(drive, [Gap], B, P)")


def test_a_stored_policy_is_asked_without_jax_or_numba(kb):
    script = (
        "import sys; sys.modules.update(jax=None, optax=None, numba=None); import crewlog;"
        "print(crewlog.KnowledgeBase(sys.argv[1]).decide('drive', [0.1, 1]).behaviour)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, kb.path], text=True) == "stop\n"


def test_training_a_network_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(SetupError, match=r"crewlog\[learn\]"):
        KnowledgeBase().imitate(lessons(), name="drive", hidden=[8])


def test_effects_name_the_feature_that_decided_and_add_up(kb):
    decision = kb.decide("drive", {"Light": 1.9, "gap": 0.5})
    gap, light = decision.drivers
    assert (decision.behaviour, decision.doubt, gap.feature) == ("stop", None, "gap")
    assert gap.effect > 10 * abs(light.effect)
    go, stop = np.log(kb.policy("drive").probabilities([[0.5, 1.9], [np.nan, np.nan]])).T
    assert gap.effect + light.effect == pytest.approx(-np.diff(stop - go)[0])


def test_doubts_are_at_the_boundary_and_beyond_experience(kb):
    assert all(abs(doubt.state["gap"] - 1) < 0.15 for doubt in kb.doubts("drive"))
    assert len(kb.doubts("drive", 3)) == 3
    states = [{"gap": gap, "light": 1} for gap in (0.2, 1, 1.7, 50, 0.3, None)]
    assert [(d.where, d.doubt[:12]) for d in kb.doubts("drive", table=states)] == [
        ("rows:4", "gap was only"),
        ("rows:6", "gap is missi"),
        ("rows:2", "it may be " + kb.decide("drive", [1, 1]).ranked[1][0][:2]),
    ]


def test_training_holds_no_lock_and_loses_no_correction(tmp_path, monkeypatch):
    from crewlog.kb.behaviour import teaching

    rows = [{"gap": n, "action": "go" if n > 9 else "stop"} for n in range(20)]
    with KnowledgeBase(tmp_path / "t.db") as kb, KnowledgeBase(tmp_path / "t.db") as other:
        kb.imitate(rows, name="brake", label="action", held_out=0, hidden=[4])
        fitted = teaching.fitted

        def interrupted(shown, shared, hidden, seed):
            monkeypatch.setattr(teaching, "fitted", fitted)
            other.correct("brake", [3], "go")
            return fitted(shown, shared, hidden, seed)

        monkeypatch.setattr(teaching, "fitted", interrupted)
        kb.correct("brake", [15], "stop")
        assert len(kb.demonstrations("brake")) == 22


def test_a_correction_is_heeded_kept_and_replaced(kb):
    assert kb.correct("drive", [6, 1], "Stop", teacher="b").behaviour == "stop"
    summary = kb.imitate(lessons(seed=1), name="drive")
    assert (summary.demonstrations, summary.corrections) == (300, 1)
    assert summary.teachers == ["b", "expert"]
    assert kb.policy("drive").choose([[6, 1], [1.5, 1], [0.5, 1]]).tolist() == [
        "stop",
        "go",
        "stop",
    ]
    assert kb.correct("drive", [6, 1], "go").behaviour == "go"
    assert kb.policies()["Drive"].corrections == 1
    with pytest.raises(InputError, match="forget Drive first"):
        kb.imitate([{"heat": 1, "label": "go"}], name="drive")
    kb.forget("Drive")
    assert kb.policies() == {}


def test_adding_a_table_twice_adds_it_once(kb):
    more = [{"light": 1, "gap": 3, "label": "Race"}] * 20
    for _ in range(2):
        summary = kb.imitate(more, name="drive", teacher="b", add=True, held_out=0)
    assert summary.demonstrations == 320
    assert kb.decide("drive", [3, 1]).behaviour == "Race"


def test_local_teaching_builds_on_a_shared_policy(kb):
    site = KnowledgeBase()
    site.adopt("drive", kb.policy("drive"))
    assert site.decide("drive", [1.8, 1]).behaviour == "go"
    only_stops = [row for row in lessons(20) if row["label"] == "stop"]
    assert site.imitate(only_stops, name="drive").shared
    assert site.policy("drive").choose([[1.8, 1], [0.2, 1]]).tolist() == ["go", "stop"]


def test_teaching_in_the_terminal(kb, tmp_path):
    states = write(tmp_path / "states.csv", [{"gap": -4, "light": 1}, {"gap": 0.2, "light": 1}])
    shown = crewlog("doubts", kb.path, "drive", states, "--teach", typed="go\n")
    assert "states.csv:2: stop" in shown
    assert json.loads(crewlog("decide", kb.path, "drive", -4, 1, "--json"))["behaviour"] == "go"
    assert json.loads(crewlog("doubts", kb.path, "drive", states, "--json")) == []
    assert crewlog("correct", kb.path, "drive", "stop", "light=1", "gap=-4").startswith("stop")
    assert "300 demonstrations and 1 correction" in crewlog("policies", kb.path)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (lessons(5), {"label": "choice"}, "no column 'choice'"),
        ([*lessons(5, load=1), *lessons(1, load="wet")], {}, r"t.csv:7: load 'wet' is not a"),
        ([lessons(1, n, note=f"note {n}")[0] for n in range(60)], {}, "note has over 50"),
        (lessons(5), {"ignore": ["dark"]}, "no column 'dark'"),
        (lessons(5), {"ignore": ["gap", "light"]}, "needs a feature"),
        (lessons(1), {}, "no choice to learn"),
        (lessons(), {"label": "gap", "features": ["light"]}, "at most 200"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, rows, options, message):
    with pytest.raises(InputError, match=message):
        KnowledgeBase().imitate(write(tmp_path / "t.csv", rows), name="drive", **options)


def test_a_label_is_not_guessed_among_columns_of_words():
    rows = [{"gap": n, "choice": "go" if n else "stop", "note": "wet"} for n in range(5)]
    with pytest.raises(InputError, match="could be 'choice' or 'note'; say which with --label"):
        KnowledgeBase().imitate(rows, name="drive")


def test_bad_questions_are_refused(kb):
    for state in ([1], [1, "a"], {"gap": 1, "dark": 2}, [np.inf, 1]):
        with pytest.raises(InputError, match=r"feature|number"):
            kb.decide("drive", state)
    with pytest.raises(InputError, match="it has Drive"):
        kb.policy("steer")
    with pytest.raises(InputError, match="among go, stop"):
        kb.correct("drive", [1, 1], "stpo")


@pytest.mark.parametrize("seed", range(10))
def test_a_split_keeps_every_row_and_shares_no_episode(seed):
    rng = np.random.default_rng(seed)
    shown = Demonstrations.of(["n"], range(50), "go", episodes=rng.integers(0, 2 + seed, 50))
    early, late = shown.split(rng.uniform(0.01, 0.99))
    assert sorted([*early.states.ravel(), *late.states.ravel()]) == list(range(50))
    assert len(early)
    assert len(late)
    assert not set(early.episodes) & set(late.episodes)
