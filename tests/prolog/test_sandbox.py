from contextlib import suppress

import pytest

from crewlog import CrewlogError, InputError, KnowledgeBase, LimitError, QueryError, TimeLimitError


@pytest.mark.parametrize(
    "goal",
    [
        "halt",
        "halt(1)",
        "abort",
        "sleep(1)",
        "open(FILE, write, _)",
        "consult(FILE)",
        "assertz(busy(ugv2))",
        "retractall(process(_, _))",
        "maplist(retract, [process(_, _)])",
        "format('~@', [retractall(process(_, _))])",
        "best(_, open(FILE, write, _))",
        "why(open(FILE, write, _), _)",
        "catch(true, _, open(FILE, write, _))",
        "setof(X, Y^open(FILE, write, X-Y), _)",
        "include([X]>>open(X, write, _), [FILE], _)",
        "aggregate_all(count, open(FILE, write, _), _)",
        "call(open, FILE, write, _)",
        "user:call(anything)",
        "crewlog_bridge:python(tick, _)",
        "nb_getval(crewlog_kb, _)",
        "set_prolog_flag(double_quotes, codes)",
        "(fail | open(FILE, write, _))",
    ],
)
def test_an_unsafe_goal_is_refused_and_so_is_a_rules_call_once_it_is_reached(kb, tmp_path, goal):
    goal = goal.replace("FILE", f"'{tmp_path / 'made'}'")
    with pytest.raises(QueryError, match=r"sandbox|module"):
        kb.query(goal)
    [note] = kb.tell(f"p(1). p(2) :- {goal}.").notes
    assert "a goal that gets here will stop" in note
    assert kb.query("p(1)") == [{}]
    if not goal.startswith("catch"):
        with pytest.raises(QueryError, match=r"sandbox|module"):
            kb.query("catch(p(2), _, true)")
    assert not (tmp_path / "made").exists()
    assert len(kb.query("process(R, P)")) == 6


@pytest.mark.parametrize(
    "call",
    [
        "G",
        "call(G)",
        "maplist(call, [G])",
        f"call({'call, ' * 8}G)",
        f"maplist(call(call{', call' * 7}), [G])",
        f"prob(call({'call, ' * 11}G), _)",
        "'|'(fail, G)",
        "prob(_^G, _)",
        "setof(x, G, _)",
        "why(G, _)",
        "phrase({G}, _)",
        "_H = ([]>>G), _H",
        "apply(call, [G])",
        "format('~w~@', [a, G])",
        "with_output_to(atom(_), G)",
        "freeze(_X, G), _X = 1",
        "_M = lists, _M:G",
    ],
)
def test_a_goal_in_a_variable_is_checked_when_it_is_called(kb, tmp_path, call):
    kb.tell(f"run(G) :- {call}.")
    assert kb.query("run(true)")
    for unsafe in (f"open('{tmp_path / 'made'}', write, _)", "system:assertz(busy(ugv2))"):
        with pytest.raises(QueryError, match="not allowed in the sandbox"):
            kb.query(f"run({unsafe})")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "program",
    [
        "p :- _^OPEN.",
        ":- relation(maplist(robot, robot)). p :- maplist(call, [OPEN]).",
        ":- state(maplist/2). p :- maplist(call, [OPEN]).",
        ":- dynamic(maplist/2). p :- maplist(call, [OPEN]).",
    ],
)
def test_prob_calls_nothing_that_the_sandbox_took_for_data(kb, tmp_path, program):
    with suppress(CrewlogError):
        kb.tell(program.replace("OPEN", f"open('{tmp_path / 'made'}', write, _)"))
        kb.prob("p")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "goal",
    [
        "X is 7**(10**9)",
        "_E = 7^(10^9), X is _E + 1",
        "_G = (1 << (1 << 31) > 0), _G",
        "squares(7)",
        "format(atom(_), '~*c', [2000000000, 0'x])",
        "tab(10**10)",
    ],
)
def test_no_one_operation_outlasts_the_time_limit(kb, goal):
    kb.tell("squares(N) :- M is N * N, squares(M).")
    with pytest.raises(LimitError):
        kb.query(goal)


def test_a_rule_cannot_use_the_compilers_own_instructions(kb):
    assert "will stop" in kb.tell("run(_Goal, _Ball, _Recovery) :- '$catch'.").notes[0]
    with pytest.raises(QueryError, match="not allowed in the sandbox"):
        kb.query("run(true, _, _)")


def test_atoms_cannot_fill_the_hosts_memory(kb):
    kb.tell("grow(A) :- atom_concat(A, A, B), grow(B), atom(A).")
    with pytest.raises(LimitError, match="512 MB of atoms"):
        kb.query("grow(x)", seconds=None)
    assert kb.query("between(1, 2000000, N), N = 2000000") == [{"N": 2000000}]


