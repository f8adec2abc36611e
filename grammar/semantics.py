"""What a statement says, as a pattern of atoms that fits every statement of its shape.

Things that merely share a word are different objects. So "door 1" is `door_1`, and "the stairs of
building A" is `building_A_stairs`, while "door d1" is `d1`.

>>> from .parsing import formal_tree
>>> shape = "robot CODE failed ING NOUN CODE"
>>> pattern = formal_pattern(formal_tree(shape), shape)
>>> [(atom.relation, [slot.words for slot in atom.args]) for atom in pattern]
[('process', [(1,), (3,)]), ('object_kind', [(5,), (4,)]), ('target', [(1,), (3,), (5,)])]
>>> pattern[0].ending.name, list(pattern[0].context)
('FAILED', ['target', 'outcome_word'])
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from .parsing import Node

LETTERED = "lettered"
"""The sort of a noun and an identifier with no digit, as in "building A". They name an object."""

_PARTICLES = ("SourceParticle", "DestinationParticle", "IntParticle", "SpecParticle", "SimSpaRel")
_CODES = ("CODE", "NAME", "ITEM", "MEASURE")
_ENDS = {"FROM": "origin", "TO": "destination"}
_DISPATCHES = {"SEND": ("send_process", ("TO",)), "REQUEST": ("request_process", ("TO", "FROM"))}


class Ending(IntEnum):
    """What a statement says of how an execution ended. The first four are a KB's outcomes."""

    FAILED = -1
    UNMARKED = 0
    SUCCEEDED = 1
    UNKNOWN = 2
    BEGUN = 3
    """It is under way, and a later line may say how it ended."""


class WordSlot(NamedTuple):
    """The words that name a constant or a value of context."""

    sort: str
    words: tuple[int, ...]
    """Their positions in the statement."""
    fixed: str = ""
    """The text itself, where no words stand for it."""


class Atom(NamedTuple):
    """A relation and its arguments. One of `process` is an execution."""

    relation: str
    args: tuple[WordSlot, ...]
    ending: Ending = Ending.UNMARKED
    context: Mapping[str, WordSlot] = {}

    @property
    def is_bare_act(self) -> bool:
        """Whether it is an execution of which no word says that it succeeded or failed."""
        is_judged = self.ending in (Ending.SUCCEEDED, Ending.FAILED)
        return self.relation == "process" and not (is_judged and "outcome_word" in self.context)


Pattern = list[Atom]
_NOTHING = WordSlot("object", (), "none")


class Mention(NamedTuple):
    """A robot or an object that a statement names after a verb."""

    name: WordSlot
    role: str = ""
    """The stand-in of the preposition before it, or nothing for the verb's own target."""
    preposition: WordSlot = WordSlot("preposition", (), "of")
    kind: WordSlot | None = None
    identifier: str = ""
    """The stand-in of its identifier, if it has one."""

    @property
    def is_robot(self) -> bool:
        return self.name.sort == "robot"


def formal_pattern(tree: Node, shape: str) -> Pattern:
    """The pattern of a statement that has no temporal constraint. Its main atom comes first."""
    stand_ins = shape.upper().split()
    first = {node.label: node for node in reversed(list(tree.walk()))}
    robot = WordSlot("robot", first["RobotID"].words)
    phrases = tree.find("PP", "PartPP")
    processes = [WordSlot("process", phrase.children[0].words) for phrase in phrases]
    mentions = [mentions_in([phrase], stand_ins) for phrase in phrases]
    doings = [(robot, process) for process in processes]
    objects = [atom for atoms in map(described, doings, mentions) for atom in atoms]
    stimulus = WordSlot("stimulus", first["StimulusP"].words if "StimulusP" in first else ())
    if "SwitchP" in first:
        return [Atom("switch", (robot, *processes, stimulus)), *objects]
    if "InhibitP" in first:
        return [Atom("inhibition", (robot, stimulus, *processes)), *objects]
    ending = Ending(("SSEP" in first) - ("FSEP" in first))
    context = context_of(mentions[0])
    if marker := first.get("SuccProcess") or first.get("FailProcess"):
        context["outcome_word"] = WordSlot("outcome_word", (marker.start,))
    if stimulus.words:
        context["cause"] = stimulus._replace(sort="event")
    if ending != Ending.FAILED:
        objects += dispatched(robot, stand_ins[phrases[0].start], mentions[0])
    return [Atom("process", (robot, *processes), ending, context), *objects]


def constraint(relation: str, first: tuple[WordSlot, ...], second: tuple[WordSlot, ...]) -> Pattern:
    """The atoms that relate two executions in time, given the robot and process of each."""
    if relation == "after":
        relation, first, second = "before", second, first
    relations = [relation, "handover"] if relation in ("before", "meet") else [relation]
    return [Atom(each, first + second) for each in relations]


