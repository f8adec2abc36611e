"""Climbing to the conjunction of robots, process, context and time that stands out most.

A cluster is changed in whichever single way raises its margin most, until none does: another set of
robots, one process, or a condition more or less.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..records.arrays import Flags, Positions
from ..records.executions import Floats, Selection
from .axes import Axis
from .history import Labels, WorkHistory
from .scan import best_bins, best_units, sharpened
from .statistics import FALSE_ALARMS, Baseline, contrast, log_subsets, odds_ratio

PROMISING = 3.0
"""A range may gain about this much when its ends are sharpened."""

_FURTHER_CONDITION = math.log(20)
"""A real trouble gets a needless condition at most about one time in twenty."""
_MISFIT = math.log(1000)
_SLIGHT_ODDS = 1.3
_MOST_STEPS = 10


@dataclass(frozen=True)
class Restriction:
    """A condition along one axis: some of its bins, or else a range of its numbers."""

    axis: Axis
    penalty: float
    bins: Flags
    ends: tuple[float, float] | None = None

    @cached_property
    def holds(self) -> Flags:
        if self.ends and (numbers := self.axis.numbers) is not None:
            return (self.ends[0] <= numbers) & (numbers <= self.ends[1])
        return np.append(self.bins, False)[self.axis.labels]


class Region(NamedTuple):
    """The executions of some robots, at one process or any, for which all of some limits hold."""

    limits: dict[str | None, Restriction]
    """By key, and None for time."""
    robots: tuple[int, ...] | None = None
    """None for all."""
    process: int | None = None
    is_unexplained: bool = False
    """It leaves out the contexts that were found before. There, one more trouble may not show."""

    def limited(self, limit: Restriction) -> Region:
        return self._replace(limits={**self.limits, limit.axis.key: limit})

    def without(self, key: str | None) -> Region:
        return self._replace(limits={of: limit for of, limit in self.limits.items() if of != key})


class Cluster(NamedTuple):
    region: Region
    members: Positions
    inside: Floats
    whole: Floats
    """The tallies of the members, and of all the work of their robots at their processes."""
    ratio: float
    """The log-likelihood ratio."""
    threshold: float
    """The ratio that it needs, given how many others might have been chosen."""

    @property
    def margin(self) -> float:
        return self.ratio - self.threshold

    @property
    def is_slight(self) -> bool:
        """In a long log, even a slight misfit of some context is sure. It is no finding."""
        effect = odds_ratio(self.inside) / odds_ratio(self.whole - self.inside)
        return None not in self.region.limits and bool(effect <= _SLIGHT_ODDS)


class Search:
    """Measures and refines clusters against a baseline, which `explain` brings up to date.

    Args:
        history: The executions.
        baseline: Their responses, and what is expected of each.
        axes: Where to look.
        most_keys: How many keys of the context a cluster may have.
        precision: A failure's variance over the response's.
    """

    def __init__(
        self,
        history: WorkHistory,
        baseline: Baseline,
        axes: Sequence[Axis],
        most_keys: int = 3,
        precision: float = 1,
    ) -> None:
        self.history, self.baseline, self.axes, self.precision = history, baseline, axes, precision
        self._most_keys = most_keys
        pairs, self.pair = np.unique(history.pair, return_inverse=True)
        self.robot_of, self.process_of = np.divmod(pairs, len(history.processes))
        self.robots, self.processes = len(set(self.robot_of)), len(set(self.process_of))
        self.unexplained = np.ones(history.size, bool)
        self._by_pair = baseline.tallies(slice(None), self.pair)
        self._of_robots: dict[tuple[int, ...], Flags] = {}

    def explain(self, cluster: Cluster) -> None:
        """Take a cluster into what is expected, so that it is not found again."""
        inside = np.zeros(self.history.size, np.intp)
        inside[cluster.members] = 1
        rows = np.flatnonzero(self._pairs_among(cluster.members)[self.pair])
        for labels in (inside[rows], self.pair[rows]) * 2:
            self.baseline.fit(rows, labels)
        self._by_pair = self.baseline.tallies(slice(None), self.pair)
        if cluster.region.limits.keys() != {None} and not cluster.is_slight:
            self.unexplained[cluster.members] = False

    def rows(self, region: Region) -> Positions:
        flags = self.unexplained if region.is_unexplained else np.ones(self.history.size, bool)
        for limit in region.limits.values():
            flags = flags & limit.holds
        if region.process is not None:
            flags = flags & (self.history.process == region.process)
        if robots := region.robots:
            if robots not in self._of_robots:
                self._of_robots[robots] = np.isin(self.robot_of, robots)[self.pair]
            flags = flags & self._of_robots[robots]
        return np.flatnonzero(flags)

    def table(self, axis: Axis, rows: Selection, units: Labels) -> tuple[Positions, Floats]:
        """The units that have executions on an axis, and tallies of shape (3, those, bins)."""
        width = axis.bins + 1
        cells = units[rows] * width + axis.labels[rows] + 1
        table = self.baseline.tallies(rows, cells, (cells.max(initial=0) // width + 1) * width)
        table = table.reshape(3, -1, width)[..., 1:]
        present = np.flatnonzero(table[0].any(axis=1))
        return present, table[:, present]

    def threshold(self, region: Region) -> float:
        """The logarithm of the choices that were open, and of the odds against a false alarm."""
        threshold = _FURTHER_CONDITION * (len(region.limits) - 1) - math.log(FALSE_ALARMS)
        threshold += sum(of.penalty + self._choice_of(of.axis) for of in region.limits.values())
        if region.robots and self.robots > 1:
            threshold += log_subsets(self.robots, len(region.robots))[-1] - math.log(2)
        threshold += math.log(2 * self.processes) * (region.process is not None)
        return threshold + math.log(2) * region.is_unexplained

    def _choice_of(self, axis: Axis) -> float:
        """Time has one allowance for false alarms, and all the context shares another."""
        return 0 if axis.key is None else math.log(sum(of.key is not None for of in self.axes))

    def measured(self, region: Region) -> Cluster:
        members = self.rows(region)
        by_pair = self.baseline.tallies(members, self.pair[members], len(self.robot_of))
        inside, whole = by_pair.sum(axis=1), self._by_pair[:, by_pair[0] > 0].sum(axis=1)
        ratio = self.precision * float(contrast(inside, whole))
        return Cluster(region, members, inside, whole, ratio, self.threshold(region))

    def refined(self, cluster: Cluster) -> Cluster:
        """The best cluster near this one, or a part of that if it is several troubles in one."""
        cluster = self._climbed(cluster)
        if None in cluster.region.limits and (part := self._own_stretch(cluster)):
            cluster = self._climbed(part)
        for key, limit in cluster.region.limits.items():
            while limit.axis.numbers is None and (part := self._without_misfit(cluster, key)):
                cluster = part
        while part := self._without_bystander(cluster):
            cluster = part
        return cluster

    def _own_stretch(self, cluster: Cluster) -> Cluster | None:
        """The plainest robot's own stretch of time, if a date for each explains more than one."""
        region, limit = cluster.region, cluster.region.limits[None]
        robots, table = self.table(limit.axis, self.rows(region.without(None)), self.history.robot)
        if len(robots) < 2:
            return None
        scores, penalties, bins = best_bins(limit.axis, table, self.precision)
        alone = region._replace(robots=(robots[best := scores.argmax()],))
        margins = np.maximum(scores - self.threshold(alone) + limit.penalty, 0)
        if margins.sum() <= max(cluster.margin, 0):
            return None
        return self.measured(alone.limited(Restriction(limit.axis, penalties[best], bins[best])))

    def _without_misfit(self, cluster: Cluster, key: str | None) -> Cluster | None:
        """Without the value that other robots than the cluster's would fit far better, if any."""
        region, axis = cluster.region, cluster.region.limits[key].axis
        bins = np.bincount(axis.labels[cluster.members], minlength=axis.bins) > 0
        if bins.sum() < 2 or cluster.margin < 0:
            return None
        rows = self.rows(region.without(key)._replace(robots=None))
        robots, table = self.table(axis, rows, self.history.robot)
        named = np.isin(robots, region.robots or robots)
        outside, misfits = table[..., ~bins].sum(axis=2), []
        for inside in np.moveaxis(table[..., bins], 2, 0):
            whole = inside + outside
            own = contrast(inside[:, named].sum(axis=1), whole[:, named].sum(axis=1))
            misfits.append(best_units(inside, whole, self.precision)[0] - self.precision * own)
        if max(misfits) < _MISFIT:
            return None
        bins[np.flatnonzero(bins)[np.argmax(misfits)]] = False
        limit = Restriction(axis, log_subsets(axis.choices, int(bins.sum()))[-1], bins)
        return self.measured(self._with_best_robots(region.limited(limit)))

    def _without_bystander(self, cluster: Cluster) -> Cluster | None:
        """Without the robot whose response has risen less than half as far as the others'."""
        if len(cluster.region.robots or ()) < 2 or cluster.margin < 0:
            return None
        robots, inside, whole = self._by_unit(cluster.members, self.robot_of)
        within, beyond = ((of[1] - of[2]) / np.maximum(of[0], 1) for of in (inside, whole - inside))
        rises = within - beyond
        rest = np.arange(len(robots)) != rises.argmin()
        if not rest.any() or 2 * rises.min() > np.average(rises[rest], weights=inside[0, rest]):
            return None
        part = self.measured(cluster.region._replace(robots=tuple(robots[rest])))
        return part if part.margin > 0 else None

    def _climbed(self, cluster: Cluster) -> Cluster:
        for _ in range(_MOST_STEPS if len(cluster.members) else 0):
            best = max(map(self.measured, self._neighbours(cluster)), key=lambda of: of.margin)
            if best.margin <= cluster.margin + 1e-6:
                break
            cluster = best
        return cluster

    def _neighbours(self, cluster: Cluster) -> Iterator[Region]:
        region = cluster.region
        yield self._with_best_robots(region)
        if region.process is not None:
            yield region._replace(process=None)
        elif self.processes > 1:
            processes, inside, whole = self._by_unit(cluster.members, self.process_of)
            yield region._replace(process=int(processes[contrast(inside, whole).argmax()]))
        if has_explained := not self.unexplained.all():
            yield region._replace(is_unexplained=not region.is_unexplained)
        for key in dict.fromkeys(axis.key for axis in self.axes):
            rest = region.without(key)
            if key in region.limits and rest.limits:
                yield rest
                if has_explained:  # The key may only keep clear of another trouble,
                    yield rest._replace(is_unexplained=True)
                if None in rest.limits:  # or stand in for a date.
                    yield from map(rest.limited, self._best_limits(cluster, None, rest))
            if key is None or len(rest.limits.keys() - {None}) < self._most_keys:
                yield from map(region.limited, self._best_limits(cluster, key, region))

    def _with_best_robots(self, region: Region) -> Region:
        rows = self.rows(region._replace(robots=None))
        robots, inside, whole = self._by_unit(rows, self.robot_of)
        units = best_units(inside, whole, self.precision)[1]
        return region._replace(robots=None if units.all() else tuple(robots[units]))

    def _best_limits(
        self, cluster: Cluster, key: str | None, region: Region
    ) -> Iterator[Restriction]:
        """The best limit on each axis of a key, given the others, if it may improve the cluster."""
        is_new = key not in region.limits
        rows = cluster.members if is_new else self.rows(region.without(key))
        whole = cluster.whole if is_new else self._by_pair[:, self._pairs_among(rows)].sum(axis=1)
        for axis in (axis for axis in self.axes if axis.key == key):
            labels = axis.labels[rows]
            table = self.baseline.tallies(rows, labels + 1, axis.bins + 1)[:, None, 1:]
            (score,), (penalty,), (bins,) = best_bins(axis, table, self.precision, whole)
            gain = score - cluster.ratio - self._choice_of(axis) - _FURTHER_CONDITION
            if (not is_new or gain > -PROMISING) and table[0, 0, bins].any():
                ends = None
                if axis.numbers is not None:
                    own = self.baseline.each(rows)
                    ends = sharpened(axis.numbers[rows], labels, own, whole, bins)
                yield Restriction(axis, penalty, bins, ends)

    def _pairs_among(self, rows: Positions) -> Flags:
        return np.bincount(self.pair[rows], minlength=len(self.robot_of)) > 0

    def _by_unit(self, rows: Positions, unit_of: Labels) -> tuple[Positions, Floats, Floats]:
        """The robots or processes of some executions, with the tallies of those and of the like."""
        by_pair = self.baseline.tallies(rows, self.pair[rows], len(unit_of))
        present = by_pair[0] > 0
        units, labels = np.unique(unit_of[present], return_inverse=True)
        inside, whole = (
            np.array([np.bincount(labels, each) for each in table[:, present]], np.float64)
            for table in (by_pair, self._by_pair)
        )
        return units, inside, whole
