"""CSV and its dialects, parsed by Arrow. Bad rows are taken out first, to keep the others."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain, pairwise
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import InputError
from ...records.evidence import SkippedRow
from .cells import TEXT, THREADS, Cells
from .table import CUT_SHORT, FORMULA, MAX_TITLE, NOT_TEXT, OPEN_QUOTE, Indices, Table, heading_key
from .text import InputFile
from .values import is_number

MAX_ROW = 1 << 20
"""Bytes in one row."""

_MOST_REPEATS = 1000  # That RE2 allows in a pattern.
_RUNS_AHEAD = 4  # Reading is quicker than parsing, and would fill the memory with runs that wait.
_WORDS = re.compile(r"(?=.*[^\W\d_])[^;\t]*", re.DOTALL)


def read_delimited(
    file: InputFile, known: set[str], headless: bool, header: Sequence[str]
) -> Table:
    """`known` are the keys of likely headings. Given a `header`, the file has none of its own."""
    first, name = next(runs := file.runs(), b""), file.name
    top = [line.decode() for line in first.split(b"\n", MAX_TITLE)[:MAX_TITLE]]
    if not any(map(str.strip, top)):
        raise InputError("is empty", name)
    separator, above = _find_header(top, known)
    header_line, is_numbered = None, headless and _is_data(_cells(top[above], separator))
    if header:
        above = 0
    elif is_numbered:  # The first row is not always the likeliest header.
        header = [str(at) for at, _ in enumerate(_cells(top[above], separator), 1)]
        above = next(at for at, line in enumerate(top) if _is_data(_cells(line, separator)))
    else:
        header, header_line = _cells("\n".join(top[above:]), separator), above + 1

    parser = _CsvParser(separator, [heading.strip() for heading in header], is_numbered)
    sound = parser.sound_rows(chain([first.split(b"\n", above)[-1]], runs), above + 1)
    opening, jobs = next(sound), list[Future[tuple[pa.Table, Indices]]]()
    with ThreadPoolExecutor(THREADS) as threads:  # A file of one run starts none.
        for rows in sound:
            jobs.append(threads.submit(parser.parse, *rows))
            wait(jobs[:-_RUNS_AHEAD][-1:])
        tables, numbers = zip(parser.parse(*opening), *(job.result() for job in jobs), strict=True)
    texts, lines = list(map(Cells, pa.concat_tables(tables).columns)), np.concatenate(numbers).data
    return Table(name, parser.header, texts, lines, header_line, parser.skipped, parser.cut_short)


def _find_header(top: Sequence[str], known: set[str]) -> tuple[str, int]:
    """A file's separator, and how many of its first lines stand above the header.

    That is the first line with most of the known headings. Failing that it is as wide as most
    rows are, and has a word for each cell that a typical row fills.
    """
    lines = {index: line for index, line in enumerate(top) if line.strip()}
    separators = [mark for mark in ",;\t|" if any(mark in line for line in top)]
    if len(lines) > 1 and (declared := re.fullmatch(r'"?sep=([\t -!#-~])"?\s*', top[0], re.I)):
        separators = [declared[1]]
        del lines[0]
    elif not separators:
        separators = [" " if len(known & set(map(heading_key, top[0].split()))) > 1 else ","]
    ranks = {}
    for separator in separators:
        rows = {index: _cells(line, separator) for index, line in lines.items()}
        widths = Counter(map(len, rows.values()))
        widths.update(len(row) - 1 for row in rows.values() if row[-1:] == [""])
        filled = median_high(sum(map(bool, row)) or len(row) for row in rows.values())
        for index, row in rows.items():
            ranks[separator, index] = (
                len(known & set(map(heading_key, row))),
                len(row) > 1 and widths[len(row)] == max(widths.values()),
                2 * sum(map(bool, row)) >= filled,
                min(filled, sum(bool(_WORDS.fullmatch(cell)) for cell in row)),
                -index,
            )
    return max(ranks, key=ranks.__getitem__)


def _cells(text: str, separator: str) -> list[str]:
    """The cells of a text's first row, which may be the header."""
    return next(
        csv.reader(io.StringIO(text[:65536]), delimiter=separator, skipinitialspace=True), []
    )


def _is_data(row: list[str]) -> bool:
    """Whether a row is mostly numbers, other than those that number the columns."""
    cells = [cell.strip() for cell in row if is_number(cell.strip())]
    numbering = [list(map(str, range(first, first + len(cells)))) for first in (0, 1)]
    return 2 * len(cells) >= len(row) and cells not in numbering


