"""What all feeds have in common, and the feed that follows a file."""

from __future__ import annotations

import asyncio
import glob
import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..readers.streams import News
from .fleet import LiveFleet
from .workers import RETRY_SECONDS, Reply, Worker

POLL_SECONDS = 0.2
GATHER_SECONDS = 0.02
"""Messages that come within this time are read, and their changes written, together."""
SLOW_SECONDS = 10.0
"""A feed whose change has waited this long is not keeping up."""
LONGEST_PAUSE_SECONDS = 30.0
"""Between tries at a file that was refused, and has not changed."""

_REMEMBERED_REMARKS = 1000
_TAIL_BYTES = 4 << 20

_log = logging.getLogger(__name__)


class Feed:
    """Something that keeps a KB up with a fleet, and how it is doing.

    Args:
        name: As `/health` shows it, so with no folder and no password.
        changes: The worker that writes the KB.
        fleet: What takes the robots' states.
    """

    def __init__(self, name: str, changes: Worker, fleet: LiveFleet) -> None:
        self.name, self._changes, self._fleet = name, changes, fleet
        self._storing_since = math.inf
        self.remark_count = 0
        self._heard = time.monotonic()
        self._errors: dict[str, str] = {}
        self._remarks: dict[str, None] = {}

    async def run(self) -> None:
        """Follow it until cancelled."""
        raise NotImplementedError

    async def wait_until_listening(self) -> None:
        """Return once nothing that is sent from now on can be missed, or that has failed."""

    async def finish(self) -> bool:
        """Once `run` is cancelled, store what was read. False if some of it could not be."""
        return True

    @property
    def age(self) -> float:
        return time.monotonic() - self._heard

    @property
    def waiting(self) -> int:
        """How many executions are read but not yet stored."""
        return 0

    @property
    def error(self) -> str | None:
        """Why the KB is not keeping up with it just now."""
        is_slow = time.monotonic() - self._storing_since > SLOW_SECONDS
        slow = [f"its latest rows have waited over {SLOW_SECONDS:.0f} s for the KB"] * is_slow
        return "; ".join([*self._errors.values(), *slow]) or None

    async def _change(
        self, name: str, arguments: Mapping[str, Any], seconds: float | None
    ) -> Reply:
        self._storing_since = time.monotonic()
        try:
            return await self._changes.call(name, arguments, seconds)
        finally:
            self._storing_since = math.inf

    def _read(self, read: Callable[[], News]) -> News | None:
        """What a reader gives. Should it have a fault, the feed goes on with the next lines."""
        try:
            return read()
        except Exception:
            _log.exception("%s: skipped some lines, which met a fault in crewlog", self.name)
            self.remark_count += 1
            return None

    def _set_error(self, step: str, error: str | None) -> None:
        """Say why one step of following, such as reading or storing, fails; or that it works."""
        if error is None:
            if self._errors.pop(step, None):
                _log.info("%s: %s works again", self.name, step)
        elif error != self._errors.get(step):
            self._errors[step] = error
            _log.error("%s", error if self.name in error else f"{self.name}: {error}")

    def _remark(self, remarks: Iterable[str]) -> None:
        """Log each remark, such as on a skipped row, unless it was made lately."""
        for remark in remarks:
            if remark not in self._remarks:
                self._remarks[remark] = None
                self.remark_count += 1
                _log.warning("%s", remark)
        while len(self._remarks) > _REMEMBERED_REMARKS:
            del self._remarks[next(iter(self._remarks))]


class FileFeed(Feed):
    """Learns a log whenever it has changed. The KB itself knows how much of it is new."""

    def __init__(
        self, name: str, changes: Worker, fleet: LiveFleet, file: Path, options: Mapping[str, Any]
    ) -> None:
        super().__init__(name, changes, fleet)
        self._file, self._options = file, options
        self._settled, self._settled_at = _look_at(file), time.time()
        """The files at the last try that no rotation disturbed, and when that began."""

    async def run(self) -> None:
        if not self._file.exists():
            self._remark([f"{self._file}: waiting for it, as there is no such file yet"])
        await asyncio.gather(self._keep_learning(), self._keep_hearing())

    async def _keep_learning(self) -> None:
        """A try that failed is repeated at the next change, and else after ever longer pauses."""
        tried: object = None
        retry_at, pause = math.inf, RETRY_SECONDS
        while True:
            files = _look_at(self._file)
            if files != tried:
                self._heard = time.monotonic()
            if (files != tried or time.monotonic() > retry_at) and self._file in files:
                reply = await self._learn(files)
                is_done = reply.status == 200 or reply.value["kind"] == "NothingToLearnError"
                self._set_error("learning", None if is_done else reply.value["error"])
                is_refused = not (is_done or reply.may_pass)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS) if is_refused else RETRY_SECONDS
                retry_at = math.inf if is_done else time.monotonic() + pause
            tried = files
            await asyncio.sleep(POLL_SECONDS)

    async def _learn(self, files: dict[Path, _FileMark]) -> Reply:
        """After a rotation, learn every file that was written since the last undisturbed try.

        A try that a rotation overtook may have missed a file, so it settles nothing.
        """
        since = self._settled_at if _has_rotated(self._file, self._settled, files) else None
        started = time.time() - POLL_SECONDS  # A file's time lags behind the clock.
        arguments = {"file": str(self._file), "since": since, **self._options}
        reply = await self._change("follow", arguments, None)
        if reply.status == 200:
            self._remark(reply.value)
            if not _has_rotated(self._file, files, _look_at(self._file)):
                self._settled, self._settled_at = files, started
        return reply

    async def _keep_hearing(self) -> None:
        """Take robots' states from the log's newest lines, without waiting until it is learned."""
        reader, tail = self._fleet.reader(self.name, {}), _Tail(self._file)
        kept_since: float | None = None
        with suppress(OSError):
            kept_since = self._file.stat().st_mtime
        while True:
            if messages := b"".join(line for line in tail.lines() if b"{" in line):
                news = await asyncio.to_thread(self._read, partial(reader.read, messages))
                self._fleet.hear(news.states if news else (), kept_since=kept_since)
            kept_since = None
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


class _FileMark(NamedTuple):
    inode: int
    size: int
    modified: int
    mode: int


def _look_at(log: Path) -> dict[Path, _FileMark]:
    """How a log stands, and the files beside it that rotation may have made."""
    files = {}
    for file in (log, *log.parent.glob(f"{glob.escape(log.stem)}*[0-9]*")):
        with suppress(OSError):
            found = file.stat()
            files[file] = _FileMark(found.st_ino, found.st_size, found.st_mtime_ns, found.st_mode)
    return files


def _has_rotated(log: Path, before: dict[Path, _FileMark], after: dict[Path, _FileMark]) -> bool:
    """Whether any file has been moved, replaced or cut, or the log is new."""
    return log not in before or any(
        file not in after or after[file].inode != was.inode or after[file].size < was.size
        for file, was in before.items()
    )
