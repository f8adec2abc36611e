"""The action goals in a ROS 2 bag, in sqlite3 or MCAP, as rows of an event log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...extras import require
from ...tabulation import counted
from ..tables.frames import Record
from .ros_actions import STATUS_TOPIC, STATUS_TYPE, UNNAMED_ROBOT, GoalTracker

METADATA = "metadata.yaml"

_STORAGE = (".db3", ".mcap")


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
    if (folder / METADATA).is_file() and (path.is_dir() or storage == [path]):
        return folder / METADATA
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
    if picked := [
        f"{r} is {', '.join(sorted(s))}" for r, s in spaces.items() if s - {f"/{r}", "/"}
    ]:
        notes.append(f"{'; '.join(picked[:10])}; for whole namespaces, say --robot namespace")
    if tracker.preempted:
        preempted = counted(tracker.preempted, "preempted goal")
        notes.append(f"joined {preempted} to the goals that took over from them")
    if tracker.unstarted:
        notes.append(f"passed over {counted(tracker.unstarted, 'goal')} that never started")
    if outside := tracker.missed + tracker.running:
        notes.append(f"passed over {counted(outside, 'goal')} that did not end while it recorded")
    return list(enumerate(rows, 1)), notes


def _statuses(path: Path, name: str) -> Iterator[tuple[str, Any, float]]:
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_typestore

    types = get_typestore(Stores.LATEST)  # This message is the same in every release of ROS 2.
    try:
        with Reader(path.parent if path.name == METADATA else path) as reader:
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
