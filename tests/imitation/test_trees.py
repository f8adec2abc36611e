"""Policies that are decision trees, that remember, and that take text."""

import sys
import warnings
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pytest
from click.testing import CliRunner

from crewlog import CrewlogWarning, InputError, KnowledgeBase
from crewlog.cli.main import main
from crewlog.federation import policy_site
from crewlog.federation.local import federate
from crewlog.federation.settings import Settings
from crewlog.imitation.demonstrations import CORRECTION, Demonstrations
from crewlog.imitation.features import AGE, LAST
from crewlog.imitation.memory import played, with_memory
from crewlog.imitation.network import NetworkPolicy
from crewlog.imitation.tree import TreePolicy

pytestmark = pytest.mark.filterwarnings("ignore:the decision tree makes mistakes")


@pytest.fixture
def kb(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with KnowledgeBase() as kb:
        yield kb


def charging(steps=1500, **more):
    """An expert who charges from 25% until 70%."""
    battery, behaviour = 60, "work"
    for time in range(steps):
        behaviour = "charge" if battery <= 25 else "work" if battery >= 70 else behaviour
        yield {"time": time, "battery": battery, **more, "behaviour": behaviour}
        battery += 1 if behaviour == "charge" else -1


def driving(count=400, seed=0, grounds=("Wet grass", "gravel", "stairs")):
    rng = np.random.default_rng(seed)
    for ground, gap in zip(rng.choice(grounds, count), rng.uniform(0, 2, count), strict=True):
        behaviour = "climb" if ground == "stairs" else "go" if gap > 0.6 else "stop"
        yield {"ground": str(ground), "gap": round(gap, 3), "behaviour": behaviour}


def test_the_real_wall_follower_with_all_its_sonars(kb, data):
    summary = kb.imitate(data / "demonstrations/sensor_readings_24.data", name="wall")
    assert summary.held_out.accuracy >= 0.98


def test_the_last_behaviour_is_a_feature_where_it_decides(kb):
    summary = kb.imitate(list(charging()), name="dock")
    assert summary.features == ["battery", LAST]
    assert summary.held_out.accuracy == summary.held_out.at_switches == 1
    for last in ("work", "charge"):
        assert kb.decide("dock", {"battery": 50, LAST: last}).behaviour == last
        assert kb.query("policy(dock, [50, L], B, _)", L=last)[0] == {"B": last}
    assert kb.decide("dock", [50]).doubt == "last_behaviour is missing"
    assert kb.policy("dock").choose([[10], [90]]).tolist() == ["charge", "work"]
    assert [each.where for each in kb.doubts("dock", table=list(charging(200)))] == ["rows:1"]


def two_robots(heading="robot"):
    first, second = charging(600, **{heading: "a"}), list(charging(630, **{heading: "b"}))[30:]
    return [row for pair in zip(first, second, strict=True) for row in pair]


@pytest.mark.parametrize(
    ("heading", "options"),
    [
        ("robot", {}),
        ("Robot ID", {}),
        ("robot", {"ignore": ["robot"]}),
        ("agent", {"features": ["agent", "battery"]}),
    ],
)
def test_each_robot_of_a_table_has_its_own_memory(kb, heading, options):
    summary = kb.imitate(two_robots(heading), name="dock", **options)
    assert summary.held_out.accuracy > 0.9


def test_doubts_play_each_robot_of_a_table_in_time_order(kb):
    kb.imitate(list(charging()), name="dock")
    rows = two_robots()[::-1]
    rows[100]["battery"] = 500
    found = {each.where: each.state for each in kb.doubts("dock", table=rows)}
    assert found["rows:101"] == {"battery": 500, LAST: rows[102]["behaviour"]}
    assert {at for at, state in found.items() if state[LAST] is None} == {"rows:1199", "rows:1200"}


def test_a_feature_keeps_a_heading_that_usually_means_something_else(kb):
    rows = [{"time": n, "label": n % 3, "choice": "go" if n > 9 else "stop"} for n in range(20)]
    summary = kb.imitate(rows, name="wait", label="choice", features=["time", "label"], held_out=0)
    assert summary.features == ["time", "label"]
    assert kb.doubts("wait", table=[{"time": 90, "label": 0}])[0].state == {"time": 90, "label": 0}


def test_times_that_cannot_be_read_are_not_passed_over_in_silence(kb):
    rows = [row | {"time": "soon" if row["time"] == 7 else row["time"]} for row in charging(200)]
    with pytest.warns(CrewlogWarning, match="rows:8.*soon.*in the table's order"):
        kb.imitate(rows, name="dock")


def test_yes_and_no_are_taken_in_a_state_as_in_the_table(kb):
    rows = [{"loaded": word, "label": "creep" if word == "yes" else "go"} for word in ["yes", "no"]]
    kb.imitate(sorted(rows * 20, key=str), name="pace", held_out=0)
    assert kb.decide("pace", {"loaded": "Yes"}).behaviour == "creep"
    assert kb.policy("pace").choose([["no"], [True], [0]]).tolist() == ["go", "creep", "go"]
    assert kb.query("policy(pace, [true], B, _)")[0] == {"B": "creep"}


def test_a_column_is_text_if_most_of_it_is_words_however_late_they_begin(kb):
    rows = [row | {"ground": ""} for row in driving(150)]
    rows += driving(grounds=("3", "gravel", "sand", "stairs"))
    kb.imitate(rows, name="drive")
    assert kb.policy("drive").encoding.texts["ground"] == ["3", "gravel", "sand", "stairs"]
    assert kb.doubts("drive", table=[{"ground": 3, "gap": 1.5}]) == []


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (["gap=1", "grond=gravel"], "it has no grond; ground is not given"),
        (["gap=1", "gap=2", "ground=gravel"], "gap is given twice"),
        (["gravel", "gap=1"], "'gravel' is not FEATURE=VALUE"),
    ],
)
def test_a_slip_in_a_state_is_named(tmp_path, state, message):
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.imitate(list(driving(100)), name="drive", held_out=0)
    result = CliRunner().invoke(main, ["decide", str(tmp_path / "kb.db"), "drive", *state])
    assert message in result.stderr


