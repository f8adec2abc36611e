"""A site's sensors, robot types and tasks (equations 1 to 4), and the models that match them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import InputError
from ..grammar.words import process_key
from ..imitation.features import Features
from ..kb.sharing import Holdings
from ..records.names import Key
from ..spellings import name_key

_LAYERS: dict[str, Key] = {"sensor": name_key, "robot": name_key, "task": process_key}


class Platform(NamedTuple):
    """Each layer as keys of names. A layer that was only inferred rules nothing out."""

    sensors: list[str]
    robots: list[str]
    tasks: list[str]
    declared: list[str]

    @classmethod
    def of(cls, holdings: Holdings) -> Platform:
        """From facts such as `platform(task, sorting)`, and else from what the KB holds."""
        told: dict[str, list[str]] = {}
        for clause in holdings.platform:
            layer, name = map(str, clause.args)
            if layer not in _LAYERS:
                cause = f"a platform declares a sensor, robot or task, not {layer}"
                raise InputError(cause, clause.source, clause.line)
            told.setdefault(layer, []).append(name)
        declared = cls._from(told, sorted(told))
        policies = {
            name: shown.encoding.sensed
            for name, shown in holdings.demonstrations.items()
            if declared.does(name) and declared.senses(shown.features)
        }
        inferred = {
            "sensor": [feature for features in policies.values() for feature in features],
            "robot": [re.sub(r"[\d_ -]+$", "", robot) for robot in holdings.robots],
            "task": [*policies, *holdings.processes],
        }
        return cls._from(inferred | told, sorted(told))

    @classmethod
    def _from(cls, layers: Mapping[str, list[str]], declared: list[str]) -> Platform:
        sensors, robots, tasks = (
            sorted({key(name) for name in layers.get(layer, ()) if name})
            for layer, key in _LAYERS.items()
        )
        return cls(sensors, robots, tasks, declared)

    def does(self, task: str) -> bool:
        return "task" not in self.declared or process_key(task) in self.tasks

    def senses(self, features: Sequence[str]) -> bool:
        """Whether each feature comes from a sensor, as `force_x` does from `force`."""
        return "sensor" not in self.declared or all(
            any(f"{name_key(feature)}_".startswith(f"{sensor}_") for sensor in self.sensors)
            for feature in Features(features).sensed
        )

    def resembles(self, other: Platform) -> bool:
        """Whether a policy for one's robots may serve the other's."""
        unsaid = "robot" not in self.declared + other.declared or not (self.robots and other.robots)
        return unsaid or not set(self.robots).isdisjoint(other.robots)
