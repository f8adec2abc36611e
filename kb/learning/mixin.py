"""Learning from files and tables, and the full refit that follows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, TypedDict, Unpack

from ..aliases import File, Progress
from ..journal import Journal
from ..logic.mixin import Logic

if TYPE_CHECKING:
    from ..readers.formats import Format
    from .intake import Taken
    from .receipts import Learned
    from .refit import FitSettings, Method


_READING_SHARE = 0.3


class ReadOptions(TypedDict, total=False):
    """The fields of `LogOptions`, which describes them."""

    columns: Mapping[str, str]
    leave_out: Sequence[str]
    failed_if: str | None
    success: Sequence[str]
    failure: Sequence[str]
    day_first: bool | None
    time_unit: str | None
    strict: bool
    relation: str | None


class Learning(Logic):
    def learn(
        self,
        *sources: File | BinaryIO | Iterable[Mapping[str, Any]],
        replace: bool = False,
        add: bool = False,
        current: bool = False,
        format: Format | None = None,
        method: Method | None = None,
        rank: int | None = None,
        seed: int | None = None,
        progress: Progress | None = None,
        **options: Unpack[ReadOptions],
    ) -> Learned:
        """Read reports, logs, facts, rules or maps, and refit. On any error nothing is learned.

        A source is a path, an open file, a data frame or an iterable of dicts. With no source, this
        only refits. Other content under a known log's name needs `replace` or `add`. Reports are
        history unless `current` says that they are of the mission in hand. `method`, `rank` and
        `seed` are kept for later refits; naming a method alone lets it choose its rank again.
        """
        from .intake import clash_of
        from .receipts import learned
        from .refit import FitSettings
        from .sources import take_source
        from .state import adopt_facts, drop_superseded

        clash = clash_of(replace, add)
        report = progress or (lambda _stage, _done: None)
        with self._writing() as journal:
            evidence = [part.id for part in journal.world.parts("evidence")]
            settings = FitSettings.of(journal.world).changed(method, rank, seed)
            taken: list[Taken] = []
            for done, source in enumerate(sources):
                report("reading", _READING_SHARE * done / len(sources))
                taken.append(take_source(journal, source, options, format, clash, current))
            adopt_facts(journal)
            drop_superseded(journal, journal.world.clauses.values())

            refits = (
                not sources
                or evidence != [part.id for part in journal.world.parts("evidence")]
                or settings != FitSettings.of(journal.world)
            )
            if refits:
                self._refit(
                    journal,
                    settings,
                    lambda done: report("fitting", _READING_SHARE + (1 - _READING_SHARE) * done),
                )
            notes = self._check(journal.world)
            report("saving", 1)
            return learned(journal.world, taken, refits, notes)

    def _refit(
        self,
        journal: Journal,
        settings: FitSettings | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        from .refit import FitSettings, refit

        refit(journal, settings or FitSettings.of(journal.world), progress)
        for part in list(self._fitted(journal.world)):
            journal.put(part)
