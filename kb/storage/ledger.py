"""Every report in a KB, each once, numbered by the KB's names, with its file and line."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records.arrays import Flags, Growing, Hashes, Positions, first_equal, is_among, positions_in
from ...records.evidence import OF_EXECUTIONS, OUTCOME_RELATIONS, Rows, joined_rows, renumbered
from ...records.execution_table import ExecutionTable
from ...records.executions import Columns
from ...records.identity import mixed, text_hashes
from ...records.intervals import Pairs, pairing_rows, process_rows, related_pairs
from ...records.names import Constants
from ...records.relations import PAIRINGS, Sorts
from ...records.reports import Reported
from .parts import Batch


class Citation(NamedTuple):
    source: str
    line: int

    def __str__(self) -> str:
        return f"{self.source}:{self.line}"


class Ledger:
    """The executions, the atoms that follow from them, and the atoms that were stated.

    Args:
        signatures: The sorts of each relation.
        names: The KB's constants, which gain those that new batches name.
        source_name: What to call the source of a part.
        unrelated: The hashes of the pairings that were forgotten; see `pairing_hashes`.
    """

    def __init__(
        self,
        signatures: Mapping[str, Sorts],
        names: Constants,
        source_name: Callable[[int | None], str],
        unrelated: Hashes,
    ) -> None:
        self._signatures, self._names = signatures, names
        self._source_name, self._unrelated = source_name, unrelated
        self.executions = ExecutionTable(names)
        self.batches: list[Batch] = []
        """In order. The list only grows."""
        self._stating: dict[str, list[Batch]] = defaultdict(list)
        self._ids: dict[str, Growing] = defaultdict(partial(Growing, np.uint64))
        self._stated: dict[str, tuple[Rows, Hashes, Positions]] = {}
        self._pairs: dict[str, Pairs] | None = None

    def add(self, batches: Sequence[Batch]) -> None:
        self.batches += batches
        self.executions.add([(batch.source, batch.reported.executions) for batch in batches])
        for batch in batches:
            if batch.reported.executions.rows["chain"].any():
                self._pairs = None
            for relation, ids in batch.reported.atom_ids.items():
                self._stating[relation].append(batch)
                self._ids[relation].extend(ids)
                self._stated.pop(relation, None)

    def rows(self, relation: str) -> Rows:
        """All the reports of a relation's atoms."""
        table = self.executions
        if relation in OF_EXECUTIONS:
            rows = slice(None) if relation == "process" else self.executions_in(relation)
            return process_rows(table.take(rows))
        runs = [self.stated(relation)[0]]
        if pairs := self.pairs(relation):
            runs.append(pairing_rows(table.take(slice(None)), pairs))
        return joined_rows(runs, len(self._signatures[relation]))

    def citations(self, relation: str, index: Sequence[int]) -> list[Citation]:
        """Where each report of an atom was first made."""
        if relation in OF_EXECUTIONS:
            return [places[0] for places in self.places(self.executions_in(relation, index))]
        rows, _, sources = self.stated(relation)
        at = (rows["args"] == index).all(axis=1)
        found = list(map(self._cited, sources[at].tolist(), rows["line"][at].tolist()))
        if pairs := self.pairs(relation, index):
            found += [places[0] for places in self.places(pairs.later)]
        return found

    def places(self, rows: Positions) -> list[list[Citation]]:
        """Every place that reports each of some executions, oldest first."""
        reports = self.executions.reports_of(rows)
        return [list(dict.fromkeys(starmap(self._cited, of_row))) for of_row in reports]

    def _cited(self, source: int | None, line: int) -> Citation:
        return Citation(self._source_name(source or None), line)

    def pairs(self, relation: str, index: Sequence[int] = ()) -> Pairs | None:
        """The rows of the executions from which a relation, or one atom of it, is derived."""
        if relation not in PAIRINGS:
            return None
        table = self.executions
        if self._pairs is None:
            self._pairs = self.related(table.take(slice(None)))
        if (pairs := self._pairs.get(relation)) is None or not len(index):
            return pairs
        args = [table[sort][rows] for rows in pairs[:2] for sort in ("robot", "process")]
        found = (np.transpose(args) == index).all(axis=1)
        return Pairs(*(rows[found] for rows in pairs))

    def related(self, executions: Columns) -> dict[str, Pairs]:
        """The pairings among some executions, but for those that were forgotten."""
        related = related_pairs(executions)
        for relation, pairs in related.items() if len(self._unrelated) else ():
            kept = ~is_among(pairing_hashes(relation, executions["id"], pairs), self._unrelated)
            related[relation] = Pairs(*(rows[kept] for rows in pairs))
        return related

    def knows(self, reported: Reported) -> Flags:
        """Which of some reports have an id that is here already."""
        atoms = (is_among(reported.atom_ids[r], self._ids[r].values) for r in reported.spans)
        return np.concatenate([self.executions.find(reported.executions.rows["id"]) >= 0, *atoms])

    def stated(self, relation: str) -> tuple[Rows, Hashes, Positions]:
        """The first report of each stated atom of a relation, with its id and its source's key."""
        if relation not in self._stated:
            batches, ids = self._stating[relation], self._ids[relation].values
            runs = [self._numbered(batch, relation) for batch in batches]
            rows = joined_rows(runs, len(self._signatures[relation]))
            sources = np.repeat([batch.source or 0 for batch in batches], list(map(len, runs)))
            is_first = first_equal(ids) == np.arange(len(ids)) if len(runs) > 1 else slice(None)
            self._stated[relation] = rows[is_first], ids[is_first], sources[is_first]
        return self._stated[relation]

    def stated_since(self, order: int) -> Iterator[tuple[str, NDArray[np.int32]]]:
        """For each relation, the atoms that the batches after some place were first to state."""
        for relation, batches in self._stating.items():
            if later := batches[bisect(batches, order, key=attrgetter("order")) :]:
                args = np.concatenate([self._numbered(batch, relation)["args"] for batch in later])
                ids = self._ids[relation].values
                start = len(ids) - len(args)
                yield relation, args[positions_in(ids, ids[start:]) == np.arange(start, len(ids))]

    def executions_in(self, relation: str, index: Sequence[int] = ()) -> Positions:
        """The rows of the executions that are atoms of a relation, or are one atom of it."""
        table = self.executions
        is_meant = np.ones(len(table), bool)
        for sort, number in zip(("robot", "process"), index, strict=False):
            is_meant &= table[sort] == number
        if relation in OUTCOME_RELATIONS:
            is_meant &= table["outcome"] == OUTCOME_RELATIONS[relation]
        return np.flatnonzero(is_meant)

    def _numbered(self, batch: Batch, relation: str) -> Rows:
        evidence = batch.reported.evidence
        numbers = {
            sort: np.fromiter(map(self._names[sort].add, evidence.names.get(sort, ())), np.int32)
            for sort in evidence.sorts[relation]
        }
        return renumbered(evidence.atoms[relation], [numbers[s] for s in evidence.sorts[relation]])


def pairing_hashes(relation: str, ids: Hashes, pairs: Pairs) -> Hashes:
    """What stands for a relation's holding between two executions, in `Erasures`."""
    return mixed(text_hashes([relation]), ids[pairs.first], ids[pairs.second])
