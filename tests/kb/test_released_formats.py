"""A KB of each released format opens whole. The files hold made-up teams, and never change."""

import gzip
import multiprocessing
import os
import shutil
import sqlite3
from contextlib import closing
from operator import itemgetter
from pathlib import Path

import pytest

from crewlog import KnowledgeBase, StoreError
from crewlog.kb.storage.store import FORMAT_VERSION, Store


@pytest.fixture
def format_1(write):
    with KnowledgeBase(shutil.copy(Path(__file__).with_name("format-1.db"), "old.db")) as kb:
        yield kb


def check_contents(kb):
    assert kb.count("process", "ugv1", "lifting") == kb.count("succ_process", "ugv2", "tow") == 9
    assert kb.query("duration(ugv1, lift, D)") == [{"D": 5}]
    assert kb.query("carried(R, P)") == [{"R": "UGV1", "P": "Crate"}]
    assert "reports.txt:2" in str(kb.why("process(ugv1, opening)")[0])
    assert kb.query("cannot(R, dock)") == [{"R": "UGV3"}]
    assert kb.query("at(R, P), route(R, P, loft, _, Cost)") == [
        {"R": "UGV1", "P": "yard", "Cost": 15}
    ]
    assert kb.query("visited(P)") == [{"P": "hall"}]
    assert [segment.behaviour for segment in kb.segments()] == ["cyclic_pursuit"]
    assert kb.decide("brake", [1.8]).behaviour == "go"
    assert len(kb.demonstrations("brake")) == 40
    assert "Robot ugv2 completed towing" in kb.export("treebank")
    assert "shared" in [source.kind for source in kb.info().sources]


def test_format_1_answers_from_its_stored_models(format_1):
    check_contents(format_1)
    best = format_1.fiber("handover", "ugv1", "lift", None, "tow")[0]
    assert best == ("UGV2", pytest.approx(0.9686, abs=1e-4))
    assert format_1.success("ugv1", "lift") == pytest.approx(0.8412, abs=0.01)


def test_what_format_1_was_told_at_no_known_time_is_not_taken_for_old(format_1):
    undated = [e for e in format_1.executions() if e["start"] is None]
    assert any(e["source"].startswith("told") for e in undated)
    format_1.forget(before="2020-01-01")
    assert [e for e in format_1.executions() if e["start"] is None] == undated


def test_format_1_goes_on_learning(format_1, write):
    reports = [
        "@object fire door",
        "Robot ugv1 opened fire door d1",
        "Robot uav1 inhibited wifi lost while flying",
        "Robot uav1 landed",
    ]
    learned = format_1.learn(write("reports.txt", *reports, "Robot uav1 scanned fire door d2"))
    assert (learned.sources[0].status, learned.sources[0].records) == ("grew", 1)
    assert format_1.query("process(uav1, P)") == [{"P": "scanning"}]  # Landing was forgotten.
    check_contents(format_1)


def copied(fixture):
    return shutil.copy(Path(__file__).with_name(fixture), "old.db")


def format_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_a_read_only_format_1_file_is_migrated_in_memory(write):
    stored = bytearray(Path(copied("format-1.db")).read_bytes())
    stored[18] = 3  # SQLite's own mark of a read-only file, which binds root too.
    Path("old.db").write_bytes(stored)
    with KnowledgeBase("old.db") as kb:
        check_contents(kb)
        with pytest.raises(StoreError, match="read-only"):
            kb.record("ugv1", "lift")
        check_contents(kb)
    assert Path("old.db").read_bytes() == stored


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("step", ["remove", "rewrite", "add"])
def test_a_kill_during_the_migration_loses_nothing(write, step):
    def die_after_one_step():
        do = getattr(Store, step)
        setattr(Store, step, lambda *args: (do(*args), os._exit(9)))
        KnowledgeBase("old.db")

    copied("format-1.db")
    child = multiprocessing.get_context("fork").Process(target=die_after_one_step)
    child.start()
    child.join()
    assert (child.exitcode, format_of("old.db")) == (9, 1)
    with KnowledgeBase("old.db") as kb:
        check_contents(kb)
    assert format_of("old.db") == FORMAT_VERSION


