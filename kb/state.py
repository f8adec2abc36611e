"""Editing the stored clauses: rules, the users' own facts, and state such as `busy/1`."""

from __future__ import annotations

from collections.abc import Iterable

from ..grammar.words import name_key, process_key
from .journal import Journal
from .parts import Clause, clauses_of, clauses_part, evidence_part, part_of
from .readers.facts import fact_evidence
from .world import World

ONE_A_ROBOT = ("at", "speed")
"""Facts of arity 2 where a robot's latest replaces its last."""
_STATE = (*ONE_A_ROBOT, "busy", "retired", "can", "cannot", "capability", "blocked")


def same_clauses(world: World, wanted: Clause) -> list[Clause]:
    """The stored clauses that are this one: in its spelling if there are any, else in another."""
    text = _squeezed(wanted.text)
    stored = [clause for clause in world.clauses.values() if clause.name == wanted.name]
    if wanted.name is None:
        return [clause for clause in stored if _squeezed(clause.text) == text]
    exact = [clause for clause in stored if clause.args == wanted.args]
    loose = [clause for clause in stored if _loosely(clause) == _loosely(wanted)]
    return loose if wanted.name in _STATE else exact or loose


def remove_clauses(journal: Journal, clauses: Iterable[Clause]) -> None:
    gone = {clause.id: part_of(clause) for clause in clauses}
    for part_id in sorted(set(gone.values())):
        part = journal.part(part_id)
        journal.remove(part_id)
        if kept := [clause for clause in clauses_of(part, "") if clause.id not in gone]:
            journal.add(clauses_part(kept)._replace(source=part.source))


def drop_superseded(journal: Journal) -> None:
    """Keep only the latest `at/2` and the latest `speed/2` of each robot."""
    latest: dict[tuple[str, str], Clause] = {}
    superseded = []
    for clause in journal.world.clauses.values():
        if clause.name in ONE_A_ROBOT and len(clause.args) == 2:
            key = clause.name, name_key(str(clause.args[0]))
            if key in latest:
                superseded.append(latest[key])
            latest[key] = clause
    remove_clauses(journal, superseded)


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


def _loosely(fact: Clause) -> list[str]:
    keys = [name_key(str(arg)) for arg in fact.args]
    if fact.name in ("can", "cannot"):
        keys[1:] = map(process_key, keys[1:])
    return keys


def _squeezed(text: str) -> str:
    return "".join(text.split()).removesuffix(".")
