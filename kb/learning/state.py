"""Editing the stored clauses: rules, the users' own facts, and state such as `busy/1`."""

from __future__ import annotations

from collections.abc import Iterable

from ...grammar.words import name_key, process_key
from ..journal import Journal
from ..parts import Clause, clauses_of, clauses_part, evidence_part, part_of, topic_of
from ..readers.facts import fact_evidence
from ..relations import LOOSE_SORTS
from ..world import World

ANYTHING = "_"
"""An argument of a fact to forget that stands for any constant."""
ONE_A_ROBOT = ("at", "speed")
"""Facts of arity 2 where a robot's latest replaces its last."""
_STATE = (*ONE_A_ROBOT, "busy", "retired", "can", "cannot", "capability", "blocked")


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
    gone = {clause.id: part_of(clause) for clause in clauses}
    for part_id in sorted(set(gone.values())):
        part = journal.part(part_id)
        journal.remove(part_id)
        if kept := [clause for clause in clauses_of(part, "") if clause.id not in gone]:
            journal.add(clauses_part(kept)._replace(source=part.source))


def drop_superseded(journal: Journal, clauses: Iterable[Clause]) -> None:
    """Keep only the latest `at/2` and `speed/2` of the robots that these clauses place or time."""
    latest = {topic_of(c): c for c in clauses if c.name in ONE_A_ROBOT and len(c.args) == 2}
    remove_clauses(
        journal, [old for clause in latest.values() for old in journal.world.alike(clause)[:-1]]
    )


def adopt_facts(journal: Journal) -> bool:
    """Turn into evidence the facts that were stored before their relation was declared, if any."""
    world = journal.world
    adopted: dict[int, list[Clause]] = {}
    for clause in world.clauses.values():
        if clause.name in world.signatures:
            adopted.setdefault(part_of(clause), []).append(clause)
    for part_id, clauses in adopted.items():
        facts = [(str(clause.name), clause.args, clause.line) for clause in clauses]
        evidence = fact_evidence(facts, clauses[0].source, world.signatures)
        journal.add(evidence_part(evidence)._replace(source=journal.part(part_id).source))
        remove_clauses(journal, clauses)
    return bool(adopted)


def _meaning(world: World, clause: Clause) -> list[object]:
    """A clause's arguments, but for how the names among them are spelled."""
    if clause.name in ("can", "cannot") and len(clause.args) == 2:
        return [name_key(str(clause.args[0])), process_key(str(clause.args[1]))]
    known = [world.places, *(world.names[sort] for sort in LOOSE_SORTS)]
    return [
        name_key(str(arg))
        if clause.name in _STATE or any(str(arg) in names for names in known)
        else arg
        for arg in clause.args
    ]
