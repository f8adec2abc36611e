"""ROS 2 action goals as executions, from the status arrays that their servers publish.

This imports no part of ROS, so that one tracker serves both bags and live topics.

>>> from types import SimpleNamespace as Message
>>> def statuses(status):
...     info = Message(goal_id=Message(uuid=[7] * 16), stamp=Message(sec=0, nanosec=0))
...     return Message(status_list=[Message(goal_info=info, status=status)])
>>> tracker = GoalTracker()
>>> tracker.update("/ugv1/dock/_action/status", statuses(2), 10.0)
[]
>>> [row] = tracker.update("/ugv1/dock/_action/status", statuses(4), 14.5)
>>> row["robot"], row["process"], row["start"], row["end"], row["outcome"]
('ugv1', 'dock', 10.0, 14.5, 'succeeded')
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .messages import Namesakes

STATUS_TOPIC = "/_action/status"
"""How the name of every action's status topic ends."""
STATUS_TYPE = "action_msgs/msg/GoalStatusArray"
UNNAMED_ROBOT = "robot"
"""The robot of a topic whose namespace names none."""

PREEMPTION_SECONDS = 2.0
"""A Nav2 goal that is aborted this soon after a newer one arrived was preempted."""

_ACCEPTED, _EXECUTING = 1, 2  # From action_msgs/msg/GoalStatus.
_OUTCOMES = {4: "succeeded", 5: "canceled", 6: "aborted"}
_NAV2_ACTIONS = re.compile(
    "navigate_(to_pose|through_poses)|compute_path_(to_pose|through_poses)|smooth_path"
    "|follow_(path|(gps_)?waypoints|object)|compute_(and_track_)?route|(un)?dock_robot"
    "|spin|backup|wait|drive_on_heading|assisted_teleop"
)
_DAY = 86400
_NODE = re.compile(r"(.*_)?(controller|server|node|manager|moveit|nav2?|navigation)")
_PART_OR_PLACE = re.compile(
    r"(.*_)?(arm|gripper|hand|head|torso|base|lift|manipulator|camera"
    r"|site|fleet|floor|level|building|warehouse|factory|zone|cell|line|lab|robots)_?\d*"
)


@dataclass
class _Goal:
    arrived: float
    start: float
    """When its work began or, if it took over from other goals, when that of the first did."""
    is_queued: bool = False


class GoalTracker:
    """Follows the goals of any number of action servers, and reports each once, when it ends.

    Nav2 aborts a goal whenever a newer one replaces it, and replans in that way once a second.
    Such a run of goals is one execution, which ends as its last goal does. Other servers may
    run goals side by side, or keep them in a queue, which is no work.

    Args:
        unnamed: The robot of the topics whose namespace names none.
    """

    def __init__(self, unnamed: str = UNNAMED_ROBOT) -> None:
        self._unnamed = unnamed
        self._names = Namesakes({})
        self._active: dict[str, dict[bytes, _Goal]] = {}
        self._ended: dict[str, set[bytes]] = {}
        self.preempted = 0
        """How many goals were continued by a newer one."""
        self.missed = 0
        """How many had ended before their topic's first message, at an unknown time."""
        self.unstarted = 0
        """How many were given up while they waited in a queue."""

    @property
    def running(self) -> int:
        """How many goals have not ended yet."""
        return sum(map(len, self._active.values()))

    def update(self, topic: str, message: Any, time: float) -> list[dict[str, Any]]:
        """Take a topic's next status array, and give the executions that it ends.

        Args:
            topic: Such as `/ugv1/navigate_to_pose/_action/status`.
            message: A `GoalStatusArray`, from rclpy or rosbags.
            time: When it was received, in seconds.

        Returns:
            Rows of an event log: `robot`, `process`, `start`, `end`, `outcome` and `namespace`.
        """
        is_first = topic not in self._active
        active, known = self._active.setdefault(topic, {}), self._ended.get(topic, set())
        ended = {}
        for entry in message.status_list:
            goal = bytes(entry.goal_info.goal_id.uuid)
            if entry.status in _OUTCOMES:
                ended[goal] = _OUTCOMES[entry.status]
            if is_first and goal in ended:
                self.missed += 1
            elif goal not in active and goal not in known:
                start = _accepted(entry.goal_info.stamp, time) if is_first else time
                active[goal] = _Goal(start, start, entry.status == _ACCEPTED)
            elif entry.status == _EXECUTING and goal in active and active[goal].is_queued:
                active[goal].start, active[goal].is_queued = time, False
        self._ended[topic] = set(ended)  # A server goes on listing a goal after it has ended.

        rows = []
        namespace, _, action = topic.removesuffix(STATUS_TOPIC).strip("/").rpartition("/")
        for goal in [goal for goal in active if goal in ended]:
            newest = next(reversed(active.values()))
            over = active.pop(goal)
            is_replaced = newest is not over and time - newest.arrived <= PREEMPTION_SECONDS
            if ended[goal] == "aborted" and is_replaced and _NAV2_ACTIONS.fullmatch(action):
                newest.start, newest.is_queued = min(newest.start, over.start), False
                self.preempted += 1
            elif over.is_queued and ended[goal] != "succeeded":
                self.unstarted += 1
            else:
                row = {"robot": self._robot(namespace), "process": action, "start": over.start}
                rows.append(row | {"end": time, "outcome": ended[goal], "namespace": namespace})
        return rows

    def _robot(self, namespace: str) -> str:
        """Two namespaces that differ above the robot's name are of two robots."""
        robot = robot_of(namespace)
        above = f"/{namespace}/".partition(f"/{robot.partition('/')[0]}/")[0].strip("/")
        return self._names.name(robot, above, 0) or self._unnamed


def robot_of(namespace: str) -> str:
    """The parts of a namespace that name the robot, or "" if none does.

    They are those that are numbered, or else the innermost. A node is never one, and a robot's part
    or a place only if there is nothing else.

    >>> list(map(robot_of, ["site/ugv1", "ugv1/left_arm", "floor2/ada", "bot1/ur5", "controller"]))
    ['ugv1', 'ugv1', 'ada', 'bot1/ur5', '']
    """
    parts = [part for part in namespace.split("/") if not _NODE.fullmatch(part.lower())]
    parts = [part for part in parts if not _PART_OR_PLACE.fullmatch(part.lower())] or parts
    return "/".join([part for part in parts if re.search(r"\d", part)] or parts[-1:])


def _accepted(stamp: Any, received: float) -> float:
    """When a goal that was already running began, if its server keeps the receiver's clock."""
    seconds: float = stamp.sec + stamp.nanosec / 1e9
    return seconds if seconds and 0 < received - seconds < _DAY else received
