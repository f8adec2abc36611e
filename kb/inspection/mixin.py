"""Looking at what a KB holds, and writing it out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ...errors import InputError
from ..core import Core

if TYPE_CHECKING:
    from .overview import Overview

ExportFormat = Literal["prolog", "treebank", "csv"]


class Inspection(Core):
    def is_empty(self) -> bool:
        """Whether nothing has been learned or told."""
        with self._reading():
            return not self._open_journal().store.count()

    def info(self) -> Overview:
        """The sources, the relations with how well each is predicted, and what goes together."""
        from .overview import overview

        with self._reading() as world:
            return overview(world)

    def export(self, format: ExportFormat = "prolog") -> str:
        """The KB as text that `learn` reads back.

        `prolog` is all of its evidence, rules and state, `treebank` its statements with their
        trees, and `csv` its executions as an event log.
        """
        from .export import WRITERS

        if format not in WRITERS:
            raise InputError(f"the format is one of {', '.join(WRITERS)}, not {format}")
        with self._reading() as world:
            return "".join(WRITERS[format](world))
