"""A site that is rebuilt from its log, on which the period's jobs can be played again.

Each try has the luck of the logged try in its place. A logged try ends as it did. A try by another
robot fails only if its risk is high enough for that luck, and lasts as much longer or shorter than
is typical as the logged one did.
"""

from __future__ import annotations

import dataclasses
import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...chances.groups import Floats
from ...records.executions import plain_number
from ..allocation.tasks import PRIORITIES, Task
from ..maps.travel import Travel
from .log import HOUR, Lane, WorkLog, values_at
from .outcomes import OutcomeEstimate
from .simulation import Dispatcher, SimulatedRobot, Try, Workplace, play


class ReplayedJob(NamedTuple):
    """A job of the period, or a copy of one that stands for more work."""

    task: Task
    """Its `release` is when dispatchers hear of it."""
    rows: list[int]
    release: float
    """Its wait counts from here."""
    is_copy: bool = False


class Judged(NamedTuple):
    """A try, as the estimate saw it."""

    attempt: Try
    row: int
    """The logged try in whose place it stands."""
    described: Floats
    risk: float
    is_as_logged: bool


class LoggedPeriod:
    """What all replays of one period share: its jobs, its robots and each logged try's luck."""

    def __init__(
        self, estimate: OutcomeEstimate, travel: Travel | None, pause: float, seed: int
    ) -> None:
        self.log = log = estimate.log
        self.estimate, self.pause, self.seed = estimate, pause, seed
        self._trip = cache(travel.trip) if travel else None
        self.places, self._dropoffs = (_on_map(log, key, travel) for key in ("place", "dropoff"))
        """Of each execution, as the map spells them; None where it has no such place."""
        self.lanes = {_lane_name(log.robots[lane.robot], lane.number): lane for lane in log.lanes}
        self.trips, self.pauses, self.delays = np.zeros((3, len(log.start)))
        """For each logged try: the trip there, the robot's pause after it, and the time by which
        its start was later than the queue and the trip explain."""
        self.origins: dict[int, str | None] = {}
        """Where its robot came from."""
        for lane in self.lanes.values():
            self._follow(lane)
        draws, risks = np.random.default_rng([seed, 1]).random(len(log.end)), estimate.logged_risks
        self.luck = np.where(log.failed, draws * risks, risks + draws * (1 - risks))
        """A try fails if its risk is above this."""

    def jobs(self, demand: float = 1.0) -> list[ReplayedJob]:
        """The logged jobs, with some left out or copied within their hour to meet a demand."""
        jobs = [self._job(rows) for rows in self.log.jobs.values()]
        rng, count = np.random.default_rng([self.seed, 2]), max(round(demand * len(jobs)), 1)
        chosen = np.resize(rng.permutation(len(jobs)), count).tolist()
        copies = []
        for number, (task, rows, release, _) in enumerate(jobs[at] for at in chosen[len(jobs) :]):
            moved = rng.uniform(0, HOUR) - release % HOUR
            deadline = None if task.deadline is None else task.deadline + moved
            copy = task._replace(task=f"copy {number}", release=(task.release or 0) + moved)
            copy = copy._replace(deadline=deadline)
            copies.append(ReplayedJob(copy, rows, release + moved, is_copy=True))
        return [jobs[at] for at in sorted(chosen[: len(jobs)])] + copies

    def robots(
        self, without: Collection[int] = (), another: Sequence[int] = ()
    ) -> list[tuple[int, SimulatedRobot]]:
        """Each robot to play with, after the robot of the log that it is like."""
        log, departures, robots = self.log, self.log.start - self.trips - self.delays, {}
        for name, lane in self.lanes.items():
            shifts = log.shifts(lane, departures)
            robots[name] = lane.robot, SimulatedRobot(name, self.origins[lane.rows[0]], shifts)
        gone = {name for name, (like, _) in robots.items() if like in without}
        for robot in another:
            name = _lane_name(log.robots[robot], sum(like == robot for like, _ in robots.values()))
            robots[name] = robot, dataclasses.replace(robots[log.robots[robot]][1], name=name)
        return [robot for name, robot in robots.items() if name not in gone]

    def trip(self, robot: int, origin: str | None, place: str | None) -> float:
        """No time, if either end is not on the map."""
        name = self.log.robots[robot]
        return self._trip(name, place, origin) if self._trip and origin and place else 0

    def _job(self, rows: list[int]) -> ReplayedJob:
        log, row = self.log, rows[0]
        release, deadline = min(log.release[row], log.start[row]), float(log.deadline[row])
        heard = log.start[row] - self.trips[row] if math.isnan(release) else release
        context = values_at(log.context, row)
        level = context.get("priority", 1)
        task = Task(
            f"job {row}",
            log.processes[log.process[row]],
            place=self.places[row],
            dropoff=self.places[row] and self._dropoffs[row],
            priority=PRIORITIES.get(level.casefold(), 1) if isinstance(level, str) else level,
            release=float(heard),
            deadline=None if math.isnan(deadline) else deadline,
            context=context,
        )
        return ReplayedJob(task, rows, float(log.start[row] if math.isnan(release) else release))

    def _follow(self, lane: Lane) -> None:
        """Work out the trips, pauses and delays of a lane's tries."""
        log, places, dropoffs = self.log, self.places, self._dropoffs
        own = log.rows_of_robots[lane.robot]
        before = (dropoffs[row] or places[row] for row in own[own < lane.rows[0]][::-1])
        first = next(filter(None, (places[row] for row in (*lane.rows, *log.jobs))), None)
        at = next(filter(None, before), first)
        last = None
        for row in lane.rows:
            self.origins[row], trip = at, self.trip(lane.robot, at, places[row])
            spare = math.inf if last is None else log.start[row] - log.end[last]
            self.trips[row] = min(trip if trip < math.inf else 0, spare)
            self.pauses[row] = self.pause * log.failed[row]
            free = -math.inf
            if last is not None:
                self.pauses[last] = min(self.pauses[last], spare - self.trips[row])
                free = log.end[last] + self.pauses[last]
            if not math.isnan(release := log.release[log.first[row]]):
                ready = release if log.earlier[row] < 0 else log.end[log.earlier[row]]
                delay = log.start[row] - self.trips[row] - max(ready, free)
                self.delays[row] = delay if 0 < delay <= HOUR else 0
            at, last = (places[row] and dropoffs[row]) or places[row] or at, row


