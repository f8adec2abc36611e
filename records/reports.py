"""All that some lines of a source report: executions, other atoms, and their statements."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Hashes, is_among, positions_in
from .evidence import Evidence, Outcome
from .executions import Executions, Floats, times_of
from .identity import (
    NO_IDS,
    atom_hashes,
    digests,
    execution_stamps,
    fresh_ids,
    is_dated,
    mixed,
    moments,
    name_hashes,
    ticks,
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
    """What some lines of one source report.

    A *report* is an execution or a stated atom. Where an array has a value for each report, the
    executions come first, and then the atoms of each relation in turn.
    """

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
        runs = (self.executions.rows, *self.evidence.atoms.values())
        return np.concatenate([rows["line"] for rows in runs])

    @property
    def times(self) -> Floats:
        times = (rows["time"] for rows in self.evidence.atoms.values())
        return np.concatenate([times_of(self.executions.rows), *times])

    @property
    def ids(self) -> Hashes:
        atoms = map(self.atom_ids.__getitem__, self.evidence.atoms)
        return np.concatenate([self.executions.rows["id"], *atoms])

    @property
    def spans(self) -> dict[str, slice]:
        """Where each relation's atoms stand among the reports."""
        stops = accumulate(map(len, self.evidence.atoms.values()), initial=self.executions.size)
        return dict(zip(self.evidence.atoms, starmap(slice, pairwise(stops)), strict=True))

    def hashes(self, of: Hashes, names: Constants | None = None) -> Hashes:
        """These hashes `of` the executions, and then those of the atoms; see `atom_hashes`."""
        return np.concatenate([of, *atom_hashes(self.evidence, names).values()])

    def digests(self) -> Hashes:
        """A hash of all that each report says, wherever it stands."""
        return mixed(self.hashes(digests(self.executions)), ticks(self.times))

    def stamps(self) -> Hashes:
        """What each report is known again by, when its source is read anew."""
        failed = self.executions.rows["outcome"] == Outcome.FAILED
        stamps = mixed(self.hashes(work_hashes(self.executions)), moments(self.times, self.lines))
        stamps[: len(failed)] = mixed(execution_stamps(self.executions), failed)
        return stamps

    def names(self) -> list[tuple[str, list[str]]]:
        """The names of each sort that it uses. A sort may come twice."""
        robots, processes, *_ = self.executions
        return [("robot", robots), ("process", processes), *self.evidence.names.items()]

    def where(self, kept: Flags, statements: Flags) -> Reported:
        """The reports and the statements that are flagged."""
        executions, spans = kept[: self.executions.size], self.spans.items()
        return Reported(
            self.executions if executions.all() else self.executions.take(executions),
            self.evidence.with_atoms({r: self.evidence.atoms[r][kept[at]] for r, at in spans}),
            {relation: self.atom_ids[relation][kept[at]] for relation, at in spans},
            self.statements.where(statements),
        )

    def on_lines(self, are_kept: Callable[[NDArray[np.int32]], Flags]) -> Reported:
        """What stands on the lines that a function picks."""
        return self.where(are_kept(self.lines), are_kept(self.statements.lines))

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
            stamps = mixed(hashes, moments(rows["time"], rows["line"]))
            stamps[owners >= 0] = hashes[owners >= 0]
            fresh = fresh_ids(mixed(anchors, stamps), NO_IDS)
            ids[relation] = np.where((given != 0) & (owners < 0), given, fresh)
        return self._replace(atom_ids=ids)

    def before(self, cutoff: float) -> Flags:
        """Which reports are of the time before some moment. An atom goes with its execution."""
        rows, times = self.executions.rows, self.times
        is_old = ~np.isin(self.lines, rows["line"]) & is_dated(times) & (times < cutoff)
        return np.append(is_over(rows, cutoff), is_old[len(rows) :])

    def without(self, gone: Flags) -> Reported:
        """What is left when some reports are forgotten.

        An execution takes along what its line says of it, and the whole line if it was alone there.
        A statement goes with any of its atoms.
        """
        lines, names = self.lines, Constants()
        own, goes = lines[: self.executions.size], gone[: self.executions.size]
        if self.evidence.size and goes.any():
            gone = gone | np.isin(lines, np.setdiff1d(own[goes], own[~goes]))
            said = mixed(own, work_hashes(self.executions, names))[goes]
            for at, work in self.work_in(self.evidence.atoms, names):
                gone[at] |= is_among(mixed(lines[at], work), said)
        return self.where(~gone, ~np.isin(self.statements.lines, lines[gone]))

    def work_in(self, among: Container[str], names: Constants) -> Iterator[tuple[slice, Hashes]]:
        """As `work_hashes`, wherever atoms of some relations have a robot and then a process."""
        work, spans = ("robot", "process"), self.spans
        robots, processes = (name_hashes(s, self.evidence.names.get(s, ()), names) for s in work)
        for relation in filter(among.__contains__, spans):
            args = self.evidence.atoms[relation]["args"]
            for at, sorts in enumerate(pairwise(self.evidence.sorts[relation])):
                if sorts == work:
                    yield spans[relation], mixed(robots[args[:, at]], processes[args[:, at + 1]])
