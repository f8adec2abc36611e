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
from ...planning.allocation.pddl import Pddl, as_pddl
from ...planning.allocation.problem import Slot, timetable
from ...planning.allocation.punctuality import Odds, on_time
from ...planning.allocation.solver import solve as best_plan
from ...planning.allocation.tasks import Task
from ...readers.tasks import Tasks, TaskSetting, read_tasks
from ...records.executions import CASE
from ...records.times import Time, seconds_of
from ...spellings import name_key
from ..estimates.context import afterwards_keys
from ..query.logic import Solve
from ..storage.world import World
from .batteries import UNTIMED_TASK, drain_rates
from .eligibility import ABSENCES, OBSTACLES, words_in_rules
from .explanation import Explainer, Prove
from .formulation import Formulation, formulate
from .habits import most_tries, typical_seconds
from .justification import Justifier
from .live_state import RobotStates, read_states
from .result import Allocation, Assignment, Held, Previous, Unassigned, read_previous
from .roster import LIVE_STATE
from .staffing import Staffing
from .team import Team

MAX_SECONDS = 3600
"""The longest search, whatever time is allowed."""
_BATTERY_ROUNDS = 6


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
    robots: RobotStates | None = None
    reserve: float = 0
    patience: float | None = None
    may_wait: bool = True


class Schedule(NamedTuple):
    problem: Formulation
    slots: list[Slot]
    optimal: bool
    drained: set[int]
    """The robots whose batteries, and not `max_tasks`, limit their work."""


def allocate(
    world: World, solve: Solve, tasks: Tasks, options: Options, started: float, prove: Prove | None
) -> Allocation:
    """See `KnowledgeBase.allocate`, which was called when `time.monotonic` read `started`."""
    _check(options)
    held = {} if options.previous is None else read_previous(options.previous)
    now = None if options.now is None else seconds_of(options.now, zone=world.zone)
    states = None if options.robots is None else read_states(options.robots)
    team = Team(world, solve, options.patience, now=now, states=states)
    listed, unused = _read(team, tasks, {key for one in (states or {}).values() for key in one})
    staffing = Staffing(
        team,
        listed,
        time=now,
        several=options.max_tasks > 1,
        min_chance=options.min_chance or 0,
        without=_names(options.without),
        another=_names(options.another),
        reserve=options.reserve or 0,
    )
    if 0 < (options.reserve or 0) < 1:
        _warn(f"reserve is in percent, so this keeps only {options.reserve:g}%")
    if options.min_chance and staffing.allowed[~staffing.is_judged].any():
        _warn("min_chance has no effect on a process of which no outcome is known")
    allocation = _allocation(staffing, held, options, started, prove)
    return dataclasses.replace(allocation, unused=unused, charge=_to_charge(staffing, allocation))


def pddl(team: Team, tasks: Tasks | None, *, reuse: bool, seconds: float) -> Pddl:
    """See `KnowledgeBase.pddl`. `seconds` bounds the search for tasks that cannot be staffed."""
    if tasks is None:
        tasks, reuse = [{"task": name, "process": name} for name in team.processes], True
    listed, _ = _read(team, tasks)
    for field in ("release", "deadline", "seconds"):
        if any(getattr(task, field) is not None for task in listed):
            _warn(f"the PDDL has no times, so the column {field!r} is not used")
    staffing = Staffing(team, listed)
    staffing.ready[:] = 0
    left_out = staffing.hopeless
    if not reuse:
        started, options = time.monotonic(), Options(seconds, may_wait=False)
        left_out = dict(_allocation(staffing, {}, options, started).unassigned)
    tables = staffing.scores, staffing.allowed, staffing.pinned
    return as_pddl(staffing.tasks, staffing.names, *tables, left_out=left_out, reuse=reuse)


def decide(
    staffing: Staffing, held: Mapping[str, Held], options: Options, deadline: float
) -> Schedule:
    """The best plan that is found by a reading of `time.monotonic`. Some pair must be allowed."""
    problem = formulate(
        staffing,
        held,
        max_tasks=options.max_tasks,
        failure_cost=options.failure_cost,
        may_wait=options.may_wait,
    )
    work, seconds, drained = problem.work, min(options.seconds, MAX_SECONDS), set[int]()
    # The solvers know no batteries. A robot that a plan would drain keeps the tasks that it can
    # finish, and the plan is made again with no other task open to it.
    may_drain = work.max_tasks > 1 and not np.isnan(staffing.batteries).all()
    for rounds_left in range(_BATTERY_ROUNDS if may_drain else 1, 0, -1):
        now = time.monotonic()
        until = now + (deadline - now) / min(rounds_left, 2)
        plan, optimal = best_plan(work, problem.prices, until, seconds)
        beyond = _beyond_reserve(staffing, timetable(work, plan)) if may_drain else {}
        if not beyond:
            break
        plan = {task: robots for task, robots in plan.items() if task not in beyond}
        allowed, flat = work.allowed.copy(), set(beyond.values())
        for robot in flat:
            allowed[:, robot] = [robot in plan.get(task, ()) for task in range(len(allowed))]
        work, drained = dataclasses.replace(work, allowed=allowed), drained | flat
    slots = list(timetable(work, plan))
    return Schedule(problem._replace(work=work), slots, optimal and not drained, drained)


def _beyond_reserve(staffing: Staffing, slots: Iterable[Slot]) -> dict[int, int]:
    """The tasks of a plan that end with a battery under the reserve, each with that robot."""
    levels, beyond = staffing.batteries.copy(), {}
    for slot in slots:
        for robot, trip in zip(slot.robots, slot.trips, strict=True):
            levels[robot] -= staffing.drains(trip, slot.task)[robot]
            if levels[robot] < staffing.reserve:
                beyond[slot.task] = robot
    return beyond


