"""The fits of chances and durations to a world's executions: making, storing and reading them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...chances import saving
from ...chances.chance_fit import ChanceFit, OtherSites
from ...chances.durations import DurationFit
from ...chances.groups import Floats
from ...chances.history import ExecutionLog
from ...chances.model import OutcomeModel
from ...records.executions import CASE
from ..storage.parts import Estimates, Fit, Outcomes, Part
from ..storage.world import World
from .context import (
    OUTCOME_KEYS,
    PERIODS,
    afterwards_keys,
    beforehand_keys,
    context_column,
    context_keys,
    implied_keys,
)
from .shared_tallies import positions_among, shared_tallies
from .told import RobotFacts

MAX_PAIRS = 20_000_000
"""Robots times processes."""

_CLOCK_KEYS = "release", "deadline", "due"
"""The times that go with a task. Each is passed only once, so none foretells anything."""
_FIELDS = "robot", "process", "outcome", "start", "end", "told_at", "seconds"


def shape_of(world: World) -> tuple[int, int]:
    """The robots and the processes, each with one more for those that have no record."""
    return len(world.names["robot"]) + 1, len(world.names["process"]) + 1


def history_of(world: World, newcomers: int = 0) -> ExecutionLog:
    """The world's executions, with room for some more robots that have none."""
    table = world.executions
    keys = sorted(
        set(context_keys(world)) - {CASE, *OUTCOME_KEYS, *_CLOCK_KEYS, *afterwards_keys(world)}
    )
    columns = {field: table[field] for field in _FIELDS}
    case = CASE if CASE in table.keys else None
    robots, processes = shape_of(world)
    return ExecutionLog(
        (robots + newcomers, processes),
        **columns,
        keys=keys,
        context=partial(context_column, world),
        case=case,
        implied_keys=[implied_keys(world, is_timed=False), implied_keys(world, is_timed=True)],
        periods={key: of for key, of in PERIODS.items() if key not in table.keys},
        beforehand=beforehand_keys(world),
    )


def fitted_outcomes(world: World, *, afresh: bool = True) -> Iterator[Part]:
    """The models of chances and durations to store. Unless `afresh`, those that are stored stay."""
    height, width = shape_of(world)
    if height * width > MAX_PAIRS:
        return
    chances, durations = (_fresh if afresh else stored_fits)(world, history_of(world))
    if (
        chances.rows.size
        or durations.rows.size
        or world.part(Outcomes)
        or any(p is not None for p in chances.shared)
    ):
        yield Outcomes.of(chances.types, list(world.names["process"]))
        yield Estimates(_identity(world), *saving.saved(chances, durations))


def stored_fits(world: World, history: ExecutionLog) -> tuple[ChanceFit, DurationFit]:
    """The last fit. What it does not hold is fitted when it is needed."""
    chances, durations = _fresh(world, history)
    corrected, before, _ = world.executions.since(world.executions.fitted)
    if len(corrected):  # What was still running at the fit is news.
        chances.rows = np.setdiff1d(chances.rows, corrected[np.abs(before["outcome"]) != 1])
        durations.rows = np.setdiff1d(durations.rows, corrected[np.isnan(before["seconds"])])
    types, part = world.part(Outcomes), world.part(Estimates)
    if types:
        keys = [*map(world.names["process"].key, types.processes)]
        columns = np.array([*positions_among(world, "process", keys), -1])
        chances.types = types.model.with_columns(columns)
    else:
        chances.types = OutcomeModel.blank(shape_of(world)[1])
    if part and part.fit == _identity(world):
        saving.restore(chances, durations, part.models, part.arrays)
    return chances, durations


def _identity(world: World) -> list[int]:
    """What tells the fit whose numbering a stored model has from any other."""
    fit = world.part(Fit)
    sizes = [len(fit.names.get(sort, ())) for sort in ("robot", "process")] if fit else []
    return [world.executions.fitted.rows, *sizes]


def _fresh(world: World, history: ExecutionLog) -> tuple[ChanceFit, DurationFit]:
    fitted = world.executions.fitted.rows
    shared = OtherSites(*_elsewhere(world, history))
    return ChanceFit(history, fitted, shared, world.settings.seed), DurationFit(history, fitted)


def _elsewhere(world: World, history: ExecutionLog) -> tuple[Floats, Floats] | tuple[None, None]:
    """Other sites' wins and losses: of the history's robots, and of those that only they have."""
    if (tallies := shared_tallies(world)) is None:
        return None, None
    counts, known = np.array([tallies.wins, tallies.losses]), len(world.names["robot"])
    local = np.pad(counts[:, :known], ((0, 0), (0, history.shape[0] - known), (0, 1)))
    kinds = sorted(set(RobotFacts.of(world).kinds.values()))
    for newcomer, kind in zip(range(known, history.shape[0] - 1), kinds, strict=False):
        local[:, newcomer, :-1] = tallies.of_kinds.get(kind, 0)
    return local, np.pad(counts[:, known:], ((0, 0), (0, 0), (0, 1)))
