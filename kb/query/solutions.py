"""The answers to a goal, found as they are asked for."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping

from ...errors import QueryError
from ..storage.session import Session
from ..storage.world import World
from .logic import Answer, Logic


class Solutions(Iterator[Answer]):
    """The answers to a goal, one at a time. They hold no lock, and end if the KB changes.

    An engine of SWI-Prolog's can abort the process if it moves to another thread. So a thread that
    takes over runs the goal for itself, and passes over the answers that have been given.
    """

    def __init__(
        self,
        session: Session,
        logic: Logic,
        goal: str,
        parameters: Mapping[str, object],
        seconds: float | None,
    ) -> None:
        self._session, self._logic, self._seconds = session, logic, seconds
        self._question, self._given = (goal, parameters), 0
        with session.reading() as world:
            self._streams = {threading.get_ident(): logic.stream(world, goal, parameters)}
            self._asked_of = logic.mirror(world), world.revisions.total()

    @property
    def finished(self) -> bool:
        """Whether it is already known that no answer follows."""
        return not self._streams

    def close(self) -> None:
        self._streams.clear()

    def __next__(self) -> Answer:
        if self.finished:
            raise StopIteration
        last = True
        try:
            with self._session.reading() as world:
                answer, last = self._next_answer(world)
        finally:
            if last:
                self.close()
        if answer is None:
            raise StopIteration
        return answer

    def _next_answer(self, world: World) -> tuple[Answer | None, bool]:
        if (self._logic.mirror(world), world.revisions.total()) != self._asked_of:
            raise QueryError("the KB changed while its answers were being read; ask again")
        if (stream := self._streams.get(thread := threading.get_ident())) is None:
            stream = self._streams[thread] = self._logic.stream(world, *self._question)
        self._given += 1
        while True:
            answer, last = stream.next(self._seconds)
            if stream.given == self._given:
                return answer, last
            if last:
                return None, True
