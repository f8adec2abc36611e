"""From a table of events, whatever file it came from, to executions with their context."""

from __future__ import annotations

import re

import numpy as np

from ...errors import InputError
from ...records.evidence import Outcome, Rows
from ...records.executions import (
    ENDS,
    ContextColumn,
    Executions,
    Precision,
    blank_executions,
    context_key,
    is_decided,
)
from ...records.identity import RELATED, value_hashes
from ...records.intervals import concurrency_bound
from ...spellings import name_key
from ...tabulation import counted
from ..tables.table import Column, Indices, listed
from .columns import LogColumns, look_alike_notes
from .context import read_context
from .findings import Findings, Named, is_missing, slips
from .lifecycle import Keys, Spans, find_spans, outcomes_of, rows_to_carry
from .options import LogOptions
from .outcomes import Marks, read_marks
from .resuming import PLAIN, Memory
from .timing import Timing, either, latest_start, read_timing
from .words import Phase

_BOUNDARY = re.compile(r"(start|end)(_?event)?")
_MARKED_BOUNDARY = re.compile(r"\[(start|end)\]|artificial_?(start|end)(_?event)?|[▶■]")


def read_events(
    columns: LogColumns, options: LogOptions, findings: Findings, *, is_settled: bool
) -> tuple[Executions, Memory]:
    """The executions, and what must be remembered of these rows to read later ones aright.

    With `is_settled` the rows are crewlog's own, and a time that one lacks says nothing.
    """
    roles = columns.roles
    leave_out(columns, options, findings)
    robots, processes = (Named.of(roles[sort], sort) for sort in ("robot", "process"))
    _leave_out_boundaries(robots, processes, findings)
    findings.notes += [*slips(robots.spellings), *slips(processes.spellings)][:5]
    findings.skip(robots.constants < 0, "names no robot")
    findings.skip(processes.constants < 0, "names no process")
    case, instance = (_groups(roles.get(r), len(findings.kept)) for r in ("case", "instance"))
    timing = read_timing(roles, options, findings)
    marks = read_marks(roles, options, findings)
    trust_ids = bool(options.columns.get("instance"))
    keys = Keys(case, robots.constants, processes.constants, instance)
    spans = find_spans(keys, marks, timing, findings.kept, trust_ids=trust_ids)
    if spans.repeats:
        repeats = counted(spans.repeats, "row")
        findings.notes.append(f"passed over {repeats} that only repeated an execution's status")
    findings.check(len(spans.first))
    findings.closing_lines = spans.at_closing(findings.lines)

    used = ["robot", "process", "case", *timing.roles, "outcome", "lifecycle", "failed_if"]
    others = columns.besides(used)
    rows = _rows(spans, marks, timing, findings.lines)
    if not is_settled and "end" in timing.roles and np.isnan(timing.seconds).any():
        _heed_missing_times(rows, spans, "outcome" in roles or "failed_if" in roles, findings)
    robot = spans.at_first(robots.spelled)
    if (marks.phase == Phase.REASSIGN).any():
        robot = spans.at_closing(robots.spelled)
    _, rows["robot"], robot_names = ContextColumn.of_texts(robot, robots.spellings).compacted()
    process = ContextColumn.of_texts(spans.at_first(processes.spelled), processes.spellings)
    _, rows["process"], process_names = process.compacted()
    as_text = [columns.named(heading).heading for heading in options.text]
    context = read_context(roles, others, spans, as_text, findings)
    if "instance" in roles and (ids := context.get(context_key(roles["instance"].heading))):
        rows["instance"] = value_hashes(ids)
        if is_settled:  # A capture may open with actions that ended long before it did.
            rows["end_precision"][np.isnan(rows["start"]) & (rows["end"] > 0)] = Precision.DAY
    executions = Executions(list(robot_names), list(process_names), rows, context)
    _relate(executions, spans.at_first(case), findings)
    used += ["instance"]
    findings.notes += look_alike_notes(columns.besides(used), options)
    findings.account = {
        **{role: repr(roles[role].heading) for role in used if role in roles},
        **findings.account,
        **({"context": listed([column.heading for column in others])} if others else {}),
    }
    return executions, _memory(spans, keys, marks, timing, findings.lines, trust_ids)


def leave_out(columns: LogColumns, options: LogOptions, findings: Findings) -> None:
    """Drop the rows that the user does not want."""
    for rule in options.leave_out:
        heading, equals, unwanted = rule.partition("=")
        if not equals:
            raise InputError(f"rows are left out by COLUMN=VALUE, unlike {rule!r}")
        values, positions = columns.named(heading.strip()).cells.distinct
        matches = np.array([name_key(value) == name_key(unwanted) for value in values], bool)
        findings.notes.append(
            f"left out {counted(findings.drop(matches[positions]), 'row')} with {rule}"
        )


