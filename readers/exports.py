"""crewlog's own exports, read back so that each execution keeps its id, its chain and its times.

In a Prolog export, what follows from the rest stands between two marked lines and is passed over.
The executions and the stated atoms stand between two more, and the KB's clauses outside both.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..grammar.terms import DeclaredTerm, declared
from ..prolog.clauses import read_program
from ..records.arrays import repeats_before
from ..records.evidence import Collector, Outcome
from ..records.executions import ENDS, ContextColumn, Executions, Precision, Value
from ..records.identity import id_number, id_text
from ..records.relations import Sorts
from ..records.reports import Reported

DERIVED, REPORTS = "derived", "reports"
"""The two kinds of section in a Prolog export."""
PREFIX = "crewlog_"
"""Goes before the name of a predicate for which the KB has a meaning of its own."""
EXPORTED_COLUMNS = ["id", "case", "robot", "process", "start", "end", "outcome", "chain"]
"""The first columns of a CSV export. The others have no role, whatever their headings."""
OUTCOMES = {"succeeded": Outcome.SUCCEEDED, "failed": Outcome.FAILED, "unknown": Outcome.UNKNOWN}
OWN_CLOCK = {"start": "clock_start", "end": "clock_end", "seconds": "took"}
"""The CSV columns for what the columns of dates cannot hold."""

PRECISION = "precision"
COARSE = {"day": Precision.DAY, "minute": Precision.MINUTE}
"""How an export says that an execution's times are known no more finely."""

_SECTION = re.compile(
    rf"^% begin crewlog ({DERIVED}|{REPORTS})\b.*?^% end crewlog \1$", re.M | re.S
)
_IDS = "# ids: "
_TIMES = {"started": "start", "ended": "end", "took": "seconds"}


def section(kind: str, remark: str) -> tuple[str, str]:
    """The lines that open and close a section."""
    return f"% begin crewlog {kind}: {remark}\n", f"% end crewlog {kind}\n"


def restored(executions: Executions) -> Executions:
    """The executions of a CSV export, with the ids and all else that its own columns give."""
    executions, context = executions.copy(), dict(executions.context)
    rows = executions.rows
    for field in ("id", "chain"):
        rows[field] = _looked_up(context.pop(field, None), id_number)
    for field, key in OWN_CLOCK.items():
        if column := context.pop(key, None):
            rows[field] = np.where(column.given, column.numbers, rows[field])
    precision = _looked_up(context.pop(PRECISION, None), COARSE.get)
    own_keys = {f"{key}_2": key for key in ("id", "chain", PRECISION, *OWN_CLOCK.values())}
    context = {own_keys.get(key, key): column for key, column in context.items()}
    return _pinned(executions._replace(context=context), precision)


def _looked_up(column: ContextColumn | None, number: Callable[[str], int | None]) -> Any:
    if column is None:
        return 0
    return np.array([*(number(text) or 0 for text in column.texts), 0], np.uint64)[column.codes]


def _pinned(executions: Executions, coarse: Any) -> Executions:
    """Exported executions with their ids, given the precision of those that have a coarse one."""
    rows = executions.rows
    rows["id"] *= repeats_before(rows["id"]) == 0  # A row that was copied is another execution.
    rows["pinned"] = rows["id"] != 0
    rows["seconds"] = np.where(
        np.isnan(rows["seconds"]), rows["end"] - rows["start"], rows["seconds"]
    )
    for end in ENDS:
        fine = np.where(rows[end] % 1 > 0, Precision.MILLISECOND, Precision.SECOND)
        rows[f"{end}_precision"] = np.where(coarse, coarse, fine) * ~np.isnan(rows[end])
    return executions


def id_comment(ids: Iterable[int], is_implied: bool) -> str:
    """The line above a statement in a treebank: its ids, and whether its source implied success."""
    return f"{_IDS}{' '.join([*map(id_text, ids), *['succeeded'] * is_implied])}\n"


def restore_treebank(reported: Reported, lines: Iterable[str]) -> None:
    """Give the reports of an exported treebank their ids and implied successes, in place."""
    numbered = enumerate(lines, 3)  # The tree stands two lines below its ids.
    given = {line: text.split()[2:] for line, text in numbered if text.startswith(_IDS)}
    ids = {line: list(filter(None, map(id_number, words))) for line, words in given.items()}
    reported.take_ids(ids, [line for line, words in given.items() if "succeeded" in words])


def split_export(text: str) -> tuple[str, str]:
    """A Prolog text's own clauses, and the reports if it is an export. Each keeps its lines."""
    if "% begin crewlog" not in text:
        return text, ""
    found = [match for match in _SECTION.finditer(text) if match[1] == REPORTS]
    reports = "\n" * text.count("\n", 0, found[0].start()) + found[0][0] if found else ""
    return _SECTION.sub(lambda match: "\n" * match[0].count("\n"), text), reports


def exported_terms(text: str) -> list[DeclaredTerm]:
    """The terms and names that the KB of a Prolog export had declared."""
    directives = re.findall(r"^% (@\w+ .*)", split_export(text)[1], re.M)
    return [term for directive in directives for term in declared(directive)]


def read_exported(text: str, source: str, relations: Mapping[str, Sorts]) -> Reported:
    """The executions and the stated atoms in the reports of a Prolog export."""
    fields: dict[object, dict[str, Any]] = {}
    contexts: dict[object, dict[str, Value | None]] = {}
    collector, ids = Collector(relations), dict[str, list[int]]()
    for name, args, line in read_program(text, source).facts:
        try:
            match name.removeprefix(PREFIX), args:
                case "execution", (key, robot, process):
                    fields[key] = {
                        "id": id_number(key) or 0,
                        "robot": str(robot),
                        "process": str(process),
                        "line": line,
                    }
                    contexts[key] = {}
                case "outcome", (key, word):
                    fields[key]["outcome"] = OUTCOMES[str(word)]
                case "chain", (key, chain):
                    fields[key]["chain"] = id_number(chain) or 0
                case "precision", (key, word):
                    fields[key]["start_precision"] = COARSE[str(word)]
                case "context", (key, heading, value):
                    contexts[key][str(heading)] = value
                case "stated", (key, owner, time, relation, *constants):
                    when = math.nan if time == "none" else float(time)
                    at = fields[owner]["line"] if owner in fields else line
                    collector.add(str(relation), list(map(str, constants)), at, when)
                    ids.setdefault(str(relation), []).append(id_number(key) or 0)
                case field, (key, time):
                    fields[key][_TIMES[field]] = float(time)
                case _:
                    raise ValueError
        except (KeyError, ValueError):
            raise InputError(
                f"this {name} fact is not as an export writes it", source, line
            ) from None
    executions = Executions.of(fields.values(), list(contexts.values()))
    executions = _pinned(executions, executions.rows["start_precision"].copy())
    atom_ids = {name: np.array(numbers, np.uint64) for name, numbers in ids.items()}
    return Reported.of(collector.evidence(), executions)._replace(atom_ids=atom_ids)
