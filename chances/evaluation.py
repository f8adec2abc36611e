"""How well chances and durations foretell later executions, beside simple rates and medians."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .chance_fit import ChanceFit, OtherSites
from .chances import Chances
from .context import CLOCKS
from .durations import SHORTEST, DurationFit, Durations
from .groups import Flags, Floats, Groups, Ints, Kinds, medians, smoothed
from .history import ExecutionLog

STEPS = 200
"""Later executions are told in about so many steps."""
FEWEST = 10
"""With fewer executions to learn from or to predict, nothing is judged."""
FADING, SMOOTHING = 0.95, 3
"""For the baselines: what each attempt leaves of a pair's counts, and the trials of their prior."""
BANDS = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.95])


class ChanceMeasures(NamedTuple):
    log_loss: float
    brier: float


class Band(NamedTuple):
    """Attempts that were given much the same chance."""

    attempts: int
    predicted: float
    succeeded: float


class ChanceResults(NamedTuple):
    attempts: int
    keys: list[str]
    """Those of the context that matter."""
    methods: dict[str, ChanceMeasures]
    calibration: list[Band]
    """Of crewlog's chances, given the context if any matters."""


class DurationMeasures(NamedTuple):
    log_error: float
    """The mean absolute error of the logarithm: 0.1 is about 10%."""
    covered: float | None
    """The share that lay between the 5% and the 95% quantile."""


class DurationResults(NamedTuple):
    executions: int
    keys: list[str]
    methods: dict[str, DurationMeasures]


def judge_chances(history: ExecutionLog, learned: int, seed: int = 0) -> ChanceResults | None:
    """Fit the first executions. Predict each later one, and only then tell it."""
    fit = ChanceFit(history, learned, OtherSites(), seed)
    later = learned + np.flatnonzero(np.abs(history.outcome[learned:]) == 1)
    if min(len(fit.rows), len(later)) < FEWEST:
        return None
    # A key that gives the outcome away, such as an error code, would leave nothing to check.
    robots, keys = (
        history.shape[0],
        [key for key in fit.keys if key not in (*CLOCKS, *fit.suspects)],
    )
    model = Chances(fit, Kinds(np.zeros(robots, int)), np.full(robots, -np.inf))
    rates = {"pair rates": _Rates(history, 1), "fading pair rates": _Rates(history, FADING)}
    for rate in rates.values():
        rate.add(fit.rows)
    asked = _questions(history, keys)
    chances: dict[str, list[Floats]] = {name: [] for name in (*asked, *rates)}
    for rows in _steps(history, later):
        times = np.nan_to_num(np.fmin(history.start[rows], history.times(rows)), nan=model.latest)
        for name, given in asked.items():
            chances[name].append(
                model.estimate(history.rows(rows, given), times, history.jobs(rows)).now.mean
            )
        for name, rate in rates.items():
            chances[name].append(rate.of(rows))
            rate.add(rows)
        model.add(history, rows)
    won = history.outcome[later] > 0
    joined = {name: np.concatenate(parts) for name, parts in chances.items()}
    methods = {name: _measures(of, won) for name, of in joined.items()}
    return ChanceResults(len(won), keys, methods, _bands(joined[[*asked][-1]], won))


def judge_durations(history: ExecutionLog, learned: int) -> DurationResults | None:
    """Fit the first executions, and predict the later ones of the processes that were timed."""
    fit, later = DurationFit(history, learned), DurationFit(history, len(history.robot)).rows
    later = later[(later >= learned) & np.isin(history.process[later], history.process[fit.rows])]
    later = later[history.seconds[later] > 0]
    if min(len(fit.rows), len(later)) < FEWEST:
        return None
    logs, keys, methods = np.log(history.seconds[later]), fit.keys, {}
    model = Durations(fit, Kinds(np.zeros(history.shape[0], int)))
    for name, given in _questions(history, keys).items():
        lengths = model.estimate(history.rows(later, given))
        low, high = lengths.seconds(0.05), lengths.seconds(0.95)
        covered = (low <= history.seconds[later]) & (history.seconds[later] <= high)
        error = np.abs(lengths.log_median - logs).mean()
        methods[name] = DurationMeasures(float(error), float(covered.mean()))

    known = np.log(history.seconds[fit.rows].clip(SHORTEST))
    of_pair = medians(history.pairs(fit.rows), known, int(np.prod(history.shape)))
    of_process = medians(history.process[fit.rows], known, history.shape[1])[history.process[later]]
    usual = np.where(np.isnan(own_median := of_pair[history.pairs(later)]), of_process, own_median)
    methods["pair medians"] = DurationMeasures(float(np.abs(usual - logs).mean()), None)
    return DurationResults(len(later), keys, methods)


class _Rates:
    """Each pair's share of successes, shrunk to its process's. Its old attempts may fade."""

    def __init__(self, history: ExecutionLog, fading: float) -> None:
        self._history, self._fading = history, fading
        self._counts = np.zeros((2, *history.shape))

    def add(self, rows: Ints) -> None:
        pairs = Groups(self._history.pairs(rows))
        ages = pairs.sizes[pairs.numbers] - 1 - pairs.ranks
        self._counts.reshape(2, -1)[:, pairs.labels] *= self._fading**pairs.sizes
        self._counts += self._history.counts(rows, self._fading ** ages.astype(float))

    def of(self, rows: Ints) -> Floats:
        robot, process, _ = self._history.rows(rows)
        team, own = self._counts.sum(1)[:, process] + 1, self._counts[:, robot, process]
        return smoothed(own, team[0] / team.sum(0), SMOOTHING)


def _questions(history: ExecutionLog, keys: list[str]) -> dict[str, list[str]]:
    """The keys that count, by the name of the method. Those that need not be logged always do."""
    implied = [key for key in keys if key in history.implied_keys[-1]]
    has_more = len(keys) > len(implied)
    return {"crewlog": implied} | ({"crewlog, given the context": keys} if has_more else {})


def _steps(history: ExecutionLog, rows: Ints) -> list[Ints]:
    """Runs of executions, cut so that none of one moment is told before another is predicted."""
    times = history.times(rows)
    cuts = 1 + np.flatnonzero(times[1:] != times[:-1])
    return np.split(rows, cuts[:: len(cuts) // STEPS + 1])


def _measures(chances: Floats, won: Flags) -> ChanceMeasures:
    missed = np.abs(won - chances)
    return ChanceMeasures(float(-np.log1p(-missed).mean()), float((missed**2).mean()))


def _bands(chances: Floats, won: Flags) -> list[Band]:
    bands = BANDS.searchsorted(chances)
    return [
        Band(int(among.sum()), float(chances[among].mean()), float(won[among].mean()))
        for among in (bands == band for band in np.unique(bands))
    ]
