"""What a replay adds up to, and what one saves against another, with a 90% interval."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...chances.groups import Floats
from .correction import RIDGE, Likeness
from .logged_site import LoggedPeriod, LoggedSite, ReplayedJob
from .result import Figures, Saving, Savings
from .simulation import NearestIdle

SPELLS = 10
"""Jobs close in time share their queues, so the period's luck is measured between so many parts."""

MISFIT = 0.1
"""The standard error, as a share of a saving, that is allowed for a replay's simplifications."""

_FEWEST_FAILURES = 10
_FIGURES = "jobs", "done", "failures", "wait", "busy", "on_time"
_GAINS = "jobs", "done", "on_time"


class _Done(NamedTuple):
    start: float
    end: float
    failed: bool


def observed(period: LoggedPeriod) -> Figures:
    """What the log itself adds up to."""
    log, jobs = period.log, period.jobs()
    tries = (
        [_Done(log.start[row], log.end[row], log.failed[row]) for row in job.rows] for job in jobs
    )
    return _figures(jobs, {name: of.sum() for name, of in _by_job(jobs, tries).items()})


def delays_of_a_failure(period: LoggedPeriod) -> dict[str, float]:
    """What one failure adds to the wait of other jobs, and to those on time.

    It is measured by playing the logged tries, and then each job's last alone, by nearest robot.
    """
    played = []
    for jobs in (period.jobs(), [job._replace(rows=job.rows[-1:]) for job in period.jobs()]):
        site = LoggedSite(period, jobs, period.robots(), repeats_log=True)
        site.play(NearestIdle(site))
        played.append(_played(site))
    added = {name: played[0][name] - played[1][name] for name in ("failures", "wait", "on_time")}
    if (failures := float(added["failures"].sum())) < _FEWEST_FAILURES:
        return {}
    on_time = float(added["on_time"][added["failures"] == 0].sum())
    return {"wait": max(added["wait"].sum(), 0) / failures, "on_time": min(on_time, 0) / failures}


class Tally:
    """A replay's figures, corrected for the errors that the estimate made on like logged tries."""

    def __init__(self, site: LoggedSite, likeness: Likeness, delays: Mapping[str, float]) -> None:
        self._delays = delays
        self.site, self.jobs = site, list(site.jobs.values())
        log, estimate = site.period.log, site.period.estimate
        self.risks = dict.fromkeys(site.jobs, 0.0)
        """The failures that are expected of each job's tries."""
        for attempt, _, _, risk, _ in site.judged:
            self.risks[attempt.job.task] += risk
        self.by_job = _played(site)
        described = np.reshape(
            [one.described for one in site.judged], (-1, estimate.table.shape[1])
        )
        self.balance = likeness.balance(described)
        self.unlike = likeness.unlike_any(described)
        """Which tries have no like case in the log."""
        errors = (log.failed - estimate.logged_risks)[log.in_period]
        self.failures = max(sum(self.risks.values()) + float(self.balance.weights @ errors), 0)

    @cached_property
    def _own_slopes(self) -> dict[str, float]:
        """What one more failure adds to each figure of its job."""
        failures = self.by_job["failures"] - self.by_job["failures"].mean()
        spread = max(failures @ failures, 1e-9)
        slopes = {name: float(failures @ of / spread) for name, of in self.by_job.items()}
        return slopes | {"jobs": 0, "failures": 1, "wait": 0}

    @property
    def slopes(self) -> dict[str, float]:
        """What one more failure adds to each figure in all."""
        return {name: own + self._delays.get(name, 0) for name, own in self._own_slopes.items()}

    @cached_property
    def totals(self) -> dict[str, float]:
        """As they would be with the expected failures in place of those that luck gave."""
        more = self.failures - self.by_job["failures"].sum()
        return {name: of.sum() + more * self.slopes[name] for name, of in self.by_job.items()}

    @property
    def figures(self) -> Figures:
        return _figures(self.jobs, self.totals)

    def by_spell(self, name: str, edges: Floats) -> Floats:
        """A figure in each part of the period, without what its jobs' own failures explain."""
        surprises = self.by_job["failures"] - np.array(list(self.risks.values()))
        spells = edges.searchsorted([job.release for job in self.jobs], "right")
        values = self.by_job[name] - self._own_slopes[name] * surprises
        return np.bincount(spells, values / _scale(self.jobs, name), len(edges) + 1).astype(float)


