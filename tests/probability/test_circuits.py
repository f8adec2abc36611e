"""Circuits of random formulas, against all their assignments."""

import math
import random
from collections import Counter
from itertools import product

import pytest

from crewlog.probability import cycles
from crewlog.probability.compilation import compiled
from crewlog.probability.program import GroundProgram, atoms_of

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


@pytest.mark.parametrize("seed", range(60))
def test_cycles_mean_their_least_model_however_much_of_them_is_unrolled(seed, monkeypatch):
    rng, heads = random.Random(seed), range(11, 18)
    monkeypatch.setattr(cycles, "_MOST_NEW_RULES", rng.choice([2, 4, 100]))
    rules = {head: [] for head in heads}
    for _ in range(18):
        needed = rng.choices(heads, k=rng.choices([0, 1, 2], [6, 30, 1])[0])
        chosen = [rng.choice([1, 1, -1]) * a for a in rng.sample(range(1, 11), rng.randint(0, 2))]
        rules[rng.choice(heads)].append(chosen + needed)
    holding = Counter()
    for world in (worlds := list(product(*CHOICES))):
        true = set(world)
        for _, head in product(heads, heads):
            if any(all((abs(a) in true) == (a > 0) for a in body) for body in rules[head]):
                true.add(head)
        holding.update(true)

    asked = [*heads, 18]
    circuit = compiled(GroundProgram(rules, CHOICES), [[atom] for atom in asked])
    found = circuit.probabilities([[1 / len(atoms)] * len(atoms) for atoms in CHOICES])
    assert list(map(float, found)) == pytest.approx([holding[a] / len(worlds) for a in asked])


def test_answers_that_share_their_first_step_share_one_order():
    firsts, answers = range(1, 21), range(21, 41)
    rules = {answer: [[first, 100 * answer + first] for first in firsts] for answer in answers}
    facts = atoms_of(body for bodies in rules.values() for body in bodies)
    circuit = compiled(GroundProgram(rules, [(f, 0) for f in facts]), [[a] for a in answers] + [[]])

    assert len(circuit.layers) == len(facts)
    assert float(circuit.probabilities([(0.5, 0.5)] * 420)[0]) == pytest.approx(1 - 0.75**20)
