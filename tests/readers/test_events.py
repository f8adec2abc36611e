import math
import random
from collections import Counter

import pytest

from crewlog.errors import InputError
from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions
from crewlog.records import intervals
from crewlog.records.evidence import Outcome

YES, NO, UNMARKED, UNKNOWN = Outcome.SUCCEEDED, Outcome.FAILED, Outcome.UNMARKED, Outcome.UNKNOWN


@pytest.fixture
def read(saved):
    """Reads rows that are separated by spaces."""
    return lambda rows, **options: read_log(saved("\n".join(rows.split())), LogOptions(**options))


def field(log, name):
    values = intervals.evidence_of(log.content).atoms["process"][name].tolist()
    return [None if math.isnan(value) else value for value in values]


def test_an_execution_keeps_its_line_time_duration_and_outcome(evidence, read):
    log = read("robot,process,start,end,outcome a,x,5,7.5,ok b,y,9,,")
    assert [field(log, name) for name in ("line", "time", "seconds", "outcome")] == [
        [2, 3],
        [5, 9],
        [2.5, None],
        [YES, Outcome.UNKNOWN],
    ]
    assert evidence(log).atoms["handover"][["line", "time"]].tolist() == [(3, 9)]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("0,1", "2,3", ["before a b"]),
        ("0,2", "2,3", ["meet a b"]),
        ("0,2", "1,3", ["overlap a b"]),
        ("0,1", "0,3", ["start a b"]),
        ("0,3", "1,2", ["during b a"]),
        ("0,3", "1,1", ["during b a"]),
        ("0,3", "1,3", ["finish b a"]),
        ("0,3", "0,3", ["equal a b", "equal b a"]),
        ("1,1", "1,1", ["before a b"]),
    ],
)
def test_allen_relations(read, atoms, a, b, expected):
    found = atoms(read(f"robot,process,start,end a,x,{a} b,x,{b}"))
    pairings = [f"{atom[0]} {atom[1]} {atom[3]}" for atom in found.elements() if len(atom) == 5]
    assert sorted(pairings) == sorted([*expected, "handover a b"])


def allen(a, b):
    """The relations of a to b, straight from their definitions."""
    (a0, a1), (b0, b1) = a, b
    return {
        "before": a1 < b0,
        "meet": a1 == b0,
        "overlap": a0 < b0 < a1 < b1,
        "start": a0 == b0 and a1 < b1,
        "during": b0 < a0 and a1 < b1,
        "finish": b0 < a0 and a1 == b1,
        "equal": a == b,
    }


@pytest.mark.parametrize("seed", range(25))
def test_temporal_atoms_agree_with_a_search_of_all_pairs(atoms, seed):
    rng = random.Random(seed)
    spans = {f"r{n}": (t := rng.randrange(12), t + rng.randint(1, 4)) for n in range(24)}
    cases = {robot: rng.choice("AB") for robot in spans}
    expected = Counter(("process", robot, "x") for robot in spans)
    for case in "AB":
        robots = sorted((robot for robot in spans if cases[robot] == case), key=spans.get)
        for i, a in enumerate(robots):
            expected.update(("handover", a, "x", b, "x") for b in robots[i + 1 : i + 2])
            for j, b in enumerate(robots):
                expected.update(
                    (name, a, "x", b, "x")
                    for name, holds in allen(spans[a], spans[b]).items()
                    if holds and i != j and (j == i + 1 or name not in ("before", "meet"))
                )
    whole = [{"case": cases[robot], "robot": robot, "process": "x"} for robot in spans]
    spanned = [row | dict(zip(("start", "end"), spans[row["robot"]], strict=True)) for row in whole]
    halves = [
        row | {"lifecycle": word, "time": time}
        for row in whole
        for word, time in zip(("start", "complete"), spans[row["robot"]], strict=True)
    ]
    assert atoms(read_log(spanned)) == atoms(read_log(halves)) == expected


