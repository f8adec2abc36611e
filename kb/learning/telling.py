"""Adding and removing one thing at a time, while a mission runs."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..aliases import File
from .mixin import Learning

if TYPE_CHECKING:
    from .receipts import Forgotten, Told


class Telling(Learning):
    def tell(self, text: str) -> Told:
        """Add one statement, or Prolog facts and rules. The next question sees it, with no refit.

        It is on the disk when this returns.
        """
        from ..readers.formats import read_told
        from .receipts import Told
        from .state import adopt_facts
        from .told import add_told

        with self._writing() as journal:
            reading = read_told(journal.world, text)
            relations = len(journal.world.signatures)
            facts, clauses = add_told(journal, reading)
            if reading.kind != "rules":
                return Told(facts, [])
            if len(journal.world.signatures) > relations and adopt_facts(journal):
                self._refit(journal)
                clauses = list(journal.world.clauses.values())
            return Told(facts, self._check(journal.world, clauses))

    def forget(self, what: File) -> Forgotten:
        """Remove all that came from a file, every report of a fact, a rule, or told state.

        A statement removes its latest report, and `"told"` all that was ever told. Removing
        evidence refits the oracle.
        """
        from .forgetting import forget
        from .receipts import Forgotten

        with self._writing() as journal:
            before = journal.world
            what, count = forget(journal, os.fspath(what))
            refits = journal.world is not before
            if refits:
                self._refit(journal)
            return Forgotten(what, count, refits)
