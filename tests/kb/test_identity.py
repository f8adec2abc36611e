"""An execution counts once, however it is reported, and stays while any of its sources does."""

import gzip
import json
import os
import shutil
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from crewlog import CrewlogError, InputError, KnowledgeBase

HEADER = "case,robot,process,start,end,outcome,battery"
DAY = datetime(2026, 3, 2, 9)


def row(n, robot=None, outcome=None, battery=None):
    start = DAY + timedelta(minutes=7 * n)
    end = start + timedelta(minutes=3 + n % 3 * 4)
    outcome = outcome or ("failed" if n % 4 == 1 else "ok")
    cells = f"c{n // 4}", robot or f"r{n % 3}", ("lift", "tow")[n % 2], start, end, outcome
    return ",".join(map(str, (*cells, battery or 100 - n)))


def log(write, name, numbers, **changed):
    return write(name, HEADER, *(changed.get(f"n{n}") or row(n) for n in numbers))


def atoms(kb):
    return Counter({str(a["A"]): a["N"] for a in kb.query("count(A, N)")})


def content(kb):
    return [{k: v for k, v in e.items() if k != "source"} for e in kb.executions()]


@pytest.mark.parametrize("names", ["abcde", "aaaaa"])
def test_rolling_exports_are_one_log(kb, write, names):
    for first, name in enumerate(names):
        kb.learn(log(write, f"{name}.csv", range(first, first + 7)))
    with KnowledgeBase() as whole:
        whole.learn(log(write, "whole.csv", range(11)))
        assert content(kb) == content(whole)
        assert atoms(kb) == atoms(whole)


@pytest.mark.parametrize("name", ["log.csv", "copy.csv"])
@pytest.mark.parametrize("corrected", [row(3, outcome="failed"), row(3, battery=1)])
def test_the_report_that_was_learned_last_holds(kb, write, name, corrected):
    kb.learn(log(write, "log.csv", range(8)))
    ids = {e["id"] for e in kb.executions()}
    learned = kb.learn(log(write, name, range(8), n3=corrected))
    assert learned.sources[0].known == {"log.csv": 8}
    assert ("reverses the known outcome of 1 execution" in str(learned)) == ("failed" in corrected)
    assert {e["id"] for e in kb.executions()} == ids
    with KnowledgeBase() as fresh:
        fresh.learn(name)
        assert content(kb) == content(fresh)
        assert atoms(kb) == atoms(fresh)


@pytest.mark.parametrize("name", ["log.csv", "copy.csv"])
@pytest.mark.parametrize(
    "other", [row(3, robot="r9"), row(3).replace("c0", "c7"), row(3).replace("09:21", "09:22")]
)
def test_a_row_that_differs_in_who_or_when_is_another_execution(kb, write, name, other):
    kb.learn(log(write, "log.csv", range(8)))
    learned = kb.learn(log(write, name, range(8), n3=other))
    assert (learned.sources[0].records, len(kb.executions())) == (1, 9)
    assert ("unless you say --replace" in str(learned)) == (name == "log.csv")
    kb.learn(log(write, "log.csv", range(8), n3=other), replace=True)
    assert len(kb.executions()) == 8


def by_date(days, note=""):
    return [f"r1,lift,2026-03-0{day},{note}" for day in days]


def fine(fraction):
    return [f"r1,lift,2026-03-02 09:0{n}:1{n}{fraction and f'.{n}{fraction}'}," for n in range(5)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("header", "files", "count"),
    [
        (
            "task id",
            [["r1,lift,2026-03-02 09:00:00,t1"], ["r1,lift,2026-03-02 09:00:00,t2"]],
            2,
        ),
        ("task id", [["r1,lift,,t1", "r1,lift,,t2"], ["r1,lift,,t2", "r1,lift,,t3"]], 3),
        ("task id", [["r1,lift,2026-03-02 09:00,t1"], ["r1,lift,2026-03-02 09:01,t1"]], 2),
        ("shift", [by_date([1, 2, 3] * 2, "day"), by_date([1, 2, 3] * 2, "night")], 12),
        ("shift", [by_date([1, 2, 3] * 3), *(by_date([day] * 3) for day in (1, 2, 3))], 9),
        ("shift", [by_date([2] * 7), fine("")], 7),
        ("shift", [fine("25"), fine("")], 5),
        ("shift", [fine("25"), fine("26")], 10),
        (
            "shift",
            [["r1,lift,2026-03-02 00:00:00,", *fine("")], ["r1,lift,2026-03-02 00:00:00,"]],
            6,
        ),
        ("shift", [fine(""), ["r1,lift,2026-03-02 00:00:00,"]], 6),
        ("shift", [["r1,lift,12.5,a"], ["r1,lift,12.5,"]], 2),
        ("id", [[f"r1,lift,,e{n // 2:015x}" for n in range(40)]], 40),
    ],
)
def test_what_counts_once_in_any_order(write, header, files, count, order):
    names = [write(f"{n}.csv", f"robot,process,time,{header}", *f) for n, f in enumerate(files)]
    with KnowledgeBase(auto_refit=False) as kb:
        said = sum(kb.learn(name).sources[0].records for name in names[::order])
        assert len(kb.executions()) == said == count


