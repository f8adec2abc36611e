"""Whether a plan whose search was cut short is nearly the best all the same.

This is AO* (Hansen and Zilberstein, "LAO*", 2001). A situation that has not been looked into
counts as a success at once, so no plan does better than this optimistic one. Wherever it leads
is looked into next, until the real plan comes close to it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .formulas import TRUE
from .model import Floats, Situation
from .search import Branch, StateGraph, Vertex

CHANCE_GAP, TIME_GAP = 0.001, 0.01
_MOST_ACTIONS, _MOST_TRIES = 15, 80
"""A larger mission is seldom bounded within the effort, so no time is spent on it."""
_EFFORT = 12_000
"""How many values of a branch are worked out."""
_RARE = 1e-5
_WORTH = 1e4
"""How many times the mission's length a sure success is worth."""


def is_nearly_best(graph: StateGraph, situation: Situation, elapsed: float) -> bool:
    """Whether following the graph comes within the gaps of the optimistic plan."""
    if (left := graph.ticks.left(elapsed)) < 0:
        return True
    tries = [graph.model.actions[number].tries for number in situation.goal.numbers]
    if len(tries) > _MOST_ACTIONS or sum(tries) > _MOST_TRIES:
        return False
    root, reach, bounds = graph.vertex(situation), np.zeros(graph.ticks.size), _Bounds(graph)
    reach[left] = 1
    chance, seconds = bounds.played(root, reach)
    last = None
    while bounds.effort > 0:
        most, least = bounds.tightened(root, reach)[:, left].tolist()
        is_close = most - chance <= CHANCE_GAP and seconds - least <= TIME_GAP * seconds
        is_settled = last == (last := (most, least, len(bounds.branches)))
        # Until it has settled, a slow optimistic plan may only be making for what is unexplored.
        if is_settled or (is_close and least - seconds <= TIME_GAP * seconds):
            return bool(is_close)
    return False


class _Bounds:
    """`reach` is the probability of coming to a vertex with each number of ticks left."""

    def __init__(self, graph: StateGraph) -> None:
        self._graph, self.effort = graph, _EFFORT
        self.branches: dict[Vertex, tuple[list[Branch], list[Floats]]] = {}
        self._optimistic: dict[Vertex, tuple[Floats, np.ndarray]] = {}

    def played(self, vertex: Vertex, reach: Floats) -> Floats:
        """The chance and seconds of the graph's own plan. Its rarest ways count as failures."""
        total = np.array([reach.sum() * (vertex.situation.goal is TRUE), 0])
        if reach.sum() > _RARE / 10 and self.effort > 0:
            branches, _, picks = self._graph.decided(vertex)
            self.effort -= len(branches)
            for pick, branch in enumerate(branches):
                for end, onward, seconds in _outcomes(branch, reach * (picks == pick)):
                    total += self.played(end, onward) + np.array([0, seconds])
        return total

    def tightened(self, vertex: Vertex, reach: Floats) -> Floats:
        """The optimistic value of a vertex, after one more look along its best branches."""
        self.effort -= 1
        if reach.sum() < _RARE or self.effort < 0 or not vertex.order:
            return self._value(vertex)
        if vertex in self.branches:
            (branches, values), picks = self.branches[vertex], self._optimistic[vertex][1]
            for pick, branch in enumerate(branches):
                outcomes = _outcomes(branch, reach * (picks == pick))
                if [self.tightened(end, onward) for end, onward, _ in outcomes]:
                    values[pick] = branch.before(self._value, branch.chance)
        else:
            branches = [self._graph.branch(vertex, move) for move in vertex.order]
            values = [branch.before(self._value, branch.chance) for branch in branches]
            self.branches[vertex], self.effort = (branches, values), self.effort - len(branches)
        self._optimistic[vertex] = self._graph.best_of(vertex, values, _WORTH)
        return self._value(vertex)

    def _value(self, vertex: Vertex) -> Floats:
        if vertex in self._optimistic:
            return self._optimistic[vertex][0]
        value = np.zeros((2, self._graph.ticks.size))
        value[0] = vertex.situation.goal is TRUE or bool(vertex.situation.goal.first)
        return value


def _outcomes(branch: Branch, reach: Floats) -> Iterator[tuple[Vertex, Floats, float]]:
    """Where a branch that is taken may end, its reach there, and the expected seconds of it."""
    shares = (1 - branch.chance, branch.chance) if reach.any() else ()
    for share, delay, end in zip(shares, branch.delays, branch.ends, strict=False):
        onward = np.convolve(reach[::-1], delay.ticks)[: len(reach)][::-1]
        yield end, share * onward, share * reach.sum() * delay.mean
