"""Single executions, their context and past state, from Python, Prolog and the command line."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest
from click.testing import CliRunner

from crewlog import CrewlogError, InputError, KnowledgeBase, QueryError
from crewlog.cli.main import main

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()
LOG = [
    "Run,robot,process,start,end,status,Place Name,Battery (%),serial",
    "m1,UGV1,charge,2026-03-02 08:00,2026-03-02 08:30,ok,dock,95,007",
    "m1,ugv1,climb,2026-03-02 09:00,2026-03-02 09:10,Aborted,buildingB,20.5,12345678901234567890",
    "m2,uav1,film,2026-03-02 08:55,2026-03-02 09:20,canceled,,low,",
    "m2,ugv1,drive,2026-03-02 08:30,2026-03-02 09:00,ok,yard,60,",
]


@pytest.fixture
def team(kb, write):
    learned = kb.learn(write("log.csv", *LOG))
    assert "kept as context: case, place_name, battery, serial" in str(learned)
    return kb


def values(kb, goal, **given):
    return [tuple(answer.values()) for answer in kb.query(goal, **given)]


def test_an_execution_has_its_whole_row(team):
    [climb] = team.executions("ugv1", outcome="failed")
    assert climb == {
        "id": climb["id"],
        "robot": "UGV1",
        "process": "climb",
        "outcome": "failed",
        "start": NINE,
        "end": NINE + 600,
        "source": "log.csv:3",
        "case": "m1",
        "place_name": "buildingB",
        "battery": 20.5,
        "serial": "12345678901234567890",
        "outcome_word": "Aborted",
    }
    frame = pd.DataFrame(team.executions())
    assert frame["process"].tolist() == ["charge", "drive", "film", "climb"]
    assert frame["battery"].tolist() == [95, 60, "low", 20.5]


@pytest.mark.parametrize(
    ("filters", "processes"),
    [
        ({"process": "driving"}, ["drive"]),
        ({"outcome": "unknown"}, ["film"]),
        ({"since": "30m"}, ["film", "climb"]),
        ({"since": datetime(2026, 3, 2, 8, 30), "until": NINE}, ["drive", "film"]),
        ({"until": "2026-03-02T09:30+01:00"}, ["charge"]),
        ({"place_name": "BUILDINGB"}, ["climb"]),
        ({"battery": "60", "case": "m2"}, ["drive"]),
        ({"serial": "007"}, ["charge"]),
        ({"place_name": "moon"}, []),
    ],
)
def test_filters(team, filters, processes):
    assert [e["process"] for e in team.executions(**filters)] == processes


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"robot": "ugv11"}, "did you mean 'UGV1'"),
        ({"batery": 3}, "did you mean 'battery'"),
        ({"outcome": "good"}, "succeeded, failed or unknown"),
        ({"since": "last week"}, "is not a time"),
    ],
)
def test_a_filter_that_could_match_nothing_is_named(team, filters, message):
    with pytest.raises(InputError, match=message):
        team.executions(**filters)


def test_what_came_just_before_a_failure_and_where(team):
    goal = (
        "execution(_E, ugv1, P), outcome(_E, failed), context(_E, place_name, Where), "
        "previous(_E, _B), execution(_B, _, Before)"
    )
    assert values(team, goal) == [("climb", "buildingB", "drive")]


@pytest.mark.parametrize(
    ("goal", "answers"),
    [
        ("outcome(_E, unknown), execution(_E, R, _)", [("uav1",)]),
        (
            "context(_E, battery, B), number(B), B < 70, started(_E, T)",
            [(20.5, NINE), (60, NINE - 1800)],
        ),
        ("context(_E, K, dock)", [("place_name",)]),
        ("execution(_E, _, climb), ended(_E, 1772442600.0)", [()]),
        ("previous(_E, _B), execution(_B, _, charge), execution(_E, _, P)", [("drive",)]),
        ("execution(_B, _, drive), previous(_E, _B), execution(_E, _, P)", [("climb",)]),
        (
            "doing(R, '2026-03-02T09:00', _E), execution(_E, _, P)",
            [("UGV1", "climb"), ("uav1", "film")],
        ),
        ("executions([robot=ugv1, since='1h'], _E), outcome(_E, O)", [("succeeded",), ("failed",)]),
        (
            "execution(_E, _, climb), execution(_F, _, P), allen(_E, A, _F)",
            [("charge", "after"), ("drive", "met_by"), ("film", "during"), ("climb", "equal")],
        ),
        (
            "execution(_E, _, film), execution(_F, ugv1, _), allen(_E, A, _F)",
            [("after",), ("overlapped_by",), ("contains",)],
        ),
        (
            "execution(_, nobody, _) ; outcome(nothing, _) ; context(_, colour, _) ; outcome(_, 3)",
            [],
        ),
    ],
)
def test_goals(team, goal, answers):
    assert values(team, goal) == answers


@pytest.mark.parametrize(
    "goal", ["doing(_, _, _)", "doing(_, soon, _)", "allen(_, _, _)", "executions(x, _)"]
)
def test_a_goal_that_lacks_an_argument_says_so(team, goal):
    with pytest.raises(QueryError):
        team.query(goal)


def test_a_kb_keeps_its_own_meaning_for_a_name(team, write):
    team.tell("outcome(match, won). previous(b, a).")
    assert values(team, "outcome(X, Y)") == [("match", "won")]
    with KnowledgeBase() as copy:
        copy.learn(write("all.pl", team.export()))
        assert values(copy, "outcome(X, Y)") == [("match", "won")]
        assert len(copy.executions(outcome="failed")) == 1


def test_a_record_is_in_the_next_answer_and_lasts(team):
    assert team.query("execution(_, new, P)") == []
    id_ = team.record("New", "climbing", True, NINE, seconds=30, load=4.0, wet=False, tags=["a"])
    assert values(team, "execution(E, new, P), ended(E, T)") == [(id_, "climb", NINE + 30)]
    assert team.count("succ_process", "new", "climb") == 1
    team.learn()
    with KnowledgeBase("team.db") as again:
        [found] = again.executions(id=id_)
    assert (found["load"], found["wet"], found["tags"]) == (4, "false", '["a"]')


@pytest.mark.parametrize(
    "given",
    [
        {"outcome": "meh"},
        {"start": "yesterday"},
        {"start": 9, "end": 1},
        {"seconds": "long"},
        {"start": float("inf")},
        {"a b": 1, "A_B": 2},
        {"note": "x" * 20_000},
        {"robot": " "},
    ],
)
def test_a_bad_record_is_refused_and_changes_nothing(kb, given):
    with pytest.raises(CrewlogError):
        kb.record(**{"robot": "r1", "process": "lift", **given})
    assert kb.is_empty()


def test_a_told_duration_is_kept(kb):
    kb.tell("succ_process(r1, lift). %@ 100 25")
    assert [(e["start"], e["end"]) for e in kb.executions()] == [(100, 125)]


def test_state_has_a_history(team):
    team.tell("at(ugv1, dock). busy(ugv1).", time=NINE)
    team.tell("at(ugv1, yard)", time=NINE + 60)
    team.forget("busy(ugv1)", time=NINE + 90)
    team.tell("at(ugv1, gate)", time=NINE + 30)
    assert values(team, "at(R, P)") == [("UGV1", "yard")]
    with KnowledgeBase("team.db") as kb:
        held = [
            list(map(str, sum(values(kb, "held_at(F, T)", T=NINE + s), ())))
            for s in (-1, 0, 45, 100)
        ]
        assert values(kb, "held_at(at(ugv1, P), '2026-03-02T09:00:45')") == [("gate",)]
    assert held == [
        [],
        ["at('UGV1', dock)", "busy('UGV1')"],
        ["at('UGV1', gate)", "busy('UGV1')"],
        ["at('UGV1', yard)"],
    ]


def test_declared_state_keeps_one_value(team, write):
    team.learn(
        write(
            "rules.pl",
            ":- state(battery/2).",
            ":- state(pose/2).",
            ":- state(mode/1).",
            "mode(day).",
        )
    )
    for step in range(120):
        team.tell(f"battery(ugv1, {step}). pose(uav1, [{step}, 2]).", time=NINE + step)
    team.tell("battery(uav1, 7). mode(night).")
    assert values(team, "battery(R, B)") == [("UGV1", 119), ("uav1", 7)]
    assert values(team, "pose(uav1, P), mode(M)") == [([119, 2], "night")]
    assert values(team, "held_at(battery(ugv1, B), T), held_at(pose(_, P), T)", T=NINE + 3.5) == [
        (3, [3, 2])
    ]


@pytest.mark.parametrize("learned", [True, False])
def test_a_forgotten_statement_leaves_no_word_in_the_file(kb, write, learned):
    statement = "Robot secret1 failed smuggling crate secret2"
    if learned:
        kb.learn(write("a.txt", "Robot r1 completed docking", statement))
    else:
        kb.tell("Robot r1 completed docking")
        kb.tell(statement)
        kb.learn()
    kb.forget(statement)
    assert b"secret" not in kb.path.read_bytes()
    assert b"smuggl" not in kb.path.read_bytes()
    assert "secret" not in kb.export("treebank")


@pytest.mark.parametrize("what", ["process(uav1, film)", "id"])
def test_a_robots_only_execution_takes_the_robot_along(team, what):
    team.forget(team.executions("uav1")[0]["id"] if what == "id" else what)
    assert team.query("sort_of(R, robot)") == [{"R": "UGV1"}]
    assert values(team, "handover(_, P, _, Q)") == [("charge", "climb")]
    assert b"uav1" not in team.path.read_bytes()


def test_a_derived_atom_can_be_forgotten(team):
    assert team.forget("handover(ugv1, charge, ugv1, climb)").count == 1
    team.record("ugv1", "dock", start=NINE + 900, case="m1")
    assert values(team, "handover(ugv1, P, ugv1, Q)") == [("climb", "dock")]


def test_a_kb_that_is_only_told_things_refits_itself(write):
    def answers():
        with KnowledgeBase() as kb:
            for n in range(250):
                kb.record(f"r{n % 7}", f"p{n % 5}", n % 3 > 0)
            return kb.info().told_since_fit, kb.success("r1", "p1"), len(kb.executions())

    waiting, _, executions = first = answers()
    assert (waiting <= 100, executions) == (True, 250)
    assert answers() == first


def test_two_handles_agree_while_told_reports_are_packed(write, monkeypatch):
    monkeypatch.setattr("crewlog.kb.ingest.add_reports.MAX_LOOSE", 16)
    with KnowledgeBase("team.db", auto_refit=False) as kb, KnowledgeBase("team.db") as other:
        for n in range(1, 80):
            kb.tell(f"Robot r{n % 3} lifted box b{n % 2}")
            if n % 25 == 0 or n in (15, 16):
                assert sum(a["N"] for a in other.query("count(target(_R, _P, _B), N)")) == n
        assert other.executions()[-1]["source"] == "told:79"


def run(*args):
    return CliRunner().invoke(main, args)


def test_the_commands(team):
    id_ = run(
        "record", "team.db", "r7", "climb", "outcome=failed", "load=4", "note=a=b"
    ).output.strip()
    [found] = json.loads(run("executions", "team.db", "--where", "load=4", "--json").output)
    assert (found["id"], found["outcome"], found["note"]) == (id_, "failed", "a=b")
    assert "2026-03-02T09:00:00Z" in run("executions", "team.db", "--outcome", "failed").output
    assert run("record", "team.db", "r7", "climb", "failed").exit_code == 2
    assert run("executions", "team.db", "--robot", "r8").exit_code == 1


@pytest.mark.parametrize("command", ["export", "report"])
def test_output_never_replaces_a_learned_file(team, command, tmp_path):
    (tmp_path / "link.csv").symlink_to("log.csv")
    for name in ("log.csv", "link.csv", "team.db"):
        assert "is not written over" in run(command, "team.db", "-o", name).output
    assert (tmp_path / "log.csv").read_text().splitlines() == LOG


def test_a_failed_export_leaves_the_old_file(team, write, tmp_path, monkeypatch):
    write("out.pl", "good.")
    monkeypatch.setattr(KnowledgeBase, "export", lambda *_: "half\ud800")
    assert run("export", "team.db", "-o", "out.pl").exit_code
    assert (tmp_path / "out.pl").read_text() == "good.\n"
    assert not list(tmp_path.glob(".out*"))
