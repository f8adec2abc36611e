"""Allen's relations and handovers between the executions of each chain."""

from __future__ import annotations

from array import array
from itertools import product
from typing import NamedTuple

import numpy as np

from .arrays import Hashes, Positions
from .evidence import Evidence, Rows, blank_rows
from .execution_table import Columns, ExecutionTable
from .executions import Executions, Floats, times_of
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
    first, second, _ = _related(cases, starts, ends)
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
    # Most logs are in order of time and have few executions at once, which is far quicker to see.
    starts, ends = (np.ascontiguousarray(executions[field]) for field in ("start", "end"))
    if (starts[1:] >= starts[:-1]).all() and _are_few_at_once(starts, ends):
        return None
    _, cases, starts, ends = _in_order(executions)
    return None if _are_few_at_once(starts, ends, cases) else _related(cases, starts, ends)[2]


def _are_few_at_once(starts: Floats, ends: Floats, cases: Positions | None = None) -> bool:
    """Whether sorted executions surely keep within both bounds."""
    pairs = len(starts)
    for reach in range(2, MAX_CONCURRENT + 1):
        running = ends[:-reach] > starts[reach:]
        if cases is not None:
            running &= cases[reach:] == cases[:-reach]
        if not running.any():
            return pairs <= max(MAX_PAIRS, 3 * len(starts))
        pairs += int(np.count_nonzero(running))
    return False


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
    """The positions of those that have a chain, by chain and time, and their chains and spans."""
    chained, (starts, ends) = np.flatnonzero(executions["chain"]), _spans(executions)
    order = chained[np.lexsort((ends[chained], starts[chained], executions["chain"][chained]))]
    return order, executions["chain"][order], starts[order], ends[order]


def _related(
    cases: Positions, starts: Floats, ends: Floats
) -> tuple[Positions, Positions, int | None]:
    """The earlier and the later of each pair, and the bound that kept others out, if any did."""
    bound = MAX_CONCURRENT
    earlier, counts, crowded = _running(cases, starts, ends, bound)
    while np.minimum(counts, bound).sum() > max(MAX_PAIRS, 3 * len(cases)):
        bound -= 1
    if bound < MAX_CONCURRENT:
        earlier, counts, crowded = _running(cases, starts, ends, bound)
    return earlier, np.arange(len(cases)).repeat(counts), bound if crowded else None


def _running(
    cases: Positions, starts: Floats, ends: Floats, bound: int
) -> tuple[Positions, Positions, bool]:
    """The earlier executions that each is related to, in one run, and how many each has."""
    earlier, counts = array("i"), array("i")
    running: list[int] = []
    finishes, crowded, last_case = ends.tolist(), False, None
    for current, (case, start) in enumerate(zip(cases.tolist(), starts.tolist(), strict=True)):
        if case == last_case:
            running = [other for other in running if finishes[other] > start]
            running.append(current - 1)
            if len(running) > bound:
                del running[0]
                crowded = True
        else:
            running, last_case = [], case
        earlier.fromlist(running)
        counts.append(len(running))
    return np.asarray(earlier), np.asarray(counts), crowded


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
