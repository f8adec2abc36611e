"""From a table of events, whatever file it came from, to executions with their context."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...records.evidence import Outcome
from ...records.executions import (
    ContextColumn,
    Executions,
    Precision,
    blank_executions,
    context_key,
    is_decided,
)
from ...records.identity import RELATED, value_hashes
from ...records.intervals import concurrency_bound
from ...records.names import Names, key_function
from ...spellings import name_key
from ..exports import EXPORTED_COLUMNS, restored
from ..tables.table import Column, Indices, listed, slips
from .columns import assign_roles, note_look_alikes
from .context import are_missing, read_context
from .lifecycle import Keys, Spans, find_spans, outcomes_of, rows_to_carry
from .log import Log
from .options import COLUMNS
from .outcomes import Marks, read_marks
from .resuming import PLAIN, Memory, resume_of
from .timing import Timing, either, latest_start, read_timing
from .words import Phase

Fields = dict[str, Any]
"""An array for some of the fields of `EXECUTION`."""

_NOBODY = ("none", "nil", "nobody", "unassigned", "unknown")
_BOUNDARY = re.compile(r"(start|end)(_?event)?")
_MARKED_BOUNDARY = re.compile(r"\[(start|end)\]|artificial_?(start|end)(_?event)?|[▶■]")
_CACHED_ROWS = 4096
"""So many executions are filled in at a time, for each field to find them in the CPU's cache."""


class _Named(NamedTuple):
    """The robot or the process of each row. The KB merges spellings, and can part them again."""

    spellings: list[str]
    spelled: np.ndarray
    """Each row's position among the spellings."""
    constants: np.ndarray
    """A number for each row that all the spellings of a name share. Nobody is -1."""

    @classmethod
    def of(cls, column: Column, sort: str) -> _Named:
        spellings, spelled = column.cells.distinct
        is_nobody = are_missing(spellings) | [name.lower() in _NOBODY for name in spellings]
        numbers = np.where(is_nobody, -1, list(map(Names(key_function(sort)).add, spellings)))
        return cls(spellings, spelled, numbers.astype(np.int32).take(spelled))

    def at(self, rows: Callable[[np.ndarray], np.ndarray]) -> ContextColumn:
        return ContextColumn.of_texts(rows(self.spelled), self.spellings).compacted()


def read_events(log: Log) -> Log:
    """Fill in a log's executions, and what must be read again to understand later rows."""
    if is_export := log.table.header[: len(EXPORTED_COLUMNS)] == EXPORTED_COLUMNS:
        own = {role: role if role in EXPORTED_COLUMNS else "" for role in COLUMNS}
        log.options = log.options._replace(columns={**own, **log.options.columns})
        log.is_settled = True
    assign_roles(log)
    log.leave_out()
    roles, trust_ids = log.roles, bool(log.options.columns.get("instance"))
    robots, processes = (_Named.of(roles[sort], sort) for sort in ("robot", "process"))
    _leave_out_boundaries(robots, processes, log)
    log.notes += [*slips(robots.spellings), *slips(processes.spellings)][:5]
    log.skip(robots.constants < 0, "names no robot")
    log.skip(processes.constants < 0, "names no process")
    case, instance = (_groups(roles.get(role), log.rows) for role in ("case", "instance"))
    timing = read_timing(log)
    used = ["robot", "process", "case", *timing.roles, "outcome", "lifecycle", "failed_if"]
    shown = (role for role in (*used, "instance", "place", "dropoff") if role in roles)
    log.account |= {role: repr(roles[role].heading) for role in shown}
    marks = read_marks(log)
    keys = Keys(case, robots.constants, processes.constants, instance)
    spans = find_spans(keys, marks, timing, log.kept, trust_ids=trust_ids)
    log.note(spans.repeats, "row", "passed over {} that only repeated an execution's status")
    log.count(len(spans.first))
    log.closing_lines = spans.at_closing(log.lines)

    fields = _fields(spans, marks, timing) | {"line": spans.at_first(log.lines)}
    if not log.is_settled and "end" in timing.roles and np.isnan(timing.seconds).any():
        _heed_missing_times(fields, spans, log)
    at_robot = spans.at_closing if (marks.phase == Phase.REASSIGN).any() else spans.at_first
    robot, process = robots.at(at_robot), processes.at(spans.at_first)
    context = read_context(log, others := log.besides(used), spans)
    if "instance" in roles and (ids := context.get(context_key(roles["instance"].heading))):
        fields["instance"] = value_hashes(ids)
        if log.is_settled:  # A capture may open with actions that ended long before it did.
            fields["end_precision"][np.isnan(fields["start"]) & (fields["end"] > 0)] = Precision.DAY
    fields |= {"robot": robot.codes, "process": process.codes}
    _relate(fields, spans.at_first(case), log)
    executions = Executions(list(robot.texts), list(process.texts), _packed(fields), context)
    log.content = restored(executions) if is_export else executions
    note_look_alikes(log, log.besides([*used, "instance"]))
    if others:
        log.account["context"] = listed([column.heading for column in others])
    if log.starts is not None:
        memory = log.memory or _memory(spans, keys, marks, timing, log.lines, trust_ids)
        log.resume = resume_of(log.starts, memory)
    return log


