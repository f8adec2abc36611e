"""What a KB knows at one moment: its parts, as names, executions, clauses and an oracle."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar, cast
from zoneinfo import ZoneInfo

import numpy as np

from ...mdrs.oracle import Oracle
from ...mdrs.signature import Signature
from ...mdrs.tensors.counts import COUNT
from ...planning.maps.layout import kept_apart
from ...records.names import Constants, Names, key_function
from ...records.relations import RELATIONS, Sorts
from ...records.times import zone_named
from ...spellings import name_key
from .counting import Counting
from .ledger import Ledger
from .parts import (
    TOLD,
    Batch,
    Clause,
    Clauses,
    CompactionMark,
    CustomTensor,
    Erasures,
    Fit,
    FitSettings,
    Map,
    Mission,
    Part,
    Sharing,
    Source,
    StoredPolicy,
    Terms,
    TimeZone,
)

T = TypeVar("T")
P = TypeVar("P", bound=Part)


class World:
    """A KB's parts in memory, and what follows from them.

    Adding reports or clauses updates a world in place. A refit, or forgetting a report, makes a new
    one. Within one world, the names of a sort and the rows of the executions only grow.
    """

    def __init__(self, parts: Iterable[Part]) -> None:
        self._parts: dict[type[Part], dict[int, Part]] = defaultdict(dict)
        self._derived: dict[Callable[[World], Any], tuple[list[int], Any]] = {}
        for part in parts:
            self._parts[type(part)][part.id] = part
        self._sources = {source.key: source for source in self.parts(Source)}
        self.revisions: Counter[type[Part]] = Counter()
        """How often the parts of each kind have changed."""

        self._fit = fit = self.part(Fit) or Fit(FitSettings(), {}, None, {})
        self.settings = fit.settings
        declarations = [one for part in self.parts(Terms) for one in part.declarations]
        self.names = Constants.of(fit.names, declarations)
        self.signatures: dict[str, Sorts] = dict(RELATIONS)
        """The relations that have a tensor, built in or declared."""

        unrelated = [part.hashes for part in self.parts(Erasures) if not part.source]
        hashes = np.concatenate([np.zeros(0, np.uint64), *unrelated])
        self.ledger = Ledger(self.signatures, self.names, self.source_name, hashes)
        self.executions = self.ledger.executions
        self.last_order = self.last_told_line = self._stated = 0
        batches = self.batches
        self._take_in([batch for batch in batches if batch.order <= fit.covers])
        self.executions.fitted, self.fitted_reports = self.executions.cursor, self._reports
        self._take_in([batch for batch in batches if batch.order > fit.covers])
        self.last_order = max(
            self.last_order, fit.covers, *(mark.order for mark in self.parts(CompactionMark))
        )

    def parts(self, kind: type[P]) -> list[P]:
        """The parts of one kind, oldest first."""
        return cast("list[P]", list(self._parts[kind].values()))

    def part(self, kind: type[P], name: str = "") -> P | None:
        """The latest part of a kind with that name."""
        named = (part for part in reversed(self._parts[kind].values()) if part.name == name)
        return cast("P | None", next(named, None))

    def part_with_id(self, kind: type[P], part_id: int) -> P:
        return cast("P", self._parts[kind][part_id])

    @property
    def is_empty(self) -> bool:
        return not any(parts for kind, parts in self._parts.items() if kind is not TimeZone)

    @property
    def zone(self) -> ZoneInfo:
        """The zone in which times that name none are read, and all are shown."""
        part = self.part(TimeZone)
        return zone_named(part.key if part else "UTC")

    @property
    def sources(self) -> list[Source]:
        """In the order in which they were first learned."""
        return [self._sources[key] for key in sorted(self._sources)]

    def source_name(self, key: int | None) -> str:
        """What to call the `source` of a part."""
        return TOLD if key is None else self._sources[key].name

    @property
    def batches(self) -> list[Batch]:
        """In their order of arrival."""
        return sorted(self.parts(Batch), key=attrgetter("order"))

    def batches_of(self, source: Source) -> list[Batch]:
        own = (batch for batch in self.parts(Batch) if batch.source == source.key)
        return sorted(own, key=attrgetter("order"))

    @property
    def unfitted_reports(self) -> int:
        """How many executions, corrections and stated atoms the last fit did not see."""
        return self._reports - self.fitted_reports

    @property
    def _reports(self) -> int:
        return len(self.executions) + self.executions.corrections + self._stated

    @property
    def oracle(self) -> Oracle:
        """The last fit, with the counts of all that was reported since."""
        return self._counting.catch_up()

    def retracted(self, relation: str) -> list[int]:
        """The entries of a relation's tensor whose reports have all been taken back."""
        values = self.oracle[relation].counts.tensor.values
        has_any = relation in self._counting.retracted_from
        return np.flatnonzero(values[:, COUNT] == 0).tolist() if has_any else []

    @cached_property
    def _counting(self) -> Counting:
        fit = self._fit
        oracle = Oracle.load(fit.oracle, fit.arrays) if fit.oracle else Oracle()
        self._declare(oracle)
        for part in self.parts(CustomTensor):
            if sorts := self.signatures.get(part.name):
                oracle[part.name].complete_with(part.table([self.names[sort] for sort in sorts]))
        return Counting(oracle, self.ledger, self.names, fit.covers)

    def _declare(self, oracle: Oracle) -> None:
        for relation, sorts in self.signatures.items():
            oracle.declare(Signature(relation, sorts))

    @cached_property
    def clauses(self) -> dict[int, Clause]:
        """Rules, told state and the users' own facts, by id, in order."""
        return {clause.id: clause for p in self.parts(Clauses) for clause in self._clauses_in(p)}

    def alike(self, clause: Clause) -> list[Clause]:
        """The clauses with the same index key as this one, oldest first."""
        return list(self._clause_index.get(clause.index_key(self.names["robot"].key), {}).values())

    @cached_property
    def _clause_index(self) -> dict[object, dict[int, Clause]]:
        index: dict[object, dict[int, Clause]] = defaultdict(dict)
        for clause in self.clauses.values():
            index[clause.index_key(self.names["robot"].key)][clause.id] = clause
        return index

    @property
    def places(self) -> Names:
        """The places of the map."""
        return self.derived(_places, Map)

    @property
    def behaviours(self) -> Names:
        """The processes that learned policies choose among, whether or not evidence has them."""
        return self.derived(_behaviours, StoredPolicy)

    @property
    def mission(self) -> int:
        """The number of the mission in hand."""
        part = self.part(Mission)
        return part.number if part else 1

    def derived(self, build: Callable[[World], T], *kinds: type[Part]) -> T:
        """`build(world)`, kept until a part of one of these kinds changes or the KB is refitted."""
        revisions = [self.revisions[kind] for kind in kinds]
        kept = self._derived.get(build)
        if kept is None or kept[0] != revisions:
            kept = self._derived[build] = revisions, build(self)
        return cast("T", kept[1])

    def update(self, added: Sequence[Part], removed: Sequence[Part]) -> bool:
        """Take in a change. False, with nothing done, if it calls for a new world."""
        if (
            any(isinstance(part, Fit | Erasures | CustomTensor | TimeZone) for part in added)
            or any(isinstance(part, Sharing | Erasures | CustomTensor) for part in removed)
            or any(isinstance(part, Terms) and part.declarations for part in (*added, *removed))
        ):
            return False
        batches = sorted((p for p in added if isinstance(p, Batch)), key=attrgetter("order"))
        compacted = [batch for batch in batches if batch.order <= self.last_order]
        gone = [part for part in removed if isinstance(part, Batch)]
        if compacted or gone:
            # Compaction moves the mark and changes nothing, unless it took in batches not yet seen.
            marks = [part.order for part in added if isinstance(part, CompactionMark)]
            old, new = (sum(batch.reported.size for batch in of) for of in (gone, compacted))
            if not marks or max(marks) > self.last_order or old != new:
                return False
        if any(isinstance(part, Clauses) for part in (*added, *removed)):
            clauses, index, key = self.clauses, self._clause_index, self.names["robot"].key
        for part in removed:
            del self._parts[type(part)][part.id]
            if isinstance(part, Source):
                del self._sources[part.key]
            for clause in part.numbered() if isinstance(part, Clauses) else ():
                del clauses[clause.id], index[clause.index_key(key)][clause.id]
        self._sources.update((part.key, part) for part in added if isinstance(part, Source))
        for part in added:
            self._parts[type(part)][part.id] = part
            for clause in self._clauses_in(part) if isinstance(part, Clauses) else ():
                clauses[clause.id] = index[clause.index_key(key)][clause.id] = clause
        self.revisions.update(map(type, (*added, *removed)))
        self._take_in(batches[len(compacted) :])
        return True

    def _clauses_in(self, part: Clauses) -> list[Clause]:
        return part.numbered(self.source_name(part.source))

    def _take_in(self, batches: Sequence[Batch]) -> None:
        relations = len(self.signatures)
        for batch in batches:
            reported, self.last_order = batch.reported, batch.order
            self.signatures.update(reported.evidence.sorts)
            if not batch.source:
                self.last_told_line = max(self.last_told_line, batch.last_line)
            self._stated += reported.evidence.size
            for sort, names in reported.names() if batch.order > self._fit.covers else ():
                for name in names:
                    self.names[sort].add(name)
        self.ledger.add(batches)
        if len(self.signatures) > relations and "_counting" in vars(self):
            self._declare(self._counting.oracle)


def _behaviours(world: World) -> Names:
    chosen = (name for part in world.parts(StoredPolicy) for name in part.current)
    return Names.among(key_function("process"), chosen)


def _places(world: World) -> Names:
    layouts = kept_apart(part.layout for part in world.parts(Map))
    return Names.among(name_key, (name for layout in layouts for name in layout.places))
