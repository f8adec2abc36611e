"""Keeps numpy's and scipy's matrix products on the calling thread.

BLAS threads wait for each other by spinning. On a busy machine that makes a run of middling
products ten times slower, and their number changes the last digits of the results.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any


class _SharedLimit:
    """The limit is the whole process's, so the first user sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.users, self.lifting = threading.Lock(), 0, ExitStack()
        self.controller: Any = None


_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.Lock()))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context or a decorator. It may be nested, and used on several threads at once.

    scipy brings a BLAS of its own, which is covered if it was imported before.
    """
    with _limit.lock:
        controller = _controller("scipy.linalg" in sys.modules)
        if not _limit.users or controller is not _limit.controller:
            _limit.lifting.enter_context(controller.limit(limits=1, user_api="blas"))
            _limit.controller = controller
        _limit.users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            if not _limit.users:
                _limit.lifting.close()


@cache
def _controller(_has_scipy: bool) -> Any:
    """Of the libraries that are loaded by now."""
    from threadpoolctl import ThreadpoolController  # Most questions never need it.

    return ThreadpoolController()
