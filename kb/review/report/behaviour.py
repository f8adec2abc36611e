"""The page's observed episodes, and the states in which policies are unsure."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath

from ....imitation.segments import UNKNOWN
from ....review.page.content import PolicyDoubts
from ....review.page.timelines import BehaviourRun, Doubt, Timeline, Timelines, timelines
from ...behaviour.policies import Stored, all_stored
from ...storage.parts import Episode
from ...storage.world import World

MOST_DOUBTS = 10
_DRIVERS_SHOWN = 3


def behaviours(world: World, short: Mapping[str, str]) -> tuple[Timelines, list[PolicyDoubts]]:
    """`short` has the page's name for each source."""
    observed = {}
    for part in world.parts(Episode):
        source = world.source_name(part.source)
        if part.segments:
            observed[f"{source} {part.episode}".strip()] = _timeline(part, short[source]), part
    policies = [_policy(stored, observed, short) for stored in all_stored(world).values()]
    return timelines([line for line, _ in observed.values()], UNKNOWN), policies


def _timeline(part: Episode, source: str) -> Timeline:
    zero = part.segments[0]["start"]
    stretches = [
        BehaviourRun(
            of["behaviour"], of["start"] - zero, of["end"] - zero, f"{source}:{of['line']}"
        )
        for of in part.segments
    ]
    return Timeline(f"{source}, episode {part.episode}" if part.episode else source, stretches, [])


def _policy(
    stored: Stored, observed: Mapping[str, tuple[Timeline, Episode]], short: Mapping[str, str]
) -> PolicyDoubts:
    """It marks every doubt on its timeline, and describes the greatest."""
    shown, doubts = stored.shown, list[Doubt]()
    unsure = stored.unsure_rows(shown.states) if len(shown) else []
    for row in unsure:
        episode = str(shown.episodes[row])
        step, time = int((shown.episodes[:row] == episode).sum()), None
        timeline, part = observed.get(episode, (None, None))
        if timeline and part and (time := _time(timeline, part, step)) is not None:
            timeline.doubts.append(time)
        if len(doubts) == MOST_DOUBTS:
            continue
        where, decision = f"Example {step + 1:,}", stored.shown_decision(row)
        if line := shown.lines[row]:
            where = f"{short.get(source := str(shown.sources[row])) or _last_part(source)}:{line}"
        drivers = (f"{of.feature} = {_short(of.value)}" for of in decision.drivers[:_DRIVERS_SHOWN])
        doubts.append(
            Doubt(
                where,
                timeline.name if timeline else _last_part(episode),
                time,
                str(shown.labels[row]),
                *decision.ranked[0],
                decision.doubt or "",
                ", ".join(drivers),
            )
        )
    summary = str(stored.summary).removeprefix(f"Policy {stored.name}").lstrip(": ").split("\n")
    return PolicyDoubts(stored.name, summary, doubts, len(unsure) - len(doubts))


def _time(timeline: Timeline, part: Episode, step: int) -> float | None:
    """When in an episode a demonstration was taken. None came from its unknown stretches."""
    for stretch, steps in zip(timeline.stretches, part.rows, strict=True):
        if stretch.behaviour != UNKNOWN and (step := step - steps) < 0:
            return stretch.end + (stretch.end - stretch.start) * step / steps
    return None


def _short(value: float | str | None) -> str:
    return f"{value:.3g}" if isinstance(value, float) else value or "missing"


def _last_part(path: str) -> str:
    return PurePath(path).name or "the demonstrations"
