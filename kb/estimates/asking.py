"""The context of a question, as users give it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence

from ...errors import CrewlogWarning, InputError
from ...records.executions import CASE, Value, context_key
from ...records.names import Names
from ...records.values import context_value, text_of
from ...spellings import name_key
from ..storage.world import World
from .context import HOUR, PREVIOUS_PROCESS, WEEKDAY, afterwards_keys, context_column, context_keys

_MOST_VALUES = 10_000
"""A key with more texts holds ids or free text, among which a new one is no slip."""


def asked_context(world: World, given: Mapping[str, object]) -> dict[str, Value]:
    """Keys and values as a log would have given them, with a warning of those that no log has.

    Raises:
        InputError: The context is no mapping, or an hour is out of range.
    """
    if not isinstance(given, Mapping):
        raise InputError(f"context is a dict of keys and values, not {given!r}")
    context: dict[str, Value] = {}
    for heading, asked in given.items():
        value = context_value(asked, key := context_key(text_of(heading)))
        if value is None:
            continue
        if heading == "given" and isinstance(asked, Mapping):
            raise InputError(f"give the context as keywords here, as in **{dict(asked)!r}")
        # A job or a place that is yet to be tried is no slip.
        if key == CASE:
            context[key] = value
        elif key in ("place", "dropoff") and str(value) in world.places:
            is_logged = isinstance(value, str) and key in world.executions.keys
            context[key] = (is_logged and _as_logged(str(value), _texts(world, key))) or value
        elif key not in (keys := context_keys(world)):
            _warn(f"{key} is not used", "key of the context", key, keys)
        elif key in afterwards_keys(world):
            message = f"{key} is not used: afterwards/1 says that it is known only afterwards"
            warnings.warn(message, CrewlogWarning, stacklevel=1)
        elif isinstance(value, str):
            if (text := _as_logged(value, texts := _texts(world, key))) is not None:
                context[key] = text
            elif texts:
                _warn(f"{key} is averaged over", key, value, list(texts))
            else:
                message = f"{key} is averaged over: it is a number, and {value!r} is not"
                warnings.warn(message, CrewlogWarning, stacklevel=1)
        elif key == HOUR and key not in world.executions.keys:
            if not 0 <= value < 24:
                raise InputError(f"an hour is from 0 to 23, and {value:g} is not")
            context[key] = value // 1
        else:
            context[key] = value
    return context


def _texts(world: World, key: str) -> Sequence[str]:
    is_told = key not in (*world.executions.keys, HOUR, WEEKDAY, PREVIOUS_PROCESS)
    return context_column(world, key, slice(None if is_told else 0)).texts


def _as_logged(text: str, texts: Sequence[str]) -> str | None:
    """A text in the spelling of those that are known, or None if it is new."""
    if len(texts) >= _MOST_VALUES or text in texts:
        return text
    key = name_key(text)
    return next((known for known in texts if name_key(known) == key), None)


def _warn(consequence: str, what: str, name: str, known: list[str]) -> None:
    try:
        Names(str, known).known(what, name)
    except InputError as error:
        warnings.warn(f"{consequence}: {error}", CrewlogWarning, stacklevel=1)
