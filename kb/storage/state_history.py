"""Which facts are state, and what held at some time, found without reading the whole history."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ...prolog.clauses import arguments, declared_state, read_program
from ...prolog.terms import Term, quote, term_text
from ...records.relations import LOOSE_SORTS, SINGLE_VALUED, STATE
from ...spellings import name_key
from .parts import Clause, Clauses, StateChange, StateChanges, StateFact
from .world import World

Subject = tuple[Any, ...]
"""What a later fact must have in common with an earlier one to take its place: its name, whether
it has a value, and the keys of its other arguments."""
SourcedChange = tuple[StateChange, int | None]
"""A change, and the key of the source that reported it."""

_PLAIN_NAME = re.compile(r"[a-z]\w*|'[^'\\]*'")


def argument_keys(world: World, name: str, args: Sequence[Any]) -> list[str]:
    """For each argument of a fact of state, the text that all its spellings share."""

    def key(position: int, arg: str) -> str:
        if name == "blocked" or (name, position) == ("at", 1):
            return name_key(arg)  # `@same` and `@distinct` do not hold for places.
        is_process = name in ("can", "cannot") and position == 1
        return world.names["process" if is_process else "robot"].key(arg)

    return [key(position, str(arg)) for position, arg in enumerate(args)]


class StateHistory:
    """Where the changes of each subject are. Get it by `of`, which keeps it up to date."""

    def __init__(self, world: World) -> None:
        self._world, self._revision = world, -1
        self.runs: dict[Subject, dict[tuple[StateChanges, int], tuple[float, float]]]
        """For each subject: its place in each part, with its first and last time there."""
        self.runs, self._parts = defaultdict(dict), set[StateChanges]()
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
                del self.runs[self.subject(*subject)][part, at]
        for part in (part for part in parts if part not in self._parts):
            times, begin = part.arrays["times"], part.arrays["begin"]
            spans = zip(times[begin[:-1]].tolist(), times[begin[1:] - 1].tolist(), strict=True)
            for at, span in enumerate(spans):
                self.runs[self.subject(*part.subjects[at])][part, at] = span
        self._parts = set(parts)

    def last_time(self, subject: Subject) -> float:
        """The latest time at which anything was told of a subject."""
        return max((last for _, last in self.runs.get(subject, {}).values()), default=-math.inf)

    def latest(self, subject: Subject, time: float) -> SourcedChange | None:
        """A subject's last change up to a time. Of two at once, it is the one told later."""
        best, found = -math.inf, None
        for (part, at), (first, last) in reversed(self.runs.get(subject, {}).items()):
            if last > best and first <= time:
                times, (begin, stop) = part.arrays["times"], part.arrays["begin"][at : at + 2]
                position = begin + times[begin:stop].searchsorted(time, "right") - 1
                if times[position] > best:
                    best, found = times[position], (part, at, position)
        return found and (found[0].change(*found[1:]), found[0].source)

    def in_force(self, time: float) -> dict[Subject, SourcedChange]:
        """The last change of each subject up to a time."""
        return {subject: found for subject in self.runs if (found := self.latest(subject, time))}


def subject_of(world: World, fact: StateFact) -> Subject:
    return world.derived(StateHistory).subject(fact.name, fact.args, fact.value is not None)


def last_change(world: World, fact: StateFact) -> float:
    """The latest time at which anything was told of a fact's subject."""
    return StateHistory.of(world).last_time(subject_of(world, fact))


def state_fact(world: World, clause: Clause) -> StateFact | None:
    """A clause as a fact of built-in or declared state, if it is one."""
    single_valued = world.derived(_single_valued, Clauses)
    if clause.name is not None:
        if (clause.name, len(clause.args)) in single_valued:
            return StateFact(clause.name, clause.args[:-1], term_text(clause.args[-1]))
        return StateFact(clause.name, clause.args) if clause.name in STATE else None
    # The value may be a list or another term, as in pose(ugv1, [1.5, 2]).
    name = clause.text.partition("(")[0]
    args = arguments(clause.text) if name in dict(single_valued) else None
    if args and (name, len(args)) in single_valued:
        for _, constants, _ in read_program(f"f({', '.join([*args[:-1], 'x'])}).").facts:
            return StateFact(name, constants[:-1], args[-1])
    return None


def _single_valued(world: World) -> frozenset[tuple[str, int]]:
    rules = (clause.text for clause in world.clauses.values() if clause.name is None)
    return SINGLE_VALUED | frozenset(filter(None, map(declared_state, rules)))


def held(world: World, pattern: Term | None, time: float) -> Iterator[str]:
    """Each fact of state that held at a time, in Prolog, with its names spelled as in `pattern`."""
    known = [world.places, *(world.names[sort] for sort in sorted(LOOSE_SORTS, key="robot".__ne__))]
    history, given = StateHistory.of(world), pattern.args if pattern else ()
    keys = argument_keys(world, pattern.name, given) if pattern else []
    asked = {(at, keys[at]): arg for at, arg in enumerate(given) if isinstance(arg, str)}
    first = [key for at, key in asked if at == 0]

    def spelled(at: int, key: str, arg: Any) -> str:
        if not isinstance(arg, str):
            return term_text(arg)
        spellings = (names.spelling(arg) for names in known)
        return quote(asked.get((at, key)) or next(filter(None, spellings), arg))

    for subject in history.runs:
        is_of_another = first and subject[2:] and subject[2] not in first
        if is_of_another or (pattern and subject[0] != pattern.name):
            continue
        if (found := history.latest(subject, time)) and found[0].holds:
            name, args, value = found[0].fact
            if name == "at" and value and _PLAIN_NAME.fullmatch(value):
                args, value = [*args, value.strip("'")], None
            texts = map(spelled, range(len(args)), argument_keys(world, name, args), args)
            yield f"{quote(name)}({', '.join([*texts, *filter(None, [value])])})"
