"""who, allocate, silent and explore give rules what the methods give Python."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from crewlog import QueryError, TimeLimitError


@pytest.fixture
def mapped(kb, write):
    kb.learn(write("map.csv", "from,to,cost\ndock,hall,5\nhall,yard,50\n"))
    kb.tell("at(ugv1, dock). at(ugv2, yard).")
    return kb


def test_who_ranks_as_the_method_does_under_the_rules(mapped):
    mapped.tell("cannot(R, moving) :- process(R, flying). first(P, R) :- once(who(P, R)).")
    for options, given in [("[]", {}), ("[at=yard, with=ugv1:grasp]", {"at": "yard"})]:
        ranking = mapped.who("moving", **given, with_="ugv1:grasping" if given else None)
        answers = mapped.query(f"who(move, {options}, R, S)")
        assert answers == [{"R": one.robot, "S": one.score} for one in ranking] != []
    best = mapped.who("grasping")[0].robot
    assert list(mapped.solutions("first(grasp, R)")) == [{"R": best}]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(mapped.query, "first(grasping, R)").result() == [{"R": best}]
    mapped.tell(f"busy('{best}').")
    assert mapped.query("first(grasping, R)") != [{"R": best}]
    assert mapped.query("who(dancing, R)") == []


def test_a_tabled_rule_may_ask_who_and_be_asked_by_it(kb):
    kb.tell(":- table slow/1, able/1. slow(ugv2). busy(R) :- slow(R). able(R) :- who(_, R).")
    assert {answer["R"] for answer in kb.query("able(R)")} == {"UGV1", "Tiny Robot", "uav1"}


def test_allocate_takes_the_tasks_that_a_rule_finds(mapped):
    mapped.tell("wanted(t1, grasping, dock). wanted(t2, moving, yard).")
    goal = (
        "findall(task(_T, _P, [place=_At]), wanted(_T, _P, _At), _Tasks), allocate(_Tasks, _Plan), "
        "member(assigned(Task, Robots, _Details), _Plan), memberchk(travel=Travel, _Details)"
    )
    tasks = [
        {"task": "t1", "process": "grasping", "place": "dock"},
        {"task": "t2", "process": "moving", "place": "yard"},
    ]
    expected = mapped.allocate(tasks).assignments
    assert [tuple(a.values()) for a in mapped.query(goal)] == [
        (one.task, one.robots, one.travel) for one in expected
    ]
    assert mapped.query(
        "allocate([task(t, moving, [robots=9])], [max_tasks=2], [unassigned(t, _)])"
    )


def test_an_allocation_follows_the_clock(kb):
    kb.record("ugv2", "moving", "succeeded", start=0, end=60)
    kb.tell(f"free_at(ugv2, {time.time() + 1000}).")
    goal = "allocate([task(t, moving, [pin=ugv2])], [assigned(_, _, _D)]), memberchk(start=S, _D)"
    [first] = kb.query(goal)
    time.sleep(0.05)
    assert kb.query(goal)[0]["S"] < first["S"]


def test_context_is_an_option_of_who(kb):
    for payload in (5, 50) * 20:
        kb.record("ugv2", "moving", payload < 10, payload=payload)
    [ranked] = [one for one in kb.who("moving", given={"payload": 50}) if one.robot == "ugv2"]
    assert kb.query("who(moving, [payload=50], ugv2, S)") == [{"S": ranked.score}]


def test_a_rule_reasons_about_a_silent_robot(kb, values):
    kb.tell(
        "inhibition(ugv2, wifi_lost, moving). inhibition(ugv2, wifi_lost, moving). "
        "switch(ugv2, moving, grasping, battery_low). switch(ugv1, moving, grasping, wifi_lost). "
        "reassign(R) :- member(R, [ugv1, ugv2]), silent(R, moving, Still), Still < 0.5."
    )
    silence = kb.silent("ugv2", "moving")
    assert values("silent(ugv2, move, Still)") == [pytest.approx(silence.continuing)]
    assert sum(values("silent(ugv2, moving, _, P)")) == pytest.approx(1)
    assert values("once(silent(ugv2, moving, Stimulus, Now, _))") == ["wifi_lost", "moving"]
    assert values("reassign(R)") == ["UGV1"]


def test_explore_gives_each_robots_route(mapped):
    routes = {a["R"]: a["Route"] for a in mapped.query("explore(R, Route, _)")}
    assert routes == mapped.explore().routes
    options = "[goals=[hall], starts=[ugv2=hall], return_to_start=true]"
    assert mapped.query(f"explore({options}, ugv2, Route, _)") == [{"Route": ["hall"]}]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("allocate('tasks.csv', _)", "expected a list"),
        ("allocate([t1], _)", r"expected task\(Name"),
        ("allocate([], [max_taks=2], _)", "no option max_taks"),
        ("allocate([], [max_tasks=many], _)", "cannot be many"),
        ("who(moving, [at=_], _, _)", "both bound"),
    ],
)
def test_bad_arguments_are_named(kb, goal, message):
    with pytest.raises(QueryError, match=message):
        kb.query(goal)


def test_a_rule_that_goes_round_or_on_for_ever_is_stopped(kb):
    kb.tell("cannot(R, moving) :- who(moving, R). cannot(_, flying) :- repeat, fail.")
    with pytest.raises(QueryError, match="asks for what it is to decide"):
        kb.query("who(moving, R)")
    with pytest.raises(TimeLimitError, match=r"after 0\.2 s"):
        kb.query("who(flying, R)", seconds=0.2)
    assert kb.query("who(grasping, R)")
