"""The chance that a trial succeeds, for each cell of a table of wins and losses.

Rows come in hidden types. Each column has a rate near the overall one, each type a rate near its
column's, and each cell a rate near its type's, tilted by its row's general level. How near is
learned, so a table with no types gets additive rates, and one with no pattern its own cells' rates.

A model holds nothing about any one row. It judges a row by the row's counts alone, so new trials
and new rows need no refit:

>>> wins, losses = trials = np.array([[[9], [1]], [[1], [9]]])
>>> predictor = Predictor(OutcomeModel.blank(columns=1))
>>> predictor.estimate(wins, losses, news=trials).mean.round(1).tolist()
[[0.8], [0.2]]
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .groups import Floats, Ints

Counts = NDArray[np.number[Any]]
Number = TypeVar("Number", float, Floats)

TYPES = 16
"""The most types that one draw tells apart."""

LEVELS = np.linspace(-2.4, 2.4, 9)
"""The general levels that a row can have, in standard deviations."""
LEVEL_PRIOR = -(LEVELS**2) / 2

CAUTION = 0.05
"""Added to each type's wins and losses, so that a few wins in a flawless column prove little."""

ODDS, COLUMN, TYPE, CELL, SPREAD = range(5)
USUAL_SETTINGS = np.log([1.0, 8.0, 4.0, 12.0, 0.3])
"""Logarithms of the overall odds; of the Beta concentrations of a column, a type and a cell around
the rate above them; and of the standard deviation of rows' levels, in log odds."""


def passed_up(trials: Number, concentration: Number) -> Number:
    """What each trial of a rate is worth as evidence of the rate that it scatters around."""
    return (concentration + 1) / (concentration + trials)


def passed_down(trials: Number, concentration: Number) -> Number:
    """The concentration of a rate that scatters around one known from so many trials."""
    return concentration * trials / (concentration + trials + 1)


def types_in_use(members: Floats) -> tuple[Ints, Floats]:
    """By draw, the types with members and one for all the rest, and their log weights."""
    kept = min(int((members > 1e-9).sum(1).max()) + 1, TYPES)
    largest = np.argsort(-members, axis=1, kind="stable")[:, :kept]
    weights = np.take_along_axis(members, largest, 1) + 1 / TYPES
    weights[:, -1] += (TYPES - kept) / TYPES
    return largest, np.log(weights)


class Posterior(NamedTuple):
    """The posterior mean and variance of some rates."""

    mean: Floats
    variance: Floats

    def interval(self, mass: float = 0.9) -> tuple[Floats, Floats]:
        """The central interval of the Beta distributions that have these moments.

        >>> [round(float(end), 2) for end in Posterior(np.array(0.5), np.array(1 / 12)).interval()]
        [0.05, 0.95]
        """
        mean, variance = self.mean[..., None], self.variance[..., None]
        size = mean * (1 - mean) / variance - 1
        a, b = mean * size, (1 - mean) * size
        # The density is smooth in log odds, where a short grid integrates it well.
        deviation = np.sqrt(1 / a + 1 / b + 1 / a**2 + 1 / b**2)
        grid = np.log(a / b) + deviation * np.sinh(np.linspace(-2.6, 2.6, 64))
        density = a * grid - size * np.logaddexp(0, grid)
        density = np.exp(density - density.max(-1, keepdims=True))
        widths = np.diff(grid)
        slices = (density[..., 1:] + density[..., :-1]) * widths + 1e-300
        slices /= slices.sum(-1, keepdims=True)
        before = slices.cumsum(-1) - slices

        def quantile(share: float) -> Floats:
            odds = grid[..., 0] + (widths * np.clip((share - before) / slices, 0, 1)).sum(-1)
            return np.asarray((1 + np.tanh(odds / 2)) / 2)

        low, high = quantile((1 - mass) / 2), quantile((1 + mass) / 2)
        return np.minimum(low, self.mean), np.maximum(high, self.mean)


