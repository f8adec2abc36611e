"""Which executions have been released, however often they are forgotten and learned again."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...records.arrays import Flags, paired, positions_in
from ...records.executions import Precision, times_of
from ...records.identity import is_dated, mixed, text_hashes, ticks
from ..storage.parts import Released
from ..storage.world import World
from .tallies import layers_of

_ANY_SOURCE, _NO_SOURCE = -1, -2
_ENTRY = np.dtype(
    [("id", "<u8"), ("source", "<i4"), ("stamp", "<u8"), ("layer", "i1"), ("waits", "?")]
)


class Accounts:
    """The KB's executions, matched with the entries of those that earlier runs saw.

    An execution is known by its id. But in a log that is read anew, rows with no exact time take
    their ids by position. Those, and any with a new id, take the entry of one that is gone and had
    the same robot, process, outcome and time. Such a pair is always of one cell of the tallies, so
    whichever way ties are paired off, one execution more or less moves a release by at most 1.
    """

    def __init__(self, world: World) -> None:
        table, part = world.executions, world.part(Released)
        old = _entries(part.arrays) if part else np.zeros(0, _ENTRY)
        robots, processes = (
            text_hashes(map(world.names[sort].key, world.names[sort]))[table[sort]]
            for sort in ("robot", "process")
        )
        self._held = held = np.zeros(len(table), _ENTRY)
        held["id"], held["layer"] = table["id"], layers_of(table)
        held["stamp"] = mixed(robots, processes, ticks(times_of(table)))
        held["source"] = table["source"]
        precision = np.maximum(table["start_precision"], table["end_precision"])
        is_timed = is_dated(times_of(table)) & (precision >= Precision.SECOND)

        entry = positions_in(old["id"], held["id"])
        source = np.append(old["source"], _ANY_SOURCE)[entry]
        entry[~is_timed & (source != held["source"]) & (source != _ANY_SOURCE)] = -1
        is_guessed = (entry < 0) & ~is_timed
        for key in ("stamp", "id"):  # By its id, one whose date is now read in another order.
            unknown, gone = np.flatnonzero(entry < 0), np.setdiff1d(np.arange(len(old)), entry)
            ours, theirs = (mixed(of[key], of["layer"]) for of in (held[unknown], old[gone]))
            entry[unknown] = np.append(gone, -1)[paired(ours, theirs)]

        is_released = ~np.append(old["waits"], True)
        self._guessed = is_guessed & is_released[entry]
        self.may_repeat = bool(self._guessed.any() or is_released[np.setdiff1d(gone, entry)].any())
        """Whether a released execution may be among those that seem new."""
        self._seen, self._gone = entry >= 0, np.delete(old, entry[entry >= 0])
        held["waits"] = np.append(old["waits"], True)[entry]

    @property
    def unreleased(self) -> Flags:
        """For each of the KB's executions, whether no release has it."""
        return self._held["waits"]

    @property
    def forgotten(self) -> int:
        """How many released executions the KB no longer holds."""
        return int(np.count_nonzero(~self._gone["waits"]))

    def after_run(self, counted: Flags, *, released: bool) -> dict[str, NDArray[Any]]:
        """The entries to store, once a run has counted some executions and perhaps released them.

        A release also closes the entry of any that was counted earlier and is gone by now, since
        that has had its say in when the release was made.
        """
        held = self._held.copy()
        if not released:  # The doubt is for the next release to answer for.
            held["source"][self._guessed] = _NO_SOURCE
        entries = np.append(held[self._seen | counted], self._gone)
        entries["waits"] &= not released
        return {field: entries[field].copy() for field in _ENTRY.names or ()}


def _entries(arrays: Any) -> NDArray[np.void]:
    entries = np.zeros(len(arrays["id"]), _ENTRY)
    entries["source"] = _ANY_SOURCE
    for field, column in arrays.items():
        entries[field] = column
    return entries
