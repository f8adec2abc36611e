import random
from collections import Counter

import pytest

from crewlog import CrewlogError, InputError, KnowledgeBase

FAILED = "Robot r1 failed lifting box b1"


def test_a_told_report_is_in_logic_counts_and_scores_at_once(kb, write, counts):
    kb.learn(write("a.txt", "Robot r1 lifted box b1", "Robot r2 moved to area a1"))
    assert kb.fiber("process", None, "lifting")[0][0] == "r1"
    for _ in range(3):
        told = kb.tell("Robot newcomer completed lifting box b2")
    assert "succ_process(newcomer, lifting)." in told.facts
    assert counts(kb)["newcomer lifting"] == 3
    assert kb.fiber("process", None, "lifting")[0][0] == "newcomer"
    assert kb.info().told_since_fit == 3
    with KnowledgeBase("team.db") as again:
        assert again.fiber("process", None, "lifting") == kb.fiber("process", None, "lifting")


def test_a_new_position_replaces_the_last_whatever_its_source(kb, write):
    kb.learn(write("state.pl", "at(r1, base).", "at(r2, base)."))
    kb.tell("at('R1', hall)")
    kb.tell("at(r1, roof)")
    assert sorted(a["P"] for a in kb.query("at(_, P)")) == ["base", "roof"]


def test_state_is_told_once_and_forgotten_in_any_spelling(kb):
    kb.tell(FAILED)
    kb.tell("cannot(r1, lifting)")
    kb.tell("cannot('R1', lift).")
    assert kb.query("cannot(R, P)") == [{"R": "r1", "P": "lifting"}]
    assert not kb.forget("cannot('R1', lifted)").refitted
    assert kb.query("cannot(R, P)") == []


def test_only_known_names_are_the_same_in_another_case(kb):
    kb.tell(FAILED)
    kb.tell("grade(r1, a). grade('R1', a). grade(r1, 'A').")
    assert kb.query("grade(r1, G)") == [{"G": "a"}, {"G": "A"}]
    kb.forget("grade('R1', 'A')")
    assert kb.query("grade(r1, G)") == [{"G": "a"}]


def test_an_underscore_forgets_state_with_any_constant(kb):
    kb.tell(FAILED)
    kb.tell("at(r1, hall). at(r2, hall). busy(r1). busy(r2). cannot(_, flying).")
    assert [kb.forget(what).count for what in ("at('R1', _)", "busy(_)")] == [1, 2]
    assert kb.query("at(R, _) ; busy(R)") == [{"R": "r2"}]
    kb.tell("cannot(r2, flying)")
    kb.forget("cannot(_, flying)")  # Where that is itself a clause, it alone goes.
    assert kb.query("cannot(R, flying)") == [{"R": "r2"}]
    with pytest.raises(InputError, match="name each argument of process"):
        kb.forget("process(r1, _)")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("bussy(r1)", "busy/1"),
        ("speed(r1, 1,5)", "speed/2"),
        ("proces(r1, lifting)", "process/2"),
        ("cannott(R, flying) :- busy(R)", "cannot/2"),
    ],
)
def test_a_misspelled_built_in_gets_a_note(kb, text, meant):
    [note] = kb.tell(text).notes
    assert note.endswith(f"did you mean {meant}?")


def test_a_predicate_that_a_rule_uses_is_no_slip(kb):
    assert kb.tell("place(r1, 3). busy(R) :- place(R, _).").notes == []


def test_a_rule_can_be_told_and_forgotten(kb):
    kb.tell(FAILED)
    kb.tell("cannot(R, P) :- fail_process(R, P)")
    assert kb.query("cannot(R, lifting)") == [{"R": "r1"}]
    kb.forget("cannot(R,P):-fail_process(R,P).")
    assert kb.query("cannot(R, lifting)") == []


@pytest.mark.parametrize(
    "text", ["", "Lovely weather", f"{FAILED}\n{FAILED}", "busy(", "process(r1)", ":- halt"]
)
def test_what_cannot_be_told_changes_nothing(kb, text):
    with pytest.raises(CrewlogError):
        kb.tell(text)
    assert kb.is_empty()


@pytest.mark.parametrize("fact", ["free_at(r1, '14:30')", "battery(r1, '15%')"])
def test_state_that_dispatch_cannot_use_is_refused(kb, write, fact):
    with pytest.raises(InputError, match="/2 of r1"):
        kb.tell(fact)
    with pytest.raises(InputError, match=r"state\.pl:2: .*/2 of r1"):
        kb.learn(write("state.pl", "busy(r1).", f"{fact}."))


def test_forgetting_a_statement_undoes_one_telling(kb, counts):
    for text in (FAILED, FAILED, "Robot r1 completed lifting box b1"):
        kb.tell(text)
    kb.forget(FAILED)
    assert counts(kb, "fail_process") == counts(kb, "succ_process") == {"r1 lifting": 1}
    assert counts(kb, "target", 3) == {"r1 lifting b1": 2}


