"""What a review reads: executions in time order, and the period under review."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..records.arrays import Flags, Positions
from ..records.evidence import EARLIEST_DATE, Outcome
from ..records.executions import ContextColumn, Floats, Selection, Value, plain_number
from ..records.times import Time, readable, seconds_of

WEEK = 7 * 86400
PERIODS_COMPARED = 6
"""A review looks back over this many periods, its own included, to learn what is usual."""
_MOST_STRAYS = 10

PREVIOUS_PROCESS = "previous_process"

Labels = NDArray[np.integer]
"""A group's number for each execution."""
Cite = Callable[[Positions], list[str]]
"""Gives the file and line of some of a history's `row`."""


def categories(column: ContextColumn) -> tuple[Labels, list[Value]]:
    """A label for each execution's value, -1 for none, and the value of each label."""
    labels, is_number = column.codes.astype(np.intp), ~np.isnan(column.numbers)
    numbers, of_number = np.unique(column.numbers[is_number], return_inverse=True)
    labels[is_number] = len(column.texts) + of_number
    return labels, [*column.texts, *(plain_number(number) or 0 for number in numbers.tolist())]


class WorkHistory(NamedTuple):
    """Executions in columns, oldest first. Those with no time come last."""

    robots: Sequence[str]
    processes: Sequence[str]
    row: Positions
    """What the caller knows each execution by."""
    robot: NDArray[np.integer]
    process: NDArray[np.integer]
    time: Floats
    seconds: Floats
    outcome: NDArray[np.integer]
    context: Mapping[str, ContextColumn]
    zone: tzinfo = UTC
    """In which times are read and shown."""

    @property
    def size(self) -> int:
        return len(self.row)

    @property
    def failed(self) -> Flags:
        return np.asarray(self.outcome == Outcome.FAILED)

    @property
    def decided(self) -> Flags:
        """Which are known to have succeeded or to have failed."""
        return np.asarray(np.abs(self.outcome) == Outcome.SUCCEEDED)

    @property
    def end(self) -> Floats:
        return np.asarray(self.time + np.nan_to_num(self.seconds))

    @property
    def pair(self) -> Positions:
        """A number for each execution's robot and process together."""
        return self.robot.astype(np.intp) * len(self.processes) + self.process

    def take(self, rows: Selection) -> WorkHistory:
        return WorkHistory(
            self.robots,
            self.processes,
            self.row[rows],
            self.robot[rows],
            self.process[rows],
            self.time[rows],
            self.seconds[rows],
            self.outcome[rows],
            {key: column.take(rows) for key, column in self.context.items()},
            self.zone,
        )

    def between(self, since: float, until: float) -> WorkHistory:
        return self.take(slice(*np.searchsorted(self.time, [since, until])))


class Period(NamedTuple):
    """From `since` until just before `until`."""

    since: float
    until: float

    @classmethod
    def of(cls, history: WorkHistory, since: Time | None, until: Time | None) -> Period | None:
        """The period asked for; by default the last week, or None if most work has no time.

        Raises:
            InputError: A time is unreadable, or the period is empty or cannot be applied.
        """
        timed, zone = history._replace(context={}).take(~np.isnan(history.time)), history.zone
        latest = _end_of_work(timed) if timed.size else 0.0
        start, end = (
            None if time is None else seconds_of(time, lambda: latest, zone=zone)
            for time in (since, until)
        )
        if start is None and end is None and 2 * timed.size <= history.size:
            return None
        if not timed.size:
            raise InputError("no execution has a time, so leave out since and until")
        if start is not None and 0 < start < EARLIEST_DATE < timed.time[0] and str(since).isdigit():
            raise InputError(f"since needs a unit or a date, such as {since}d or 2026-03-02")
        if start is None:
            start = (latest if end is None else end) - WEEK
            if end is None:
                start = max(start, float(timed.time[0]))
        if end is None:
            last = latest if start <= latest else float(timed.end.max())
            if start > last:
                raise InputError(f"since is after the latest execution, at {readable(last, zone)}")
            end = math.floor(last) + 1.0
        if end <= start:
            ends = readable(end, zone), readable(start, zone)
            raise InputError("until, {}, must be after since, {}".format(*ends))
        return cls(start, end)

    @property
    def length(self) -> float:
        return self.until - self.since

    @property
    def before(self) -> Period:
        return Period(self.since - self.length, self.since)

    @property
    def with_past(self) -> Period:
        """This period, and the earlier ones with which it is compared."""
        return Period(self.until - PERIODS_COMPARED * max(self.length, WEEK), self.until)


def _end_of_work(timed: WorkHistory) -> float:
    """The last moment of the executions, but for a few strays that follow a week with none."""
    tail = timed.time[-_MOST_STRAYS - 1 :]
    gaps = np.flatnonzero(np.diff(tail) > WEEK)
    strays = len(tail) - 1 - gaps[0] if len(gaps) and timed.size > 10 * _MOST_STRAYS else 0
    return float(timed.end[: timed.size - strays].max())
