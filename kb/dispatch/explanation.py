"""Why a robot is ranked where it is, or left out: rules, reports and similar robots."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from ...prolog.terms import term_text
from ...tabulation import counted
from ..storage.ledger import Citation
from .eligibility import context_term, words_in_rules
from .influences import Influences
from .ranking import Candidate, Question, rank_robots
from .team import Pairing, Team

Prove = Callable[..., Iterable[object]]
"""Gives the printable proofs of a goal with parameters."""

CITED, LEANED_ON = 6, 3
"""How many reports and similar robots are shown."""

_OUTCOMES = "succeeded", "failed", "did it with no known outcome"
_RETRY = "it was written off, and is put first this once so that a repair would be noticed"


class Explanation(NamedTuple):
    """Where a robot stands in an answer of `who`."""

    robot: str
    rank: int | None
    """From 1; None if it is left out."""
    verdict: str
    why: list[str]

    def __str__(self) -> str:
        return "\n    ".join([f"{self.robot} {self.verdict}", *self.why])


class Explainer:
    """Gives the reasons for one answer. What several candidates need is looked up once."""

    def __init__(self, team: Team, prove: Prove) -> None:
        self.team, self._prove = team, prove
        self._histories: dict[tuple[int, int], list[str]] = {}
        self._influences = cache(lambda work, given: Influences(team.world, work, dict(given)))

    def reasons(self, one: Candidate, asked: Question) -> list[str]:
        """What a candidate's score rests on."""
        record, (_, place, pairing, context) = self.team.record, asked
        row, column = record.row(one.robot), record.column(one.process)
        lines = ["eligible/2: it is not busy or retired, and no cannot/2 rule forbids it"]
        if record.never_does[row, column]:
            lines += self._proofs("can(R, P)", one.robot, one.process)
        if one.attempts:
            lines += self._history(row, column)
        if not one.attempts or (one.chance is not None and not one.successes + one.failures):
            lines += self._prediction(one, row, column)
        if one.chance is not None:
            lines += self._influences(one.process, tuple(context.items())).on(one.robot)
            if risk := 1 - self.team.able(one.process)[self.team.robots.add(one.robot)]:
                lines += [f"its score counts a {risk:.0%} risk that it cannot do such work at all"]
            if one.retry:
                lines.append(_RETRY)
        if pairing:
            lines.append(self._partnership(one, pairing))
        if place:
            travel = self.team.travel
            route = travel.path(one.robot, str(travel.position(one.robot)), place)
            stops = route if len(route) <= 8 else [*route[:4], "…", *route[-3:]]
            lines.append(f"gets there in {one.travel:.4g} s: {', '.join(stops)}")
        return lines

    def standing(self, robot: str, asked: Question) -> Explanation:
        ranking = rank_robots(self.team, asked)
        if obstacle := ranking.left_out.get(robot):
            return Explanation(robot, None, obstacle, self._obstacles(robot, asked))
        rank, one = next(entry for entry in enumerate(ranking, 1) if entry[1].robot == robot)
        verdict = f"is number {rank} of {len(ranking)}, with a score of {one.score:.3f}"
        if rank > 1:
            verdict += f" against {ranking[0].score:.3f} for {ranking[0].robot}"
        return Explanation(robot, rank, verdict, self.reasons(one, asked))

    def _obstacles(self, robot: str, asked: Question) -> list[str]:
        record, process = self.team.record, asked.process
        goal = "ineligible(R, P, _)"
        if asked.context and (words := words_in_rules(self.team.world)):
            goal = f"ineligible(R, P, {term_text(context_term(asked.context, words))}, _)"
        lines = self._proofs(goal, robot, process)
        row, column = record.row(robot), record.column(process)
        if lines and record.never_does[row, column]:
            done = counted(int(record.executions[row].sum()), "execution")
            others = int(record.executions[:, column].sum())
            lines.append(f"none of its {done} is {process}; other robots have {others:,}")
        return lines

    def _proofs(self, goal: str, robot: str, process: str) -> list[str]:
        return "\n".join(map(str, self._prove(goal, R=robot, P=process))).splitlines()

    def _history(self, row: int, column: int) -> list[str]:
        """A pair's executions by outcome, with the lines that report the latest."""
        if (row, column) not in self._histories:
            self.look_up([row], column)
        return self._histories[row, column]

    def look_up(self, robots: Sequence[int], column: int) -> None:
        """Find the lines that report some robots at a process. One search costs as much as many."""
        world, by_robot = self.team.world, self.team.record.rows_of(column)
        outcomes, groups = world.executions["outcome"], []
        for robot in robots:
            self._histories[robot, column] = []
            rows = by_robot.get(robot, np.zeros(0, np.intp))
            own = outcomes[rows]
            parts = rows[own == 1], rows[own == -1], rows[np.abs(own) != 1]
            groups += [
                (robot, what, of) for what, of in zip(_OUTCOMES, parts, strict=True) if len(of)
            ]
        cited = np.concatenate([np.zeros(0, np.intp), *(of[-CITED:] for *_, of in groups)])
        firsts = (reports[0] for reports in world.executions.reports_of(cited))
        places = (Citation(world.source_name(source), line) for source, line in firsts)
        for robot, what, of in groups:
            latest = list(islice(places, min(len(of), CITED)))
            self._histories[robot, column].append(f"{what} {_cite(latest, len(of))}")

    def _prediction(self, one: Candidate, row: int, column: int) -> Iterator[str]:
        record, robots = self.team.record, self.team.world.names["robot"]
        if one.chance is not None:
            alike = record.kin(record.robot_index(one.robot), column)
            won, lost = record.wins[row].sum(), record.losses[row].sum()
            own = f"{won:,} of {won + lost:,} succeeded"
            yield f"predicted, from its other work ({own}) and the team's"
        else:
            similar = self.team.world.oracle.similar("robot", row) if row >= 0 else []
            alike = [pair for pair in similar if record.executions[pair[0], column]]
            yield "predicted: it was never reported doing this"
        for other, likeness in alike[:LEANED_ON]:
            history = "; ".join(self._history(other, column))
            yield f"leans on {robots[other]} (similarity {likeness:.2f}), which {history}"

    def _partnership(self, one: Candidate, pairing: Pairing) -> str:
        row = self.team.record.row(one.robot)
        citations = [
            citation
            for relation, pattern in self.team.patterns(one.process, pairing)
            for citation in self.team.world.ledger.citations(
                relation, [row if constant is None else constant for constant in pattern]
            )
        ]
        partner = f"{pairing.timing} {pairing.robot} {pairing.process}"
        if citations:
            return f"worked {partner} {_cite(citations, len(citations))}"
        counts = self.team.reported_together(one.process, pairing)
        partners = {self.team.rows[n]: self.team.robots[n] for n in np.flatnonzero(counts).tolist()}
        similar = self.team.world.oracle.similar("robot", row) if row >= 0 else []
        alike = [
            f"{partners[r]} (similarity {cosine:.2f})" for r, cosine in similar if r in partners
        ]
        leaning = f"; predicted from {', '.join(alike[:LEANED_ON])}, which did" if alike else ""
        return f"never worked {partner}{leaning}"


def _cite(citations: Sequence[Citation], count: int) -> str:
    """Such as `3 times (a.txt:4, 9; b.csv:2)`. Of many reports, the latest are shown."""
    places = "; ".join(
        f"{source}:{', '.join(str(citation.line) for citation in run)}"
        for source, run in groupby(citations[-CITED:], key=lambda citation: citation.source)
    )
    return f"{counted(count, 'time')} ({'latest ' * (count > CITED)}{places})"
