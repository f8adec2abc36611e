"""What `info` answers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...records.relations import RELATIONS, Sorts
from ...tabulation import counted, tabulated
from ..ingest.refit import is_due
from ..ingest.results import records_in_words
from ..sharing import PrivacySpent, SharedRun
from ..storage.parts import TOLD, Batch, Fit
from ..storage.world import World

_COMPONENTS_SHOWN = 4
_CONSTANTS_SHOWN = 3
_PHRASES = {
    "process": "{} doing {}",
    "handover": "{} doing {}, then {} doing {}",
    "equal": "{} doing {}, together with {} doing {}",
}
"""The built-in relations whose components are printed. The JSON has those of all."""


class SourceInfo(NamedTuple):
    name: str
    kind: str
    records: int
    skipped: int


class ComponentInfo(NamedTuple):
    """Constants that go together."""

    share: float
    constants: list[list[str]]
    """The leading ones for each argument."""


class RelationInfo(NamedTuple):
    name: str
    sorts: Sorts
    atoms: int
    reports: int
    quality: dict[str, Any]
    """What the last fit chose, and how well it ranked the atoms that it held out."""
    components: list[ComponentInfo]


class Overview(NamedTuple):
    sources: list[SourceInfo]
    sorts: dict[str, int]
    relations: list[RelationInfo]
    clauses: int
    places: int
    told_since_fit: int
    shared: SharedRun | None
    executions: int
    context: list[str]
    """The keys of the executions' context."""
    fit_is_due: bool
    privacy: PrivacySpent | None

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs()) or "The KB is empty."

    def _paragraphs(self) -> Iterator[str]:
        if self.sources:
            rows = [(s.name, records_in_words(s.kind, s.records), s.skipped) for s in self.sources]
            yield tabulated(("source", "holds", "skipped"), rows)
        if self.sorts:
            yield "Constants: " + ", ".join(f"{sort} {n:,}" for sort, n in self.sorts.items())
        if self.executions:
            context = f", with the context {', '.join(self.context)}" if self.context else ""
            yield counted(self.executions, "execution") + context
        if self.clauses or self.places:
            yield f"{counted(self.clauses, 'clause')}, {counted(self.places, 'map place')}"
        if self.shared:
            yield str(self.shared)
        if self.privacy:
            yield str(self.privacy)
        if self.told_since_fit:
            told = counted(self.told_since_fit, "report")
            yield f"{told} told since the last fit."
        if self.relations:
            yield tabulated(
                ("relation", "atoms", "reports", "rank", "held-out MRR"),
                [
                    (
                        f"{r.name}({', '.join(r.sorts)})",
                        r.atoms,
                        r.reports,
                        r.quality.get("rank"),
                        r.quality.get("mrr"),
                    )
                    for r in self.relations
                ],
            )
        for relation in self.relations:
            if relation.components and (
                relation.name in _PHRASES or relation.name not in RELATIONS
            ):
                yield "\n".join(_in_words(relation))


def overview(world: World) -> Overview:
    relations = [_relation(world, name) for name in world.signatures]
    sorts = dict.fromkeys(sort for of in world.signatures.values() for sort in of)
    covered = fit.covers if (fit := world.part(Fit)) else 0
    return Overview(
        sources(world),
        {sort: len(world.names[sort]) for sort in sorts if world.names[sort]},
        [r for r in relations if r.atoms or r.name not in RELATIONS],
        len(world.clauses),
        len(world.places),
        _told(batch for batch in world.batches if batch.order > covered),
        SharedRun.of(world),
        len(world.executions),
        world.executions.keys,
        is_due(world),
        PrivacySpent.of(world),
    )


def sources(world: World) -> list[SourceInfo]:
    """The files, and then all that was told, as one more."""
    found = [SourceInfo(s.name, s.kind, s.records, s.skipped) for s in world.sources]
    told = _told(world.batches)
    return found + [SourceInfo(TOLD, TOLD, told, 0)] * bool(told)


def _told(batches: Iterable[Batch]) -> int:
    return sum(len(set(batch.reported.lines.tolist())) for batch in batches if not batch.source)


def _relation(world: World, name: str) -> RelationInfo:
    structure, sorts = world.oracle[name], world.signatures[name]
    _, counts = structure.atoms()
    components = [
        ComponentInfo(
            component.share,
            [
                [world.names[sort][index] for index, _ in leading[:_CONSTANTS_SHOWN]]
                for sort, leading in zip(sorts, component.constants, strict=True)
            ],
        )
        for component in structure.components()[:_COMPONENTS_SHOWN]
    ]
    return RelationInfo(name, sorts, len(counts), int(counts.sum()), structure.quality, components)


def _in_words(relation: RelationInfo) -> Iterator[str]:
    yield f"What goes together in {relation.name}/{len(relation.sorts)}:"
    template = _PHRASES.get(relation.name, " with ".join(["{}"] * len(relation.sorts)))
    for share, constants in relation.components:
        yield f"  {share:4.0%}  " + template.format(*(", ".join(names) for names in constants))
