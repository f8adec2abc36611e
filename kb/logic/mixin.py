"""Asking a KB in Prolog. Prolog is started by the first goal, or the first rule to check."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from ...errors import InputError, LimitError, QueryError
from ...prolog.terms import Term, quote
from ..core import Core
from ..parts import Clause
from ..relations import RELATIONS
from ..world import World
from .predicates import PREDICATES, Predicate

if TYPE_CHECKING:
    from .mirror import Mirror
    from .proofs import Proof

DEFAULT_SECONDS = 10.0
MAX_ANSWERS = 1_000_000
MAX_NOTES = 10

Answer = dict[str, Any]


class Logic(Core):
    _predicates: ClassVar[tuple[Predicate, ...]] = PREDICATES
    """Each mixin lists the Python predicates that it adds."""
    _mirrored: Mirror | None = None

    def query(
        self,
        goal: str,
        /,
        *,
        limit: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
        **parameters: object,
    ) -> list[Answer]:
        """The answers to a Prolog goal, each as the values of its variables.

        `[{}]` is true and `[]` is false. A parameter gives the variable of its name a value, which
        is never read as Prolog. The goal is stopped after `seconds`, unless that is None.
        """
        with self._reading() as world:
            return _answers(self._mirror(world), goal, parameters, limit, seconds, trusted=False)

    def solutions(
        self, goal: str, /, *, seconds: float | None = DEFAULT_SECONDS, **parameters: object
    ) -> Solutions:
        """As `query`, but each answer is found only when it is asked for, within `seconds`."""
        with self._reading() as world:
            return Solutions(self, self._mirror(world), goal, parameters, seconds)

    def count(self, relation: str, *constants: str) -> int:
        """How often an atom was reported."""
        found = self._about("count(Atom, N)", relation, constants, holes=0)
        return int(found[0]["N"]) if found else 0

    def score(self, relation: str, *constants: str) -> float:
        """The completed tensor's entry for an atom, seen or not; 0 if a constant is unknown."""
        found = self._about("score(Atom, S)", relation, constants, holes=0)
        return float(found[0]["S"]) if found else 0.0

    def fiber(self, relation: str, *constants: str | None) -> list[tuple[str, float]]:
        """Each constant that could stand in place of the one None, with its share, best first."""
        found = self._about("fiber(Atom, Pairs)", relation, constants, holes=1)
        return list(found[0]["Pairs"]) if found else []

    def why(
        self,
        goal: str,
        /,
        *,
        limit: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
        **parameters: object,
    ) -> list[Proof]:
        """Each answer to a goal with its proof: the rules used, and where each fact is from."""
        from ...prolog.clauses import goal_text
        from .proofs import Proof, steps_of

        with self._reading() as world:
            mirror = self._mirror(world)
            mirror.question(goal, parameters, trusted=False)  # So that errors speak of the goal.
            asked = f"why(({goal_text(goal)}\n), Proof__)"
            answers = _answers(mirror, asked, parameters, limit, seconds, trusted=False)
        return [Proof(answer, steps_of(answer.pop("Proof__"))) for answer in answers]

    def suggestions(self, goal: str, /, **parameters: object) -> list[str]:
        """Notes on likely slips in a goal, such as an unknown name and the nearest known."""
        with self._reading() as world:
            mirror = self._mirror(world)
            question = mirror.question(goal, parameters, trusted=False)
            sorted_ = zip(parameters.values(), question.parameters, strict=True)
            given = [Term("name", (name, *at)) for name, at in sorted_ if isinstance(name, str)]
            return list(mirror.program.doubts([*question.mentions, *given]))

    def predicates(self) -> dict[str, str]:
        """The signature of each predicate that a goal may use beside Prolog's own, and its help."""
        with self._reading() as world:
            return self._mirror(world).program.signatures()

    def close(self) -> None:
        """Let go of the file and of Prolog's copy. Every change is in the file already."""
        with self._lock:
            self._drop_mirror()
            super().close()

    def _solve(self, world: World, goal: str, /, **parameters: object) -> list[Answer]:
        """The answers to one of crewlog's own goals. A parameter that is None is left unbound."""
        given = {name: value for name, value in parameters.items() if value is not None}
        return _answers(self._mirror(world), goal, given, None, DEFAULT_SECONDS, trusted=True)

    def _resolve(self, world: World, sort: str, name: str) -> str:
        """The KB's spelling of a name, whether evidence or a clause has it; else the name."""
        return self._mirror(world).program.speller.spelled(sort, name)

    def _check(self, world: World, clauses: Collection[Clause] | None = None) -> list[str]:
        """Refuse a world whose clauses cannot be used. Gives notes on some of them, or on all."""
        if not world.clauses and world.signatures.keys() == RELATIONS.keys():
            return []
        program = self._mirror(world).program
        noted = world.clauses.values() if clauses is None else clauses
        return program.notes(noted, MAX_NOTES)

    def _about(
        self, goal: str, relation: str, constants: tuple[str | None, ...], holes: int
    ) -> list[Answer]:
        with self._reading() as world:
            if (sorts := world.signatures.get(relation)) is None:
                raise QueryError(self._mirror(world).program.unknown(relation, len(constants)))
            if len(constants) != len(sorts) or constants.count(None) != holes:
                hole = ", with None for one of them" if holes else ""
                raise QueryError(f"{quote(relation)} takes ({', '.join(sorts)}){hole}")
            return self._solve(world, goal, Atom=Term(relation, constants))

    def _mirror(self, world: World) -> Mirror:
        mirror = self._mirrored
        if mirror and mirror.world is world and mirror.revision == world.revisions.total():
            return mirror
        from .mirror import Mirror

        try:
            if mirror and mirror.world is world:
                mirror.follow()
                return mirror
            self._drop_mirror()
            predicates = [p for cls in type(self).__mro__ for p in vars(cls).get("_predicates", ())]
            self._mirrored = Mirror(world, predicates, sandbox=self.sandbox)
        except BaseException:
            self._drop_mirror()
            raise
        return self._mirrored

    def _drop_mirror(self) -> None:
        mirror, self._mirrored = self._mirrored, None
        if mirror:
            mirror.database.close()


