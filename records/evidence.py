"""Evidence: each occurrence of each atom in one source, with its line, in columns.

>>> collector = Collector()
>>> collector.add("process", ("ugv1", "grasping"), line=3, outcome=Outcome.FAILED)
>>> evidence = collector.evidence()
>>> evidence.names
{'robot': ['ugv1'], 'process': ['grasping']}
>>> evidence.atoms["process"]["line"].tolist()
[3]
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .relations import RELATIONS, Sorts

Rows = NDArray[np.void]
"""Occurrences of one relation's atoms; see `row_type`."""

EARLIEST_DATE = 3e8
"""About 1980, in seconds since 1970. A smaller time is on a log's own clock."""


class Outcome(IntEnum):
    """How an execution ended, as far as its source says."""

    FAILED = -1
    UNMARKED = 0
    SUCCEEDED = 1
    UNKNOWN = 2
    """Still running, or marked with a word such as "canceled": never counted either way."""


OUTCOME_RELATIONS = {"succ_process": Outcome.SUCCEEDED, "fail_process": Outcome.FAILED}
"""The relations that are views of the executions in `process`."""
OF_EXECUTIONS = ("process", *OUTCOME_RELATIONS)
"""The relations of which each atom is one execution."""


@cache
def row_type(arity: int) -> np.dtype[np.void]:
    """One occurrence of an atom. This is also its layout in a KB file."""
    return np.dtype(
        [
            ("args", "<i4", (arity,)),  # Positions among the names of each argument's sort.
            ("line", "<i4"),
            ("time", "<f8"),  # Seconds since 1970, or on the log's own clock; NaN if unknown.
            ("seconds", "<f4"),  # How long an execution took; NaN if unknown.
            ("outcome", "i1"),
        ]
    )


def blank_rows(count: int, arity: int) -> Rows:
    """Rows to fill in, with no time, duration or outcome."""
    blank = np.zeros(1, row_type(arity))
    blank["time"] = blank["seconds"] = np.nan
    return np.tile(blank.view(np.uint8), count).view(blank.dtype)


def joined_rows(runs: Sequence[Rows], arity: int) -> Rows:
    """As `np.concatenate`, but much quicker on many short runs of a structured type."""
    if len(runs) == 1:
        return runs[0]
    return np.frombuffer(b"".join(rows.tobytes() for rows in runs), row_type(arity))


def renumbered(rows: Rows, numbers: Sequence[NDArray[np.integer]]) -> Rows:
    """A copy in which each argument is looked up in its own table of new numbers."""
    rows = rows.copy()
    for column, new in zip(rows["args"].T, numbers, strict=True):
        column[:] = new[column]
    return rows


