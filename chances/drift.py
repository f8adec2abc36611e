"""How chances move in time: wear, repairs and bursts of failure.

A `Drift` gives each pair, each robot or each process a hidden offset to its log odds. Now and then
the offset is drawn afresh, which makes it a hidden Markov chain that can be filtered exactly. The
offsets leave the long-run chance as it was. Several drifts apply in turn, each to the chances that
those before it predict. Which ones a log has, and how fast and large they are, is learned.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np

from .dispersion import dispersion
from .groups import Flags, Floats, Groups, Ints, expit, logit, smoothed
from .history import ExecutionLog

Scope = Literal["pair", "robot", "process"]

LONGEST_RUN = 512
"""A longer chain is filtered in pieces of so many attempts, side by side."""
EVIDENCE, MILD_EVIDENCE = 5.0, 2.0
"""The gain in log likelihood that a drift must bring, and a mild one, which can do little harm."""
REST_EVIDENCE = 2.0
"""The gain by which a drift that fades with idle time must beat one that does not."""
HEALING_EVIDENCE = 0.5
"""The same for each halving of how long a robot's fault lasts. Lucky successes look like a cure."""
HINT = 2.0
"""Drifts are only sought where earlier residuals foretell later ones by so many standard errors.
Else a wide drift that never moves could gain, by making chances more extreme that were fitted to
these same attempts."""
MOST_DRIFTS = 3
NEVER = 1e15
"""Seconds."""
SLOW, WIDER = 0.02, 1.3
"""A drift that lasts this share of the log is widened so much. The long-run chances are fitted to
the same attempts, and so hide part of its spread."""
WIDEST_COMMON = 0.8
"""The most spread of a slow drift of all processes. A few chains, which seldom move, cannot show
more, and a wider one would magnify every other effect."""
BESIDE_TREND = 0.3
"""The least share of its variance that a slow drift keeps beside a trend."""
LIKELY = 0.1
"""A change with less probability than this lies mostly outside a 90% interval."""

_NODES = 0.86 * np.sinh(np.linspace(-1.75, 1.75, 11))
"""The offsets, in standard deviations. They are closest near zero, where a chance moves most."""
_NORMAL = np.exp(-(_NODES**2) / 2) * np.gradient(_NODES)
_LOG_ODDS = np.linspace(-14, 14, 113)
_SIZES = (1.0, 0.5), (1.0, 1.1), (1.0, 2.4), (0.12, 3.0)
"""The shares and spreads that are tried."""
_FADED = np.linspace(0, 0.4, 17)
"""The shares of a `Horizon` that are tried."""


class Attempts(NamedTuple):
    """Attempts with a known outcome, oldest first."""

    robot: Ints
    """A robot gets a new number when it is serviced."""
    process: Ints
    time: Floats
    won: Flags


def chains(scope: Scope, robot: Ints, process: Ints) -> Ints:
    """A label for each pair, robot or process. A service starts a robot's chains anew."""
    if scope == "pair":
        return robot.astype(np.int64) * 2**31 + process
    return robot if scope == "robot" else process


class Drift(NamedTuple):
    scope: Scope
    share: float
    """The probability that a new offset is not simply zero."""
    spread: float
    """The standard deviation of one that is not."""
    attempts: float
    seconds: float
    """An offset lasts so many attempts on average, or so many seconds if those pass first."""
    longest_rest: float = NEVER
    """The longest pause in the log. Nothing shows that a longer one does any more."""
    shortest_rest: float = 0
    """Few outcomes in the log follow the last one sooner, so the next is not taken to."""

    @property
    def prior(self) -> Floats:
        return _offsets(self.share, self.spread)[0]

    def rates(self, chance: Floats) -> Floats:
        """The chance at each offset, along a new first axis."""
        _, factors, corrections = _offsets(self.share, self.spread)
        log_odds = logit(chance)
        odds = np.multiply.outer(
            factors, np.exp(log_odds + np.interp(log_odds, _LOG_ODDS, corrections))
        )
        return np.asarray(odds / (1 + odds))

    def lasts(self, elapsed: Floats) -> Floats:
        """The probability that an offset lasts from one attempt to the next."""
        rest = np.minimum(np.maximum(elapsed, 0), self.longest_rest)
        return np.asarray(np.exp(-1 / self.attempts - rest / self.seconds))


BREAKDOWNS = Drift("pair", 0.02, 3.0, 300, NEVER), Drift("robot", 0.02, 3.0, 300, NEVER)
"""Rare, large changes are always allowed for, since a log with none so far may yet have one."""


