"""The best action for each situation and each time left: dynamic programming on a state graph.

The graph is grown from the start, likeliest situations first. If it is grown whole, the result is
optimal. Otherwise a situation at its edge is valued by a proxy inside it that has the same work
left, or else by trying its open actions in turn. Values are kept for each class of the job at
hand, so that a proxy's does not make a situation forget what its failures have shown.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from .formulas import TRUE
from .model import NEGLIGIBLE, Floats, JobBelief, MissionModel, Moves, Situation
from .ticks import Delay, Ticks

EFFORT = 5000
"""How many moves and situations are looked at, where a situation counts for more if it is wide."""
_WIDE = 12
LOOKAHEAD = 4
"""How many moves are compared in a situation that the search did not look into."""
_NEAR = 0.1
"""The most that a proxy's probability of a class may differ by."""
_NEXT_MOVE = 0.3
"""How much less each move deserves a look than the one before."""


class Branch(NamedTuple):
    """An action in one situation. Pairs are of its failure and its success."""

    action: int
    chance: float
    approach: float
    delays: tuple[Delay, Delay]
    ends: tuple[Vertex, Vertex]

    def before(self, value_of: Callable[[Vertex], Floats], chance: Floats | float) -> Floats:
        """The value of taking it, from those of its ends."""
        (failing, succeeding), (failure, success) = self.delays, self.ends
        value = chance * succeeding.before(value_of(success))
        return value + (1 - chance) * failing.before(value_of(failure))


class BestBranch(NamedTuple):
    """What to do, or None to stop; with the chance of success and the expected seconds."""

    branch: Branch | None
    chance: float
    seconds: float


class Vertex:
    """A situation in the graph.

    Its `value` has two rows by the ticks left, chance and seconds, for each class of `first_job`.
    """

    def __init__(self, model: MissionModel, situation: Situation) -> None:
        self._model, self.situation = model, situation
        self.branches: list[Branch] = []
        self.proxy: Vertex | None = None
        """An earlier vertex that is like it, whose value stands in until there are branches."""
        self.on_success: Vertex | None = None
        """Where its most promising move leads if it succeeds."""
        self.value: Floats | None = None
        self.decision: tuple[list[Branch], Floats, np.ndarray] | None = None

    @cached_property
    def moves(self) -> Moves:
        return self._model.moves(self.situation)

    @cached_property
    def beliefs(self) -> Floats:
        return self._model.beliefs(self.situation, np.fromiter(self.situation.goal.first, np.intp))

    @cached_property
    def first_job(self) -> JobBelief:
        return self._model.first_job(self.situation)

    def by_class(self, value: Floats) -> Floats:
        """A value for each class, where one may stand for them all."""
        return np.broadcast_to(value, (len(self.first_job.classes), *value.shape[-2:]))

    def expected(self, value: Floats) -> Floats:
        """The mean of a value over the classes."""
        return np.asarray((self.first_job.classes[:, None, None] * value).sum(0))

    @cached_property
    def order(self) -> list[int]:
        """The moves in the order of looking, which brings forward the surest and the quickest."""
        moves = self.moves
        order = list(range(len(moves.actions)))
        if len(order) > 2:
            seconds = moves.approach + self._model.mean_seconds[moves.actions, 1] + moves.rest
            surest, quickest = moves.chances[: 2 * LOOKAHEAD].argmax(), seconds.argmin()
            order = list(dict.fromkeys([0, 1, int(surest), int(quickest), *order]))
        return order

    def lag(self, proxy: Vertex) -> float:
        """How many seconds more than its proxy it needs, because its robots are elsewhere."""
        if self.situation[2:] == proxy.situation[2:]:
            return 0.0
        own, other = (one.moves.until_success[:1] + one.moves.rest[:1] for one in (self, proxy))
        return float((own - other).sum())

    def needs(self) -> list[Vertex]:
        """The vertices that its value is made from."""
        if self.branches:
            return [end for branch in self.branches for end in branch.ends]
        return [vertex for vertex in (self.proxy, self.on_success) if vertex]


