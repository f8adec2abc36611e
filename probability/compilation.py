"""Compiles a ground program: a small one here, and a large one in a process of its own.

Nothing can interrupt one operation on large diagrams, but that process can be killed.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from ..errors import LimitError
from .circuit import Circuit
from .diagrams import MAX_NODES, Tick, circuit_within
from .program import Body, GroundProgram

_SMALL = 2**17
_GROWTH = 4
_STACK_BYTES = 2**29
"""OxiDD recurses once for each variable."""


def compiled(program: GroundProgram, goals: Sequence[Body], tick: Tick = lambda: None) -> Circuit:
    """A circuit with one output for each conjunction of literals in `goals`.

    >>> either = GroundProgram({3: [[1], [2]]}, [(1, 0), (2, 0)])
    >>> float(compiled(either, [[3]]).probabilities([(0.5, 0.5), (0.6, 0.4)])[0])
    0.8

    Raises:
        LimitError: No order of the choices gives a diagram of at most `MAX_NODES` nodes.
    """
    distinct = {goal: n for n, goal in enumerate(dict.fromkeys(map(tuple, goals)))}
    asked = list(distinct)
    circuit = circuit_within(program, asked, _SMALL, tick) or _apart(program, asked, tick)
    return circuit._replace(outputs=[circuit.outputs[distinct[tuple(goal)]] for goal in goals])


def _apart(program: GroundProgram, goals: Sequence[Body], tick: Tick) -> Circuit:
    request = json.dumps([list(program.rules.items()), program.choices, goals, MAX_NODES])
    start = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m._serve()"
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(
            [sys.executable, "-P", "-c", start], stdin=pipe, stdout=pipe, start_new_session=True
        ) as child,
        ThreadPoolExecutor(1) as reader,
    ):
        try:
            assert child.stdin
            assert child.stdout
            child.stdin.write(f"{request}\n".encode())
            child.stdin.flush()
            reply = reader.submit(child.stdout.readline)
            while not wait([reply], timeout=0.05).done:
                tick()
        finally:
            child.kill()
    if not (line := reply.result()).endswith(b"\n"):
        raise LimitError("exact inference was cut short; the machine may be out of memory")
    if (parts := json.loads(line)) is None:
        raise LimitError(f"the goal is too hard for exact inference within {MAX_NODES:,} nodes")
    return Circuit(*parts)


def _serve() -> None:
    """Answer one request of `_apart`, and end when the process that sent it does."""
    rules, choices, goals, most = json.loads(sys.stdin.readline())

    def answer() -> None:
        try:
            room, circuit = _SMALL, None
            while circuit is None and (room := room * _GROWTH) <= most:
                program = GroundProgram(dict(rules), choices)
                circuit = circuit_within(program, goals, room, lambda: None)
            print(json.dumps(circuit, separators=(",", ":")), flush=True)
        finally:
            os._exit(0)

    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=answer, daemon=True).start()
    sys.stdin.read()
