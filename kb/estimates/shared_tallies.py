"""What other sites have logged of each robot and process, as evidence for this KB's models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...mdrs.signature import Floats
from ...spellings import name_key
from ..storage.parts import SharedTallies
from ..storage.world import World
from .told import RobotFacts

KIND = "kind:"
"""What the label of a row of tallies begins with, if it is that of a kind of robot."""
_MOST_OF_KIND = 60
"""Robots of a kind differ, so the others' record is worth at most so many attempts of one's own."""


class Elsewhere(NamedTuple):
    """Fractional counts, which weigh as much as the KB's own.

    The columns are the world's processes. The rows are its robots, followed by those that only
    other sites have. A robot has what was released under its name, and under its kind.
    """

    wins: Floats
    losses: Floats
    unmarked: Floats
    """Executions with no known outcome."""
    of_kinds: dict[str, Floats]
    """Shape (2, processes): the wins and losses that a robot has for being of each kind."""


def row_labels(world: World) -> list[str]:
    """What each robot is tallied under: its kind if that is known, and else its name."""
    names, kinds = world.names["robot"], RobotFacts.of(world).kinds
    return [
        KIND + kind if (kind := kinds.get(name_key(name))) else names.key(name) for name in names
    ]


def shared_tallies(world: World) -> Elsewhere | None:
    """None unless a federated run has left tallies in the KB."""
    part = world.part(SharedTallies)
    if part is None:
        return None
    rows, columns = (
        positions_among(world, sort, keys)
        for sort, keys in (("robot", part.robots), ("process", part.processes))
    )
    rows += sorted(set(range(len(part.robots))) - set(rows))
    counts = np.pad(part.arrays["counts"].astype(float), ((0, 1), (0, 1), (0, 0)))[:, columns]
    of_kinds = {
        label: of_kind * _MOST_OF_KIND / (_MOST_OF_KIND + of_kind[:, :2].sum(1, keepdims=True))
        for label, of_kind in zip(part.robots, counts, strict=False)
        if label.startswith(KIND)
    }
    counts = counts[rows]
    for row, label in enumerate(row_labels(world)):
        counts[row] += of_kinds.get(label, 0)
    wins, losses, unmarked = np.moveaxis(counts, 2, 0)
    kinds = {label.removeprefix(KIND): of_kind.T[:2] for label, of_kind in of_kinds.items()}
    return Elsewhere(wins, losses, unmarked, kinds)


def record_elsewhere(world: World, robot: int, kind: str | None, process: int) -> str:
    """In words, what other sites add to a chance, if anything. An unknown name's number is -1."""
    if process < 0 or (tallies := shared_tallies(world)) is None:
        return ""
    counts = np.array([tallies.wins, tallies.losses])[:, :, process]
    if kind in tallies.of_kinds:
        who, (wins, losses) = f"robots of its kind, {kind},", tallies.of_kinds[kind][:, process]
    elif robot >= 0 and counts[:, robot].sum() >= 1:
        who, (wins, losses) = "a robot of this name", counts[:, robot]
    else:
        who, (wins, losses) = "other robots", counts.sum(1)
    return f"{who} succeeded {wins / (wins + losses):.0%} of the time" if wins + losses >= 1 else ""


def positions_among(world: World, sort: str, keys: Sequence[str]) -> list[int]:
    """Where each of the world's names of a sort is among these keys, or -1."""
    names, positions = world.names[sort], {key: position for position, key in enumerate(keys)}
    return [positions.get(names.key(name), -1) for name in names]
