"""A process that opens the KB and calls its methods for the server.

A request is a line of JSON, `[name, arguments]`. Its reply is a line too, with tabs between the
status, the warnings if there are any, and the body. Requests are answered in order, and the process
ends with its standard input.
"""

from __future__ import annotations

import json
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from ..errors import (
    CrewlogError,
    CrewlogWarning,
    InputError,
    LimitError,
    NothingToLearnError,
    SetupError,
    StoreError,
)
from ..kb.knowledge_base import KnowledgeBase
from ..plain import plain, to_json
from . import deliveries
from .workers import MAX_ANSWER

Arguments = dict[str, Any]

_UNAVAILABLE = (StoreError, SetupError, OSError, MemoryError)
_STATUSES = ((LimitError, 413), (_UNAVAILABLE, 503), (CrewlogError, 400))

_SHARED = frozenset({"who", "roles", "allocate", "review", "report"})
"""The calls that share one answer when equal ones come together."""
_SKIPS_NAMED = 500

_log = logging.getLogger("crewlog.service")


class Calls:
    """The calls that are more than a method of the same name with the request's arguments."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb

    def record(self, /, **execution: Any) -> object:
        return self.kb.record_all([execution])[0]

    def tell(self, text: str, **options: Any) -> object:
        return self.kb.tell(text, rules=False, **options)

    def forget(self, what: str | None = None, **options: Any) -> object:
        files = {file.name for file in self.kb.files()}
        if (
            what
            and what.isprintable()
            and len(what) < 4096
            and files & {Path(what).name, Path(what).resolve().name}
        ):
            raise InputError("a request cannot name a file; forget it from the command line")
        return self.kb.forget(what, **options)

    def learn(self, rows: list[Arguments], **options: Any) -> object:
        return self.kb.learn(rows, add=True, **options)

    def follow(self, file: str, **options: Any) -> object:
        """The remarks on what is new. They name far more skipped rows than a terminal is shown."""
        try:
            learned, remarks = self.kb.follow(file, **options), []
        except NothingToLearnError:
            return None
        for source in learned.sources:
            named, rest = source.skipped[:_SKIPS_NAMED], source.skipped[_SKIPS_NAMED:]
            remarks += [f"{source.source}:{line}: skipped: {cause}" for line, cause in named]
            remarks += source._replace(skipped=rest).remarks()
        return remarks + learned.notes

    def keep_states(self, states: list[Arguments]) -> list[str]:
        """Store the states that can be used, and give a remark on each of the others."""
        try:
            self.kb.update_robots(states)
        except InputError as error:
            if len(states) == 1:
                return [f"skipped the state of {states[0]['robot']!r}: {error}"]
            return self.keep_states(states[::2]) + self.keep_states(states[1::2])
        return []

    def receive(self, **delivery: Any) -> object:
        return deliveries.receive(self.kb, **delivery)

    def query(self, /, goal: str, **options: Any) -> object:
        return self.kb.query(goal, **options)

    def plan(self, /, goal: str, format: str | None = None, **options: Any) -> object:
        plan = self.kb.plan(goal, **options)
        return plan.behaviour_tree() if format else plan

    def refit(self) -> None:
        os.nice(10)
        with suppress(NothingToLearnError):
            self.kb.learn()

    def warm_up(self) -> object:
        """Start Prolog and load the models, so that the first question need not."""
        return [len(self.kb.who(answer["P"])) for answer in self.kb.query("process(_, P)", limit=1)]


def replies(calls: Calls, requests: Sequence[tuple[str, Arguments]]) -> Iterator[bytes]:
    """The reply to each of some requests that came together.

    Records among them are written in one transaction, and equal questions share one answer.
    """
    answered: dict[bytes, bytes] = {}
    for name, run in groupby(requests, key=lambda request: request[0]):
        each = [arguments for _, arguments in run]
        if name == "record" and len(each) > 1:
            with suppress(CrewlogError):  # One of them is at fault, so each gets its own answer.
                ids, said = _with_warnings(partial(calls.kb.record_all, each))
                yield b"".join([_line(200, said, _encoded(id_)) for id_ in ids])
                continue
        method = getattr(calls, name, None) or getattr(calls.kb, name)
        for arguments in each:
            if len(requests) == 1 or name not in _SHARED:
                yield _reply(partial(method, **arguments))
                continue
            if (key := _encoded([name, arguments])) not in answered:
                answered[key] = _reply(partial(method, **arguments))
            yield answered[key]


def _with_warnings(call: Callable[[], Any]) -> tuple[Any, list[str]]:
    with warnings.catch_warnings(record=True, action="always", category=CrewlogWarning) as said:
        result = call()
    return result, [str(w.message) for w in said if w.category is CrewlogWarning]


def _reply(call: Callable[[], object]) -> bytes:
    try:
        result, said = _with_warnings(call)
        if len(body := _encoded(result)) > MAX_ANSWER:
            raise LimitError(f"the answer is longer than {MAX_ANSWER >> 20} MB; ask for less")
    except (CrewlogError, *_UNAVAILABLE) as error:
        status = next(status for kind, status in _STATUSES if isinstance(error, kind))
        return _line(status, [], _encoded({"error": str(error), "kind": type(error).__name__}))
    except Exception:
        _log.exception("a request met a fault in crewlog")
        fault = {"error": "crewlog has a fault; see its log", "kind": "Fault"}
        return _line(500, [], _encoded(fault))
    return _line(200, said, body)


def _encoded(result: object) -> bytes:
    """What `to_json` gives, several times as fast."""
    try:
        return orjson.dumps(result, _fields_of, orjson.OPT_PASSTHROUGH_DATACLASS)
    except orjson.JSONEncodeError:  # Such as one of Prolog's integers, which may pass 64 bits.
        return to_json(result).encode(errors="replace")


def _fields_of(value: Any) -> object:
    if hasattr(value, "_fields"):
        return dict(zip(value._fields, value))  # noqa: B905
    return float(value) if isinstance(value, float) else plain(value)


def _line(status: int, said: Sequence[str], body: bytes) -> bytes:
    return b"%d\t%b\t%b\n" % (status, _encoded(said) if said else b"", body)


def serve(path: str, out: BinaryIO) -> None:
    with KnowledgeBase(path, create=False, auto_refit=False) as kb:
        calls, pending = Calls(kb), bytearray()
        while data := os.read(0, 1 << 20):
            pending += data
            if b"\n" in data:
                *lines, pending = pending.split(b"\n")
                for reply in replies(calls, [json.loads(line.decode()) for line in lines]):
                    out.write(reply)
                    out.flush()


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM):  # The server says when to stop.
        signal.signal(stop, signal.SIG_IGN)
    with suppress(BrokenPipeError), os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # What a goal prints is no reply.
        serve(sys.argv[1], channel)
