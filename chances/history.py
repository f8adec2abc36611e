"""A table of executions as the models read it, and the samples that they are fitted to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .context import CLOCKS, KeyValues, Numbers, Rows
from .groups import Flags, Floats, Groups, Ints

SAMPLE = 40_000
"""The most executions in one regression."""
FEWEST_PERIODS = 2.5
SPELL = 128
"""So many executions in a row, or a twentieth of a short log, may share their circumstances."""


class ExecutionLog(NamedTuple):
    """Executions in their order of arrival. Each array has an entry for each."""

    shape: tuple[int, int]
    """How many robots and processes there are, with one more of each for those with no record."""
    robot: Ints
    process: Ints
    outcome: Ints
    """1 for a success, -1 for a failure, and anything else for neither."""
    start: Floats
    end: Floats
    told_at: Floats
    """When it was reported, unless that was in a file."""
    seconds: Floats
    keys: Sequence[str]
    context: Callable[[str, Ints], KeyValues]
    """Gives a key's values for some executions."""
    case: str | None = None
    """The key that names each execution's case, which is not among `keys`."""
    implied_keys: Sequence[Sequence[str]] = ((),)
    """The sets of keys that a question may have without giving them, the largest last."""
    beforehand: Collection[str] = ()
    """The keys that are surely known before the outcome."""
    periods: Mapping[str, float] = MappingProxyType({})
    """The seconds after which some keys come round again."""

    def keys_to_try(self, rows: Ints) -> list[str]:
        """A key that comes round in time says nothing new until it has done so a few times."""
        times = self.times(rows)
        span = np.fmax.reduce(times, initial=-np.inf) - np.fmin.reduce(times, initial=np.inf)
        return [key for key in self.keys if span >= FEWEST_PERIODS * self.periods.get(key, -np.inf)]

    def times(self, rows: Ints) -> Floats:
        """When each outcome came to be known; NaN for a file's executions that have no time."""
        times = self.end[rows]
        for fallback in (self.start, self.told_at):
            if not (missing := np.isnan(times)).any():
                break
            times[missing] = fallback[rows[missing]]
        return times

    def take(self, rows: Ints) -> ExecutionLog:
        """Some of the executions, in a new order."""
        columns: dict[str, Any] = {
            name: of[rows] for name, of in self._asdict().items() if isinstance(of, np.ndarray)
        }
        return self._replace(**columns, context=lambda key, some: self.context(key, rows[some]))

    def pairs(self, rows: Ints) -> Ints:
        """Each execution's place in a flattened table of robots by processes."""
        return self.robot[rows].astype(np.intp) * self.shape[1] + self.process[rows]

    def counts(self, rows: Ints, weights: Floats | None = None) -> Floats:
        """Shape (2, robots, processes): the wins and losses among executions that have either."""
        size = self.shape[0] * self.shape[1]
        cells = self.pairs(rows) + size * (self.outcome[rows] < 0)
        return np.bincount(cells, weights, 2 * size).reshape(2, *self.shape).astype(float)

    def rows(self, rows: Ints, keys: Iterable[str] = ()) -> Rows:
        context = {
            key: Numbers(self.times(rows)) if key in CLOCKS else self.context(key, rows)
            for key in keys
        }
        return Rows(self.robot[rows], self.process[rows], context)

    def in_time_order(self, rows: Ints) -> Ints:
        """Those of the executions that have a time, oldest first.

        Ties are shuffled, since a file may well list the successes of one moment first.
        """
        times = self.times(rows)
        if (times[1:] > times[:-1]).all() and not np.isnan(times[:1]).any():
            return rows
        rows, times = rows[~np.isnan(times)], times[~np.isnan(times)]
        shuffled = rows.astype(np.uint32) * np.uint32(2654435761)
        is_told = ~np.isnan(self.told_at[rows])
        return rows[np.lexsort((np.where(is_told, rows + 2**32, shuffled), times))]

    def spells(self, rows: Ints, length: int | None = None) -> Ints:
        """A label for each execution, shared by those close in time. One with no time is alone."""
        times = self.times(rows)
        ordered = np.sort(times[~np.isnan(times)])
        if not len(ordered) or ordered[0] == ordered[-1]:
            return np.arange(len(rows))
        length = length or min(SPELL, len(ordered) // 20 + 1)
        spells = ordered[length::length].searchsorted(times, "right")
        return np.where(np.isnan(times), len(rows) + np.arange(len(rows)), spells)

    def periods_of(self, rows: Ints) -> Ints:
        """Six long spells."""
        return self.spells(rows, len(rows) // 6 + 1)

    def clusters(self, rows: Ints) -> list[Ints]:
        """The ways in which executions may depend on one another: by spell, and by case."""
        clusters, jobs = [self.spells(rows)], self.jobs(rows)
        # Fewer cases are missions or shifts, and say too little.
        return [*clusters, jobs] if 20 < len(np.unique(jobs)) < len(rows) else clusters

    def held_out(self, rows: Ints) -> Flags:
        """Which to check a fit of the others on: the latest, or else whole cases, or else any."""
        times, jobs = self.times(rows), self.jobs(rows)
        if not np.isnan(times).any() and (is_late := times > np.quantile(times, 0.75)).mean() > 0:
            return np.asarray(is_late)
        units = Groups(jobs).numbers if len(np.unique(jobs)) > 20 else np.arange(len(rows))
        return np.asarray(np.random.default_rng(0).permutation(units.max() + 1)[units] % 4 == 0)

    def jobs(self, rows: Ints) -> Ints:
        """A label for each execution's case, or -1."""
        return job_labels(self.context(self.case, rows)) if self.case else np.full(len(rows), -1)

    def sample(self, rows: Ints) -> Ints:
        """At most about `SAMPLE` executions: the latest of each pair, so that rare pairs stay."""
        if len(rows) <= SAMPLE:
            return rows
        rows = rows[np.argsort(np.nan_to_num(self.times(rows), nan=-np.inf), kind="stable")]
        pairs = Groups(self.pairs(rows).astype(np.min_scalar_type(self.shape[0] * self.shape[1])))
        ages = pairs.sizes[pairs.numbers] - 1 - pairs.ranks
        return rows.compress(ages <= np.bincount(ages).cumsum().searchsorted(SAMPLE))


def job_labels(cases: KeyValues) -> Ints:
    """A label for each case, or -1 for none. That of a number is its own bits, but for the last."""
    bits = ((cases.numbers + 0.0).view(np.uint64) >> 1).astype(np.int64)
    return np.where(cases.codes >= 0, cases.codes + 1, np.where(np.isnan(cases.numbers), -1, bits))
