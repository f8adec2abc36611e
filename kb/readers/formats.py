"""Which reader a source goes to, and what a KB keeps of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ...errors import InputError
from ...grammar.treebank import is_treebank
from ...grammar.vocabulary import Term
from ..learning.intake import Reading
from ..store import Part
from ..topology import edge_list
from ..topology.formats import map_format, read_map
from ..world import World
from . import logs
from .facts import read_facts
from .options import COLUMNS, LogOptions
from .reports import Reports, read_reports, read_treebank
from .table import heading_key
from .text import read_lines, read_start, read_text, suffix

Format = Literal["reports", "treebank", "log", "rules", "map"]

_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys((".pl", ".pro", ".prolog"), "rules"),
    **dict.fromkeys((".xes", ".jsonl", ".ndjson"), "log"),
    **dict.fromkeys((".yaml", ".yml"), "map"),
}
_PROLOG = re.compile(r"(\s|%.*)*+(/\*|:-|[a-z]\w*(\(|\s*:-))")
_MARKUP = re.compile(r"\s*(<\w*[?!l]|\[?\s*\{)")


def format_of(path: Path, name: str, options: LogOptions) -> Format:
    if options.relation or options.columns:
        return "log"
    if known := _BY_SUFFIX.get(suffix(name)):
        return known
    start = read_start(path, name)
    if map_format(name, start):
        return "map"
    rows = [set(map(heading_key, re.split(r"[,;\t|]", line))) for line in start.split("\n")[:50]]
    if _has_header(rows, COLUMNS["robot"], COLUMNS["process"]):
        return "log"
    if _has_header(rows, edge_list.COLUMNS["from"], edge_list.COLUMNS["to"]):
        return "map"
    if suffix(name) in logs.SUFFIXES or _MARKUP.match(start):
        return "log"
    if is_treebank(start):
        return "treebank"
    return "rules" if is_prolog(start) else "reports"


def is_prolog(text: str) -> bool:
    return bool(_PROLOG.match(text))


def read_file(
    world: World, path: Path, name: str, options: LogOptions, kind: Format | None = None
) -> Reading:
    match kind or format_of(path, name, options):
        case "rules":
            return read_facts(read_text(path, name), name, world)
        case "map":
            layout = read_map(path, name)
            return Reading("map", len(layout.edges), parts=[layout.part()])
        case "log":
            return read_log(world, path, name, options)
        case kind:
            read = read_treebank if kind == "treebank" else read_reports
            reports = read(
                read_lines(path, name),
                name,
                terms=terms_of(world),
                strict=options.strict,
                day_first=options.day_first,
                unit=options.time_unit,
            )
            return _kept(reports, name)


def read_log(
    world: World, source: Path | Iterable[Mapping[str, Any]], name: str, options: LogOptions
) -> Reading:
    log = logs.read_log(source, options, name=name, signatures=world.signatures)
    kind = "table" if options.relation else "log"
    return Reading(kind, log.records, log.evidence, skipped=log.skipped, notes=log.notes)


def read_told(world: World, text: str) -> Reading:
    """One statement, or Prolog facts and rules."""
    if is_prolog(text):
        return read_facts(text, "", world)
    if "\n" in text.strip():
        raise InputError("tell takes one statement at a time; learn takes a file of them")
    try:
        return _kept(read_reports([text], "", terms=terms_of(world), strict=True), "")
    except InputError as error:
        raise type(error)(error.cause) from None


def terms_of(world: World) -> list[Term]:
    """The multi-word terms that have been declared."""
    return [Term(*term) for part in world.parts("terms") for term in part.header["terms"]]


def _kept(reports: Reports, name: str) -> Reading:
    if not reports.statements and reports.skipped:
        first = reports.skipped[0]
        raise InputError(
            f"{first.cause}, and no other line is a statement either", name, first.line
        )
    if not reports.statements and not reports.terms:
        raise InputError("there is no statement to learn from", name)
    return Reading(
        "reports",
        len(reports.statements),
        reports.evidence if reports.statements else None,
        reports.statements,
        [Part("terms", {"terms": reports.terms})] if reports.terms else [],
        reports.skipped,
    )


def _has_header(rows: Sequence[set[str]], *columns: Iterable[str]) -> bool:
    wanted = [set(map(heading_key, headings)) for headings in columns]
    return any(all(row & headings for headings in wanted) for row in rows)
