"""What a KB has learned from other sites: how it is kept, and applied again at each refit.

It is one source, named `shared`, so it is listed and forgotten like a file.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..mdrs.decomposition import Decomposition
from .behaviour.mixin import Behaviour
from .parts import Source
from .store import Part
from .tabulation import counted
from .world import World

if TYPE_CHECKING:
    from ..imitation.policy import Policy

SHARED = "shared"
FLOOR = 0.02
"""Added to what other sites expect of every atom, so that their silence rules nothing out."""
HEADROOM = 8
"""How many times more a guess may be worth with other sites behind it."""


class Sharing(NamedTuple):
    """The last run that a KB took part in."""

    sites: list[str]
    rounds: int
    models: list[str]
    trust: dict[str, dict[str, float]]
    """For each policy, the weight of each of this site's teachers. A usual one has 1."""

    @classmethod
    def of(cls, world: World) -> Sharing | None:
        part = world.part(SHARED)
        return cls(**part.header) if part else None

    def __str__(self) -> str:
        lines = [
            f"Shared among {', '.join(self.sites)} in {counted(self.rounds, 'round')}: "
            + ", ".join(self.models)
        ]
        for policy, weights in self.trust.items():
            if doubted := [
                f"{who} {weight:.2f}" for who, weight in weights.items() if weight < 0.5
            ]:
                lines.append(f"  Teachers of {policy} who weighed under half: {', '.join(doubted)}")
        return "\n".join(lines)


def factors_part(
    relation: str,
    names: Mapping[str, Sequence[str]],
    masses: NDArray[Any],
    factors: Sequence[NDArray[Any]],
) -> Part:
    """Other sites' components of a relation, over their names. Each number is an exponent of 2."""
    arrays = {"masses": masses, **{str(mode): factor for mode, factor in enumerate(factors)}}
    return Part("factors", {"names": names}, arrays, relation)


class Federating(Behaviour):
    def _keep_shared(
        self, sharing: Sharing, parts: Sequence[Part], policies: Mapping[str, Policy]
    ) -> None:
        """Store the results of a run in place of the last run's, all or none."""
        with self._writing() as journal:
            world = journal.world
            refits = parts or world.parts("factors") or world.part("outcomes", SHARED)
            for old in [source for source in world.sources if source.kind == SHARED]:
                journal.remove_source(old)
            source = Source(SHARED, SHARED, records=len(sharing.models))
            journal.add_source(source, [Part(SHARED, sharing._asdict()), *parts])
            for name, policy in policies.items():
                self.adopt(name, policy)
            if refits:
                self._refit(journal)

    def _fitted(self, world: World) -> Iterator[Part]:
        yield from super()._fitted(world)
        fit = world.part("oracle")
        shared = [
            p for p in world.parts("factors") if world.oracle[p.name].model.method == "poisson"
        ]
        if fit and shared:
            for part in shared:
                structure = world.oracle[part.name]
                structure.model = replace(
                    structure.model,
                    largest_guess=structure.model.largest_guess * HEADROOM,
                    bias=structure.model.bias - math.log(HEADROOM),
                )
                structure.lean_on(_decomposition(world, part))
            header, arrays = world.oracle.save()
            yield Part("oracle", {**fit.header, "oracle": header}, arrays)


def _decomposition(world: World, part: Part) -> Decomposition:
    """The components over this site's constants, and a flat one."""
    matrices = []
    for mode, sort in enumerate(world.signatures[part.name]):
        theirs, names = np.exp2(part.arrays[str(mode)].astype(float)), world.names[sort]
        rows = {key: row for row, key in enumerate(part.header["names"][sort])}
        theirs = np.vstack([theirs, theirs.min(0)])
        own = theirs[[*(rows.get(names.key(name), -1) for name in names), -1]]
        matrices.append(np.column_stack([own, np.ones(len(own))]))
    matrices[0] *= np.append(np.exp2(part.arrays["masses"].astype(float)), FLOOR)
    return Decomposition.of(matrices)
