"""Finds the clusters of executions that fail more, or take longer, than their like.

It is a forward selection. Each round scans every axis for leads, refines them, and takes those that
pass the threshold into the baseline, so that one trouble is not found again under another name.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..records.arrays import Positions
from ..records.executions import Floats
from .axes import Axis
from .scan import OPEN_RANGES, best_bins, best_units
from .search import PROMISING, Cluster, Region, Restriction, Search
from .statistics import Bursts, contrast
from .subjects import Subject, condition_of

_ROUNDS = 6
_PER_ROUND = 60
_RIVALS = 3
"""The best leads of so many keys are always refined, since a conjunction shows faintly alone."""
_SEEDS = 2
_MOST_UNITS = 150
"""Robots, processes or pairs that are scanned alone: those that are the most uneven."""

Lead = tuple[float, str | None, Region]
"""Its margin, the key that was scanned, and where to start from."""


class _Accepted(NamedTuple):
    cluster: Cluster
    subject: Subject
    expected: Floats
    """Of its members, before it was found."""


def clusters(search: Search, first: int = 0) -> list[Subject]:
    """The clusters that chance does not explain, the plainest first.

    Args:
        search: What to look for, and where.
        first: Where the period begins, if one of the axes is time.
    """
    found: list[_Accepted] = []
    for _ in range(_ROUNDS):
        known = len(found)
        for cluster in _candidates(search, first):
            if not cluster.is_slight:
                expected = search.baseline.expected[cluster.members]
                found.append(_Accepted(cluster, _subject(search, cluster), expected))
            search.explain(cluster)
        if len(found) == known:
            break
    distinct: list[_Accepted] = []
    for one in _beyond_bursts(search, found):
        if not any(_repeats(one.cluster, earlier.cluster) for earlier in distinct):
            distinct.append(one)
    return [one.subject for one in distinct]


def _candidates(search: Search, first: int) -> Iterator[Cluster]:
    """Those that pass the threshold. Each is measured against the baseline as it is by its turn."""
    leads = [lead for axis in search.axes for lead in _leads(search, axis, first)]
    keys: set[str | None] = set()
    for margin, key, region in sorted(leads, key=lambda lead: -lead[0])[:_PER_ROUND]:
        is_rival = key not in keys and len(keys) < _RIVALS
        keys.add(key)
        if is_rival or (margin > -PROMISING and search.measured(region).margin > -PROMISING):
            cluster = search.refined(search.measured(region))
            if cluster.margin > 0:
                yield cluster


def _leads(search: Search, axis: Axis, first: int) -> Iterator[Lead]:
    """The best bins of an axis for each robot, process or pair, and for groups of robots.

    A lasting trouble shows best in all the executions, and a new one from `first` on.
    """
    scopes = [Region({}, is_unexplained=axis.key is None and not search.unexplained.all())]
    if first and axis.key is not None:
        time = search.axes[0]
        recent = Restriction(time, OPEN_RANGES, np.arange(time.bins) >= time.labels[first])
        scopes.append(Region({None: recent}))
    for scope in scopes:
        start = first * len(scope.limits)
        rows = search.rows(scope) if scope.is_unexplained else slice(start, None)
        robots, table = search.table(axis, rows, search.history.robot)
        if not len(robots):
            continue
        yield from _robots_leads(search, axis, scope, robots, table)
        if search.processes > 1:
            processes, table = search.table(axis, rows, search.history.process)
            regions = [scope._replace(process=int(process)) for process in processes]
            yield from _scanned(search, axis, regions, table)
        if axis.key is None and min(search.robots, search.processes) > 1:
            pairs, table = search.table(axis, rows, search.pair)
            units = zip(search.robot_of[pairs], search.process_of[pairs].tolist(), strict=True)
            regions = [scope._replace(robots=(robot,), process=of) for robot, of in units]
            yield from _scanned(search, axis, regions, table)


def _robots_leads(
    search: Search, axis: Axis, scope: Region, robots: Positions, table: Floats
) -> Iterator[Lead]:
    """Of all, of each alone, and of the robots that share the best of those.

    What some robots share may be faint in each of them, and be drowned by the rest in all.
    """
    yield from (pooled := _scanned(search, axis, [scope], table.sum(axis=1, keepdims=True)))
    if len(robots) > 1:
        regions = [scope._replace(robots=(robot,)) for robot in robots]
        yield from (alone := _scanned(search, axis, regions, table))
        for *_, seed in pooled + alone[:_SEEDS]:
            inside = table[..., seed.limits[axis.key].bins].sum(axis=2)
            group = best_units(inside, table.sum(axis=2), search.precision)[1]
            is_all = group.sum() == np.count_nonzero(inside[0])  # No other did such work.
            if 1 < group.sum() < len(robots):
                region = scope if is_all else scope._replace(robots=tuple(robots[group]))
                shared = table[:, group].sum(axis=1, keepdims=True)
                yield from _scanned(search, axis, [region], shared)


def _scanned(search: Search, axis: Axis, regions: list[Region], table: Floats) -> list[Lead]:
    """Of like regions with a row of the table each: the best few, and any other that is near."""
    chosen = np.arange(len(regions))
    if len(regions) > _MOST_UNITS:
        unevenness = np.abs(contrast(table, table.sum(axis=2, keepdims=True))).sum(axis=1)
        chosen = np.argsort(-unevenness)[:_MOST_UNITS]
    scores, penalties, bins = best_bins(axis, table[:, chosen], search.precision)
    margins = scores - search.threshold(regions[0].limited(Restriction(axis, 0, bins[0])))
    best = np.argsort(-margins)[: max(_SEEDS, (margins > -PROMISING).sum())]
    limits = {at: Restriction(axis, penalties[at], bins[at]) for at in best}
    return [(margins[at], axis.key, regions[chosen[at]].limited(limits[at])) for at in best]


def _subject(search: Search, cluster: Cluster) -> Subject:
    """A cluster in the terms of the log."""
    history, region, members = search.history, cluster.region, cluster.members
    context = {
        key: condition_of(column, search.rows(region.without(key)), members)
        for key, column in history.context.items()
        if key in region.limits
    }
    among = search.rows(region.without(None))
    later = among[among > members[-1]]
    return Subject(
        sorted(history.robots[robot] for robot in region.robots or ()) or None,
        None if region.process is None else history.processes[region.process],
        context,
        since=float(history.time[members[0]]) if among[0] < members[0] else None,
        until=float(history.time[later[0]]) if len(later) else None,
    )


def _beyond_bursts(search: Search, found: list[_Accepted]) -> list[_Accepted]:
    """The clusters that still stand out, given how far executions fail together.

    That is measured on the residuals. Spells, which both began and ended, stay in them, since where
    spells are common one more is no news. So does each cluster that is dropped, which may bring
    down another.
    """
    kept, bursts = dict(enumerate(of.cluster for of in found)), Bursts(search.history)
    while kept:
        expected = search.baseline.expected.copy()
        for number, (cluster, subject, before) in reversed(list(enumerate(found))):
            if number not in kept or None not in (subject.since, subject.until):
                expected[cluster.members] = before
        residuals = search.baseline.response - expected
        sure = {
            number: of
            for number, of in kept.items()
            if bursts.allow(of.ratio / of.threshold, of.members, residuals)
        }
        if len(sure) == len(kept):
            break
        kept = sure
    return [found[number] for number in kept]


def _repeats(cluster: Cluster, earlier: Cluster) -> bool:
    """A second limit on one amount says nothing new, but a further change in time does."""
    keys, sizes = cluster.region.limits.keys(), (len(cluster.members), len(earlier.members))
    shared = np.isin(cluster.members, earlier.members).sum()
    return keys == earlier.region.limits.keys() and 2 * shared > (max if None in keys else min)(
        sizes
    )
