"""Fitting the models afresh: on a snapshot and outside every lock, to be swapped in."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from ...mdrs.oracle import Observations
from ...mdrs.signature import Signature
from ...records.evidence import Evidence, Rows
from ...records.names import Constants, Names
from ...records.relations import Sorts
from ..estimates.fits import fitted_outcomes
from ..estimates.shared_factors import with_shared_factors
from ..storage.journal import Journal
from ..storage.parts import Batch, CompactionMark, Fit, FitSettings, Part, Terms
from ..storage.session import Session
from ..storage.world import World
from .add_reports import compact

MODELS: tuple[Callable[[World], Iterable[Part]], ...] = (with_shared_factors, fitted_outcomes)
"""What else a refit stores, each part in place of the last of its kind and name.

They are given the world with the new oracle, whose names keep their numbers until the next refit.
"""

NEW_SHARE = 0.1
"""A fit is due when the reports since the last are this share of those that it saw."""
FEWEST_TOLD = 50
"""Telling fewer reports than this never starts a fit."""

ShareDone = Callable[[float], None]


class Snapshot(NamedTuple):
    """All that a fit needs. Parts never change, so it can be used with no lock."""

    parts: Sequence[Part]
    settings: FitSettings
    spellings: Mapping[str, Sequence[str]]
    """How names are to be spelled, where several spellings are in use."""
    replaces: Fit | None

    @classmethod
    def of(cls, journal: Journal, settings: FitSettings | None = None) -> Snapshot:
        world = journal.world
        journal.put(CompactionMark(world.last_order))
        spellings = journal.spellings or {sort: list(names) for sort, names in world.names.items()}
        parts = [part for part in journal.parts(Part) if not isinstance(part, Fit)]
        return cls(parts, settings or world.settings, spellings, world.part(Fit))

    def fitted(self, progress: ShareDone | None = None) -> list[Part]:
        """The oracle, and then the other models."""
        from ...mdrs.fitting import fit_oracle

        evidence, covers = self._in_key_order()
        observations = [
            observed(name, sorts, evidence.atoms[name])
            for name, sorts in sorted(evidence.sorts.items())
        ]
        sizes = {sort: len(names) for sort, names in evidence.names.items()}
        oracle = fit_oracle(observations, sizes, **self.settings._asdict(), progress=progress)
        fit = Fit(self.settings, evidence.names, *oracle.save(), covers)
        del evidence, observations, oracle
        world = World([*self.parts, fit])
        return [fit, *(part for model in MODELS for part in model(world))]

    def swap_in(self, journal: Journal, models: Sequence[Part]) -> bool:
        """Store the models, unless something was forgotten or another fit stored meanwhile."""
        last = journal.world.part(Fit)
        if (last and last.id) != (self.replaces and self.replaces.id):
            return False
        assert isinstance(models[0], Fit)
        compact(
            journal, [batch for batch in journal.world.batches if batch.order <= models[0].covers]
        )
        for part in models:
            journal.put(part)
        journal.spellings = {}
        return True

    def _in_key_order(self) -> tuple[Evidence, int]:
        """All atoms, numbered in a way that owes nothing to the order of files and lines."""
        terms = (part for part in self.parts if isinstance(part, Terms))
        keys = Constants.of({}, [one for part in terms for one in part.declarations])
        names = {s: list(Names.among(keys[s].key, of)) for s, of in self.spellings.items()}
        world = World([*self.parts, Fit(self.settings, names, None, {})])
        atoms = {relation: world.ledger.rows(relation) for relation in world.signatures}
        sorts = sorted({sort for sorts in world.signatures.values() for sort in sorts})
        names = {sort: world.names[sort].spellings for sort in sorts}
        evidence = Evidence(world.signatures, names, atoms)
        used = evidence.used()
        for sort, positions in used.items():
            positions.sort(key=list(map(world.names[sort].key, names[sort])).__getitem__)
        return evidence.keeping(used), world.last_order


def observed(relation: str, sorts: Sorts, rows: Rows) -> Observations:
    """A relation's rows as a fit takes them."""
    return Observations(Signature(relation, sorts), rows["args"], rows["time"])


def is_due(world: World) -> bool:
    """Whether enough is new for a fit to matter, or the last one was discarded."""
    return _is_discarded(world) or world.unfitted_reports > NEW_SHARE * world.fitted_reports


def _is_discarded(world: World) -> bool:
    fit = world.part(Fit)
    return fit is not None and fit.oracle is None


def refit(
    session: Session, settings: FitSettings | None = None, progress: ShareDone | None = None
) -> None:
    """Fit every model afresh, by default with the settings of the last fit."""
    while True:
        with session.writing() as journal:
            snapshot = Snapshot.of(journal, settings)
        models = snapshot.fitted(progress)
        with session.writing() as journal:
            if snapshot.swap_in(journal, models):
                return
            if journal.world.settings == snapshot.settings and not is_due(journal.world):
                return


def refit_chances(session: Session) -> None:
    """Store the models of chances that a migrated file lacks, so that no process need fit them."""
    with session.writing() as journal:
        if (fit := journal.world.part(Fit)) and fit.oracle:
            later = {batch for batch in journal.parts(Batch) if batch.order > fit.covers}
            fitted = World(part for part in journal.parts(Part) if part not in later)
            for part in fitted_outcomes(fitted, afresh=False):
                journal.put(part)


class BackgroundFit:
    """Keeps a KB fitted while it is only told things.

    A fit that is due starts in a thread. It is swapped in when as much again has been told, or when
    the KB is closed. So a caller seldom waits, and the same calls always give the same answers.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._running: _Running | None = None

    def step(self) -> None:
        """Call after telling, with no lock held."""
        with self._session.reading() as world:
            is_discarded = _is_discarded(world)
        if is_discarded:  # As when names are declared the same, which renumbers them.
            refit(self._session)
        with self._session.reading() as world:
            running, unfitted = self._running, world.unfitted_reports
            if running is None or running.process != os.getpid():
                if unfitted >= FEWEST_TOLD and is_due(world):
                    self._start(2 * unfitted)
                return
            if running.snapshot.replaces is world.part(Fit) and unfitted < running.swap_at:
                return
        self.finish()

    def finish(self) -> None:
        """Wait for the fit that is running, if one is, and swap it in."""
        with self._session.lock:
            running, self._running = self._running, None
            if running is None or running.process != os.getpid():
                return
            with self._session.reading() as world:
                if running.snapshot.replaces is not world.part(Fit):
                    return
        models = running.models.result()
        with self._session.writing() as journal:
            running.snapshot.swap_in(journal, models)

    def _start(self, swap_at: int) -> None:
        with self._session.writing() as journal:
            snapshot = Snapshot.of(journal)
        thread = ThreadPoolExecutor(1, "crewlog-fit")
        self._running = _Running(snapshot, thread.submit(snapshot.fitted), swap_at, os.getpid())
        thread.shutdown(wait=False)


class _Running(NamedTuple):
    snapshot: Snapshot
    models: Future[list[Part]]
    swap_at: int
    process: int
    """A forked child has no copy of the thread."""
