"""The sources that were learned, and what else is kept of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....grammar.terms import DECLARATIONS, names_in
from ....records.names import Declaration
from .base import Arrays, Part

TOLD = "told"
"""The name under which reports that came from no file are cited."""


@dataclass(frozen=True, eq=False)
class Source(Part):
    """A file or stream that was learned. When a file grows, a new part takes this one's place."""

    KIND = "source"

    kind: str
    """Such as `reports`, `log`, `rules`, `map` or `stream`."""
    path: str = ""
    """What makes it the same file next time: its path from the KB's folder."""
    digest: str = ""
    size: int = 0
    ending: str = ""
    """The digest of its last bytes, which quickly shows whether it has been rotated."""
    records: int = 0
    skipped: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    """How it was read."""
    conventions: Mapping[str, Any] = field(default_factory=dict)
    """The options that nobody gave, and that its first reading settled, such as the date order."""
    former_path: str = ""
    """Where it was before it was rotated. A new file there is read in the same way."""
    modified: int = 0
    """When the file had last been written, in nanoseconds since 1970."""
    seed: int = 0
    """The seed of the ids of its undated reports. A copy has the same."""
    marks: Sequence[int] = ()
    """The outcomes that it and the files before it state, as `Outcome`s."""
    resume: Sequence[Any] | None = None
    """The fields of its reader's `Resume`."""
    is_distinctive: bool = False
    """Another file would not begin with all of this one by chance."""
    is_incomplete: bool = False
    """Less was kept of it than is now, so it is read again even if it has not changed."""
    kept_since: float | None = None
    """Its reports from before this time were forgotten, and stay so when it is read again."""
    delivery: str = ""
    """For a stream, what its sender called the last rows that it delivered."""

    @property
    def key(self) -> int:
        """The `source` of the parts that came from it, which lasts as it grows."""
        return self.source or self.id


@dataclass(frozen=True, eq=False)
class Terms(Part):
    """The terms that a source declares, and the names that it declares the same or distinct."""

    KIND = "terms"

    terms: Sequence[Sequence[Any]]
    """The fields of each `grammar.terms.Term`."""

    @property
    def declarations(self) -> list[Declaration]:
        return [(kind, names_in(text)) for kind, text in self.terms if kind in DECLARATIONS]


@dataclass(frozen=True, eq=False)
class Erasures(Part):
    """Hashes of what was forgotten but could come back. They hold none of its words.

    With a source, they are the stamps of reports in a file that may grow. With none, they stand for
    pairs of executions whose hand-over or Allen relation is no longer derived.
    """

    KIND = "erasures"

    arrays: Arrays

    @property
    def hashes(self) -> Any:
        return self.arrays["hashes"]
