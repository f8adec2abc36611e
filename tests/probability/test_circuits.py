"""Circuits of random formulas, against all their assignments."""

import math
import random
from itertools import product

import pytest

from crewlog.probability.compilation import compiled
from crewlog.probability.program import GroundProgram

CHOICES = [(1, 0), (2, 3, 4, 0), (5, 6), (7, 8, 9), (10, 0)]


@pytest.mark.parametrize("seed", range(30))
def test_one_circuit_gives_sums_conditionals_and_the_likeliest_world(seed):
    rng = random.Random(seed)
    bodies = [[rng.choice([1, -1]) * a for a in rng.sample(range(1, 11), 3)] for _ in range(4)]
    drawn = [[rng.random() for _ in atoms] for atoms in CHOICES]
    weights = [[share / sum(shares) for share in shares] for shares in drawn]
    circuit = compiled(GroundProgram({11: bodies}, CHOICES), [[11]])
    used = sorted(choice for choice, _ in circuit.layers)
    worlds = {}
    for world in product(*(range(len(CHOICES[choice])) for choice in used)):
        true = {CHOICES[choice][outcome] for choice, outcome in zip(used, world, strict=True)}
        if any(all((abs(each) in true) == (each > 0) for each in body) for body in bodies):
            worlds[world] = math.prod(weights[c][o] for c, o in zip(used, world, strict=True))

    assert float(circuit.probabilities(weights)[0]) == pytest.approx(sum(worlds.values()))
    for choice, row in circuit.conditionals(weights, 0).items():
        for outcome, given in enumerate(row):
            joint = sum(p for world, p in worlds.items() if world[used.index(choice)] == outcome)
            assert float(given) == pytest.approx(joint / weights[choice][outcome])
    outcomes, probability = circuit.likeliest(weights, 0)
    assert tuple(outcomes[choice] for choice in used) == max(worlds, key=worlds.get)
    assert float(probability) == pytest.approx(max(worlds.values()))
