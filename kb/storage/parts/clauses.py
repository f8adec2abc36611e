"""Rules, told state and the users' own facts, and the history of that state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ....prolog.clauses import declares_operators
from ....records.clauses import Clause
from ....records.executions import ContextColumn, Texts
from .base import Arrays, Part


@dataclass(frozen=True, eq=False)
class Clauses(Part):
    """The clauses of one file or one `tell`, in order."""

    KIND = "clauses"

    clauses: Sequence[Sequence[Any]]
    """The line, text, name and arguments of each."""

    @classmethod
    def of(cls, clauses: Iterable[Clause], source: int | None = None) -> Self:
        return cls([(c.line, c.text, c.name, c.args) for c in clauses], source=source)

    def numbered(self, source: str = "") -> list[Clause]:
        """The clauses with their ids, cited under a source's name."""
        return [
            Clause(self.id << 32 | position, source, line, text, name, tuple(args))
            for position, (line, text, name, args) in enumerate(self.clauses)
        ]

    @cached_property
    def operators(self) -> list[str]:
        """The directives among them that may declare operators."""
        return [text for _, text, name, _ in self.clauses if not name and declares_operators(text)]

    @staticmethod
    def holding(clause: Clause) -> int:
        """The id of the part that holds a stored clause."""
        return clause.id >> 32


class StateFact(NamedTuple):
    name: str
    args: Sequence[Any]
    """If it has a `value`, the arguments before that."""
    value: str | None = None
    """In Prolog, the last argument of state that has one value at a time."""


class StateChange(NamedTuple):
    """A moment at which a fact of state began or ceased to hold."""

    time: float
    fact: StateFact
    holds: bool


@dataclass(frozen=True, eq=False)
class StateChanges(Part):
    """Changes of state in columns, by subject and then by time. Ties are in the order told."""

    KIND = "state"

    subjects: Sequence[Sequence[Any]]
    """The `name` and `args` of each subject's facts, and whether they have a value."""
    arrays: Arrays
    """Where each subject's changes `begin`, and their `times`, `holds` and `codes` of `values`."""

    @classmethod
    def of(cls, changes: Iterable[StateChange], source: int | None = None) -> Self:
        numbers: dict[tuple[Any, ...], int] = {}
        times, facts, holds = zip(*changes, strict=True)
        keys = ((name, tuple(args), value is not None) for name, args, value in facts)
        subject = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        order, values = np.lexsort((times, subject)), ContextColumn.of([f.value for f in facts])
        arrays = {
            "begin": np.searchsorted(subject[order], np.arange(len(numbers) + 1)),
            "times": np.array(times, float)[order],
            "holds": np.array(holds, bool)[order],
            "codes": values.codes[order],
            "values": Texts.packed(values.texts),
        }
        return cls(list(numbers), arrays, source=source)

    @property
    def size(self) -> int:
        return len(self.arrays["times"])

    @cached_property
    def _values(self) -> Sequence[str]:
        return Texts(self.arrays["values"])

    def change(self, subject: int, position: int) -> StateChange:
        (name, args, has_value), arrays = self.subjects[subject], self.arrays
        fact = StateFact(name, args, self._values[arrays["codes"][position]] if has_value else None)
        return StateChange(float(arrays["times"][position]), fact, bool(arrays["holds"][position]))

    def __iter__(self) -> Iterator[StateChange]:
        values, subjects = [*self._values, None], self.subjects
        subject = np.arange(len(subjects)).repeat(np.diff(self.arrays["begin"]))
        columns = (self.arrays[name].tolist() for name in ("times", "codes", "holds"))
        for at, time, code, holds in zip(subject.tolist(), *columns, strict=True):
            yield StateChange(
                time, StateFact(subjects[at][0], subjects[at][1], values[code]), holds
            )
