"""Following standard input."""

from __future__ import annotations

import os
import select
from collections.abc import Iterator
from functools import partial

from ..readers.streams import News, StreamReader
from ..records.executions import Executions
from .feeds import GATHER_SECONDS, POLL_SECONDS
from .stream_feed import StreamFeed

MAX_WAITING_EXECUTIONS = 100_000
"""Past this, a pipe is not read until the KB has caught up."""
MAX_LINE = 16 << 20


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
            is_full = self.waiting > MAX_WAITING_EXECUTIONS and not is_stopping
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
