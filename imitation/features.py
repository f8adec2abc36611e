"""The features of a state as users give them, and as the columns of numbers that a model takes.

A feature of text has a column of 0 and 1 for each of its values. A missing value is NaN in all
of a feature's columns.

>>> columns, states = encoded({"gap": [0.5, None], "terrain": ["grass", "Stairs"]})
>>> columns
('gap', 'terrain == Stairs', 'terrain == grass')
>>> Features(columns).encode([[2, "stairs"]]).tolist(), Features(columns).decode(states[1])
([[2.0, 1.0, 0.0]], {'gap': None, 'terrain': 'Stairs'})
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..spellings import name_key

Floats = NDArray[np.float64]
Value = float | str | None

LAST, AGE = MEMORY = "last_behaviour", "last_behaviour_age"
"""What a policy may remember: the behaviour of the step before, and for how many steps it ran."""
YES_OR_NO = {"true": "1", "false": "0", "yes": "1", "no": "0"}
"""Words that stand for numbers, in a table and in a state."""
_EQUALS = " == "


class Features:
    """Groups the columns of a model by their feature."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = tuple(columns)
        self.positions: dict[str, list[int]] = {}
        self.texts: dict[str, list[str]] = {}
        """The values of each feature that holds text, in the order of its columns."""
        for position, column in enumerate(columns):
            name, equals, text = column.partition(_EQUALS)
            self.positions.setdefault(name, []).append(position)
            if equals:
                self.texts.setdefault(name, []).append(text)
        self.names = list(self.positions)
        self.sensed = [name for name in self.names if name not in MEMORY]
        """Those that are not the policy's memory, which comes last."""

    def encode(self, states: Any) -> Floats:
        """One state, or each of many. The memory may be left out, and a new text is missing."""
        try:
            given = np.atleast_1d(np.asarray(states))
            if given.dtype.kind not in "biuf":
                given = np.atleast_1d(np.asarray(states, object))
            if given.shape[-1] not in (len(self.names), len(self.sensed)):
                raise InputError(
                    f"the policy takes {len(self.names)} features ({', '.join(self.names)}), "
                    f"not {given.shape[-1]}"
                )
            is_plain = given.dtype != object and not self.texts
            numbers = given.astype(float, copy=False) if is_plain else self._spread(given)
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError):
            cause = f"a state has one value for each feature, unlike {states!r:.60}"
            raise InputError(cause) from None
        if np.isinf(numbers).any():
            raise InputError("a feature is infinite")
        return numbers

    def decode(self, state: Floats) -> dict[str, Value]:
        values: dict[str, Value] = {}
        for name, positions in self.positions.items():
            own = state[positions]
            value = self.texts[name][own.argmax()] if name in self.texts else float(own[0])
            values[name] = None if np.isnan(own).any() else value
        return values

    def taken_from(self, other: Features, states: Floats) -> Floats:
        """States of other features in these columns. A feature that they lack is missing."""
        taken = np.full((len(states), len(self.columns)), np.nan)
        places, theirs = places_among(self.columns, other.columns), [*other.positions.values()]
        for own, at in zip(
            self.positions.values(), places_among(self.names, other.names), strict=True
        ):
            if at >= 0:  # A text that they lack is 0, unless the whole feature is missing.
                absent = 0 * states[:, theirs[at][:1]]
                taken[:, own] = np.where(places[own] < 0, absent, states[:, places[own]])
        return taken

    def union(self, other: Features) -> Features:
        """These columns, and then the others that are new."""
        known = set(map(_key, self.columns))
        spellings = {_key(name): name for name in self.names}
        new = (column.partition(_EQUALS) for column in other.columns if _key(column) not in known)
        renamed = (spellings.get(_key(name), name) + equals + text for name, equals, text in new)
        return Features([*self.columns, *renamed])

    def without(self, names: Iterable[str]) -> Features:
        dropped = {position for name in names for position in self.positions.get(name, ())}
        return Features([c for position, c in enumerate(self.columns) if position not in dropped])

    @property
    def signature(self) -> tuple[tuple[str, bool], ...]:
        """Each sensed feature and whether it holds text, whatever the order and the values."""
        return tuple(sorted((_key(name), name in self.texts) for name in self.sensed))

    def _spread(self, given: NDArray[Any]) -> Floats:
        numbers = np.full((*given.shape[:-1], len(self.columns)), np.nan)
        for position, name in enumerate(self.names[: given.shape[-1]]):
            values = given[..., position].ravel()
            own = _flags(values, self.texts[name]) if name in self.texts else _numbers(values, name)
            numbers[..., self.positions[name]] = own.reshape(*given.shape[:-1], -1)
        return numbers


def encoded(
    features: Mapping[str, Sequence[Value] | NDArray[Any]],
) -> tuple[tuple[str, ...], Floats]:
    """The names of the columns and their numbers, from each feature's values."""
    columns, numbers = [], []
    for name, values in features.items():
        is_numbers = isinstance(values, np.ndarray) and values.dtype.kind == "f"
        distinct = {} if is_numbers else dict.fromkeys(values)
        spellings = {_key(text): text for text in reversed(distinct) if isinstance(text, str)}
        texts = sorted(spellings.values())
        columns += [name + _EQUALS + text for text in texts] or [name]
        numbers.append(_flags(values, texts) if texts else np.array(values, float)[:, None])
    return tuple(columns), np.hstack(numbers)


def places_among(names: Iterable[str], known: Sequence[str]) -> NDArray[np.int32]:
    """The position of each name among those known, in that spelling or else any; -1 if absent."""
    places = {spelled(name): at for spelled in (_key, str) for at, name in enumerate(known)}
    return np.array([places.get(name, places.get(_key(name), -1)) for name in names], np.int32)


def _numbers(values: NDArray[Any], name: str) -> Floats:
    with suppress(TypeError, ValueError):
        return values.astype(float)
    numbers = np.full(len(values), np.nan)
    for row, value in enumerate(values):
        try:
            numbers[row] = YES_OR_NO.get(_key(value), value)
        except (TypeError, ValueError):
            raise InputError(f"{name} takes a number, not {value!r:.60}") from None
    return numbers


def _flags(values: Iterable[object], texts: Sequence[str]) -> Floats:
    """A row for each value, with a 1 in the column of its text."""
    places, values = {_key(text): place for place, text in enumerate(texts)}, list(values)
    found = {value: places.get(_key(value), -1) for value in set(values) if not is_missing(value)}
    rows = np.vstack([np.eye(len(texts)), np.full(len(texts), np.nan)])
    return np.asarray(rows[np.array([found.get(value, -1) for value in values], np.intp)])


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _key(text: object) -> str:
    return name_key(str(text))
