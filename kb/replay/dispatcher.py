"""crewlog as the dispatcher of a replay, on a KB of its own that knows nothing of the period."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from ...planning.allocation.tasks import Task
from ...planning.maps.travel import Travel
from ...planning.replay.log import WorkLog
from ...planning.replay.simulation import Dispatcher, SimulatedRobot, Try
from ...prolog.terms import Term, term_text
from ...records.evidence import Clause, Outcome
from ...records.executions import CASE, ContextColumn, Executions, blank_executions
from ...records.reports import Reported
from ..dispatch.eligibility import ABSENCES, words_in_rules
from ..dispatch.forecast import Forecast, forecast_work
from ..dispatch.roster import LIVE_STATE
from ..dispatch.schedule import Schedule
from ..dispatch.staffing import Options, Staffing
from ..dispatch.team import Team
from ..estimates.context import PREVIOUS_PROCESS
from ..estimates.team_estimates import TeamEstimates
from ..ingest.refit import FEWEST_TOLD, NEW_SHARE
from ..maps.travel import travel_in
from ..query.logic import Solve
from ..storage.parts import Batch, Clauses, Map, Part, Source, Terms, TimeZone
from ..storage.world import World

MOST_FITS, FITTED_ROWS = 6, 60_000
"""Fits are spaced out so that there are about so many at most, of so many executions in all."""
FORESIGHT = 900
"""The seconds for which a forecast is kept, unless there is news."""
QUEUE = 3
"""A decision is among the oldest jobs of the highest priority, so many for each robot at most."""

_OF_THE_PRESENT = {*LIVE_STATE, *ABSENCES, "blocked", "serviced"}
_FIRST_ID = 1 << 30


def lasting_parts(world: World) -> list[Part]:
    """What a KB holds apart from its executions, its models and the state that holds just now."""
    parts: list[Part] = [p for kind in (TimeZone, Source, Terms, Map) for p in world.parts(kind)]
    for part in world.parts(Clauses):
        lasting = [clause for clause in part.numbered() if clause.name not in _OF_THE_PRESENT]
        parts.append(dataclasses.replace(Clauses.of(lasting, part.source), id=part.id))
    for batch in world.batches:
        if batch.reported.evidence.size:
            stated = batch.reported._replace(executions=Executions.of([]))
            parts.append(dataclasses.replace(batch, reported=stated))
    return parts


class ReplayDispatcher(Dispatcher):
    """Decides as `allocate` does, and learns as a KB does from `record`.

    To save time it hears of successes in batches, which end at a failure or at one for each robot.

    Args:
        parts: The `lasting_parts` of the KB.
        solve: Runs a Prolog goal in any world.
        log: Of which it learns what ended before the period.
        services: The times and names of the robots' services, which it is told as they pass.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        solve: Solve,
        log: WorkLog,
        services: Sequence[tuple[float, str]],
    ) -> None:
        self._solve, self._log, self._services = solve, log, sorted(services, reverse=True)
        self._foreseen: dict[str, int] = {}
        self._heeds_previous = False
        self._ids, self._rows, self._news = count(_FIRST_ID), 0, list[Try]()
        judged = np.unique(log.process[np.abs(log.outcome) == 1]).tolist()
        self._unjudged = set(log.processes) - {log.processes[process] for process in judged}
        is_past = (log.end <= log.start[log.in_period][0]) & ~log.in_period
        self._parts = [*parts, self._batch(_executions(log, is_past))]
        self._past = self._rows
        self._parts.append(self._facts(_new_work(log, is_past)))
        self._refit()

    @property
    def travel(self) -> Travel | None:
        """The ways through the map, if there is one."""
        if not self._world.places:
            return None
        travel = travel_in(self._world, self._solve)
        for robot in self._log.robots:  # Prolog is asked now, while it mirrors this world.
            travel.ways(robot)
        return travel

    def expect(self, jobs: Sequence[Task], like: Mapping[str, int]) -> None:
        """Hear of the replay's jobs, and which robot of the log each of its robots is like."""
        self._jobs, self._like = sorted(jobs, key=lambda job: job.release or 0), like
        self._releases = np.array([job.release for job in self._jobs])

    def finished(self, attempt: Try) -> None:
        self._news.append(attempt)

    def assign(
        self, now: float, jobs: Sequence[Task], robots: Sequence[SimulatedRobot]
    ) -> dict[str, str]:
        self._catch_up(now)
        chosen: dict[str, str] = {}
        lanes: dict[str, list[SimulatedRobot]] = {}
        for robot in sorted(robots, key=lambda robot: (not robot.is_idle, robot.free_at)):
            lanes.setdefault(self._log.robots[self._like[robot.name]], []).append(robot)
        # The lanes of one robot take their turns, as only one of them can stand for it at a time.
        while jobs:
            firsts = {name: own[0] for name, own in lanes.items() if own}
            decided = self._decided(now, jobs, firsts)
            sent = {job: name for job, name in decided.items() if firsts[name].is_idle}
            chosen |= {job: lanes[name].pop(0).name for job, name in sent.items()}
            if not any(lanes[name] and lanes[name][0].is_idle for name in sent.values()):
                break
            jobs = [job for job in jobs if job.task not in chosen]
        return chosen

    def _decided(
        self, now: float, jobs: Sequence[Task], robots: Mapping[str, SimulatedRobot]
    ) -> dict[str, str]:
        if len(jobs) > (most := QUEUE * len(robots)):
            team = Team(self._world, self._solve, now=now)
            idle = {team.robots.add(name) for name, robot in robots.items() if robot.is_idle}
            open_to = {p for p in {j.process for j in jobs} if idle - team.unfit_for(p).keys()}
            jobs = [job for job in jobs if job.process in open_to]
            jobs = sorted(jobs, key=lambda job: -job.priority)[:most]
        if not jobs:
            return {}
        is_stale = now >= self._foreseen_until or any(j.task not in self._foreseen for j in jobs)
        needs_state = is_stale or words_in_rules(self._world)
        states: dict[str, dict[str, object]] = {}
        for name, robot in robots.items():
            free_at = None if robot.is_idle else robot.free_at
            states[name] = {"at": robot.place, "free_at": free_at, "battery": None}
            if needs_state:
                states[name] |= self._log.state_at(self._like[robot.name], now)
                states[name][PREVIOUS_PROCESS] = robot.last_process
        team = Team(self._world, self._solve, now=now, states=states)
        if is_stale:
            self._foresee(team, jobs)
        tasks = [
            job._replace(
                release=(job.release or 0) - now,
                deadline=None if job.deadline is None else job.deadline - now,
            )
            for job in jobs
        ]
        rows = np.array([self._foreseen[job.task] for job in jobs])
        forecast = Forecast._make(table[rows] for table in self._forecast)
        staffing = Staffing(team, tasks, Options(seconds=math.inf), forecast)
        slots = Schedule(staffing, {}, math.inf).slots if staffing.allowed.any() else []
        return {jobs[slot.task].task: staffing.names[slot.robots[0]] for slot in slots}

    def _foresee(self, team: Team, waiting: Sequence[Task]) -> None:
        """Forecast the jobs that are about to come in as well, which costs hardly more."""
        self._foreseen_until = team.now + FORESIGHT * (not self._heeds_previous)
        first, last = self._releases.searchsorted([team.now, self._foreseen_until], "right")
        jobs = [*waiting, *self._jobs[first:last][: len(self._like)]]
        self._foreseen = {job.task: row for row, job in enumerate(jobs)}
        work = [(job.process, {**job.context, CASE: job.task}) for job in jobs]
        self._forecast = forecast_work(team, work, team.now)

    def _catch_up(self, now: float) -> None:
        parts: list[Part] = []
        while self._services and self._services[-1][0] <= now:
            time, robot = self._services.pop()
            parts.append(self._facts([Term("serviced", (robot, time))]))
        if len(self._news) >= len(self._like) or any(one.failed for one in self._news):
            parts.append(self._batch(self._executions_of(self._news)))
            self._news = []
        if parts:
            self._parts += parts
            self._foreseen_until = -math.inf
            if self._rows >= self._refit_at:
                self._refit()
            else:
                self._world.update(parts, [])

    def _refit(self) -> None:
        """Fit the chances and durations afresh. No tensor is needed."""
        self._world = World(self._parts)
        self._world.executions.fitted = self._world.executions.cursor
        coming = int(self._log.in_period.sum())
        fits = min(max(FITTED_ROWS // (self._past + coming), 1), MOST_FITS)
        due = max(NEW_SHARE * self._rows, FEWEST_TOLD, min(coming / fits, 2 * self._rows))
        self._refit_at, self._foreseen_until = self._rows + due, -math.inf
        asked = {PREVIOUS_PROCESS: self._log.processes[0]}
        self._heeds_previous = PREVIOUS_PROCESS in TeamEstimates.of(self._world).circumstances(
            0, asked
        )

    def _batch(self, executions: Executions) -> Batch:
        executions.rows["id"] = self._rows + 1 + np.arange(executions.size)
        self._rows += executions.size
        number = next(self._ids)
        return Batch(Reported.of(None, executions), order=number, id=number)

    def _facts(self, facts: Iterator[Term] | Sequence[Term]) -> Clauses:
        clauses = (Clause(0, "", 0, f"{term_text(f)}.", f.name, f.args) for f in facts)
        return dataclasses.replace(Clauses.of(clauses), id=next(self._ids))

    def _executions_of(self, tries: Sequence[Try]) -> Executions:
        rows = [
            {"robot": self._log.robots[self._like[one.robot]], "process": one.job.process}
            | {"start": one.start, "end": one.end, "seconds": one.end - one.start}
            | {"outcome": self._outcome(one), "told_at": one.end}
            for one in tries
        ]
        contexts = [{**one.job.context, **one.context, CASE: one.job.task} for one in tries]
        return Executions.of(rows, contexts)

    def _outcome(self, attempt: Try) -> Outcome:
        if attempt.job.process in self._unjudged:
            return Outcome.UNMARKED
        return Outcome.FAILED if attempt.failed else Outcome.SUCCEEDED


def _executions(log: WorkLog, chosen: np.ndarray) -> Executions:
    rows = blank_executions(int(chosen.sum()))
    for field in ("robot", "process", "start", "end", "outcome"):
        rows[field] = getattr(log, field)[chosen]
    rows["seconds"] = rows["end"] - rows["start"]
    cases = ContextColumn.of_numbers(np.where(log.case < 0, np.nan, log.case))
    columns = {**log.context, **log.state, CASE: cases}
    context = {key: column.take(chosen).compacted() for key, column in columns.items()}
    return Executions(list(log.robots), list(log.processes), rows, context)


def _new_work(log: WorkLog, is_past: np.ndarray) -> Iterator[Term]:
    """A site knows what work a robot is fit for before it first gives it any."""
    done, to_do = (
        set(zip(log.robot[rows].tolist(), log.process[rows].tolist(), strict=True))
        for rows in (is_past, log.in_period)
    )
    for robot, process in sorted(to_do - done):
        yield Term("can", (log.robots[robot], log.processes[process]))
