"""Chances by context and time, through the KB."""

import numpy as np
import pytest
from click.testing import CliRunner

from crewlog import CrewlogWarning, InputError, KnowledgeBase, QueryError
from crewlog.cli.main import main

START = 1.7e9
PLACES = ["hall", "dock", "yard", "ramp"]


def deliveries(count=2400):
    """r0 fails on the ramp and r1 with heavy loads. An error code gives each failure away."""
    rng = np.random.default_rng(0)
    for n in range(count):
        robot, place, load = f"r{n % 4}", rng.choice(PLACES), int(rng.integers(1, 200))
        is_hard = (robot, place) == ("r0", "ramp") or (robot == "r1" and load > 150)
        won = bool(rng.random() < (0.3 if is_hard else 0.94))
        yield {
            "robot": robot,
            "process": "delivering",
            "outcome": won,
            "start": START + 60 * n,
            "duration": (50 + load) * rng.lognormal(0, 0.1),
            "place": place,
            "load": load,
            "error": "none" if won else "E7",
            "ticket": f"t{n}",
            "colour": rng.choice(["red", "blue"]),
        }


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with KnowledgeBase(tmp_path_factory.mktemp("chances") / "fleet.db") as kb:
        kb.learn(deliveries())
        yield kb


def attempts(robot, outcomes, first=0):
    return [
        {"robot": robot, "process": "lifting", "outcome": bool(won), "start": START + 60 * n}
        for n, won in enumerate(outcomes, first)
    ]


def steady(count, every):
    return np.arange(count) % every != every // 2


@pytest.fixture
def pair(kb):
    kb.learn(attempts("ace", steady(200, 100)) + attempts("spare", steady(200, 10)))
    return kb


def test_context_is_found_for_the_robots_that_it_matters_to(fleet):
    assert fleet.success("r0", "delivering", place="Ramp") == pytest.approx(0.3, abs=0.08)
    assert fleet.success("r1", "delivering", load=185) < 0.5
    for robot, context in (
        ("r0", {"place": "hall"}),
        ("r1", {"load": 40}),
        ("r2", {"place": "ramp"}),
    ):
        assert fleet.success(robot, "delivering", **context) == pytest.approx(0.94, abs=0.05)


def test_spellings_of_a_text_are_one_value(fleet):
    ramp, other = (fleet.who("delivering", given={"place": p}, why=True) for p in ("ramp", "RAMP"))
    assert list(ramp) == list(other)


def test_context_is_not_mistaken_for_a_key_called_given(fleet):
    with pytest.raises(InputError, match="as keywords"):
        fleet.success("r0", "delivering", given={"place": "ramp"})


def test_context_that_is_not_given_is_averaged_over(fleet):
    by_place = [fleet.success("r0", "delivering", place=place) for place in PLACES]
    assert fleet.success("r0", "delivering") == pytest.approx(np.mean(by_place), abs=0.03)
    assert fleet.success("r2", "delivering", error="E7") < 0.1


def test_ids_and_idle_columns_change_nothing(fleet):
    plain = fleet.success("r0", "delivering")
    assert fleet.success("r0", "delivering", ticket="t4", colour="red") == pytest.approx(plain)


@pytest.mark.parametrize(
    ("context", "message"),
    [({"plaec": "ramp"}, "plaec is not used.*'place'"), ({"place": "rmap"}, "averaged.*'ramp'")],
)
def test_unknown_context_is_named(fleet, context, message):
    with pytest.warns(CrewlogWarning, match=message):
        assert fleet.success("r0", "delivering", **context) == fleet.success("r0", "delivering")


