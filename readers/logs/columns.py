"""Which column of a table is the robot, the process, the outcome and so on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ...errors import InputError
from ...records.evidence import EARLIEST_DATE
from ..tables.table import Column, Wanted, heading_key, heading_words, listed
from ..tables.values import is_number
from .log import Log
from .options import COLUMNS, DESTINATIONS, ORIGINS, LogOptions
from .words import FAILURE, SUCCESS, declared_meanings, is_answer, meaning, word_key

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
_PLACES = ("location", "zone", "station", "pickup")
_READ_LATER = re.compile("outcomeword|clockstart|clockend|took|released?|releasetime|deadline|due")
"""The columns of an export, and those from which a replay takes its waits and deadlines."""


def wanted_headings(options: LogOptions, first: Wanted = {}) -> Wanted:  # noqa: B006
    """The headings to look for. `first` are those that the file's format prefers."""
    if options.relation:
        return {}
    named = options.named_columns
    taken = set(map(heading_key, named.values()))
    wanted = {
        role: [h for h in (*first.get(role, ()), *headings) if heading_key(h) not in taken]
        for role, headings in COLUMNS.items()
        if role not in named
    }
    return wanted | {role: [heading] for role, heading in named.items() if heading}


def assign_roles(log: Log) -> None:
    """Give columns their roles: as the user says, or else by their headings and their cells."""
    named, wanted = log.options.named_columns, wanted_headings(log.options, log.own_headings)
    roles, table = log.roles, log.table
    for heading in filter(None, named.values()):
        log.named(heading)
    worded = [role for role in ("outcome", "lifecycle") if role not in named]
    by_heading = table.picked({role: wanted[role] for role in wanted if role not in worded})
    for role, column in by_heading.columns.items():
        if role in named or role not in _TIMES or not _holds_names(column):
            roles[role] = column
    for role in worded:
        if found := _with_known_words(log, wanted[role], role):
            roles[role] = found
    if ("outcome" in roles or "outcome" in named) and "failed_if" not in named:
        roles.pop("failed_if", None)
    timed = [(_time_role(column), column) for column in log.besides(roles)]
    # A heading such as print_duration is taken only if no other could be meant.
    has_rivals = sum(role == "duration" for role, _ in timed) > 1
    for key, column in timed:
        is_doubtful = key == "duration" and has_rivals and " " in _telling(column.heading)
        is_spare = key == "time" and not roles.keys().isdisjoint(_TIMES)
        if key and key not in named and not is_doubtful and not is_spare:
            roles.setdefault(key, column)

    keys = set(map(heading_key, table.header))
    is_trips = all(keys.intersection(map(heading_key, ends)) for ends in (ORIGINS, DESTINATIONS))
    if is_trips and "process" not in roles and "process" not in named:
        roles["process"] = Column("process", [TRIP] * log.rows, table.lines, log.source)
        remedy = "see --process and --fill"
        log.notes.append(f"names no process, so each trip was read as {TRIP}; {remedy}")
    for role in ("robot", "process"):
        if role not in roles:
            raise InputError(
                f"no {role} column among {listed(table.header)}; name it with --{role} COLUMN, "
                f"give all rows one with --fill {role}=NAME, "
                "or read the rows as facts with --relation",
                log.source,
            )
        log.notes += [
            f"the {role} is {roles[role].heading!r}, as the format has it; "
            f"to use {rival.heading!r}, say --{role} {rival.heading}"
            for rival in log.besides(roles)
            if role in log.own_headings and role not in named and heading_key(rival.heading) == role
        ]


def note_look_alikes(log: Log, unused: Sequence[Column]) -> None:
    """Name the columns that look like a time, a place or an outcome, and were not read as one."""
    times, outcomes = [], []
    for column in unused:
        texts, key = column.sample(), heading_key(column.heading)
        if not texts or _READ_LATER.fullmatch(key):
            continue
        words = set(heading_words(column.heading))
        is_timed = words & _TIME_HINTS or _key_word(column.heading) in ("start", "end")
        known = (text[0].isalpha() and _is_known(text, log) for text in texts)
        if _mostly(map(_DATE.search, texts)) or (is_timed and not _holds_names(column)):
            times.append(column.heading)
        elif _OUTCOME_HINT.search(key) or _mostly(known):
            outcomes.append(column.heading)
    keys = {heading_key(column.heading): column.heading for column in unused}
    has_place = "place" in keys or "place" in log.roles
    for headings, role, advice in (
        (times, "a time", "--start, --end and --duration. Replay reads `release` and `deadline`"),
        ([keys[key] for key in _PLACES if key in keys and not has_place], "a place", "--place"),
        (outcomes, "an outcome", "--outcome and --failed-if"),
    ):
        if headings:
            log.notes.append(f"not read as {role}: {listed(headings)}; see {advice}")


def _with_known_words(log: Log, headings: Sequence[str], role: str) -> Column | None:
    """The likeliest column that holds some known word. `state` and `event` often hold others."""
    free = {heading_key(column.heading): column for column in reversed(log.besides(log.roles))}
    found = {key: free[key] for key in map(heading_key, headings) if key in free}
    for key, column in found.items():
        words = list(filter(None, column.cells.distinct[0][:200]))
        if key == "state":
            meanings = list(map(meaning, words))
            if all(meanings) or SUCCESS in meanings or FAILURE in meanings:
                return column
        elif any(_is_known(w, log) or (role == "outcome" and is_answer(w, key)) for w in words):
            return column
    worded = (found[key] for key in found if key != "state" or declared_meanings(log.options))
    return next(worded, None) if role == "outcome" else None


def _is_known(word: str, log: Log) -> bool:
    return bool(meaning(word)) or word_key(word) in declared_meanings(log.options)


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


def _mostly(findings: Iterable[object]) -> bool:
    found = list(map(bool, findings))
    return 2 * sum(found) > len(found)
