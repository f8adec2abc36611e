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
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ...errors import CrewlogWarning, InputError
from ...grammar.parsing import parsed
from ...grammar.terms import Term, declared
from ...grammar.treebank import bracketed, entries, read_tree
from ...grammar.vocabulary import Vocabulary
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
    terms: list[Term]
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
    terms: Sequence[Term] = (),
    known: KnownNames | None = None,
    strict: bool = False,
    day_first: bool | None = None,
    unit: str | None = None,
    zone: tzinfo = UTC,
) -> Reports:
    """Read statements, given the terms declared so far and the names that are `known`.

    A line outside the grammar is skipped or, if `strict`, raises an InputError. `day_first` and
    `unit` settle timestamps that could be read in two ways, and those with no zone are in `zone`.
    """
    reader = _Reader(source, terms, known or KnownNames(), strict)
    read, add, statements = reader.vocabulary.read, reader.collector.add, reader.statements
    for line, text in enumerate(lines, 1):
        text = _uncoloured(text).strip() if "\x1b" in text else text.strip()
        if "#" in text or "/" in text or "%" in text:
            text = _COMMENT.sub("", text).rstrip()
        try:
            if text.startswith("Robot "):  # The commonest line takes the fewest steps.
                words, shape = read(text)
                add(words, shape, line)
                statements[line] = text
            elif text.startswith("@"):
                reader.declare(text)
            elif text:
                stamp, statement = _stamped(text)
                words, shape = read(statement)
                reader.admit(line, text, stamp, words, shape)
        except InputError as error:
            reader.skip(line, error)
    return reader.reports(day_first, unit, zone)


def read_treebank(
    lines: Iterable[str],
    source: str,
    *,
    terms: Sequence[Term] = (),
    known: KnownNames | None = None,
    strict: bool = False,
    day_first: bool | None = None,
    unit: str | None = None,
    zone: tzinfo = UTC,
) -> Reports:
    """Read trees as `read_reports` does statements. The statement before a tree gives its time."""
    reader = _Reader(source, terms, known or KnownNames(), strict, has_trees=True)
    for line, statement, tree in entries(map(_uncoloured, lines)):
        try:
            if statement.startswith("@"):
                reader.declare(statement)
            else:
                stamp, _ = _stamped(statement)
                words, shape = read_tree(tree, reader.vocabulary)
                reader.admit(line, " ".join([stamp, *words]).lstrip(), stamp, words, shape)
        except InputError as error:
            reader.skip(line, error)
    return reader.reports(day_first, unit, zone)


def treebank(
    statements: Iterable[str],
    terms: Sequence[Term] = (),
    known: KnownNames | None = None,
    comments: Iterable[str] = (),
) -> Iterator[str]:
    """The text of a treebank: each statement as a comment, and its tree on the next line.

    `comments` are lines to put above each statement.
    """
    known = known or KnownNames()
    vocabulary = Vocabulary(terms, known.processes)
    yield from (f"# @{kind} {text}\n" for kind, text in terms)
    for text, comment in zip_longest(map(str.strip, statements), comments, fillvalue=""):
        try:
            words, _, tree = parsed(*vocabulary.read(_stamped(text)[1]), known.robots.__contains__)
            yield f"{comment}# {text.expandtabs(1)}\n{bracketed(tree, words)}\n"
        except InputError as error:
            warnings.warn(f"left out {text!r}: {error}", CrewlogWarning, stacklevel=2)


def _uncoloured(line: str) -> str:
    """Without the colour codes of output that was saved from a terminal."""
    return re.sub(COLOUR_CODE, "", line)


def _stamped(text: str) -> tuple[str, str]:
    """What looks like a leading timestamp, and the rest."""
    if lead := _LEAD.match(text):
        return (lead[1] or "").strip(" \t-:,"), text[lead.end() :]
    return "", text


class _Reader:
    def __init__(
        self,
        source: str,
        terms: Sequence[Term],
        known: KnownNames,
        strict: bool,
        has_trees: bool = False,
    ) -> None:
        self.vocabulary = Vocabulary(terms, known.processes)
        self._source, self._strict = source, strict
        self.collector = StatementCollector(self.vocabulary, known, trusts_verbs=has_trees)
        self.statements: dict[int, str] = {}
        self._stamps: dict[int, str] = {}
        self._skipped: list[SkippedRow] = []
        self._terms: list[Term] = []

    def declare(self, directive: str) -> None:
        terms = declared(directive)
        self.vocabulary.declare(terms)
        self._terms += terms

    def admit(self, line: int, text: str, stamp: str, words: list[str], shape: str) -> None:
        self.collector.add(words, shape, line)
        self.statements[line] = text
        if stamp:
            self._stamps[line] = stamp

    def skip(self, line: int, error: InputError) -> None:
        if self._strict:
            raise type(error)(error.cause, self._source, line) from None
        self._skipped.append(SkippedRow(line, error.cause))

    def reports(self, day_first: bool | None, unit: str | None, zone: tzinfo) -> Reports:
        seconds = np.full(max(self.statements, default=0) + 1, np.nan)
        unreadable, precision = [], None
        if self._stamps:
            lines = list(self._stamps)
            column = Column("timestamp", list(self._stamps.values()), lines, self._source)
            read = read_times([column], day_first, unit, zone)
            [seconds[lines]], [precision] = read.seconds, read.precisions
            for row, cause in read.faults(0, column):
                self.skip(lines[row], column.error(row, cause))
                unreadable.append(lines[row])
                del self.statements[lines[row]]
        evidence, executions, notes = self.collector.finish(seconds, unreadable)
        skipped = sorted(self._skipped)
        return Reports(
            evidence, self.statements, skipped, self._terms, executions, notes, precision
        )
