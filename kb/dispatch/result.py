"""What `allocate` answers, as a table and a chart, and how an earlier answer is read back."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from os import PathLike
from typing import Any, NamedTuple

from ...aliases import File
from ...errors import InputError
from ...spellings import name_key
from .ranking import annotated

_WIDTH, _ROW, _LETTER, _MARGIN = 720, 24, 7, 30
_ON_TIME, _LATE, _TRAVEL = "#2b6cb0", "#c53030", "#a0aec0"
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)


class Assignment(NamedTuple):
    task: str
    robots: list[str]
    process: str
    place: str | None
    score: float
    """The mean of its robots' scores in `who`, and more for partners with a record together."""
    chance: float | None
    """The chance that all of its robots succeed; None where no outcome is known."""
    seen: bool
    """Whether each of its robots was reported doing the process. If not, predicted."""
    failures: int
    """How often its robots have failed at the process so far."""
    step: int
    """From 1: it comes after its robots' tasks of lower steps, and those that it waits for."""
    travel: float | None
    start: float | None
    end: float | None
    """Seconds from now, if nothing fails. None if no duration or other time is known."""
    why: Sequence[str] = ()
    dropoff: str | None = None
    deadline: float | None = None
    """Seconds from now."""
    late: float = 0.0
    """Seconds by which `end` is past the deadline."""
    on_time: float | None = None
    """The probability that it has succeeded by its deadline, retries included, if it has one."""
    waits: str | None = None
    """Says so if it waits for a robot that is much better than one that is free."""


class Unassigned(NamedTuple):
    task: str
    reason: str


@dataclass(frozen=True)
class Allocation:
    """Who does which task and when. It prints as a table, and draws as a Gantt chart."""

    assignments: list[Assignment]
    unassigned: list[Unassigned]
    moved: list[str]
    """The tasks of the previous allocation whose robots have changed."""
    optimal: bool
    """Whether this was shown to be the best there is."""
    failure_cost: float | None = None
    """The seconds that a failure was taken to cost, beyond its retry. None if no time is known."""
    unused: Sequence[str] = ()
    """The columns of the tasks that had no effect."""
    charge: Sequence[str] = ()
    """The robots that should charge now, or as soon as they are free."""

    @property
    def robots(self) -> dict[str, list[str]]:
        """The robots of each staffed task."""
        return {assignment.task: assignment.robots for assignment in self.assignments}

    def gantt(self) -> str:
        """A Gantt chart as SVG, with a row for each robot. Without times it shows the steps."""
        return _gantt_chart(self.assignments)

    def _repr_svg_(self) -> str:
        return self.gantt()

    def __str__(self) -> str:
        rows = [self._cells(assignment) for assignment in self.assignments]
        lines = [annotated(rows, [one.why for one in self.assignments])] if rows else []
        lines += (f"{one.task} {one.waits}" for one in self.assignments if one.waits)
        lines += (f"{task} is not assigned: {reason}" for task, reason in self.unassigned)
        if self.charge:
            lines.append(f"should charge: {', '.join(self.charge)}")
        if self.moved:
            lines.append(f"moved: {', '.join(self.moved)}")
        return "\n".join(lines) or "no tasks"

    def _cells(self, assignment: Assignment) -> dict[str, object]:
        times = {key: getattr(assignment, key) for key in ("travel", "start", "end")}
        return {
            "task": assignment.task,
            "robots": ", ".join(assignment.robots),
            "process": assignment.process,
            "place": assignment.place,
            "dropoff": assignment.dropoff,
            "score": assignment.score,
            "chance": assignment.chance,
            "step": assignment.step if self.assignments[-1].step > 1 else None,
            **{key: None if time is None else round(time) for key, time in times.items()},
            "late": None if assignment.deadline is None else round(assignment.late),
            "on time": assignment.on_time,
            "evidence": "seen" if assignment.seen else "predicted",
        }


