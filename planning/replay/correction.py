"""Corrects what the estimate expects of a replay by the errors that it made on the logged tries.

The logged tries are weighted until they resemble the replay's: each robot then has as many of each
process, day, load and so on. The weighted sum of their errors is the correction. This is a doubly
robust estimate, with the balancing weights of a ridge regression.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from ...chances.groups import Flags, Floats, Ints
from .outcomes import KEYS, PROCESS, ROBOT, OutcomeEstimate

BINS = 5
RIDGE = 40.0
"""The errors of a group of so many like tries count for half."""


class Likeness:
    """Tries are alike that have one robot and, in some column, one text or one fifth of a range."""

    def __init__(self, estimate: OutcomeEstimate) -> None:
        self._estimate, logged = estimate, estimate.table[estimate.log.in_period]
        self._edges = [
            np.arange(np.nanmax(whole, initial=0)) + 0.5
            if estimate.is_text[at]
            else _quantiles(own)
            for at, (own, whole) in enumerate(zip(logged.T, estimate.table.T, strict=True))
        ]
        self._sizes = np.array([len(edges) + 2 for edges in self._edges])
        self._logged = self._groups(logged)

    def balance(self, tries: Floats) -> tuple[Floats, Floats]:
        """The weights that make the period's logged tries resemble these, and what they miss.

        That is, for each group of like tries, how many more these have than the weighted log.
        """
        logged = self._logged
        wanted = self._groups(tries).sum(0) - logged.sum(0)
        size = logged.shape[1]
        normal = LinearOperator((size, size), lambda v: logged.T @ (logged @ v) + RIDGE * v)
        shifts = cg(normal, wanted, rtol=1e-4, maxiter=500)[0]
        return 1 + logged @ shifts, RIDGE * shifts

    def unlike_any(self, tries: Floats) -> Flags:
        """The tries whose robot the log never shows at that process, or in a telling context."""
        estimate = self._estimate
        columns = [PROCESS, *(at for at in estimate.weighty_columns.tolist() if at >= KEYS)]
        seen = self._cells(estimate.table)[:, columns]
        return np.asarray(~np.isin(self._cells(tries)[:, columns], seen).all(1))

    def _groups(self, tries: Floats) -> csr_array:
        """Shape (tries, groups). Each column has groups for each robot, and for the whole team."""
        cells = self._cells(tries)
        shared = cells % self._sizes.sum()
        members = np.hstack([cells + self._sizes.sum(), shared])
        shape = len(tries), (len(self._estimate.log.robots) + 1) * int(self._sizes.sum())
        starts = np.arange(len(tries) + 1) * members.shape[1]
        return csr_array((np.ones(members.size), members.ravel(), starts), shape=shape)

    def _cells(self, tries: Floats) -> Ints:
        """For each try and column, a number for its robot together with its value there."""
        bins = [
            np.where(np.isnan(column), 0, 1 + edges.searchsorted(column))
            for column, edges in zip(tries.T, self._edges, strict=True)
        ]
        robots = tries[:, [ROBOT]].astype(np.int64) * self._sizes.sum()
        return np.asarray(robots + self._sizes.cumsum() - self._sizes + np.transpose(bins))


def _quantiles(column: Floats) -> Floats:
    given = column[~np.isnan(column)]
    return np.unique(np.quantile(given, np.arange(1, BINS) / BINS)) if len(given) else given
