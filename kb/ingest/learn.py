"""`learn`: read with no lock, add in one transaction, and then refit if enough is new."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

import numpy as np

from ...aliases import Progress
from ...errors import InputError
from ...readers.formats import Format
from ...records.evidence import EARLIEST_DATE, Outcome
from ...records.executions import times_of
from ...records.times import readable
from ..maps.blocks import idle_blocks
from ..query.logic import MAX_NOTES, Logic
from ..storage.parts import Clause, FitSettings
from ..storage.session import Session
from ..storage.world import World
from .add_reports import NameChanges
from .add_source import Clash, add_source
from .inputs import Input
from .reading import Known, Reading
from .refit import is_due, refit
from .results import Learned, LearnedSource
from .state import adopt_facts, settle_state

EXECUTIONS_SHOWN = 5
"""By a dry run, of each source."""

_READING_SHARE = 0.3


class _UndoError(Exception):
    """Ends the transaction of a dry run, so that none of it is kept."""


def learn(
    session: Session,
    logic: Logic,
    sources: Sequence[Any],
    options: Mapping[str, Any],
    *,
    kind: Format | None,
    clash: Clash,
    current: bool,
    dry_run: bool,
    settings: FitSettings,
    auto_refit: bool,
    progress: Progress | None,
) -> Learned:
    """See `KnowledgeBase.learn`."""
    report = progress or (lambda _stage, _done: None)
    with session.reading() as world:
        has_assumed_zone = world.is_empty and session.has_machine_zone
        known, is_asked = Known.of(world), not sources or settings != world.settings
    with ExitStack() as cleanup:
        inputs = [Input(each, options, kind, clash, session.path, cleanup) for each in sources]
        renamed = []
        for done, source in enumerate(inputs):
            report("reading", _READING_SHARE * done / len(sources))
            with suppress(InputError):  # An earlier source may declare what this one needs.
                same = source.read_ahead(known).lineage.same
                renamed += [source] * bool(same and same.path != source.origin.path)

        added: dict[Input, LearnedSource] = {}
        with suppress(_UndoError), session.writing() as journal:
            names = NameChanges(journal.world)
            # A rotated log goes first, which frees its old name for the file that now has it.
            for source in dict.fromkeys([*renamed, *inputs]):
                content = source.content(Known.of(journal.world))
                added[source] = add_source(journal, content, current=current)
                if dry_run:
                    added[source] = _preview(journal.world, added[source], content.read())
            adopt_facts(journal)
            settle_state(journal)
            is_asked |= names.renumber(journal)
            world = journal.world
            notes = names.notes(world) + checked(world, logic, world.clauses.values())
            if has_assumed_zone and world.executions.latest > EARLIEST_DATE:
                advice = "--timezone sets another"
                notes.append(f"the KB's time zone is this machine's, {world.zone}; {advice}")
            refits = not dry_run and (is_asked or (auto_refit and is_due(world)))
            team = len(world.names["robot"]), len(world.names["process"])
            result = Learned([added[source] for source in inputs], refits, *team, notes, dry_run)
            if dry_run:
                raise _UndoError
    inputs = renamed = []  # The fit needs the room.
    del added, known, world
    if refits:
        refit(
            session,
            settings,
            lambda done: report("fitting", _READING_SHARE + (1 - _READING_SHARE) * done),
        )
    report("saving", 1)
    return result


def _preview(world: World, result: LearnedSource, reading: Reading) -> LearnedSource:
    """What would be learned, with how the source was read, even if it is known already."""
    shown: dict[str, list[str]] = {}
    robots, processes, rows, _ = reading.reported.executions
    for row, time in zip(rows[:EXECUTIONS_SHOWN], times_of(rows), strict=False):
        outcome = Outcome(row["outcome"]).name.lower()
        facts = [robots[row["robot"]], processes[row["process"]], outcome]
        if not np.isnan(time):
            facts.append(f"at {readable(time, world.zone)}")
        if not np.isnan(row["seconds"]):
            facts.append(f"for {row['seconds']:g} s")
        shown.setdefault(f"line {row['line']}", []).append(", ".join(facts))
    return result._replace(
        skipped=list(reading.skipped),
        notes=result.notes or list(reading.notes),
        read_as={**reading.account, **{line: "; ".join(facts) for line, facts in shown.items()}},
    )


def checked(world: World, logic: Logic, clauses: Collection[Clause]) -> list[str]:
    """Refuse clauses that cannot be used, and give notes on those that look like slips."""
    return [*logic.check(world, clauses), *islice(idle_blocks(world, clauses), MAX_NOTES)]
