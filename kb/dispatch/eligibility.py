"""What stands between a robot and some work, by `prolog/library/eligibility.pl` and the clock."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from ...errors import InputError
from ...prolog.terms import Term
from ...records.evidence import EARLIEST_DATE
from ...records.executions import Value, context_key, plain_number
from ...records.times import seconds_of
from ...records.values import context_value, text_of
from ..estimates.asking import asked_context
from ..history.state import StateFact, last_change
from ..storage.parts import Clauses
from ..storage.world import World

OVERDUE_AFTER = 300.0
"""The seconds past its `free_at/2` for which a robot is still expected at any moment."""

OBSTACLES = {
    "retired": "is retired",
    "offline": "is offline",
    "faulted": "is faulted",
    "manual": "is under manual control",
    "busy": "is busy",
    "overdue": "is overdue: its free_at/2 is long past, and it has finished nothing since",
    "forbidden": "is forbidden by cannot/2",
    "never_does": "has a long record with no such work (can/2 overrides that)",
    "new_work": "has no can/2 for this work, which no robot has done yet",
}
FORBIDDEN_IN_CONTEXT = "is forbidden by cannot/3"


def is_overdue(world: World, robot: str, free_at: object, now: float) -> bool:
    """Whether a robot is long past the time when it was to be free, with its work not reported."""
    try:
        due = seconds_of(free_at if isinstance(free_at, int | float) else str(free_at))
    except InputError as error:
        raise InputError(f"free_at/2 of {robot}: {error.cause}") from None
    if now <= due + OVERDUE_AFTER or due < EARLIEST_DATE <= now:  # A small number counts from now.
        return False
    table, told = world.executions, last_change(world, StateFact("free_at", (robot,), "_"))
    own = np.flatnonzero(table["robot"] == world.names["robot"].find(robot))
    finished = own[np.isnan(table["start"][own]) | ~np.isnan(table["end"][own])]
    finished = np.union1d(finished, own[np.abs(table["outcome"][own]) == 1])
    ended_since = table["end"][finished] >= due - OVERDUE_AFTER
    if told > -np.inf:
        ended_since |= np.fmax(table["end"][finished], table["told_at"][finished]) >= told
    return not ended_since.any()


def words_in_rules(world: World) -> frozenset[str]:
    """The keys that `cannot/3` might read: none without such a rule, else any word of a clause."""
    return world.derived(_words_in_rules, Clauses)


def _words_in_rules(world: World) -> frozenset[str]:
    clauses = world.clauses.values()
    if not any(_is_about_context(clause.text) for clause in clauses if "cannot" in clause.text):
        return frozenset()
    return frozenset(re.findall(r"\w+", " ".join(clause.text for clause in clauses)))


def _is_about_context(clause: str) -> bool:
    return re.search(r"\bcannot'?\(([^,]*,){2}", clause.partition(":-")[0]) is not None


def work_context(world: World, given: Mapping[str, object]) -> dict[str, Value]:
    """A question's context, with the keys that only `cannot/3` has a use for."""
    if not isinstance(given, Mapping) or not (words := words_in_rules(world)):
        return asked_context(world, given)
    values = {context_key(text_of(key)): context_value(value) for key, value in given.items()}
    others = {key: value for key, value in values.items() if key not in words}
    ruled = {key: value for key, value in values.items() if key in words and value is not None}
    return asked_context(world, others) | ruled


def context_term(context: Mapping[str, Value]) -> list[Term]:
    """Context as a list of `Key=Value`, in which a whole number is an integer."""
    return [
        Term("=", (key, value if isinstance(value, str) else plain_number(float(value))))
        for key, value in context.items()
    ]
