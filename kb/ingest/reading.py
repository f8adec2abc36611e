"""Runs the right reader on a source, and lays out what it gives as parts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from ...errors import InputError
from ...grammar.terms import DeclaredTerm
from ...planning.maps.layout import Layout
from ...readers.exports import exported_terms, restore_treebank
from ...readers.facts import Facts, read_facts
from ...readers.formats import Format, format_of, is_prolog
from ...readers.logs import formats as logs
from ...readers.logs.options import LogOptions
from ...readers.logs.resuming import Resume
from ...readers.maps.formats import read_map
from ...readers.reports.constants import KnownNames
from ...readers.reports.lines import Reports, read_reports
from ...readers.tables.text import InputFile
from ...records.evidence import Outcome, SkippedRow
from ...records.executions import CASE, ENDS, OUTCOME_WORD, Executions, Precision
from ...records.relations import Sorts
from ...records.reports import Reported
from ...spellings import name_key
from ..maps.availability import free_time
from ..storage.parts import Clause, Clauses, Map, Part, Source, Terms
from ..storage.world import World


class ObjectKinds:
    """Finds the kind of an object whose identifier has no digit, as "building" is that of A.

    It reads the batches only when asked, and needs no lock, since their list only grows.
    """

    def __init__(self, world: World) -> None:
        self._batches, self._seen = world.ledger.batches, 0
        self._kinds: dict[str, str] = {}

    def __call__(self, identifier: str) -> str | None:
        stop = len(self._batches)
        for batch in self._batches[self._seen : stop]:
            evidence = batch.reported.evidence
            if "object_kind" in evidence.atoms:
                for name, kind in evidence.spelled("object_kind"):
                    if name.isalpha():
                        self._kinds.setdefault(name_key(name), kind)
        self._seen = stop
        return self._kinds.get(name_key(identifier))


class _Owners:
    """Gives the maker or fleet of each robot, from the context of its executions."""

    def __init__(self, world: World) -> None:
        self._world, self._seen = world, 0
        self._owners: dict[str, str] = {}

    def __call__(self) -> dict[str, str]:
        table, robots = self._world.executions, self._world.names["robot"]
        for key in sorted({"fleet", "manufacturer"}.intersection(table.keys)):
            column = table.context(key)
            rows = self._seen + np.flatnonzero(column.take(slice(self._seen, None)).given)
            rows = rows[np.unique(table["robot"][rows], return_index=True)[1]]
            owners = zip(table["robot"][rows], column.take(rows).values(), strict=True)
            self._owners = {robots[robot]: str(owner) for robot, owner in owners} | self._owners
        self._seen = len(table)
        return self._owners


class Known(NamedTuple):
    """What of a KB bears on how a source is read. It can be used with no lock."""

    sources: Sequence[Source]
    signatures: Mapping[str, Sorts]
    terms: Sequence[DeclaredTerm]
    """The multi-word terms that have been declared."""
    operators: Sequence[str]
    """The directives that may have declared Prolog operators."""
    names: KnownNames
    zone: ZoneInfo
    owners: Mapping[str, str]
    """The maker or fleet of each robot that has one."""
    layouts: Sequence[Layout]
    """The maps whose ids another file may use for other places."""

    @classmethod
    def of(cls, world: World) -> Known:
        terms = [DeclaredTerm(*term) for part in world.parts(Terms) for term in part.terms]
        operators = [text for part in world.parts(Clauses) for text in part.operators]
        robots, processes = (world.names[sort].copy() for sort in ("robot", "process"))
        names = KnownNames(robots, processes, world.derived(ObjectKinds))
        return cls(
            world.sources,
            dict(world.signatures),
            terms,
            operators,
            names,
            world.zone,
            world.derived(_Owners)(),
            [part.layout for part in world.parts(Map) if part.layout.scope],
        )


class Reading(NamedTuple):
    """What a reader made of a source."""

    kind: str
    records: int
    """How many statements, executions, clauses or edges it admitted."""
    reported: Reported = Reported.of()
    parts: Sequence[Part] = ()
    """Anything else to keep for as long as the source is kept."""
    skipped: Sequence[SkippedRow] = ()
    notes: Sequence[str] = ()
    resume: Sequence[Any] | None = None
    """The fields of a `Resume`."""
    resumed: Resume | None = None
    """Which lines were read, if not all were."""
    facts: Facts | None = None
    account: Mapping[str, str] = {}
    """How it was read, for a dry run to show."""
    conventions: Mapping[str, Any] = {}
    """See `Source.conventions`."""

    @property
    def marks(self) -> list[int]:
        """The outcomes that it states."""
        outcomes = np.ascontiguousarray(self.reported.executions.rows["outcome"])
        return [int(outcome) for outcome in Outcome if (outcomes == outcome).any()]

    @property
    def is_distinctive(self) -> bool:
        """Whether it has cases or times, by which a file that begins with it has the same rows."""
        return CASE in self.reported.executions.context or not np.isnan(self.reported.times).all()

    def checked(self, world: World) -> Reading:
        """The same reading, unless a fact has a constant of the wrong sort, or a bad value."""
        if self.facts:
            self.facts.check_sorts(world.names)
            for clause in self.facts.clauses:
                _check_value(world, clause)
        return self


def _check_value(world: World, clause: Clause) -> None:
    """Refuse state that dispatch could not use, now and not when it is next asked."""
    try:
        match clause.name, clause.args:
            case "free_at", (robot, value):
                free_time(world, str(robot), value)
            case "battery", (robot, str(value)) if value[:1].isdigit():
                raise InputError(f"battery/2 of {robot} is the text {value!r}; give a plain number")
    except InputError as error:
        place = (clause.source, clause.line) if clause.source else ()
        raise InputError(error.cause, *place) from None


def read_file(
    known: Known, path: Path, name: str, options: LogOptions, kind: Format | None = None
) -> Reading:
    """Read a file of any kind. Unless `kind` says what it holds, its name and first lines do."""
    kind = kind or format_of(path, name, options)
    options = options._replace(timezone=options.timezone or known.zone.key)
    if kind == "log":
        return read_log(known, path, name, options)
    if kind == "map":
        layout, notes, account = read_map(
            path, name, options.encoding, options.sheet, known.layouts
        )
        return Reading("map", len(layout.edges), parts=[Map(layout)], notes=notes, account=account)
    file = InputFile(path, name, options.encoding)
    notes = file.encoding_notes()
    try:
        reading = _read_text(known, file, options, kind)
    except InputError as error:  # A wrong guess at the encoding may be the cause.
        cause = ". The file ".join([error.cause, *notes])
        raise type(error)(cause, error.source, error.line) from None
    account = {"format": kind, "encoding": file.encoding}
    return reading._replace(notes=[*notes, *reading.notes], account=account)


def _read_text(known: Known, file: InputFile, options: LogOptions, kind: Format) -> Reading:
    match kind:
        case "rules":
            return _read_prolog(file.text(), file.name, known)
        case "ontology":
            from ...readers.ontologies import read_ontology  # rdflib is slow to import.

            triples, notes = read_ontology(file.text(), file.name)
            return Reading("rules", len(triples), parts=[Clauses.of(triples)], notes=notes)
        case _:
            reports = read_reports(
                file.lines(),
                file.name,
                terms=known.terms,
                known=known.names,
                strict=options.strict,
                day_first=options.day_first,
                unit=options.time_unit,
                zone=options.zone,
                has_trees=kind == "treebank",
            )
            reading = _kept(reports, file.name)
            if kind == "treebank":
                restore_treebank(reading.reported, file.lines())
            return reading


def read_log(
    known: Known, source: Path | Iterable[Mapping[str, Any]], name: str, options: LogOptions
) -> Reading:
    log = logs.read_log(
        source, options, name=name, signatures=known.signatures, owners=known.owners
    )
    kind = "table" if options.relation else "log"
    if isinstance(log.content, Executions):
        reported = Reported.of(None, log.content)
    else:
        reported = Reported.of(log.content)
    keys = ", ".join(key for key in reported.executions.context if key != OUTCOME_WORD)
    notes = [*log.notes, *[f"kept as context: {keys}"] * bool(keys)]
    reading = Reading(kind, log.records, reported, (), log.skipped, notes, log.resume)
    return reading._replace(account=log.account, conventions=log.conventions)


def read_told(known: Known, text: str) -> Reading:
    """One statement, or Prolog facts and rules."""
    if is_prolog(text, known.operators):
        return _read_prolog(text, "", known)
    if "\n" in text.strip():
        raise InputError("tell takes one statement at a time; learn takes a file of them")
    try:
        read = partial(read_reports, terms=known.terms, known=known.names, zone=known.zone)
        return _kept(read([text], "", strict=True), "")
    except InputError as error:
        raise type(error)(error.cause) from None


def _kept(reports: Reports, name: str) -> Reading:
    if not reports.statements and reports.skipped:
        first = reports.skipped[0]
        raise InputError(
            f"{first.cause}, and no other line is a statement either", name, first.line
        )
    if not reports.statements and not reports.terms:
        raise InputError("there is no statement to learn from", name)
    rows = reports.executions.rows
    for end in ENDS:
        rows[f"{end}_precision"] = Precision.of_step(reports.precision) * ~np.isnan(rows[end])
    return Reading(
        "reports",
        len(reports.statements),
        Reported.of(reports.evidence, reports.executions, reports.statements),
        [Terms(reports.terms)] if reports.terms else [],
        reports.skipped,
        reports.notes,
    )


def _read_prolog(text: str, name: str, known: Known) -> Reading:
    facts = read_facts(text, name, known.signatures, known.operators)
    parts: list[Part] = [Clauses.of(facts.clauses)] if facts.clauses else []
    parts += [Terms(terms)] if (terms := exported_terms(text)) else []
    return Reading("rules", facts.size, facts.reported, parts, facts=facts)
