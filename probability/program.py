"""A ground program, and the orders in which its random choices may be decided."""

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


def orders(program: GroundProgram, roots: Sequence[int]) -> Iterator[list[int]]:
    """Orders of the choices that `roots` need. The size of a diagram depends on little else.

    Effects before causes suits chains and paths, and builds each rule in one step. Causes before
    effects suits Bayesian networks. Breadth first suits networks with cycles.
    """
    choice_of = {atom: n for n, atoms in enumerate(program.choices) for atom in atoms if atom}

    def in_turn(atoms: Iterable[int]) -> list[int]:
        return list(dict.fromkeys([choice_of[atom] for atom in atoms if atom in choice_of]))

    bodies = _depth_first(program, roots)
    yield in_turn(abs(literal) for body in reversed(bodies) for literal in body)
    yield in_turn(abs(literal) for body in bodies for literal in body)
    yield in_turn(_breadth_first(program, roots))


def _depth_first(program: GroundProgram, roots: Sequence[int]) -> list[Body]:
    """Each body, after the bodies of its atoms."""
    unseen, done = dict(program.rules), []
    stack: list[int | Body] = [item for root in reversed(roots) for item in ([root], root)]
    while stack:
        item = stack.pop()
        if not isinstance(item, int):
            done.append(item)
        elif abs(item) in unseen:
            for body in reversed(unseen.pop(abs(item))):
                stack.append(body)
                stack += reversed(body)
    return done


def _breadth_first(program: GroundProgram, roots: Sequence[int]) -> list[int]:
    atoms, seen = list(roots), set(roots)
    for atom in atoms:
        for body in program.rules.get(atom, ()):
            new = [abs(literal) for literal in body if abs(literal) not in seen]
            seen.update(new)
            atoms += new
    return atoms
