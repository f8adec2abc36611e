"""A statement's tree: by the paper's formal system if that derives it, or else as everyday English.

The first, statements.lark, is parsed by LALR. Many English words can be a noun or a verb, so
everyday.lark takes lark's Earley parser, which tries both. Both read only a statement's shape.

>>> [(leaf.label, leaf.start, leaf.stop) for leaf in formal_tree("robot CODE VERB").leaves()]
[('RobotNoun', 0, 1), ('RobotID', 1, 2), ('Process', 2, 3)]
>>> formal_tree("robot CODE failed").explain(["Robot", "r1", "failed"])
"expected an -ing verb after 'failed', found the end"
>>> [node.label for node in everyday_tree("NAME ABORTED the DEED").walk() if node.children]
['S', 'Report', 'Active', 'Subject', 'RP', 'RobotID', 'Failure', 'OutcomeWord', 'Process']
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import takewhile
from typing import NamedTuple

import lark

from ..errors import InputError
from .classes import IN_PAPER, OPERATORS, STAND_INS

MAX_EVERYDAY_WORDS = 60
"""The time to parse a line can grow as the cube of its length."""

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

_EXPECTED_IN_PAPER = {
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

_MAY_BE_NAMES = {"CODE", "ITEM", "NOUN", "ADJ", "ED", "MODEL", "KIND"}
_ROBOTS = {"ROBOT", "ROBOTS", "NAME", "CODE", "MODEL", "KIND"}
_LINKS = {"AND", "BUT", "THEN", "BEFORE", "AFTER", "WHILE", "DURING", "TCO"}
_AFTER_REASON = {*_LINKS, "COMMA", "JOINER", "JUNK"}
_EXPECTED_IN_ENGLISH = {
    "MADE_IT": "what the robot did",
    "ING": "an -ing verb",
    "NOUN": "a noun",
    "BY": "'by' and a robot",
    "PREP": "a preposition",
    "WORD": "the cause",
}
_NO_ROBOT = "; declare a robot's name that has no digit with a line such as '@name Bruno'"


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

    def find(self, *labels: str) -> list[Node]:
        """The nodes with one of these labels that are under no other such, in reading order."""
        if self.label in labels:
            return [self]
        return [found for child in self.children for found in child.find(*labels)]

    @property
    def words(self) -> tuple[int, ...]:
        return tuple(range(self.start, self.stop))

    def leaves(self) -> list[Node]:
        return [node for node in self.walk() if not node.children]


class Mismatch(NamedTuple):
    """The first word at which a shape leaves the grammar."""

    position: int
    expected: Sequence[str]
    advice: str = ""

    def explain(self, words: Sequence[str]) -> str:
        at = self.position
        words = [word.replace("_", " ") if word.lower() in STAND_INS else word for word in words]
        where = f"after {words[at - 1][:40]!r}" if at else "at the start"
        found = repr(" ".join(words[at : at + 3])[:60]) if at < len(words) else "the end"
        expected = " or ".join(filter(None, [", ".join(self.expected[:-1]), self.expected[-1]]))
        return f"expected {expected} {where}, found {found}{self.advice}"


def parsed(
    words: list[str], shape: str, is_robot: Callable[[str], bool] = lambda _: False
) -> tuple[list[str], str, Node]:
    """A statement's tree, after the words and the shape that its positions refer to.

    The words that `is_robot` knows need no "robot" before them.

    Raises:
        InputError: It says what was expected where.
    """
    stand_ins = shape.split()
    if "COMMA" not in stand_ins and isinstance(tree := formal_tree(shape), Node):
        return words, shape, tree
    pairs = list(zip(words, stand_ins, strict=True))
    named = " ".join("NAME" if s in _MAY_BE_NAMES and is_robot(word) else s for word, s in pairs)
    # A robot may be called by a word, such as "crane", that this line has as a plain noun.
    if isinstance(everyday := everyday_tree(named), Node):
        return words, named, everyday
    if isinstance(tree := everyday_tree(shape), Node):
        return words, shape, tree
    kept = [word for word, stand_in in pairs if stand_in != "COMMA"]
    shape = " ".join(stand_in for stand_in in stand_ins if stand_in != "COMMA")
    if isinstance(tree := formal_tree(shape), Node):
        return kept, shape, tree
    if tree.position and tree.position >= everyday.position - stand_ins.count("COMMA"):
        raise InputError(tree.explain(kept))
    raise InputError(everyday.explain(words))


def clauses(shape: str) -> list[str]:
    """The shapes of the parts that temporal operators join, each operator being one word."""
    return _OPERATOR.split(shape)


def generalised(shape: str) -> str:
    """A shape with the same tree that more statements share: "building b1" is a noun like any."""
    telling = _TELLING if " the " in shape else _TELLING - {"AT"}
    general = [word if word in telling else IN_PAPER.get(word, word) for word in shape.split()]
    return _ANY_NOUN.sub("NOUN", " ".join(general))


def formal_tree(shape: str) -> Node | Mismatch:
    """The tree of a shape in the paper's labels, or where it leaves the grammar."""
    classes = (IN_PAPER.get(word, word) for word in " tco ".join(clauses(shape)).split())
    return _parse_formal(" ".join(word if word in _KNOWN else "other" for word in classes))


