"""What goes into Prolog comes back as it was, and never as code."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewlog import InputError, KnowledgeBase, LimitError, QueryError
from crewlog.prolog.terms import MAX_DEPTH, Term, shown

EMPTY = KnowledgeBase()
NAMES = st.text() | st.text("'\"\\|\n\x00\a\v x1é😀", max_size=6)
VALUES = st.recursive(
    NAMES | st.integers() | st.floats(allow_nan=False),
    lambda values: (
        st.lists(values, max_size=3)
        | st.builds(
            Term,
            st.sampled_from(["f", "é", "a b", "+", "=<", "is", ",", '"']),
            st.lists(values, min_size=1, max_size=3).map(tuple),
        )
    ),
    max_leaves=6,
)
seeded = settings(derandomize=True, deadline=None, max_examples=150)


@seeded
@given(VALUES)
def test_any_value_comes_back(value):
    assert EMPTY.query("Out = In", In=value) == [{"Out": value}]


@seeded
@given(st.lists(NAMES, max_size=4))
def test_any_names_come_back_as_answers(names):
    assert EMPTY.query("member(X, Names)", Names=names) == [{"X": name} for name in names]


@seeded
@given(VALUES)
def test_a_shown_value_reads_back(value):
    assert EMPTY.query(f"X = ({shown(value)})") == [{"X": value}]


def test_a_parameter_is_an_atom_and_cannot_inject(kb):
    assert kb.query("process(R, P)", R="ugv2', P) ; process(_, P), true('") == []
    assert kb.query("atom(X)", X="Y") == [{}]


def test_half_a_character_is_refused():
    with pytest.raises(InputError, match="not text"):
        EMPTY.query("X = Y", Y="\udcff")


def test_none_is_not_a_wildcard(kb):
    with pytest.raises(InputError, match="None"):
        kb.query("process(R, P)", R=None)


def test_a_parameter_must_be_a_variable_of_the_goal_and_of_a_known_type(kb):
    with pytest.raises(QueryError, match="no variable Robot"):
        kb.query("process(R, P)", Robot="ugv2")
    with pytest.raises(InputError, match="not a dict"):
        kb.query("X = Y", Y={})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('"text"', "text"),
        ("é(ü)", Term("é", ("ü",))),
        ("a-1", ("a", 1)),
        ("[a|_]", Term("[|]", ("a", None))),
        ("[]", []),
        ("'[]'", "[]"),
        ("null", "null"),
        ("1r4", 0.25),
        ("'$VAR'(1)", Term("$VAR", (1,))),
    ],
)
def test_terms_as_python_values(text, value):
    assert EMPTY.query(f"X = {text}") == [{"X": value}]


def test_numbers_keep_their_value():
    assert EMPTY.query("X is 2**100 + N", N=np.int64(2**40)) == [{"X": 2**100 + 2**40}]
    assert EMPTY.query("X = Y", Y=np.array([0.5], np.float32)) == [{"X": [0.5]}]
    assert math.isnan(EMPTY.query("X = Y", Y=math.nan)[0]["X"])
    with pytest.raises(LimitError, match="digits"):
        EMPTY.query("X is 10**5000")


@pytest.mark.parametrize(
    "goal",
    [
        "X = f(X)",
        "X = [a|X]",
        "X = " + "f(" * 100_000 + "a" + ")" * 100_000,
        "X = " + "1+" * 100_000 + "1",
        "X = " + "- " * 100_000 + "a",
        "numlist(1, 100000, _L), foldl([_, A, f(A)]>>true, _L, a, X)",
    ],
    ids=range(6),
)
def test_cyclic_and_deep_terms_are_refused(goal):
    with pytest.raises(LimitError, match="deep"):
        EMPTY.query(goal)


def test_a_deep_parameter_is_refused_and_a_long_one_is_not():
    nested = []
    for _ in range(MAX_DEPTH + 1):
        nested = [nested]
    with pytest.raises(LimitError, match="deep"):
        EMPTY.query("X = Y", Y=nested)
    assert EMPTY.query("length(L, N)", L=range(100_000)) == [{"N": 100_000}]
