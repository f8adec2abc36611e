"""Robots ranked for a process, and processes ranked for a robot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ...chances.groups import Floats
from ...tabulation import tabulated
from ..estimates.team_estimates import NO_CONTEXT, Context
from .team import Pairing, Team


class Question(NamedTuple):
    """What `who` is asked, in the KB's spelling."""

    process: str
    place: str | None = None
    pairing: Pairing | None = None
    context: Context = NO_CONTEXT


class Candidate(NamedTuple):
    """A robot for a process."""

    robot: str
    process: str
    score: float
    """Its chance or experience, less for untried work, travel and strangers. It is ranked by it."""
    basis: Literal["success", "experience"]
    seen: bool
    """Whether it was reported doing this, with the partner if there is one. If not, predicted."""
    chance: float | None
    """The chance that an attempt succeeds; None where no outcome is known."""
    interval: tuple[float, float] | None
    """The true rate lies in here nine times in ten."""
    attempts: int
    successes: int
    failures: int
    together: int | None = None
    """How often it was reported with the partner."""
    travel: float | None = None
    """Seconds to get to the place."""
    why: Sequence[str] = ()
    retry: bool = False
    """It was written off, and is put first this once so that a repair would be noticed."""
    free_in: float | None = None
    """The seconds until it is free, if `free_at/2` says that it is still at work."""


class Ranking(list[Candidate]):
    """Candidates, best first."""

    def __init__(
        self, ranked: Iterable[Candidate] = (), left_out: Mapping[str, str] = {}, of: str = "robot"
    ) -> None:
        super().__init__(ranked)
        self.left_out = dict(left_out)
        """Why each of the others is not among them."""
        self._of = of

    def __str__(self) -> str:
        if not self:
            return f"no {self._of} is eligible"
        rows = [{self._of: getattr(one, self._of), **_cells(one)} for one in self]
        return annotated(rows, [one.why for one in self])


def annotated(rows: Sequence[Mapping[str, object]], notes: Sequence[Sequence[str]]) -> str:
    """A table without the columns that add nothing, with each row's notes under it."""
    header = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    if all(row["chance"] == row["score"] for row in rows):
        header.remove("score")
    title, *lines = tabulated(header, ([row[key] for key in header] for row in rows)).split("\n")
    entries = ("\n    ".join([line, *under]) for line, under in zip(lines, notes, strict=True))
    return "\n".join([title, *entries])


def _cells(candidate: Candidate) -> dict[str, object]:
    chance, interval = candidate.chance, candidate.interval
    return {
        "score": candidate.score,
        "chance": chance,
        "90% interval": interval and f"{interval[0]:.2f} to {interval[1]:.2f}",
        "attempts": candidate.attempts,
        "failed": None if chance is None else candidate.failures,
        "together": candidate.together,
        "travel": None if candidate.travel is None else round(candidate.travel),
        "free in": None if candidate.free_in is None else round(candidate.free_in),
        "evidence": "retry" if candidate.retry else "seen" if candidate.seen else "predicted",
    }


def candidates(
    team: Team,
    process: str,
    scores: Floats,
    robots: Sequence[int],
    travel: Floats | None = None,
    pairing: Pairing | None = None,
    context: Context = NO_CONTEXT,
) -> list[Candidate]:
    """Some of the team's robots as candidates."""
    record, column = team.record, team.record.column(process)
    attempts, wins, losses = (
        counts[team.rows, column].tolist()
        for counts in (record.executions, record.wins, record.losses)
    )
    blank: list[Any] = [None] * len(attempts)
    together = team.reported_together(process, pairing).tolist() if pairing else blank
    chances = intervals = blank
    if by_success := record.judges_success(column):
        chances = record.steps(column, context).now.mean[team.indices, 0].tolist()
        intervals = list(map(tuple, record.intervals(column, context)[team.indices].tolist()))
    basis: Any = "success" if by_success else "experience"
    names, values = team.robots.spellings, scores.tolist()
    trips, seen = blank if travel is None else travel.tolist(), together if pairing else attempts
    columns = chances, intervals, attempts, wins, losses, together, trips
    figures = list(zip(*columns, strict=False))
    return [
        Candidate(names[r], process, values[r], basis, seen[r] > 0, *figures[r]) for r in robots
    ]


def rank_robots(team: Team, asked: Question) -> Ranking:
    """By each robot's score: its merit, less for an unfamiliar partner and for the way to go."""
    process, place, pairing, context = asked
    column, obstacles = team.record.column(process), team.ineligible(process, context)
    scores, travel = team.merits(process, context), None
    if pairing:
        obstacles[team.robots.add(pairing.robot)] = "cannot be its own partner"
        expected = team.expected_together(process, pairing)
        if expected.any() and team.record.judges_success(column):
            scores -= team.partnership_weight(process, scores) * (1 - expected / expected.max())
        elif expected.any():
            scores = expected / expected.sum()
    if place:
        travel = team.trips[:, team.travel.number(place)]
        for robot in set(np.flatnonzero(np.isinf(travel)).tolist()) - obstacles.keys():
            obstacles[robot] = team.travel.obstacle(team.robots[robot], place)
        scores = scores / (1 + travel / team.halving_time(column))
    retry = team.retry(process)
    order = np.lexsort((-team.record.executions[team.rows, column], -scores.round(12), ~retry))
    eligible = [robot for robot in order.tolist() if robot not in obstacles]
    ranked = candidates(team, process, scores, eligible, travel, pairing, context)
    for rank, wait in enumerate(team.waits[eligible].tolist()):
        if wait:
            ranked[rank] = ranked[rank]._replace(free_in=wait)
    if eligible and retry[eligible[0]]:
        ranked[0] = ranked[0]._replace(retry=True)
    return Ranking(ranked, {team.robots[robot]: why for robot, why in sorted(obstacles.items())})


def rank_processes(team: Team, robot: str) -> Ranking:
    """What a robot is best at, whether or not it is free just now."""
    number, roles, left_out = team.robots.add(robot), [], {}
    for process in team.processes:
        if reason := team.unfit_for(process).get(number):
            left_out[process] = reason
        else:
            roles += candidates(team, process, team.merits(process), [number])
    roles.sort(key=lambda role: (role.basis != "success", -role.score, -role.attempts))
    return Ranking(roles, left_out, "process")
