"""What a fit learns about chances: the robots' types, the effects of context, and the drifts."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..mdrs.latent_classes import JobClasses, Trials, decompose, refitted
from .context import CLOCKS, TIME, Numbers, Rows
from .dispersion import dispersion
from .drift import Attempts, Drift, Horizon, fit_drifts, fit_horizon
from .effects import Effects
from .fit import fit_outcomes
from .groups import Flags, Floats, Groups, Ints, entries, expit, logit
from .history import ExecutionLog
from .jobs import foretold, in_job_order, latest_jobs, trials_of, worth_of
from .keyed_fit import KeyedFit
from .model import OutcomeModel, Posterior, Predictor
from .regression import Likelihood
from .separation import nearly_separates
from .streaks import is_breakdown, streaks

DRIFT_SAMPLE = 20_000
"""How many of the latest attempts the drifts are learned from, and then follow."""


class OtherSites(NamedTuple):
    """What other sites know."""

    counts: Floats | None = None
    """Shape (2, robots, processes). Their wins and losses of this site's robots."""
    strangers: Floats | None = None
    """The same for the robots that only they have."""


class ContextModel(NamedTuple):
    """How some keys of context, time and the job move a pair's pooled chance."""

    effects: Effects | None
    reference: Floats
    """By robot and process, the log odds of `effects` that mean no shift."""
    drifts: Sequence[Drift]
    jobs: JobClasses

    @property
    def keys(self) -> Sequence[str]:
        return self.effects.keys if self.effects else ()

    def shift(self, rows: Rows) -> tuple[Floats, Floats]:
        """What the context adds to the log odds, and the variance of that."""
        if self.effects is None:
            return np.zeros(1), np.zeros(1)
        mean, variance, from_context = self.effects.predict(rows)
        reference = entries(self.reference, rows.robot, rows.process)
        return _moderated(mean, variance) - reference, from_context


