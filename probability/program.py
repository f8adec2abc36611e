"""A ground program, and the cycles among its rules."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

Body = Sequence[int]
"""Literals that all hold. An atom is a positive number, and its negation the negative one."""


class GroundProgram(NamedTuple):
    """An atom is true if a choice makes it so, or if it follows from the rules. Others are false.

    Rules may be recursive, but no atom may depend on its own negation.
    """

    rules: Mapping[int, Sequence[Body]]
    choices: Sequence[Sequence[int]]
    """Independent random variables, each as the atom of each of its outcomes, or 0 for none."""


class WeightedProgram:
    """A ground program that is being put together, with the probabilities of its choices."""

    def __init__(self, rules: Mapping[int, Sequence[Body]]) -> None:
        self.rules, self.choices = dict(rules), list[tuple[int, ...]]()
        self.program = GroundProgram(self.rules, self.choices)
        self.weights: list[Sequence[float]] = []
        self.new_atom = count(2**32).__next__

    def choice(self, atoms: Sequence[int], shares: Sequence[float]) -> int:
        """Add a choice of at most one of these atoms, and give its number."""
        rest = 1 - math.fsum(shares)
        is_complete = len(atoms) > 1 and rest < 1e-14
        self.choices.append(tuple(atoms) if is_complete else (*atoms, 0))
        self.weights.append(shares if is_complete else (*shares, rest))
        return len(self.choices) - 1

    def mixture(
        self, atoms: Sequence[int], weights: Sequence[float], chances: Sequence[Sequence[float]]
    ) -> list[list[int]]:
        """Add atoms that are independent given a hidden class, and give the choices of each.

        `weights` is by class, and `chances` by atom and class.
        """
        classes = [self.new_atom() for _ in weights]
        self.choice(classes, weights)
        choices = []
        for atom, by_class in zip(atoms, chances, strict=True):
            bodies = self.rules[atom] = [[class_, self.new_atom()] for class_ in classes]
            each = zip(bodies, by_class, strict=True)
            choices.append([self.choice(body[1:], [chance]) for body, chance in each])
        return choices


def atoms_of(bodies: Iterable[Body]) -> list[int]:
    """Each atom once, in the order of its first literal."""
    return list(dict.fromkeys([abs(literal) for body in bodies for literal in body]))


def components(program: GroundProgram, roots: Iterable[int]) -> list[list[int]]:
    """The derived atoms that `roots` need, with each cycle in one list, after all that it needs.

    This is Tarjan's algorithm, with a stack of its own because programs are deep.
    """
    rules = program.rules
    found: list[list[int]] = []
    position: dict[int, int] = {}
    """Where each atom is among the unfinished ones; past them all once it is finished."""
    unfinished: list[int] = []
    lowest = [0]
    path: list[tuple[int, Iterator[int]]] = [(0, iter(roots))]
    while path:
        atom, needed = path[-1]
        for other in needed:
            if other in position:
                lowest[-1] = min(lowest[-1], position[other])
            elif other in rules:
                position[other] = len(unfinished)
                lowest.append(len(unfinished))
                unfinished.append(other)
                path.append((other, iter([abs(each) for body in rules[other] for each in body])))
                break
        else:
            path.pop()
            low = lowest.pop()
            if atom and low == position[atom]:
                found.append(unfinished[low:][::-1])
                del unfinished[low:]
                position.update(dict.fromkeys(found[-1], len(rules)))
            elif atom:
                lowest[-1] = min(lowest[-1], low)
    return found
