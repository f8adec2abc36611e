"""The warehouse as it truly is: its floor, its robots, their chances and the jobs that come in."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator

from ...planning.allocation.tasks import Task

DAY = 86400
OPENING = 1_767_600_000
"""8:00 UTC on Monday 5 January 2026, when the first day's shift begins."""
AISLE = 60
"""Seconds from one place to the next."""
HANDLING = {"tote": 60, "cart": 90, "pallet": 120}
"""The processes, and the seconds that each takes beyond the drive to the drop-off."""
DEADLINE, TRIES, DOWNTIME = 900, 3, 300
"""A job is due 15 minutes after it comes in. A failure stops its robot for 5 minutes."""
HEAVY = 30
"""Kilograms."""


class Warehouse:
    """A grid of places, and robots of several kinds. The last robot joins when the history ends.

    Args:
        seed: Decides the robots' skills, their troubles and the jobs.
        messy: Whether there are troubles. One robot is `worn` from two days before the history
            ends. One was poor until it was `repaired` a week before that end. Those that are
            `weak_on_ramp` mostly fail at the drop-offs on the `ramp`. Those of one kind are
            `weak_with_loads` that are `HEAVY`.
        robots: How many robots there are, before the new one.
        kinds: How many kinds they come in.
        grid: Places across and down.
        days: The length of the history.
        jobs_per_day: How many jobs a shift brings.
        busy: Roughly the share of a shift that a robot spends on jobs. It sets a shift's length.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        messy: bool = True,
        robots: int = 12,
        kinds: int = 3,
        grid: tuple[int, int] = (6, 4),
        days: int = 42,
        jobs_per_day: int = 286,
        busy: float = 0.47,
    ) -> None:
        rng = random.Random(seed)
        self.seed, self.days, self.jobs_per_day = seed, days, jobs_per_day
        self.cells = {
            f"{chr(ord('a') + x)}{y + 1}": (x, y) for x in range(grid[0]) for y in range(grid[1])
        }
        self.robots = [f"amr{number + 1:02}" for number in range(robots + 1)]
        self.kinds = {robot: f"model{n % kinds + 1}" for n, robot in enumerate(self.robots)}
        skills = {(k, p): rng.gauss(2.7, 0.5) for k in self.kinds.values() for p in HANDLING}
        self._chances = {
            (robot, process): 1 / (1 + math.exp(-rng.gauss(skills[kind, process], 0.15)))
            for robot, kind in self.kinds.items()
            for process in HANDLING
        }
        worn, repaired, *weak = rng.sample(self.robots[:-1], 2 + robots // 4)
        self.worn = worn if messy else None
        self.repaired = repaired if messy else None
        self.worn_at, self.repaired_at = (OPENING + (days - ago) * DAY for ago in (2, 7))
        self.weak_on_ramp = sorted(weak) if messy else []
        self.ramp = sorted(rng.sample(list(self.cells), len(self.cells) // 6))
        kind = self.kinds[rng.choice(self.robots)]
        self.weak_with_loads = [r for r in self.robots if messy and self.kinds[r] == kind]
        job_seconds = sum(HANDLING.values()) / len(HANDLING) + 1.5 * AISLE * sum(grid) / 3
        self.shift = jobs_per_day * job_seconds / (busy * robots)

    def edges(self) -> list[tuple[str, str, int]]:
        """Each aisle, in each direction: its two ends and its seconds."""
        pairs = ((one, other) for one in self.cells for other in self.cells)
        return [(one, other, AISLE) for one, other in pairs if self.trip(one, other) == AISLE]

    def trip(self, origin: str | None, place: str | None) -> int:
        (x, y), (to_x, to_y) = self.cells[str(origin)], self.cells[str(place)]
        return AISLE * (abs(x - to_x) + abs(y - to_y))

    def seconds(self, job: Task) -> int:
        """How long a job typically takes, from its pick-up on."""
        return HANDLING[job.process] + self.trip(job.place, job.dropoff)

    def chance(self, robot: str, job: Task, time: float) -> float:
        """The true chance of success, which no dispatcher under test is shown."""
        troubles = (
            (0.6, robot == self.worn and time >= self.worn_at),
            (0.6, robot == self.repaired and time < self.repaired_at),
            (0.3, robot in self.weak_on_ramp and job.dropoff in self.ramp),
            (0.6, robot in self.weak_with_loads and float(job.context["load"]) >= HEAVY),
        )
        return self._chances[robot, job.process] * math.prod(by for by, holds in troubles if holds)

    def jobs(self, days: range) -> Iterator[Task]:
        """The jobs of some days, counted from 0, in the order in which they come in."""
        places = list(self.cells)
        for day in days:
            rng = random.Random(f"{self.seed} {day}")
            moments = sorted(rng.uniform(0, self.shift) for _ in range(self.jobs_per_day))
            for number, moment in enumerate(moments, day * self.jobs_per_day + 1):
                release, (place, dropoff) = (
                    OPENING + day * DAY + round(moment),
                    rng.sample(places, 2),
                )
                process, load = rng.choice(list(HANDLING)), rng.randint(1, 40)
                customer = rng.choice(["north", "south", "export"])  # It has no bearing.
                yield Task(
                    f"job{number}",
                    process,
                    place=place,
                    dropoff=dropoff,
                    release=release,
                    deadline=release + DEADLINE,
                    context={"load": load, "customer": customer},
                )
