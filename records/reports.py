"""All that some lines of a source report: executions, other atoms, and their statements."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Hashes, is_among, positions_in
from .evidence import Evidence, Outcome
from .executions import Executions, Floats, times_of
from .identity import (
    NO_IDS,
    atom_hashes,
    execution_stamps,
    fresh_ids,
    is_dated,
    mixed,
    name_hashes,
    stamped,
    work_hashes,
)
from .names import Constants


def implies_successes(marks: Sequence[int]) -> bool:
    """Many teams report only failures, so a source that marks no success implies its successes."""
    return Outcome.FAILED in marks and Outcome.SUCCEEDED not in marks


def is_over(executions: Any, moment: float) -> Flags:
    """Which executions had ended by some moment or, having no date, had been told by then."""
    times = np.fmax(executions["start"], executions["end"])
    times = np.where(is_dated(times), times, executions["told_at"])
    return np.asarray(is_dated(times) & (times < moment))


class Statements(NamedTuple):
    """The text of the statement on each of some lines, compressed."""

    lines: NDArray[np.int32]
    packed: NDArray[np.uint8]

    @classmethod
    def of(cls, texts: Mapping[int, str]) -> Statements:
        packed = zlib.compress("\n".join(texts.values()).encode(), 1) if texts else b""
        return cls(np.fromiter(texts, "<i4", len(texts)), np.frombuffer(packed, np.uint8))

    def texts(self) -> dict[int, str]:
        if not len(self.lines):
            return {}
        texts = zlib.decompress(self.packed.tobytes()).decode().split("\n")
        return dict(zip(self.lines.tolist(), texts, strict=True))

    def where(self, kept: Flags) -> Statements:
        if kept.all():
            return self
        texts = self.texts()
        return Statements.of({line: texts[line] for line in self.lines[kept].tolist()})


class Reported(NamedTuple):
    """What some lines of one source report."""

    executions: Executions
    evidence: Evidence
    """The atoms that do not follow from the executions."""
    atom_ids: Mapping[str, Hashes]
    """An id for each row of the evidence, or 0 until a KB has identified it."""
    statements: Statements

    @classmethod
    def of(
        cls,
        evidence: Evidence | None = None,
        executions: Executions | None = None,
        statements: Mapping[int, str] = {},
    ) -> Reported:
        """From what a reader gives. With no executions, they are the evidence's `process/2`."""
        evidence = evidence or Evidence({}, {}, {})
        executions = executions or Executions.among(evidence)
        atoms = {name: rows for name, rows in evidence.atoms.items() if name != "process"}
        ids = {name: np.zeros(len(rows), np.uint64) for name, rows in atoms.items()}
        return cls(executions, evidence.with_atoms(atoms), ids, Statements.of(statements))

    @classmethod
    def joined(cls, runs: Sequence[Reported]) -> Reported:
        """Several runs of one source, whose lines differ."""
        if len(runs) == 1:
            return runs[0]
        evidence = Evidence.joined([run.evidence for run in runs])
        ids = {
            name: np.concatenate([run.atom_ids[name] for run in runs if name in run.atom_ids])
            for name in evidence.atoms
        }
        texts = {line: text for run in runs for line, text in run.statements.texts().items()}
        executions = Executions.joined([run.executions for run in runs])
        return cls(executions, evidence, ids, Statements.of(texts))

    @property
    def size(self) -> int:
        return self.executions.size + self.evidence.size

    @property
    def lines(self) -> NDArray[np.int32]:
        """The line of each execution and atom."""
        runs = (self.executions.rows, *self.evidence.atoms.values())
        return np.concatenate([rows["line"] for rows in runs])

    @property
    def times(self) -> Floats:
        """The time of each execution and atom."""
        times = (rows["time"] for rows in self.evidence.atoms.values())
        return np.concatenate([times_of(self.executions.rows), *times])

    def names(self) -> list[tuple[str, list[str]]]:
        """The names of each sort that it uses. A sort may come twice."""
        robots, processes, *_ = self.executions
        return [("robot", robots), ("process", processes), *self.evidence.names.items()]

    def where(self, executions: Flags, atoms: Mapping[str, Flags], statements: Flags) -> Reported:
        """The executions, atoms and statements that are flagged."""
        kept = {relation: rows[atoms[relation]] for relation, rows in self.evidence.atoms.items()}
        return Reported(
            self.executions if executions.all() else self.executions.take(executions),
            self.evidence.with_atoms(kept),
            {relation: ids[atoms[relation]] for relation, ids in self.atom_ids.items()},
            self.statements.where(statements),
        )

    def on_lines(self, are_kept: Callable[[NDArray[np.int32]], Flags]) -> Reported:
        """What stands on the lines that a function picks."""
        atoms = {name: are_kept(rows["line"]) for name, rows in self.evidence.atoms.items()}
        executions = are_kept(self.executions.rows["line"])
        return self.where(executions, atoms, are_kept(self.statements.lines))

    def renumbered(self, lines: NDArray[np.integer]) -> Reported:
        """The same reports, with `lines[n]` in place of each line n."""
        executions = self.executions.copy()
        atoms = {name: rows.copy() for name, rows in self.evidence.atoms.items()}
        for rows in (executions.rows, *atoms.values()):
            rows["line"] = lines[rows["line"]]
        return self._replace(
            executions=executions,
            evidence=Evidence(self.evidence.sorts, self.evidence.names, atoms),
            statements=self.statements._replace(lines=lines[self.statements.lines].astype("<i4")),
        )

    def ids_by_line(self) -> dict[int, list[int]]:
        """What each line is known by: the ids of its executions or, with none, of its atoms."""
        ids: dict[int, list[int]] = {}
        for line, column, position in self._known_by():
            ids.setdefault(line, []).append(int(column[position]))
        return ids

    def take_ids(self, ids: Mapping[int, Sequence[int]], implied: Sequence[int]) -> None:
        """Set in place what `ids_by_line` gave, and the implied successes of some lines."""
        rows = self.executions.rows
        rows["implied"] |= np.isin(rows["line"], implied) & (rows["outcome"] == Outcome.UNMARKED)
        rows["outcome"][rows["implied"]] = Outcome.SUCCEEDED
        given = {line: iter(of_line) for line, of_line in ids.items()}
        for line, column, position in self._known_by() if ids else ():
            column[position] = next(given.get(line, iter(())), 0)
        rows["pinned"] = rows["id"] != 0

    def _known_by(self) -> Iterator[tuple[int, Hashes, int]]:
        rows = self.executions.rows
        yield from ((line, rows["id"], at) for at, line in enumerate(rows["line"].tolist()))
        for relation in sorted(self.atom_ids):
            lines = self.evidence.atoms[relation]["line"]
            for at in np.flatnonzero(~np.isin(lines, rows["line"])).tolist():
                yield int(lines[at]), self.atom_ids[relation], at

    def with_atom_ids(self, seed: int) -> Reported:
        """The same, with an id for each atom. The executions must have theirs.

        An atom is known by the first execution on its line, or else by the id that it has, by its
        date, or by its source, which `seed` stands for.
        """
        executions, ids = self.executions.rows, {}
        lines = executions["line"].astype(np.uint64)
        for relation, hashes in atom_hashes(self.evidence).items():
            rows, given = self.evidence.atoms[relation], self.atom_ids[relation]
            owners = positions_in(lines, rows["line"].astype(np.uint64))
            anchors = np.where(is_dated(rows["time"]), np.uint64(0), np.uint64(seed))
            anchors[owners >= 0] = executions["id"][owners[owners >= 0]]
            stamps = np.where(owners >= 0, hashes, stamped(hashes, rows))
            fresh = fresh_ids(mixed(anchors, stamps), NO_IDS)
            ids[relation] = np.where((given != 0) & (owners < 0), given, fresh)
        return self._replace(atom_ids=ids)

    def stamps(self) -> tuple[Hashes, dict[str, Hashes]]:
        """What each execution and atom is known again by, when its source is read anew."""
        failed = self.executions.rows["outcome"] == Outcome.FAILED
        atoms, hashes = self.evidence.atoms, atom_hashes(self.evidence)
        stamps = {relation: stamped(hashes[relation], rows) for relation, rows in atoms.items()}
        return mixed(execution_stamps(self.executions), failed), stamps

    def before(self, cutoff: float) -> tuple[Flags, dict[str, Flags]]:
        """Which executions and atoms are of the time before some moment."""
        rows = self.executions.rows
        atoms = {}
        for relation, of in self.evidence.atoms.items():
            is_alone = ~np.isin(of["line"], rows["line"])  # The others go with their execution.
            atoms[relation] = is_alone & is_dated(of["time"]) & (of["time"] < cutoff)
        return is_over(rows, cutoff), atoms

    def without(self, executions: Flags, atoms: Mapping[str, Flags]) -> Reported:
        """What is left when some executions and atoms are forgotten.

        An execution takes along what its line says of it, and the whole line if it was alone there.
        A statement goes with any of its atoms.
        """
        rows, names = self.executions.rows, Constants()
        gone = mixed(rows["line"][executions], work_hashes(self.executions, names)[executions])
        emptied = np.setdiff1d(rows["line"][executions], rows["line"][~executions])
        kept, touched = {}, [rows["line"][executions]]
        for relation, of_relation in self.evidence.atoms.items():
            lines = of_relation["line"]
            goes = np.isin(lines, emptied) | atoms.get(relation, False)
            for work in self.work_in(relation, names) if len(gone) else ():
                goes |= is_among(mixed(lines, work), gone)
            kept[relation] = ~goes
            touched.append(lines[goes])
        is_touched = np.isin(self.statements.lines, np.concatenate(touched))
        return self.where(~executions, kept, ~is_touched)

    def work_in(self, relation: str, names: Constants) -> Iterator[Hashes]:
        """As `work_hashes`, for each robot and process that stand side by side in a relation."""
        sorts, args = self.evidence.sorts[relation], self.evidence.atoms[relation]["args"]
        for at, pair in enumerate(pairwise(sorts)):
            if pair == ("robot", "process"):
                robots, processes = (
                    name_hashes(s, self.evidence.names.get(s, ()), names) for s in pair
                )
                yield mixed(robots[args[:, at]], processes[args[:, at + 1]])
