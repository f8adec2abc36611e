"""The full refit: settle what was told, number the constants afresh and decompose each tensor."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import Literal, NamedTuple, get_args

from ...errors import InputError
from ...mdrs.oracle import Observations
from ...mdrs.signature import Signature
from ..evidence import Evidence, Rows
from ..journal import Journal
from ..parts import TOLD, Source, evidence_part, statements_of, told_evidence
from ..relations import DESCRIPTIONS, Sorts
from ..store import Part
from ..world import World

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
    from ...mdrs.fitting import fit_oracle

    evidence = _in_key_order(journal)
    journal.drop_world()  # The fit needs the room.
    observations = [
        observed(name, sorts, evidence.atoms[name])
        for name, sorts in sorted(evidence.sorts.items())
    ]
    sizes = {sort: len(names) for sort, names in evidence.names.items()}
    oracle, arrays = fit_oracle(observations, sizes, **settings._asdict(), progress=progress).save()
    header = {"settings": settings._asdict(), "names": evidence.names, "oracle": oracle}
    journal.put(Part("oracle", header, arrays))


def observed(relation: str, sorts: Sorts, rows: Rows) -> Observations:
    """A relation's rows as a fit takes them."""
    decompose = relation not in DESCRIPTIONS
    return Observations(Signature(relation, sorts), rows["args"], rows["time"], decompose)


def _in_key_order(journal: Journal) -> Evidence:
    """All evidence, numbered in a way that owes nothing to the order of files and lines."""
    spelled_first = journal.world.names
    settle_told(journal)
    world = journal.world
    world.names.update(spelled_first)
    atoms = {relation: world.ledger.settled(relation) for relation in world.signatures}
    sorts = sorted({sort for sorts in world.signatures.values() for sort in sorts})
    names = {sort: world.names[sort].spellings for sort in sorts}
    evidence = Evidence(world.signatures, names, atoms)
    used = evidence.used()
    for sort, positions in used.items():
        positions.sort(key=list(map(world.names[sort].key, names[sort])).__getitem__)
    return evidence.keeping(used)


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
