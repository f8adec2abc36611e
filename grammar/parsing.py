"""A statement's tree: by the paper's formal system if that derives it, or else as everyday English.

>>> from .vocabulary import Vocabulary
>>> [parsed(*Vocabulary().read(text)).is_formal for text in ("Robot r1 docked", "r1 docked")]
[True, False]
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..errors import InputError
from . import english_parser, paper_parser
from .trees import Node

_MAY_BE_NAMES = {"CODE", "ITEM", "NOUN", "ADJ", "ED", "MODEL", "KIND"}


class Parsed(NamedTuple):
    """A tree, with the words and the shape that its positions refer to."""

    words: list[str]
    shape: str
    tree: Node

    @property
    def is_formal(self) -> bool:
        return self.tree.children[0].label != "Report"


def parsed(
    words: list[str], shape: str, is_robot: Callable[[str], bool] = lambda _: False
) -> Parsed:
    """Parse a statement, in which the words that `is_robot` knows need no "robot" before them.

    Raises an InputError that says what was expected where.
    """
    stand_ins = shape.split()
    has_commas = "COMMA" in stand_ins
    if not has_commas and isinstance(tree := paper_parser.parse(shape), Node):
        return Parsed(words, shape, tree)
    pairs = list(zip(words, stand_ins, strict=True))
    named = " ".join("NAME" if s in _MAY_BE_NAMES and is_robot(word) else s for word, s in pairs)
    # A robot may be called by a word, such as "crane", that this line has as a plain noun.
    if isinstance(everyday := english_parser.parse(named), Node):
        return Parsed(words, named, everyday)
    if isinstance(tree := english_parser.parse(shape), Node):
        return Parsed(words, shape, tree)
    kept = [word for word, stand_in in pairs if stand_in != "COMMA"]
    shape = " ".join(stand_in for stand_in in stand_ins if stand_in != "COMMA")
    if isinstance(tree := paper_parser.parse(shape), Node):
        return Parsed(kept, shape, tree)
    if tree.position and tree.position >= everyday.position - stand_ins.count("COMMA"):
        raise InputError(tree.explain(kept))
    raise InputError(everyday.explain(words))
