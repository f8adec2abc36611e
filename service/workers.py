"""The server's side of its worker processes, which do all the work on the KB."""

from __future__ import annotations

import asyncio
import json
import logging
import math
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple

from ..plain import to_json

MAX_ANSWER = 32 << 20
"""Bytes in an answer."""
MAX_WAITING = 256
"""Requests that wait for one worker."""
MAX_SECONDS = 60
"""The most that a request may give as `seconds`, and the time limit of one that has none."""
GRACE_SECONDS = 5
"""How long past its time limit a worker may run before it is killed."""

_log = logging.getLogger(__name__)


class Refusal(NamedTuple):
    error: str
    """A message that is fit to show to a user."""
    kind: str
    """The class of the library's error, such as InputError."""


class Reply(NamedTuple):
    status: int
    """As in HTTP."""
    body: bytes
    warnings: Sequence[str] = ()
    media_type: str = "application/json"

    @classmethod
    def of(cls, value: object, status: int = 200) -> Reply:
        return cls(status, to_json(value).encode(errors="replace"))

    @classmethod
    def refusal(cls, status: int, message: str, kind: str = "Refused") -> Reply:
        return cls.of(Refusal(message, kind), status)

    @property
    def value(self) -> Any:
        return json.loads(self.body)

    @property
    def error(self) -> str | None:
        return None if self.status == 200 else str(self.value["error"])

    @property
    def is_temporary(self) -> bool:
        """Whether it is a refusal that a later try may not get, as with a full disk."""
        return self.status == 503 or (self.status == 400 and self.value["kind"] == "TimeLimitError")


_OVERRUN = Reply.refusal(400, "it ran out of time", "TimeLimitError")
_DIED = Reply.refusal(503, "the process that worked on it died", "Unavailable")


class _QueuedCall(NamedTuple):
    line: bytes
    seconds: float
    reply: asyncio.Future[Reply]


class Worker:
    """One process that answers calls in order. It starts when it is first needed.

    If it dies or overruns, the call in hand gets an error and another process takes the rest.

    Args:
        path: The KB's file.
        writes: Its calls change the KB, so one that may have been begun is never sent again.
    """

    def __init__(self, path: Path, *, writes: bool = False) -> None:
        self._command = sys.executable, "-P", "-m", f"{__package__}.worker_process", path
        self._writes = writes
        self._calls: deque[_QueuedCall] = deque()
        self._turn_began = 0.0
        self._unsent: list[bytes] = []
        self._input: asyncio.StreamWriter | None = None
        self._running: asyncio.Task[None] | None = None

    async def request(self, name: str, arguments: Mapping[str, Any], seconds: float) -> Reply:
        """As `call`, for a client, which is turned away if too many are waiting."""
        if len(self._calls) >= MAX_WAITING:
            return Reply.refusal(503, "too many requests are waiting; try again", "Unavailable")
        return await self.call(name, arguments, seconds)

    def call(
        self, name: str, arguments: Mapping[str, Any] = {}, seconds: float = math.inf
    ) -> asyncio.Future[Reply]:
        """Queue a call, which may run for `seconds` and a little more once its turn has come."""
        line, loop = json.dumps([name, arguments]).encode() + b"\n", asyncio.get_running_loop()
        if not self._calls:
            self._turn_began = time.monotonic()
        self._calls.append(_QueuedCall(line, seconds + GRACE_SECONDS, loop.create_future()))
        if not self._unsent:  # Those that come in one turn of the loop are written together.
            loop.call_soon(self._send)
        self._unsent.append(line)
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return self._calls[-1].reply

    async def close(self) -> None:
        """End the process, though the changes in hand get a few seconds to be made."""
        if self._calls and self._writes:
            await asyncio.wait([self._calls[-1].reply], timeout=GRACE_SECONDS)
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
        while self._calls:
            self._answer(Reply.refusal(503, "the service is stopping", "Unavailable"))

    def _send(self) -> None:
        lines, self._unsent = self._unsent, []
        if self._input and not self._input.is_closing():
            self._input.write(b"".join(lines))

    def _answer(self, reply: Reply) -> None:
        self._turn_began = time.monotonic()
        if not (waiting := self._calls.popleft().reply).cancelled():
            waiting.set_result(reply)

    def _fail(self, reply: Reply) -> None:
        _log.warning("a worker is replaced: %s", reply.error)
        for _ in range(len(self._calls) if self._writes else min(len(self._calls), 1)):
            self._answer(reply)

    async def _run(self) -> None:
        while self._calls:
            try:
                await self._run_process()
            except OSError:
                self._fail(_DIED)

    async def _run_process(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *self._command, stdin=PIPE, stdout=PIPE, limit=2 * MAX_ANSWER
        )
        assert process.stdout
        self._input, self._unsent = process.stdin, [call.line for call in self._calls]
        self._send()
        reading = asyncio.create_task(self._read_replies(process.stdout))
        try:
            while not (reading.done() or self._is_overdue()):
                await asyncio.wait([reading], timeout=0.5)
            self._fail(_DIED if reading.done() else _OVERRUN)
        finally:
            self._input = None
            reading.cancel()
            with suppress(ProcessLookupError):
                process.kill()  # A change is one transaction, so this is safe at any moment.
            await process.wait()

    def _is_overdue(self) -> bool:
        return bool(self._calls) and time.monotonic() > self._turn_began + self._calls[0].seconds

    async def _read_replies(self, output: asyncio.StreamReader) -> None:
        while (line := await output.readline()).endswith(b"\n"):
            status, said, body = line.split(b"\t", 2)
            self._answer(Reply(int(status), body, json.loads(said) if said else ()))


class Workers(NamedTuple):
    """A worker for each kind of call, so that no quick answer waits behind a slow one."""

    changes: Worker
    questions: Worker
    searches: Worker
    goals: Worker
    reports: Worker
    replays: Worker
    fits: Worker

    @classmethod
    def of(cls, path: Path) -> Workers:
        return cls(*(Worker(path, writes=kind == "changes") for kind in cls._fields))

    async def close(self) -> None:
        for worker in self:
            await worker.close()
