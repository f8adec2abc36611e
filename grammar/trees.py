"""The syntactic tree of a statement's shape, with the paper's labels.

>>> tree = parse("robot CODE VERB")
>>> [(leaf.label, leaf.start, leaf.stop) for leaf in tree.leaves()]
[('RobotNoun', 0, 1), ('RobotID', 1, 2), ('Process', 2, 3)]
>>> parse("robot CODE failed").explain(["Robot", "r1", "failed"])
"expected an -ing verb after 'failed', found the end"
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import lark

from ..errors import InputError
from .vocabulary import OPERATORS

_PAPER_LABELS = """S APP TTP RP PP RobotNoun RobotID Process TP OP SDSpaP DP ObjNoun ObjectID
    SourceParticle DestinationParticle SpecP SpaP IntP SpecParticle RelP SimSpaRel RecP TCP TCO SIP
    APESP SwitchP InhibitP SwitchProcess SwitchRelP CPP NPP CSP PartPP PartProcess CSParticle
    StimulusP SNoun InhibitProcess InhibitRelP InhibitConjP Conj SSEP FSEP SuccProcess FailProcess
    IntParticle"""
LABELS = {label.lower(): label for label in _PAPER_LABELS.split()} | {
    "objectname": "ObjectID",
    "newprocessparticle": "DestinationParticle",
    "successfully": "SuccProcess",
    "successprocess": "SuccProcess",  # The paper spells these two in both ways.
    "simpsparel": "SimSpaRel",
}
"""The label for each of its spellings and each name in the grammar, in lower case."""

_EXPECTED = {
    "ROBOT_NOUN": "'robot'",
    "ROBOT_ID": "the robot's identifier",
    "PROCESS": "what the robot did (a verb such as 'moved')",
    "PART_PROCESS": "an -ing verb",
    "OBJ_NOUN": "a noun and its identifier (such as 'door d2')",
    "S_NOUN": "the stimulus",
    "SIM_SPA_REL": "a preposition",
    "SOURCE_PARTICLE": "'from'",
    "NEW_PROCESS_PARTICLE": "'to' and an -ing verb",
    "CS_PARTICLE": "'due to'",
    "CONJ": "'while'",
    "TCO": "a temporal constraint (such as 'before robot r2 docked')",
    "$END": "the end",
}

# What a word is may depend on its neighbours: "starts" joins two executions only between them,
# "a" is an article only before a noun, and "battery" is a noun but never the name of a robot.
_OPERATOR = re.compile(rf" (?<![ _]to )(?:{'|'.join(OPERATORS)}) (?=(?:the |a )?robot)")
_BELONGING = re.compile(r"(?<!robot )BELONGING")
_LETTER_A = re.compile(r"(?<=robot )a\b|\ba\b(?! (?:NOUN|ADJ|ING|VERB|ED|SEND|REQUEST|robot))")
_ANY_NOUN = re.compile(r"(?<!robot )\b(?:ADJ|ING|VERB|ED|BELONGING)(?= CODE)")
_LONG_NOUN = re.compile(r"\b(VERB|PARTICLE|PREP|ING|of|from|to) (NOUN|ADJ|ING) (NOUN )+CODE")
_DECLARE = "; a noun of several words needs 'the', or a line such as '@object fire extinguisher'"


class Node(NamedTuple):
    """A constituent, and the positions of the words that it spans."""

    label: str
    start: int
    stop: int
    children: tuple[Node, ...] = ()

    def walk(self) -> Iterator[Node]:
        """This node and all below it, in reading order."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def leaves(self) -> list[Node]:
        return [node for node in self.walk() if not node.children]


class Mismatch(NamedTuple):
    """The first word at which a shape leaves the grammar."""

    position: int
    expected: str
    advice: str = ""

    def explain(self, words: Sequence[str]) -> str:
        at = self.position
        where = f"after {words[at - 1][:40]!r}" if at else "at the start"
        found = repr(" ".join(words[at : at + 3])[:60]) if at < len(words) else "the end"
        return f"expected {self.expected} {where}, found {found}{self.advice}"


def clauses(shape: str) -> list[str]:
    """The shapes of the parts that temporal operators join, each operator being one word."""
    return _OPERATOR.split(shape)


def generalised(shape: str) -> str:
    """A shape with the same tree that more statements share: "building b1" is a noun like any."""
    return _ANY_NOUN.sub("NOUN", shape)


def tree_of(words: Sequence[str], shape: str) -> Node:
    """A statement's tree, or an InputError that says what was expected where."""
    tree = parse(shape)
    if isinstance(tree, Mismatch):
        raise InputError(tree.explain(words))
    return tree


@lru_cache(maxsize=256)
def parse(shape: str) -> Node | Mismatch:
    shape = " tco ".join(clauses(shape))
    shape = _LETTER_A.sub("CODE", _BELONGING.sub("NOUN", shape))
    try:
        return _node(_parser().parse(shape), shape)
    except lark.UnexpectedInput as error:
        return _mismatch(error, shape)


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open_from_package(__package__, "statements.lark", start="s", parser="lalr")


def _node(tree: lark.Tree[lark.Token] | lark.Token, shape: str) -> Node:
    if isinstance(tree, lark.Token):
        start = shape.count(" ", 0, tree.start_pos)
        return Node(_label(tree.type), start, start + len(tree.split()))
    children = [_node(child, shape) for child in tree.children]
    if tree.data == "rec_p":
        children[0] = children[0]._replace(label="IntParticle")
    return Node(_label(tree.data), children[0].start, children[-1].stop, tuple(children))


@cache
def _label(name: str) -> str:
    return LABELS[name.lower().replace("_", "")]


def _mismatch(error: lark.UnexpectedInput, shape: str) -> Mismatch:
    accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    for wider, implied in (("OBJ_NOUN", "ROBOT_NOUN"), ("SIM_SPA_REL", "SOURCE_PARTICLE")):
        if wider in accepted:
            accepted.discard(implied)
    *others, last = (text for terminal, text in _EXPECTED.items() if terminal in accepted)
    expected = f"{', '.join(others)} or {last}" if others else last
    if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
        return Mismatch(len(shape.split()), expected)
    at = error.pos_in_stream or 0
    in_long_noun = any(noun.start() < at < noun.end() for noun in _LONG_NOUN.finditer(shape))
    return Mismatch(shape.count(" ", 0, at), expected, _DECLARE if in_long_noun else "")
