"""The facts that matter most to an answer."""

from __future__ import annotations

from decimal import Decimal, localcontext
from typing import NamedTuple

from ...probability.circuit import ARITHMETIC, Circuit
from ...prolog.terms import shown
from ..estimates.oracle_predicates import supporting_reports
from ..query.notes import where
from ..query.proofs import Step, steps_of
from ..storage.world import World
from .weights import Fact, Weighted

MOST_INFLUENCES = 5
_ROUNDING = Decimal("1e-15")


class Influence(NamedTuple):
    """How much an answer rests on one uncertain fact."""

    fact: str
    probability: float
    """The fact's own."""
    if_true: float
    """The answer's probability were the fact true."""
    if_false: float
    place: str | None
    """The file and line of its clause."""
    raised_by: list[Step]
    """For a guess, the reported atoms that raise it most."""

    def __str__(self) -> str:
        place = f", {self.place}" if self.place else ""
        line = f"{self.probability:.3g}::{self.fact}"
        line += f"  % {self.if_true:.3g} if true, {self.if_false:.3g} if not{place}"
        return "\n  ".join([line, *(each for step in self.raised_by for each in step.lines())])


def influences(
    world: World, weighted: Weighted, circuit: Circuit, both: int, condition: int
) -> list[Influence]:
    """The facts whose truth moves most the ratio of the outputs `both` and `condition`.

    A fact that the condition settles is left out: it can no longer go either way.
    """
    totals = circuit.probabilities(weighted.weights)
    given = {output: circuit.conditionals(weighted.weights, output) for output in (both, condition)}

    def either_way(fact: Fact, output: int) -> tuple[Decimal, Decimal]:
        """The choices of one fact lie in different classes, so their effects add up."""
        true = false = total = totals[output]
        for choice, outcome in fact.outcomes:
            if row := given[output].get(choice):
                share = Decimal(repr(weighted.weights[choice][outcome]))
                true += row[outcome] - total
                other = (
                    row[1 - outcome] if len(row) == 2 else _otherwise(total, row[outcome], share)
                )
                false += other - total
        return true, false

    found = []
    with localcontext(ARITHMETIC):
        for fact in weighted.facts:
            (true, false), wholes = either_way(fact, both), either_way(fact, condition)
            if min(wholes) > _ROUNDING * totals[condition]:
                true, false = max(true / wholes[0], Decimal(0)), max(false / wholes[1], Decimal(0))
                if abs(true - false) > _ROUNDING * max(true, false):
                    found.append((fact, float(true), float(false)))
    found.sort(key=lambda each: -_weight(*each))
    return [_influence(world, *each) for each in found[:MOST_INFLUENCES]]


def _otherwise(total: Decimal, if_true: Decimal, share: Decimal) -> Decimal:
    return (total - share * if_true) / (1 - share) if share < 1 else Decimal(0)


def _weight(fact: Fact, if_true: float, if_false: float) -> float:
    """The variance of the answer's probability that knowing the fact would remove."""
    return fact.probability * (1 - fact.probability) * (if_true - if_false) ** 2


def _influence(world: World, fact: Fact, if_true: float, if_false: float) -> Influence:
    place = None if fact.clause is None else where(world.clauses[fact.clause])
    is_guess = fact.clause is None and fact.term.name == "likely"
    reports = steps_of(supporting_reports(world, fact.term.args[0])) if is_guess else []
    return Influence(shown(fact.term), fact.probability, if_true, if_false, place, reports)
