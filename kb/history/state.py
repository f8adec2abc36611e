"""Which facts are state, and which of them held at some time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...prolog.clauses import arguments, declared_state, read_program
from ...prolog.terms import Term, quote, term_text
from ...records.relations import LOOSE_SORTS, SINGLE_VALUED, STATE
from ..storage.parts import Clause, Clauses, StateChange, StateFact
from ..storage.state_history import StateHistory, Subject, argument_keys
from ..storage.world import World

_PLAIN_NAME = re.compile(r"[a-z]\w*|'[^'\\]*'")


def subject_of(world: World, fact: StateFact) -> Subject:
    return world.derived(StateHistory).subject(fact.name, fact.args, fact.value is not None)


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


def held(world: World, pattern: Term | None, time: float) -> Iterator[str]:
    """Each fact of state that held at a time, in Prolog, with its names spelled as in `pattern`."""
    known = [world.places, *(world.names[sort] for sort in sorted(LOOSE_SORTS, key="robot".__ne__))]

    def spelled(name: str, args: Sequence[Any]) -> Iterator[str]:
        given = pattern.args if pattern else ()
        keys, given_keys = argument_keys(world, name, args), argument_keys(world, name, given)
        for at, arg in enumerate(args):
            if not isinstance(arg, str):
                yield term_text(arg)
            elif given_keys[at : at + 1] == [keys[at]] and isinstance(given[at], str):
                yield quote(given[at])
            else:
                yield quote(next(filter(None, (names.spelling(arg) for names in known)), arg))

    history = StateHistory.of(world)
    first = (
        pattern.args[:1] if pattern and pattern.args and isinstance(pattern.args[0], str) else ()
    )
    wanted = tuple(argument_keys(world, pattern.name, first)) if pattern else ()
    for subject in history.runs:
        if pattern and (
            subject[0] != pattern.name or (wanted and subject[2:3] not in (wanted, ()))
        ):
            continue
        if (found := history.latest(subject, time)) and found[0].holds:
            name, args, value = found[0].fact
            if name == "at" and value and _PLAIN_NAME.fullmatch(value):
                args, value = [*args, value.strip("'")], None
            yield f"{quote(name)}({', '.join([*spelled(name, args), *filter(None, [value])])})"


def last_change(world: World, fact: StateFact) -> float:
    """The latest time at which anything was told of a fact's subject."""
    return StateHistory.of(world).last_time(subject_of(world, fact))


def changes_in_force(world: World, time: float) -> dict[Subject, tuple[StateChange, int | None]]:
    """The last change of each subject up to a time, with the source that reported it."""
    history = StateHistory.of(world)
    return {subject: found for subject in history.runs if (found := history.latest(subject, time))}


def missing_changes(world: World, now: float) -> Iterator[tuple[StateChange, int | None]]:
    """What the history lacks if it is to end in the state that the clauses give, by source."""
    last = changes_in_force(world, float("inf"))
    current = {
        subject_of(world, fact): (fact, part.source)
        for part in world.parts(Clauses)
        for clause in part.numbered()
        if (fact := state_fact(world, clause))
    }
    for subject, (fact, source) in current.items():
        old, _ = last.pop(subject, (StateChange(now, fact, False), None))
        if not old.holds or old.fact.value != fact.value:
            yield StateChange(max(now, old.time), fact, True), source
    for old, source in last.values():
        if old.holds:
            yield StateChange(max(now, old.time), old.fact, False), source


def _single_valued(world: World) -> frozenset[tuple[str, int]]:
    rules = (clause.text for clause in world.clauses.values() if clause.name is None)
    return SINGLE_VALUED | frozenset(filter(None, map(declared_state, rules)))
