"""A world as Prolog sees it, kept in step with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...errors import InputError
from ...prolog.bridge import PrologError
from ...prolog.database import Answer, Asked, Database, Goal, Grounded, Stream, share
from ...prolog.terms import term_text
from ...records.relations import RELATIONS
from ..storage.parts import Clauses, Map, StoredPolicy
from ..storage.world import World
from .notes import CORE_STATE
from .predicate import Predicate
from .program import NeedsTies, Program, Ties
from .server import WorldServer, facts_text
from .spelling import prolog_sorts

_KEPT_GOALS = 1_000


class PreparedGoal(NamedTuple):
    """A goal that is ready to run."""

    goal: Goal
    view: Mirror | None = None
    """The mirror to run it in, if that is not the one that was asked."""


class Mirror:
    """The Prolog module that holds one world's facts and rules, and runs goals against them.

    A goal can give a sort to an argument of the user's own facts, as a rule does. In the rare case
    that this changes how they are spelled, it runs in a view: a second mirror with those `ties`.

    Discard a mirror if `follow` raises, since it may then hold half of a change.
    """

    def __init__(
        self,
        world: World,
        predicates: Sequence[Predicate],
        *,
        sandbox: bool,
        ties: Ties | None = None,
    ) -> None:
        self.world = world
        self._predicates, self._sandbox = predicates, sandbox
        self._relations = len(world.signatures)
        self._questions: dict[tuple[object, ...], PreparedGoal] = {}
        self._views: dict[Ties, Mirror] = {}
        self._revisions = world.revisions.copy()
        self.revision = world.revisions.total()
        for name, arity in CORE_STATE:
            if len(world.signatures.get(name, ())) == arity:
                raise InputError(f"{name}/{arity} is built in; give the relation another name")
        functions = tuple((predicate.signature, predicate.help) for predicate in predicates)
        built_in = share(tuple(RELATIONS.items()), functions)
        try:
            self.database = Database(prolog_sorts(world), sandbox=sandbox)
        except PrologError as error:
            raise InputError(str(error)) from None
        self.program = Program(world, self.database, built_in, ties, sandbox=sandbox)
        self._server = WorldServer(world, predicates, self.program)
        self.program.load(self._server)

    def close(self) -> None:
        self._close_views()
        self.database.close()

    def can_follow(self) -> bool:
        """False if a relation was declared, or a loaded atom has lost or regained its reports."""
        world = self.world
        return len(world.signatures) == self._relations and all(
            world.retracted(relation) == was for relation, was in self._server.retracted.items()
        )

    def follow(self) -> None:
        """Take in what has changed in the world."""
        world, names = self.world, self.program.speller.revision
        changed, self._revisions = world.revisions - self._revisions, world.revisions.copy()
        self.revision = world.revisions.total()
        for relation, loaded in self._server.loaded.items():
            if loaded < (size := len(world.oracle[relation].counts.tensor)):
                self.database.add_evidence(facts_text(world, relation, loaded, size))
                self._server.loaded[relation] = size
                self._server.groundings.clear()
        if changed[Clauses]:
            self._server.groundings.clear()
        self._server.kept_rows = 0
        if changed[Map] or changed[StoredPolicy] or not self.program.follow(Clauses in changed):
            self._questions.clear()
            self._server.groundings.clear()
            self.program.load(self._server)
        elif self._views or self.program.speller.revision != names:
            self._forget_questions()
        else:
            self.database.forget_rows()
        self._close_views()

    def knows(self, text: str, parameters: Mapping[str, object]) -> bool:
        """Whether a user's goal has been read already."""
        return (text, False, *parameters) in self._questions

    def question(self, text: str, parameters: Mapping[str, object], trusted: bool) -> PreparedGoal:
        key = (text, trusted, *parameters)
        if (question := self._questions.get(key)) is None:
            self._make_room()
            try:
                goal = self.database.prepare(text, parameters, self._server, trusted=trusted)
                question = PreparedGoal(goal)
            except NeedsTies as needed:
                view = self._view(needed.ties)
                question = PreparedGoal(view.database.prepare(text, parameters, view._server), view)
            self._questions[key] = question
        return question

    def answers(
        self,
        text: str,
        parameters: Mapping[str, object],
        limit: int,
        seconds: float | None,
        trusted: bool,
    ) -> list[Answer]:
        """The first answers to a goal."""
        goal, view = self.question(text, parameters, trusted)
        mirror = view or self
        inputs = mirror._inputs(goal, parameters) if parameters else ""
        return mirror.database.answers(goal, inputs, limit, mirror._server, seconds)

    def grounded(
        self, text: str, parameters: Mapping[str, object], asked: Asked, seconds: float | None
    ) -> Grounded:
        """See `Database.grounded`."""
        goal, view = self.question(text, parameters, trusted=False)
        mirror = view or self
        inputs = mirror._inputs(goal, parameters)
        ground = partial(mirror.database.grounded, goal, inputs, asked, mirror._server, seconds)
        if not mirror.program.repeats(text):
            return ground()
        return mirror._server.grounded((text, inputs, asked, *parameters), ground)

    def streams(
        self, text: str, parameters: Mapping[str, object]
    ) -> tuple[Mirror, Callable[[], Stream]]:
        """The mirror from which to take each `next_answer` to a goal, and what starts the goal."""
        goal, view = self.question(text, parameters, trusted=False)
        mirror = view or self
        inputs = mirror._inputs(goal, parameters)

        def start() -> Stream:  # The goal is looked up again, since it may have been dropped.
            return mirror.database.open_stream(self.question(text, parameters, False).goal, inputs)

        return mirror, start

    def next_answer(self, stream: Stream, seconds: float | None) -> tuple[Answer | None, bool]:
        return self.database.next_answer(stream, self._server, seconds)

    def _inputs(self, goal: Goal, parameters: Mapping[str, object]) -> str:
        if any(given is None for given in parameters.values()):
            raise InputError(
                "a parameter is None, which would match anything; leave it out instead"
            )
        value = self.program.speller.value
        sorted_ = zip(parameters.values(), goal.parameters, strict=True)
        return ",".join([term_text(value(given, sort, place)) for given, (sort, place) in sorted_])

    def _make_room(self) -> None:
        if len(self._questions) >= _KEPT_GOALS:
            self._forget_questions()

    def _forget_questions(self) -> None:
        self._questions.clear()
        self._server.groundings.clear()
        self._server.kept_rows = 0
        for mirror in (self, *self._views.values()):
            mirror.database.forget_goals()

    def _view(self, ties: Ties) -> Mirror:
        if ties not in self._views:
            view = Mirror(self.world, self._predicates, sandbox=self._sandbox, ties=ties)
            self._views[ties] = view
        return self._views[ties]

    def _close_views(self) -> None:
        while self._views:
            self._views.popitem()[1].close()
