"""Turn the action goals in a ROS 2 bag into rows that crewlog learns from.

Every action server publishes its goals' states on `/ROBOT/ACTION/_action/status`. Those topics are
hidden, so record with `ros2 bag record --all --include-hidden-topics`. Then, with `rosbags`
installed (ROS itself is not needed):

    python -m crewlog.examples.rosbag_rows BAG | crewlog learn team.db -

or, from Python, `kb.learn(goal_rows(bag))`.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

STATUS_TOPIC = "/_action/status"
OUTCOMES = {4: "succeeded", 5: "canceled", 6: "aborted"}  # From action_msgs/msg/GoalStatus.


def goal_rows(bag: str | Path) -> Iterator[dict[str, object]]:
    """A row for each goal that was seen to run and to end, timed by the recorder's clock.

    The topic's outermost namespace is the robot.
    """
    started: dict[tuple[str, bytes], float] = {}
    for topic, seconds, goal in _goal_states(Path(bag)):
        key = topic, goal.goal_info.goal_id.uuid.tobytes()
        if goal.status not in OUTCOMES:
            started.setdefault(key, seconds)
        elif key in started:  # A server goes on listing a goal after it has ended.
            robot, _, action = topic.removesuffix(STATUS_TOPIC).strip("/").rpartition("/")
            yield {
                "robot": robot.partition("/")[0] or "robot",
                "process": action,
                "start": started.pop(key),
                "end": seconds,
                "outcome": OUTCOMES[goal.status],
            }


def _goal_states(bag: Path) -> Iterator[tuple[str, float, Any]]:
    with AnyReader([bag], default_typestore=get_typestore(Stores.LATEST)) as reader:
        statuses = [each for each in reader.connections if each.topic.endswith(STATUS_TOPIC)]
        if not statuses:  # To rosbags, no connections means all of them.
            raise ValueError(f"{bag} has no action status topics; record hidden topics too")
        for connection, nanoseconds, data in reader.messages(statuses):
            message: Any = reader.deserialize(data, connection.msgtype)
            for goal in message.status_list:
                yield connection.topic, nanoseconds / 1e9, goal


if __name__ == "__main__":
    for row in goal_rows(sys.argv[1]):
        print(json.dumps(row))
