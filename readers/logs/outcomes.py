"""Each row's phase and outcome, from a log's outcome, lifecycle and failure columns."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records.evidence import Outcome
from ...tabulation import counted
from ..tables.table import BLANKS, Column, Flags, heading_key
from ..tables.values import is_number, numbers
from .log import Log
from .words import (
    ANSWERS,
    FAILURE,
    NEITHER,
    SUCCESS,
    Meaning,
    Phase,
    declared_meanings,
    meaning,
    word_key,
)

Codes = NDArray[np.int8]

_SAYS_SUCCESS = re.compile(r"succe|ok$|pass|outcome|done|complet|finish|reach")
_SAYS_FAILURE = re.compile(r"fail|error|fault|abort|crash|reject|timeout|unsucce|nok$")
_NO_ERROR = re.compile(r"no(error|fault|failure)s?")
_WORDS_SHOWN = 5
_SILENT = Meaning(Phase.WHOLE)
_IN_WORDS = {
    SUCCESS: "success",
    FAILURE: "failure",
    _SILENT: "no outcome",
    Meaning(Phase.START): "the start of an execution",
    Meaning(Phase.RUNNING): "an execution under way",
    Meaning(Phase.END): "the end of an execution",
}


class Marks(NamedTuple):
    """A `Phase` and an `Outcome` for each row."""

    phase: Codes
    outcome: Codes

    @property
    def opens(self) -> Flags:
        """Which rows say that an execution has started."""
        return np.asarray((self.phase == Phase.START) | (self.phase == Phase.RUNNING))


def read_marks(log: Log) -> Marks:
    """With no lifecycle column, the outcome column gives both. Rows of no work are dropped."""
    declared = declared_meanings(log.options)
    phase = outcome = np.zeros(log.rows, np.int8)
    if stated := log.roles.get("outcome"):
        given = _answers(stated, log) | declared
        (phase, outcome), is_strange = _looked_up(
            log, stated, lambda w: given.get(word_key(w)) or _stated(w), NEITHER
        )
        is_neither = outcome == Outcome.UNKNOWN
    if lifecycle := log.roles.get("lifecycle"):
        own = {"": _SILENT, **declared}
        (phase, implied), is_other = _looked_up(
            log, lifecycle, lambda w: own.get(word_key(w)) or meaning(w, is_lifecycle=True), _SILENT
        )
        outcome = _combined(outcome, implied)
        _tally(log, lifecycle, is_other, "read as a whole execution each")
    if worded := lifecycle or stated:
        is_idle = (phase == Phase.OTHER) | (phase == Phase.REASSIGN)
        _tally(log, worded, is_idle, "passed over rows that neither start nor complete work")
        log.drop(is_idle)
    if stated:
        is_strange &= log.kept
        remedy = "; say what they mean with --success or --failure" * bool(is_strange.any())
        if remedy and log.options.strict:
            raise stated.error(int(is_strange.argmax()), f"is not a known outcome{remedy}")
        _tally(log, stated, is_neither, "counted as neither success nor failure", remedy)
    if failures := log.roles.get("failed_if"):
        outcome = _combined(_read_failures(failures, log), outcome)
    return Marks(phase, outcome)


def _stated(word: str) -> Meaning | None:
    meant = _SILENT if word.lower() in BLANKS else meaning(word)
    # "Stopped" says that the work is over, but is no silence from which a success may be implied.
    return NEITHER if meant == Meaning(Phase.END) else meant


def _looked_up(
    log: Log, column: Column, meant: Callable[[str], Meaning | None], default: Meaning
) -> tuple[Marks, Flags]:
    """What each row's word means, and which words are not known and so get the default."""
    words, positions = column.cells.distinct
    known = list(map(meant, words))
    meanings = [each or default for each in known]
    for word, each in zip(words[:20], meanings, strict=False):
        if word:
            other = "neither success nor failure" if each.outcome else "no work"
            log.account[f"{column.heading} {word[:40]!r}"] = _IN_WORDS.get(each, other)
    phases, outcomes = np.array(meanings, np.int8).T
    is_strange = np.array([each is None for each in known])
    return Marks(phases.take(positions), outcomes.take(positions)), is_strange.take(positions)