def test_a_report_of_both_ends_joins_one_of_each_until_it_is_forgotten(kb, write):
    start, end = "2026-03-02 09:00:05", "2026-03-02 09:04:10"
    first = kb.record("r1", "tow", "running", start=start)
    kb.record("r1", "tow", "failed", end=end)
    learned = kb.learn(write("log.csv", "robot,process,start,end", f"r1,tow,{start},{end}"))
    assert "1 known execution had counted twice" in str(learned)
    assert [(e["id"], e["outcome"]) for e in kb.executions()] == [(first, "failed")]
    kb.forget("log.csv")
    assert [e["outcome"] for e in kb.executions()] == ["unknown", "failed"]


def test_a_stream_is_one_source_whose_rows_may_be_sent_again(kb):
    def rows(start, **more):
        return [{"robot": "r1", "process": "tow", "start": start, **more}] * 2

    sent = [
        *rows("2026-03-02 09:00"),
        *rows("2026-03-02 09:01", id="t1"),
        *rows("2026-03-02 09:01", id="t2"),
        *rows("2026-03-02 09:02:07"),
        *rows(None),
    ]
    assert kb.receive(sent, stream="belt", delivery="1") == 7
    assert kb.receive(sent, stream="belt", delivery="1") == 0
    assert kb.receive(sent, stream="belt", delivery="2") == 4
    assert kb.receive(rows("2026-03-02 10:00:00", id=5, outcome="running"), stream="belt") == 1
    assert kb.receive(rows(None, id=5, outcome="ok", end="2026-03-02 10:01:00"), stream="belt") == 0
    for delivery, gained in (("3", 1), ("3", 0), ("4", 1)):
        said = "2026-03-02 11:00 Robot r1 lifted box b1"
        assert kb.receive(said, stream="belt", delivery=delivery) == gained
    assert kb.count("target", "r1", "lift", "b1") == 2
    assert kb.forget("belt").what.startswith("belt")
    assert kb.executions() == []


def test_rows_that_are_added_are_not_known_by_their_bytes(kb):
    for _ in range(4):
        kb.learn([{"robot": "r1", "process": "tow"}], add=True)
    assert len(kb.executions()) == 4


def test_forgetting_a_told_statement_leaves_the_logs_execution(kb, write):
    kb.learn(log(write, "log.csv", range(4)))
    kb.tell("2026-03-02 09:07 Robot r1 failed towing")
    kb.forget("2026-03-02 09:07 Robot r1 failed towing")
    assert [e["source"] for e in kb.executions()] == [f"log.csv:{n}" for n in range(2, 6)]


def test_keys_that_never_repeat_are_refused(kb):
    with pytest.raises(CrewlogError, match=r"keys|columns"):
        kb.learn([{"robot": "r1", "process": "tow", "part": {f"p{n}": 1}} for n in range(1100)])


def test_a_file_that_is_read_again_keeps_its_ids(kb, write):
    rows = ["robot,process,time", "r1,tow,01/02/2026 09:00", "r1,tow,01/03/2026 09:00"]
    kb.learn(write("a.csv", *rows), write("b.csv", "robot,process", "r2,tow"), day_first=False)
    ids = {e["id"] for e in kb.executions()}
    kb.learn("a.csv", day_first=True)
    kb.learn(write("b.csv", "robot,process", "r3,tow", "r2,tow"), replace=True)
    assert {e["id"] for e in kb.executions() if e["robot"] != "r3"} == ids