def _to_charge(staffing: Staffing, allocation: Allocation) -> list[str]:
    """The robots that get no task, and whose batteries keep them from one or from typical work."""
    team = staffing.team
    if np.isnan(staffing.batteries).all():
        return []
    lengths = typical_seconds(team.world)
    rates = drain_rates(team.world)[staffing.rows]
    drains = [rates[:, column] * seconds for column, seconds in lengths.items()]
    least = np.min(drains, 0) if drains else rates[:, -1] * UNTIMED_TASK
    waiting = [staffing.number[task] for task, _ in allocation.unassigned]
    is_low = (staffing.batteries - least < staffing.reserve) | staffing.too_flat[waiting].any(0)
    at_work = {robot for one in allocation.assignments for robot in one.robots}
    return [
        team.robots[robot]
        for robot in np.flatnonzero(is_low[: len(team.robots)]).tolist()
        if team.robots[robot] not in at_work and team.absent.get(robot) in (None, OBSTACLES["busy"])
    ]


def _allocation(
    staffing: Staffing,
    held: Mapping[str, Held],
    options: Options,
    started: float,
    prove: Prove | None = None,
) -> Allocation:
    tasks = staffing.tasks
    if not staffing.allowed.any():
        unassigned = [Unassigned(task.task, staffing.hopeless[task.task]) for task in tasks]
        return Allocation([], unassigned, _moved(tasks, held, []), optimal=True)
    # Leave time to put the answer together, which takes no longer than posing the question did.
    posing = time.monotonic() - started
    seconds = min(options.seconds, MAX_SECONDS)
    deadline = started + 0.99 * seconds - min(2 * posing, 1e-4 * len(tasks))
    deadline -= min(seconds / 3, 0.005 * len(tasks)) if prove else 0
    problem, slots, optimal, drained = decide(staffing, held, options, deadline)

    justifier = Justifier(staffing, problem, slots, drained)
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
        if number not in justifier.staffed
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
    cells = staffing.pieces[leads[0]], leads[1]
    is_learned = ~np.isnan(staffing.forecast.seconds[cells]) & [t.seconds is None for t in tasks]
    # Only the learned part of a duration varies, and not the drive that the map adds to it.
    seconds = np.maximum(problem.work.seconds[leads], 1e-9)
    learned = np.minimum(staffing.forecast.seconds[cells] / seconds, 1)
    spreads = np.where(is_learned, staffing.forecast.spread[cells] * learned, 0)
    setbacks = problem.pause + problem.retries[leads]
    found = on_time(problem.work, slots, _odds(staffing, slots), spreads, setbacks)
    return [None if task.deadline is None else p for task, p in zip(tasks, found, strict=True)]


def _odds(staffing: Staffing, slots: Sequence[Slot]) -> Odds:
    """A job that failed for a reason of its own is likely to fail again."""
    team, numbers = staffing.team, [slot.task for slot in slots]
    if team.record.job(None, (), None)[0].rank == 1:
        weights, chances = np.ones((len(slots), 1)), staffing.chances[numbers, None]
    else:
        contexts = team.with_own_state(staffing.tasks[number].context for number in numbers)
        weights, chances = team.record.by_class(staffing.columns[numbers], contexts, staffing.time)
        chances = chances[:, :, team.seats[staffing.originals]]
    crews = np.array([chances[at][:, slot.robots].prod(1) for at, slot in enumerate(slots)])
    crews[~staffing.is_judged[numbers]] = 1
    return Odds(weights, crews, most_tries(team.world) or math.inf)


def _moved(
    tasks: Sequence[Task], held: Mapping[str, Held], assignments: Sequence[Assignment]
) -> list[str]:
    if not held:
        return []
    before = {name_key(task): set(map(name_key, was.robots)) for task, was in held.items()}
    now = {one.task: set(map(name_key, one.robots)) for one in assignments}
    changes = ((task.task, before.get(name_key(task.task))) for task in tasks)
    return [task for task, was in changes if was is not None and was != now.get(task, set())]


def _read(team: Team, tasks: Tasks, own_keys: Iterable[str] = ()) -> tuple[list[Task], list[str]]:
    """The tasks, and which of their columns and of the robots' own keys have no use."""
    world = team.world
    keys = {CASE, *team.record.context_keys, *words_in_rules(world)} - afterwards_keys(world)
    listed, unused = read_tasks(
        tasks, TaskSetting(team.robots, bool(world.places), keys, team.now, world.zone)
    )
    unused += sorted(set(own_keys) - keys - {*LIVE_STATE, *ABSENCES, *unused})
    for heading in unused:
        _warn(f"the column {heading!r} is not used: no execution has such context")
    return listed, unused


def _check(options: Options) -> None:
    if not isinstance(options.max_tasks, int) or options.max_tasks < 1:
        raise InputError(f"max_tasks is a whole number from 1 up, not {options.max_tasks!r}")
    if not isinstance(options.seconds, Real) or not options.seconds > 0:
        raise InputError(f"seconds must be above 0, not {options.seconds!r}")
    for name, most in (("failure_cost", 10**9), ("min_chance", 1), ("reserve", 100)):
        value = getattr(options, name)
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
            raise InputError(f"{name} is a number from 0 to {most:,}, not {value!r}")


def _names(robots: Iterable[str] | str | None) -> list[str]:
    return [robots] if isinstance(robots, str) else list(robots or ())


def _warn(text: str) -> None:
    warnings.warn(text, CrewlogWarning, stacklevel=5)