@pytest.mark.parametrize(("budget", "bound"), [(intervals.MAX_PAIRS, 16), (15_000, 5), (0, 3)])
def test_atoms_grow_linearly_when_everything_overlaps(evidence, monkeypatch, budget, bound):
    monkeypatch.setattr(intervals, "MAX_PAIRS", budget)
    log = read_log({"robot": "a", "process": "x", "start": n, "end": 9e3 + n} for n in range(3000))
    assert len(evidence(log).atoms["overlap"]) == sum(min(n, bound) for n in range(3000))
    assert f"related to the latest {bound} only" in log.notes[0]


def test_a_long_execution_is_related_to_all_within_it(evidence, read):
    short = " ".join(f"b,y,{n},{n}.5" for n in range(1, 100))
    assert len(evidence(read(f"robot,process,start,end a,x,0,100 {short}")).atoms["during"]) == 99


@pytest.mark.parametrize(
    ("rows", "handovers"),
    [
        ("robot,process a,x b,x", []),
        ("case,robot,process NA,b,x 2,c,x NA,a,x", ["ba"]),
        ("robot,process,time a,x,2 b,x,1 c,x,2", ["ba", "ac"]),
        ("case,robot,process,time ,a,x,1 ,b,x,2 1,c,x, 1,d,x,3 1,e,x,4", ["de"]),
        ("date,time,robot,process 2024-01-02,08:00,a,x 2024-01-01,09:00,b,x", ["ba"]),
        ("robot,process,StartDate,StartTime a,x,2024-01-02,8:00 b,x,2024-01-01,9:00", ["ba"]),
    ],
)
def test_who_follows_whom(read, atoms, rows, handovers):
    assert [atom[1] + atom[3] for atom in atoms(read(rows)) if atom[0] == "handover"] == handovers


@pytest.mark.parametrize(
    ("events", "executions"),
    [
        ("start:1 complete:3", [(1, 2)]),
        ("complete:3 START:1", [(1, 2)]),
        ("complete:1 start:2", [(1, None), (2, None)]),
        ("start:1 start:2 complete:4 complete:8", [(1, 3), (2, 6)]),
        ("start:1 start:5 complete:6 start:7 complete:9", [(1, None), (5, 1), (7, 2)]),
        ("start:1 complete:3 start:3", [(1, 2), (3, None)]),
        ("complete:5 start:5 complete:1 start:1", [(5, 0), (1, 0)]),
        ("schedule:0 start:1 suspend:2 resume:3 complete:4", [(1, 3)]),
        ("ate_abort:0 start:1 ate_abort:2 complete:4", [(1, 1), (4, None)]),
        ("start:1 blink:2 complete:4", [(1, 3), (2, None)]),
    ],
)
def test_lifecycles(read, events, executions):
    rows = " ".join(f"a,x,{event.replace(':', ',')}" for event in events.split())
    log = read(f"robot,process,lifecycle,time {rows}")
    assert list(zip(field(log, "time"), field(log, "seconds"), strict=True)) == executions


def test_rows_pair_across_spellings_and_within_instances(evidence, read):
    log = read(
        "robot,process,lifecycle,time,instance "
        "UGV1,move,start,0,p UGV1,move,start,1,q ugv1,Moved,complete,2,q ugv1,moving,complete,9,p"
    )
    assert evidence(log).names == {"robot": ["UGV1"], "process": ["move"]}
    assert field(log, "seconds") == [9, 1]


@pytest.mark.parametrize("heading", ["status", "lifecycle"])
def test_one_column_may_hold_both_phase_and_outcome(read, heading):
    log = read(f"robot,process,time,{heading} a,x,0,started a,x,4,failed a,x,5,started")
    assert (field(log, "seconds"), field(log, "outcome")) == ([4, None], [NO, UNKNOWN])


def test_complete_is_not_a_claim_of_success(read):
    assert field(read("robot,process,lifecycle a,x,complete"), "outcome") == [UNMARKED]