def _on_map(log: WorkLog, key: str, travel: Travel | None) -> list[str | None]:
    if travel is None or key not in log.context:
        return [None] * len(log.start)
    places = log.context[key].values()
    texts = {
        at: str(plain_number(at) if isinstance(at, float) else at) for at in {*places} - {None}
    }
    spellings = {at: travel.graph.places.spelling(text) for at, text in texts.items()}
    return list(map(spellings.get, places))


def _lane_name(robot: str, number: int) -> str:
    return f"{robot} ({number + 1})" if number else robot


class LoggedSite(Workplace):
    """One replay of a period.

    Args:
        period: What is played.
        jobs: Its jobs.
        team: Its robots, each after the robot of the log that it is like.
        serviced: Robots of the log that do no worse than the middle one of their peers.
        repeats_log: Each try ends as it did in the log, and takes as long, whoever makes it.
    """

    def __init__(
        self,
        period: LoggedPeriod,
        jobs: Sequence[ReplayedJob],
        team: Sequence[tuple[int, SimulatedRobot]],
        serviced: Collection[int] = (),
        *,
        repeats_log: bool = False,
    ) -> None:
        self.repeats_log = repeats_log
        self.period, self._team, self._serviced = period, team, serviced
        self.robots = {robot.name: like for like, robot in team}
        self.jobs = {job.task.task: job for job in jobs}
        self.judged: list[Judged] = []
        self._ends: dict[str, float] = {}
        log = period.log
        self._processes = {name: number for number, name in enumerate(log.processes)}
        self._repertoire = set(zip(log.robot.tolist(), log.process.tolist(), strict=True))
        self._rng = np.random.default_rng([period.seed, 3])

    def play(
        self, dispatcher: Dispatcher, progress: Callable[[float], None] = lambda _: None
    ) -> None:
        """Fill `judged`."""
        tasks = (job.task for job in self.jobs.values())
        play(self, dispatcher, tasks, [robot for _, robot in self._team], progress)

    def trip(self, robot: SimulatedRobot, job: Task) -> float:
        return self.period.trip(self.robots[robot.name], robot.place, job.place)

    def can_do(self, robot: SimulatedRobot, job: Task) -> bool:
        is_able = (self.robots[robot.name], self._processes[job.process]) in self._repertoire
        return is_able and self.trip(robot, job) < math.inf

    def attempt(self, now: float, job: Task, robot: SimulatedRobot, earlier: Sequence[Try]) -> Try:
        period, log, estimate = self.period, self.period.log, self.period.estimate
        _, rows, release, is_copy = self.jobs[job.task]
        row, like = rows[min(len(earlier), len(rows) - 1)], self.robots[robot.name]
        has_luck = len(earlier) < len(rows) and not is_copy
        trip = self.trip(robot, job)
        if (like, robot.place) == (log.robot[row], period.origins[row]):
            trip = period.trips[row]
        start = max(now + (trip if trip < math.inf else 0) + period.delays[row], release)

        described, risk, failed = estimate.table[row], estimate.logged_risks[row], log.failed[row]
        if not self.repeats_log:
            previous = self._processes.get(robot.last_process or "", -1)
            rest = start - self._ends.get(robot.name, math.nan)
            before = [self.robots[one.robot] for one in earlier]
            robots = like, *self._peers(like, log.process[row])
            table = [estimate.described(row, r, start, previous, rest, before) for r in robots]
            risks = estimate.risks(np.full(len(robots), row), np.array(table))
            middle = 1 + np.argsort(risks[1:])[len(robots) // 2 - 1] if len(robots) > 1 else 0
            chosen = middle if risks[middle] < risks[0] else 0
            described, risk = table[chosen], risks[chosen]
            failed = (period.luck[row] if has_luck else self._rng.random()) < risk
        is_like = self.repeats_log or like == log.robot[row]
        is_as_logged = has_luck and is_like and failed == log.failed[row]
        expected = typical = estimate.logged_seconds[row]
        if not is_as_logged:
            both = np.full(2, row), np.array([described] * 2), np.array([False, failed])
            expected, typical = estimate.seconds(*both).tolist()
        seconds = (log.end[row] - log.start[row]) * typical / estimate.logged_seconds[row]

        is_known = has_luck and log.failed[row]
        rate = log.retry_rates[len(earlier)] if len(earlier) < len(log.retry_rates) else 0
        attempt = Try(
            job,
            robot.name,
            float(start),
            float(start + seconds),
            bool(failed),
            is_retried=row != rows[-1] if is_known else self._rng.random() < rate,
            pause=float(period.pauses[row] if is_known else period.pause) * failed,
            expected_end=float(start + expected),
            context=log.state_at(like, start),
        )
        self._ends[robot.name] = attempt.end
        self.judged.append(Judged(attempt, row, described, float(risk), is_as_logged))
        return attempt

    def _peers(self, robot: int, process: int) -> list[int]:
        """For a serviced robot, the others that do a process: those of its kind, if any are."""
        if robot not in self._serviced:
            return []
        kinds = self.period.log.kinds
        others = (one for one in range(len(kinds)) if one not in self._serviced)
        peers = [one for one in others if (one, process) in self._repertoire]
        return [one for one in peers if kinds[one] == kinds[robot]] or peers


class AsLogged(Dispatcher):
    """Gives each robot the tries that the log gave it, in order, each as soon as it can be."""

    def __init__(self, period: LoggedPeriod) -> None:
        log = period.log
        self._queues = {
            name: deque((f"job {log.first[row]}", log.tries_before[row]) for row in lane.rows)
            for name, lane in period.lanes.items()
        }
        self._tries = Counter[str]()

    def assign(
        self, now: float, jobs: Sequence[Task], robots: Sequence[SimulatedRobot]
    ) -> dict[str, str]:
        due, chosen = {(job.task, self._tries[job.task]) for job in jobs}, {}
        for robot in robots:
            queue = self._queues[robot.name]
            if robot.is_idle and queue and queue[0] in due:
                chosen[queue.popleft()[0]] = robot.name
        return chosen

    def finished(self, attempt: Try) -> None:
        self._tries[attempt.job.task] += 1
