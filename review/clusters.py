"""Finds the clusters of executions that fail more, or take longer, than their like.

It is a forward selection. Each round scans every axis, and takes the clusters that pass the
threshold into the baseline, best first, so that one trouble is not found again under another name.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..records.executions import Floats
from .history import WorkHistory
from .search import PROMISING, Cluster, Search
from .statistics import Baseline, Bursts

_ROUNDS = 6
_RIVALS = 4
"""The best leads of so many keys are always refined, since a conjunction shows faintly alone."""
_PER_ROUND = 60
_MIN_EFFECT = 1.3
"""The odds ratio that a cluster in context needs. In a long log, even a slight misfit is sure."""
_STILL_HOLDS = 0.7
"""A cluster left with less than this share of its ratio by better ones is sought anew."""


def clusters(search: Search, first: int = 0) -> list[Cluster]:
    """The clusters that chance does not explain, the plainest first.

    Args:
        search: What to look for, and where.
        first: Where the period begins, if one of the axes is time.
    """
    found: list[Cluster] = []
    unexplained: list[Floats] = []
    for _ in range(_ROUNDS):
        known = len(found)
        for cluster in _candidates(search, first):
            if cluster.margin > 0 and (None in cluster.limits or cluster.effect > _MIN_EFFECT):
                found.append(cluster)
                unexplained.append(search.baseline.expected[cluster.members])
                search.explain(cluster)
        if len(found) == known:
            break
    return list(_distinct(_beyond_bursts(search.history, search.baseline, found, unexplained)))


def _candidates(search: Search, first: int) -> Iterator[Cluster]:
    """Each is measured against the baseline as it is when its turn comes."""
    leads = search.leads(first)[:_PER_ROUND]
    keys = [lead.axis.key for lead in leads]
    best = [keys.index(key) for key in dict.fromkeys(keys)][:_RIVALS]
    rivals = [search.refined(search.cluster_of(leads[at])) for at in best]
    rivals.sort(key=lambda cluster: -cluster.margin)
    rest = (lead for at, lead in enumerate(leads) if at not in best)
    others = [search.cluster_of(lead) for lead in rest if lead.margin > -PROMISING]
    yield from rivals[:1]
    for cluster in (*rivals[1:], *others):
        now = search.measured(cluster.robots, cluster.process, cluster.limits)
        if now.margin > -PROMISING and now.ratio > _STILL_HOLDS * cluster.ratio:
            yield search.refined(now)


def _beyond_bursts(
    history: WorkHistory, baseline: Baseline, found: list[Cluster], unexplained: list[Floats]
) -> list[Cluster]:
    """The clusters that still stand out, given how far executions fail together.

    That is measured on the residuals. Spells stay in them, since where spells are common one more
    is no news. So does each cluster that is dropped, which may bring down another.
    """
    kept, bursts = list(range(len(found))), Bursts(history)
    while kept:
        expected = baseline.expected.copy()
        for number in reversed(range(len(found))):
            if number not in kept or _is_spell(found[number]):
                expected[found[number].members] = unexplained[number]
        residuals = baseline.response - expected
        sure = [n for n in kept if bursts.allow(found[n].strength, found[n].members, residuals)]
        if sure == kept:
            break
        kept = sure
    return [found[number] for number in kept]


def _is_spell(cluster: Cluster) -> bool:
    """Whether it is a stretch of time that both began and ended."""
    return None in cluster.limits and not cluster.limits[None].holds[[0, -1]].any()


def _distinct(found: Sequence[Cluster]) -> Iterator[Cluster]:
    """Without those that mostly repeat a plainer one with the same keys.

    A second limit on one amount says nothing new, but a further change in time does.
    """
    kept: list[Cluster] = []
    for cluster in found:
        if not any(_repeats(cluster, earlier) for earlier in kept):
            kept.append(cluster)
            yield cluster


def _repeats(cluster: Cluster, earlier: Cluster) -> bool:
    size = max if None in cluster.limits else min
    return bool(
        cluster.limits.keys() == earlier.limits.keys()
        and 2 * np.isin(cluster.members, earlier.members).sum()
        > size(len(cluster.members), len(earlier.members))
    )
