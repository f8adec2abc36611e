"""`replay` on small made-up logs, in which it is plain what could have been saved."""

import io
import json
import random
import re

import pytest
from click.testing import CliRunner

from crewlog import InputError, KnowledgeBase
from crewlog.cli.main import main
from crewlog.examples import shifts

MONDAY, DAY = 1_767_600_000, 86400
LAST_DAY = MONDAY + 3 * DAY


def lemon(robot, load, day):
    return 0.7 if robot == "a" else 0.03


@pytest.fixture(scope="module")
def kb(make_log, tmp_path_factory):
    with KnowledgeBase(tmp_path_factory.mktemp("replay") / "fleet.db", timezone="UTC") as fleet:
        rows = make_log(lemon, jobs_a_day=100)
        fleet.learn(row | {"error_code": None if row["outcome"] else "E12"} for row in rows)
        yield fleet


@pytest.fixture(scope="module")
def replay(kb):
    return kb.replay(LAST_DAY)


def test_it_saves_the_failures_of_a_poor_robot_and_says_where(kb, replay):
    logged = kb.executions(since=LAST_DAY)
    by_lemon = sum(row["outcome"] == "failed" and row["robot"] == "a" for row in logged)
    assert replay.observed.jobs == 100
    assert replay.observed.failures == sum(row["outcome"] == "failed" for row in logged)
    assert replay.observed.busy == 100 * len(logged)
    assert replay.baseline == pytest.approx(replay.observed)
    assert 0 < replay.saved.failures.low < by_lemon < replay.saved.failures.high
    assert replay.saved.on_time.estimate > 0.05
    assert "Not used, as known only after a try: error_code." in replay.assumptions
    assert replay.by_finding[0].finding.startswith("a ")
    assert replay.by_finding[0].failures > 0.7 * by_lemon
    parts = sum(part.failures for part in replay.by_finding)
    assert parts == pytest.approx(replay.saved.failures.estimate)


def test_the_command_gives_the_same_and_changes_nothing(kb, replay):
    kb.tell("busy(b). offline(c). free_at(d, 5).")  # The present has no bearing on the past.
    before, runner = kb.info(), CliRunner()
    printed = runner.invoke(main, ["replay", str(kb.path), "--since", str(LAST_DAY), "--json"])
    assert json.loads(printed.stdout)["saved"]["failures"] == replay.saved.failures._asdict()
    assert kb.info() == before
    assert re.search(r"^failures .* better$", str(replay), re.MULTILINE)


def test_failures_by_luck_are_not_saved(learned, make_log):
    replay = learned(make_log(lambda *_: 0.2)).replay(LAST_DAY)
    assert replay.saved.failures.low < 0 < replay.saved.failures.high
    assert re.search(r"^failures .* not shown to differ$", str(replay), re.MULTILINE)


def test_the_dispatcher_has_to_learn_what_began_in_the_period(learned, make_log):
    log = make_log(lambda robot, _, day: 0.95 * (robot in "ab" and day == 3), days=4)
    replay = learned(log).replay(LAST_DAY)
    assert 1.5 < replay.proposed.failures < replay.observed.failures / 2


def test_a_robot_works_only_when_the_log_shows_it_at_work(learned, make_log):
    def on_duty(robot, day):
        return robot == "a" or day != 2

    replay = learned(make_log(lemon, "ab", jobs_a_day=30, on_duty=on_duty))
    found = replay.replay(MONDAY + 2 * DAY)
    alone = len(replay.executions(outcome="failed", since=MONDAY + 2 * DAY, until=LAST_DAY))
    assert found.proposed.failures > 0.7 * alone


def test_what_if(learned, make_log):
    kb = learned(make_log(lambda robot, *_: 0.5 * (robot == "a"), "ab", jobs_a_day=40))
    plain, alone = kb.replay(LAST_DAY), kb.replay(LAST_DAY, without="b")
    assert alone.baseline == plain.baseline
    assert alone.proposed.wait > 3 * plain.proposed.wait
    assert alone.saved.failures.estimate < 0 < plain.saved.failures.estimate
    mended = kb.replay(LAST_DAY, without="b", serviced="a")
    assert mended.proposed.failures < alone.proposed.failures / 3
    more = kb.replay(LAST_DAY, demand=1.5)
    assert (more.proposed.jobs, more.baseline.jobs) == (60, 40)
    assert more.changes == ["with 50% more work"]
    assert "totals are of 60 jobs. Per 100 jobs" in str(more)
    assert kb.replay(LAST_DAY, demand=1.5, another="b").proposed.wait < more.proposed.wait


