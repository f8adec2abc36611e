"""The relations that every KB has, and the sorts of their arguments."""

from __future__ import annotations

Sorts = tuple[str, ...]

ALLEN = ("before", "meet", "overlap", "start", "during", "finish", "equal")
PAIRINGS = (*ALLEN, "handover")
"""The relations between two executions."""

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
"""What statements say of objects. Most objects are named once, so these are not decomposed."""

RELATIONS: dict[str, Sorts] = {
    "process": ("robot", "process"),
    "succ_process": ("robot", "process"),
    "fail_process": ("robot", "process"),
    "switch": ("robot", "process", "process", "stimulus"),
    "inhibition": ("robot", "stimulus", "process"),
    "send_process": ("robot", "object", "object", "robot"),
    "request_process": ("robot", "object", "object", "robot"),
    **dict.fromkeys(PAIRINGS, ("robot", "process", "robot", "process")),
    **DESCRIPTIONS,
}

LOOSE_SORTS = frozenset(sort for sorts in RELATIONS.values() for sort in sorts)
"""Sorts in whose names letter case and space against underscore do not matter."""
