"""What all feeds have in common."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..readers.streams import News
from .fleet import LiveFleet
from .workers import Reply

POLL_SECONDS = 0.2
GATHER_SECONDS = 0.02
"""Messages that come within this time are read, and their changes written, together."""
SLOW_SECONDS = 10.0
"""A feed whose change has waited this long is not keeping up."""

_REMEMBERED_REMARKS = 1000

_log = logging.getLogger(__name__)


class Feed:
    """Something that keeps a KB up with a fleet, and how it is doing.

    Args:
        name: As `/health` shows it, so with no folder and no password.
        fleet: What takes the robots' states, and has the KB's workers.
        options: How to read it, as for `learn`.
    """

    def __init__(self, name: str, fleet: LiveFleet, options: Mapping[str, Any]) -> None:
        self.name, self._fleet, self._options = name, fleet, options
        self._storing_since = math.inf
        self.remark_count = 0
        self.waiting = 0
        """How many executions are read but not yet stored."""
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
    def error(self) -> str | None:
        """Why the KB is not keeping up with it just now."""
        errors = list(self._errors.values())
        if time.monotonic() - self._storing_since > SLOW_SECONDS:
            errors.append(f"its latest rows have waited over {SLOW_SECONDS:.0f} s for the KB")
        return "; ".join(errors) or None

    async def _change(
        self, name: str, arguments: Mapping[str, Any], seconds: float | None
    ) -> Reply:
        self._storing_since = time.monotonic()
        try:
            return await self._fleet.workers.changes.call(name, arguments, seconds)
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
