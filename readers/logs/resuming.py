"""How to read a log that has grown without reading all of it again."""

from __future__ import annotations

import io
from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import File
from ..tables.table import Flags, Indices
from ..tables.text import InputFile

MAX_CARRIED = 20_000
"""Past this many lines to carry, a grown log is read whole."""

PLAIN = ""
"""The basis of a table in which each row stands alone."""

_OPENING_ROWS = 100
_BLOCK = 1 << 17


class Resume(NamedTuple):
    """Which lines of a grown file to read: the opening, the carried ones, and those from `line` on.

    The executions that they give at the unsettled lines and from `line` on are those that the whole
    file gives. All its other executions are as they were.
    """

    opening: int
    """How many of its first lines: its header, and perhaps enough rows to show its conventions."""
    line: int
    carried: Sequence[int] = ()
    """Lines between the two that decide what later lines mean, such as a start with no end yet."""
    unsettled: Sequence[int] = ()
    """Those of them whose executions may yet change."""
    basis: str = ""
    """What was concluded from the file as a whole. If the lines give another, read it whole."""

    def renews(self, lines: NDArray[np.integer]) -> Flags:
        """Which of these lines are read anew, so that what they say may have changed."""
        is_later = np.asarray(lines >= self.line)
        return is_later | np.isin(lines, self.unsettled) if self.unsettled else is_later


class Excerpt(NamedTuple):
    """The lines of a file that a `Resume` names, as a file of their own."""

    resume: Resume
    content: bytes
    lines: Indices
    """The file's line for each of the excerpt's, which count from 1."""

    @classmethod
    def of(cls, path: File | bytes, resume: Resume) -> Excerpt:
        earlier = sorted({*range(1, min(resume.opening + 1, resume.line)), *resume.carried})
        wanted, pieces = deque(earlier), []
        with InputFile(path).open() as stream:
            first, tail = 1, b""  # The first line of the block in hand.
            while first <= resume.line and (block := stream.read(_BLOCK) + stream.readline()):
                breaks = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
                stop = first + int(breaks) + (not block.endswith(b"\n"))
                if (wanted[0] if wanted else resume.line) < stop:
                    texts = io.BytesIO(block).readlines()
                    while wanted and wanted[0] < stop:
                        pieces.append(texts[wanted.popleft() - first])
                    tail = b"".join(texts[resume.line - first :])
                first = stop
            tail += stream.read()
        later = resume.line + np.arange(tail.count(b"\n") + 1)
        return cls(resume, b"".join([*pieces, tail]), np.concatenate([[0, *earlier], later]))

    def next_resume(self, found: Resume | None) -> Resume | None:
        """What reading the excerpt found, in the file's lines. None if it must be read whole."""
        if found is None or found.basis != self.resume.basis:
            return None
        return Resume(
            min(found.opening, self.resume.opening),
            max(self.resume.line, int(self.lines[found.line - 1]) + 1),
            self.lines[list(found.carried)].tolist(),
            self.lines[list(found.unsettled)].tolist(),
            found.basis,
        )


class Memory(NamedTuple):
    """What a reader must see again of the rows so far, by their first lines. See `Resume`."""

    carried: Collection[int]
    unsettled: Collection[int] = ()
    basis: str = "messages"


def resume_of(rows: Indices, memory: Memory) -> Resume | None:
    """From the first line of every row or message of a file, and what its reader remembers."""
    last = int(rows[-1])
    if memory.basis == PLAIN:
        opening = int(rows[min(_OPENING_ROWS, len(rows) - 1)]) - 1
        return Resume(opening, last, sorted(line for line in memory.carried if line < last))
    if len(memory.carried) > MAX_CARRIED:
        return None
    firsts = sorted({last, *(line for line in memory.carried if line < last)})
    # A row may take up several lines, and those of the last follow it.
    stops = np.append(rows, last + 1)[np.searchsorted(rows, firsts, "right")].tolist()
    carried = [
        line for first, stop in zip(firsts, stops, strict=True) for line in range(first, stop)
    ]
    return Resume(int(rows[0]) - 1, last + 1, carried, sorted(set(memory.unsettled)), memory.basis)