def _leave_out_boundaries(robots: _Named, processes: _Named, log: Log) -> None:
    """Drop the Start and End rows that process-mining tools add to every case.

    A plain Start or End is theirs only if nobody did it, or somebody of that same name.
    """
    count = 0
    for number, key in enumerate(map(name_key, processes.spellings)):
        if _MARKED_BOUNDARY.fullmatch(key):
            count += log.drop(processes.spelled == number)
        elif _BOUNDARY.fullmatch(key):
            is_tool = np.isin(list(map(name_key, robots.spellings)), (key, "artificial"))
            is_nobody = is_tool[robots.spelled] | (robots.constants < 0)
            count += log.drop((processes.spelled == number) & is_nobody)
    log.note(count, "artificial Start or End row", "left out {}")


def _groups(column: Column | None, count: int) -> Indices:
    """A number from 1 for each value, with 0 for a blank. With no column, all rows have -1."""
    if column is None:
        return np.broadcast_to(np.intp(-1), count)
    values, positions = column.cells.distinct
    numbers = np.arange(1, len(values) + 1, dtype=np.int32)
    return np.where(are_missing(values), 0, numbers).take(positions)


def _fields(spans: Spans, marks: Marks, timing: Timing) -> Fields:
    """The executions' outcomes and times."""
    start, end = spans.at_first(timing.start), spans.at_closing(timing.end)
    seconds, end_precision = spans.at_closing(timing.seconds), timing.end_precision
    fields: Fields = {"outcome": outcomes_of(spans, marks), "running": np.zeros(len(start), bool)}
    if marks.opens.any():
        is_paired, phase = spans.first != spans.closing, spans.at_closing(marks.phase)
        ending = either(end, spans.at_closing(timing.start), spans.at_first(timing.end))
        end = np.where(is_paired, ending, end)
        start = latest_start(start, spans.at_first(timing.again), np.where(is_paired, end, np.nan))
        seconds = either(np.where(is_paired, end - start, np.nan), seconds)
        if "start" not in timing.roles:  # One column gives starts and ends.
            is_lone_end = (phase == Phase.END) & np.isnan(end)
            start, end = np.where(is_lone_end, np.nan, start), np.where(is_lone_end, start, end)
        if np.isnan(timing.end).all():
            end_precision = end_precision or timing.start_precision
        end, seconds = (np.where(phase == Phase.RUNNING, np.nan, each) for each in (end, seconds))
        fields["running"] = spans.at_closing(marks.opens) & np.isnan(seconds) & ~is_decided(fields)
    fields["start_precision"] = np.int8(timing.start_precision) * ~np.isnan(start)
    fields["end_precision"] = np.int8(end_precision) * ~np.isnan(end)
    return fields | {"start": start, "end": end, "seconds": seconds}


def _packed(fields: Fields) -> np.ndarray:
    rows = blank_executions(len(fields["line"]))
    for at in range(0, len(rows), _CACHED_ROWS):
        for field, values in fields.items():
            rows[field][at : at + _CACHED_ROWS] = values[at : at + _CACHED_ROWS]
    return rows


def _heed_missing_times(fields: Fields, spans: Spans, log: Log) -> None:
    """In a log of intervals, work that never started did not fail, nor did unended work succeed."""
    has_start, has_end = ~np.isnan(fields["start"]), ~np.isnan(fields["end"])
    has_intervals = (has_start & has_end & (spans.first == spans.closing)).any()
    has_outcomes = "outcome" in log.roles or "failed_if" in log.roles
    is_unstarted = (fields["outcome"] == Outcome.FAILED) & has_end & ~has_start & has_intervals
    is_unended = (fields["outcome"] == Outcome.UNMARKED) & has_start & ~has_end & has_outcomes
    fields["outcome"][is_unstarted | is_unended] = Outcome.UNKNOWN
    fields["running"] |= is_unended
    neither = "counted as neither success nor failure: {} that "
    log.note(is_unstarted.sum(), "execution", neither + "failed with no start")
    log.note(is_unended.sum(), "execution", neither + "gave no end")


def _memory(
    spans: Spans, keys: Keys, marks: Marks, timing: Timing, lines: Indices, trust_ids: bool
) -> Memory:
    went_back = np.flatnonzero(np.diff(timing.again) < 0)  # These rows show which hour is which.
    clock = lines[np.append(went_back, went_back + 1)].tolist()
    if not trust_ids and not marks.opens.any():
        return Memory(clock, basis=PLAIN)
    rows = np.append(
        rows_to_carry(spans, keys.robot), np.flatnonzero(marks.phase == Phase.REASSIGN)
    )
    carried = [*lines[rows].tolist(), int(lines[-1])]  # The last row may be half written.
    return Memory(carried + clock, carried, "stream" if spans.is_stream else "pairs")


def _relate(fields: Fields, cases: Indices, log: Log) -> None:
    """Mark the executions that can be placed among others, for the KB to relate."""
    timed = ~(np.isnan(fields["start"]) & np.isnan(fields["end"]))
    placed = timed & (cases != 0) if timed.any() else cases > 0
    if not placed.all() and (timed.any() or placed.any()):
        cause = f"for want of a time or a case (from line {fields['line'][~placed][0]})"
        log.note((~placed).sum(), "execution", f"related {{}} to no other, {cause}")
    fields["chain"] = placed * np.uint8(RELATED)
    if bound := concurrency_bound({**fields, "chain": (cases + 2) * placed}):
        log.notes.append(
            f"more than {bound} executions of one case ran at once, so each is related "
            f"to the latest {bound} only; if they are separate jobs, say --case COLUMN"
        )
