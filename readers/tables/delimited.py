"""CSV and its dialects. The text is cut into rows, each with its line, and Arrow parses those.

Cutting comes first so that a bad row, such as one with an open quote, costs only itself.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import InputError
from ...records.evidence import SkippedRow
from .cells import TEXT, THREADS, Cells
from .columns import Flags, Indices
from .grid import CUT_SHORT, FORMULA, NOT_TEXT, OPEN_QUOTE, Grid
from .headings import MAX_TITLE, Wanted, cells_of, find_header

MAX_ROW = 1 << 20
"""Bytes in one row."""

_LF, _CR = b"\n\r"
_QUOTED = r'"(?:[^"]|"")*"'


def read_delimited(
    blocks: Iterator[bytes], name: str, wanted: Wanted, headless: bool, header: Sequence[str] = ()
) -> Grid:
    """The table in some blocks of whole UTF-8 lines, below any titles and with no empty rows.

    Given a `header`, the text has none of its own.
    """
    first = next(blocks, b"")
    top = [line.decode().replace("\r", "") for line in first.split(b"\n", MAX_TITLE)[:MAX_TITLE]]
    if not any(map(str.strip, top)):
        raise InputError("is empty", name)
    separator, above, numbered = find_header(top, wanted, headless=headless)
    above, header_line = 0 if header else above, None if header or numbered else above + 1
    first = first.split(b"\n", above)[-1]
    own = cells_of(first[: 1 << 16].decode(errors="ignore"), separator) if header_line else header
    header = [heading.strip() for heading in own] or list(map(str, range(1, numbered + 1)))

    parser = _Parser(separator, header, is_named=not numbered)
    with ThreadPoolExecutor(THREADS) as threads:
        cut = parser.cut(chain([first], blocks), above + 1)
        tables, lines = zip(*threads.map(lambda block: parser.parse(*block), cut), strict=True)
    columns = list(map(Cells, pa.concat_tables(tables).columns))
    skipped = sorted(map(SkippedRow._make, parser.faults.items()))
    return Grid(
        header, columns, np.concatenate(lines).data, header_line, parser.is_cut, (), skipped
    )


class _Parser:
    def __init__(self, separator: str, header: list[str], *, is_named: bool) -> None:
        self._separator, self._width = separator, len(header)
        # Files joined end to end repeat their header, and pasted ones end with a code fence.
        self._no_data = [[["", "```"], *[[""]] * (len(header) - 1)]]
        self._no_data += [[[heading] for heading in header]] * is_named
        self._unended_line = 0
        self.faults: dict[int, str] = {}
        """What is wrong with each row that is left out, by its line."""
        self.is_cut = False

    def cut(self, blocks: Iterable[bytes], line: int) -> Iterator[tuple[Cells, Indices, bytes]]:
        """The rows of each block whose quotes are in order, their lines, and the block."""
        mark = f"\\x{ord(self._separator):02x}"
        cell = rf'(?: *{_QUOTED} *|(?: *[^"{mark}\n ][^{mark}\n]*| *))'
        row = rf"{cell}(?:{mark}{cell})*\r?\n"
        match_row, held = re.compile(row.replace("*", "*+").encode()).match, b""
        for block, following in pairwise(chain(blocks, [b""])):
            if self._separator == " ":
                block = re.sub(rb"(?m)^ +| +(?=[ \r]|$)", b"", block)
            content = held + block + b"\n" * (is_unended := not block.endswith(b"\n"))
            codes = np.frombuffer(content, np.uint8)
            bounds = np.append(0, np.flatnonzero(codes == _LF) + 1)
            if np.count_nonzero(codes == _CR) > np.count_nonzero(codes[bounds[1:] - 2] == _CR):
                content = re.sub(rb"\r(?!\n)", b" ", content)  # To Arrow, it would end a row.
            is_bound, stop, faults = np.ones(len(bounds), bool), len(bounds) - 1, {}
            self._unended_line = (line + stop - 1) * is_unended
            is_odd = b'"' in content and ~Cells.within(content, bounds).matches(f"^{row}$")
            for at in (at for at in np.flatnonzero(is_odd).tolist() if is_bound[at] and at < stop):
                if whole := match_row(content, bounds[at], bounds[at] + MAX_ROW):
                    is_bound[at + 1 : at + whole[0].count(b"\n")] = False
                elif following and bounds[at] + MAX_ROW > len(content):  # It may yet be closed.
                    stop, is_bound[at + 1 :] = at, False
                else:
                    faults[line + at] = OPEN_QUOTE
            rows = Cells.within(content, bounds[is_bound])
            lines = line + np.flatnonzero(is_bound)[:-1]
            too_long = f"is longer than the {MAX_ROW:,} bytes that a row may have"
            faults |= dict.fromkeys(lines[rows.sizes > MAX_ROW].tolist(), too_long)
            if b"\0" in content:
                faults |= dict.fromkeys(lines[rows.matches(r"\x00")].tolist(), NOT_TEXT)
            self.faults |= {
                at: CUT_SHORT if at == self._unended_line else faults[at] for at in faults
            }
            rows = rows.flagged(is_kept := ~np.isin(lines, list(faults)))
            if is_odd is not False and b' "' in content:  # To Arrow, that opens no quote.
                rows = rows.replaced(f"(^|{mark}) *({_QUOTED})", r"\1\2", None)
            if not is_bound.all() and b"\r" in content:
                rows = rows.replaced(r"\r", "", None)
            yield rows, lines[is_kept], content
            held, line = content[bounds[stop] :], line + stop

    def parse(self, rows: Cells, lines: Indices, content: bytes) -> tuple[pa.Table, Indices]:
        """The stripped cells of the rows that hold data, and their lines."""
        separator, filled = self._separator, {}
        table, ragged = self._by_arrow(rows)
        for row in ragged:
            line, bare = int(lines[row.number - 1]), row.text.rstrip(f"{separator} \t")
            count = row.actual_columns - row.text[len(bare) :].count(separator)
            if count > self._width:
                cause = f"has {count} cells under {self._width} headings"
                self.faults[line] = f"{cause}; quote text with {separator!r}"
            else:
                filled[line] = bare + separator * (self._width - count) + "\n"
                self.is_cut |= line == self._unended_line and row.actual_columns < self._width
        lines = np.append(np.delete(lines, [row.number - 1 for row in ragged]), [*filled]).astype(
            int
        )
        if filled:
            table = pa.concat_tables([table, self._by_arrow(Cells.of([*filled.values()]))[0]])
        columns = list(map(Cells, table.columns))
        if b"'" in content:  # An export puts one before what looks like a formula.
            columns = [cells.replaced(f"^'({FORMULA})", r"\1") for cells in columns]
        if not content.isascii() or b" " in content or b"\t" in content or b'"' in content:
            columns = [cells.tidied() for cells in columns]
        has_data = ~np.any([_are_like(columns, texts) for texts in self._no_data], axis=0)
        if filled or not has_data.all():
            order = np.flatnonzero(has_data)[lines[has_data].argsort()]
            columns, lines = [cells.take(order) for cells in columns], lines[order]
        return pa.table([cells.array for cells in columns], table.column_names), lines

    def _by_arrow(self, rows: Cells) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
        """The rows that are as wide as the header, and the others."""
        ragged, names = [], list(map(str, range(self._width)))

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append(row)
            return "skip"

        content = rows.array.buffers()[2][: int(rows.sizes.sum())] or b"\n"
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            # Only on one thread does Arrow number the rows that it refuses.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )
        return table[: len(rows)], ragged


def _are_like(columns: Sequence[Cells], texts: Sequence[list[str]]) -> Flags:
    """The rows whose every cell is among its column's texts."""
    are_like = np.ones(len(columns[0]), bool)
    for cells, allowed in zip(columns, texts, strict=True):
        if are_like.any():
            are_like &= cells.among(allowed)
    return are_like
