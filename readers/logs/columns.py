"""Which column of a table is the robot, the process, the outcome and so on."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...errors import InputError
from ...records.evidence import EARLIEST_DATE
from ..tables.table import Column, Table, Wanted, heading_key, heading_words, listed
from ..tables.values import is_number
from .options import COLUMNS, DESTINATIONS, ORIGINS, LogOptions
from .words import ANSWERS, FAILURE, SUCCESS, is_known_word, meaning

TRIP = "moving"
"""The process of a table of trips, which has places to go from and to, and names no process."""

_TIMES = ("start", "end", "time")
_CLOCK_WORDS = re.compile(
    "time|date|datetime|timestamp|stamp|ts|t|at|on|utc|local|unix|epoch"
    "|ns|us|ms|millis|s|secs?|seconds|mins?|minutes|h|hours"
)
_IDLE_WORDS = re.compile(
    f"{_CLOCK_WORDS.pattern}|actual|task|job|action|activity|execution|header|of|in"
)
_NOT_THE_WORK = (
    "wait|queue|idle|paus|block|delay|expect|estimat|plan|predict|target|m[ai][xn]|av|mean"
)
_KEY_WORDS = {
    "start": "start|started|begin|began|begun|departure|departed",
    "end": "end|ended|finish|finished|complete|completed|completion|stop|stopped|arrival|arrived",
    "time": "|event|log|logged|recorded",
    "duration": rf"((?!{_NOT_THE_WORK})\w+ )?duration|elapsed",
}
_DATE = re.compile(
    r"\d:\d\d|^\d{8}T\d{4}|^(\d{4}|\d\d?)([-/.])(\d\d?|[A-Za-z]{3})\2(\d{4}|\d\d?)(?![\d.])"
)
_NAME = re.compile(r"[^\W\d_](?!.*(\d{4}|\d:\d)).*")
_TIME_HINTS = frozenset(["time", "timestamp", "datetime", "stamp", "date", "duration", "elapsed"])
_OUTCOME_HINT = re.compile(r"status|result|outcome|succe|fail|error|reject|exit|returncode|abort")
_EXPORTED = frozenset(map(heading_key, ("outcome_word", "clock_start", "clock_end", "took")))


class LogColumns(NamedTuple):
    """The columns of an event log."""

    roles: dict[str, Column]
    """Those that have a part to play, by the keys of `COLUMNS`."""
    every: list[Column]
    """All that have a heading, in the file's order."""

    def named(self, heading: str) -> Column:
        """The column under a heading that the user gave, or else the one with that role."""
        for column in self.every:
            if heading_key(column.heading) == heading_key(heading):
                return column
        if heading in self.roles:
            return self.roles[heading]
        headings = listed([column.heading for column in self.every])
        source = self.every[0].source if self.every else None
        raise InputError(f"no column {heading!r} among {headings}", source)

    def besides(self, roles: Sequence[str]) -> list[Column]:
        """The columns that have none of these roles."""
        taken = {id(self.roles[role].texts) for role in roles if role in self.roles}
        return [column for column in self.every if id(column.texts) not in taken]


def named_columns(options: LogOptions) -> dict[str, str]:
    """The headings that the user gave, by their roles. An empty one means that there is none."""
    for key in options.columns.keys() - COLUMNS.keys():
        raise InputError(f"a log has no {key!r} column, only {', '.join(COLUMNS)}")
    return {**options.columns, **({"failed_if": options.failed_if} if options.failed_if else {})}


def wanted_headings(options: LogOptions, first: Wanted) -> Wanted:
    """The headings to look for. `first` are those that the file's format prefers."""
    named = named_columns(options)
    taken = set(map(heading_key, named.values()))
    wanted = {
        role: [h for h in (*first.get(role, ()), *headings) if heading_key(h) not in taken]
        for role, headings in COLUMNS.items()
        if role not in named
    }
    return wanted | {role: [heading] for role, heading in named.items() if heading}


def pick_columns(table: Table, options: LogOptions, first: Wanted, notes: list[str]) -> LogColumns:
    """Give columns their roles: as the user says, or else by their headings and their cells."""
    named, wanted = named_columns(options), wanted_headings(options, first)
    columns = LogColumns({}, list(table.picked({}, others=True).columns.values()))
    for heading in filter(None, named.values()):
        columns.named(heading)
    worded = {role: wanted[role] for role in ("outcome", "lifecycle") if role not in named}
    by_heading = table.picked({r: wanted[r] for r in wanted if r not in worded}).columns
    roles = columns.roles
    roles |= {
        role: column
        for role, column in by_heading.items()
        if role in named or role not in _TIMES or not _holds_names(column)
    }
    for role, headings in worded.items():
        if column := _with_known_words(columns, headings, options, role):
            roles[role] = column
    if ("outcome" in roles or "outcome" in named) and "failed_if" not in named:
        roles.pop("failed_if", None)
    timed = [(_time_role(column), column) for column in columns.besides(list(roles))]
    # A heading such as print_duration is taken only if no other could be meant.
    has_rivals = sum(role == "duration" for role, _ in timed) > 1
    for key, column in timed:
        is_doubtful = key == "duration" and has_rivals and " " in _telling(column.heading)
        is_spare = key == "time" and not roles.keys().isdisjoint(_TIMES)
        if key and key not in named and not is_doubtful and not is_spare:
            roles.setdefault(key, column)

    if "process" not in roles and "process" not in named and is_trips(table.header):
        roles["process"] = Column("process", [TRIP] * len(table.lines), table.lines, table.source)
        notes.append(f"names no process, so each trip was read as {TRIP}; see --process and --fill")
    for role in ("robot", "process"):
        if role not in roles:
            raise InputError(
                f"no {role} column among {listed(table.header)}; name it with --{role} COLUMN, "
                f"give all rows one with --fill {role}=NAME, "
                "or read the rows as facts with --relation",
                table.source,
            )
        if role in first and role not in named:
            notes += _rival_notes(columns, role)
    return columns