@lru_cache(maxsize=256)
def _parse_formal(shape: str) -> Node | Mismatch:
    def leaf(token: lark.Token) -> Node:
        start = shape.count(" ", 0, token.start_pos)
        return Node(_label(token.type), start, start + len(token.split()))

    shape = _LETTER_A.sub("CODE", _BELONGING.sub("NOUN", shape))
    try:
        return _node(_formal_parser().parse(shape), leaf)
    except lark.UnexpectedInput as error:
        accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
        is_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        at = error.pos_in_stream or 0
    for wider, implied in (("OBJ_NOUN", "ROBOT_NOUN"), ("SIM_SPA_REL", "SOURCE_PARTICLE")):
        if wider in accepted:
            accepted.discard(implied)
    expected = [text for terminal, text in _EXPECTED_IN_PAPER.items() if terminal in accepted]
    if is_end:
        return Mismatch(len(shape.split()), expected)
    in_long_noun = any(noun.start() < at < noun.end() for noun in _LONG_NOUN.finditer(shape))
    return Mismatch(shape.count(" ", 0, at), expected, _DECLARE if in_long_noun else "")


@lru_cache(maxsize=4096)
def everyday_tree(shape: str) -> Node | Mismatch:
    """The tree of a shape, whose leaves are labelled by their terminals, or where it goes wrong."""
    terminals = _terminals(shape)
    if _ROBOTS.isdisjoint(terminals):
        return Mismatch(0, ["a robot"], _NO_ROBOT)
    if len(terminals) > MAX_EVERYDAY_WORDS:
        return Mismatch(0, [f"at most {MAX_EVERYDAY_WORDS} words of everyday English"])
    try:
        tree = _everyday_parser().parse(" ".join(terminals))
    except (lark.UnexpectedToken, lark.UnexpectedEOF) as error:
        at = int(error.token) if isinstance(error, lark.UnexpectedToken) else len(terminals)
        accepted = set(map(str, error.expected))
        expected = [text for terminal, text in _EXPECTED_IN_ENGLISH.items() if terminal in accepted]
        expected = expected[:1] if "MADE_IT" in accepted else expected or ["a verb"]
        return Mismatch(at, expected if at else ["a robot"])
    report = _node(tree, lambda token: Node(token.type, int(token), int(token) + 1))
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
            terminals[at] = terminal.replace("SINCE", "BECAUSE")
            terminals[at + 1 : at + 1 + len(reason)] = ["WORD"] * len(reason)
    return terminals


class _Lexer(lark.lexer.Lexer):
    """A token for each terminal, whose value is its position."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, text: str) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(terminal, str(at)) for at, terminal in enumerate(text.split()))


@cache
def _formal_parser() -> lark.Lark:
    return lark.Lark.open_from_package(__package__, "statements.lark", start="s", parser="lalr")


@cache
def _everyday_parser() -> lark.Lark:
    """Each word in capitals in its rules is a terminal, which `_Lexer` gives."""
    rules = re.sub("//.*", "", files(__package__).joinpath("everyday.lark").read_text())
    terminals = " ".join(sorted(set(re.findall(r"\b[A-Z][A-Z_]*", rules))))
    return lark.Lark(f"{rules}\n%declare {terminals}", start="report", lexer=_Lexer)


def _node(tree: lark.Tree[lark.Token], leaf: Callable[[lark.Token], Node]) -> Node:
    children = [leaf(c) if isinstance(c, lark.Token) else _node(c, leaf) for c in tree.children]
    if tree.data == "rec_p":
        children[0] = children[0]._replace(label="IntParticle")
    return Node(_label(tree.data), children[0].start, children[-1].stop, tuple(children))


@cache
def _label(rule: str) -> str:
    """The label for a name in a grammar, such as RobotID for robot_id."""
    return LABELS.get(rule.lower().replace("_", "")) or rule.title().replace("_", "")