def test_every_interface_gives_the_same_chance(fleet):
    chance = fleet.success("r0", "delivering", place="ramp", load=20)
    worst = fleet.who("delivering", given={"place": "ramp", "load": "20"}, why=True)[-1]
    assert (worst.robot, worst.chance) == ("r0", chance)
    assert any("context lowers it" in line and "with place ramp" in line for line in worst.why)
    [answer] = fleet.query("success(r0, delivering, [place=ramp, load=20], C)")
    assert answer["C"] == pytest.approx(chance)
    task = {"task": "t", "process": "delivering", "place": "ramp", "load": 20, "pin": "r0"}
    assert fleet.allocate([task]).assignments[0].chance == pytest.approx(chance, abs=0.01)
    with KnowledgeBase(fleet.path) as reopened:
        assert reopened.success("r0", "delivering", place="ramp", load=20) == pytest.approx(chance)
    arguments = [
        "who",
        str(fleet.path),
        "delivering",
        "--given",
        "place=ramp",
        "--given",
        "load=20",
    ]
    assert f"{chance:.3f}" in CliRunner().invoke(main, arguments).output
    with pytest.raises(QueryError, match="list of Key=Value"):
        fleet.query("success(r0, delivering, [ramp], C)")


def test_durations_follow_context_and_have_a_spread(fleet):
    for load in (20, 180):
        assert fleet.duration("r2", "delivering", load=load) == pytest.approx(50 + load, rel=0.04)
    slow = fleet.duration("r2", "delivering", quantile=0.95, load=100)
    assert slow == pytest.approx(150 * np.exp(0.1645), rel=0.04)
    assert fleet.query("duration(r2, delivering, [load=100, quantile=0.95], S)") == [{"S": slow}]
    with pytest.raises(InputError, match="between 0 and 1"):
        fleet.duration("r2", "delivering", quantile=90)


def test_a_duration_can_depend_on_two_keys_at_once(kb):
    trips = np.random.default_rng(0).integers(5, size=(600, 2)).tolist()
    kb.learn(
        {"robot": "r", "process": "p", "duration": 60 * (1 + abs(a - b)) + n % 5}
        | {"place": f"x{a}", "dropoff": f"x{b}"}
        for n, (a, b) in enumerate(trips)
    )
    assert kb.duration("r", "p", place="x0", dropoff="x4") == pytest.approx(302, rel=0.05)
    assert kb.duration("r", "p", place="x4", dropoff="x4") == pytest.approx(62, rel=0.05)


def test_a_reopened_kb_keeps_durations_that_no_sum_of_effects_gives(tmp_path):
    loads, slopes = np.random.default_rng(0).integers(40, size=(2, 1500))
    seconds = (60 + loads + slopes) * np.where((loads > 19) & (slopes > 19), 3, 1)
    rows = np.transpose([loads, slopes, seconds]).tolist()
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        keys = "load", "slope", "duration"
        kb.learn({"robot": "r", "process": "p", **dict(zip(keys, r, strict=True))} for r in rows)
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        assert kb.duration("r", "p", load=30, slope=30) == pytest.approx(360, rel=0.1)
        assert kb.duration("r", "p", load=30, slope=10) == pytest.approx(100, rel=0.1)


def test_recorded_durations_count_at_once(pair):
    with pytest.raises(QueryError, match="has a duration"):
        pair.duration("ace", "lifting")
    pair.record("ace", "lifting", outcome=True, start=START, end=START + 30)
    assert pair.duration("ace", "lifting") == pair.duration("spare", "lifting") == 30


def test_evaluate_judges_chances_and_durations(fleet):
    chances, durations = fleet.evaluate().forecasts
    assert chances.attempts == 480
    assert chances.methods["crewlog"].log_loss < 1.02 * chances.methods["pair rates"].log_loss
    assert chances.keys == ["place", "load"]  # Not the error code.
    assert sum(band.attempts for band in chances.calibration) == 480
    ours = durations.methods["crewlog, given the context"]
    assert ours.log_error < durations.methods["pair medians"].log_error / 2
    assert ours.covered == pytest.approx(0.9, abs=0.05)


def test_the_order_in_time_matters(kb):
    worn = np.arange(200) < 100
    kb.learn(attempts("worn", worn) + attempts("mended", ~worn))
    assert kb.success("worn", "lifting") < 0.1 < 0.9 < kb.success("mended", "lifting")
    assert kb.success("worn", "lifting", time=START + 60 * 90) > 0.9


