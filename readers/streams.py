"""A log that passes only once, as through a pipe or a broker, read as it comes.

>>> reader = StreamReader("stdin", LogOptions())
>>> reader.read(b"robot,process\\nugv1,docking\\n").executions.robots
['ugv1']
>>> reader.read(b"ugv2,docking,twice\\n").remarks
["stdin:3: skipped: has 3 cells under 2 headings; quote text with ','"]
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InputError, NothingToLearnError
from ..records.evidence import Outcome, SkippedRow
from ..records.executions import Executions
from .formats import format_of
from .logs.events import read_events
from .logs.fleets import FleetReader, fleet_format
from .logs.formats import digest, read_log
from .logs.messages import RobotState, opened
from .logs.options import LogOptions
from .logs.resuming import Excerpt, Resume
from .tables.frames import Record
from .tables.json_rows import read_json_lines

MAX_KEPT = 4 << 20
"""Bytes of earlier lines that may be needed to understand later ones."""
_FOREIGN = "passes over what is neither VDA 5050 nor Open-RMF"


class News(NamedTuple):
    """What the latest lines of a stream have added."""

    executions: Executions
    """Those that have ended. Each is given once."""
    states: list[RobotState]
    """Of each robot that was heard."""
    remarks: list[str]
    """The rows that were skipped, and anything else that has not been said before."""
    error: str | None = None
    """Why no row can be read so far, such as a missing column. The rows are kept meanwhile."""
    statements: Sequence[tuple[int, str]] = ()
    """Each line with its number, for as long as the stream has not shown itself to be a log."""


class StreamReader:
    """Reads CSV, JSON Lines or a fleet's messages in pieces. A bad row costs only itself.

    Args:
        name: What remarks call the stream.
        options: How to read it.
        owners: The maker or fleet of each robot that is known already.
    """

    def __init__(self, name: str, options: LogOptions, owners: Mapping[str, str] = {}) -> None:
        self._name, self._options = name, options._replace(strict=False)
        self._fleet, self._is_fleet = FleetReader(owners), False
        self._is_table = False
        self._count = 0
        """How many lines or messages have come."""
        self._unclosed = b""
        """The lines so far of an indented JSON object."""
        self._kept = b""
        """The lines of a table that later ones need, and the number in the stream of each."""
        self._numbers = np.zeros(1, np.intp)
        self._read = 0
        """The last line of the table that has been read."""
        self._open = np.zeros(0, np.int32)
        """The first lines of the work that is held back until it ends."""
        self._marks: set[int] = set()
        self._said: set[str] = set()

    def read(self, lines: bytes, is_last: bool = False) -> News:
        """Take the next whole lines. With `is_last`, work that has not ended is given too."""
        lines = self._unclosed + lines + b"\n" * (lines[-1:] not in (b"", b"\n"))
        lines, self._unclosed = (lines, b"") if is_last else _whole_objects(lines)
        first, skipped = self._count + 1, list[SkippedRow]()
        self._count += lines.count(b"\n")
        if self._is_fleet or b"{" in lines:
            records = read_json_lines([lines], skipped, first)
            messages = [(line, opened(message)) for line, message in records]
            self._is_fleet |= any(fleet_format(message) for _, message in messages)
            if self._is_fleet:
                return self._of_fleet(messages, skipped, is_last)
        self._is_table = self._is_table or self._is_log(lines)
        if not self._is_table:
            numbered = enumerate(lines.decode(errors="replace").split("\n"), first)
            statements = [(line, text) for line, text in numbered if text.strip()]
            return News(Executions.of([]), [], [], statements=statements)
        self._kept += lines
        self._numbers = np.append(self._numbers, np.arange(first, self._count + 1))
        return self._of_table(is_last)

    def read_messages(self, messages: Iterable[tuple[str, bytes]]) -> News:
        """Take the next MQTT messages, each a topic and a payload."""
        lines = (
            json.dumps({"topic": topic, "payload": payload.decode(errors="replace")}) + "\n"
            for topic, payload in messages
            if payload  # An empty one only clears what the broker retains.
        )
        return self.read("".join(lines).encode())

    def _is_log(self, lines: bytes) -> bool:
        try:
            return bool(lines.strip()) and format_of(lines, self._name, self._options) == "log"
        except InputError:
            return False

    def _of_fleet(self, messages: list[Record], skipped: list[SkippedRow], is_last: bool) -> News:
        notes = []
        for line, message in (each for each in messages if not fleet_format(each[1])):
            topic = str(message.get("topic", ""))[:100]
            if "payload" in message:
                skipped.append(SkippedRow(line, f"the payload on {topic} is not JSON"))
            else:
                notes.append(_FOREIGN + (topic and f" on {topic}"))
        executions = Executions.of([])
        if rows := self._fleet.take(messages, is_last):
            try:
                log = read_events(digest("messages", self._name, self._options, rows))
                executions, skipped = log.executions, skipped + log.skipped
            except InputError as error:
                skipped += [SkippedRow(line, error.cause) for line, _ in rows]
        remarks = self._remarks(skipped, [*notes, *self._fleet.warnings()])
        return News(executions, self._fleet.states(), remarks)

    def _of_table(self, is_last: bool) -> News:
        try:
            log = read_log(self._kept, self._options, name=self._name)
        except InputError as error:
            return self._waiting(error)
        self._options = self._options._replace(**log.conventions)
        executions, numbers = log.executions, self._numbers
        rows = executions.rows
        # With too much left open to carry on, all is given now, and only the header is kept.
        resume = log.resume or Resume(int(rows["line"].min()) - 1, len(numbers))
        may_end = rows["running"] & np.isin(rows["line"], resume.unsettled) & (not is_last)
        rows["line"] = numbers[rows["line"]]
        was_held = rows["running"] & np.isin(rows["line"], self._open)
        is_new = (numbers[log.closing_lines] > self._read) | was_held
        self._open = rows["line"][may_end]
        self._marks.update(np.unique(rows["outcome"]).tolist())
        executions = executions.take(is_new & ~may_end)
        if Outcome.FAILED in self._marks and Outcome.SUCCEEDED not in self._marks:
            executions.imply_successes()
        skipped = [SkippedRow(int(numbers[line]), cause) for line, cause in log.skipped]
        remarks = self._remarks(skipped, () if self._read else log.notes)
        excerpt = Excerpt.of(self._kept, resume)
        self._kept, self._numbers = excerpt.content, numbers[excerpt.lines[:-1]]
        self._read = self._count
        return News(executions, [], remarks)

    def _waiting(self, error: InputError) -> News:
        """No row can be read yet. Later ones may settle how, so these are kept, within bounds."""
        remarks, name, cause = [], self._name, error.cause
        if len(self._kept) > MAX_KEPT:
            first, *later = self._kept.split(b"\n")
            half = len(later) // 2
            remarks = [f"{name}: skipped {half:,} lines, as they cannot be read: {cause}"]
            self._kept = b"\n".join([first, *later[half:]])
            self._numbers = np.delete(self._numbers, np.s_[2 : 2 + half])
        is_fault = self._kept.strip() and not isinstance(error, NothingToLearnError)
        return News(Executions.of([]), [], remarks, f"{name}: {cause}" if is_fault else None)

    def _remarks(self, skipped: Iterable[SkippedRow], notes: Iterable[str]) -> list[str]:
        new_notes = [note for note in dict.fromkeys(notes) if note not in self._said]
        self._said.update(new_notes)
        rows = (f"{at}: skipped: {why}" for at, why in sorted(skipped) if at > self._read)
        return [f"{self._name}:{row}" for row in rows] + [f"{self._name}: {n}" for n in new_notes]


def _whole_objects(lines: bytes) -> tuple[bytes, bytes]:
    """The lines up to an indented JSON object that has yet to close, and the lines of that."""
    opening = re.search(rb"(?m)^(\S.*)?\{\r?\n([ \t].*\n)*+\Z", lines)
    at = opening.start() if opening and len(opening[0]) < MAX_KEPT else len(lines)
    return lines[:at], lines[at:]
