"""`likely/1` on Kinship and Nations: its calibration, and goals that chain several guesses.

    python benchmarks/guesses.py [calibration] [chains] [validation]

The KB learns the training split. An atom is true if any split has it. `validation` runs the chains
with the test split unseen.
"""

import random
import statistics
from collections import defaultdict
from functools import cache, partial
from tempfile import TemporaryDirectory

import numpy as np
from harness import chosen, duration, table, timed
from links import SPLITS, TRIPLES, atoms, write_facts

from crewlog import KnowledgeBase

QUERIES = 200
BANDS = (0, 0.01, 0.1, 0.3, 0.6, 0.9, 1)
GOALS = {
    "Two steps": "likely(link(R, A, _X)), likely(link(S, _X, Y))",
    "Two conditions": "likely(link(R, A, Y)), likely(link(S, B, Y))",
}


@cache
def learned(name):
    kb = KnowledgeBase()
    with TemporaryDirectory() as folder:
        kb.learn(write_facts(name, "train", folder)[0])
    return kb


def tails(name, splits):
    found = defaultdict(set)
    for split in splits:
        for label, head, tail in atoms(name, split):
            found[label, head].add(tail)
    return found


@cache
def probabilities(name, label, head):
    answers = learned(name).prob("likely(link(R, A, Y))", R=label, A=head)
    return {answer["Y"]: answer["probability"] for answer in answers}


@cache
def scores(name, label, head):
    """The oracle's scores, scaled as in CQD so that the fiber's best is 1."""
    fiber = learned(name).fiber("link", label, head, None)
    return {tail: share / fiber[0][1] for tail, share in fiber}


def calibration():
    def rows(name):
        reported, true = tails(name, ["train"]), tails(name, SPLITS)
        labels, entities = (sorted({key[n] for key in reported}) for n in (0, 1))
        chances, truths = np.array(
            [
                (probabilities(name, label, head).get(tail, 0), tail in true[label, head])
                for label in labels
                for head in entities
                for tail in entities
                if tail not in reported[label, head]
            ]
        ).T
        bands = np.digitize(chances, BANDS[1:-1])
        for band in np.unique(bands):
            within = bands == band
            means = (f"{of[within].mean():.3f}" for of in (chances, truths))
            yield name, f"{BANDS[band]} to {BANDS[band + 1]}", f"{within.sum():,}", *means
        yield name, "All, summed", f"{len(bands):,}", f"{chances.sum():.0f}", f"{truths.sum():.0f}"

    header = ["Set", "Probability", "Unreported atoms", "Mean probability", "Share that is true"]
    table("Calibration", header, (row for name in TRIPLES for row in rows(name)))


def best_products(fiber, shape, given):
    """CQD's rule, searched exactly: each answer's best product of scores."""
    reached = fiber(given["R"], given["A"])
    if shape == "Two conditions":
        return {tail: s * fiber(given["S"], given["B"]).get(tail, 0) for tail, s in reached.items()}
    best = defaultdict(float)
    for middle, first in reached.items():
        for tail, second in fiber(given["S"], middle).items():
            best[tail] = max(best[tail], first * second)
    return best


def answers(graph, shape, given):
    found = best_products(lambda *key: dict.fromkeys(graph.get(key, ()), 1), shape, given)
    return {tail for tail, product in found.items() if product}


def drawn(shape, reported, true, entities):
    """Goals with answers that need an unreported atom, with those, and with all their answers."""
    rng, keys = random.Random(0), sorted(true)
    while True:
        (r, a), (s, b) = rng.choices(keys, k=2)
        given = {"R": r, "A": a, "S": s} | ({"B": b} if shape == "Two conditions" else {})
        every = answers(true, shape, given)
        if (hard := every - answers(reported, shape, given)) and every != entities:
            yield given, hard, every


def reciprocal_rank(ranking, hard, wrong):
    """The mean over the hard answers, each against the wrong ones. Ties share their ranks."""
    rivals = np.array([ranking.get(tail, 0) for tail in wrong])
    own = np.array([[ranking.get(tail, 0)] for tail in hard])
    return np.mean(1 / (1 + (rivals > own).sum(1) + (rivals == own).sum(1) / 2))


def chains(splits=SPLITS):
    def row(name, shape):
        reported, true = tails(name, ["train"]), tails(name, splits)
        entities, ranks, seconds = {head for _, head in reported}, [], []
        goals = drawn(shape, reported, true, entities)
        for given, hard, every in (next(goals) for _ in range(QUERIES)):
            found, took = timed(partial(learned(name).prob, GOALS[shape], seconds=None, **given))
            rankings = [{answer["Y"]: answer["probability"] for answer in found}]
            rankings += [
                best_products(partial(of, name), shape, given) for of in (scores, probabilities)
            ]
            ranks.append([reciprocal_rank(ranking, hard, entities - every) for ranking in rankings])
            seconds.append(took)
        means = (f"{mean:.3f}" for mean in np.mean(ranks, axis=0))
        return name, shape, *means, duration(statistics.median(seconds))

    header = ["Set", "Goal", "`prob`", "Best product of scores", "Of probabilities", "A goal takes"]
    table(
        "MRR of the answers that need a guess", header, (row(n, s) for n in TRIPLES for s in GOALS)
    )


def validation():
    chains(SPLITS[:2])


if __name__ == "__main__":
    for part in chosen(calibration, chains, only_if_named=[validation]):
        part()
