"""Single executions as the page lists them, and the stretches of time in which there were none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...records.arrays import Positions
from ...records.executions import Value, plain_number
from ..history import Cite, Period, WorkHistory
from ..result import LINES_CITED, Cause
from ..subjects import Subject

_MOST_KEYS = 8
_SHORTEST_GAP = 3600


class ListedExecution(NamedTuple):
    time: float | None
    robot: str
    process: str
    outcome: str
    seconds: float | None
    context: dict[str, Value]
    line: str


class Lister:
    """Lists executions by the history's `row`, with the first few of some keys."""

    def __init__(self, history: WorkHistory, keys: Sequence[str], cite: Cite) -> None:
        self._history, self._keys, self._cite = history, keys, cite
        self._positions = np.argsort(history.row)

    def listed(self, rows: Positions, first_keys: Sequence[str] = ()) -> list[ListedExecution]:
        chosen = self._history.take(self._positions[rows])
        keys = dict.fromkeys([*first_keys, *self._keys])
        values = {key: chosen.context[key].values() for key in keys}
        outcomes = np.select(
            [chosen.failed, chosen.decided], ["failed", "succeeded"], "outcome unknown"
        )
        listed = []
        for at, line in enumerate(self._cite(rows)):
            given = [(key, value) for key, of in values.items() if (value := of[at]) is not None]
            listed.append(
                ListedExecution(
                    plain_number(chosen.time.item(at)),
                    chosen.robots[chosen.robot[at]],
                    chosen.processes[chosen.process[at]],
                    str(outcomes[at]),
                    plain_number(chosen.seconds.item(at)),
                    dict(given[:_MOST_KEYS]),
                    line,
                )
            )
        return listed

    def of_cause(self, cause: Cause, period: Period | None) -> list[ListedExecution]:
        history = self._history.between(*period) if period else self._history
        flags = Subject(context={cause.key: [cause.value]}).holds(history) & history.failed
        return self.listed(history.row[flags][::-1][:LINES_CITED], [cause.key])


class Surroundings(NamedTuple):
    """How a period lies in the log."""

    latest: float
    """The last moment of any execution."""
    earlier: Period | None
    later: Period | None
    """The nearest periods of the same length that have executions."""
    gap: Period | None
    """The longest stretch with no executions, if it takes up half of the period."""

    @classmethod
    def of(cls, history: WorkHistory, period: Period) -> Surroundings:
        timed = history._replace(context={}).take(~np.isnan(history.time))
        (since, until), length = period, period.length
        before, after = timed.time[timed.time < since], timed.time[timed.time >= until]
        earlier = later = None
        if len(before):
            end = since if before[-1] >= since - length else float(before[-1]) + 1
            earlier = Period(end - length, end)
        if len(after):
            start = until if after[0] < until + length else float(after[0])
            later = Period(start, start + length)
        starts, ends = (
            np.append(since, np.maximum.accumulate(timed.end)),
            np.append(timed.time, until),
        )
        within = np.minimum(ends, until) - np.maximum(starts, since)
        at = int(within.argmax())
        is_long = 2 * within[at] >= length > _SHORTEST_GAP
        gap = Period(float(starts[at]), float(ends[at])) if is_long else None
        return cls(float(timed.end.max()), earlier, later, gap)
