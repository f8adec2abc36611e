"""Feeds whose rows pass only once. What is read stays in the server until the KB has it."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..readers.streams import News, StreamReader
from .deliveries import Delivery
from .feeds import Feed
from .fleet import LiveFleet
from .limits import GRACE_SECONDS, MAX_SECONDS
from .workers import RETRY_SECONDS

_log = logging.getLogger(__name__)


class StreamFeed(Feed):
    """Reads a stream in a thread, and delivers its executions to the KB in order, each once.

    Its name is that of the KB's source too.
    """

    def __init__(self, name: str, fleet: LiveFleet, options: Mapping[str, Any]) -> None:
        super().__init__(name, fleet, options)
        self._stopping, self._has_arrivals = threading.Event(), asyncio.Event()
        self._undelivered: deque[Delivery] = deque()
        self._has_stored = self._has_statements = False
        self._caught_up: set[str] = set()
        """The robots that have been seen idle, or starting their work."""

    def _listen(self, reader: StreamReader) -> None:
        """In a thread of its own, call `_pass_on` with all that comes until `_stopping` is set."""
        raise NotImplementedError

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        reader = self._fleet.reader(self.name, self._options)
        self._listener = self._loop.run_in_executor(None, self._listen, reader)
        self._listener.add_done_callback(lambda _: self._has_arrivals.set())
        while True:
            await self._has_arrivals.wait()
            self._has_arrivals.clear()
            await self._deliver()
            if self._listener.done():
                self._listener.result()

    async def finish(self) -> bool:
        self._stopping.set()
        await asyncio.wait([self._listener])
        with suppress(TimeoutError):
            await asyncio.wait_for(self._deliver(), GRACE_SECONDS)
        for delivery in self._undelivered:
            _log.error("%s", delivery)
        return not self._undelivered

    def _from_thread(self, call: Callable[..., object], *arguments: object) -> None:
        self._loop.call_soon_threadsafe(call, *arguments)

    def _pass_on(self, read: Callable[[], News], *, stored_at: float | None = None) -> None:
        """From the thread, have the reader take something, and pass on what it gives."""
        self._heard = time.monotonic()
        if news := self._read(read):
            self._from_thread(self._take, news, stored_at)

    def _take(self, news: News, stored_at: float | None) -> None:
        self._set_error("reading", news.error)
        self._remark(news.remarks)
        deliveries = [Delivery(text) for _, text in news.statements]
        if news.executions.size:
            # A vehicle goes on listing the work that an earlier run of the service saw end.
            repeating = {state.robot for state in news.states} - self._caught_up
            robots = list(repeating) if stored_at is None else news.executions.robots
            deliveries.append(Delivery(news.executions, may_repeat=robots))
        self._caught_up.update(s.robot for s in news.states if s.work == "" or s.since is not None)
        if deliveries:
            self._undelivered += deliveries
            self.waiting += sum(delivery.size for delivery in deliveries)
            self._has_arrivals.set()
        self._fleet.update(news.states, stored_at=stored_at)

    async def _deliver(self) -> None:
        """Store all that waits, however many tries it takes. A refusal costs only its own row."""
        while self._undelivered:
            delivery = self._undelivered[0]
            reply = await self._change("receive", delivery.arguments(self.name), MAX_SECONDS)
            self._set_error("storing", reply.value["error"] if reply.is_temporary else None)
            if reply.is_temporary:
                await asyncio.sleep(RETRY_SECONDS)
                continue
            self._undelivered.popleft()
            if reply.status != 200 and delivery.size > 1:
                self._undelivered.extendleft(reversed(delivery.halves()))
                continue
            self.waiting -= delivery.size
            self._remark(f"{self.name}: {warning}" for warning in reply.warnings)
            if reply.status == 200:
                self._has_stored = True
                self._has_statements |= isinstance(delivery.content, str)
            else:
                self._remark([f"{self.name}: skipped {delivery!s:.300}: {reply.value['error']}"])
            self._set_error("learning", None if self._has_stored else "no line was of use so far")
