"""Keeps the results of a federated run.

They are one source, named `shared`, so they are listed and forgotten like a file.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...imitation.policy import Policy
from ...tabulation import counted
from ..behaviour.policies import adopt
from ..estimates.shared_tallies import positions_among
from ..ingest.add_reports import discard_fit
from ..storage.journal import Journal
from ..storage.parts import SharedFactors, SharedTallies, Sharing, Source
from ..storage.world import World
from .tallies import FAILED, SUCCEEDED, UNMARKED, Tallies

SHARED = "shared"


class SharedRun(NamedTuple):
    """The last run that a KB took part in."""

    sites: list[str]
    rounds: int
    models: list[str]
    trust: dict[str, dict[str, float]]
    """For each policy, the weight of each of this site's teachers. A usual one has 1."""

    @classmethod
    def of(cls, world: World) -> SharedRun | None:
        part = world.part(Sharing)
        return cls(part.sites, part.rounds, part.models, part.trust) if part else None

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


def keep_shared(
    journal: Journal, run: SharedRun, tallies: Sequence[Tallies], policies: Mapping[str, Policy]
) -> None:
    """Store the results of a run in place of the last run's."""
    world = journal.world
    evidence = [_combined(world, tallies)] if tallies else []
    had_evidence = world.part(SharedTallies) or world.parts(SharedFactors)
    for old in [source for source in world.sources if source.kind == SHARED]:
        journal.remove_source(old)
    source = Source(SHARED, records=len(run.models), name=SHARED)
    journal.add_source(source, [Sharing(*run), *evidence])
    for name, policy in policies.items():
        adopt(journal, name, policy)
    if evidence or had_evidence:
        discard_fit(journal)


def _combined(world: World, releases: Sequence[Tallies]) -> SharedTallies:
    """The sum of other sites' releases over all of their names, with the noise taken out."""
    from .denoising import NoisySum

    robots = sorted({key for release in releases for key in release.robots})
    processes = sorted({key for release in releases for key in release.processes})
    shape = len(robots), len(processes)
    outcomes, unmarked = NoisySum(*shape), np.zeros(shape)
    for release in releases:
        rows = np.searchsorted(robots, np.array(release.robots, str))
        columns = np.searchsorted(processes, np.array(release.processes, str))
        counts, judged = _interpreted(release)
        outcomes.add(rows, columns[judged], counts[:, judged, :UNMARKED], release.epsilon)
        others = np.where(judged, counts[..., UNMARKED], counts.sum(2))
        np.add.at(unmarked, np.ix_(rows, columns), others)
    own = _executions(world, robots, processes)
    counts = np.dstack([outcomes.denoised(own), unmarked.clip(min=0)]).astype(np.float32)
    return SharedTallies(robots, processes, outcomes.variance, {"counts": counts})


def _interpreted(release: Tallies) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """A release's counts, and the processes whose successes and failures can be trusted.

    An outcome whose total could well be noise is taken to be absent. As in a log,
    unmarked executions succeeded if only failures are reported. Where they outnumber the stated
    successes it is not known whether they did, and the failures alone would mislead.
    """
    from .denoising import noise_margin

    counts = release.counts
    margin = noise_margin(counts[..., 0].size, release.epsilon)
    successes, failures, unmarked = counts.sum((0, 1)) > margin
    read = counts.astype(np.int64) * [successes or not unmarked, successes or failures, unmarked]
    if failures and unmarked and not successes:
        read, unmarked = read[..., [UNMARKED, FAILED, SUCCEEDED]], False
    mostly_unmarked = read[..., UNMARKED].sum(0) > read[..., SUCCEEDED].sum(0)
    return read, (successes or failures) & ~(unmarked & mostly_unmarked)


def _executions(world: World, robots: list[str], processes: list[str]) -> NDArray[np.int64]:
    """How often this KB's own executions have each pair of these keys."""
    rows, columns = (
        np.array(positions_among(world, sort, keys), int)[world.executions[sort]]
        for sort, keys in (("robot", robots), ("process", processes))
    )
    counts = np.zeros((len(robots) + 1, len(processes) + 1), np.int64)
    np.add.at(counts, (rows, columns), 1)
    return counts[:-1, :-1]
