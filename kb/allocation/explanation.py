"""Why a robot is ranked where it is, or left out: rules, reports and similar robots."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..ledger import Citation
from ..tabulation import counted
from .ranking import Candidate, candidates, rank_robots
from .result import Allocation, Assignment
from .team import Pairing, Team

if TYPE_CHECKING:
    from .staffing import Staffing

Prove = Callable[..., Iterable[object]]
"""Gives the printable proofs of a goal with parameters."""

CITED, LEANED_ON, PASSED_OVER = 6, 3, 5
"""How many reports, similar robots and robots that were not chosen are shown."""


class Explanation(NamedTuple):
    """Where a robot stands in an answer of `who`."""

    robot: str
    rank: int | None
    """From 1; None if it is left out."""
    verdict: str
    why: list[str]

    def __str__(self) -> str:
        return "\n    ".join([f"{self.robot} {self.verdict}", *self.why])


def reasons(
    team: Team, prove: Prove, one: Candidate, place: str | None, pairing: Pairing | None
) -> list[str]:
    """What a candidate's score rests on."""
    record = team.record
    row, column = record.row(one.robot), record.column(one.process)
    lines = ["eligible/2: it is not busy or retired, and no cannot/2 rule forbids it"]
    if record.never_does[row, column]:
        lines += _proofs(prove, "can(R, P)", one.robot, one.process)
    if one.attempts:
        lines += _history(team, row, column)
    if not one.attempts or (one.chance is not None and not one.successes + one.failures):
        lines += _prediction(team, one, row, column)
    if pairing:
        lines.append(_partnership(team, one, pairing))
    if place:
        route = team.travel.path(one.robot, str(team.travel.position(one.robot)), place)
        stops = route if len(route) <= 8 else [*route[:4], "…", *route[-3:]]
        lines.append(f"gets there in {one.travel:.4g} s: {', '.join(stops)}")
    return lines


def standing(
    team: Team, prove: Prove, robot: str, process: str, place: str | None, pairing: Pairing | None
) -> Explanation:
    ranking = rank_robots(team, process, place, pairing)
    if obstacle := ranking.left_out.get(robot):
        return Explanation(robot, None, obstacle, _obstacles(team, prove, robot, process))
    rank, one = next(entry for entry in enumerate(ranking, 1) if entry[1].robot == robot)
    verdict = f"is number {rank} of {len(ranking)}, with a score of {one.score:.3f}"
    if rank > 1:
        verdict += f" against {ranking[0].score:.3f} for {ranking[0].robot}"
    return Explanation(robot, rank, verdict, reasons(team, prove, one, place, pairing))


def explained(staffing: Staffing, prove: Prove, allocation: Allocation) -> list[Assignment]:
    """Each assignment with the reasons for its robots, and against the others."""
    team = staffing.team
    duties: dict[str, list[str]] = {}
    for assignment in allocation.assignments:
        for robot in assignment.robots:
            duties.setdefault(robot, []).append(assignment.task)

    def why(assignment: Assignment) -> Iterator[str]:
        number, process = staffing.number[assignment.task], assignment.process
        scores, obstacles = staffing.scores[number], staffing.obstacles[number]
        chosen = [team.robots.add(robot) for robot in assignment.robots]
        for one in candidates(team, process, scores, chosen, staffing.travel[number]):
            yield f"{one.robot} scores {one.score:.3f}"
            yield from (f"  {line}" for line in reasons(team, prove, one, assignment.place, None))
        weakest = scores[chosen].min()
        ranked = np.argsort(-scores, kind="stable").tolist()
        better = [r for r in ranked if r not in (*chosen, *obstacles) and scores[r] > weakest]
        for other in better[:PASSED_OVER]:
            robot = team.robots[other]
            cause = (
                "the task is pinned"
                if not staffing.allowed[number, other]
                else f"it is on {', '.join(duties[robot])}"
                if robot in duties
                else "partners' record, durations or the previous allocation outweigh that"
            )
            yield f"not {robot}: it scores {scores[other]:.3f}, but {cause}"
        for other in [robot for robot in ranked if robot in obstacles][:PASSED_OVER]:
            yield f"not {team.robots[other]}: it {obstacles[other]}"

    return [one._replace(why=list(why(one))) for one in allocation.assignments]


def _obstacles(team: Team, prove: Prove, robot: str, process: str) -> list[str]:
    record = team.record
    lines = _proofs(prove, "ineligible(R, P, _)", robot, process)
    row, column = record.row(robot), record.column(process)
    if lines and record.never_does[row, column]:
        done = counted(int(record.executions[row].sum()), "execution")
        others = int(record.executions[:, column].sum())
        lines.append(f"none of its {done} is {process}; robots unlike it have {others:,}")
    return lines


def _proofs(prove: Prove, goal: str, robot: str, process: str) -> list[str]:
    return [line for proof in prove(goal, R=robot, P=process) for line in str(proof).splitlines()]


def _history(team: Team, row: int, column: int) -> list[str]:
    def cited(relation: str) -> list[Citation]:
        return team.world.ledger.citations(relation, (row, column))

    won, lost = cited("succ_process"), cited("fail_process")
    marked = {*won, *lost}
    rest = [citation for citation in cited("process") if citation not in marked]
    groups = ("succeeded", won), ("failed", lost), ("did it with no known outcome", rest)
    return [f"{what} {_cite(citations)}" for what, citations in groups if citations]


def _prediction(team: Team, one: Candidate, row: int, column: int) -> Iterator[str]:
    record, robots = team.record, team.world.names["robot"]
    if one.chance is not None:
        alike = record.kin(row, column)
        won, lost = record.wins[row].sum(), record.losses[row].sum()
        yield f"predicted, from its other work ({won:,} of {won + lost:,} succeeded) and the team's"
    else:
        similar = team.world.oracle.similar("robot", row) if row >= 0 else []
        alike = [pair for pair in similar if record.executions[pair[0], column]]
        yield "predicted: it was never reported doing this"
    for other, likeness in alike[:LEANED_ON]:
        history = "; ".join(_history(team, other, column))
        yield f"leans on {robots[other]} (similarity {likeness:.2f}), which {history}"


def _partnership(team: Team, one: Candidate, pairing: Pairing) -> str:
    row = team.record.row(one.robot)
    citations = [
        citation
        for relation, pattern in team.patterns(one.process, pairing)
        for citation in team.world.ledger.citations(
            relation, [row if constant is None else constant for constant in pattern]
        )
    ]
    partner = f"{pairing.timing} {pairing.robot} {pairing.process}"
    if citations:
        return f"worked {partner} {_cite(citations)}"
    counts = team.reported_together(one.process, pairing)
    partners = {team.rows[n]: team.robots[n] for n in np.flatnonzero(counts).tolist()}
    similar = team.world.oracle.similar("robot", row) if row >= 0 else []
    alike = [f"{partners[r]} (similarity {cosine:.2f})" for r, cosine in similar if r in partners]
    leaning = f"; predicted from {', '.join(alike[:LEANED_ON])}, which did" if alike else ""
    return f"never worked {partner}{leaning}"


def _cite(citations: Sequence[Citation]) -> str:
    """Such as `3 times (a.txt:4, 9; b.csv:2)`. Of many reports, the latest are shown."""
    places = "; ".join(
        f"{source}:{', '.join(str(citation.line) for citation in run)}"
        for source, run in groupby(citations[-CITED:], key=lambda citation: citation.source)
    )
    return f"{counted(len(citations), 'time')} ({'latest ' * (len(citations) > CITED)}{places})"
