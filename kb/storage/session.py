"""An open KB: its lock, and the two ways in."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zoneinfo import ZoneInfo

from ...errors import StoreError
from ...records.times import machine_zone, zone_named
from .journal import Journal
from .migration import migrate
from .parts import TimeZone
from .store import Store
from .world import World


class Session:
    """One process's connection to a KB, which its threads take turns to use."""

    def __init__(
        self, path: Path | None, *, create: bool, timezone: str | ZoneInfo | None = None
    ) -> None:
        is_new = path is None or (create and not path.exists())
        zone = zone_named(timezone) if timezone is not None else machine_zone() if is_new else None
        store = Store(path, create=create)
        self.was_migrated = store.upgrade(migrate)
        self._journal: Journal | None = Journal(store)
        self.path = store.path
        self.has_machine_zone = is_new and timezone is None
        self.lock = threading.RLock()
        self._depth = 0
        _OPEN.add(self)
        if zone:
            self._keep_zone(zone)

    def _keep_zone(self, zone: ZoneInfo) -> None:
        with self.reading() as world:
            if world.zone == zone:
                return
        with self.writing() as journal:
            journal.put(TimeZone(zone.key))

    def close(self) -> None:
        with self.lock:
            if self._journal:
                self._journal.store.close()
            self._journal = None

    @contextmanager
    def reading(self) -> Iterator[World]:
        """The up-to-date world. No other thread or process changes it inside, nested or not."""
        with self.lock:
            journal = self._open_journal()
            if not self._depth:
                journal.catch_up()
            self._depth += 1
            try:
                yield journal.world
            finally:
                self._depth -= 1

    @contextmanager
    def writing(self) -> Iterator[Journal]:
        """A change to the KB, which is kept whole if the block ends well and else not at all."""
        with self.lock:
            journal = self._open_journal()
            self._depth += 1
            try:
                with journal.transaction():
                    yield journal
            finally:
                self._depth -= 1

    def backup(self, path: Path) -> None:
        with self.lock:
            self._open_journal().store.copy_to(path)

    def _open_journal(self) -> Journal:
        if self._journal is None:
            raise StoreError("the KB is closed")
        return self._journal


_OPEN: weakref.WeakSet[Session] = weakref.WeakSet()
_held = threading.local()


def _hold_all() -> None:
    """Wait until no other thread is inside a KB, so that a forked child inherits each one whole."""
    _held.locks = [session.lock for session in sorted(_OPEN, key=id)]
    for lock in _held.locks:
        lock.acquire()


def _release_all() -> None:
    while _held.locks:
        _held.locks.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
