"""Runs the filter over trajectories, and lays out what it finds as evidence and as parts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...aliases import File, Progress
from ...imitation.calibration import noise_in, speed_in
from ...imitation.controllers import Consensus, Controller, library
from ...imitation.imm import IMM, Track
from ...imitation.segments import UNKNOWN, Stretch, stretches
from ...imitation.shapes import Parameters, adjusted, measured
from ...imitation.verification import verified
from ...records.evidence import Collector
from ...records.reports import Reported
from ..ingest.add_source import Clash, add_file
from ..ingest.reading import Reading
from ..storage.journal import Journal
from ..storage.parts import (
    Episode,
)
from .episodes import agents_in, segments_in
from .results import Observed
from .trajectories import Trajectory

UNEXPLAINED = 0.05
"""With more than this share of a log unknown, the controllers' parameters are measured on it."""


class Observation(NamedTuple):
    reading: Reading
    episodes: list[Episode]
    noise: float
    measured: dict[str, Parameters]


def observation(
    trajectories: Sequence[Trajectory],
    controllers: Mapping[str, Controller] | None,
    noise: float | None,
    progress: Progress | None,
) -> Observation:
    """The reading of these trajectories, and the noise and parameters that were taken for it."""
    controllers = library() if controllers is None else controllers
    logs = [(trajectory.times, trajectory.robots) for trajectory in trajectories]
    sigma, speed = noise_in(logs) if noise is None else noise, speed_in(logs)

    def follow(controllers: Mapping[str, Controller], stage: str) -> Iterator[Track]:
        fastest = max(speed, _speed_limit(controllers))
        imm = IMM(controllers, noise=sigma, speed=fastest)
        for done, trajectory in enumerate(trajectories):
            if progress:
                progress(stage, done / len(trajectories))
            seen = trajectory.robots, trajectory.others
            yield verified(imm.run(trajectory.times, *seen), controllers, *seen, sigma, fastest)

    tracks, parameters = list(follow(controllers, "filtering")), {}
    # A filter for much faster robots is lax enough to find a controller in any motion.
    if _unknown_share(tracks) > UNEXPLAINED or speed < _speed_limit(controllers) / 2:
        guess = measured(controllers, ((t.times, t.robots, t.others) for t in trajectories), speed)
        again = list(follow(adjusted(controllers, guess), "filtering again")) if guess else tracks
        if sum(track.fit for track in again) > sum(track.fit for track in tracks):
            tracks, parameters = again, guess

    collector, parts = Collector(), []
    for trajectory, track in zip(trajectories, tracks, strict=True):
        found = stretches(track.times, track.modes)
        _collect(collector, trajectory, track, found)
        parts.append(_part(trajectory, track, found))
    records = sum(len(part.segments) for part in parts)
    reading = Reading("trajectories", records, Reported.of(collector.evidence()), parts)
    return Observation(reading, parts, sigma, parameters)


def _speed_limit(controllers: Mapping[str, Controller]) -> float:
    return max((c.speed for c in controllers.values() if isinstance(c, Consensus)), default=0)


def _unknown_share(tracks: Sequence[Track]) -> float:
    modes = np.concatenate([track.modes for track in tracks])
    return float(np.mean(modes == tracks[0].behaviours.index(UNKNOWN)))


def fingerprint(reading: Reading) -> str:
    """A hash of the segments found. The settings cannot be hashed: a controller is any function."""
    headers = json.dumps([part.encode()[0] for part in reading.parts])
    return hashlib.sha256(headers.encode()).hexdigest()[:16]


def _lines(trajectory: Trajectory, stretch: Stretch) -> dict[str, int]:
    """The first line of each robot that was seen in a stretch."""
    lines = trajectory.lines[stretch.first : stretch.last + 1].T
    firsts = lines[np.arange(len(lines)), (lines > 0).argmax(1)].tolist()
    return {robot: line for robot, line in zip(trajectory.team, firsts, strict=True) if line}


def _collect(
    collector: Collector, trajectory: Trajectory, track: Track, found: list[Stretch]
) -> None:
    """An execution for each robot in each known stretch, which meets that robot's next."""
    seen = [{} if track.behaviours[s.mode] == UNKNOWN else _lines(trajectory, s) for s in found]
    for stretch, lines in zip(found, seen, strict=True):
        start, end = track.times[[stretch.first, stretch.last]].tolist()
        for robot, line in lines.items():
            behaviour = track.behaviours[stretch.mode]
            collector.add("process", (robot, behaviour), line, start, end - start)
    for (before, earlier), (after, lines) in pairwise(zip(found, seen, strict=True)):
        for robot in filter(earlier.__contains__, lines):
            atom = robot, track.behaviours[before.mode], robot, track.behaviours[after.mode]
            for relation in ("meet", "handover"):
                collector.add(relation, atom, lines[robot], track.times[after.first])


def _part(trajectory: Trajectory, track: Track, found: list[Stretch]) -> Episode:
    segments = []
    for stretch in found:
        lines = _lines(trajectory, stretch)
        chances = track.chances[stretch.first + 1 : stretch.last + 1, stretch.mode]
        segments.append(
            {
                "robots": list(lines),
                "behaviour": track.behaviours[stretch.mode],
                "start": float(track.times[stretch.first]),
                "end": float(track.times[stretch.last]),
                "line": min(lines.values()),
                "confidence": round(float(chances.mean()), 3),
            }
        )
    rows = [stretch.last - stretch.first for stretch in found]
    arrays: dict[str, np.ndarray] = {
        "team": track.robots[:-1],
        "environment": trajectory.others[:-1],
    }
    arrays["lines"] = np.ma.masked_equal(trajectory.lines[:-1], 0).min(1).filled(0).astype(np.int32)
    agents = trajectory.team, trajectory.environment
    return Episode(trajectory.episode, trajectory.teacher, *agents, segments, rows, arrays)


def keep_observation(journal: Journal, file: File, seen: Observation, clash: Clash) -> Observed:
    """Store what was found in a file, in place of what was found in it before."""
    added = add_file(journal, file, seen.reading, {"segments": fingerprint(seen.reading)}, clash)
    team, others = agents_in(seen.episodes, "team"), agents_in(seen.episodes, "environment")
    segments = segments_in(added.source, seen.episodes)
    return Observed(
        str(file), added.status, list(team), list(others), seen.noise, seen.measured, segments
    )
