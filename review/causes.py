"""Context that explains no failure: what says how it failed, and what may be its effect."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..chances.separation import nearly_separates
from ..records.arrays import Flags
from ..records.executions import CASE, OUTCOME_WORD, ContextColumn
from .history import Cite, WorkHistory, categories
from .result import LINES_CITED, Cause, Suspect
from .wording import amount

_CAUSE_KEY = re.compile(r"(^|_)(cause|reason|err|error|fault|exception|failure)(s|code)?(_|$)")
_NOTHING_WRONG = frozenset(
    ["-", "0", "done", "false", "n/a", "no", "none", "normal", "ok", "succeeded", "success"]
)
_MOST_LISTED = 10


class KeyRoles(NamedTuple):
    reasons: list[str]
    """Those that a finding may name."""
    causes: list[str]
    suspects: list[Suspect]


def key_roles(
    history: WorkHistory, beforehand: Collection[str], afterwards: Collection[str]
) -> KeyRoles:
    """What each key of the context is good for. What the user has settled comes first."""
    keys, decided = KeyRoles([], [], []), history.take(history.decided)
    failed = decided.failed
    for key, column in decided.context.items():
        if key in (CASE, "outcome_code"):
            continue
        if key not in beforehand and _is_cause(history, key):
            keys.causes.append(key)
        elif key in afterwards:
            continue
        elif key not in beforehand and nearly_separates(column.numbers, column.codes, failed):
            bad, good = (_typical(column.take(rows)) for rows in (failed, ~failed))
            detail = f"{key} is typically {bad} in failures and {good} in successes"
            keys.suspects.append(Suspect(key, f"{detail}, which nearly tells them apart."))
        else:
            keys.reasons.append(key)
    return keys


def _typical(column: ContextColumn) -> str:
    """The median number, or else the commonest value."""
    if np.isnan(column.numbers).mean() < 0.5:
        return amount(np.nanquantile(column.numbers, 0.5, method="lower"))
    labels, values = categories(column)
    return str(["empty", *values][np.bincount(labels + 1).argmax()])


def _is_cause(history: WorkHistory, key: str) -> bool:
    """Whether a key is named like a cause, or says something only of failures."""
    column = history.context[key]
    if key == OUTCOME_WORD or (_CAUSE_KEY.search(key) and not (column.numbers % 1 > 0).any()):
        return True
    failed = history.failed
    spoken, succeeded = _says_something(history, key), history.decided & ~failed
    successes = np.count_nonzero(spoken & succeeded)
    return bool(10 * successes < min((spoken & failed).sum(), succeeded.sum()))


def commonest_causes(period: WorkHistory, keys: list[str], cite: Cite) -> list[Cause]:
    failures, found = period.take(period.failed), []
    for key in keys:
        labels, values = categories(failures.context[key])
        is_word = failures.context[key].codes >= 0  # An outcome that is a number only counts.
        labels[~(is_word if key == OUTCOME_WORD else _says_something(failures, key))] = -1
        counts = np.bincount(labels + 1, minlength=1)[1:]
        if key == OUTCOME_WORD and np.count_nonzero(counts) < 2:
            continue
        for label in np.argsort(-counts, kind="stable")[:_MOST_LISTED].tolist():
            if counts[label]:
                found.append((int(counts[label]), key, values[label], labels == label))
    found.sort(key=lambda cause: -cause[0])
    return [
        Cause(key, value, count, cite(failures.row[rows][::-1][:LINES_CITED]))
        for count, key, value, rows in found[:_MOST_LISTED]
    ]


def _says_something(history: WorkHistory, key: str) -> Flags:
    column = history.context[key]
    texts = np.array([*(text.lower() not in _NOTHING_WRONG for text in column.texts), False])
    return np.asarray(texts[column.codes] | (np.abs(column.numbers) > 0))
