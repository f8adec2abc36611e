"""The server's side of its worker processes, which do all the work on the KB."""

from __future__ import annotations

import asyncio
import json
import logging
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..plain import to_json
from .limits import GRACE_SECONDS, MAX_ANSWER, MAX_WAITING

RETRY_SECONDS = 0.5
"""Between tries at a change while the KB cannot be written."""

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
    def error(cls, status: int, message: str, kind: str) -> Reply:
        return cls.of(Refusal(message, kind), status)

    @property
    def value(self) -> Any:
        return json.loads(self.body)

    @property
    def learning_error(self) -> str | None:
        """Why a call that learns has failed. To find nothing new is no failure."""
        is_done = self.status == 200 or self.value["kind"] == "NothingToLearnError"
        return None if is_done else str(self.value["error"])

    @property
    def is_temporary(self) -> bool:
        """Whether it is a refusal that a later try may not get, as with a full disk."""
        return self.status == 503 or (self.status == 400 and self.value["kind"] == "TimeLimitError")


class _QueuedCall(NamedTuple):
    line: bytes
    seconds: float | None
    reply: asyncio.Future[Reply]


class Worker:
    """One process that answers calls in order. It starts when it is first needed.

    If it dies or overruns, the call in hand gets an error and another process takes the rest.

    Args:
        path: The KB's file.
        writes: Its calls change the KB, so one that may have been begun is never sent again.
    """

    def __init__(self, path: Path, *, writes: bool = False) -> None:
        self._path, self._writes = path, writes
        self._calls: deque[_QueuedCall] = deque()
        self._unsent: list[bytes] = []
        self._process: asyncio.subprocess.Process | None = None
        self._listener: asyncio.Task[None] | None = None
        self._has_calls = asyncio.Event()
        self._failure: tuple[float, Reply] | None = None

    async def request(self, name: str, arguments: Mapping[str, Any], seconds: float) -> Reply:
        """As `call`, for a client, which is turned away if too many are waiting."""
        if len(self._calls) >= MAX_WAITING:
            return Reply.error(503, "too many requests are waiting; try again", "Unavailable")
        reply = await self.call(name, arguments, seconds)
        if self._writes and reply.status in (200, 503):
            self._failure = None if reply.status == 200 else (time.monotonic(), reply)
        return reply

    @property
    def error(self) -> str | None:
        """Why a client's last change could not be made, for a few seconds afterwards."""
        if self._failure and time.monotonic() < self._failure[0] + GRACE_SECONDS:
            return str(self._failure[1].value["error"])
        return None

    def call(
        self, name: str, arguments: Mapping[str, Any], seconds: float | None = None
    ) -> asyncio.Future[Reply]:
        """Queue a call, which may run for `seconds` and a little more once its turn has come."""
        line = json.dumps([name, arguments]).encode() + b"\n"
        loop = asyncio.get_running_loop()
        call = _QueuedCall(line, seconds and seconds + GRACE_SECONDS, loop.create_future())
        self._calls.append(call)
        self._has_calls.set()
        if not self._unsent:  # Those that come in one turn of the loop are written together.
            loop.call_soon(self._send)
        self._unsent.append(call.line)
        self._listener = self._listener or asyncio.create_task(self._listen())
        return call.reply

    async def close(self, patience: float = 0) -> None:
        """End the process, after at most `patience` seconds for the calls that it has."""
        if self._calls and patience:
            await asyncio.wait([self._calls[-1].reply], timeout=patience)
        if listener := self._listener:
            listener.cancel()
            with suppress(asyncio.CancelledError):
                await listener
        await self._kill()
        self._listener = None
        while self._calls:
            self._answer(Reply.error(503, "the service is stopping", "Unavailable"))

    def _send(self) -> None:
        lines, self._unsent = self._unsent, []
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(b"".join(lines))

    def _answer(self, reply: Reply) -> None:
        if not (waiting := self._calls.popleft().reply).cancelled():
            waiting.set_result(reply)

    async def _listen(self) -> None:
        while True:
            while not self._calls:
                self._has_calls.clear()
                await self._has_calls.wait()
            try:
                output = await self._output()
                async with asyncio.timeout(self._calls[0].seconds):
                    data = await output.read(1 << 20)
                    if not data.endswith(b"\n"):  # It ends in mid-reply, or the process has died.
                        data += await output.readuntil()
                for line in data.split(b"\n")[:-1]:
                    status, said, body = line.split(b"\t")
                    self._answer(Reply(int(status), body + b"\n", json.loads(said) if said else ()))
            except TimeoutError:
                await self._fail(Reply.error(400, "it ran out of time", "TimeLimitError"))
            except (asyncio.IncompleteReadError, OSError):
                await self._fail(
                    Reply.error(503, "the process that worked on it died", "Unavailable")
                )

    async def _output(self) -> asyncio.StreamReader:
        if self._process is None or self._process.returncode is not None:
            self._process = None
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", f"{__package__}.worker_process", self._path),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                limit=2 * MAX_ANSWER,
            )
            self._unsent = [call.line for call in self._calls]
            self._send()
        assert self._process.stdout
        return self._process.stdout

    async def _fail(self, reply: Reply) -> None:
        _log.warning("a worker is replaced: %s", reply.value["error"])
        await self._kill()
        for _ in range(len(self._calls) if self._writes else 1):
            self._answer(reply)

    async def _kill(self) -> None:
        """A change is one transaction, so a worker can be killed at any moment."""
        process, self._process = self._process, None
        if process and process.returncode is None:
            process.kill()
            await process.wait()


class Workers(NamedTuple):
    """A worker for each kind of call, so that no quick answer waits behind a slow one."""

    questions: Worker
    searches: Worker
    goals: Worker
    reports: Worker
    replays: Worker
    changes: Worker
    fits: Worker

    @classmethod
    def of(cls, path: Path) -> Workers:
        return cls(*(Worker(path, writes=kind == "changes") for kind in cls._fields))

    async def close(self) -> None:
        """End them all, once the changes in hand are made."""
        await self.changes.close(patience=GRACE_SECONDS)
        for worker in self:
            await worker.close()
