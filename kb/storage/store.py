"""The KB file: an ordered log of immutable parts in one SQLite database.

The rollback journal is used on purpose. Unlike a write-ahead log, it leaves every committed change
in the one file, so a KB can be copied while it is open and read from a read-only folder.
"""

from __future__ import annotations

import json
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import StoreError

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"CREW")
WAIT_SECONDS = 600
"""How long a change waits for another process's change."""

_BUSY_SECONDS = 0.05
"""How long SQLite itself waits for a lock, during which it is deaf to Ctrl-C."""

_CAUSES = {
    sqlite3.SQLITE_NOTADB: "not a crewlog KB; name the KB first, as in `learn team.db log.csv`",
    sqlite3.SQLITE_CORRUPT: "the file is damaged",
    sqlite3.SQLITE_READONLY: "the file or its folder is read-only; nothing was changed",
    sqlite3.SQLITE_READONLY_DBMOVED: "the file was moved or deleted; nothing was changed",
    sqlite3.SQLITE_FULL: "the disk is full; nothing was changed",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; nothing was changed",
    sqlite3.SQLITE_BUSY: f"another process has kept it locked for {WAIT_SECONDS} s",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened as a file; check the folder and its rights",
}

_log = logging.getLogger(__name__)
_connect = partial(
    sqlite3.connect, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
)

