"""Programs in ProbLog's language, with answers that can be worked out by hand."""

import json
import os
import signal
import threading

import pytest
from click.testing import CliRunner

from crewlog import KnowledgeBase
from crewlog.cli.main import main
from crewlog.errors import InputError, LimitError, QueryError, TimeLimitError
from crewlog.kb.probability import inference
from crewlog.probability import compilation
from crewlog.prolog.terms import Term

WEATHER = """\
0.3::rain.
0.6::leak.
wet :- rain.
wet :- leak.
0.5::slip :- wet.
"""
RING = """
0.5::link(a, b). 0.5::link(b, c). 0.5::link(a, c).
joined(X, Y) :- link(X, Y) ; link(Y, X).
reach(X, Y) :- reach(X, Z), joined(Z, Y).
reach(X, Y) :- joined(X, Y).
"""
HARD = """
0.5::link(X, Y) :- between(1, 30, X), between(1, 30, Y).
triangle :- link(X, Y), X < Y, link(Y, Z), Y < Z, link(X, Z).
"""


def chance(kb, goal, given=None):
    [answer] = kb.prob(goal, given)
    return answer["probability"]


@pytest.mark.parametrize(
    ("program", "goal", "expected"),
    [
        (WEATHER, "wet", 0.72),
        (WEATHER, "rain, wet", 0.3),
        (WEATHER, r"\+ slip", 0.64),
        (WEATHER, r"not((wet, \+ rain))", 0.58),
        (WEATHER, "( rain -> leak ; true )", 0.88),
        (WEATHER, "forall(member(_G, [rain, leak]), _G)", 0.18),
        (WEATHER, "maplist(call, [rain, slip])", 0.15),
        (WEATHER, "findall(_G, (member(_G, [rain, leak]), _G), [_])", 0.54),
        (WEATHER, "true", 1),
        (WEATHER, "fail", 0),
        (RING, "reach(a, c)", 0.625),
        (RING, "reach(a, a)", 0.75),
        ("0.5::a. 0.5::a.", "a", 0.75),
        ("0.5::a. a.", "a", 1),
        ("0.2::a; 0.3::b.", "a, b", 0),
        ("0.2::a; 0.3::b.", r"\+ a, \+ b", 0.5),
        ("1/3::a; 1/3::b; 1/3::c <- true.", "a ; c", 2 / 3),
        ("0.5::hit :- shot(_). shot(1). shot(2).", "hit", 0.75),
        ("0.5::hit(_).", "hit(1), hit(1), hit(2)", 0.25),
        ("wear(r1, 0.4). 1 - P::holds(R) :- wear(R, P).", "holds(r1)", 0.6),
        ("P::flip(P).", "flip(0.25)", 0.25),
        ("0.5::up(_). run(0) :- !. run(N) :- up(N), M is N - 1, run(M).", "run(3)", 0.125),
        ("0.5::up(_). up(2). go(N) :- \\+ up(N), M is N + 1, go(M). go(1).", "go(0)", 0.5),
        ("0.5::a. first(X) :- ( member(X, [1, 2]), ! ; X = 3 ).", "a, first(_X), _X > 1", 0),
        ("0.5::a. 0.1::b :- prob(a, P), P > 0.4.", "a, b", 0.05),
        (WEATHER, "wet, not rain", 0.42),
        ("0.5::p(_, _, _, _).", "call(p, 1, 2, 3, 4)", 0.5),
        (WEATHER + "dry :- not wet.", "dry", 0.28),
        (WEATHER + "0.5::\\+wet :- leak.", "wet", 0.42),
        (WEATHER + "\\+ wet :- rain. wet.", "wet", 0.7),
        ("up(1). up(2). 0.2::not up(1).", "up(1), up(2)", 0.8),
        ("0.5::a. 0.2::b; 0.4:: \\+ a.", "a", 0.3),
        (WEATHER + "evidence(rain). P::b :- subquery(wet, P).", "b", 0.72),
        (WEATHER + "P::b :- subquery(slip, P, [rain, \\+ leak]).", "b", 0.5),
        ("0.5::a. b :- a, writenl(hello).", "b", 0.5),
        ("0.5::a. b :- a, \\+ told_later.", "b", 0.5),
        ("0.5::edge(1, 2, 3). 0.5::score(a, b). prob(x, y).", "edge(1, 2, 3), score(a, b)", 0.25),
    ],
)
def test_the_probability_of_a_goal(told, program, goal, expected):
    assert chance(told(program), goal) == pytest.approx(expected)


