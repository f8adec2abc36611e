"""The class that an ontology gives a robot, which serves as its kind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ...spellings import name_key
from ..storage.parts import Clauses
from ..storage.world import World

_SAY_NOTHING = frozenset({"NamedIndividual", "Thing", "Resource"})


def classes_of(world: World) -> dict[str, str]:
    """By the key of an individual's name, the most specific class that it is said to be of.

    That is the one with the most classes above it and, of several, the first by name.
    """
    return world.derived(_Classes).current()


class _Classes:
    """Keeps the answer while the triples stay, however much other state is told."""

    def __init__(self, world: World) -> None:
        self._world, self._revision = world, -1
        self._has_triples: dict[int, bool] = {}
        self._classes: dict[str, str] = {}

    def current(self) -> dict[str, str]:
        world, before = self._world, self._has_triples
        if self._revision != world.revisions[Clauses]:
            self._revision = world.revisions[Clauses]
            self._has_triples = {
                part.id: before[part.id] if part.id in before else _has_triples(part)
                for part in world.parts(Clauses)
            }
            if any(has for _, has in before.items() ^ self._has_triples.items()):
                self._classes = _classes(world)
        return self._classes


def _has_triples(part: Clauses) -> bool:
    return any(clause.name == "triple" for clause in part.numbered())


def _classes(world: World) -> dict[str, str]:
    types: dict[str, list[str]] = defaultdict(list)
    parents: dict[str, list[str]] = defaultdict(list)
    for clause in world.clauses.values():
        if clause.name == "triple" and len(clause.args) == 3:
            subject, property_, class_ = map(str, clause.args)
            if property_ == "subClassOf":
                parents[subject].append(class_)
            elif property_ == "type" and class_ not in _SAY_NOTHING and class_[:2] != "_:":
                types[name_key(subject)].append(class_)
    return {
        individual: max(sorted(classes), key=lambda class_: _depth(class_, parents))
        if len(classes) > 1
        else classes[0]
        for individual, classes in types.items()
    }


def _depth(class_: str, parents: Mapping[str, list[str]]) -> int:
    above: set[str] = set()
    waiting = [class_]
    while waiting:
        found = set(parents.get(waiting.pop(), ())) - above
        above |= found
        waiting += found
    return len(above)
