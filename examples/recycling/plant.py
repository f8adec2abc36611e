"""A simulated recycling plant: discarded devices, the teachers who handle them, and the robots.

Sensors read each device. Three traits lie behind the readings, and the right choice at each step
of the line depends on those alone, so the steps are related tasks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...imitation.demonstrations import Demonstrations
from ...imitation.features import Floats

SENSORS = ("mass", "length", "metal", "gloss", "heat", "rattle", "colour", "speed")
TASKS = {  # What each behaviour makes of a device's bulk, worth and hazard.
    "routing": {"heavy_line": (1, -0.3, -0.3), "fine_line": (-0.6, 1, 0), "bunker": (0, -0.3, 1)},
    "dismantling": {"cut": (0.8, -0.6, -0.6), "unscrew": (0, 1, 0.4), "pry": (-0.8, -0.4, 0.2)},
    "sorting": {
        "boards": (-0.5, 1, -0.3),
        "metals": (1, 0.4, -0.3),
        "plastics": (-0.2, -1, -0.5),
        "batteries": (-0.2, 0, 1),
    },
}
ROBOTS = [f"{kind}{n}" for kind in ("agv", "arm", "cell") for n in range(1, 9)]
PROCESSES = (
    *("unpacking", "lifting", "carrying", "docking", "scanning", "gripping", "turning", "cutting"),
    *("unscrewing", "drilling", "prying", "breaking", "picking", "weighing", "stacking", "tipping"),
)


class Teacher(NamedTuple):
    name: str
    lapses: float = 0.03
    """The share of choices that are made without looking."""
    caution: float = 0.0
    """A style: how much more hazardous each device seems to this teacher."""

    def shows(
        self, task: str, count: int, rng: np.random.Generator, stream: int = 0
    ) -> Demonstrations:
        readings = rng.normal(size=(count, len(SENSORS)))
        chosen = _scores(task, readings, self.caution, stream).argmax(1)
        blind = rng.random(count) < self.lapses
        chosen[blind] = rng.integers(len(TASKS[task]), size=blind.sum())
        return Demonstrations.of(SENSORS, readings, np.take(list(TASKS[task]), chosen), self.name)


def _scores(task: str, readings: Floats, caution: float, stream: int) -> Floats:
    """Each waste stream but the first weighs the traits a little differently."""
    mass, length, metal, gloss, heat, rattle, *_ = readings.T
    bulk = 0.7 * (mass + length)
    worth = 0.9 * np.minimum(metal, gloss) + 0.5 - 0.3 * mass
    hazard = np.maximum(heat, 0.8 * rattle) - 0.5 + caution
    tastes = np.array(list(TASKS[task].values()), float)
    tastes += np.random.default_rng(stream).normal(0, 0.2 * (stream > 0), tastes.shape)
    return np.asarray(np.column_stack([bulk, worth, hazard]) @ tastes.T)


def lessons(
    teachers: Sequence[Teacher], task: str, count: int, rng: np.random.Generator, stream: int = 0
) -> Demonstrations:
    return Demonstrations.joined([teacher.shows(task, count, rng, stream) for teacher in teachers])


def skills(rng: np.random.Generator) -> Floats:
    """Robot by process: the true chance of success. Robots of one make are alike."""
    makes = rng.normal(0.5, 1.5, (4, len(PROCESSES)))[rng.integers(4, size=len(ROBOTS))]
    return np.asarray(1 / (1 + np.exp(-rng.normal(makes, 0.2))))


def shift_log(chances: Floats, attempts: int, rng: np.random.Generator) -> list[dict[str, str]]:
    """What one plant logs while the company's robots are with it."""
    robots, processes = (rng.integers(size, size=attempts) for size in chances.shape)
    outcomes = np.where(rng.random(attempts) < chances[robots, processes], "success", "failure")
    return [
        {"robot": ROBOTS[robot], "process": PROCESSES[process], "outcome": str(outcome)}
        for robot, process, outcome in zip(robots, processes, outcomes, strict=True)
    ]
