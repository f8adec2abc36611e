"""Calls into Prolog and back, from any thread, and stops a call that runs too long.

A call is one goal as text in and one term as text out, so no query is ever left open.
"""

from __future__ import annotations

import math
import os
import re
import threading
import time
from collections.abc import Callable, Generator
from ctypes import c_char_p, c_size_t
from pathlib import Path
from typing import Any

from ..errors import LimitError, QueryError, SetupError, TimeLimitError
from . import swipl
from .terms import MAX_DEPTH, Term, decoded, term_text

MAX_STACK_BYTES = 512 * 2**20
TICK_SECONDS = 0.05
MAX_NESTING = 4
"""How many calls may be under way in one thread, each asked while answering the last."""

Server = Callable[[Any], str]
"""Answers what a running goal asks of Python through `python/2`, with the text of a term."""


class PrologError(QueryError):
    """An error that Prolog raised. `place` is a clause's id, or a character for a syntax error."""

    def __init__(self, message: str, place: int | None = None) -> None:
        super().__init__(message)
        self.place = place


class _Call:
    __slots__ = ("atom_bytes", "deadline", "depth", "engine", "error", "seconds", "server")

    def __init__(
        self, server: Server | None, seconds: float | None, engine: int, outer: _Call | None
    ) -> None:
        self.server, self.seconds, self.engine = server, seconds, engine
        self.deadline = math.inf if seconds is None else time.monotonic() + seconds
        self.error: BaseException | None = None
        self.atom_bytes = 0
        """What all atoms took at its first tick."""
        self.depth: int = outer.depth + 1 if outer else 0
        if outer and outer.deadline < self.deadline:
            self.deadline, self.seconds = outer.deadline, outer.seconds


_calls: dict[int, _Call] = {}
"""The innermost call of each Python thread that is in Prolog."""
_ticking = threading.Lock()
_ATTRIBUTES = swipl.ThreadAttributes(MAX_STACK_BYTES)


def call(
    goal: str, server: Server | None = None, seconds: float | None = None, engine: int = 0
) -> Any:
    """Call `goal` with one more argument, and return what that is bound to.

    `engine` is the number of the Prolog engine that does the work, if it is not the caller's own.
    """
    thread, own_engine = threading.get_ident(), swipl.thread_self()
    if outer := _calls.get(thread):
        if outer.depth + 1 >= MAX_NESTING:
            raise QueryError("a rule asks who, allocate or the like, and they ask that rule again")
        goal = f"crewlog_bridge:within({goal})"
    attached = own_engine < 0
    if attached and (own_engine := swipl.attach_engine(_ATTRIBUTES)) < 0:
        raise LimitError("Prolog has no room for another thread")
    current = _Call(server, seconds, engine or own_engine, outer)
    door = _MAIN_DOORS[current.depth] if thread == _main_thread else "other"
    try:
        _calls[thread] = current
        reply = _serve(f"{door}-({goal})")
    finally:
        with _ticking:
            if outer:
                _calls[thread] = outer
            else:
                _calls.pop(thread, None)
        if attached:
            swipl.destroy_engine()
    if current.error:
        try:
            raise current.error
        finally:
            current.error = None
    if reply is None:
        raise PrologError("the goal was aborted")
    result = decoded(reply)
    if type(result) is Term and result.name == "$error":
        kind, message, place = result.args
        message = _MODULE.sub("", message)
        raise LimitError(message) if kind == "limit" else PrologError(message, place)
    return result


def seconds_left() -> float:
    """How much longer the goal that this thread is answering may run."""
    current = _calls.get(threading.get_ident())
    return current.deadline - time.monotonic() if current else math.inf


def check_time() -> None:
    """Raise if the goal that this thread is answering is out of time."""
    current = _calls.get(threading.get_ident())
    if current and time.monotonic() >= current.deadline:
        raise TimeLimitError(f"the goal was stopped after {current.seconds:g} s")


def load(path: Path) -> None:
    """Load one of crewlog's own modules."""
    call(f"crewlog_bridge:load({term_text(str(path))})")


_MODULE = re.compile(r"\bcrewlog_\w+:|\bsystem:")


