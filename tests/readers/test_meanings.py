"""Cells keep their meaning: missing times, lengths, versions and texts that look like numbers."""

import io
from datetime import timedelta

import pyarrow.parquet
import pytest

from crewlog.readers.logs.context import marked
from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions
from crewlog.readers.tables.table import write_csv


def outcomes(text, **options):
    return read_log(text.encode(), LogOptions(**options)).content.rows["outcome"].tolist()


def test_work_that_never_started_is_no_failure():
    log = "robot,process,start,end,state\na,x,1,5,Aborted\na,x,,9,Aborted\na,x,9,,Executing\n"
    assert outcomes(log) == [-1, 2, 2]
    assert outcomes("robot,process,start,end,state\na,x,,9,Aborted\n") == [-1]


def test_work_that_never_ended_is_no_implied_success():
    assert outcomes("robot,process,start,end,outcome\na,x,1,5,failed\na,x,6,8,\na,x,9,,\n") == [
        -1,
        0,
        2,
    ]


def test_a_lone_row_that_ends_work_gives_its_end():
    rows = read_log(b"robot,process,event,time\na,x,complete,5\na,x,start,7\n").content.rows
    assert str(rows[["start", "end"]].tolist()) == "[(nan, 5.0), (7.0, nan)]"


def test_the_steps_of_a_run_are_its_rows():
    steps = [{"action": "mixing", "status": "Good"}, {"action": "pouring", "status": "Bad"}]
    log = read_log([{"robotSn": "a", "status": "done", "tools": [{"name": "t"}], "steps": steps}])
    assert (log.content.robots, log.content.processes) == (["a"], ["mixing", "pouring"])
    assert log.content.rows["outcome"].tolist() == [1, -1]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ({"timestamp_start": "20260504T0800", "timestamp_end": "20260504T0801"}, "[60.]"),
        ({"print_duration": 60}, "[60.]"),
        ({"print_duration": 60, "total_duration": 70}, "[nan]"),
        ({"wait_duration": 60}, "[nan]"),
        ({"duration_ms": timedelta(seconds=1.5)}, "[1.5]"),
    ],
)
def test_a_length_is_read_only_where_its_heading_leaves_no_doubt(cells, seconds):
    assert (
        str(read_log([{"robot": "a", "process": "x", **cells}]).content.rows["seconds"]) == seconds
    )


def test_a_parquet_duration_keeps_its_length_under_any_heading(tmp_path):
    columns = {"robot": ["a"], "process": ["x"], "duration_ms": [timedelta(seconds=1.5)]}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "log.parquet")
    assert read_log(tmp_path / "log.parquet").content.rows["seconds"].tolist() == [1.5]


def test_versions_are_text_and_merged_numbers_are_named():
    rows = [
        {"robot": "a", "process": "x", "Firmware": cell, "swVersion": cell, "build": cell}
        for cell in ("1.9", "1.10", "1.1")
    ]
    log = read_log(rows)
    values = [column.values() for column in log.content.context.values()]
    assert values == [["1.9", "1.10", "1.1"]] * 2 + [[1.9, 1.1, 1.1]]
    assert log.notes == [
        "read build '1.10' and '1.1' as one number; if they differ, say --text 'build'"
    ]
    log = read_log(rows, LogOptions(text=["Build"]))
    assert (log.content.context["build"].values(), log.notes) == (["1.9", "1.10", "1.1"], [])


def test_a_marked_text_stays_text():
    texts, stream = ["1e5", "-3", "'7", "007", "1,5"], io.StringIO()
    write_csv(stream, ["robot", "process", "lot"], [("a", "x", marked(text)) for text in texts])
    assert read_log(stream.getvalue().encode()).content.context["lot"].values() == texts


def test_a_count_of_failures_is_an_outcome_and_no_context():
    log = read_log(b"robot,process,rejects\na,x,3\n", LogOptions(failed_if="rejects"))
    assert list(log.content.context) == ["outcome_word"]


def test_a_duration_that_cannot_be_read_is_shown_with_its_line(saved):
    [note] = read_log(saved("robot,process,duration\na,x,0:01:30\na,x,01:30\n")).notes
    assert "from 1 row; on line 3, duration '01:30' is no length of time" in note


@pytest.mark.parametrize("slip", ["towing.", "\uff54owing"])
def test_names_that_differ_by_a_slip_are_pointed_out(saved, slip):
    notes = read_log(saved(f"robot,process\na,towing\nA,Towing\na,{slip}\n")).notes
    assert notes == [f"'towing' and {slip!r} look like one name; spell them alike"]