def test_answers_go_likeliest_first_and_unnamed_variables_are_any(told):
    kb = told("0.2::at(r1, dock). 0.5::at(r1, bay). 0.9::at(r2, bay).")
    assert kb.prob("at(R, _)") == [{"R": "r2", "probability": 0.9}, {"R": "r1", "probability": 0.6}]
    assert kb.prob("at(R, P)", R="r1", limit=1) == [{"P": "bay", "probability": 0.5}]
    assert kb.prob("at(R, lift)") == []
    assert kb.why("prob(at(r2, bay), P)")[0].answer == {"P": 0.9}
    assert kb.query("prob(_W^at(R, _W), P)") == [{"R": "r2", "P": 0.9}, {"R": "r1", "P": 0.6}]


def test_evidence_and_what_is_given_both_count(told):
    kb = told(WEATHER + "query(rain). query(G) :- member(G, [leak]).")
    assert chance(kb, "rain", "slip") == pytest.approx(0.3 / 0.72)
    kb.tell("evidence(leak, false).")
    assert chance(kb, "rain", "slip") == 1
    assert kb.prob() == [{"query": "rain", "probability": 0.3}, {"query": "leak", "probability": 0}]
    assert kb.query("prob(slip, rain, P)") == [{"P": 0.5}]
    kb.forget("evidence(leak, false).")
    assert chance(kb, "leak") == 0.6


def test_what_is_given_follows_each_answer(told):
    kb = told("0.5::ok(a). 0.2::ok(b). 0.5::seen(a). seen(X) :- ok(X).")
    assert [a["probability"] for a in kb.prob("ok(X)", "seen(X)")] == pytest.approx([1, 2 / 3])


def test_evidence_too_unlikely_for_a_float_is_no_contradiction(told):
    kb = told("0.5::a. 0.001::b(_). evidence(b(N)) :- between(1, 200, N).")
    assert chance(kb, "a") == 0.5


def test_a_selection_is_one_draw_for_each_name(told):
    kb = told("""
        pick(Id, X) :- select_uniform(Id, [a, b, c, d], X, _).
        pair(X, Y) :- select_weighted(1, [(2, a), (1, b), (1, c)], X, Rest),
                      select_weighted(2, [1, 3], Rest, Y, _).
    """)
    assert chance(kb, "pick(1, c), pick(1, c)") == pytest.approx(1 / 4)
    assert chance(kb, "pick(1, c), pick(2, d)") == pytest.approx(1 / 16)
    assert chance(kb, "pick(1, c), pick(1, d)") == 0
    assert chance(kb, "pair(b, c)") == pytest.approx(1 / 4 * 3 / 4)


def test_a_syntax_error_in_a_probabilistic_clause_has_its_line(told):
    with pytest.raises(InputError, match=r"rules\.pl:2: syntax error"):
        told("0.5::a.\n0.5::b :- a a.")


def test_the_likeliest_world(told):
    kb = told(WEATHER + "0.3::red; 0.3::green; 0.4::blue.")
    assert kb.likeliest("slip") == ([Term("\\+", ("rain",)), "leak", "slip"], pytest.approx(0.21))
    assert kb.likeliest("red ; green ; blue") == (["blue"], 0.4)
    assert kb.query("likeliest(rain, Facts, P)") == [{"Facts": ["rain"], "P": 0.3}]


def test_why_gives_the_facts_that_matter_most(told):
    [answer] = told(WEATHER + "0.1::a; 0.2::b.").prob(r"wet, (a ; \+ a)", why=True)
    assert list(map(str, answer["why"])) == [
        "0.6::leak  % 1 if true, 0.3 if not, rules.pl:2",
        "0.3::rain  % 1 if true, 0.6 if not, rules.pl:1",
    ]


