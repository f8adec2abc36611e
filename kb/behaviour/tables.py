"""Reads a table of states, with or without the behaviour that a teacher chose in each."""

from __future__ import annotations

import warnings
from bisect import bisect_left
from collections.abc import Iterable, Sequence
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
from ...readers.tables.table import BLANKS, Column, Table, heading_key, listed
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
    wanted = {"label": [label] if label else _LABEL, "episode": EPISODE, "time": TIME}
    wanted["teacher"] = [teacher, *TEACHER] if teacher else TEACHER
    named = set(map(heading_key, [*features, *ignore, label or ""]))
    for key in ("episode", "time", "teacher"):
        wanted[key] = [heading for heading in wanted[key] if heading_key(heading) not in named]
    table = read_table(source, wanted, others=True, headless=True)
    _keys(table, [label] if label else [])
    if not table.lines:
        raise InputError("has no rows", table.source)
    unwanted, picked = _keys(table, ignore), _keys(table, features)
    spare = [
        key
        for key, column in table.columns.items()
        if key not in (*wanted, *unwanted, *picked)
        and heading_key(key) not in _NEVER_FEATURES
        and any(column.texts)
    ]
    if "label" not in table.columns and spare:
        worded = [key for key in spare if _holds_words(table.columns[key])]
        if len(worded) > 1:
            cause = f"the label could be {' or '.join(map(repr, worded))}"
            raise InputError(f"{cause}; say which with --label, and --ignore others", table.source)
        key = (worded or spare)[-1]
        spare.remove(key)
        table.columns["label"] = table.columns.pop(key)
    table.require(wanted, "label")

    chosen = picked or spare
    if not chosen or "label" in chosen:
        raise InputError("needs a feature column beside the label", table.source)
    labels = np.take(*numbered(table, "label", ""))
    columns, states = encoded(_values(table, chosen))
    if len(columns) > MAX_FEATURES:
        raise LimitError(f"a policy may have at most {MAX_FEATURES:,} features", table.source)
    shown = _in_time_order(table, columns, states, labels, teacher or DEFAULT_TEACHER)
    labelled = ~np.isin(np.strings.lower(shown.labels), list(_MISSING))
    if not labelled.any():
        raise InputError("has no labelled row", table.source)
    if not labelled.all():
        count = counted(int((~labelled).sum()), "row")
        warnings.warn(f"{table.source}: left out {count} with no label", CrewlogWarning, 3)
    return shown[labelled]


def _in_time_order(
    table: Table, features: Sequence[str], states: Floats, labels: ArrayLike, teacher: str
) -> Demonstrations:
    """A table's rows by episode and time. Each robot's rows are an episode of their own."""
    teachers = np.take(*numbered(table, "teacher", teacher))
    episodes = np.take(*numbered(table, "episode", PurePath(table.source).name))
    keys = {heading_key(key): key for key in table.columns}
    robot = next((keys[key] for key in map(heading_key, ROBOT) if key in keys), "robot")
    robots, rows = numbered(table, robot, "")
    if len(robots) > 1:
        episodes = np.strings.add(np.strings.add(episodes, " "), np.take(robots, rows))
    shown = Demonstrations.of(
        features, states, labels, teachers, episodes, table.source, table.lines
    )
    if "time" not in table.columns:
        return shown
    _, firsts, episode = np.unique(episodes, return_index=True, return_inverse=True)
    return shown[np.lexsort((_clock(table), firsts[episode]))]


def _keys(table: Table, headings: Iterable[str]) -> list[str]:
    keys = {heading_key(column.heading): key for key, column in table.columns.items()}
    keys |= {column.heading: key for key, column in table.columns.items()}
    try:
        return [keys.get(heading) or keys[heading_key(heading)] for heading in headings]
    except KeyError as error:
        raise InputError(f"no column {error}; found {listed(table.header)}", table.source) from None


def _values(table: Table, keys: Sequence[str]) -> dict[str, Floats | list[Value]]:
    """By feature: its numbers or, in a column of words, its texts."""
    values: dict[str, Floats | list[Value]] = {}
    for key in keys:
        column = table.columns[key]
        if not _holds_words(column):
            values[key] = _numbers(column)
        elif len(set(column.texts)) > MAX_TEXTS:
            cause = f"{column.heading} has over {MAX_TEXTS} different texts, too many for a feature"
            raise LimitError(f"{cause}; see --ignore", table.source)
        else:
            values[key] = _texts(column)
    return values


def _numbers(column: Column) -> Floats:
    texts = [YES_OR_NO.get(text.lower(), text) for text in column.texts]
    return numbers(column._replace(texts=texts))


def _texts(column: Column) -> list[Value]:
    return [None if text.lower() in _MISSING else text for text in column.texts]


def _holds_words(column: Column) -> bool:
    """Whether most of the first cells that say something are not numbers."""
    texts = (text.lower() for text in column.texts)
    sample = list(islice((t for t in texts if t not in BLANKS and t not in YES_OR_NO), 100))
    return 2 * sum(map(is_number, sample)) < len(sample)


def _clock(table: Table) -> Floats:
    """Only the order matters, so any unit will do. Times that cannot be read keep the rows'."""
    try:
        return np.asarray(times([table.columns["time"]], unit="s")[0])
    except InputError:
        return np.zeros(len(table.lines))


def doubts(kept: Stored, limit: int, source: Any) -> list[Decision]:
    """The states that a policy is least sure of, in a table or else among its demonstrations.

    A policy with a memory is played through each episode, unless the table has columns for it.
    """
    if source is None:
        return list(map(kept.shown_decision, kept.unsure_rows(kept.shown.states)[:limit]))
    features = kept.policy.encoding
    named = set(map(heading_key, features.names))
    wanted = {
        key: [heading for heading in headings if heading_key(heading) not in named]
        for key, headings in {"episode": EPISODE, "time": TIME, "teacher": TEACHER}.items()
    }
    wanted |= {name: [name] for name in features.names}
    table = read_table(source, wanted, required=features.sensed, others=True, headless=True)
    if not table.lines:
        return []
    given = {
        name: _texts(table.columns[name])
        if name in features.texts
        else _numbers(table.columns[name])
        for name in features.names
        if name in table.columns
    }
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
