"""Releases a KB's executions under differential privacy, each of them once.

A release counts each execution in one cell of a table that has every robot, process and outcome,
so one execution more or less moves it by 1. No execution that the KB keeps is in two releases, so
their costs do not add up (parallel composition). One that was forgotten or replaced may come back
in a form that is not recognised, so the releases after that are added up.

Whether a later release is made at all would tell that something was logged. So it is made when a
noisy count of the new executions passes a noisy threshold, which costs `TIMING_EPSILON` however
many runs ask: the sparse vector technique, with half of that for each of the two noises.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import LimitError
from ...extras import require
from ...imitation.demonstrations import Demonstrations
from ...records.arrays import positions_in
from ...records.identity import text_hashes
from ...tabulation import counted
from ..behaviour.policies import all_stored
from ..estimates.shared_tallies import KIND, row_labels
from ..storage.journal import Journal
from ..storage.parts import Clause, Release, Released
from ..storage.world import World
from .accounts import Accounts
from .tallies import EPSILON_RANGE, LAYERS, Tallies, layers_of

MAX_PAIRS = 1_000_000
"""Robots times processes. Each cell's noise takes some microseconds to draw."""
TIMING_EPSILON = 0.25
FEWEST_NEW = 80
"""A later release waits for this many executions, and one more for every ten pairs. So they
outnumber the counts that its noise invents, and noise alone starts one in about 10,000 runs."""

_DRAFT = "draft"
"""The name of the release that a dry run showed. It has not left."""


class Holdings(NamedTuple):
    """The names and demonstrations with which a KB takes part. It has no number from the logs."""

    robots: list[str]
    """The kind of each, or its name if none is known."""
    processes: dict[str, str]
    """The key of each process, by its spelling."""
    demonstrations: dict[str, Demonstrations]
    """By the name of each policy."""
    platform: list[Clause]
    """The `platform/2` facts."""

    @classmethod
    def of(cls, world: World) -> Holdings:
        return cls(
            [label.removeprefix(KIND) for label in row_labels(world)],
            {name: world.names["process"].key(name) for name in world.names["process"]},
            {kept.name: kept.shown for kept in all_stored(world).values()},
            [c for c in world.clauses.values() if (c.name, len(c.args)) == ("platform", 2)],
        )


class Outgoing(NamedTuple):
    """What a KB gives to a run."""

    tallies: list[Tallies]
    notes: list[str]
    """What stays at the site, and why. They are for its own user alone."""


class PrivacySpent(NamedTuple):
    """What a KB's releases have cost."""

    epsilon: float
    """The most that any one execution has cost."""
    releases: int
    released: int
    unreleased: int
    """How many of the executions that the KB holds are in a release, and how many in none."""
    epsilon_of_kept: float
    """The most that one has cost which was never forgotten or replaced."""
    forgotten: int = 0
    """How many are in a release, and no longer in the KB."""

    @classmethod
    def of(cls, world: World) -> PrivacySpent | None:
        if not (releases := _releases(world)):
            return None
        accounts = Accounts(world)
        unreleased = int(accounts.unreleased.sum())
        released = len(world.executions) - unreleased
        most = 0.0
        for release in releases:
            most = most + release.epsilon if release.may_repeat else max(most, release.epsilon)
        once = max(release.epsilon for release in releases)
        return cls(most, len(releases), released, unreleased, once, accounts.forgotten)

    def __str__(self) -> str:
        return (
            f"Privacy spent: epsilon {self.epsilon_of_kept:g} on "
            f"{counted(self.released, 'execution')}, in {counted(self.releases, 'release')}"
            + f"; also on {self.forgotten:,} since forgotten" * bool(self.forgotten)
            + f"; {self.unreleased:,} not released" * bool(self.unreleased)
            + f"; up to {self.epsilon:g} on any that was forgotten or replaced and came again"
            * (self.epsilon > self.epsilon_of_kept)
        )


def check_epsilon(epsilon: float) -> None:
    least, most = EPSILON_RANGE
    if not least <= epsilon <= most:
        raise LimitError(f"epsilon is from {least:g} to {most:g}, not {epsilon:g}")


