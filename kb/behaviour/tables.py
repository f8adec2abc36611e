"""Reads a table of states, with or without the behaviour that a teacher chose in each."""

from __future__ import annotations

import warnings
from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import CrewlogWarning, InputError, LimitError
from ...imitation.demonstrations import DEFAULT_TEACHER, Demonstrations
from ...imitation.features import LAST, YES_OR_NO, Floats, Value, encoded
from ...imitation.memory import played
from ...readers.tables.files import read_table
from ...readers.tables.table import BLANKS, Column, Table, Wanted, heading_key, listed
from ...readers.tables.times import times
from ...readers.tables.values import is_number, numbers
from ...records.names import Names
from ...spellings import name_key
from ...tabulation import counted
from .policies import Stored
from .results import Decision

MAX_FEATURES = 2000
MAX_TEXTS = 50
"""Different values of a feature of text."""
MAX_NAME = 200
"""Characters in the name of a behaviour, teacher, episode or role."""

TIME = ["time", "timestamp", "t", "time (s)", "stamp", "seconds", "datetime"]
EPISODE = ["episode", "run", "trial", "case", "session", "episode id", "run id", "case id"]
TEACHER = ["teacher", "demonstrator", "operator", "user", "subject", "teacher id", "user id"]
ROBOT = ["robot", "agent", "robot id", "agent id", "robot name"]
_LABEL = ["label", "behaviour", "behavior", "controller", "action", "class"]
_COUNTERS = ["id", "unique id", "index", "row", "Unnamed: 0", "step", "frame", "tick", "date"]
_MISSING = BLANKS - {"none"}
_NEVER_FEATURES = frozenset(map(heading_key, [*TIME, *EPISODE, *TEACHER, *ROBOT, *_COUNTERS]))


def numbered(table: Table, key: str, default: str) -> tuple[list[str], NDArray[np.intp]]:
    """The names in a column as first spelled, and each row's. The default fills what is missing."""
    if key not in table.columns:
        return [default], np.zeros(len(table.lines), np.intp)
    column, names = table.columns[key], Names(name_key)
    rows = np.array([names.add(text or default) for text in column.texts], np.intp)
    for at, name in enumerate(names):
        if len(name) > MAX_NAME:
            line = column.lines[(rows == at).argmax()]
            raise LimitError(f"a {key} has at most {MAX_NAME} characters", table.source, line)
    return names.spellings, rows


def read_demonstrations(
    source: Any,
    label: str | None,
    teacher: str | None,
    features: Sequence[str],
    ignore: Sequence[str],
) -> Demonstrations:
    """The labelled rows, in time order. `KnowledgeBase.imitate` explains the arguments."""
    wanted = {"label": [label] if label else _LABEL}
    table = _read(source, wanted, [*features, *ignore], label, teacher)
    columns = table.picked({}, others=True).columns
    _named(table, columns, [label] if label else [])
    if not table.lines:
        raise InputError("has no rows", table.source)
    ignored, picked = _named(table, columns, ignore), _named(table, columns, features)
    used = {*ignored, *picked, *(column.heading for column in table.columns.values())}
    spare = [
        name
        for name, column in columns.items()
        if name not in used and heading_key(name) not in _NEVER_FEATURES and any(column.texts)
    ]
    if "label" not in table.columns and spare:
        worded = [name for name in spare if _holds_words(columns[name])]
        if len(worded) > 1:
            cause = f"the label could be {' or '.join(map(repr, worded))}"
            raise InputError(f"{cause}; say which with --label, and --ignore others", table.source)
        spare.remove(guess := (worded or spare)[-1])
        table.columns["label"] = columns[guess]
    table.require(wanted, "label")

    chosen = picked or spare
    if not chosen or table.columns["label"].heading in chosen:
        raise InputError("needs a feature column beside the label", table.source)
    labels = np.take(*numbered(table, "label", ""))
    names, states = encoded({name: _feature(columns[name]) for name in chosen})
    if len(names) > MAX_FEATURES:
        raise LimitError(f"a policy may have at most {MAX_FEATURES:,} features", table.source)
    shown = _in_time_order(table, names, states, labels, teacher or DEFAULT_TEACHER)
    labelled = ~np.isin(np.strings.lower(shown.labels), list(_MISSING))
    if not labelled.any():
        raise InputError("has no labelled row", table.source)
    if not labelled.all():
        count = counted(int((~labelled).sum()), "row")
        warnings.warn(f"{table.source}: left out {count} with no label", CrewlogWarning, 3)
    return shown[labelled]


