"""Keeps the oracle's counts in step with the reports that came after its fit."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...mdrs.oracle import Oracle
from ...records.evidence import OUTCOME_RELATIONS
from ...records.executions import times_of
from ...records.intervals import neighbours, pairing_rows
from ...records.names import Constants
from ...records.relations import PAIRINGS
from .ledger import Ledger

_PLACING = ("robot", "process", "chain", "start", "end")
"""The fields on which an execution's pairings depend."""


class Counting:
    """Counts what is new in a ledger. Pairings cost most, so they wait until asked for."""

    def __init__(self, oracle: Oracle, ledger: Ledger, names: Constants, fitted_order: int) -> None:
        self.oracle, self._ledger, self._names = oracle, ledger, names
        self._order = fitted_order
        self.retracted_from: set[str] = set()
        self._counted = self._paired = ledger.executions.fitted

    def catch_up(self) -> Oracle:
        oracle, ledger, table = self.oracle, self._ledger, self._ledger.executions
        if not ledger.batches or ledger.batches[-1].order <= self._order:
            return oracle
        for relation, args in ledger.stated_since(self._order):
            oracle.observe(relation, args)
        self._order = ledger.batches[-1].order
        for sort, names in self._names.items():
            oracle.grow(sort, len(names))

        corrected, before, added = table.since(self._counted)
        self._counted = table.cursor
        after = table.take(np.append(corrected, added))
        for relation, outcome in (("process", None), *OUTCOME_RELATIONS.items()):
            old, new = (
                np.column_stack([side["robot"], side["process"]])[
                    slice(None) if outcome is None else side["outcome"] == outcome
                ]
                for side in (before, after)
            )
            if len(old) or len(new):
                self._replace(relation, old, new)
        oracle.observe("process", np.zeros((0, 2), np.int32))  # Scores are worked out afresh.
        if after["chain"].any():
            for relation in PAIRINGS:
                oracle[relation].counts.postpone(self._pair_up)
        return oracle

    def _pair_up(self) -> None:
        """Derive the pairings near the changes, with and without them, and count the difference."""
        table = self._ledger.executions
        if self._paired == table.cursor:
            return
        changes, known = table.since(self._paired), self._paired.rows
        self._paired = table.cursor
        touched = np.append(changes.corrected, changes.added)
        changed = table.take(touched)
        chains = np.union1d(changed["chain"], changes.before["chain"])
        times = np.nan_to_num(np.append(times_of(changed), times_of(changes.before)))
        rows = np.union1d(neighbours(table, chains[chains != 0], times.min(), touched), touched)
        after, before = table.take(rows), table.take(rows[rows < known])
        for field in _PLACING:
            before[field][rows.searchsorted(changes.corrected)] = changes.before[field]
        old, new = (
            {
                name: pairing_rows(side, pairs)["args"]
                for name, pairs in self._ledger.related(side).items()
            }
            for side in (before, after)
        )
        nothing = np.zeros((0, 4), np.int32)
        for relation in old.keys() | new.keys():
            self._replace(relation, old.get(relation, nothing), new.get(relation, nothing))

    def _replace(self, relation: str, old: np.ndarray, new: np.ndarray) -> None:
        counts = self.oracle[relation].counts
        if len(old):
            change = Counter(map(tuple, new.tolist()))
            change.subtract(map(tuple, old.tolist()))
            new = np.array(list(change.elements()), np.int32).reshape(-1, old.shape[1])
            if gone := list((-change).elements()):
                counts.retract(gone)
                self.retracted_from.add(relation)
        counts.observe(new)
