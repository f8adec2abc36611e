"""What a replay adds up to, and what one saves against another, with a 90% interval."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import stdtrit

from ...chances.groups import Floats
from .correction import RIDGE, Likeness
from .logged_site import LoggedPeriod, LoggedSite, ReplayedJob
from .result import Figures, Saving, Savings
from .simulation import NearestIdle, Try

SPELLS = 10
"""Jobs close in time share their queues, so the period's luck is measured between so many parts."""
MISFIT = 0.1
"""The standard error, as a share of a saving, that is allowed for a replay's simplifications."""
UNDERSTATED = 0.4
"""Trees see a trouble as milder than it is, so this share more failures may truly be saved."""
_FEWEST_FAILURES = 10

JOBS, DONE, FAILURES, WAIT, BUSY, ON_TIME = range(6)
"""The entries of an array of figures, as in `Figures`."""
_GAINS = np.array([1, 1, -1, -1, -1, 1])
"""Whether more or less of each is better."""


def observed(period: LoggedPeriod) -> Figures:
    """What the log itself adds up to."""
    log, jobs = period.log, period.jobs()
    tries = (
        Try(job.task, "", log.start[row], log.end[row], log.failed[row])
        for job in jobs
        for row in job.rows
    )
    return _figures(jobs, _by_job(jobs, tries).sum(0))


def delays_of_a_failure(period: LoggedPeriod) -> Floats:
    """What one failure adds to the figures of other jobs: to their wait, and to those on time.

    It is measured by playing the logged tries, and then each job's last alone, by nearest robot.
    """
    played, delays = [], np.zeros(len(_GAINS))
    for jobs in (period.jobs(), [job._replace(rows=job.rows[-1:]) for job in period.jobs()]):
        site = LoggedSite(period, jobs, period.robots(), repeats_log=True)
        site.play(NearestIdle(site))
        played.append(_by_job(jobs, (one.attempt for one in site.judged)))
    added = played[0] - played[1]
    if (failures := added[:, FAILURES].sum()) >= _FEWEST_FAILURES:
        delays[WAIT] = max(added[:, WAIT].sum(), 0) / failures
        delays[ON_TIME] = min(added[added[:, FAILURES] == 0, ON_TIME].sum(), 0) / failures
    return delays


class Tally:
    """A replay's figures, corrected for the errors that the estimate made on like logged tries."""

    def __init__(self, site: LoggedSite, likeness: Likeness, delays: Floats) -> None:
        self.site, self.jobs = site, list(site.jobs.values())
        log, estimate = site.period.log, site.period.estimate
        described = np.reshape([one.described for one in site.judged], (-1, len(estimate.is_text)))
        self.weights, self.imbalance = likeness.balance(described)
        self.unlike = likeness.unlike_any(described)
        """Which tries have no like case in the log."""
        by_job = _by_job(self.jobs, (one.attempt for one in site.judged))
        self.failures, risks = by_job[:, FAILURES], dict.fromkeys(site.jobs, 0.0)
        for one in site.judged:
            risks[one.attempt.job.task] += one.risk
        surprises = self.failures - np.array(list(risks.values()))

        centred = self.failures - self.failures.mean()
        own_slopes = centred @ by_job / max(centred @ centred, 1e-9)
        own_slopes[[JOBS, FAILURES, WAIT]] = 0, 1, 0
        self.slopes = own_slopes + delays
        """What one more failure adds to each figure: of its own job, and of others."""
        self.without_luck = by_job - surprises[:, None] * own_slopes
        """Each job's figures, without what the luck of its own tries explains."""
        errors = (log.failed - estimate.logged_risks)[log.in_period]
        more = max(sum(risks.values()) + self.weights @ errors, 0) - self.failures.sum()
        self.figures = _figures(self.jobs, by_job.sum(0) + more * self.slopes)
        """As they would be with the expected failures in place of those that luck gave."""

    def by_spell(self, edges: Floats) -> Floats:
        """The figures of each part of the period."""
        spells = edges.searchsorted([job.release for job in self.jobs], "right")
        totals = np.zeros((len(edges) + 1, len(_GAINS)))
        np.add.at(totals, spells, self.without_luck / _scales(self.jobs))
        return totals


