"""Following a log as it grows and is rotated."""

from __future__ import annotations

import asyncio
import glob
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .feeds import GATHER_SECONDS, POLL_SECONDS, Feed
from .fleet import LiveFleet
from .jobs import LONGEST_PAUSE_SECONDS, RETRY_SECONDS

_TAIL_BYTES = 4 << 20

_Files = dict[Path, tuple[int, int, float, int]]
"""The inode, size, time and mode of each."""


class FileFeed(Feed):
    """Learns a log whenever it has changed. The KB itself knows how much of it is new."""

    def __init__(self, name: str, file: Path, fleet: LiveFleet, options: Mapping[str, Any]) -> None:
        super().__init__(name, fleet, options)
        self._file = file
        self._learned_files = files = _log_and_rotations(file)
        # The log may be rotated before it is first read.
        self._learned_until = files[file][2] - 0.001 if file in files else time.time()
        """The files at the last try that no rotation disturbed, and when that began."""
        self._tried: _Files | None = None

    @property
    def is_ready(self) -> bool:
        return self._tried is not None or self.error is not None

    async def run(self) -> None:
        if not self._file.exists():
            self._remark([f"{self._file}: waiting for it, as there is no such file yet"])
        await asyncio.gather(self._keep_states_current(), self._keep_learning())

    async def _keep_learning(self) -> None:
        """A try that failed is repeated at the next change, and else after ever longer pauses."""
        retry_at, pause = math.inf, RETRY_SECONDS
        while True:
            files = _log_and_rotations(self._file)
            if files != self._tried:
                self.heard = time.monotonic()
            if (files != self._tried or time.monotonic() > retry_at) and self._file in files:
                self._set_error("learning", error := await self._learn(files))
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS) if error else RETRY_SECONDS
                retry_at = time.monotonic() + pause if error else math.inf
            self._tried = files
            await asyncio.sleep(POLL_SECONDS)

    async def _learn(self, files: _Files) -> str | None:
        """After a rotation, learn every file that was written since the last undisturbed try.

        A try that a rotation overtook may have missed a file, so the next one looks as far back.
        """
        since = self._learned_until if self._has_rotated(self._learned_files, files) else None
        started = time.time() - POLL_SECONDS  # A file's time lags behind the clock.
        arguments = {"file": str(self._file), "since": since, **self._options}
        reply = await self._store("follow", arguments, math.inf)
        if not reply.error and reply.value is not None:
            self._remark(reply.value)
            if not self._has_rotated(files, _log_and_rotations(self._file)):
                self._learned_files, self._learned_until = files, started
        return reply.error

    def _has_rotated(self, before: _Files, after: _Files) -> bool:
        """Whether any file has been moved, replaced or cut, or the log is new."""
        return self._file not in before or any(
            file not in after or after[file][0] != inode or after[file][1] < size
            for file, (inode, size, *_) in before.items()
        )

    async def _keep_states_current(self) -> None:
        """Take robots' states from the log's newest lines, without waiting until it is learned."""
        reader = self._reader({})
        written = self._learned_until if self._file in self._learned_files else None
        for lines in _new_lines(self._file):
            if messages := b"".join(line for line in lines.splitlines(True) if b"{" in line):
                news = await asyncio.to_thread(self._read, reader.read, messages)
                self._fleet.update(news.states if news else (), written=written)
            written = None
            await asyncio.sleep(GATHER_SECONDS)


def _new_lines(file: Path) -> Iterator[bytes]:
    """Each time, the whole lines that a file has gained, or its last few megabytes."""
    inode = position = 0
    while True:
        data = b""
        with suppress(OSError), file.open("rb") as stream:
            found = os.fstat(stream.fileno())
            if found.st_ino != inode or found.st_size < position:
                inode, position = found.st_ino, 0
            position = stream.seek(max(position, found.st_size - _TAIL_BYTES))
            data = stream.read(_TAIL_BYTES)
        position += (end := data.rfind(b"\n") + 1)
        yield data[:end]


def _log_and_rotations(log: Path) -> _Files:
    """How a log stands, and the files beside it that rotation may have made."""
    files = {}
    for file in (log, *log.parent.glob(f"{glob.escape(log.stem)}*[0-9]*")):
        with suppress(OSError):
            found = file.stat()
            files[file] = found.st_ino, found.st_size, found.st_mtime, found.st_mode
    return files