def test_usual_outcomes(read):
    words = [
        "Success",
        "ok.",
        "completed",
        "TRUE",
        "1.0",
        "failed",
        "ERROR",
        "aborted",
        "false",
        "0",
    ]
    log = read("robot,process,outcome " + " ".join(f"a,x,{word}" for word in words))
    assert (field(log, "outcome"), log.notes) == ([YES] * 5 + [NO] * 5, [])


def test_unknown_outcomes_are_reported_and_never_guessed(read):
    rows = "robot,process,outcome a,x,failed a,x,Gut a,x,-1 a,x,canceled a,x,Gut"
    log = read(rows)
    assert field(log, "outcome") == [NO] + [UNKNOWN] * 4
    assert "'Gut' (2 rows, from line 3)" in log.notes[0]
    with pytest.raises(InputError, match=":3: outcome 'Gut' is not a known outcome"):
        read(rows, strict=True)
    log = read(rows, success=["gut"], failure=["-1"], strict=True)
    assert field(log, "outcome") == [NO, YES, NO, UNKNOWN, YES]


def test_a_count_may_mark_failures(read):
    rows = "robot;process;Scrap;status a;x;0; a;x;0,5; a;x;; a;x;lots; a;x;0;failed a;x;2;ok"
    log = read(rows, failed_if="scrap")
    assert field(log, "outcome") == [YES, NO, UNMARKED, NO, NO, NO]
    assert "'lots'" in log.notes[0]


def test_an_error_code_may_mark_failures(read):
    rows = "robot,process,Error a,x, a,x,E12 a,x,NO_ERROR a,x,OK a,x,canceled a,x,W1"
    log = read(rows, failed_if="error", success=["w1"])
    assert field(log, "outcome") == [UNMARKED, NO, YES, YES, UNKNOWN, YES]
    assert log.notes[0] == "counted as failures: Error 'E12' (1 row, from line 3); see --success"


def test_a_time_that_was_never_set_is_not_1970(read):
    log = read("robot,process,start,end a,x,1710428966,1710428970 b,x,0,1710428980")
    assert field(log, "seconds") == [4, None]
    assert log.notes[0].startswith("took no start from 1 row")


def test_an_end_in_the_year_9999_has_not_come_yet(read):
    log = read("robot,process,start,end a,x,2026-01-01,2026-01-02 b,x,2026-01-01,9999-12-31T23:59")
    assert field(log, "seconds") == [86400, None]
    assert log.notes[0].startswith("took no end from 1 row")


def test_a_duration_stands_in_for_an_end(evidence, read):
    assert "meet" in evidence(read("robot,process,start,duration a,x,0,5 b,x,5,1")).atoms
    assert field(read("robot,process,seconds a,x,5"), "seconds") == [5]


def test_columns_are_named_and_rows_left_out_by_option(evidence, read, atoms):
    rows = "process,task,status,shift a,x,odd,day b,x,odd,Night c,idle,odd,day"
    columns = {"robot": "Process", "outcome": ""}
    log = read(rows, columns=columns, leave_out=["Shift=night", "process=c"])
    assert atoms(log) == {("process", "a", "x"): 1}
    assert evidence(log).names == {"robot": ["a"], "process": ["x"]}
    assert log.notes[:2] == ["left out 1 row with Shift=night", "left out 1 row with process=c"]


