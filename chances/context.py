"""The context of executions, and the ways in which one of its keys becomes features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .groups import Floats, Ints

Value = str | int | float

FEWEST_ROWS = 4
"""A value that occurs less often, such as an id or free text, has no effect of its own."""
MOST_LEVELS = 1000
MOST_NUMERIC_LEVELS = 64
"""A column with more distinct numbers is a measurement, and never a category."""
KNOTS = 5, 13
"""The points of a coarse and of a fine piecewise linear curve."""


class Column(Protocol):
    """One key's value for each row: a number, a text or neither."""

    @property
    def numbers(self) -> Floats:
        """NaN where the value is no number."""

    @property
    def codes(self) -> Ints:
        """Positions among `texts`, and -1 where the value is no text."""

    @property
    def texts(self) -> Sequence[str]: ...

    def take(self, rows: Any) -> Column:
        """The values of some rows."""


class Rows(NamedTuple):
    """Robots at processes, each in some context."""

    robot: Ints
    process: Ints
    context: Mapping[str, Column]


@dataclass(frozen=True, eq=False)
class Feature:
    """One way to read a key: as a category, a straight line or a curve."""

    key: str
    shape: Literal["levels", "line", "curve"]
    points: Sequence[Value]
    """The levels, a curve's knots, or a line's lowest value, centre, spread and highest value."""
    offset: float | None = None
    """If there is one, a line or a curve is in the logarithm of the number plus this."""
    within: Feature | None = None
    """If there is one, this feature has separate coefficients at each of that one's levels."""

    @property
    def keys(self) -> list[str]:
        return [self.key, self.within.key] if self.within else [self.key]

    @property
    def size(self) -> int:
        """How many coefficients it has. The last level stands for a missing value."""
        own = {"levels": len(self.points) + 1, "curve": len(self.points), "line": 1}[self.shape]
        return own * (self.within.size if self.within else 1)

    def encode(self, context: Mapping[str, Column]) -> tuple[Ints, Floats]:
        """The coefficients that each row uses, and their weights: shape (1 or 2, rows) each."""
        index, weights = self._encode(context[self.key])
        if self.within is None:
            return index, weights
        level, is_known = self.within.encode(context)
        return index * self.within.size + level, weights * is_known

    def _encode(self, column: Column) -> tuple[Ints, Floats]:
        if self.shape == "levels":
            levels = self._levels(column)
            return np.maximum(levels, 0)[None], (levels >= 0)[None].astype(float)
        points, given = np.array(self.points, float), np.isfinite(column.numbers)
        values = np.fmin(np.fmax(_scaled(column.numbers, self.offset), points[0]), points[-1])
        if self.shape == "line":
            weights = (values - points[1]) / points[2] * given
            return np.zeros((1, *given.shape), np.intp), weights[None]
        places = np.interp(values, points, np.arange(len(points)))
        below = np.minimum(places.astype(np.intp), len(points) - 2)
        return np.array([below, below + 1]), np.array([below + 1 - places, places - below]) * given

    @cached_property
    def _positions(self) -> dict[Value, int]:
        return {level: at for at, level in enumerate(self.points)}

    def _levels(self, column: Column) -> Ints:
        """Each row's level, or -1 for a value that has none."""

        def level(code: int, number: float) -> int:
            if code < 0 and np.isnan(number):
                return len(self.points)
            return self._positions.get(folded(column.texts[code]) if code >= 0 else number, -1)

        if column.codes.size == 1:
            return np.full(column.codes.shape, level(column.codes.item(), column.numbers.item()))
        codes, of_code = np.unique(column.codes, return_inverse=True)
        numbers, of_number = np.unique(column.numbers, return_inverse=True)
        by_text = np.array([level(code, np.nan) for code in codes.tolist()], np.intp)[of_code]
        by_number = np.array([level(-1, number) for number in numbers.tolist()], np.intp)[of_number]
        return np.where(column.codes >= 0, by_text, by_number)


def features_of(key: str, column: Column) -> Iterator[Feature]:
    """The ways to read a key that are worth trying, simplest first."""
    numbers = column.numbers[np.abs(column.numbers) < 1e100]
    distinct, repeats = np.unique(numbers, return_counts=True)
    if len(distinct) > 2 and len(numbers) >= 3 * FEWEST_ROWS:
        yield from _of_numbers(key, numbers, len(distinct))

    counts = np.bincount(column.codes[column.codes >= 0])
    common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    texts = {folded(column.texts[code]) for code in common[counts[common] >= FEWEST_ROWS]}
    levels: list[Value] = [*sorted(texts)]
    if len(distinct) <= MOST_NUMERIC_LEVELS:
        levels += distinct[repeats >= FEWEST_ROWS].tolist()
    if levels:
        yield Feature(key, "levels", levels)


def folded(text: str) -> str:
    """A text without regard to letter case, or to spaces against underscores."""
    return "_".join(text.casefold().replace("_", " ").split())


def _of_numbers(key: str, numbers: Floats, distinct: int) -> Iterator[Feature]:
    """A line and curves, on a log scale if that makes the numbers less skewed."""
    low, high = np.quantile(numbers, [0.002, 0.998], method="nearest").tolist()
    if low == high:
        return
    numbers, offset = numbers.clip(low, high), None
    if low >= 0:
        offset = 0.0 if low else float(np.quantile(numbers[numbers > 0], 0.1))
    if _skewness(_scaled(numbers, offset)) > _skewness(numbers):
        offset = None
    values = _scaled(numbers, offset)
    line = values.min(), values.mean(), values.std() + 1e-300, values.max()
    yield Feature(key, "line", [*map(float, line)], offset)
    for count in KNOTS:
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count), method="nearest"))
        if 2 < len(knots) < distinct:
            yield Feature(key, "curve", knots.tolist(), offset)


def _scaled(numbers: Floats, offset: float | None) -> Floats:
    return numbers if offset is None else np.log(np.fmax(numbers + offset, 1e-300))


def _skewness(values: Floats) -> float:
    return abs(float((((values - values.mean()) / (values.std() + 1e-300)) ** 3).mean()))
