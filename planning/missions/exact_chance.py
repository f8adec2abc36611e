"""The chance of a mission with no deadline, which is the same for all plans that never give up."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import count

import numpy as np

from ...probability.compilation import compiled
from ...probability.program import GroundProgram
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
    numbers = now.goal.numbers
    beliefs = model.beliefs(now, np.array(numbers)).tolist()
    sharing = Counter(model.actions[n].job for n in numbers)
    rules: dict[int, list[list[int]]] = {}
    choices: list[list[int]] = []
    weights: list[Sequence[float]] = []
    new, classes = count(1), dict[int, list[int]]()

    def choice(shares: Sequence[float]) -> list[int]:
        weights.append(shares)
        choices.append([next(new) for _ in shares])
        return choices[-1]

    def rule(bodies: list[list[int]]) -> int:
        rules[head := next(new)] = bodies
        return head

    atoms: dict[Formula, int] = {}
    for n, belief in zip(numbers, beliefs, strict=True):
        action = model.actions[n]
        left = action.tries - now.outcomes.count(2 * n)
        chances = [1 - (1 - chance) ** left for chance in action.chances]
        if sharing[action.job] == 1:
            chance = float(np.dot(belief[: len(chances)], chances))
            atoms[model.formulas.actions[n]] = choice([chance, 1 - chance])[0]
            continue
        if action.job not in classes:
            classes[action.job] = choice(belief[: len(chances)])
        in_class = zip(classes[action.job], chances, strict=True)
        atoms[model.formulas.actions[n]] = rule([[c, choice([p, 1 - p])[0]] for c, p in in_class])

    def atom(formula: Formula) -> int:
        if formula.kind == "failure":
            return -atom(model.formulas.actions[formula.mask.bit_length() - 1])
        if formula not in atoms:
            parts = [atom(part) for part in formula.parts]
            atoms[formula] = rule([parts] if formula.kind == "all" else [[p] for p in parts])
        return atoms[formula]

    root = atom(now.goal)
    return float(compiled(GroundProgram(rules, choices), [[root]]).probabilities(weights)[0])
