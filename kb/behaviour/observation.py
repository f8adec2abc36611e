"""Runs the filter over trajectories, and lays out what it finds as evidence and as parts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from ...imitation.calibration import noise_in, speed_in
from ...imitation.controllers import Consensus, Controller
from ...imitation.imm import IMM, Track
from ...imitation.segments import UNKNOWN, Stretch, stretches
from ..evidence import Collector
from ..intake import Reading
from ..learning import Progress
from ..store import Part
from .episodes import EPISODE
from .trajectories import Trajectory


def observation(
    trajectories: Sequence[Trajectory],
    controllers: Mapping[str, Controller],
    noise: float | None,
    progress: Progress | None,
) -> tuple[Reading, float]:
    """The reading of these trajectories, and the noise that was assumed."""
    logs = [(trajectory.times, trajectory.robots) for trajectory in trajectories]
    noise = noise_in(logs) if noise is None else noise
    limits = [each.speed for each in controllers.values() if isinstance(each, Consensus)]
    imm = IMM(controllers, noise=noise, speed=max([speed_in(logs), *limits]))
    collector, parts = Collector(), []
    for done, trajectory in enumerate(trajectories):
        if progress:
            progress("filtering", done / len(trajectories))
        track = imm.run(trajectory.times, trajectory.robots, trajectory.others)
        found = stretches(track.times, track.modes)
        _collect(collector, trajectory, track, found)
        parts.append(_part(trajectory, track, found))
    records = sum(len(part.header["segments"]) for part in parts)
    return Reading("trajectories", records, collector.evidence(), parts=parts), noise


def fingerprint(reading: Reading) -> str:
    """Tells one outcome from another, as settings cannot: a controller may be any function."""
    headers = json.dumps([part.header for part in reading.parts])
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


def _part(trajectory: Trajectory, track: Track, found: list[Stretch]) -> Part:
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
    header = {
        "episode": trajectory.episode,
        "teacher": trajectory.teacher,
        "team": trajectory.team,
        "environment": trajectory.environment,
        "segments": segments,
        "rows": [stretch.last - stretch.first for stretch in found],
    }
    return Part(EPISODE, header, {"team": track.robots[:-1], "environment": trajectory.others[:-1]})
