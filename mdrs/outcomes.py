"""The chance that a trial succeeds, for each cell of a table of wins and losses.

Rows come in hidden types. Each column has a rate near the overall one, each type a rate near its
column's, and each cell a rate near its type's, tilted by its row's general level. How near is
learned, so a table with no types gets additive rates, and one with no pattern its own cells' rates.

A model holds nothing about any one row. It judges a row by the row's counts alone, so new trials
and new rows need no refit:

>>> model = OutcomeModel.blank(columns=1)
>>> model.estimate(wins=np.array([[9], [1]]), losses=np.array([[1], [9]])).mean.round(1).tolist()
[[0.8], [0.2]]
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.number[Any]]
Number = TypeVar("Number", float, Floats)

TYPES = 16
"""The most types that one draw tells apart."""

LEVELS = np.linspace(-2.4, 2.4, 9)
"""The general levels that a row can have, in standard deviations."""
LEVEL_PRIOR = -(LEVELS**2) / 2

ODDS, COLUMN, TYPE, CELL, SPREAD = range(5)
USUAL_SETTINGS = np.log([1.0, 8.0, 4.0, 12.0, 0.3])
"""Logarithms of the overall odds; of the Beta concentrations of a column, a type and a cell around
the rate above them; and of the standard deviation of rows' levels, in log odds."""


def passed_up(trials: Number, concentration: float) -> Number:
    """What each trial of a rate is worth as evidence of the rate that it scatters around."""
    return (concentration + 1) / (concentration + trials)


def passed_down(trials: Number, concentration: float) -> Number:
    """The concentration of a rate that scatters around one known from so many trials."""
    return concentration * trials / (concentration + trials + 1)


class Estimate(NamedTuple):
    """The posterior mean and variance of some rates."""

    mean: Floats
    variance: Floats

    def interval(self, mass: float = 0.9) -> tuple[Floats, Floats]:
        """The central interval of the Beta distributions that have these moments.

        >>> [round(float(end), 2) for end in Estimate(np.array(0.5), np.array(1 / 12)).interval()]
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
    """Draws from the posterior of the types. `members` and `tallies` add up across tables."""

    settings: Floats
    """Draw by setting; see `USUAL_SETTINGS`."""
    members: Floats
    """Draw by type: how many rows are of it."""
    tallies: Floats
    """Draw by type by column by (wins, losses), each cell discounted to what it says of its type."""

    @classmethod
    def blank(cls, columns: int, draws: int = 1) -> OutcomeModel:
        """The model that has seen nothing."""
        settings = np.tile(USUAL_SETTINGS, (draws, 1))
        return cls(settings, np.zeros((draws, TYPES)), np.zeros((draws, TYPES, columns, 2)))

    def with_columns(self, columns: NDArray[np.intp]) -> OutcomeModel:
        """The model over other columns, each given by its position here, or -1 if it is new."""
        padded = np.pad(self.tallies, ((0, 0), (0, 0), (0, 1), (0, 0)))
        return self._replace(tallies=padded[:, :, columns])

    def estimate(self, wins: Counts, losses: Counts) -> Estimate:
        """The rate of every cell of some rows, tried or not."""
        trials = wins + losses
        mean, square = np.zeros((2, *wins.shape))
        for draw in self._draws():
            belief = draw.belief(wins, losses).reshape(len(wins), -1)
            rate = belief @ draw.rates.reshape(belief.shape[1], -1)
            rate_square = belief @ draw.squares.reshape(belief.shape[1], -1)
            size = draw.cell + trials
            first = (draw.cell * rate + wins) / size
            second = (draw.cell * (draw.cell * rate_square + 2 * wins * rate) + wins**2) / size**2
            mean += first
            square += second + (first - second) / (size + 1)
        mean /= len(self.settings)
        return Estimate(mean, square / len(self.settings) - mean**2)

    def kinship(self, wins: Counts, losses: Counts, row: int) -> Floats:
        """For each row, the probability that it is of the same type as the given one."""
        types = (draw.belief(wins, losses).sum(2) for draw in self._draws())
        return np.asarray(np.mean([belief @ belief[row] for belief in types], axis=0))

    def _draws(self) -> Iterator[_Draw]:
        return map(_Draw, np.exp(self.settings), self.members, self.tallies)


class _Draw:
    """One draw's rates, by type, level and column. Its last type stands for all the empty ones."""

    def __init__(self, settings: Floats, members: Floats, tallies: Floats) -> None:
        self.cell = settings[CELL]
        used = members > 1e-9
        self.weights = np.append(members[used] + 1 / TYPES, max((~used).mean(), 1e-9))
        own = np.concatenate([tallies[used], np.zeros_like(tallies[:1])])
        shared = own * passed_up(own.sum(2, keepdims=True), settings[TYPE])
        overall = settings[COLUMN] * np.array([settings[ODDS], 1]) / (settings[ODDS] + 1)
        others = overall + shared.sum(0) - shared
        size = others.sum(2, keepdims=True)
        wins, losses = np.moveaxis(own + others / size * passed_down(size, settings[TYPE]), 2, 0)
        odds = (wins / losses)[:, None] * np.exp(settings[SPREAD] * LEVELS)[:, None]
        self.rates = odds / (1 + odds)
        self.squares = self.rates**2 + self.rates / (1 + odds) / (wins + losses + 1)[:, None]

    def belief(self, wins: Counts, losses: Counts) -> Floats:
        """The posterior of each row's type and level."""
        worth = passed_up((wins + losses).astype(float), self.cell)
        fit = np.tensordot(wins * worth, np.log(self.rates), (1, 2))
        fit += np.tensordot(losses * worth, np.log1p(-self.rates), (1, 2))
        fit += np.log(self.weights)[:, None] + LEVEL_PRIOR
        belief = np.exp(fit - fit.max((1, 2), keepdims=True))
        return np.asarray(belief / belief.sum((1, 2), keepdims=True))
