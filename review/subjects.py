"""What a finding is about: a conjunction that selects executions, in words and in Prolog.

>>> heavy = Subject(["r1", "r2"], "towing", {"load": {"min": 30}, "place": ["ramp"]})
>>> heavy.circumstances
'at towing when load is 30 or more and place is ramp'
>>> print(heavy.rule())
cannot(Robot, towing, Context) :-
    memberchk(Robot, [r1, r2]),
    memberchk(load=Load, Context), number(Load), Load >= 30,
    memberchk(place=Place, Context), Place == ramp.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..prolog.terms import shown
from ..records.arrays import Flags, Positions
from ..records.executions import ContextColumn, Value, plain_number
from .history import WorkHistory, categories
from .result import Condition
from .wording import amount, listing


class Subject(NamedTuple):
    """The executions for which all of these hold. None sets no limit."""

    robots: Sequence[str] | None = None
    process: str | None = None
    context: dict[str, Condition] = {}  # noqa: RUF012 - It is never changed.
    since: float | None = None
    until: float | None = None

    def during(self, since: float | None, until: float | None) -> Subject:
        """The same work at another time."""
        return self._replace(since=since, until=until)

    def within(self, since: float | None, until: float | None) -> Subject:
        """The part of it that lies between two times."""
        starts, ends = (
            [t for t in of if t is not None] for of in ((since, self.since), (until, self.until))
        )
        return self.during(max(starts, default=None), min(ends, default=None))

    def holds(self, history: WorkHistory) -> Flags:
        flags = [np.ones(history.size, bool)]
        if self.robots is not None:
            flags.append(np.isin(history.robots, self.robots)[history.robot])
        if self.process is not None:
            flags.append(history.process == history.processes.index(self.process))
        if self.since is not None:
            flags.append(history.time >= self.since)
        if self.until is not None:
            flags.append(history.time < self.until)
        flags += [_holds(history.context[key], of) for key, of in self.context.items()]
        return np.asarray(np.logical_and.reduce(flags))

    @property
    def circumstances(self) -> str:
        """The process and the context in words."""
        conditions = [f"{key} is {_in_words(condition)}" for key, condition in self.context.items()]
        parts = (("at", self.process), ("when", " and ".join(conditions)))
        return " ".join(f"{word} {part}" for word, part in parts if part)

    def goal(self) -> str:
        """A Prolog goal whose solutions `E` are the executions."""
        filters = {
            "process": self.process,
            "since": None if self.since is None else plain_number(self.since),
            "until": None if self.until is None else plain_number(self.until),
        }
        listed = ", ".join(f"{key}={shown(of)}" for key, of in filters.items() if of is not None)
        goals = [f"executions([{listed}], E)"]
        if self.robots is not None:
            goals.append(f"execution(E, Robot, _), {_one_of('Robot', self.robots)}")
        return ", ".join([*goals, *self._tests("context(E, {key}, {value})")])

    def rule(self) -> str:
        """The `cannot/3` clause that keeps the robots from the work, at any time."""
        robots, goals = self.robots, list(self._tests("memberchk({key}={value}, Context)"))
        robot = "_" if robots is None else shown(robots[0]) if len(robots) == 1 else "Robot"
        process = "_" if self.process is None else shown(self.process)
        head = f"cannot({robot}, {process}, {'Context' if goals else '_'})"
        if robots is not None and len(robots) > 1:
            goals.insert(0, _one_of("Robot", robots))
        return f"{head} :-\n    " + ",\n    ".join(goals) + "." if goals else f"{head}."

    def _tests(self, lookup: str) -> Iterator[str]:
        for number, (key, condition) in enumerate(self.context.items(), 1):
            name = key.capitalize()
            if not (name.isascii() and name[0].isalpha()) or name in ("E", "Robot", "Context"):
                name = f"V{number}"
            tests = [lookup.format(key=shown(key), value=name)]
            if isinstance(condition, list):
                tests.append(_one_of(name, condition))
            else:
                tests.append(f"number({name})")
                tests += [f"{name} {_SIGNS[end]} {shown(at)}" for end, at in condition.items()]
            yield ", ".join(tests)


_SIGNS = {"min": ">=", "max": "=<"}


def _one_of(variable: str, values: Sequence[Value]) -> str:
    if len(values) == 1:
        return f"{variable} == {shown(values[0])}"
    return f"memberchk({variable}, [{', '.join(map(shown, values))}])"


def condition_of(column: ContextColumn, among: Positions, members: Positions) -> Condition:
    """A range where the members are one of more than two numbers, and otherwise their values."""
    numbers, own = column.numbers[among], column.take(members)
    ends = {"min": float(own.numbers.min()), "max": float(own.numbers.max())}  # NaN with a text.
    is_range = ((ends["min"] <= numbers) & (numbers <= ends["max"])).sum() == len(members)
    if is_range and len(np.unique(own.numbers)) > 2:
        limits = {"min": np.nanmin(numbers), "max": np.nanmax(numbers)}
        inner = {end: at for end, at in ends.items() if at != limits[end]}
        return {end: plain_number(at) or 0 for end, at in (inner or ends).items()}
    labels, values = categories(own)
    chosen = (values[label] for label in np.unique(labels).tolist())
    return sorted(chosen, key=lambda value: (isinstance(value, str), value))


def _holds(column: ContextColumn, condition: Condition) -> Flags:
    if isinstance(condition, dict):
        least, most = condition.get("min", -math.inf), condition.get("max", math.inf)
        return np.asarray((least <= column.numbers) & (column.numbers <= most))
    texts = np.array([*(text in condition for text in column.texts), False])
    numbers = [value for value in condition if not isinstance(value, str)]
    return np.asarray(texts[column.codes] | np.isin(column.numbers, numbers))


def _in_words(condition: Condition) -> str:
    if isinstance(condition, list):
        return listing(condition, "or")
    forms = {"min": "{min} or more", "max": "{max} or less"}
    ends = {end: amount(number) for end, number in condition.items()}
    return forms.get("".join(condition), "from {min} to {max}").format(**ends)
