"""A log that is read again from where it left off gives what reading it whole does."""

import gzip
import json
import random
from itertools import count, pairwise

import pytest

from crewlog import KnowledgeBase
from crewlog.errors import InputError
from crewlog.kb.ingest import inputs
from crewlog.readers.logs import lifecycle, resuming, rmf
from crewlog.readers.logs.formats import read_log
from crewlog.readers.logs.options import LogOptions
from crewlog.readers.logs.resuming import Excerpt
from crewlog.readers.streams import StreamReader

ROBOTS = "abc"


def interleaved(rng, lines_of):
    """The lines of each robot, mixed, as by a busy fleet. `lines_of` is given the clock."""
    now = [1_736_150_000]
    robots = [lines_of(robot, lambda: now[0]) for robot in ROBOTS]
    while True:
        now[0] += 1
        yield next(rng.choice(robots))


def plain_rows(rng):
    yield "robot,process,time,outcome"
    for time in count(1_736_150_000):
        yield f"{rng.choice(ROBOTS)},x,{time},{rng.choice(['ok', 'failed'])}"


def start_and_complete(rng):
    def lines_of(robot, now):
        for job in count():
            yield f'{robot},x,start,{now()},,"job\n{job}"'
            if rng.random() < 0.3:  # Another runs beside it.
                yield f"{robot},x,start,{now()},,"
                yield f"{robot},x,complete,{now()},failed,"
            if (robot, job) != ("a", 9):  # One end is lost.
                yield f"{robot},x,complete,{now()},{rng.choice(['ok', 'failed'])},"

    yield "robot,process,lifecycle,time,outcome,note"
    yield from interleaved(rng, lines_of)


def statuses(rng):
    return ["RUNNING"] * rng.randint(1, 3) + [rng.choice(["FINISHED", "FAILED"])] * rng.randint(
        1, 3
    )


def heartbeats(rng, with_ids=True):
    def lines_of(robot, now):
        for job in count():
            for status in statuses(rng):
                row = {"robot": robot, "action": "x", "status": status, "timestamp": now()}
                yield json.dumps(row | ({"instance": job % 5} if with_ids else {}))

    return interleaved(rng, lines_of)


def vda5050(rng, indent=None):
    def steps():
        """What changes in the course of an order, which may be retried, stopped or cancelled."""
        for kind, at, ahead in (("pick", "b", "c"), ("drop", "c", "")):
            yield {"errors": [{"errorType": "lost", "errorLevel": "FATAL"}] * (rng.random() < 0.1)}
            yield {"errors": [], "lastNodeId": at, "nodeStates": [{"nodeId": n} for n in ahead]}
            retried = ["RUNNING", "RETRIABLE"] * (rng.random() < 0.2)
            yield from ({kind: status} for status in retried + statuses(rng))
            if rng.random() < 0.1:
                yield {"drop": "FAILED", "cancelOrder": "FINISHED", "nodeStates": []}
                return

    def lines_of(robot, now):
        for order in count():
            nodes = [{"nodeId": node} for node in "bc"]
            state = {"pick": "WAITING", "drop": "WAITING", "lastNodeId": "a", "nodeStates": nodes}
            for change in [{}, *steps()]:
                state |= change | {"orderId": order, "timestamp": now()}
                state["actionStates"] = [
                    {"actionId": f"{key}{order % 2}", "actionType": key, "actionStatus": state[key]}
                    for key in ("pick", "drop", "cancelOrder")
                    if key in state
                ]
                yield f"uagv/v2/acme/{robot}/state {json.dumps(state, indent=indent)}"

    return interleaved(rng, lines_of)


def open_rmf(rng):
    def lines_of(robot, now):
        for job in count():
            start, trouble = now(), ["error"] * (rng.random() < 0.3)
            for status in ["underway", *trouble, "underway", "completed", "completed"]:
                yield json.dumps(
                    {
                        "booking": {"id": f"{robot}{job % 3}"},
                        "category": "x",
                        "assigned_to": {"name": robot},
                        "unix_millis_start_time": start * 1000,
                        "unix_millis_finish_time": now() * 1000,
                        "status": status,
                    }
                )

    return interleaved(rng, lines_of)


LOGS = {
    "plain rows": plain_rows,
    "start and complete": start_and_complete,
    "heartbeats": heartbeats,
    "heartbeats with no ids": lambda rng: heartbeats(rng, with_ids=False),
    "VDA 5050": vda5050,
    "VDA 5050, indented": lambda rng: vda5050(rng, indent=1),
    "Open-RMF": open_rmf,
}