@pytest.mark.parametrize("told_first", [True, False])
@pytest.mark.parametrize(
    "tell",
    [
        lambda kb: kb.record("r1", "tow", "failed", start="2026-03-02T09:07"),
        lambda kb: kb.record("r1", "tow", False, end=datetime(2026, 3, 2, 9, 14)),
        lambda kb: kb.record("r1", "tow", "failed", "2026-03-02T10:07:00.318+01:00", case="c0"),
        lambda kb: kb.tell("2026-03-02 09:07 Robot r1 failed towing"),
        lambda kb: kb.tell("Robot r1 failed towing", time="2026-03-02"),
    ],
)
def test_what_was_told_live_is_in_the_log_too(kb, write, tell, told_first):
    steps = [lambda: tell(kb), lambda: kb.learn(log(write, "night.csv", range(4)))]
    for step in steps[:: 1 if told_first else -1]:
        step()
    [failure] = kb.executions(outcome="failed")
    assert sorted(failure["source"].split("; ")) == ["night.csv:3", "told:1"]
    assert len(kb.executions()) == 4
    kb.forget("night.csv")
    assert [e["id"] for e in kb.executions()] == [failure["id"]]


def test_a_report_with_no_time_is_never_another(kb):
    kb.tell("Robot r1 failed towing")
    kb.learn([{"robot": "r1", "process": "tow", "outcome": "failed", "end": time.time()}])
    assert len(kb.executions()) == 2


def test_distinct_executions_stay_distinct(kb, write):
    twice = write("a.csv", HEADER, row(1), row(1))
    kb.learn(twice, write("b.csv", HEADER, row(1).replace("c0", "c5")))
    for start in (1.8e9, 1.8e9 + 0.5, None, None):
        kb.record("r1", "tow", "ok", start)
    kb.record_all({"robot": "r1", "process": "tow", "start": 1.9e9, "id": n} for n in (1, 2))
    kb.record("r1", "tow", start=1.9e9, id=3)
    kb.record("r1", "tow", "ok", "2026-03-05T09:00:00", "2026-03-05T09:05:00")
    kb.record("r1", "tow", "ok", "2026-03-05T09:05:00")
    for order in (1, 2, 3):
        kb.record("r1", "tow", "ok", "2026-03-06", order=order)
    assert len(kb.executions()) == 15


def test_a_retried_record_counts_once_and_one_that_contradicts_it_is_refused(kb):
    first = kb.record("r1", "tow", "running", id="job-1")
    assert kb.record("r1", "tow", "failed", id="job-1") == first
    for id_ in ("job-1", first):
        with pytest.raises(InputError, match=f"the id {id_} is recorded with the opposite outcome"):
            kb.record("r1", "tow", "ok", id=id_)
    assert kb.record("r1", "tow", id=first, load=3) == first
    assert kb.record("r1", "tow", "running", id="job-1") == first
    assert [(e["outcome"], e["load"]) for e in kb.executions()] == [("failed", 3)]
    kb.record_all([{"robot": "r1", "process": "tow", "start": 1.8e9}] * 2)
    assert len(kb.executions()) == 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dated", [True, False])
def test_a_rotated_log_keeps_its_rows_and_its_options(kb, write, order, dated):
    header = "unit,process,time" if dated else "unit,process,note"
    rows = [f"r{n},lift,2026-03-02 09:0{n}" for n in range(5)]
    kb.learn(write("log.csv", header, *rows[:2]), columns={"robot": "unit"})
    files = write("log.csv.1", header, *rows[:3]), write("log.csv", header, *rows[3:])
    kb.learn(*files[::order])
    assert sorted(e["source"] for e in kb.executions()) == [
        *("log.csv.1:2", "log.csv.1:3", "log.csv.1:4", "log.csv:2", "log.csv:3")
    ]
    kb.forget("log.csv")
    assert [e["robot"] for e in kb.executions()] == ["r0", "r1", "r2"]


@pytest.mark.parametrize("name", ["log.csv", "log.csv.1"])
@pytest.mark.parametrize("cut", [1, 2, 5, 9, 30])
def test_a_line_that_was_caught_half_written_is_read_again(kb, write, name, cut):
    lines = [
        "time,outcome,robot,process",
        *(f"2026-03-02 09:0{n},ok,r{n},lifting" for n in range(4)),
    ]
    Path("log.csv").write_text("\n".join(lines[:4])[:-cut])
    kb.learn("log.csv")
    Path("log.csv").unlink()
    kb.learn(write(name, *lines))
    assert [(e["robot"], e["process"]) for e in kb.executions()] == [
        (f"r{n}", "lifting") for n in range(4)
    ]


