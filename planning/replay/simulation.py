"""The event loop: jobs come in, a dispatcher sends robots, and a site says how each try goes.

>>> class Bench(Workplace):
...     def attempt(self, now, job, robot, earlier):
...         return Try(job, robot.name, now, now + 60, failed=not earlier, is_retried=True)
>>> jobs = [Task("a", "lifting", release=0), Task("b", "lifting", release=10)]
>>> site = Bench()
>>> tries = play(site, NearestIdle(site), jobs, [SimulatedRobot("arm")])
>>> [(one.job.task, one.end) for one in tries]
[('a', 60), ('a', 120), ('b', 180), ('b', 240)]
"""

from __future__ import annotations

import heapq
import itertools
import math
from abc import ABC, abstractmethod
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...records.executions import Value
from ..allocation.tasks import Task

OVERTIME = 3600
"""The longest that a robot stays after its shift, while a job from that shift still waits."""

Shift = tuple[float, float]


@dataclass
class SimulatedRobot:
    """A robot as a dispatcher sees it."""

    name: str
    place: str | None = None
    """Where it is, or will be once it is free."""
    shifts: Sequence[Shift] = ((-math.inf, math.inf),)
    """When it takes jobs, in order."""
    free_at: float = -math.inf
    """When it is expected to be free, or became so."""
    is_idle: bool = True
    last_process: str | None = None

    def is_on_duty(self, now: float, oldest_release: float) -> bool:
        begun = bisect_right(self.shifts, (now, math.inf))
        end = self.shifts[begun - 1][1] if begun else -math.inf
        return now <= end or (oldest_release <= end and now <= end + OVERTIME)


class Try(NamedTuple):
    """One attempt at a job."""

    job: Task
    robot: str
    start: float
    end: float
    failed: bool
    is_retried: bool = False
    """Whether the job goes back into the queue if this failed."""
    pause: float = 0
    """The seconds for which the robot stands still afterwards."""
    expected_end: float | None = None
    """What a dispatcher is told while it runs; by default the true end."""
    context: Mapping[str, Value] = {}
    """What is logged of the robot, such as its battery."""


class Workplace(ABC):
    """How things truly go. No dispatcher is shown more of it than `trip`."""

    def trip(self, robot: SimulatedRobot, job: Task) -> float:
        """The seconds from where a robot is to where a job starts."""
        return 0

    def can_do(self, robot: SimulatedRobot, job: Task) -> bool:
        """Whether the site's own dispatcher would ever send the robot."""
        return True

    @abstractmethod
    def attempt(self, now: float, job: Task, robot: SimulatedRobot, earlier: Sequence[Try]) -> Try:
        """What happens if a robot sets out now for a job, after the job's earlier tries."""


class Dispatcher(ABC):
    @abstractmethod
    def assign(
        self, now: float, jobs: Sequence[Task], robots: Sequence[SimulatedRobot]
    ) -> dict[str, str]:
        """The robot for some of the waiting jobs, which come oldest first.

        Only a robot that is idle sets out. A job for any other is decided again at the next event.
        """

    def finished(self, attempt: Try) -> None:  # noqa: B027
        """Hear how a try ended."""


class NearestIdle(Dispatcher):
    """Sends the nearest idle robot to the oldest job. On a tie, the one that has rested longest."""

    def __init__(self, site: Workplace) -> None:
        self.site = site

    def assign(
        self, now: float, jobs: Sequence[Task], robots: Sequence[SimulatedRobot]
    ) -> dict[str, str]:
        idle, chosen = [robot for robot in robots if robot.is_idle], {}
        for job in itertools.takewhile(lambda _: idle, jobs):
            if able := [robot for robot in idle if self.site.can_do(robot, job)]:
                robot = min(able, key=lambda robot: (self.site.trip(robot, job), robot.free_at))
                chosen[job.task] = robot.name
                idle.remove(robot)
        return chosen


def play(
    site: Workplace,
    dispatcher: Dispatcher,
    jobs: Iterable[Task],
    robots: Sequence[SimulatedRobot],
    progress: Callable[[float], None] = lambda _: None,
) -> list[Try]:
    """Every try, in the order of their ends.

    A job's `release` and `deadline` are clock times. `progress` hears the share that has come in.
    """
    # Each process of the simulation is a generator, which yields the time at which it goes on.
    events: list[tuple[float, int, Iterator[float]]] = []
    tickets, by_name = itertools.count(), {robot.name: robot for robot in robots}
    waiting, tries, earlier = list[Task](), list[Try](), defaultdict[str, list[Try]](list)

    def resume(process: Iterator[float]) -> None:
        if (moment := next(process, None)) is not None:
            heapq.heappush(events, (moment, next(tickets), process))

    def arrivals(jobs: Sequence[Task]) -> Iterator[float]:
        for number, job in enumerate(jobs, 1):
            yield _release(job)
            waiting.append(job)
            progress(number / len(jobs))

    def work(now: float, job: Task, robot: SimulatedRobot) -> Iterator[float]:
        attempt = site.attempt(now, job, robot, earlier[job.task])
        robot.is_idle, robot.free_at = False, attempt.expected_end or attempt.end
        robot.place, robot.last_process = job.dropoff or job.place or robot.place, job.process
        yield attempt.end

        tries.append(attempt)
        earlier[job.task].append(attempt)
        dispatcher.finished(attempt)
        if attempt.failed and attempt.is_retried:
            insort(waiting, job, key=_release)
        robot.free_at = attempt.end + attempt.pause
        if attempt.pause:
            yield robot.free_at
        robot.is_idle = True

    resume(arrivals(sorted(jobs, key=_release)))
    resume(iter(sorted({start for robot in robots for start, _ in robot.shifts})))
    while events:
        now, _, process = heapq.heappop(events)
        resume(process)
        if not waiting or (events and events[0][0] <= now):
            continue
        on_duty = [robot for robot in robots if robot.is_on_duty(now, _release(waiting[0]))]
        if any(robot.is_idle for robot in on_duty):
            chosen = dispatcher.assign(now, waiting, on_duty)
            for job in [job for job in waiting if job.task in chosen]:
                if (robot := by_name[chosen[job.task]]).is_idle:
                    waiting.remove(job)
                    resume(work(now, job, robot))
    return tries


def _release(job: Task) -> float:
    return job.release or 0