def release(
    journal: Journal, epsilon: float, processes: Iterable[str] | None, *, dry_run: bool
) -> Outgoing:
    """See `KnowledgeBase.release`."""
    check_epsilon(epsilon)
    world = journal.world
    names = world.names["robot"], world.names["process"]
    rows = row_labels(world)
    grid = _Grid(
        sorted(set(rows)),
        sorted(set(map(names[1].key, names[1] if processes is None else processes))),
    )
    if grid.pairs > MAX_PAIRS:
        raise LimitError(f"robots times processes may be at most {MAX_PAIRS:,} to be shared")
    if not grid.pairs:
        return Outgoing([], [])
    require("federate", "opendp")

    accounts, cells = Accounts(world), grid.cells(world, rows)
    is_new = accounts.unreleased & (cells >= 0)
    earlier, draft = _releases(world), _draft(journal, grid, cells[is_new], epsilon)
    is_made = "counts" in draft.arrays
    if not dry_run:
        draft = replace(draft, may_repeat=accounts.may_repeat)
        _commit(journal, draft, accounts.after_run(is_new, released=is_made))

    notes = []
    if is_new.any() and not is_made:
        notes.append(
            f"{counted(int(is_new.sum()), 'new execution')} will be released "
            f"when there are about {grid.threshold:,}"
        )
    if is_made and accounts.may_repeat:
        notes.append(
            "Released executions have been forgotten or replaced. Any that came again in another "
            f"form costs epsilon {epsilon:g} once more, as `crewlog info` counts"
        )
    if costly := [each for each in earlier if each.epsilon > epsilon]:
        notes.append(
            f"Not sent: {counted(len(costly), 'earlier release')} made at an epsilon above "
            f"{epsilon:g}"
        )
    labels = dict(zip(map(names[0].key, names[0]), rows, strict=True))
    sent = [each for each in earlier if each not in costly] + [draft] * is_made
    return Outgoing([grid.tallies(each, labels) for each in sent], notes)


class _Grid(NamedTuple):
    """The labels of the rows, and the keys of the processes that may leave."""

    robots: list[str]
    processes: list[str]

    @property
    def pairs(self) -> int:
        return len(self.robots) * len(self.processes)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.robots), len(self.processes), len(LAYERS)

    @property
    def threshold(self) -> int:
        return FEWEST_NEW + self.pairs // 10

    def cells(self, world: World, labels: list[str]) -> NDArray[np.int32]:
        """Each execution's cell of the flattened table, or -1 if its process may not leave."""
        table, names = world.executions, world.names["process"]
        rows = positions_in(text_hashes(self.robots), text_hashes(labels))[table["robot"]]
        columns = positions_in(text_hashes(self.processes), text_hashes(map(names.key, names)))
        columns = columns[table["process"]]
        cells = (rows * len(self.processes) + columns) * len(LAYERS) + layers_of(table)
        return np.where(columns >= 0, cells, -1).astype(np.int32)

    def tallies(self, release: Release, labels: dict[str, str]) -> Tallies:
        """A release without the names that have been forgotten or ruled out since.

        `labels` has each robot's, so one whose kind was told after the release now goes by that.
        """
        labels = dict(sorted((labels | {label: label for label in self.robots}).items()))
        rows, columns = (
            positions_in(release.arrays[sort], text_hashes(keys))
            for sort, keys in (("robots", labels), ("processes", self.processes))
        )
        return Tallies(
            [label for label, row in zip(labels.values(), rows, strict=True) if row >= 0],
            [key for key, column in zip(self.processes, columns, strict=True) if column >= 0],
            release.noise_epsilon,
            release.arrays["counts"][np.ix_(rows[rows >= 0], columns[columns >= 0])],
        )


def _releases(world: World) -> list[Release]:
    return [release for release in world.parts(Release) if release.name != _DRAFT]


def _draft(journal: Journal, grid: _Grid, cells: NDArray[np.int32], epsilon: float) -> Release:
    """The next release, with no counts if too little is new. A dry run's is kept while it fits."""
    from .noise import private_count, private_histogram

    digest = sha256(repr((grid, float(epsilon))).encode() + np.sort(cells).tobytes()).digest()
    draft, last = journal.world.part(Release, _DRAFT), journal.world.part(Released)
    if draft and draft.arrays["digest"].tobytes() == digest:
        return draft
    arrays: dict[str, NDArray[np.integer]] = {"digest": np.frombuffer(digest, np.uint8)}
    noise_epsilon = epsilon - TIMING_EPSILON if last else epsilon
    if (
        not last
        or private_count(TIMING_EPSILON / 2)(cells) >= grid.threshold + last.threshold_noise
    ):
        counts = private_histogram(math.prod(grid.shape), noise_epsilon)(cells)
        arrays["counts"] = np.array(counts, np.int32).reshape(grid.shape)
        arrays |= {sort: text_hashes(keys) for sort, keys in grid._asdict().items()}
    return journal.put(Release(epsilon, noise_epsilon, arrays, name=_DRAFT))


def _commit(journal: Journal, draft: Release, entries: dict[str, NDArray[np.generic]]) -> None:
    """Record that a draft is used up. After a release, the next threshold has new noise."""
    from .noise import private_count

    last = journal.world.part(Released)
    journal.remove(draft.id)
    if last and "counts" not in draft.arrays:
        journal.put(Released(last.threshold_noise, entries))
    else:
        journal.add(replace(draft, name=""))
        journal.put(Released(private_count(TIMING_EPSILON / 2)([]), entries))
