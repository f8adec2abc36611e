"""A KB's time zone, its copies, and forgetting by age."""

import random
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from crewlog import CrewlogWarning, InputError, KnowledgeBase, StoreError
from crewlog.cli.main import main
from crewlog.kb.storage.parts import StateChanges

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()
LOG = "robot,process,time", "r1,tow,2026-03-02 10:00"


def run(*args):
    return CliRunner().invoke(main, args)


@pytest.fixture
def new_york(monkeypatch):
    import tzlocal

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        tzlocal.reload_localzone()
        yield
    time.tzset()
    tzlocal.reload_localzone()


def test_times_are_read_and_shown_in_the_kbs_zone(write):
    run("learn", "team.db", write("log.csv", *LOG), "--timezone", "Europe/Berlin")
    assert "2026-03-02T10:00:00+01:00" in run("executions", "team.db").output
    with KnowledgeBase("team.db") as kb:
        kb.record("r2", "tow", start="2026-03-02T10:00")
        kb.tell("2026-03-02 10:00 Robot r3 towed")
        assert [e["start"] for e in kb.executions(since="2026-03-02T10:00")] == [NINE] * 3


def test_a_new_kb_takes_the_machines_zone_and_says_so(write, new_york):
    with KnowledgeBase("team.db") as kb:
        assert "this machine's, America/New_York" in str(kb.learn(write("log.csv", *LOG)))
        kb.tell("at(r1, dock)")
        kb.tell("at(r1, yard)", time=datetime.now())
        assert kb.query("at(r1, P)") == [{"P": "yard"}]


def test_a_log_keeps_its_zone_until_it_is_replaced(write):
    run("learn", "team.db", write("log.csv", *LOG), "--timezone", "UTC")
    assert (
        "01:00:00Z"
        in run("learn", "team.db", "log.csv", "--timezone", "Asia/Tokyo", "--dry-run").output
    )
    with KnowledgeBase("team.db") as kb:
        assert kb.timezone.key == "UTC"
    with KnowledgeBase("team.db", timezone="Europe/Berlin") as kb:
        assert "read in UTC" in str(kb.learn(write("log.csv", *LOG, "r1,tow,2026-03-02 11:00")))
        assert [e["start"] - NINE for e in kb.executions()] == [3600, 7200]
        kb.learn("log.csv", replace=True)
        assert [e["start"] - NINE for e in kb.executions()] == [0, 3600]


@pytest.mark.parametrize("name", ["Mars/Olympus", "../etc", ""])
def test_an_unknown_zone_makes_no_kb(write, name):
    with pytest.raises(InputError, match="is not a time zone"):
        KnowledgeBase("team.db", timezone=name)
    assert not Path("team.db").exists()


def test_a_backup_is_a_whole_kb_and_writes_over_nothing(kb, write):
    kb.learn(write("log.csv", *LOG))
    kb.tell("busy(r1)")
    assert run("backup", "team.db", "copy.db").exit_code == 0
    kb.record("r2", "tow")
    with KnowledgeBase("copy.db") as copy:
        assert (copy.executions(), copy.query("busy(R)")) == (kb.executions("r1"), [{"R": "r1"}])
    for name in ("copy.db", "team.db", "log.csv", "nowhere/copy.db"):
        with pytest.raises(StoreError, match=name):
            kb.backup(name)
    assert sorted(file.name for file in Path().iterdir()) == ["copy.db", "log.csv", "team.db"]


def test_what_is_old_is_forgotten_for_good(kb, write):
    days = enumerate(["old1", "old2", "new3", "new4"], 1)
    rows = ["robot,process,start,end"]
    rows += [f"{robot},tow,2026-03-0{d} 09:00,2026-03-0{d} 10:00" for d, robot in days]
    kb.learn(write("log.csv", *rows), write("undated.csv", "robot,process", "new0,tow"))
    kb.tell("2026-03-01 09:00 Robot new3 switched from towing to docking due to old smoke")
    for day, place in enumerate(["oldyard", "dock", "gate"], 1):
        kb.tell(f"at(new3, {place})", time=f"2026-03-0{day}T08:00")
    assert (
        "Forgot 2 executions and 1 change"
        in run("forget", "team.db", "--before", "2026-03-03").output
    )
    assert b"old" not in Path("team.db").read_bytes().replace(b"hold", b"")
    assert kb.query("held_at(at(new3, P), '2026-03-03')") == [{"P": "dock"}]
    kb.learn(write("log.csv", *rows, "new5,tow,2026-03-05 09:00,2026-03-05 10:00"), failure="no")
    assert [e["robot"] for e in kb.executions()] == ["new3", "new4", "new5", "new0"]
    assert kb.forget(before="30h").count == 2
    with pytest.raises(InputError, match="say what to forget"):
        kb.forget("log.csv", before="30h")


@pytest.mark.parametrize("before", ["2962-03-02", "3m", "90", 90])
def test_a_likely_slip_forgets_nothing(kb, write, before):
    kb.learn(write("log.csv", *LOG, "r1,tow,2026-03-03 10:00"))
    with pytest.raises(InputError, match=str(before)):
        kb.forget(before=before)
    assert len(kb.executions()) == 2


def test_new_rows_from_a_forgotten_time_are_named(kb, write):
    kb.learn(write("log.csv", *LOG))
    kb.forget(before="2026-04-01")
    learned = kb.learn(write("log.csv", *LOG, "r2,tow,2026-03-09 10:00"))
    assert "2 reports that `forget` removed" in str(learned)


def test_a_record_that_looks_mistyped_is_kept_with_a_warning(kb):
    kb.record("MiR-01", "tow", start=NINE)
    with pytest.warns(CrewlogWarning, match="@same MiR-01, MiR-1"):
        kb.record("MiR-1", "tow")
    with pytest.warns(CrewlogWarning, match="over a year ahead"):
        kb.record("MiR-10", "tow", start="2962-03-02")
    assert len(kb.executions()) == 3


def test_a_long_history_of_state_stays_in_few_parts():
    rng, told = random.Random(0), {}
    with KnowledgeBase() as kb:
        for step in range(300):
            robot, when = f"r{rng.randrange(3)}", 1e9 + rng.randrange(step + 1)
            kb.tell(f"at({robot}, p{step})", time=when)
            told[robot, when] = f"p{step}"
        for when in range(10**9, 10**9 + 300, 30):
            expected = {r: place for (r, t), place in sorted(told.items()) if t <= when}
            assert {a["R"]: a["P"] for a in kb.query("held_at(at(R, P), T)", T=when)} == expected
        with kb._session.reading() as world:
            assert len(world.parts(StateChanges)) < 32


def test_text_that_looks_like_a_number_stays_text(kb, write):
    rows = "robot,process,lot,firmware", "r1,tow,1e5,1.10", "r1,tow,7,1.1"
    run("learn", "team.db", write("log.csv", *rows), "--text", "lot")
    kb.record("r2", "tow", firmware="1.10")
    assert [e["robot"] for e in kb.executions(firmware="1.10")] == ["r1", "r2"]
    with KnowledgeBase() as copy:
        copy.learn(write("out.csv", kb.export("csv")))
        found = [(e.get("lot"), e["firmware"]) for e in copy.executions()]
    assert found == [("1e5", "1.10"), ("7", "1.1"), (None, "1.10")]
