"""Parses the shape of a statement in the paper's formal system, statements.lark.

>>> tree = parse("robot CODE VERB")
>>> [(leaf.label, leaf.start, leaf.stop) for leaf in tree.leaves()]
[('RobotNoun', 0, 1), ('RobotID', 1, 2), ('Process', 2, 3)]
>>> parse("robot CODE failed").explain(["Robot", "r1", "failed"])
"expected an -ing verb after 'failed', found the end"
"""

from __future__ import annotations

import re
from functools import cache, lru_cache

import lark

from .classes import IN_PAPER, OPERATORS
from .trees import Mismatch, Node, either, label_of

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
_TELLING = {"NUMBER", "LETTER", "AT", "WITH", "FOR"}
"""The finer classes that bear on what an object is called, and on whether it is the place."""
_TERMINALS = """CODE NOUN ADJ ING VERB ED SEND REQUEST PREP PARTICLE BELONGING robot the a from to
    of completed successfully managed managed_to failed failed_to switched inhibited due_to tco
    joiner junk"""
# "failed to finish the climb" is no process of finishing.
_KNOWN = {*_TERMINALS.split(), *OPERATORS.keys() - {"finish"}}
_LONG_NOUN = re.compile(r"\b(VERB|PARTICLE|PREP|ING|of|from|to) (NOUN|ADJ|ING) (NOUN )+CODE")
_DECLARE = "; a noun of several words needs 'the', or a line such as '@object fire extinguisher'"


def clauses(shape: str) -> list[str]:
    """The shapes of the parts that temporal operators join, each operator being one word."""
    return _OPERATOR.split(shape)


def generalised(shape: str) -> str:
    """A shape with the same tree that more statements share: "building b1" is a noun like any."""
    telling = _TELLING if " the " in shape else _TELLING - {"AT"}
    general = [word if word in telling else IN_PAPER.get(word, word) for word in shape.split()]
    return _ANY_NOUN.sub("NOUN", " ".join(general))


def parse(shape: str) -> Node | Mismatch:
    """The tree of a shape, or where it leaves the grammar."""
    classes = (IN_PAPER.get(word, word) for word in " tco ".join(clauses(shape)).split())
    return _parse(" ".join(word if word in _KNOWN else "other" for word in classes))


@lru_cache(maxsize=256)
def _parse(shape: str) -> Node | Mismatch:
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
        return Node(label_of(tree.type), start, start + len(tree.split()))
    children = [_node(child, shape) for child in tree.children]
    if tree.data == "rec_p":
        children[0] = children[0]._replace(label="IntParticle")
    return Node(label_of(tree.data), children[0].start, children[-1].stop, tuple(children))


def _mismatch(error: lark.UnexpectedInput, shape: str) -> Mismatch:
    accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    for wider, implied in (("OBJ_NOUN", "ROBOT_NOUN"), ("SIM_SPA_REL", "SOURCE_PARTICLE")):
        if wider in accepted:
            accepted.discard(implied)
    expected = either([text for terminal, text in _EXPECTED.items() if terminal in accepted])
    if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
        return Mismatch(len(shape.split()), expected)
    at = error.pos_in_stream or 0
    in_long_noun = any(noun.start() < at < noun.end() for noun in _LONG_NOUN.finditer(shape))
    return Mismatch(shape.count(" ", 0, at), expected, _DECLARE if in_long_noun else "")