def window(first):
    """format-1-windows.db learned windows 0 and 3, and so counts the five rows in both twice."""
    rows = (
        f"m{n // 4},r{n % 3},lift,2026-03-02 09:{n:02},{'failed' * (n % 5 == 0)},{90 - n}"
        for n in range(first, first + 8)
    )
    return "\n".join(["case,robot,process,time,outcome,battery", *rows, ""]).encode()


@pytest.mark.parametrize("order", [1, -1])
def test_learning_format_1_logs_again_restores_context_and_counts_once(write, order):
    files = [Path(f"from{first}.csv") for first in (0, 3)]
    for file, first in zip(files, (0, 3), strict=True):
        file.write_bytes(window(first))
    with KnowledgeBase(copied("format-1-windows.db")) as kb, KnowledgeBase() as fresh:
        assert [len(kb.executions(outcome=how)) for how in ("succeeded", "failed")] == [12, 4]
        for file in files[::order]:
            kb.learn(file)
        fresh.learn(*files)
        assert [e["battery"] for e in kb.executions()] == list(range(90, 79, -1))
        assert sorted(map(str, kb.query("count(A, N)"))) == sorted(
            map(str, fresh.query("count(A, N)"))
        )


def test_a_format_1_log_under_another_name_brings_no_second_hand_overs(write):
    Path("packed.csv.gz").write_bytes(gzip.compress(window(0)))
    with KnowledgeBase(copied("format-1-windows.db")) as kb:
        kb.forget("from3.csv")
        before = kb.query("count(A, N)")
        kb.learn("packed.csv.gz")
        assert kb.query("count(A, N)") == before
        assert kb.executions()[0]["case"] == "m0"


def test_format_2_opens_whole_and_knows_its_executions_again(write):
    rows = [
        f"m{n // 4},r{n % 3},{('lift', 'tow')[n % 2]},{word},2026-03-02 09:{2 * n + k:02},{90 - n}"
        for n in range(12)
        for k, word in enumerate(("start", "failed" if n % 5 == 0 else "ok"))
    ]
    with KnowledgeBase(copied("format-2.db")) as kb:
        first = kb.executions()[0]
        assert (first["id"], first["source"]) == ("e9f4e87bb1f9fed1", "log.csv:2; other.csv:2")
        assert (first["outcome"], first["case"], first["battery"]) == ("failed", "m0", 90)
        assert kb.query("low(R), held_at(battery(R, B), '2026-03-02T09:05')") == [
            {"R": "r1", "B": 95}
        ]
        assert kb.count("switch", "r2", "tow", "dock", "smoke") == 1
        assert kb.fiber("process", None, "lift")[0] == ("r2", pytest.approx(0.3361, abs=1e-4))
        assert kb.success("r0", "lift") == pytest.approx(0.63, abs=0.05)

        # The log gains the end of its last execution. One of its others had been forgotten.
        kb.learn(write("log.csv", "case,robot,process,status,time,battery", *rows))
        assert kb.record("r2", "dock", "ok", id="job-1") == "ee032c993812b313"
        assert len(kb.executions()) == 13
        kb.forget("@same r0, amr0")
        assert len(kb.executions()) == 14


@pytest.mark.parametrize("fixture", ["format-1.db", "format-2.db"])
def test_a_migrated_kb_stores_its_chances_as_a_refit_would(write, fixture):
    def layout():
        with closing(sqlite3.connect("old.db")) as db:
            query = "SELECT header ->> '$.models.version' FROM part WHERE kind = 'estimates'"
            return db.execute(query).fetchall()

    with KnowledgeBase(copied(fixture)) as kb:
        migrated = layout()
        kb.learn()
    assert migrated == layout() != []


