"""Keeps the world in memory in step with the store, whoever changes it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from ...errors import StoreError
from .parts import KINDS, Part, Source
from .store import Entry, Store
from .world import World

P = TypeVar("P", bound=Part)


class Journal:
    """A store's parts and the world that they make. Change it only inside `transaction`."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._writing = self.has_discarded_fit = False
        self.spellings: Mapping[str, Sequence[str]] = {}
        """How names were spelled when the fit was discarded, for the next fit to keep."""
        self._start_over()

    def _start_over(self) -> None:
        self._parts: dict[int, Part] = {}
        self._added: dict[int, Part] = {}
        self._removed: list[Part] = []
        self._world: World | None = None
        self._behind = True
        self._edits = 0

    @property
    def world(self) -> World:
        """The world with every change so far, those of an open transaction included."""
        if self._world is None or self._added or self._removed:
            world, self._world = self._world, None  # An interrupted update must not be kept.
            added, removed = list(self._added.values()), self._removed
            self._added, self._removed = {}, []
            if world is None or not world.update(added, removed):
                world = World(self._parts.values())
            self._world = world
        return self._world

    def catch_up(self) -> None:
        """Take in what other processes have committed."""
        if self._is_behind():
            with self.store.transaction():
                self._pull()

    def _is_behind(self) -> bool:
        self._behind = self.store.changed() or self._behind
        return self._behind

    def _pull(self) -> None:
        for entry in self.store.entries(after=next(reversed(self._parts), 0)):
            self._parts[entry.id] = self._added[entry.id] = self._decoded(entry)
        if self.store.count() != len(self._parts):
            for part_id in self._parts.keys() - self.store.ids():
                self._drop(part_id)
        self._behind = False

    def _decoded(self, entry: Entry) -> Part:
        try:
            return KINDS[entry.kind].from_entry(entry)
        except (LookupError, TypeError, ValueError) as error:
            raise StoreError(f"{self.store.path}: the file is damaged ({error!r})") from error

    def _drop(self, part_id: int) -> None:
        part = self._parts.pop(part_id)
        if self._added.pop(part_id, None) is None:
            self._removed.append(part)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the changes inside are kept, or none. An inner transaction joins the outer."""
        if self._writing:
            yield
            return
        self._writing, self._edits, self.has_discarded_fit = True, 0, False
        try:
            with self.store.transaction(write=True):
                if self._is_behind():
                    self._pull()
                yield
        except BaseException:
            if self._edits:
                self._start_over()
            raise
        finally:
            self._writing = False

    def parts(self, kind: type[P]) -> list[P]:
        """The parts of a kind, without bringing the world up to date."""
        return [part for part in self._parts.values() if isinstance(part, kind)]

    def add(self, part: P) -> P:
        self._edits += 1
        part = part.from_entry(self.store.add(part.to_entry()))
        self._parts[part.id] = self._added[part.id] = part
        return part

    def remove(self, part_id: int) -> None:
        self._edits += 1
        self.store.remove(part_id)
        self._drop(part_id)

    def replace(self, old: P, new: P) -> P:
        self.remove(old.id)
        return self.add(new)

    def put(self, part: P) -> P:
        """Add a part in place of any that has its kind and name."""
        for old in self.parts(type(part)):
            if old.name == part.name:
                self.remove(old.id)
        return self.add(part)

    def add_source(self, source: Source, parts: Iterable[Part]) -> Source:
        """Add a source with the parts that came from it."""
        source = self.add(source)
        for part in parts:
            self.add(replace(part, source=source.key))
        return source

    def update_source(self, old: Source, new: Source) -> Source:
        """Describe a source anew. What came from it stays."""
        return self.replace(old, replace(new, source=old.key))

    def remove_source(self, source: Source) -> None:
        """Remove a source with the parts that came from it."""
        parts = [part.id for part in self._parts.values() if part.source == source.key]
        for part_id in {*parts, source.id}:
            self.remove(part_id)
