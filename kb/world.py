"""What a KB knows at one moment: its parts, folded into names, evidence, clauses and an oracle."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

from ..grammar.words import name_key
from ..mdrs.oracle import Oracle
from ..mdrs.signature import Signature
from .evidence import Evidence
from .ledger import Ledger
from .names import Names, Vocabulary, key_function
from .parts import (
    TOLD,
    Clause,
    Source,
    clauses_of,
    evidence_of,
    source_of,
    told_evidence,
    topic_of,
)
from .relations import DESCRIPTIONS, RELATIONS, Sorts
from .store import Part

T = TypeVar("T")


class World:
    """Told reports, clauses and most other parts update a world in place. A refit makes a new one.

    Within one world, the names of a sort and the atoms of a relation only grow.
    """

    def __init__(self, parts: Iterable[Part]) -> None:
        self._parts: dict[str, dict[int, Part]] = defaultdict(dict)
        self._derived: dict[Callable[[World], Any], tuple[list[int], Any]] = {}
        for part in parts:
            self._parts[part.kind][part.id] = part
        self.revisions: Counter[str] = Counter()
        """How often the parts of each kind (`told`, `clauses`, `map`, ...) have changed."""

        fit = self.part("oracle")
        self.names = Vocabulary()
        for sort, spellings in (fit.header["names"] if fit else {}).items():
            self.names[sort] = Names(key_function(sort), spellings)

        settled = [(self.source(part), evidence_of(part)) for part in self.parts("evidence")]
        told = told_evidence(self.parts("told"))
        self.signatures: dict[str, Sorts] = {**RELATIONS, **told.sorts}
        """The relations that have a tensor, built in or declared."""
        for _, evidence in settled:
            self.signatures.update(evidence.sorts)
        self.ledger = Ledger(self.signatures, self.names, settled)

        self.oracle = Oracle.load(fit.header["oracle"], fit.arrays) if fit else Oracle()
        for relation, sorts in self.signatures.items():
            self.oracle.declare(Signature(relation, sorts), relation not in DESCRIPTIONS)
        self._observe(told)

    def parts(self, kind: str) -> list[Part]:
        """The parts of one kind, oldest first."""
        return list(self._parts[kind].values())

    def part(self, kind: str, name: str = "") -> Part | None:
        """The latest part of a kind with that name."""
        return next((p for p in reversed(self._parts[kind].values()) if p.name == name), None)

    @property
    def sources(self) -> list[Source]:
        return [source_of(part) for part in self.parts("source")]

    def source(self, part: Part) -> Source:
        """Where a part came from."""
        if part.source is None:
            return Source(TOLD, TOLD)
        return source_of(self._parts["source"][part.source])

    @cached_property
    def clauses(self) -> dict[int, Clause]:
        """Rules, told state and the users' own facts, by id, in order."""
        return {clause.id: clause for p in self.parts("clauses") for clause in self._clauses_in(p)}

    def alike(self, clause: Clause) -> list[Clause]:
        """The clauses with the same topic as this one, oldest first."""
        return [self.clauses[id_] for id_ in self._topics.get(topic_of(clause), ())]

    @cached_property
    def _topics(self) -> dict[object, list[int]]:
        topics: dict[object, list[int]] = defaultdict(list)
        for clause in self.clauses.values():
            topics[topic_of(clause)].append(clause.id)
        return topics

    @property
    def places(self) -> Names:
        """The places of the map."""
        return self.derived(_places, "map")

    @property
    def behaviours(self) -> Names:
        """The processes that learned policies choose among, whether or not evidence has them."""
        return self.derived(_behaviours, "policy")

    @property
    def mission(self) -> int:
        """The number of the mission in hand."""
        part = self.part("mission")
        return int(part.header["number"]) if part else 1

    def in_hand(self) -> list[Evidence]:
        """What was reported of the mission in hand, oldest first, in its own spelling."""
        mission = self.mission
        settled = [p for p in self.parts("evidence") if p.header["mission"] == mission]
        told = [p for p in self.parts("told") if p.header["mission"] == mission]
        return [*map(_of_its_mission, settled), told_evidence(told)]

    def derived(self, build: Callable[[World], T], *kinds: str) -> T:
        """`build(world)`, kept until a part of one of these kinds changes or the KB is refitted."""
        revisions = [self.revisions[kind] for kind in kinds]
        kept = self._derived.get(build)
        if kept is None or kept[0] != revisions:
            kept = self._derived[build] = revisions, build(self)
        return cast("T", kept[1])

    def update(self, added: Sequence[Part], removed: Sequence[Part]) -> bool:
        """Take in a change. False, with nothing done, if it calls for a new world."""
        if any(part.kind in ("oracle", "evidence") for part in added):
            return False
        if any(part.kind in ("told", "evidence", "shared") for part in removed):
            return False
        told = told_evidence(part for part in added if part.kind == "told")
        if self.ledger.reinterprets(told):
            return False
        clauses, topics = self.clauses, self._topics
        for part in removed:
            del self._parts[part.kind][part.id]
            for clause in clauses_of(part, "") if part.kind == "clauses" else ():
                del clauses[clause.id]
                topics[topic_of(clause)].remove(clause.id)
        for part in added:
            self._parts[part.kind][part.id] = part
            for clause in self._clauses_in(part) if part.kind == "clauses" else ():
                clauses[clause.id] = clause
                topics[topic_of(clause)].append(clause.id)
        self.revisions.update(part.kind for part in (*added, *removed))
        self._observe(told)
        return True

    def _clauses_in(self, part: Part) -> list[Clause]:
        return clauses_of(part, self.source(part).name)

    def _observe(self, told: Evidence) -> None:
        if not told.atoms:
            return
        atoms = self.ledger.tell(told)
        for sort in told.names:
            self.oracle.grow(sort, len(self.names[sort]))
        for relation, rows in atoms.items():
            self.oracle.observe(relation, rows["args"])


def _behaviours(world: World) -> Names:
    chosen = (name for part in world.parts("policy") for name in part.header["current"])
    return Names.among(key_function("process"), chosen)


def _places(world: World) -> Names:
    named = (name for part in world.parts("map") for name in part.header["places"])
    return Names.among(name_key, named)


def _of_its_mission(part: Part) -> Evidence:
    return evidence_of(part).where(lambda _, rows: rows["line"] >= part.header["mission_line"])
