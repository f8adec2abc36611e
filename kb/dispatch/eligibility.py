"""What stands between a robot and some work, by `prolog/library/eligibility.pl`."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

from ...prolog.terms import Term
from ...records.executions import Value, context_key, plain_number
from ...records.values import context_value, text_of
from ...spellings import name_key
from ..estimates.asking import asked_context
from ..estimates.context import HOUR, PREVIOUS_PROCESS, WEEKDAY, values_by_robot
from ..estimates.told import ToldState
from ..storage.parts import Clauses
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

_ATOM = re.compile(r"'([^'\n]*)'|\b([^\W\dA-Z_]\w*)")


def words_in_rules(world: World) -> Mapping[str, str]:
    """The keys and values that `cannot/3` might read, each under its name's key.

    There are none without such a clause. With one, they are all that the clauses use.
    """
    return world.derived(_words_in_rules, Clauses)


def _words_in_rules(world: World) -> dict[str, str]:
    clauses = world.clauses.values()
    if not any(_is_about_context(clause.text) for clause in clauses if "cannot" in clause.text):
        return {}
    rules = " ".join(clause.text for clause in clauses if clause.name is None)
    words = [arg for clause in clauses for arg in clause.args if isinstance(arg, str)]
    words += (quoted or plain for quoted, plain in _ATOM.findall(rules))
    return {name_key(word): word for word in dict.fromkeys(words)}


def _is_about_context(clause: str) -> bool:
    return re.search(r"\bcannot'?\(([^,]*,){2}", clause.partition(":-")[0]) is not None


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
    keys = [key for key in own_keys(world) if key in words_in_rules(world)]
    columns = {key: own_values(world, key, time) for key in keys}
    rows = (world.names["robot"].find(robot) for robot in robots)
    return [
        {
            key: value
            for key in keys
            if (value := columns[key][-1 if row is None else row]) is not None
        }
        for row in rows
    ]


def own_keys(world: World) -> Sequence[str]:
    """The keys of context that a robot has at any time."""
    return list(dict.fromkeys([HOUR, WEEKDAY, PREVIOUS_PROCESS, *state_keys(world)]))


def state_keys(world: World) -> list[str]:
    """The keys of context that are told state."""
    return [name for name in ToldState.of(world).names if name not in ("at", "free_at")]


def own_values(world: World, key: str, time: float) -> list[Value | None]:
    """By row of the record. State is as it was last told, whatever the time, as `at/2` is."""
    return values_by_robot(world, key, math.inf if key in state_keys(world) else time)


def context_term(context: Mapping[str, object], words: Mapping[str, str] = {}) -> list[Term]:
    """Context as a list of `Key=Value`, with whole numbers as integers and texts as in `words`."""

    def spelled(value: Value) -> object:
        return (
            words.get(name_key(value), value)
            if isinstance(value, str)
            else plain_number(1.0 * value)
        )

    given = ((key, value) for key, value in context.items() if isinstance(value, str | int | float))
    return [Term("=", (key, spelled(value))) for key, value in given]
