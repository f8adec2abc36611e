"""Following files and pipes, through whatever goes wrong."""

import asyncio
import json
import os
import random
import resource
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import pytest

from crewlog import KnowledgeBase
from crewlog.service.file_feed import FileFeed
from crewlog.service.fleet import LiveFleet
from crewlog.service.workers import Workers

SEEDS = range(int(os.environ.get("CREWLOG_FAULT_SEEDS", 1)))
HEADER = "robot,process,time,outcome\n"


def rows(*numbers):
    return "".join(f"r{n},lift,2026-03-02 09:{n:02},ok\n" for n in numbers)


def append(file, text):
    with file.open("a") as stream:
        stream.write(text)


def test_a_log_is_followed_through_rotation_and_a_restart(serve, tmp_path):
    log = tmp_path / "log.csv"
    service = serve("--follow", "log.csv")
    log.write_text(HEADER + rows(0) + rows(1)[:5])
    service.has(1)
    append(log, rows(1)[5:] + rows(2))
    service.has(3)
    log.rename(tmp_path / "log.csv.1")
    log.write_text(HEADER + rows(4))
    service.has(4)
    append(tmp_path / "log.csv.1", rows(3))
    service.has(5)
    service.process.terminate()
    service.process.wait()

    append(log, rows(5))
    for number in (6, 7):
        for old in sorted(tmp_path.glob("log.csv.?"), reverse=True):
            old.rename(old.with_suffix(f".{int(old.suffix[1:]) + 1}"))
        log.rename(tmp_path / "log.csv.1")
        time.sleep(0.02)
        log.write_text(HEADER + rows(number))
    subprocess.run(["gzip", "log.csv.2", "log.csv.3"], cwd=tmp_path, check=True)
    service = serve("--follow", "log.csv")
    assert [(e["robot"], e["process"]) for e in service.has(8)] == [
        (f"r{n}", "lift") for n in range(8)
    ]
    assert not service.trouble()


