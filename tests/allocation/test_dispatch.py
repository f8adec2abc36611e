"""`allocate` as a fleet's dispatcher: times, drop-offs, waiting, and fairness."""

import io
import json
import os
import random
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from crewlog import CrewlogWarning, InputError, KnowledgeBase

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


def job(name="t", **columns):
    return {"task": name, "process": "x", **columns}


@pytest.fixture
def depot(team, learn):
    """dock -100- hall -800- far, and a shop off the hall that only `b` can enter."""
    kb = team({"a": {"x": (48, 2, 30)}, "b": {"x": (48, 2, 30)}})
    edges = ("dock,hall,100,", "hall,far,800,", "hall,shop,50,lift")
    learn(kb, "map.csv", "from,to,cost,access,oneway", *(f"{edge},false" for edge in edges))
    return learn(kb, "state.pl", "at(a, dock).", "at(b, far).", "capability(b, lift).")


@pytest.fixture
def uneven(team):
    return team({"good": {"x": (49, 1, 60)}, "hopeless": {"x": (0, 50, 60)}})


def test_a_slightly_better_chance_is_not_worth_half_an_hour(team):
    kb = team({"slow": {"x": (98, 2, 1800)}, "quick": {"x": (97, 3, 60)}})
    assert kb.allocate([job(priority="urgent")]).robots == {"t": ["quick"]}


def test_failure_cost_weighs_chance_against_time(team):
    kb = team({"careful": {"x": (98, 2, 100)}, "hasty": {"x": (70, 30, 40)}})
    assert kb.allocate([job()], failure_cost=0).robots == {"t": ["hasty"]}
    assert kb.allocate([job()], failure_cost=600).robots == {"t": ["careful"]}
    assert kb.allocate([job()], failure_cost=0, min_chance=0.9).robots == {"t": ["careful"]}
    [(_, reason)] = kb.allocate([job()], min_chance=0.999).unassigned
    assert "under 0.999" in reason


def test_failure_cost_is_learned_from_the_pause_after_a_failure(kb):
    rows, clock = [], 0
    for number in range(60):
        won = number % 5 > 0
        rows.append(
            {"robot": "a", "process": "x", "start": clock, "end": clock + 30, "outcome": won}
        )
        clock += 30 + 10 + 240 * (not won)
    kb.learn(rows)
    assert kb.allocate([job()]).failure_cost == pytest.approx(2 * 240 + 30)


def test_a_delivery_goes_to_a_robot_that_can_reach_the_dropoff(depot):
    [one] = depot.allocate([job(place="dock", dropoff="shop", seconds=20)]).assignments
    assert (one.robots, one.start, one.end) == (["b"], 900, 1070)
    [(_, reason)] = depot.allocate([job(place="dock", dropoff="shop")], without="b").unassigned
    assert reason == "no robot can do it: a needs lift to go from hall to shop; b is left out"


def test_the_next_task_starts_from_the_dropoff(depot):
    tasks = [job("back", place="hall", dropoff="dock"), job("out", place="dock", dropoff="hall")]
    found = depot.allocate([t | {"seconds": 0} for t in tasks], max_tasks=2).assignments
    assert [(one.task, one.travel, one.end) for one in found] == [("out", 0, 100), ("back", 0, 200)]


@pytest.mark.parametrize(("now", "free"), [(NOW, "'2026-03-02T09:00:20Z'"), (500, 520), (None, 20)])
def test_a_robot_about_to_finish_there_beats_a_free_one_far_away(depot, now, free):
    depot.tell("free_at(a, 1000000)")
    assert depot.allocate([job(place="dock")], now=now).robots == {"t": ["b"]}
    depot.tell(f"free_at(a, {free})")
    [one] = depot.allocate([job(place="dock")], now=now).assignments
    assert (one.robots, one.start) == (["a"], 20)


def test_a_task_waits_for_a_much_better_robot_and_says_so(uneven):
    both = uneven.allocate([job("first"), job("second")])
    assert both.robots == {"first": ["good"]}
    assert both.unassigned[0].reason.startswith("it waits for good, whose chance is 0.9")
    uneven.tell("free_at(good, 60)")
    plan = uneven.allocate([job()])
    assert plan.robots == {"t": ["good"]}
    assert "t waits 60 s for good, whose chance is" in str(plan)
    assert uneven.allocate([job(pin="hopeless")]).robots == {"t": ["hopeless"]}


