"""The orders in which a program's choices may be decided. A diagram's size depends on little else.

An order is found for the rules, and each choice goes where it is first used.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from .program import Body, GroundProgram, atoms_of

Rule = tuple[int, Body]

_BEAM, _MOST_SEARCHED = 8, 400
"""How many partial sweeps are kept at each step, and the most atoms for which that is quick."""
_GROWTH = 6
"""Roughly how many times wider a diagram gets for each atom of a cycle that it keeps in mind."""


def orders(
    program: GroundProgram, goals: Sequence[Body], cycles: list[list[int]]
) -> Iterator[list[int]]:
    """Orders of the atoms that the goals need, of which the first are the likeliest to suit.

    Effects before causes suits one path or chain, and builds each rule in one step. Causes before
    effects suits Bayesian networks, whose tables are written with negation. A sweep suits cycles.
    """

    def atoms(rules: Iterable[Rule]) -> list[int]:
        return atoms_of([body for _, body in rules])

    roots, heights = atoms_of(goals), _heights(program, cycles)
    by_depth = _depth_first(program, roots, heights)[::-1]
    has_cycle = any(len(cycle) > 1 for cycle in cycles)
    if has_cycle and len(heights) <= _MOST_SEARCHED:
        yield atoms(_swept(by_depth))
    has_negation = any(each < 0 for _, body in by_depth for each in body)
    derived = [root for root in roots if any(program.rules.get(root, ()))]
    is_chain = len(derived) <= 1 and not has_negation and not has_cycle
    if is_chain:
        yield atoms(by_depth)
    by_height = sorted(by_depth, key=lambda rule: -heights.get(rule[0], 0))
    answers = set(roots).difference(atoms(by_depth), atoms_of([min(goals, key=len, default=())]))
    narrow = _narrowest_first(program, by_height, cycles, answers)
    yield atoms(narrow[::-1])
    yield atoms(narrow)
    yield atoms(by_depth[::-1])
    if not is_chain:
        yield atoms(by_depth)


def _swept(rules: list[Rule]) -> list[Rule]:
    """From one side of the graph of heads to the other, with few on the frontier at any time.

    This is a beam search for a small vertex separation. A set of heads is the bits of a number.
    """
    bits = {head: 1 << n for n, head in enumerate(dict(rules))}
    linked = [[bits[a] for a in (head, *map(abs, body)) if a in bits] for head, body in rules]
    neighbours = dict.fromkeys(bits.values(), 0)
    for head, *others in linked:
        for other in others:
            neighbours[head] |= other
            neighbours[other] |= head
    everything = sum(neighbours)
    beam: list[tuple[int, int, int, tuple[int, ...]]] = [(0, 0, 0, ())]
    for _ in bits:
        longer = {}
        for cost, swept, frontier, sweep in reversed(beam):  # The cheapest way to a set is kept.
            candidates = frontier or everything & ~swept
            while head := candidates & -candidates:
                candidates ^= head
                ahead = (frontier | neighbours[head]) & ~(swept | head)
                total = cost + _GROWTH ** ahead.bit_count()
                longer[swept | head] = total, swept | head, ahead, (*sweep, head)
        beam = sorted(longer.values())[:_BEAM]
    step = {head: n for n, head in enumerate(beam[0][3])}
    places = [sorted([step[head] for head in heads]) for heads in linked]
    return [rule for _, rule in sorted(zip(places, rules, strict=True), key=itemgetter(0))]


def _depth_first(
    program: GroundProgram, roots: Sequence[int], heights: dict[int, int]
) -> list[Rule]:
    """Each rule, after those of its atoms, tallest first. A root that is a choice is 0's body."""
    rules, seen = program.rules, set()
    done: list[Rule] = [(0, [root]) for root in roots if root not in rules]
    stack: list[int | Rule] = [*reversed(roots)]
    while stack:
        item = stack.pop()
        if not isinstance(item, int):
            done.append(item)
        elif (atom := abs(item)) in rules and atom not in seen:
            seen.add(atom)
            for body in reversed(rules[atom]):
                stack.append((atom, body))
                stack += sorted(body, key=lambda each: -heights.get(abs(each), 0))[::-1]
    return done


def _heights(program: GroundProgram, cycles: list[list[int]]) -> dict[int, int]:
    """The length of the longest chain of rules below each atom."""
    heights: dict[int, int] = {}
    for cycle in cycles:
        below = (each for atom in cycle for body in program.rules[atom] for each in body)
        height = 1 + max([heights.get(abs(each), 0) for each in below], default=0)
        heights.update(dict.fromkeys(cycle, height))
    return heights


def _narrowest_first(
    program: GroundProgram, rules: list[Rule], cycles: list[list[int]], answers: set[int]
) -> list[Rule]:
    """From effects to causes, keeping few atoms open, as a compiler keeps few registers live.

    An atom is open from the first rule that mentions it to the last. A rule waits for those outside
    its cycle that use its head. Ties go by the given order. Each of `answers` gets a diagram of
    its own, so it costs nothing to keep open.
    """
    same = {atom: atoms[0] for atoms in program.choices for atom in atoms}
    cycle_of = {atom: number for number, cycle in enumerate(cycles) for atom in cycle}
    mentions = [{head, *[same.get(a, a) for a in map(abs, body)]} - answers for head, body in rules]
    unplaced: dict[int, set[int]] = defaultdict(set)
    own: dict[int, list[int]] = defaultdict(list)
    for number, atoms in enumerate(mentions):
        own[cycle_of.get(rules[number][0], -1)].append(number)
        for atom in atoms:
            unplaced[atom].add(number)
    below = [
        {cycle_of[atom] for atom in atoms if atom in cycle_of} - {cycle_of.get(head)}
        for (head, _), atoms in zip(rules, mentions, strict=True)
    ]
    waiting = Counter(cycle for each in below for cycle in each)
    opened, ready, placed = {0}, set(), []
    heap: list[tuple[int, int]] = []

    def offer(numbers: Iterable[int]) -> None:
        for number in numbers:
            ready.add(number)
            growth = sum((a not in opened) - (len(unplaced[a]) == 1) for a in mentions[number])
            heapq.heappush(heap, (growth, number))

    offer(n for cycle, numbers in own.items() if not waiting[cycle] for n in numbers)
    while heap:
        _, number = heapq.heappop(heap)
        if number not in ready:
            continue  # A rule's growth only falls, so this is an older entry of a placed one.
        ready.remove(number)
        placed.append(rules[number])
        changed = set()
        for atom in mentions[number]:
            unplaced[atom].remove(number)
            if atom not in opened or len(unplaced[atom]) == 1:
                changed |= unplaced[atom] & ready
            opened.add(atom)
        for cycle in below[number]:
            waiting[cycle] -= 1
            if not waiting[cycle]:
                changed.update(own[cycle])
        offer(changed)
    return placed
