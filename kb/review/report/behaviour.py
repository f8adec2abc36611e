"""The page's observed episodes on one time axis, and the states in which policies are unsure."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath
from types import SimpleNamespace
from typing import NamedTuple

from ....imitation.segments import UNKNOWN
from ....review.page.trends import ticks
from ...behaviour.policies import Stored, all_stored
from ...storage.parts import Episode
from ...storage.world import World

MOST_EPISODES, MOST_STRETCHES, MOST_DOUBTS = 30, 3000, 10


class _Timeline(NamedTuple):
    """Its times are seconds from the start of the episode."""

    source: str
    episode: Episode
    doubts: list[float]
    """Each moment at which a policy is unsure."""

    @property
    def name(self) -> str:
        number = self.episode.episode
        return f"{self.source}, episode {number}" if number else self.source

    @property
    def stretches(self) -> list[tuple[str, float, float, int]]:
        """The behaviour, start, end and line of each."""
        segments, zero = self.episode.segments, self.episode.segments[0]["start"]
        return [(s["behaviour"], s["start"] - zero, s["end"] - zero, s["line"]) for s in segments]

    def time_of(self, step: int) -> float | None:
        """When a demonstration was taken. None came from the unknown stretches."""
        for (behaviour, start, end, _), steps in zip(
            self.stretches, self.episode.rows, strict=True
        ):
            if behaviour != UNKNOWN and (step := step - steps) < 0:
                return float(end + (end - start) * step / steps)
        return None

    def trouble(self) -> tuple[int, float]:
        unknown = (end - start for what, start, end, _ in self.stretches if what == UNKNOWN)
        return len(self.doubts), sum(unknown)


def behaviours(world: World, short: Mapping[str, str]) -> dict[str, object]:
    """Where not all episodes fit, the most troubled are kept. `short` names each source."""
    observed = {}
    for part in world.parts(Episode):
        source = world.source_name(part.source)
        if part.segments:
            observed[f"{source} {part.episode}".strip()] = _Timeline(short[source], part, [])
    policies = [_policy(stored, observed, short) for stored in all_stored(world).values()]
    kept, room = set(), MOST_STRETCHES
    for line in sorted(observed.values(), key=_Timeline.trouble, reverse=True)[:MOST_EPISODES]:
        if room > 0:
            kept.add(line.name)
            room -= len(line.episode.segments) + len(line.doubts)
    shown = [line for line in observed.values() if line.name in kept]
    stretches = [stretch for line in shown for stretch in line.stretches]
    seconds = max((end for _, _, end, _ in stretches), default=0) or 1
    timelines = SimpleNamespace(
        episodes=shown,
        left_out=len(observed) - len(shown),
        behaviours=sorted({behaviour for behaviour, *_ in stretches}),
        seconds=seconds,
        ticks=ticks(seconds),
    )
    return {"timelines": timelines, "policies": policies}


def _policy(
    stored: Stored, observed: Mapping[str, _Timeline], short: Mapping[str, str]
) -> SimpleNamespace:
    """It marks every doubt on its timeline, and describes the greatest."""
    shown, doubts = stored.shown, list[SimpleNamespace]()
    unsure = stored.unsure_rows(shown.states) if len(shown) else []
    for row in unsure:
        episode = str(shown.episodes[row])
        step, timeline = int((shown.episodes[:row] == episode).sum()), observed.get(episode)
        time = timeline.time_of(step) if timeline else None
        if timeline and time is not None:
            timeline.doubts.append(time)
        if len(doubts) < MOST_DOUBTS:
            source, line = str(shown.sources[row]), shown.lines[row]
            place = f"{short.get(source) or _last_part(source)}:{line}"
            doubt = SimpleNamespace(
                where=place if line else f"Example {step + 1:,}",
                episode=timeline.name if timeline else _last_part(episode),
                time=time,
                expert_choice=str(shown.labels[row]),
                decision=stored.shown_decision(row),
            )
            doubts.append(doubt)
    summary = str(stored.summary).removeprefix(f"Policy {stored.name}").lstrip(": ").split("\n")
    return SimpleNamespace(name=stored.name, summary=summary, doubts=doubts, count=len(unsure))


def _last_part(path: str) -> str:
    return PurePath(path).name or "the demonstrations"
