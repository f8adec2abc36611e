"""Feeds in general, those whose rows pass only once, and standard input."""

from __future__ import annotations

import asyncio
import logging
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..readers.logs.options import LogOptions
from ..readers.streams import News, StreamReader
from .deliveries import Delivery
from .fleet import LiveFleet
from .jobs import BackgroundJob
from .workers import GRACE_SECONDS

POLL_SECONDS = 0.2
GATHER_SECONDS = 0.02
"""Messages that come within this time are read, and their changes written, together."""
MAX_WAITING_EXECUTIONS = 100_000
"""Past this, a pipe is not read until the KB has caught up."""
MAX_LINE = 16 << 20

_log = logging.getLogger(__name__)


class Feed(BackgroundJob):
    """Brings a fleet's executions to the KB, and its robots' states to `fleet`.

    Its `options` say how to read it, as for `learn`.
    """

    def __init__(self, name: str, fleet: LiveFleet, options: Mapping[str, Any]) -> None:
        super().__init__(name, fleet.workers)
        self._fleet, self._options = fleet, options
        self.heard = time.monotonic()
        self.waiting = 0
        """How many executions are read but not yet stored."""

    @property
    def is_ready(self) -> bool:
        """Whether it has caught up at the start and will miss nothing, or has failed to."""
        return True

    async def finish(self) -> bool:
        """Once `run` is cancelled, store what was read. False if some of it could not be."""
        return True

    def _reader(self, options: Mapping[str, Any]) -> StreamReader:
        """It names robots and reads times as the KB does."""
        how = LogOptions(**options, timezone=self._fleet.timezone)
        return StreamReader(self.name, how, self._fleet.owners)

    def _read(self, read: Callable[..., News], *arguments: object) -> News | None:
        """What a reader gives. Should it have a fault, the feed goes on with the next lines."""
        try:
            return read(*arguments)
        except Exception:
            _log.exception("%s: skipped some lines, which met a fault in crewlog", self.name)
            self.remark_count += 1
            return None


class StreamFeed(Feed):
    """Reads a stream in a thread, and delivers its executions to the KB in order, each once.

    What is read stays in the server until the KB has it. Its name is that of the KB's source too.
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
        loop = asyncio.get_running_loop()
        self._from_thread = loop.call_soon_threadsafe
        self._listener = loop.run_in_executor(None, self._listen, self._reader(self._options))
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

    def _pass_on(self, news: News | None, *, is_retained: bool = False) -> None:
        """From the thread, hand over what the reader gave."""
        self.heard = time.monotonic()
        if news:
            self._from_thread(self._take, news, is_retained)

    def _take(self, news: News, is_retained: bool) -> None:
        self._set_error("reading", news.error)
        self._remark(news.remarks)
        for _, text in news.statements:
            self._queue(Delivery(text))
        if news.executions.size:
            # A vehicle goes on listing the work that an earlier run of the service saw end.
            repeating = list({state.robot for state in news.states} - self._caught_up)
            robots = news.executions.robots if is_retained else repeating
            self._queue(Delivery(news.executions, may_repeat=robots))
        self._caught_up.update(s.robot for s in news.states if s.work == "" or s.since is not None)
        self._fleet.update(news.states, written=time.time() if is_retained else None)

    def _queue(self, delivery: Delivery) -> None:
        self._undelivered.append(delivery)
        self.waiting += delivery.size
        self._has_arrivals.set()

    async def _deliver(self) -> None:
        """Store all that waits. A refusal costs only its own row."""
        while self._undelivered:
            reply = await self._store("receive", self._undelivered[0].arguments(self.name))
            delivery = self._undelivered.popleft()
            if reply.error and delivery.size > 1:
                self._undelivered.extendleft(reversed(delivery.halves()))
                continue
            self.waiting -= delivery.size
            self._remark(f"{self.name}: {warning}" for warning in reply.warnings)
            if reply.error:
                self._remark([f"{self.name}: skipped {delivery!s:.300}: {reply.error}"])
            else:
                self._has_stored = True
                self._has_statements |= isinstance(delivery.content, str)
            self._set_error("learning", None if self._has_stored else "no line was of use so far")


class PipeFeed(StreamFeed):
    """The lines of standard input."""

    def _listen(self, reader: StreamReader) -> None:
        unfinished, has_ended, is_stopping = b"", False, False
        while not (has_ended or is_stopping):
            is_stopping = self._stopping.is_set()  # What the pipe holds by then is still taken.
            is_full = self.waiting > MAX_WAITING_EXECUTIONS and not is_stopping
            select.select([] if is_full else [0], [], [], 0 if is_stopping else POLL_SECONDS)
            data, has_ended = (b"", False) if is_full else _available()
            lines, end, unfinished = (unfinished + data + b"\n" * has_ended).rpartition(b"\n")
            if len(unfinished) > MAX_LINE:
                skipped = f"{self.name}: skipped a line of over {MAX_LINE >> 20} MB"
                self._from_thread(self._remark, [skipped])
                unfinished = b"\0"  # So that the reader takes the rest of it for no row.
            if self._has_statements:  # So no later line is taken for a table's header.
                for text in filter(str.strip, lines.decode(errors="replace").split("\n")):
                    self.heard = time.monotonic()
                    self._from_thread(self._queue, Delivery(text))
            elif end:
                self._pass_on(self._read(reader.read, lines + end, has_ended))
            self._stopping.wait(GATHER_SECONDS * (len(data) < 1 << 16))
        if unfinished:
            self._from_thread(self._remark, [f"{self.name}: stopped in the middle of a line"])
        if has_ended:
            self._from_thread(self._set_error, "listening", "it has ended")


def _available() -> tuple[bytes, bool]:
    """Up to a megabyte of what standard input holds now, and whether that is all."""
    data = bytearray()
    while len(data) < 1 << 20 and select.select([0], [], [], 0)[0]:
        if not (piece := os.read(0, 1 << 20)):
            return bytes(data), True
        data += piece
    return bytes(data), False
