"""How long an attempt takes, by robot, process and context.

The logarithm of the duration follows `Effects`, fitted with Huber's loss so that it is nearly a
median. Each pair has a spread of its own, and the shape of the distribution is the residuals'.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .context import Rows
from .effects import Effects, EffectTerm
from .groups import Floats, Ints, Kinds, entries, logit, medians
from .history import ExecutionLog
from .keyed_fit import KeyedFit
from .regression import Likelihood
from .trees import FEWEST_HELD_OUT, Trees, boost

SHORTEST = 1e-6
"""Seconds. It stands for a duration of zero, which has no logarithm."""
HUBER = 0.4
"""The loss is quadratic within so many mean absolute residuals."""
USUAL_SCALE, LEAST_SCALE = 0.3, 1e-3
"""The mean absolute residual where nothing is known of it, and the least that it can be."""
POOL = 4
"""A pair's own residuals count as much as its process's when it has so many."""
LEAST_GAIN, FEWEST_TO_CHECK = 0.02, 1000
"""With so many executions, context must cut the error on held-out ones by this share. The keys that
need not be logged are judged first, and then the others."""
LATEST = 50
"""A pair's median follows at most so many of the executions since the fit."""

_SHARES = 1 / (1 + np.exp(-np.linspace(-7, 7, 57)))
"""Where the quantiles of the residuals are kept."""
_LOGISTIC = 0.72 * logit(_SHARES)
"""The quantiles of the logistic distribution whose mean absolute value is 1."""


class DurationModel(NamedTuple):
    """The durations for some keys of context."""

    effects: Effects
    offsets: Floats
    """By robot and process, what is added to the effects."""
    scales: Floats
    """By robot and process, the mean absolute residual."""
    quantiles: Floats
    """Of the residuals in units of their scales, at each of `_SHARES`."""
    trees: Trees | None = None

    @property
    def keys(self) -> Sequence[str]:
        return self.effects.keys

    def predict(self, work: Rows) -> tuple[Floats, Floats]:
        """The logarithm of the median seconds, and its variance."""
        mean, variance, _ = self.effects.predict(work)
        mean += self.trees.predict(work) if self.trees else 0
        return mean + entries(self.offsets, work.robot, work.process), variance


