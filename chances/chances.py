"""The chance that an attempt succeeds, by robot, process, context and time.

Four steps make it. Pooling gives each pair a chance from its own record and those of robots like
it (`model`). The context shifts its log odds (`effects`). Drifts move it by the latest outcomes
(`drift`), and the job's class by those of its case (`jobs`). Where the fit finds no such effects,
the pooled chance is nearly all of it.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..mdrs.latent_classes import JobClasses
from .chance_fit import DRIFT_SAMPLE, ChanceFit, ContextModel
from .context import ONSET, TIME, Numbers, Rows
from .drift import Attempts, Filter
from .groups import Flags, Floats, Groups, Ints, Kinds, expit, logit
from .history import ExecutionLog
from .jobs import JobIndex, foretold, in_job_order, log_likelihoods, worth_of
from .model import Posterior, passed_down
from .streaks import is_breakdown, streaks

KIND_TRIALS = 20
"""The most trials that the record of a robot's told kind is worth to it."""
SERVICED_TRIALS = 8
"""What a poor record from before a service is replaced with: so many trials at the others' rate."""
LATE = 3600
"""An outcome that is reported so many seconds out of order makes the drifts start afresh."""


class Steps(NamedTuple):
    """The chances after each step that makes them."""

    pooled: Floats
    in_context: Floats
    in_form: Floats
    at_job: Floats
    variance: Floats

    @property
    def now(self) -> Posterior:
        return Posterior(self.at_job, self.variance)


