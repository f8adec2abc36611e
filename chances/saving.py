"""The fits of chances and durations as JSON and arrays, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..mdrs.latent_classes import JobClasses
from .chance_fit import ChanceFit, ContextModel
from .context import CLOCKS, Encoding
from .drift import Drift, Horizon
from .durations import DurationFit, DurationModel
from .effects import Effects, EffectTerm
from .keyed_fit import KeyedFit
from .rules import Conjunction, RuleCondition
from .trees import Trees

Arrays = Mapping[str, NDArray[Any]]

VERSION = 5
"""Models that were saved in another layout are fitted again."""

_CLASSES = ContextModel, Drift, Horizon, JobClasses, DurationModel, Trees
_PARTS = Effects, EffectTerm, Encoding, Conjunction, RuleCondition
_BY_NAME = {record.__name__: record for record in (*_CLASSES, *_PARTS)}
"""The only classes that a file can name. Each is plain data."""


def saved(chances: ChanceFit, durations: DurationFit) -> tuple[dict[str, Any], Arrays]:
    """The models that are most likely to be asked for. In the JSON, each array stands by name."""
    arrays: dict[str, NDArray[Any]] = {}
    names: dict[int, str] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[names.setdefault(id(value), str(len(names)))] = np.ascontiguousarray(value)
            return {"array": names[id(value)]}
        if (name := type(value).__name__) in _BY_NAME:
            return {name: [plain(getattr(value, field)) for field in value.__match_args__]}
        if isinstance(value, list | tuple):
            return [*map(plain, value)]
        return value

    chances.prepare(chances.history.implied_keys, chances.suspects, alone=3)
    durations.prepare([(), durations.history.implied_keys[-1]])
    by_keys = [(fit.keys, fit.rules, [*fit.models.items()]) for fit in (chances, durations)]
    parts = chances.worth, chances.jobs, chances.horizon, chances.suspects, by_keys
    return {"version": VERSION, "parts": plain(parts)}, arrays


def restore(
    chances: ChanceFit, durations: DurationFit, models: Mapping[str, Any], arrays: Arrays
) -> None:
    """Put what `saved` gave into fits of the same executions, perhaps with more robots since."""
    features: dict[str, Encoding] = {}

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(built, value)]
        if not isinstance(value, dict):
            return value
        [(name, content)] = value.items()
        if name == "array":
            return arrays[content]
        record = _BY_NAME[name](*built(content))
        # Terms that share a feature must share the object, so that it is encoded only once.
        return (
            features.setdefault(repr(content), record) if isinstance(record, Encoding) else record
        )

    if models.get("version") != VERSION:
        return
    worth, chances.jobs, chances.horizon, chances.suspects, by_keys = built(models["parts"])
    more = np.subtract((2, *chances.history.shape), worth.shape)
    chances.worth = np.pad(worth, [(0, count) for count in more], constant_values=1)
    fits: list[KeyedFit[Any]] = [chances, durations]
    for fit, (keys, rules, stored) in zip(fits, by_keys, strict=True):
        fit.keys = [key for key in keys if key in (*fit.history.keys, *CLOCKS)]
        fit.rules, fit.models = rules, {tuple(given): model for given, model in stored}
