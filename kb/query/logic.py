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
from .spelling import NeedsTiesError, Ties

if TYPE_CHECKING:
    from ...prolog.database import Mode, PreparedGoal, Stream
    from .mirror import Mirror

DEFAULT_SECONDS = 10.0
MAX_ANSWERS = 1_000_000
MAX_NOTES = 10

Answer = dict[str, Any]
Solve = Callable[..., list[Answer]]
"""The type of `Logic.solve`."""


class Logic:
    """Runs goals in a KB's current world, through a mirror of it that is made on first use.

    A goal can give a sort to an argument of the user's own facts, as a rule does. In the rare case
    that this changes how they are spelled, it runs in another mirror, which has those `Ties`.
    """

    def __init__(self, predicates: Sequence[Predicate], *, sandbox: bool) -> None:
        self._predicates, self._sandbox = predicates, sandbox
        self._mirrors: dict[Ties | None, Mirror] = {}

    def mirror(self, world: World, ties: Ties | None = None) -> Mirror:
        """Prolog's up-to-date copy of the world."""
        mirror = self._mirrors.get(ties)
        if mirror and mirror.world is world and mirror.revision == world.revisions.total():
            return mirror
        from .mirror import Mirror

        try:
            if mirror and mirror.world is world and mirror.can_follow():
                mirror.follow()
                return mirror
            if not ties:
                self.close()
            elif mirror:
                self._mirrors.pop(ties).database.close()
            self._mirrors[ties] = Mirror(world, self._predicates, ties, sandbox=self._sandbox)
        except BaseException:
            if broken := self._mirrors.pop(ties, None):  # It may hold half of a change.
                broken.database.close()
            raise
        return self._mirrors[ties]

    def close(self) -> None:
        """Let go of Prolog's copies."""
        while self._mirrors:
            self._mirrors.popitem()[1].database.close()

    def prepared(
        self, world: World, text: str, parameters: Mapping[str, object], mode: Mode = "plain"
    ) -> tuple[Mirror, PreparedGoal, str]:
        """A goal that is ready to run, with its mirror and its inputs."""
        mirror = self.mirror(world)
        try:
            goal = mirror.goal(text, parameters, mode)
        except NeedsTiesError as needed:
            mirror = self.mirror(world, *needed.args)
            goal = mirror.goal(text, parameters, mode)
        return mirror, goal, mirror.inputs(goal, parameters) if parameters else ""

    def answers(
        self,
        world: World,
        text: str,
        parameters: Mapping[str, object],
        limit: int | None,
        seconds: float | None,
        mode: Mode = "plain",
    ) -> list[Answer]:
        """The answers to a goal. Only one that is trusted may call crewlog's inner predicates."""
        _, goal, inputs = self.prepared(world, text, parameters, mode)
        if limit is not None and limit < 1:
            if limit < 0:
                raise InputError("limit cannot be negative")
            return []
        answers = goal.answers(inputs, int(limit or MAX_ANSWERS + 1), seconds)
        if limit is None and len(answers) > MAX_ANSWERS:
            raise LimitError(f"the goal has more than {MAX_ANSWERS:,} answers; give it a limit")
        return answers

    def stream(self, world: World, text: str, parameters: Mapping[str, object]) -> Stream:
        from ...prolog.database import Stream

        return Stream(*self.prepared(world, text, parameters)[1:])

    def solve(self, world: World, goal: str, /, **parameters: object) -> list[Answer]:
        """The answers to one of crewlog's own goals. A parameter that is None is left unbound."""
        given = {name: value for name, value in parameters.items() if value is not None}
        return self.answers(world, goal, given, None, DEFAULT_SECONDS, "trusted")

    def proofs(
        self,
        world: World,
        goal: str,
        parameters: Mapping[str, object],
        limit: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
    ) -> list[Proof]:
        """Each answer to a goal, with its proof."""
        answers = self.answers(world, goal, parameters, limit, seconds, "proved")
        return [Proof(answer, steps_of(answer.pop("proof"))) for answer in answers]

    def suggestions(self, world: World, goal: str, parameters: Mapping[str, object]) -> list[str]:
        """Notes on likely slips in a goal."""
        mirror, prepared, _ = self.prepared(world, goal, parameters)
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
