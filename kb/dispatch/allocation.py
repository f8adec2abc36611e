"""The questions about many tasks at once: `allocate` and `pddl`."""

from __future__ import annotations

import dataclasses
import math
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from numbers import Real
from typing import NamedTuple

import numpy as np

from ...errors import CrewlogWarning, InputError
from ...grammar.words import name_key
from ...planning.allocation.pddl import Pddl, as_pddl
from ...planning.allocation.problem import Slot, timetable
from ...planning.allocation.punctuality import on_time
from ...planning.allocation.solver import solve
from ...planning.allocation.tasks import Task
from ...readers.tasks import Known, Tasks, read_tasks
from ...records.times import Time, seconds_of
from ..maps.availability import seconds_until_free
from .eligibility import words_in_rules
from .explanation import Explainer, Prove
from .formulation import Formulation, formulate
from .justification import Justifier
from .result import Allocation, Assignment, Held, Previous, Unassigned, read_previous
from .staffing import Staffing
from .team import Team

MAX_SECONDS = 3600
"""The longest search, whatever time is allowed."""


class Options(NamedTuple):
    """The options of `KnowledgeBase.allocate`."""

    seconds: float
    previous: Previous | None = None
    max_tasks: int = 1
    now: Time | None = None
    failure_cost: float | None = None
    min_chance: float | None = None
    without: Iterable[str] | str = ()
    another: Iterable[str] | str = ()
    may_wait: bool = True


def allocate(
    team: Team, tasks: Tasks, options: Options, started: float, prove: Prove | None
) -> Allocation:
    """See `KnowledgeBase.allocate`, which was called when `time.monotonic` read `started`."""
    _check(options)
    held = {} if options.previous is None else read_previous(options.previous)
    now = team.now = time.time() if options.now is None else seconds_of(options.now)
    listed, unused = _read(team, tasks, now)
    staffing = Staffing(
        team,
        listed,
        time=None if options.now is None else now,
        several=options.max_tasks > 1,
        min_chance=options.min_chance or 0,
        without=_names(options.without),
        another=_names(options.another),
    )
    if options.min_chance and staffing.allowed[~staffing.is_judged].any():
        _warn("min_chance has no effect on a process of which no outcome is known")
    waits = seconds_until_free(team.world, team.solve, now)
    allocation = _allocation(staffing, held, waits, options, started, prove)
    return dataclasses.replace(allocation, unused=unused)


def pddl(team: Team, tasks: Tasks | None, *, reuse: bool, seconds: float) -> Pddl:
    """See `KnowledgeBase.pddl`. `seconds` bounds the search for tasks that cannot be staffed."""
    if tasks is None:
        tasks, reuse = [{"task": name, "process": name} for name in team.processes], True
    listed, _ = _read(team, tasks, time.time())
    for field in ("release", "deadline", "seconds"):
        if any(getattr(task, field) is not None for task in listed):
            _warn(f"the PDDL has no times, so the column {field!r} is not used")
    staffing = Staffing(team, listed)
    left_out = staffing.hopeless
    if not reuse:
        started, options = time.monotonic(), Options(seconds, may_wait=False)
        left_out = dict(_allocation(staffing, {}, {}, options, started).unassigned)
    tables = staffing.scores, staffing.allowed, staffing.pinned
    return as_pddl(staffing.tasks, staffing.names, *tables, left_out=left_out, reuse=reuse)


def _allocation(
    staffing: Staffing,
    held: Mapping[str, Held],
    waits: Mapping[str, float],
    options: Options,
    started: float,
    prove: Prove | None = None,
) -> Allocation:
    tasks = staffing.tasks
    if not staffing.allowed.any():
        unassigned = [Unassigned(task.task, staffing.hopeless[task.task]) for task in tasks]
        return Allocation([], unassigned, _moved(tasks, held, []), optimal=True)
    problem = formulate(
        staffing,
        held,
        waits,
        max_tasks=options.max_tasks,
        failure_cost=options.failure_cost,
        may_wait=options.may_wait,
    )
    # Leave time to put the answer together, which takes no longer than posing the question did.
    posing = time.monotonic() - started
    seconds = min(options.seconds, MAX_SECONDS)
    deadline = started + 0.99 * seconds - min(posing, 1e-4 * len(tasks))
    deadline -= min(seconds / 3, 0.005 * len(tasks)) if prove else 0
    plan, optimal = solve(problem.work, problem.prices, deadline, seconds)

    slots = list(timetable(problem.work, plan))
    justifier = Justifier(staffing, problem, slots)
    reasons = justifier.reasons(Explainer(staffing.team, prove), started + seconds) if prove else {}
    rows = zip(slots, _punctuality(staffing, problem, slots), strict=True)
    assignments = [
        _assignment(staffing, slot, problem.has_times)._replace(
            on_time=probability,
            waits=justifier.wait(slot),
            why=reasons.get(slot.task, ()),
        )
        for slot, probability in sorted(rows, key=lambda row: (row[0].step, row[0].task))
    ]
    unassigned = [
        Unassigned(task.task, justifier.why_unassigned(number))
        for number, task in enumerate(tasks)
        if number not in plan
    ]
    failure_cost = problem.failure_cost if problem.has_times else options.failure_cost
    moved = _moved(tasks, held, assignments)
    return Allocation(assignments, unassigned, moved, optimal, failure_cost)


