"""Which reader a source goes to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal

from ..grammar.treebank import is_treebank
from .foreign import refuse_console_log, refuse_foreign
from .logs import sources as logs
from .logs.bags import is_bag
from .logs.options import COLUMNS, DESTINATIONS, ORIGINS, LogOptions
from .maps.formats import map_format
from .tables.files import binary_table, read_file
from .tables.json_rows import is_json
from .tables.table import heading_key
from .tables.text import COLOUR_CODE, Readable, read_first_block, read_start, suffix

Format = Literal["reports", "treebank", "log", "rules", "ontology", "map"]

_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys((".pl", ".pro", ".prolog"), "rules"),
    **dict.fromkeys((".ttl", ".nt", ".owl", ".rdf", ".rdfs"), "ontology"),
    **dict.fromkeys((".xes", ".jsonl", ".ndjson"), "log"),
    **dict.fromkeys((".yaml", ".yml"), "map"),
}
_ROLES = {
    heading_key(heading): role
    for role, headings in {
        **{role: COLUMNS[role] for role in ("robot", "process", "outcome")},
        "start": (*COLUMNS["start"], *COLUMNS["end"], "timestamp", "datetime", "date"),
        "from": ORIGINS,
        "to": DESTINATIONS,
    }.items()
    for heading in headings
}
_PROLOG = re.compile(r"(\s|%.*)*+(/\*|:-|[a-z]\w*(\(|\s*(:-|<-|-->|=>))|[-+*/(). \w]+::\s*[a-z'])")
_RDF = re.compile(r"<rdf:RDF\b|^(@prefix|PREFIX) +[\w-]*: *<", re.MULTILINE)
_XML = re.compile(r"\s*<\w*[?!l]")


def format_of(path: Readable, name: str, options: LogOptions) -> Format:
    """What a file holds, by its name and its first lines.

    Raises:
        InputError: It is in a format that is known and not read.
    """
    first = read_first_block(path, name)
    is_log = bool(options.relation or options.columns or options.fill or options.header)
    if is_bag(first):
        return "log"
    if binary_table(first, name):
        if is_log:
            return "log"
        top = read_file(path, name, {"any": list(_ROLES)}, sheet=options.sheet, only_header=True)
        return _kind_of_table([top.header]) or "log"
    known = _BY_SUFFIX.get(suffix(name))
    # No later row of a log, however odd, may make it another kind of file.
    header = re.split(r"[,;\t|]", first.partition(b"\n")[0].decode("latin-1"))
    is_log |= (
        not known and header[0].strip('"').isidentifier() and _kind_of_table([header]) == "log"
    )
    if known != "rules":
        refuse_foreign(first, name)
    if is_log:
        return "log"
    if known:
        return known
    start = re.sub(COLOUR_CODE, "", read_start(path, name, options.encoding))
    if _RDF.search(start):
        return "ontology"
    if map_format(name, start):
        return "map"
    if is_json(start) or _XML.match(start):
        return "log"
    if kind := _kind_of_table(re.split(r"[,;\t|]", line) for line in start.split("\n", 50)[:50]):
        return kind
    if suffix(name) in logs.SUFFIXES:
        return "log"
    if is_treebank(start):
        return "treebank"
    if is_prolog(start):
        return "rules"
    refuse_console_log(start, name)
    return "reports"


def is_prolog(text: str, operators: Sequence[str] = ()) -> bool:
    """Whether a text begins like a clause, which may be with an operator of these directives."""
    declared = (re.findall(r"op\(\s*\d+\s*,\s*\w+\s*,([^()]*)", rule) for rule in operators)
    names = {name for listed in chain(*declared) for name in re.split(r"[][\s,']+", listed)}
    return bool(_PROLOG.match(text) or names.intersection(text.split(maxsplit=2)[:2]))


def holds_rules(name: str) -> bool:
    """Whether a file is named as one of Prolog or an ontology."""
    return _BY_SUFFIX.get(suffix(name)) in ("rules", "ontology")


def _kind_of_table(rows: Iterable[Iterable[str]]) -> Format | None:
    """By the first row that is the header of a log or of a map.

    Trips have the two ends that edges have, and also two of a robot, an outcome and a start.
    """
    for row in rows:
        has = {_ROLES.get(heading_key(cell)) for cell in row}
        has_ends, is_history = has >= {"from", "to"}, len(has & {"robot", "outcome", "start"}) > 1
        if has >= {"robot", "process"} or (has_ends and is_history):
            return "log"
        if has_ends:
            return "map"
    return None
