"""From a behaviour at each sample to stretches of one behaviour."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .features import Floats

UNKNOWN = "unknown"
"""The behaviour of a team that no controller explains."""

SHORTEST = 0.25
"""A briefer behaviour, in seconds, is taken for a flicker of the filter."""


class Stretch(NamedTuple):
    """One mode drove the team from sample `first` to sample `last`."""

    mode: int
    first: int
    last: int


def stretches(times: Floats, modes: NDArray[np.intp]) -> list[Stretch]:
    """Cover a log of at least two samples. `modes[t]` is about the motion that ended at time t.

    A flicker goes to the stretch before it.

    >>> stretches(np.array([0, 1, 2, 2.1, 3, 4]), np.array([0, 0, 0, 2, 0, 1]))
    [Stretch(mode=0, first=0, last=4), Stretch(mode=1, first=4, last=5)]
    """
    moves = modes[1:]
    starts = np.flatnonzero(np.diff(moves, prepend=-1))
    lengths = np.diff(times[[*starts, -1]])
    starts = starts[lengths >= min(SHORTEST, lengths.max())]
    starts = starts[np.diff(moves[starts], prepend=-1) != 0]
    bounds = [0, *starts[1:].tolist(), len(moves)]
    return list(map(Stretch, moves[starts].tolist(), bounds, bounds[1:]))
