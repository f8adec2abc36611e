"""The terms that users declare, on lines that start with @."""

from __future__ import annotations

import csv
import re
from typing import NamedTuple

from ..errors import InputError, LimitError
from ..spellings import name_key
from .classes import OPERATORS, STAND_INS

MAX_CHARACTERS = 10_000
"""Characters in one statement or directive."""

KINDS = ("process", "robot", "object", "name", "preposition")
DECLARATIONS = ("same", "distinct")
"""The directives that say which names mean one thing. Each gives one term, with all its names."""

JUNK = re.compile(r"""^[\W_]|[-.:/']$|[\0-\x1f\ufffd"“”!?,;=|\\<>()[\]{}]|['\u2019][st]$""")
"""Found in what cannot be a word or a name."""
_KEYWORDS = """robot the a from to of due_to completed successfully failed failed_to managed
    managed_to switched inhibited joiner AND BUT THEN BECAUSE"""
_RESERVED = {*OPERATORS, *_KEYWORDS.split()}


class DeclaredTerm(NamedTuple):
    """Words that act as one, of one of `KINDS`; or names between commas, of `DECLARATIONS`."""

    kind: str
    text: str


def names_in(listed: str) -> list[str]:
    """The names between commas. One that has a comma in it stands in double quotes.

    >>> names_in('pack, "sort, then pack"')
    ['pack', 'sort, then pack']
    """
    line = " ".join(listed.splitlines()).strip()
    return [name.strip() for name in next(csv.reader([line], skipinitialspace=True))]


def declared(directive: str) -> list[DeclaredTerm]:
    """The terms on a directive line.

    >>> [tuple(term) for term in declared("@process spot welding, plugging in")]
    [('process', 'spot welding'), ('process', 'plugging in')]
    """
    if len(directive) > MAX_CHARACTERS:
        raise LimitError(f"a directive may have at most {MAX_CHARACTERS:,} characters")
    kind, listed = re.split(r"[\s:]+|$", directive.removeprefix("@").strip(), maxsplit=1)
    if kind.lower() in DECLARATIONS:
        names = names_in(listed)
        if len(set(names)) < 2 or not all(names):
            raise InputError(f"expected two or more names between commas after @{kind}")
        return [DeclaredTerm(kind.lower(), listed.strip())]
    if kind.lower() not in KINDS:
        kinds = ", @".join((*KINDS, *DECLARATIONS))
        raise InputError(f"expected one of @{kinds}, found {'@' + kind[:40]!r}")
    phrases = [phrase.split() for phrase in listed.rstrip(".").split(",")]
    for words in phrases:
        if not words or any(JUNK.search(word.encode(errors="replace").decode()) for word in words):
            found = " ".join(words)[:40]
            raise InputError(f"expected terms between commas after @{kind}, found {found!r}")
        if STAND_INS.get(name_key(" ".join(words)), "other") in _RESERVED:
            raise InputError(f"{' '.join(words)!r} has a meaning in the grammar already")
    return [DeclaredTerm(kind.lower(), " ".join(words)) for words in phrases]
