"""`tell`: adding one thing at a time, while a mission runs."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator

import numpy as np

from ...errors import InputError
from ...prolog.clauses import declared_state
from ...prolog.terms import fact_text
from ...readers.facts import declaration
from ...records.evidence import OUTCOME_RELATIONS
from ...records.executions import Precision
from ...records.reports import Reported
from ...records.times import Time, precision_of, seconds_of
from ..query.logic import Logic
from ..storage.journal import Journal
from ..storage.parts import TOLD, Clause, Clauses, Source
from ..storage.world import World
from .add_reports import NameChanges
from .learn import checked
from .reading import Known, read_told
from .record import add_to_stream, add_told, overruled
from .results import Told
from .state import add_clauses, adopt_facts, settle_state


def tell(
    journal: Journal,
    logic: Logic,
    text: str,
    when: Time | None,
    *,
    rules: bool,
    stream: Source | None = None,
) -> Told:
    """See `KnowledgeBase.tell`. Given a stream, what the text reports joins that source."""
    world = journal.world
    relations, names = dict(world.signatures), NameChanges(world)
    reading = read_told(Known.of(world), text)
    reported = reading.checked(world).reported
    if not rules and reading.facts and any(map(_is_code, reading.facts.clauses)):
        raise InputError("rules are code, and cannot be told here; learn them from a file")
    said = [
        declaration(r, sorts) for r, sorts in reported.evidence.sorts.items() if r not in relations
    ]
    moment = time.time() if when is None else seconds_of(when, zone=world.zone)
    if when is not None and reported.size:
        _set_time(reported, moment, precision_of(when))
    notes = list(reading.notes)
    if reported.size or said:
        # Told reports are numbered in order, and cited by that number as a file's are by line.
        line = 1 if stream else world.last_told_line + 1
        reported = reported.renumbered(np.full(reported.lines.max(initial=1) + 1, line))
        added = add_to_stream(journal, reported, stream) if stream else add_told(journal, reported)
        notes += overruled(added)
        said += _facts(journal.world, reported)
    clauses: list[Clause] = []
    for part in reading.parts:
        if isinstance(part, Clauses):
            clauses += [clause._replace(line=0) for clause in part.numbered(TOLD)]
        else:
            journal.add(part)
    said += [clause.text for clause in clauses]
    clauses = add_clauses(journal, clauses, moment)
    if names.renumber(journal) or any(declared_state(clause.text) for clause in clauses):
        settle_state(journal)
    notes += names.notes(journal.world)
    if reading.kind != "rules":
        return Told(said, notes)
    if len(journal.world.signatures) > len(relations) and adopt_facts(journal):
        clauses = list(journal.world.clauses.values())
    return Told(said, notes + checked(journal.world, logic, clauses))


def _is_code(clause: Clause) -> bool:
    """Whether a clause may be other than a fact, such as pose(r1, [1, 2]), or `:- state`."""
    if clause.name is not None or declared_state(clause.text):
        return False
    return not re.match(r"[a-z]\w*\(", clause.text) or bool(re.search(r":|-->|=>|\\", clause.text))


def _set_time(reported: Reported, seconds: float, precision: Precision) -> None:
    if not np.isnan(reported.times).all():
        raise InputError("the text has a time of its own; give one time or the other")
    reported.executions.rows["start"] = seconds
    reported.executions.rows["start_precision"] = precision
    reported.executions.rows["end"] = seconds + reported.executions.rows["seconds"]
    for rows in reported.evidence.atoms.values():
        rows["time"] = seconds


def _facts(world: World, reported: Reported) -> Iterator[str]:
    def fact(relation: str, args: Iterable[str]) -> str:
        named = zip(world.signatures[relation], args, strict=True)
        return fact_text(relation, [world.names[sort].spelling(a) or a for sort, a in named])

    executions, evidence = reported.executions, reported.evidence
    for robot, process, outcome in executions.rows[["robot", "process", "outcome"]].tolist():
        args = executions.robots[robot], executions.processes[process]
        yield fact("process", args)
        yield from (
            fact(name, args) for name, marked in OUTCOME_RELATIONS.items() if marked == outcome
        )
    for relation in evidence.sorts:
        yield from (fact(relation, args) for args in evidence.spelled(relation))
