"""What `learn`, `tell` and `forget` say that they did."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ...records.evidence import SkippedRow
from ...tabulation import counted

Status = Literal["new", "grew", "replaced", "unchanged"]

SKIPS_SHOWN = 10
SOURCES_SHOWN = 3

_RECORD_NOUNS = {
    "reports": "statement",
    "log": "execution",
    "stream": "execution",
    "table": "fact",
    "rules": "clause",
    "map": "edge",
    "told": "report",
    "trajectories": "segment",
    "policy": "demonstration",
    "shared": "model",
}


class LearnedSource(NamedTuple):
    source: str
    kind: str
    status: Status
    records: int
    """How many statements, executions, facts, clauses or edges are new."""
    skipped: list[SkippedRow]
    notes: list[str]
    read_as: Mapping[str, str] = {}
    """In a dry run: its format, the column in each role, each outcome word and its first rows."""
    known: Mapping[str, int] = {}
    """How many of its executions the KB had already, by the source that had them first."""

    def __str__(self) -> str:
        amount = records_in_words(self.kind, self.records)
        summary = {
            "new": amount,
            "grew": f"grew by {amount}",
            "replaced": f"replaced, now {amount}",
            "unchanged": "already learned",
        }[self.status]
        skipped = f", {len(self.skipped):,} skipped" if self.skipped else ""
        return f"{self.source}: {summary}{skipped}"

    def remarks(self) -> Iterator[str]:
        for line, cause in self.skipped[:SKIPS_SHOWN]:
            yield f"{self.source}:{line}: skipped: {cause}"
        if (more := len(self.skipped) - SKIPS_SHOWN) > 0:
            yield f"{self.source}: {more:,} more skipped; --json lists them all"
        if self.known:
            names = sorted(self.known, key=lambda name: -self.known[name])
            places = ", ".join(
                f"{self.known[name]:,} from {name}" for name in names[:SOURCES_SHOWN]
            )
            others = sum(self.known[name] for name in names[SOURCES_SHOWN:])
            yield f"{self.source}: already known: {places}" + f", {others:,} more" * bool(others)
        for note in self.notes:
            yield f"{self.source}: {note}"


class Learned(NamedTuple):
    sources: list[LearnedSource]
    refitted: bool
    robots: int
    processes: int
    notes: list[str]
    dry_run: bool = False

    def __str__(self) -> str:
        return "\n".join([*self.summary(), *self.remarks()])

    def summary(self) -> Iterator[str]:
        for source in self.sources:
            yield str(source)
            width = max(map(len, source.read_as), default=0)
            yield from (f"  {what:<{width}}  {how}" for what, how in source.read_as.items())
        if self.dry_run:
            yield "This was a dry run: nothing was learned."
        if self.refitted:
            team = f"{counted(self.robots, 'robot')}, {counted(self.processes, 'process')}"
            yield f"Refitted the oracle: {team}."

    def remarks(self) -> Iterator[str]:
        """What was skipped or assumed, and what looks like a mistake."""
        for source in self.sources:
            yield from source.remarks()
        yield from self.notes


class Told(NamedTuple):
    facts: list[str]
    """What was added, in Prolog."""
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join(self.facts)


class Forgotten(NamedTuple):
    what: str
    count: int  # type: ignore[assignment]
    """How many reports, records or clauses went."""
    refitted: bool

    def __str__(self) -> str:
        return f"Forgot {self.what}." + " Refitted the oracle." * self.refitted


def records_in_words(kind: str, number: int) -> str:
    return counted(number, _RECORD_NOUNS.get(kind, "record"))
