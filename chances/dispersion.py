"""How far executions that share a case, or are close in time, fall short of being independent."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .groups import Floats, Groups, Ints

SPREAD_OUT = 0.7
"""A group's own mean is taken out unless one cluster has about this share of the group or more."""


def dispersion(
    residuals: Floats,
    clusters: Sequence[Ints],
    groups: Ints | None = None,
    information: Floats | None = None,
) -> float:
    """How many rows are worth one independent row: the design effect, which is at least 1.

    It is the cluster-robust variance of the residuals' sum over the plain one (Liang and Zeger,
    1986), for the way of clustering that gives most.

    Args:
        residuals: Each row's. Their unit does not matter.
        clusters: Ways to label the rows. A row with a negative label is alone.
        groups: Numbers from 0, where it is each group's mean that is to be estimated.
        information: What each row weighs in that mean.

    >>> residuals = np.tile([1.0, 1.0, -1.0, -1.0], 50)
    >>> [round(dispersion(residuals, [np.arange(200) // size]), 1) for size in (1, 2)]
    [1.0, 2.0]
    """
    if not residuals.any():
        return 1.0
    groups = np.zeros(len(residuals), np.intp) if groups is None else groups
    information = np.ones(len(residuals)) if information is None else information
    totals = np.bincount(groups, information) + 1e-9
    means, found = np.bincount(groups, residuals) / totals, [1.0]
    for labels in clusters:
        cell, group_of = _cells(labels, groups, len(totals))
        shares = np.bincount(cell, information) / totals[group_of]
        is_spread = np.bincount(group_of, shares**2, len(totals)) < SPREAD_OUT
        left = residuals - information * (means * is_spread)[groups]
        apart, together = np.bincount(cell, left**2), np.bincount(cell, left) ** 2
        expected = apart @ (1 - shares * is_spread[group_of])
        caution = apart.max() + 1e-300  # So that a few clusters prove little.
        found.append((together.sum() + caution) / (expected + caution))
    return float(max(found))


def _cells(labels: Ints, groups: Ints, size: int) -> tuple[Ints, Ints]:
    """A number for each row's cluster and group together, and the group of each such cell."""
    labels, most = labels.astype(np.int64), 4 * len(labels)
    if labels.max() > most:
        labels = np.where(labels < 0, -1, Groups(labels).numbers)
    if labels.min() < 0:
        labels = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
    cells = labels * size + groups
    if cells.max() < most:  # Empty cells do no harm, and cost less than a sort.
        return cells, np.arange(cells.max() + 1) % size
    used, cells = np.unique(cells, return_inverse=True)
    return cells, used % size
