"""Fits an `OutcomeModel` by collapsed Gibbs sampling, with all its draws side by side.

A sweep samples each row's type and level, then each column's kind. The rates are integrated out by
passing Beta pseudo-counts up and down the hierarchy. The settings take Metropolis steps on the
likelihood of the table, in which each cell is predicted from those before it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .groups import Floats, Groups, Ints
from .model import (
    CELL,
    COLUMN,
    LEVEL_PRIOR,
    LEVELS,
    ODDS,
    SPREAD,
    TYPE,
    TYPES,
    USUAL_SETTINGS,
    Counts,
    OutcomeModel,
    passed_down,
    passed_up,
    types_in_use,
)

DRAWS, SWEEPS = 32, 30
BUDGET = 1_500_000
"""The most visits to tried cells in one draw, unless that leaves fewer than 12 sweeps."""
LARGE = 3000
"""The tried cells of a large table."""
BLOCKS = 10
"""A sweep samples this many blocks of rows in turn, each given the others."""
KINDS = 8
"""The most kinds of column that one draw tells apart."""
MOST_TRIALS = 2000
"""A cell with more is scaled down to this, which says as much of its type."""

KIND = 5
"""A setting that only the fit has: the concentration of a type's rates within a kind of column."""
USUAL_KIND, NO_KINDS = 2.0, -12.0
DEVIATIONS = np.array([1.5, 2.0, 2.0, 1.8, 1.5, 2.5])
"""The standard deviation of each setting's prior."""
STEPS = np.array([0.5, 1.2, 0.6, 0.8, 0.8, 1.2])
"""The mean size of a step in each."""
LOWEST = np.array([-np.inf, 0, 0, 0, -np.inf, -np.inf])
HIGHEST = np.array([np.inf, np.inf, np.inf, np.inf, 0.7, np.inf])
"""Without these bounds, a table of wins alone would make a loss unthinkable."""


