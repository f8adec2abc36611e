import json
from itertools import pairwise

import pytest
from click.testing import CliRunner

from crewlog.cli.main import main
from crewlog.errors import CrewlogWarning, InputError, LimitError


def test_a_mixed_team_covers_the_map_and_takes_the_dead_end_last(site):
    site.tell("retired(cart)")
    plan = site.explore({"ugv": "yard", "UAV": "Yard"})
    assert plan.routes == {"ugv": ["yard", "hall", "loft"], "uav": ["yard", "attic", "yard", "pit"]}
    assert (plan.makespan, plan.times, plan.unreachable) == (15, {"ugv": 15, "uav": 8.5}, [])


def test_each_goal_that_is_left_out_has_its_reason(site):
    site.tell("blocked(yard, hall)")
    plan = site.explore({"barrow": "yard"}, ["attic", "hall", "pit"], return_to_start=True)
    assert dict(plan.unreachable) == {
        "attic": "barrow or cart needs window to go from yard to attic",
        "hall": "barrow or cart finds the way from yard to hall blocked",
        "pit": "barrow or cart could not return: it has no way from pit to yard",
    }
    assert (plan.makespan, plan.routes["cart"]) == (0, ["yard"])


@pytest.mark.parametrize("rooms", [3, 30])
def test_no_robot_is_stranded_with_goals_left(kb, write, rooms):
    corridor = "".join(f"r{room},r{room + 1},5,yes\n" for room in range(rooms))
    kb.learn(write("map.csv", f"from,to,cost,two_way\n{corridor}r0,pit,1,no\nr0,well,2,no"))
    plan = kb.explore({"one": "r0"})
    assert plan.routes["one"][-1] in ("pit", "well")
    assert plan.makespan <= 10 * rooms + 2
    assert all(kb.graph().has_edge(*step) for step in pairwise(plan.routes["one"]))
    assert len(set(plan.routes["one"])) == rooms + 2
    [(_, reason)] = plan.unreachable
    assert "no way between it and its other goals" in reason
    assert kb.explore({"one": "r0", "two": "r0"}).unreachable == []


def test_it_replans_after_a_failure_and_a_lost_robot(site):
    for told in ("at(ugv, hall)", "at(uav, yard)", "busy(cart)", "Robot ugv explored the hall"):
        site.tell(told)
    assert site.explore().goals["ugv"] == ["loft"]
    site.tell("Robot ugv failed exploring the loft")
    site.tell("retired(ugv)")
    plan = site.explore()
    assert list(plan.goals) == ["uav"]
    assert (sorted(plan.goals["uav"]), plan.makespan) == (["attic", "loft", "pit", "yard"], 38.5)
    site.tell("cannot(uav, exploring)")
    with pytest.raises(InputError, match="no free robot"):
        site.explore()


def test_a_start_brings_back_a_busy_robot_but_not_a_lost_one(site):
    site.tell("busy(ugv)")
    site.tell("retired(uav)")
    with pytest.warns(CrewlogWarning, match="uav is retired"):
        assert list(site.explore({"ugv": "yard", "uav": "yard"}).routes) == ["ugv", "cart"]


def test_visit_times_and_late_starts_count(site, write):
    starts = {"ugv": "hall", "uav": "yard"}
    assert site.explore(starts, ["loft"]).goals["ugv"] == ["loft"]
    assert site.explore(starts, ["loft"], ready={"ugv": 20}).goals["uav"] == ["loft"]
    site.learn(write("slow.pl", "visit_time(ugv, _, 100). visit_time(_, loft, 7)."))
    assert site.explore(starts, ["loft"]).times == {"ugv": 0, "uav": 15 + 7, "cart": 0}


def test_a_budget_shows_progress(kb, write):
    ring = "".join(f"p{n},p{(n + 1) % 40},yes\n" for n in range(40))
    kb.learn(write("ring.csv", f"from,to,two_way\n{ring}"))
    assert kb.explore({"a": "p0", "b": "p0"}).makespan == 20
    shown = []
    kb.explore({"a": "p0"}, seconds=1, progress=lambda *stage: shown.append(stage))
    assert shown[-1][0] == "makespan 39"
    assert [done for _, done in shown] == sorted(done for _, done in shown)


def test_what_cannot_be_planned_is_refused(kb, write):
    with pytest.raises(InputError, match="no map"):
        kb.explore({"a": "p0"})
    kb.learn(
        write("line.csv", "from,to\n" + "".join(f"place{n},place{n + 1}\n" for n in range(3001)))
    )
    with pytest.raises(InputError, match="no place 'plaec7'; is it 'place7'"):
        kb.explore({"a": "plaec7"}, ["place8"])
    with pytest.raises(LimitError, match="at most 3,000 goals"):
        kb.explore({"a": "place0"})
    kb.tell("at(b, mars)")
    with pytest.warns(CrewlogWarning, match="b is at mars, which is not on the map"):
        assert kb.explore({"a": "place0"}, ["place8"]).routes


def test_the_commands(tmp_path, write):
    def run(*arguments):
        return CliRunner().invoke(main, [arguments[0], str(tmp_path / "kb.db"), *arguments[1:]])

    run("learn", str(write("map.csv", "from,to,cost,access\na,b,2,\nb,a,3,\nb,c,1,stairs")))
    plan = json.loads(run("explore", "--start", "r1=a", "--return", "--json").stdout)
    assert (plan["makespan"], plan["routes"]) == (5, {"r1": ["a", "b", "a"]})
    assert plan["unreachable"] == [{"place": "c", "reason": "r1 needs stairs to go from b to c"}]
    assert "a > b" in run("explore", "--start", "r1=a", "--goal", "b").stdout
    assert "expected ROBOT=PLACE" in run("explore", "--start", "r1").stderr

    run("tell", "Robot r1 explored area b")
    assert "a > b" not in run("explore", "--start", "r1=a").stdout
    assert "Mission 2" in run("mission").stderr
    assert "a > b" in run("explore", "--start", "r1=a").stdout


def test_goals_with_one_reason_share_a_line(site):
    site.tell("blocked(hall, yard)")
    site.tell("at(cart, hall)")
    last = str(site.explore(goals=["yard", "pit"])).splitlines()[-1]
    assert last == "Unreachable: yard, pit (cart finds the way from hall to yard blocked)"


def test_one_robot_has_one_start_however_it_is_spelled(site):
    with pytest.raises(InputError, match="two starts among ugv, UGV"):
        site.explore({"ugv": "yard", "UGV": "pit"})