class _CsvParser:
    def __init__(self, separator: str, header: list[str], is_numbered: bool) -> None:
        self.header, self._separator, self._is_numbered = header, separator, is_numbered
        self.skipped: list[SkippedRow] = []
        self.cut_short = False
        mark, pad = f"\\x{ord(separator):02x}", "" if separator == " " else " *+"
        cell = rf'{pad}("(?:[^"]|"")*+"|(?!")[^{mark}\n]*+){pad}'
        self._match_row = re.compile(rf"{cell}(?:{mark}{cell})*+\n".encode()).match
        self._split_row = re.compile(rf"{cell}[{mark}\n]".encode()).findall
        # A neat line is empty, or is a whole row that needs no mending.
        neat = rf'(?:"[^"\n\0]*(?:""[^"\n\0]*)*"|[^"{mark}\n\0]*)'
        self._neat_line = rf"(?:{neat}(?:{mark}{neat}){{{len(header) - 1}}})?\n"
        self._match_neat_lines = re.compile(
            f"(?:{self._neat_line})++".replace("]*", "]*+").encode()
        ).match

    def sound_rows(self, runs: Iterable[bytes], line: int) -> Iterator[tuple[bytes, Indices]]:
        """Each run without its bad rows, the others as wide as the header, and their lines."""
        held, separator = b"", self._separator.encode()
        for run, following in pairwise(chain(runs, [b""])):
            if separator == b" ":
                run = re.sub(rb"(?m)^ +| +(?= |$)", b"", run)
            is_unended = not run.endswith(b"\n")
            text = neat = held + run + b"\n" * is_unended
            count = 0 if held else self._count_if_neat(text)
            if not (held or count):  # Some programs end every row with a separator.
                count = self._count_if_neat(neat := text.replace(separator + b"\n", b"\n"))
            if count:
                yield neat, np.arange(line, line + count)
            else:
                rows, lines, held = self._mended(text, line, bool(following), is_unended)
                count = text.count(b"\n") - held.count(b"\n")
                yield rows, np.array(lines, np.intp)
            line += count

    def _mended(
        self, text: bytes, line: int, has_more: bool, is_unended: bool
    ) -> tuple[bytes, list[int], bytes]:
        """The sound rows of a text, their lines, and the rest from a quote that may close later."""
        at, rows, lines = 0, [], list[int]()
        while at < len(text):
            if neat := self._match_neat_lines(text, at, at + MAX_ROW):
                rows.append(taken := neat[0])
                lines += range(line, line + taken.count(b"\n"))
            else:
                whole = self._match_row(text, at, at + MAX_ROW)
                if not whole and has_more and at + MAX_ROW > len(text):
                    break
                taken = whole[0] if whole else text[at : text.index(b"\n", at) + 1]
                is_last = is_unended and at + len(taken) == len(text)
                try:
                    rows.append(self._evened(taken, bool(whole), is_last))
                    lines.append(line)
                except InputError as error:
                    self.skipped.append(SkippedRow(line, CUT_SHORT if is_last else error.cause))
            at, line = at + len(taken), line + taken.count(b"\n")
        return b"".join(rows), lines, text[at:]

    def _count_if_neat(self, text: bytes) -> int:
        """The number of lines, if all are neat, or else 0."""
        separator = self._separator.encode()
        marks = text.translate(None, bytes(set(range(256)) - {*separator, *b'"\n\0'}))
        count = marks.count(b"\n")
        is_bare = marks == (separator * (len(self.header) - 1) + b"\n") * count
        is_neat = is_bare or (
            len(self.header) <= _MOST_REPEATS
            and Cells.of([text.decode()]).matches(f"^(?:{self._neat_line})*$")[0]
        )
        # A run stops at the first line's end past a size, so only its last line can be too long.
        return count if is_neat and len(text) - text.rfind(b"\n", 0, -1) <= MAX_ROW else 0

    def _evened(self, row: bytes, is_whole: bool, is_last: bool) -> bytes:
        """A row with as many cells as the header has, and no space around their quotes."""
        if len(row) > MAX_ROW:
            raise InputError(f"is longer than the {MAX_ROW:,} bytes that a row may have")
        if b"\0" in row or not is_whole:
            raise InputError(NOT_TEXT if b"\0" in row else OPEN_QUOTE)
        cells, width = self._split_row(row), len(self.header)
        if b"".join(cells[width:]).strip(b'"\t'):
            cause = f"has {len(cells)} cells under {width} headings"
            raise InputError(f"{cause}; quote text with {self._separator!r}")
        self.cut_short = is_last and len(cells) < width and bool(b"".join(cells).strip(b'"` \t'))
        return self._separator.encode().join((cells + [b""] * width)[:width]) + b"\n"

    def parse(self, text: bytes, lines: Indices) -> tuple[pa.Table, Indices]:
        """The stripped cells of those sound rows that hold data, and their lines."""
        names = list(map(str, range(len(self.header))))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text or b"\n"),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )
        columns = list(map(Cells, table[: len(lines)].columns))
        if b"'" in text:  # An export puts one before what looks like a formula.
            columns = [cells.replaced(f"^'({FORMULA})", r"\1") for cells in columns]
        if not text.isascii() or b" " in text or b"\t" in text or b'"' in text:
            columns = [cells.tidied() for cells in columns]
        # Files joined end to end repeat their header, and pasted ones end with a code fence.
        is_empty, is_header = np.ones(len(lines), bool), np.full(len(lines), not self._is_numbered)
        for cells, heading in zip(columns, self.header, strict=True):
            is_empty &= is_empty.any() and cells.among(["", "```"])
            is_header &= is_header.any() and cells.among([heading])
        has_data = ~(is_empty | is_header)
        return pa.table([cells.take(has_data).array for cells in columns], names), lines[has_data]
