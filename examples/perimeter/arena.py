"""The perimeter defence of Pierpaoli et al., simulated with the Robotarium's dimensions.

Five defenders guard a round zone at the origin against two intruders. Many arenas run at once,
along the first axis of every array. A defender's position is the front of its body, half its width
ahead of the axle: within the limits on speed and turning, that point can move in any direction.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...imitation.controllers import library
from ...imitation.features import Floats
from ...imitation.policy import Policy

CORNERS = np.array([[-0.8, -1.0], [2.4, 1.0]])
TICK = 0.033
TOP_SPEED = 0.2
BARRIER = 0.15
"""No two defenders come closer than this."""

ZONE, NEAR, FAR = 0.3, 1.0, 1.3
"""Radii: what is defended, where the expert engages, and where it starts to patrol."""
POSTS = np.array([[1.3, 0.5], [1.3, -0.9]]), np.array([[2.3, 0.9], [2.3, -0.5]])
"""The low and the high corner of the flank where each intruder loiters."""
REACH = 0.15
"""An attacker retreats from a defender this close."""
MEAN_WAIT = 4.0
DEFENDERS = 5

CONTROLLERS = library()
BEHAVIOURS = tuple(CONTROLLERS)
CIRCLE, CONE, PURSUIT, FOLLOW = range(4)
LOITER, ATTACK, RETREAT = range(3)

Defence = Callable[[Floats, Floats], NDArray[np.intp]]
"""From the defenders and intruders of each arena to a position in BEHAVIOURS."""


def expert(defenders: Floats, intruders: Floats) -> NDArray[np.intp]:
    distances = np.linalg.norm(intruders, axis=-1)
    near = (distances < NEAR).sum(-1)
    return np.select(
        [near == 2, near == 1, distances.min(-1) < FAR], [CONE, FOLLOW, PURSUIT], CIRCLE
    )


def always(behaviour: str) -> Defence:
    return lambda defenders, _: np.full(len(defenders), BEHAVIOURS.index(behaviour))


def imitator(policy: Policy) -> Defence:
    """A policy whose features are the intruders' positions, and then perhaps the defenders'."""
    positions = np.array([BEHAVIOURS.index(behaviour) for behaviour in policy.behaviours])

    def defend(defenders: Floats, intruders: Floats) -> NDArray[np.intp]:
        states = np.concatenate([intruders, defenders], 1).reshape(len(defenders), -1)
        chances = policy.probabilities(states[:, : len(policy.encoding.sensed)])
        return np.asarray(positions[chances.argmax(1)])

    return defend


class Recording(NamedTuple):
    """A wait, an attack and the retreat. The behaviour of each tick leads to the next tick."""

    defenders: Floats
    intruders: Floats
    behaviours: NDArray[np.intp]

    @property
    def times(self) -> Floats:
        return TICK * np.arange(len(self.behaviours), dtype=float)


class Attacks(NamedTuple):
    """Whether each attack was by both intruders, whether either got in, and what was recorded."""

    duo: NDArray[np.bool_]
    breached: NDArray[np.bool_]
    episodes: list[Recording]


def simulate(
    defence: Defence, arenas: int, rounds: int, seed: int, record: bool = False
) -> Attacks:
    """`rounds` attacks in a row in each arena. One seed gives every defence the same attacks."""
    rng = np.random.default_rng(seed)
    ring = 2 * np.pi * np.arange(DEFENDERS) / DEFENDERS + rng.uniform(0, 2 * np.pi, (arenas, 1))
    defenders = 0.2 * np.stack([np.cos(ring), np.sin(ring)], -1)
    intruders = rng.uniform(*POSTS, (arenas, 2, 2))
    duo, breached, episodes = [], [], []
    for round_rng in rng.spawn(rounds):
        attackers = np.array([[1, 0], [0, 1], [1, 1], [1, 1]], bool)[round_rng.choice(4, arenas)]
        duo.append(attackers.all(1))
        got_in, played = _round(defence, defenders, intruders, attackers, round_rng, record)
        breached.append(got_in)
        episodes += played
    return Attacks(np.concatenate(duo), np.concatenate(breached), episodes)


def _round(
    defence: Defence,
    defenders: Floats,
    intruders: Floats,
    attackers: NDArray[np.bool_],
    rng: np.random.Generator,
    record: bool,
) -> tuple[NDArray[np.bool_], list[Recording]]:
    """Play one attack in each arena, in place, until its intruders all loiter again."""
    arenas = len(defenders)
    launch = (rng.exponential(MEAN_WAIT, arenas) / TICK).astype(int)
    posts, refuges = intruders.clip(*POSTS), rng.uniform(*POSTS, intruders.shape)
    modes, breached = np.full((arenas, 2), LOITER), np.zeros(arenas, bool)
    behaviours, lengths, frames = np.zeros(arenas, np.intp), np.zeros(arenas, int), []
    tick = 0
    while (live := (tick <= launch) | (modes != LOITER).any(1)).any():
        modes[attackers & (launch == tick)[:, None]] = ATTACK
        behaviours[live] = defence(defenders[live], intruders[live])
        if record:
            frames.append((defenders.copy(), intruders.copy(), behaviours.copy()))
        jitter = rng.normal(0, 0.0005, defenders.shape)[live]
        defenders[live] = _driven(defenders[live] + jitter, intruders[live], behaviours[live])

        pacing = 0.08 * np.array([np.cos(tick * TICK), np.sin(tick * TICK)])
        goals = np.choose(modes[..., None], [posts + pacing, 0.0, refuges])
        intruders[live] += _limited(goals - intruders, TOP_SPEED * TICK)[live]
        inside = (modes == ATTACK) & (_length(intruders) < ZONE)
        met = _length(intruders[:, :, None] - defenders[:, None]).min(-1) < REACH
        home = (modes == RETREAT) & (_length(intruders - refuges) < 0.01)
        breached |= inside.any(1)
        modes[inside | (modes == ATTACK) & met] = RETREAT
        modes[home], posts[home] = LOITER, refuges[home]
        lengths += live
        tick += 1
    films = [np.stack(film, 1) for film in zip(*frames, strict=True)]
    cut = [[film[arena, :length] for film in films] for arena, length in enumerate(lengths)]
    return breached, [Recording(*parts) for parts in cut if record]


def _driven(defenders: Floats, intruders: Floats, behaviours: NDArray[np.intp]) -> Floats:
    """The defenders a tick later. They brake for each other, which no controller predicts."""
    velocities = np.empty_like(defenders)
    for behaviour, controller in enumerate(CONTROLLERS.values()):
        chosen = behaviours == behaviour
        velocities[chosen] = controller(defenders[chosen], intruders[chosen])
    gaps = defenders[:, None] - defenders[:, :, None]
    distances = _length(gaps) + np.eye(DEFENDERS)
    towards = gaps / distances[..., None]
    for _ in range(2):
        closing = np.einsum("aijx,aix->aij", towards, velocities)
        excess = np.maximum(closing - 5 * (distances - BARRIER), 0)
        velocities -= np.einsum("aij,aijx->aix", excess, towards)
    moved: Floats = (defenders + TICK * _limited(velocities, TOP_SPEED)).clip(*CORNERS)
    return moved


def _length(vectors: Floats) -> Floats:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


def _limited(vectors: Floats, longest: float) -> Floats:
    return vectors * (longest / np.maximum(_length(vectors), longest))[..., None]
