"""A table's header: which line of a file it is, and which of its headings a reader wants."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import median_high
from typing import NamedTuple

from ...errors import InputError
from .columns import is_number

Wanted = Mapping[str, Sequence[str]]
"""For each column that a reader wants, the headings that it may have, the likeliest first."""

MAX_TITLE = 100
"""Lines in which the header is looked for."""

_SEPARATORS = ",;\t|"
_WORDS = re.compile(r"(?=.*[^\W\d_])[^;\t]*", re.DOTALL)


class Header(NamedTuple):
    """Where a CSV file's table begins."""

    separator: str
    above: int
    """How many lines stand above it."""
    numbered: int = 0
    """If it has no row of headings, how many columns it has."""


@lru_cache(maxsize=4096)
def heading_key(heading: str) -> str:
    """What is left of a heading without letter case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold()) or heading


def heading_words(heading: str) -> list[str]:
    """The words of a heading, in lower case.

    >>> heading_words("startedAt (UTC)")
    ['started', 'at', 'utc']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())


def listed(headings: Sequence[str]) -> str:
    """Headings, for a message."""
    shown = [repr(heading[:40]) for heading in headings if heading]
    return ", ".join(shown[:30] + ["…"] * (len(shown) > 30)) or "no columns"


def heading_keys(wanted: Wanted) -> set[str]:
    return {heading_key(heading) for headings in wanted.values() for heading in headings}


def find_header(top: Sequence[str], wanted: Wanted, *, headless: bool = False) -> Header:
    """The header among a file's first lines. With `headless`, a row of numbers is no header.

    It is the first line that has most of the wanted headings. Failing that it is as wide as most
    rows are, and has a word for each cell that a typical row fills.
    """
    known = heading_keys(wanted)
    lines = {index: line for index, line in enumerate(top) if line.strip()}
    separators = [mark for mark in _SEPARATORS if any(mark in line for line in top)]
    if len(lines) > 1 and (declared := re.fullmatch(r'"?sep=([\t -!#-~])"?\s*', top[0], re.I)):
        separators = [declared[1]]
        del lines[0]
    elif not separators:
        separators = [" " if len(known & set(map(heading_key, top[0].split()))) > 1 else ","]
    ranks = {}
    for separator in separators:
        rows = {index: cells_of(line, separator) for index, line in lines.items()}
        widths = Counter(map(len, rows.values()))
        filled = median_high(sum(map(bool, row)) or len(row) for row in rows.values())
        for index, row in rows.items():
            ranks[separator, index] = (
                len(known & set(map(heading_key, row))),
                len(row) > 1 and widths[len(row)] == max(widths.values()),
                2 * sum(map(bool, row)) >= filled,
                min(filled, sum(bool(_WORDS.fullmatch(cell)) for cell in row)),
                -index,
            )
    separator, above = max(ranks, key=ranks.__getitem__)
    if headless and _is_data(first := cells_of(top[above], separator)):
        # The first row is not always the likeliest header: another may have more words.
        above = next(at for at, line in enumerate(top) if _is_data(cells_of(line, separator)))
        return Header(separator, above, len(first))
    return Header(separator, above)


def find_columns(
    header: Sequence[str], wanted: Wanted, others: bool, name: str, line: int | None
) -> dict[str, int]:
    """The position of each wanted column and, with `others`, of the rest under their headings."""
    spelled: dict[str, list[int]] = {}
    for at, heading in enumerate(header):
        spelled.setdefault(heading_key(heading), []).append(at)
    positions = {}
    for key, headings in wanted.items():
        for heading in headings:
            if matches := spelled.get(heading_key(heading)):
                matches = [at for at in matches if header[at] == heading] or matches
                if len(matches) > 1:
                    raise InputError(f"two columns are called {heading!r}; rename one", name, line)
                positions[key] = matches[0]
                break
    taken = set(positions.values())
    for at, heading in enumerate(header if others else ()):
        if heading and at not in taken:
            is_free = heading not in positions and heading not in wanted
            positions[heading if is_free else f"{heading} ({at + 1})"] = at
    return positions


def cells_of(text: str, separator: str) -> list[str]:
    """The cells of a text's first row, which may be the header."""
    lines = io.StringIO(text[:65536], None)
    return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])


def _is_data(row: list[str]) -> bool:
    """Whether a row is mostly numbers, other than those that number the columns."""
    cells = [cell.strip() for cell in row if is_number(cell.strip())]
    numbering = [list(map(str, range(first, first + len(cells)))) for first in (0, 1)]
    return 2 * len(cells) >= len(row) and cells not in numbering
