"""Failures that stick to a job: fitting the hidden classes, and what a job's outcomes foretell.

A job is the attempts that share a case.
"""

from __future__ import annotations

import numpy as np

from ..mdrs.latent_classes import JobClasses, Trials
from .groups import Flags, Floats, Groups, Ints, expit, logit, smoothed
from .history import ExecutionLog

SAMPLE, FEWEST_REPEATED = 8000, 12
"""The classes are fitted to the latest jobs, of so many attempts in all. So many jobs must have
had more than one attempt."""
REMEMBERED = 200
"""How many of a job's attempts count towards its class."""


def in_job_order(history: ExecutionLog, rows: Ints) -> Ints:
    """Those that have a case, oldest first. Any with no time come first, in the order given."""
    rows = rows[history.jobs(rows) >= 0]
    return np.append(rows[np.isnan(history.times(rows))], history.in_time_order(rows))


def latest_jobs(history: ExecutionLog, rows: Ints) -> Ints:
    """The attempts to fit the classes to: whole jobs, or none if too few were tried again."""
    rows = in_job_order(history, rows)
    jobs = Groups(history.jobs(rows))
    newest_first = np.argsort(-jobs.order[jobs.starts])
    sizes = jobs.sizes[newest_first]
    kept = newest_first[(sizes.cumsum() <= SAMPLE) | (np.arange(len(sizes)) < 2 * FEWEST_REPEATED)]
    is_enough = np.count_nonzero(jobs.sizes[kept] > 1) >= FEWEST_REPEATED
    return rows[np.isin(jobs.numbers, kept) & is_enough][-5 * SAMPLE :]


def trials_of(history: ExecutionLog, rows: Ints) -> Trials:
    """Attempts, each with the log odds that the other jobs' outcomes give its robot and process."""
    won, job = history.outcome[rows] > 0, Groups(history.jobs(rows)).numbers

    def elsewhere(labels: Ints, prior: Floats) -> Floats:
        within = Groups(labels.astype(np.int64) * len(rows) + job).numbers
        counts = [
            np.bincount(labels, of)[labels] - np.bincount(within, of)[within] for of in (won, ~won)
        ]
        return logit(smoothed(np.array(counts), expit(prior)))

    overall = logit(np.full(len(rows), (won.sum() + 1) / (len(rows) + 2)))
    robot, process = history.robot[rows], history.process[rows]
    additive = elsewhere(robot, overall) + elsewhere(process, overall) - overall
    return Trials(job, robot, elsewhere(Groups(history.pairs(rows)).numbers, additive), won)


class JobIndex:
    """Finds the attempts of a job: among some that are sorted once, and those added since."""

    def __init__(self, history: ExecutionLog, rows: Ints) -> None:
        labels = history.jobs(rows)
        order = np.argsort(labels, kind="stable")
        self._labels, self._rows = labels[order], rows[order]
        self._added: dict[int, list[int]] = {}

    def add(self, history: ExecutionLog, rows: Ints) -> None:
        for label, row in zip(history.jobs(rows).tolist(), rows.tolist(), strict=True):
            self._added.setdefault(label, []).append(row)

    def attempts(self, labels: Ints) -> Ints:
        """The latest attempts of some jobs."""
        found: list[int] = []
        for label in set(labels.tolist()) - {-1}:
            first, last = self._labels.searchsorted([label, label + 1]).tolist()
            own = self._rows[max(first, last - REMEMBERED) : last].tolist()
            found += (own + self._added.get(label, [])[-REMEMBERED:])[-REMEMBERED:]
        return np.array(found, np.intp)


def log_likelihoods(chances: Floats, won: Flags) -> Floats:
    """Of each attempt's outcome, from its chance in each class."""
    return np.asarray(np.log(np.where(won[:, None], chances, 1 - chances).clip(1e-9)))


def foretold(classes: JobClasses, chances: Floats, job: Ints, won: Flags) -> Floats:
    """What its job's earlier outcomes add to each attempt's log odds. The attempts are in order."""
    before = Groups(job).sums_before(log_likelihoods(chances, won).T).T
    given = (classes.posterior(before) * chances).sum(1)
    return np.where(job < 0, 0, logit(given) - logit(chances @ classes.weights))


def worth_of(foretelling: Floats, won: Flags) -> Floats:
    """How much each outcome says of other jobs: the less, the more its own job foretold it.

    With these weights, wins and losses stand in the ratio of first attempts, however often the hard
    jobs were tried again (local case-control sampling: Fithian and Hastie, 2014).
    """
    return np.exp(np.minimum(np.where(won, -foretelling, foretelling), 0))
