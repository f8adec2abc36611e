"""A second look at what the filter found: does the controller foretell the next few seconds?

The filter judges one step at a time, and forgives each step some error. So it can take a team that
gathers in one spot for a formation that is slow to open out. Running the controller
shows otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .controllers import Controller
from .features import Floats
from .imm import LONGEST_STEP, Track, velocities_of
from .segments import UNKNOWN, stretches

Indices = NDArray[np.intp]

HORIZON = 3.0
"""For how many seconds, at most, a controller is run from where the robots were seen."""
TOLERANCE = 0.1
"""An error under this share of the way that a robot can go meanwhile, plus the noise, is none."""
MARGIN = 3.0
"""A controller is refuted if its error is this many times that of mere gathering or drifting."""
GLIMPSE = 1.5
"""A controller that fits for fewer seconds, as the motion turns unknown, may fit by chance."""


def verified(
    track: Track,
    controllers: Mapping[str, Controller],
    seen: Floats,
    others: Floats,
    noise: float,
    speed: float,
) -> Track:
    """The same track, but `unknown` wherever its controller is refuted.

    `seen`, `others`, `noise` and `speed` are what the filter was given.
    """
    track = replace(track, chances=track.chances.copy())
    times, unknown = track.times, np.equal(track.behaviours, UNKNOWN)
    robots = np.where(np.isnan(seen), track.robots, seen)
    others = others[:, ~np.isnan(others).any((0, 2))]
    for mode, first, last in stretches(times, track.modes):
        name, (starts, stops) = track.behaviours[mode], _windows(times, first, last)
        if name == UNKNOWN or not len(starts):
            continue
        seconds, foretold = times[stops] - times[starts], robots[starts]
        steps = math.ceil(seconds.max() / LONGEST_STEP)
        for step in range(steps):
            around = others[starts + (stops - starts) * step // steps]
            velocities = velocities_of(name, controllers[name], foretold, around)
            foretold = foretold + velocities * (seconds / steps)[:, None, None]
        error = _root_mean_square(foretold - robots[stops])
        allowed = TOLERANCE * speed * seconds + 3 * noise
        is_refuted = error > np.fmax(allowed, MARGIN * _plain_error(robots[starts], robots[stops]))
        for start, stop in zip(starts[is_refuted], stops[is_refuted], strict=True):
            track.chances[start + 1 : stop + 1] = unknown
    for start, stop in _preludes(track, robots):
        track.chances[start + 1 : stop + 1] = unknown
    return track


def _windows(times: Floats, first: int, last: int) -> tuple[Indices, Indices]:
    """The first and last sample of each of the even parts of a stretch, bar gaps in the log."""
    count = math.ceil((times[last] - times[first]) / HORIZON)
    marks = np.linspace(times[first], times[last], count + 1)
    bounds = np.unique(times.searchsorted(marks).clip(first, last))
    is_short = np.diff(times[bounds]) < 2 * HORIZON
    return bounds[:-1][is_short], bounds[1:][is_short]


def _preludes(track: Track, robots: Floats) -> Iterator[tuple[int, int]]:
    """The stretches that are only the start of the unknown motion after them.

    Each is a glimpse, or the way into a formation that the team passes through as it gathers.
    """
    spreads = _root_mean_square(robots - robots.mean(1, keepdims=True))
    smallest = None  # The team's least spread in the unknown motion that follows.
    for mode, first, last in reversed(stretches(track.times, track.modes)):
        quarters = spreads[np.linspace(first, last, 5).astype(int)]
        if track.behaviours[mode] != UNKNOWN:
            shrinks = (quarters[1:] < 0.97 * quarters[:-1]).all()
            is_brief = track.times[last] - track.times[first] < GLIMPSE
            if smallest is None or not (is_brief or (shrinks and 2 * smallest < spreads[last])):
                smallest = None
                continue
            yield first, last
        smallest = spreads[first : last + 1].min(initial=smallest or math.inf)


def _plain_error(before: Floats, after: Floats) -> Floats:
    """How far each team ended from where gathering, scattering or drifting would best put it."""
    old, new = (teams - teams.mean(1, keepdims=True) for teams in (before, after))
    scale = (old * new).sum((1, 2)) / np.maximum((old**2).sum((1, 2)), 1e-12)
    return _root_mean_square(new - scale[:, None, None] * old)


def _root_mean_square(errors: Floats) -> Floats:
    return np.asarray(np.sqrt((errors**2).sum(2).mean(1)))
