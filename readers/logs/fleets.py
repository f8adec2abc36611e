"""A fleet's own messages, of Open-RMF or VDA 5050, as rows of an event log and robots' states."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..tables.frames import Record
from .messages import Message, Namesakes, RobotState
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
        self._names = Namesakes(owners)
        self._tasks, self._vehicles = TaskTracker(self._names), VehicleTracker(self._names)
        self._others = 0

    def take(self, messages: Iterable[Record]) -> list[Record]:
        """Take the next messages, and give a row for each piece of work that they end."""
        rows: list[Record] = []
        for line, message in messages:
            if is_vda5050(message):
                rows += self._vehicles.take(line, message)
            elif is_rmf(message):
                rows += self._tasks.take(line, message)
            else:
                self._others += 1
        return rows

    def unfinished(self) -> list[Record]:
        """The rows of work that has not ended, and has an outcome if no more messages come."""
        return self._tasks.unfinished()

    def states(self) -> list[RobotState]:
        """The state of each robot that has been heard since the last call."""
        states = [*self._vehicles.states(), *self._tasks.states()]
        return [state._replace(group=self._names.group(state.robot)) for state in states]

    def warnings(self) -> list[str]:
        """What a user should know as soon as it shows."""
        warnings = [
            f"another maker or fleet has a {own}, so this one is named {name}"
            for name, own in self._names.renamed.items()
        ]
        if self._vehicles.lacks_orders:
            warnings.append(
                "passed over work whose states give no actionType; the orders are needed too, "
                "so include the order and instantActions topics"
            )
        return warnings

    def notes(self) -> list[str]:
        """An account of what gave no row."""
        others = [f"passed over messages of other kinds: {self._others:,}"] * bool(self._others)
        return [*self.warnings(), *self._tasks.notes(), *self._vehicles.notes(), *others]

    def memory(self) -> Memory:
        tasks, vehicles = self._tasks.memory(), self._vehicles.memory()
        return Memory({*tasks.carried, *vehicles.carried, *self._names.lines}, tasks.unsettled)
