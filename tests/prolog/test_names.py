"""Constants mean the KB's names however they are spelled, and only where they are names."""

import pytest

from crewlog import InputError, KnowledgeBase, QueryError, SortError


@pytest.mark.parametrize(
    "goal",
    [
        "process(ugv1, grasp), R = 'UGV1'",
        "process(\"ugv1\", 'GRASPED'), R = 'UGV1'",
        "process(R, grasping), R \\= 'UGV2'",
        "R = ugv1, process(R, moving)",
        "member(R, [ugv1, uav1]), process(R, moving)",
        "member(R-_P, [ugv1-move, uav1-move]), process(R, _P)",
        "dif(R, 'Ugv2'), process(R, grasping)",
        "findall(_X, process(_X, grasp), _All), subtract(_All, ['UGV2'], [R])",
        "setof(_X, _P^process(_X, _P), _All), include(==(ugv1), _All, [R])",
        "setof(_X, process(_X, grasp), _All), exclude([_Y]>>(_Y == 'UGV2'), _All, [R])",
        "call(process(R), grasp), \\+ fail_process(R, grasp)",
        "distinct(R, equal(R, _, tiny_robot, _))",
        "sort_of(_P, process), _P = grasp, succ_process(R, _P)",
        "aggregate_all(set(_X), process(_X, grasp), _All), delete(_All, 'UGV2', [R])",
        "aggregate_all(max(_N, _X), count(process(_X, _), _N), max(_, R)), R == ugv1",
        "_Atom = process(R, grasp), count(_Atom, 2)",
    ],
)
def test_any_spelling_finds_the_robot(values, goal):
    assert values(goal) == ["UGV1"]


def test_parameters_are_spelled_too(values):
    assert values("process(R, P)", R="tiny_robot") == ["moving"]
    assert values("member(R, Robots), process(R, grasping)", Robots=["ugv1", "UAV1"]) == ["UGV1"]


def test_what_is_not_a_name_is_left_alone(kb, values):
    kb.tell("Robot ugv2 completed counting")
    assert values("aggregate_all(count, process(_, count), N)") == [1]
    assert values("X = ugv1") == ["ugv1"]
    assert values("findall([_R, 0], process(_R, flying), L)") == [[["uav1", 0]]]


def test_helper_facts_take_their_sorts_from_the_rules(kb, values):
    kb.tell("ground(ugv1). needs(fly, fly). capability(uav1, fly).")
    kb.tell("cannot(R, P) :- ground(R), needs(P, C), \\+ capability(R, C).")
    assert kb.query("cannot(R, P)") == [{"R": "UGV1", "P": "flying"}]
    assert kb.query("needs(P, C)") == [{"P": "flying", "C": "fly"}]
    assert values("process(R, moving), ground(R)") == ["UGV1"]


def test_helper_facts_that_no_rule_uses_still_name_robots(kb, values):
    kb.tell("wheeled(ugv1). mode(move).")
    assert values("process(R, moving), wheeled(R)") == ["UGV1"]
    assert values("mode(M)") == ["move"]


def test_helper_facts_follow_a_name_of_another_sort_that_is_told_later(kb, values):
    kb.tell("fragile('O7').")
    assert values("fragile(O)") == ["O7"]
    kb.tell("Robot ugv2 completed grasping object o7")
    assert values("target(R, _, _O), fragile(_O)") == ["ugv2"]


def test_clauses_follow_a_robot_that_is_learned_later(kb, values):
    told = kb.tell("cannot(spot1, flying). legged(spot1). other(R) :- process(R, _), R \\= spot1.")
    assert any("no robot spot1 is known" in note for note in told.notes)
    assert values("legged(R)") == ["spot1"]
    kb.tell("Robot Spot1 completed walking")
    assert values("process(R, walking), cannot(R, flying), legged(R)") == ["Spot1"]
    assert "Spot1" not in values("other(R)")


def test_spellings_of_a_name_that_no_evidence_has_match_each_other(kb, values):
    kb.tell("legged(spot_one).")
    kb.tell("at('Spot One', 'Dock A')")
    kb.tell("capability(spot_one, 'Stairs')")
    assert values("at(R, dock_a), capability(R, stairs), legged(R)") == ["Spot One"]


def test_only_facts_of_where_or_what_it_is_introduce_a_robot(kb, values):
    kb.tell("at(spot1, dock). cannot(ugv7, flying). busy(ugv8).")
    assert set(values("sort_of(R, robot)")) == {"UGV1", "ugv2", "Tiny Robot", "uav1", "spot1"}
    assert values("sort_of(ugv1, Sort)") == ["robot"]
    kb.tell("can(ugv2, welding). cannot(ugv2, diving).")
    assert set(values("sort_of(P, process)")) == {"grasping", "moving", "flying", "welding"}


