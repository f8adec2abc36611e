"""What the readers of fleets' messages share: MQTT envelopes, robots' names and their states."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Message = dict[str, Any]

_TRANSPORT = frozenset({"payload", "message", "payloadlen", "qos", "retain", "mid", "properties"})


class RobotState(NamedTuple):
    """What a robot's latest messages say of it. A field is None where they do not say."""

    robot: str
    time: float | None = None
    """Of the latest message that is timed by the robot, in seconds since 1970."""
    at: str | None = None
    position: tuple[float, ...] | None = None
    """Its x and y when it reached that node, which tell two maps' nodes of one id apart."""
    battery: float | None = None
    """In percent."""
    work: str | None = None
    """The process that it is busy with, or "" if it is idle."""
    since: float | None = None
    free_at: float | None = None
    """When that work began, and when its fleet expects it to end."""
    offline: bool | None = None
    faulted: bool | None = None
    manual: bool | None = None
    group: str = ""
    """Its maker or its fleet."""


class HeardRobots:
    """Names robots. The first of a name keeps it, and one of another fleet or maker is GROUP/NAME.

    >>> names = HeardRobots({"0001": "acme"})
    >>> names.name("0001", "acme", 1), names.name("0001", "bolt", 2), names.name("0001", "", 3)
    ('0001', 'bolt/0001', '0001')
    """

    def __init__(self, owners: Mapping[str, str]) -> None:
        self.owners = dict(owners)
        """The fleet or maker of each robot that is known so far."""
        self.lines: set[int] = set()
        """Where each robot's group was first named."""
        self.notes: dict[str, str] = {}
        """On each robot that has its group in its name."""
        self.news: dict[str, Callable[[], RobotState]] = {}
        """What gives the state of each robot that has been heard since it was last asked for."""

    def name(self, own: str, group: str, line: int) -> str:
        if not own or not group:
            return own
        name = f"{group}/{own}"
        if name not in self.owners and self.owners.get(own, group) == group:
            name = own
        else:
            self.notes[name] = f"another maker or fleet has a {own}, so this one is named {name}"
        if name not in self.owners:
            self.owners[name] = group
            self.lines.add(line)
        return name


def opened(message: Message) -> Message:
    """The payload of a captured MQTT message, with its topic and time. Any other is as it was.

    >>> opened({"topic": "fleet/log", "qos": 0, "payload": '{"robot": "ugv1"}'})
    {'topic': 'fleet/log', 'robot': 'ugv1'}
    """
    if "topic" not in message:
        return message
    payload = message.get("payload", message.get("message"))
    if isinstance(payload, str) and payload.lstrip().startswith("{"):
        try:
            payload = json.loads(payload)
        except (ValueError, RecursionError):
            return message
    if not isinstance(payload, dict):
        return message
    return {key: message[key] for key in message if key not in _TRANSPORT} | payload


def part(message: Message, key: str) -> Message:
    """A field that should hold an object, or else an empty one."""
    value = message.get(key)
    return value if isinstance(value, dict) else {}


def parts(value: object) -> list[Message]:
    """The objects in a list, or among the values of an object."""
    members = list(value.values()) if isinstance(value, dict) else value
    return [m for m in members if isinstance(m, dict)] if isinstance(members, list) else []


def number(value: object) -> float | None:
    """A field that should hold a number."""
    return float(value) if isinstance(value, int | float) and abs(value) < 1e30 else None
