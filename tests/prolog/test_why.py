import re

import pytest

from crewlog import KnowledgeBase


def printed(proof):
    return re.sub(r"\S*/(\w+\.)", r"\1", str(proof)).splitlines()


def test_a_proof_gives_rules_facts_and_reports_with_their_lines(kb, tmp_path):
    rules = "wheeled(ugv1).\n\nporter(R) :-\n    wheeled(R), process(R, grasping), \\+ busy(R).\n"
    (tmp_path / "rules.pl").write_text(rules)
    kb.learn(tmp_path / "rules.pl")
    [proof] = kb.why("porter(R)")
    assert proof.answer == {"R": "UGV1"}
    assert printed(proof) == [
        "porter('UGV1')  % rule, rules.pl:3",
        "  wheeled('UGV1')  % fact, rules.pl:1",
        "  process('UGV1', grasping)  % 2 reports: log.csv:2, 3",
        "  \\+ busy('UGV1')  % nothing shows otherwise",
    ]


def test_a_guess_cites_the_reports_that_raise_it(kb):
    [proof] = kb.why("score(process(R, grasping), S)", R="tiny robot")
    [step] = proof.steps
    assert step.kind == "predicted"
    assert "process('UGV1', grasping)" in [report.goal for report in step.steps]


def test_a_chance_in_a_context_has_the_reasons_that_who_gives():
    runs = [("ramp", "failure")] * 3 + [("ramp", "success")] + [("aisle", "success")] * 12
    log = [{"robot": "r1", "process": "tow", "place": p, "outcome": o} for p, o in runs * 10]
    with KnowledgeBase() as kb:
        kb.learn(log)
        [[step]] = [proof.steps for proof in kb.why("success(r1, tow, [place=ramp], _)")]
        reasons = [each.goal for each in step.steps if each.kind == "reason"]
        assert "ramp" in reasons[0]
        assert set(reasons) <= set(kb.who("tow", given={"place": "ramp"}, why=True)[0].why)


def test_a_chance_of_success_cites_outcomes(kb):
    [proof] = kb.why("success(ugv2, grasping, P)")
    assert printed(proof)[1:] == ["  fail_process(ugv2, grasping)  % 1 report: log.csv:5"]


def test_a_library_rule_leads_to_the_users_own(kb):
    kb.tell("busy(ugv2)")
    [proof] = kb.why("ineligible(ugv2, moving, Why)")
    assert printed(proof)[-1].strip() == "busy(ugv2)  % fact, told"


@pytest.mark.parametrize(
    "goal",
    [
        "first(R)",
        "process(R, _), !",
        "( process(R, grasping) -> X = yes ; X = no )",
        "( process(R, grasping) *-> X = yes ; X = no )",
        "process(R, flying) ; once(process(R, _))",
        "limit(2, process(R, P))",
        "best(S, (process(R, moving), score(process(R, moving), S)))",
        "aggregate_all(count, process(_, _), N)",
        "linked(1, X)",
        "eligible(R, moving)",
        "count(Atom, 2)",
    ],
)
def test_why_has_the_answers_of_the_goal(kb, goal):
    kb.tell(
        "first(R) :- process(R, _), !. first(nobody). next(1, 2). next(2, 1). :- table linked/2."
        " linked(A, C) :- linked(A, B), next(B, C). linked(A, B) :- next(A, B)."
    )
    answers = kb.query(goal)
    assert answers
    assert sorted(str(proof.answer) for proof in kb.why(goal)) == sorted(map(str, answers))
