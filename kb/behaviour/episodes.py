"""The episodes that were observed, as segments and as demonstrations.

An `episode` part holds its segments, the number of rows in each, and for each row the positions of
the environment and the estimated positions of the team.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...errors import InputError
from ...grammar.words import name_key
from ...imitation.demonstrations import Demonstrations
from ...imitation.segments import UNKNOWN
from ..names import Names
from ..store import Part
from ..world import World
from .results import Segment

EPISODE = "episode"


def segments_in(source: str, parts: Iterable[Part]) -> list[Segment]:
    return [
        Segment(source, part.header["episode"], **segment)
        for part in parts
        for segment in part.header["segments"]
    ]


def agents_in(parts: Iterable[Part], *sides: str) -> Names:
    """Those who were ever on these sides, `environment` or `team`."""
    named = (name for side in sides for part in parts for name in part.header[side])
    return Names.among(name_key, named)


def observed_demonstrations(world: World, robot_state: bool) -> Demonstrations:
    """Each observed state with the known behaviour that followed. An absent agent is missing."""
    parts = world.parts(EPISODE)
    if not parts:
        raise InputError("nothing has been observed yet; observe trajectories, or give a table")
    sides = ("environment", "team") if robot_state else ("environment",)
    agents = agents_in(parts, *sides)
    if not agents:
        raise InputError(
            "no agent was observed as the environment; observe again with --environment, "
            "or say --robot-state"
        )
    features = [f"{agent}_{axis}" for agent in agents for axis in "xy"]
    episodes = []
    for part in parts:
        header = part.header
        labels = np.repeat([segment["behaviour"] for segment in header["segments"]], header["rows"])
        states = np.full((len(labels), len(agents), 2), np.nan)
        for side in sides:
            states[:, [agents.add(name) for name in header[side]]] = part.arrays[side]
        episode = f"{world.source(part).name} {header['episode']}".strip()
        shown = Demonstrations.of(features, states, labels, header["teacher"], episode)
        episodes.append(shown[labels != UNKNOWN])
    return Demonstrations.joined(episodes)
