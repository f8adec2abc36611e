import sys

import pytest

from crewlog import InputError, KnowledgeBase, LimitError, QueryError
from crewlog.kb.predicates import PREDICATES
from crewlog.kb.query import logic, mirror
from crewlog.kb.query.predicate import predicate
from crewlog.prolog import bridge


def test_true_false_and_unbound_variables(kb):
    assert kb.query("?- process(uav1, flying).") == [{}]
    assert kb.query("process(uav1, moving) % a comment") == []
    assert kb.query("findall(R, process(R, flying), All)") == [{"All": ["uav1"]}]


def test_each_atom_is_an_answer_once_as_reports_come_in(kb, values):
    assert values("process(R, grasping)") == ["UGV1", "ugv2"]
    for robot in ("ugv2", "ugv3", "UGV3"):
        kb.tell(f"Robot {robot} completed grasping")
    assert values("process(R, grasping)") == ["UGV1", "ugv2", "ugv3"]
    assert values("count(process(_, grasping), N)") == [2, 2, 2]
    kb.forget("process(ugv2, grasping)")
    assert set(values("process(R, grasping)")) == {"UGV1", "ugv3"}


def test_a_relation_loads_over_several_pages(kb, monkeypatch):
    monkeypatch.setattr(mirror, "_FACTS_PER_PAGE", 2)
    assert len({tuple(answer.values()) for answer in kb.query("process(R, P)")}) == 6


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("process(R P)", "syntax error: operator expected\n  process\\(R P\\)\n +\\^"),
        ("process(R, P). halt.", "text follows the goal's full stop"),
        (" . ", "empty"),
        ("42", "42 is not a goal"),
        ("proces(R, P)", "unknown predicate proces/2; did you mean process/2"),
        ("process(R)", "unknown predicate process/1; did you mean process/2"),
        ("X is 1 / 0", "zero_divisor"),
        ("throw(oops)", "the goal raised oops"),
        ("score(busy(R), S)", "not an atom of a relation"),
        ("fiber(process(R, P), Pairs)", "exactly one unbound argument"),
        ("fiber(Atom, Pairs)", "argument 1 of fiber/2 must be bound"),
        ("best(S, process(R, P))", "must bind its first argument"),
    ],
)
def test_a_bad_goal_gets_a_clear_message_and_the_kb_lives(kb, goal, message):
    with pytest.raises(QueryError, match=message):
        kb.query(goal)
    assert kb.query("process(uav1, flying)") == [{}]


def test_limits_on_answers(kb, monkeypatch):
    monkeypatch.setattr(logic, "MAX_ANSWERS", 5)
    assert [len(kb.query("between(1, inf, X)", limit=n)) for n in (0, 1, 9)] == [0, 1, 9]
    assert len(kb.query("between(1, 5, X)")) == 5
    with pytest.raises(LimitError, match="more than 5 answers"):
        kb.query("between(1, inf, X)")


def test_scores_go_best_first_and_do_not_depend_on_the_question(kb):
    answers = kb.query("score(process(R, P), S)")
    scores = [answer["S"] for answer in answers]
    assert len(answers) == 4 * 3
    assert scores == sorted(scores, reverse=True)
    assert scores == pytest.approx([kb.score("process", a["R"], a["P"]) for a in answers])
    assert kb.score("process", "nobody", "moving") == 0


def test_best_ranks_and_logic_alone_misses_the_unseen_partner(values):
    ranked = "best(_S, ({}score(equal(ugv1, grasping, R, grasping), _S)))"
    assert values(ranked.format("equal(ugv1, grasping, R, grasping), ")) == ["ugv2"]
    first, *unseen = values(ranked.format(""))
    assert (first, set(unseen)) == ("ugv2", {"Tiny Robot", "uav1"})


def test_a_robot_is_not_its_own_partner(kb):
    pairs = kb.fiber("equal", "ugv1", "grasping", None, "grasping")
    assert pairs[0][0] == "ugv2"
    assert "UGV1" not in dict(pairs)
    assert sum(share for _, share in pairs) == pytest.approx(1)
    assert kb.query("score(equal(R, _, R, _), S)") == []


def test_count_and_fiber_check_their_arguments(kb):
    assert [kb.count("process", robot, "grasp") for robot in ("ugv1", "uav1", "x")] == [2, 0, 0]
    with pytest.raises(QueryError, match=r"process takes \(robot, process\), with None"):
        kb.fiber("process", "ugv1", "grasping")
    with pytest.raises(QueryError, match="did you mean process/2"):
        kb.count("proces", "ugv1", "grasping")


def test_solutions_are_lazy_and_may_be_interleaved(kb):
    numbers, robots = kb.solutions("between(1, inf, N)"), kb.solutions("process(R, P)", P="grasp")
    assert next(numbers) == {"N": 1}
    assert next(robots) == {"R": "UGV1"}
    assert kb.query("process(uav1, P)") == [{"P": "flying"}]
    assert (next(numbers), list(robots)) == ({"N": 2}, [{"R": "ugv2"}])
    assert next(kb.solutions("X = 1 ; repeat, fail")) == {"X": 1}


def test_solutions_end_when_the_kb_changes(kb):
    numbers = kb.solutions("between(1, inf, N)")
    next(numbers)
    kb.tell("ready(R) :- process(R, _).")
    with pytest.raises(QueryError, match="the KB changed"):
        next(numbers)


