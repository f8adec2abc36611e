"""The questions about many tasks at once: `allocate` and `pddl`."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from ...errors import CrewlogWarning
from ...planning.allocation.pddl import Pddl, as_pddl
from ...planning.allocation.problem import Slot
from ...planning.allocation.tasks import Task
from ...readers.tasks import Tasks, TaskSetting, read_tasks
from ...records.executions import CASE
from ...records.times import seconds_of
from ...spellings import name_key
from ..estimates.context import afterwards_keys
from ..query.logic import Solve
from ..storage.world import World
from .eligibility import ABSENCES, OBSTACLES, words_in_rules
from .explanation import Explainer, Prove
from .habits import UNTIMED_TASK, drain_rates, typical_seconds
from .justification import Justifier
from .result import Allocation, Assignment, Held, Unassigned, read_previous
from .roster import LIVE_STATE, read_states
from .schedule import MAX_SECONDS, Schedule
from .staffing import Options, Staffing
from .team import Team

__all__ = ["Options", "allocate", "pddl"]


def allocate(
    world: World, solve: Solve, tasks: Tasks, options: Options, started: float, prove: Prove | None
) -> Allocation:
    """See `KnowledgeBase.allocate`, which was called when `time.monotonic` read `started`."""
    held = {} if options.previous is None else read_previous(options.previous)
    now = None if options.now is None else seconds_of(options.now, zone=world.zone)
    states = None if options.robots is None else read_states(options.robots)
    team = Team(world, solve, options.patience, now=now, states=states)
    listed, unused = _read(team, tasks, {key for one in (states or {}).values() for key in one})
    staffing = Staffing(team, listed, options)
    if 0 < staffing.reserve < 1:
        _warn(f"reserve is in percent, so this keeps only {options.reserve:g}%")
    if options.min_chance and staffing.allowed[~staffing.is_judged].any():
        _warn("min_chance has no effect on a process of which no outcome is known")
    assignments, unassigned, optimal, failure_cost = _decided(staffing, held, started, prove)
    crews = {one.task: one.robots for one in assignments}
    moved = [
        task.task
        for task in (listed if held else ())
        if (was := held.get(name_key(task.task)))
        and was.robots != set(map(name_key, crews.get(task.task, ())))
    ]
    charge = _to_charge(staffing, crews) if staffing.has_batteries else []
    return Allocation(assignments, unassigned, moved, optimal, failure_cost, unused, charge)


def pddl(team: Team, tasks: Tasks | None, *, reuse: bool, seconds: float) -> Pddl:
    """See `KnowledgeBase.pddl`. `seconds` bounds the search for tasks that cannot be staffed."""
    if tasks is None:
        tasks, reuse = [{"task": name, "process": name} for name in team.processes], True
    listed, _ = _read(team, tasks)
    for field in ("release", "deadline", "seconds"):
        if any(getattr(task, field) is not None for task in listed):
            _warn(f"the PDDL has no times, so the column {field!r} is not used")
    staffing = Staffing(team, listed, Options(seconds, may_wait=False))
    staffing.ready[:] = 0
    left_out = staffing.hopeless if reuse else dict(_decided(staffing, {}, time.monotonic())[1])
    tables = staffing.scores, staffing.allowed, staffing.pinned
    return as_pddl(staffing.tasks, staffing.names, *tables, left_out=left_out, reuse=reuse)


def _decided(
    staffing: Staffing, held: Mapping[str, Held], started: float, prove: Prove | None = None
) -> tuple[list[Assignment], list[Unassigned], bool, float | None]:
    """The tasks that are staffed and the others, whether that is the best, and a failure's cost."""
    tasks, options = staffing.tasks, staffing.options
    if not staffing.allowed.any():
        return [], [Unassigned(one.task, staffing.hopeless[one.task]) for one in tasks], True, None
    # Leave time to put the answer together, which takes no longer than posing the question did.
    seconds, posing = min(options.seconds, MAX_SECONDS), time.monotonic() - started
    deadline = started + 0.99 * seconds - min(2 * posing, 1e-4 * len(tasks))
    deadline -= min(seconds / 3, 0.005 * len(tasks)) if prove else 0
    schedule = Schedule(staffing, held, deadline)
    justifier = Justifier(schedule)
    why = justifier.reasons(Explainer(staffing.team, prove), started + seconds) if prove else {}
    rows = zip(schedule.slots, schedule.punctuality(), strict=True)
    assignments = [
        _assignment(schedule, slot, on_time, justifier.wait(slot), why.get(slot.task, ()))
        for slot, on_time in sorted(rows, key=lambda row: (row[0].step, row[0].task))
    ]
    unassigned = [
        Unassigned(task.task, justifier.why_unassigned(number))
        for number, task in enumerate(tasks)
        if number not in justifier.staffed
    ]
    failure_cost = schedule.failure_cost if schedule.has_times else options.failure_cost
    return assignments, unassigned, schedule.optimal, failure_cost


