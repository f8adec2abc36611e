"""The map's part of `KnowledgeBase`: its graph, missions, and routes that cover goals."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, ClassVar

from ...errors import CrewlogWarning, InputError, LimitError
from ...grammar.words import name_key
from ..aliases import Progress
from ..logic.mixin import MAX_NOTES, Logic
from ..logic.predicates import Predicate
from ..parts import Clause
from ..store import Part
from ..world import World
from .predicates import PREDICATES
from .visits import visited_places

if TYPE_CHECKING:
    import networkx as nx

    from .plan import Plan
    from .travel import Travel


class Exploration(Logic):
    _predicates: ClassVar[tuple[Predicate, ...]] = PREDICATES

    def explore(
        self,
        starts: Mapping[str, str] | None = None,
        goals: Iterable[str] | None = None,
        *,
        return_to_start: bool = False,
        seconds: float | None = None,
        ready: Mapping[str, float] | None = None,
        progress: Progress | None = None,
    ) -> Plan:
        """Routes that visit the goals, by default every unexplored place, and finish soonest.

        The team is the robots in `starts`, which may be new, and every other robot that is `at/2`
        a place and not busy. One that is retired or forbidden to explore is never in it. `ready`
        gives the seconds until a robot can set out. Up to 12 goals the plan is the best there is.
        Past that, `seconds` is how long to search; without it the search is short and always gives
        the same plan.
        """
        from .plan import MAX_GOALS, Explorer, plan
        from .travel import Travel

        if seconds is not None and not 0 < seconds < math.inf:
            raise InputError(f"the time to search must be above 0 seconds, not {seconds}")
        with self._reading() as world:
            travel = Travel(world, self._solve)
            places = _goals(world, travel, [goals] if isinstance(goals, str) else goals)
            if len(places) > MAX_GOALS:
                raise LimitError(
                    f"a plan may have at most {MAX_GOALS:,} goals, not {len(places):,}"
                )
            positions = self._team(world, travel, starts or {})
            waits = {
                self._resolve(world, "robot", robot): wait for robot, wait in (ready or {}).items()
            }
            for robot, wait in waits.items():
                if robot not in positions or not 0 <= wait < math.inf:
                    raise InputError(f"ready needs a robot of the team and seconds: {robot}={wait}")
            team = [
                Explorer(robot, start, waits.get(robot, 0), self._visits(world, robot, places))
                for robot, start in positions.items()
            ]
            return plan(
                travel, team, places, closed=return_to_start, seconds=seconds, progress=progress
            )

    def new_mission(self) -> int:
        """Start a mission in which no place is visited yet, and give its number.

        All that was reported stays as evidence, and told state such as `at/2` stays too.
        """
        with self._writing() as journal:
            number = journal.world.mission + 1
            journal.put(Part("mission", {"number": number}))
        return number

    def graph(self) -> nx.MultiDiGraph[str]:
        """A copy of the map for networkx.

        Edges have a `weight` and an `access`, and places `x`, `y` and `level` where known.
        """
        from .graph import Graph

        with self._reading() as world:
            return Graph.of(world).networkx()

    def _check(self, world: World, clauses: Collection[Clause] | None = None) -> list[str]:
        noted = world.clauses.values() if clauses is None else clauses
        return [*super()._check(world, clauses), *islice(_idle_blocks(world, noted), MAX_NOTES)]

    def _team(self, world: World, travel: Travel, starts: Mapping[str, str]) -> dict[str, str]:
        if len(set(map(name_key, starts))) < len(starts):
            raise InputError(f"one robot has two starts among {', '.join(starts)}")
        team = {
            self._resolve(world, "robot", robot): travel.place(start)
            for robot, start in starts.items()
        }
        barred = "(retired(R) ; cannot(R, exploring))"
        for robot in [robot for robot in team if self._solve(world, barred, R=robot)]:
            cause = f"{robot} is retired or cannot explore, so it is left out"
            warnings.warn(cause, CrewlogWarning, stacklevel=3)
            del team[robot]
        for answer in self._solve(world, rf"at(R, P), \+ busy(R), \+ {barred}"):
            robot, start = answer["R"], str(answer["P"])
            if robot not in team and start not in world.places:
                raise InputError(f"{robot} {travel.obstacle(robot, start)}")
            team.setdefault(robot, world.places.spelling(start) or start)
        if not team:
            raise InputError("no free robot has a position: tell at(ROBOT, PLACE), or give a start")
        return team

    def _visits(self, world: World, robot: str, goals: list[str]) -> dict[str, float]:
        goal = "member(P, Goals), once(visit_time(R, P, S))"
        visits = {a["P"]: a["S"] for a in self._solve(world, goal, R=robot, Goals=goals)}
        for place, seconds in visits.items():
            if not isinstance(seconds, int | float) or not seconds >= 0:
                raise InputError(f"visit_time({robot}, {place}, {seconds}) gives no seconds")
        return visits


def _goals(world: World, travel: Travel, given: Iterable[str] | None) -> list[str]:
    if not world.places:
        raise InputError("the KB has no map; learn one first")
    if given is not None:
        return list(dict.fromkeys(map(travel.place, given)))
    visited = visited_places(world)
    return [place for number, place in enumerate(world.places) if number not in visited]


def _idle_blocks(world: World, clauses: Iterable[Clause]) -> Iterator[str]:
    """A note on each `blocked/2` between places of the map that no edge joins."""
    for clause in clauses:
        if clause.name == "blocked" and len(clause.args) == 2:
            from .graph import Graph

            source, target = (world.places.find(str(end)) for end in clause.args)
            if None not in (source, target) and not len(Graph.of(world).joining(source, target)):
                yield "no edge runs from {} to {}, so nothing is blocked".format(*clause.args)
