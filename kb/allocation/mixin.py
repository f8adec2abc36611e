"""The methods of `KnowledgeBase` that say who should do what."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar

from ...errors import InputError, QueryError
from ..logic.mixin import Logic
from ..logic.predicates import Predicate
from ..names import Names
from ..store import Part
from ..world import World
from .predicates import NO_OUTCOMES, never_does, record_entry
from .ranking import Ranking, rank_processes, rank_robots
from .record import Record, fitted_outcomes
from .team import Pairing, Team

if TYPE_CHECKING:
    from .explanation import Explanation
    from .pddl import Pddl
    from .result import Allocation, Previous
    from .silence import Silence
    from .staffing import Staffing
    from .tasks import Tasks

SEARCH_SECONDS = 10.0
MAX_EXPLAINED = 100
"""How many of a ranking's robots get their reasons. `why_not` gives those of any."""

Partner = str | tuple[str, str]
"""`"ugv1:exploring"` or `("ugv1", "exploring")`. A robot alone does the process asked about."""


class Allocating(Logic):
    _predicates: ClassVar[tuple[Predicate, ...]] = (never_does, record_entry)

    def success(self, robot: str, process: str) -> float:
        """The probability that an attempt succeeds, whether or not the robot has tried it.

        `who` gives it with its interval and evidence. With no outcomes in the KB this is an error.
        """
        with self._reading() as world:
            record = Record.of(world)
            row, column = record.row(robot), record.column(process)
            if min(row, column) < 0:
                team = Team(world, self._solve)
                row, column = record.row(team.robot(robot)), record.column(team.process(process))
            if not record.has_outcomes:
                raise QueryError(f"{NO_OUTCOMES}; who ranks by experience instead")
            return float(record.chances.mean[row, column])

    def who(
        self,
        process: str,
        *,
        with_: Partner | None = None,
        before: Partner | None = None,
        after: Partner | None = None,
        at: str | None = None,
        patience: float | None = None,
        why: bool = False,
    ) -> Ranking:
        """The eligible robots, best first: by chance of success, or with no outcomes by experience.

        `with_`, `before` or `after` asks for the partner of another robot. `at` leaves out robots
        that cannot get to a place, and halves the score of one that is `patience` seconds away.
        """
        with self._reading() as world:
            team = Team(world, self._solve, patience)
            process, place, pairing = _question(team, process, with_, before, after, at)
            ranking = rank_robots(team, process, place, pairing)
            if why:
                from .explanation import Explainer

                reasons = Explainer(team, self.why).reasons
                ranking[:MAX_EXPLAINED] = (
                    one._replace(why=reasons(one, place, pairing))
                    for one in ranking[:MAX_EXPLAINED]
                )
            return ranking

    def why_not(
        self,
        robot: str,
        process: str,
        *,
        with_: Partner | None = None,
        before: Partner | None = None,
        after: Partner | None = None,
        at: str | None = None,
        patience: float | None = None,
    ) -> Explanation:
        """Why `who`, asked the same, leaves a robot out or puts it where it does."""
        from .explanation import Explainer

        with self._reading() as world:
            team = Team(world, self._solve, patience)
            question = _question(team, process, with_, before, after, at)
            return Explainer(team, self.why).standing(team.robot(robot), *question)

    def roles(self, robot: str) -> Ranking:
        """The processes that a robot is best at, whether or not it is free just now."""
        with self._reading() as world:
            team = Team(world, self._solve)
            return rank_processes(team, team.robot(robot))

    def allocate(
        self,
        tasks: Tasks,
        *,
        previous: Previous | None = None,
        max_tasks: int = 1,
        patience: float | None = None,
        seconds: float = SEARCH_SECONDS,
        why: bool = False,
    ) -> Allocation:
        """The best joint assignment of tasks: a CSV file, a data frame, dicts or `Task`s.

        A robot gets at most `max_tasks`, in order. As much of `previous` stays as can, but a task
        whose robot has failed at its process since is open again. The search stops after `seconds`.
        """
        from .explanation import Explainer
        from .result import read_previous

        if not isinstance(max_tasks, int) or max_tasks < 1:
            raise InputError(f"max_tasks is a whole number from 1 up, not {max_tasks!r}")
        if not seconds > 0:
            raise InputError(f"seconds must be above 0, not {seconds}")
        held = {} if previous is None else read_previous(previous)
        with self._reading() as world:
            staffing = _staffing(Team(world, self._solve, patience), tasks)
            allocation = staffing.allocate(held, max_tasks, seconds)
            if why:
                assignments = Explainer(staffing.team, self.why).assignments(staffing, allocation)
                return dataclasses.replace(allocation, assignments=assignments)
            return allocation

    def silent(self, robot: str, doing: str, *, stimuli: Iterable[str] | str = ()) -> Silence:
        """What a robot that fell silent while doing a process is probably doing now.

        `stimuli` are those that could explain the silence; by default any could.
        """
        from .silence import judge_silence

        stimuli = [stimuli] if isinstance(stimuli, str) else stimuli
        with self._reading() as world:
            return judge_silence(Team(world, self._solve), robot, doing, stimuli)

    def pddl(self, tasks: Tasks | None = None, *, reuse: bool = False) -> Pddl:
        """The tasks as a planning problem, with eligibility as preconditions and learned costs.

        A robot does one task unless `reuse` is set. With no tasks, each process is to be done once,
        and robots are reused.
        """
        from .pddl import as_pddl

        with self._reading() as world:
            team = Team(world, self._solve)
            if tasks is None:
                tasks, reuse = [{"task": name, "process": name} for name in team.processes], True
            staffing = _staffing(team, tasks)
            left_out = staffing.hopeless
            if not reuse:
                left_out = dict(staffing.allocate({}, 1, SEARCH_SECONDS).unassigned)
            return as_pddl(staffing, left_out, reuse)

    def _fitted(self, world: World) -> Iterator[Part]:
        yield from super()._fitted(world)
        yield from fitted_outcomes(world)


def _staffing(team: Team, tasks: Tasks) -> Staffing:
    from .staffing import Staffing
    from .tasks import read_tasks

    return Staffing(team, read_tasks(tasks, team.robots, lambda name: team.travel.place(name)))


def _question(
    team: Team,
    process: str,
    with_: Partner | None,
    before: Partner | None,
    after: Partner | None,
    at: str | None,
) -> tuple[str, str | None, Pairing | None]:
    """The process, place and pairing that were asked about, in the KB's spelling."""
    process, place = team.process(process), None if at is None else team.travel.place(at)
    asked = {"with": with_, "before": before, "after": after}
    partners = [(timing, partner) for timing, partner in asked.items() if partner is not None]
    if not partners:
        return process, place, None
    if len(partners) > 1:
        raise InputError("ask for one partner at a time: with, before or after")
    [(timing, partner)] = partners
    robot, work = _parted(partner, team.robots, process) if isinstance(partner, str) else partner
    return process, place, Pairing(timing, team.robot(robot), team.process(work))


def _parted(partner: str, robots: Names, process: str) -> tuple[str, str]:
    """`ROBOT:PROCESS` or `ROBOT`, where either name may hold a colon of its own."""
    colons = [at for at, mark in enumerate(partner) if mark == ":"]
    if not colons or partner in robots:
        return partner, process
    at = max(colons, key=lambda at: partner[:at].strip() in robots)
    return partner[:at].strip(), partner[at + 1 :].strip()
