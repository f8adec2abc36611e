"""What the service does unasked: the base of all such work, and the refits."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

from .workers import MAX_SECONDS, Reply, Workers

RETRY_SECONDS = 0.5
"""Between tries at a change while the KB cannot be written."""
LONGEST_PAUSE_SECONDS = 30.0
"""Between tries at what was refused, which come ever more seldom."""
SLOW_SECONDS = 10.0
"""A job whose change has waited this long is not keeping up."""

_REMEMBERED_REMARKS = 1000

_log = logging.getLogger(__name__)


class BackgroundJob:
    """Something that keeps a KB up to date, and how it is doing.

    Args:
        name: As `/health` shows it, so with no folder and no password.
        workers: Those of the KB.
    """

    def __init__(self, name: str, workers: Workers) -> None:
        self.name, self.workers = name, workers
        self.remark_count = 0
        self._storing_since = math.inf
        self._errors: dict[str, str] = {}
        self._remarks: dict[str, None] = {}

    async def run(self) -> None:
        """Do it until cancelled."""
        raise NotImplementedError

    @property
    def error(self) -> str | None:
        """Why it is failing just now."""
        errors = list(self._errors.values())
        if time.monotonic() - self._storing_since > SLOW_SECONDS:
            errors.append(f"its latest rows have waited over {SLOW_SECONDS:.0f} s for the KB")
        return "; ".join(errors) or None

    async def _store(
        self, name: str, arguments: Mapping[str, Any], seconds: float = MAX_SECONDS
    ) -> Reply:
        """Have a change made or refused for good, however many tries that takes."""
        self._storing_since = time.monotonic()
        while (reply := await self.workers.changes.call(name, arguments, seconds)).is_temporary:
            self._set_error("storing", reply.error)
            await asyncio.sleep(RETRY_SECONDS)
        self._set_error("storing", None)
        self._storing_since = math.inf
        return reply

    def _set_error(self, step: str, error: str | None) -> None:
        """Say why one step, such as reading or storing, fails; or that it works."""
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


class Refits(BackgroundJob):
    """Refits the models in a process of low priority, whenever enough is new."""

    def __init__(self, workers: Workers) -> None:
        super().__init__("the refit", workers)
        self.results = {"ok": 0, "failed": 0}
        self.seconds = 0.0
        """How long the last one took."""

    async def run(self) -> None:
        pause = 1.0
        while True:
            is_due = (await self.workers.changes.call("needs_refit", {}, MAX_SECONDS)).value
            if isinstance(is_due, bool):
                self._set_error("fitting", await self._refit() if is_due else None)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS) if self.error else 1.0
            await asyncio.sleep(pause)

    async def _refit(self) -> str | None:
        """Gives the reason if it fails."""
        started = time.monotonic()
        error = (await self.workers.fits.call("refit")).error
        await self.workers.fits.close()
        self.seconds = time.monotonic() - started
        self.results["failed" if error else "ok"] += 1
        await self.workers.questions.call("warm_up")
        return error
