"""The ground program of a goal, as `prolog/grounding.pl` finds it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...errors import QueryError
from ...prolog.clauses import goal_text
from ...prolog.terms import Term, shown
from ...records.executions import CASE, context_key
from ...records.values import context_value
from ...spellings import name_key
from ..query.logic import Answer, Logic
from ..query.notes import cited
from ..storage.world import World


class GroundAnswer(NamedTuple):
    values: Answer
    atom: int
    """It is true when the goal holds with these values."""
    given: int
    """The atom of what is given, with the same values."""


class GroundAttempt(NamedTuple):
    robot: str
    process: str
    context: dict[str, Any]
    """As it was written, with any `try`, `case` and `time`."""

    def term(self) -> Term:
        pairs = [Term("=", pair) for pair in self.context.items()]
        return Term("attempt", (self.robot, self.process, *([pairs] if pairs else [])))

    def key(self) -> Hashable:
        """The same for all that a log would not tell apart, as with `Ramp` and `ramp`."""
        context = set()
        for heading, written in self.context.items():
            value = context_value(written, key := context_key(str(heading)))
            context.add((key, name_key(value) if isinstance(value, str) and key != CASE else value))
        return self.robot, self.process, frozenset(context)


class Choice(NamedTuple):
    """A probabilistic fact, a guess or an annotated disjunction. At most one of its atoms holds."""

    atoms: list[int]
    probabilities: list[float]
    facts: list[Any]
    clause: int | None
    """The id of the clause that it is an instance of. A guess has none."""


@dataclass
class Grounding:
    """An atom is a positive number, and a negative literal is its negation.

    An atom that is no attempt, no choice's and no rule's is false.
    """

    answers: list[GroundAnswer] = field(default_factory=list)
    rules: dict[int, list[list[int]]] = field(default_factory=dict)
    """Each atom's bodies, with their literals from left to right. There may be cycles."""
    attempts: dict[int, GroundAttempt] = field(default_factory=dict)
    vouched: set[int] = field(default_factory=set)
    """The attempts at work that `can/2` says their robots do."""
    choices: list[Choice] = field(default_factory=list)
    evidence: list[tuple[int, str]] = field(default_factory=list)
    """The literal of each `evidence` fact, and its file, line and text."""
    unstaffed: list[GroundAttempt] = field(default_factory=list)
    """The attempts for which no robot is eligible. A robot that was unbound is None."""
    left_out: float = 0.0
    """The sum of the probabilities of the guesses that were pruned."""

    def __len__(self) -> int:
        return sum(map(len, self.rules.values())) + len(self.attempts) + len(self.choices)

    @classmethod
    def of(cls, world: World, program: list[Term], values: Iterable[Answer] = ()) -> Grounding:
        """From the terms of `ground_program/3`, and the values of each of its answers."""
        grounding, unused = cls(), iter(values)
        first: dict[Hashable, int] = {}
        for kind, args in program:
            match kind:
                case "rule":
                    grounding.rules.setdefault(args[0], []).append(args[1])
                case "choice":
                    grounding.choices.append(Choice(*args))
                case "attempt":
                    atom, attempt = args[0], _attempt(*args[1:])
                    if (same := first.setdefault(attempt.key(), atom)) == atom:
                        grounding.attempts[atom] = attempt
                    else:
                        grounding.rules[atom] = [[same]]
                case "can":
                    grounding.vouched.add(args[0])
                case "question":
                    grounding.answers.append(GroundAnswer(next(unused, {}), *args))
                case "evidence":
                    grounding.evidence.append((args[0], cited(world.clauses[args[1]])))
                case "unstaffed":
                    grounding.unstaffed.append(_attempt(*args))
                case "left_out":
                    grounding.left_out += args[0]
        return grounding


def ground(
    logic: Logic,
    world: World,
    goal: str | None,
    given: str | None,
    parameters: Mapping[str, object],
    seconds: float | None,
    *,
    any_answer: bool = False,
) -> Grounding:
    """Ground a goal, or with none the KB's `query/1` facts.

    With `any_answer` there is one answer, which holds if the goal does for any values.
    """
    both = ",".join(f"call(({'true' if g is None else goal_text(g)}\n))" for g in (goal, given))
    try:
        mirror, prepared, inputs = logic.prepared(world, both, parameters)
    except QueryError:
        for text in filter(None, (goal, given)):  # So that an error speaks of it as it was typed.
            logic.prepared(world, text, {})
        raise
    asked = "any" if any_answer else "queries" if goal is None else "goal"

    def grounded() -> Grounding:
        return Grounding.of(world, *prepared.grounded(inputs, asked, seconds))

    repeats = mirror.program.repeats(both)
    return mirror.kept((prepared.id, inputs, asked), grounded) if repeats else grounded()


def _attempt(robot: str, process: str, context: list[Any]) -> GroundAttempt:
    pairs = dict(p.args for p in context if type(p) is Term and p.name == "=" and len(p.args) == 2)
    if len(pairs) < len(context):
        raise QueryError(
            f"a context is a list of Key=Value with each key once, and {shown(context)} is not"
        )
    return GroundAttempt(robot, process, pairs)