def _read(
    source: Any,
    wanted: Wanted,
    taken: Sequence[str],
    label: str | None = None,
    teacher: str | None = None,
) -> Table:
    """A table with the wanted columns, and those that say whose each row is and when.

    A column that is `taken`, as a feature or to be ignored, can only still name the robot.
    """

    def without(headings: Sequence[str], *others: str | None) -> list[str]:
        keys = {heading_key(other) for other in (*others, label) if other}
        return [heading for heading in headings if heading_key(heading) not in keys]

    usual = {
        "episode": EPISODE,
        "time": TIME,
        "teacher": [teacher, *TEACHER] if teacher else TEACHER,
    }
    found = {key: without(headings, *taken) for key, headings in usual.items()}
    return read_table(source, {**wanted, **found, "robot": without(ROBOT, teacher)}, headless=True)


def _in_time_order(
    table: Table, features: Sequence[str], states: Floats, labels: ArrayLike, teacher: str
) -> Demonstrations:
    """A table's rows by episode and time. Each robot's rows are an episode of their own."""
    teachers = np.take(*numbered(table, "teacher", teacher))
    episodes = np.take(*numbered(table, "episode", PurePath(table.source).name))
    robots, rows = numbered(table, "robot", "")
    if len(robots) > 1:
        episodes = episodes + " " + np.take(robots, rows)
    shown = Demonstrations.of(
        features, states, labels, teachers, episodes, table.source, table.lines
    )
    if "time" not in table.columns:
        return shown
    try:  # Only the order matters, so any unit will do.
        clock = times([table.columns["time"]], unit="s")[0]
    except InputError as error:
        cause = str(error).partition("; ")[0]  # Its advice is for the options of `learn`.
        warnings.warn(f"{cause}; the rows are taken in the table's order", CrewlogWarning, 4)
        clock = np.zeros(len(shown))
    _, firsts, episode = np.unique(episodes, return_index=True, return_inverse=True)
    return shown[np.lexsort((clock, firsts[episode]))]


def _named(table: Table, columns: Collection[str], headings: Sequence[str]) -> list[str]:
    """The columns that a user names, in the table's spelling."""
    known = Names(heading_key, columns)
    for heading in headings:
        if heading not in known:
            raise InputError(f"no column {heading!r}; found {listed(table.header)}", table.source)
    return [known.spelling(heading) or heading for heading in headings]


def _feature(column: Column) -> Floats | list[Value]:
    is_text = _holds_words(column)
    if is_text and len(set(column.texts)) > MAX_TEXTS:
        cause = f"{column.heading} has over {MAX_TEXTS} different texts, too many for a feature"
        raise LimitError(f"{cause}; see --ignore", column.source)
    return _values(column, is_text)


def _values(column: Column, is_text: bool) -> Floats | list[Value]:
    if is_text:
        return [None if text.lower() in _MISSING else text for text in column.texts]
    return numbers(column._replace(texts=[YES_OR_NO.get(t.lower(), t) for t in column.texts]))


def _holds_words(column: Column) -> bool:
    """Whether most of the first cells that say something are not numbers."""
    texts = (text.lower() for text in column.texts)
    sample = list(islice((t for t in texts if t not in BLANKS and t not in YES_OR_NO), 100))
    return 2 * sum(map(is_number, sample)) < len(sample)


def doubts(kept: Stored, limit: int, source: Any) -> list[Decision]:
    """The states that a policy is least sure of, in a table or else among its demonstrations.

    A policy with a memory is played through each episode, unless the table has columns for it.
    """
    if source is None:
        return list(map(kept.shown_decision, kept.unsure_rows(kept.shown.states)[:limit]))
    features = kept.policy.encoding
    wanted = {name: [name] for name in features.names}
    table = _read(source, wanted, features.names)
    own = table.picked(wanted)
    own.require(wanted, *features.sensed)
    if not table.lines:
        return []
    given = {name: _values(of, name in features.texts) for name, of in own.columns.items()}
    values = np.full((len(table.lines), len(features.names)), None, object)
    for name, column in given.items():
        values[:, features.names.index(name)] = column
    asked = _in_time_order(table, features.columns, features.encode(values), "", DEFAULT_TEACHER)
    for rows in asked.runs() if LAST not in given else ():
        asked.states[rows] = played(kept.policy, asked.states[rows])

    def decision(row: int) -> Decision:
        line = asked.lines[row]
        written = {name: column[bisect_left(table.lines, line)] for name, column in given.items()}
        return kept.decision(features.decode(asked.states[row]) | written, f"{table.source}:{line}")

    return list(map(decision, kept.unsure_rows(asked.states)[:limit]))
