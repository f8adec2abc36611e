"""What all feeds have in common, and the feed that follows a file."""

from __future__ import annotations

import asyncio
import glob
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .workers import Reply, Worker

POLL_SECONDS = 0.2
RETRY_SECONDS = 1.0
"""Between tries while the KB cannot be written."""
REREAD_SECONDS = 30.0
"""Between tries at a file that was refused, and has not changed."""

_REMEMBERED_REMARKS = 1000

_log = logging.getLogger(__name__)


class Feed:
    """Something that keeps a KB up with a fleet, and how it is doing.

    Args:
        name: As `/health` shows it, so with no folder and no password.
        changes: The worker that writes the KB.
    """

    def __init__(self, name: str, changes: Worker) -> None:
        self.name, self._changes = name, changes
        self.remark_count = 0
        self._heard = time.monotonic()
        self._errors: dict[str, str] = {}
        self._remarks: dict[str, None] = {}

    async def run(self) -> None:
        """Follow it until cancelled."""
        raise NotImplementedError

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
        return "; ".join(self._errors.values()) or None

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

    def __init__(self, name: str, changes: Worker, file: Path, options: Mapping[str, Any]) -> None:
        super().__init__(name, changes)
        self._file, self._options = file, options

    async def run(self) -> None:
        learned, retry_at = [], float("inf")
        while True:
            marks = _marks(self._file)
            if marks != learned:
                self._heard = time.monotonic()
            if marks != learned or time.monotonic() > retry_at:
                learned, retry_at = marks, await self._learn() + time.monotonic()
            await asyncio.sleep(POLL_SECONDS)

    async def _learn(self) -> float:
        """Learn what is new, and give the seconds after which to try again."""
        if not self._file.exists():  # Rotation has not made the next one yet.
            return RETRY_SECONDS
        arguments = {"file": str(self._file), **self._options}
        reply = await asyncio.shield(self._changes.call("follow", arguments))
        if reply.status == 200:
            self._remark(reply.value)
        elif reply.value["kind"] != "NothingToLearnError":
            self._set_error("learning", reply.value["error"])
            return RETRY_SECONDS if may_pass(reply) else REREAD_SECONDS
        self._set_error("learning", None)
        return float("inf")


def may_pass(refusal: Reply) -> bool:
    """Whether the same call may succeed later, as after a dead worker or a full disk."""
    return refusal.status == 503 or refusal.value["kind"] == "TimeLimitError"


def _marks(file: Path) -> list[tuple[int, int, int, int]]:
    """What changes when a log grows or is rotated, or a rotated one gets its last lines."""
    marks = []
    for each in (file, *file.parent.glob(f"{glob.escape(file.stem)}*[0-9]*")):
        with suppress(OSError):
            found = each.stat()
            marks.append((found.st_ino, found.st_size, found.st_mtime_ns, found.st_mode))
    return marks
