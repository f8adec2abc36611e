import gzip
import io
import random
from pathlib import Path

import pytest

from crewlog import CrewlogError, InputError, KnowledgeBase

HEADER = "case,robot,process,time,outcome"
ROWS = ["1,UGV1,move,1,ok", "1,uav1,map,2,failed", "2,ugv1,move,3,ok", "1,ugv2,lift,4,ok"]
MOVED, LIFTED = "Robot r1 moved to area a1", "Robot r2 lifted box b1"


def statuses(learned):
    return [(source.status, source.records) for source in learned.sources]


def test_sources_meet_in_one_name_with_its_first_spelling(kb, write, counts):
    kb.learn(write("log.csv", HEADER, *ROWS))
    kb.learn(write("a.txt", "Robot ugv1 moved to area a1"))
    kb.tell("Robot Ugv1 completed moving to area a2")
    assert counts(kb) == {"UGV1 move": 4, "uav1 map": 1, "ugv2 lift": 1}
    kb.forget("log.csv")
    assert counts(kb) == {"UGV1 move": 2}


def test_the_same_content_again_changes_nothing(kb, write):
    kb.learn(write("log.csv", HEADER, *ROWS))
    stored = Path("team.db").read_bytes()
    assert statuses(kb.learn("log.csv", add=True)) == [("unchanged", 0)]
    assert Path("team.db").read_bytes() == stored
    learned = kb.learn(write("copy.csv", HEADER, *ROWS))
    assert statuses(learned) == [("unchanged", 0)]
    assert not learned.refitted


@pytest.mark.parametrize(
    ("name", "rows"),
    [("log.csv", ROWS), ("log.csv", sorted(ROWS)), ("rotated.csv", ROWS)],
    ids=["appended", "sorted", "rotated"],
)
def test_a_log_that_grew_adds_only_its_new_part(kb, write, counts, name, rows):
    kb.learn(write("log.csv", HEADER, *ROWS[:3]))
    assert statuses(kb.learn(write(name, HEADER, *rows))) == [("grew", 1)]
    assert counts(kb) == {"UGV1 move": 2, "uav1 map": 1, "ugv2 lift": 1}
    assert counts(kb, "handover", 4) == {"UGV1 move uav1 map": 1, "uav1 map ugv2 lift": 1}


def test_reports_that_only_begin_alike_are_two_sources(kb, write, counts):
    kb.learn(write("monday.txt", MOVED), write("tuesday.txt", MOVED, LIFTED))
    assert counts(kb) == {"r1 moving": 2, "r2 lifting": 1}


def test_other_content_under_a_known_name_needs_a_decision(kb, write, counts):
    kb.learn(write("today.txt", MOVED))
    with pytest.raises(InputError, match=r"today\.txt: .*--replace.*--add"):
        kb.learn(write("today.txt", LIFTED))
    kb.learn("today.txt", add=True)
    assert counts(kb) == {"r1 moving": 1, "r2 lifting": 1}
    kb.learn(write("today.txt", LIFTED, LIFTED))
    assert counts(kb) == {"r1 moving": 1, "r2 lifting": 2}
    kb.learn(write("today.txt", "Robot r3 docked"), replace=True)
    assert counts(kb) == {"r3 docking": 1}


def test_a_corrected_outcome_is_not_growth(kb, write):
    kb.learn(write("log.csv", HEADER, *ROWS[:2]))
    with pytest.raises(InputError, match="--replace"):
        kb.learn(write("log.csv", HEADER, ROWS[0], "1,uav1,map,2,ok", ROWS[2]))


def test_a_log_keeps_the_options_that_it_was_read_with(kb, write, counts):
    rows = ["robot,process,time,scrap", "r1,cut,1,0", "r1,cut,2,3"]
    kb.learn(write("log.csv", *rows))
    assert statuses(kb.learn("log.csv", failed_if="scrap")) == [("replaced", 2)]
    kb.learn(write("log.csv", *rows, "r1,cut,3,1"))
    assert counts(kb, "fail_process") == {"r1 cut": 2}


DATED = [f"r{n % 2},lift,2024-03-14 09:0{n},{'ok' if n else 'failed'}" for n in range(4)]


@pytest.mark.parametrize("options", [{}, {"add": True}])
def test_dated_events_count_once_however_their_files_hold_them(kb, write, counts, options):
    header = "robot,process,time,outcome"
    early, late = write("early.csv", header, *DATED[:2]), write("late.csv", header, DATED[2])
    whole = write("newest_first.csv", header, *DATED[::-1])
    Path("packed.csv.gz").write_bytes(gzip.compress(Path(whole).read_bytes()))
    learned = kb.learn(early, late, whole, **options)
    assert statuses(learned) == [("new", 2), ("new", 1), ("grew", 1)]
    again = kb.learn(early, late, whole, "packed.csv.gz", **options)
    assert statuses(again) == [("unchanged", 0)] * 4
    assert counts(kb) == {"r0 lift": 2, "r1 lift": 2}


@pytest.mark.parametrize("time", ["12.5", "2024-03-14"])
def test_runs_that_are_alike_with_no_date_and_time_both_count(kb, write, counts, time):
    kb.learn(
        *(write(f"{run}.csv", "case,robot,process,time", f"{run},r1,lift,{time}") for run in "ab")
    )
    assert counts(kb) == {"r1 lift": 2}


