"""A fleet's own messages, of Open-RMF or VDA 5050, as rows of an event log and robots' states."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..tables.frames import Record
from .messages import HeardRobots, Message, RobotState
from .resuming import Memory
from .rmf import TaskTracker, is_rmf
from .vda5050 import VehicleTracker, is_vda5050


def fleet_format(message: Message) -> str | None:
    """The name of a message's format, if it is a fleet's own."""
    if is_vda5050(message):
        return "VDA 5050 states"
    return "Open-RMF task states" if is_rmf(message) else None


class FleetReader:
    """Reads messages as they come, each in constant time. The rows' times are in seconds.

    Args:
        owners: The fleet or maker of each robot that is known already.
    """

    def __init__(self, owners: Mapping[str, str]) -> None:
        self._robots, self._others = HeardRobots(owners), 0
        self._tasks, self._vehicles = TaskTracker(self._robots), VehicleTracker(self._robots)

    def take(self, messages: Iterable[Record], is_last: bool) -> list[Record]:
        """A row for each piece of work that the next messages end or, if last, give an outcome."""
        rows: list[Record] = []
        for line, message in messages:
            if is_vda5050(message):
                rows += self._vehicles.take(line, message)
            elif is_rmf(message):
                rows += self._tasks.take(line, message)
            else:
                self._others += 1
        return rows + (self._tasks.unfinished() if is_last else [])

    def states(self) -> list[RobotState]:
        """The state of each robot that has been heard since the last call."""
        news, self._robots.news, owners = self._robots.news, {}, self._robots.owners
        return [news[name]()._replace(group=owners.get(name, "")) for name in sorted(news) if name]

    def warnings(self) -> list[str]:
        """What a user should know as soon as it shows."""
        return [*self._robots.notes.values(), *self._vehicles.warnings]

    def notes(self) -> list[str]:
        """An account of what gave no row."""
        others = [f"passed over messages of other kinds: {self._others:,}"] * bool(self._others)
        return [*self.warnings(), *self._tasks.notes(), *self._vehicles.notes(), *others]

    def memory(self) -> Memory:
        carried, unsettled = self._tasks.lines()
        return Memory(carried | self._vehicles.lines() | self._robots.lines, unsettled)