def test_bad_rows_are_skipped_with_their_cause_unless_reading_is_strict(read):
    rows = "robot,process,start,end a,x,1,2 a,x,5,4 ,x,1,2 a,,1,2 a,x,soon,2"
    assert read(rows).skipped == [
        (3, "ends before it starts"),
        (4, "names no robot"),
        (5, "names no process"),
        (6, "start 'soon' is not a time"),
    ]
    with pytest.raises(InputError, match=":3: ends before it starts"):
        read(rows, strict=True)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("robot,process", {}, "has no rows to learn from"),
        ("robot,process ,x", {}, ":2: names no robot, and no other row"),
        ("who,process a,x", {}, "no robot column among 'who', 'process'; name it with --robot"),
        ("robot,process a,x", {"columns": {"case": "Job"}}, "no column 'Job'"),
        ("robot,process a,x", {"columns": {"colour": "x"}}, "no 'colour' column"),
        ("robot,process a,x", {"failed_if": "Scrap"}, "no column 'Scrap'"),
        ("robot,process a,x", {"leave_out": ["shift=day"]}, "no column 'shift'"),
        ("robot,process a,x", {"leave_out": ["Start"]}, "COLUMN=VALUE"),
        ("robot,process a,x", {"leave_out": ["robot=a"]}, "no rows to learn from; left out 1"),
        ("robot,process a,x", {"success": ["Odd"], "failure": ["odd"]}, "cannot mean both"),
    ],
)
def test_refusals(read, rows, options, message):
    with pytest.raises(InputError, match=message):
        read(rows, **options)


def outcomes(log):
    return log.content.rows["outcome"].tolist()


@pytest.mark.parametrize(
    "words",
    [
        "scheduled started suspended resumed completed",
        "QUEUED IN_PROGRESS PAUSED IN_PROGRESS Status.SUCCEEDED",
        "assigned begins pausing resuming finishes",
        "STATUS_ACCEPTED STATUS_EXECUTING STATUS_EXECUTING STATUS_EXECUTING STATUS_SUCCEEDED",
    ],
)
@pytest.mark.parametrize("heading", ["state", "event"])
def test_lifecycle_words_are_known_in_their_inflections(read, words, heading):
    rows = " ".join(f"a,x,{time},{word}" for time, word in enumerate(words.split()))
    log = read(f"robot,process,time,{heading} {rows}")
    assert (field(log, "seconds"), outcomes(log)) == ([3], [YES])


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("1:running 1:running 1:done 1:done 2:running 2:failed 1:done 2:failed", [YES, NO]),
        ("1:running 1:failed 1:running 1:done 1:done", [NO, YES]),
        (":running :running :done :done :running :failed :failed :running", [YES, NO, UNKNOWN]),
        # These are plain tables, in which equal rows are more executions.
        (":done :done :failed :running :done :done :failed", [YES, YES, NO, UNKNOWN, YES, YES, NO]),
        ("1:done 1:done 1:failed", [YES, YES, NO]),
        (":started :started :done :done", [YES, YES]),
    ],
)
def test_a_status_that_is_sent_again_counts_once(read, events, expected):
    rows = (f"a,x,{time},{event.replace(':', ',')}" for time, event in enumerate(events.split()))
    assert outcomes(read(f"robot,process,time,action_id,status {' '.join(rows)}")) == expected


def test_a_named_instance_is_one_execution(read):
    rows = "robot,process,uid,status a,x,1,done a,x,1,done a,x,2,done"
    assert read(rows, columns={"instance": "uid"}).records == 2


def test_an_export_with_work_under_way_keeps_its_rows_apart(read):
    log = read("robot,process,start,end,status a,x,0,,running a,x,5,9,done a,x,10,12,done")
    assert (field(log, "seconds"), outcomes(log)) == ([None, 4, 2], [UNKNOWN, YES, YES])
    log = read(
        "robot,process,start,end,status a,x,0,,running a,x,0,,running a,x,0,9,done a,x,0,9,done"
    )
    assert (field(log, "seconds"), outcomes(log)) == ([9], [YES])


def test_reassigned_work_is_one_execution_by_the_robot_that_ends_it(read):
    log = read("case,robot,process,lifecycle,time 1,a,x,start,0 1,b,x,reassign,2 1,b,x,complete,9")
    assert (log.content.robots, field(log, "seconds")) == (["b"], [9])


