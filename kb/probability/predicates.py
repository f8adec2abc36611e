"""What `prolog/library/probability.pl` and `prolog/grounding.pl` ask of Python."""

from __future__ import annotations

from itertools import count
from typing import Any

from ...errors import QueryError
from ...prolog.terms import Term, shown
from ...records.relations import both_ways
from ...spellings import name_key
from ..dispatch.eligibility import words_in_rules
from ..estimates.guesses import likely_atoms
from ..query.predicate import Rows, predicate
from ..storage.world import World
from .grounding import Grounding
from .inference import most_probable, ranked


@predicate("_", "_", kept=False)
def answer_probabilities(world: World, program: list[Term], _ranking: object) -> Rows:
    # The position of each answer and its probability, likeliest first.
    from ...prolog.bridge import check_time

    grounding = Grounding.of(world, program, ({"position": n} for n in count(1)))
    answers = ranked(world, grounding, check_time)
    return [(program, [[answer["position"], answer["probability"]] for answer in answers])]


@predicate("_", "_", "_", kept=False)
def likeliest_world(world: World, program: list[Term], _facts: object, _chance: object) -> Rows:
    from ...prolog.bridge import check_time

    return [(program, *most_probable(world, Grounding.of(world, program), check_time))]


@predicate("_", "_", "_")
def likely_guesses(world: World, atom: Any, _guesses: object, _left_out: object) -> Rows:
    # Each guess is an atom, the other way of writing it if that stands for both, and its chance.
    if not isinstance(atom, Term) or len(world.signatures.get(atom.name, ())) != len(atom.args):
        raise QueryError(f"{shown(atom)} is not an atom of a relation, such as process(R, P)")
    name = atom.name
    atoms, left_out = likely_atoms(world, name, [a if a is None else str(a) for a in atom.args])
    guesses = []
    for args, chance in atoms:
        first = min(both_ways(name, args))
        guesses.append([Term(name, args), None if first == args else Term(name, first), chance])
    return [(atom, guesses, left_out)]


@predicate("_", "_")
def context_in_rules(world: World, context: list[Any], _spelled: object) -> Rows:
    # An attempt's context with its names as `cannot/3` spells them, since Prolog matches exactly.
    words = words_in_rules(world)

    def spelled(term: Any) -> Any:
        if isinstance(term, Term):
            return Term(term.name, tuple(map(spelled, term.args)))
        return words.get(name_key(term), term) if type(term) is str else term

    return [(context, list(map(spelled, context)))]
