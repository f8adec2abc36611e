"""What every feature of `KnowledgeBase` stands on: opening, closing, reading and writing."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from ..errors import StoreError
from .aliases import File
from .journal import Journal
from .store import Part, Store
from .world import World


class Core:
    def __init__(
        self, path: File | None = None, *, create: bool = True, sandbox: bool = True
    ) -> None:
        """Open the KB in a file, or a new one in memory.

        With `create=False` a missing file is an error. With `sandbox=False` goals and the KB's
        rules may do all that Prolog can, so use it only on a KB that you trust.
        """
        self.sandbox = sandbox
        self._journal: Journal | None = Journal(
            Store(None if path is None else Path(path), create=create)
        )
        self.path = self._journal.store.path
        self._lock = threading.RLock()
        self._depth = 0
        _OPEN.add(self)

    def close(self) -> None:
        """Let go of the file, which has every change already. A KB in memory is gone."""
        with self._lock:
            if self._journal:
                self._journal.store.close()
            self._journal = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})" if self.path else "KnowledgeBase()"

    def __reduce__(self) -> tuple[Any, ...]:
        """Sent to another process, a KB opens its file again there."""
        if self.path is None:
            raise StoreError("a KB in memory cannot be sent to another process; give it a file")
        return partial(type(self), create=False, sandbox=self.sandbox), (self.path,)

    @contextmanager
    def _reading(self) -> Iterator[World]:
        """The up-to-date world. No other thread or process changes it inside, nested or not."""
        with self._lock:
            journal = self._open_journal()
            if not self._depth:
                journal.catch_up()
            self._depth += 1
            try:
                yield journal.world
            finally:
                self._depth -= 1

    @contextmanager
    def _writing(self) -> Iterator[Journal]:
        """A change to the KB, which is kept whole if the block ends well and else not at all."""
        with self._lock:
            journal = self._open_journal()
            self._depth += 1
            try:
                with journal.transaction():
                    yield journal
            finally:
                self._depth -= 1

    def _fitted(self, world: World) -> Iterator[Part]:
        """The models to store at a full refit, each in place of the last of its kind and name.

        A feature with a model of its own extends this. The world has the new oracle, and its names
        keep their numbers until the next refit.
        """
        yield from ()

    def _open_journal(self) -> Journal:
        if self._journal is None:
            raise StoreError("the KB is closed")
        return self._journal


_OPEN: weakref.WeakSet[Core] = weakref.WeakSet()
_held = threading.local()


def _hold_all() -> None:
    """Wait until no other thread is inside a KB, so that a forked child inherits each one whole."""
    _held.locks = [kb._lock for kb in sorted(_OPEN, key=id)]
    for lock in _held.locks:
        lock.acquire()


def _release_all() -> None:
    while _held.locks:
        _held.locks.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
