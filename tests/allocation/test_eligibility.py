"""What stands between a robot and some work: rules that see its context, and its own state."""

import time

import pytest

from crewlog import CrewlogWarning

TUGS = {"small": {"towing": (30, 0, 60)}, "big": {"towing": (20, 10, 60)}}
PAYLOADS = """
    payload(small, 100). payload(big, 500).
    cannot(Robot, _, Context) :- member(load=Kg, Context), payload(Robot, Most), Kg > Most.
"""


def towing(name="t", **columns):
    return {"task": name, "process": "towing", **columns}


@pytest.fixture
def tugs(team):
    return team(TUGS)


def test_a_rule_sees_a_key_that_no_log_has_in_every_answer(tugs):
    tugs.tell(PAYLOADS)
    assert tugs.allocate([towing(load=80)]).robots == {"t": ["small"]}
    assert tugs.allocate([towing(load=300)]).robots == {"t": ["big"]}
    assert tugs.who("towing", given={"load": 300}).left_out == {"small": "is forbidden by cannot/3"}
    assert "payload(small, 100)" in str(tugs.why_not("small", "towing", given={"load": 300}))
    assert tugs.query("eligible(R, towing, [load=300])") == [{"R": "big"}]
    assert tugs.query("ineligible(R, towing, [load=300], W)") == [{"R": "small", "W": "forbidden"}]
    assert tugs.query("who(towing, [load=300], R, _)") == [{"R": "big"}]
    assert "(eligible small" not in tugs.pddl([towing(load=300)]).problem
    assert len(tugs.who("towing")) == 2
    with pytest.warns(CrewlogWarning, match="'colour' is not used"):
        tugs.allocate([towing(colour="red")])


def test_a_rule_binds_a_copy_as_it_does_the_original(tugs):
    tugs.tell(PAYLOADS)
    plan = tugs.allocate([towing("a", load=300), towing("b", load=300)], another="small")
    assert list(plan.robots.values()) == [["big"]]


@pytest.mark.parametrize("state", ["offline", "faulted", "manual"])
def test_a_robot_that_is_out_of_service_gets_no_work(tugs, state):
    tugs.tell(f"{state}(small)")
    assert tugs.query("ineligible(R, towing, Why)") == [{"R": "small", "Why": state}]
    assert state in tugs.who("towing").left_out["small"]
    assert tugs.allocate([towing()]).robots == {"t": ["big"]}
    tugs.forget(f"{state}(small)")
    assert tugs.allocate([towing()]).robots == {"t": ["small"]}


def test_a_robot_long_past_its_free_time_is_overdue_until_its_work_is_reported(tugs):
    due = round(time.time()) - 3600
    tugs.tell(f"free_at(small, {due})")
    assert tugs.query("ineligible(R, towing, Why)") == [{"R": "small", "Why": "overdue"}]
    assert tugs.allocate([towing()]).robots == {"t": ["big"]}
    assert tugs.allocate([towing()], now=due + 60).robots == {"t": ["small"]}
    tugs.record("small", "towing", True)
    assert tugs.allocate([towing()]).robots == {"t": ["small"]}
    tugs.tell(f"free_at(small, {due + 60})")
    assert "overdue" in tugs.who("towing").left_out["small"]


def test_a_cell_that_a_rule_cannot_read_leaves_only_its_own_task_out(tugs):
    tugs.tell(PAYLOADS)
    plan = tugs.allocate([towing("odd", load="heavy"), towing("plain", load=300)])
    assert plan.robots == {"plain": ["big"]}
    assert "heavy" in dict(plan.unassigned)["odd"]
