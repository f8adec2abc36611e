"""The names and demonstrations with which a KB takes part in a federated run."""

from __future__ import annotations

from typing import NamedTuple

from ...imitation.demonstrations import Demonstrations
from ..behaviour.policies import all_stored
from ..estimates.shared_tallies import KIND, row_labels
from ..storage.parts import Clause
from ..storage.world import World


class Holdings(NamedTuple):
    """It has no number from the logs. Those leave a KB only through `release`."""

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