def mentions_in(nodes: Iterable[Node], stand_ins: Sequence[str]) -> list[Mention]:
    """What some phrases mention, in order. `stand_ins` are the statement's, in capitals."""
    mentions, before = [], Mention(_NOTHING)
    for node in (node for top in nodes for node in top.walk()):
        parts = {child.label: child for child in node.children}
        if node.label in _PARTICLES:
            before = Mention(_NOTHING, stand_ins[node.start], WordSlot("preposition", node.words))
        elif node.label == "RobotID":
            mentions.append(before._replace(name=WordSlot("robot", node.words)))
        elif node.label == "Direction":
            mentions.append(Mention(WordSlot("object", node.words), "TO"))
        elif node.label == "OP" and "ObjectID" in parts:
            if part := parts.get("Part"):
                mentions.append(before._replace(name=WordSlot("object", part.words)))
                before = Mention(_NOTHING, "OF")
            mentions.append(_named(before, parts.get("ObjNoun"), parts["ObjectID"], stand_ins))
    for at in reversed(range(len(mentions) - 1)):
        mentions[at] = _qualified(mentions[at], mentions[at + 1])
    return mentions


def described(doing: tuple[WordSlot, WordSlot], mentions: Sequence[Mention]) -> Pattern:
    """The atoms that relate each mention to a robot's process, or to the object before it."""
    atoms = [Atom("object_kind", (m.name, m.kind)) for m in mentions if m.kind]
    nearest = None  # In "lid l1 of box b1 on table t1", it is the box that is on the table.
    for mention in mentions:
        name, role, preposition = mention[:3]
        if not role:
            atoms.append(Atom("target_robot" if mention.is_robot else "target", (*doing, name)))
        elif mention.is_robot:
            atoms.append(Atom("relative_to", (*doing, preposition, name)))
        elif role in _ENDS:
            atoms.append(Atom(_ENDS[role], (*doing, name)))
        elif nearest is None:
            atoms.append(Atom("location", (*doing, preposition, name)))
        else:
            atoms.append(Atom("spatial", (nearest, preposition, name)))
        nearest = None if mention.is_robot else name
    return atoms


def context_of(mentions: Sequence[Mention]) -> dict[str, WordSlot]:
    """An execution's target, and its place: where it was done or where it led.

    Failing that, the place is what a nameless target is part of, as in "the stairs of building A".
    """
    targets = [m.name for m in mentions if not m.role]
    places = [m.name for m in mentions if m.role in ("AT", "PREP", "TO") and not m.is_robot]
    places += [
        whole.name
        for part, whole in pairwise(mentions[:2])
        if whole.role == "OF" and whole.identifier and not (part.identifier or part.is_robot)
    ]
    return {key: names[0] for key, names in (("target", targets), ("place", places)) if names}


def dispatched(robot: WordSlot, verb: str, mentions: Sequence[Mention]) -> Pattern:
    """Who sent or requested which object, of what, to or from whom. `verb` is a stand-in."""
    relation, toward = _DISPATCHES.get(verb.removesuffix("ING"), ("", ()))
    receivers = [m.name for m in mentions if m.is_robot and m.role in toward]
    if not receivers or mentions[0].role or mentions[0].is_robot:
        return []
    about = mentions[1].name if mentions[1].role == "OF" and not mentions[1].is_robot else _NOTHING
    return [Atom(relation, (robot, mentions[0].name, about, receivers[0]))]


def _named(
    mention: Mention, noun: Node | None, identifier: Node, stand_ins: Sequence[str]
) -> Mention:
    last = stand_ins[identifier.stop - 1]
    name = WordSlot("object", identifier.words)
    if noun is None:
        is_identifier = last in (*_CODES, "NUMBER", "LETTER")
        return mention._replace(name=name, identifier="CODE" * is_identifier)
    if last not in _CODES:
        name = WordSlot("object" if last == "NUMBER" else LETTERED, (noun.stop - 1, *name.words))
    return mention._replace(name=name, kind=WordSlot("kind", noun.words), identifier=last)


def _qualified(thing: Mention, whole: Mention) -> Mention:
    """A thing that has no name of its own is named after what it is part of, or lies in."""
    is_part = whole.role == "OF" and thing.identifier in ("", "NUMBER")
    is_inside = whole.role == "AT" and whole.identifier and not thing.identifier
    if thing.is_robot or whole.is_robot or not (is_part or is_inside):
        return thing
    name = WordSlot("object", whole.name.words + thing.name.words)
    return thing._replace(name=name, kind=thing.kind or WordSlot("kind", thing.name.words))
