"""Whether a key of the context, on its own, nearly separates the failures from the successes.

Such a key is often an effect of failing and no reason: a print that fails uses little material.

>>> failed = np.arange(200) % 5 == 0
>>> no_texts = np.full(200, -1)
>>> nearly_separates(np.where(failed, 1, 500) + np.arange(200.0), no_texts, failed)
True
>>> nearly_separates(np.arange(200.0), no_texts, failed)
False
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

MIN_AUC = 0.9
"""The area under the ROC curve: how often the key ranks a failure above a success."""

_MIN_OF_EACH = 10
_MOST_BINS = 20


def nearly_separates(
    numbers: NDArray[np.float64], codes: NDArray[np.integer], failed: NDArray[np.bool_]
) -> bool:
    """Each half of the executions is ranked by the failure rates of its values in the other half.

    Args:
        numbers: Each execution's value where it is a number, and otherwise NaN.
        codes: A number for each value that is a text, and otherwise -1.
        failed: Which failed. The others succeeded.
    """
    failures, successes = np.flatnonzero(failed), np.flatnonzero(~failed)
    if min(len(failures), len(successes)) < _MIN_OF_EACH:
        return False
    labels = _labels(numbers, codes)
    size = int(labels.max()) + 1
    halves = [
        [np.bincount(labels[rows[half::2]], minlength=size) for rows in (failures, successes)]
        for half in (0, 1)
    ]
    areas = []
    for (bad, good), tested in zip(halves, halves[::-1], strict=True):
        ranks = np.unique((bad + failed.mean()) / (bad + good + 1), return_inverse=True)[1]
        failing, passing = (np.bincount(ranks, counts) / counts.sum() for counts in tested)
        areas.append(failing @ (passing.cumsum() - passing / 2))
    return bool(np.mean(areas) >= MIN_AUC)


def _labels(numbers: NDArray[np.float64], codes: NDArray[np.integer]) -> NDArray[np.intp]:
    """A label for no value, for each text, and for each quantile of the numbers."""
    labels, is_number = codes.astype(np.intp) + 1, ~np.isnan(numbers)
    if is_number.any():
        given = numbers[is_number]
        edges = np.quantile(given, np.arange(1, _MOST_BINS) / _MOST_BINS, method="lower")
        labels[is_number] = labels.max() + 1 + np.searchsorted(edges, given)
    return labels
