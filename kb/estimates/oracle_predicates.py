"""The predicates that ask the oracle, and those from which `why/2` builds its proofs."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...errors import QueryError
from ...mdrs.tensors.counts import COUNT
from ...prolog.terms import Term, shown
from ..query.predicate import Rows, predicate
from ..storage.world import World
from .fibers import own_partner, ranked_shares
from .guesses import raised_by, spelled_constants

MAX_CITATIONS = 5
"""How many reports of one atom a proof cites."""


_ATOM = "'$atom'"


@predicate(_ATOM, "_")
def count(world: World, atom: Term | None, _count: object) -> Rows:
    """How often an atom was reported."""
    for relation, pattern in _patterns(world, atom):
        structure = world.oracle[relation]
        if None not in pattern:
            yield atom, structure.count(pattern)
            continue
        tensor = structure.counts.tensor
        for row in sorted(tensor.find(pattern).tolist()):
            if reports := int(tensor.values[row, COUNT]):
                yield _atom(world, relation, tensor.indices[row].tolist()), reports


@predicate(_ATOM, "_")
def score(world: World, atom: Term | None, _score: object) -> Rows:
    """The completed tensor's entry for an atom, seen or not. Unbound arguments go best first."""
    slices = list(_patterns(world, atom))
    if len(slices) == 1 and None not in slices[0][1]:
        relation, index = slices[0]
        return [] if own_partner(relation, index) else [(atom, world.oracle[relation].score(index))]
    return heapq.merge(*(_ranked(world, *each) for each in slices), key=lambda row: -row[1])


@predicate("+_", "+_", "_")
def column_scores(world: World, relation: str, columns: list[str], _scores: object) -> Rows:
    # For best/2: the scores of many atoms, whose names are given by position, joined by bars.
    # It has no row if any atom is unusual, and then each is asked of score/2.
    sorts = world.signatures.get(relation, ())
    found = [
        list(map(world.names[sort].find, column.split("|")))
        for sort, column in zip(sorts, columns, strict=False)
    ]
    if len(sorts) != len(columns) or any(None in n or len(n) != len(found[0]) for n in found):
        return []
    indices = np.array(found).T
    if own_partner(relation, indices).any():
        return []
    return [(relation, columns, world.oracle[relation].scores(indices).tolist())]


@predicate(f"+ {_ATOM}", "['$any'-_]")
def fiber(world: World, atom: Term, _pairs: object) -> Rows:
    """Constant-Share pairs for the one unbound argument of an atom, best first."""
    slices = list(_patterns(world, atom))
    if atom.args.count(None) != 1:
        raise QueryError(f"a fiber has exactly one unbound argument, and {shown(atom)} has not")
    for relation, pattern in slices:
        shares = ranked_shares(world, relation, pattern)
        yield atom, [Term("-", pair) for pair in shares]


@predicate("_", "_")
def known_constant(world: World, constant: object, sort: object) -> Rows:
    vocabulary = [*world.names.items(), ("place", world.places)]
    wanted = [(of, names) for of, names in vocabulary if sort in (None, of)]
    if constant is None:
        return list(dict.fromkeys((name, of) for of, names in wanted for name in names))
    found = (of for of, names in wanted if isinstance(constant, str) and names.is_spelled(constant))
    return [(constant, of) for of in dict.fromkeys(found)]


@predicate("_", "_")
def atom_reports(world: World, atoms: list[Term], _steps: object) -> Rows:
    return [(atoms, reported(world, atoms))]


@predicate("_", "_", "_")
def clause_origin(world: World, clause_id: int, _file: object, _line: object) -> Rows:
    clause = world.clauses.get(clause_id)
    return [(clause_id, clause.source, clause.line)] if clause else []


def supporting_reports(world: World, guess: Term) -> list[Term]:
    """A step of a proof for each of the reported atoms that raise a guess most."""
    return reported(world, map(Term._make, raised_by(world, *guess)))


def _patterns(world: World, atom: object) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The slices that an atom stands for, by number; none if it names an unknown constant."""
    if atom is None:
        yield from ((name, (None,) * len(sorts)) for name, sorts in world.signatures.items())
        return
    if not isinstance(atom, Term) or len(world.signatures.get(atom.name, ())) != len(atom.args):
        raise QueryError(f"{shown(atom)} is not an atom of a relation, such as process(R, P)")
    pattern = []
    for sort, arg in zip(world.signatures[atom.name], atom.args, strict=True):
        number = world.names[sort].find(arg) if isinstance(arg, str) else None
        if number is None and arg is not None:
            return
        pattern.append(number)
    yield atom.name, tuple(pattern)


def _atom(world: World, relation: str, index: Sequence[int]) -> Term:
    return Term(relation, spelled_constants(world, relation, index))


def _ranked(world: World, relation: str, pattern: Sequence[int | None]) -> Iterator[Any]:
    for index, value in world.oracle[relation].ranked(pattern):
        if not own_partner(relation, index):
            yield _atom(world, relation, index), value


def reported(world: World, atoms: Iterable[Term]) -> list[Term]:
    """A step of a proof for each of the atoms that has reports."""
    steps = []
    for atom in atoms:
        for relation, index in _patterns(world, atom):
            if times := world.oracle[relation].count(index):
                cited = list(dict.fromkeys(world.ledger.citations(relation, index)))
                places = [Term(":", place) for place in cited[:MAX_CITATIONS]]
                steps.append(Term("reported", (atom, times, places)))
    return steps
