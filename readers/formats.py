"""Which reader a source goes to. A format that is known and not read is refused by its name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal

from ..aliases import File
from ..errors import InputError
from ..grammar.treebank import is_treebank
from .logs.formats import SUFFIXES
from .logs.options import COLUMNS, DESTINATIONS, ORIGINS, LogOptions
from .logs.ros_actions import is_bag
from .maps.formats import map_format
from .tables.files import binary_table, read_file
from .tables.json_rows import is_json
from .tables.table import heading_key, likely_rows
from .tables.text import COLOUR_CODE, InputFile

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

_AS_LOG = "save its events as CSV, with a robot and a process column"
_AS_MAP = "save its places and edges as GraphML or as a table with from and to"
_OCEL = "an object-centric event log (OCEL)", "flatten it, and save that as XES or CSV"
_ROOT = rb"(?s)\A(?:\s|\xef\xbb\xbf|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*+<(?:\w+:)?"
_FOREIGN = (
    (rb'"ocel:(?:events|global-log|global-event)"|\A.{0,200}\bocel:eid\b', *_OCEL),
    (rb'\A\s*\{\s*"(?:objectTypes|eventTypes)"', *_OCEL),
    (rb"(?s)\ASQLite format 3.*event_map_type", *_OCEL),
    (_ROOT + rb"log\b.*?<(?:object-types|event-types|events|objects)\b", *_OCEL),
    (_ROOT + rb"WorkflowLog\b", "an MXML log", "save it as XES"),
    (_ROOT + rb"model\b.*?<(?:point|path)\b", "an openTCS plant model", _AS_MAP),
    (_ROOT + rb"osm\b", "an OpenStreetMap export", "save its streets as GraphML, as OSMnx does"),
    (_ROOT + rb"(?:robot|sdf)\b", "a URDF or SDF description", "learn a log of what the robot did"),
    (_ROOT + rb"(?:pnml|definitions)\b", "a process model", "learn the log that it was made from"),
    (rb"(?ms)\A(?=.*^image:)(?=.*^resolution:)", "an occupancy grid", _AS_MAP),
    (rb"\A#ROSBAG V", "a ROS 1 bag", _AS_LOG),
    (rb"\AULog\x01", "a PX4 flight log", _AS_LOG),
    (rb"\ASQLite format 3", "an SQLite database", _AS_LOG),
    (rb"\AARROW1", "an Arrow file", "save it as Parquet"),
    (rb"\APK\x03\x04|\ABZh\d1AY|\A\xfd7zXZ|\A\x28\xb5\x2f\xfd", "an archive", "unpack it first"),
    (rb"\A%PDF", "a PDF document", "save its text or its table"),
)
"""What shows each format that is not read, its name, and what to do instead."""
_CONSOLE_LINE = re.compile(
    r"(?:\[[\w.-]+\] )?\[ ?(?:DEBUG|INFO|WARN|ERROR|FATAL)\]:? \["  # ROS
    r"|\[?\d[-\d:.,/+TZ ]{7,}\]?[ |-]+(?:\S+[ |-]+)?\[?(?:DEBUG|INFO|WARN(?:ING)?|ERROR)\b"
    r"|(?:DEBUG|INFO|WARNING|ERROR):[\w.]+:|[IWEF]\d{4,8} \d\d:"  # Python's logging, and glog
)


def format_of(path: File | bytes, name: str, options: LogOptions) -> Format:
    """What a file holds, by its name and its first lines.

    Raises:
        InputError: It is in a format that is known and not read.
    """
    file = InputFile(path, name, options.encoding)
    is_log = bool(options.relation or options.columns or options.fill or options.header)
    if is_bag(file.first_block) or (is_log and binary_table(file)):
        return "log"
    if binary_table(file):
        top = read_file(file, {"any": list(_ROLES)}, options.sheet, only_header=True)
        return _kind_of_table([top.header]) or "log"
    known = _BY_SUFFIX.get(file.suffix)
    for mark, called, remedy in _FOREIGN if known != "rules" else ():
        if re.search(mark, file.first_block):
            raise InputError(f"is {called}, which crewlog does not read; {remedy}", name)
    # No later row of a log, however odd, may make it another kind of file.
    [header] = likely_rows(file.first_block.partition(b"\n")[0].decode("latin-1"))
    has_log_header = header[0].strip('"').isidentifier() and _kind_of_table([header]) == "log"
    return "log" if is_log else known or ("log" if has_log_header else _kind_of_text(file))


def _kind_of_text(file: InputFile) -> Format:
    start = re.sub(COLOUR_CODE, "", file.start)
    if _RDF.search(start):
        return "ontology"
    if map_format(file):
        return "map"
    if is_json(start) or _XML.match(start):
        return "log"
    if (kind := _kind_of_table(likely_rows(start)[:50])) or file.suffix in SUFFIXES:
        return kind or "log"
    if is_treebank(start):
        return "treebank"
    if is_prolog(start):
        return "rules"
    lines = [line for line in start.split("\n", 50)[:50] if line.strip()]
    if 2 * sum(bool(_CONSOLE_LINE.match(line)) for line in lines) > len(lines):
        raise InputError(
            "is a console log, which crewlog does not read; record a ROS 2 bag, or "
            f"{_AS_LOG}. If its lines are statements, say --format reports",
            file.name,
        )
    return "reports"


def is_prolog(text: str, operators: Sequence[str] = ()) -> bool:
    """Whether a text begins like a clause, which may be with an operator of these directives."""
    declared = (re.findall(r"op\(\s*\d+\s*,\s*\w+\s*,([^()]*)", rule) for rule in operators)
    names = {name for listed in chain(*declared) for name in re.split(r"[][\s,']+", listed)}
    return bool(_PROLOG.match(text) or names.intersection(text.split(maxsplit=2)[:2]))


def holds_rules(name: str) -> bool:
    """Whether a file is named as one of Prolog or an ontology."""
    return _BY_SUFFIX.get(InputFile(name).suffix) in ("rules", "ontology")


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
