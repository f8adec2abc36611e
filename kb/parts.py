"""How sources, evidence and clauses are laid out as parts of a KB file.

A change here is a change of the file format: see `store.FORMAT_VERSION`.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..grammar.words import name_key
from .evidence import Collector, Evidence, row_type
from .relations import RELATIONS
from .store import Part

TOLD = "told"
"""The name under which reports that came from no file are cited."""


class Source(NamedTuple):
    """A file that was learned, or a run of told reports that a refit has settled."""

    name: str
    kind: str
    """Such as `reports`, `log`, `rules`, `map` or `told`."""
    path: str = ""
    """What makes it the same file next time: its path from the KB's folder."""
    digest: str = ""
    size: int = 0
    records: int = 0
    skipped: int = 0
    options: Mapping[str, Any] = {}
    """How it was read."""
    id: int = 0


class Clause(NamedTuple):
    """A rule, or a fact that is not evidence: told state and the users' own predicates."""

    id: int
    source: str
    line: int
    text: str
    """The clause in Prolog."""
    name: str | None = None
    args: tuple[str | int | float, ...] = ()
    """With `name`, the parts of a ground fact whose arguments are all atomic."""


def source_part(source: Source) -> Part:
    header = source._asdict()
    del header["id"], header["name"]
    return Part("source", header, name=source.name)


def source_of(part: Part) -> Source:
    return Source(part.name, id=part.id, **part.header)


def evidence_part(
    evidence: Evidence,
    statements: Mapping[int, str] = {},
    mission: int | None = None,
    mission_line: int = 0,
) -> Part:
    """Evidence, the statement on each line, and which mission it reports from which line on."""
    arrays: dict[str, np.ndarray] = {
        f"atoms/{name}": np.ascontiguousarray(rows).view(np.uint8)
        for name, rows in evidence.atoms.items()
    }
    text = zlib.compress("\n".join(statements.values()).encode(), level=1)
    arrays["statements"] = np.frombuffer(text, np.uint8)
    arrays["statement_lines"] = np.fromiter(statements, "<i4", len(statements))
    header = {"sorts": evidence.sorts, "names": evidence.names}
    return Part("evidence", {**header, "mission": mission, "mission_line": mission_line}, arrays)


def evidence_of(part: Part) -> Evidence:
    sorts = {name: tuple(of) for name, of in part.header["sorts"].items()}
    atoms = {name: part.arrays[f"atoms/{name}"].view(row_type(len(sorts[name]))) for name in sorts}
    return Evidence(sorts, part.header["names"], atoms)


def statements_of(part: Part) -> dict[int, str]:
    """The statements of an `evidence` or `told` part, by line."""
    if part.kind == "told":
        return {part.header["line"]: part.header["text"]} if part.header["text"] else {}
    texts = zlib.decompress(part.arrays["statements"].tobytes()).decode().split("\n")
    return dict(zip(part.arrays["statement_lines"].tolist(), texts, strict=False))


def told_part(evidence: Evidence, text: str, line: int, mission: int) -> Part:
    """One told report. It has no arrays, so that a long run of them is quick to write and read."""
    atoms = [
        (relation, args, None if math.isnan(time) else time, outcome)
        for relation, rows in evidence.atoms.items()
        for args, time, outcome in zip(
            evidence.spelled(relation), rows["time"].tolist(), rows["outcome"].tolist(), strict=True
        )
    ]
    declared = {name: sorts for name, sorts in evidence.sorts.items() if name not in RELATIONS}
    header = {"atoms": atoms, "sorts": declared, "text": text, "line": line, "mission": mission}
    return Part("told", header)


def told_evidence(parts: Iterable[Part]) -> Evidence:
    relations = dict(RELATIONS)
    collector = Collector(relations)
    for part in parts:
        relations.update((name, tuple(sorts)) for name, sorts in part.header["sorts"].items())
        line = part.header["line"]
        for relation, args, time, outcome in part.header["atoms"]:
            collector.add(relation, args, line, math.nan if time is None else time, outcome=outcome)
    return collector.evidence()


def clauses_part(clauses: Iterable[Clause]) -> Part:
    rows = [(clause.line, clause.text, clause.name, clause.args) for clause in clauses]
    return Part("clauses", {"clauses": rows})


def clauses_of(part: Part, source: str) -> list[Clause]:
    return [
        Clause(part.id << 32 | position, source, line, text, name, tuple(args))
        for position, (line, text, name, args) in enumerate(part.header["clauses"])
    ]


def part_of(clause: Clause) -> int:
    """The id of the part that holds a clause."""
    return clause.id >> 32


def topic_of(clause: Clause) -> tuple[object, ...]:
    """A fact's predicate and first argument, or a rule's text, however they are spelled."""
    if clause.name is None:
        return ("".join(clause.text.split()).removesuffix("."),)
    return clause.name, len(clause.args), clause.args and name_key(str(clause.args[0]))
