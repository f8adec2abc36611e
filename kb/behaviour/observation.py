"""Runs the filter over trajectories, and lays out what it finds as evidence and as parts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import File, Progress
from ...imitation.calibration import Parameters, adjusted, measured, noise_in, speed_in
from ...imitation.controllers import Consensus, Controller, library
from ...imitation.imm import IMM, Track
from ...imitation.segments import UNKNOWN, stretches
from ...imitation.verification import verified
from ...records.evidence import Collector
from ...records.reports import Reported
from ..ingest.add_source import Clash, add_file
from ..ingest.reading import Reading
from ..storage.journal import Journal
from ..storage.parts import Episode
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

    collector = Collector()
    parts = [_episode(*pair, collector) for pair in zip(trajectories, tracks, strict=True)]
    records = sum(len(part.segments) for part in parts)
    reading = Reading("trajectories", records, Reported.of(collector.evidence()), parts)
    return Observation(reading, parts, sigma, parameters)


def _speed_limit(controllers: Mapping[str, Controller]) -> float:
    return max((c.speed for c in controllers.values() if isinstance(c, Consensus)), default=0)


def _unknown_share(tracks: Sequence[Track]) -> float:
    modes = np.concatenate([track.modes for track in tracks])
    return float(np.mean(modes == tracks[0].behaviours.index(UNKNOWN)))


def _episode(trajectory: Trajectory, track: Track, collector: Collector) -> Episode:
    """Collect an execution for each robot in each known segment, which meets that robot's next."""
    segments, rows, latest = [], [], dict[str, str]()
    for mode, first, last in stretches(track.times, track.modes):
        behaviour, (start, end) = track.behaviours[mode], track.times[[first, last]].tolist()
        firsts = _first_lines(trajectory.lines[first : last + 1].T).tolist()
        lines = {robot: line for robot, line in zip(trajectory.team, firsts, strict=True) if line}
        confidence = round(float(track.chances[first + 1 : last + 1, mode].mean()), 3)
        segments.append(
            {"robots": list(lines), "behaviour": behaviour, "start": start, "end": end}
            | {"line": min(lines.values()), "confidence": confidence}
        )
        rows.append(last - first)
        doing = {} if behaviour == UNKNOWN else dict.fromkeys(lines, behaviour)
        for robot in doing:
            collector.add("process", (robot, behaviour), lines[robot], start, end - start)
            for relation in ("meet", "handover") if robot in latest else ():
                collector.add(
                    relation, (robot, latest[robot], robot, behaviour), lines[robot], start
                )
        latest = doing
    earliest: NDArray[Any] = _first_lines(np.sort(trajectory.lines[:-1])).astype(np.int32)
    arrays = {"lines": earliest, "team": track.robots[:-1], "environment": trajectory.others[:-1]}
    agents = trajectory.team, trajectory.environment
    return Episode(trajectory.episode, trajectory.teacher, *agents, segments, rows, arrays)


def _first_lines(lines: NDArray[np.intp]) -> NDArray[Any]:
    """In each row, the first that is not 0."""
    return np.asarray(lines[np.arange(len(lines)), (lines > 0).argmax(1)])


def keep_observation(journal: Journal, file: File, seen: Observation, clash: Clash) -> Observed:
    """Store what was found in a file, in place of what was found in it before."""
    # The segments stand for the settings, which cannot be hashed: a controller is any function.
    headers = json.dumps([part.encode()[0] for part in seen.episodes]).encode()
    settings = {"segments": hashlib.sha256(headers).hexdigest()[:16]}
    added = add_file(journal, file, seen.reading, settings, clash)
    team, others = agents_in(seen.episodes, "team"), agents_in(seen.episodes, "environment")
    segments = segments_in(added.source, seen.episodes)
    return Observed(
        str(file), added.status, list(team), list(others), seen.noise, seen.measured, segments
    )
