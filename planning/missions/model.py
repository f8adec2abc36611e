"""A mission as a decision process: its actions, the states that they lead to, and how likely."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from operator import or_
from statistics import NormalDist
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .formulas import Formula, Formulas

Floats = NDArray[np.float64]
Trip = Callable[[str, str | None, str], float]
"""A robot's seconds from one place, or from where it begins, to another. Infinite with no way."""

NEGLIGIBLE = 1e-12
LONGEST = 200
"""No attempt takes more times its median, or a wide spread's mean would lie all in its far tail."""
ALIKE_CHANCE, ALIKE_TIME = 0.02, 0.05
"""Two helpers are alike if their chances differ by less, and their times by less of a share."""


class LogNormal(NamedTuple):
    """A duration, as its median seconds and the standard deviation of its logarithm."""

    median: float
    spread: float = 0.0

    @property
    def mean(self) -> float:
        spread, below = max(self.spread, 1e-9), NormalDist().cdf
        cut = math.log(LONGEST) / spread
        return self.median * (math.exp(spread**2 / 2) * below(cut - spread) + LONGEST * below(-cut))


class Action(NamedTuple):
    """An attempt by a robot or, with no robot, a check of whether an uncertain fact holds."""

    robot: str | None
    process: str
    context: Mapping[str, Any]
    job: int
    """Actions are independent of one another given the hidden class of each job."""
    chances: Sequence[float]
    """Of success, in each class of its job."""
    tries: int = 1
    success: LogNormal = LogNormal(0)
    failure: LogNormal = LogNormal(0)
    """How long it takes at its place, with either outcome."""
    place: str | None = None
    dropoff: str | None = None
    """Where the robot drives on to if it succeeds."""


class Situation(NamedTuple):
    """How far a mission has come. It holds only what can still matter, so that histories merge."""

    goal: Formula
    outcomes: tuple[int, ...] = ()
    """In sorted order, twice the number of each action that was taken, plus 1 if it succeeded."""
    places: tuple[tuple[str, str], ...] = ()
    """The robots that have moved, and where they are."""
    waits: tuple[tuple[str, float], ...] = ()
    """The robots that are still at other work, and for how many seconds."""

    @property
    def work_left(self) -> tuple[Formula, tuple[int, ...]]:
        """What is left to do and the tries that it has had, without positions and beliefs."""
        mask = self.goal.mask
        return self.goal, tuple([one for one in self.outcomes if 1 << (one >> 1) & mask])


class Moves(NamedTuple):
    """The actions that are open in a situation, most promising first."""

    actions: NDArray[np.intp]
    chances: Floats
    approach: Floats
    """The seconds until the robot is free and at the place."""
    until_success: Floats
    """The same, and then the seconds that it would take if tries were unlimited."""
    rest: Floats
    """A rough figure for the seconds that the mission needs after a success."""
    tries: NDArray[np.intp]
    """How many are left."""
    beliefs: Floats
    """The probability of each class of its job."""


class JobBelief(NamedTuple):
    """A job, or None, and the probability of each of its classes."""

    job: int | None
    classes: Floats