def _answers(
    mirror: Mirror,
    goal: str,
    parameters: Mapping[str, object],
    limit: int | None,
    seconds: float | None,
    *,
    trusted: bool,
) -> list[Answer]:
    question = mirror.question(goal, parameters, trusted)
    if limit is not None and limit < 1:
        if limit < 0:
            raise InputError("limit cannot be negative")
        return []
    answers = mirror.answers(question, parameters, int(limit or MAX_ANSWERS + 1), seconds)
    if limit is None and len(answers) > MAX_ANSWERS:
        raise LimitError(f"the goal has more than {MAX_ANSWERS:,} answers; give it a limit")
    return answers


class Solutions(Iterator[Answer]):
    """The answers to a goal, one at a time. They hold no lock, and end if the KB changes."""

    def __init__(
        self,
        kb: Logic,
        mirror: Mirror,
        goal: str,
        parameters: Mapping[str, object],
        seconds: float | None,
    ) -> None:
        question = mirror.question(goal, parameters, trusted=False)
        self._kb, self._mirror, self._revision = kb, mirror, mirror.revision
        self._seconds = seconds
        self._stream = mirror.database.open_stream(
            question.goal, mirror.inputs(question, parameters)
        )
        self._release = weakref.finalize(self, mirror.database.release, self._stream)

    @property
    def finished(self) -> bool:
        """Whether it is already known that no answer follows."""
        return not self._release.alive

    def close(self) -> None:
        self._release()

    def __next__(self) -> Answer:
        if self.finished:
            raise StopIteration
        last = True
        try:
            with self._kb._reading() as world:
                mirror = self._kb._mirror(world)
                if mirror is not self._mirror or mirror.revision != self._revision:
                    raise QueryError("the KB changed while its answers were being read; ask again")
                answer, last = mirror.next_answer(self._stream, self._seconds)
        finally:
            if last:
                self.close()
        if answer is None:
            raise StopIteration
        return answer