def _answers(column: Column, log: Log) -> dict[str, Meaning]:
    """What yes, no, 1 and 0 mean under this heading. Where that is in doubt, the user must say.

    Declaring one of a pair settles the other. Declaring other numbers makes 0 and 1 mere codes.
    """
    heading, declared = heading_key(column.heading), declared_meanings(log.options)
    for word in declared.keys() & ANSWERS.keys():
        yes_succeeds = ANSWERS[word] == (declared[word] == SUCCESS)
        return {key: SUCCESS if yes == yes_succeeds else FAILURE for key, yes in ANSWERS.items()}
    meanings = {key: SUCCESS if yes else FAILURE for key, yes in ANSWERS.items()}
    if _SAYS_FAILURE.search(heading):
        doubtful = set(ANSWERS)
        remedy = f"could mean success or failure; say --failed-if {column.heading!r}"
    elif _SAYS_SUCCESS.search(heading):
        return meanings
    elif any(map(is_number, declared)):
        return {key: meant for key, meant in meanings.items() if not key.isdigit()}
    else:
        doubtful = {"0", "1"}
        remedy = (
            "could be a flag or an exit code; say --success 1 if 1 is a success, "
            f"or --failed-if {column.heading!r} if 0 is"
        )
    words, positions = column.cells.distinct
    is_doubtful = np.array([word_key(word) in doubtful for word in words]).take(positions)
    if column.is_usual(is_doubtful := is_doubtful & log.kept):
        raise column.error(int(is_doubtful.argmax()), remedy)
    return {key: meant for key, meant in meanings.items() if key not in doubtful}


def _read_failures(column: Column, log: Log) -> Codes:
    """Outcomes from a column that counts or names what went wrong, or says if anything did."""
    declared, (words, positions) = declared_meanings(log.options), column.cells.distinct
    counts = numbers(column, lenient=True)

    def outcome(word: str) -> Outcome:
        if word.lower() in BLANKS:
            return Outcome.UNMARKED
        if ANSWERS.get(key := word_key(word)) is False or _NO_ERROR.fullmatch(key):
            return Outcome.SUCCEEDED
        return (declared.get(key) or meaning(word) or FAILURE).outcome or Outcome.UNKNOWN

    said = np.array(list(map(outcome, words)), np.int8).take(positions) * np.isnan(counts)
    is_answer = np.array([word_key(word) in ANSWERS for word in words]).take(positions)
    is_code = (said == Outcome.FAILED) & ~is_answer
    _tally(log, column, is_code, "counted as failures", "; see --success")
    _tally(log, column, said == Outcome.UNKNOWN, "counted as neither success nor failure")
    by_count = np.where(counts == 0, Outcome.SUCCEEDED, Outcome.FAILED)
    return np.where(np.isnan(counts), said, by_count).astype(np.int8)


def _combined(first: Codes, second: Codes) -> Codes:
    """Two accounts of the same executions. A failure in either stands; otherwise the first does."""
    return np.where((first == Outcome.UNMARKED) | (second == Outcome.FAILED), second, first)


def _tally(log: Log, column: Column, flagged: Flags, remark: str, advice: str = "") -> None:
    """Note the commonest words of some rows in use, with their counts and first lines."""
    if not len(rows := np.flatnonzero(flagged & log.kept)):
        return
    words, positions = column.cells.take(rows).distinct
    _, firsts, counts = np.unique(positions, return_index=True, return_counts=True)
    shown = [
        f"{words[at][:40]!r} ({counted(counts[at], 'row')}, from line "
        f"{column.lines[rows[firsts[at]]]})"
        for at in np.argsort(-counts, kind="stable")[:_WORDS_SHOWN]
    ]
    more = f" and {len(words) - _WORDS_SHOWN:,} more" if len(words) > _WORDS_SHOWN else ""
    log.notes.append(f"{remark}: {column.heading} {', '.join(shown)}{more}{advice}")
