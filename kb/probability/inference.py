"""`prob` and `likeliest`, from a grounding to their answers."""

from __future__ import annotations

import math
import re
import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from decimal import Decimal, localcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from ...errors import InputError, QueryError, TimeLimitError
from ...probability.circuit import ARITHMETIC, Circuit
from ...probability.program import Body
from ...prolog.terms import Term, shown
from ..query.logic import Answer, Logic
from ..storage.parts import Clauses
from ..storage.world import World
from .explanation import influences
from .grounding import Grounding, ground
from .weights import Weighted

if TYPE_CHECKING:
    from ...probability.diagrams import Tick

_KEPT_CIRCUITS = 32
_KEPT_NODES = 20_000


class Likeliest(NamedTuple):
    """The most probable values of some uncertain facts."""

    facts: list[Any]
    r"""Each as a term, within `\+` if it is false."""
    probability: float
    """That the facts have just these values, before anything is given."""

    def __str__(self) -> str:
        return "\n".join([*map(shown, self.facts), f"% probability {self.probability:.6g}"])


def prob(
    logic: Logic,
    world: World,
    goal: str | None,
    given: str | None,
    parameters: Mapping[str, object],
    *,
    limit: int | None,
    seconds: float | None,
    why: bool,
) -> list[Answer]:
    """See `KnowledgeBase.prob`."""
    if limit is not None and limit < 0:
        raise InputError("limit cannot be negative")
    if given and re.fullmatch(r"[a-z]\w*=[\w .']+", given):
        raise QueryError(f"what is given is a goal; a context goes in attempt(R, P, [{given}])")
    tick = _timer(seconds)
    grounding = ground(logic, world, goal, given, parameters, seconds)
    if goal is None and not grounding.answers:
        raise QueryError("there is no goal, and no query/1 of the KB has an answer")
    return ranked(world, grounding, tick, limit, why=why)


def likeliest(
    logic: Logic,
    world: World,
    given: str | None,
    parameters: Mapping[str, object],
    seconds: float | None,
) -> Likeliest:
    """See `KnowledgeBase.likeliest`."""
    tick = _timer(seconds)
    grounding = ground(logic, world, given, None, parameters, seconds, any_answer=True)
    return most_probable(world, grounding, tick)


def _timer(seconds: float | None) -> Tick:
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)

    def tick() -> None:
        if time.monotonic() >= deadline:
            raise TimeLimitError(f"the goal was stopped after {seconds:g} s")

    return tick


def ranked(
    world: World, grounding: Grounding, tick: Tick, limit: int | None = None, *, why: bool = False
) -> list[Answer]:
    """The values of each answer with its `probability`, likeliest first."""
    weighted, evidence = Weighted(world, grounding), [literal for literal, _ in grounding.evidence]
    conditions = [[given, *evidence] for _, _, given in grounding.answers]
    goals = [[atom, given, *evidence] for _, atom, given in grounding.answers]
    circuit = _circuit(world, weighted, [*goals, *conditions, evidence], tick)
    found = circuit.probabilities(weighted.weights)
    if not all(found[len(goals) :]):
        raise _contradiction(world, grounding, weighted, tick)
    conditioned = found[len(goals) :]
    shares = list(map(_share, found[: len(goals)], conditioned))
    answers = []
    for number in sorted(range(len(goals)), key=lambda number: -shares[number])[:limit]:
        answer = {**grounding.answers[number].values, "probability": shares[number]}
        if grounding.left_out:
            answer["error"] = min(_share(Decimal(grounding.left_out), conditioned[number]), 1.0)
        if why:
            tick()
            answer["why"] = influences(world, weighted, circuit, number, len(goals) + number)
        answers.append(answer)
    return answers


def most_probable(world: World, grounding: Grounding, tick: Tick) -> Likeliest:
    """The most probable world in which the grounding's one answer and the evidence hold."""
    weighted = Weighted(world, grounding, joint=True)
    goal = [grounding.answers[0].atom, *(literal for literal, _ in grounding.evidence)]
    outcomes, probability = _circuit(world, weighted, [goal], tick).likeliest(weighted.weights, 0)
    if not probability:
        raise _contradiction(world, grounding, weighted, tick)
    facts: list[Any] = []
    for fact in weighted.facts:
        if (choice := fact.outcomes[0][0]) not in outcomes:
            continue
        if (choice, outcomes[choice]) in fact.outcomes:
            facts.append(fact.term)
        elif fact.clause is None or not weighted.program.choices[choice][outcomes[choice]]:
            facts.append(Term("\\+", (fact.term,)))  # Another head of its clause says enough.
    return Likeliest(facts, float(probability))


def _share(part: Decimal, whole: Decimal) -> float:
    with localcontext(ARITHMETIC):
        return float(part / whole)


def _circuit(world: World, weighted: Weighted, goals: Sequence[Body], tick: Tick) -> Circuit:
    """New outcomes change the weights of a program, and seldom its circuit."""
    kept, program = world.derived(_kept_circuits, Clauses), weighted.program
    key = repr((program, goals))
    if (circuit := kept.get(key)) is None:
        from ...probability.compilation import compiled

        circuit = compiled(program, goals, tick)
        if len(kept) >= _KEPT_CIRCUITS:
            kept.clear()
        if circuit.size <= _KEPT_NODES:
            kept[key] = circuit
    return circuit


def _kept_circuits(_world: World) -> dict[str, Circuit]:
    return {}


def _contradiction(
    world: World, grounding: Grounding, weighted: Weighted, tick: Tick
) -> QueryError:
    """Names the first evidence that cannot hold beside the earlier."""
    literals = [literal for literal, _ in grounding.evidence]

    def possible(goal: Body) -> bool:
        return bool(_circuit(world, weighted, [goal], tick).probabilities(weighted.weights)[0])

    first = bisect_left(range(len(literals)), True, key=lambda n: not possible(literals[: n + 1]))
    if first == len(literals):
        beside = ", beside the evidence" if literals else ""
        return QueryError(f"what is given cannot be true{beside}")
    cause = (
        "contradicts the evidence before it" if possible([literals[first]]) else "cannot be true"
    )
    return QueryError(f"{grounding.evidence[first][1]} {cause}")
