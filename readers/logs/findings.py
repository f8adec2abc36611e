"""What reading a log or a table gives: its evidence, and an account of every row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, NothingToLearnError
from ...records.evidence import Evidence, SkippedRow
from ...records.executions import Executions
from ...records.names import Names, key_function
from ...spellings import name_key
from ..tables.table import Column, Flags, Indices
from .resuming import Resume

if TYPE_CHECKING:
    from ..tables.cells import Cells

_MISSING = ("", "-", "--", "?", "n/a", "#n/a", "<na>", "null", "nan", "undefined")
_NOBODY = ("none", "nil", "nobody", "unassigned", "unknown")


class Log(NamedTuple):
    """What a log or a table of facts says."""

    content: Executions | Evidence
    rows: int
    """How many rows or events the source has."""
    records: int
    """How many executions or facts they came to."""
    skipped: list[SkippedRow]
    notes: list[str]
    resume: Resume | None = None
    """None if it must always be read whole."""
    account: Mapping[str, str] = {}
    """How it was read: its format, the column in each role, and what each outcome word meant."""
    conventions: Mapping[str, Any] = {}
    """The `LogOptions` that its rows have settled, by which to read the next file of its feed."""
    closing_lines: Indices | None = None
    """For each execution, the line that says how it ended, or else its first."""


class Findings:
    """Which rows of a source are still in use, and what to tell the user about the others."""

    def __init__(
        self,
        source: str,
        lines: Sequence[int],
        strict: bool,
        skipped: Iterable[SkippedRow] = (),
        notes: Iterable[str] = (),
    ) -> None:
        self.source, self.strict = source, strict
        self.lines = np.asarray(lines, np.intp)
        self.kept = np.ones(len(lines), bool)
        self.skipped, self.notes = list(skipped), list(notes)
        self.account: dict[str, str] = {}
        self.closing_lines: Indices | None = None
        self.conventions: dict[str, Any] = {}

    def drop(self, rows: Flags) -> int:
        """Stop using rows that have nothing wrong with them. Returns how many were in use."""
        count = np.count_nonzero(rows & self.kept)
        self.kept &= ~rows
        return int(count)

    def skip(self, rows: Flags, cause: str) -> None:
        lines = self.lines[rows & self.kept].tolist()
        self.skipped += [SkippedRow(line, cause) for line in lines]
        self.drop(rows)

    def skip_cells(self, column: Column, faults: Iterable[tuple[int, str]]) -> None:
        for row, cause in faults:
            if self.kept[row]:
                self.kept[row] = False
                self.skipped.append(SkippedRow(column.lines[row], column.error(row, cause).cause))

    def check(self, records: int) -> None:
        """Refuse a source that gave no records, or that has skipped rows if reading is strict."""
        self.skipped.sort()
        refusal = InputError if records else NothingToLearnError
        if self.skipped and (self.strict or not records):
            line, cause = self.skipped[0]
            ending = "" if records else ", and no other row can be learned from either"
            raise refusal(cause + ending, self.source, line)
        if not records:
            raise refusal("; ".join(["has no rows to learn from", *self.notes]), self.source)


def is_missing(cells: Cells) -> Flags:
    """Which cells say that there is no value. NA may be a name, and none an answer."""
    return cells.among(_MISSING, any_case=True) & ~cells.among(["Nan"])


def slips(names: Iterable[str]) -> Iterator[str]:
    """Each pair of names that differ only by a last full stop or in the width of their letters."""
    plain: dict[str, str] = {}
    for name in names:
        other = plain.setdefault(name_key(normalize("NFKC", name)).rstrip("."), name)
        if name_key(other) != name_key(name):
            yield f"{other!r} and {name!r} look like one name; spell them alike"


class Named(NamedTuple):
    """The robot or the process of each row. The KB merges spellings, and can part them again."""

    spellings: list[str]
    spelled: NDArray[np.int32]
    """Each row's position among the spellings."""
    constants: NDArray[np.int32]
    """A number for each row that all the spellings of a name share. Nobody is -1."""

    @classmethod
    def of(cls, column: Column, sort: str) -> Named:
        cells = column.cells.dictionary
        is_nobody = is_missing(cells) | cells.among(_NOBODY, any_case=True)
        spellings, spelled = column.cells.distinct
        numbers = list(map(Names(key_function(sort)).add, spellings))
        return cls(spellings, spelled, np.where(is_nobody, -1, numbers).astype(np.int32)[spelled])
