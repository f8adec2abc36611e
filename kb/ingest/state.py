"""Editing the stored clauses: rules, the users' own facts, and state such as `busy/1`."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from ...readers.facts import fact_evidence
from ...records.relations import LOOSE_SORTS, SINGLE_VALUED, STATE
from ...records.reports import Reported
from ..storage.journal import Journal
from ..storage.parts import Clause, Clauses, StateChange, StateChanges
from ..storage.state_history import (
    StateHistory,
    Subject,
    argument_keys,
    last_change,
    state_fact,
    subject_of,
)
from ..storage.world import World
from .add_reports import add_reports

ANYTHING = "_"
"""An argument of a fact to forget that stands for any constant."""

_JOINED = 16
"""So many parts of the history, of about one size, are joined into one."""
_SIZES = [_JOINED**power for power in range(1, 5)]
"""The bounds of those sizes, in changes. A larger part is not joined any more."""


def same_clauses(world: World, wanted: Clause) -> list[Clause]:
    """The stored clauses that are this one, in any spelling."""
    meaning = _meaning(world, wanted)
    return [clause for clause in world.alike(wanted) if _meaning(world, clause) == meaning]


def matching_facts(world: World, pattern: Clause) -> list[Clause]:
    """The stored facts that are this one, if each `ANYTHING` in it is filled in."""
    wanted = _meaning(world, pattern)
    given = [at for at, arg in enumerate(pattern.args) if arg != ANYTHING]
    return [
        clause
        for clause in (world.alike(pattern) if 0 in given else world.clauses.values())
        if (clause.name, len(clause.args)) == (pattern.name, len(pattern.args))
        and all(_meaning(world, clause)[at] == wanted[at] for at in given)
    ]


def remove_clauses(journal: Journal, clauses: Iterable[Clause]) -> None:
    gone = {clause.id: Clauses.holding(clause) for clause in clauses}
    world = journal.world
    for part in [world.part_with_id(Clauses, part_id) for part_id in sorted(set(gone.values()))]:
        journal.remove(part.id)
        if kept := [clause for clause in part.numbered() if clause.id not in gone]:
            journal.add(Clauses.of(kept, part.source))


def add_clauses(journal: Journal, clauses: Sequence[Clause], when: float) -> list[Clause]:
    """Store told clauses, unless they are there already, and give the stored ones that say so."""
    world, now = journal.world, time.time()
    changes, new, copies = [], dict[tuple[object, int], Clause](), Counter[object]()
    for clause in clauses:
        if fact := state_fact(world, clause):
            changes.append(StateChange(when, fact, True))
            if when < last_change(world, fact) <= now + 1:  # It is told late, and only history.
                continue
        key = (
            subject_of(world, fact)
            if fact
            else (clause.name or clause.text, *_meaning(world, clause))
        )
        copies[key] += clause.name is None and "::" in clause.text  # Each copy is another chance.
        new[key, max(copies[key], 1)] = clause if fact else new.get((key, 1), clause)
    stored = [
        clause for (_, copy), clause in new.items() if len(same_clauses(world, clause)) < copy
    ]
    if changes:
        _note(journal, changes)
    for clause in stored:
        journal.add(Clauses.of([clause]))
    drop_superseded(journal, stored)
    return [same for clause in clauses for same in same_clauses(journal.world, clause)[-1:]]


def settle_state(journal: Journal) -> None:
    """Leave each subject one value and its history, after files or declarations come or go."""
    drop_superseded(journal, journal.world.clauses.values())
    world, now, missing = journal.world, time.time(), defaultdict(list)
    last = StateHistory.of(world).in_force(math.inf)
    current = {
        subject_of(world, fact): (fact, part.source)
        for part in world.parts(Clauses)
        for clause in part.numbered()
        if (fact := state_fact(world, clause))
    }
    for subject, (fact, source) in current.items():
        old, _ = last.pop(subject, (StateChange(now, fact, False), None))
        if not old.holds or old.fact.value != fact.value:
            missing[source].append(StateChange(max(now, old.time), fact, True))
    for old, source in last.values():
        if old.holds:
            missing[source].append(StateChange(max(now, old.time), old.fact, False))
    for source, changes in missing.items():
        journal.add(StateChanges.of(changes, source))


def end_state(journal: Journal, clauses: Iterable[Clause], when: float) -> None:
    """Add to the history that the state among some clauses has ceased to hold.

    If it was last told for a later time, it ceases then as well.
    """
    world = journal.world
    facts = filter(None, (state_fact(world, clause) for clause in clauses))
    ends = ((end, fact) for fact in facts for end in {when, max(when, last_change(world, fact))})
    if changes := [StateChange(end, fact, False) for end, fact in ends]:
        _note(journal, changes)


def _note(journal: Journal, changes: Sequence[StateChange]) -> None:
    """Add to the told history. Its parts are joined as they pile up, so that there stay few."""
    told = [part for part in journal.world.parts(StateChanges) if not part.source]
    for bound in _SIZES:
        last = told[1 - _JOINED :]
        if len(last) + 1 == _JOINED and max(len(changes), *(part.size for part in last)) < bound:
            changes = [*chain.from_iterable(last), *changes]
            for _ in last:
                journal.remove(told.pop().id)
    journal.add(StateChanges.of(changes))


def trim_history(journal: Journal, cutoff: float) -> int:
    """Forget how the state was before a time, and say how many changes went."""
    world, count = journal.world, 0
    in_force = StateHistory.of(world).in_force(cutoff)
    since = {subject: change.time for subject, (change, _) in in_force.items() if change.holds}
    parts = world.parts(StateChanges)
    while parts and parts[0].arrays["times"].min() >= cutoff:
        del parts[0]
    for part in parts:  # The later ones are written again too, which keeps their order.
        kept = [c for c in part if c.time >= since.get(subject_of(world, c.fact), cutoff)]
        count += part.size - len(kept)
        journal.remove(part.id)
        if kept:
            journal.add(StateChanges.of(kept, part.source))
    return count


def drop_superseded(journal: Journal, clauses: Iterable[Clause]) -> None:
    """Of state that has one value at a time, keep only the latest about what these are about."""
    world = journal.world

    def with_values(clauses: Iterable[Clause]) -> dict[Subject, list[Clause]]:
        found = defaultdict(list)
        for clause in clauses:
            if (fact := state_fact(world, clause)) and fact.value:
                found[subject_of(world, fact)].append(clause)
        return found

    given = with_values(clauses)
    samples = [of_subject[0] for of_subject in given.values()]
    is_indexed = all((clause.name, len(clause.args)) in SINGLE_VALUED for clause in samples)
    alike = {rival.id: rival for clause in samples for rival in world.alike(clause)}
    rivals = with_values((alike if is_indexed else world.clauses).values())
    outdated = [clause for subject in given for clause in rivals[subject][:-1]]
    remove_clauses(journal, outdated)


def adopt_facts(journal: Journal) -> bool:
    """Turn into evidence the facts that were stored before their relation was declared, if any."""
    world = journal.world
    adopted: dict[int, list[Clause]] = {}
    for clause in world.clauses.values():
        if len(world.signatures.get(clause.name or "", ())) == len(clause.args) > 0:
            adopted.setdefault(Clauses.holding(clause), []).append(clause)
    for part_id, clauses in adopted.items():
        world = journal.world
        source, told = world.part_with_id(Clauses, part_id).source, world.last_told_line + 1
        facts = [(str(c.name), c.args, c.line if source else told) for c in clauses]
        reported = Reported.of(fact_evidence(facts, clauses[0].source, world.signatures))
        add_reports(journal, reported, source, None, time.time_ns())
        remove_clauses(journal, clauses)
    return bool(adopted)


def _meaning(world: World, clause: Clause) -> list[object]:
    """A clause's arguments, but for how the names among them are spelled."""
    keys = argument_keys(world, clause.name or "", clause.args)
    if clause.name in STATE:
        return list(keys)
    known = [world.places, *(world.names[sort] for sort in LOOSE_SORTS)]
    return [
        key if any(str(arg) in names for names in known) else arg
        for arg, key in zip(clause.args, keys, strict=True)
    ]