class MissionModel:
    """The transitions and their probabilities, for any goal that is made of its `formulas`.

    Args:
        actions: All that may be done.
        jobs: The probability of each class of each job, before any action.
        trip: The map, if an action has a place.
    """

    def __init__(
        self,
        actions: Sequence[Action],
        jobs: Sequence[Sequence[float]],
        trip: Trip = lambda robot, origin, place: 0.0,
    ) -> None:
        self.actions, self._trip = actions, cache(trip)
        self.related = cache(self._related)
        self.preference: Mapping[int, float] = MappingProxyType({})
        """Of actions that differ only in their robots and are alike, the highest goes first."""
        classes = max(map(len, jobs), default=1)
        self._job = np.array([action.job for action in actions], np.intp)
        self._tries = np.array([action.tries for action in actions], np.intp)
        self._prior = _padded(jobs, classes)[self._job]
        self._chances = _padded([action.chances for action in actions], classes)
        either = np.stack([1 - self._chances, self._chances], 1).reshape(-1, classes)
        self._log_likelihood = np.log(np.maximum(either, NEGLIGIBLE**3))
        means = [(one.failure.mean, one.success.mean + self.drive(one)) for one in actions]
        self.mean_seconds = np.reshape(means, (-1, 2))
        """By action, of a failure and of a success, without the approach."""
        chances = np.maximum((self._prior * self._chances).sum(1), NEGLIGIBLE)
        self.formulas = Formulas(_until_success(self.mean_seconds, chances).tolist())

        of_job: dict[int, int] = defaultdict(int)
        self._travels: dict[str | None, int] = defaultdict(int)
        for n, action in enumerate(actions):
            of_job[action.job] |= 1 << n
            self._travels[action.robot] |= bool(action.place) << n
        self._bears_on = [
            of_job[action.job] if len(action.chances) > 1 else 1 << n
            for n, action in enumerate(actions)
        ]
        self._shares_a_job = sum(1 << n for n, mask in enumerate(self._bears_on) if mask != 1 << n)

    def after(self, now: Situation, number: int, succeeded: bool, seconds: float) -> Situation:
        """The situation once an action has ended, having taken so long with its approach."""
        action, (goal, outcomes, _, _) = self.actions[number], self.observed(now, number, succeeded)
        places = dict(now.places)
        if action.robot and action.place:
            places[action.robot] = action.dropoff if succeeded and action.dropoff else action.place
        return Situation(
            goal,
            outcomes,
            tuple(sorted([at for at in places.items() if self._travels[at[0]] & goal.mask])),
            tuple([(r, s - seconds) for r, s in now.waits if s > seconds and r != action.robot]),
        )

    def observed(self, now: Situation, number: int, succeeded: bool) -> Situation:
        """The situation once an outcome is known, with no robot moved and no time passed."""
        goal, outcomes = now.goal, sorted((*now.outcomes, 2 * number + succeeded))
        if succeeded or outcomes.count(2 * number) >= self.actions[number].tries:
            goal = self.formulas.settle(goal, number, succeeded)
        relevant = tuple([one for one in outcomes if self._bears_on[one >> 1] & goal.mask])
        return Situation(goal, relevant, now.places, now.waits)

    def independent_steps(self, now: Situation) -> list[Situation]:
        """The goal's steps in groups that share no job, each with the outcomes that bear on it."""
        groups: dict[int, list[Formula]] = {}
        for step in now.goal.parts if now.goal.kind == "all" else [now.goal]:
            mask = self.related(step)
            joined = [other for other in groups if other & mask]
            steps = [earlier for other in joined for earlier in groups.pop(other)]
            groups[reduce(or_, joined, mask)] = [*steps, step]
        return [
            Situation(
                self.formulas.all_of(steps),
                tuple([o for o in now.outcomes if mask >> (o >> 1) & 1]),
            )
            for mask, steps in groups.items()
        ]

    def _related(self, formula: Formula) -> int:
        """The mask of the actions whose outcomes bear on a formula."""
        return reduce(or_, map(self._bears_on.__getitem__, formula.numbers), 0)

    def beliefs(self, now: Situation, actions: NDArray[np.intp]) -> Floats:
        """For each action, the probability of each class of its job."""
        if not now.outcomes:
            return self._prior[actions]
        outcomes = np.array(now.outcomes)
        same_job = self._job[actions, None] == self._job[outcomes >> 1]
        return _updated(self._prior[actions], same_job @ self._log_likelihood[outcomes])

    def first_job(self, now: Situation) -> JobBelief:
        """The goal's earliest job whose hidden class bears on several actions."""
        if not (mask := now.goal.mask & self._shares_a_job):
            return JobBelief(None, np.ones(1))
        action = self.actions[number := (mask & -mask).bit_length() - 1]
        [classes] = self.beliefs(now, np.array([number]))
        return JobBelief(action.job, classes[: len(action.chances)])

    def knowing(self, moves: Moves, job: int | None, job_class: int) -> Moves:
        """The same moves, as if a job's class were known."""
        is_of_job = (self._job[moves.actions] == job)[:, None]
        is_class = np.arange(moves.beliefs.shape[1]) == job_class
        return moves._replace(beliefs=np.where(is_of_job, is_class, moves.beliefs))

    def moves(self, now: Situation) -> Moves:
        """The open actions that can succeed, by the time that the mission should take with each."""
        first = now.goal.first
        actions = np.fromiter(first, np.intp, len(first))
        rest = np.fromiter(first.values(), float, len(first))
        beliefs, approach = self.beliefs(now, actions), self._approach(now)
        chances = np.einsum("ij,ij->i", beliefs, self._chances[actions])
        own = approach + _until_success(self.mean_seconds[actions], np.maximum(chances, NEGLIGIBLE))
        is_open = (chances > NEGLIGIBLE) & (own < math.inf)
        if self.preference:
            is_open[is_open] = ~self._passed_over(
                *(x[is_open] for x in (actions, chances, own, rest))
            )
        order = np.flatnonzero(is_open)
        order = order[np.argsort((own + rest)[order], kind="stable")]
        tries = self._tries[actions]
        if now.outcomes:
            tries = tries - (2 * actions[:, None] == now.outcomes).sum(1)
        moves = Moves(actions, chances, approach, own, rest, tries, beliefs)
        return Moves._make([column[order] for column in moves])

    def run_through(self, moves: Moves) -> tuple[Floats, Floats, float]:
        """How it goes if each move is tried in turn, as often as it may be, until one succeeds.

        A move that leaves more to do than the first, as when another robot starts over, succeeds
        only with the steps that it is behind by. Those are taken to be like itself.

        Returns:
            For each try, the probability that it is the first success, and the seconds until then
            with any more that it leaves to do than the first move would. And the seconds of all.
        """
        move = np.repeat(np.arange(len(moves.actions)), moves.tries)
        actions = moves.actions[move]
        by_job = np.argsort(self._job[actions], kind="stable")
        jobs, failure = self._job[actions[by_job]], self._log_likelihood[2 * actions[by_job]]
        earlier = failure.cumsum(0) - failure
        earlier[by_job] = earlier - earlier[np.searchsorted(jobs, jobs)]
        beliefs = _updated(moves.beliefs[move], earlier)
        chances = np.einsum("ij,ij->i", beliefs, self._chances[actions])
        more = np.maximum(moves.rest - moves.rest[0], 0)[move]
        steps = (more / np.maximum(moves.until_success - moves.approach, 1e-9)[move]).round()
        chances *= (1 - (1 - chances) ** self._tries[actions]) ** steps
        chances[1:] *= np.cumprod(1 - chances[:-1])
        failed, succeeded = self.mean_seconds[actions].T
        spent = failed.cumsum() + moves.approach.cumsum()[move]
        return chances, spent - failed + succeeded + more, spent.item(-1)

    def drive(self, action: Action) -> float:
        """The seconds from its place to its drop-off."""
        if action.robot and action.place and action.dropoff:
            return self._trip(action.robot, action.place, action.dropoff)
        return 0.0

    def _approach(self, now: Situation) -> Floats:
        places, waits = dict(now.places), dict(now.waits)
        seconds = np.zeros(len(now.goal.first))
        if waits or any(self._travels.values()):
            actions = map(self.actions.__getitem__, now.goal.first)
            seconds[:] = [
                waits.get(a.robot, 0)
                + (self._trip(a.robot, places.get(a.robot), a.place) if a.place else 0)
                if a.robot
                else 0
                for a in actions
            ]
        return seconds

    def _passed_over(
        self, actions: NDArray[np.intp], chances: Floats, own: Floats, rest: Floats
    ) -> NDArray[np.bool_]:
        """Which actions wait for a robot that is alike, and is preferred for the same work."""
        preference = np.array([self.preference.get(n, math.nan) for n in actions.tolist()])
        total, passed = own + rest, np.zeros(len(actions), bool)
        is_rival = (
            (preference[:, None] < preference)
            & (np.abs(chances[:, None] - chances) <= ALIKE_CHANCE)
            & (np.abs(own[:, None] - own) <= ALIKE_TIME * own)
            & (total - total[:, None] <= ALIKE_TIME * own)
        )
        for one, rival in zip(*np.nonzero(is_rival), strict=True):
            a, b = self.actions[actions[one]], self.actions[actions[rival]]
            passed[one] |= (a.process, a.context) == (b.process, b.context)
        return passed


def _until_success(mean_seconds: Floats, chances: Floats) -> Floats:
    return np.asarray(mean_seconds[:, 1] + mean_seconds[:, 0] * (1 / chances - 1))


def _updated(prior: Floats, log_likelihood: Floats) -> Floats:
    """Bayes' rule, for each row."""
    weights = prior * np.exp(np.maximum(log_likelihood - log_likelihood.max(1)[:, None], -600))
    return np.asarray(weights / weights.sum(1)[:, None])


def _padded(rows: Sequence[Sequence[float]], width: int) -> Floats:
    return np.array([[*row, *[0.0] * (width - len(row))] for row in rows]).reshape(-1, width)
