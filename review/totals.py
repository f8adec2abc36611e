"""Adding up executions."""

from __future__ import annotations

import numpy as np

from ..records.executions import Selection
from .history import Labels, WorkHistory
from .result import Totals


def totals_by(history: WorkHistory, labels: Labels, groups: int) -> list[Totals]:
    """The totals of each group, given each execution's group."""
    failed, seconds = history.failed, np.nan_to_num(history.seconds)
    weights = (history.decided & ~failed, failed, ~np.isnan(history.seconds))
    counts = [np.bincount(labels, each, groups).astype(int).tolist() for each in (None, *weights)]
    times = [np.bincount(labels, each, groups).tolist() for each in (seconds, seconds * failed)]
    return [
        Totals(executions, successes, failures, *(spent if timed else ()))
        for executions, successes, failures, timed, *spent in zip(*counts, *times, strict=True)
    ]


def totals(history: WorkHistory, rows: Selection = slice(None)) -> Totals:
    chosen = history._replace(context={}).take(rows)
    return totals_by(chosen, np.zeros(chosen.size, np.intp), 1)[0]
