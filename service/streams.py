"""Feeds whose rows pass only once. What is read stays in the server until the KB has it."""

from __future__ import annotations

import asyncio
import base64
import logging
import os
import select
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..plain import to_json
from ..readers.streams import News, StreamReader
from ..records.evidence import Outcome
from ..records.executions import Executions, plain_number
from .feeds import GATHER_SECONDS, POLL_SECONDS, Feed
from .fleet import LiveFleet
from .limits import GRACE_SECONDS, MAX_SECONDS
from .workers import RETRY_SECONDS, Worker

MAX_WAITING_EXECUTIONS = 100_000
"""Past this, a pipe is not read until the KB has caught up."""
MAX_LINE = 16 << 20

_OUTCOMES = {Outcome.SUCCEEDED: "succeeded", Outcome.FAILED: "failed", Outcome.UNKNOWN: "unknown"}

_log = logging.getLogger(__name__)


@dataclass
class _Delivery:
    """Some executions, or one statement, on the way to the KB."""

    content: Executions | str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    """By this the KB knows a delivery that it has had already."""

    @property
    def size(self) -> int:
        return 1 if isinstance(self.content, str) else self.content.size

    def arguments(self) -> dict[str, str]:
        if isinstance(self.content, str):
            return {"statement": self.content, "delivery": self.id}
        return {
            "executions": base64.b64encode(self.content.to_bytes()).decode(),
            "delivery": self.id,
        }

    def halves(self) -> list[_Delivery]:
        assert not isinstance(self.content, str)
        return [_Delivery(self.content.take(at)) for at in np.array_split(np.arange(self.size), 2)]

    def __str__(self) -> str:
        """As lines that `learn` reads."""
        if isinstance(self.content, str):
            return self.content
        executions, lines = self.content, []
        context = {key: column.values() for key, column in executions.context.items()}
        for at, row in enumerate(executions.rows):
            cells = {key: values[at] for key, values in context.items()} | {
                "robot": executions.robots[row["robot"]],
                "process": executions.processes[row["process"]],
                "outcome": _OUTCOMES.get(row["outcome"]),
                **{key: plain_number(float(row[key])) for key in ("start", "end", "seconds")},
            }
            lines.append(to_json({key: cell for key, cell in cells.items() if cell is not None}))
        return "\n".join(lines)


class StreamFeed(Feed):
    """Reads a stream in a thread, and delivers its executions to the KB in order, each once.

    Args:
        name: That of the KB's source too.
        changes: The worker that writes the KB.
        fleet: What takes the robots' states.
        options: How to read it, as for `learn`.
    """

    def __init__(
        self, name: str, changes: Worker, fleet: LiveFleet, options: Mapping[str, Any]
    ) -> None:
        super().__init__(name, changes, fleet)
        self._options = options
        self._stopping, self._has_arrivals = threading.Event(), asyncio.Event()
        self._undelivered: deque[_Delivery] = deque()
        self._has_stored = self._has_statements = False
        self._waiting = 0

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

    @property
    def waiting(self) -> int:
        return self._waiting

    def _from_thread(self, call: Callable[..., object], *arguments: object) -> None:
        self._loop.call_soon_threadsafe(call, *arguments)

    def _pass_on(self, read: Callable[[], News], *, kept_since: float | None = None) -> None:
        """From the thread, have the reader take something, and pass on what it gives."""
        self._heard = time.monotonic()
        if news := self._read(read):
            self._from_thread(self._take, news, kept_since)

    def _take(self, news: News, kept_since: float | None) -> None:
        self._set_error("reading", news.error)
        self._remark(news.remarks)
        deliveries = [_Delivery(text) for _, text in news.statements]
        deliveries += [_Delivery(news.executions)] if news.executions.size else []
        if deliveries:
            self._undelivered += deliveries
            self._waiting += sum(delivery.size for delivery in deliveries)
            self._has_arrivals.set()
        self._fleet.hear(news.states, kept_since=kept_since)

    async def _deliver(self) -> None:
        """Store all that waits, however many tries it takes. A refusal costs only its own row."""
        while self._undelivered:
            delivery = self._undelivered[0]
            arguments = {**delivery.arguments(), "stream": self.name}
            reply = await self._change("receive", arguments, MAX_SECONDS)
            self._set_error("storing", reply.value["error"] if reply.may_pass else None)
            if reply.may_pass:
                await asyncio.sleep(RETRY_SECONDS)
                continue
            self._undelivered.popleft()
            if reply.status != 200 and delivery.size > 1:
                self._undelivered.extendleft(reversed(delivery.halves()))
                continue
            self._waiting -= delivery.size
            self._remark(f"{self.name}: {warning}" for warning in reply.warnings)
            if reply.status == 200:
                self._has_stored = True
                self._has_statements |= isinstance(delivery.content, str)
            else:
                self._remark([f"{self.name}: skipped {delivery!s:.300}: {reply.value['error']}"])
            self._set_error("learning", None if self._has_stored else "no line was of use so far")


class PipeFeed(StreamFeed):
    """The lines of standard input."""

    def _listen(self, reader: StreamReader) -> None:
        for lines, is_last in self._whole_lines():
            self._pass_on(
                partial(_statements if self._has_statements else reader.read, lines, is_last)
            )
            if is_last:
                self._from_thread(self._set_error, "listening", "it has ended")

    def _whole_lines(self) -> Iterator[tuple[bytes, bool]]:
        """What has come, as far as its last line break, and whether the pipe has ended."""
        unfinished, has_ended, is_stopping = b"", False, False
        while not (has_ended or is_stopping):
            is_stopping = self._stopping.is_set()  # What the pipe holds by then is still taken.
            is_full = self._waiting > MAX_WAITING_EXECUTIONS and not is_stopping
            select.select([] if is_full else [0], [], [], 0 if is_stopping else POLL_SECONDS)
            data, has_ended = (b"", False) if is_full else _available()
            lines, end, unfinished = (unfinished + data + b"\n" * has_ended).rpartition(b"\n")
            if len(unfinished) > MAX_LINE:
                skipped = f"{self.name}: skipped a line of over {MAX_LINE >> 20} MB"
                self._from_thread(self._remark, [skipped])
                unfinished = b"\0"  # So that the reader takes the rest of it for no row.
            if end:
                yield lines + end, has_ended
                self._stopping.wait(GATHER_SECONDS * (len(data) < 1 << 16))
        if unfinished:
            self._from_thread(self._remark, [f"{self.name}: stopped in the middle of a line"])


def _statements(lines: bytes, _is_last: bool) -> News:
    texts = filter(str.strip, lines.decode(errors="replace").split("\n"))
    return News(Executions.of([]), [], [], None, list(enumerate(texts)))


def _available() -> tuple[bytes, bool]:
    """Up to a megabyte of what standard input holds now, and whether that is all."""
    data = bytearray()
    while len(data) < 1 << 20 and select.select([0], [], [], 0)[0]:
        if not (piece := os.read(0, 1 << 20)):
            return bytes(data), True
        data += piece
    return bytes(data), False