def fit_outcomes(wins: Counts, losses: Counts, seed: int = 0) -> OutcomeModel:
    """Learn the types of a table's rows. The counts may be fractional."""
    cells = int(np.count_nonzero(wins + losses))
    # A large table needs few draws.
    draws = int(np.clip(300 / np.sqrt(cells + 4 * wins.shape[1] + 1), 1, DRAWS))
    if not cells:
        return OutcomeModel.blank(wins.shape[1], draws)
    sampler = _Sampler(wins, losses, draws, np.random.default_rng(seed))
    sweeps = min(max(BUDGET // (cells * draws), 12), SWEEPS)
    sampler.run(sweeps // 3)
    sampler.drop_faint_types()
    sampler.try_kinds()
    sampler.run(sweeps // 3)
    sampler.drop_faint_kinds()
    kept = []
    for _ in range(2):
        sampler.run(sweeps // 6)
        kept.append(sampler.model())
    return OutcomeModel(*map(np.concatenate, zip(*kept, strict=True)))


class _Sampler:
    """The state of every draw. Arrays of counts have wins and losses on their first axis."""

    def __init__(self, wins: Counts, losses: Counts, draws: int, rng: np.random.Generator) -> None:
        rows, self.columns = np.nonzero(wins + losses)
        counts = np.array([wins[rows, self.columns], losses[rows, self.columns]], float)
        self.counts = (counts * np.minimum(1, MOST_TRIALS / counts.sum(0)))[:, None]
        """Shape (2, 1, tried cells)."""
        self.rows = Groups(rows).numbers
        self.rng, self.draws = rng, np.arange(draws)[:, None]
        self.shape = 2, draws, TYPES, wins.shape[1]
        """That of all tallies here."""
        self.centre = np.append(USUAL_SETTINGS, 0)
        self.settings = np.tile(self.centre, (draws, 1))
        self.settings[:, KIND] = NO_KINDS
        self.headings = np.ones_like(self.settings)
        """The way that each setting steps, until a step is refused (Gustafson, 1998)."""
        shape = draws, self.rows[-1] + 1
        self.types, self.levels = np.zeros(shape, np.intp), np.full(shape, len(LEVELS) // 2)
        self.is_placed = np.zeros(shape[1], bool)
        self.kinds = np.full((draws, wins.shape[1]), -1)

    def model(self) -> OutcomeModel:
        values = self._values(self.settings)
        tallies = self._tallies(self._passed_up(values), self.types[:, self.rows])
        tallies += self._from_kind(tallies, values)
        members = _tally(self.types)
        return OutcomeModel(self.settings[:, :KIND].copy(), members, np.moveaxis(tallies, 0, 3))

    def run(self, sweeps: int) -> None:
        has_kinds = (self.settings[:, KIND] > NO_KINDS).any()
        for sweep in range(sweeps):
            self.sample_rows()
            if has_kinds:
                self.sample_columns()
            if sweep:  # The first sweep lets the types adapt to a change of settings.
                self.sample_settings(
                    [TYPE, CELL, (ODDS, SPREAD, COLUMN)[sweep % 3]] + [KIND] * int(has_kinds)
                )

    def drop_faint_types(self) -> None:
        """Make types that differ far less than their rows do earn their place again.

        A large table is slow to let go of types that fit only noise, and quick to regain real ones.
        """
        if len(self.columns) > LARGE:
            self.settings[self.settings[:, TYPE] > self.settings[:, CELL] + 1, TYPE] += 2.5

    def try_kinds(self) -> None:
        """Let columns come in kinds, in the draws whose types are distinct enough to show them."""
        self.settings[self.settings[:, TYPE] < self.settings[:, CELL], KIND] = USUAL_KIND

    def drop_faint_kinds(self) -> None:
        self.settings[self.settings[:, KIND] < self.settings[:, TYPE] + 1.5, KIND] = NO_KINDS

    def sample_rows(self) -> None:
        values = self._values(self.settings)
        passed = self._passed_up(values)
        blocks = self.rng.permutation(len(self.is_placed)) % BLOCKS
        for block in range(min(BLOCKS, len(blocks))):
            self.is_placed[blocks == block] = False
            members = _tally(self.types[:, self.is_placed])
            tallies = self._tallies(passed * self.is_placed[self.rows], self.types[:, self.rows])
            choices, weights = types_in_use(members)
            tallies = tallies[:, self.draws, choices]
            tallies += self._from_column(tallies, values) + self._from_kind(tallies, values)

            rows, cells = np.flatnonzero(blocks == block), blocks[self.rows] == block
            starts = self.rows[cells].searchsorted(rows)
            counts, tallies = self.counts[:, :, None, cells], tallies[..., self.columns[cells]]
            tilts = np.exp(values[SPREAD] * LEVELS[self.levels[:, None, self.rows[cells]]])
            fits = np.add.reduceat(_cell_fits(counts, tallies, tilts, values), starts, 2)
            chosen = self._drawn(fits + weights[..., None])
            self.types[:, rows] = choices[self.draws, chosen]

            own = np.take_along_axis(
                tallies, chosen[None, :, None, rows.searchsorted(self.rows[cells])], 2
            )
            fits = _cell_fits(counts, own, np.exp(values[SPREAD] * LEVELS[:, None]), values)
            fits = np.add.reduceat(fits, starts, 2) + LEVEL_PRIOR[:, None]
            self.levels[:, rows] = self._drawn(fits)
            self.is_placed[rows] = True

    def sample_columns(self) -> None:
        values = self._values(self.settings)
        tallies = self._tallies(self._passed_up(values), self.types[:, self.rows])
        used, _ = types_in_use(_tally(self.types))
        tallies = tallies[:, self.draws, used]
        above = self._from_column(tallies, values)
        blocks = self.rng.permutation(self.kinds.shape[1]) % 3
        for block in range(3):
            columns = np.flatnonzero(blocks == block)
            self.kinds[:, columns] = -1
            is_of = self.kinds[..., None] == np.arange(KINDS)
            totals = _lent(tallies, values[KIND]) @ is_of
            priors = above[..., None, columns] + _shrunk(totals, values[KIND])[..., None]
            fits = _log_beta_binomial(tallies[..., None, columns], priors).sum(1)
            weights = np.log(is_of.sum(1) + 1 / 2)
            self.kinds[:, columns] = self._drawn(fits + weights[..., None])

    def sample_settings(self, which: list[int]) -> None:
        types = self.types[:, self.rows]
        cells = self._cells(types)
        in_type = Groups(cells.ravel())
        of_kind = np.arange(len(types) * TYPES).reshape(-1, TYPES, 1) * KINDS
        of_kind = of_kind + self.kinds[:, None].clip(0)
        in_kind = Groups(of_kind.ravel())

        def log_posterior(settings: Floats) -> Floats:
            values = self._values(settings)
            passed = self._passed_up(values)
            tallies = self._tallies(passed, types)
            lent = _lent(tallies, values[TYPE])
            above = _shrunk(_overall(values) + lent.cumsum(2) - lent, values[TYPE])
            kindred = in_kind.sums_before(_lent(tallies, values[KIND]).reshape(2, -1))
            above += _shrunk(kindred.reshape(above.shape).clip(0), values[KIND])
            known = in_type.sums_before(passed.reshape(2, -1)).reshape(passed.shape).clip(0)
            known += above.reshape(2, -1)[:, cells]
            tilts = np.exp(values[SPREAD] * LEVELS[self.levels[:, None, self.rows]])
            fits = _cell_fits(self.counts[:, :, None], known[:, :, None], tilts, values)
            penalty = (((settings - self.centre) / DEVIATIONS) ** 2).sum(1) / 2
            return np.asarray(fits.sum((1, 2), float) - penalty)

        current, draws = log_posterior(self.settings), len(self.draws)
        for setting in which:
            proposal = self.settings.copy()
            proposal[:, setting] += self.headings[:, setting] * self.rng.exponential(
                STEPS[setting], draws
            )
            is_allowed = (proposal > LOWEST) & (proposal < HIGHEST) & (self.settings > NO_KINDS)
            proposed = log_posterior(proposal := np.where(is_allowed, proposal, self.settings))
            accepted = is_allowed[:, setting] & (
                proposed > current - self.rng.exponential(size=draws)
            )
            self.settings[accepted], current[accepted] = proposal[accepted], proposed[accepted]
            self.headings[~accepted, setting] *= -1

    @staticmethod
    def _values(settings: Floats) -> Floats:
        """Shape (settings, draws, 1, 1)."""
        return np.asarray(np.exp(settings).T[..., None, None])

    def _drawn(self, fits: NDArray[np.floating[Any]]) -> Ints:
        """A choice along the second axis, in proportion to the exponentials of the fits."""
        return np.asarray((fits + self.rng.gumbel(size=fits.shape)).argmax(1))

    def _passed_up(self, values: Floats) -> Floats:
        """What each cell says of its type's rate, with the tilt of its row's level undone."""
        root = np.exp(values[SPREAD, :, 0] * LEVELS / 2)[self.draws, self.levels[:, self.rows]]
        return np.asarray(_lent(self.counts, values[CELL, :, 0]) * np.stack([1 / root, root]))

    def _cells(self, types: Ints) -> Ints:
        """By draw, where each tried cell is in a flattened tally."""
        return np.asarray((self.draws * TYPES + types) * self.shape[3] + self.columns)

    def _tallies(self, passed: Floats, types: Ints) -> Floats:
        cells, size = self._cells(types).ravel(), math.prod(self.shape[1:])
        return np.reshape([np.bincount(cells, side.ravel(), size) for side in passed], self.shape)

    @staticmethod
    def _from_column(tallies: Floats, values: Floats) -> Floats:
        """The pseudo-counts that each type gets from the other types at the same column."""
        lent = _lent(tallies, values[TYPE])
        return _shrunk(_overall(values) + (lent.sum(2, keepdims=True) - lent), values[TYPE])

    def _from_kind(self, tallies: Floats, values: Floats) -> Floats:
        """The pseudo-counts that each type gets from its own at other columns of the same kind."""
        if self.settings[:, KIND].max() == NO_KINDS:
            return np.zeros(1)
        is_of = (self.kinds[..., None] == np.arange(KINDS)).astype(float)
        lent = _lent(tallies, values[KIND])
        return _shrunk((lent @ is_of @ is_of.mT - lent).clip(0), values[KIND])


def _tally(types: Ints) -> Floats:
    """By draw, how many rows are of each type."""
    flat = (types + TYPES * np.arange(len(types))[:, None]).ravel()
    return np.bincount(flat, minlength=TYPES * len(types)).reshape(-1, TYPES).astype(float)


def _overall(values: Floats) -> Floats:
    odds = values[ODDS]
    return np.asarray(np.stack([odds, np.ones_like(odds)]) * values[COLUMN] / (odds + 1))


def _lent(counts: Floats, concentration: Floats) -> Floats:
    return counts * passed_up(counts[0] + counts[1], concentration + 1e-2)


def _shrunk(counts: Floats, concentration: Floats) -> Floats:
    return np.asarray(counts * (concentration / (concentration + 1 + counts[0] + counts[1])))


def _cell_fits(counts: Floats, tallies: Floats, tilts: Floats, values: Floats) -> Floats:
    """The log probability of each cell's trials, given its type's pseudo-counts and its tilt."""
    size = passed_down(tallies[0] + tallies[1], values[CELL])
    tilted = tallies[0] * tilts
    scale = size / (tilted + tallies[1])
    return _log_beta_binomial(counts, np.stack([tilted * scale, tallies[1] * scale]))


def _log_beta_binomial(counts: Floats, priors: Floats) -> Floats:
    """Without the binomial coefficient. Single precision is exact enough, and twice as quick."""
    prior = priors.astype(np.float32)
    posterior = prior + counts.astype(np.float32)
    return np.asarray(_log_beta(posterior) - _log_beta(prior))


def _log_beta(counts: NDArray[np.float32]) -> NDArray[np.float32]:
    """The log of the Beta function less a constant, by Stirling's series shifted up by one."""
    values = np.concatenate([counts, counts[:1] + counts[1:]])
    shifted = values + 1
    gammas = (values + 0.5) * np.log(shifted) - np.log(values + 1e-30) + 0.081 / shifted
    return np.asarray(gammas[0] + gammas[1] - gammas[2])
