"""Three ways to run the mission: two simple rules, and asking crewlog."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import town
from .mission import Board

if TYPE_CHECKING:
    from crewlog import KnowledgeBase

_OVERDUE = 200
"""Seconds that a robot at work is taken to need still, however late it is."""


class Nearest:
    """A free robot takes the nearest building that it can enter. A silent one is waited for."""

    def next_building(self, robot: str, board: Board) -> str | None:
        open_to_it = (place for place in board.unclaimed() if town.way_in(robot, place))
        here = board.places[robot]
        return min(open_to_it, key=lambda to: town.travel_seconds(robot, here, to), default=None)

    def maps_first(self, robot: str) -> bool:
        return False

    def helper(self, robot: str, others: Sequence[str], board: Board) -> str:
        there = board.places[robot]
        return min(others, key=lambda other: town.travel_seconds(other, board.places[other], there))

    def reallocates(self, robot: str, board: Board) -> bool:
        return False


class Reallocating(Nearest):
    """The same, but the building of a silent robot is always given to another."""

    def reallocates(self, robot: str, board: Board) -> bool:
        return True


class AsksCrewlog:
    """Each decision is a question to a KB that has learned the map, rules and earlier reports.

    A team serves for one mission, whose reports it tells to the KB as they come in.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb
        self._heard = 0
        self._expected: dict[str, float] = {}
        kb.new_mission()

    def next_building(self, robot: str, board: Board) -> str | None:
        self._hear(board)
        # A robot that is at work joins the plan from its building, once it should be done there.
        starts = {other: at for other, at in board.places.items() if other not in board.silent}
        ready = {other: max(self._expected[other] - board.now, _OVERDUE) for other in board.claims}
        plan = self.kb.explore(starts | board.claims, board.unclaimed(), ready=ready)
        if not plan.goals[robot]:
            return None
        building = plan.goals[robot][0]
        [estimate] = self.kb.query(
            "route(R, From, To, _, Travel), visit_time(R, To, Visit)",
            R=robot,
            From=board.places[robot],
            To=building,
        )
        self._expected[robot] = board.now + estimate["Travel"] + estimate["Visit"]
        return building

    def maps_first(self, robot: str) -> bool:
        return bool(self.kb.query("needs_map(R)", R=robot))

    def helper(self, robot: str, others: Sequence[str], board: Board) -> str | None:
        """Only the robot whose maps have served it most is worth taking from its work."""
        self._hear(board)
        ranked = self.kb.fiber("before", None, "mapping", robot, town.ROBOTS[robot].entering)
        return next((other for other, _ in ranked[:1] if other in others), None)

    def reallocates(self, robot: str, board: Board) -> bool:
        self._hear(board)
        return self.kb.silent(robot, doing="moving").continuing < 0.5

    def _hear(self, board: Board) -> None:
        for report in board.reports[self._heard :]:
            self.kb.tell(report)
        self._heard = len(board.reports)