def _assignment(
    schedule: Schedule, slot: Slot, on_time: float | None, waits: str | None, why: Sequence[str]
) -> Assignment:
    staffing, number, robots = schedule.staffing, slot.task, sorted(slot.robots)
    task, executions = staffing.tasks[number], staffing.team.record.executions
    chance = math.prod(staffing.chances.item(number, robot) for robot in robots)
    score = sum(staffing.scores.item(number, robot) for robot in robots) / len(robots)
    return Assignment(
        task.task,
        [staffing.names[robot] for robot in robots],
        task.process,
        task.place,
        score=score + sum(staffing.bonds.get((number, *two), 0) for two in combinations(robots, 2)),
        chance=None if math.isnan(chance) else chance,
        seen=all(executions.item(staffing.rows[r], staffing.columns[number]) for r in robots),
        failures=staffing.failures(number, robots),
        step=slot.step,
        travel=max(slot.trips) if task.place and staffing.team.world.places else None,
        start=slot.start if schedule.has_times else None,
        end=slot.end if schedule.has_times else None,
        why=why,
        dropoff=task.dropoff,
        deadline=task.deadline,
        late=0.0 if task.deadline is None else max(slot.end - task.deadline, 0.0),
        on_time=on_time,
        waits=waits,
    )


def _to_charge(staffing: Staffing, crews: Mapping[str, list[str]]) -> list[str]:
    """The robots that get no task, and whose batteries keep them from one or from typical work."""
    team, at_work = staffing.team, {robot for crew in crews.values() for robot in crew}
    rates = drain_rates(team.world)[staffing.rows]
    drains = [rates[:, column] * seconds for column, seconds in typical_seconds(team.world).items()]
    least = np.min(drains, 0) if drains else rates[:, -1] * UNTIMED_TASK
    waiting = [task.task not in crews for task in staffing.tasks]
    is_low = (staffing.batteries - least < staffing.reserve) | staffing.too_flat[waiting].any(0)
    return [
        team.robots[robot]
        for robot in np.flatnonzero(is_low[: len(team.robots)]).tolist()
        if team.robots[robot] not in at_work and team.absent.get(robot) in (None, OBSTACLES["busy"])
    ]


def _read(team: Team, tasks: Tasks, own_keys: Iterable[str] = ()) -> tuple[list[Task], list[str]]:
    """The tasks, and which of their columns and of the robots' own keys have no use."""
    world = team.world
    keys = {CASE, *team.record.context_keys, *words_in_rules(world)} - afterwards_keys(world)
    setting = TaskSetting(team.robots, bool(world.places), keys, team.now, world.zone)
    listed, unused = read_tasks(tasks, setting)
    unused += sorted(set(own_keys) - keys - {*LIVE_STATE, *ABSENCES, *unused})
    for heading in unused:
        _warn(f"the column {heading!r} is not used: no execution has such context")
    if any(task.place for task in listed):
        team.note_place({key for task in listed for key in task.context})
    return listed, unused


def _warn(text: str) -> None:
    warnings.warn(text, CrewlogWarning, stacklevel=5)
