"""Which spellings are one name, and what statements make of the names that a KB has."""

import shutil
from pathlib import Path

import pytest

from crewlog import InputError, KnowledgeBase
from crewlog.errors import CrewlogWarning


def log(*processes, robot="r1"):
    return [{"robot": robot, "process": process, "outcome": "ok"} for process in processes]


def counts(kb):
    return {row["P"]: row["N"] for row in kb.query("process(r1, P), count(process(r1, P), N)")}


@pytest.fixture
def kb():
    with KnowledgeBase() as kb:
        yield kb


def test_names_that_only_look_alike_stay_apart(kb):
    names = ["LED check", "lead check", "left_arm", "leave_arm", "saw", "see", "route", "rout"]
    assert not kb.learn(log(*names)).notes
    assert counts(kb) == dict.fromkeys(names, 1)


def test_each_merge_is_shown_once(kb):
    [note] = kb.learn(log("pack", "packing", "packing")).notes
    assert note.startswith("'packing' is taken for the process 'pack'")
    assert not kb.learn(log("packing")).notes
    assert not kb.tell("Robot r1 packed").notes
    [note] = kb.tell("R1 packed").notes
    assert note.startswith("'R1' is taken for the robot 'r1'")
    with pytest.warns(CrewlogWarning, match="'PACK' is taken"):
        kb.record("r1", "PACK")
    assert counts(kb) == {"pack": 7}


def test_names_that_were_merged_can_be_declared_distinct(tmp_path):
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        kb.learn(log("pack", "packing", "packing", "LED", "led"))
        kb.tell("@distinct pack, packing")
        kb.tell("@distinct LED, led")
    with KnowledgeBase(tmp_path / "kb.db") as kb:
        assert counts(kb) == {"pack": 1, "packing": 2, "LED": 1, "led": 1}
        assert not kb.info().fit_is_due
        kb.forget("process(r1, pack)")
        assert counts(kb) == {"packing": 2, "LED": 1, "led": 1}


def test_names_can_be_declared_the_same_and_that_taken_back(kb):
    kb.learn([*log("tow", "haul"), *log("haul", robot="Husky A")])
    kb.tell("cannot('Husky A', haul)")
    kb.tell("@same tow, haul")
    kb.tell("@same r1, Husky A")
    assert counts(kb) == {"tow": 3}
    assert kb.query("cannot(R, P)") == [{"R": "r1", "P": "tow"}]
    assert not kb.tell("r1 hauled the cart").facts[0].count("haul")
    kb.forget("@same haul, tow")
    assert counts(kb) == {"tow": 1, "haul": 3}
    with pytest.raises(InputError, match="nothing to forget"):
        kb.forget("@same haul, tow")


def test_declarations_go_with_their_file(kb, tmp_path):
    (tmp_path / "names.txt").write_text("@same tow, haul\n")
    kb.learn(log("tow", "haul"))
    kb.learn(tmp_path / "names.txt")
    assert counts(kb) == {"tow": 2}
    kb.forget(tmp_path / "names.txt")
    assert counts(kb) == {"tow": 1, "haul": 1}


def test_statements_name_the_processes_and_robots_of_a_log(kb, tmp_path):
    (tmp_path / "log.csv").write_text("robot,process\nBruno,delivery\nr1,putaway\n")
    (tmp_path / "notes.txt").write_text(
        "Robot r1 failed delivery\nr1 failed to deliver the tote\nBruno aborted the putaway\n"
    )
    learned = kb.learn(tmp_path / "log.csv", tmp_path / "notes.txt", strict=True)
    assert "'delivering' is read as the process 'delivery'" in learned.sources[1].notes
    assert counts(kb) == {"putaway": 1, "delivery": 2}
    assert kb.query("fail_process('Bruno', P)") == [{"P": "putaway"}]


def test_a_letter_names_the_first_kind_of_thing_that_had_it(kb):
    for text in ("r1 mapped building A", "r1 mapped area a", "r1 failed to map Building a"):
        kb.tell(text)
    assert [one["target"].lower() for one in kb.executions()] == ["a", "area_a", "a"]


def test_a_mishap_is_no_role_and_no_success(kb, tmp_path):
    path = tmp_path / "mishaps.txt"
    path.write_text("Robot r1 tipped over\nr1 tipped over\nRobot r1 abandoned the search\n")
    kb.learn(path)
    assert counts(kb) == {"searching": 1}
    assert kb.query("succ_process(R, P)") == []
    assert kb.count("happened_to", "r1", "fall") == 2


def test_a_beginning_gets_its_outcome_when_the_file_grows(kb, tmp_path):
    path, first = tmp_path / "notes.txt", "2026-03-02 10:00 r1 started climbing the ramp\n"
    path.write_text(first)
    kb.learn(path)
    path.write_text(f"{first}2026-03-02 10:02 r1 slipped and aborted the climb\n")
    kb.learn(path)
    [one] = kb.executions()
    assert (one["outcome"], one["target"], one["cause"]) == ("failed", "ramp", "slip")


def test_a_format_1_kb_whose_names_are_now_told_apart(tmp_path):
    """One of its logs has leave_arm, see, sawing and move; the other left_arm, saw and moving."""
    path = shutil.copy(Path(__file__).with_name("format-1-names.db"), tmp_path)
    expected = {"leave_arm": 2, "left_arm": 3, "see": 1, "sawing": 2, "move": 2}
    with KnowledgeBase(path) as kb:
        assert counts(kb) == expected
        assert kb.success("r1", "left_arm") < 0.5 < kb.success("r1", "leave_arm")
        assert kb.who("left_arm")[0].robot == "r2"
        kb.learn()
        assert counts(kb) == expected


def test_two_logs_of_one_robot_count_once_while_its_names_are_declared_the_same(kb, write):
    for name, robot in (("a.csv", "amr1"), ("b.csv", "sn4711"), ("c.csv", "sn4711")):
        rows = [f"{robot},tow,2026-03-02 09:0{n}:00,{name}" for n in range(3 if name < "b" else 4)]
        kb.learn(write(name, "robot,process,time,log", *rows))
    apart = kb.executions()
    kb.tell("@same amr1, sn4711")
    assert kb.count("process", "amr1", "tow") == len(kb.executions()) == 4
    kb.forget("@same amr1, sn4711")
    assert kb.executions() == apart
