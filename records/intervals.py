"""Allen's relations and handovers between the executions of each chain."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from .arrays import Hashes, Positions
from .evidence import Evidence, Rows, blank_rows
from .execution_table import ExecutionTable
from .executions import Columns, Executions, Floats, times_of
from .identity import chains
from .relations import ALLEN, RELATIONS, SYMMETRIC

MAX_CONCURRENT = 16
"""How many executions, of those still running when another starts, it is related to."""
MAX_PAIRS = 3_000_000
"""Past this many related pairs, and three for each execution, that number is lowered to fit."""

_LATER_FIRST = ("during", "finish")
"""The relations whose subject is the execution that starts later."""


class Pairs(NamedTuple):
    """The executions that stand in some relation, by their positions."""

    first: Positions
    second: Positions
    later: Positions
    """Whichever of the two started later, whose line and time the atom is given."""


def related_pairs(executions: Columns) -> dict[str, Pairs]:
    """The hand-overs and Allen's relations among executions.

    An execution is related to the one that started just before it in its chain, and to those that
    are still running. Executions with no times follow each other in the order of their rows.
    """
    order, cases, starts, ends = _in_order(executions)
    followed = np.flatnonzero(cases[:-1] == cases[1:])
    first, second = _related(*_reaches(cases, starts, ends))
    relations = _allen(starts[first], ends[first], starts[second], ends[second])

    pairs = {"handover": Pairs(order[followed], *[order[followed + 1]] * 2)}
    for number in np.unique(relations).tolist():
        a, b = order[first[relations == number]], order[second[relations == number]]
        relation, later = ALLEN[number], b
        if relation in _LATER_FIRST:
            a, b = b, a
        elif relation in SYMMETRIC:
            a, b, later = np.append(a, b), np.append(b, a), np.append(b, b)
        pairs[relation] = Pairs(a, b, later)
    return {relation: found for relation, found in pairs.items() if len(found.first)}


def concurrency_bound(executions: Columns) -> int | None:
    """How many running executions each is related to, if more than that ever ran at once."""
    return _reaches(*_in_order(executions)[1:])[1]


def relation_between(a: tuple[float, float], b: tuple[float, float]) -> tuple[str, bool]:
    """Allen's relation between two intervals, and whether it holds from `b` to `a` instead.

    >>> relation_between((0, 5), (5, 9)), relation_between((0, 9), (2, 3))
    (('meet', False), ('during', True))
    """
    relation = ALLEN[int(_allen(*np.array([*min(a, b), *max(a, b)])[:, None])[0])]
    return relation, relation not in SYMMETRIC and (a > b) != (relation in _LATER_FIRST)


def neighbours(table: ExecutionTable, chains: Hashes, since: float, new: Positions) -> Positions:
    """The rows of some sorted chains to which new ones from `since` on may be related."""
    is_near = np.isin(table["chain"], chains)
    is_near[new] = False
    rows = np.flatnonzero(is_near)
    starts, ends = _spans({end: table[end][rows] for end in ("start", "end")})
    last = np.flatnonzero((ends < since) | ((ends == since) & (starts == since)))
    is_kept = np.ones(len(rows), bool)
    is_kept[last] = False
    for key in (starts, ends, rows):  # Of those that are over, only each chain's last matters.
        chain = np.searchsorted(chains, table["chain"][rows[last]])
        greatest = np.full(len(chains), -np.inf)
        np.maximum.at(greatest, chain, key[last].astype(float))
        last = last[key[last] == greatest[chain]]
    is_kept[last] = True
    return rows[is_kept]


def pairing_rows(executions: Columns, pairs: Pairs) -> Rows:
    """The atoms that relate pairs of executions."""
    rows = blank_rows(len(pairs.first), 4)
    for at, (positions, sort) in enumerate(product(pairs[:2], ("robot", "process"))):
        rows["args"][:, at] = executions[sort][positions]
    rows["line"] = executions["line"][pairs.later]
    rows["time"] = times_of({end: executions[end][pairs.later] for end in ("start", "end")})
    return rows


def process_rows(executions: Columns) -> Rows:
    """The `process/2` atom of each execution."""
    rows = blank_rows(len(executions["id"]), 2)
    rows["args"][:, 0], rows["args"][:, 1] = executions["robot"], executions["process"]
    rows["time"] = times_of(executions)
    for field in ("line", "seconds", "outcome"):
        rows[field] = executions[field]
    return rows


def evidence_of(executions: Executions) -> Evidence:
    """All the atoms that follow from one source's executions, taken alone."""
    columns = {**executions.columns, "chain": chains(executions, seed=0)}
    atoms = {"process": process_rows(columns)}
    atoms |= {name: pairing_rows(columns, pairs) for name, pairs in related_pairs(columns).items()}
    names = {"robot": executions.robots, "process": executions.processes}
    return Evidence({name: RELATIONS[name] for name in atoms}, names, atoms)


def _spans(executions: Columns) -> tuple[Floats, Floats]:
    """Starts and ends. An instant ends as it starts, and all that have no time are at 0."""
    starts = np.nan_to_num(times_of(executions))
    return starts, np.fmax(starts, executions["end"])


def _in_order(executions: Columns) -> tuple[Positions, Positions, Floats, Floats]:
    """The positions of those that have a chain, by chain and time; their chains, and spans."""
    chained, (starts, ends) = np.flatnonzero(executions["chain"]), _spans(executions)
    order = chained[np.lexsort((ends[chained], starts[chained], executions["chain"][chained]))]
    of_chain = executions["chain"][order]
    cases = np.cumsum(of_chain != np.roll(of_chain, 1))
    return order, cases, starts[order], ends[order]


def _reaches(cases: Positions, starts: Floats, ends: Floats) -> tuple[Positions, int | None]:
    """Where the later executions that each is related to stop, and the bound, if one is needed."""
    keys, size = (
        cases + 1j * starts,
        len(cases),
    )  # Complex numbers sort as pairs do.
    past_next = np.arange(size) + 1 + (cases == np.append(cases[1:], -1))
    stops = np.maximum(keys.searchsorted(cases + 1j * ends), past_next)
    running = np.arange(size) - np.bincount(stops, minlength=size).cumsum()[:size]
    bound = MAX_CONCURRENT
    while np.minimum(running, bound).sum() > max(MAX_PAIRS, 3 * size):
        bound -= 1
    return stops, bound if running.max(initial=0) > bound else None


def _related(stops: Positions, bound: int | None) -> tuple[Positions, Positions]:
    """The earlier and the later of each pair. Past the bound, the oldest that runs drops out."""
    if bound:
        running, ends = list[int](), stops.tolist()
        for current in range(1, len(ends)):
            running = [other for other in (*running, current - 1) if ends[other] > current]
            if len(running) > bound:
                stops[running.pop(0)] = current
    counts = stops - np.arange(len(stops)) - 1
    earlier = np.arange(len(stops)).repeat(counts)
    later = np.arange(len(earlier)) - (counts.cumsum() - stops).repeat(counts)
    order = np.argsort(later, kind="stable")
    return earlier[order], later[order]


def _allen(start: Floats, end: Floats, later_start: Floats, later_end: Floats) -> Positions:
    """The position in `ALLEN` of the relation between each two intervals."""
    tests = {
        "before": (end < later_start) | (start == later_end),  # Or two instants that tie.
        "meet": end == later_start,
        "equal": (start == later_start) & (end == later_end),
        "start": start == later_start,
        "finish": end == later_end,
        "during": end > later_end,
    }
    return np.select(list(tests.values()), list(map(ALLEN.index, tests)), ALLEN.index("overlap"))
