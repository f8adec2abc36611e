"""Allen's relations and handovers between the executions of each case."""

from __future__ import annotations

from array import array

import numpy as np

from ..evidence import Rows, blank_rows
from ..relations import ALLEN
from .findings import Indices
from .values import Floats

MAX_CONCURRENT = 16
"""How many executions, of those still running when another starts, it is related to."""

_BATCH = 1 << 16


def temporal_atoms(executions: Rows, cases: Indices, ends: Floats) -> tuple[dict[str, Rows], int]:
    """The atoms that relate executions, and how often `MAX_CONCURRENT` was passed.

    An execution is related to the one that started just before it in its case, and to those that
    are still running. Executions with no times follow each other in the order of their rows.
    """
    starts, ends = np.nan_to_num(executions["time"]), np.nan_to_num(ends)
    order = np.lexsort((ends, starts, cases))
    executions, cases, starts, ends = executions[order], cases[order], starts[order], ends[order]
    followed = np.flatnonzero(cases[:-1] == cases[1:]).astype(np.int32)
    first, second, crowded = _related(cases, starts, ends)
    relations = np.empty(len(first), np.int8)
    for at in range(0, len(first), _BATCH):
        a, b = first[at : at + _BATCH], second[at : at + _BATCH]
        relations[at : at + _BATCH] = _allen(starts[a], ends[a], starts[b], ends[b])

    atoms = {"handover": _rows(executions, followed, followed + 1, followed + 1)}
    for number, relation in enumerate(ALLEN):
        a, b = first[relations == number], second[relations == number]
        later = b
        if relation in ("during", "finish"):  # Their subject is the one that starts later.
            a, b = b, a
        elif relation == "equal":
            a, b, later = np.append(a, b), np.append(b, a), np.append(b, b)
        atoms[relation] = _rows(executions, a, b, later)
    return {relation: rows for relation, rows in atoms.items() if len(rows)}, crowded


def _related(cases: Indices, starts: Floats, ends: Floats) -> tuple[np.ndarray, np.ndarray, int]:
    earlier, counts = array("i"), array("i")
    running: list[int] = []
    finishes, crowded, last_case = ends.tolist(), 0, None
    for current, (case, start) in enumerate(zip(cases.tolist(), starts.tolist(), strict=True)):
        if case == last_case:
            running = [other for other in running if finishes[other] > start]
            running.append(current - 1)
            if len(running) > MAX_CONCURRENT:
                del running[0]
                crowded += 1
        else:
            running, last_case = [], case
        earlier.fromlist(running)
        counts.append(len(running))
    return np.asarray(earlier), np.arange(len(cases), dtype=np.int32).repeat(counts), crowded


def _allen(start: Floats, end: Floats, later_start: Floats, later_end: Floats) -> np.ndarray:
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


def _rows(executions: Rows, first: np.ndarray, second: np.ndarray, later: np.ndarray) -> Rows:
    rows = blank_rows(len(first), 4)
    rows["args"][:, :2], rows["args"][:, 2:] = executions["args"][first], executions["args"][second]
    rows["line"], rows["time"] = executions["line"][later], executions["time"][later]
    return rows
