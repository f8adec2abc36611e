"""Compiling with numba. Importing this module imports numba, so only heavy work should."""

from __future__ import annotations

import atexit
import inspect
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def cached(decorator: Callable[..., Any], *args: Any, **options: Any) -> Callable[[F], F]:
    """A numba decorator that keeps its machine code on disk, if there is anywhere to write it.

    In a read-only install with no writable home, each process compiles the function afresh.
    """

    def decorate(function: F) -> F:
        try:
            return cast(F, decorator(*args, cache=True, **options)(function))
        except RuntimeError:  # How numba says that it found no writable folder.
            return cast(F, decorator(*args, **options)(function))

    return decorate


def compiled(function: F) -> F:
    """Compile a function on its first call. It releases the GIL, and divides as numpy does."""
    return cached(numba.njit, nogil=True, error_model="numpy")(function)


@cache
def compiling_apart(code: str, *kernels: Any) -> subprocess.Popen[bytes] | None:
    """A process that runs some code, so that numba's cache gains the kernels that it calls.

    A thread would not do: the compiler catches warnings, and that swallows those of every thread.
    None if the cache has the kernels already, or there is no cache to fill.
    """
    if not sys.executable or not any(map(_is_missing, kernels)):
        return None
    quiet, path = subprocess.DEVNULL, {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-c", code]
    process = subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, env=os.environ | path
    )
    atexit.register(process.wait)
    return process


def _is_missing(kernel: Any) -> bool:
    """Whether a kernel has a cache, and no index there that is as new as its source."""
    if (folder := kernel.stats.cache_path) is None:
        return False
    source = Path(inspect.getfile(kernel.py_func))
    indices = Path(folder).glob(f"{source.stem}.{kernel.__name__}-*.nbi")
    return all(index.stat().st_mtime < source.stat().st_mtime for index in indices)
