"""A plan as BehaviorTree.CPP 4 XML.

A plan is a graph in which each attempt has two ways on. Neighbours are folded into Sequence,
Fallback and IfThenElse nodes. A part that several others lead to, and that no fold can take in,
is written once and reached by the blackboard's `step`: a tree would have to repeat it.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Mapping
from graphlib import TopologicalSorter
from itertools import groupby
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ...errors import InputError
from .drawing import NextAttempt

Link = Hashable
"""True or False for an end of the plan, or else the key of a step."""

_LEAVES = {"Attempt": ("Action", "Perform"), "Check": ("Condition", "Holds")}
_PORTS = {"Attempt": ("robot", "process", "context"), "Check": ("fact",)}
_MOST_DEPTH = 60
"""BehaviorTree.CPP ticks by recursion, and newer versions refuse XML that is nested deeply."""
_CUT = (
    " The plan has too many branches for one tree. This one keeps the likely ones, and gives up"
    " on the others. It chooses for the usual times and positions; after() knows the real ones. "
)


class _Behaviour(NamedTuple):
    """A control node with children, or a call of one of `_LEAVES` with its ports' values."""

    kind: str
    children: tuple[_Behaviour, ...] = ()
    values: tuple[str, ...] = ()
    depth: int = 0


class _TreeBlock(NamedTuple):
    """A behaviour, and the blocks that follow it. 0 is giving up, and 1 is the goal."""

    behaviour: _Behaviour
    failed: int
    succeeded: int


def xml_of(
    steps: Mapping[Link, tuple[NextAttempt, Link, Link]],
    start: Link,
    deadline: float | None,
    is_whole: bool,
) -> str:
    """The XML of steps, each of which is an attempt and what follows its failure and success."""
    root = Element("root", BTCPP_format="4", main_tree_to_execute="Mission")
    if not is_whole:
        root.append(ElementTree.Comment(_CUT))
    parent = SubElement(root, "BehaviorTree", ID="Mission")
    if deadline is not None and deadline > 0 and steps:
        parent = SubElement(parent, "Timeout", msec=str(min(round(deadline * 1000), 2**32 - 1)))
    parent.append(_laid_out(_folded(_distinct(steps))) if steps else _end(bool(start)))
    used, model = {call.get("ID") for call in root.iter("SubTree")}, Element("TreeNodesModel")
    for name, (kind, leaf) in _LEAVES.items():
        if name in used:
            SubElement(SubElement(root, "BehaviorTree", ID=name), kind, ID=leaf)
            SubElement(model, kind, ID=leaf)
            ports = SubElement(model, "SubTree", ID=name)
            ports.extend([Element("input_port", name=port) for port in _PORTS[name]])
    root.append(model)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def _distinct(steps: Mapping[Link, tuple[NextAttempt, Link, Link]]) -> dict[int, _TreeBlock]:
    """One block for all steps with the same future, numbered after those that it leads to."""
    numbers: dict[Link, int] = {False: 0, True: 1}
    blocks: dict[_TreeBlock, int] = {}
    for key in TopologicalSorter({key: step[1:] for key, step in steps.items()}).static_order():
        if key in steps:
            attempt, failed, succeeded = steps[key]
            block = _TreeBlock(_call(attempt), numbers[failed], numbers[succeeded])
            numbers[key] = blocks.setdefault(block, len(blocks) + 2)
    return {number: block for block, number in blocks.items()}


def _call(attempt: NextAttempt) -> _Behaviour:
    for name in (attempt.robot or "", attempt.process):
        if name.strip().startswith("{"):
            raise InputError(f"a behaviour tree would take the name {name} for a blackboard entry")
    if attempt.robot is None:
        return _Behaviour("Check", values=(attempt.process,))
    context = "json:" + json.dumps(attempt.context, default=str)
    return _Behaviour("Attempt", values=(attempt.robot, attempt.process, context))


def _folded(blocks: dict[int, _TreeBlock]) -> dict[int, _TreeBlock]:
    """Fold into each block those that only it leads to, while it keeps two ways out."""
    entries = Counter(end for block in blocks.values() for end in block[1:])

    def own(number: int) -> _TreeBlock | None:
        block = blocks.get(number)
        return (
            block
            if block and entries[number] == 1 and block.behaviour.depth < _MOST_DEPTH
            else None
        )

    def fold(block: _TreeBlock) -> _TreeBlock | None:
        bad, good = own(block.failed), own(block.succeeded)
        if good and good.failed == block.failed:
            return good._replace(behaviour=_control("Sequence", block, good))
        if bad and bad.succeeded == block.succeeded:
            return bad._replace(behaviour=_control("Fallback", block, bad))
        if good and bad and good[1:] == bad[1:]:
            return good._replace(behaviour=_control("IfThenElse", block, good, bad))
        return None

    size = None
    while size != len(blocks):
        size = len(blocks)
        for number in list(blocks):
            while number in blocks and (folded := fold(blocks[number])):
                for taken in set(blocks[number][1:]) - set(folded[1:]):
                    entries.subtract(blocks.pop(taken)[1:])
                entries.subtract(blocks[number][1:])
                entries.update(folded[1:])
                blocks[number] = folded
    return blocks


def _control(kind: str, *blocks: _TreeBlock) -> _Behaviour:
    children: list[_Behaviour] = []
    for behaviour, _, _ in blocks:
        children += behaviour.children if behaviour.kind == kind != "IfThenElse" else [behaviour]
    return _Behaviour(kind, tuple(children), depth=1 + max(child.depth for child in children))


def _laid_out(blocks: dict[int, _TreeBlock]) -> Element:
    first, *others = reversed(blocks.values())
    if not others and first[1:] == (0, 1):
        return _element(first.behaviour)
    names = {number: step for step, number in enumerate([*reversed(blocks), 1], 1)} | {0: 0}
    sequence = Element("Sequence")
    SubElement(sequence, "Script", code="step := 1")
    for number, (behaviour, failed, succeeded) in reversed(blocks.items()):
        branch = SubElement(sequence, "IfThenElse", _skipIf=f"step != {names[number]}")
        branch.append(_element(behaviour))
        branch.extend([Element("Script", code=f"step = {names[n]}") for n in (succeeded, failed)])
    SubElement(sequence, "ScriptCondition", code=f"step == {names[1]}")
    return sequence


def _element(behaviour: _Behaviour) -> Element:
    kind, children, values, _ = behaviour
    if kind in _LEAVES:
        return Element("SubTree", {"ID": kind, **dict(zip(_PORTS[kind], values, strict=True))})
    element = Element(kind)
    for child, same in groupby(children):
        if (times := len(list(same))) > 1 and kind == "Fallback":
            SubElement(element, "RetryUntilSuccessful", num_attempts=str(times)).append(
                _element(child)
            )
        else:
            element.extend([_element(child) for _ in range(times)])
    return element[0] if len(element) == 1 else element


def _end(is_done: bool) -> Element:
    return Element("AlwaysSuccess" if is_done else "AlwaysFailure")
