"""The chance of a mission with no deadline, which is the same for all plans that never give up."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import cache

import numpy as np

from ...probability.compilation import compiled
from ...probability.program import WeightedProgram
from .formulas import Formula
from .model import MissionModel, Situation


def exact_chance(model: MissionModel, now: Situation, known: dict[Situation, float]) -> float:
    """The exact probability that the goal holds once every try that is left has been made.

    `known` keeps the chances of independent steps, most of which the next situation has too.
    """
    steps = model.independent_steps(now)
    known |= {step: _counted(model, step) for step in steps if step not in known}
    return math.prod([known[step] for step in steps])


def _counted(model: MissionModel, now: Situation) -> float:
    """The atom of an action is its number plus 1."""
    weighted, by_job = WeightedProgram({}), defaultdict(list)
    for number in now.goal.numbers:
        by_job[model.actions[number].job].append(number)
    for numbers in by_job.values():
        tries = [[model.actions[n].tries - now.outcomes.count(2 * n)] for n in numbers]
        chances = 1 - (1 - np.array([model.actions[n].chances for n in numbers])) ** tries
        belief = model.beliefs(now, np.array(numbers[:1]))[0, : chances.shape[1]]
        if len(numbers) == 1:
            weighted.choice([numbers[0] + 1], (chances @ belief).tolist())
        else:
            weighted.mixture([n + 1 for n in numbers], belief.tolist(), chances.tolist())

    @cache
    def literal(formula: Formula) -> int:
        if formula.kind in ("success", "failure"):
            return formula.mask.bit_length() * (1 if formula.kind == "success" else -1)
        parts, atom = [literal(part) for part in formula.parts], weighted.new_atom()
        weighted.rules[atom] = [parts] if formula.kind == "all" else [[part] for part in parts]
        return atom

    circuit = compiled(weighted.program, [[literal(now.goal)]])
    return float(circuit.probabilities(weighted.weights)[0])
