"""Every report in a KB, each once, numbered by the KB's names, with its file and line."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records.arrays import (
    Flags,
    Growing,
    Hashes,
    Positions,
    is_among,
    positions_in,
    repeats_before,
)
from ...records.evidence import OF_EXECUTIONS, OUTCOME_RELATIONS, Rows, joined_rows, renumbered
from ...records.execution_table import Columns, ExecutionTable
from ...records.identity import mixed, text_hashes
from ...records.intervals import Pairs, pairing_rows, process_rows, related_pairs
from ...records.names import Constants
from ...records.relations import PAIRINGS, Sorts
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
        self._stating: dict[str, list[Batch]] = {}
        self._ids: dict[str, tuple[Growing, int]] = {}
        self._stated: dict[str, list[tuple[Batch, Rows]]] = {}
        self._pairs: dict[str, Pairs] | None = None

    def add(self, batches: Sequence[Batch]) -> None:
        self.batches += batches
        self.executions.add([(batch.source, batch.reported.executions) for batch in batches])
        for batch in batches:
            if batch.reported.executions.rows["chain"].any():
                self._pairs = None
            for relation in batch.reported.evidence.atoms:
                self._stating.setdefault(relation, []).append(batch)
                self._stated.pop(relation, None)

    def rows(self, relation: str) -> Rows:
        """All the reports of a relation's atoms."""
        table = self.executions
        if relation in OF_EXECUTIONS:
            rows = slice(None) if relation == "process" else self.executions_in(relation)
            return process_rows(table.take(rows))
        runs = [rows for _, rows in self._stated_rows(relation)]
        if pairs := self.pairs(relation):
            runs.append(pairing_rows(table.take(slice(None)), pairs))
        return joined_rows(runs, len(self._signatures[relation]))

    def citations(self, relation: str, index: Sequence[int]) -> list[Citation]:
        """Where each report of an atom was first made."""
        found = []
        if relation in OF_EXECUTIONS:
            return [places[0] for places in self.places(self.executions_in(relation, index))]
        for batch, stated in self._stated_rows(relation):
            lines = stated["line"][(stated["args"] == index).all(axis=1)].tolist()
            found += [Citation(self._source_name(batch.source), line) for line in lines]
        if pairs := self.pairs(relation, index):
            found += [places[0] for places in self.places(pairs.later)]
        return found

    def places(self, rows: Positions) -> list[list[Citation]]:
        """Every place that reports each of some executions, oldest first."""
        return [
            list(
                dict.fromkeys(Citation(self._source_name(source), line) for source, line in of_row)
            )
            for of_row in self.executions.reports_of(rows)
        ]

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

    def knows(self, relation: str, ids: Hashes) -> Flags:
        """Which of these reports of a relation have been stated already."""
        return is_among(ids, self._stated_ids(relation))

    def stated_since(self, order: int) -> Iterator[tuple[str, NDArray[np.int32]]]:
        """For each relation, the atoms that the batches after some place were first to state."""
        for relation, batches in self._stating.items():
            if batches[-1].order > order:
                first = len(batches)
                while first and batches[first - 1].order > order:
                    first -= 1
                args = np.concatenate(
                    [self._numbered(b, relation)["args"] for b in batches[first:]]
                )
                ids = self._stated_ids(relation)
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

    def _stated_ids(self, relation: str) -> Hashes:
        batches = self._stating.get(relation, [])
        ids, taken = self._ids.get(relation) or (Growing(np.uint64), 0)
        for batch in batches[taken:]:
            ids.extend(batch.reported.atom_ids[relation])
        self._ids[relation] = ids, len(batches)
        return ids.values

    def _stated_rows(self, relation: str) -> list[tuple[Batch, Rows]]:
        if relation not in self._stated:
            batches = self._stating.get(relation, [])
            runs = [self._numbered(batch, relation) for batch in batches]
            if len(runs) > 1 and (repeats := repeats_before(self._stated_ids(relation))).any():
                firsts = np.split(repeats == 0, np.cumsum([len(rows) for rows in runs])[:-1])
                runs = [rows[first] for rows, first in zip(runs, firsts, strict=True)]
            self._stated[relation] = list(zip(batches, runs, strict=True))
        return self._stated[relation]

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
