"""Mission reports, a statement on each line, and treebanks of them.

>>> reports = read_reports(["1970-01-01 00:01 Robot UGV1 picked up box b1.", "All clear"], "log")
>>> list(reports.evidence.spelled("target")), reports.evidence.atoms["target"]["time"].tolist()
([('UGV1', 'picking_up', 'b1')], [60.0])
>>> reports.skipped  # doctest: +ELLIPSIS
[SkippedRow(line=2, cause="expected a robot at the start, found 'All clear'; ...")]
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, tzinfo
from functools import partial
from itertools import count, pairwise, repeat, zip_longest
from typing import NamedTuple

import numpy as np

from ...errors import CrewlogWarning, InputError
from ...grammar.parsing import parsed
from ...grammar.terms import DeclaredTerm, declared
from ...grammar.treebank import bracketed, entries, read_tree
from ...grammar.vocabulary import MAX_WORDS, Vocabulary
from ...records.evidence import Evidence, SkippedRow
from ...records.executions import Executions
from ..tables.table import Column
from ..tables.text import COLOUR_CODE
from ..tables.times import read_times
from .constants import KnownNames
from .statements import StatementCollector

_COMMENT = re.compile(r"^(?:#|%|//).*|\s(?:#|//)(?:\s.*)?$")
_DAY_OR_MONTH = (
    "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|jan(?:uary)?|feb(?:ruary)?"
    "|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|(?:nov|dec)(?:ember)?"
)
_LEAD = re.compile(
    rf"""(?!robot\s)
    (?: (?: [-*•] | \d{{1,6}}[.)] ) \s+ )?  # The mark of an item in a list.
    (?: [\[(]?
        (   (?: (?:{_DAY_OR_MONTH}) [,.]? \s+ ){{0,2}} \d
            (?: [-+\d\s:.,/]++
              | (?!robot) (?: [tz] | [ap]m | utc | gmt | (?-i:[A-Z]{{1,3}}[SDE]T)
                            | st | nd | rd | th | {_DAY_OR_MONTH} ) (?![a-z])
            ){{0,16}}
        )
        [-\])\s:;,|>]*+ (?<!\w)
    )?""",
    re.IGNORECASE | re.VERBOSE,
)


class Reports(NamedTuple):
    """What a file of statements says."""

    evidence: Evidence
    statements: dict[int, str]
    """The admitted statement on each line, with its timestamp."""
    skipped: list[SkippedRow]
    terms: list[DeclaredTerm]
    """The terms that the file declares."""
    executions: Executions
    """One for each `process/2` atom of the evidence."""
    notes: list[str]
    """The nouns and verbs that were taken to name one process."""
    precision: float | None = None
    """The seconds to which the timestamps are written."""


def read_reports(
    lines: Iterable[str],
    source: str,
    *,
    terms: Sequence[DeclaredTerm] = (),
    known: KnownNames = KnownNames(),  # noqa: B008
    strict: bool = False,
    day_first: bool | None = None,
    unit: str | None = None,
    zone: tzinfo = UTC,
    has_trees: bool = False,
) -> Reports:
    """Read statements, given the terms declared so far and the names that are `known`.

    A line outside the grammar is skipped or, if `strict`, raises an InputError. `day_first` and
    `unit` settle timestamps that could be read in two ways, and those with no zone are in `zone`.
    If it `has_trees`, those are read, and the statement before a tree gives only its time.
    """
    vocabulary = Vocabulary(terms, known.processes)
    collector = StatementCollector(vocabulary, known, trusts_verbs=has_trees)
    statements, stamps, skipped, own_terms = {}, {}, [], []

    def skip(line: int, error: InputError) -> None:
        if strict:
            raise type(error)(error.cause, source, line) from None
        skipped.append(SkippedRow(line, error.cause))

    uncoloured = partial(re.sub, COLOUR_CODE, "")
    units = entries(map(uncoloured, lines)) if has_trees else zip(count(1), lines, repeat(""))
    for line, text, tree in units:
        text = uncoloured(text).strip() if "\x1b" in text else text.strip()
        if ("#" in text or "/" in text or "%" in text) and not has_trees:
            text = _COMMENT.sub("", text).rstrip()
        try:
            if text.startswith("Robot ") and not has_trees:  # The commonest takes the fewest steps.
                words, shape = vocabulary.read(text)
                collector.add(words, shape, line)
                statements[line] = text
            elif text.startswith("@"):
                vocabulary.declare(new := declared(text))
                own_terms += new
            elif text or tree:
                stamp, statement = _stamped(text)
                if has_trees:
                    words, shape = read_tree(tree, vocabulary)
                    text = " ".join([stamp, *words]).lstrip()
                else:
                    words, shape = vocabulary.read(statement)
                collector.add(words, shape, line)
                statements[line] = text
                if stamp:
                    stamps[line] = stamp
        except InputError as error:
            skip(line, _with_advice(error, text, known))

    seconds, unreadable, precision = np.full(max(statements, default=0) + 1, np.nan), [], None
    if stamps:
        column = Column("timestamp", list(stamps.values()), list(stamps), source)
        [times] = read_times([column], day_first, unit, zone)
        seconds[column.lines], precision = times.seconds, times.precision
        for row, fault in times.faults.items():
            skip(line := column.lines[row], fault)
            unreadable.append(line)
            del statements[line]
    evidence, executions, notes = collector.finish(seconds, unreadable)
    return Reports(evidence, statements, sorted(skipped), own_terms, executions, notes, precision)


def treebank(
    statements: Iterable[str],
    terms: Sequence[DeclaredTerm] = (),
    known: KnownNames = KnownNames(),  # noqa: B008
    comments: Iterable[str] = (),
) -> Iterator[str]:
    """The text of a treebank: each statement as a comment, and its tree on the next line.

    `comments` are lines to put above each statement.
    """
    vocabulary = Vocabulary(terms, known.processes)
    yield from (f"# @{kind} {text}\n" for kind, text in terms)
    for text, comment in zip_longest(map(str.strip, statements), comments, fillvalue=""):
        try:
            words, _, tree = parsed(*vocabulary.read(_stamped(text)[1]), known.robots.__contains__)
            yield f"{comment}# {text.expandtabs(1)}\n{bracketed(tree, words)}\n"
        except InputError as error:
            warnings.warn(f"left out {text!r}: {error}", CrewlogWarning, stacklevel=2)


def _with_advice(error: InputError, text: str, known: KnownNames) -> InputError:
    """A process of two words must be declared, even if the KB has it."""
    for pair in map(" ".join, pairwise(text.rstrip(".").split()[:MAX_WORDS])):
        if pair in known.processes:
            return type(error)(f"{error.cause}; for the process {pair!r}, say '@process {pair}'")
    return error


def _stamped(text: str) -> tuple[str, str]:
    """What looks like a leading timestamp, and the rest."""
    if lead := _LEAD.match(text):
        return (lead[1] or "").strip(" \t-:,"), text[lead.end() :]
    return "", text
