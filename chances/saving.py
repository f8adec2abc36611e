"""The fits of chances and durations as JSON and arrays, and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..mdrs.latent_classes import JobClasses
from .chance_fit import ChanceFit, ContextModel
from .context import Feature
from .drift import Drift
from .durations import DurationFit, DurationModel
from .effects import Effects, Term

Arrays = Mapping[str, NDArray[Any]]

VERSION = 2
"""Models that were saved in another layout are fitted again."""


def saved(chances: ChanceFit, durations: DurationFit) -> tuple[dict[str, Any], Arrays]:
    """The models that are most likely to be asked for. In the JSON, each array stands by name."""
    arrays: dict[str, NDArray[Any]] = {}
    names: dict[int, str] = {}

    def name(array: NDArray[Any]) -> str:
        arrays[names.setdefault(id(array), str(len(names)))] = np.ascontiguousarray(array)
        return names[id(array)]

    def terms(effects: Effects | None) -> list[Any]:
        tables = zip(*effects, strict=True) if effects else ()
        return [[by, feature and astuple(feature), name(table)] for (by, feature), table in tables]

    def jobs(classes: JobClasses) -> list[Any]:
        return [name(classes.weights), name(classes.shifts), classes.slope]

    chances.by_keys.prepare(chances.history.implied)
    durations.by_keys.prepare(durations.history.implied)
    models = {
        "version": VERSION,
        "jobs": jobs(chances.jobs),
        "worth": name(chances.worth),
        "chance_keys": chances.by_keys.keys,
        "chances": [
            [keys, terms(model.effects), name(model.reference), model.drifts, jobs(model.jobs)]
            for keys, model in chances.by_keys.models.items()
        ],
        "duration_keys": durations.by_keys.keys,
        "durations": [
            [keys, terms(model.effects), name(model.scales), name(model.quantiles)]
            for keys, model in durations.by_keys.models.items()
        ],
    }
    return models, arrays


def restore(
    chances: ChanceFit, durations: DurationFit, models: Mapping[str, Any], arrays: Arrays
) -> None:
    """Put what `saved` gave into fits of the same executions, perhaps with more robots since."""

    def effects(terms: list[Any]) -> Effects:
        return Effects(
            [Term(by, _feature(feature)) for by, feature, _ in terms],
            [arrays[table] for *_, table in terms],
        )

    def jobs(weights: str, shifts: str, slope: float) -> JobClasses:
        return JobClasses(arrays[weights], arrays[shifts], slope)

    if models.get("version") != VERSION:
        return
    chances.jobs = jobs(*models["jobs"])
    worth = arrays[models["worth"]]
    more = np.subtract((2, *chances.history.shape), worth.shape)
    chances.worth = np.pad(worth, [(0, count) for count in more], constant_values=1)
    chances.by_keys.found, durations.by_keys.found = models["chance_keys"], models["duration_keys"]
    for keys, terms, reference, drifts, classes in models["chances"]:
        chances.by_keys.models[tuple(keys)] = ContextModel(
            effects(terms) if terms else None,
            arrays[reference],
            [Drift(*d) for d in drifts],
            jobs(*classes),
        )
    for keys, terms, scales, quantiles in models["durations"]:
        model = DurationModel(effects(terms), arrays[scales], arrays[quantiles])
        durations.by_keys.models[tuple(keys)] = model


def _feature(fields: list[Any] | None) -> Feature | None:
    if fields is None:
        return None
    key, shape, points, offset, within = fields
    return Feature(key, shape, points, offset, _feature(within))