def savings(seen: Figures, baseline: Tally, proposed: Tally) -> Savings:
    """The baseline less the proposed, or the reverse for figures of which more is better."""
    real, before, after = np.array([seen, baseline.figures, proposed.figures], float)
    saved, slopes = _GAINS * (after - before), proposed.slopes / _scales(proposed.jobs)
    releases = [job.release for job in baseline.jobs]
    edges = np.unique(np.quantile(releases, np.arange(1, SPELLS) / SPELLS))
    gaps = baseline.by_spell(edges) - proposed.by_spell(edges)
    squares = stdtrit(len(edges), 0.95) ** 2 * len(gaps) * gaps.var(0, ddof=1)
    squares[FAILURES] = 0  # Their variance is known, and is added next.
    doubt = _variance_of_failures(baseline, proposed)
    squares += 1.645**2 * (doubt * slopes**2 + (MISFIT * saved) ** 2)
    squares[JOBS] = 0
    if baseline.site.repeats_log:
        squares += (saved * (before - real) * (real > 0) / np.fmax(before, real).clip(1e-9)) ** 2
    further = -_GAINS * slopes * UNDERSTATED * max(saved[FAILURES], 0)
    low = saved - np.sqrt(squares) + further.clip(max=0)
    high = saved + np.sqrt(squares) + further.clip(min=0)
    jobs, done, failures, wait, busy, on_time = map(
        Saving._make, np.c_[saved + 0, low, high].tolist()
    )
    return Savings(jobs, done, failures, wait, busy, None if math.isnan(saved[-1]) else on_time)


def _variance_of_failures(baseline: Tally, proposed: Tally) -> float:
    """That of the correction, of what it could not balance, and of the luck of other choices."""
    log, estimate = baseline.site.period.log, baseline.site.period.estimate
    variances = (estimate.logged_risks * (1 - estimate.logged_risks))[log.in_period]
    variance, weights = 0.0, []
    for tally in (baseline, proposed):
        judged, repeated = tally.site.judged, np.zeros(len(log.start))
        repeated[[one.row for one in judged if one.is_as_logged]] = 1
        weights.append(tally.weights - repeated[log.in_period])
        risks = np.array([one.risk * (not one.is_as_logged) for one in judged])
        variance += risks @ (1 - risks) + risks[tally.unlike].sum() ** 2
    imbalance = baseline.imbalance - proposed.imbalance
    variance += imbalance @ imbalance * variances.mean() / RIDGE
    variance += (weights[0] - weights[1]) ** 2 @ variances
    failures = baseline.failures  # They come in runs, as one brings on a retry.
    return float(variance * max(failures @ failures / max(failures.sum(), 1), 1))


def _by_job(jobs: Sequence[ReplayedJob], tries: Iterable[Try]) -> Floats:
    """Each job's figures, from its tries in their order. One that nobody took has zeros."""
    rows, numbers = np.zeros((len(jobs), len(_GAINS))), {j.task.task: n for n, j in enumerate(jobs)}
    for job, _, start, end, failed, *_ in tries:
        row = rows[number := numbers[job.task]]
        if not row[JOBS]:
            row[JOBS], row[WAIT] = 1, start - jobs[number].release
        row[FAILURES] += failed
        row[BUSY] += end - start
        row[DONE] = not failed
        row[ON_TIME] = not failed and job.deadline is not None and end <= job.deadline + 1e-3
    return rows


def _scales(jobs: Sequence[ReplayedJob]) -> Floats:
    """What each figure's total is divided by."""
    return np.append(np.ones(ON_TIME), max(sum(j.task.deadline is not None for j in jobs), 1))


def _figures(jobs: Sequence[ReplayedJob], totals: Floats) -> Figures:
    count, done, failures, wait, busy, share = (totals.clip(0).round(3) / _scales(jobs)).tolist()
    on_time = min(share, 1) if any(job.task.deadline is not None for job in jobs) else None
    return Figures(round(count), min(done, count), failures, wait, busy, on_time)
