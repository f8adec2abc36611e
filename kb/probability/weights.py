"""A grounding's uncertain facts as independent choices, each with its probabilities."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np

from ...errors import LimitError, QueryError
from ...probability.program import Body, GroundProgram
from ...records.executions import CASE, Value
from ...records.times import seconds_of
from ..dispatch.eligibility import work_context
from ..estimates.jobs import Attempt, JobChances, job_chances
from ..estimates.predicates import NO_OUTCOMES
from ..estimates.record import Context, Record
from ..storage.world import World
from .grounding import GroundAttempt, Grounding

MAX_JOINT_ATTEMPTS = 10


class Job(NamedTuple):
    """Attempts that are independent given their job's hidden class. With no case, each is a job."""

    atoms: list[int]
    classes: JobChances
    case: Value | None
    contexts: list[Context]
    """Each attempt's, as a log would have given it."""


def jobs(world: World, attempts: Mapping[int, GroundAttempt], now: float | None) -> Iterator[Job]:
    """The attempts by their `case`, with their chances at their own `time`, or else `now`."""
    if attempts and not Record.of(world).has_outcomes:
        raise QueryError(NO_OUTCOMES)
    by_case: dict[Any, dict[int, Attempt]] = defaultdict(dict)
    contexts: dict[str, Any] = {}
    for atom, (robot, process, written) in attempts.items():
        given = {key: value for key, value in written.items() if key not in ("try", "time")}
        if (context := contexts.get(text := repr(given))) is None:
            context = contexts[text] = work_context(world, given)
        time = seconds_of(written["time"], zone=world.zone) if "time" in written else now
        by_case[context.get(CASE)][atom] = Attempt(robot, process, context, time)
    for case, of_case in by_case.items():
        asked = list(of_case.values())
        yield Job(list(of_case), job_chances(world, case, asked), case, [a.context for a in asked])


class Fact(NamedTuple):
    """An uncertain fact. It holds if one of some choices has one of some outcomes."""

    term: Any
    probability: float
    outcomes: list[tuple[int, int]]
    clause: int | None = None


class Weighted:
    """A ground program with the weights of its choices.

    The attempts of a job are a choice of its class, and of each attempt in each class. If `joint`,
    they are one choice among all their outcomes, which leaves no hidden class to be maximised over.
    """

    def __init__(self, world: World, grounding: Grounding, *, joint: bool = False) -> None:
        self._rules: dict[int, Sequence[Body]] = dict(grounding.rules)
        self._choices: list[tuple[int, ...]] = []
        self.program = GroundProgram(self._rules, self._choices)
        self.weights: list[Sequence[float]] = []
        self.facts: list[Fact] = []
        self._new_atoms = count(2**32)
        for atoms, shares, terms, clause in grounding.choices:
            choice = self._choice(atoms, shares)
            for outcome, (term, share) in enumerate(zip(terms, shares, strict=True)):
                self.facts.append(Fact(term, share, [(choice, outcome)], clause))
        for atoms, (weights, chances), case, _ in jobs(world, grounding.attempts, None):
            marginals = (weights @ chances).tolist()
            if case is None or 1 in chances.shape:
                pairs = zip(atoms, marginals, strict=True)
                outcomes = [[(self._choice([atom], [chance]), 0)] for atom, chance in pairs]
            else:
                add = self._joint if joint else self._classes
                outcomes = add(atoms, weights.tolist(), chances.T.tolist())
            for atom, chance, each in zip(atoms, marginals, outcomes, strict=True):
                self.facts.append(Fact(grounding.attempts[atom].term(), chance, each))

    def _choice(self, atoms: Sequence[int], shares: Sequence[float]) -> int:
        rest = 1 - math.fsum(shares)
        is_complete = len(atoms) > 1 and rest < 1e-14
        self._choices.append(tuple(atoms) if is_complete else (*atoms, 0))
        self.weights.append(shares if is_complete else (*shares, rest))
        return len(self._choices) - 1

    def _classes(
        self, atoms: list[int], weights: list[float], chances: list[list[float]]
    ) -> list[list[tuple[int, int]]]:
        classes = [next(self._new_atoms) for _ in weights]
        self._choice(classes, weights)
        outcomes = []
        for atom, by_class in zip(atoms, chances, strict=True):
            bodies = self._rules[atom] = [[class_, next(self._new_atoms)] for class_ in classes]
            each = zip(bodies, by_class, strict=True)
            outcomes.append([(self._choice(body[1:], [chance]), 0) for body, chance in each])
        return outcomes

    def _joint(
        self, atoms: list[int], weights: list[float], chances: list[list[float]]
    ) -> list[list[tuple[int, int]]]:
        if len(atoms) > MAX_JOINT_ATTEMPTS:
            raise LimitError(f"likeliest takes at most {MAX_JOINT_ATTEMPTS} attempts on one case")
        worlds = np.array(list(product([True, False], repeat=len(atoms))))
        by_class = np.where(worlds[:, :, None], chances, 1 - np.array(chances)).prod(axis=1)
        named = [next(self._new_atoms) for _ in worlds]
        choice = self._choice(named, (by_class @ weights).tolist())
        holds = [np.flatnonzero(column).tolist() for column in worlds.T]
        for atom, rows in zip(atoms, holds, strict=True):
            self._rules[atom] = [[named[row]] for row in rows]
        return [[(choice, row) for row in rows] for rows in holds]