def _gantt_chart(assignments: Sequence[Assignment]) -> str:
    """A row for each robot: a bar for each task, red if late, and a line for the way there."""
    robots = sorted({robot for one in assignments for robot in one.robots}, key=str.casefold)
    tops = {robot: 8 + _ROW * row for row, robot in enumerate(robots)}
    left, bottom = 16 + _LETTER * max(map(len, robots), default=0), 8 + _ROW * len(robots)
    horizon = max((_span(one)[1] for one in assignments), default=0) or 1
    scale = _WIDTH / horizon
    has_times = any(one.end is not None for one in assignments)

    shapes = [_text(left - 8, top + 15, robot, "end") for robot, top in tops.items()]
    for moment, label in _ticks(horizon, has_times):
        x = left + moment * scale
        shapes.append(f'<path d="M{x:.1f} 4V{bottom}" stroke="#e2e8f0"/>')
        shapes.append(_text(x, bottom + 14, label, "middle"))
    for one in assignments:
        shapes += (_bar(one, left, tops[robot], scale) for robot in one.robots)
    width, height = left + _WIDTH + _MARGIN, bottom + _MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" role="img"'
        ' aria-label="Gantt chart">\n<rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([head, *shapes, "</svg>\n"])


def _span(one: Assignment) -> tuple[float, float]:
    return (one.step - 1, one.step) if one.end is None else (one.start or 0, one.end)


def _bar(one: Assignment, left: int, top: int, scale: float) -> str:
    start, end = _span(one)
    x, width = left + start * scale, max((end - start) * scale, 1)
    title = f"{one.task}: {one.process}"
    shapes = []
    if one.end is not None:
        title += f", {start:,.0f} to {end:,.0f} s" + f", {one.late:,.0f} s late" * (one.late > 0)
        if way := (one.travel or 0) * scale:
            shapes.append(f'<path d="M{x:.1f} {top + 11}h-{way:.1f}" stroke="{_TRAVEL}"/>')
    shapes.append(
        f'<rect x="{x:.1f}" y="{top + 2}" width="{width:.1f}" height="18" stroke="white"'
        f' fill="{_LATE if one.late else _ON_TIME}"/>'
    )
    if _LETTER * len(one.task) + 4 <= width:
        shapes.append(_text(x + width / 2, top + 15, one.task, "middle", "white"))
    return f"<g><title>{_escaped(title)}</title>{''.join(shapes)}</g>"


def _ticks(horizon: float, has_times: bool) -> Iterator[tuple[float, str]]:
    """Up to ten round moments, each with its label."""
    if not has_times:
        steps = range(1, int(horizon) + 1, math.ceil(horizon / 10))
        return ((step - 0.5, f"step {step}") for step in steps)
    days = 86400 * math.ceil(horizon / 10 / 86400)
    gap = next((gap for gap in _TICK_SECONDS if gap * 10 >= horizon), days)
    units = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))
    size, unit = next((size, unit) for size, unit in units if gap >= size)
    return ((moment, f"{moment // size} {unit}") for moment in range(0, int(horizon) + 1, gap))


def _text(x: float, y: float, text: str, anchor: str, colour: str = "#1a202c") -> str:
    place = f'x="{x:.1f}" y="{y}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return escape(text if text.isprintable() else repr(text))


Previous = Allocation | Mapping[str, Any] | File


class Held(NamedTuple):
    """A task as it was last allocated."""

    robots: set[str]
    """The keys of their names."""
    failures: float = math.inf
    """How often they had failed at its process by then, if that is known."""


def read_previous(previous: Previous) -> dict[str, Held]:
    """By the key of each task's name. From an answer, its JSON, or a mapping of tasks to robots."""
    source, data = None, previous
    if isinstance(previous, str | PathLike):
        from ...readers.tables.text import InputFile

        source = str(previous)
        try:
            data = json.loads(InputFile(previous).text())
        except (json.JSONDecodeError, RecursionError) as error:
            cause = "is not JSON; save an allocation with allocate --json"
            raise InputError(cause, source, getattr(error, "lineno", None)) from None
    match data:
        case Allocation(assignments):
            return dict(_held(assignment._asdict(), source) for assignment in assignments)
        case {"assignments": [*assignments]}:
            return dict(_held(assignment, source) for assignment in assignments)
        case {**robots}:
            return dict(_held({"task": task, "robots": on}, source) for task, on in robots.items())
    cause = "a previous allocation is an answer of allocate, or maps tasks to robots"
    raise InputError(cause, source)


def _held(assignment: object, source: str | None) -> tuple[str, Held]:
    match assignment:
        case {"task": task, "robots": str(robot)}:
            return name_key(str(task)), Held({name_key(robot)})
        case {"task": task, "robots": [*robots], **others}:
            failures = count if isinstance(count := others.get("failures"), int) else math.inf
            return name_key(str(task)), Held({name_key(str(robot)) for robot in robots}, failures)
    raise InputError(f"expected a task and its robots, not {assignment!r:.80}", source)
