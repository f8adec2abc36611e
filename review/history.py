"""What a review reads: executions in time order, and the period under review."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Any, NamedTuple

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
    numbers = np.unique(given := column.numbers[is_number])
    labels[is_number] = len(column.texts) + np.searchsorted(numbers, given)
    return labels, [*column.texts, *(plain_number(number) or 0 for number in numbers.tolist())]


def alike(labels: Labels, flags: Flags) -> Flags:
    """All the executions that share a label, such as their process, with a flagged one."""
    return (np.bincount(labels[flags], minlength=labels.max(initial=0) + 1) > 0)[labels]


class Totals(NamedTuple):
    """What some executions add up to."""

    executions: int = 0
    succeeded: int = 0
    failed: int = 0
    seconds: float | None = None
    """The time that they took. None if none was timed."""
    failed_seconds: float | None = None
    """The part of it that went on failures."""

    @property
    def decided(self) -> int:
        return self.succeeded + self.failed

    @property
    def failure_rate(self) -> float | None:
        return self.failed / self.decided if self.decided else None


@dataclass(frozen=True)
class WorkHistory:
    """Executions in columns, oldest first. Those with no time come last."""

    robots: Sequence[str]
    processes: Sequence[str]
    row: Positions
    """What the caller knows each execution by."""
    robot: Labels
    process: Labels
    time: Floats
    seconds: Floats
    outcome: Labels
    context: Mapping[str, ContextColumn]
    zone: tzinfo = UTC
    """In which times are read and shown."""

    @property
    def size(self) -> int:
        return len(self.row)

    @cached_property
    def failed(self) -> Flags:
        return np.asarray(self.outcome == Outcome.FAILED)

    @cached_property
    def decided(self) -> Flags:
        """Which are known to have succeeded or to have failed."""
        return np.asarray(np.abs(self.outcome) == Outcome.SUCCEEDED)

    @cached_property
    def end(self) -> Floats:
        return np.asarray(self.time + np.nan_to_num(self.seconds))

    @cached_property
    def pair(self) -> Positions:
        """A number for each execution's robot and process together."""
        return self.robot.astype(np.intp) * len(self.processes) + self.process

    @cached_property
    def by_robot(self) -> Positions:
        """The executions of one robot after another. Narrow integers are sorted in linear time."""
        return np.argsort(self.robot.astype(np.min_scalar_type(len(self.robots))), kind="stable")

    def with_keys(self, keys: Iterable[str] = ()) -> WorkHistory:
        return replace(self, context={key: self.context[key] for key in keys})

    def take(self, rows: Selection) -> WorkHistory:
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = slice(None) if rows.all() else np.flatnonzero(rows)
        columns = (self.row, self.robot, self.process, self.time, self.seconds, self.outcome)
        taken: list[Any] = [column[rows] for column in columns]
        taken += [{key: column.take(rows) for key, column in self.context.items()}, self.zone]
        return WorkHistory(self.robots, self.processes, *taken)

    def during(self, period: Period | None) -> WorkHistory:
        return self.take(slice(*np.searchsorted(self.time, period))) if period else self

    def totals_by(self, labels: Labels, groups: int) -> list[Totals]:
        """The totals of each group, given each execution's group."""
        failed, seconds = self.failed, np.nan_to_num(self.seconds)
        weights = (None, self.decided & ~failed, failed, ~np.isnan(self.seconds))
        counts = [np.bincount(labels, each, groups).astype(int).tolist() for each in weights]
        times = [np.bincount(labels, each, groups).tolist() for each in (seconds, seconds * failed)]
        return [
            Totals(executions, successes, failures, *(spent if timed else ()))
            for executions, successes, failures, timed, *spent in zip(*counts, *times, strict=True)
        ]

    def totals(self, rows: Selection = slice(None)) -> Totals:
        chosen = self.with_keys().take(rows)
        return chosen.totals_by(np.zeros(chosen.size, np.intp), 1)[0]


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
        timed, zone = history.with_keys().take(~np.isnan(history.time)), history.zone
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
