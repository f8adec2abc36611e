"""Asking a KB in Prolog. Prolog is started by the first goal, or the first rule to check."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...errors import InputError, LimitError, QueryError
from ...prolog.terms import Term, quote
from ...records.relations import RELATIONS
from ..storage.parts import Clause
from ..storage.world import World
from .notes import clause_notes, doubts
from .predicate import Predicate
from .proofs import Proof, steps_of

if TYPE_CHECKING:
    from ...prolog.database import Asked, Grounded
    from .mirror import Mirror

DEFAULT_SECONDS = 10.0
MAX_ANSWERS = 1_000_000
MAX_NOTES = 10

Answer = dict[str, Any]
Solve = Callable[..., list[Answer]]
"""The type of `Logic.solve`."""


class Logic:
    """Runs goals in a KB's current world, through a mirror of it that is made on first use."""

    def __init__(self, predicates: Sequence[Predicate], *, sandbox: bool) -> None:
        self._predicates, self._sandbox = predicates, sandbox
        self._mirror: Mirror | None = None

    def mirror(self, world: World) -> Mirror:
        """Prolog's up-to-date copy of the world."""
        mirror = self._mirror
        if mirror and mirror.world is world and mirror.revision == world.revisions.total():
            return mirror
        from .mirror import Mirror

        try:
            if mirror and mirror.world is world and mirror.can_follow():
                mirror.follow()
                return mirror
            self.close()
            self._mirror = Mirror(world, self._predicates, sandbox=self._sandbox)
        except BaseException:
            self.close()
            raise
        return self._mirror

    def close(self) -> None:
        """Let go of Prolog's copy."""
        mirror, self._mirror = self._mirror, None
        if mirror:
            mirror.close()

    def answers(
        self,
        world: World,
        goal: str,
        parameters: Mapping[str, object],
        limit: int | None,
        seconds: float | None,
        *,
        trusted: bool = False,
    ) -> list[Answer]:
        """The answers to a goal. Only one that is `trusted` may call crewlog's inner predicates."""
        mirror = self.mirror(world)
        if limit is not None and limit < 1:
            mirror.question(goal, parameters, trusted)
            if limit < 0:
                raise InputError("limit cannot be negative")
            return []
        answers = mirror.answers(goal, parameters, int(limit or MAX_ANSWERS + 1), seconds, trusted)
        if limit is None and len(answers) > MAX_ANSWERS:
            raise LimitError(f"the goal has more than {MAX_ANSWERS:,} answers; give it a limit")
        return answers

    def solve(self, world: World, goal: str, /, **parameters: object) -> list[Answer]:
        """The answers to one of crewlog's own goals. A parameter that is None is left unbound."""
        given = {name: value for name, value in parameters.items() if value is not None}
        return self.answers(world, goal, given, None, DEFAULT_SECONDS, trusted=True)

    def proofs(
        self,
        world: World,
        goal: str,
        parameters: Mapping[str, object],
        limit: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
    ) -> list[Proof]:
        """Each answer to a goal, with its proof."""
        from ...prolog.clauses import goal_text

        self.mirror(world).question(goal, parameters, trusted=False)  # Errors speak of the goal.
        asked = f"'$why'(({goal_text(goal)}\n), Proof__)"
        answers = self.answers(world, asked, parameters, limit, seconds)
        return [Proof(answer, steps_of(answer.pop("Proof__"))) for answer in answers]

    def grounded(
        self,
        world: World,
        goals: tuple[str | None, str | None],
        parameters: Mapping[str, object],
        asked: Asked,
        seconds: float | None,
    ) -> Grounded:
        """The possible answers to a goal given another, and their ground program."""
        from ...prolog.clauses import goal_text

        mirror = self.mirror(world)
        both = ",".join(f"call(({'true' if g is None else goal_text(g)}\n))" for g in goals)
        if not mirror.knows(both, parameters):
            for goal in filter(None, goals):
                mirror.question(
                    goal, {}, trusted=False
                )  # Errors speak of the goal as it was typed.
        return mirror.grounded(both, parameters, asked, seconds)

    def suggestions(self, world: World, goal: str, parameters: Mapping[str, object]) -> list[str]:
        """Notes on likely slips in a goal."""
        mirror = self.mirror(world)
        prepared = mirror.question(goal, parameters, trusted=False).goal
        sorted_ = zip(parameters.values(), prepared.parameters, strict=True)
        given = [Term("name", (name, *at)) for name, at in sorted_ if isinstance(name, str)]
        written = mirror.database.mentions(goal)
        mentions = [m for m in written if m.name != "variable" or m.args[0] not in parameters]
        return list(doubts(mirror.program.speller, [*mentions, *given]))

    def about_atom(
        self, world: World, goal: str, relation: str, constants: tuple[str | None, ...], holes: int
    ) -> list[Answer]:
        """The answers to a goal whose `Atom` has these constants, of which `holes` are None."""
        if (sorts := world.signatures.get(relation)) is None:
            raise QueryError(self.mirror(world).program.unknown(relation, len(constants)))
        if len(constants) != len(sorts) or constants.count(None) != holes:
            hole = ", with None for one of them" if holes else ""
            raise QueryError(f"{quote(relation)} takes ({', '.join(sorts)}){hole}")
        return self.solve(world, goal, Atom=Term(relation, constants))

    def spelling(self, world: World, sort: str, name: str) -> str:
        """The KB's spelling of a name, whether evidence or a clause has it; else the name."""
        return self.mirror(world).program.speller.spelled(sort, name)

    def check(self, world: World, clauses: Collection[Clause]) -> list[str]:
        """Refuse a world whose clauses cannot be used, and give notes on some of them."""
        if not world.clauses and world.signatures.keys() == RELATIONS.keys():
            return []
        return clause_notes(world, self.mirror(world).program, clauses, MAX_NOTES)