def _assignment(staffing: Staffing, slot: Slot, has_times: bool) -> Assignment:
    number, robots, task = slot.task, slot.robots, staffing.tasks[slot.task]
    chance = math.prod(staffing.chances.item(number, robot) for robot in robots)
    score = sum(staffing.scores.item(number, robot) for robot in robots) / len(robots)
    executions, column = staffing.team.record.executions, staffing.columns[number]
    return Assignment(
        task.task,
        [staffing.names[robot] for robot in sorted(robots)],
        task.process,
        task.place,
        score=score + sum(staffing.bond(number, *two) for two in combinations(sorted(robots), 2)),
        chance=None if math.isnan(chance) else chance,
        seen=all(executions.item(staffing.rows[robot], column) for robot in robots),
        failures=staffing.failures(number, robots),
        step=slot.step,
        travel=max(slot.trips) if task.place and staffing.team.world.places else None,
        start=slot.start if has_times else None,
        end=slot.end if has_times else None,
        dropoff=task.dropoff,
        deadline=task.deadline,
        late=0.0 if task.deadline is None else max(slot.end - task.deadline, 0.0),
    )


def _punctuality(
    staffing: Staffing, problem: Formulation, slots: Sequence[Slot]
) -> list[float | None]:
    """Each slot's probability of meeting its deadline, if it has one."""
    tasks = [staffing.tasks[slot.task] for slot in slots]
    if all(task.deadline is None for task in tasks):
        return [None] * len(slots)
    leads = [slot.task for slot in slots], [slot.robots[0] for slot in slots]
    chances = [math.prod(staffing.chances.item(s.task, r) for r in s.robots) for s in slots]
    cells = staffing.pieces[leads[0]], leads[1]
    is_learned = ~np.isnan(staffing.forecast.seconds[cells]) & [t.seconds is None for t in tasks]
    # Only the learned part of a duration varies, and not the drive that the map adds to it.
    seconds = np.maximum(problem.work.seconds[leads], 1e-9)
    learned = np.minimum(staffing.forecast.seconds[cells] / seconds, 1)
    spreads = np.where(is_learned, staffing.forecast.spread[cells] * learned, 0)
    found = on_time(
        problem.work,
        slots,
        np.nan_to_num(chances, nan=1),
        spreads,
        problem.pause + problem.retries[leads],
    )
    return [None if task.deadline is None else p for task, p in zip(tasks, found, strict=True)]


def _moved(
    tasks: Sequence[Task], held: Mapping[str, Held], assignments: Sequence[Assignment]
) -> list[str]:
    if not held:
        return []
    before = {name_key(task): set(map(name_key, was.robots)) for task, was in held.items()}
    now = {one.task: set(map(name_key, one.robots)) for one in assignments}
    changes = ((task.task, before.get(name_key(task.task))) for task in tasks)
    return [task for task, was in changes if was is not None and was != now.get(task, set())]


def _read(team: Team, tasks: Tasks, now: float) -> tuple[list[Task], list[str]]:
    find_place = (lambda name: team.travel.place(name)) if team.world.places else None
    keys = words_in_rules(team.world).union(team.record.context_keys)
    listed, unused = read_tasks(tasks, Known(team.robots, find_place, keys, now))
    for heading in unused:
        _warn(f"the column {heading!r} is not used: no execution has such context")
    return listed, unused


def _check(options: Options) -> None:
    if not isinstance(options.max_tasks, int) or options.max_tasks < 1:
        raise InputError(f"max_tasks is a whole number from 1 up, not {options.max_tasks!r}")
    if not isinstance(options.seconds, Real) or not options.seconds > 0:
        raise InputError(f"seconds must be above 0, not {options.seconds!r}")
    for name, most in (("failure_cost", 10**9), ("min_chance", 1)):
        value = getattr(options, name)
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
            raise InputError(f"{name} is a number from 0 to {most:,}, not {value!r}")


def _names(robots: Iterable[str] | str | None) -> list[str]:
    return [robots] if isinstance(robots, str) else list(robots or ())


def _warn(text: str) -> None:
    warnings.warn(text, CrewlogWarning, stacklevel=5)