def savings(seen: Figures, baseline: Tally, proposed: Tally) -> Savings:
    """The baseline less the proposed, or the reverse for figures of which more is better."""
    releases = [job.release for job in baseline.jobs]
    edges = np.unique(np.quantile(releases, np.arange(1, SPELLS) / SPELLS))
    doubt = _variance_of_failures(baseline, proposed)

    def saving(name: str) -> Saving | None:
        before, after = getattr(baseline.figures, name), getattr(proposed.figures, name)
        if before is None or after is None:
            return None
        estimate = (after - before) if name in _GAINS else (before - after)
        variance = doubt * (proposed.slopes[name] / _scale(proposed.jobs, name)) ** 2
        margin = 1.645**2 * (variance + (MISFIT * estimate * (name != "jobs")) ** 2)
        if name not in ("jobs", "failures"):
            gaps = baseline.by_spell(name, edges) - proposed.by_spell(name, edges)
            margin += stdtrit(len(edges), 0.95) ** 2 * len(gaps) * gaps.var(ddof=1)
        if baseline.site.repeats_log and (real := getattr(seen, name)):
            margin += (estimate * (before - real) / max(before, real)) ** 2
        return Saving(estimate, estimate - math.sqrt(margin), estimate + math.sqrt(margin))

    return Savings(*map(saving, _FIGURES))  # type: ignore[arg-type]


def _variance_of_failures(baseline: Tally, proposed: Tally) -> float:
    """That of the correction, of what it could not balance, and of the luck of other choices."""
    log, estimate = baseline.site.period.log, baseline.site.period.estimate
    variances = (estimate.logged_risks * (1 - estimate.logged_risks))[log.in_period]
    variance, weights = 0.0, []
    for tally in (baseline, proposed):
        judged, repeated = tally.site.judged, np.zeros(len(log.start))
        repeated[[one.row for one in judged if one.is_as_logged]] = 1
        weights.append(tally.balance.weights - repeated[log.in_period])
        risks = np.array([one.risk * (not one.is_as_logged) for one in judged])
        variance += risks @ (1 - risks) + risks[tally.unlike].sum() ** 2
    imbalance = baseline.balance.imbalance - proposed.balance.imbalance
    variance += imbalance @ imbalance * variances.mean() / RIDGE
    variance += (weights[0] - weights[1]) ** 2 @ variances
    failures = baseline.by_job["failures"]  # They come in runs, as one brings on a retry.
    return float(variance * max(failures @ failures / max(failures.sum(), 1), 1))


def _played(site: LoggedSite) -> dict[str, Floats]:
    tries: dict[str, list[_Done]] = {name: [] for name in site.jobs}
    for one in (judged.attempt for judged in site.judged):
        tries[one.job.task].append(_Done(one.start, one.end, one.failed))
    return _by_job(list(site.jobs.values()), tries.values())


def _by_job(jobs: Sequence[ReplayedJob], tries: Iterable[Sequence[_Done]]) -> dict[str, Floats]:
    """Each figure for each job. One that nobody took counts for nothing."""
    rows = np.zeros((len(jobs), len(_FIGURES)))
    for row, job, own in zip(rows, jobs, tries, strict=True):
        if own:
            is_done, deadline = not own[-1].failed, job.task.deadline
            row[:3] = 1, is_done, sum(one.failed for one in own)
            row[3:5] = own[0].start - job.release, sum(one.end - one.start for one in own)
            row[5] = is_done and deadline is not None and own[-1].end <= deadline + 1e-3
    return dict(zip(_FIGURES, rows.T, strict=True))


def _scale(jobs: Sequence[ReplayedJob], name: str) -> int:
    """What a figure's total is divided by."""
    return max(sum(job.task.deadline is not None for job in jobs), 1) if name == "on_time" else 1


def _figures(jobs: Sequence[ReplayedJob], totals: Mapping[str, float]) -> Figures:
    count, done, failures, wait, busy, on_time = (
        round(max(float(totals[name]), 0.0), 3) for name in _FIGURES
    )
    has_deadlines = any(job.task.deadline is not None for job in jobs)
    share = min(float(on_time) / _scale(jobs, "on_time"), 1) if has_deadlines else None
    return Figures(round(count), min(done, count), failures, wait, busy, share)
