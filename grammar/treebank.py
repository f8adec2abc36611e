"""Trees in the bracketed notation of the Penn Treebank.

>>> text = bracketed(formal_tree("robot CODE VERB PARTICLE"), ["Robot", "r1", "took", "off"])
>>> text
'(S (APP (RP (RobotNoun Robot) (RobotID r1)) (PP (Process took_off))))'
>>> read_tree(text, Vocabulary())
(['Robot', 'r1', 'took_off'], 'robot NAME VERB')
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise

from ..errors import InputError, LimitError
from .classes import IN_PAPER
from .parsing import LABELS, Mismatch, Node, everyday_tree, formal_tree
from .terms import MAX_CHARACTERS
from .vocabulary import MAX_WORDS, TOO_LONG, Vocabulary

MAX_NODES = 6 * MAX_WORDS
"""Constituents in one tree. The grammar makes fewer than six for each word."""

_OPENING = re.compile(r"\((?!\d)")  # A timestamp may stand in brackets too.
_ROOT = re.compile(r"(?:\(\s*(?:ROOT\s*)?)?\(\s*S\b", re.IGNORECASE)
_BEFORE_TREE = re.compile(rf"\t(?={_ROOT.pattern})")
_EVERYDAY = re.compile(r"\(\s*Report\s*\(")
_BRACKET = re.compile(r"\(\s*([^\s()]*)([^()]*)|(\))|\S")
# A tree says what its open words are, so it needs no declared terms.
_BY_LABEL = {
    "RobotNoun": "robot",
    "RobotID": "CODE",
    "ObjNoun": "NOUN",
    "ObjectID": "CODE",
    "Process": "VERB",
    "PartProcess": "ING",
    "SimSpaRel": "PREP",
    "SNoun": "NOUN",
}

Constituent = tuple[str, int, int]


def bracketed(tree: Node, words: Sequence[str]) -> str:
    """A tree on one line. The words of one leaf are joined, as NLTK's corpus reader needs."""
    if not tree.children:
        return f"({tree.label} {'_'.join(words[tree.start : tree.stop])})"
    return f"({tree.label} {' '.join([bracketed(child, words) for child in tree.children])})"


def is_treebank(start: str) -> bool:
    """Whether a file that starts so holds bracketed trees."""
    return any(_ROOT.match(text) and text.count("(") > 1 for _, text in _units(start.splitlines()))


def entries(lines: Iterable[str]) -> Iterator[tuple[int, str, str]]:
    """Each tree, with its first line and the statement before it if there is one.

    A statement is a line or a comment above its tree, or stands before it with a tab between. A
    directive, and a statement that is no comment yet has no tree, come with an empty tree.
    """
    for (before, above), (line, text) in pairwise(chain([(0, "")], _units(lines), [(0, "")])):
        statement = "" if _OPENING.match(above) else above.lstrip("#").strip()
        has_tree = _OPENING.match(text) and not statement.startswith("@")
        if statement.startswith("@") or (statement and above[0] != "#" and not has_tree):
            yield before, statement, ""
        if _OPENING.match(text):
            yield line, statement if has_tree else "", text


def _units(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with those of a tree joined into one."""
    first, depth = 0, 0
    unit: list[str] = []
    for number, line in enumerate(lines, 1):
        for text in filter(None, map(str.strip, _BEFORE_TREE.split(line, maxsplit=1))):
            # A tree that lacks a bracket must not swallow the ones after it.
            is_next = text[0] == "#" or (_ROOT.match(text) and unit not in (["("], ["(ROOT"]))
            if depth <= 0 or is_next:
                if unit:
                    yield first, " ".join(unit)
                first, depth, unit = number, 0, []
            unit.append(text)
            if _OPENING.match(unit[0]):
                depth += text.count("(") - text.count(")")
    if unit:
        yield first, " ".join(unit)


def read_tree(text: str, vocabulary: Vocabulary) -> tuple[list[str], str]:
    """The words and the shape of a tree, if it is one that the grammar derives."""
    if not text:
        raise InputError("expected a bracketed tree after the statement")
    is_everyday = bool(_EVERYDAY.search(text))
    leaves, constituents = _read_brackets(text, {} if is_everyday else LABELS)
    if is_everyday:
        # Each leaf of an everyday tree is labelled with its word's stand-in.
        words, shape = [word for _, word in leaves], " ".join(label for label, _ in leaves)
        places, tree = list(range(len(words))), everyday_tree(shape)
    else:
        words, shape, places = _formal_statement(leaves, vocabulary)
        tree = formal_tree(shape)
    if isinstance(tree, Mismatch):
        raise InputError(tree.explain(words))
    given = {(label, places[start], places[stop - 1] + 1) for label, start, stop in constituents}
    derived = {(node.label, node.start, node.stop) for node in tree.walk()}
    for label, start, stop in sorted(given ^ derived, key=lambda c: (c[2] - c[1], c)):
        if label != "TTP":  # A lone APP may or may not stand under one.
            which = "" if (label, start, stop) in derived else "no "
            raise InputError(f"expected {which}{label} over {' '.join(words[start:stop])[:60]!r}")
    return words, shape


def _formal_statement(
    leaves: list[tuple[str, str]], vocabulary: Vocabulary
) -> tuple[list[str], str, list[int]]:
    """The words and shape of a tree in the paper's labels, and the position of each leaf's word."""
    words: list[str] = []
    stand_ins: list[str] = []
    places = []
    for at, (label, word) in enumerate(leaves):
        stand_in = vocabulary.stand_in(word)
        found = IN_PAPER.get(stand_in, stand_in)
        is_dispatch = found in ("SEND", "REQUEST") and label.endswith("Process")
        if found not in ("junk", _BY_LABEL.get(label, found)) and not is_dispatch:
            stand_in = "LETTER" if label == "ObjectID" else _BY_LABEL[label]
        if label == "ObjectID" and leaves[at - 1][0] != "ObjNoun":
            words.append("the")
            stand_ins.append("the")
            is_place = found == "CODE" and leaves[at - 1][0].endswith("Particle")
            stand_in = stand_in if is_place else "NOUN"
        places.append(len(words))
        words.append(word)
        stand_ins.append(stand_in)
    return words, " ".join(stand_ins), places


def _read_brackets(
    text: str, spellings: Mapping[str, str]
) -> tuple[list[tuple[str, str]], list[Constituent]]:
    """The leaves with their labels, and each constituent with the leaves that it spans."""
    if text.count("(") > MAX_NODES:
        raise LimitError(f"a tree may have at most {MAX_NODES:,} nodes")
    leaves: list[tuple[str, str]] = []
    constituents: list[Constituent] = []
    opened: list[tuple[str, int]] = []
    for match in _BRACKET.finditer(text):
        name, words, closing = match.groups()
        if name is not None:
            label = spellings.get(name.lower(), name[:40])
            opened.append((label, len(leaves)))
            if words.strip():
                leaves.append((label, "_".join(words.split())))
        elif closing and opened and opened[-1][1] < len(leaves):
            label, start = opened.pop()
            if label not in ("", "ROOT"):  # Treebanks often wrap each tree once more.
                constituents.append((label, start, len(leaves)))
        else:
            raise InputError(f"expected a labelled bracket, found {text[match.start() :][:40]!r}")
    if opened:
        raise InputError(f"expected {len(opened)} more ')' at the end of the tree")
    if len(leaves) > MAX_WORDS or sum(len(word) for _, word in leaves) > MAX_CHARACTERS:
        raise LimitError(TOO_LONG)
    return leaves, constituents
