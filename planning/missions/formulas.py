"""What a mission still needs, as an AND/OR formula over numbered actions.

>>> formulas = Formulas([10.0, 30.0, 20.0])
>>> pick, ramp, aisle = formulas.actions
>>> goal = formulas.all_of([pick, formulas.any_of([ramp, aisle])])
>>> goal.first
{0: 20.0}
>>> formulas.settle(goal, 0, True).first
{1: 0.0, 2: 0.0}
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import Any, Literal, cast

from ...errors import LimitError

Rules = Mapping[int, Sequence[Sequence[int]]]
"""The bodies of each atom of a ground program. A negative literal is its atom's negation."""
Kind = Literal["success", "failure", "all", "any"]

MAX_UNFOLDINGS = 200_000
MAX_DEPTH = 100


class Formula:
    """An action's success or final failure, all of some parts in their order, or any of them.

    Equal formulas are one object.

    Attributes:
        mask: Bit `n` is set if action `n` occurs in it.
        cost: The seconds that its quickest proof would take if tries were unlimited.
    """

    def __init__(self, kind: Kind, parts: tuple[Formula, ...], mask: int, cost: float) -> None:
        self.kind, self.parts, self.mask, self.cost = kind, parts, mask, cost
        self.depth: int = 1 + max([part.depth for part in parts], default=0)
        if self.depth > MAX_DEPTH:
            raise LimitError(
                f"a mission's alternatives may be nested at most {MAX_DEPTH // 2} deep"
            )

    @cached_property
    def numbers(self) -> list[int]:
        """The actions that occur in it."""
        return [n for n, bit in enumerate(reversed(f"{self.mask:b}")) if bit == "1"]

    @cached_property
    def first(self) -> dict[int, float]:
        """The actions that some proof begins with, each with the cost of what must follow it."""
        if self.kind in ("success", "failure"):
            return {self.mask.bit_length() - 1: 0.0}
        if self.kind == "all" and self.parts:
            later = self.cost - self.parts[0].cost
            return {action: rest + later for action, rest in self.parts[0].first.items()}
        first: dict[int, float] = {}
        for part in self.parts:
            for action, rest in part.first.items():
                if action not in first or rest < first[action]:
                    first[action] = rest
        return first


TRUE, FALSE = Formula("all", (), 0, 0.0), Formula("any", (), 0, math.inf)

_Unfolded = tuple[Formula, set[int]]
"""A literal's proofs, and those of the literals above it that some proof came back to."""


class Formulas:
    """Makes the formulas over some actions, given each action's cost."""

    def __init__(self, costs: Iterable[float]) -> None:
        self.actions = [Formula("success", (), 1 << n, cost) for n, cost in enumerate(costs)]
        self.failures = [Formula("failure", (), one.mask, one.cost) for one in self.actions]
        self._made: dict[tuple[str, tuple[Formula, ...]], Formula] = {}
        self._settled: dict[tuple[Formula, int, bool], Formula] = {}

    def all_of(self, parts: Iterable[Formula]) -> Formula:
        return self._joined(parts, TRUE, FALSE)

    def any_of(self, parts: Iterable[Formula]) -> Formula:
        return self._joined(parts, FALSE, TRUE)

    def settle(self, formula: Formula, action: int, holds: bool) -> Formula:
        """What is left of a formula once an action has succeeded, or has failed for good."""
        bit = self.actions[action].mask
        if not formula.mask & bit:
            return formula
        if not formula.parts:
            return TRUE if holds == (formula.kind == "success") else FALSE
        if (key := (formula, action, holds)) not in self._settled:
            parts = [self.settle(p, action, holds) if p.mask & bit else p for p in formula.parts]
            self._settled[key] = self.all_of(parts) if formula.kind == "all" else self.any_of(parts)
        return self._settled[key]

    def unfold(self, rules: Rules, leaves: Mapping[int, Formula], root: int) -> Formula:
        """The proofs of a literal, but for those in which an atom rests on itself.

        Args:
            rules: The program, which may have cycles.
            leaves: What stands for some literals. Any other atom with no rules is false.
            root: The literal.

        Raises:
            LimitError: Alternatives are nested too deeply, or cycles have too many ways round.
        """
        known, path = dict(leaves), set[int]()

        def proofs(literal: int) -> Generator[int, _Unfolded, _Unfolded]:
            """It yields each literal whose proofs it needs, since programs are deep."""
            if literal in path:
                return (FALSE if literal > 0 else TRUE), {literal}
            path.add(literal)
            sign, bodies, cut = (1 if literal > 0 else -1), list[list[Formula]](), set[int]()
            for body in rules.get(abs(literal), ()):
                bodies.append([])
                for part in (sign * part for part in body):
                    formula, back = (known[part], ()) if part in known else (yield part)
                    bodies[-1].append(formula)
                    cut.update(back)
            formula = self._factored(bodies) if sign > 0 else self.all_of(map(self.any_of, bodies))
            path.remove(literal)
            if not (cut := cut - {literal}):
                known[literal] = formula
            return formula, cut

        if root in known:
            return known[root]
        stack: list[Generator[int, Any, _Unfolded]] = [proofs(root)]
        answer = None
        for _ in range(2 * MAX_UNFOLDINGS):
            try:
                stack.append(proofs(stack[-1].send(answer)))
                answer = None
            except StopIteration as finished:
                answer = finished.value
                stack.pop()
                if not stack:
                    return cast(Formula, answer[0])
        raise LimitError("the mission's recursive rules have too many proofs to plan over")

    def _factored(self, bodies: Sequence[Sequence[Formula]]) -> Formula:
        """Any of some bodies, with common parts taken out: `(a, c ; b, c)` is `(a ; b), c`.

        So the steps of a mission stand apart, and all ways through one lead to the same rest.
        """
        if len(bodies) == 1 or not all(bodies):
            return self.any_of(map(self.all_of, bodies))
        beginnings: dict[Formula, list[Sequence[Formula]]] = defaultdict(list)
        for body in bodies:
            beginnings[body[-1]].append(body[:-1])
        endings: dict[Formula, list[Formula]] = defaultdict(list)
        for last, before in beginnings.items():
            endings[self._factored(before)].append(last)
        return self.any_of([self.all_of([one, self.any_of(ends)]) for one, ends in endings.items()])

    def _joined(self, given: Iterable[Formula], neutral: Formula, absorbing: Formula) -> Formula:
        kind = neutral.kind
        flat: list[Formula] = []
        for part in given:
            if part.kind == kind:
                flat += part.parts
            elif part is absorbing:
                return absorbing
            else:
                flat.append(part)
        parts = tuple(dict.fromkeys(flat))
        if len(parts) < 2:
            return parts[0] if parts else neutral
        if (formula := self._made.get((kind, parts))) is None:
            costs = [part.cost for part in parts]
            mask = reduce(or_, [part.mask for part in parts])
            formula = Formula(kind, parts, mask, sum(costs) if kind == "all" else min(costs))
            self._made[kind, parts] = formula
        return formula
