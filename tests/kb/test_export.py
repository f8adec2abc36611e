import csv
import io
import subprocess

import pytest

from crewlog import KnowledgeBase

NAMES = ["O'Neil", "back\\slash", "two\nlines", "Ρομπότ", "机器人", "a). halt. %", "=1+1", "007"]


def everything(kb):
    found = {}
    for relation in kb.info().relations:
        atom = f"{relation.name}({', '.join(f'A{n}' for n in range(len(relation.sorts)))})"
        found[relation.name] = sorted(
            map(str, kb.query(f"{atom}, count({atom}, N), score({atom}, S)"))
        )
    return found


@pytest.fixture
def team(kb, write):
    kb.learn(
        write(
            "a.txt",
            "@object fire door",
            "Robot UGV1 grasped box b1 equal robot ugv2 grasped box b1",
            "Robot ugv2 failed opening fire door d1",
            "Robot uav1 sent map m1 of area a1 to robot UGV1",
            "Robot uav1 switched from flying to landing due to battery low",
        )
    )
    return kb


def test_prolog_holds_all_evidence_rules_and_state(team, write):
    rows = [
        {"robot": name, "process": "lift", "start": 10 * n, "end": 11 * n + 1, "outcome": n % 2}
        for n, name in enumerate(NAMES)
    ]
    rules = [":- relation(carried(robot, payload)).", "carried(ugv1, 'Box').", "ok(R) :- busy(R)."]
    team.tell("busy(ugv2)")
    team.learn(rows, write("rules.pl", *rules))
    with KnowledgeBase() as copy:
        copy.learn(write("all.pl", team.export()))
        assert everything(copy) == everything(team)
        for goal in ("ok(R)", "duration(R, lift, D)", "success(R, lift, P)"):
            answers = [pytest.approx(answer, abs=1e-12) for answer in team.query(goal)]
            assert copy.query(goal) == answers != []


def test_prolog_keeps_names_apart_that_were_declared_distinct(kb, write):
    kb.tell("@distinct paint, painting")
    kb.record_all({"robot": "r1", "process": name} for name in ("paint", "painting"))
    with KnowledgeBase() as copy:
        copy.learn(write("all.pl", kb.export()))
        assert copy.query("process(r1, P)") == [{"P": "paint"}, {"P": "painting"}]


def test_a_treebank_holds_the_statements_that_were_not_forgotten(team, write):
    team.tell("Robot ugv3 docked")
    team.forget("fail_process(ugv2, opening)")
    with KnowledgeBase() as copy:
        copy.learn(write("bank.txt", team.export("treebank")))
        assert copy.query("process(R, P)") == team.query("process(R, P)")
        assert copy.query("switch(R, P, Q, S)") == team.query("switch(R, P, Q, S)") != []


def test_csv_is_safe_in_a_spreadsheet(kb):
    kb.learn([{"robot": "=1+1", "process": "@sum", "start": 1, "end": 3, "outcome": "ok"}])
    _, row = csv.reader(io.StringIO(kb.export("csv")))
    assert row[2:7] == ["'=1+1", "'@sum", "1", "3", "succeeded"]


def test_plain_swipl_loads_the_export_with_no_warning(team, write):
    team.learn(
        write(
            "rules.pl",
            ":- relation(carried(robot, payload)).",
            ":- state(battery/2).",
            "carried(ugv1, box).",
            "lead(ugv1). spare(R) :- process(R, grasp), R \\== ugv2, process(ugv1, _).",
            ":- set_prolog_flag(double_quotes, codes).",
            "fit(R) :- eligible(R, _P), \\+ busy(R).",
        )
    )
    for robot in (*NAMES, "ugv2", "ugv2"):
        team.record(robot, "lift", robot != "ugv2", place="ramp")
    team.tell("at(ugv2, dock). battery(ugv2, 5). at(uav1, roof). busy(ugv1).")
    team.tell('label(L) :- L = "text".')
    goal = (
        "findall(x, process(ugv2, lift), [x]), count(process(ugv2, lift), 2), fit(ugv2), "
        "execution(E, ugv2, lift), outcome(E, failed), context(E, place, ramp), "
        "busy(B), lead(B), process(B, _), spare(B), label(L), string(L), "
        "success(ugv2, lift, P), P < 0.7, \\+ inhibition(_, _, _), write(yes)"
    )
    command = [
        "swipl",
        "--on-warning=status",
        "-g",
        goal,
        "-t",
        "halt",
        write("all.pl", team.export()),
    ]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.stderr, ran.stdout, ran.returncode) == ("", "yes", 0)


def test_a_kbs_own_treebank_adds_nothing(team, write):
    team.tell("Robot ugv3 docked")
    team.tell("Robot ugv3 docked")
    before = team.query("count(A, N)")
    assert team.learn(write("bank.txt", team.export("treebank"))).sources[0].status == "unchanged"
    assert team.query("count(A, N)") == before
    with KnowledgeBase() as copy:
        copy.learn("bank.txt")
        assert sorted(map(str, copy.query("count(A, N)"))) == sorted(map(str, before))
