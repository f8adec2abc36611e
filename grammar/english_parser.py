"""Parses the shape of a line of everyday English, by everyday.lark.

Many English words can be a noun or a verb, so this takes lark's Earley parser, which tries both.

>>> [node.label for node in parse("NAME ABORTED the DEED").walk() if node.children]
['S', 'Report', 'Active', 'Subject', 'RP', 'RobotID', 'Failure', 'OutcomeWord', 'Process']
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import takewhile

import lark

from .classes import OPERATORS
from .trees import Mismatch, Node, either, label_of

MAX_EVERYDAY_WORDS = 60
"""The time to parse a line can grow as the cube of its length."""

_ROBOTS = {"ROBOT", "ROBOTS", "NAME", "CODE", "MODEL", "KIND"}
_LINKS = {"AND", "BUT", "THEN", "BEFORE", "AFTER", "WHILE", "DURING", "TCO"}
_AFTER_REASON = {*_LINKS, "COMMA", "JOINER", "JUNK"}
_EXPECTED = {
    "MADE_IT": "what the robot did",
    "ING": "an -ing verb",
    "NOUN": "a noun",
    "BY": "'by' and a robot",
    "PREP": "a preposition",
    "WORD": "the cause",
}
_NO_ROBOT = "; declare a robot's name that has no digit with a line such as '@name Bruno'"


@lru_cache(maxsize=4096)
def parse(shape: str) -> Node | Mismatch:
    """The tree of a shape, whose leaves are labelled by their terminals, or where it goes wrong."""
    terminals = _terminals(shape)
    if _ROBOTS.isdisjoint(terminals):
        return Mismatch(0, "a robot", _NO_ROBOT)
    if len(terminals) > MAX_EVERYDAY_WORDS:
        return Mismatch(0, f"at most {MAX_EVERYDAY_WORDS} words of everyday English")
    try:
        report = _node(_parser().parse(" ".join(terminals)))
    except lark.UnexpectedToken as error:
        return _mismatch(int(error.token), error.expected)
    except lark.UnexpectedEOF as error:
        return _mismatch(len(terminals), set(map(str, error.expected)))
    return Node("S", report.start, report.stop, (report,))


def _terminals(shape: str) -> list[str]:
    """The stand-ins in capitals. What follows "because" or "due to" is any words, as a reason."""
    terminals = [
        "TCO" if word in OPERATORS and word.endswith(("s", "overlap", "equal")) else word.upper()
        for word in shape.split()
    ]
    for at, terminal in enumerate(terminals):
        if terminal in ("DUE_TO", "BECAUSE", "SINCE"):
            reason = list(takewhile(lambda word: word not in _AFTER_REASON, terminals[at + 1 :]))
            if terminal == "SINCE" and "BE" not in reason:  # "since noon", "as planned"
                continue
            terminals[at : at + 1 + len(reason)] = [
                terminal.replace("SINCE", "BECAUSE"),
                *["WORD"] * len(reason),
            ]
    return terminals


class _Lexer(lark.lexer.Lexer):
    """A token for each terminal, whose value is its position."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, text: str) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(terminal, str(at)) for at, terminal in enumerate(text.split()))


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open_from_package(__package__, "everyday.lark", start="report", lexer=_Lexer)


def _node(tree: lark.Tree[lark.Token] | lark.Token) -> Node:
    if isinstance(tree, lark.Token):
        return Node(tree.type, int(tree), int(tree) + 1)
    children = tuple(map(_node, tree.children))
    return Node(label_of(tree.data), children[0].start, children[-1].stop, children)


def _mismatch(position: int, accepted: set[str]) -> Mismatch:
    if position == 0:
        return Mismatch(0, "a robot")
    expected = [text for terminal, text in _EXPECTED.items() if terminal in accepted]
    return Mismatch(
        position, either(expected[:1] if "MADE_IT" in accepted else expected or ["a verb"])
    )
