"""The relations that every KB has, and the sorts of their arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")
Sorts = tuple[str, ...]

ALLEN = ("before", "meet", "overlap", "start", "during", "finish", "equal")
PAIRINGS = (*ALLEN, "handover")
"""The relations between two executions."""

CONCURRENT = ("equal", "overlap", "during", "start", "finish")
"""Those in which both executions run at once."""
SYMMETRIC = frozenset({"equal"})
"""Those that hold both ways, and are kept both ways. No robot is its own partner in one."""

STATE = (
    "at",
    "speed",
    "busy",
    "free_at",
    "retired",
    "offline",
    "faulted",
    "manual",
    "battery",
    "can",
    "cannot",
    "capability",
    "blocked",
    "serviced",
    "robot_kind",
)
"""The predicates by which users say how their team stands. `library/state.pl` has their sorts."""
SINGLE_VALUED = frozenset({("at", 2), ("speed", 2), ("free_at", 2), ("battery", 2)})
"""State in which a new value replaces the last with the same other arguments."""

DESCRIPTIONS: dict[str, Sorts] = {
    "target": ("robot", "process", "object"),
    "origin": ("robot", "process", "object"),
    "destination": ("robot", "process", "object"),
    "location": ("robot", "process", "preposition", "object"),
    "target_robot": ("robot", "process", "robot"),
    "relative_to": ("robot", "process", "preposition", "robot"),
    "spatial": ("object", "preposition", "object"),
    "object_kind": ("object", "kind"),
}
"""What statements say of objects. `evaluate` judges these only when it is asked to."""

RELATIONS: dict[str, Sorts] = {
    "process": ("robot", "process"),
    "succ_process": ("robot", "process"),
    "fail_process": ("robot", "process"),
    "switch": ("robot", "process", "process", "stimulus"),
    "inhibition": ("robot", "stimulus", "process"),
    "happened_to": ("robot", "event"),
    "send_process": ("robot", "object", "object", "robot"),
    "request_process": ("robot", "object", "object", "robot"),
    **dict.fromkeys(PAIRINGS, ("robot", "process", "robot", "process")),
    **DESCRIPTIONS,
}

LOOSE_SORTS = frozenset(sort for sorts in RELATIONS.values() for sort in sorts)
"""Sorts in whose names letter case and space against underscore do not matter."""


def both_ways(relation: str, args: Sequence[T]) -> list[tuple[T, ...]]:
    """An atom's arguments, and those of its converse if the relation is symmetric.

    >>> both_ways("equal", "abcd")
    [('a', 'b', 'c', 'd'), ('c', 'd', 'a', 'b')]
    """
    converse = [(*args[2:], *args[:2])] if relation in SYMMETRIC else []
    return list(dict.fromkeys([tuple(args), *converse]))
