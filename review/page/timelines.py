"""Observed behaviours along one time axis, with the moments at which a policy is unsure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

MOST_EPISODES, MOST_STRETCHES = 30, 3000


class BehaviourRun(NamedTuple):
    """A team's running of one behaviour. Times are seconds from the start of its episode."""

    behaviour: str
    start: float
    end: float
    line: str


class Doubt(NamedTuple):
    """A state in which a policy is unsure."""

    where: str
    """Its file and line."""
    episode: str
    time: float | None
    """Seconds into the episode, if it was observed."""
    expert_choice: str
    choice: str
    chance: float
    why: str
    drivers: str


class Timeline(NamedTuple):
    name: str
    stretches: Sequence[BehaviourRun]
    doubts: list[float]
    """Each moment at which a policy is unsure."""


class Timelines(NamedTuple):
    episodes: list[Timeline]
    left_out: int
    behaviours: list[str]
    seconds: float
    """The length of the axis."""
    ticks: list[float]


def timelines(episodes: Sequence[Timeline], unknown: str) -> Timelines:
    """Where not all fit, those with most doubts are kept, and then those most `unknown`."""

    def trouble(episode: Timeline) -> tuple[int, float]:
        unexplained = (of.end - of.start for of in episode.stretches if of.behaviour == unknown)
        return len(episode.doubts), sum(unexplained)

    kept, room = set(), MOST_STRETCHES
    for episode in sorted(episodes, key=trouble, reverse=True)[:MOST_EPISODES]:
        if room > 0:
            kept.add(episode.name)
            room -= len(episode.stretches) + len(episode.doubts)
    shown = [episode for episode in episodes if episode.name in kept]
    stretches = [stretch for episode in shown for stretch in episode.stretches]
    seconds = max((stretch.end for stretch in stretches), default=0) or 1
    behaviours = sorted({stretch.behaviour for stretch in stretches})
    return Timelines(shown, len(episodes) - len(shown), behaviours, seconds, _ticks(seconds))


def _ticks(seconds: float) -> list[float]:
    """At most five round numbers from 0 on.

    >>> _ticks(130)
    [0, 50, 100]
    """
    power = 10 ** math.floor(math.log10(seconds / 5))
    step = next(power * times for times in (1, 2, 5, 10) if seconds / (power * times) < 5)
    return [step * number for number in range(int(seconds / step) + 1)]