@pytest.mark.parametrize(
    ("heading", "options", "expected"),
    [
        ("success", {}, [NO, YES]),
        ("outcome", {}, [NO, YES]),
        ("exit_code", {}, [YES, NO]),
        ("failed", {}, [YES, NO]),
        ("status", {"success": ["1"]}, [NO, YES]),
        ("status", {"success": ["0"]}, [YES, NO]),
        ("result", {"failed_if": "result"}, [YES, NO]),
        ("status", {"success": ["3"], "failure": ["4"]}, [UNKNOWN, UNKNOWN]),
        ("status", {}, "could be a flag or an exit code"),
        ("Result", {}, "could be a flag or an exit code"),
        ("had_error", {"columns": {"outcome": "had_error"}}, "say --failed-if 'had_error'"),
    ],
)
def test_0_and_1_are_read_only_where_their_meaning_is_plain(read, heading, options, expected):
    rows = f"robot,process,{heading} a,x,0 a,x,1"
    if isinstance(expected, str):
        with pytest.raises(InputError, match=f":2: {heading} '0' .*{expected}"):
            read(rows, **options)
    else:
        assert outcomes(read(rows, **options)) == expected


@pytest.mark.parametrize(
    "table",
    [
        "date_started,date_finished 2025-01-06T09:00:00,2025-01-06T09:01:30",
        "startedAt,completedAt 1736154000000,1736154090000",
        "t_start,t_end 10,100",
        "start_ms,end_ms 1000,91000",
        "DateStarted,TimeStarted,TimeEnded 2025-01-06,23:59:00,00:00:30",
        "start,duration_ms 0,90000",
        "start,Elapsed(min) 0,1.5",
        "start,duration 0,0:01:30",
    ],
)
def test_times_under_other_headings(read, table):
    header, row = table.split()
    assert field(read(f"robot,process,{header} a,x,{row}"), "seconds") == [90]


def test_what_looks_like_a_time_or_an_outcome_is_named(read):
    log = read(
        "robot,process,made,wait_time,verdict,error_code,state,x,due "
        "a,x,2025-01-06,3,failed,0,TX,1.5,2025-01-07"
    )
    assert outcomes(log) == [UNMARKED]
    assert "not read as a time: 'made', 'wait_time';" in log.notes[0]
    assert "not read as an outcome: 'verdict', 'error_code';" in log.notes[1]


def test_context_keeps_numbers_as_numbers_and_ids_as_text(read):
    log = read("robot,process,Load(kg),bin,start,note a,x,1.5,007,dock,none a,x,NA,12,hall,n/a")
    assert {key: column.values() for key, column in log.content.context.items()} == {
        "load_kg": [1.5, None],
        "bin": ["007", 12],
        "start_2": ["dock", "hall"],
        "note": ["none", None],
    }


def test_another_column_may_be_the_place(read):
    assert "'Zone'; see --place" in read("robot,process,Zone a,x,dock").notes[0]
    log = read("robot,process,place,Zone a,x,3rd,dock", columns={"place": "zone"})
    context = {key: column.values() for key, column in log.content.context.items()}
    assert (context, log.notes) == ({"place_2": ["3rd"], "place": ["dock"]}, [])


def test_each_row_keeps_its_own_spelling(read):
    log = read("robot,process UGV1,move ugv1,moving")
    assert log.content[:2] == (["UGV1", "ugv1"], ["move", "moving"])


def test_nobody_is_no_robot(read):
    log = read("robot,process n/a,x -,x NULL,x Unassigned,x NA,x Nan,x a,N/A")
    assert (log.content.robots, len(log.skipped)) == (["NA", "Nan"], 5)


def test_artificial_rows_are_left_out_but_a_robot_may_really_start(read):
    log = read("robot,process Start,Start ,End a,[start] a,▶ a,start b,x")
    assert (log.content.processes, log.skipped) == (["start", "x"], [])
    assert log.notes == ["left out 4 artificial Start or End rows"]


def test_a_missing_column_may_be_filled(read):
    log = read("task,place x,dock y,", fill={"robot": "a", "Place": "yard"})
    assert (log.content.robots, log.content.context["place"].values()) == (["a"], ["dock", "yard"])
