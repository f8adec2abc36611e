"""What stands between a robot and some work, by `prolog/library/eligibility.pl`."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ...prolog.terms import Term
from ...records.executions import Value, context_key, plain_number
from ...records.values import context_value, text_of
from ...spellings import name_key
from ..estimates.asking import asked_context
from ..estimates.context import HOUR, PREVIOUS_PROCESS, WEEKDAY, values_by_robot
from ..estimates.told import ToldState
from ..maps.availability import seconds_left
from ..storage.parts import Clauses, StateFact
from ..storage.state_history import last_change
from ..storage.world import World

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
ABSENCES = "retired", "offline", "faulted", "manual", "busy"
NOT_GIVEN = "is not among the robots that were given"
FORBIDDEN_IN_CONTEXT = "is forbidden by cannot/3"
OVERDUE_AFTER = 300.0
"""The seconds past its `free_at/2` for which a robot is still expected at any moment."""

_ATOM = re.compile(r"'([^'\n]*)'|\b([^\W\dA-Z_]\w*)")
_ABOUT_CONTEXT = re.compile(r"\bcannot'?\(([^,]*,){2}")


def is_overdue(world: World, robot: str, due: float, now: float) -> bool:
    """Whether a robot is long past its told `free_at/2`, and no work of its has ended since."""
    if seconds_left(robot, due, now) >= -OVERDUE_AFTER:
        return False
    table, row = world.executions, world.names["robot"].find(robot)
    told = last_change(world, StateFact("free_at", (robot,), "_"))
    # A robot that merely stands idle is among the latest executions, so those are tried first.
    for rows in (slice(-500, None), slice(None)):
        own = table["robot"][rows] == row
        ends, reported, outcomes = (table[of][rows][own] for of in ("end", "told_at", "outcome"))
        has_ended = ~np.isnan(ends) | (np.abs(outcomes) == 1) | np.isnan(table["start"][rows][own])
        is_news = has_ended & (np.fmax(ends, reported) >= told) & (told > -np.inf)
        if is_news.any() or (ends >= due - OVERDUE_AFTER).any():
            return False
    return True


def words_in_rules(world: World) -> Mapping[str, str]:
    """The keys and values that `cannot/3` might read, each under its name's key.

    There are none without such a clause. With one, they are all that the clauses use.
    """
    return world.derived(_words_in_rules, Clauses)


def _words_in_rules(world: World) -> dict[str, str]:
    # The last spelling holds. A mission's own words are respelled, so they must not be the last.
    clauses = sorted(world.clauses.values(), key=lambda clause: "attempt(" not in clause.text)
    heads = (clause.text.partition(":-")[0] for clause in clauses if "cannot" in clause.text)
    if not any(map(_ABOUT_CONTEXT.search, heads)):
        return {}
    rules = " ".join(clause.text for clause in clauses if clause.name is None)
    words = [arg for clause in clauses for arg in clause.args if isinstance(arg, str)]
    words += (quoted or plain for quoted, plain in _ATOM.findall(rules))
    return {name_key(word): word for word in words}


def work_context(world: World, given: Mapping[str, object]) -> dict[str, Value]:
    """A question's context, with the keys that only `cannot/3` has a use for."""
    if not isinstance(given, Mapping) or not (words := words_in_rules(world)):
        return asked_context(world, given)
    values = {context_key(text_of(key)): context_value(value, key) for key, value in given.items()}
    others = {key: value for key, value in values.items() if key not in words}
    ruled = {key: value for key, value in values.items() if key in words and value is not None}
    return asked_context(world, others) | ruled


def own_contexts(world: World, robots: Sequence[str], time: float) -> list[dict[str, Value]]:
    """The context that each robot has without being given it, as far as rules might read it."""
    contexts: list[dict[str, Value]] = [{} for _ in robots]
    for key in own_keys_in_rules(world):
        values = own_values(world, key, time)
        for context, row in zip(contexts, map(world.names["robot"].find, robots), strict=True):
            if (value := values[-1 if row is None else row]) is not None:
                context[key] = value
    return contexts


def own_keys_in_rules(world: World) -> list[str]:
    """The keys of context that a robot has at any time, and that a rule might read."""
    keys = dict.fromkeys([HOUR, WEEKDAY, PREVIOUS_PROCESS, *state_keys(world)])
    return [key for key in keys if key in words_in_rules(world)]


def state_keys(world: World) -> list[str]:
    """The keys of context that are told state."""
    return [name for name in ToldState.of(world).names if name not in ("at", "free_at")]


def own_values(world: World, key: str, time: float) -> list[Value | None]:
    """By row of the record. State is as it was last told, whatever the time, as `at/2` is."""
    return values_by_robot(world, key, math.inf if key in state_keys(world) else time)


def context_term(context: Mapping[str, object], words: Mapping[str, str] = {}) -> list[Term]:
    """Context as a list of `Key=Value`, with whole numbers as integers and texts as in `words`."""
    terms = []
    for key, value in context.items():
        if isinstance(value, str):
            terms.append(Term("=", (key, words.get(name_key(value), value))))
        elif isinstance(value, int | float):
            terms.append(Term("=", (key, plain_number(1.0 * value))))
    return terms
