"""VDA 5050 actions and orders, in the situations that the standard describes."""

import json

import pytest

from crewlog.errors import NothingToLearnError
from crewlog.readers.logs.formats import read_log

YES, NO, NEITHER = 1, -1, 2


def state(second, actions, order="o1", **more):
    """`actions` are written as ID:TYPE:STATUS."""
    keys = "actionId", "actionType", "actionStatus"
    return {
        "timestamp": f"2025-01-06T09:00:{second:02}.25Z",
        "serialNumber": "a1",
        "orderId": order,
        "actionStates": [dict(zip(keys, each.split(":"), strict=True)) for each in actions.split()],
        **more,
    }


JAM = {"errorType": "jam", "errorReferences": [{"referenceKey": "actionId", "referenceValue": "2"}]}
SHIFT = [
    state(0, "1:pick:WAITING 2:drop:WAITING"),
    state(
        1, "1:pick:RUNNING 2:drop:WAITING", lastNodeId="rack", batteryState={"batteryCharge": 80}
    ),
    state(2, "1:pick:RUNNING 2:drop:WAITING"),
    state(4, "1:pick:FINISHED 2:drop:RUNNING"),
    state(5, "1:pick:FINISHED 2:drop:FAILED", errors=[JAM]),
    state(6, "1:pick:FINISHED 2:drop:FAILED"),
    state(7, "1:pick:FINISHED 2:drop:FAILED", "o2"),
    state(8, "1:pick:RUNNING", "o2"),
    state(9, "1:pick:FINISHED", "o2"),
]
TOPIC = "uagv/v2/acme/a1/state"
CAPTURES = {
    "payloads": json.dumps,
    "indented payloads": lambda message: json.dumps(message, indent=2),
    "verbose": lambda message: f"uagv/v2/acme/a1/connection ONLINE\n{TOPIC} {json.dumps(message)}",
    "verbose, indented": lambda message: f"{TOPIC} {json.dumps(message, indent=2)}",
    "timed": lambda message: f"2025-01-06T09:00:00+0000 {TOPIC} {json.dumps(message)}",
    "enveloped": lambda message: json.dumps({"topic": TOPIC, "payload": message}),
    "enveloped text": lambda message: json.dumps({"topic": TOPIC, "payload": json.dumps(message)}),
    "dialect": lambda message: (
        json.dumps(message)
        .replace('"actionId":', '"id":')
        .replace("actionType", "command")
        .replace("actionStatus", "state")
    ),
    "snake case": lambda message: (
        json.dumps(message).replace("actionStat", "action_stat").replace("serialN", "serial_n")
    ),
}


@pytest.mark.parametrize("form", CAPTURES)
def test_a_vehicles_actions_count_once_in_any_capture(executions, saved, form):
    text = "".join(f"{CAPTURES[form](message)}\n" for message in SHIFT)
    log = read_log(saved(text + CAPTURES[form](SHIFT[0])[:-30], "capture.txt"))
    assert executions(log, "case", "place", "battery", "cause") == [
        ("a1", "pick", YES, "o1", "rack", 80, None),
        ("a1", "drop", NO, "o1", None, None, "jam"),
        ("a1", "transport", NO, "o1", "rack", 80, "jam"),
        ("a1", "pick", YES, "o2", None, None, None),
    ]
    assert log.content.rows["seconds"].tolist() == [3, 1, 4, 1]
    assert [cause[:12] for _, cause in log.skipped] == ["is cut short"]


def test_the_actions_of_a_cancelled_order_are_no_failures(executions):
    states = [
        state(0, "1:pick:RUNNING 2:drop:WAITING"),
        state(1, "1:pick:FAILED 2:drop:FAILED 3:cancelOrder:FINISHED"),
        state(2, "3:cancelOrder:FINISHED 4:pick:FAILED", "o2"),
    ]
    assert executions(read_log(states)) == [
        ("a1", "pick", NEITHER),
        ("a1", "transport", NEITHER),
        ("a1", "pick", NO),
    ]


def test_an_action_that_two_publishers_report_counts_once():
    uuid = "0b9c1a52-7d3e-4f60-8a41-5c2e9d7b6f10"
    states = [
        state(0, f"{uuid}:drill:RUNNING"),
        state(4, f"{uuid}:drill:FINISHED", manufacturer="acme"),
        state(4, f"{uuid}:drill:RUNNING"),
        state(5, "", "0"),
        state(6, f"{uuid}:drill:FINISHED"),
    ]
    assert read_log(states).content.rows["seconds"].tolist() == [4]


def test_vehicles_of_two_makers_may_share_a_serial_number():
    states = [state(0, "1:pick:FAILED", manufacturer=maker) for maker in ("acme", "zeta")]
    assert read_log(states).content.robots == ["a1", "zeta/a1"]
    assert read_log(states[1:], owners={"a1": "acme"}).content.robots == ["zeta/a1"]


