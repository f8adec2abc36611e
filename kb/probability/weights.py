"""A grounding's uncertain facts as independent choices, each with its probabilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...errors import LimitError, QueryError
from ...probability.program import WeightedProgram
from ...prolog.terms import Term
from ...records.executions import CASE, Value
from ...records.times import seconds_of
from ..dispatch.eligibility import work_context
from ..estimates.jobs import Attempt, JobChances, job_chances
from ..estimates.predicates import NO_OUTCOMES
from ..estimates.team_estimates import Context, TeamEstimates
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
    if attempts and not TeamEstimates.of(world).has_outcomes:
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


def untried(world: World, grounding: Grounding) -> dict[int, float]:
    """For each attempt whose robot may not do such work at all, the probability that it does."""
    if not grounding.attempts:
        return {}
    estimates = TeamEstimates.of(world)
    able = estimates.able.item
    found = {
        atom: able(estimates.robot_index(robot), estimates.column(process))
        for atom, (robot, process, _) in grounding.attempts.items()
    }
    return {atom: p for atom, p in found.items() if p < 1 and atom not in grounding.vouched}


class Fact(NamedTuple):
    """An uncertain fact. It holds if one of some choices has one of some outcomes."""

    stated: GroundAttempt | Term | str
    probability: float
    outcomes: list[tuple[int, int]]
    clause: int | None = None

    @property
    def term(self) -> Any:
        return self.stated.term() if isinstance(self.stated, GroundAttempt) else self.stated


class Weighted(WeightedProgram):
    """A grounding with its chances.

    The attempts of a job are a choice of its class, and of each attempt in each class. If `joint`,
    they are one choice among all their outcomes, which leaves no hidden class to be maximised over.
    """

    def __init__(self, world: World, grounding: Grounding, *, joint: bool = False) -> None:
        super().__init__(grounding.rules)
        self.facts: list[Fact] = []
        for atoms, shares, terms, clause in grounding.choices:
            choice = self.choice(atoms, shares)
            for outcome, (term, share) in enumerate(zip(terms, shares, strict=True)):
                self.facts.append(Fact(term, share, [(choice, outcome)], clause))
        attempts = self._if_able(grounding.attempts, untried(world, grounding))
        for atoms, (weights, chances), case, _ in jobs(world, attempts, None):
            marginals = (weights @ chances).tolist()
            if case is None or 1 in chances.shape:
                pairs = zip(atoms, marginals, strict=True)
                outcomes = [[(self.choice([atom], [chance]), 0)] for atom, chance in pairs]
            elif joint:
                outcomes = self._joint(atoms, JobChances(weights, chances))
            else:
                mixed = self.mixture(atoms, weights.tolist(), chances.T.tolist())
                outcomes = [[(choice, 0) for choice in choices] for choices in mixed]
            for atom, chance, each in zip(atoms, marginals, outcomes, strict=True):
                self.facts.append(Fact(attempts[atom], chance, each))

    def _if_able(
        self, attempts: Mapping[int, GroundAttempt], untried: Mapping[int, float]
    ) -> dict[int, GroundAttempt]:
        """Make all of a robot's attempts at untried work rest on one fact, that it is able to."""
        attempts, abilities = dict(attempts), {}
        for atom, share in untried.items():
            if (fact := Term("able", attempts[atom][:2])) not in abilities:
                abilities[fact] = self.new_atom()
                self.facts.append(Fact(fact, share, [(self.choice([abilities[fact]], [share]), 0)]))
            attempts[if_able := self.new_atom()] = attempts.pop(atom)
            self.rules[atom] = [[abilities[fact], if_able]]
        return attempts

    def _joint(self, atoms: list[int], job: JobChances) -> list[list[tuple[int, int]]]:
        if len(atoms) > MAX_JOINT_ATTEMPTS:
            raise LimitError(f"likeliest takes at most {MAX_JOINT_ATTEMPTS} attempts on one case")
        worlds = np.array(list(product([True, False], repeat=len(atoms))))
        by_class = np.where(worlds[:, None], job.chances, 1 - job.chances).prod(axis=2)
        named = [self.new_atom() for _ in worlds]
        choice = self.choice(named, (by_class @ job.weights).tolist())
        holds = [np.flatnonzero(column).tolist() for column in worlds.T]
        for atom, rows in zip(atoms, holds, strict=True):
            self.rules[atom] = [[named[row]] for row in rows]
        return [[(choice, row) for row in rows] for rows in holds]
