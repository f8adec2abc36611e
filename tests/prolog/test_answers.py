"""An answer says no more than is true: what is undefined, shared or constrained shows as such."""

import pytest

from crewlog import KnowledgeBase
from crewlog.prolog.terms import Term, Variable, shown

EMPTY = KnowledgeBase()


@pytest.mark.parametrize(
    ("goal", "answer"),
    [
        ("X = Y", {"X": Variable("Y")}),
        ("X = f(Y, _)", {"X": Term("f", (Variable("Y"), None))}),
        ("X = [_A, _A, _]", {"X": [Variable("_1"), Variable("_1"), None]}),
        ("length(L, 2)", {"L": [None, None]}),
        ("dif(X, a)", {"constraints": ["dif(X, a)"]}),
        ("freeze(X, true), Y = 1", {"Y": 1, "constraints": ["freeze(X, true)"]}),
        ("undefined", {"truth": "undefined"}),
    ],
)
def test_what_is_left_open_is_shown(goal, answer):
    assert EMPTY.query(goal) == list(EMPTY.solutions(goal)) == [answer]


def test_constraints_are_written_with_their_operators(kb):
    kb.tell(":- use_module(library(clpfd)).")
    kb.tell("slot(T) :- T in 0..9, T #> 3.")
    assert kb.query("slot(T) ; T = 0") == [{"constraints": ["T in 4..9"]}, {"T": 0}]
    assert str(kb.why("slot(T)")[0]).endswith("% provided that T in 4..9")


def test_undefined_stays_undefined_and_true_stays_true(kb):
    kb.tell(":- table p/0, q/1. p :- tnot(p). q(1). q(2) :- p.")
    assert kb.query("p") == [{"truth": "undefined"}]
    assert kb.query("member(X, [1, 2]), q(X)") == [{"X": 1}, {"X": 2, "truth": "undefined"}]
    assert kb.query("process(uav1, P)") == [{"P": "flying"}]
    assert kb.why("p")[0].answer == {"truth": "undefined"}


def test_a_partial_list_is_shown_as_one():
    assert shown(EMPTY.query("X = [a, b|T]")[0]["X"]) == "[a, b|T]"


def test_the_users_own_words_are_not_taken_for_the_kbs_names(kb, values):
    kb.tell("Robot ugv2 completed exploring building A")
    kb.tell("Robot ugv2 completed grasping object Red")
    kb.tell("grade(ugv1, a). colour(sky, red).")
    assert values("grade(ugv1, G) ; colour(_, G)") == ["a", "red"]
    assert values("target(R, _, _Building), grade(_, _Building)") == ["ugv2"]
    assert list(kb.solutions("target(_, P, _O), colour(_, _O)")) == [{"P": "grasping"}]
    assert values("findall(_O, target(_, _, _O), _L), include(colour(sky), _L, Found)") == [["Red"]]
    assert values("grade(ugv1, G)") == ["a"]


def test_a_goal_that_joins_follows_the_facts_that_are_told_later(kb, values):
    kb.tell("favourite(dancing).")
    goal = "process(R, _P), favourite(_P)"
    assert values(goal) == []
    kb.tell("favourite(fly).")
    assert values(goal) == ["uav1"]
    kb.forget("favourite(fly).")
    assert values(goal) == []


def test_a_class_hierarchy_over_two_sorts_works_and_gets_no_note(kb):
    told = kb.tell(
        """
        is_a(ugv1, ugv). is_a(uav1, uav). is_a(ugv, vehicle). is_a(move, locomotion).
        kind_of(X, Y) :- is_a(X, Y).
        kind_of(X, Z) :- is_a(X, Y), kind_of(Y, Z).
        ground_work(R, P) :- process(R, P), kind_of(R, vehicle), kind_of(P, locomotion).
        """
    )
    assert told.notes == []
    assert kb.query("ground_work(R, P)") == [{"R": "UGV1", "P": "moving"}]


def test_slips_still_get_their_notes(kb):
    [note] = kb.tell("wheeled(ugb2). cannot(R, flying) :- wheeled(R).").notes
    assert "no robot ugb2 is known; did you mean ugv2?" in note
    assert "did you mean busy/1" in kb.tell("bussy(ugv2).").notes[0]
    assert "also built in" in kb.tell("who(a, b).").notes[0]
    assert kb.tell("edge(a, b). count(a, b, c). routes(x).").notes == []