def test_an_actions_type_may_stand_only_in_its_order(executions):
    order = {
        "serialNumber": "a1",
        "nodes": [{"actions": [{"actionId": "1", "actionType": "lift"}]}],
    }
    assert executions(read_log([order, state(0, "1::FINISHED")])) == [("a1", "lift", YES)]
    with pytest.raises(NothingToLearnError, match="the orders are needed"):
        read_log([state(0, "1::RUNNING"), state(1, "1::FINISHED")])


def way(at, *ahead):
    """The fields of a vehicle that has passed one node, and has others to go."""
    return {"lastNodeId": at, "nodeStates": [{"nodeId": node} for node in ahead]}


def error(kind, level="FATAL", **references):
    listed = [{"referenceKey": key, "referenceValue": value} for key, value in references.items()]
    return {"errorType": kind, "errorLevel": level, "errorReferences": listed}


def instant(actions):
    return {"instantActionStates": state(0, actions)["actionStates"]}


SET_OFF = [state(0, "", **way("a", "b", "c")), state(2, "", **way("b", "c"))]
PICKING = state(0, "1:pick:RUNNING 2:drop:WAITING", **way("a", "c"))
STUCK = state(
    3,
    "1:pick:RETRIABLE 2:drop:WAITING",
    **way("a", "c"),
    errors=[error("gone", "CRITICAL", actionId="1")],
)
DROPPED = "1:pick:FAILED 2:drop:FAILED"
DELIVERED = [
    state(20, "1:pick:FINISHED 2:drop:RUNNING", **way("c")),
    state(22, "1:pick:FINISHED 2:drop:FINISHED", **way("c")),
]
CALLED_OFF = [("pick", NEITHER, 5, None), ("transport", NEITHER, 5, None)]
GIVEN_UP = [("pick", NO, 3, "gone"), ("transport", NO, 3, "gone")]
SITUATIONS = {
    "a trip": ([*SET_OFF, state(9, "", **way("c"))], [("moving", YES, 9, None)]),
    "an error on the way, and then a cancellation": (
        [
            *SET_OFF,
            state(4, "", **way("b", "c"), errors=[error("NODE_UNREACHABLE", "CRITICAL")]),
            state(50, "x:cancelOrder:FINISHED", **way("b")),
        ],
        [("moving", NO, 4, "NODE_UNREACHABLE")],
    ),
    "errors that do not stop this order": (
        [
            *SET_OFF,
            state(
                3, "", **way("b", "c"), errors=[error("dust", "URGENT"), error("no", orderId="o2")]
            ),
            state(9, "", **way("c")),
        ],
        [("moving", YES, 9, None)],
    ),
    "a restart that loses the order": (
        [*SET_OFF, state(7, "", "", **way(""))],
        [("moving", NEITHER, 7, None)],
    ),
    "an order that is cancelled before it starts": (
        [SET_OFF[0], state(1, "x:cancelOrder:FINISHED", **way("a"))],
        [],
    ),
    "an update that extends a finished order": (
        [
            *SET_OFF,
            state(9, "", **way("c")),
            state(20, "", orderUpdateId=1, **way("c", "d")),
            state(24, "", orderUpdateId=1, **way("d")),
        ],
        [("moving", YES, 9, None), ("moving", YES, 4, None)],
    ),
    "an update that replaces a waiting action": (
        [
            PICKING,
            state(
                4, "1:pick:FINISHED 2:drop:FAILED 3:drop:WAITING", orderUpdateId=1, **way("a", "d")
            ),
            state(8, "1:pick:FINISHED 2:drop:FAILED 3:drop:RUNNING", orderUpdateId=1, **way("d")),
            state(9, "1:pick:FINISHED 2:drop:FAILED 3:drop:FINISHED", orderUpdateId=1, **way("d")),
        ],
        [("pick", YES, 4, None), ("drop", YES, 1, None), ("transport", YES, 9, None)],
    ),
    **{
        mode: ([PICKING, state(5, DROPPED, operatingMode=mode)], CALLED_OFF)
        for mode in ("MANUAL", "SERVICE", "TEACHIN", "TEACH_IN", "STARTUP")
    },
    "hibernation": (
        [PICKING, state(5, DROPPED, **instant("x:startHibernation:FINISHED"))],
        CALLED_OFF,
    ),
    "a cancellation that is refused": (
        [PICKING, state(5, DROPPED, **instant("x:cancelOrder:FAILED"))],
        [("pick", NO, 5, None), ("transport", NO, 5, None)],
    ),
    "an error about an edge with the action's id": (
        [
            PICKING,
            state(5, DROPPED, errors=[error("shut", edgeId="1"), error("gone", actionId="1")]),
        ],
        [("pick", NO, 5, "gone"), ("transport", NO, 5, "gone")],
    ),
    "a retry": (
        [
            PICKING,
            STUCK,
            state(
                15, "1:pick:RUNNING 2:drop:WAITING", **way("a", "c"), **instant("x:retry:FINISHED")
            ),
            *DELIVERED,
        ],
        [GIVEN_UP[0], ("pick", YES, 5, None), ("drop", YES, 2, None), ("transport", YES, 22, None)],
    ),
    "an operator's help": ([PICKING, STUCK, *DELIVERED], [*GIVEN_UP, ("drop", YES, 2, None)]),
    "a cancellation in place of a retry": (
        [PICKING, STUCK, state(30, DROPPED, **instant("x:cancelOrder:FINISHED"))],
        GIVEN_UP,
    ),
    "housekeeping": ([state(0, "", **instant("x:enableMap:FAILED y:trigger:FINISHED"))], []),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_only_what_the_vehicle_failed_at_is_a_failure(executions, situation):
    states, expected = SITUATIONS[situation]
    other = state(59, "1:beep:FAILED", serialNumber="z", errors=[error("mute", actionId="1")])
    log = read_log([*states, other])
    found = zip(executions(log, "cause"), log.content.rows["seconds"], strict=True)
    assert [(each[1], each[2], took, each[3]) for each, took in found][:-1] == expected


def test_a_transport_goes_from_its_pick_to_its_drop_even_if_it_gets_to_neither(executions):
    nodes = [
        {"nodeId": node, "actions": [{"actionId": kind, "actionType": kind}] if kind else []}
        for node, kind in (("a", None), ("b", "pick"), ("c", "drop"), ("d", None))
    ]
    waiting = state(0, "pick::WAITING drop::WAITING", **way("a", "b", "c", "d"))
    log = read_log(
        [
            {"serialNumber": "a1", "orderId": "o1", "nodes": nodes},
            waiting | {"powerSupply": {"stateOfCharge": 12}},
            waiting | {"errors": [error("flat")]},
        ]
    )
    assert executions(log, "place", "dropoff", "battery") == [("a1", "transport", NO, "b", "c", 12)]


def test_the_drive_to_the_pick_is_no_part_of_a_transport(states_after):
    states = [
        state(0, "1:pick:WAITING 2:drop:WAITING", **way("y", "z", "a", "c")),
        state(6, "1:pick:WAITING 2:drop:WAITING", **way("z", "a", "c")),
        state(12, "1:pick:RUNNING 2:drop:WAITING", **way("a", "c")),
        *DELIVERED,
    ]
    log = read_log(states)
    assert log.content.processes == ["pick", "drop", "transport"]
    assert log.content.rows["seconds"].tolist() == [8, 2, 10]
    since = [states_after(states[:count])[0].since for count in (1, 2, 3, 4)]
    assert [time - since[0] for time in since] == [0, 6, 12, 12]


def test_an_instant_action_that_ended_before_the_capture_is_of_no_order(executions):
    listed = [state(1, "", "o7", **instant("x:beep:FINISHED"))]
    listed += [state(2, "", "o7", **instant("x:beep:FINISHED y:beep:FINISHED"))]
    found = executions(read_log(listed), "instance", "case")
    assert found == [("a1", "beep", YES, "x", None), ("a1", "beep", YES, "y", "o7")]


@pytest.mark.parametrize("key", ["agvPosition", "mobileRobotPosition"])
def test_a_vehicles_position_is_where_it_reached_its_last_node(states_after, key):
    moves = [state(x, "", **way(at), **{key: {"x": x, "y": 2}}) for x, at in enumerate("abbb")]
    assert states_after(moves)[0].position == (1, 2)


def test_an_order_that_began_before_the_capture_has_no_length():
    late = state(0, "", lastNodeId="f", nodeStates=[{"nodeId": "g", "sequenceId": 12}])
    assert str(read_log([late, state(1, "", **way("g"))]).content.rows["seconds"]) == "[nan]"
    assert str(read_log(DELIVERED).content.rows["seconds"]) == "[nan  2. nan]"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (state(5, "", **way("c")), {"at": "c", "work": "", "offline": False, "faulted": False}),
        (state(5, "", "o2", **way("c", "d")), {"work": "moving"}),
        (state(5, "", operatingMode="INTERVENED"), {"manual": True}),
        (state(5, "", errors=[error("lost")]), {"faulted": True}),
        (state(5, "", safetyState={"activeEmergencyStop": "REMOTE"}), {"faulted": True}),
        (state(5, "", safetyState={"eStop": "AUTOACK"}), {"faulted": False}),
        (
            {"serialNumber": "a1", "connectionState": "CONNECTION_BROKEN"},
            {"offline": True, "at": "c"},
        ),
    ],
)
def test_a_vehicles_state_is_that_of_its_latest_messages(states_after, message, expected):
    [now] = states_after([*SET_OFF, state(4, "", **way("c")), message])
    assert {key: getattr(now, key) for key in expected} == expected