def test_the_rules_of_the_kb_bind_the_dispatcher(learned, make_log):
    kb = learned(make_log(lambda *_: 0, jobs_a_day=20))
    kb.tell("cannot(_, towing, Context) :- memberchk(load=Kg, Context), Kg > 30.")
    heavy = sum(row["load"] > 30 for row in kb.executions(since=LAST_DAY))
    replay = kb.replay(LAST_DAY)
    assert replay.proposed.jobs == 20 - heavy < 20
    assert f"no robot could be given, and that therefore never fail: {heavy}" in str(replay)


def test_a_choice_that_the_log_never_made_is_counted(learned, make_log):
    log = make_log(lemon, "ab", jobs_a_day=30)
    rows = [row | {"process": "lifting" if row["robot"] == "a" else "towing"} for row in log]
    kb = learned(rows)
    assert kb.replay(LAST_DAY).unsupported < 0.2
    kb.tell("can(b, lifting). cannot(a, lifting).")
    assert kb.replay(LAST_DAY).unsupported > 0.2


def test_a_bare_log_is_replayed_with_each_assumption_stated(learned):
    rows = [{"robot": "ab"[n % 2], "process": "x", "time": MONDAY + 45 * n} for n in range(20)]
    kb = learned(rows)
    kb.record("a", "x")
    replay = kb.replay(MONDAY, against="nearest")
    assert (replay.proposed.jobs, replay.proposed.on_time, replay.saved.on_time) == (20, None, None)
    assert "of work" not in str(replay)
    for lack in ("release", "deadline", "case", "duration", "outcome", "no time", "before", "map"):
        assert sum(lack in line for line in replay.assumptions) >= 1, lack


def test_a_trip_that_the_log_times_with_the_work_is_played_once(learned):
    stops = [0, *random.Random(0).choices(range(6), k=60)]
    kb = learned(
        {"robot": "a", "process": "x", "place": place, "outcome": True, "release": 700 * n}
        | {"start": 700 * n, "end": 700 * n + 60 + 100 * abs(place - stops[n])}
        for n, place in enumerate(stops[1:])
    )
    edges = (f"{n},{n + 1},100,false" for n in range(5))
    kb.learn(io.StringIO("\n".join(["from,to,cost,oneway", *edges])))
    replay = kb.replay(700 * 40)
    assert replay.observed.busy == 20 * 60
    assert replay.observed == replay.baseline == pytest.approx(replay.proposed)


def test_a_robot_that_did_two_things_at_once_may_again(learned):
    rows = [
        {"robot": "a", "process": "x", "start": start, "end": start + 90, "outcome": True}
        for start in range(0, 600, 60)
    ]
    replay = learned(rows).replay()
    assert replay.observed == replay.baseline
    assert replay.proposed.wait == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "best"}, "against is logged or nearest"),
        ({"demand": 30}, "such as 1.3"),
        ({"seed": -1}, "seed is a whole number"),
        ({"without": "e"}, "no robot is called 'e'"),
        ({"without": "a", "serviced": "a"}, "both left out and serviced"),
        ({"without": list("abcd")}, "none is left"),
        ({"since": MONDAY - DAY, "until": MONDAY - 1}, "no execution"),
    ],
)
def test_bad_options(kb, options, message):
    with pytest.raises(InputError, match=message):
        kb.replay(**options)


def test_a_log_with_no_times_is_refused(learned):
    with pytest.raises(InputError, match="no execution has a time"):
        learned([{"robot": "a", "process": "x", "outcome": True}]).replay()


def test_a_trouble_that_is_avoided_is_credited_though_its_robot_gets_more_work(learned):
    header, *rows = shifts.rows()
    replay = learned([dict(zip(header, row, strict=True)) for row in rows]).replay()
    [ramp] = [part for part in replay.by_finding if "ramp" in (part.finding or "")]
    assert 1 < ramp.failures < 4  # Four of amr1's seven jobs there failed.
