"""English words and their inflections, from the lexicon that LemmInflect ships.

The table is read as a file, on first use. The library's own functions take 270 ms to start, load
pickles and import spaCy where it is installed, none of which a query can afford.

>>> verbs()["fly"]
'flew/flied,flown,flying,flies'
"""

from __future__ import annotations

import gzip
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_MOSTLY_PAST = ("bound", "fell", "found", "ground", "resent", "rewound", "saw", "wound")
"""Each is also a verb of its own, but a rarer one. Others, such as "lay" and "bore", are not."""


@cache
def entries(part_of_speech: str) -> dict[str, str]:
    """Each "noun", "verb", "adj" or "adv", with its inflections."""
    spec = find_spec("lemminflect")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'lemminflect'")
    table = Path(spec.origin).with_name("resources") / "infl_lu.csv.gz"
    mark = f",{part_of_speech},"
    rows = gzip.decompress(table.read_bytes()).decode().split("\n")
    return dict(row.split(mark) for row in rows if mark in row)


def verbs() -> dict[str, str]:
    """Each verb with its past, past participle, -ing and -s forms; a slash parts spellings."""
    return entries("verb")


@cache
def irregular_pasts() -> dict[str, str]:
    """The verb of each past form that is more than its stem and -ed.

    >>> [irregular_pasts()[word] for word in ("flew", "flown", "fed", "freed", "put")]
    ['fly', 'fly', 'feed', 'free', 'put']
    """
    return {
        past: verb
        for verb, forms in verbs().items()
        if "ed,," not in forms or verb.endswith(("ee", "ie", "oe", "ye", "i"))
        for spellings in forms.split(",")[:2]
        for past in spellings.split("/")
        if past and (past == verb or past not in verbs() or past in _MOSTLY_PAST)
    }
