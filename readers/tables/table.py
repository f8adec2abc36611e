"""A table as columns of text, whatever it was read from, and how readers find theirs by heading.

>>> table = Table("jobs.csv", ["Agent", "Cost"], [["ugv1"], ["2"]], lines=[2])
>>> list(table.picked({"robot": ["robot", "agent"]}, others=True).rows())
[(2, {'robot': 'ugv1', 'Cost': '2'})]
"""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TextIO
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...records.evidence import SkippedRow
from ...records.executions import context_key
from ...spellings import name_key

if TYPE_CHECKING:
    from .cells import Cells

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Wanted = Mapping[str, Sequence[str]]
"""For each column that a reader wants, the headings that it may have, the likeliest first."""

BLANKS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null"})
"""What stands for no value where a number or a time belongs."""
FORMULA = r"'*\s*[-+=@]"
"""How a cell begins that a spreadsheet could take for a formula. An export puts a ' before it."""
MAX_TITLE = 100
"""Lines in which the header is looked for."""

CUT_SHORT = "is cut short, as if it was still being written"
OPEN_QUOTE = "has a quote that is left open or out of place"
NOT_TEXT = "holds NULs, or bytes that are no text in the file's encoding; see --encoding"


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
            filled[~filled] = ~cells.take(~filled).among(BLANKS, any_case=True)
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
        shown = f"{self.heading} {self.texts[row][:60]!r}"
        return InputError(f"{shown} {cause}", self.source, int(self.lines[row]))


class Table(NamedTuple):
    """Headings, and a column of stripped text under each. Empty rows are gone."""

    source: str
    header: list[str]
    texts: Sequence[Sequence[str]]
    lines: Sequence[int]
    """The line of each row; where there are no lines, its number from 1."""
    header_line: int | None = None
    skipped: Sequence[SkippedRow] = ()
    """The rows that could not be split into cells."""
    cut_short: bool = False
    """The last row lacks both cells and its line's end, as if it was still being written."""
    notes: Sequence[str] = ()
    columns: dict[str, Column] = {}  # noqa: RUF012
    """Those that have been `picked`."""

    def picked(self, wanted: Wanted, *, others: bool = False) -> Table:
        """The table with the wanted `columns` and, with `others`, the rest under their headings."""
        keys, found = list(map(heading_key, self.header)), {}
        for key, headings in wanted.items():
            if heading := next((each for each in headings if heading_key(each) in keys), None):
                alike = [at for at, own in enumerate(keys) if own == heading_key(heading)]
                found[key], *rivals = [at for at in alike if self.header[at] == heading] or alike
                if rivals:
                    cause = f"two columns are called {heading!r}; rename one"
                    raise InputError(cause, self.source, self.header_line)
        taken = set(found.values())
        for at, heading in enumerate(self.header if others else ()):
            if heading and at not in taken:
                is_free = heading not in found and heading not in wanted
                found[heading if is_free else f"{heading} ({at + 1})"] = at
        columns = {
            key: Column(self.header[at], self.texts[at], self.lines, self.source)
            for key, at in found.items()
        }
        return self._replace(columns=columns)

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line and picked cells."""
        cells = zip(*(column.texts for column in self.columns.values()), strict=True)
        named = (dict(zip(self.columns, row, strict=True)) for row in cells)
        return zip(self.lines, named, strict=False)

    def checked(self, wanted: Wanted, required: Collection[str], *, others: bool) -> Table:
        """As `picked`, but a bad row or the lack of a required column is an error."""
        for line, cause in self.skipped:
            raise InputError(cause, self.source, line)
        (table := self.picked(wanted, others=others)).require(wanted, *required)
        return table

    def require(self, wanted: Wanted, *keys: str) -> None:
        """Refuse the table unless these columns were found."""
        for key in keys:
            if key not in self.columns:
                expected = " or ".join(map(repr, wanted[key][:3]))
                cause = f"no {key} column: expected {expected}, found {listed(self.header)}"
                raise InputError(cause, self.source)


@lru_cache(maxsize=4096)
def heading_key(heading: str) -> str:
    """A heading's `context_key` without its gaps, so that `robotId` is `Robot ID`."""
    return context_key(normalize("NFKC", heading).casefold()).replace("_", "") or heading


def heading_keys(wanted: Wanted, *only: str) -> set[str]:
    return {heading_key(heading) for key in only or wanted for heading in wanted.get(key, ())}


def likely_rows(start: str) -> list[list[str]]:
    """The first lines of a text, split at any of the usual separators, to look for headings in."""
    return [re.split(r"[,;\t|]", line) for line in start.split("\n", MAX_TITLE)[:MAX_TITLE]]


def heading_words(heading: str) -> list[str]:
    """The words of a heading such as `startedAt (UTC)`, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())


def listed(headings: Sequence[str]) -> str:
    """Headings, for a message."""
    shown = [repr(heading[:40]) for heading in headings if heading]
    return ", ".join(shown[:30] + ["…"] * (len(shown) > 30)) or "no columns"


def slips(names: Iterable[str]) -> Iterator[str]:
    """Each pair of names that differ only by a last full stop or in the width of their letters."""
    plain: dict[str, str] = {}
    for name in names:
        other = plain.setdefault(name_key(normalize("NFKC", name)).rstrip("."), name)
        if name_key(other) != name_key(name):
            yield f"{other!r} and {name!r} look like one name; spell them alike"


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which a spreadsheet takes no text for a formula: such text gets a leading '."""
    inert_rows = (map(_inert, row) for row in chain([header], rows))
    csv.writer(stream, lineterminator="\n").writerows(inert_rows)


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"\r\n?", "\n", cell)  # The writer would leave a bare \r unquoted.
    return f"'{text}" if re.match(FORMULA, text) else text
