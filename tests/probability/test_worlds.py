"""Random programs, against the sum over all their worlds."""

import math
import random
from itertools import product

import pytest

from crewlog.errors import QueryError

LEVELS, WIDTH = 3, 2


def random_clauses(rng):
    """Each is its level, heads with probabilities, and body. Only lower levels are negated."""
    clauses = []
    for level in range(LEVELS):
        for position in range(WIDTH + 1):
            heads = [f"a{level}{(position + n) % WIDTH}" for n in range(rng.choice([1, 1, 2]))]
            shares = [rng.randint(0, 10 // len(heads)) / 10 for _ in heads]
            if len(heads) == 1 and rng.random() < 0.5:
                shares = [None]
            body = []
            for _ in range(rng.randint(level > 0, 2)):
                other = rng.randint(0, level)
                body.append(
                    (f"a{other}{rng.randrange(WIDTH)}", other == level or rng.random() < 0.6)
                )
            clauses.append((level, list(zip(heads, shares, strict=True)), body))
    return clauses


def text_of(clauses):
    lines = []
    for _, heads, body in clauses:
        left = "; ".join(head if share is None else f"{share}::{head}" for head, share in heads)
        right = ", ".join(atom if sign else f"\\+ {atom}" for atom, sign in body)
        lines.append(f"{left} :- {right or 'true'}.")
    return "\n".join(lines)


def worlds(clauses):
    """The probability of each world, and the atoms that hold in it."""
    outcomes = [
        [(h[0][0], 1)] if h[0][1] is None else [*h, (None, round(1 - sum(p for _, p in h), 9))]
        for _, h, _ in clauses
    ]
    for world in product(*([each for each in o if each[1]] for o in outcomes)):
        true = set()
        for level in sorted(WIDTH * list(range(LEVELS))):
            for (at, _, body), (head, _) in zip(clauses, world, strict=True):
                if at == level and all((atom in true) == sign for atom, sign in body):
                    true.add(head)
        yield math.prod(share for _, share in world), true


@pytest.mark.parametrize("seed", range(40))
def test_probabilities_are_sums_over_worlds(told, seed):
    rng = random.Random(seed)
    clauses = random_clauses(rng)
    atoms = [f"a{level}{n}" for level in range(LEVELS) for n in range(WIDTH)]
    seen, holds = rng.choice(atoms), rng.random() < 0.5
    queries = "".join(f"query({atom})." + "\n" for atom in atoms)
    kb = told(f"{text_of(clauses)}\n{queries}evidence({seen}, {str(holds).lower()}).")
    possible = [(share, true) for share, true in worlds(clauses) if (seen in true) == holds]
    if not possible:
        with pytest.raises(QueryError, match="cannot be true"):
            kb.prob()
        return
    total = sum(share for share, _ in possible)
    expected = {a: sum(share for share, true in possible if a in true) / total for a in atoms}
    assert {a["query"]: a["probability"] for a in kb.prob()} == pytest.approx(expected)