def test_a_lone_word_is_a_list_of_one(kb, write, counts):
    write("log.csv", "robot,process,outcome", "r1,cut,gut", "r1,cut,t", "r2,cut,gut")
    kb.learn("log.csv", success="gut", leave_out="robot=r2")
    assert counts(kb, "succ_process") == {"r1 cut": 1}
    assert counts(kb) == {"r1 cut": 2}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("a.txt", {"robot": "Unit"}, "say columns="),
        ("a.txt", {"format": "csv"}, "the format is one of"),
        (["a.txt"], {}, "give each file as an argument"),
    ],
)
def test_slips_in_calling_learn_are_named(kb, write, source, options, message):
    write("a.txt", MOVED)
    with pytest.raises(InputError, match=message):
        kb.learn(source, **options)


def test_rules_replace(kb, write):
    kb.learn(write("rules.pl", "light(ugv1)."))
    assert statuses(kb.learn(write("rules.pl", "light(ugv2)."))) == [("replaced", 1)]
    assert kb.query("light(R)") == [{"R": "ugv2"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("noise.txt", "What a day", r"noise\.txt:1: "),
        ("empty.txt", "", r"empty\.txt: "),
        ("empty.pl", "% To do", r"empty\.pl: there is no fact or rule"),
        ("log.csv", "a,b\n1,2", r"log\.csv.*robot"),
        ("rules.pl", "ok(1).\nbroken(", r"rules\.pl:2: "),
        ("rules.pl", "\n:- shell('true').", r"rules\.pl:2: "),
        ("facts.pl", "process(r1).", r"facts\.pl:1: process takes 2 arguments"),
        ("facts.pl", "\nprocess(moving, r1).", r"facts\.pl:2: argument 1 of process is a robot"),
        ("facts.pl", ":- relation(process(a, b)).", r"facts\.pl.*already declared"),
    ],
)
def test_a_failed_learn_leaves_the_kb_as_it_was(kb, write, counts, name, content, message):
    kb.learn(write("first.txt", MOVED))
    stored = Path("team.db").read_bytes()
    with pytest.raises(CrewlogError, match=message):
        kb.learn(write("good.txt", LIFTED), write(name, content))
    assert counts(kb) == {"r1 moving": 1}
    assert Path("team.db").read_bytes() == stored


def test_noise_is_counted_and_strict_refuses_it(kb, write):
    learned = kb.learn(write("a.txt", MOVED, "All quiet", LIFTED))
    assert [skip.line for skip in learned.sources[0].skipped] == [2]
    assert "a.txt:2: skipped" in str(learned)
    with pytest.raises(InputError, match=r"a\.txt:2"):
        kb.learn("a.txt", strict=True)


def test_where_only_failures_are_reported_the_rest_succeeded(kb, write, counts):
    assert "has no outcomes" in str(kb.learn(write("good_day.txt", LIFTED)))
    assert counts(kb, "succ_process") == {}
    learned = kb.learn(write("bad_day.txt", MOVED, "Robot r1 failed moving to area a2"))
    assert "only failures are reported" in str(learned)
    kb.tell("Robot r3 docked")
    assert counts(kb, "succ_process") == {"r1 moving": 1}


def test_an_outcome_owes_nothing_to_other_reports(kb, write, counts):
    kb.learn(write("a.txt", MOVED, LIFTED, "Robot r1 failed docking"))
    kb.tell("Robot r3 docked")
    for text in ("Robot r9 failed flying", "Robot r9 completed flying"):
        kb.tell(text)
        assert [e["outcome"] for e in kb.executions()][:4] == [
            *["succeeded"] * 2,
            "failed",
            "unknown",
        ]
    kb.forget("fail_process(r1, docking)")
    assert counts(kb, "succ_process") == {"r1 moving": 1, "r2 lifting": 1, "r9 flying": 1}


def test_facts_may_come_before_their_declaration(kb, write, counts):
    kb.learn(write("facts.pl", "carried(r1, box).", "carried(r1, box).", "carried(r1, 'Box')."))
    kb.learn(write("schema.pl", ":- relation(carried(robot, payload))."))
    kb.tell("carried('R1', box)")
    assert counts(kb, "carried") == {"r1 box": 3, "r1 Box": 1}


def test_rows_and_streams_are_known_by_their_content(kb, counts):
    rows = [{"robot": "r1", "process": "lift"}]
    assert statuses(kb.learn(rows, iter(rows))) == [("new", 1), ("unchanged", 0)]
    kb.learn(io.BytesIO(b"robot;process\nr1;lift\nr2;lift\n"), io.StringIO(LIFTED))
    assert counts(kb) == {"r1 lift": 2, "r2 lift": 2}


def test_declared_terms_serve_later_statements(kb, write):
    kb.learn(write("terms.txt", "@object fire extinguisher"))
    kb.tell("Robot r1 grasped fire extinguisher f1")
    assert kb.query("object_kind(f1, K)") == [{"K": "fire_extinguisher"}]


def test_scores_do_not_depend_on_the_order_of_files_or_lines(write):
    rng = random.Random(0)
    verbs = ["moved", "lifted", "mapped", "docked", "scanned"]
    lines = [
        f"Robot r{rng.randrange(8)} {rng.choice(verbs)} before robot r{rng.randrange(8)} docked"
        for _ in range(300)
    ]
    answers = []
    for cut in (100, 250):
        rng.shuffle(lines)
        with KnowledgeBase() as kb:
            kb.learn(write("a.txt", *lines[:cut]), write("b.txt", *lines[cut:]))
            answers.append(kb.query("score(before(R, P, r1, Q), S)"))
    assert answers[0] == answers[1]


def test_the_fit_settings_last_until_they_are_changed(kb, write):
    kb.learn(write("log.csv", HEADER, *ROWS), method="hals", rank=2)
    kb.learn(write("a.txt", MOVED))
    assert kb.info().relations[0].quality["method"] == "hals"
    assert kb.learn("a.txt", method="poisson").refitted
    with pytest.raises(InputError, match="poisson, hals"):
        kb.learn(method="svd")