def test_numbered_robots_need_no_quotes():
    with KnowledgeBase() as kb:
        kb.tell("senior(R) :- process(R, _), R \\= 112.")
        kb.learn([{"robot": "112", "process": "welding"}, {"robot": "7", "process": "welding"}])
        assert kb.query("process(112, P)") == kb.query("process(R, P)", R=112) == [{"P": "welding"}]
        assert kb.query("senior(R)") == [{"R": "7"}]


def test_constants_of_own_sorts_are_exact(kb, values):
    kb.tell(":- relation(carried(robot, payload)). carried(ugv1, 'Crate'). carried(ugv2, crate).")
    assert values("carried(R, crate)") == ["ugv2"]
    assert values("carried(R, 'CRATE')") == []
    kb.tell("heavy('Crate').")
    assert values("carried(R, _Load), heavy(_Load)") == ["UGV1"]


@pytest.mark.parametrize(
    "goal", ["process(UGV1, P)", "process(R, _), R \\= UGV1", "score(process(UGV1, P), S)"]
)
def test_a_variable_spelled_like_a_constant_is_an_error(kb, goal):
    with pytest.raises(QueryError, match="write 'UGV1' for the robot"):
        kb.query(goal)


def test_that_holds_for_rules_and_not_for_other_sorts(kb):
    with pytest.raises(InputError, match="write 'UGV1'"):
        kb.tell("cannot(UGV1, flying).")
    with pytest.raises(InputError, match="write ugv2"):
        kb.tell("cannot(UGV2, flying).")
    assert kb.query("process(uav1, UGV1)") == [{"UGV1": "flying"}]


@pytest.mark.parametrize("goal", ["process(grasping, P)", "count(process(grasping, P), N)"])
def test_a_wrong_sort_names_the_argument(kb, goal):
    message = "argument 1 of process/2 must be a robot, but grasping is a process"
    with pytest.raises(SortError, match=message):
        kb.query(goal)


def test_a_variable_that_is_a_robot_in_another_case_is_answered_with_a_note(kb):
    assert len(kb.query("process(UGV2, moving)")) == 3
    assert "write ugv2 for the robot" in kb.suggestions("process(UGV2, moving)")[0]
    kb.tell("Robot r1 completed moving")
    assert kb.suggestions("equal(R1, _, R2, _)") == []
    assert kb.tell("busy(R1) :- process(R1, flying).").notes == []


def test_a_wrong_sort_in_a_parameter_or_a_fact(kb):
    with pytest.raises(SortError, match="argument 2"):
        kb.query("process(R, P)", P="ugv2")
    with pytest.raises(InputError, match="argument 1 of cannot/2"):
        kb.tell("cannot(flying, ugv2)")


def test_an_unknown_constant_fails_and_gets_a_suggestion(kb):
    assert kb.query("process(ugv2, grasbing)") == []
    assert kb.suggestions("process(ugv2, grasbing)") == [
        "no process grasbing is known; did you mean grasping?"
    ]


@pytest.mark.parametrize("name", ["it's", "a\\b", "line\nbreak", "机器人", "a|b", "halt.", '"'])
def test_any_name_in_evidence_round_trips(name):
    with KnowledgeBase() as kb:
        kb.learn([{"robot": name, "process": "welding"}, {"robot": "r2", "process": "welding"}])
        assert {answer["R"] for answer in kb.query("process(R, _)")} == {name, "r2"}
        assert kb.count("process", name, "welding") == 1


@pytest.mark.parametrize("name", ["ugv-1", "UGV-1", "tiny-robot-2"])
def test_a_name_with_a_hyphen_and_no_quotes_is_refused(kb, name):
    message = f"{name} is a subtraction in Prolog; a name with a hyphen needs single quotes"
    for goal in (
        f"process({name}, P)",
        f"process(R, _), R \\= {name}",
        f"count(process({name}, P), N)",
    ):
        with pytest.raises(QueryError, match=message):
            kb.query(goal)
    for text in (f"busy({name})", f"wheeled({name}). cannot(R, flying) :- wheeled(R)."):
        with pytest.raises(InputError, match=message):
            kb.tell(text)


def test_pairs_still_have_their_names_spelled(values):
    assert values("member(R-_N, [ugv1-1]), process(R, grasping)") == ["UGV1"]
    assert values("fiber(process(_, grasping), _Pairs), _Pairs = [ugv1-_|_], X is 3-1") == [2]
