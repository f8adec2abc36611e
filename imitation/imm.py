"""Which controller is a team running? The Interacting Multiple Model estimator.

There is one extended Kalman filter for each controller (Blom and Bar-Shalom, 1988), and one for
`unknown`, which expects any motion at all and so wins when no controller predicts the team.

>>> east = lambda robots, others: np.array([[0.2, 0.0]])
>>> imm = IMM({"going_east": east}, noise=0.001)
>>> [imm.step(t / 10, [[0.02 * t, 0.0]]).behaviour for t in range(5)][-1]
'going_east'
>>> [imm.step(t / 10, [[0.08, 0.02 * (t - 4)]]).behaviour for t in range(5, 9)][-1]
'unknown'
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, LimitError
from . import kalman
from .controllers import NOBODY, Consensus, Controller, library
from .features import Floats
from .segments import UNKNOWN

LONGEST_STEP = 0.1
"""Longer intervals are integrated in several steps. In seconds, as are the next two."""
LONGEST_GAP = 10.0
"""After a longer silence the filter starts afresh."""
PERSISTENCE = 0.1
"""How long an error in velocity is taken to last, beyond the interval between samples."""
FARTHEST = 1e8
"""The largest coordinate, in metres."""


class Estimate(NamedTuple):
    """What the filter believes after a sample."""

    behaviour: str
    chances: dict[str, float]
    robots: Floats


@dataclass(frozen=True, eq=False)
class Track:
    """Estimates for a whole log. Row t is about the motion that ended at `times[t]`."""

    behaviours: tuple[str, ...]
    times: Floats
    chances: Floats
    robots: Floats
    fit: float
    """The log likelihood of the samples, up to a constant."""

    @property
    def modes(self) -> NDArray[np.intp]:
        """The position of the likeliest behaviour at each time."""
        likeliest: NDArray[np.intp] = self.chances.argmax(1)
        return likeliest


class IMM:
    """Follows one team.

    Args:
        controllers: By name; the built-in ones by default.
        noise: The standard deviation of an observed coordinate, in metres.
        speed: How fast the robots can go, in m/s.
        slack: How far a robot may stray from its controller's velocity, as a share of `speed`.
        dwell: The mean time between switches, in seconds.
        unknown: Whether "none of these" is a possible answer.
    """

    _chances: Floats
    _means: Floats
    _covariances: Floats

    def __init__(
        self,
        controllers: Mapping[str, Controller] | None = None,
        *,
        noise: float = 0.01,
        speed: float = 0.2,
        slack: float = 0.35,
        dwell: float = 5.0,
        unknown: bool = True,
    ) -> None:
        self._controllers = dict(library() if controllers is None else controllers)
        if not self._controllers or UNKNOWN in self._controllers:
            raise InputError(f"give at least one controller, and call none of them {UNKNOWN}")
        for name, value in {"noise": noise, "speed": speed, "slack": slack, "dwell": dwell}.items():
            if not 0 < value < math.inf:
                raise InputError(f"{name} must be a positive number, not {value}")
        self.behaviours = (*self._controllers, *[UNKNOWN] * unknown)
        self._noise, self._dwell = noise, dwell
        strays = np.array([slack * speed] * len(self._controllers) + [speed] * unknown)
        self._stray_variances = strays**2 / 2
        self._lost = (5 * speed) ** 2 + (10 * noise) ** 2  # The variance of a robot out of sight.
        self._time: float | None = None
        self._fit = 0.0

    def step(self, time: float, robots: ArrayLike, others: ArrayLike = NOBODY) -> Estimate:
        """Take in one sample, with NaN for a robot that was not seen."""
        seen, around = np.array(robots, float), np.array(others, float).reshape(-1, 2)
        _check(np.array([time] if self._time is None else [self._time, time]), seen[None], around)
        if self._time is not None and seen.size != self._means.shape[1]:
            raise InputError("the team changed size; give NaN for a robot that was not seen")
        self._advance(time, seen.ravel(), around)
        chances = dict(zip(self.behaviours, self._chances.tolist(), strict=True))
        position = self._chances @ self._means
        return Estimate(self.behaviours[self._chances.argmax()], chances, position.reshape(-1, 2))

    def run(
        self,
        times: ArrayLike,
        robots: ArrayLike,
        others: ArrayLike | None = None,
        *,
        smooth: bool = True,
    ) -> Track:
        """Follow a log from its start. Smoothing lets later samples speak for earlier behaviour."""
        times, seen = np.asarray(times, float), np.array(robots, float, order="C")
        around = np.empty((len(times), 0, 2)) if others is None else np.asarray(others, float)
        _check(times, seen, around)
        if not len(times) == len(seen) == len(around) or around.shape[2:] != (2,):
            raise InputError("robots and others must have the shape (times, agents, 2)")
        chances, positions = np.empty((len(times), len(self.behaviours))), np.empty_like(seen)
        self._time, self._fit = None, 0.0
        for row, time in enumerate(times.tolist()):
            self._advance(time, seen[row].ravel(), around[row])
            chances[row] = self._chances
            positions[row].flat = self._chances @ self._means
        if smooth:
            self._smooth(times, chances)
        return Track(self.behaviours, times, chances, positions, self._fit)

    def _stay(self, seconds: float) -> float:
        """The chance that the mode is not drawn afresh within an interval."""
        return 0.0 if seconds > LONGEST_GAP else min(math.exp(-seconds / self._dwell), 1 - 1e-12)

    def _advance(self, time: float, seen: Floats, others: Floats) -> None:
        if self._time is None or time - self._time > LONGEST_GAP:
            self._restart(seen)
        else:
            seconds = time - self._time
            priors = kalman.mix(self._chances, self._stay(seconds), self._means, self._covariances)
            steps = max(1, math.ceil(seconds / LONGEST_STEP - 0.01))
            variances = self._stray_variances * (seconds * (seconds + PERSISTENCE) / steps)
            for _ in range(steps):
                velocities = self._velocities()
                kalman.predict(
                    self._means,
                    self._covariances,
                    velocities,
                    seconds / steps,
                    variances,
                    self._lost,
                )
            self._chances, fit = kalman.update(
                priors, self._means, self._covariances, seen, self._noise**2
            )
            self._fit += fit
        self._time = time
        self._others = others[~np.isnan(others).any(1)] if math.isnan(others.sum()) else others

    def _restart(self, seen: Floats) -> None:
        modes, missing = len(self.behaviours), np.isnan(seen)
        variances = np.where(missing, self._lost, self._noise**2)
        self._chances = np.full(modes, 1 / modes)
        middle = np.ma.masked_invalid(seen.reshape(-1, 2)).mean(0).filled(0.0)
        self._means = np.tile(np.where(missing, np.resize(middle, len(seen)), seen), (modes, 1))
        self._covariances = np.tile(np.diag(variances), (modes, 1, 1))
        self._nudges = kalman.NUDGE * np.eye(len(seen) + 1, len(seen), -1)

    def _velocities(self) -> Floats:
        """What each controller commands at its own mean, and with each coordinate nudged."""
        probes = self._means[:, None] + self._nudges
        teams = probes.reshape(*probes.shape[:2], -1, 2)
        velocities = np.zeros(teams.shape)
        for mode, (name, controller) in enumerate(self._controllers.items()):
            velocities[mode] = velocities_of(name, controller, teams[mode], self._others)
        return velocities.reshape(probes.shape)

    def _smooth(self, times: Floats, chances: Floats) -> None:
        """Kim's (1994) backward pass over the modes, in place."""
        for row in reversed(range(len(times) - 1)):
            stay = self._stay(times[row + 1] - times[row])
            afresh = (1 - stay) / len(self.behaviours)
            surprise = chances[row + 1] / (stay * chances[row] + afresh)
            chances[row] *= stay * surprise + afresh * surprise.sum()


def velocities_of(name: str, controller: Controller, teams: Floats, others: Floats) -> Floats:
    """What a controller commands for each of several teams, among the same others or its own."""
    if isinstance(controller, Consensus):
        return controller(teams, others)
    arounds = np.broadcast_to(others, (len(teams), *others.shape[-2:])).copy()
    try:
        velocities = np.array(list(map(controller, teams, arounds)), float)
    except Exception as error:
        raise InputError(f"controller {name}(robots, others) failed: {error!r}") from error
    if velocities.shape != teams.shape or not np.isfinite(velocities).all():
        raise InputError(f"controller {name} must return a finite x and y velocity for each robot")
    return velocities


def _check(times: Floats, robots: Floats, others: Floats) -> None:
    if not (np.isfinite(times).all() and (times[1:] >= times[:-1]).all()):
        raise InputError("times must be finite and must not go back")
    if robots.ndim != 3 or robots.shape[2] != 2 or not robots.size:
        raise InputError("a sample needs an x and a y for each robot")
    if (abs(robots) > FARTHEST).any() or (abs(others) > FARTHEST).any():
        raise LimitError(f"a position may be at most {FARTHEST:g} m from the origin")
