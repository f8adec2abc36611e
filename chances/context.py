"""The context of executions, and the ways in which one of its keys becomes features."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ..spellings import name_key
from .groups import Floats, Ints

Value = str | int | float

CLOCKS = TIME, ONSET = "(time)", "(onset)"
"""Keys that no log can have, whose value is the execution's time. The effect of the first is a
trend. The second is only a condition of rules, for a trouble that began or ended."""
FEWEST_ROWS = 4
"""A value that occurs less often, such as an id or free text, has no effect of its own."""
MOST_LEVELS = 1000
MOST_NUMERIC_LEVELS = 64
"""A column with more distinct numbers is a measurement, and never a category."""
KNOTS = 5, 13
"""The points of a coarse and of a fine piecewise linear curve."""
_FEW = 64


class KeyValues(Protocol):
    """One key's value for each row: a number, a text or neither."""

    @property
    def numbers(self) -> Floats:
        """NaN where the value is no number."""

    @property
    def codes(self) -> Ints:
        """Positions among `texts`, and -1 where the value is no text."""

    @property
    def texts(self) -> Sequence[str]: ...


class Numbers(NamedTuple):
    """A column of numbers alone."""

    numbers: Floats
    texts: Sequence[str] = ()

    @property
    def codes(self) -> Ints:
        return np.broadcast_to(-1, self.numbers.shape)


class Rows(NamedTuple):
    """Robots at processes, each in some context."""

    robot: Ints
    process: Ints
    context: Mapping[str, KeyValues]


@dataclass(frozen=True, eq=False)
class Encoding:
    """One way to read a key: as a category, a line, a curve, or steps for a threshold."""

    key: str
    shape: Literal["levels", "line", "curve", "steps"]
    points: Sequence[Value]
    """The levels, a curve's knots, the bounds between steps, or a line's lowest value, centre,
    spread and highest value."""
    offset: float | None = None
    """If there is one, a line or a curve is in the logarithm of the number plus this."""
    within: Encoding | None = None
    """If there is one, these levels have a coefficient at each of its levels."""

    @property
    def keys(self) -> list[str]:
        return [self.key, self.within.key] if self.within else [self.key]

    @property
    def size(self) -> int:
        """How many coefficients it has. The last level stands for a missing value."""
        own = 1 if self.shape == "line" else len(self.points) + (self.shape != "curve")
        return own * (self.within.size if self.within else 1)

    def encode(self, rows: Rows) -> tuple[Ints, Floats]:
        """The coefficients that each row uses, and their weights: shape (1 or 2, *rows) each."""
        column = rows.context[self.key]
        if self.shape == "levels":
            levels = self.places(column)
            if self.within:
                others = self.within.places(rows.context[self.within.key])
                levels = np.where(others < 0, -1, levels * self.within.size + others)
            return np.maximum(levels, 0)[None], (levels >= 0)[None].astype(float)
        points, given = self._numbers, np.isfinite(column.numbers)
        values = np.fmin(np.fmax(_scaled(column.numbers, self.offset), points[0]), points[-1])
        if self.shape == "line":
            weights = (values - points[1]) / points[2] * given
            return np.zeros((1, *given.shape), np.intp), weights[None]
        places = np.interp(values, points, np.arange(len(points)))
        below = np.minimum(places.astype(np.intp), len(points) - 2)
        return np.array([below, below + 1]), np.array([below + 1 - places, places - below]) * given

    def places(self, column: KeyValues) -> Ints:
        """Each row's level or step, or -1 for a value that has none."""
        numbers, codes = column.numbers, column.codes
        if self.shape == "steps":
            return np.where(np.isnan(numbers), -1, self._numbers.searchsorted(numbers))

        def level(code: int, number: float) -> int:
            if code < 0 and number != number:
                return len(self.points)
            return self._positions.get(name_key(column.texts[code]) if code >= 0 else number, -1)

        if codes.size <= _FEW:
            levels = map(level, codes.ravel().tolist(), numbers.ravel().tolist())
            return np.fromiter(levels, np.intp).reshape(codes.shape)
        codes, of_code = np.unique(codes, return_inverse=True)
        numbers, of_number = np.unique(numbers, return_inverse=True)
        by_text = np.array([level(code, np.nan) for code in codes.tolist()], np.intp)[of_code]
        by_number = np.array([level(-1, number) for number in numbers.tolist()], np.intp)[of_number]
        return np.where(column.codes >= 0, by_text, by_number)

    @cached_property
    def _numbers(self) -> Floats:
        return np.array(self.points, float)

    @cached_property
    def _positions(self) -> dict[Value, int]:
        return {level: at for at, level in enumerate(self.points)}


