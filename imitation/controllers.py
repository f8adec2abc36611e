"""Team controllers: from the positions of the robots and of other agents to the robots' velocities.

Any function of that shape is a controller. The built-in ones are weighted consensus with an
individual term (Pierpaoli et al., equation 6), and take many teams at once on leading axes.

>>> chase = LeaderFollower(goal=(1.0, 0.0), spacing=0.25)
>>> chase(np.array([[0.0, 0.0], [-0.25, 0.0]]), NOBODY).round(3).tolist()
[[0.2, 0.0], [0.0, 0.0]]
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import guvectorize
from numpy.typing import ArrayLike, NDArray

from ..compiled import cached
from ..errors import InputError
from .features import Floats

Controller = Callable[[Floats, Floats], ArrayLike]
"""Takes `robots` of shape (n, 2) and `others` of shape (m, 2), in metres; gives (n, 2), in m/s."""

Point = tuple[float, float]
Plane = NDArray[np.complex128]
"""Points as x + iy, so that a rotation is a product."""

NOBODY: Floats = np.empty((0, 2))


class Coefficients(NamedTuple):
    """The coefficients of `_consensus` for a team of one size."""

    turn: Plane
    stiffness: Floats
    separation: Floats
    pull: Floats
    radius: float


@cached(
    guvectorize,
    ["c16[:], c16, c16[:, :], f8[:, :], f8[:, :], f8[:], f8, f8, f8, c16[:]"],
    "(n), (), (n, n), (n, n), (n, n), (n), (), (), () -> (n)",
)
def _consensus(x, goal, turn, stiffness, separation, pull, radius, gain, speed, out):  # type: ignore[no-untyped-def]
    middle = x.mean()
    spread = max(x.std(), radius / 100, 1e-9)
    for i in range(len(x)):
        velocity = pull[i] * (goal - x[i]) + radius / spread * (x[i] - middle)
        for j in range(len(x)):
            gap = x[j] - x[i]
            stretch = gap.real**2 + gap.imag**2 - separation[i, j] ** 2
            velocity += (turn[i, j] + stiffness[i, j] * stretch) * gap
        out[i] = gain * velocity * (speed / max(gain * abs(velocity), speed))


def _springs(separation: Floats, pull: Floats, radius: float = 0.0) -> Coefficients:
    """Coefficients that hold each pair at its separation, or leave it free where that is zero."""
    total = (separation**2).sum(1, keepdims=True)
    stiffness = np.divide(1, total, np.zeros_like(separation), where=separation > 0)
    return Coefficients(np.zeros_like(separation, complex), stiffness, separation, pull, radius)


def ring(size: int) -> Plane:
    """Places evenly around the unit circle, anticlockwise."""
    return np.exp(2j * np.pi * np.arange(size) / size)


def wedge(size: int, angle: float) -> Plane:
    """Places one apart: the tip, out along one wing, and back along the other."""
    rank = np.arange(size)
    along_wing = np.minimum(rank, size - rank)
    side = np.where(rank == along_wing, 1, -1)
    return np.asarray(along_wing * np.exp(0.5j * np.radians(angle) * side))


def _plane(points: Floats) -> Plane:
    return np.ascontiguousarray(points, float).view(complex)[..., 0]


@dataclass(frozen=True, kw_only=True)
class Consensus(ABC):
    """What the built-in controllers share. Robots take their places in the team's order."""

    centre: Point = (0.0, 0.0)
    gain: float = 1.0
    speed: float = 0.2
    """No robot goes faster, in m/s."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            numbers = np.asarray(value)
            finite = numbers.dtype.kind in "if" and np.isfinite(numbers).all()
            if name in ("centre", "goal"):
                if finite and numbers.shape == (2,):
                    object.__setattr__(self, name, tuple(value))
                elif name == "centre" or value is not None:
                    raise InputError(f"{name} must be a point x,y, not {value!r}")
            elif not finite or numbers.shape or (abs(value) if name == "rate" else value) <= 0:
                raise InputError(f"{name} must be a positive number, not {value!r}")

    @abstractmethod
    def terms(self, size: int) -> Coefficients: ...

    def aim(self, others: Floats) -> Plane | complex:
        """The point that the individual term refers to."""
        return complex(*self.centre)

    def __call__(self, robots: Floats, others: Floats = NOBODY) -> Floats:
        x = _plane(robots)
        terms = _cached_terms(self, x.shape[-1])
        kernel: Callable[..., Plane] = _consensus  # As a ufunc, it makes its own `out`.
        velocities = kernel(x, self.aim(others), *terms, self.gain, self.speed)
        return velocities[..., None].view(float)


@lru_cache(maxsize=64)
def _cached_terms(controller: Consensus, size: int) -> Coefficients:
    return controller.terms(size)


@dataclass(frozen=True, kw_only=True)
class CircleFormation(Consensus):
    """Stand evenly on a circle around the centre."""

    radius: float = 0.2

    def terms(self, size: int) -> Coefficients:
        places = self.radius * ring(size)
        return _springs(np.abs(places - places[:, None]), np.ones(size), self.radius)


@dataclass(frozen=True, kw_only=True)
class CyclicPursuit(Consensus):
    """Circle the centre, each robot chasing the next."""

    radius: float = 0.45
    rate: float = 0.3
    """Radians a second anticlockwise, at a gain of 1. A negative rate is clockwise."""

    def terms(self, size: int) -> Coefficients:
        chord = np.exp(2j * np.pi / size * np.sign(self.rate)) - 1 if size > 1 else 1
        onto_tangent = 1j * self.rate / chord
        free = _springs(np.zeros((size, size)), np.ones(size), self.radius)
        return free._replace(turn=np.roll(np.diag([onto_tangent] * size), 1, axis=1))


@dataclass(frozen=True, kw_only=True)
class ConeFormation(Consensus):
    """Form a wedge whose tip, the first robot, heads for the goal or the midst of the others."""

    spacing: float = 0.2
    angle: float = 120.0
    """Between the two wings, in degrees."""
    goal: Point | None = None

    def terms(self, size: int) -> Coefficients:
        places = self.spacing * wedge(size, self.angle)
        return _springs(np.abs(places - places[:, None]), np.eye(size)[0])

    def aim(self, others: Floats) -> Plane | complex:
        if self.goal or not others.size:
            return complex(*self.goal or self.centre)
        midst: Plane = _plane(others).sum(-1) / others.shape[-2]
        return midst


@dataclass(frozen=True, kw_only=True)
class LeaderFollower(Consensus):
    """Trail the first robot, which heads for the goal or the other agent nearest the centre."""

    spacing: float = 0.25
    goal: Point | None = None

    def terms(self, size: int) -> Coefficients:
        return _springs(self.spacing * np.eye(size, k=-1), np.eye(size)[0])

    def aim(self, others: Floats) -> Plane | complex:
        if self.goal or not others.size:
            return complex(*self.goal or self.centre)
        points = _plane(others)
        nearest = abs(points - complex(*self.centre)).argmin(-1, keepdims=True)
        return np.take_along_axis(points, nearest, -1)[..., 0]


BUILT_IN: Mapping[str, type[Consensus]] = {
    "circle_formation": CircleFormation,
    "cone_formation": ConeFormation,
    "cyclic_pursuit": CyclicPursuit,
    "leader_follower": LeaderFollower,
}


def library(settings: Mapping[str, Any] | None = None) -> dict[str, Controller]:
    """The built-in controllers. A setting is for one of them, or for all that have it.

    >>> library({"speed": 0.5, "cyclic_pursuit.radius": 2})["cyclic_pursuit"]
    CyclicPursuit(centre=(0.0, 0.0), gain=1.0, speed=0.5, radius=2, rate=0.3)
    """
    settings = settings or {}
    parameters = {name: [field.name for field in fields(kind)] for name, kind in BUILT_IN.items()}
    keys = {key for name, own in parameters.items() for of in own for key in (of, f"{name}.{of}")}
    if unknown := [key for key in settings if key not in keys]:
        known = "; ".join(f"{name} has {', '.join(own)}" for name, own in parameters.items())
        raise InputError(f"no controller has the setting {unknown[0]}: {known}")
    chosen = {
        name: {of: settings[key] for of in own for key in (of, f"{name}.{of}") if key in settings}
        for name, own in parameters.items()
    }
    return {name: kind(**chosen[name]) for name, kind in BUILT_IN.items()}
