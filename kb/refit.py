"""The full refit: settle what was told, number the constants afresh and decompose each tensor."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import Literal, NamedTuple, get_args

from ..errors import InputError
from ..mdrs.oracle import Observations
from ..mdrs.signature import Signature
from .journal import Journal
from .ledger import Ledger
from .names import Names, Vocabulary
from .parts import TOLD, Source, evidence_of, evidence_part, statements_of, told_evidence
from .relations import DESCRIPTIONS
from .store import Part
from .world import World

Method = Literal["poisson", "hals"]

MAX_RANK = 4096


class FitSettings(NamedTuple):
    method: Method = "poisson"
    rank: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, world: World) -> FitSettings:
        fit = world.part("oracle")
        return cls(**fit.header["settings"]) if fit else cls()

    def changed(self, method: Method | None, rank: int | None, seed: int | None) -> FitSettings:
        if method not in (None, *get_args(Method)):
            raise InputError(f"the method is one of {', '.join(get_args(Method))}, not {method}")
        if rank is not None and not 1 <= rank <= MAX_RANK:
            raise InputError(f"the rank is from 1 to {MAX_RANK:,}, not {rank}")
        if seed is not None and seed < 0:
            raise InputError(f"the seed is 0 or more, not {seed}")
        return FitSettings(
            method or self.method,
            rank if method or rank else self.rank,
            self.seed if seed is None else seed,
        )


def refit(
    journal: Journal, settings: FitSettings, progress: Callable[[float], None] | None
) -> None:
    from ..mdrs.fitting import fit_oracle

    known = journal.world.names
    settle_told(journal)
    world = journal.world
    settled = [(world.source(part), evidence_of(part)) for part in world.parts("evidence")]

    # Numbering constants by key makes the fit the same in any order of files and lines.
    names = Vocabulary()
    for sort in sorted({sort for _, evidence in settled for sort in evidence.names}):
        old = known[sort]
        used = {old.add(name) for _, evidence in settled for name in evidence.names.get(sort, ())}
        names[sort] = Names(old.key, sorted((old[index] for index in used), key=old.key))

    ledger = Ledger(world.signatures, names, settled)
    observations = []
    for relation, sorts in sorted(world.signatures.items()):
        rows = ledger.settled(relation)
        decompose = relation not in DESCRIPTIONS
        observations.append(
            Observations(Signature(relation, sorts), rows["args"], rows["time"], decompose)
        )
    sizes = {sort: len(names[sort]) for sorts in world.signatures.values() for sort in sorts}
    oracle = fit_oracle(observations, sizes, **settings._asdict(), progress=progress)

    header, arrays = oracle.save()
    spellings = {sort: of_sort.spellings for sort, of_sort in names.items()}
    journal.put(
        Part(
            "oracle", {"settings": settings._asdict(), "names": spellings, "oracle": header}, arrays
        )
    )


def settle_told(journal: Journal) -> None:
    """Turn the reports told since the last fit into one source, like a file."""
    world = journal.world
    told = world.parts("told")
    if not told:
        return
    parts = []
    for mission, of_mission in groupby(told, key=lambda part: part.header["mission"]):
        run = list(of_mission)
        statements = {line: text for part in run for line, text in statements_of(part).items()}
        parts.append(evidence_part(told_evidence(run), statements, mission))
    for part in told:
        journal.remove(part.id)
    journal.add_source(Source(TOLD, TOLD, records=len(told)), parts)