def test_a_log_that_cannot_be_read_is_named_and_so_is_each_bad_row(serve, tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n1,2\n")
    (tmp_path / "other.csv").write_text(HEADER + rows(*range(40)) + "r1,lift,never,ok\n" * 15)
    service = serve("--follow", "log.csv", "--follow", "other.csv")
    service.said("other.csv:56: skipped: ")
    service.said("log.csv: no robot column")
    assert "log.csv: no robot column" in service.trouble()


def test_a_pipe_of_rows_loses_only_its_bad_lines(serve):
    service = serve("--follow", "-", "--robot", "unit", stdin=subprocess.PIPE)
    pipe, sent = service.process.stdin, 0
    pipe.write(b"unit,process,outcome\n")
    for size in (1, 150, 2):
        pipe.write(b"r1,lift,ok\n" * size + b"r1,too,many,cells\n")
        pipe.flush()
        service.has(sent := sent + size)
    pipe.write(b"r2,lift,failed")
    pipe.close()
    assert service.has(154)[-1]["outcome"] == "failed"
    service.said("stdin:154: skipped: ")


BAD_LINES = (
    b"r1,lift,01/03/2026 08:00:00,,0,an, unquoted, comma\n",
    b'r1,"an open quote,01/03/2026 08:00:00,,0\n',
    b"\0" * 40 + b"\n",
    b"r1,lift,yesterday,,0\n",
)


def set_room(service, size):
    """Let the workers write files up to this size. With 0, it is as if the disk were full."""
    for pid in service.workers():
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


class Fleet:
    """Writes a day-first log that marks only failures, and undated rows to a pipe."""

    HEADER = b"robot,process,time,outcome,number\n"

    def __init__(self, log, pipe, rng):
        self.log, self.pipe, self.rng = log, pipe, rng
        self.logged, self.piped = {}, Counter()
        log.write_bytes(self.HEADER + b"r0,lift,28/02/2026 23:00:00,failed,0\n")
        self.logged[0] = 1772319600, "failed"
        pipe.write(b"robot,process,outcome\n")

    def work(self):
        for _ in range(self.rng.randint(1, 5)):
            number, failed = len(self.logged), self.rng.random() < 0.1
            clock = f"01/03/2026 09:{number // 60:02}:{number % 60:02}"
            self.write(f"r{number % 3},lift,{clock},{'failed' * failed},{number}\n".encode())
            self.logged[number] = 1772355600 + number, "failed" if failed else "succeeded"
            self.piped[outcome := self.rng.choice(["failed", "succeeded"])] += 1
            self.pipe.write(f"r1,tow,{outcome}\n".encode())
        self.pipe.flush()

    def write(self, line):
        with self.log.open("ab") as stream:
            stream.write(line)

    def garble(self, line):
        self.write(line)
        self.pipe.write(line)

    def rotate(self):
        for old in sorted(self.log.parent.glob("log.csv.?"), reverse=True):
            old.rename(old.with_suffix(f".{int(old.suffix[1:]) + 1}"))
        self.log.rename(f"{self.log}.1")
        self.log.write_bytes(self.HEADER)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_faults_lose_no_row_and_count_none_twice(serve, tmp_path, seed):
    options = "--follow", "log.csv", "--follow", "-", "--timezone", "UTC"
    service, rng = serve(*options, stdin=subprocess.PIPE), random.Random(seed)
    fleet = Fleet(tmp_path / "log.csv", service.process.stdin, rng)

    def kill_workers():
        time.sleep(rng.uniform(0, 0.04))  # Now and then, just as the last rows are committed.
        for pid in service.workers():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def fill_disk():
        def is_said():
            set_room(service, 0)  # A worker may have been started since.
            fleet.work()
            return "stdin: " in service.trouble() and "disk" in service.trouble()

        service.eventually(is_said)
        set_room(service, resource.RLIM_INFINITY)

    faults = [kill_workers, fill_disk, *[fleet.rotate] * 3]
    faults += [lambda line=line: fleet.garble(line) for line in BAD_LINES]
    for fault in rng.sample(faults, len(faults)):
        fleet.work()
        fault()
        time.sleep(rng.choice([0.01, 0.05, 0.3]))
    fleet.work()

    service.has(len(fleet.logged) + fleet.piped.total())
    service.eventually(lambda: not service.trouble())
    lifts = service("executions", process="lift")
    assert {e["number"]: (e["start"] or e["end"], e["outcome"]) for e in lifts} == fleet.logged
    assert Counter(e["outcome"] for e in service("executions", process="tow")) == fleet.piped
    service.said(r"stdin:\d+: ")
    service.said(r"log\.csv(\.\d)?:\d+: ")


def test_a_pipe_of_statements(serve):
    service = serve("--follow", "-", stdin=subprocess.PIPE)
    for count, line in enumerate([b"Robot r1 failed lifting\n", b"a,b\nRobot r2 is towing\n"], 1):
        service.process.stdin.write(line)
        service.process.stdin.flush()
        service.has(count)
    service.said("stdin: skipped a,b")


def test_rows_that_cannot_be_stored_by_the_end_are_printed(serve, tmp_path):
    service = serve("--follow", "-", stdin=subprocess.PIPE)
    pipe = service.process.stdin
    pipe.write((HEADER + rows(1)).encode())
    pipe.flush()
    service.has(1)
    set_room(service, 0)
    pipe.write(rows(2, 3).encode())
    pipe.flush()
    service.process.terminate()
    assert service.process.wait(60) == 1
    printed = [line for line in service.log.read_text().splitlines() if line.startswith("{")]
    with KnowledgeBase(tmp_path / "team.db") as kb:
        kb.learn(map(json.loads, printed))
        assert [e["robot"] for e in kb.executions()] == ["r1", "r2", "r3"]


def test_a_file_that_a_rotation_hid_is_found_by_when_it_was_written(tmp_path):
    for name, number, written in (
        ("log.csv.2", 1, 100),
        ("log.csv.1", 2, 300),
        ("log.csv", 3, 400),
    ):
        (tmp_path / name).write_text(HEADER + rows(number))
        os.utime(tmp_path / name, (written, written))
    with KnowledgeBase() as kb:
        kb.follow(tmp_path / "log.csv")
        kb.follow(tmp_path / "log.csv", since=200)
        assert [e["robot"] for e in kb.executions()] == ["r2", "r3"]


def test_a_log_that_is_rotated_before_it_is_first_read_is_learned(tmp_path):
    log, workers = tmp_path / "log.csv", Workers.of(tmp_path / "team.db")
    for file, number in ((tmp_path / "log.csv.2", 1), (log, 2)):
        file.write_text(HEADER + rows(number))
        os.utime(file, (100 * number, 100 * number))
    feed = FileFeed("log.csv", log, LiveFleet(workers, 90), {})
    log.rename(tmp_path / "log.csv.1")
    log.write_text(HEADER + rows(3))

    async def robots_learned(kb):
        following = asyncio.create_task(feed.run())
        try:
            async with asyncio.timeout(90):
                while "r3" not in (robots := [e["robot"] for e in kb.executions()]):
                    await asyncio.sleep(0.05)
            return robots
        finally:
            following.cancel()
            await workers.close()

    with KnowledgeBase(tmp_path / "team.db") as kb:
        assert asyncio.run(robots_learned(kb)) == ["r2", "r3"]
