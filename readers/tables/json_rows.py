"""The objects of a JSON Lines file or a JSON array, each with its line."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ...errors import InputError, LimitError
from ...records.evidence import SkippedRow
from .frames import Record
from .table import CUT_SHORT, NOT_TEXT
from .text import AS_NUL, InputFile

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,]*")
_WRAPPERS = ("events", "rows", "records", "tasks", "data")
_TOO_DEEP = "the JSON is nested too deeply"
_CAPTURED = re.compile(r"(?:(\d[\dT:.+Z-]{7,}) )?([^\s{\[\",]*/[^\s{,]*|[\w-]+(?= \{)) (?=\S)")
"""What mosquitto_sub puts before a payload: with -v its topic, and with -F perhaps a time too."""


def is_json(start: str) -> bool:
    """Whether a file's text opens as JSON does, or as a capture of MQTT messages in JSON."""
    if re.match(r"\s*\[?\s*\{", start):
        return True
    lines = start.lstrip().split("\n", 50)[:50]
    found = [(line, _CAPTURED.match(line)) for line in lines]
    has_payload = any(topic and line.startswith("{", topic.end()) for line, topic in found)
    are_bare = 2 * sum(line.startswith('{"') for line in lines) >= len(lines)
    return are_bare or (has_payload and any(topic for _, topic in found[:2]))


def is_json_lines(start: str) -> bool:
    """Whether JSON is a run of objects that each begin a line, and not one document."""
    text = start.lstrip()
    if text.startswith("["):
        return False
    return not text.startswith("{") or bool(re.search(r"^\{.*(\}\s*$|\Z)|^\}\s*^\{", text, re.M))


def read_json(file: InputFile, skipped: list[SkippedRow]) -> Iterator[Record]:
    """A line that holds no object is added to `skipped`. A fault in an array is an error.

    A line of an MQTT capture gives `{"topic": …, "payload": …}`.
    """
    if is_json_lines(file.start):
        return read_json_lines(file.runs(), skipped)
    return _objects(_document(file.text().rstrip(), file.name), skipped)


def read_json_lines(
    runs: Iterable[bytes], skipped: list[SkippedRow], first: int = 1
) -> Iterator[Record]:
    """The objects in some runs of UTF-8 lines, which are numbered from `first`."""
    lines = (line.decode(errors=AS_NUL) for run in runs for line in io.BytesIO(run))
    return _objects(_lines(_messages(lines, first), skipped), skipped)


def _objects(values: Iterable[tuple[int, object]], skipped: list[SkippedRow]) -> Iterator[Record]:
    """Each value, or else the rows in it if it is a list or a wrapper such as `{"events": […]}`."""
    for line, value in values:
        if isinstance(value, dict) and "robot" not in value and list in map(type, value.values()):
            lists = (rows for rows in map(value.get, _WRAPPERS) if isinstance(rows, list) and rows)
            value = next((rows for rows in lists if isinstance(rows[0], dict)), value)
        for row in value if isinstance(value, list) else [value]:
            if isinstance(row, dict):
                yield line, row
            else:
                skipped.append(SkippedRow(line, "is not a JSON object"))


def flattened(row: dict[str, Any], depth: int = 4) -> dict[str, Any]:
    """A row in which the fields of nested objects are columns too, and a ROS time is a number.

    >>> flattened({"robot": {"name": "ugv1"}, "time": 3})
    {'robot.name': 'ugv1', 'time': 3}
    >>> flattened({"stamp": {"sec": 3, "nanosec": 500_000_000}})
    {'stamp': 3.5}
    """
    if not depth or dict not in map(type, row.values()):
        return row
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, dict) and (seconds := _ros_time(value)) is not None:
            flat[key] = seconds
        elif isinstance(value, dict):
            flat |= {f"{key}.{field}": each for field, each in flattened(value, depth - 1).items()}
        else:
            flat[key] = value
    return flat


def _ros_time(value: dict[str, Any]) -> float | None:
    match value:
        case {"sec": int(whole), "nanosec": int(part)} | {"secs": int(whole), "nsecs": int(part)}:
            return whole + part / 1e9 if max(abs(whole), abs(part)) < 2**63 else None
    return None


def _lines(
    texts: Iterable[tuple[int, str]], skipped: list[SkippedRow]
) -> Iterator[tuple[int, object]]:
    for line, written in texts:
        text = written.strip(" \t\r\n,\ufeff")
        try:
            if "\0" in text:
                skipped.append(SkippedRow(line, NOT_TEXT if written.endswith("\n") else CUT_SHORT))
            elif not text.startswith("{") and (captured := _CAPTURED.match(text)):
                payload = text[captured.end() :]
                message = {"tst": captured[1]} if captured[1] else {}
                content = _DECODER.decode(payload) if payload.startswith("{") else payload
                yield line, {**message, "topic": captured[2], "payload": content}
            elif text and not text.startswith("```"):
                yield line, _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            is_cut = isinstance(error, json.JSONDecodeError) and not written.endswith("\n")
            skipped.append(SkippedRow(line, CUT_SHORT if is_cut else _cause(error)))


def _messages(lines: Iterable[str], first: int) -> Iterator[tuple[int, str]]:
    """Each line, or else each object that is indented over several, with its first line."""
    indented: list[str] = []
    for line, text in enumerate(lines, first):
        if indented:
            if is_inside := text.startswith((" ", "\t", '"', "}", "]")):
                indented.append(text)
            if not is_inside or text.startswith("}"):
                yield first, "".join(indented)
                indented = []
            if is_inside:
                continue
        if text.endswith(("{\n", "{\r\n")):
            first, indented = line, [text]
        else:
            yield line, text
    if indented:
        yield first, "".join(indented).rstrip()


def _document(text: str, name: str) -> Iterator[tuple[int, object]]:
    """The elements of an array, or else the values that follow each other, one at a time."""
    at, stop, line, counted_to = _next_value(text, 0), len(text), 1, 0
    if text.startswith("[", at) and text.endswith("]"):
        at, stop = _next_value(text, at + 1), stop - 1
    while at < stop:
        line, counted_to = line + text.count("\n", counted_to, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except ValueError as error:
            raise InputError(_cause(error), name, getattr(error, "lineno", line)) from None
        except RecursionError:
            raise LimitError(_TOO_DEEP, name, line) from None
        yield line, value
        at = _next_value(text, at)


def _next_value(text: str, at: int) -> int:
    return match.end() if (match := _BETWEEN.match(text, at)) else at


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return _TOO_DEEP if isinstance(error, RecursionError) else "holds a number that is too long"
