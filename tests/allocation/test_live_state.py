"""`allocate` with each robot's own state: given or told, as context, and as a battery to spare."""

import random
import re

import pytest

from crewlog import CrewlogWarning, KnowledgeBase


def job(name="t", **columns):
    return {"task": name, "process": "short", **columns}


@pytest.fixture(scope="module")
def log():
    """Short work takes 2% and long work 30%. A robot under 40% fails half of the time."""
    rng, rows = random.Random(0), []
    for robot in "ab":
        clock, battery = 0, 100
        for _ in range(400):
            process, seconds = ("long", 900) if rng.random() < 0.1 else ("short", 60)
            won = rng.random() < (0.5 if battery < 40 else 0.97)
            rows.append(
                {"robot": robot, "process": process, "outcome": won, "battery": battery}
                | {"start": clock, "end": clock + seconds}
            )
            clock, battery = clock + seconds + 5, battery - seconds // 30
            if battery < 10:
                clock, battery = clock + 1800, 100
    return rows


@pytest.fixture
def fleet(log):
    with KnowledgeBase() as kb:
        kb.learn(log)
        yield kb


def levels(**batteries):
    return [{"robot": robot, "battery": battery} for robot, battery in batteries.items()]


def test_each_robots_own_battery_is_its_context(fleet):
    fleet.tell("battery(a, 30). battery(b, 90).")
    assert fleet.allocate([job()]).robots == {"t": ["b"]}
    assert fleet.allocate([job()], now=1000).robots == {"t": ["b"]}
    assert fleet.allocate([job()], robots=levels(a=90, b=30)).robots == {"t": ["a"]}
    [low] = fleet.allocate([job(pin="a")]).assignments
    assert low.chance == pytest.approx(0.5, abs=0.15)


def test_no_task_takes_a_battery_below_the_reserve(fleet):
    robots = levels(a=45, b=12)
    assert fleet.allocate([job()], robots=robots).charge == ["b"]
    plan = fleet.allocate([job(process="long")], robots=robots)
    assert (plan.robots, plan.charge) == ({}, ["a", "b"])
    assert re.search(r"a has 45% .* left with 1[45]\.\d%, under the reserve of 20%", str(plan))
    assert fleet.allocate([job(process="long")], robots=robots, reserve=10).robots == {"t": ["a"]}
    assert fleet.allocate([], robots=robots).charge == ["b"]


def test_the_reserve_holds_over_several_tasks(fleet):
    tasks = [job(f"t{n}", process="long") for n in range(4)]
    plan = fleet.allocate(tasks, robots=levels(a=95, b=60), max_tasks=4)
    assert sorted(robot for [robot] in plan.robots.values()) == ["a", "a", "b"]
    assert "would go below its battery's reserve" in plan.unassigned[0].reason


def test_the_given_robots_are_the_whole_team_for_one_answer(team, learn):
    kb = team({"a": {"short": (49, 1, 60)}, "b": {"short": (49, 1, 60)}})
    learn(kb, "map.csv", "from,to,cost", "dock,far,500", "far,dock,500")
    kb.tell("at(a, dock). at(b, far). free_at(a, 30). cannot(_, short, [load=99|_]).")
    task = [job(place="dock")]

    def start(*robots):
        [one] = kb.allocate(task, robots=robots).assignments
        return one.robots[0], one.start

    assert start({"robot": "b"}) == ("b", 500)
    assert start({"robot": "A"}, {"robot": "b", "at": "dock"}) == ("b", 0)
    assert start({"robot": "a", "free_at": None}) == ("a", 0)
    assert start({"robot": "new", "at": "dock", "free_at": 10}) == ("new", 10)
    assert kb.allocate(task).assignments[0].start == 30
    assert not kb.allocate([job(load=99)], robots=[{"robot": "new"}]).robots
    with pytest.warns(CrewlogWarning, match="'colour' is not used"):
        start({"robot": "a", "colour": "red"})


def test_a_rule_sees_the_robots_own_state_and_the_hour(fleet):
    fleet.tell("""
        battery(a, 50). battery(b, 90).
        cannot(_, long, Context) :- memberchk(battery=B, Context), B < 60.
        cannot(b, short, Context) :- memberchk(hour=3, Context).
    """)
    assert fleet.query("eligible(R, long)") == [{"R": "b"}]
    assert list(fleet.who("long").left_out) == ["a"]
    assert fleet.allocate([job(process="long")], robots=levels(a=90, b=55)).robots == {"t": ["a"]}
    assert not fleet.allocate([job(pin="b")], now="2026-03-02T03:10").robots
    assert fleet.allocate([job(pin="b")], now="2026-03-02T04:10").robots


def test_a_change_of_state_is_in_the_next_answer(team):
    kb = team({"a": {"short": (49, 1, 60)}, "b": {"short": (40, 10, 60)}})
    kb.tell("busy(R) :- battery(R, B), B < 50.")
    for told, robot in [("battery(a, 90)", "a"), ("battery(a, 40)", "b"), ("battery(a, 80)", "a")]:
        kb.tell(told)
        assert kb.allocate([job()]).robots == {"t": [robot]}


def test_a_robot_may_be_given_as_out_of_service_or_back_in_it(team):
    kb = team({"a": {"short": (49, 1, 60)}, "b": {"short": (40, 10, 60)}})
    robots = [{"robot": "a", "offline": True}, {"robot": "b"}]
    [(_, reason)] = kb.allocate([job("one"), job("two")], robots=robots).unassigned
    assert reason.endswith("b is on one; a is offline")
    kb.tell("offline(a)")
    assert kb.allocate([job()], robots=[{"robot": "a", "offline": False}]).robots == {"t": ["a"]}