class StateGraph:
    """A search from one situation, which then answers for any that may follow."""

    def __init__(
        self, model: MissionModel, start: Situation, deadline: float | None, effort: int = EFFORT
    ) -> None:
        self.model, self.ticks = model, Ticks(deadline)
        self._vertices: dict[Situation, Vertex] = {}
        self._by_work_left: dict[Hashable, list[Vertex]] = {}
        self._queue: list[tuple[float, int, Vertex]] = []
        self._turns, self._is_growing = count(), True
        self._spent = 0.0
        self.is_whole = self._grow(start, effort)
        self._is_growing = False
        # Chance comes first. But where values are rough, a trifle of it must not outweigh time.
        self._lengths = 1e9 if self.is_whole else 1 if deadline is None else 30
        self._length = max(min(start.goal.cost, deadline or 1e9), 1e-6)

    def best(self, situation: Situation, elapsed: float) -> BestBranch:
        if (left := self.ticks.left(elapsed)) < 0:
            return BestBranch(None, 0.0, 0.0)
        branches, best, picks = self.decided(self.vertex(situation))
        (chance, seconds), pick = best[:, left].tolist(), picks.item(left)
        return BestBranch(branches[pick] if pick >= 0 else None, min(chance, 1.0), seconds)

    def decided(self, vertex: Vertex) -> tuple[list[Branch], Floats, np.ndarray]:
        """The branches among which a plan chooses, and the `best_of` their values."""
        if not vertex.decision:
            branches = vertex.branches or [self.branch(vertex, m) for m in vertex.order[:LOOKAHEAD]]
            values = (vertex.expected(self._taking(vertex, branch)) for branch in branches)
            vertex.decision = branches, *self.best_of(vertex, values)
        return vertex.decision

    def best_of(
        self, vertex: Vertex, values: Iterable[Floats], lengths: float | None = None
    ) -> tuple[Floats, np.ndarray]:
        """For each number of ticks left, the best of some values, and its position or -1 to stop.

        A sure success is worth so many `lengths` of the mission. But any chance is better than
        stopping, and no chance is worth any time.
        """
        worth = (lengths or self._lengths) * self._length
        best, picks = np.zeros((2, self.ticks.size)), np.full(self.ticks.size, -1)
        best[0] = vertex.situation.goal is TRUE
        for position, value in enumerate(values):
            gain = worth * (value[0] - best[0]) - (value[1] - best[1])
            is_better = (value[0] > NEGLIGIBLE) & ((best[0] == 0) | (gain > 1e-15 * worth))
            best, picks[is_better] = np.where(is_better, value, best), position
        return best, picks

    # Growing

    def _grow(self, start: Situation, effort: int) -> bool:
        """Whether the graph was grown whole."""
        self.vertex(start, 1.0)
        while self._queue and self._spent < effort:
            priority, _, vertex = heapq.heappop(self._queue)
            looked = len(vertex.branches)
            for move in vertex.order if vertex.proxy else vertex.order[looked : looked + 1]:
                vertex.branches.append(self.branch(vertex, move, -priority))
                self._spent += 1
            if len(vertex.branches) < len(vertex.order):
                self._push(vertex, -priority * _NEXT_MOVE)
        return not self._queue

    def _push(self, vertex: Vertex, priority: float) -> None:
        if self._is_growing:
            heapq.heappush(self._queue, (-priority, next(self._turns), vertex))

    def vertex(self, situation: Situation, priority: float = 0.0) -> Vertex:
        """A situation's vertex. A new one is joined to the graph by a line of successes.

        Only a failure lowers the priority, so the last steps get as much thought as the first.
        """
        start, last = situation, None
        while situation not in self._vertices:
            vertex = self._vertices[situation] = Vertex(self.model, situation)
            if last:
                last.on_success = vertex
            vertex.proxy = self._nearest_alike(vertex)
            if vertex.proxy:
                self._push(vertex, 0.0)
            if vertex.proxy or not len(vertex.moves.actions):
                return self._vertices[start]
            if self._is_growing:  # Later questions must not change one another's answers.
                self._by_work_left.setdefault(situation.work_left, []).append(vertex)
            self._push(vertex, priority)
            self._spent += 1 + len(situation.goal.first) / _WIDE
            action = vertex.moves.actions.item(0)
            seconds = vertex.moves.approach.item(0) + self.model.mean_seconds.item(action, 1)
            situation, last = self.model.after(situation, action, True, seconds), vertex
        if last:
            last.on_success = self._vertices[situation]
        return self._vertices[start]

    def _nearest_alike(self, vertex: Vertex) -> Vertex | None:
        """Of the vertices with the same work left, the one whose beliefs are nearest."""
        alike = self._by_work_left.get(vertex.situation.work_left)
        if not alike or alike[0].situation.outcomes == vertex.situation.outcomes:
            return alike[0] if alike else None
        distances = [np.abs(vertex.beliefs - other.beliefs).max() for other in alike]
        if self._is_growing and min(distances) > _NEAR:
            return None
        return alike[distances.index(min(distances))]

    def branch(self, vertex: Vertex, move: int, priority: float = 0.0) -> Branch:
        model, moves, now = self.model, vertex.moves, vertex.situation
        number, chance = moves.actions.item(move), moves.chances.item(move)
        action, approach = model.actions[number], moves.approach.item(move)
        failing = self.ticks.log_normal(approach, action.failure)
        succeeding = self.ticks.log_normal(approach + model.drive(action), action.success)
        success = self.vertex(model.after(now, number, True, succeeding.mean), priority)
        failure = self.vertex(
            model.after(now, number, False, failing.mean), priority * (1 - chance)
        )
        return Branch(number, chance, approach, (failing, succeeding), (failure, success))

    # Values

    def _value(self, root: Vertex) -> Floats:
        stack = [root]
        while root.value is None:
            vertex = stack[-1]
            if missing := [other for other in vertex.needs() if other.value is None]:
                stack += missing
            elif stack.pop().value is None:
                vertex.value = self._evaluated(vertex)
        return root.value

    def _evaluated(self, vertex: Vertex) -> Floats:
        if vertex.proxy and not vertex.branches:
            return self.ticks.shifted(self._value(vertex.proxy), vertex.lag(vertex.proxy))
        values = [self._taking(vertex, branch) for branch in vertex.branches]
        if vertex.on_success and not values:
            values = [np.array(list(self._in_turn(vertex, vertex.on_success)))]
        best, picks = self.best_of(vertex, map(vertex.expected, values))
        for position, value in enumerate(values):
            best = np.where(picks == position, value, best)
        return vertex.by_class(best)

    def _seen_from(self, vertex: Vertex, end: Vertex) -> Floats:
        """The value of an end, by the classes of the vertex before it."""
        value = self._value(end)
        return value if end.first_job.job == vertex.first_job.job else end.expected(value)[None]

    def _taking(self, vertex: Vertex, branch: Branch) -> Floats:
        action = self.model.actions[branch.action]
        chances = action.chances if action.job == vertex.first_job.job else branch.chance
        return branch.before(partial(self._seen_from, vertex), np.reshape(chances, (-1, 1, 1)))

    def _in_turn(self, vertex: Vertex, end: Vertex) -> Iterator[Floats]:
        """In each class, the value of trying the open actions until one succeeds."""
        for job_class, onward in enumerate(vertex.by_class(self._seen_from(vertex, end))):
            moves = self.model.knowing(vertex.moves, vertex.first_job.job, job_class)
            shares, seconds, in_vain = self.model.run_through(moves)
            chance = max(float(shares.sum()), NEGLIGIBLE**2)
            delay = self.ticks.delay(seconds, shares / chance, float(seconds @ shares) / chance)
            value = chance * delay.before(onward)
            value[1] += (1 - chance) * in_vain
            yield value