@pytest.mark.parametrize(
    ("program", "goal", "message"),
    [
        (
            "0.5::a.\nb :- a, \\+ c.\nc :- b.",
            "b",
            r"rules.pl:2: `b :- a, \\\+ c`: c depends on its",
        ),
        (WEATHER + "evidence(rain).\nevidence(wet, false).", "leak", "rules.pl:7: .* contradicts"),
        ("0.0::a.\nevidence(a).", "a", r"rules.pl:2: `evidence\(a\)` cannot be true"),
        ("0.5::a. evidence(a, yes).", "a", "true or false"),
        ("P::a(P).", "a(2)", "rules.pl:1: .* between 0 and 1, and 2.0 does not"),
        ("P::a(P).", "a(high)", "and high does not"),
        ("0.5::a(_).", "a(X)", "still have variables"),
        ("0.5::a. b :- a, !.", "b", "a is uncertain, so it cannot come before a cut"),
        ("0.5::a.", "once(a)", "a is uncertain"),
        ("0.5::a(1).", "( a(X) -> true ; X = 2 )", "can have no variables"),
        ("0.5::a. query(G) :- G = shell(ls).", None, "not allowed in the sandbox"),
        ("0.5::a.", None, "no goal"),
        ("0.5::a.\nquery(b).", None, r"rules.pl:2: `query\(b\)`: unknown predicate b/0"),
        ("0.5::a.\nevidence(b, false).", "a", "rules.pl:2: .* unknown predicate b/0"),
        ("a :- select_weighted(1, [1], [x, y], x, _).", "a", "rules.pl:1: .* each have a weight"),
        ("a :- select_weighted(1, [1-x], x, _).", "a", "rules.pl:1: .* each have a weight"),
        ("0.5::a. b :- a, debugprint(a).", "b", "does not have ProbLog's debugprint/1"),
        ("0.5::a. b :- findall(X, possible(X), []).", "b", "ProbLog's possible/1"),
        ("0.5::a.", "subquery(a, _, [shell(ls)])", "not allowed in the sandbox"),
        ("0.5::a.", "a(", "syntax error"),
    ],
)
def test_a_goal_that_has_no_probability_says_why(told, program, goal, message):
    with pytest.raises(QueryError, match=message):
        told(program).prob(goal)


def test_what_is_given_must_be_possible(told):
    kb = told(WEATHER)
    for ask in (lambda given: kb.prob("rain", given), kb.likeliest):
        with pytest.raises(QueryError, match="what is given cannot be true"):
            ask(r"rain, \+ wet")
    with pytest.raises(QueryError, match=r"attempt\(R, P, \[place=ramp\]\)"):
        kb.prob("rain", "place=ramp")


@pytest.mark.parametrize(
    ("clause", "message"),
    [("1.5::a.", "between 0 and 1"), ("0.6::a; 0.6::b.", "add up to 1.2"), ("0.5::a; b.", "each")],
)
def test_a_wrong_clause_is_refused_with_its_line(told, clause, message):
    with pytest.raises(InputError, match=f"rules.pl:2: .*{message}"):
        told(f"fine.\n{clause}")


@pytest.mark.parametrize("goal", ["wet", r"\+ wet", "catch(wet, _, true)", "why(wet, _)"])
def test_an_ordinary_query_cannot_pass_an_uncertain_fact(told, goal):
    with pytest.raises(QueryError, match=r"rain is uncertain.*prob"):
        told(WEATHER).query(goal)


def test_a_kb_with_its_own_operators_keeps_their_meaning(told):
    kb = told(":- op(200, xfy, ::). :- op(1200, xfx, <-).\nrobot::arm.\nwet <- rain.")
    assert kb.query("A::B, (C <- _)") == [{"A": "robot", "B": "arm", "C": "wet"}]


def test_not_is_an_operator_only_for_reading(told):
    kb = told("a. b :- not c, not(c). c :- not a.")
    assert kb.query("b, not c, term_to_atom(not(a), A)") == [{"A": "not(a)"}]