def test_its_age_is_one_where_the_expert_keeps_time(kb):
    rng = np.random.default_rng(0)
    rows = [{"hum": rng.random(), "label": "rest" if n % 25 < 7 else "scan"} for n in range(900)]
    summary = kb.imitate(rows, name="duty")
    assert summary.features == ["hum", LAST, AGE]
    assert summary.held_out.accuracy == 1


def test_repeating_the_last_behaviour_earns_nothing(kb):
    rng = np.random.default_rng(0)
    labels = np.where((rng.random(3000) < 0.03).cumsum() % 2, "left", "right")
    summary = kb.imitate([{"hum": rng.random(), "label": str(n)} for n in labels], name="whim")
    assert summary.held_out.accuracy < 0.75


@pytest.mark.parametrize("seed", range(5))
def test_playing_many_steps_at_once_is_playing_them_one_by_one(seed):
    rng = np.random.default_rng(seed)
    labels = np.take(["a", "b", "c"], (rng.random(400) < 0.2 / (1 + seed**3)).cumsum() % 3)
    labels[:3] = "a", "b", "c"
    shown = with_memory(Demonstrations.of(["x"], rng.random(400), labels))
    policy, last, age = TreePolicy.grown(shown, 24), None, None
    for state in played(policy, shown.states):
        assert policy.encoding.decode(state) == {"x": state[0], LAST: last, AGE: age}
        choice = str(policy.choose([state[0], last, age]))
        last, age = choice, age + 1 if choice == last else 1


@pytest.mark.parametrize("seed", range(5))
def test_a_pruned_tree_is_the_one_that_would_have_grown_to_that_size(seed):
    rng = np.random.default_rng(seed)
    states = np.where(rng.random((300, 3)) < 0.1, np.nan, rng.random((300, 3)).round(1))
    shown = Demonstrations.of("xyz", states, rng.choice(["a", "b", "c"], 300))
    for leaves in (2, 7, 48):
        pruned, grown = TreePolicy.grown(shown, 48).pruned(leaves), TreePolicy.grown(shown, leaves)
        np.testing.assert_array_equal(pruned.log_chances(states), grown.log_chances(states))


def test_text_is_a_feature_in_any_letter_case_and_a_new_one_is_doubted(kb):
    assert kb.imitate(list(driving()), name="drive").features == ["ground", "gap"]
    choices = kb.policy("drive").choose([["STAIRS", 1], ["wet_grass", 1], ["gravel", 0.1]])
    assert choices.tolist() == ["climb", "go", "stop"]
    assert kb.decide("drive", ["mud", 1]).doubt == "ground was never shown as mud"
    states = [{"ground": ground, "gap": 1} for ground in ("gravel", "mud")]
    assert [each.state for each in kb.doubts("drive", table=states)] == states[1:]
    with pytest.raises(InputError, match="gap takes a number, not 'gravel'"):
        kb.decide("drive", [1, "gravel"])


def test_corrections_and_more_rows_may_bring_new_texts(kb):
    kb.imitate(list(driving()), name="drive")
    assert kb.correct("drive", ["mud", 1], "stop").behaviour == "stop"
    for _ in range(2):
        summary = kb.imitate(list(driving(100, 1, ["sand"])), name="drive", add=True)
    assert (summary.demonstrations, summary.corrections) == (500, 1)
    assert kb.policy("drive").choose([["mud", 1], ["sand", 1]]).tolist() == ["stop", "go"]


def test_a_tree_is_unsure_between_what_it_was_shown(kb):
    rows = [{"gap": gap, "label": "go" if gap > 1 else "stop"} for gap in [0, 0.4, 1.6, 2] * 9]
    kb.imitate(rows, name="drive")
    assert [kb.decide("drive", [gap]).doubt for gap in (0.2, 1.1)] == [None, "it may be stop"]


