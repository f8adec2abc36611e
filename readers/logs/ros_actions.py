"""ROS 2 action goals as executions, from the status arrays that their servers publish.

This needs no part of ROS, and one tracker serves both live topics and bags, in sqlite3 or MCAP.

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
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...extras import require
from ...tabulation import counted
from ..tables.frames import Record
from .messages import HeardRobots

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
_METADATA, _STORAGE = "metadata.yaml", (".db3", ".mcap")
_PREEMPTED = "joined {} to the goals that took over from them"
_UNSTARTED = "passed over {} that never started"
_OUTSIDE = "passed over {} that did not end while it recorded"
_NODE = re.compile(r"(.*_)?(controller|server|node|manager|moveit|nav2?|navigation)")
_PART_OR_PLACE = re.compile(
    r"(.*_)?(arm|gripper|hand|head|torso|base|lift|manipulator|camera"
    r"|site|fleet|floor|level|building|warehouse|factory|zone|cell|line|lab|robots)_?\d*"
)


@dataclass
class _ActiveGoal:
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
        self._names = HeardRobots({})
        self._active: dict[str, dict[bytes, _ActiveGoal]] = {}
        self._ended: dict[str, set[bytes]] = {}
        self._passed = Counter[str]()

    def notes(self) -> list[str]:
        """An account of the goals that gave no row of their own."""
        passed = self._passed + Counter({_OUTSIDE: sum(map(len, self._active.values()))})
        return [
            note.format(counted(count, "preempted goal" if note == _PREEMPTED else "goal"))
            for note, count in passed.items()
        ]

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
                self._passed[_OUTSIDE] += 1
            elif goal not in active and goal not in known:
                # One that was running already tells when it began, if its server keeps our clock.
                stamp = entry.goal_info.stamp.sec + entry.goal_info.stamp.nanosec / 1e9
                start = stamp if is_first and stamp and 0 < time - stamp < _DAY else time
                active[goal] = _ActiveGoal(start, start, entry.status == _ACCEPTED)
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
                self._passed[_PREEMPTED] += 1
            elif over.is_queued and ended[goal] != "succeeded":
                self._passed[_UNSTARTED] += 1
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


def is_bag(start: bytes) -> bool:
    """Whether a file's first bytes are those of a bag's metadata, or of its storage."""
    is_database = start.startswith(b"SQLite format 3") and b"serialization_format" in start
    return is_database or start.startswith((b"\x89MCAP", b"rosbag2_bagfile_information"))


def bag_file(path: Path) -> Path | None:
    """The file that stands for a bag, given its folder or its one storage file. Else None.

    That is its metadata, unless the recorder was killed before it wrote any.
    """
    if not path.is_dir() and path.suffix not in _STORAGE:
        return None
    folder = path if path.is_dir() else path.parent
    storage = [file for suffix in _STORAGE for file in folder.glob(f"*{suffix}")]
    if (folder / _METADATA).is_file() and (path.is_dir() or storage == [path]):
        return folder / _METADATA
    return storage[0] if path.is_dir() and len(storage) == 1 else None


def read_bag(path: Path, name: str, robot: str | None) -> tuple[list[Record], list[str]]:
    """A row for each goal that ended, numbered from 1 and timed by the recorder's clock, and notes.

    `robot` is the robot of the actions whose namespace names none.
    """
    require("ros")
    tracker = GoalTracker(robot or UNNAMED_ROBOT)
    rows = [row for message in _statuses(path, name) for row in tracker.update(*message)]
    spaces = defaultdict(set)
    for row in rows:
        spaces[row["robot"]].add(f"/{row['namespace']}")
    notes = []
    if robot is None and UNNAMED_ROBOT in spaces:
        notes.append(
            f"actions in no robot's namespace were given to {UNNAMED_ROBOT!r}; "
            "name it with --fill robot=NAME"
        )
    picked = [f"{r} is {', '.join(sorted(s))}" for r, s in spaces.items() if s - {f"/{r}", "/"}]
    if picked:
        notes.append(f"{'; '.join(picked[:10])}; for whole namespaces, say --robot namespace")
    return list(enumerate(rows, 1)), notes + tracker.notes()


def _statuses(path: Path, name: str) -> Iterator[tuple[str, Any, float]]:
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_typestore

    types = get_typestore(Stores.LATEST)  # This message is the same in every release of ROS 2.
    try:
        with Reader(path.parent if path.name == _METADATA else path) as reader:
            topics = [each for each in reader.connections if each.topic.endswith(STATUS_TOPIC)]
            # To rosbags, no connections means all of them.
            for topic, nanoseconds, data in reader.messages(topics) if topics else ():
                yield topic.topic, types.deserialize_cdr(data, STATUS_TYPE), nanoseconds / 1e9
    except Exception as error:  # Each storage and compression has errors of its own.
        cause = f"is not a ROS 2 bag that can be read: {error!s:.200}"
        if "end magic" in cause:
            cause = "was cut short, or is still being recorded; mend it with `mcap recover`"
        raise InputError(cause, name) from None
    if not topics:
        cause = "has no action status topics, which are hidden; record with --include-hidden-topics"
        raise InputError(cause, name)
