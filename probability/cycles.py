"""Turns cycles of rules into chains, by Gaussian elimination.

Running a cycle until nothing changes passes through diagrams such as "there is a path of at most
three steps", which are far larger than the final one. Elimination only ever says "there is a path
through these atoms".
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count

from .program import Body, GroundProgram

_MOST_NEW_RULES = 100
"""An atom whose elimination would take more rules than this stays in its cycle."""

Equation = dict[int, list[Body]]
"""An atom's bodies, by the atom of the cycle that each needs besides, or 0 for none."""


def unrolled(
    program: GroundProgram, roots: Sequence[int], cycles: list[list[int]]
) -> GroundProgram:
    """A program with the same meaning, in which fewer atoms lie on cycles.

    A cycle stays whole if one of its bodies has two of its atoms.

    >>> mutual = GroundProgram({3: [[1], [4]], 4: [[2], [3]]}, [(1, 0), (2, 0)])
    >>> unrolled(mutual, [3], [[3, 4]]).rules
    {3: [[1], [4]], 4: [[5]], 5: [[2], [1]]}
    """
    systems = [each for cycle in cycles if len(cycle) > 1 and (each := _equations(program, cycle))]
    if not systems:
        return program
    rules = dict(program.rules)
    used = (abs(each) for bodies in rules.values() for body in bodies for each in body)
    new_atoms = count(1 + max(chain(rules, used, roots, *program.choices)))
    for equations in systems:
        rules.update(_Elimination(equations, new_atoms).rules())
    return GroundProgram(rules, program.choices)


def _equations(program: GroundProgram, cycle: list[int]) -> dict[int, Equation] | None:
    equations: dict[int, Equation] = {atom: defaultdict(list) for atom in cycle}
    for atom, equation in equations.items():
        for body in program.rules[atom]:
            needed, *others = {each for each in body if each in equations} or {0}
            if others:
                return None
            if needed != atom:
                equation[needed].append([each for each in body if each != needed])
    return equations


class _Elimination:
    """Replaces each atom by its equation wherever it is needed, cheapest first."""

    def __init__(self, equations: dict[int, Equation], new_atoms: Iterator[int]) -> None:
        self._equations, self._new_atoms = equations, new_atoms
        self._rules: dict[int, list[Body]] = {}
        self._users: dict[int, set[int]] = defaultdict(set)
        for atom, equation in equations.items():
            for needed in equation:
                self._users[needed].add(atom)

    def rules(self) -> dict[int, list[Body]]:
        """The new rules of the cycle's atoms, and of the atoms that name their parts."""
        left = set(self._equations)
        heap = sorted((self._cost(atom), atom) for atom in left)
        while heap:
            cost, atom = heapq.heappop(heap)
            if atom in left and cost == self._cost(atom) and cost <= _MOST_NEW_RULES:
                left.remove(atom)
                self._eliminate(atom)
                for other in left.intersection([*self._users[atom], *self._equations[atom]]):
                    heapq.heappush(heap, (self._cost(other), other))
        for atom, equation in self._equations.items():
            self._rules[atom] = [
                [*body, needed] if needed else body
                for needed, bodies in equation.items()
                for body in bodies
            ]
        return self._rules

    def _cost(self, atom: int) -> int:
        return len(self._users[atom]) * len(self._equations[atom])

    def _eliminate(self, atom: int) -> None:
        onward = {needed: self._either(bodies) for needed, bodies in self._equations[atom].items()}
        for needed, body in onward.items():
            self._equations[atom][needed] = [body]
            self._users[needed].remove(atom)
        for user in self._users[atom]:
            first = self._either(self._equations[user].pop(atom))
            for needed, second in onward.items():
                if needed != user:  # A body that needs its own head proves nothing new.
                    self._equations[user][needed].append([*first, *second])
                    self._users[needed].add(user)

    def _either(self, bodies: list[Body]) -> Body:
        """At most one literal, which holds if one of the bodies does."""
        if len(bodies) == 1 and len(bodies[0]) <= 1:
            return bodies[0]
        self._rules[atom := next(self._new_atoms)] = bodies
        return [atom]