def by_line(executions, lines=None):
    robots, _, rows, context = executions
    values = {key: column.values() for key, column in context.items()}
    return [
        (
            row["line"] if lines is None else lines[row["line"]],
            robots[row["robot"]],
            str(row[["start", "end", "outcome"]]),
            sorted((key, of[at]) for key, of in values.items() if of[at] is not None),
        )
        for at, row in enumerate(rows)
    ]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", LOGS)
def test_resuming_agrees_with_reading_whole(saved, monkeypatch, kind, seed):
    monkeypatch.setattr(lifecycle, "_OPENING_EXECUTIONS", 4)
    monkeypatch.setattr(lifecycle, "_RECENT_ROWS", 6)
    monkeypatch.setattr(rmf, "_RECENT_TASKS", 2)
    monkeypatch.setattr(resuming, "_OPENING_ROWS", 5)
    monkeypatch.setattr(resuming, "_BLOCK", 500)
    rng = random.Random(seed)
    source = LOGS[kind](rng)
    whole = "".join(f"{next(source)}\n" for _ in range(300))
    known, resume, resumed = [], None, 0
    for size in [*sorted(rng.sample(range(len(whole)), 12)), len(whole)]:  # Mostly in mid-line.
        path = saved(whole[:size], "log")
        try:
            expected = read_log(path)
        except InputError:  # No work has ended yet, or the file stops inside a cell of two lines.
            continue
        following = None
        if resume:
            excerpt = Excerpt.of(path, resume)
            log = read_log(saved(excerpt.content, "excerpt"))
            following = excerpt.next_resume(log.resume)
        if following:
            known = [each for each in known if not resume.renews(each[0])]
            known += [
                each for each in by_line(log.content, excerpt.lines) if resume.renews(each[0])
            ]
            assert sorted(known) == sorted(by_line(expected.content))
            resumed += 1
        else:
            known = by_line(expected.content)
        resume = following or expected.resume
    assert resumed >= 8
    assert resume.opening + len(resume.carried) < 0.7 * resume.line


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(b"robot,process\na,x\n"),
        "robot,process\na,x\n".encode("utf-16"),
        b"robot,process\ra,x\r",
        b'[\n{"robot": "a", "process": "x"}\n]',
    ],
)
def test_a_file_that_cannot_be_cut_into_lines_is_read_whole(saved, content):
    assert read_log(saved(content, "log")).resume is None


@pytest.mark.parametrize("kind", LOGS)
def test_a_kb_that_follows_a_log_ends_as_one_that_reads_it_once(saved, monkeypatch, kind):
    source, sizes = LOGS[kind](random.Random(0)), []
    lines = [f"{next(source)}\n" for _ in range(700)]
    read_file = inputs.read_file

    def measured(known, path, *rest):
        sizes.append(path.stat().st_size)
        return read_file(known, path, *rest)

    monkeypatch.setattr(inputs, "read_file", measured)
    with KnowledgeBase(auto_refit=False) as following, KnowledgeBase(auto_refit=False) as once:
        for size in (30, 31, 200, 207, 400, 650, 700):
            following.learn(path := saved("".join(lines[:size]), "log"))
        assert sizes[-1] < 0.75 * path.stat().st_size
        once.learn(path)
        assert following.executions() == once.executions()


@pytest.mark.parametrize("kind", LOGS)
def test_a_stream_gives_each_execution_of_the_whole_log_once(kind):
    rng, reader, found = random.Random(0), StreamReader("pipe", LogOptions()), []
    source = LOGS[kind](rng)
    rows = [f"{next(source)}\n".encode() for _ in range(300)]
    pieces = b"".join(rows).splitlines(True) if "indented" in kind else rows
    cuts = [0, 1, *sorted(rng.sample(range(2, len(pieces)), 15)), len(pieces)]
    for start, stop in pairwise(cuts):
        news = reader.read(b"".join(pieces[start:stop]), is_last=stop == len(pieces))
        assert news.error is None
        found += by_line(news.executions)
    whole = by_line(read_log(b"".join(rows)).content)
    if kind == "start and complete":  # Of two like jobs at once, it cannot know which has ended.
        found, whole = ([(each[1], each[2].split(",")[1:]) for each in of] for of in (found, whole))
    assert sorted(found) == sorted(whole)
