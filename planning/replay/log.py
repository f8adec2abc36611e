"""A log as a replay reads it: its jobs, and who was at work when."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...chances.groups import Flags, Floats, Groups, Ints
from ...records.evidence import Outcome
from ...records.executions import ContextColumn, Value
from ...records.times import wall_clock
from .simulation import Shift

HOUR = 3600
LONGEST_BREAK, USUAL_BREAKS = 6 * HOUR, 10
"""A shift ends at a break of over an hour that is this long, or this many times the usual one."""


class Lane(NamedTuple):
    """One robot's executions in the period, none of which overlap.

    A robot that the log shows doing several things at once has several lanes.
    """

    robot: int
    number: int
    rows: list[int]


@dataclass(frozen=True)
class WorkLog:
    """The executions that have a time, in the order of their starts. Arrays have one entry each."""

    robots: Sequence[str]
    processes: Sequence[str]
    kinds: Ints
    """By robot, a number for its told kind. Those with none share one."""
    robot: Ints
    process: Ints
    start: Floats
    end: Floats
    outcome: Ints
    case: Ints
    """A number for each case; -1 for none."""
    release: Floats
    deadline: Floats
    """Both are NaN where the log gives none."""
    context: Mapping[str, ContextColumn]
    """What was known of the job before it was tried."""
    state: Mapping[str, ContextColumn]
    """What was known of the robot, such as its battery."""
    carry: Floats
    """The seconds from its place to its drop-off by the map, or NaN."""
    in_period: Flags
    zone: tzinfo
    has_durations: bool
    """Whether the log itself gives any in the period."""

    @cached_property
    def failed(self) -> Flags:
        return np.asarray(self.outcome == Outcome.FAILED)

    @cached_property
    def earlier(self) -> Ints:
        """The row of the failed try that each execution repeats, or -1 if it begins a job.

        A job is the tries of one process in one case, up to the first that does not fail.
        """
        earlier, open_jobs = np.full(len(self.start), -1), dict[object, int]()
        keys = zip(self.case.tolist(), self.process.tolist(), self.in_period.tolist(), strict=True)
        for row, key in enumerate(keys):
            if key in open_jobs and self.end[open_jobs[key]] <= self.start[row]:
                earlier[row] = open_jobs.pop(key)
            if key[0] >= 0 and self.failed[row]:
                open_jobs[key] = row
        return earlier

    @cached_property
    def first(self) -> Ints:
        """The row of the first try of each execution's job."""
        first = np.arange(len(self.start))
        for row in np.flatnonzero(self.earlier >= 0).tolist():
            first[row] = first[self.earlier[row]]
        return first

    @cached_property
    def tries_before(self) -> Ints:
        return np.asarray(Groups(self.first).ranks)

    @cached_property
    def jobs(self) -> dict[int, list[int]]:
        """The rows of each job of the period, under the first of them."""
        jobs: dict[int, list[int]] = {}
        for row in np.flatnonzero(self.in_period).tolist():
            jobs.setdefault(int(self.first[row]), []).append(row)
        return jobs

    @cached_property
    def retry_rates(self) -> Floats:
        """By the number of tries before it, the share of failed tries that were repeated."""
        size = self.tries_before.max() + 1
        repeated = np.bincount(self.tries_before[self.earlier[self.earlier >= 0]], minlength=size)
        failed = np.bincount(self.tries_before[self.failed], minlength=size)
        return np.asarray(repeated / np.maximum(failed, 1))

    @cached_property
    def rows_of_robots(self) -> list[Ints]:
        return [np.flatnonzero(self.robot == robot) for robot in range(len(self.robots))]

    @cached_property
    def lanes(self) -> list[Lane]:
        lanes = []
        for robot, rows in enumerate(self.rows_of_robots):
            own: list[Lane] = []
            for row in rows[self.in_period[rows]].tolist():
                free = (lane for lane in own if self.end[lane.rows[-1]] <= self.start[row])
                if lane := next(free, None):
                    lane.rows.append(row)
                else:
                    own.append(Lane(robot, len(own), [row]))
            lanes += own
        return lanes

    def shifts(self, lane: Lane, departures: Floats) -> list[Shift]:
        """When a lane takes jobs, given when the robot set out for each execution.

        A robot's first lane works in shifts of whole hours, and stays after the period for any
        jobs that are left. Any other lane is open only while the log shows it in use.
        """
        starts, ends = departures[lane.rows], self.end[lane.rows]
        if lane.number:
            return sorted(zip(starts.tolist(), ends.tolist(), strict=True))
        breaks = starts[1:] - ends[:-1]
        usual = np.median(np.diff(starts)) if len(breaks) else 0
        cuts = np.flatnonzero(breaks > np.clip(USUAL_BREAKS * usual, HOUR, LONGEST_BREAK))
        starts, ends = starts[np.append(0, cuts + 1)], ends[np.append(cuts, -1)]
        starts = starts - wall_clock(starts, self.zone) % HOUR
        ends = ends + -wall_clock(ends, self.zone) % HOUR
        last = float(self.end[self.in_period].max())
        return sorted([*zip(starts.tolist(), ends.tolist(), strict=True), (last, math.inf)])

    def latest_row(self, robot: int, time: float) -> int:
        """A robot's last execution to start by a time, or else its first."""
        rows = self.rows_of_robots[robot]
        begun = int(self._starts_of_robots[robot].searchsorted(time, "right"))
        return int(rows[max(begun - 1, 0)])

    @cached_property
    def _starts_of_robots(self) -> list[Floats]:
        return [self.start[rows] for rows in self.rows_of_robots]

    def state_at(self, robot: int, time: float) -> dict[str, Value]:
        """A robot's state, which a replay does not change."""
        return values_at(self.state, self.latest_row(robot, time)) if self.state else {}


def values_at(columns: Mapping[str, ContextColumn], row: int) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for key, (numbers, codes, texts) in columns.items():
        if (code := codes.item(row)) >= 0:
            values[key] = texts[code]
        elif not math.isnan(number := numbers.item(row)):
            values[key] = number
    return values
