"""A site's side of learning policies. Its demonstrations and its teachers' names stay here."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...errors import InputError
from ...extras import require
from ...imitation.demonstrations import Demonstrations
from ...imitation.features import Features
from ...imitation.network import NetworkPolicy
from ...imitation.policy import Policy
from ...spellings import name_key
from ..messages import Array, Message, nearest_power
from ..platforms import Platform
from ..settings import Settings
from .adoption import suits
from .layout import NetworkLayout, layers_of
from .tasks import Pull
from .teachers import profile

if TYPE_CHECKING:
    from .descent import Lesson

FEWEST_ROWS = 20
"""Behind any update or statistic that leaves. An update from a few rows gives them away."""
LOYALTY = 20.0
"""How firmly a tuned policy is held to the shared one. It fades with the square of the rows."""
TUNING_STEPS = 600
"""For a few hundred rows. More rows get up to eight times as many."""


class LearnedPolicy(NamedTuple):
    """What a site gets out of one task."""

    name: str
    policy: Policy
    personal: dict[str, Policy]
    trust: dict[str, float]


class PolicySite:
    def __init__(self, demonstrations: Mapping[str, Demonstrations], platform: Platform) -> None:
        self._platform = platform
        self._shown = {
            name: shown
            for name, shown in demonstrations.items()
            if len(shown) and platform.does(name) and platform.senses(shown.features)
        }
        for name, shown in self._shown.items():
            if len(set(map(name_key, shown.features))) < len(shown.features):
                raise InputError(f"{name} has features whose names differ only in case or spacing")
        if self._shown:
            require("learn")

    def offer(self) -> Message:
        policies = [{"name": name} | _outline(shown) for name, shown in self._shown.items()]
        return {"platform": self._platform._asdict(), "policies": policies}

    def update(self, request: Message) -> Message:
        settings = Settings(**request["settings"])
        return {
            key: list(self._updates(task, settings, request["round"]))
            for key, task in request["tasks"].items()
        }

    def learned(self, result: Message) -> Iterator[LearnedPolicy]:
        for task in result.get("tasks", ()):
            yield self._learned(task, Settings(**result["settings"]))

    def _updates(self, task: Message, settings: Settings, number: int) -> Iterator[Message]:
        """ΔW for each teacher, with what else the schemes need to weigh it."""
        if not (found := self._own(task)):
            return
        from .descent import descend, sensitivity

        lesson, teachers = _lesson(found[1], task)
        pull, meta = Pull(task["stiffness"], task["force"]), "meta" in settings.schemes
        for rows in _groups(teachers):
            own = lesson.rows(rows)
            rng = _rng(own, settings.seed, number)
            cluster = own.favourite(task["centres"])
            start = task["centres"][cluster]
            end = descend(start, own, pull, settings.steps, rng, rows=task["rows"], meta=meta)
            update: Message = {"cluster": cluster, "update": end - start}
            if "teacher-weighting" in settings.schemes:
                update["profile"] = profile(own.choices(start), own.targets, own.widths[-1])
            if "parameter-weighting" in settings.schemes:
                update["sensitivity"] = sensitivity(end, own, rng)
            yield update

    def _learned(self, task: Message, settings: Settings) -> LearnedPolicy:
        """The shared model tuned to the site's teachers as far as they are trusted, and to each."""
        if not (found := self._own(task)):
            return LearnedPolicy(task["name"], _policy(None, task, task["centres"][0]), {}, {})
        name, shown = found
        lesson, teachers = _lesson(shown, task, private=True)
        centres = _widened(task, _layout(shown, task))
        trust, clusters = np.ones(len(teachers)), np.full(len(teachers), lesson.favourite(centres))
        for rows, weight in zip(_groups(teachers), task["trust"], strict=False):
            trust[rows], clusters[rows] = weight, lesson.rows(rows).favourite(centres)
        usual = np.bincount(clusters, trust).argmax()
        of_each = {teacher: teachers == teacher for teacher in np.unique(teachers).tolist()}
        weights = {teacher: round(float(trust[rows][0]), 2) for teacher, rows in of_each.items()}
        if not suits(_policy(shown, task, centres[usual]), shown, weights):
            trust /= trust.max()  # The site differs from the others, and needs all of its tuning.
        trusted = lesson._replace(weights=lesson.weights * trust**2).rows(clusters == usual)

        personal = {
            teacher: _policy(shown, task, _tuned(centres, lesson.rows(rows), settings))
            for teacher, rows in of_each.items()
            if "personal" in settings.schemes
        }
        policy = _policy(shown, task, _tuned(centres, trusted, settings))
        return LearnedPolicy(name, policy, personal, weights)

    def _own(self, task: Message) -> tuple[str, Demonstrations] | None:
        """The site's policy for a task, with a column for each text that only others have seen."""
        theirs = Features(task["features"])
        for name, shown in self._shown.items():
            columns = shown.encoding.union(theirs)
            fits = shown.encoding.signature == theirs.signature
            fits &= len(columns.columns) == len(theirs.columns)
            if fits and name_key(name) == name_key(task["name"]):
                return name, shown.in_columns(columns)
        return None