@lru_cache(256)
def _offsets(share: float, spread: float) -> tuple[Floats, Floats, Floats]:
    """The offsets' prior, their odds ratios, and what keeps the mean chance at each `_LOG_ODDS`."""
    prior = share * _NORMAL / _NORMAL.sum() + (1 - share) * (_NODES == 0)
    centres = np.linspace(-19.5, 19.5, 400)
    means = logit(prior @ expit(centres + spread * _NODES[:, None]))
    return prior, np.exp(spread * _NODES), np.interp(_LOG_ODDS, means, centres) - _LOG_ODDS


class Filter:
    """What is believed of one drift's offsets, chain by chain."""

    def __init__(self, drift: Drift) -> None:
        self.drift = drift
        self._slots: dict[int, int] = {}
        self._beliefs, self._times = np.tile(drift.prior, (8, 1)), np.zeros(8)

    def observe(self, attempts: Attempts, expected: Floats) -> Floats:
        """Take in later attempts, and give each one's chance from `expected` and the past."""
        labels = chains(self.drift.scope, *attempts[:2])
        if len(labels) < 16:
            steps = zip(labels.tolist(), attempts.time, attempts.won, expected, strict=True)
            return np.array([self._step(*step) for step in steps])
        runs = _Runs(labels, attempts)
        slots = np.array([self._slot(label) for label in runs.labels.tolist()])
        elapsed = runs.elapsed.copy()
        elapsed[: len(slots)] = runs.times[: len(slots)] - self._times[slots]
        beliefs = np.where(runs.is_first[:, None], self._beliefs[slots], self.drift.prior)
        predicted, after = runs.filtered([self.drift], expected, (elapsed, beliefs.T[:, None]))
        latest = runs.is_last
        self._beliefs[slots[latest]] = after[:, 0, latest].T
        self._times[slots[latest]] = runs.last_times[latest]
        return np.asarray(predicted[0])

    def predict(
        self, robot: Ints, process: Ints, time: Floats | float, chance: Floats
    ) -> tuple[Floats, Floats]:
        """The mean and variance of the next attempt's chance, from what it is with no drift."""
        labels = chains(self.drift.scope, robot, process)
        found = map(self._slots.get, labels.ravel().tolist(), repeat(0))
        slots = np.fromiter(found, np.intp, labels.size).reshape(labels.shape)
        elapsed = np.maximum(time - self._times[slots], self.drift.shortest_rest)
        prior, lasts = self.drift.prior, self.drift.lasts(elapsed)
        beliefs = prior + lasts[..., None] * (self._beliefs[slots] - prior)
        rates = self.drift.rates(chance)
        weighted = beliefs * rates.transpose(*range(1, rates.ndim), 0)
        mean = _short_of_certain(weighted.sum(-1))
        squares = np.einsum("...k,k...->...", weighted, rates)
        is_likely = np.minimum((1 - beliefs[..., len(_NODES) // 2]) / LIKELY, 1) ** 2
        return mean, is_likely * np.maximum(squares - mean**2, 0)

    def _slot(self, label: int) -> int:
        """Where a chain's belief is kept. Slot 0 stays at the prior, for chains never seen."""
        slot = self._slots.setdefault(label, len(self._slots) + 1)
        if slot == len(self._times):
            self._beliefs = np.vstack([self._beliefs, np.tile(self.drift.prior, (slot, 1))])
            self._times = np.append(self._times, np.zeros(slot))
        return slot

    def _step(self, label: int, time: float, won: bool, expected: Floats) -> float:
        slot, prior, rates = self._slot(label), self.drift.prior, self.drift.rates(expected)
        belief = prior + self.drift.lasts(time - self._times[slot]) * (self._beliefs[slot] - prior)
        posterior = belief * (rates if won else 1 - rates)
        self._beliefs[slot], self._times[slot] = posterior / posterior.sum(), time
        return float(_short_of_certain(belief @ rates))


class _Runs:
    """Attempts cut into runs of one chain, and laid out so that all runs take each step together.

    The runs are numbered from the longest. The attempts stand in order of their step, then run.
    """

    def __init__(self, labels: Ints, attempts: Attempts) -> None:
        whole = Groups(labels)
        pieces = (whole.sizes[whole.numbers] - 1 - whole.ranks) // LONGEST_RUN
        runs = Groups(whole.numbers * len(labels) + pieces)
        longest = np.argsort(-runs.sizes, kind="stable")
        self._chains = whole
        self._order = np.lexsort((np.argsort(longest)[runs.numbers], runs.ranks))
        self._widths = np.bincount(runs.ranks).tolist()
        self._won, self.times = attempts.won[self._order], attempts.time[self._order]
        gaps = np.zeros(len(labels))
        gaps[runs.order[1:]] = np.diff(attempts.time[runs.order])
        self.elapsed = np.where(runs.ranks > 0, gaps, 0)[self._order]
        firsts, lasts = (
            runs.order[at][longest] for at in (runs.starts, runs.starts + runs.sizes - 1)
        )
        self.labels, self.last_times = labels[firsts], attempts.time[lasts]
        self.is_first, self.is_last = whole.ranks[firsts] == 0, pieces[firsts] == 0

    def autocorrelation(self, expected: Floats, won: Flags) -> float:
        """How well the last few residuals of a chain foretell its next, in standard errors."""
        order, residuals = self._chains.order, won - expected
        sums, ranks = np.append(0, residuals[order].cumsum()), self._chains.ranks[order]
        variances, places = (expected * (1 - expected))[order], np.arange(len(order))
        windows = (sums[:-1] - sums[places - np.minimum(ranks, size)] for size in (2, 8, 32, 128))
        return max(float(w @ residuals[order] / np.sqrt(w**2 @ variances + 1e-9)) for w in windows)

    def filtered(
        self, drifts: Sequence[Drift], expected: Floats, start: tuple[Floats, Floats] | None = None
    ) -> tuple[Floats, Floats]:
        """Under each drift, the prediction of each attempt, and each run's belief at its end.

        `start` is the seconds before each attempt, and each run's belief before its first. Without
        it this is a trial, in which an attempt is not predicted from others of the same moment.
        Beliefs have the shape (offsets, drifts, runs).
        """
        expected, sizes = expected[self._order], {(d.share, d.spread): d for d in drifts}
        rates = {size: drift.rates(expected) for size, drift in sizes.items()}
        fits = {
            size: np.where(self._won, of, 1 - of).astype(np.float32) for size, of in rates.items()
        }
        likelihoods = np.stack([fits[drift.share, drift.spread] for drift in drifts], 1)
        priors = np.array([drift.prior for drift in drifts], np.float32).T[..., None]
        elapsed, beliefs = start or (self.elapsed, priors)
        lasts = np.array([drift.lasts(elapsed) for drift in drifts], np.float32)
        state = np.broadcast_to(beliefs, (*priors.shape[:2], self._widths[0])).astype(np.float32)
        is_tied = elapsed == 0
        held = state.copy() if start is None and is_tied[self._widths[0] :].any() else None
        totals, first = np.empty_like(lasts), 0
        for width in self._widths:
            step, belief = slice(first, first + width), state[..., :width]
            belief -= priors
            belief *= lasts[:, step]
            belief += priors
            if held is not None:
                np.copyto(held[..., :width], belief, where=~is_tied[step])
            belief *= likelihoods[..., step]
            belief /= belief.sum(0, out=totals[:, step])
            if held is not None:
                (held[..., :width] * likelihoods[..., step]).sum(0, out=totals[:, step])
            first += width
        predicted = np.empty(totals.shape)
        predicted[:, self._order] = _short_of_certain(np.where(self._won, totals, 1 - totals))
        return predicted, state.astype(float)


def fit_drifts(attempts: Attempts, expected: Floats, of_trend: float = 0) -> list[Drift]:
    """The drifts that predict each attempt best, and then breakdowns.

    Args:
        expected: Each attempt's chance but for time.
        of_trend: The variance of the log odds that a trend is to explain, and slow drifts not.
    """
    if len(expected) < 30 or attempts.won.all() or not attempts.won.any():
        return list(BREAKDOWNS)
    scopes: tuple[Scope, ...] = "pair", "robot", "process"
    runs = {scope: _Runs(chains(scope, *attempts[:2]), attempts) for scope in scopes}

    def best(drifts: Sequence[Drift], handicaps: Floats | float = 0) -> tuple[float, Drift, Floats]:
        """Of some drifts of one scope, the best: its gain, itself and its predictions."""
        predicted, _ = runs[drifts[0].scope].filtered(drifts, expected)
        gains = _gains(predicted, expected, attempts.won).sum(1) - handicaps
        return gains.max(), drifts[gains.argmax()], predicted[gains.argmax()]

    def best_at_rest(drifts: Sequence[Drift]) -> tuple[float, Drift, Floats]:
        """The same, where rest must show that it matters, and a fault that it heals quickly."""
        handicaps = {
            drift: REST_EVIDENCE * (drift.seconds < NEVER)
            + HEALING_EVIDENCE * (drift.scope != "process") * max(np.log2(256 / drift.attempts), 0)
            for drift in drifts
        }
        gain, drift, predicted = best(drifts, np.array([handicaps[drift] for drift in drifts]))
        return gain + handicaps[drift], drift, predicted

    chosen: list[Drift] = []
    hopeful = [scope for scope in scopes if runs[scope].elapsed.any()]
    while hopeful and len(chosen) < MOST_DRIFTS:
        hopeful = [s for s in hopeful if runs[s].autocorrelation(expected, attempts.won) > HINT]
        found = [best_at_rest(_candidates(scope, runs[scope].elapsed)) for scope in hopeful]
        found = [entry for entry in found if entry[0] > MILD_EVIDENCE]
        if not found:
            break
        # Where one robot did all the work, its fault looks like the process's. It is the robot's.
        gain, drift, predicted = max(
            found, key=lambda f: f[0] - EVIDENCE * (f[1].scope == "process")
        )
        is_mild = drift.spread == _SIZES[0][1]
        if gain < (MILD_EVIDENCE if is_mild else EVIDENCE):
            break
        _, drift, predicted = best_at_rest(_neighbours(drift))
        lifetime = min(drift.seconds, 4 * drift.attempts * runs[drift.scope].elapsed.mean())
        if lifetime > SLOW * (attempts.time[-1] - attempts.time[0]):
            is_common = drift.scope == "process" and drift.share == 1
            spread = min(drift.spread * WIDER, WIDEST_COMMON if is_common else 3.0)
            left = 1 - 2 * of_trend / (drift.share * spread**2)
            drift = drift._replace(spread=spread * max(left, BESIDE_TREND) ** 0.5)
        chosen.append(drift)
        expected = predicted
        hopeful = [drift.scope for _, drift, _ in found]
    # Breakdowns are taken to be rarer where they would have raised false alarms.
    for usual in BREAKDOWNS:
        _, drift, expected = best([usual, usual._replace(share=usual.share / 10)], np.array([0, 1]))
        chosen.append(drift)
    return chosen


def _short_of_certain(chances: Floats) -> Floats:
    """Beliefs are filtered in single precision, so a sum over them could reach 0 or 1."""
    return np.asarray(np.minimum(np.maximum(chances, 1e-6), 1 - 1e-6))


def _candidates(scope: Scope, elapsed: Floats) -> list[Drift]:
    """Offsets that wear off with attempts, or with time.

    A robot's may outlast any rest. A process's are the site's conditions, which change anyway.
    """
    slowly, longest = 4 * float(elapsed.mean()), float(elapsed.max())
    is_robots = scope != "process"
    paces = [(count, NEVER if is_robots else count * slowly) for count in (8.0, 32.0, 128.0, 512.0)]
    shortest, usual = np.quantile(elapsed[elapsed > 0], [0.05, 0.5]).tolist()
    paces += [(1024.0, usual * gaps) for gaps in (1, 4, 16, 64, 256)]
    rest = longest if is_robots else NEVER
    return [Drift(scope, *size, *pace, rest, shortest) for size in _SIZES for pace in paces]


def _neighbours(drift: Drift) -> list[Drift]:
    """A finer grid around one of the candidates."""
    sizes = [(drift.share, drift.spread * by) for by in (0.75, 1, 1.3)]
    sizes.append((0.4, drift.spread * (1.3 if drift.share > 0.4 else 0.75)))
    return [
        Drift(drift.scope, *size, drift.attempts * by, seconds, *drift[-2:])
        for size in sizes
        for by in (0.5, 1, 2)
        for seconds in [drift.seconds * by if drift.seconds < NEVER else NEVER]
    ]


class Horizon(NamedTuple):
    """With time, a share of each chance gives way to the team's overall rate."""

    share: float = 0.0
    seconds: float = 1.0
    overall: float = 0.5

    def faded(self, chance: Floats, ahead: Floats | float) -> Floats:
        """The chances so many seconds after the latest outcome."""
        lost = self.share * -np.expm1(-np.maximum(ahead, 0) / self.seconds)
        return np.asarray(chance + lost * (self.overall - chance))


def fit_horizon(history: ExecutionLog, rows: Ints) -> Horizon:
    """By how well the first half of some attempts, which are in order, foretells the second."""
    earlier, later = np.array_split(rows, 2)
    if len(later) < 100 or not (span := float(np.ptp(history.times(later)))):
        return Horizon()
    counts, won = history.counts(earlier), history.outcome[later] > 0
    overall = (counts[0].sum() + 1) / (counts.sum() + 2)
    chance = smoothed(counts, smoothed(counts.sum(1), overall)).ravel()[history.pairs(later)]
    gains = _gains(chance + _FADED[:, None] * (overall - chance), chance, won)
    best = gains.sum(1).argmax()
    if gains[best].sum() < MILD_EVIDENCE * dispersion(gains[best], [history.spells(later)]):
        return Horizon()
    return Horizon(float(_FADED[best]), span / 10, float(np.mean(history.outcome[rows] > 0)))


def _gains(predicted: Floats, expected: Floats, won: Flags) -> Floats:
    """In each attempt's log likelihood."""
    return np.asarray(np.log(np.where(won, predicted / expected, (1 - predicted) / (1 - expected))))
