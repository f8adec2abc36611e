"""Nothing is lost: not to a kill, a full disk, another process or a wrong path."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from crewlog import KnowledgeBase, StoreError

KILLS = int(os.environ.get("CREWLOG_KILLS", 40))
BATCH = 50

forked = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*")


def reports(path="team.db"):
    with KnowledgeBase(path, create=False) as kb:
        return {relation.name: relation.reports for relation in kb.info().relations}


def keep_writing(acknowledge, run):
    with KnowledgeBase("team.db") as kb:
        for step in count():
            if run % 2:
                kb.tell(f"Robot r{step % 3} failed lifting box b1")
            else:
                rows = [
                    {"robot": f"r{n % 3}", "process": "lift", "outcome": "ok"} for n in range(BATCH)
                ]
                kb.learn([{**row, "case": f"{run}-{step}-{n}"} for n, row in enumerate(rows)])
            os.write(acknowledge, b".")


def test_a_kill_leaves_each_change_whole_or_absent(write):
    with KnowledgeBase("team.db") as kb:
        kb.learn([{"robot": "r1", "process": "lift", "outcome": ok} for ok in ("ok", "failed")])
        kb.tell("Robot r1 failed lifting box b1")
    rng, before = random.Random(0), reports()
    for run in range(KILLS):
        acknowledged, acknowledge = os.pipe()
        writer = forked.Process(target=keep_writing, args=(acknowledge, run))
        writer.start()
        os.close(acknowledge)
        with os.fdopen(acknowledged, "rb", buffering=0) as pipe:
            assert pipe.read(1)
            time.sleep(rng.uniform(0, 0.02 if run % 2 else 0.1))
            writer.kill()
            writer.join()
            done = 1 + len(pipe.read())
        after = reports()
        relation, size = ("fail_process", 1) if run % 2 else ("succ_process", BATCH)
        assert after[relation] - before[relation] in (done * size, (done + 1) * size)
        assert after["process"] == after["succ_process"] + after["fail_process"]
        assert after["target"] == after["fail_process"] - 1
        before = after
    with closing(sqlite3.connect("team.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def in_a_child(work):
    child = forked.Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_full_disk_changes_nothing(kb):
    kb.tell("Robot r1 docked")
    stored = Path("team.db").read_bytes()

    def learn_with_no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(stored) + 4096,) * 2)
        with pytest.raises(StoreError, match="full; nothing was changed"):
            kb.learn([{"robot": f"r{n % 2}", "process": "lift"} for n in range(800)])
        assert [relation.reports for relation in kb.info().relations] == [1]

    in_a_child(learn_with_no_room)
    assert Path("team.db").read_bytes() == stored


def test_a_read_only_file_is_read_and_not_changed(kb):
    kb.tell("Robot r1 docked")
    with closing(sqlite3.connect("team.db")) as db:
        stored = bytearray(db.serialize())
    stored[18] = 3  # SQLite's own mark of a read-only file, which binds root too.
    Path("frozen.db").write_bytes(stored)
    with KnowledgeBase("frozen.db") as frozen:
        with pytest.raises(StoreError, match="read-only"):
            frozen.tell("Robot r2 docked")
        assert frozen.query("process(R, _)") == [{"R": "r1"}]
    assert Path("frozen.db").read_bytes() == stored


@pytest.mark.parametrize("content", [b"robot,process\nr1,lift\n" * 20, b"x"])
def test_a_file_that_is_no_kb_is_left_alone(write, content):
    Path("log.csv").write_bytes(content)
    with pytest.raises(StoreError, match=r"log\.csv: not a crewlog KB"):
        KnowledgeBase("log.csv")
    assert Path("log.csv").read_bytes() == content


@pytest.mark.parametrize(
    ("pragma", "message"), [("user_version = 4", "newer crewlog"), ("application_id = 7", "not a")]
)
def test_a_newer_kb_and_another_database_are_left_alone(kb, pragma, message):
    with closing(sqlite3.connect("team.db")) as db:
        db.execute(f"PRAGMA {pragma}")
    stored = Path("team.db").read_bytes()
    with pytest.raises(StoreError, match=message):
        KnowledgeBase("team.db")
    assert Path("team.db").read_bytes() == stored


def test_a_truncated_kb_is_called_damaged(kb):
    kb.learn([{"robot": f"r{n % 2}", "process": "lift"} for n in range(2000)])
    Path("cut.db").write_bytes(Path("team.db").read_bytes()[:30000])
    with pytest.raises(StoreError, match="damaged"):
        reports("cut.db")


def test_a_copy_of_an_open_kb_has_everything(kb):
    kb.tell("Robot r1 docked")
    assert reports(shutil.copy("team.db", "backup.db")) == {"process": 1}


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_an_open_kb_sees_what_other_processes_tell(kb, counts, start):
    kb.tell("Robot r0 docked")
    with multiprocessing.get_context(start).Pool(2) as pool:
        telling = pool.starmap_async(
            KnowledgeBase.tell, [(kb, f"Robot r{n % 2} docked") for n in range(20)]
        )
        totals = []
        while not telling.ready():
            totals.append(sum(counts(kb).values()))
            time.sleep(0.01)
        telling.get()
    assert totals == sorted(totals)
    assert counts(kb) == {"r0 docking": 11, "r1 docking": 10}


def test_a_closed_kb_says_so(kb):
    kb.close()
    with pytest.raises(StoreError, match="closed"):
        kb.tell("Robot r1 docked")


@pytest.mark.parametrize("stage", ["reading", "fitting"])
def test_others_carry_on_while_a_learn_reads_and_fits(kb, write, stage):
    kb.tell("Robot r0 docked")
    write("log.csv", "robot,process", *(f"r{n % 9},p{n % 7}" for n in range(3000)))
    told = []

    def meanwhile(now, _done):
        if now == stage and not told:
            with (
                ThreadPoolExecutor(1) as thread,
                KnowledgeBase("team.db", auto_refit=False) as other,
            ):
                told.append(thread.submit(kb.count, "process", "r0", "docking").result(60))
                other.tell("Robot r0 docked")

    kb.learn("log.csv", progress=meanwhile)
    assert (told, reports()["process"]) == ([1], 3002)


def test_a_large_change_does_not_lock_readers_out(kb, write, monkeypatch):
    kb.tell("Robot r0 docked")
    write("log.csv", "robot,process", *(f"r{n % 9},p{n % 7}" for n in range(60_000)))
    seen = []
    monkeypatch.setattr("crewlog.kb.storage.store.WAIT_SECONDS", 0)
    monkeypatch.setattr("crewlog.kb.ingest.learn.checked", lambda *_: seen.append(reports()) or [])
    with KnowledgeBase("team.db", auto_refit=False) as writer:
        writer.learn("log.csv")
    assert seen == [{"process": 1}]


def test_a_writer_that_waits_says_so_and_heeds_ctrl_c(kb):
    with closing(sqlite3.connect("team.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        command = [sys.executable, "-m", "crewlog", "record", "team.db", "r1", "lift"]
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, preexec_fn=heed
        ) as waiting:
            assert "waiting for another process" in waiting.stderr.readline()
            waiting.send_signal(signal.SIGINT)
            assert waiting.wait(30) == 1
    assert kb.is_empty()
