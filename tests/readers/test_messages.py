"""Open-RMF task and fleet states, and MQTT captures."""

import pytest

from crewlog.errors import NothingToLearnError
from crewlog.readers.logs.formats import read_log

YES, NO, NEITHER = 1, -1, 2


def task(status, robot="r1", fleet="tiny", start=1000, event=None, **more):
    return {
        "booking": {"id": "patrol.dispatch-0"},
        "category": "patrol",
        "assigned_to": {"group": fleet, "name": robot},
        "unix_millis_start_time": start,
        "unix_millis_finish_time": start + 8000,
        "status": status,
        "phases": {"1": {"events": {"0": {"name": "Go to shop", "status": event}}}},
        **more,
    }


CANCELLED = {"cancellation": {"labels": []}}


@pytest.mark.parametrize(
    ("states", "outcomes"),
    [
        ([task("queued", start=0), task("underway"), task("completed"), task("completed")], [YES]),
        ([task("underway"), task("failed")], [NO]),
        ([task("error")], [NO]),
        ([task("error"), task("canceled", **CANCELLED)], [NO]),
        ([task("underway", event="error"), task("completed")], [NO]),
        ([task("completed", **CANCELLED)], [NEITHER]),
        ([task("completed", pending=[2])], [NEITHER]),
        ([task("completed", pending=[2]), task("underway"), task("completed", pending=[])], [YES]),
        ([task("failed"), task("completed", start=90_000)], [NO, YES]),
        ([task("error"), task("queued", start=90_000), task("completed", start=91_000)], [NO, YES]),
        ([task("completed", start=90_000), task("failed")], [YES, NO]),
        ([task("failed"), task("completed", robot="r2")], [NO, YES]),
        ([task("queued"), task("failed"), task("completed", robot="r2")], [YES]),
        ([task("queued"), task("failed", event="error")], [NO]),
    ],
)
def test_open_rmf_outcomes_are_those_of_the_whole_task(executions, states, outcomes):
    messages = [{"type": "task_state_update", "data": state} for state in states]
    assert [outcome for *_, outcome in executions(read_log(messages))] == outcomes


def test_an_open_rmf_task_keeps_its_times_labels_and_cause(executions):
    state = task("failed", event="error", booking={"id": 7, "labels": ["destination=ward", "x"]})
    unassigned = {"booking": {"id": 8}, "status": "failed"}
    log = read_log([{"type": "fleet_state_update", "data": {}}, state, unassigned])
    assert executions(log, "destination", "cause") == [("r1", "patrol", NO, "ward", "Go to shop")]
    assert log.content.rows[["line", "start", "seconds"]].tolist() == [(2, 1, 8)]
    assert "passed over tasks that no robot has started and ended: 1 failed" in log.notes


def test_work_under_way_is_nothing_to_learn_yet():
    with pytest.raises(NothingToLearnError, match="1 underway"):
        read_log([task("underway")])


def test_robots_of_one_name_in_two_fleets_stay_apart():
    tasks = [
        task("completed", "r1", "a"),
        task("completed", "r1", "b", 90_000),
        task("failed", "r2"),
    ]
    assert read_log(tasks).content.robots == ["r1", "b/r1", "r2"]


def test_open_rmf_says_what_each_robot_is_doing(states_after):
    robots = {
        "r1": {"status": "error", "battery": 0.57, "task_id": "t"},
        "r2": {"status": "offline"},
    }
    fleet = {"type": "fleet_state_update", "data": {"name": "tiny", "robots": robots}}
    states = states_after([task("completed", "r2", start=90_000), task("underway"), fleet])
    assert [(s.robot, s.work, s.free_at, s.battery, s.faulted, s.offline) for s in states] == [
        ("r1", "patrol", 9, 57, True, False),
        ("r2", "", None, None, False, True),
    ]


def test_a_capture_may_hold_plain_rows(executions, saved):
    log = read_log(saved('fleet/log {"robot": "a", "task": "x", "ok": false}\n', "capture"))
    assert executions(log, "topic") == [("a", "x", NO, "fleet/log")]
