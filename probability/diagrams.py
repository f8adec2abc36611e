"""From a ground program to a circuit, by way of OxiDD's binary decision diagrams.

A cycle that cannot be unrolled is run until nothing changes, as in Vlasselaer et al., "Anytime
inference in probabilistic logic programs with Tp-compilation" (IJCAI 2015).
"""

from __future__ import annotations

import operator
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate

from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from .circuit import Circuit
from .cycles import unrolled
from .orders import orders
from .program import Body, GroundProgram, atoms_of, components

MAX_NODES = 2**23
_NODES_PER_VARIABLE = 512
_CACHE_PER_NODE = 4
"""With a smaller cache, OxiDD's operations take exponential time."""
_MOST_CACHE = 2**24
_SECONDS_PER_NODE, _SECONDS_PER_STEP = 2e-7, 1e-5
"""An order that takes more processor time than this, for its room and its steps, is given up."""

Tick = Callable[[], None]
"""Called between steps. It raises to stop the work."""


def circuit_within(
    program: GroundProgram, goals: Sequence[Body], room: int, tick: Tick
) -> Circuit | None:
    """A circuit for the goals, if some order needs no more than `room` nodes at a time.

    Where no one order suits all the goals, each gets its own.
    """
    choice_of = {atom: n for n, atoms in enumerate(program.choices) for atom in atoms if atom}

    def together(goals: Sequence[Body]) -> Circuit | None:
        roots = atoms_of(goals)
        cycles = components(program, roots)
        simpler = unrolled(program, roots, cycles)
        steps = cycles if simpler is program else components(simpler, roots)
        for tried, atoms in enumerate(orders(program, goals, cycles)):
            order = list(dict.fromkeys([choice_of[atom] for atom in atoms if atom in choice_of]))
            variables = sum([len(program.choices[choice]) - 1 for choice in order])
            if 16 * variables > room:
                break
            # Room takes time to clear, and the first order seldom needs much.
            snug = _NODES_PER_VARIABLE * (variables + 1)
            for nodes in [room] if tried or 2 * snug > room else [snug, room]:
                with suppress(DDMemoryError, _TooSlowError):
                    return _Diagrams(simpler, order, nodes, tick).circuit(steps, goals)
        return None

    literals = {literal for goal in goals for literal in goal}
    if (circuit := together(goals)) or any(literals.issubset(goal) for goal in goals):
        return circuit
    parts: list[Circuit] = []
    size = 0
    for goal in goals:
        if (part := together([goal])) is None:
            return None
        parts.append(part)
        if (size := size + part.size) > MAX_NODES:
            return None
    return Circuit.beside(parts)


class _TooSlowError(Exception):
    pass


class _Diagrams:
    """The diagram of each atom. A choice of n outcomes is the first true one of n - 1 variables."""

    def __init__(self, program: GroundProgram, order: list[int], room: int, tick: Tick) -> None:
        self._program, self._order, self._tick = program, order, tick
        sizes = [len(program.choices[choice]) - 1 for choice in order]
        self._starts = [0, *accumulate(sizes)]
        self._places = [place for place, size in enumerate(sizes) for _ in range(size)]
        """For each variable, the place of its choice in the order."""
        manager = BDDManager(room, min(_CACHE_PER_NODE * room, _MOST_CACHE), 1)
        manager.add_vars(sum(sizes))
        self._true, self._false = manager.true(), manager.false()
        self._atoms: dict[int, BDDFunction] = {}
        for choice, start in zip(order, self._starts, strict=False):
            *outcomes, last = program.choices[choice]
            none_so_far = self._true
            for variable, atom in enumerate(outcomes, start):
                self._atoms[atom] = none_so_far & manager.var(variable)
                none_so_far &= manager.not_var(variable)
            self._atoms[last] = none_so_far
        self._deadline = time.thread_time() + 0.005 + _SECONDS_PER_NODE * room

    def circuit(self, cycles: list[list[int]], goals: Sequence[Body]) -> Circuit:
        for atoms in cycles:
            self._derive(atoms)
        return self._unfolded([self._conjunction(goal) for goal in goals])

    def _derive(self, cycle: list[int]) -> None:
        """Find the least fixed point. An atom on its own gains nothing from a second round."""
        changed = True
        while changed:
            changed = False
            for atom in cycle:
                bodies = [self._conjunction(body) for body in self._program.rules[atom]]
                diagram = self._joined(operator.or_, bodies) if bodies else self._false
                changed |= len(cycle) > 1 and diagram != self._atoms.get(atom, self._false)
                self._atoms[atom] = diagram

    def _conjunction(self, body: Body) -> BDDFunction:
        known, false = self._atoms.get, self._false
        parts = [known(each, false) if each > 0 else ~known(-each, false) for each in body]
        return self._joined(operator.and_, parts) if parts else self._true

    def _joined(
        self, join: Callable[[BDDFunction, BDDFunction], BDDFunction], parts: list[BDDFunction]
    ) -> BDDFunction:
        """In pairs, which costs n log n steps whichever end of the order the parts begin at."""
        while len(parts) > 1:
            joined = []
            for left, right in zip(parts[::2], parts[1::2], strict=False):
                self._tick()
                self._deadline += _SECONDS_PER_STEP
                if time.thread_time() > self._deadline:
                    raise _TooSlowError
                joined.append(join(left, right))
            parts = joined + parts[2 * len(joined) :]
        return parts[0]

    def _unfolded(self, outputs: list[BDDFunction]) -> Circuit:
        """The diagrams as plain data, with the variables of one choice as one node."""
        numbers = {self._false: 0, self._true: 1}
        waiting: list[list[BDDFunction]] = [[] for _ in self._order]
        places = self._places

        def number(diagram: BDDFunction) -> int:
            if (known := numbers.get(diagram)) is None:
                known = numbers[diagram] = len(numbers)
                waiting[places[diagram.node_var() or 0]].append(diagram)
            return known

        numbered = [number(output) for output in outputs]
        layers = []
        for place, diagrams in enumerate(waiting):
            variables, nodes = range(self._starts[place], self._starts[place + 1]), []
            for count, diagram in enumerate(diagrams):
                if not count % 1024:
                    self._tick()
                node = [numbers[diagram]]
                for variable in variables:
                    if diagram.node_var() == variable and (cofactors := diagram.cofactors()):
                        high, diagram = cofactors
                    else:
                        high = diagram
                    node.append(number(high))
                nodes.append((*node, number(diagram)))
            layers.append((self._order[place], nodes))
        return Circuit(layers[::-1], len(numbers), numbered)
