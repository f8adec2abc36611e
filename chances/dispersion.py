"""How far executions that share a case, or are close in time, fall short of being independent."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .groups import Floats, Groups, Ints


def dispersion(residuals: Floats, clusters: Sequence[Ints]) -> float:
    """How many rows are worth one independent row: the design effect, which is at least 1.

    It is the cluster-robust variance of the residuals' sum over the plain one (Liang and Zeger,
    1986), for the way of clustering that gives most.

    Args:
        residuals: Each row's, with a mean of about zero. Their unit does not matter.
        clusters: Ways to label the rows. A row with a negative label is alone.

    >>> residuals = np.tile([1.0, 1.0, -1.0, -1.0], 50)
    >>> [round(dispersion(residuals, [np.arange(200) // size]), 1) for size in (1, 2)]
    [1.0, 2.0]
    """
    squares, found = residuals**2, [1.0]
    caution = squares.max(initial=0) + 1e-300  # So that a few residuals prove little.
    for labels in clusters:
        is_alone = labels < 0
        sums = np.bincount(Groups(labels[~is_alone]).numbers, residuals[~is_alone])
        found.append((sums @ sums + squares[is_alone].sum() + caution) / (squares.sum() + caution))
    return float(max(found))