def test_a_broken_robot_soon_loses_first_place(pair, tmp_path):
    for row in attempts("ace", [False] * 5, 200):
        pair.record(**row)
    spare, ace = pair.who("lifting", why=True)
    assert (spare.robot, ace.robot) == ("spare", "ace")
    assert ace.why[-1].endswith("5 of its last 5 failed")


def test_one_failure_is_no_breakdown(pair):
    pair.record("ace", "lifting", outcome=False)
    assert pair.success("ace", "lifting") > 0.95


def test_a_reopened_kb_has_the_same_recent_form(tmp_path):
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.learn(attempts("a", steady(300, 10)))
        for row in attempts("a", np.arange(25) % 3 == 0, 300):
            kb.record(**row)
            live = kb.success("a", "lifting")
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        assert kb.success("a", "lifting") == pytest.approx(live, abs=1e-4)
    assert live < 0.6


def test_a_silent_repair_is_noticed(pair):
    chosen = []
    for n in range(200, 800):
        robot = pair.who("lifting")[0].robot
        won = n >= 400 if robot == "ace" else n % 10 > 0
        pair.record(**attempts(robot, [won], n)[0])
        chosen.append(robot)
    assert 3 <= chosen[:200].count("ace") <= 10
    assert chosen[-50:] == ["ace"] * 50


def test_a_log_alone_never_puts_a_broken_robot_first(kb):
    kb.learn(attempts("ace", np.arange(50) < 45) + attempts("spare", steady(410, 10)))
    assert kb.who("lifting")[0].robot == "spare"


@pytest.mark.parametrize("fact", ["serviced(ace)", f"serviced(ace, {START + 60 * 260})"])
def test_a_service_forgives_old_failures_only(pair, fact):
    pair.learn(attempts("ace", [False] * 60, 200))
    assert pair.success("ace", "lifting") < 0.1
    pair.tell(fact)
    assert pair.success("ace", "lifting") > 0.8
    for row in attempts("ace", [False] * 8, 261):
        pair.record(**row)
    assert pair.success("ace", "lifting") < 0.5


def test_a_new_robot_starts_from_its_kind(kb):
    kinds = {"tug": (20, 40), "cart": (2, 200)}
    for kind, (every, seconds) in kinds.items():
        rows = (row for n in "12" for row in attempts(kind + n, steady(60, every)))
        kb.learn(row | {"duration": seconds} for row in rows)
        kb.tell("".join(f"robot_kind({kind}{n}, {kind}). " for n in "123"))
    assert kb.success("tug3", "lifting") > 0.88 > 0.62 > kb.success("cart3", "lifting")
    assert kb.duration("tug3", "lifting") == pytest.approx(40, rel=0.05)
    assert kb.duration("cart3", "lifting") == pytest.approx(200, rel=0.05)


def test_an_execution_counts_when_it_ends(pair):
    before = pair.success("ace", "lifting")
    for outcome in ("running", "failed"):
        for n in range(4):
            pair.record("ace", "lifting", outcome=outcome, start=START + 60 * (200 + n), id=f"j{n}")
        assert (pair.success("ace", "lifting") == before) == (outcome == "running")
    assert pair.success("ace", "lifting") < 0.8


def test_one_who_never_did_the_work_ranks_below_those_who_do(team):
    record = {f"inspector{n}": {"inspecting": (60, 25)} for n in "12"}
    record |= {f"turner{n}": {"turning": (90, 1)} for n in "12"} | {"temp": {"turning": (5, 0)}}
    kb = team(record)
    *_, temp = kb.who("inspecting", why=True)
    assert (temp.robot, temp.score < temp.chance / 2) == ("temp", True)
    assert "risk that it cannot do such work" in temp.why[-1]
    kb.tell("can(temp, inspecting)")
    assert all(one.score == one.chance for one in kb.who("inspecting"))
