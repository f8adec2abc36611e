"""One column of a table, and where its cells came from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError

if TYPE_CHECKING:
    from .cells import Cells

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

BLANKS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null"})
"""What stands for no value where a number or a time belongs."""

_NUMBER = re.compile(
    r"[-+\u2212]?(?!\d\d?\.\d\d?\.\d+$|\d{4}\.\d+\.)[\d.,' \xa0\u202f]+([eE][-+]?\d+)?"
)


class Column(NamedTuple):
    """The cells under one heading, and the line of each."""

    heading: str
    texts: Sequence[str]
    lines: Sequence[int]
    source: str

    @property
    def cells(self) -> Cells:
        """The texts in Arrow, as those of a file already are."""
        from .cells import Cells

        return Cells.of(self.texts)

    @property
    def filled(self) -> Flags:
        """Which cells are none of the `BLANKS`."""
        cells = self.cells
        filled = cells.sizes > max(map(len, BLANKS))
        if not filled.all():
            filled[~filled] = ~cells.flagged(~filled).among(BLANKS, any_case=True)
        return filled

    def sample(self, count: int = 40) -> list[str]:
        """Some of the first cells that are not blank."""
        texts = [text for text in self.texts[:count] if text.lower() not in BLANKS]
        if 2 * len(texts) >= count or len(self.texts) <= count:
            return texts
        return self.cells.take(np.flatnonzero(self.filled)[:count])[:]

    def is_usual(self, flags: Flags) -> bool:
        """Whether half the filled cells are flagged. A few odd rows must not stop the rest."""
        return bool(flags.any() and 2 * flags.sum() >= self.filled.sum())

    def error(self, row: int, cause: str) -> InputError:
        """An error that shows one cell and goes on with `cause`, such as "is not a number"."""
        return InputError(
            f"{self.heading} {self.texts[row][:60]!r} {cause}", self.source, int(self.lines[row])
        )


def is_number(text: str) -> bool:
    """Whether a cell looks like a number, by any convention."""
    return bool(_NUMBER.fullmatch(text))