def test_deadlines_set_the_order_and_lateness_is_reported(uneven):
    tasks = [
        job("easy", seconds=10, deadline=(NOW + timedelta(hours=1)).isoformat()),
        job("tight", seconds=100, deadline=100),
        job("missed", seconds=10, deadline=150, release=NOW + timedelta(seconds=200)),
    ]
    plan = uneven.allocate(tasks, now=NOW, max_tasks=3, without=["hopeless"])
    found = {one.task: one for one in plan.assignments}
    assert [found[task].end for task in ("tight", "easy", "missed")] == [100, 110, 210]
    assert [found[task].late for task in ("tight", "easy", "missed")] == [0, 0, 60]
    assert found["tight"].on_time == pytest.approx(found["tight"].chance, abs=0.02)
    assert (found["easy"].on_time > 0.99, found["missed"].on_time) == (True, 0)


@pytest.mark.parametrize("max_tasks", [1, 2])
def test_a_new_job_does_not_pass_an_old_one(team, max_tasks):
    tasks = [job("new", release=-1), job("old", release=-2)]
    plan = team({"a": {"x": (9, 1, 60)}}).allocate(tasks, max_tasks=max_tasks)
    assert plan.assignments[0].task == "old"


def test_a_higher_priority_goes_first_though_it_is_longer(team):
    tasks = [job("short", seconds=20), job("urgent", seconds=100, priority=2)]
    assert team({"a": {"x": (9, 1)}}).allocate(tasks, max_tasks=2).assignments[0].task == "urgent"


def test_equal_robots_take_turns(team):
    kb, turns = team({robot: {"x": (19, 1, 60)} for robot in "abcde"}), Counter()
    for number in range(1, 31):
        [robot] = kb.allocate([job()]).robots["t"]
        kb.record(robot, "x", outcome="succeeded", start=100 * number, end=100 * number + 60)
        turns[robot] += 1
    assert min(turns[robot] for robot in "abcde") >= 4


@pytest.mark.parametrize("seconds", [(), (60,)])
def test_much_work_keeps_every_sound_robot_busy(team, seconds):
    kb = team({f"r{n}": {"x": (49 - n, 1 + n, *seconds)} for n in range(12)})
    plan = kb.allocate([job(n) for n in range(120)], max_tasks=40, seconds=0.3)
    loads = Counter(robot for [robot] in plan.robots.values())
    assert (len(loads), loads.total()) == (12, 120)


def test_another_robot_is_a_free_copy_for_one_answer(uneven):
    uneven.tell("busy(good)")
    assert uneven.allocate([job()], another="good").robots == {"t": ["good (2)"]}
    assert uneven.allocate([job()]).robots == {"t": ["hopeless"]}


def test_a_tasks_columns_are_context_or_are_named_as_unused(kb):
    kb.learn(
        {"robot": robot, "process": "x", "Load (kg)": load, "place": "ramp"}
        | {"outcome": n % 20 >= (2 if robot == "strong" else 15 if load > 30 else 0)}
        for robot in ("strong", "nimble")
        for n in range(200)
        for load in (10, 40)
    )
    with pytest.warns(CrewlogWarning, match="'colour' is not used"):
        plan = kb.allocate([job(load_kg=40, place="ramp", colour="red")])
    assert (plan.robots, plan.unused) == ({"t": ["strong"]}, ["colour"])
    assert plan.assignments[0].chance == kb.success("strong", "x", load_kg=40, place="ramp")
    assert kb.allocate([job(load_kg=10)]).robots == {"t": ["nimble"]}


@pytest.mark.parametrize("text", ["task,process\nt,x\n", json.dumps([job()]), json.dumps(job())])
def test_tasks_come_from_a_stream(uneven, text):
    assert uneven.allocate(io.BytesIO(text.encode())).robots == {"t": ["good"]}


