"""The episodes that were observed, as segments and as demonstrations."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...errors import InputError
from ...imitation.demonstrations import Demonstrations
from ...imitation.segments import UNKNOWN
from ...records.names import Names
from ...spellings import name_key
from ..storage.parts import Episode, Side
from ..storage.world import World
from .results import Segment


def segments_in(source: str, parts: Iterable[Episode]) -> list[Segment]:
    return [Segment(source, part.episode, **segment) for part in parts for segment in part.segments]


def agents_in(parts: Iterable[Episode], *sides: Side) -> Names:
    """Those who were ever on these sides, `environment` or `team`."""
    named = (name for side in sides for part in parts for name in part.agents(side))
    return Names.among(name_key, named)


def observed_demonstrations(world: World, robot_state: bool) -> Demonstrations:
    """Each observed state with the known behaviour that followed. An absent agent is missing."""
    parts = world.parts(Episode)
    if not parts:
        raise InputError("nothing has been observed yet; observe trajectories, or give a table")
    sides: tuple[Side, ...] = ("environment", "team") if robot_state else ("environment",)
    agents = agents_in(parts, *sides)
    if not agents:
        raise InputError(
            "no agent was observed as the environment; observe again with --environment, "
            "or say --robot-state"
        )
    features = [f"{agent}_{axis}" for agent in agents for axis in "xy"]
    episodes = []
    for part in parts:
        labels = np.repeat([segment["behaviour"] for segment in part.segments], part.rows)
        states = np.full((len(labels), len(agents), 2), np.nan)
        for side in sides:
            states[:, [agents.add(name) for name in part.agents(side)]] = part.arrays[side]
        source, lines = world.source_name(part.source), part.arrays["lines"]
        episode = f"{source} {part.episode}".strip()
        shown = Demonstrations.of(features, states, labels, part.teacher, episode, source, lines)
        episodes.append(shown[labels != UNKNOWN])
    return Demonstrations.joined(episodes)