_SCHEMA = (
    """CREATE TABLE part (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        source INTEGER,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        header TEXT NOT NULL
    )""",
    """CREATE TABLE array (
        part INTEGER NOT NULL REFERENCES part ON DELETE CASCADE,
        name TEXT NOT NULL,
        dtype TEXT NOT NULL,
        shape TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (part, name)
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Entry(NamedTuple):
    """A part as the file holds it. `parts.py` has the typed record of each kind."""

    kind: str
    header: Mapping[str, Any]
    """Anything that JSON can hold."""
    arrays: Mapping[str, NDArray[Any]] = {}
    """Arrays of plain numbers. Treat them as read-only."""
    name: str = ""
    source: int | None = None
    """The id of the `source` part that this came from, and is forgotten with."""
    id: int = 0
    """Given by the store. Ids only grow, and none is used twice."""


class Store:
    """A connection to a KB file, or to a KB in memory when there is no path."""

    def __init__(self, path: Path | None, *, create: bool) -> None:
        self.path = path.absolute() if path else None
        self._is_copy = False
        self._shown = str(path or "memory")
        if path and not create and not path.exists():
            raise StoreError(f"{path}: no such KB; `crewlog learn {path} FILE...` makes one")
        self._open(create)

    def _open(self, create: bool) -> None:
        uri = f"{self.path.as_uri()}?mode={'rwc' if create else 'rw'}" if self.path else ":memory:"
        self._process, self._version_seen = os.getpid(), None
        with self._explained():
            self._db = _connect(uri)
        try:
            with self._explained():
                self._db.execute("PRAGMA trusted_schema = OFF")
                self._db.execute("PRAGMA foreign_keys = ON")
                self._db.execute("PRAGMA secure_delete = ON")
                self._patiently("PRAGMA cache_spill = OFF")  # A spill would lock readers out.
                if create and self._is_blank():
                    self._lay_out()
                self._check_format()
        except StoreError:
            self._db.close()
            raise

    def _patiently(self, sql: str) -> sqlite3.Cursor:
        """Run a statement that takes a lock, waiting for other processes to let go of theirs."""
        started, has_said = time.monotonic(), False
        while True:
            try:
                return self._db.execute(sql)
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - started
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or waited > WAIT_SECONDS:
                    raise
                if waited > 1 and not has_said:
                    _log.warning("%s: waiting for another process to finish with it", self._shown)
                    has_said = True
                time.sleep(0.001)

    def upgrade(self, migrate: Callable[[Store, int], None]) -> bool:
        """Bring a file of an earlier format up to date in one transaction, and say if it did.

        A read-only file stays as it is, and a copy of it in memory is upgraded and read instead.
        """
        with self._explained():
            if (version := self._pragma("user_version")) == FORMAT_VERSION:
                return False
        try:
            self._migrate(migrate)
        except StoreError as error:
            code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
            if code not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise
            with self._explained(), closing(self._db) as file:
                self._db, self._is_copy = _connect(":memory:"), True
                for statement in ("PRAGMA foreign_keys = ON", *_SCHEMA):
                    self._db.execute(statement)
                self._db.execute(f"PRAGMA user_version = {version}")
                for table in ("part", "array"):
                    rows = file.execute(f"SELECT * FROM {table}")
                    self._db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", rows)
            self._migrate(migrate)
            self._db.execute("PRAGMA query_only = ON")
        return not self._is_copy

    def _migrate(self, migrate: Callable[[Store, int], None]) -> None:
        with self.transaction(write=True):
            version = self._pragma("user_version")  # Another process may have been first.
            if version < FORMAT_VERSION:
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                try:
                    migrate(self, version)
                except (LookupError, TypeError, ValueError) as error:
                    raise StoreError(f"{self._shown}: the file is damaged ({error!r})") from error

    def copy_to(self, path: Path) -> None:
        """Write the KB, as it stands at one moment, to a new file: whole or not at all."""
        if path.exists():
            raise StoreError(f"{path} exists, and is not written over")
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.touch(self.path.stat().st_mode & 0o777 | 0o200 if self.path else 0o666)
            with self.transaction(), closing(sqlite3.connect(draft)) as copy:
                self._db.backup(copy)
            draft.replace(path)
        except OSError as error:
            raise StoreError(f"{path} cannot be written: {error.strerror}") from error
        finally:
            draft.unlink(missing_ok=True)

    def _pragma(self, name: str) -> int:
        return int(self._patiently(f"PRAGMA {name}").fetchone()[0])

    def _is_blank(self) -> bool:
        # SQLite takes a file of one byte for an empty database, so ask the file system as well.
        return not self._pragma("schema_version") and not (self.path and self.path.stat().st_size)

    def _lay_out(self) -> None:
        self._patiently("PRAGMA auto_vacuum = FULL")
        with self.transaction(write=True):
            if not self._pragma("application_id"):  # Another process may have got here first.
                for statement in _SCHEMA:
                    self._db.execute(statement)

    def _check_format(self) -> None:
        if self._pragma("application_id") != APPLICATION_ID:
            raise StoreError(f"{self._shown}: {_CAUSES[sqlite3.SQLITE_NOTADB]}")
        if (version := self._pragma("user_version")) > FORMAT_VERSION:
            raise StoreError(
                f"{self._shown}: written by a newer crewlog (format {version}; "
                f"this one reads up to {FORMAT_VERSION}). Upgrade crewlog to open it"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0)
        return StoreError(f"{self._shown}: {_CAUSES.get(code) or _CAUSES.get(code & 0xFF, error)}")

    def _follow_fork(self) -> None:
        """SQLite forbids carrying a connection to a file across `fork`."""
        if self.path and not self._is_copy and self._process != os.getpid():
            self._open(create=False)

    def changed(self) -> bool:
        """Whether another connection has committed since the last call."""
        self._follow_fork()
        try:
            version = self._patiently("PRAGMA data_version").fetchone()
        except sqlite3.Error as error:
            raise self._failure(error) from error
        seen, self._version_seen = self._version_seen, version
        return bool(version != seen)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """Reads inside see one state of the file; writes inside are kept whole or not at all."""
        self._follow_fork()
        with self._explained(), self._db:
            self._patiently("BEGIN IMMEDIATE" if write else "BEGIN")
            self._pragma("schema_version")  # The first read takes the lock.
            yield
            self._patiently("COMMIT")

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM part").fetchone()[0])

    def ids(self) -> set[int]:
        return {part_id for (part_id,) in self._db.execute("SELECT id FROM part")}

    def entries(self, after: int) -> list[Entry]:
        """The parts with an id above `after`, oldest first."""
        arrays: dict[int, dict[str, NDArray[Any]]] = {}
        try:
            for row, part, name, dtype, shape, data in self._db.execute(
                "SELECT rowid, part, name, dtype, shape, iif(length(data) < 1e5, data, NULL) "
                "FROM array WHERE part > ?",
                (after,),
            ):
                if data is None:  # A large one is copied once this way, and twice by a query.
                    with self._db.blobopen("array", "data", row, readonly=True) as blob:
                        data = blob.read()
                array = np.frombuffer(data, dtype).reshape(json.loads(shape))
                arrays.setdefault(part, {})[name] = array
            return [
                Entry(kind, json.loads(header), arrays.get(part, {}), name, source, part)
                for part, source, kind, name, header in self._db.execute(
                    "SELECT id, source, kind, name, header FROM part WHERE id > ? ORDER BY id",
                    (after,),
                )
            ]
        except (ValueError, TypeError) as error:
            raise StoreError(f"{self._shown}: the file is damaged ({error})") from error

    def add(self, part: Entry) -> Entry:
        """Append a part, and return it as a later reader will see it."""
        header = json.dumps(part.header, separators=(",", ":"))
        row = part.id or None, part.source, part.kind, part.name, header
        part_id = self._db.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?)", row).lastrowid or 0
        for name, array in part.arrays.items():
            content = array.dtype.str, json.dumps(array.shape), np.ascontiguousarray(array).data
            self._db.execute("INSERT INTO array VALUES (?, ?, ?, ?, ?)", (part_id, name, *content))
        return part._replace(id=part_id, header=json.loads(header))

    def rewrite(self, entry: Entry) -> None:
        """Put an entry in place of the one with its id. Only a migration may change a part."""
        self.remove(entry.id)
        self.add(entry)

    def remove(self, part_id: int) -> None:
        self._db.execute("DELETE FROM part WHERE id = ?", (part_id,))

    def close(self) -> None:
        self._db.close()
