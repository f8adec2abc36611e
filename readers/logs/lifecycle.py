"""Which rows of a log are one execution: a start and its end, or a status that is sent again."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records.evidence import Outcome
from ..tables.table import Flags, Indices
from .outcomes import Marks
from .timing import Timing, either
from .words import Phase

_OPENING_EXECUTIONS = 40
_RECENT_ROWS = 32


class Keys(NamedTuple):
    """A number for each row's value. Rows of one execution agree in all four."""

    case: NDArray[np.integer]
    robot: NDArray[np.integer]
    process: NDArray[np.integer]
    instance: NDArray[np.integer]
    """0 where none is given."""


class Spans(NamedTuple):
    """The rows of each execution, in the order of the first."""

    first: Indices
    closing: Indices
    """The row that ends it, or else the first."""
    last: Indices
    """The last row that says so again."""
    is_open: Flags
    """It has started and not ended."""
    repeats: int = 0
    """How many rows only said again what an earlier one had."""
    is_stream: bool = False
    """The log sends an execution's status again and again, even after it has ended."""

    def at_first(self, values: NDArray[Any]) -> NDArray[Any]:
        """Of a value for each row, that of each execution's first. It may be the same array."""
        return values if len(values) == len(self.first) else values[self.first]

    def at_closing(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if len(values) == len(self.first) else values[self.closing]


def find_spans(keys: Keys, marks: Marks, timing: Timing, kept: Flags, *, trust_ids: bool) -> Spans:
    """Join the kept rows into executions.

    A row that says `running` again is a repeat. A row that gives the same ending again is one
    only in a stream of statuses, where most executions are first seen to run; in a plain table it
    is another execution. With `trust_ids`, the same ending of one instance is always a repeat.
    """
    if not trust_ids and not (marks.opens & kept).any():
        rows = np.flatnonzero(kept & (marks.phase != Phase.ABORT))
        return Spans(rows, rows, rows, np.zeros(len(rows), bool))

    rows = np.flatnonzero(kept)
    phase = marks.phase[rows]
    whole, rows = rows[phase == Phase.WHOLE], rows[phase != Phase.WHOLE]
    rows, groups, has_id = _grouped(keys, marks, timing, rows)
    phase, outcome = marks.phase[rows], marks.outcome[rows]
    opens, is_running = marks.opens[rows], phase == Phase.RUNNING
    follows = np.diff(groups, prepend=-1) == 0
    open_again = follows & opens & np.roll(opens, 1) & (has_id | is_running)
    ends_again = follows & ~opens & np.roll(~opens, 1) & (outcome == np.roll(outcome, 1))
    ends_again &= has_id | (is_running.any() & _is_robots_next(keys.robot, rows, kept))

    opened = np.count_nonzero(opens & ~open_again)
    unopened = np.count_nonzero(~opens & ~ends_again & ~(follows & np.roll(opens, 1)))
    is_stream = bool(trust_ids or (opened > unopened and (has_id | is_running).any()))
    if is_stream:
        is_repeat, is_alone = open_again | ends_again, np.zeros(len(rows), bool)
    else:
        is_alone = is_running & ~has_id & (phase != Phase.START).all()
        is_repeat = open_again & ~is_alone

    heads = np.flatnonzero(~is_repeat)
    last = rows[np.append(heads[1:], len(rows))[: len(heads)] - 1]
    rows, groups, opens, is_alone = rows[heads], groups[heads], opens[heads], is_alone[heads]
    pairable = np.flatnonzero(~is_alone)
    starts, ends = (pairable[at] for at in pair(groups[pairable], opens[pairable]))
    closing, last[starts] = rows.copy(), last[ends]
    closing[starts] = rows[ends]
    is_open = opens & (closing == rows)
    is_first = marks.phase[rows] != Phase.ABORT
    is_first[ends] = False

    order = np.argsort(np.append(rows[is_first], whole))
    first, closing, last = (np.append(at[is_first], whole)[order] for at in (rows, closing, last))
    is_open = np.append(is_open[is_first], np.zeros(len(whole), bool))[order]
    return Spans(first, closing, last, is_open, int(is_repeat.sum()), is_stream)


def outcomes_of(spans: Spans, marks: Marks) -> np.ndarray:
    """Each execution's outcome, which is that of its end if that gives one."""
    first, closing = spans.at_first(marks.outcome), spans.at_closing(marks.outcome)
    outcome = np.where(closing == Outcome.UNMARKED, first, closing)
    phase = spans.at_closing(marks.phase)
    reports_ends = ((marks.phase == Phase.END) | (marks.phase == Phase.ABORT)).any()
    # The log has not said how these ended, so they must not be taken for successes by default.
    is_unended = (phase == Phase.RUNNING) | ((phase == Phase.START) & reports_ends)
    return np.where(is_unended & (outcome == Outcome.UNMARKED), np.int8(Outcome.UNKNOWN), outcome)


def rows_to_carry(spans: Spans, robots: NDArray[np.integer]) -> Indices:
    """The rows that decide what later rows mean, and the first few, which show the conventions."""
    is_carried = spans.is_open.copy()
    is_carried[:_OPENING_EXECUTIONS] = True
    is_carried[np.flatnonzero(spans.first != spans.closing)[:1]] = True
    by_robot = np.argsort(robots, kind="stable")
    later_rows = np.empty(len(robots), np.intp)
    later_rows[by_robot] = np.searchsorted(robots[by_robot], robots[by_robot], "right")
    later_rows[by_robot] -= np.arange(len(robots))
    is_carried |= later_rows[spans.last] <= _RECENT_ROWS
    return np.unique([rows[is_carried] for rows in (spans.first, spans.closing, spans.last)])


def pair(groups: Indices, starts: Flags) -> tuple[Indices, Indices]:
    """The positions of the starts that end, and of their ends, among rows in order of time.

    Rows of a group stand together. Executions that overlap end in the order they began, but a
    start whose end was lost is left alone, and does not take the end of the next execution.

    >>> starts = np.array([True, True, False, False, True])
    >>> [rows.tolist() for rows in pair(np.array([0, 0, 0, 1, 1]), starts)]
    [[1], [2]]
    """
    ends_alone = _unopened(groups, starts)
    starts_alone = _unopened(groups[::-1], ~starts[::-1])[::-1]
    return np.flatnonzero(starts & ~starts_alone), np.flatnonzero(~starts & ~ends_alone)


def _unopened(groups: Indices, opens: Flags) -> Flags:
    """The closing brackets that nothing opened: those at which the depth sinks to a new low."""
    is_first = np.diff(groups, prepend=groups[:1] - 1) != 0
    steps = np.where(opens, 1, -1)
    # Each group lies so far below the one before that one running minimum serves them all.
    depth_before = steps.cumsum() - steps - is_first.cumsum() * len(steps)
    return np.asarray(depth_before + steps < np.minimum.accumulate(depth_before))


def _grouped(
    keys: Keys, marks: Marks, timing: Timing, rows: Indices
) -> tuple[Indices, Indices, Flags]:
    """The rows by group and then by time, each one's group, and whether an id tells it apart."""
    opens, start, end = marks.opens[rows], timing.start[rows], timing.end[rows]
    fields, has_id = [key[rows] for key in keys], keys.instance[rows] > 0
    if (end > start)[~opens].any():  # Ends say when they began, which is as good as an id.
        fields.append(np.unique(start, return_inverse=True)[1])
        has_id |= ~np.isnan(start)
    if (is_reassigned := marks.phase == Phase.REASSIGN).any():
        work = np.unique([keys.case, keys.process, keys.instance], axis=1, return_inverse=True)[1]
        fields[1] = np.where(np.isin(work[rows], work[is_reassigned]), -1, fields[1])
    order = np.lexsort(fields)
    groups = np.diff(np.array(fields)[:, order], prepend=-2).any(axis=0).cumsum()
    time = np.where(opens, either(start, end), either(end, start))
    # Rows that tie keep their order, but where rows are unsorted that order means nothing.
    if ((np.diff(time[order]) < 0) & (np.diff(groups) == 0)).any():
        order = order[np.lexsort((~opens[order], time[order], groups))]
    return rows[order], groups, has_id[order]


def _is_robots_next(robots: NDArray[np.integer], rows: Indices, kept: Flags) -> Flags:
    """Whether each of these rows and the one before it have none of their robot's between them."""
    place = np.empty(len(robots), np.intp)
    by_robot = np.argsort(robots, kind="stable")
    place[by_robot] = kept[by_robot].cumsum()
    return np.asarray(np.abs(np.diff(place[rows], prepend=-2)) == 1)
