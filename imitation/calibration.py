"""What the filter needs, measured on the log: noise, speed and the controllers' parameters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from .controllers import (
    CircleFormation,
    ConeFormation,
    Consensus,
    Controller,
    CyclicPursuit,
    LeaderFollower,
    Plane,
    Point,
    ring,
    wedge,
)
from .features import Floats

Logs = Iterable[tuple[Floats, Floats]]
"""Rising times, and positions of shape (times, robots, 2) with NaN where a robot was not seen."""

LEAST_NOISE = 0.001
LEAST_SPEED = 0.01
FRAME = 0.5
"""The seconds over which positions are averaged."""
FEWEST_FRAMES = 4
"""A shape that is held for fewer may be an accident."""
SMALLEST = 0.01
"""Robots within this many metres of their centroid hold no shape."""
TOLERANCE = 0.1
"""How far from a shape the robots may be, as a share of its size."""
STEADY = 0.05
"""A shape that grows or turns by less than this share or angle in a second is not changing."""
ANGLES = np.arange(30.0, 180.0, 5.0)

Parameters = dict[str, Any]


def noise_in(logs: Logs) -> float:
    """A coordinate's standard error, from how far samples lie off their neighbours' line."""
    residuals = [np.empty((0, 2))]
    for times, path in _paths(logs):
        along = ((times[1:-1] - times[:-2]) / (times[2:] - times[:-2]))[:, None]
        off = path[1:-1] - (1 - along) * path[:-2] - along * path[2:]
        residuals.append(abs(off) / np.sqrt(1 + along**2 + (1 - along) ** 2))
    # A quantile ignores sharp turns and glitches. Four in five normal errors are under 1.28 sigma.
    return max(_quantile(residuals, 0.8) / 1.2816, LEAST_NOISE)


def speed_in(logs: Logs) -> float:
    """How fast the robots go when they hurry, over a second or more so that noise counts little."""
    speeds = [np.empty(0)]
    for times, path in _paths(logs):
        later = times.searchsorted(times + 1)
        now = np.flatnonzero(later < len(times))
        distances = np.linalg.norm(path[later[now]] - path[now], axis=1)
        speeds.append(distances / (times[later[now]] - times[now]))
    return max(_quantile(speeds, 0.95), LEAST_SPEED)


def measured(
    controllers: Mapping[str, Controller],
    logs: Iterable[tuple[Floats, Floats, Floats]],
    speed: float,
) -> dict[str, Parameters]:
    """By controller, what the shapes that the team holds show of parameters left unset."""
    held: dict[type, list[Parameters]] = {}
    for times, robots, others in logs:
        for kind, parameters in _shapes(_frames(times, robots), alone=not others.size):
            held.setdefault(kind, []).append(parameters)
    shown = {kind: _medians(rows) for kind, rows in held.items() if len(rows) >= FEWEST_FRAMES}
    centres = [parameters["centre"] for parameters in shown.values() if "centre" in parameters]
    shared = {"speed": round(speed, 3)} | ({"centre": centres[0]} if centres else {})
    found = {}
    for name, each in controllers.items():
        if isinstance(each, Consensus):
            unset = [f.name for f in fields(each) if getattr(each, f.name) == f.default]
            known = shared | shown.get(type(each), {})
            found[name] = {key: known[key] for key in unset if key in known}
    return {name: parameters for name, parameters in found.items() if parameters}


def adjusted(
    controllers: Mapping[str, Controller], parameters: Mapping[str, Parameters]
) -> dict[str, Controller]:
    return {
        name: replace(each, **parameters.get(name, {})) if isinstance(each, Consensus) else each
        for name, each in controllers.items()
    }


def _paths(logs: Logs) -> Iterator[tuple[Floats, Floats]]:
    """The times and positions at which each robot was seen."""
    for times, robots in logs:
        for path in robots.swapaxes(0, 1):
            seen = ~np.isnan(path).any(1)
            yield times[seen], path[seen]


def _quantile(parts: list[Floats], share: float) -> float:
    values = np.concatenate(parts)
    return float(np.quantile(values, share)) if values.size else 0.0


def _frames(times: Floats, robots: Floats) -> Plane:
    """Frames by robots: each one's mean position."""
    count = int((times[-1] - times[0]) / FRAME)
    clock = times[0] + FRAME * np.arange(0, count, 1 / 8)
    dense = [np.interp(clock, when, path @ [1, 1j]) for when, path in _paths([(times, robots)])]
    return np.asarray(np.reshape(dense, (len(dense), count, 8)).mean(2).T)


def _shapes(frames: Plane, alone: bool) -> Iterator[tuple[type, Parameters]]:
    """The controller and parameters of each frame in which the team holds a shape."""
    size = frames.shape[1]
    if size < 3:  # Two robots make every shape at once.
        return
    rings = np.array([ring(size), ring(size).conj()])
    wedges = np.array([wedge(size, angle) for angle in (*ANGLES, *-ANGLES)])
    for before, now in zip(frames[:-2], frames[2:], strict=True):
        old, new = before - before.mean(), now - now.mean()
        if min(old.std(), new.std()) < SMALLEST:
            continue
        growth, turn = np.log(new.std() / old.std()), np.angle(np.vdot(old, new))
        if abs(growth) > 2 * FRAME * STEADY:
            continue
        goal = {"goal": _point(now[0])} if alone else {}
        gaps = abs(np.diff(now))
        if _likest(new, rings) is not None:
            circle = {"centre": _point(now.mean()), "radius": new.std()}
            if abs(rate := turn / (2 * FRAME)) > STEADY:
                yield CyclicPursuit, circle | {"rate": rate}
            else:
                yield CircleFormation, circle
        elif (at := _likest(new, wedges)) is not None:
            spacing = new.std() / wedges[at].std()
            yield ConeFormation, goal | {"spacing": spacing, "angle": ANGLES[at % len(ANGLES)]}
        elif gaps.std() < TOLERANCE * gaps.mean():
            yield LeaderFollower, goal | {"spacing": gaps.mean()}


def _likest(shape: Plane, models: Plane) -> int | None:
    """Which model, turned and scaled, a shape around the origin is within tolerance of."""
    likeness = abs(models.conj() @ shape) / (models.std(1) * shape.std() * len(shape))
    return int(likeness.argmax()) if likeness.max() ** 2 > 1 - TOLERANCE**2 else None


def _point(z: complex) -> Point:
    return z.real, z.imag


def _medians(rows: list[Parameters]) -> Parameters:
    """Values that were seen, to the millimetre: a rate midway between two turns may be none."""
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [row[key] for row in rows if key in row] for key in keys}
    middles = {key: np.quantile(column, 0.5, 0, method="lower") for key, column in columns.items()}
    return {key: (middle.round(3) + 0.0).tolist() for key, middle in middles.items()}
