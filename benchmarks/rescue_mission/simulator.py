"""The rescue mission, played out event by event, and three teams that can run it.

    python benchmarks/rescue_mission/simulator.py > examples/rescue/reports.txt

Each throw of the dice is seeded by what it is about, so two teams that send the same robot up the
same stairs have the same luck.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from functools import cache
from random import Random
from typing import NamedTuple, Protocol

import networkx as nx

from crewlog import KnowledgeBase
from crewlog.examples.rescue import town
from crewlog.examples.rescue.town import ROBOTS

BASE = "base0"
BUILDINGS = tuple(f"building{letter}" for letter in "ABCDEFGHI")

SERVICE_SECONDS = 240
"""At the base, before a robot that turned back is heard from again."""

SILENCE_CHANCE = 0.25
"""That contact with a robot is lost on its way to a building."""
STIMULI = {"wifi connection lost": 0.7, "battery low": 0.15, "motor failure": 0.15}
"""What caused it."""
STOIC_CHANCE = 0.1
"""That a robot carries on in spite of a low battery or a failing motor."""


Life = Generator[float, None, None]
"""What a robot does, as the seconds from each of its events to the next."""

_ATTEMPTS = {
    "stairs": "climbing the stairs",
    "window": "flying through the window",
    "roof_hole": "flying through the roof",
}


@cache
def _town() -> nx.Graph[str]:
    return nx.read_graphml(town.MAP)


def square_of(place: str) -> str:
    """The open ground outside a building. Any other place is its own."""
    return next(iter(_town()[place])) if place in BUILDINGS else place


def way_in(robot: str, building: str) -> str | None:
    """The stairs, window or roof hole by which a robot gets in, if it can."""
    ways = _town()[building][square_of(building)]["access"].split(" | ")
    return next((way for way in ways if way in ROBOTS[robot].ways_in), None)


@cache
def travel_seconds(robot: str, origin: str, place: str) -> float:
    metres: float = nx.dijkstra_path_length(_town(), origin, place)
    return metres / ROBOTS[robot].speed


class Board:
    """What the team knows of the mission. It is all that a team may decide by."""

    def __init__(self, crew: Sequence[str]) -> None:
        self.now = 0.0
        self.places = dict.fromkeys(crew, BASE)
        """Where each robot was last known to be."""
        self.claims: dict[str, str] = {}
        """The building that each robot is counted on to explore."""
        self.silent: set[str] = set()
        self.unexplored = list(BUILDINGS)
        self.reports: list[str] = []

    def unclaimed(self) -> list[str]:
        return [place for place in self.unexplored if place not in self.claims.values()]

    def news(self) -> object:
        """A value that changes whenever a waiting robot has reason to think again."""
        return len(self.reports), set(self.silent), dict(self.claims)


class Strategy(Protocol):
    """The decisions of a mission."""

    def next_building(self, robot: str, board: Board) -> str | None:
        """Where a free robot goes. With None it waits for news."""

    def maps_first(self, robot: str) -> bool:
        """Whether a robot asks for a map as it sets out, and not only once it has failed."""

    def helper(self, robot: str, others: Sequence[str], board: Board) -> str | None:
        """Whom a robot asks for a map of the way in, if anyone."""

    def reallocates(self, robot: str, board: Board) -> bool:
        """Whether the building of a robot that fell silent is given to another."""


class MissionResult(NamedTuple):
    seconds: float
    """Until the last building had been explored."""
    failed_attempts: int
    reports: list[str]


class _Request(NamedTuple):
    helper: str
    answered: float
    """When the map arrives."""


def run_mission(
    team: Strategy, seed: int, crew: Sequence[str] = ("ugv1", "ugv2", "uav1")
) -> MissionResult:
    """Play one mission. The same seed gives every team the same luck."""
    return _Mission(team, seed, crew).run()


class _Mission:
    def __init__(self, team: Strategy, seed: int, crew: Sequence[str]) -> None:
        self.team, self.seed, self.board = team, seed, Board(crew)
        self.due = dict.fromkeys(crew, 0.0)
        self.unsent: dict[str, list[str]] = {robot: [] for robot in crew}
        self.throws: Counter[tuple[str, ...]] = Counter()
        self.failed_attempts = 0

    def run(self) -> MissionResult:
        board, due = self.board, self.due
        lives = {robot: self.life(robot) for robot in due}
        self.clear_the_road()
        while board.unexplored:
            robot = min(due, key=due.__getitem__)
            board.now, known = due[robot], board.news()
            if board.now == math.inf:
                raise RuntimeError(f"the team leaves {board.unexplored} to nobody")
            due[robot] = board.now + next(lives[robot])
            if board.news() != known:
                due |= {other: board.now for other in due if due[other] == math.inf}
        return MissionResult(board.now, self.failed_attempts, board.reports)

    def dice(self, *about: str) -> Random:
        """Random numbers for the next chance event of this kind, whatever came between."""
        self.throws[about] += 1
        return Random(f"{self.seed} {about} {self.throws[about]}")

    def report(self, robot: str, deed: str) -> None:
        """A silent robot's reports wait until it is heard again."""
        self.unsent[robot].append(f"Robot {robot} {deed}")
        if robot not in self.board.silent:
            self.board.reports += self.unsent[robot]
            self.unsent[robot].clear()

    def clear_the_road(self) -> None:
        """Rubble at the base takes two ground robots to lift."""
        first, second = (robot for robot in self.due if ROBOTS[robot].entering == "climbing")
        for piece in range(self.dice("rubble").randint(1, 2)):
            grasp = f"completed grasping object o{piece + 1}"
            self.report(first, f"{grasp} equals robot {second} {grasp}")

    def life(self, robot: str) -> Life:
        """A robot's whole mission. It yields the seconds that each step takes."""
        while True:
            if building := self.team.next_building(robot, self.board):
                self.board.claims[robot] = building
                yield from self.sortie(robot, building)
                self.board.claims.pop(robot, None)
            else:
                yield math.inf

    def sortie(self, robot: str, building: str) -> Life:
        """Travel to a building, get in and explore it, unless the robot turns back."""
        board, square = self.board, square_of(building)
        seconds = travel_seconds(robot, board.places[robot], building)
        request = self.ask_for_map(robot, building) if self.team.maps_first(robot) else None
        yield seconds / 2
        if self.turns_back(robot):
            yield travel_seconds(robot, square, BASE) + SERVICE_SECONDS
            self.arrive(robot, BASE, f"completed returning to {_called(BASE)}")
            return
        yield seconds / 2
        if robot not in board.silent:
            board.places[robot] = square
        self.report(robot, f"completed moving to {_called(square)}")
        if (yield from self.get_in(robot, building, request)):
            yield town.EXPLORING_SECONDS
            self.arrive(robot, building, f"completed exploring {_called(building)}")
            board.unexplored = [place for place in board.unexplored if place != building]
        else:
            self.arrive(robot, square, f"completed waiting at {_called(square)}")

    def arrive(self, robot: str, place: str, deed: str) -> None:
        self.board.places[robot] = place
        self.board.silent.discard(robot)
        self.report(robot, deed)

    def turns_back(self, robot: str) -> bool:
        """Perhaps lose contact, and then either carry on unheard or make for the base."""
        dice = self.dice(robot, "contact")
        if dice.random() >= SILENCE_CHANCE:
            return False
        self.board.silent.add(robot)
        if self.team.reallocates(robot, self.board):
            del self.board.claims[robot]
        [stimulus] = dice.choices(list(STIMULI), list(STIMULI.values()))
        if dice.random() < (ROBOTS[robot].carries_on if "wifi" in stimulus else STOIC_CHANCE):
            self.report(robot, f"inhibited {stimulus} while moving")
            return False
        self.report(robot, f"switched from moving to returning due to {stimulus}")
        return True

    def get_in(
        self, robot: str, building: str, request: _Request | None
    ) -> Generator[float, None, bool]:
        """Try until inside. False if another robot has explored the building meanwhile."""
        attempt = f"{_ATTEMPTS[str(way_in(robot, building))]} of {_called(building)}"
        fails, helper = ROBOTS[robot].fails, None
        while building in self.board.unexplored:
            if request and not helper:
                yield max(request.answered - self.board.now, 0)
                helper = request.helper
                self.report(helper, f"sent {_map_of(building)} to robot {robot}")
                fails *= ROBOTS[helper].map_worth
            yield town.ATTEMPT_SECONDS
            if self.dice(robot, building).random() >= fails:
                if helper:
                    mapping = f"completed mapping {_called(building)}"
                    self.report(helper, f"{mapping} before robot {robot} completed {attempt}")
                else:
                    self.report(robot, f"completed {attempt}")
                return True
            self.failed_attempts += 1
            self.report(robot, f"failed {attempt}")
            yield town.RECOVERY_SECONDS
            request = request or self.ask_for_map(robot, building)
        return False

    def ask_for_map(self, robot: str, building: str) -> _Request | None:
        """A helper within earshot breaks off its work, comes, maps the way in, and goes back."""
        board = self.board
        heard = [other for other in self.due if other not in {robot, *board.silent}]
        if not heard or robot in board.silent:
            return None
        if not (helper := self.team.helper(robot, heard, board)):
            return None
        self.report(robot, f"requested {_map_of(building)} from robot {helper}")
        way = travel_seconds(helper, board.places[helper], square_of(building))
        resumes = board.now if self.due[helper] == math.inf else self.due[helper]
        self.due[helper] = resumes + 2 * way + town.MAPPING_SECONDS
        return _Request(helper, board.now + way + town.MAPPING_SECONDS)