@pytest.mark.parametrize("kept", ["mon.csv", "all.csv"])
def test_an_execution_stays_while_any_source_has_it(kb, write, kept):
    kb.learn(log(write, "mon.csv", range(3)))
    Path("mon.csv").unlink()
    kb.learn(log(write, "all.csv", range(9)))
    forgotten = kb.forget("all.csv" if kept == "mon.csv" else "mon.csv")
    assert "but for 3 executions that other sources report" in str(forgotten)
    assert len(kb.executions()) == (3 if kept == "mon.csv" else 9)


def test_logs_with_dates_alone_overlap(kb, write):
    rows = [f"r{n % 2},lift,2026-03-0{1 + n // 3}" for n in range(15)]
    kb.learn(
        write("a.csv", "robot,process,date", *rows[:10]),
        write("b.csv", "robot,process,date", *rows[2:]),
    )
    assert len(kb.executions()) == 15


@pytest.mark.parametrize("format", ["csv", "prolog"])
def test_an_export_is_the_same_executions_anywhere(kb, write, format):
    kb.learn(log(write, "log.csv", range(6), n2=row(2, outcome="canceled")))
    kb.learn(write("run.csv", "id,robot,process,time,source", "7,r1,lift,0.5,x", "007,r2,tow,2,y"))
    kb.learn(write("bare.csv", "robot,process,duration,outcome", "r1,lift,4,", "r1,lift,5,failed"))
    kb.record("r2", "tow", note='=a, "b"\nc')
    before, counts = content(kb), atoms(kb)
    exported = write(f"out.{'pl' if format == 'prolog' else 'csv'}", kb.export(format))
    with KnowledgeBase() as other:
        for learner in (other, kb):
            learner.learn(exported)
            assert content(learner) == before
            assert atoms(learner) == counts
        assert other.executions(outcome_word="canceled")[0]["outcome"] == "unknown"


def test_overlapping_statements_count_each_atom_once(kb, write):
    lines = [
        "2026-03-02 09:00 Robot r1 lifted box b1 before robot r2 towed box b1",
        "2026-03-02 09:01 Robot r1 switched from lifting to docking due to smoke",
        "2026-03-02 09:02 Robot r2 docked",
    ]
    kb.learn(write("a.txt", *lines[:2]), write("b.txt", *lines[::-1]))
    kb.tell(lines[1])
    kb.learn(write("all.pl", kb.export()))
    assert set(atoms(kb).values()) == {1, 2}
    assert (
        kb.count("switch", "r1", "lift", "dock", "smoke")
        == kb.count("target", "r1", "lift", "b1")
        == 1
    )


def without_ids(kb):
    return [{**execution, "id": 0} for execution in content(kb)]


@pytest.mark.parametrize("ending", ["complete", "failed"])
@pytest.mark.parametrize("overlap", [0, 5])
@pytest.mark.parametrize("names", ["abc", "aaa", "cba"])
def test_a_log_that_is_cut_between_a_start_and_its_end(kb, write, ending, overlap, names):
    """Other files must give ids. A log that goes on under its name is one source."""
    events = [(5 * n + 7 * ends, n, ends) for n in range(15) for ends in (0, 1)]
    rows = [
        f"c{n // 3},r{n % 3},lift,{ending if ends else 'start'},{DAY + timedelta(minutes=minute)}"
        + f",{n}" * (names != "aaa")
        for minute, n, ends in sorted(events)
    ]
    header = "case,robot,process,status,time" + ",task_id" * (names != "aaa")
    for first in (0, 10, 20)[:: -1 if names == "cba" else 1]:
        kb.learn(write(f"{names[first // 10]}.csv", header, *rows[first : first + 10 + overlap]))
    with KnowledgeBase() as whole, KnowledgeBase("team.db") as reopened:
        whole.learn(write("whole.csv", header, *rows))
        assert without_ids(kb) == without_ids(reopened) == without_ids(whole)
        assert atoms(kb) == atoms(whole)


def test_a_capture_that_opens_with_actions_that_have_ended(kb, write):
    def state(second, *statuses):
        actions = [
            {"actionId": f"a{n}", "actionType": "pick", "actionStatus": status}
            for n, status in enumerate(statuses)
        ]
        stamp = f"2026-03-02T09:00:{second:02}Z"
        return json.dumps(
            {"serialNumber": "v1", "orderId": "o1", "timestamp": stamp, "actionStates": actions}
        )

    kb.learn(write("a.jsonl", state(0, "RUNNING"), state(10, "FINISHED")))
    kb.learn(write("b.jsonl", state(20, "FINISHED", "RUNNING"), state(35, "FINISHED", "FAILED")))
    assert [e["end"] - e["start"] for e in kb.executions(process="pick")] == [10, 15]