class Lengths(NamedTuple):
    """Distributions of durations."""

    log_median: Floats
    """NaN for a process that was never timed."""
    scale: Floats
    quantiles: Floats

    def seconds(self, share: float = 0.5) -> Floats:
        """The duration that this share of attempts stay within."""
        residual = np.interp(logit(np.array(share)), logit(_SHARES), self.quantiles)
        residual -= self.quantiles[len(_SHARES) // 2]
        seconds = np.exp(self.log_median + self.scale * residual)
        unit = 10.0 ** np.ceil(6 - np.log10(seconds))  # So that exp(log(5)) is 5.
        return np.where(seconds < 10 * SHORTEST, 0, np.rint(seconds * unit) / unit)

    @property
    def spread(self) -> Floats:
        """The standard deviation of a log-normal distribution with the same central 80%."""
        low, high = np.interp([0.1, 0.9], _SHARES, self.quantiles)
        return np.asarray(self.scale * (high - low) / 2.563)


class FailureLengths(NamedTuple):
    """By process: the logarithm of a failure's seconds is linear in that of a success's."""

    log_median: Floats
    """Where a success's is `centre`. NaN with fewer than three timed failures."""
    centre: Floats
    slope: Floats
    """0 where failures end in a timeout, and 1 where they take a share of the work."""
    spread: Floats
    counts: Ints

    def beside(self, processes: Ints, seconds: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The median and spread of failures, from those of successes: a row for each process."""
        log_median, centre, slope, own, _ = (of[processes, None] for of in self)
        longer = np.nan_to_num(np.log(np.maximum(seconds, SHORTEST)) - centre)
        failures, is_unknown = np.exp(log_median + slope * longer).round(6), np.isnan(log_median)
        return np.where(is_unknown, seconds, failures), np.where(is_unknown, spread, own)


class DurationFit(KeyedFit[DurationModel]):
    """A fit to those of the first `fitted` executions that were timed and did not fail."""

    def __init__(self, history: ExecutionLog, fitted: int) -> None:
        super().__init__(history, _timed(history, np.arange(fitted), failed=False))

    @cached_property
    def _sample(self) -> Ints:
        rows = self.history.sample(self.rows)
        return rows[np.argsort(self.history.times(rows), kind="stable")]

    @cached_property
    def _centre(self) -> float:
        return float(np.median(_log_seconds(self.history, self._sample)))

    def _logs(self, rows: Ints) -> Floats:
        """What the regression predicts."""
        return _log_seconds(self.history, rows) - self._centre

    def _likelihood(self) -> Likelihood:
        history, rows = self.history, self._sample
        pairs, logs = history.pairs(rows), self._logs(rows)

        def huber(predicted: Floats) -> tuple[Floats, Floats]:
            scales = _scales(pairs, logs - predicted, history.shape)[pairs]
            # The factors make both the gradient's variance and the mean curvature the information.
            weights = 3 / scales**2 / np.maximum(np.abs(logs - predicted) / (HUBER * scales), 1)
            return weights * (logs - predicted), 0.55 * weights

        return huber

    def _loss(self, rows: Ints, predicted: Floats) -> float:
        return float(np.abs(self._logs(rows) - predicted).sum())

    def _keys_that_matter(self) -> list[str]:
        keys, implied = self._regression.keys_that_matter(), self.history.implied_keys[-1]
        if len(self.rows) >= FEWEST_TO_CHECK:
            keys = self._proven(keys, [implied, set(keys) - set(implied)], LEAST_GAIN)
        return keys

    def _model(self, keys: Sequence[str]) -> DurationModel:
        history, rows = self.history, self._sample
        if not len(rows):
            blank = Effects([EffectTerm("all")], [np.zeros((2, 1, 1, 1))])
            return DurationModel(blank, np.zeros((1, 1)), np.full((1, 1), USUAL_SCALE), _LOGISTIC)
        effects, pairs = self._regression.fitted(keys), history.pairs(rows)
        work, is_held_out = history.rows(rows, effects.keys), history.held_out(rows)
        residuals, trees = self._logs(rows) - effects.predict(work)[0], None
        if effects.keys and FEWEST_HELD_OUT <= is_held_out.sum() <= len(rows) - FEWEST_HELD_OUT:
            trial = self._logs(rows) - self._regression.predicted_without(keys, is_held_out)
            trees = boost(work, residuals, trial, is_held_out)
            residuals -= trees.predict(work) if trees else 0
        scales = _scales(pairs, residuals, history.shape)
        # Huber's loss is not quite the median. With no context, a timed pair gets exactly that.
        counts = np.bincount(pairs, minlength=len(scales))
        left = np.nan_to_num(medians(pairs, residuals, len(scales)))
        offsets = self._centre + left * (counts / (counts + POOL) if effects.keys else 1)
        # Trees fit their own rows too well. The quantiles allow for about half of that.
        scales *= trees.optimism**0.5 if trees else 1
        return DurationModel(
            effects,
            offsets.reshape(history.shape),
            scales.reshape(history.shape),
            _quantiles(pairs, residuals, history.shape),
            trees,
        )


def _scales(pairs: Ints, residuals: Floats, shape: tuple[int, int]) -> Floats:
    """Each pair's mean absolute residual, shrunk to its process's, and that to the team's."""
    size = shape[0] * shape[1]
    sums = np.bincount(pairs, np.minimum(np.abs(residuals), 4), size).reshape(shape)
    freedom = np.maximum(np.bincount(pairs, minlength=size) - 1, 0).reshape(shape)
    team = (sums.sum() + USUAL_SCALE / 20) / (freedom.sum() + 1 / 20)
    processes = (sums.sum(0) + POOL * team) / (freedom.sum(0) + POOL)
    return np.asarray(((sums + POOL * processes) / (freedom + POOL)).clip(LEAST_SCALE).ravel())


def _quantiles(pairs: Ints, residuals: Floats, shape: tuple[int, int]) -> Floats:
    """The shape of the residuals in the later half, as the earlier half would have foretold them.

    Measured so, it allows for a pair's pace to change. Where it rests on few, it is logistic.
    """
    half = len(pairs) // 2
    earlier, later = pairs[:half], pairs[half:]
    centres = medians(earlier, residuals[:half], shape[0] * shape[1])
    scales = _scales(earlier, residuals[:half] - centres[earlier], shape)
    is_known = np.bincount(earlier, minlength=len(scales))[later] >= POOL
    errors = ((residuals[half:] - centres[later]) / scales[later])[is_known]
    if not len(errors):
        return _LOGISTIC
    trust = len(errors) * _SHARES * (1 - _SHARES)
    found = np.quantile(errors, _SHARES) - np.median(errors)
    return np.sort(_LOGISTIC + trust / (trust + 2) * (found - _LOGISTIC))


class Durations:
    """A fit, brought up to date with the executions that it did not see."""

    def __init__(self, fit: DurationFit, kinds: Kinds) -> None:
        self._fit, self._kinds, self._history = fit, kinds, fit.history
        self._new_rows: list[Ints] = [np.zeros(0, np.intp)]
        self._updates: dict[int, _Update] = {}
        self._new_failures = np.zeros(fit.history.shape[1], int)

    def add(self, history: ExecutionLog, rows: Ints) -> None:
        """Take in more of the history's executions."""
        self._history = history
        self._new_rows.append(rows)
        self._updates = {}
        if known := vars(self).get("of_failures"):
            np.add.at(self._new_failures, history.process[_timed(history, rows, failed=True)], 1)
            if len(rows) > 100 or (self._new_failures > known.counts / 20).any():
                del self.of_failures
                self._new_failures[:] = 0

    def estimate(self, work: Rows) -> Lengths:
        """The durations of some attempts, given as for `Chances.estimate`."""
        model = self._fit.model(work.context)
        if id(model) not in self._updates:
            self._updates[id(model)] = self._update(model)
        shifts, kept, scales = (of[work.robot, work.process] for of in self._updates[id(model)])
        mean, variance = model.predict(work)
        mean = self._kinds.blended(np.broadcast_to(mean, shifts.shape), self._fitted.sum(1) * 10)
        scales = np.sqrt(scales**2 + variance * kept * 2 / np.pi)
        return Lengths(mean + shifts, scales, model.quantiles)

    @cached_property
    def of_failures(self) -> FailureLengths:
        """From the latest failures, beside what a success of each was expected to take."""
        history, model = self._history, self._fit.model(self._fit.keys)
        rows = _timed(history, np.arange(len(history.robot)), failed=True)[-5000:]
        processes, width = history.process[rows], history.shape[1]
        usual, logs = model.predict(history.rows(rows, model.keys))[0], _log_seconds(history, rows)
        usual = np.broadcast_to(usual, logs.shape)
        counts = np.bincount(processes, minlength=width)
        centre, middle = medians(processes, usual, width), medians(processes, logs, width)
        x, y = usual - centre[processes], logs - middle[processes]
        # Slopes that rest on little are drawn to 0.
        xy, xx = (np.bincount(processes, x * other, width) for other in (y, x))
        slope = np.clip(xy / (xx + USUAL_SCALE**2), 0, 1)
        residuals = y - slope[processes] * x
        offset = medians(processes, residuals, width)
        deviation = medians(processes, np.abs(residuals - offset[processes]), width)
        log_median = np.where(counts >= 3, middle + offset, np.nan)
        return FailureLengths(log_median, centre, slope, deviation / 0.6745, counts)

    @cached_property
    def _fitted(self) -> Floats:
        return np.asarray(self._fit.history.counts(self._fit.rows).sum(0))

    def _update(self, model: DurationModel) -> _Update:
        """Move each pair's median towards that of its new residuals."""
        history, shape = self._history, self._history.shape
        self._new_rows = [np.concatenate(self._new_rows)]
        rows = _timed(history, self._new_rows[0], failed=False)[-LATEST * 400 :]
        scales = entries(model.scales, *np.ogrid[: shape[0], : shape[1]])
        residuals = _log_seconds(history, rows) - model.predict(history.rows(rows, model.keys))[0]
        processes = history.process[rows]
        new_work = np.where(self._fitted.any(0), 0, medians(processes, residuals, shape[1]))
        moved = medians(history.pairs(rows), residuals - new_work[processes], scales.size)
        before = np.minimum(self._fitted + 0.3, LATEST)
        kept = before / (before + history.counts(rows).sum(0))
        shifts = new_work + (1 - kept) * np.nan_to_num(moved).reshape(shape)
        return _Update(shifts, kept, scales)


class _Update(NamedTuple):
    """Tables of robots by processes."""

    shifts: Floats
    kept: Floats
    """The share of the fit's uncertainty that is left."""
    scales: Floats


def _timed(history: ExecutionLog, rows: Ints, *, failed: bool) -> Ints:
    return rows.compress((history.seconds[rows] >= 0) & ((history.outcome[rows] == -1) == failed))


def _log_seconds(history: ExecutionLog, rows: Ints) -> Floats:
    return np.asarray(np.log(history.seconds[rows].clip(SHORTEST, 1e12)))