class Chances:
    """A fit, brought up to date with the executions that it did not see.

    Args:
        fit: Of the first executions of the history.
        kinds: Those that the robots are told to be of.
        serviced: The time of each robot's last service, or minus infinity.
        until: Leave out the outcomes from after this time.
    """

    def __init__(
        self, fit: ChanceFit, kinds: Kinds, serviced: Floats, until: float = np.inf
    ) -> None:
        self._fit, self._history, self._until = fit, fit.history, until
        self._kinds, self._serviced = kinds, serviced
        self._start = fit.counts
        self._held_back = np.zeros(0, np.intp)
        self._fitted = self._known(fit.rows)
        if until < np.inf or np.isfinite(serviced).any():
            self._start = self._counts(self._fitted, fit.worth)
        self._shared_start = fit.with_shared(self._start)
        self._news = np.zeros_like(self._start)
        self._new_rows: list[Ints] = [np.zeros(0, np.intp)]
        self._pooled = Posterior(*np.array(self._at_start))
        self._stale = np.zeros(len(serviced), bool)
        self._trackers: dict[int, _Tracker] = {}
        self._types: Floats | None = None
        history, recent = fit.history, self._known(fit.recent)
        self._streaks = np.zeros(self._start[0].size, int)
        streaks(history.pairs(recent), history.outcome[recent] > 0, self._streaks)
        self.latest = float(history.times(recent[-1:]).max(initial=-np.inf))
        """The time of the last outcome."""

    def add(self, history: ExecutionLog, rows: Ints) -> None:
        """Take in more of the history's executions. Those with no outcome are passed over."""
        self._history = history
        rows = rows[np.abs(history.outcome[rows]) == 1]
        if self._until < np.inf:
            is_later = history.times(rows) > self._until
            self._held_back, rows = np.append(self._held_back, rows[is_later]), rows[~is_later]
        if not len(rows):
            return
        ordered = history.in_time_order(rows)
        pairs = history.pairs(ordered)
        lengths = streaks(pairs, history.outcome[ordered] > 0, self._streaks)
        counted = rows
        if (broken := is_breakdown(lengths, self._at_start.mean.ravel()[pairs])).any():
            counted = np.setdiff1d(rows, ordered[broken])
        won, weights = history.outcome[counted] > 0, np.ones(len(counted))
        if self._fit.jobs.rank > 1:
            self._job_index.add(history, rows)
            plain = ContextModel(None, np.zeros((1, 1)), (), self._fit.jobs)
            weights = worth_of(self._foretold(plain, counted), won)
        if self.is_since_service(counted).all():
            cells = (~won).astype(np.intp), history.robot[counted], history.process[counted]
            np.add.at(self._news, cells, weights)
        else:
            self._news += self._counts(counted, 1.0, weights)
        self._stale[history.robot[rows]], self._types = True, None
        self._new_rows.append(rows)
        self.latest = float(history.times(ordered[-1:]).max(initial=self.latest))

    def moves_on_to(self, until: float, serviced: Floats) -> bool:
        """Take in the outcomes up to a later time, unless the fit saw some of them or a service."""
        if until < self.latest or until >= self._next_unknown or (serviced != self._serviced).any():
            return False
        self._until, rows, self._held_back = until, self._held_back, self._held_back[:0]
        self.add(self._history, rows)
        return True

    @cached_property
    def _next_unknown(self) -> float:
        times = self._history.times(self._fit.rows)
        return float(times[times > self._until].min(initial=np.inf))

    def estimate(self, work: Rows, time: Floats | float | None, jobs: Ints | None = None) -> Steps:
        """The chances of some attempts.

        Args:
            work: Arrays that broadcast together. If kinds are told, the result's first axis must
                have all the robots.
            time: By default, the moment after the latest outcome.
            jobs: The label of each one's case, along the last axis.
        """
        tracker = self._tracker(self._fit.model(work.context))
        model, cells = tracker.model, (work.robot, work.process)
        pooled = self._with_kinds(self._up_to_date(), cells, self._news)
        chance, doubt = pooled.mean, pooled.variance / (pooled.mean * (1 - pooled.mean))
        if time is not None and self._fit.horizon.share:
            chance = self._fit.horizon.faded(chance, time - self.latest)
        if model.effects:
            if TIME in model.keys and TIME not in work.context:
                work = self._with_trend(work, self.latest if time is None else time, True)
            if ONSET in model.keys:
                moment = Numbers(np.atleast_1d(self.latest if time is None else time))
                work = work._replace(context={**work.context, ONSET: moment})
            shift, variance = model.shift(work)
            chance = expit(logit(chance) + self._kinds.blended(shift, self._experience))
            doubt = doubt + 1 - 1 / (1 + variance * chance * (1 - chance))
        in_context, robot = chance, work.robot * 2 + 1  # As it is since its last service.
        for drift in tracker.filters:
            chance, variance = drift.predict(
                robot, work.process, self.latest if time is None else time, chance
            )
            doubt = doubt + variance / (chance * (1 - chance))
        in_form = chance
        if jobs is not None and model.jobs.rank > 1 and jobs.max() >= 0:
            classes, weights = self.jobs(work.context, jobs)
            chance = (classes.chances(chance, work.robot) * weights).sum(-1)
        variance = np.minimum(doubt, 0.9) * chance * (1 - chance)
        return Steps(pooled.mean, in_context, in_form, chance, variance)

    def jobs(self, keys: Iterable[str], labels: Ints) -> tuple[JobClasses, Floats]:
        """The classes that go with some keys, and the probability of each for each of some jobs."""
        model, history = self._fit.model(keys), self._history
        classes = model.jobs
        evidence = np.zeros((len(labels), classes.rank))
        if classes.rank > 1 and len(rows := self.attempts_at(labels)):
            # The failure of a robot that was failing anyway says little of the job.
            forms = self._tracker(model).form
            form = np.array([forms.get(row, 0.0) for row in rows.tolist()])
            chances = self._by_class(model, rows, form)
            known, of_label = np.unique(labels, return_inverse=True)
            fits = log_likelihoods(chances, history.outcome[rows] > 0)
            np.add.at(evidence, known.searchsorted(history.jobs(rows)), fits)
            evidence = evidence[of_label]
        return classes, classes.posterior(evidence)

    def attempts_at(self, labels: Ints) -> Ints:
        """The attempts that count towards the classes of some jobs."""
        return self._job_index.attempts(labels) if (labels >= 0).any() else labels[:0]

    @cached_property
    def _job_index(self) -> JobIndex:
        return JobIndex(self._history, self._fitted)

    def _work(self, rows: Ints, model: ContextModel) -> Rows:
        """Some executions as a model takes them."""
        work = self._history.rows(rows, model.keys)
        if TIME not in work.context:
            return work
        return self._with_trend(work, work.context[TIME].numbers, self.is_since_service(rows))

    def _with_trend(self, work: Rows, time: Floats | float, is_since_service: Flags | bool) -> Rows:
        """A trend goes no further than the fit saw the robot work, and a service ends it."""
        is_reset = np.isfinite(self._serviced[work.robot]) & is_since_service
        times = np.where(is_reset, np.nan, np.clip(time, *self._fit.spans[:, work.robot]))
        return work._replace(context={**work.context, TIME: Numbers(times)})

    def _by_class(self, model: ContextModel, rows: Ints, form: Floats | float = 0) -> Floats:
        """The chance that each of some executions had in each class of job."""
        work = self._work(rows, model)
        usual = logit(self._at_start.mean[work.robot, work.process]) + model.shift(work)[0]
        return model.jobs.chances(expit(usual + form), work.robot)

    def _foretold(self, model: ContextModel, rows: Ints) -> Floats:
        """What the earlier outcomes of its job added to the log odds of each of some executions."""
        history, result = self._history, np.zeros(len(rows))
        if model.jobs.rank > 1 and len(known := self._job_index.attempts(history.jobs(rows))) > 1:
            whole = in_job_order(history, np.union1d(rows, known))
            chances, won = self._by_class(model, whole), history.outcome[whole] > 0
            _, asked, found = np.intersect1d(rows, whole, assume_unique=True, return_indices=True)
            result[asked] = foretold(model.jobs, chances, history.jobs(whole), won)[found]
        return result

    def kinship(self, robot: int) -> Floats:
        """For each robot, the probability that it is of the same hidden type as this one."""
        if self._types is None:
            self._types = self._fit.predictor.types(*self._shared_start + self._news)
        return np.asarray(self._types @ self._types[robot])

    def is_since_service(self, rows: Ints) -> Flags:
        """Which executions came after their robot's last service, if it has had one.

        A service told with no time has the wall clock's, which a log's own clock may be far from.
        So an execution is placed by when it ran or by when it was told, whichever is nearer.
        """
        history = self._history
        serviced = self._serviced[history.robot[rows]]
        since = np.isneginf(serviced)
        if not since.all():
            rows, serviced = rows[~since], serviced[~since]
            ran, told = history.times(rows) - serviced, history.told_at[rows] - serviced
            since[~since] = np.where(np.abs(told) < np.abs(ran), told, ran) > 0
        return np.asarray(since)

    def _known(self, rows: Ints) -> Ints:
        return rows if self._until == np.inf else rows[~(self._history.times(rows) > self._until)]

    def _counts(self, rows: Ints, worth: Floats | float, weights: Floats | None = None) -> Floats:
        """Wins and losses, with a record from before a service made no worse than the others'."""
        since = self.is_since_service(rows)
        weights = np.ones(len(rows)) if weights is None else weights
        counts, old = (self._history.counts(rows, weights * of) * worth for of in (since, ~since))
        if old.any():
            team = self._fit.with_shared(self._fit.counts)
            others = team.sum(1, keepdims=True) - team + np.array([1.6, 0.4])[:, None, None]
            trials = old.sum(0)
            typical = others / others.sum(0) * np.minimum(trials, SERVICED_TRIALS)
            counts += np.where(old[1] * others.sum(0) > others[1] * trials, typical, old)
        return counts

    @cached_property
    def _at_start(self) -> Posterior:
        if self._start is self._fit.counts:
            return self._fit.pooled
        return self._fit.predictor.estimate(*self._shared_start)

    @cached_property
    def _experience(self) -> Floats:
        """How many outcomes of each robot the fit saw."""
        return np.asarray(self._fit.counts.sum((0, 2)))

    def _up_to_date(self) -> Posterior:
        if self._stale.any():
            robots = np.flatnonzero(self._stale)
            news = self._news[:, robots]
            self._pooled.mean[robots], self._pooled.variance[robots] = self._fit.predictor.estimate(
                *self._shared_start[:, robots] + news, news=news
            )
            self._stale[:] = False
        return self._pooled

    def _with_kinds(self, pooled: Posterior, cells: tuple[Ints, Ints], news: Floats) -> Posterior:
        """Some of the pooled chances, where a short record leans on the robot's kind."""
        mean, variance = pooled.mean[cells], pooled.variance[cells]
        if not self._kinds:
            return Posterior(mean, variance)
        own = self._shared_start[:, *cells] + news[:, *cells]
        wins, losses = self._kinds.sums_of_others(own)
        trials = np.maximum(wins + losses, 1e-9)
        lent = passed_down(trials, np.array(KIND_TRIALS, float)) * 4 / (4 + own.sum(0))
        size = mean * (1 - mean) / variance - 1
        mean = (mean * size + lent * wins / trials) / (size + lent)
        return Posterior(mean, mean * (1 - mean) / (size + lent + 1))

    def _tracker(self, model: ContextModel) -> _Tracker:
        """The drifts of a model, with every outcome so far taken in."""
        history, tracker = self._history, self._trackers.get(id(model))
        if tracker and tracker.batches == len(self._new_rows):
            return tracker
        news = np.concatenate(self._new_rows[tracker.batches if tracker else 0 :])
        ordered = history.in_time_order(news)
        if tracker and len(ordered) and history.times(ordered[:1])[0] < tracker.latest - LATE:
            del self._trackers[id(model)]
            return self._tracker(model)
        rows = ordered
        if tracker is None:
            tracker = self._trackers[id(model)] = _Tracker(model, self._expectations())
            fitted = self._fit.recent if self._until == np.inf else self._fitted
            rows = history.in_time_order(np.append(fitted, ordered))[-DRIFT_SAMPLE:]
        tracker.batches = len(self._new_rows)
        if len(rows):
            robot = history.robot[rows] * 2 + self.is_since_service(rows)
            is_news = np.isin(rows, ordered) if rows is not ordered else np.True_
            shifts = model.shift(self._work(rows, model))[0], self._foretold(model, rows)
            tracker.observe(history, rows, robot, is_news, *shifts)
        return tracker

    def _expectations(self) -> Floats:
        """Beta pseudo-counts for each pair's chance before any news."""
        everything = np.ix_(*map(np.arange, self._start.shape[1:]))
        mean, variance = self._with_kinds(
            self._at_start, (everything[0], everything[1]), np.zeros_like(self._news)
        )
        return np.asarray(np.array([mean, 1 - mean]) * (mean * (1 - mean) / variance - 1))