def is_trips(header: Sequence[str]) -> bool:
    """Whether a table has places to go from and to."""
    keys = set(map(heading_key, header))
    return all(keys.intersection(map(heading_key, ends)) for ends in (ORIGINS, DESTINATIONS))


def look_alike_notes(unused: Sequence[Column], options: LogOptions) -> Iterator[str]:
    """Name the columns that look like a time or an outcome, and were not read as one."""
    times, outcomes = [], []
    for column in unused:
        texts, key = column.sample(), heading_key(column.heading)
        if not texts or key in _EXPORTED:
            continue
        words = set(heading_words(column.heading))
        is_timed = words & _TIME_HINTS or _key_word(column.heading) in ("start", "end")
        if _mostly(map(_DATE.search, texts)) or (is_timed and not _holds_names(column)):
            times.append(column.heading)
        elif _OUTCOME_HINT.search(key) or _mostly(
            text[0].isalpha() and is_known_word(text, options) for text in texts
        ):
            outcomes.append(column.heading)
    if times:
        yield f"not read as a time: {listed(times)}; see --start, --end and --duration"
    if outcomes:
        advice = "see --outcome and --failed-if"
        yield f"not read as an outcome: {listed(outcomes)}; {advice}"


def _with_known_words(
    columns: LogColumns, headings: Sequence[str], options: LogOptions, role: str
) -> Column | None:
    """The likeliest column that holds some known word. `state` and `event` often hold others."""
    free = {heading_key(c.heading): c for c in reversed(columns.besides(list(columns.roles)))}
    found = [free[key] for key in map(heading_key, headings) if key in free]
    for column in found:
        key, words = heading_key(column.heading), list(filter(None, column.cells.dictionary[:200]))
        if role == "outcome" and key == "state":
            meanings = list(map(meaning, words))
            if all(meanings) or SUCCESS in meanings or FAILURE in meanings:
                return column
        elif any(is_known_word(word, options, answers=_answers(role, key)) for word in words):
            return column
    is_declared = options.success or options.failure
    worded = (c for c in found if is_declared or heading_key(c.heading) != "state")
    return next(worded, None) if role == "outcome" else None


def _answers(role: str, heading: str) -> Collection[str]:
    """The plain answers that show a column to be an outcome. A `result` of 1 may be anything."""
    if role != "outcome":
        return ()
    return ANSWERS.keys() - {"0", "1"} if re.search("status|state|result", heading) else ANSWERS


def _telling(heading: str) -> str:
    return " ".join(word for word in heading_words(heading) if not _IDLE_WORDS.fullmatch(word))


def _key_word(heading: str) -> str | None:
    """The time that a heading such as `date_started` or `End (UTC)` names."""
    telling = _telling(heading)
    return next((role for role, words in _KEY_WORDS.items() if re.fullmatch(words, telling)), None)


def _time_role(column: Column) -> str | None:
    role = _key_word(column.heading)
    if role is None or role == "duration":
        return role
    texts, words = column.sample(), set(heading_words(column.heading))
    if _mostly(map(_DATE.search, texts)):
        is_day = "date" in words and not any(":" in text for text in texts)
        return role if not is_day else "date" if role == "time" else f"{role}_date"
    if not (any(map(_CLOCK_WORDS.fullmatch, words)) and _mostly(map(is_number, texts))):
        return None
    is_since_1970 = len(texts[0].partition(".")[0]) >= len(str(int(EARLIEST_DATE)))
    return role if role != "time" or is_since_1970 else None


def _holds_names(column: Column) -> bool:
    """A trip's `start` and `end` may be places."""
    texts = column.sample()
    return bool(texts) and all(map(_NAME.fullmatch, texts))


def _mostly(findings: Iterator[object]) -> bool:
    found = list(map(bool, findings))
    return 2 * sum(found) > len(found)


def _rival_notes(columns: LogColumns, role: str) -> list[str]:
    return [
        f"the {role} is {columns.roles[role].heading!r}, as the format has it; "
        f"to use {column.heading!r}, say --{role} {column.heading}"
        for column in columns.besides(list(columns.roles))
        if heading_key(column.heading) == role
    ]