def _serve(request: str) -> str | None:
    """The reply of `serve/2`, or None if it was aborted."""
    mark = c_size_t()
    swipl.mark_buffers(mark)
    frame = swipl.open_frame()
    try:
        terms = swipl.new_terms(2)
        _put(terms, request)
        if swipl.call_predicate(None, swipl.QUIETLY, _SERVE, terms):
            return _text(terms + 1)
        return None
    finally:
        swipl.discard_frame(frame)
        swipl.release_buffers(mark)


def _put(term: int, text: str) -> None:
    data = text.encode()
    if not swipl.read_term(term, swipl.UTF8, len(data), data):
        raise LimitError("a term is too large for Prolog's stack")


def _text(term: int) -> str:
    text = c_char_p()
    if not swipl.get_text(term, text, swipl.STRING | swipl.UTF8) or text.value is None:
        raise LimitError("an answer is too large to be written")
    return text.value.decode(errors="surrogatepass")


def _answer(request: int) -> bool:
    """The body of `python/2`. On failure Prolog aborts, and `call` raises what is kept here."""
    current = _calls[threading.get_ident()]
    if current.error:
        return False
    try:
        question = decoded(_text(request))
        reply = swipl.new_terms(1)
        if question.name == "tick":
            check_time()
            current.atom_bytes = current.atom_bytes or question.args[0]
            _put(reply, str(current.atom_bytes))
        else:
            assert current.server
            _put(reply, current.server(question))
        return bool(swipl.unify(request + 1, reply))
    except BaseException as error:
        current.error = error
        return False


def _answers_in_main_thread() -> Generator[bool, int, None]:
    """`_answer`, entered from inside a `try`.

    Python runs pending signal handlers as soon as Prolog calls back. A function has no `try` open
    by then, so Ctrl-C would be lost in ctypes. A generator has, and the host's handlers can stay.
    """
    answered = False
    while True:
        try:
            while True:
                answered = _answer((yield answered))
        except GeneratorExit:
            return
        except BaseException as error:
            _calls[_main_thread].error, answered = error, False


def _main_door() -> Any:
    answers = _answers_in_main_thread()
    next(answers)
    return swipl.Callback(answers.send)


def _tick() -> None:
    """Have each busy engine call back, which is when deadlines and Ctrl-C are noticed."""
    while True:
        time.sleep(TICK_SECONDS)
        with _ticking:
            if _calls and swipl.thread_self() < 0:
                swipl.attach_engine(_ATTRIBUTES)  # Makes it safe to signal an engine as it ends.
            for current in list(_calls.values()):
                swipl.thread_raise(current.engine, _TICK)


def _start_ticking() -> None:
    global _main_thread, _ticking
    _main_thread, _ticking = threading.main_thread().ident or 0, threading.Lock()
    for thread in _calls.keys() - {threading.get_ident()}:  # Those that a fork left behind.
        del _calls[thread]
    threading.Thread(target=_tick, name="crewlog-ticker", daemon=True).start()


def _boot() -> None:
    source = term_text(str(Path(__file__).with_name("bridge.pl")))
    start = f"crewlog_bridge:start({MAX_STACK_BYTES}, {MAX_DEPTH})"
    attached = swipl.thread_self() < 0 and swipl.attach_engine(_ATTRIBUTES)
    frame = swipl.open_frame()
    try:
        for name, callback in _CALLBACKS.items():
            swipl.register(b"crewlog_bridge", name, 2, callback, 0)
        goal = swipl.new_terms(1)
        _put(goal, f"use_module({source}, []), {start}")
        if not swipl.call_predicate(
            None, swipl.QUIETLY, swipl.predicate(b"call", 1, b"system"), goal
        ):
            raise SetupError("crewlog's Prolog library did not load")
    finally:
        swipl.discard_frame(frame)
        if attached:
            swipl.destroy_engine()


_main_thread = 0
_MAIN_DOORS = [f"main{depth}" for depth in range(MAX_NESTING)]
_CALLBACKS = {door.encode(): _main_door() for door in _MAIN_DOORS}
_CALLBACKS[b"other"] = swipl.Callback(_answer)
_boot()
_SERVE = swipl.predicate(b"serve", 2, b"crewlog_bridge")
_TICK = swipl.signal_action(
    0,
    swipl.SignalAction(None, swipl.predicate(b"tick", 1, b"crewlog_bridge"), swipl.SYNCHRONOUS),
    None,
)
_start_ticking()
load(Path(__file__).with_name("reader.pl"))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_ticking)