@pytest.mark.parametrize(
    "directive", ["initialization(main)", "use_module(library(process))", "table(p(lattice(q/3)))"]
)
def test_directives_that_could_run_code_are_refused(kb, directive):
    with pytest.raises(InputError, match=r"sandbox|Name/Arity"):
        kb.tell(f":- {directive}.")


def test_everyday_goals_and_the_oracle_are_allowed(kb, values, capfd):
    kb.tell(":- use_module(library(lists)). greeting --> [hello], [_].")
    assert values("order_by([desc(N)], aggregate(count, _P^process(_, _P), N))")[0] > 0
    assert values("aggregate_all(max(_N), count(process(_, _), _N), Most)") == [2]
    assert values("phrase(greeting, [Word, you]), write(Word), nl") == ["hello"]
    assert capfd.readouterr() == ("", "hello\n")


def test_only_the_caller_can_lift_the_sandbox(path, tmp_path):
    made = tmp_path / "made"
    with KnowledgeBase(path, sandbox=False) as kb:
        kb.tell(f"busy(_) :- open('{made}', write, S), close(S).")
        with pytest.raises(QueryError, match="would end the host"):
            kb.query("halt")
        with (
            KnowledgeBase(path) as guarded,
            pytest.raises(QueryError, match=r"told: `busy.*open/3"),
        ):
            guarded.query("busy(ugv2)")
        assert not made.exists()
        assert kb.query("busy(ugv2)") == [{}]
        assert made.exists()


def test_kbs_do_not_see_each_other(kb):
    kb.tell(":- relation(carried(robot, payload)). carried(ugv1, crate).")
    kb.tell("secret(1). busy(ugv2).")
    [answer] = kb.query("strip_module(x, Module, _)")
    with KnowledgeBase() as other:
        assert other.query("process(R, P) ; busy(R) ; eligible(R, P)") == []
        for goal in ("secret(X)", "carried(R, P)"):
            with pytest.raises(QueryError, match="unknown predicate"):
                other.query(goal)
        for goal in ("secret(X)", "call(secret(X))", "retractall(secret(_))", "clause(busy(X), _)"):
            with pytest.raises(QueryError, match=r"sandbox|module"):
                other.query(f"{answer['Module']}:{goal}")
    assert kb.query("secret(X)") == [{"X": 1}]


@pytest.mark.parametrize("goal", ["repeat, fail", "loop", "catch(loop, _, true)", "retry"])
def test_an_endless_goal_is_stopped(kb, goal):
    kb.tell("loop :- loop. retry :- catch((repeat, fail), _, retry).")
    with pytest.raises(TimeLimitError, match=r"after 0\.01 s"):
        kb.query(goal, seconds=0.01)
    with pytest.raises(TimeLimitError):
        next(kb.solutions(goal, seconds=0.01))
    assert kb.query("process(uav1, P)") == [{"P": "flying"}]


def test_endless_recursion_meets_the_stack_limit(kb):
    kb.tell("deep(N) :- length(L, 10000), deep(L), N = L.")
    with pytest.raises(LimitError, match="512 MB of stack"):
        kb.query("deep(_)", seconds=None)
    assert kb.query("numlist(1, 1000000, _L), length(_L, N)") == [{"N": 1000000}]


def test_a_sleep_outside_the_sandbox_is_stopped_too():
    with KnowledgeBase(sandbox=False) as kb:
        assert kb.query("sleep(0.06)") == [{}]
        with pytest.raises(TimeLimitError):
            kb.query("sleep(3600)", seconds=0.01)


def test_a_deep_term_is_never_written_or_read(host):
    refusals = host(
        """
        kb = KnowledgeBase()
        kb.tell("nest(0, x) :- !. nest(N, f(T)) :- M is N - 1, nest(M, T).")
        deep, brackets = "nest(200000, T)", "format(atom(A), '~*c', [200000, 0'[])"
        for goal in (
            f"{deep}, term_to_atom(T, _)",
            f"{deep}, term_string(T, _)",
            f"{deep}, maplist(writeln, [T])",
            f"{deep}, format(atom(_), '~q', [T])",
            f"{deep}, format(atom(_), '~@', [write(T)])",
            f"{deep}, G = print, call(G, T)",
            f"{deep}, with_output_to(atom(_), write_term(T, []))",
            f"{deep}, assertion(T == x)",
            f"{brackets}, term_to_atom(_, A)",
        ):
            try:
                kb.query(goal)
            except LimitError as error:
                print(error)
        print(kb.query("term_to_atom(X, 'f(a)'), format(atom(A), '~w~@', [X, nest(0, _)])")[0]["A"])
        """
    )
    assert refusals == ["a term is cyclic or nested more than 256 deep"] * 9 + ["f(a)"]