def test_what_format_2_joined_or_kept_apart_stays_so(write):
    """Its rules joined the first three files and a statement, but not two like rows by date."""
    expected = [
        ("e3e8472c02aeafbb", "succeeded", 1772442005, 1772442065, "early.csv:2"),
        ("e6959ec9bb381399", "failed", 1772442125, 1772442245, "early.csv:4; late.csv:2"),
        ("e6dfa626a38691f6", "succeeded", 1772442305, 1772442365, "late.csv:3; told:1"),
        ("e99f189fed0e8038", "succeeded", 1772496000, None, "day.csv:2"),
        ("e99f189fed0e8039", "succeeded", 1772496000, None, "other.csv:2"),
        ("e0354665939bdd22", "succeeded", 1772611210, 1772611390, "told:2; told:3"),
        ("e7b176f98a47810c", "unknown", 1772614810, None, "told:4"),
        ("edec220e2e1217bf", "succeeded", None, None, "run.csv:2; copy.csv:2"),
        ("e0e9870ce419bddf", "failed", None, None, "run.csv:3; copy.csv:3"),
    ]
    fields = itemgetter("id", "outcome", "start", "end", "source")
    with KnowledgeBase(copied("format-2-joined.db")) as kb:
        assert list(map(fields, kb.executions())) == expected
        assert kb.timezone.key == "UTC"
        assert "on 9 executions" in str(kb.info().privacy)
        goal = "held_at(at(r1, P), 1772442059), held_at(busy(R), 1772442059), at(r1, Now)"
        assert kb.query(goal) == [{"P": "p59", "R": "r2", "Now": "p119"}]
        assert kb.query("held_at(busy(R), 1772442060)") == []

        for names in ("r1, amr1", "r2, amr2", "r3, amr3"):  # Each has all its reports merged again.
            kb.tell(f"@same {names}")
        assert list(map(fields, kb.executions())) == expected
        assert kb.record("r2", "tow", "ok", end="2026-03-04T09:05:00", id="j2") == expected[6][0]


def test_format_3_opens_whole_and_goes_on(write):
    with KnowledgeBase(copied("format-3.db")) as kb:
        first = kb.executions()[0]
        assert (first["id"], first["source"]) == ("e8265823b3167233", "log.csv:2; days.csv:2")
        assert (first["start"], first["firmware"], first["shift"]) == (1772438410, "1.10", "day")
        assert kb.timezone.key == "Europe/Berlin"
        assert kb.query("low(R), held_at(battery(R, B), 1772442005)") == [{"R": "r1", "B": 80}]
        assert kb.count("switch", "r1", "tow", "dock", "smoke") == 1
        assert "on 8 executions" in str(kb.info().privacy)
        assert kb.success("r0", "lift") == pytest.approx(0.68, abs=0.1)

        ending = [{"robot": "r0", "process": "tow", "id": "j1", "end": "2026-03-04T08:05:00"}]
        assert kb.receive(ending, stream="belt", delivery="d2") == 0
        assert kb.record("r1", "tow", "ok", "2026-03-03T23:10:00") == "e2a01a88a3ad056c"
        assert len(kb.executions()) == 8


@pytest.mark.parametrize("name", ["events.csv", "overlapping.csv"])
def test_a_lone_end_event_of_format_2_is_known_again(write, name):
    """plain.csv has no start event at all, so its one time is a start, then as now."""
    header = "case,robot,process,time,lifecycle"
    events = [
        "c1,r1,pick,2026-03-02 08:00:10,start",
        "c1,r1,pick,2026-03-02 08:05:10,complete",
        "c1,r2,tow,2026-03-02 08:10:10,complete",
        "c1,r1,drop,2026-03-02 08:20:10,failed",
        "c1,r2,lift,2026-03-02 08:30:10,start",
    ]
    files = (
        write(name, header, *events),
        write("again.csv", header, "c2,r3,tow,2026-03-02 09:00:10,complete"),
    )
    fields = itemgetter("robot", "process", "start", "end")
    with KnowledgeBase(copied("format-2-events.db")) as kb, KnowledgeBase() as fresh:
        for each in (kb, fresh):
            each.learn(*files)
            assert each.query("doing(R, '2026-03-02T08:10:10', _)") == [{"R": "r2"}]
        assert list(map(fields, kb.executions())) == list(map(fields, fresh.executions()))


def test_what_other_sites_taught_format_1_outlasts_a_refit(format_1):
    format_1.learn()
    with_others = format_1.success("ugv3", "lift")
    format_1.forget("shared")
    assert format_1.success("ugv3", "lift") != pytest.approx(with_others, abs=0.01)