def test_the_printed_rules_are_learned_and_choose_as_the_tree_does(tmp_path):
    rows = list(driving())
    with KnowledgeBase(tmp_path / "kb.db") as kb, KnowledgeBase() as other:
        kb.imitate(rows, name="Drive on", held_out=0)
        printed = CliRunner().invoke(main, ["policies", str(kb.path), "--rules"]).stdout
        (tmp_path / "drive.pl").write_text(printed)
        other.learn(tmp_path / "drive.pl")
        for row in rows[:60]:
            found = other.query("policy_rule(_, [G, X], B)", G=row["ground"], X=float(row["gap"]))
            assert found == [{"B": row["behaviour"]}]


def test_sites_learn_a_policy_together_whichever_texts_each_has_seen():
    pytest.importorskip("jax")
    with KnowledgeBase() as rich, KnowledgeBase() as poor:
        rich.imitate(list(driving(600)), name="drive", held_out=0)
        poor.imitate(list(driving(25, 1, ["sand", "Gravel"])), name="drive", held_out=0)
        federate([rich, poor], Settings(rounds=3), share_policies=True)
        assert poor.policies()["drive"].shared
        assert poor.decide("drive", ["stairs", 1]).behaviour == "climb"
        assert rich.decide("drive", ["sand", 1.5]).behaviour == "go"
        assert poor.correct("drive", ["mud", 1], "stop").behaviour == "stop"
        assert not federate([rich, poor], Settings(rounds=3), share_policies=True).unshared


def test_a_tree_that_makes_mistakes_comes_with_a_notice_if_no_network_was_tried(kb):
    states = np.random.default_rng(0).random((200, 2))
    slanted = Demonstrations.of("xy", states, np.where(states.sum(1) > 1, "go", "stop"))
    with pytest.warns(CrewlogWarning, match=r"no network was tried.*\[learn\]") as notices:
        kb.imitate(slanted, name="slant")
    assert len(notices) == 1
    with warnings.catch_warnings(action="error"):
        kb.imitate(list(charging()), name="dock")


def test_sites_with_different_memories_learn_together_and_each_keeps_its_own():
    pytest.importorskip("jax")
    levels = np.random.default_rng(0).integers(5, 25, 60).tolist()
    low = [{"battery": level, "behaviour": "rest" if level < 12 else "charge"} for level in levels]
    with KnowledgeBase() as north, KnowledgeBase() as south:
        north.imitate(list(charging()), name="dock", held_out=0)
        south.imitate(low, name="dock", held_out=0)
        assert not federate([north, south], share_policies=True).unshared
        kept = [kb.policies()["dock"] for kb in (north, south)]
        assert [each.features for each in kept] == [["battery", LAST], ["battery"]]
        assert all(each.shared for each in kept)
        for last in ("work", "charge"):
            assert north.decide("dock", [50, last]).behaviour == last
        assert south.policy("dock").choose([[7], [18]]).tolist() == ["rest", "charge"]
        assert "work" in kept[1].behaviours


def test_a_shared_policy_that_only_repeats_itself_is_declined():
    shown = with_memory(
        Demonstrations.of(
            ["battery"], *zip(*map(itemgetter("battery", "behaviour"), charging()), strict=True)
        )
    )
    repeats = np.array([0, 0, 1, 0, 0, 1, 0, 0, 0, 0])
    copycat = NetworkPolicy(shown.features, shown.behaviours, np.zeros(4), np.ones(4), repeats, ())
    corrected = Demonstrations.joined([shown, replace(shown[:1], episodes=np.array([CORRECTION]))])
    assert shown.accuracy(copycat) > 0.97
    assert not policy_site._suits(copycat, shown)
    assert not policy_site._suits(copycat, corrected)


def test_a_policy_that_was_only_received_may_come_again_with_a_memory(kb):
    kb.imitate(list(charging(300)), name="remembers", held_out=0)
    kb.imitate(list(charging(40)), name="forgets", held_out=0)
    kb.imitate(list(driving(50)), name="other", held_out=0)
    assert kb.adopt("dock", kb.policy("forgets")).features == ["battery"]
    assert kb.adopt("dock", kb.policy("remembers")).features == ["battery", LAST]
    with pytest.raises(InputError, match="takes the features"):
        kb.adopt("dock", kb.policy("other"))


def test_a_run_names_the_policies_that_do_not_match():
    pytest.importorskip("jax")
    with KnowledgeBase() as north, KnowledgeBase() as south:
        north.imitate(list(charging()), name="dock", held_out=0)
        north.tell("platform(sensor, battery)")
        south.imitate(list(driving()), name="dock", held_out=0)
        summary = str(federate({"north": north, "south": south}, share_policies=True))
    assert "policy dock of north, which takes battery, last_behaviour" in summary
