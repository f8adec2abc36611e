"""What a tree of the paper's formal system says.

>>> from .paper_parser import parse
>>> shape = "robot CODE failed ING NOUN CODE"
>>> pattern = formal_pattern(parse(shape), shape)
>>> [(atom.relation, [slot.words for slot in atom.args]) for atom in pattern]
[('process', [(1,), (3,)]), ('object_kind', [(5,), (4,)]), ('target', [(1,), (3,), (5,)])]
>>> pattern[0].ending.name, list(pattern[0].context)
('FAILED', ['target', 'outcome_word'])
"""

from __future__ import annotations

from .objects import context_of, described, dispatched, mentions_in
from .patterns import Atom, Ending, Pattern, Slot
from .trees import Node


def formal_pattern(tree: Node, shape: str) -> Pattern:
    """The pattern of a statement that has no temporal constraint. Its main atom comes first."""
    stand_ins = shape.upper().split()
    nodes = list(tree.walk())
    first = {node.label: node for node in reversed(nodes)}
    robot = Slot("robot", first["RobotID"].words)
    phrases = [node for node in nodes if node.label in ("PP", "PartPP")]
    processes = [Slot("process", phrase.children[0].words) for phrase in phrases]
    mentions = [mentions_in([phrase], stand_ins) for phrase in phrases]
    objects = [
        atom
        for process, mentioned in zip(processes, mentions, strict=True)
        for atom in described((robot, process), mentioned)
    ]
    stimulus = Slot("stimulus", first["StimulusP"].words if "StimulusP" in first else ())
    if "SwitchP" in first:
        return [Atom("switch", (robot, *processes, stimulus)), *objects]
    if "InhibitP" in first:
        return [Atom("inhibition", (robot, stimulus, *processes)), *objects]
    ending = Ending(("SSEP" in first) - ("FSEP" in first))
    context = context_of(mentions[0])
    if marker := first.get("SuccProcess") or first.get("FailProcess"):
        context["outcome_word"] = Slot("outcome_word", (marker.start,))
    if stimulus.words:
        context["cause"] = stimulus._replace(sort="event")
    if ending != Ending.FAILED:
        objects += dispatched(robot, stand_ins[phrases[0].start], mentions[0])
    return [Atom("process", (robot, *processes), ending, context), *objects]