def _layout(shown: Demonstrations | None, task: Message) -> NetworkLayout:
    """The task's network in the site's spelling, with any behaviours that only it knows."""
    features = {name_key(name): name for name in (shown.features if shown else ())}
    known = *task["behaviours"], *(shown.behaviours if shown else ())
    behaviours = {name_key(behaviour): behaviour for behaviour in known}
    spelled = (features.get(name_key(feature), feature) for feature in task["features"])
    return NetworkLayout(tuple(spelled), tuple(behaviours.values()))


def _lesson(shown: Demonstrations, task: Message, private: bool = False) -> tuple[Lesson, Array]:
    """The demonstrations, and the teacher of each.

    Only what stays private heeds behaviours that the task lacks, and stresses corrections.
    """
    from .descent import Lesson

    layout = _layout(shown, task)
    if not private:
        layout = layout._replace(behaviours=layout.behaviours[: len(task["behaviours"])])
    places = {name_key(behaviour): place for place, behaviour in enumerate(layout.behaviours)}
    labels, rows = np.unique(shown.labels, return_inverse=True)
    targets = np.array([places.get(name_key(label), -1) for label in labels], np.int32)[rows]
    states = shown.states[:, list(map(shown.features.index, layout.features))]
    inputs = np.nan_to_num((states - task["centre"]) / task["scale"]).astype(np.float32)
    lesson = Lesson(
        layout.widths, inputs, targets, shown.emphasis if private else np.ones(len(shown))
    )
    return lesson.rows(targets >= 0), shown.teachers[targets >= 0]


def _policy(shown: Demonstrations | None, task: Message, vector: Array) -> Policy:
    """A model as a policy that takes the features in the site's order."""
    layout = _layout(shown, task)
    own = layout._replace(features=shown.features) if shown else layout
    order = list(map(layout.features.index, own.features))
    layers = layers_of(vector[own.places_in(layout)], own.widths)
    centre, scale = task["centre"][order], task["scale"][order]
    return NetworkPolicy(own.features, own.behaviours, centre, scale, layers)


def _outline(shown: Demonstrations) -> Message:
    """Names, and roughly how many rows there are and where each feature lies."""
    states = np.ma.masked_invalid(shown.states)
    known = states.count(0)
    mean, spread = states.mean(0).filled(0.0), states.std(0).filled(0.0)
    spread = np.where(spread > 1e-9 * abs(mean), spread, abs(mean) / 64)
    enough = (known >= FEWEST_ROWS) & (spread > 0)
    spread = np.sqrt(nearest_power(np.where(enough, spread, 1.0) ** 2))
    teaches = len(shown) >= FEWEST_ROWS
    return {
        "features": list(shown.features),
        "behaviours": list(shown.behaviours) if teaches else [],
        "rows": int(nearest_power(len(shown))) * teaches,
        "centre": enough * np.rint(2 * mean / spread) * spread / 2,
        "spread": enough * spread,
        "known": (known >= FEWEST_ROWS) * nearest_power(known.clip(min=1)),
    }


def _groups(teachers: Array) -> list[Array]:
    """The rows of each teacher who has shown enough, and then those of all the others as one."""
    names, counts = np.unique(teachers, return_counts=True)
    enough = names[counts >= FEWEST_ROWS]
    groups = [*(teachers == name for name in enough), ~np.isin(teachers, enough)]
    return [rows for rows in groups if rows.sum() >= FEWEST_ROWS]


def _widened(task: Message, layout: NetworkLayout) -> Array:
    """The task's models with zeros for the behaviours that they do not know."""
    shared = layout._replace(behaviours=layout.behaviours[: len(task["behaviours"])])
    centres = np.zeros((len(task["centres"]), layout.size), np.float32)
    centres[:, shared.places_in(layout)] = task["centres"]
    return centres


def _tuned(centres: Array, lesson: Lesson, settings: Settings) -> Array:
    """The local version of the model that suits a lesson best."""
    from .descent import adapted, descend

    start = centres[lesson.favourite(centres)]
    if "meta" in settings.schemes and len(lesson.inputs) < FEWEST_ROWS:
        return adapted(start, lesson)
    rows = float(lesson.weights.sum())
    pull = Pull.towards(start.astype(float), LOYALTY / max(rows, 5) ** 2)
    steps = TUNING_STEPS * int(nearest_power(rows / 200).clip(1, 8))
    return descend(start, lesson, pull, steps, _rng(lesson, settings.seed), rows=rows)


def _rng(lesson: Lesson, *seeds: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(lesson.targets.tobytes()), *seeds])