class _Tracker:
    """Feeds a model's drifts each outcome, with the chance that it had but for them."""

    def __init__(self, model: ContextModel, expectations: Floats) -> None:
        self.model, self._counts = model, expectations.reshape(2, -1)
        self.filters = [Filter(drift) for drift in model.drifts]
        self.batches, self.latest = 0, -np.inf
        self.form: dict[int, float] = {}
        """By row, what the drifts added to an attempt's log odds. Kept only if jobs differ."""

    def observe(
        self,
        history: ExecutionLog,
        rows: Ints,
        robot: Ints,
        is_news: Flags | np.bool_,
        of_context: Floats,
        of_job: Floats,
    ) -> None:
        pairs, won = history.pairs(rows), history.outcome[rows] > 0
        news = np.array([won, ~won], float) * is_news * worth_of(of_job, won)
        counts = self._counts[:, pairs] + (Groups(pairs).sums_before(news) if len(rows) > 1 else 0)
        np.add.at(self._counts.T, pairs, news.T)
        log_odds = np.log(counts[0] / counts[1]) + of_context + of_job
        attempts = Attempts(robot, history.process[rows], history.times(rows), won)
        expected = expit(log_odds)
        for drift in self.filters:
            expected = drift.observe(attempts, expected)
        if self.model.jobs.rank > 1:
            self.form.update(zip(rows.tolist(), (logit(expected) - log_odds).tolist(), strict=True))
        self.latest = max(self.latest, float(attempts.time[-1]))