def _map_of(building: str) -> str:
    return f"map m{BUILDINGS.index(building) + 1} of {_called(building)}"


def _called(place: str) -> str:
    """How reports name a place: "building B", "square 1"."""
    return f"building {place[-1]}" if place in BUILDINGS else f"{place[:-1]} {place[-1]}"


_OVERDUE = 200
"""Seconds that a robot at work is taken to need still, however late it is."""


class Nearest:
    """A free robot takes the nearest building that it can enter. A silent one is waited for."""

    def next_building(self, robot: str, board: Board) -> str | None:
        open_to_it = (place for place in board.unclaimed() if way_in(robot, place))
        here = board.places[robot]
        return min(open_to_it, key=lambda to: travel_seconds(robot, here, to), default=None)

    def maps_first(self, robot: str) -> bool:
        return False

    def helper(self, robot: str, others: Sequence[str], board: Board) -> str:
        there = board.places[robot]
        return min(others, key=lambda other: travel_seconds(other, board.places[other], there))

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


PAIRS = {
    ("ugv1", "ugv3"): 12,
    ("ugv1", "ugv2"): 7,
    ("ugv2", "ugv4"): 7,
    ("ugv3", "ugv4"): 6,
    ("ugv2", "ugv3"): 4,
}
"""How many missions each pair of ground robots went on with uav1. ugv1 never went with ugv4."""


def reports() -> Iterator[str]:
    crews = [(*pair, "uav1") for pair, missions in PAIRS.items() for _ in range(missions)]
    yield "# Simulated rescue missions, written by benchmarks/rescue_mission/simulator.py."
    for number, crew in enumerate(crews, 1):
        yield f"# Mission {number}: {', '.join(crew)}"
        yield from run_mission(Nearest(), seed=-number, crew=crew).reports


if __name__ == "__main__":
    print(*reports(), sep="\n")
