"""A column of text in an Arrow array, and the work that Arrow does on all its cells at once.

>>> cells = Cells.of(["ugv1", "uav1", "ugv1"])
>>> texts, positions = cells.distinct
>>> texts, positions.tolist(), cells[1]
(['ugv1', 'uav1'], [0, 1, 0], 'uav1')

Data crosses to and from Arrow as buffers. `pyarrow.array`, `to_numpy` and Python scalars would
each import pandas wherever it is installed, which takes longer than reading most logs does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

TEXT = pa.string()
THREADS = 2


class Cells(Sequence[str]):
    """A read-only sequence of texts, in an array of `TEXT`. Patterns are in RE2's syntax."""

    def __init__(self, array: pa.Array | pa.ChunkedArray) -> None:
        self.array = array

    @classmethod
    def of(cls, texts: Sequence[str]) -> Cells:
        if isinstance(texts, Cells):
            return texts
        joined = "".join(texts)
        sized = texts if joined.isascii() else [text.encode(errors="replace") for text in texts]
        sizes = np.fromiter(map(len, sized), np.int64, len(texts))
        parts = (np.append(0, sizes.cumsum()), joined.encode(errors="replace"))
        buffers = [None, *map(pa.py_buffer, parts)]
        return cls(pa.Array.from_buffers(pa.large_string(), len(texts), buffers).cast(TEXT))

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> Any:
        part = self.array[index]
        return part.to_pylist() if isinstance(index, slice) else part.as_py()

    @cached_property
    def distinct(self) -> tuple[list[str], NDArray[np.int32]]:
        """The different texts, in the order of their first use, and each cell's position there."""
        encoded = _whole(self._computed(lambda chunk: chunk.dictionary_encode()))
        return encoded.dictionary.to_pylist(), _to_numpy(encoded.indices)

    @property
    def sizes(self) -> NDArray[np.int32]:
        """The length of each cell, in bytes."""
        return _to_numpy(pc.binary_length(self.array))

    def take(self, rows: NDArray[np.integer | np.bool_]) -> Cells:
        """The cells at some positions, or those that are flagged."""
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        return Cells(self.array.take(_to_arrow(rows)) if len(rows) else self.array[:0])

    def where(self, flags: NDArray[np.bool_], otherwise: Cells) -> Cells:
        """These cells where flagged, and the others' elsewhere."""
        return Cells(pc.if_else(_to_arrow(flags).cast(pa.bool_()), self.array, otherwise.array))

    def among(self, texts: Iterable[str], *, any_case: bool = False) -> NDArray[np.bool_]:
        """Which cells are one of these texts, which are in lower case if `any_case`."""
        array = pc.ascii_lower(self.array) if any_case else self.array
        return _to_flags(pc.is_in(array, value_set=Cells.of(list(texts)).array))

    def matches(self, pattern: str) -> NDArray[np.bool_]:
        """Which cells hold a match of the pattern."""
        return _to_flags(self._computed(lambda chunk: pc.match_substring_regex(chunk, pattern)))

    def replaced(self, pattern: str, replacement: str) -> Cells:
        """The cells with their first match of the pattern replaced."""
        how = pc.ReplaceSubstringOptions(pattern, replacement, max_replacements=1)
        return Cells(self._computed(lambda chunk: pc.replace_substring_regex(chunk, options=how)))

    def extracted(self, pattern: str) -> list[Cells]:
        """For each named group of the pattern, what it matches in each cell, or else ""."""
        groups = self._computed(lambda chunk: pc.extract_regex(chunk, pattern)).flatten()
        return [Cells(group).tidied() for group in groups]

    def tidied(self) -> Cells:
        """The cells without the space around them, and with "" for Arrow's nulls."""
        return Cells(pc.utf8_trim_whitespace(self.array.fill_null(Cells.of([""]).array[0])))

    def beside(self, other: Cells, between: str = " ") -> Cells:
        """Each cell, and then the other's."""
        mark = Cells.of([between]).array[0]
        return Cells(pc.binary_join_element_wise(self.array, other.array, mark))

    def floats(self) -> NDArray[np.float64] | None:
        """The cells as numbers, or None unless every one is a number as programs write them."""
        return self._cast(pa.float64(), pa.float64())

    def iso_nanoseconds(self, *, zoned: bool) -> NDArray[np.int64] | None:
        """The cells as times since 1970, or None unless all are ISO 8601, with a zone or not."""
        return self._cast(pa.timestamp("ns", "UTC" if zoned else None), pa.int64())

    def _cast(self, kind: pa.DataType, stored: pa.DataType) -> NDArray[Any] | None:
        try:
            self.array[:20].cast(kind)  # Arrow is slow to refuse many cells, so a few go first.
            return _to_numpy(self._computed(lambda chunk: chunk.cast(kind).view(stored)))
        except pa.ArrowInvalid:
            return None

    def _computed(self, work: Callable[[pa.Array], pa.Array]) -> pa.Array | pa.ChunkedArray:
        """The result of some work on the cells, whose chunks are shared out among threads."""
        if getattr(self.array, "num_chunks", 1) < 2:
            return work(_whole(self.array))
        with ThreadPoolExecutor(THREADS) as threads:
            return pa.chunked_array(list(threads.map(work, self.array.chunks)))


def _to_arrow(integers: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(integers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(integers), [None, buffer])


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.combine_chunks() if array.num_chunks else pa.nulls(0, array.type)


def _to_numpy(array: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    chunks = getattr(array, "chunks", None) or [_whole(array)]
    return np.concatenate(list(map(np.from_dlpack, chunks)))


def _to_flags(array: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return _to_numpy(array.cast(pa.uint8())).view(bool)