@pytest.mark.parametrize("time", ["start", "end"])
def test_single_times_of_work_that_runs_back_to_back(kb, time):
    rows = [
        {"robot": "r1", "process": "tow", "outcome": "ok", "start": t, "end": t + 60}
        for t in range(1_800_000_000, 1_800_000_300, 60)
    ]
    kb.learn(rows)
    kb.learn([{"robot": "r1", "process": "tow", "outcome": "ok", time: r[time]} for r in rows])
    assert [e["source"] for e in kb.executions()] == [f"rows:{n}" for n in range(1, 6)]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("id_", ["job-1", 0])
def test_a_start_and_an_end_that_are_recorded_apart(kb, together, id_):
    calls = [
        {"robot": "r1", "process": "tow", "id": id_, **half}
        for start in (1.8e9, 1.9e9)  # The dispatcher has restarted, and uses the id again.
        for half in ({"outcome": "running", "start": start}, {"outcome": "ok", "end": start + 9})
    ]
    for some in [calls] * 2 if together else [[call] for call in calls * 2]:
        kb.record_all(some)
    assert [(e["start"], e["end"], e["outcome_word"]) for e in kb.executions()] == [
        (1.8e9, 1.8e9 + 9, "ok"),
        (1.9e9, 1.9e9 + 9, "ok"),
    ]


def test_windows_of_a_log_that_is_sorted_by_case(kb, write):
    numbers = [n for first in range(3) for n in range(first, 18, 3)]
    for first in (0, 5, 10):
        kb.learn(log(write, "log.csv", numbers[first : first + 8]))
    assert len(kb.executions()) == 18


def test_an_undated_log_and_its_copy_may_both_grow_or_be_sorted(kb, write):
    rows = [f"r{n % 3},p{n}" for n in range(14)]
    for count in (10, 12, 14):
        for name in ("a.csv", "b.csv")[:: 1 if count % 4 else -1]:
            kb.learn(write(name, "robot,process", *rows[:count]))
            assert len(kb.executions()) == count
    kb.learn(write("a.csv", "robot,process", *sorted(rows)))
    assert len(kb.executions()) == 14


def test_two_runs_of_one_script_are_no_copies(kb, write):
    rows = [f"r{n % 3},p{n},ok" for n in range(30)]
    kb.learn(write("a.csv", "robot,process,outcome", *rows))
    kb.learn(write("b.csv", "robot,process,outcome", "r0,p0,failed", *rows[1:]))
    assert len(kb.executions()) == 60


@pytest.mark.parametrize("count", [3, 30])
def test_a_run_that_begins_as_another_did_loses_no_row(kb, write, count):
    rows = [f"r{n % 3},p{n % 4},ok" for n in range(count + 2)]
    kb.learn(write("a.csv", "robot,process,outcome", *rows[:count]))
    learned = kb.learn(write("b.csv", "robot,process,outcome", *rows))
    assert "begins with all of a.csv" in str(learned)
    assert len(kb.executions()) == 2 * count + 2


def test_rows_that_may_count_twice_are_named(kb, write):
    header = "robot,process,time,created"
    kb.learn(write("a.csv", header, "r1,tow,2026-03-02 09:00:10,2026-03-01"))
    learned = kb.learn(write("b.csv", header, "r1,tow,2026-03-02 09:00,01.03.2026"))
    assert "time or id of 1 known report, but differs" in str(learned)
    assert "has 1 row with the robot" in str(kb.learn(log(write, "c.csv", [4, 5, 4])))
    assert len(kb.executions()) == 5


def test_context_stays_context_in_a_csv_export(kb, write):
    kb.record("r1", "tow", timestamp="2026-01-01", lifecycle="start", took=4, chain="q", error=1)
    with KnowledgeBase() as copy:
        copy.learn(write("out.csv", kb.export("csv")))
        assert content(copy) == content(kb)