def _leave_out_boundaries(robots: Named, processes: Named, findings: Findings) -> None:
    """Drop the Start and End rows that process-mining tools add to every case.

    A plain Start or End is theirs only if nobody did it, or somebody of that same name.
    """
    count = 0
    for number, key in enumerate(map(name_key, processes.spellings)):
        if _MARKED_BOUNDARY.fullmatch(key):
            count += findings.drop(processes.spelled == number)
        elif _BOUNDARY.fullmatch(key):
            is_tool = np.isin(list(map(name_key, robots.spellings)), (key, "artificial"))
            is_nobody = is_tool[robots.spelled] | (robots.constants < 0)
            count += findings.drop((processes.spelled == number) & is_nobody)
    if count:
        findings.notes.append(f"left out {counted(count, 'artificial Start or End row')}")


def _groups(column: Column | None, count: int) -> Indices:
    """A number from 1 for each value, with 0 for a blank. With no column, all rows have -1."""
    if column is None:
        return np.broadcast_to(np.intp(-1), count)
    values = column.cells.dictionary
    numbers = np.where(is_missing(values), 0, np.arange(1, len(values) + 1)).astype(np.int32)
    return np.asarray(numbers[column.cells.codes])


def _rows(spans: Spans, marks: Marks, timing: Timing, lines: Indices) -> Rows:
    """The executions' lines, outcomes and times."""
    start, end = spans.at_first(timing.start), spans.at_closing(timing.end)
    seconds = spans.at_closing(timing.seconds)
    if (is_paired := spans.first != spans.closing).any():
        ending = either(end, spans.at_closing(timing.start), spans.at_first(timing.end))
        end = np.where(is_paired, ending, end)
        start = latest_start(start, spans.at_first(timing.again), end)
        seconds = either(np.where(is_paired, end - start, np.nan), seconds)
    phase = spans.at_closing(marks.phase)
    steps, rows = dict(timing.precision), blank_executions(len(start))
    rows["line"], rows["outcome"] = spans.at_first(lines), outcomes_of(spans, marks)
    if marks.opens.any():
        if "start" not in timing.roles:  # One column gives starts and ends.
            is_lone_end = (phase == Phase.END) & np.isnan(end)
            start, end = np.where(is_lone_end, np.nan, start), np.where(is_lone_end, start, end)
        if np.isnan(timing.end).all():
            steps.setdefault("end", steps.get("start", 0))
        end, seconds = (np.where(phase == Phase.RUNNING, np.nan, each) for each in (end, seconds))
        rows["running"] = spans.at_closing(marks.opens) & np.isnan(seconds) & ~is_decided(rows)
    rows["seconds"] = seconds
    for side, times in zip(ENDS, (start, end), strict=True):
        rows[side] = times
        rows[f"{side}_precision"] = np.int8(Precision.of_step(steps.get(side))) * ~np.isnan(times)
    return rows


def _heed_missing_times(rows: Rows, spans: Spans, has_outcomes: bool, findings: Findings) -> None:
    """In a log of intervals, work that never started did not fail, nor did unended work succeed."""
    has_start, has_end = ~np.isnan(rows["start"]), ~np.isnan(rows["end"])
    has_intervals = (has_start & has_end & (spans.first == spans.closing)).any()
    is_unstarted = (rows["outcome"] == Outcome.FAILED) & has_end & ~has_start & has_intervals
    is_unended = (rows["outcome"] == Outcome.UNMARKED) & has_start & ~has_end & has_outcomes
    for flags, lack in ((is_unstarted, "failed with no start"), (is_unended, "gave no end")):
        if count := np.count_nonzero(flags):
            rows["outcome"][flags] = Outcome.UNKNOWN
            rows["running"] |= flags & ~has_end
            neither = counted(int(count), "execution")
            findings.notes.append(f"counted as neither success nor failure: {neither} that {lack}")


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


def _relate(executions: Executions, cases: Indices, findings: Findings) -> None:
    """Mark the executions that can be placed among others, for the KB to relate."""
    timed = ~(np.isnan(executions.rows["start"]) & np.isnan(executions.rows["end"]))
    placed = timed & (cases != 0) if timed.any() else cases > 0
    if not placed.all() and (timed.any() or placed.any()):
        findings.notes.append(
            f"related {counted(int((~placed).sum()), 'execution')} to no other, for want of "
            f"a time or a case (from line {executions.rows['line'][~placed][0]})"
        )
    executions.rows["chain"] = placed * np.uint8(RELATED)
    if bound := concurrency_bound({**executions.columns, "chain": (cases + 2) * placed}):
        findings.notes.append(
            f"more than {bound} executions of one case ran at once, so each is related "
            f"to the latest {bound} only; if they are separate jobs, say --case COLUMN"
        )
