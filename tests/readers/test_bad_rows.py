"""A bad row costs only itself, in a file and in a stream, and a feed keeps its reading."""

import json
import random

import pytest

from crewlog.errors import InputError
from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions
from crewlog.readers.streams import StreamReader

HEADER = "robot,process,start,status,note\n"
BAD_ROWS = {
    "has 6 cells under 5": b"x,tow,2026-03-02 09:00,ok,left, then right",
    "has a quote that is left open": b'x,tow,2026-03-02 09:00,ok,"left',
    "has a quote that is left open or out": b'x,"tow" bar,2026-03-02 09:00,ok,',
    "has a time zone where most": b"x,tow,2026-03-02T09:00+01:00,ok,",
    "is not a time": b"x,tow,01/02/2026,ok,",
    "holds NULs": b"x,to" + bytes(600),
    "holds NULs, or bytes": b"x,tow,2026-03-02 09:00,ok,\xff\xfe\x01\x81",
    "bytes that are no text": b"x,tow,\r\xc4\xbb\x86\xc3\x10,ok,",
    "is longer than": b"x,tow,2026-03-02 09:00,ok," + b"y" * 1_100_000,
}


def good(number):
    note = ["", "Küche", '"a, b"'][number % 3]
    return f"r{number},tow,2026-03-02 10:{number:02},ok,{note}\n".encode()


@pytest.mark.parametrize("cause", BAD_ROWS)
def test_a_bad_row_is_skipped_and_named(saved, cause):
    rows = [HEADER.encode(), *map(good, range(3)), BAD_ROWS[cause] + b"\n", *map(good, range(3, 6))]
    path = saved(b"".join(rows))
    log = read_log(path)
    assert log.content.rows["line"].tolist() == [2, 3, 4, 6, 7, 8]
    assert log.content.context["note"].values()[:3] == [None, "Küche", "a, b"]
    [(line, said)] = log.skipped
    assert line == 5
    assert cause in said
    with pytest.raises(InputError, match=":5: "):
        read_log(path, LogOptions(strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_a_stream_outlives_any_run_of_bad_rows(seed):
    rng, reader = random.Random(seed), StreamReader("pipe", LogOptions())
    bad = [row + b"\n" for row in list(BAD_ROWS.values())[:-1]]
    rows = [*map(good, range(10, 50)), *bad]
    rng.shuffle(rows)
    rows = [HEADER.encode(), *map(good, range(10)), *rows]
    read = [reader.read(b"".join(rows[at : at + 4])) for at in range(0, len(rows), 4)]
    robots = [robot for news in read for robot in news.executions.robots]
    assert sorted(robots) == sorted(f"r{number}" for number in range(50))
    named = [
        remark.split(":")[1] for news in read for remark in news.remarks if "skipped" in remark
    ]
    assert named == [str(line) for line, row in enumerate(rows, 1) if row in bad]


def test_one_doubtful_outcome_is_neither(saved):
    log = read_log(saved("robot,process,status\na,x,ok\na,x,failed\na,x,1\n"))
    assert log.content.rows["outcome"].tolist() == [1, -1, 2]


def test_a_damaged_line_of_json_is_skipped(saved):
    row = b'{"robot": "a", "process": "x"}\n'
    log = read_log(saved(row + bytes(9) + row + b'{"a":' * 100_000 + b"}\n" + row, "log.jsonl"))
    assert (log.records, [line for line, _ in log.skipped]) == (2, [2, 3])


def test_a_log_that_was_truncated_under_its_writer_is_read_past_the_hole(saved):
    assert read_log(saved(bytes(100_000) + HEADER.encode() + good(1))).records == 1


@pytest.mark.parametrize("header", ["", "agent,task,start,status\n"])
def test_the_next_file_of_a_feed_is_read_as_the_last_was(saved, header):
    january = read_log(saved("robot,process,start,status\na,x,31/01/2026 09:00,failed\n"))
    path = saved(header + "a,x,01/02/2026 09:00,ok\n", "log")
    february = read_log(path, LogOptions(**json.loads(json.dumps(january.conventions))))
    assert february.content.rows["start"] - january.content.rows["start"] == [86400]


def test_a_stream_keeps_its_rows_until_it_can_read_them():
    reader = StreamReader("pipe", LogOptions())
    assert "day-first" in reader.read(b"robot,process,start\na,x,01/02/2026\n").error
    news = reader.read(b"b,x,13/02/2026\n")
    assert (news.executions.robots, news.error) == (["a", "b"], None)


def test_a_stream_that_marks_only_failures_goes_on_implying_successes():
    reader = StreamReader("pipe", LogOptions())
    reader.read(b"robot,process,outcome\n" + b"a,x,\n" * 150 + b"a,x,failed\na,x,\n")
    assert reader.read(b"a,x,\n").executions.rows["outcome"].tolist() == [1]


def test_a_stream_gives_work_as_soon_as_it_ends_though_an_earlier_end_was_lost():
    reader = StreamReader("pipe", LogOptions())
    assert not reader.read(b"robot,process,event,time\na,x,start,1\n").executions.size
    for time in range(10, 600, 10):
        news = reader.read(f"a,x,start,{time}\na,x,failed,{time + 3}\n".encode())
        assert news.executions.rows[["start", "seconds"]].tolist() == [(time, 3)]
    assert reader.read(b"", is_last=True).executions.rows["start"].tolist() == [1]


def test_a_brokers_bad_payload_is_named_and_missing_orders_are_asked_for():
    reader, topic = StreamReader("broker", LogOptions()), "uagv/v2/acme/a1/state"
    untyped = {"actionStates": [{"actionId": "1", "actionStatus": "FINISHED"}]}
    news = reader.read_messages([(topic, json.dumps(untyped).encode()), (topic, b'{"act\xff')])
    assert [(state.robot, state.group) for state in news.states] == [("a1", "acme")]
    assert news.remarks[0] == f"broker:2: skipped: the payload on {topic} is not JSON"
    assert "the orders are needed" in news.remarks[1]
