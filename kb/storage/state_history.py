"""Finding what state held at some time, without reading the whole history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...spellings import name_key
from .parts import StateChange, StateChanges
from .world import World

Subject = tuple[Any, ...]
"""What a later fact must have in common with an earlier one to take its place: its name, whether
it has a value, and the keys of its other arguments."""


def argument_keys(world: World, name: str, args: Sequence[Any]) -> list[str]:
    """For each argument of a fact of state, the text that all its spellings share."""

    def key(position: int, arg: str) -> str:
        if name == "blocked" or (name, position) == ("at", 1):
            return name_key(arg)  # `@same` and `@distinct` do not hold for places.
        is_process = name in ("can", "cannot") and position == 1
        return world.names["process" if is_process else "robot"].key(arg)

    return [key(position, str(arg)) for position, arg in enumerate(args)]


class _Run(NamedTuple):
    """The changes of one subject in one part, with the times of the first and the last."""

    first: float
    last: float
    part: StateChanges
    subject: int


class StateHistory:
    """Where the changes of each subject are. Get it by `of`, which keeps it up to date."""

    def __init__(self, world: World) -> None:
        self._world, self._revision = world, -1
        self.runs: dict[Subject, dict[tuple[int, int], _Run]] = defaultdict(dict)
        self._parts: set[StateChanges] = set()
        self._subjects: dict[tuple[object, ...], Subject] = {}

    @classmethod
    def of(cls, world: World) -> StateHistory:
        history = world.derived(cls)
        if history._revision != world.revisions[StateChanges]:
            history._follow(world.parts(StateChanges))
            history._revision = world.revisions[StateChanges]
        return history

    def subject(self, name: str, args: Sequence[Any], has_value: bool) -> Subject:
        key = name, has_value, *map(str, args)
        if key not in self._subjects:
            self._subjects[key] = name, has_value, *argument_keys(self._world, name, args)
        return self._subjects[key]

    def _follow(self, parts: list[StateChanges]) -> None:
        for part in self._parts.difference(parts):
            for at, subject in enumerate(part.subjects):
                del self.runs[self.subject(*subject)][part.id, at]
        for part in (part for part in parts if part not in self._parts):
            times, begin = part.arrays["times"], part.arrays["begin"]
            spans = zip(times[begin[:-1]].tolist(), times[begin[1:] - 1].tolist(), strict=True)
            for at, (subject, span) in enumerate(zip(part.subjects, spans, strict=True)):
                self.runs[self.subject(*subject)][part.id, at] = _Run(*span, part, at)
        self._parts = set(parts)

    def last_time(self, subject: Subject) -> float:
        """The latest time at which anything was told of a subject."""
        return max((run.last for run in self.runs.get(subject, {}).values()), default=float("-inf"))

    def latest(self, subject: Subject, time: float) -> tuple[StateChange, int | None] | None:
        """A subject's last change up to a time, and its source. Of two at once, the later told."""
        best, found = float("-inf"), None
        for first, last, part, at in reversed(self.runs.get(subject, {}).values()):
            if last > best and first <= time:
                begin, stop = part.arrays["begin"][at : at + 2].tolist()
                times = part.arrays["times"][begin:stop]
                count = times.searchsorted(time, "right")
                if times[count - 1] > best:
                    best, found = times[count - 1], (part, at, begin + count - 1)
        return found and (found[0].change(*found[1:]), found[0].source)