class Evidence(NamedTuple):
    """What one source reports, in its own spelling.

    A row of `process` is an execution, with its outcome and duration; a KB keeps those apart, as
    `Executions`. `succ_process` and `fail_process` are derived from them and never stand here.
    """

    sorts: dict[str, Sorts]
    """The sorts of each relation in `atoms`."""
    names: dict[str, list[str]]
    """The constants of each sort, in the order of their first use."""
    atoms: dict[str, Rows]

    @property
    def size(self) -> int:
        return sum(map(len, self.atoms.values()))

    def spelled(self, relation: str) -> Iterator[tuple[str, ...]]:
        """The arguments of each row of a relation, by name."""
        columns = zip(self.sorts[relation], self.atoms[relation]["args"].T.tolist(), strict=True)
        named = (map(self.names.get(sort, []).__getitem__, column) for sort, column in columns)
        return zip(*named, strict=True)

    def declaring(self, relations: Mapping[str, Sorts]) -> Evidence:
        """The same evidence, which also declares relations that it may have no rows of."""
        empty = {name: blank_rows(0, len(sorts)) for name, sorts in relations.items()}
        return Evidence({**relations, **self.sorts}, self.names, {**empty, **self.atoms})

    def with_atoms(self, atoms: dict[str, Rows]) -> Evidence:
        """Some of its relations and rows, without the names that none of those uses."""
        return Evidence({name: self.sorts[name] for name in atoms}, self.names, atoms).compacted()

    def compacted(self) -> Evidence:
        """The same evidence without the names that no row uses."""
        used = self.used()
        is_compact = all(len(used[sort]) == len(names) for sort, names in self.names.items())
        return self if is_compact else self.keeping(used)

    @classmethod
    def joined(cls, runs: Sequence[Evidence]) -> Evidence:
        """Several runs of evidence, one after another."""
        names: dict[str, dict[str, int]] = defaultdict(dict)
        atoms: dict[str, list[Rows]] = defaultdict(list)
        for run in runs:
            numbers = {
                sort: np.array([names[sort].setdefault(n, len(names[sort])) for n in of_sort], int)
                for sort, of_sort in run.names.items()
            }
            for relation, rows in run.atoms.items():
                tables = [numbers.get(sort, np.zeros(0, int)) for sort in run.sorts[relation]]
                atoms[relation].append(renumbered(rows, tables))
        sorts = {relation: of for run in runs for relation, of in run.sorts.items()}
        rows_of = {name: joined_rows(atoms[name], len(sorts[name])) for name in sorts}
        return cls(sorts, {sort: list(of_sort) for sort, of_sort in names.items()}, rows_of)

    def used(self) -> dict[str, list[int]]:
        """The positions of the names that some row uses."""
        flags = {sort: np.zeros(len(names), bool) for sort, names in self.names.items()}
        for relation, rows in self.atoms.items():
            for sort, column in zip(self.sorts[relation], rows["args"].T, strict=True):
                flags.setdefault(sort, np.zeros(0, bool))[column] = True
        return {sort: np.flatnonzero(of_sort).tolist() for sort, of_sort in flags.items()}

    def keeping(self, positions: Mapping[str, list[int]]) -> Evidence:
        """The same rows over just these names, which include all that are used, in this order."""
        names, numbers = {}, {}
        for sort, kept in positions.items():
            old = self.names.get(sort, [])
            names[sort], numbers[sort] = [old[n] for n in kept], np.zeros(len(old), np.int32)
            numbers[sort][kept] = np.arange(len(kept))
        atoms = {
            relation: renumbered(rows, [numbers[sort] for sort in self.sorts[relation]])
            for relation, rows in self.atoms.items()
        }
        return Evidence(self.sorts, names, atoms)


class SkippedRow(NamedTuple):
    """A line of a source that gave no evidence."""

    line: int
    cause: str


class Clause(NamedTuple):
    """A rule, state or a user's own fact, which is no evidence; and where it was written."""

    id: int
    """0 until it is stored."""
    source: str
    line: int
    text: str
    """The clause in Prolog."""
    name: str | None = None
    args: tuple[str | int | float, ...] = ()
    """With `name`, the parts of a ground fact whose arguments are all atomic."""

    def index_key(self, key: Callable[[str], str]) -> tuple[object, ...]:
        """A fact's predicate and first argument, or a rule's text, however they are spelled."""
        if self.name is None:
            return ("".join(self.text.split()).removesuffix("."),)
        return self.name, len(self.args), self.args and key(str(self.args[0]))


class Collector:
    """Builds evidence an atom at a time."""

    def __init__(self, relations: Mapping[str, Sorts] = RELATIONS) -> None:
        self._relations = relations
        self._names: dict[str, dict[str, int]] = defaultdict(dict)
        self._rows: dict[str, list[tuple[list[int], int, float, float, int]]] = defaultdict(list)

    def add(
        self,
        relation: str,
        args: Sequence[str],
        line: int,
        time: float = math.nan,
        seconds: float = math.nan,
        outcome: int = Outcome.UNMARKED,
    ) -> None:
        positions = [
            self._names[sort].setdefault(name, len(self._names[sort]))
            for sort, name in zip(self._relations[relation], args, strict=True)
        ]
        self._rows[relation].append((positions, line, time, seconds, outcome))

    def evidence(self) -> Evidence:
        sorts = {relation: self._relations[relation] for relation in self._rows}
        return Evidence(
            sorts,
            {sort: list(names) for sort, names in self._names.items()},
            {name: np.array(rows, row_type(len(sorts[name]))) for name, rows in self._rows.items()},
        )
