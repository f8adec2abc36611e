"""What the benchmarks share: the data, the choice of parts, timing, and printing a table."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

DATA = Path(os.environ.get("CREWLOG_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def chosen(*parts: Callable, only_if_named: Sequence[Callable] = ()) -> Sequence[Callable]:
    """The parts of a script that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in (*parts, *only_if_named)}
    return [by_name[name] for name in sys.argv[1:]] or parts


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result of one call and the seconds that it took."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median time of a call, after one more call to warm up."""
    work()
    return statistics.median(timed(work)[1] for _ in range(repeats))


def apart(work: Callable[..., T], *arguments: object) -> T:
    """The result of a call in a fresh process, whose memory and libraries are its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def spread(work: Callable[..., T], *arguments: Iterable[object]) -> list[T]:
    """Like `map`, over two processes that last as long as the script."""
    return list(_two_processes().map(work, *arguments))


@cache
def _two_processes() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(2, get_context("spawn"))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def interval(values: Sequence[float], digits: int = 3) -> str:
    """The mean and the half-width of its 95% Student interval."""
    from scipy import stats

    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{statistics.fmean(values):.{digits}f} ± {half:.{digits}f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for measured in rows:
        print("|", " | ".join(map(str, measured)), "|", flush=True)
