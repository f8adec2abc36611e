"""A site's sensors, robot types and tasks (equations 1 to 4), and the models that match them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..grammar.words import process_key
from ..imitation.features import Features
from ..kb.sharing import Holdings
from ..records.names import Key
from ..spellings import name_key

_LAYERS: dict[str, Key] = {"sensor": name_key, "robot": name_key, "task": process_key}


class Platform(NamedTuple):
    """Each layer as keys of names. A layer that is not `declared` rules nothing out."""

    sensors: list[str]
    robots: list[str]
    tasks: list[str]
    declared: list[str]

    @classmethod
    def of(cls, holdings: Holdings) -> Platform:
        """From facts such as `platform(task, sorting)`. Only the robot types are ever inferred."""
        told: dict[str, set[str]] = {layer: set() for layer in _LAYERS}
        for clause in holdings.platform:
            layer, name = map(str, clause.args)
            if layer not in _LAYERS:
                cause = f"a platform declares a sensor, robot or task, not {layer}"
                raise InputError(cause, clause.source, clause.line)
            told[layer].add(_LAYERS[layer](name))
        types = {name_key(re.sub(r"[\d_ -]+$", "", robot)) for robot in holdings.robots} - {""}
        sensors, robots, tasks = (sorted(told[layer]) for layer in _LAYERS)
        return cls(sensors, robots or sorted(types), tasks, sorted(filter(told.get, told)))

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