class OutcomeModel(NamedTuple):
    """Draws from the posterior of the types."""

    settings: Floats
    """Shape (draws, settings); see `USUAL_SETTINGS`."""
    members: Floats
    """Shape (draws, types): how many rows are of each type."""
    tallies: Floats
    """Shape (draws, types, columns, 2): wins and losses, discounted to what they say of a type."""

    @classmethod
    def blank(cls, columns: int, draws: int = 1) -> OutcomeModel:
        """The model that has seen nothing."""
        settings = np.tile(USUAL_SETTINGS, (draws, 1))
        return cls(settings, np.zeros((draws, TYPES)), np.zeros((draws, TYPES, columns, 2)))

    def with_columns(self, columns: NDArray[np.intp]) -> OutcomeModel:
        """The model over other columns, each given by its position here, or -1 if it is new."""
        padded = np.pad(self.tallies, ((0, 0), (0, 0), (0, 1), (0, 0)))
        return self._replace(tallies=padded[:, :, columns])


class Predictor:
    """A model's rates for each type and level, laid out to judge rows quickly."""

    def __init__(self, model: OutcomeModel) -> None:
        odds, column, kind, cell, spread = np.exp(model.settings).T[..., None, None, None]
        self._cell = cell[..., 0]
        largest, weights = types_in_use(model.members)
        own = model.tallies[np.arange(len(largest))[:, None], largest]

        lent = own * passed_up(own.sum(3, keepdims=True), kind)
        overall = column * np.concatenate([odds, np.ones_like(odds)], 3) / (odds + 1)
        others = overall + lent.sum(1, keepdims=True) - lent
        size = others.sum(3, keepdims=True)
        posterior = (own + others / size * passed_down(size, kind) + CAUTION)[:, :, None]
        tilted = posterior[..., 0] * np.exp(spread * LEVELS[:, None])
        rates = tilted / (tilted + posterior[..., 1])
        doubts = rates * (1 - rates) / (posterior.sum(4) + 1)

        shape = len(own), -1, own.shape[2]
        self._rates, self._doubts = rates.reshape(shape), doubts.reshape(shape)
        self._log_wins, self._log_losses = np.log(self._rates).mT, np.log1p(-self._rates).mT
        self._log_prior = (weights[..., None] + LEVEL_PRIOR).reshape(len(own), 1, -1)

    def estimate(self, wins: Counts, losses: Counts, *, news: Counts | None = None) -> Posterior:
        """The rate of every cell of some rows, tried or not.

        `news` is those of the wins and losses, stacked, that the fit did not see. They weigh more
        than the rest, which have had their say in the types' rates already.
        """
        new_wins, new_losses = np.zeros((2, *wins.shape)) if news is None else news
        result = Posterior(*np.empty((2, *wins.shape)))
        for rows, belief in self._beliefs(wins, losses):
            mean = belief @ self._rates
            between = belief @ self._rates**2 - mean**2  # From not knowing the type and level.
            within = belief @ self._doubts  # From not knowing the type's rate.
            size = self._cell
            for won, lost in (
                (wins[rows] - new_wins[rows], losses[rows] - new_losses[rows]),
                (new_wins[rows], new_losses[rows]),
            ):
                kept = size / (size + won + lost)
                mean = kept * (mean + won / size)
                between, within = between * kept**2, within * kept**2
                room = np.maximum(mean * (1 - mean) - between, 1e-18)
                variance = within + (room - within) / (size + won + lost + 1)
                size, within = room / variance - 1, np.zeros_like(within)
            result.mean[rows] = mean.mean(0)
            result.variance[rows] = mean.var(0) + (between + variance).mean(0)
        return result

    def types(self, wins: Counts, losses: Counts) -> Floats:
        """A vector for each row. Two share a type with the probability of their dot product."""
        beliefs = np.concatenate([belief for _, belief in self._beliefs(wins, losses)], 1)
        types = beliefs.reshape(len(beliefs), len(wins), -1, len(LEVELS)).sum(3)
        return np.asarray(types.transpose(1, 0, 2).reshape(len(wins), -1) / np.sqrt(len(types)))

    def _beliefs(self, wins: Counts, losses: Counts) -> Iterator[tuple[slice, Floats]]:
        """For a batch of rows at a time, the posterior of each one's type and level by draw."""
        batch = 1 + 2**17 // (len(self._cell) * max(self._rates.shape[1:]))
        for first in range(0, len(wins), batch):
            rows = slice(first, first + batch)
            worth = passed_up((wins[rows] + losses[rows]).astype(float), self._cell)
            fit = (wins[rows] * worth) @ self._log_wins + (losses[rows] * worth) @ self._log_losses
            fit += self._log_prior
            odds = np.exp(fit - fit.max(-1, keepdims=True))
            yield rows, odds / odds.sum(-1, keepdims=True)
