"""A KB as text that `learn` reads back, and that other programs can use."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ...errors import InputError
from ...grammar.terms import DeclaredTerm
from ...prolog.terms import quote, term_text
from ...readers.exports import (
    COARSE,
    DERIVED,
    OWN_CLOCK,
    PRECISION,
    PREFIX,
    REPORTS,
    id_comment,
    section,
)
from ...readers.facts import declaration
from ...readers.logs.context import marked
from ...readers.reports.constants import KnownNames
from ...readers.reports.lines import treebank
from ...readers.tables.table import write_csv
from ...records.arrays import Positions, positions_in
from ...records.executions import (
    CASE,
    ENDS,
    OUTCOME_WORD,
    Columns,
    Value,
    finest_precision,
    plain_number,
)
from ...records.identity import id_text, is_dated
from ...records.relations import RELATIONS
from ...records.times import readable
from ...records.values import is_version
from ..query.logic import Logic
from ..storage.parts import Terms
from ..storage.world import World
from .selection import in_time_order, spelled

_COMPUTED = ("eligible(R, P)", "success(R, P, Chance)", "duration(R, P, Seconds)")
"""The goals whose answers a Prolog export lists."""
_CLASSES = ("instance_of(Individual, Class)", "subclass_of(Class, Superclass)")
"""Those that it lists too if there is an ontology."""
_HEADINGS = ("id", CASE, "robot", "process", *ENDS, "outcome", "chain")
_SETS_QUOTES = re.compile(r":-\s*set_prolog_flag\(\s*double_quotes\s*,(?!\s*string)")


def export(world: World, logic: Logic, format: str) -> str:
    match format:
        case "prolog":
            return "".join(_prolog(world, logic))
        case "treebank":
            return "".join(_treebank(world))
        case "csv":
            return _table(world)
    raise InputError(f"the format is one of prolog, treebank, csv, not {format}")


def _treebank(world: World) -> Iterator[str]:
    statements: dict[tuple[int, ...], str] = {}
    for reported in (batch.reported for batch in world.batches):
        ids = reported.ids_by_line() if len(reported.statements.lines) else {}
        for line, text in reported.statements.texts().items():
            # A line that only ends an earlier line's execution has no id of its own.
            statements.setdefault(tuple(ids.get(line, (0, len(statements)))), text)
    if not statements:
        raise InputError("a treebank is made of statements, and this KB has learned none")
    terms = [DeclaredTerm(*term) for part in world.parts(Terms) for term in part.terms]
    known = KnownNames(world.names["robot"], world.names["process"])
    implied = set(world.executions["id"][world.executions["implied"]].tolist())
    comments = (
        id_comment(ids, not implied.isdisjoint(ids)) if ids[0] else "" for ids in statements
    )
    return treebank(statements.values(), terms, known, comments)


def _columns(world: World) -> tuple[Positions, Columns, dict[str, Any]]:
    """The rows of the executions in order of time, their columns, and those in words."""
    rows = in_time_order(world, np.arange(len(world.executions)))
    of, words = world.executions.take(rows), {int(level): word for word, level in COARSE.items()}
    in_words = {
        **spelled(world, rows),
        "chain": (id_text(chain) if chain else None for chain in of["chain"].tolist()),
        PRECISION: list(map(words.get, finest_precision(of).tolist())),
    }
    return rows, of, in_words


def _table(world: World) -> str:
    table, (rows, of, words) = world.executions, _columns(world)

    def cells(key: str) -> list[Value | None]:
        column = table.context(key).take(rows)
        texts = column.texts if is_version(key) else list(map(marked, column.texts))
        return column._replace(texts=texts).values()

    has_dates = is_dated(np.fmax(of["start"], of["end"]))
    on_another_clock = has_dates != has_dates.any()
    for end in ENDS:
        times = np.where(on_another_clock, np.nan, of[end]).tolist()
        words[end] = (readable(time, world.zone) for time in times)
    words[CASE] = cells(CASE)
    columns = {key: words[key] for key in _HEADINGS}
    for field, heading in OWN_CLOCK.items():
        is_unsaid = on_another_clock if field in ENDS else np.isnan(of["end"])
        values = np.where(is_unsaid, of[field], np.nan)
        if heading in table.keys or not np.isnan(values).all():
            columns[heading] = map(plain_number, values.tolist())
    if any(words[PRECISION]) or PRECISION in table.keys:
        columns[PRECISION] = words[PRECISION]
    for key in dict.fromkeys([*table.keys, OUTCOME_WORD]):
        if key != CASE:
            columns[key + "_" * (key in columns)] = cells(key)
    text = io.StringIO()
    write_csv(text, list(columns), zip(*columns.values(), strict=True))
    return text.getvalue()


def _prolog(world: World, logic: Logic) -> Iterator[str]:
    own = {
        (c.name or c.text.partition("(")[0]) for c in world.clauses.values()
    } | world.signatures.keys()
    opening, closing = section(DERIVED, "what follows from the rest, for any Prolog.")
    yield from (
        opening,
        ":- encoding(utf8).\n",
        ":- style_check(-singleton), style_check(-discontiguous).\n",
    )
    indicators = [(name, len(sorts)) for name, sorts in world.signatures.items()]
    indicators += [
        key for key, (kind, *_) in logic.mirror(world).program.predicates.items() if kind == "state"
    ]
    yield from (f":- dynamic {quote(name)}/{arity}.\n" for name, arity in indicators)
    yield "relation(_).\nstate(_).\n"
    yield "module(_, Exports) :- forall(member(op(P, T, N), Exports), op(P, T, N)).\n"
    yield from _atoms(world)
    classes = [goal for goal in _CLASSES if "triple" in own and goal.partition("(")[0] not in own]
    for goal in (*(_COMPUTED if len(world.executions) else ()), *classes):
        name = goal.partition("(")[0]
        has_answers = name != "success" or (np.abs(world.executions["outcome"]) == 1).any()
        yield f":- dynamic {name}/{goal.count(',') + 1}.\n"
        yield from (
            _fact(name, list(answer.values()))
            for answer in (logic.solve(world, goal) if has_answers else ())
        )
    yield closing

    yield from (
        declaration(r, sorts) + "\n" for r, sorts in world.signatures.items() if r not in RELATIONS
    )
    program = logic.mirror(world).program
    for _, of_source in groupby(world.clauses.values(), lambda clause: clause.source):
        texts = [program.text(clause) + "\n" for clause in of_source]
        yield from texts
        if any(map(_SETS_QUOTES.match, texts)):  # That holds only to the end of its own file.
            yield ":- set_prolog_flag(double_quotes, string).\n"

    opening, closing = section(REPORTS, "each execution, and each atom that was stated.")
    yield opening
    yield from (f"% @{kind} {text}\n" for part in world.parts(Terms) for kind, text in part.terms)
    yield from (_fact(PREFIX * (name in own) + name, args) for name, args in _reports(world))
    yield closing


def _atoms(world: World) -> Iterator[str]:
    """Each atom once, and then how often each was reported."""
    counted = []
    for relation, sorts in world.signatures.items():
        indices, counts = world.oracle[relation].atoms()
        quoted = [list(map(quote, world.names[sort])) if len(counts) else [] for sort in sorts]
        for index, count in zip(indices.tolist(), counts.tolist(), strict=True):
            atom = f"{quote(relation)}({', '.join(map(list.__getitem__, quoted, index))})"
            counted.append(f"count({atom}, {count}).\n")
            yield f"{atom}.\n"
    yield from counted


def _reports(world: World) -> Iterator[tuple[str, Sequence[Any]]]:
    table, (rows, of, columns) = world.executions, _columns(world)
    ids = list(columns["id"])
    work = zip(ids, columns["robot"], columns["process"], strict=True)
    yield from (("execution", args) for args in work)
    lone_seconds = np.where(np.isnan(of["end"]), of["seconds"], np.nan).tolist()
    columns["took"] = map(plain_number, lone_seconds)
    columns["started"], columns["ended"] = columns["start"], columns["end"]
    for name in ("outcome", "started", "ended", "took", "chain", PRECISION):
        pairs = zip(ids, columns[name], strict=True)
        yield from ((name, pair) for pair in pairs if pair[1] is not None)
    for key in table.keys:
        cells = zip(ids, table.context(key).take(rows).values(), strict=True)
        yield from (("context", (id_, key, value)) for id_, value in cells if value is not None)
    yield from (("stated", args) for args in _stated(world))


def _stated(world: World) -> Iterator[Sequence[Any]]:
    """The id, execution, time, relation and arguments of each report that is no execution."""
    seen = set[int]()
    for executions, evidence, atom_ids, _ in (batch.reported for batch in world.batches):
        owner_ids = [*map(id_text, executions.rows["id"].tolist()), "none"] if evidence.size else []
        for relation, rows in evidence.atoms.items():
            owners = positions_in(executions.rows["line"].astype("u8"), rows["line"].astype("u8"))
            columns = atom_ids[relation].tolist(), owners.tolist(), rows["time"].tolist()
            for id_, owner, time, args in zip(*columns, evidence.spelled(relation), strict=True):
                if id_ not in seen:
                    seen.add(id_)
                    when = "none" if math.isnan(time) else plain_number(time)
                    yield id_text(id_), owner_ids[owner], when, relation, *args


def _fact(name: str, args: Iterable[Any]) -> str:
    return f"{name}({', '.join(map(term_text, args))}).\n"