class ChanceFit(KeyedFit[ContextModel]):
    """A fit to those of the first `fitted` executions that succeeded or failed."""

    def __init__(
        self, history: ExecutionLog, fitted: int, shared: OtherSites, seed: int = 0
    ) -> None:
        super().__init__(history, np.flatnonzero(np.abs(history.outcome[:fitted]) == 1))
        self.shared, self._seed = shared, seed

    @cached_property
    def worth(self) -> Floats:
        """Shape (2, robots, processes): how much each of a pair's wins and losses counts."""
        counts, weighted = (self.history.counts(self.rows, w) for w in (None, self._pooled_weights))
        return np.divide(weighted, counts, out=np.ones_like(counts), where=counts > 0)

    @cached_property
    def counts(self) -> Floats:
        """The wins and losses of this site alone, at their worth."""
        return self.history.counts(self.rows) * self.worth

    def with_shared(self, counts: Floats) -> Floats:
        """Counts of this site's robots, with what other sites have of them."""
        return counts if self.shared.counts is None else counts + self.shared.counts

    @cached_property
    def types(self) -> OutcomeModel:
        counts = self.with_shared(self.counts)
        if self.shared.strangers is not None:
            counts = np.hstack([counts, self.shared.strangers])
        return fit_outcomes(counts[0], counts[1], seed=self._seed)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.types)

    @cached_property
    def pooled(self) -> Posterior:
        """Every pair's chance over all time and context."""
        return self.predictor.estimate(*self.with_shared(self.counts))

    @cached_property
    def recent(self) -> Ints:
        """The latest attempts that have a time, oldest first."""
        rows = self.rows
        if len(rows) > 2 * DRIFT_SAMPLE:
            times = np.nan_to_num(self.history.times(rows), nan=-np.inf)
            rows = rows[times >= np.partition(times, -DRIFT_SAMPLE)[-DRIFT_SAMPLE]]
        return self.history.in_time_order(rows)[-DRIFT_SAMPLE:]

    @cached_property
    def spans(self) -> Floats:
        """Shape (2, robots): the times of each one's first and last outcome, or NaN."""
        spans, robot = np.full((2, self.history.shape[0]), np.nan), self.history.robot[self.rows]
        np.fmin.at(spans[0], robot, times := self.history.times(self.rows))
        np.fmax.at(spans[1], robot, times)
        return spans

    @cached_property
    def horizon(self) -> Horizon:
        return fit_horizon(self.history, self.recent)

    @cached_property
    def jobs(self) -> JobClasses:
        """The classes of job, where no context is given."""
        if not len(self._job_sample):
            return JobClasses.single()
        return decompose(self._job_trials, self.history.shape[0])

    @cached_property
    def _job_sample(self) -> Ints:
        return latest_jobs(self.history, self.rows)

    @cached_property
    def _job_trials(self) -> Trials:
        return trials_of(self.history, self._job_sample)

    @cached_property
    def _pooled_weights(self) -> Floats:
        """The weights, less for what an attempt's job had foretold."""
        weights = self._weights.copy()
        if self.jobs.rank > 1:
            rows = in_job_order(self.history, self.rows)
            job, robot, log_odds, won = trials_of(self.history, rows)
            foretelling = foretold(self.jobs, self.jobs.factors(log_odds, robot), job, won)
            weights[self.rows.searchsorted(rows)] *= worth_of(foretelling, won)
        return weights

    @cached_property
    def _breakdowns(self) -> tuple[Flags, Flags]:
        """Which recent attempts prolong an improbable streak, and which are part of one."""
        pairs, won = self.history.pairs(self.recent), self.history.outcome[self.recent] > 0
        wins, losses = self.history.counts(self.rows).reshape(2, -1)
        lengths = streaks(pairs, won, np.zeros(len(wins), int))
        prolongs = is_breakdown(lengths, (wins / (wins + losses + 1))[pairs])
        runs = (Groups(pairs).ranks - lengths) * len(wins) + pairs
        return prolongs, ~won & np.isin(runs, runs[prolongs])

    @cached_property
    def _weights(self) -> Floats:
        """How much each attempt says of its pair's long-run chance.

        A breakdown's later failures say nothing. Where outcomes come in bursts, the attempts of one
        burst share their weight, by the design effect of a cluster sample.
        """
        history, rows, recent = self.history, self.rows, self.recent
        weights = np.ones(len(rows))
        weights[rows.searchsorted(recent[self._breakdowns[0]])] = 1e-3

        pairs, won = history.pairs(rows), history.outcome[rows] > 0
        rates = np.bincount(pairs, weights * won)[pairs] / np.bincount(pairs, weights)[pairs]
        residuals = weights * (won - rates)
        spells = history.spells(rows)
        bursts = Groups(spells * np.prod(history.shape) + pairs).numbers
        others = np.maximum(np.bincount(bursts, weights) - 1, 0)
        excess = dispersion(residuals, [spells], pairs, weights) - 1
        squares = np.bincount(bursts, residuals**2)
        noise = np.sqrt(2 * squares**2 @ (others / (others + 1)))
        if not noise or not excess * squares.sum() > 2.5 * noise:
            return weights
        correlation = min(excess * squares.sum() / (squares @ others), 0.9)
        return np.asarray(weights / (1 + correlation * others[bursts]))

    def _likelihood(self) -> Likelihood:
        history, rows = self.history, self._sample
        won = history.outcome[rows] > 0
        weights = self._weights[self.rows.searchsorted(rows)]
        weights[np.isin(rows, self.recent[self._breakdowns[1]])] = 1e-3  # It is no trend.

        def likelihood(log_odds: Floats) -> tuple[Floats, Floats]:
            chance = expit(log_odds)
            return weights * (won - chance), weights * chance * (1 - chance)

        return likelihood

    def _loss(self, rows: Ints, predicted: Floats) -> float:
        return float(np.logaddexp(0, -self.history.outcome[rows] * predicted).sum())

    def _keys_to_try(self) -> list[str]:
        return [*super()._keys_to_try(), *CLOCKS]

    def _keys_that_matter(self) -> list[str]:
        history, rows, keys = self.history, self._sample, self._keys_to_try()
        if not np.ptp(history.outcome[rows]):
            return []
        left_out = TIME, *self._suspects_among(keys)
        trusted = [key for key in keys if key not in left_out]
        self._regression.find_rules(trusted, history.periods_of(rows))
        # A trend must go on.
        return self._proven(self._regression.keys_that_matter(), [[TIME]], 0)

    @cached_property
    def suspects(self) -> list[str]:
        """The keys that matter so much that they may well be effects of the outcome."""
        return self._suspects_among(self.keys)

    def _suspects_among(self, keys: Collection[str]) -> list[str]:
        history, failed = self.history, self.history.outcome[self._sample] < 0
        unsettled = set(keys) - {*CLOCKS, *history.beforehand, *history.implied_keys[-1]}
        columns = history.rows(self._sample, sorted(unsettled)).context.items()
        return [key for key, of in columns if nearly_separates(of.numbers, of.codes, failed)]

    def _model(self, keys: Sequence[str]) -> ContextModel:
        history, model = self.history, ContextModel(None, np.zeros((1, 1)), (), self.jobs)
        if keys and (effects := self._regression.fitted(keys)).keys:
            robots, processes = np.ogrid[: history.shape[0], : history.shape[1]]
            plain = self._regression.fitted().predict(Rows(robots, processes, {}))
            reference = np.broadcast_to(_moderated(*plain[:2]), history.shape)
            model = model._replace(effects=effects, reference=reference)
            # Pooled rates are blind to context. The more it explains, the less they are trusted.
            trust = 1 / (1 + model.shift(history.rows(self._sample, keys))[0].var())
            model = model._replace(
                reference=trust * reference + (1 - trust) * logit(self.pooled.mean)
            )
        if model.keys and self.jobs.rank > 1:  # The context explains part of a job's difficulty.
            shift = model.shift(history.rows(self._job_sample, model.keys))[0]
            trials = self._job_trials._replace(log_odds=self._job_trials.log_odds + shift)
            model = model._replace(jobs=refitted(self.jobs, trials))
        # The model with every key sees time most clearly, unless a key gives the outcome away.
        trusted = [key for key in self.keys if key not in self.suspects]
        if set(keys) < set(trusted):
            return model._replace(drifts=self.model(trusted).drifts)
        rows = history.rows(self.recent, model.keys)
        # A trend that is fitted to the same attempts would hide how crooked their true path is.
        timeless = {**rows.context, TIME: Numbers(np.full(len(self.recent), np.nan))}
        shift = model.shift(rows._replace(context=timeless))[0]
        trend = model.shift(rows)[0] - shift if TIME in model.keys else np.zeros(1)
        expected = expit(logit(self.pooled.mean[rows.robot, rows.process]) + shift)
        won = history.outcome[self.recent] > 0
        if model.jobs.rank > 1:
            by_class = model.jobs.chances(expected, rows.robot)
            foretelling = foretold(model.jobs, by_class, history.jobs(self.recent), won)
            expected = expit(logit(expected) + foretelling)
        attempts = Attempts(rows.robot, rows.process, history.times(self.recent), won)
        return model._replace(drifts=fit_drifts(attempts, expected, float(trend.var())))


def _moderated(mean: Floats, variance: Floats) -> Floats:
    """The log odds of the mean chance, when the log odds are normal (MacKay, 1992)."""
    return np.asarray(mean / np.sqrt(1 + np.pi / 8 * variance))