def test_rules_and_facts_keep_their_order_and_can_be_forgotten(kb, values):
    kb.tell("size(0, none) :- !. size(1, one). size(_, many).")
    assert values("size(0, S)") == ["none"]
    assert values("size(1, S)") == ["one", "many"]
    kb.forget("size(1, one)")
    assert values("size(1, S)") == ["many"]


def test_told_state_starts_empty_and_follows_tell_and_forget(kb, values):
    assert values("busy(R) ; retired(R) ; at(R, _) ; cannot(R, _) ; blocked(R, _)") == []
    for place in ("dock", "gate", "dock"):
        kb.tell(f"at(ugv1, {place})")
        assert values("at(ugv1, P)") == [place]
    kb.forget("at(ugv1, dock)")
    assert values("at(ugv1, P)") == []


def test_a_rule_may_call_what_is_told_later(kb, values):
    told = kb.tell("busy(R) :- low_battery(R).")
    assert told.notes == ["told: nothing defines low_battery/1 yet, so it is false"]
    assert values("busy(R)") == []
    kb.tell("low_battery(ugv1)")
    assert values("busy(R)") == ["UGV1"]
    kb.forget("low_battery(ugv1)")
    assert values("busy(R)") == []


def test_a_library_predicate_may_be_defined_after_it_was_used(kb, values):
    assert values("last([1, 2], X)") == [2]
    kb.tell("last(ugv2, home)")
    assert values("last(ugv2, X)") == ["home"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("process(R, flying) :- busy(R).", "process/2 is evidence"),
        ("findall(a, b, c).", "part of Prolog"),
        ("user:portray(_) :- true.", "part of Prolog"),
        ("p(R) :- capabilty(R, x).", "write capability/2"),
        ("p(R) :- process(R).", "write process/2"),
        ("p :- 1.", "1 is not a goal"),
        ("X :- true.", "name of a predicate"),
        ("?- busy(R).", "a question cannot be stored"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line_and_nothing_is_learned(kb, tmp_path, rule, cause):
    (tmp_path / "rules.pl").write_text(f"busy(ugv2).\n{rule}\n")
    with pytest.raises(InputError, match=rf"rules\.pl:2: .*{cause}"):
        kb.learn(tmp_path / "rules.pl")
    assert kb.query("busy(R)") == []


def test_a_relation_cannot_take_a_built_in_name(kb):
    with pytest.raises(InputError, match="busy/1"):
        kb.tell(":- relation(busy(robot)).")


READ = []


@predicate("robot", "_")
def endless(world, robot, _number):
    """Counts."""
    for number in range(2**40, 2**41):
        READ.append(number)
        yield robot, number


@predicate("+[robot]", "_")
def reverse_of(world, robots, _reversed):
    return [(robots, robots[::-1])]


@predicate("_")
def broken(world, _value):
    raise ZeroDivisionError("a bug")


@pytest.fixture
def extended(path, monkeypatch):
    monkeypatch.setattr(
        "crewlog.kb.knowledge_base.PREDICATES", (*PREDICATES, endless, reverse_of, broken)
    )
    with KnowledgeBase(path) as opened:
        yield opened


def test_python_rows_are_read_lazily_and_unified(extended):
    answers = extended.query("endless(ugv1, N)", limit=200)
    assert [answer["N"] for answer in answers] == list(range(2**40, 2**40 + 200))
    assert len(READ) < 2000
    assert extended.query("reverse_of([ugv1, uav1], L)") == [{"L": ["uav1", "UGV1"]}]
    assert extended.query("reverse_of([ugv1], [])") == []
    assert extended.predicates()["endless(robot, _)"] == "Counts."


def test_python_rows_are_still_right_when_too_many_to_keep(extended, monkeypatch):
    monkeypatch.setattr(mirror, "_KEPT_ROWS", 20)
    goal = "limit(30, endless(ugv2, A)), limit(30, endless(uav1, B))"
    assert len({tuple(answer.values()) for answer in extended.query(goal)}) == 900


def test_ticks_do_not_disturb_a_python_call(extended, monkeypatch):
    monkeypatch.setattr(bridge, "TICK_SECONDS", 1e-5)
    monkeypatch.setattr(sys, "unraisablehook", pytest.fail)
    goal = "numlist(1, 2000, _L), between(1, 60, N), reverse_of([N|_L], _)"
    assert len(extended.query(goal)) == 60


@pytest.mark.parametrize("goal", ["broken(X)", "catch(broken(X), _, true)", "\\+ broken(X)"])
def test_a_python_exception_reaches_the_caller(extended, goal):
    with pytest.raises(ZeroDivisionError, match="a bug"):
        extended.query(goal)
    with pytest.raises(ZeroDivisionError, match="a bug"):
        next(extended.solutions(goal))


@pytest.mark.parametrize(
    ("goal", "advice"),
    [
        ("process(R, P), R != ugv1", r"\= for !="),
        ("count(process(R, P), N), N <= 3", "=< for <="),
        ("process(R, P) and busy(R)", "a comma for and"),
    ],
)
def test_operators_of_other_languages_are_translated_in_the_error(kb, goal, advice):
    with pytest.raises(QueryError) as raised:
        kb.query(goal)
    assert f"Prolog writes {advice}" in str(raised.value)
