"""What a KB defines for itself keeps its meaning when crewlog gains a predicate of that name."""

import pytest

from crewlog import InputError, QueryError
from crewlog.kb.query import program
from crewlog.kb.query.spelling import CORE_STATE
from crewlog.prolog.clauses import read_program
from crewlog.prolog.terms import fact_text


def names_of(kb, kinds):
    """Every predicate of crewlog's that a KB may define."""
    with kb._session.reading() as world:
        known = kb._logic.mirror(world).program.predicates
    return [
        (name, arity)
        for (name, arity), (kind, *_) in known.items()
        if kind in kinds and arity and name[0] != "$" and (name, arity) not in CORE_STATE
    ]


@pytest.mark.parametrize("declared", [False, True])
def test_a_kb_may_define_any_predicate(kb, declared):
    def answers():
        return str(kb.who("grasping")), kb.count("process", "ugv1", "grasping"), kb.prob("true")

    before = answers()
    names = names_of(kb, ["library", "state"] if declared else ["library"])
    names = list(dict(names).items()) if declared else names
    assert ("known_constant", 2) in names
    facts = [fact_text(name, ["mine"] * arity) for name, arity in names]
    relations = [f":- relation({fact.replace('mine', 'thing')[:-1]})." for fact in facts]
    kb.tell("\n".join(relations * declared + facts))
    for name, arity in names:
        variables = [f"X{n}" for n in range(arity)]
        assert kb.query(f"{name}({', '.join(variables)})") == [dict.fromkeys(variables, "mine")]
    assert answers() == before
    assert kb.why("score(mine, mine), best(mine, mine)")


def test_facts_of_newer_state_are_taken_whatever_their_sorts(kb):
    for name, arity in names_of(kb, ["state"]):
        fact = fact_text(name, ["grasping", *[7] * (arity - 1)])
        kb.tell(fact)
        assert kb.query(fact) == [{}]
    assert kb.who("grasping")


def test_declared_state_is_defined_and_its_facts_need_no_new_program(kb, values, monkeypatch):
    kb.tell(":- state(battery/2). low(R) :- battery(R, Charge), Charge < 20.")
    assert values("low(R)") == []
    monkeypatch.delattr(program.LoadedProgram, "load")
    kb.tell("battery(ugv1, 10).")
    assert values("low(R)") == ["UGV1"]
    kb.forget("battery(ugv1, 10).")
    assert values("low(R)") == []


def test_state_is_read_as_one_directive_for_each_predicate():
    read = read_program(":- state([battery/2, 'Mode' / 1]).")
    assert read.state == [("battery", 2), ("Mode", 1)]
    assert [text for text, _ in read.rules] == [":- state(battery/2).", ":- state('Mode'/1)."]
    with pytest.raises(InputError, match="name and arity"):
        read_program(":- state(battery).")


@pytest.mark.parametrize(
    ("program", "goal"),
    [
        (":- mode(half(+, -)). half(X, Y) :- $(Y is X / 2).", "half(4, 2)"),
        ("rule(1, hot, stop). forall(x, y).", "rule(1, hot, stop), forall(x, y)"),
        ("place(left). side(X) :- place(X).", "side(left)"),
        ("safe :- catch(nosuch(1), _, true).", "safe, catch(nosuch(2), error(_, _), true)"),
    ],
)
def test_programs_run_as_in_swipl(kb, program, goal):
    kb.tell(program)
    assert kb.query(goal) == [{}]


def test_a_rule_that_asks_what_it_decides_is_named(kb):
    kb.tell(r"cannot(R, moving) :- \+ eligible(R, moving).")
    assert kb.who("grasping")
    with pytest.raises(QueryError, match=r"`cannot\(R, moving\) :- .* what it is to decide"):
        kb.who("moving")