def test_a_negated_head_binds_facts_that_are_told_later_and_ordinary_queries(told):
    kb = told("\\+ flies(X) :- penguin(X). penguin(sam). flies(tweety).")
    kb.tell("flies(sam). flies(polly).")
    assert kb.query("flies(X)") == [{"X": "tweety"}, {"X": "polly"}]
    assert len(kb.why("flies(X)")) == 2


def test_a_long_body_is_not_multiplied_out(told):
    steps = ", ".join(f"works(R{n}, {n}), rests(R{n}, {n})" for n in range(20))
    kb = told(f"0.5::works(R, _) :- between(1, 3, R). 0.8::rests(_, _). mission :- {steps}.")
    assert chance(kb, "mission") == pytest.approx((1 - 0.6**3) ** 20)


@pytest.mark.parametrize(
    "body",
    [
        "a(_), b(_), c(_)",
        "(a(_) ; fail), b(_), c(_)",
        "crew(_, _, _). crew(A, B, C) :- a(A), b(B), c(C)",
        "all([a, b, c], _). all([], []). all([S|Ss], [R|Rs]) :- call(S, R), all(Ss, Rs)",
    ],
)
def test_steps_that_any_of_many_may_do_are_not_multiplied_out(told, body):
    steps = "".join(f"0.002::{step}(R) :- between(1, 500, R).\n" for step in "abc")
    kb = told(f"{steps} mission :- {body}.")
    assert chance(kb, "mission") == pytest.approx((1 - 0.998**500) ** 3)


def test_a_robot_is_forgotten_once_it_has_been_compared(told, monkeypatch):
    sizes, ranked = [], inference.ranked

    def measured(world, grounding, *rest, **options):
        sizes.append(len(grounding))
        return ranked(world, grounding, *rest, **options)

    monkeypatch.setattr(inference, "ranked", measured)
    steps = "0.01::a(R) :- r(R). 0.9::b(R) :- r(R). 0.9::c(R) :- r(R). r(R) :- between(1, 30, R)."
    kb = told(steps + r" go :- a(A), b(B), B \== A, c(C), C \== B.")
    assert chance(kb, "go") == pytest.approx(1 - 0.99**30)
    assert sizes[0] < 4 * 30**2


def test_a_goal_that_is_too_hard_stops_at_a_limit(told, monkeypatch):
    kb = told(HARD)
    for ask, goal in [(kb.prob, "triangle"), (kb.query, "prob(triangle, _)")]:
        with pytest.raises(TimeLimitError):
            ask(goal, seconds=0.3)
    # Python drops an interrupt that lands in a finaliser, so a second one stands by.
    presses = [threading.Timer(wait, os.kill, [os.getpid(), signal.SIGINT]) for wait in (0.3, 3)]
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            for press in presses:
                press.start()
            kb.prob("triangle", seconds=None)
    finally:
        presses[1].cancel()
    monkeypatch.setattr(compilation, "MAX_NODES", 2**17)
    with pytest.raises(LimitError, match="too hard"):
        kb.prob("triangle", seconds=None)
    assert chance(kb, "link(1, 2)") == 0.5


def test_the_command_line_and_the_toplevel(tmp_path):
    path = str(tmp_path / "team.db")
    with KnowledgeBase(path) as kb:
        kb.tell(f":- dynamic wet/0. {WEATHER}")

    def run(command, *args, **options):
        return CliRunner().invoke(main, [command, path, *args], **options).output

    assert json.loads(run("prob", "wet", "--json")) == [{"probability": 0.72}]
    assert run("prob", "slip", "--given", "rain").split() == ["probability", "0.5"]
    assert run("prob", "wet", "--likeliest") == "\\+ rain\nleak\n% probability 0.42\n"
    assert run("repl", input="prob(wet, P).\n") == "P = 0.72.\n\n"
    assert "0.6::leak  % 1 if true" in run("repl", input=":prob wet --why\n")
    assert run("repl", input=":prob rain ; leak --given \\+ rain.\n").split()[1] == "0.6"
