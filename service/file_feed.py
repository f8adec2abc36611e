"""Following a log as it grows and is rotated."""

from __future__ import annotations

import asyncio
import glob
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .feeds import GATHER_SECONDS, POLL_SECONDS, Feed
from .fleet import LiveFleet
from .workers import RETRY_SECONDS, Reply

LONGEST_PAUSE_SECONDS = 30.0
"""Between tries at a file that was refused, and has not changed."""

_TAIL_BYTES = 4 << 20


class FileFeed(Feed):
    """Learns a log whenever it has changed. The KB itself knows how much of it is new."""

    def __init__(self, name: str, file: Path, fleet: LiveFleet, options: Mapping[str, Any]) -> None:
        super().__init__(name, fleet, options)
        self._file = file
        self._learned_files, self._learned_until = _log_and_rotations(file), time.time()
        """The files at the last try that no rotation disturbed, and when that began."""
        if found := self._learned_files.get(file):  # It may be rotated before it is first read.
            self._learned_until = found.modified / 1e9 - 0.001

    async def run(self) -> None:
        if not self._file.exists():
            self._remark([f"{self._file}: waiting for it, as there is no such file yet"])
        await asyncio.gather(self._keep_learning(), self._keep_states_current())

    async def _keep_learning(self) -> None:
        """A try that failed is repeated at the next change, and else after ever longer pauses."""
        tried: object = None
        retry_at, pause = math.inf, RETRY_SECONDS
        while True:
            files = _log_and_rotations(self._file)
            if files != tried:
                self._heard = time.monotonic()
            if (files != tried or time.monotonic() > retry_at) and self._file in files:
                reply = await self._learn(files)
                self._set_error("learning", error := reply.learning_error)
                is_refused = error and not reply.is_temporary
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS) if is_refused else RETRY_SECONDS
                retry_at = time.monotonic() + pause if error else math.inf
            tried = files
            await asyncio.sleep(POLL_SECONDS)

    async def _learn(self, files: dict[Path, _FileStatus]) -> Reply:
        """After a rotation, learn every file that was written since the last undisturbed try.

        A try that a rotation overtook may have missed a file, so the next one looks as far back.
        """
        has_rotated = _has_rotated(self._file, self._learned_files, files)
        since = self._learned_until if has_rotated else None
        started = time.time() - POLL_SECONDS  # A file's time lags behind the clock.
        arguments = {"file": str(self._file), "since": since, **self._options}
        reply = await self._change("follow", arguments, None)
        if reply.status == 200:
            self._remark(reply.value)
            if not _has_rotated(self._file, files, _log_and_rotations(self._file)):
                self._learned_files, self._learned_until = files, started
        return reply

    async def _keep_states_current(self) -> None:
        """Take robots' states from the log's newest lines, without waiting until it is learned."""
        reader, tail = self._fleet.reader(self.name, {}), _Tail(self._file)
        stored_at: float | None = None
        with suppress(OSError):
            stored_at = self._file.stat().st_mtime
        while True:
            if messages := b"".join(line for line in tail.lines() if b"{" in line):
                news = await asyncio.to_thread(self._read, partial(reader.read, messages))
                self._fleet.update(news.states if news else (), stored_at=stored_at)
            stored_at = None
            await asyncio.sleep(GATHER_SECONDS)


class _Tail:
    """The whole lines that a file has gained, or those of its last few megabytes."""

    def __init__(self, file: Path) -> None:
        self._file, self._inode, self._size, self._read = file, 0, 0, 0

    def lines(self) -> list[bytes]:
        with suppress(OSError):
            found = self._file.stat()
            if found.st_ino != self._inode or found.st_size < self._size:
                self._inode, self._size, self._read = found.st_ino, 0, 0
            if found.st_size > self._size:
                self._size, start = found.st_size, max(self._read, found.st_size - _TAIL_BYTES)
                with self._file.open("rb") as stream:
                    stream.seek(start)
                    data = stream.read(self._size - start)
                is_cut, end = start > self._read, data.rfind(b"\n") + 1
                self._read = start + end
                return data[:end].splitlines(keepends=True)[is_cut:]
        return []


class _FileStatus(NamedTuple):
    inode: int
    size: int
    modified: int
    mode: int


def _log_and_rotations(log: Path) -> dict[Path, _FileStatus]:
    """How a log stands, and the files beside it that rotation may have made."""
    files = {}
    for file in (log, *log.parent.glob(f"{glob.escape(log.stem)}*[0-9]*")):
        with suppress(OSError):
            found = file.stat()
            files[file] = _FileStatus(found.st_ino, found.st_size, found.st_mtime_ns, found.st_mode)
    return files


def _has_rotated(
    log: Path, before: dict[Path, _FileStatus], after: dict[Path, _FileStatus]
) -> bool:
    """Whether any file has been moved, replaced or cut, or the log is new."""
    return log not in before or any(
        file not in after or after[file].inode != was.inode or after[file].size < was.size
        for file, was in before.items()
    )
