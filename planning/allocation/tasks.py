"""The work to allocate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...records.executions import Value

PRIORITIES = {"low": 0, "medium": 1, "normal": 1, "high": 2, "urgent": 3}


class Task(NamedTuple):
    """One piece of work: a row of a tasks file."""

    task: str
    process: str
    robots: int = 1
    """How many robots it needs together."""
    place: str | None = None
    priority: float = 1
    """A higher one is staffed first, and has the stronger claim to the best robots."""
    after: Sequence[str] = ()
    """The tasks that must be done first."""
    pin: Sequence[str] = ()
    """Robots that must be on it."""
    exclude: Sequence[str] = ()
    """Robots that must not."""
    dropoff: str | None = None
    """Where it leaves its robots, if not at `place`."""
    release: float | None = None
    """Seconds from now before which it cannot start; below 0 if it has been waiting."""
    deadline: float | None = None
    """Seconds from now by which it should end."""
    seconds: float | None = None
    """How long the work takes, in place of the learned duration."""
    context: Mapping[str, Value] = {}
    """What else bears on its chances and durations, such as its load."""
