"""Each row's phase and outcome, from a log's outcome, lifecycle and failure columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...records.evidence import Outcome
from ...tabulation import counted
from ..tables.table import BLANKS, Column, Flags, heading_key
from ..tables.values import is_number, numbers
from .findings import Findings
from .options import LogOptions
from .words import (
    ANSWERS,
    FAILURE,
    NEITHER,
    OVER,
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
_WORDS_SHOWN = 5


class Marks(NamedTuple):
    """A `Phase` and an `Outcome` for each row."""

    phase: Codes
    outcome: Codes

    @property
    def opens(self) -> Flags:
        """Which rows say that an execution has started."""
        return np.asarray((self.phase == Phase.START) | (self.phase == Phase.RUNNING))


def check_outcome_options(options: LogOptions) -> None:
    for word in set(map(word_key, options.success)) & set(map(word_key, options.failure)):
        raise InputError(f"the outcome {word!r} cannot mean both success and failure")


def read_marks(roles: Mapping[str, Column], options: LogOptions, findings: Findings) -> Marks:
    """With no lifecycle column, the outcome column gives both. Rows of no work are dropped."""
    phase = outcome = np.zeros(len(findings.kept), np.int8)
    if stated := roles.get("outcome"):
        (phase, outcome), is_strange = _read_outcomes(stated, options, findings)
        stated_outcome = outcome
    if lifecycle := roles.get("lifecycle"):
        (phase, implied), is_other = _read_lifecycle(lifecycle, options, findings)
        outcome = _combined(outcome, implied)
        if others := _tally(lifecycle, is_other & findings.kept):
            findings.notes.append(f"read as a whole execution each: {others}")
    is_idle = ((phase == Phase.OTHER) | (phase == Phase.REASSIGN)) & findings.kept
    if findings.drop(is_idle) and (worded := lifecycle or stated):
        idle = _tally(worded, is_idle)
        findings.notes.append(f"passed over rows that neither start nor complete work: {idle}")
    if stated:
        remedy = "say what they mean with --success or --failure"
        _report(stated, stated_outcome == Outcome.UNKNOWN, is_strange, findings, remedy)
    if failures := roles.get("failed_if"):
        counts = _read_failures(failures)
        is_word = counts == Outcome.UNKNOWN
        _report(failures, is_word, is_word, findings, "--failed-if takes a column of numbers")
        outcome = _combined(counts, outcome)
    return Marks(phase, outcome)


def _read_outcomes(column: Column, options: LogOptions, findings: Findings) -> tuple[Marks, Flags]:
    given = {**_answers(column, options, findings), **declared_meanings(options)}

    def meant(word: str) -> Meaning | None:
        unmarked = Meaning(Phase.WHOLE) if word.lower() in BLANKS else None
        return given.get(word_key(word)) or unmarked or meaning(word)

    marks, is_strange = _looked_up(column, meant, NEITHER, findings)
    # "Stopped" says that the work is over, but is no silence from which a success may be implied.
    marks.outcome[(marks.phase == OVER.phase) & (marks.outcome == OVER.outcome)] = Outcome.UNKNOWN
    return marks, is_strange


def _read_lifecycle(column: Column, options: LogOptions, findings: Findings) -> tuple[Marks, Flags]:
    given = {"": Meaning(Phase.WHOLE), **declared_meanings(options)}
    return _looked_up(
        column,
        lambda word: given.get(word_key(word)) or meaning(word, is_lifecycle=True),
        Meaning(Phase.WHOLE),
        findings,
    )


def _looked_up(
    column: Column, meant: Callable[[str], Meaning | None], default: Meaning, findings: Findings
) -> tuple[Marks, Flags]:
    """What each row's word means, and which words are not known and so get the default."""
    words, positions = column.cells.distinct
    meanings = list(map(meant, words))
    for word, each in zip(words[:20], meanings, strict=False):
        if word:
            findings.account[f"{column.heading} {word[:40]!r}"] = _in_words(each or default)
    phases, outcomes = np.array([each or default for each in meanings], np.int8).T
    is_strange = np.array([each is None for each in meanings])
    return Marks(phases[positions], outcomes[positions]), is_strange[positions]


def _in_words(meant: Meaning) -> str:
    if meant.outcome != Outcome.UNMARKED:
        return {SUCCESS: "success", FAILURE: "failure"}.get(meant, "neither success nor failure")
    return {
        Phase.WHOLE: "no outcome",
        Phase.START: "the start of an execution",
        Phase.RUNNING: "an execution under way",
        Phase.END: "the end of an execution",
    }.get(meant.phase, "no work")


def _answers(column: Column, options: LogOptions, findings: Findings) -> dict[str, Meaning]:
    """What yes, no, 1 and 0 mean under this heading. Where that is in doubt, the user must say.

    Declaring one of a pair settles the other. Declaring other numbers makes 0 and 1 mere codes.
    """
    heading, declared = heading_key(column.heading), declared_meanings(options)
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
    is_doubtful = np.array([word_key(word) in doubtful for word in words])[positions]
    if column.is_usual(is_doubtful := is_doubtful & findings.kept):
        raise column.error(int(is_doubtful.argmax()), remedy)
    return {key: meant for key, meant in meanings.items() if key not in doubtful}


def _read_failures(column: Column) -> Codes:
    """Outcomes from a column that counts what went wrong, or says whether anything did."""
    words, positions = column.cells.distinct
    counts = [
        str(int(ANSWERS[key])) if (key := word.lower()) in ANSWERS else word for word in words
    ]
    figures = column._replace(texts=column._replace(texts=counts).cells.take(positions))
    values = numbers(figures, lenient=True)
    return np.select(
        [~column.filled, np.isnan(values), values != 0],
        [Outcome.UNMARKED, Outcome.UNKNOWN, Outcome.FAILED],
        Outcome.SUCCEEDED,
    ).astype(np.int8)


def _combined(first: Codes, second: Codes) -> Codes:
    """Two accounts of the same executions. A failure in either stands; otherwise the first does."""
    return np.where((first == Outcome.UNMARKED) | (second == Outcome.FAILED), second, first)


def _report(
    column: Column, is_neither: Flags, is_strange: Flags, findings: Findings, remedy: str
) -> None:
    """Say which outcomes count neither way. Strict reading refuses those that are not known."""
    strange = np.flatnonzero(is_strange & findings.kept)
    if len(strange) and findings.strict:
        raise column.error(strange[0], f"is not a known outcome; {remedy}")
    if tally := _tally(column, is_neither & findings.kept):
        advice = f"; {remedy}" if len(strange) else ""
        findings.notes.append(f"counted as neither success nor failure: {tally}{advice}")


def _tally(column: Column, flagged: Flags) -> str:
    """The commonest words of some rows, with their counts and first lines."""
    rows = np.flatnonzero(flagged)
    if not len(rows):
        return ""
    words, positions = column.cells.take(rows).distinct
    _, firsts, counts = np.unique(positions, return_index=True, return_counts=True)
    shown = [
        f"{words[at][:40]!r} ({counted(counts[at], 'row')}, from line "
        f"{column.lines[rows[firsts[at]]]})"
        for at in np.argsort(-counts, kind="stable")[:_WORDS_SHOWN]
    ]
    more = f" and {len(words) - _WORDS_SHOWN:,} more" if len(words) > _WORDS_SHOWN else ""
    return f"{column.heading} {', '.join(shown)}{more}"