@pytest.mark.parametrize("move", [shutil.copy, shutil.move])
def test_follow_misses_no_rotated_file(kb, write, move):
    def rotate(number, *robots):
        write("log.csv", "robot,process", *(f"{robot},tow" for robot in robots))
        os.utime(move("log.csv", f"log.csv-{number}"), (number, number))
        write("log.csv")

    kb.follow(write("log.csv", "robot,process", "r1,tow"))
    rotate(1, "r1", "r2")
    assert kb.follow("log.csv").sources[0].records == 1
    rotate(2)
    rotate(3, "r3")  # Nothing follows the log for a while.
    for _ in range(2):
        kb.follow(write("log.csv", "robot,process", "r4,tow"))
    assert [e["robot"] for e in kb.executions()] == ["r1", "r2", "r3", "r4"]


def test_a_long_log_is_read_only_from_where_it_left_off(kb, write, monkeypatch):
    from crewlog.kb.ingest import inputs

    kb.learn(log(write, "log.csv", range(1000)))
    read, sizes = inputs.read_file, []
    monkeypatch.setattr(
        inputs, "read_file", lambda *a: sizes.append(a[1].stat().st_size) or read(*a)
    )
    learned = kb.learn(
        write("log.csv", HEADER, *map(row, range(1000)), "c9,,lift,,,,", row(999), row(1000))
    )
    assert max(sizes) < Path("log.csv").stat().st_size / 5
    assert (learned.sources[0].records, learned.refitted) == (2, False)
    assert [skipped.line for skipped in learned.sources[0].skipped] == [1002]
    with KnowledgeBase() as fresh:
        fresh.learn("log.csv")
        assert kb.executions() == fresh.executions()
        assert atoms(kb) == atoms(fresh)


def test_new_options_join_those_that_a_log_was_read_with(kb, write):
    write("log.csv", "unit,process,outcome", "r1,cut,gut", "r1,cut,prima", "r2,cut,kaputt")
    kb.learn("log.csv", columns={"robot": "unit"}, success="gut")
    kb.learn("log.csv", failure="kaputt")
    kb.learn("log.csv", success="prima")
    assert [e["outcome"] for e in kb.executions()] == ["succeeded", "succeeded", "failed"]


def rotate(write, *rows, header="robot,process,time,outcome"):
    """As logrotate does with `delaycompress`, and then a new log is written."""
    if Path("e.csv.2.gz").exists():
        Path("e.csv.2.gz").rename("e.csv.3.gz")
    if Path("e.csv.1").exists():
        Path("e.csv.2.gz").write_bytes(gzip.compress(Path("e.csv.1").read_bytes()))
    if Path("e.csv").exists():
        Path("e.csv").replace("e.csv.1")
    return write("e.csv", header, *rows)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("is_down", [True, False])
def test_follow_tracks_each_file_through_two_rotations(kb, write, dated, is_down):
    rows = [f"r{n},tow,{f'2026-03-02 09:0{n}' * dated},ok" for n in range(6)]
    kb.follow(rotate(write, rows[0]))
    write("e.csv", "robot,process,time,outcome", *rows[:2])
    rotate(write, *rows[2:4])
    if not is_down:
        kb.follow("e.csv")
    for _ in range(2):
        kb.follow("e.csv" if Path("e.csv.2.gz").exists() else rotate(write, *rows[4:]))
    cited = {e["robot"]: e["source"].partition(":")[0] for e in kb.executions()}
    assert [cited[f"r{n}"] for n in range(6)] == [
        *["e.csv.2.gz"] * 2,
        *["e.csv.1"] * 2,
        *["e.csv"] * 2,
    ]
    kb.forget("e.csv.1")
    assert sorted(e["robot"] for e in kb.executions()) == ["r0", "r1", "r4", "r5"]


def test_a_rotated_file_is_tracked_though_only_the_next_is_learned(kb, write):
    kb.learn(rotate(write, "r0,tow,,ok"))
    for robot in ("r1", "r2"):
        kb.learn(rotate(write, f"{robot},tow,,ok"), "e.csv.1")
    kb.forget("e.csv.1")
    assert [e["source"] for e in kb.executions()] == ["e.csv.2.gz:2", "e.csv:2"]


def test_a_feed_keeps_its_reading_across_rotations(kb, write):
    kb.follow(rotate(write, "r1,tow,31/03/2026 23:00,failed", "r1,tow,31/03/2026 23:30,"))
    kb.follow(rotate(write, "r1,tow,01/04/2026 00:10,"))
    kb.follow(rotate(write, header="r1,tow,02/04/2026 00:10,"))
    assert [e["outcome"] for e in kb.executions(since="2026-04-01")] == ["succeeded"] * 2
