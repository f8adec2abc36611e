"""The search for the conjunction of robots, process, context and time that stands out most.

A scan of each axis alone gives leads. A lead is then refined by whichever single change raises its
margin most, until none does: another set of robots, one process, or a condition more or less.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..records.arrays import Flags, Positions
from ..records.executions import Floats, Selection
from .axes import Axis
from .history import Labels, WorkHistory
from .scan import OPEN_RANGES, best_bins, best_block, best_units, sharpened
from .statistics import FALSE_ALARMS, Baseline, contrast, log_subsets, odds_ratio

PROMISING = 3.0
"""A range may gain about this much when its ends are sharpened."""

_FURTHER_CONDITION = math.log(20)
"""A real trouble gets a needless condition at most about one time in twenty."""
_MISFIT = math.log(1000)
_MOST_UNITS = 150
"""Robots, processes or pairs that are scanned alone: those that are the most uneven."""
_SEEDS = 2
_MOST_STEPS = 10


class Limit(NamedTuple):
    """A condition along one axis."""

    axis: Axis
    holds: Flags
    """For each execution."""
    penalty: float

    @classmethod
    def of(cls, axis: Axis, bins: Flags, penalty: float) -> Limit:
        return cls(axis, np.append(bins, False)[axis.labels], penalty)


Limits = dict[str | None, Limit]
"""By key, and None for time."""


class Cluster(NamedTuple):
    """The executions of some robots, at one process or any, for which all of some limits hold."""

    robots: Positions | None
    """None for all."""
    process: int | None
    limits: Limits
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
    def strength(self) -> float:
        return self.ratio / self.threshold

    @property
    def effect(self) -> float:
        """The odds ratio between its members and the rest, beyond what was expected."""
        return float(odds_ratio(self.inside) / odds_ratio(self.whole - self.inside))


class Lead(NamedTuple):
    """Some bins of one axis, in the executions from `first` on."""

    margin: float
    axis: Axis
    first: int
    bins: Flags
    penalty: float
    robots: Positions | None = None
    process: int | None = None


class Search:
    """Finds clusters against a baseline, which `explain` brings up to date.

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
        self.history, self.baseline = history, baseline
        self._axes, self._most_keys, self._precision = axes, most_keys, precision
        pairs, self._pair = np.unique(history.pair, return_inverse=True)
        self._robot_of, self._process_of = np.divmod(pairs, len(history.processes))
        self._robots, self._processes = (len(set(of)) for of in (self._robot_of, self._process_of))
        self._by_pair = self.baseline.tallies(slice(None), self._pair)

    def explain(self, cluster: Cluster) -> None:
        """Take a cluster into what is expected, so that it is not found again."""
        inside = np.zeros(self.history.size, np.intp)
        inside[cluster.members] = 1
        rows = np.flatnonzero(self._pairs_among(cluster.members)[self._pair])
        for _ in range(2):
            self.baseline.fit(rows, inside[rows])
            self.baseline.fit(rows, self._pair[rows])
        self._by_pair = self.baseline.tallies(slice(None), self._pair)

    # Leads

    def leads(self, first: int) -> list[Lead]:
        """The best first. A lasting trouble shows best in all, and a new one from `first` on."""
        starts = [(a, at) for a in self._axes for at in ({0} if a.key is None else {0, first})]
        found = (lead for axis, start in starts for lead in self._leads(axis, start))
        return sorted(found, key=lambda lead: -lead.margin)

    def _leads(self, axis: Axis, first: int) -> Iterator[Lead]:
        history, rows = self.history, slice(first, None)
        threshold = self._choice_of(axis) - math.log(FALSE_ALARMS)
        threshold += (OPEN_RANGES + _FURTHER_CONDITION) * (first > 0)
        blank = Lead(-threshold, axis, first, np.zeros(axis.bins, bool), 0)
        robots, table = self._table(axis, rows, history.robot)
        if not len(robots):
            return
        alone = dict(self._alone(blank, table))
        yield self._shared(blank, robots, table, list(alone))
        if len(robots) > 1:
            yield from (lead._replace(robots=robots[[row]]) for row, lead in alone.items())
        if self._processes > 1:
            processes, table = self._table(axis, rows, history.process)
            for row, lead in self._alone(blank, table):
                yield lead._replace(process=int(processes[row]))
        if axis.key is None and min(self._robots, self._processes) > 1:
            pairs, table = self._table(axis, rows, self._pair)
            for row, lead in self._alone(blank, table):
                robot, process = self._robot_of[pairs[[row]]], self._process_of[pairs[row]]
                yield lead._replace(robots=robot, process=int(process))

    def _table(self, axis: Axis, rows: Selection, units: Labels) -> tuple[Positions, Floats]:
        """The units that have executions on an axis, and tallies of shape (3, those, bins)."""
        width = axis.bins + 1
        cells = units[rows] * width + axis.labels[rows] + 1
        table = self.baseline.tallies(rows, cells, (int(units.max()) + 1) * width)
        table = table.reshape(3, -1, width)[..., 1:]
        present = np.flatnonzero(table[0].any(axis=1))
        return present, table[:, present]

    def _alone(self, blank: Lead, table: Floats) -> Iterator[tuple[int, Lead]]:
        """The best bins of the promising rows of a table and of a few more, the best first."""
        rows = np.arange(table.shape[1])
        if len(rows) > _MOST_UNITS:
            unevenness = np.abs(contrast(table, table.sum(axis=2, keepdims=True))).sum(axis=1)
            rows = np.argsort(-unevenness)[:_MOST_UNITS]
        picks = best_bins(blank.axis, table[:, rows], self._precision)
        margins = blank.margin + picks.score - math.log(table.shape[1])
        for at in np.argsort(-margins)[: _SEEDS + (margins > -PROMISING).sum()].tolist():
            bins, penalty = picks.bins[at], picks.penalty[at]
            yield int(rows[at]), blank._replace(margin=margins[at], bins=bins, penalty=penalty)

    def _shared(self, blank: Lead, robots: Positions, table: Floats, best: list[int]) -> Lead:
        """The best trouble of several robots, starting from all and from the best alone."""
        rows = np.arange(len(robots))
        seeds = [rows >= 0, *(rows == row for row in best[:_SEEDS])]
        blocks = (best_block(blank.axis, table, self._precision, seed) for seed in seeds)
        score, units, picks = max(blocks, key=lambda block: block.score)
        sharing, margin = None if units.all() else robots[units], blank.margin + score
        return Lead(margin, blank.axis, blank.first, picks.bins[0], picks.penalty[0], sharing)

    # Clusters

    def cluster_of(self, lead: Lead) -> Cluster:
        axis, size = lead.axis, self.history.size
        limits = {axis.key: Limit.of(axis, lead.bins, lead.penalty)}
        if lead.first:
            (time,) = (axis for axis in self._axes if axis.key is None)
            limits[None] = Limit(time, np.arange(size) >= lead.first, OPEN_RANGES)
        return self.measured(lead.robots, lead.process, limits)

    def measured(self, robots: Positions | None, process: int | None, limits: Limits) -> Cluster:
        members = self._members(robots, process, limits)
        by_pair = self.baseline.tallies(members, self._pair[members], len(self._robot_of))
        inside, whole = by_pair.sum(axis=1), self._by_pair[:, by_pair[0] > 0].sum(axis=1)
        ratio = self._precision * float(contrast(inside, whole))
        threshold = self._threshold(robots, process, limits)
        return Cluster(robots, process, limits, members, inside, whole, ratio, threshold)

    def refined(self, cluster: Cluster) -> Cluster:
        """The best cluster near this one, or a part of that if it is several troubles in one."""
        cluster = self._climbed(cluster)
        if None in cluster.limits and (part := self._own_stretch(cluster)):
            cluster = self._climbed(part)
        for key, limit in cluster.limits.items():
            while (
                key and limit.axis.numbers is None and (part := self._without_misfit(cluster, key))
            ):
                cluster = part
        return cluster

    def _own_stretch(self, cluster: Cluster) -> Cluster | None:
        """The plainest robot's own stretch of time, if a date for each explains more than one."""
        rest, limit = _without(cluster.limits, None), cluster.limits[None]
        rows = self._members(cluster.robots, cluster.process, rest)
        robots, table = self._table(limit.axis, rows, self.history.robot)
        if len(robots) < 2:
            return None
        picks = best_bins(limit.axis, table, self._precision)
        alone = self._threshold(robots[:1], cluster.process, cluster.limits) - limit.penalty
        margins = np.maximum(picks.score - alone, 0)
        if margins.sum() <= max(cluster.margin, 0):
            return None
        best = int(margins.argmax())
        own = Limit.of(limit.axis, picks.bins[best], picks.penalty[best])
        return self.measured(robots[[best]], cluster.process, {**rest, None: own})

    def _without_misfit(self, cluster: Cluster, key: str) -> Cluster | None:
        """Without the value that other robots than the cluster's would fit far better, if any."""
        rest, axis = _without(cluster.limits, key), cluster.limits[key].axis
        bins = np.bincount(axis.labels[cluster.members], minlength=axis.bins) > 0
        if bins.sum() < 2 or cluster.margin < 0:
            return None
        rows = self._members(None, cluster.process, rest)
        robots, table = self._table(axis, rows, self.history.robot)
        named = np.isin(robots, robots if cluster.robots is None else cluster.robots)
        outside, misfits = table[..., ~bins].sum(axis=2), []
        for inside in np.moveaxis(table[..., bins], 2, 0):
            whole = inside + outside
            own = contrast(inside[:, named].sum(axis=1), whole[:, named].sum(axis=1))
            misfits.append(best_units(inside, whole, self._precision)[0] - self._precision * own)
        if max(misfits) < _MISFIT:
            return None
        bins[np.flatnonzero(bins)[np.argmax(misfits)]] = False
        limit = Limit.of(axis, bins, log_subsets(axis.choices, int(bins.sum()))[-1])
        part = self.measured(cluster.robots, cluster.process, {**rest, key: limit})
        return self.measured(self._best_robots(part), part.process, part.limits)

    def _climbed(self, cluster: Cluster) -> Cluster:
        for _ in range(_MOST_STEPS):
            best = max(self._neighbours(cluster), key=lambda of: of.margin, default=cluster)
            if best.margin <= cluster.margin + 1e-6:
                break
            cluster = best
        return cluster

    def _neighbours(self, cluster: Cluster) -> Iterator[Cluster]:
        robots, process, limits = cluster.robots, cluster.process, cluster.limits
        if not len(cluster.members):
            return
        yield self.measured(self._best_robots(cluster), process, limits)
        if self._processes > 1:
            yield self.measured(robots, self._best_process(cluster), limits)
        for key in dict.fromkeys(axis.key for axis in self._axes):
            rest = _without(limits, key)
            if key in limits and rest:
                yield self.measured(robots, process, rest)
            if key in limits and key is not None and None in rest:  # It may stand in for a date.
                for limit in self._best_limits(cluster, None, _without(rest, None)):
                    yield self.measured(robots, process, {**rest, None: limit})
            if key is None or len(rest.keys() - {None}) < self._most_keys:
                for limit in self._best_limits(cluster, key, rest):
                    yield self.measured(robots, process, {**limits, key: limit})

    def _best_robots(self, cluster: Cluster) -> Positions | None:
        rows = self._members(None, cluster.process, cluster.limits)
        robots, inside, whole = self._by_unit(rows, self._robot_of)
        units = best_units(inside, whole, self._precision)[1]
        return None if units.all() else robots[units]

    def _best_process(self, cluster: Cluster) -> int | None:
        """The other choice: any process for one, and the best one for any."""
        if cluster.process is not None:
            return None
        processes, inside, whole = self._by_unit(cluster.members, self._process_of)
        return int(processes[contrast(inside, whole).argmax()])

    def _best_limits(self, cluster: Cluster, key: str | None, rest: Limits) -> Iterator[Limit]:
        """The best limit on each axis of a key, given the rest, if it may improve the cluster."""
        robots, process, is_new = cluster.robots, cluster.process, key not in cluster.limits
        rows = cluster.members if is_new else self._members(robots, process, rest)
        whole = cluster.whole if is_new else self._by_pair[:, self._pairs_among(rows)].sum(axis=1)
        for axis in (axis for axis in self._axes if axis.key == key):
            table = self.baseline.tallies(rows, axis.labels[rows] + 1, axis.bins + 1)[:, None, 1:]
            (score,), (penalty,), (bins,) = best_bins(axis, table, self._precision, whole)
            gain = score - cluster.ratio - self._choice_of(axis) - _FURTHER_CONDITION
            if (is_new and gain < -PROMISING) or not table[0, 0, bins].any():
                continue
            if axis.numbers is None:
                yield Limit.of(axis, bins, penalty)
                continue
            given, baseline = rows[axis.labels[rows] >= 0], self.baseline
            own = np.array(
                [np.ones(len(given)), baseline.response[given], baseline.expected[given]]
            )
            inside = bins[axis.labels[given]]
            low, high = sharpened(axis.numbers[given], own, whole, inside, bins[[0, -1]])
            yield Limit(axis, (low <= axis.numbers) & (axis.numbers <= high), penalty)

    def _members(self, robots: Positions | None, process: int | None, limits: Limits) -> Positions:
        flags = [np.ones(self.history.size, bool), *(limit.holds for limit in limits.values())]
        if process is not None:
            flags.append(self.history.process == process)
        rows = np.flatnonzero(np.logical_and.reduce(flags))
        return rows if robots is None else rows[np.isin(self._robot_of, robots)[self._pair[rows]]]

    def _pairs_among(self, rows: Positions) -> Flags:
        return np.bincount(self._pair[rows], minlength=len(self._robot_of)) > 0

    def _by_unit(self, rows: Positions, unit_of: Labels) -> tuple[Positions, Floats, Floats]:
        """The robots or processes of some executions, with the tallies of those and of the like."""
        by_pair = self.baseline.tallies(rows, self._pair[rows], len(unit_of))
        present = by_pair[0] > 0
        units, labels = np.unique(unit_of[present], return_inverse=True)
        inside, whole = (
            np.array([np.bincount(labels, each) for each in table[:, present]], np.float64)
            for table in (by_pair, self._by_pair)
        )
        return units, inside, whole

    def _threshold(self, robots: Positions | None, process: int | None, limits: Limits) -> float:
        """The logarithm of the choices that were open, and of the odds against a false alarm."""
        threshold = _FURTHER_CONDITION * (len(limits) - 1) - math.log(FALSE_ALARMS)
        threshold += sum(limit.penalty + self._choice_of(limit.axis) for limit in limits.values())
        if robots is not None and self._robots > 1:
            threshold += log_subsets(self._robots, len(robots))[-1] - math.log(2)
        return threshold + (0 if process is None else math.log(2 * self._processes))

    def _choice_of(self, axis: Axis) -> float:
        """Time has one allowance for false alarms, and all the context shares another."""
        return 0 if axis.key is None else math.log(sum(of.key is not None for of in self._axes))


def _without(limits: Limits, key: str | None) -> Limits:
    return {other: limit for other, limit in limits.items() if other != key}
