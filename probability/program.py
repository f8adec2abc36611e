"""A ground program, and the cycles among its rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