def test_the_gantt_chart_has_a_bar_for_each_task_and_keeps_names_as_text(uneven):
    plan = uneven.allocate([job("<b>&", seconds=30), job("b", seconds=60, deadline=1)], max_tasks=2)
    bars = ElementTree.fromstring(plan.gantt()).findall("{*}g")
    assert [bar.find("{*}title").text for bar in bars] == [
        "b: x, 0 to 60 s, 59 s late",
        "<b>&: x, 60 to 90 s",
    ]
    assert [bar.find("{*}rect").get("width") for bar in bars] == ["480.0", "240.0"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"deadline": "soon"}, {}, ":1: deadline 'soon' is not a time"),
        ({"deadline": "2026-03-02"}, {"now": 50}, "is a date, and now is not"),
        ({"seconds": -1}, {}, ":1: seconds is how long"),
        ({"dropoff": "hall"}, {}, ":1: a task with a dropoff needs a place"),
        ({"deadline": 46095.3368}, {"now": NOW}, ":1: deadline '46095.3368' could be a spread"),
        ({}, {"reserve": 101}, "reserve is a number from 0 to 100"),
        ({}, {"robots": ["a"]}, "robots is a list of dicts"),
        ({}, {"robots": [{"robot": "a"}, {"robot": "A"}]}, "robots has A twice"),
        ({}, {"robots": [{"robot": "a", "battery": "low"}]}, "battery of a is a percentage"),
        ({}, {"robots": [{"robot": "a", "free_at": "soon"}]}, "free_at/2 of a: 'soon' is not"),
        ({"dedline": 5}, {}, "did you mean 'deadline'"),
        ({}, {"without": "c"}, "no robot is called 'c'"),
        ({}, {"min_chance": 90}, "min_chance is a number from 0 to 1"),
        ({}, {"failure_cost": -1}, "failure_cost is a number"),
        ({}, {"now": "today"}, "is not a time"),
    ],
)
def test_bad_times_and_options(depot, columns, options, message):
    with pytest.raises(InputError, match=message):
        depot.allocate([job(**columns)], **options)


@pytest.mark.parametrize("logs_approach", [True, False])
@pytest.mark.parametrize("logs_carry", [True, False])
def test_each_drive_counts_once(kb, learn, logs_approach, logs_carry):
    learn(kb, "map.csv", "from,to,cost,oneway", *(f"p{n},p{n + 1},100,false" for n in range(5)))
    rng, rows, at = random.Random(0), [], 0
    for start in range(0, 200_000, 2000):
        place, dropoff = rng.sample(range(6), 2)
        driving = logs_approach * abs(place - at) + logs_carry * abs(dropoff - place)
        rows.append({"robot": "a", "process": "x", "place": f"p{place}", "dropoff": f"p{dropoff}"})
        rows[-1] |= {"start": start, "end": start + 200 + 100 * driving}
        at = dropoff
    kb.learn(rows)
    kb.tell("at(a, p0)")
    for place, dropoff in ((0, 1), (2, 5)):
        [one] = kb.allocate([job(place=f"p{place}", dropoff=f"p{dropoff}")]).assignments
        assert one.end == pytest.approx(200 + 100 * dropoff, abs=25)


def test_an_unknown_place_leaves_only_its_own_task_unassigned(depot):
    plan = depot.allocate([job("lost", place="dock", dropoff="shpo"), job("fine", place="dock")])
    assert plan.robots == {"fine": ["a"]}
    assert plan.unassigned == [("lost", "the map has no place 'shpo'; is it 'shop'?")]


@pytest.mark.parametrize("max_tasks", [1, 2])
def test_a_task_that_is_released_in_hours_holds_no_robot_from_a_short_job(team, max_tasks):
    tasks = [job("later", release=7200, priority="urgent"), job("short")]
    plan = team({"a": {"x": (9, 1, 60)}}).allocate(tasks, max_tasks=max_tasks)
    assert (plan.assignments[0].task, plan.assignments[0].start) == ("short", 0)
    assert all("released only in 7,200 s" in reason for _, reason in plan.unassigned)


