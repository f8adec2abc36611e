"""Feeds whose rows pass only once."""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import Mapping
from typing import Any

from .feeds import POLL_SECONDS, Feed
from .workers import Worker


class PipeFeed(Feed):
    """Learns the lines of standard input as they come."""

    def __init__(self, changes: Worker, options: Mapping[str, Any]) -> None:
        super().__init__("stdin", changes)
        self._options = options

    async def run(self) -> None:
        loop, chunks = asyncio.get_running_loop(), asyncio.Queue[bytes](64)

        def read() -> None:
            data = b"start"
            while data and not loop.is_closed():
                data = os.read(0, 1 << 16)
                asyncio.run_coroutine_threadsafe(chunks.put(data), loop).exception()

        threading.Thread(target=read, daemon=True).start()
        while True:
            data = [await chunks.get(), *(chunks.get_nowait() for _ in range(chunks.qsize()))]
            self._heard = time.monotonic()
            text = b"".join(data).decode("latin-1")  # The bytes as they are.
            arguments = {"text": text, "is_last": not data[-1], **self._options}
            reply = await asyncio.shield(self._changes.call("pipe", arguments))
            self._set_error("storing", None if reply.status == 200 else reply.value["error"])
            self._remark(reply.value if reply.status == 200 else ())
            if not data[-1]:
                self._set_error("reading", "it has ended; nothing more is learned from it")
                return
            await asyncio.sleep(POLL_SECONDS * (len(data) < 16))


class RosFeed(Feed):
    """Records each action goal of a ROS 2 graph when it ends."""

    async def run(self) -> None:
        from .ros import finished_goals

        async for row in finished_goals():
            self._heard = time.monotonic()
            reply = await asyncio.shield(self._changes.call("record", row))
            self._set_error("storing", None if reply.status == 200 else reply.value["error"])
