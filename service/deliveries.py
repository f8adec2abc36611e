"""What a stream has read, on its way from the server to the worker that stores it."""

from __future__ import annotations

import base64
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError
from ..kb.knowledge_base import KnowledgeBase
from ..plain import to_json
from ..records.evidence import Outcome
from ..records.executions import Executions, plain_number

_OUTCOMES = {Outcome.SUCCEEDED: "succeeded", Outcome.FAILED: "failed", Outcome.UNKNOWN: "unknown"}


@dataclass
class Delivery:
    """Some executions, or one statement."""

    content: Executions | str
    may_repeat: Sequence[str] = ()
    """The robots whose executions may be old news, which the KB has from an earlier connection."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    """By this the KB knows a delivery that it has had already."""

    @property
    def size(self) -> int:
        return 1 if isinstance(self.content, str) else self.content.size

    def arguments(self, stream: str) -> dict[str, Any]:
        """Those of `receive`, as JSON can hold them."""
        names = {"stream": stream, "delivery": self.id}
        if isinstance(self.content, str):
            return {"statement": self.content, **names}
        packed = base64.b64encode(self.content.to_bytes()).decode()
        return {"packed": packed, "may_repeat": self.may_repeat, **names}

    def halves(self) -> list[Delivery]:
        assert not isinstance(self.content, str)
        halves = np.array_split(np.arange(self.size), 2)
        return [Delivery(self.content.take(half), self.may_repeat) for half in halves]

    def __str__(self) -> str:
        """As lines that `learn` reads."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(map(to_json, _rows(self.content)))


def receive(
    kb: KnowledgeBase,
    statement: str = "",
    packed: str = "",
    may_repeat: Sequence[str] = (),
    **names: str,
) -> int:
    """Store a delivery, but for its repeats."""
    if statement:
        return kb.receive(statement, **names)
    executions = Executions.from_bytes(base64.b64decode(packed))
    if robots := set(may_repeat):
        is_old = [row["robot"] in robots and _is_stored(kb, row) for row in _rows(executions)]
        executions = executions.take(~np.array(is_old))
    return kb.receive(executions, **names) if executions.size else 0


def _is_stored(kb: KnowledgeBase, row: dict[str, Any]) -> bool:
    """Work with an id is known by that and its case. Any other row must be the same in all."""
    if "instance" in row and "start" in row:
        return False  # It was seen to start, or else the KB knows it again by its times.
    names = {key: row.get(key) for key in ("robot", "process", "case", "instance")}
    try:
        stored = kb.executions(**names)
    except InputError:  # One of these names is new to the KB.
        return False
    compared = () if "instance" in row else row.keys() - {*names, "seconds"}
    # A column that is named like one of an execution's fields is listed with an underscore.
    return any(
        all(row[key] in (each.get(key), each.get(f"{key}_")) for key in compared) for each in stored
    )


def _rows(executions: Executions) -> Iterator[dict[str, Any]]:
    context = {key: column.values() for key, column in executions.context.items()}
    for at, row in enumerate(executions.rows):
        cells = {key: values[at] for key, values in context.items()} | {
            "robot": executions.robots[row["robot"]],
            "process": executions.processes[row["process"]],
            "outcome": _OUTCOMES.get(row["outcome"]),
            **{key: plain_number(float(row[key])) for key in ("start", "end", "seconds")},
        }
        yield {key: cell for key, cell in cells.items() if cell is not None}