def test_a_forgotten_fact_stays_forgotten_when_its_log_grows(kb, write, counts):
    rows = ["robot,process,outcome", "r1,lift,failed", "r1,lift,ok", "r2,lift,failed"]
    kb.learn(write("log.csv", *rows))
    assert kb.forget("fail_process('R1', lifting)").count == 1
    kb.learn(write("log.csv", *rows, "r1,lift,failed"))
    assert counts(kb) == {"r1 lift": 2, "r2 lift": 1}


def test_a_forgotten_file_leaves_no_name_behind(kb, write):
    kb.learn(write("a.txt", FAILED), write("old/b.txt", "Robot secret7 docked"))
    kb.forget("b.txt")
    assert kb.query("sort_of(R, robot)") == [{"R": "r1"}]
    assert b"secret7" not in kb.path.read_bytes()


def test_equal_goes_both_ways_in_and_out(kb, counts):
    kb.tell("equal(r1, lifting, r2, holding)")
    assert set(counts(kb, "equal", 4)) == {"r1 lifting r2 holding", "r2 holding r1 lifting"}
    kb.forget("equal(r2, holding, r1, lifting)")
    assert counts(kb, "equal", 4) == {}


def test_all_that_was_told_can_go_at_once(kb, write, counts):
    kb.tell(FAILED)
    kb.learn(write("a.txt", "Robot r2 docked"))
    kb.tell(FAILED)
    kb.tell("busy(r2)")
    kb.forget("told")
    assert counts(kb) == {"r2 docking": 1}
    assert kb.query("busy(R)") == []


@pytest.mark.parametrize("what", ["b.txt", "busy(r1)", "process(r9, lifting)", "Robot r1 docked"])
def test_forgetting_what_is_not_there_is_an_error(kb, write, what):
    kb.learn(write("a.txt", FAILED))
    with pytest.raises(InputError):
        kb.forget(what)


def test_an_ambiguous_file_name_is_not_guessed(kb, write):
    kb.learn(write("mon/a.txt", FAILED), write("tue/a.txt", "Robot r2 docked"))
    with pytest.raises(InputError, match=r"mon/a\.txt, tue/a\.txt"):
        kb.forget("a.txt")


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_through_two_handles_matches_a_counter(kb, counts, seed):
    rng, expected = random.Random(seed), Counter()
    with KnowledgeBase("team.db") as other:
        for _ in range(40):
            writer, robot = rng.choice([kb, other]), f"r{rng.randrange(4)}"
            match rng.choice(["tell"] * 4 + ["undo", "drop", "refit"]):
                case "tell":
                    writer.tell(f"Robot {robot} docked")
                    expected[f"{robot} docking"] += 1
                case "undo" if expected[f"{robot} docking"]:
                    writer.forget(f"Robot {robot} docked")
                    expected[f"{robot} docking"] -= 1
                case "drop" if expected[f"{robot} docking"]:
                    writer.forget(f"process({robot}, docking)")
                    del expected[f"{robot} docking"]
                case "refit":
                    writer.learn()
            assert counts(rng.choice([kb, other])) == +expected


def state(kb, goal):
    """The values of X in some state, in which the clauses and the history must agree."""
    now, lately = (
        sorted(str(answer["X"]) for answer in kb.query(asked))
        for asked in (goal, f"held_at({goal}, 3.0e10)")
    )
    assert now == lately
    return now


def test_state_heeds_names_that_are_declared_the_same_or_distinct(kb):
    kb.tell("@distinct r1, R1")
    kb.tell("@distinct paint, painting")
    kb.record_all({"robot": robot, "process": "paint"} for robot in ("r1", "R1", "ugv1"))
    kb.tell("at(r1, a). at('R1', b). cannot(r1, paint). cannot(r1, painting).")
    assert state(kb, "at(X, _)") == ["R1", "r1"]
    assert state(kb, "cannot(r1, X)") == ["paint", "painting"]
    kb.tell("at(ugv1, dock). at(rover, yard). busy(rover).")
    kb.tell("@same ugv1, rover")
    assert state(kb, "at(rover, X)") == state(kb, "at(ugv1, X)") == ["yard"]
    kb.forget("busy(ugv1)")
    assert state(kb, "busy(X)") == []


def test_any_term_is_a_value_of_state_even_before_it_is_declared(kb):
    kb.tell("mode(r1, idle). mode(r1, slow).")
    kb.tell(":- state(mode/2).")
    assert state(kb, "mode(r1, X)") == ["slow"]
    for value in ("a-b", "{a}", "f(x, y)", "[1, 2]", "3"):
        kb.tell(f"mode(r1, {value})")
        assert len(state(kb, "mode(r1, X)")) == 1


@pytest.mark.parametrize("forgotten", ["told", "state.pl"])
def test_the_history_ends_in_the_state_that_holds(kb, write, forgotten):
    kb.tell("at(r1, a). busy(r1).")
    kb.learn(write("state.pl", "at(r1, b). at(r2, b)."))
    kb.tell("at(r2, c)")
    kb.forget("busy(r1)", time="2020-01-01")
    assert state(kb, "busy(X)") == []
    kb.forget(forgotten)
    assert state(kb, "at(_, X)") == ["b" if forgotten == "told" else "c"]
