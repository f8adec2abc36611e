"""The differentially private mechanisms. OpenDP draws all noise and works out what it costs.

Two data sets are neighbours if one has a record that the other lacks.

>>> histogram = private_histogram(cells=4, epsilon=3)
>>> round(histogram.map(1), 6), len(histogram([0, 0, 3]))
(3.0, 4)
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from opendp.domains import atom_domain, vector_domain
from opendp.measurements import then_laplace
from opendp.metrics import symmetric_distance
from opendp.mod import binary_search_param, enable_features
from opendp.transformations import make_count, make_count_by_categories

enable_features("contrib")  # OpenDP keeps these constructors behind this switch.


@lru_cache(4)  # Finding the scale takes far longer than drawing noise.
def private_histogram(cells: int, epsilon: float) -> Any:
    """A measurement that counts how often each cell is named, with discrete Laplace noise."""
    counts = make_count_by_categories(*_records(), list(range(cells)), null_category=False)
    return _with_noise(counts, epsilon)


@lru_cache(4)
def private_count(epsilon: float) -> Any:
    """A measurement that counts records, with discrete Laplace noise."""
    return _with_noise(make_count(*_records()), epsilon)


def _records() -> tuple[Any, Any]:
    return vector_domain(atom_domain(T="i32")), symmetric_distance()


def _with_noise(counting: Any, epsilon: float) -> Any:
    """With the least noise for which OpenDP finds that one record costs at most epsilon."""
    scale = binary_search_param(lambda scale: counting >> then_laplace(scale), 1, float(epsilon))
    return counting >> then_laplace(scale)