def test_a_later_task_gets_only_a_robot_that_the_present_ones_can_spare(team):
    kb = team({"a": {"x": (49, 1, 60)}, "b": {"x": (40, 10, 60)}})
    tasks = [job("later", release=7200, priority="urgent"), job("short")]
    assert kb.allocate(tasks).robots == {"later": ["b"], "short": ["a"]}
    kb.tell("free_at(b, 3600)")
    assert kb.allocate([tasks[0] | {"exclude": "b"}, tasks[1]]).robots == {"short": ["a"]}


@pytest.mark.parametrize("max_tasks", [1, 2])
@pytest.mark.parametrize(("slack", "first"), [(86400, "low"), (90, "high"), (None, "high")])
def test_a_late_task_overtakes_only_one_that_can_wait(team, max_tasks, slack, first):
    tasks = [job("high", priority=3, deadline=slack), job("low", priority=0, deadline=-86400)]
    plan = team({"a": {"x": (9, 1, 60)}}).allocate(tasks, max_tasks=max_tasks)
    assert plan.assignments[0].task == first or (max_tasks, slack) == (2, None)


def test_a_deadline_with_no_zone_is_in_the_zone_of_the_kb():
    with KnowledgeBase(timezone="Europe/Berlin") as kb:
        kb.record("a", "x", True, 0, 60)
        kb.tell("free_at(a, '2026-03-02T10:01')")
        for now in (NOW, "2026-03-02T10:00"):
            [one] = kb.allocate([job(deadline="2026-03-02 10:05")], now=now).assignments
            assert (one.start, one.deadline) == (60, 300)


def test_a_job_that_fails_every_try_is_not_saved_by_retries(kb):
    rng, rows = random.Random(0), []
    for case, kind in enumerate(rng.sample(range(700), 700)):
        for _ in range(3):
            won = kind % 20 >= 3 and rng.random() < 0.9
            row = {"case": f"job{case}", "robot": rng.choice("ab"), "process": "x", "outcome": won}
            rows.append(row | {"start": 100 * len(rows), "end": 100 * len(rows) + 60})
            if won:
                break
    kb.learn(rows)
    kb.record_all([{"robot": "a", "process": "x", "outcome": False, "case": "hard"}] * 2)
    fresh = kb.allocate([job("new", deadline=86400)]).assignments[0]
    assert fresh.on_time == pytest.approx(0.85, abs=0.03)
    for task in (job("hard"), job("again", case="hard")):
        assert kb.allocate([task]).assignments[0].chance < 0.3 < 0.7 < fresh.chance


def test_the_search_is_compiled_by_no_thread_that_could_swallow_warnings(tmp_path):
    program = """if True:
        import threading, time
        from crewlog.planning.allocation import moves, solver
        is_ready = solver._can_anneal(time.monotonic() + 0.05)
        threads, compiler = threading.active_count(), solver._compiler()
        is_compiling = compiler.poll() is None
        compiler.kill()
        print(is_ready, threads, is_compiling, moves.walk.signatures)
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed == "False 1 True []\n"


def test_leads_that_luck_explains_are_not_worth_a_trip(team, learn):
    records = {"near": (85, 15, 200), "lucky": (89, 11, 200), "c": (85, 15, 200)}
    kb = team({robot: {"x": record} for robot, record in records.items()})
    learn(kb, "map.csv", "from,to,cost,oneway", "dock,hall,30,false")
    kb.tell("at(near, dock). at(lucky, hall). at(c, hall).")
    assert kb.success("lucky", "x") > kb.success("near", "x") + 0.02
    assert kb.allocate([job(place="dock")], failure_cost=1000).robots == {"t": ["near"]}


def test_a_place_that_the_log_calls_zone_is_not_ignored_in_silence(kb, learn):
    learn(kb, "map.csv", "from,to,cost", "dock,hall,25")
    kb.learn({"robot": "a", "process": "x", "zone": zone} for zone in ("dock", "hall"))
    kb.tell("at(a, dock)")
    with pytest.warns(CrewlogWarning, match="give zone too"):
        kb.allocate([job(place="hall")])
    with pytest.warns(CrewlogWarning, match="give zone too"):
        kb.who("x", at="hall")
