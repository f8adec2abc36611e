"""Prolog text: facts of a relation with a tensor become evidence, and the rest stay clauses.

A fact may end with `%@ TIME SECONDS` to give its time and duration.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..prolog.clauses import read_program
from ..prolog.terms import Term, fact_text
from ..records.evidence import OUTCOME_RELATIONS, Clause, Collector, Evidence
from ..records.names import Constants
from ..records.relations import Sorts, both_ways
from ..records.reports import Reported
from .exports import read_exported, split_export

Fact = tuple[str, Sequence[str | int | float], int]
"""Name, arguments and line."""
Timing = tuple[float, float]

_NUMBER = r"(nan|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_TIMING = re.compile(rf"\.\s+%@ {_NUMBER} {_NUMBER}\s*$")
_UNTIMED = (math.nan, math.nan)
_MISTAKEN_FOR = {"robot": "process", "process": "robot"}


class Facts(NamedTuple):
    """What a Prolog text says."""

    size: int
    """How many facts and rules it has."""
    reported: Reported
    clauses: list[Clause]
    source: str
    evidence: Evidence
    """What its own facts report, which leaves out the reports of an export."""

    def check_sorts(self, names: Constants) -> None:
        """Swapped arguments would otherwise make up a robot and a process."""
        for relation, sorts in self.evidence.sorts.items():
            rows = self.evidence.atoms[relation]
            for at, sort in (each for each in enumerate(sorts) if each[1] in _MISTAKEN_FOR):
                for index, row in zip(*np.unique(rows["args"][:, at], True), strict=True):
                    name, other = self.evidence.names[sort][index], _MISTAKEN_FOR[sort]
                    if name not in names[sort] and names[other].is_spelled(name):
                        cause = f"argument {at + 1} of {relation} is a {sort}"
                        line = int(rows["line"][row]) if self.source else None
                        raise InputError(f"{cause}, but {name} is a {other}", self.source, line)


def declaration(relation: str, sorts: Sorts) -> str:
    return f":- relation({Term(relation, sorts)})."


def read_facts(
    text: str, source: str, known: Mapping[str, Sorts], operators: Iterable[str] = ()
) -> Facts:
    """Read Prolog, given the relations and the directives on operators that are known so far."""
    text, exported = split_export(text)
    program = read_program(text, source, operators)
    if not any(program) and not exported:
        raise InputError("there is no fact or rule to learn from", source)
    for name, sorts in program.relations.items():
        if known.get(name, sorts) != sorts:
            cause = f"{name} is already declared as {name}({', '.join(known[name])})"
            raise InputError(cause, source)
    relations = {**known, **program.relations}

    # As in Prolog, a program's own start/1 is another predicate than the relation start/4.
    words = {word for rule, _ in program.rules for word in re.findall(r"\w+", rule)}

    def is_reported(name: str, args: Sized) -> bool:
        return name in relations and (len(args) == len(relations[name]) or name not in words)

    reported = [fact for fact in program.facts if is_reported(*fact[:2])]
    rules = (Clause(0, source, line, rule) for rule, line in program.rules)
    placed = list(zip(program.facts_before, rules, strict=True))
    placed += [
        (position, Clause(0, source, line, fact_text(name, args), name, tuple(args)))
        for position, (name, args, line) in enumerate(program.facts)
        if not is_reported(name, args)
    ]
    clauses = [clause for _, clause in sorted(placed, key=lambda pair: pair[0])]
    evidence = fact_evidence(reported, source, relations, _timings(text))
    evidence = evidence.declaring(program.relations)
    size = len(program.facts) + len(program.rules)
    said = Reported.of(evidence)
    if exported:
        said = Reported.joined([said, restored := read_exported(exported, source, relations)])
        size += restored.size
    return Facts(size, said, clauses, source, evidence)


def fact_evidence(
    facts: Iterable[Fact],
    source: str,
    relations: Mapping[str, Sorts],
    timings: Mapping[int, Timing] = {},
) -> Evidence:
    """Facts as evidence, with what they imply where that is not listed as well.

    A success or a failure is an execution, and `equal` holds both ways.
    """
    collector = Collector(relations)
    implied: Counter[tuple[str, tuple[str, ...], Timing]] = Counter()
    # Outcomes go first, so that the executions which they imply are known when those come.
    for name, values, line in sorted(facts, key=lambda fact: fact[0] not in OUTCOME_RELATIONS):
        args, timing = tuple(map(str, values)), timings.get(line, _UNTIMED)
        if len(args) != len(relations[name]):
            cause = f"{name} takes {len(relations[name])} arguments: {', '.join(relations[name])}"
            advice = f"declare a predicate of your own with `:- dynamic {name}/{len(args)}.`"
            raise InputError(f"{cause}; {advice}", source, line if source else None)
        if name in OUTCOME_RELATIONS:
            collector.add("process", args, line, *timing, OUTCOME_RELATIONS[name])
            implied["process", args, timing] += 1
        elif implied and implied[name, args, timing]:
            implied[name, args, timing] -= 1
        else:
            collector.add(name, args, line, *timing)
            for mirror in both_ways(name, args)[1:]:
                collector.add(name, mirror, line, *timing)
                implied[name, mirror, timing] += 1
    return collector.evidence()


def _timings(text: str) -> dict[int, Timing]:
    if "%@" not in text:
        return {}
    found = ((line, _TIMING.search(written)) for line, written in enumerate(text.split("\n"), 1))
    return {line: (_number(match[1]), _number(match[2])) for line, match in found if match}


def _number(text: str) -> float:
    """NaN is always the one object, so that it finds itself as a key."""
    return math.nan if text == "nan" else float(text)
