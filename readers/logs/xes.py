"""The events of an XES log (IEEE 1849), streamed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from xml.parsers import expat

from ...errors import InputError, LimitError
from ..tables.frames import Record
from ..tables.table import Wanted
from ..tables.text import MAX_NESTING

MAX_TAG = 1 << 20
"""Bytes in one tag or comment."""

_STANDARD_KEYS = {
    "robot": ["org:resource"],
    "process": ["concept:name"],
    "time": ["time:timestamp"],
    "lifecycle": ["lifecycle:transition"],
}
_NOT_A_PROCESS = re.compile(r"(?i)lifecycle:.*|org:.*|resource|originator")
_NAMES_PROCESSES = re.compile(r"(?i)activit|event ?name|task|process")


class XesReader:
    """Reads one XES file. `encoding` overrides the one that it declares."""

    def __init__(self, name: str, encoding: str | None = None) -> None:
        self._name = name
        self._events: list[Record] = []
        self._in_trace: list[Record] = []
        self._traces = 0
        self._classifiers: dict[str, str] = {}
        # For each open element, where its children's values go: nowhere, unless it is a trace or
        # an event. So what is nested in an attribute is not taken for the event's own.
        self._open: list[dict[str, str] | None] = []
        self._parser = expat.ParserCreate(encoding)
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._root, self._end
        self._parser.EntityDeclHandler = self._refuse_entity

    def events(self, blocks: Iterable[bytes]) -> Iterator[Record]:
        """Each event's line and attributes. Those of its trace are among them, as `case:KEY`."""
        fed = 0
        try:
            for block in blocks:
                self._parser.Parse(block)
                yield from self._classified()
                fed += len(block)
                # expat may wait for as much again before it reports a tag.
                if fed - self._parser.CurrentByteIndex > 2 * MAX_TAG:
                    raise self._error(f"a tag may have at most {MAX_TAG:,} bytes", LimitError)
            self._parser.Parse(b"", True)
        except InputError:
            raise
        except expat.ExpatError as error:
            cause = f"is not well-formed XML: {expat.ErrorString(error.code)}"
            raise InputError(cause, self._name, error.lineno) from None
        except (LookupError, ValueError) as error:
            raise InputError(f"cannot be decoded ({error}); save it as UTF-8", self._name) from None
        yield from self._classified()

    def own_headings(self) -> Wanted:
        """The standard's keys, after that of the log's classifier. Call it after `events`."""
        return {**_STANDARD_KEYS, "process": [" ".join(self._process_keys()), "concept:name"]}

    def _process_keys(self) -> list[str]:
        """The keys that name an event's activity, by the classifier that says so or the first."""
        found = []
        for name, written in self._classifiers.items():
            keys = [quoted or bare for quoted, bare in re.findall(r"'([^']*)'|(\S+)", written)]
            keys = [key for key in keys if not _NOT_A_PROCESS.fullmatch(key)]
            if keys and not _NOT_A_PROCESS.match(name):
                found.append((bool(_NAMES_PROCESSES.search(name)), keys))
        return max(found, key=lambda each: each[0])[1] if found else ["concept:name"]

    def _classified(self) -> list[Record]:
        """The events read so far. A classifier of several keys becomes an attribute of each."""
        events, self._events = self._events, []
        if len(keys := self._process_keys()) > 1:
            for _, event in events:
                if values := [event[key] for key in keys if key in event]:
                    event.setdefault(" ".join(keys), " ".join(values))
        return events

    def _error(self, cause: str, kind: type[InputError] = InputError) -> InputError:
        return kind(cause, self._name, self._parser.CurrentLineNumber)

    def _root(self, tag: str, _: dict[str, str]) -> None:
        if tag.rpartition(":")[2] != "log":
            raise self._error(f"is not XES: it opens with <{tag[:40]}>, not <log>")
        prefix = tag.removesuffix("log")
        self._trace_tag, self._event_tag = f"{prefix}trace", f"{prefix}event"
        self._classifier_tag = f"{prefix}classifier"
        self._open.append(None)
        self._parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        values: dict[str, str] | None = None
        if len(self._open) > MAX_NESTING:
            raise self._error(f"elements may be nested at most {MAX_NESTING} deep", LimitError)
        if tag == self._event_tag:
            values = {}
            events = self._in_trace if len(self._open) > 1 else self._events
            events.append((self._parser.CurrentLineNumber, values))
        elif (owner := self._open[-1]) is not None:
            owner[attributes.get("key", "")] = attributes.get("value", "")
        elif tag == self._trace_tag:
            self._traces += 1
            values = {"concept:name": f"unnamed trace {self._traces}"}
        elif tag == self._classifier_tag and attributes.get("scope", "event") == "event":
            self._classifiers[attributes.get("name", "")] = attributes.get("keys", "")
        self._open.append(values)

    def _end(self, tag: str) -> None:
        values = self._open.pop()
        if tag == self._trace_tag and values:
            of_case = {f"case:{key}": value for key, value in values.items()}
            for _, event in self._in_trace:
                event.update(of_case)
            self._events += self._in_trace
            self._in_trace.clear()

    def _refuse_entity(self, *_: object) -> None:
        raise self._error("declares an XML entity, which XES has no use for")