Input = Encoding | Literal["robot", "process"]


def features_of(key: str, column: KeyValues) -> Iterator[Encoding]:
    """The ways to read a key that are worth trying, simplest first."""
    if key == ONSET:
        return
    numbers = column.numbers[np.abs(column.numbers) < 1e100]
    distinct, repeats = np.unique(numbers, return_counts=True)
    if len(distinct) > 2 and len(numbers) >= 3 * FEWEST_ROWS:
        yield from _of_numbers(key, numbers, len(distinct))
    if key != TIME:
        is_level = (repeats >= FEWEST_ROWS) & (len(distinct) <= MOST_NUMERIC_LEVELS)
        if levels := [*_common_texts(column), *distinct[is_level].tolist()]:
            yield Encoding(key, "levels", levels)


def inputs_of(rows: Rows, steps: int) -> list[Input]:
    """What rules and trees can split: texts as levels, and numbers in at most so many steps."""
    inputs: list[Input] = ["robot", "process"]
    for key, column in rows.context.items():
        if texts := _common_texts(column):
            inputs.append(Encoding(key, "levels", texts))
        numbers = column.numbers[np.abs(column.numbers) < 1e100]
        if len(distinct := np.unique(numbers)) > 1:
            lows = np.quantile(numbers, np.arange(steps) / steps, method="lower")
            lows = np.unique(lows[lows < distinct[-1]])
            bounds = (lows + distinct[distinct.searchsorted(lows) + 1]) / 2
            inputs.append(Encoding(key, "steps", bounds.tolist()))
    return inputs


def is_ordered(of: Input) -> bool:
    return isinstance(of, Encoding) and of.shape == "steps"


def places_of(of: Input, rows: Rows) -> Ints:
    """Each row's `robot`, its `process`, or its level or step of a key."""
    return getattr(rows, of) if isinstance(of, str) else of.places(rows.context[of.key])


def _common_texts(column: KeyValues) -> list[str]:
    """Its spellings count together, so `Ramp` and `ramp` are one text."""
    counts, totals = np.bincount(column.codes[column.codes >= 0]), Counter[str]()
    for code in np.argsort(-counts, kind="stable")[:MOST_LEVELS].tolist():
        totals[name_key(column.texts[code])] += counts[code]
    return sorted(text for text, count in totals.items() if count >= FEWEST_ROWS)


def _of_numbers(key: str, numbers: Floats, distinct: int) -> Iterator[Encoding]:
    """A line and curves, on a log scale if that makes the numbers less skewed."""
    low, high = np.quantile(numbers, [0.002, 0.998], method="nearest").tolist()
    if low == high:
        return
    numbers, offset = numbers.clip(low, high), None
    if low >= 0 and key != TIME:
        offset = 0.0 if low else float(np.quantile(numbers[numbers > 0], 0.1))
    if _skewness(_scaled(numbers, offset)) > _skewness(numbers):
        offset = None
    values = _scaled(numbers, offset)
    line = values.min(), values.mean(), values.std() + 1e-300, values.max()
    yield Encoding(key, "line", [*map(float, line)], offset)
    for count in KNOTS if key != TIME else ():
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count), method="nearest"))
        if 2 < len(knots) < distinct:
            yield Encoding(key, "curve", knots.tolist(), offset)


def _scaled(numbers: Floats, offset: float | None) -> Floats:
    return numbers if offset is None else np.log(np.fmax(numbers + offset, 1e-300))


def _skewness(values: Floats) -> float:
    return abs(float((((values - values.mean()) / (values.std() + 1e-300)) ** 3).mean()))
