"""When a record shows that a robot does not do a kind of work, and not only that it has yet to.

Robots come in kinds, and a kind either does a process or does not. Even so, a robot may by chance
never be given some of its kind's work. Neither the kinds nor the share of such gaps is known, so
the answer averages over both (Heller and Ghahramani, Bayesian hierarchical clustering, 2005).

>>> executions = np.array([[20, 9, 0], [18, 0, 0], [0, 8, 15]])  # Driving, mapping, flying.
>>> [ruled_out(of, able_to_do(of))[:, 2].tolist() for of in (executions, executions // 8)]
[[True, True, False], [False, False, False]]
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .groups import Floats, Kinds

GAPS, BREADTHS, _WEIGHTS = np.transpose(
    [(0.02, 0.5, 0.6), (0.02, 0.2, 0.12), (0.02, 0.07, 0.06), (0.2, 0.2, 0.01), (0.4, 0.2, 0.01)]
    + [(gap, 0.5, 0.04) for gap in (0.2, 0.4, 0.6, 0.8, 0.9)]
)
"""The kinds of team that are weighed. In each, a robot is never given a share of its kind's
processes (the gap), and a kind does a share of all processes (its breadth)."""
PRIOR = np.log(_WEIGHTS)
COMMON, FEWEST_TRADES = 0.85, 3
NEWCOMER = 0.5
"""The least probability that a robot with no record does a given process."""

UNLIKELY = 0.3
"""A robot is taken not to do a process if the probability that its kind does is below this."""
LIKELY = 0.8
"""Above this it is taken to do it. In a small team, lesser doubts are mostly gaps by chance."""
SHORTEST_RECORD = 10
"""Fewer executions than this show nothing."""
MAX_KINDS = 64


class _Group(NamedTuple):
    """Robots that may be of one kind. Floats have a row for each of `GAPS`."""

    robots: NDArray[np.intp]
    if_able: Floats
    """By process: the log probability of what they did and left undone, if their kind does it."""
    done: NDArray[np.bool_]
    parts: tuple[_Group, ...]
    able: Floats
    """By process: the probability that they do it, if they are of one kind."""
    as_one: Floats
    """The log probability of their record and of their being one kind."""
    evidence: Floats
    """The same, with the ways in which they could be several kinds added."""

    @classmethod
    def of(
        cls, robots: NDArray[np.intp], if_able: Floats, done: NDArray[np.bool_], *parts: _Group
    ) -> _Group:
        odds = if_able + np.log(BREADTHS / (1 - BREADTHS))[:, None]
        either = np.where(done, odds, np.log1p(np.exp(odds)))
        as_one = either.sum(1) + len(done) * np.log1p(-BREADTHS) + math.lgamma(len(robots))
        apart = sum(part.evidence for part in parts) if parts else -np.inf
        able = np.exp(odds - either)
        return cls(robots, if_able, done, parts, able, as_one, np.logaddexp(as_one, apart))

    def joined(self, other: _Group) -> _Group:
        robots = np.append(self.robots, other.robots)
        return self.of(robots, self.if_able + other.if_able, self.done | other.done, self, other)

    def kinds(self, belief: Floats) -> Iterator[tuple[NDArray[np.intp], Floats]]:
        """Each group within, and the probability that it is a kind and does each process."""
        whole = belief * np.exp(self.as_one - self.evidence)
        yield self.robots, whole @ self.able
        for part in self.parts:
            yield from part.kinds(belief - whole)


def able_to_do(executions: NDArray[np.int64], kinds: Kinds | None = None) -> Floats:
    """For each robot and process, the probability that the robot does such work at all.

    A robot with no record is like those of its told kind, or else like any robot.
    """
    done, totals = executions > 0, executions.sum(1)
    able = np.ones(done.shape)
    if (active := np.flatnonzero(totals)).size:
        able[active] = _among_active(executions[active])
        # A few executions show little of a robot's kind, so it is no likelier than a newcomer.
        newcomer = np.maximum(able[active].mean(0), NEWCOMER)
        shown = np.minimum(totals / SHORTEST_RECORD, 1)[:, None]
        able = np.minimum(able, shown * able + (1 - shown) * newcomer)
    if kinds:
        fellows = kinds.sums_of_others(done.astype(float)) > 0.5
        able = np.where(fellows, 1, kinds.blended(able, totals * 3.0))
    return np.where(done | ~done.any(0) | (able > LIKELY), 1, able.clip(0.02, 1))


def ruled_out(executions: NDArray[np.int64], able: Floats) -> NDArray[np.bool_]:
    """For each robot and process, whether the record shows that the one does not do the other."""
    is_long = executions.sum(1, keepdims=True) >= SHORTEST_RECORD
    return np.asarray(is_long & (able[: len(executions)] < UNLIKELY))


def _among_active(executions: NDArray[np.int64]) -> Floats:
    done, totals = executions > 0, executions.sum(1)
    # Each robot's first execution is left out: it is how the robot came to be counted.
    rates = (executions.sum(0) - done.sum(0)) / np.maximum(totals @ done, 1)
    not_yet = (1 + np.outer(totals, rates) / 2) ** -2  # Poisson, at a rate known only roughly.

    profiles = np.sqrt(executions / totals[:, None])
    _, labels = np.unique(_gathered(profiles), return_inverse=True)
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    by_gap = {g: members @ np.log(np.where(done, 1 - g, g + (1 - g) * not_yet)) for g in set(GAPS)}
    is_work = done.any(0)
    if_able = np.stack([by_gap[gap] for gap in GAPS], 1)[..., is_work]
    groups = [
        _Group.of(np.flatnonzero(among), of_group, any_did)
        for among, of_group, any_did in zip(
            members, if_able, members @ done[:, is_work] > 0, strict=True
        )
    ]
    team = _merged(groups, members @ profiles / members.sum(1, keepdims=True))
    belief = team.evidence + PRIOR
    able = np.zeros(done.shape)
    for robots, chances in team.kinds(np.exp(belief - np.logaddexp.reduce(belief))):
        able[np.ix_(robots, is_work)] += chances
    return _by_trade(able, done, not_yet)


def _by_trade(able: Floats, done: NDArray[np.bool_], not_yet: Floats) -> Floats:
    """Where a team falls into several trades that share no work, each robot does its own alone.

    Clustering cannot see that when most kinds have a single robot. Work that nearly all robots do,
    such as charging, belongs to no trade.
    """
    links, none = done & (done.mean(0) < COMMON), len(done)
    robots, trades = np.full(none, -1), np.arange(none)
    while (robots != trades).any():  # Each takes the least label that it is linked to.
        robots = trades
        processes = np.where(links, robots[:, None], none).min(0)
        trades = np.minimum(robots, np.where(links, processes, none).min(1))
    if len(np.unique(trades[links.any(1)])) < FEWEST_TRADES:
        return able
    is_own, is_small = trades[:, None] == processes, np.bincount(trades)[trades, None] <= none / 2
    is_apart = links.any(1, keepdims=True) & links.any(0) & ~is_own
    able = np.where((is_own | ~links.any(0)) & is_small, np.maximum(able, NEWCOMER), able)
    return np.where(is_apart, np.minimum(able, not_yet), able)


def _gathered(profiles: Floats) -> NDArray[np.intp]:
    """Each robot's nearest among a few that divide their work as differently as can be."""
    likeness = np.zeros((len(profiles), min(len(profiles), MAX_KINDS)))
    for column in likeness.T:
        column[:] = profiles @ profiles[likeness.max(1).argmin()]
    return np.asarray(likeness.argmax(1))


def _merged(groups: list[_Group], centres: Floats) -> _Group:
    """All the groups as one, joined two at a time by Ward's rule with Lance-Williams updates."""
    sizes = np.array([len(group.robots) for group in groups], float)
    products = centres @ centres.T
    lengths = products.diagonal()
    costs = (lengths + lengths[:, None] - 2 * products) / np.add.outer(1 / sizes, 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(groups) - 1):
        one, other = sorted(divmod(int(costs.argmin()), len(groups)))
        groups[one] = groups[one].joined(groups[other])
        spread = (sizes + sizes[one]) * costs[one] + (sizes + sizes[other]) * costs[other]
        sizes[one] += sizes[other]
        costs[one] = costs[:, one] = (spread - sizes * costs[one, other]) / (sizes + sizes[one])
        costs[other] = costs[:, other] = np.inf
    return groups[0]
