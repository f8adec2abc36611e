"""Refitting the models in a process of low priority, whenever enough is new."""

from __future__ import annotations

import asyncio
import logging
import time

from .limits import MAX_SECONDS
from .workers import Workers

PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 30.0

_log = logging.getLogger(__name__)


class Refits:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.error: str | None = None
        """Why the last refit failed, while one is still due."""
        self.results = {"ok": 0, "failed": 0}
        self.seconds = 0.0
        """How long the last one took."""

    async def run(self) -> None:
        """Keep the models fitted until cancelled."""
        pause = PAUSE_SECONDS
        while True:
            is_due = (await self._workers.changes.call("needs_refit", {}, MAX_SECONDS)).value
            if is_due is True:
                await self._refit()
            elif is_due is False:
                self.error = None
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS) if self.error else PAUSE_SECONDS
            await asyncio.sleep(pause)

    async def _refit(self) -> None:
        started = time.monotonic()
        reply = await self._workers.fits.call("refit", {})
        await self._workers.fits.close()
        self.seconds = time.monotonic() - started
        self.error = reply.learning_error
        self.results["failed" if self.error else "ok"] += 1
        if self.error:
            _log.error("the refit: %s", self.error)
        else:
            await self._workers.questions.call("warm_up", {})
