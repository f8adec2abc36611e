"""A site's side of learning policies. Its demonstrations and its teachers' names stay here."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..extras import require
from ..imitation.demonstrations import CORRECTION, Demonstrations
from ..imitation.features import MEMORY, Features
from ..imitation.memory import agreement_in_play
from ..imitation.network import NetworkPolicy
from ..imitation.selection import LEAVES
from ..imitation.tree import TreePolicy
from ..spellings import name_key
from .messages import Array, Message
from .platforms import Platform
from .schemes import RATE, profile
from .settings import Settings

FEWEST_ROWS = 20
"""Behind any update or statistic that leaves. An update from a few rows gives them away."""
BATCH = 48
LOYALTY = 20.0
"""How firmly a tuned policy is held to the shared one. It fades with the square of the rows."""
TUNING_STEPS = 600
"""For a few hundred rows. More rows get up to eight times as many."""
_MOST_NEIGHBOURS = 1000
_LEAST_LEAD = 0.05
"""The share of the rows by which a rival must beat the shared policy."""


class LearnedPolicy(NamedTuple):
    """What a site gets out of one task."""

    name: str
    policy: NetworkPolicy
    personal: dict[str, NetworkPolicy]
    trust: dict[str, float]
    suits: bool
    """Whether it should replace the site's own."""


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
        asked = Settings(**request["settings"]), request["round"]
        tasks = request["tasks"].items()
        return {"updates": {key: list(self._updates(task, *asked)) for key, task in tasks}}

    def learned(self, result: Message) -> Iterator[LearnedPolicy]:
        for task in result["tasks"]:
            if name := self._own(task):
                yield _learned(name, self._shown[name], task, Settings(**result["settings"]))
            else:
                yield LearnedPolicy(task["name"], networks_of(task)[0], {}, {}, True)

    def _updates(self, task: Message, settings: Settings, number: int) -> Iterator[Message]:
        """ΔW of equation 5 for each teacher, with what else the schemes need to weigh it.

        Memory that only other sites use is missing here. Rows of a behaviour that the task lacks
        take no part, and corrections get no emphasis.
        """
        if not (name := self._own(task)):
            return
        from ..imitation.training import fisher_information

        networks, shown = networks_of(task), self._shown[name]
        shown = shown[shown.targets(task["behaviours"]) >= 0].in_columns(networks[0].encoding)
        stiffness, force = task["springs"]
        how = {"stiffness": stiffness, "force": force, "meta": "meta" in settings.schemes}
        for own in map(shown.__getitem__, _groups(shown.teachers)):
            weights, targets = np.ones(len(own)), own.targets(task["behaviours"])
            rng = _rng(targets, settings.seed, number)
            start = networks[cluster := favourite(networks, own, weights)]
            end = _descended(start, own, weights, settings.steps, task["rows"], rng, **how)
            update: Message = {"cluster": cluster, "update": end.vector - start.vector}
            if "teacher-weighting" in settings.schemes:
                update["profile"] = profile(own.choices(start), targets, len(start.behaviours))
            if "parameter-weighting" in settings.schemes:  # U of equation 10.
                drawn = rng.choice(len(own), 4 * BATCH, p=weights / len(own))
                fisher = fisher_information(end, own[drawn])
                relative = fisher / (fisher.mean() + 1e-30)
                update["sensitivity"] = _blurred(relative.clip(2**-4, 2**4))
            yield update

    def _own(self, task: Message) -> str | None:
        """The name of the site's policy for a task, if it has one."""
        key = name_key(task["name"]), Features(task["features"]).signature
        names = {(name_key(name), of.encoding.signature): name for name, of in self._shown.items()}
        return names.get(key)


def networks_of(task: Message) -> list[NetworkPolicy]:
    """A task's shared models: one, or with clustering one for each style."""
    terms = tuple(task["features"]), tuple(task["behaviours"]), task["centre"], task["scale"]
    return [NetworkPolicy(*terms, vector) for vector in task["centres"]]


def favourite(networks: list[NetworkPolicy], shown: Demonstrations, weights: Array) -> int:
    """The network that agrees with most of the rows."""
    return int(np.argmax([weights @ shown.agreement(network) for network in networks]))


def _learned(name: str, shown: Demonstrations, task: Message, settings: Settings) -> LearnedPolicy:
    """The shared model tuned to the site's teachers as far as they are trusted, and to each.

    It takes the site's own features and memory, and knows the texts and behaviours of all sites.
    """
    theirs = Features(task["features"]).without(set(MEMORY) - set(shown.encoding.names))
    shown = shown.in_columns(shown.encoding.union(theirs))
    spellings = {name_key(each): each for each in (*task["behaviours"], *shown.behaviours)}
    networks = [of.rearranged(shown.features, [*spellings.values()]) for of in networks_of(task)]
    emphasis, trust = shown.emphasis, np.ones(len(shown))
    clusters = np.full(len(shown), favourite(networks, shown, emphasis))
    for rows, weight in zip(_groups(shown.teachers), task["trust"], strict=False):
        trust[rows], clusters[rows] = weight, favourite(networks, shown[rows], emphasis[rows])
    usual = np.bincount(clusters, trust).argmax()
    teachers = {who: shown.teachers == who for who in np.unique(shown.teachers).tolist()}
    weights = {teacher: round(float(trust[rows][0]), 2) for teacher, rows in teachers.items()}
    best = shown[2 * trust.round(2) >= max(weights.values())]
    if not _suits(networks[usual], best):
        trust /= trust.max()  # The site differs from the others, and needs all of its tuning.

    personal = {
        teacher: _tuned(networks, shown[rows], emphasis[rows], settings)
        for teacher, rows in teachers.items()
        if "personal" in settings.schemes
    }
    rows = clusters == usual
    policy = _tuned(networks, shown[rows], (emphasis * trust**2)[rows], settings)
    return LearnedPolicy(name, policy, personal, weights, _suits(policy, best))


def _tuned(
    networks: list[NetworkPolicy], shown: Demonstrations, weights: Array, settings: Settings
) -> NetworkPolicy:
    """The local version of the network that suits some rows best."""
    from ..imitation.training import after_few_shots

    start, rows = networks[favourite(networks, shown, weights)], float(weights.sum())
    if "meta" in settings.schemes and len(shown) < FEWEST_ROWS:
        return after_few_shots(start, shown)
    stiffness = LOYALTY / max(rows, 5) ** 2
    steps = TUNING_STEPS * int(_blurred(rows / 200).clip(1, 8))
    rng = _rng(shown.targets(start.behaviours), settings.seed)
    spring = {"stiffness": stiffness, "force": stiffness * start.vector}
    return _descended(start, shown, weights, steps, rows, rng, **spring)


def _descended(
    start: NetworkPolicy,
    shown: Demonstrations,
    weights: Array,
    steps: int,
    rows: float,
    rng: np.random.Generator,
    **how: Any,
) -> NetworkPolicy:
    """The rate falls to zero, and the decay fades with the number of rows behind the model."""
    from ..imitation.training import Descent, descend, prior_strength

    rates = np.linspace(RATE, 0, steps, endpoint=False)
    return descend(
        start, shown, weights, Descent(rates, BATCH, 0.03, prior_strength(rows), **how), rng
    )


def _rng(targets: Array, *seeds: int) -> np.random.Generator:
    """Each teacher has batches of their own, whatever the order of the sites."""
    return np.random.default_rng([zlib.crc32(targets.tobytes()), *seeds])


def _suits(policy: NetworkPolicy, shown: Demonstrations) -> bool:
    """False if the nearest demonstration, or a tree, plainly predicts these rows better.

    Teachers whom the others outvote may be careless, or may be right about their own site. Careless
    ones disagree with themselves too, so their own demonstrations predict them no better. Each half
    of the rows is predicted from the other, as successive rows are nearly alike. A model with a
    memory is fed its own choices.
    """
    early, late = shown[shown.episodes != CORRECTION].split(0.5)
    if not len(late):
        return True
    own = np.append(agreement_in_play(policy, late), agreement_in_play(policy, early))
    for rival in (_by_nearest, _by_tree):
        leads = np.append(rival(early, late), rival(late, early)).astype(int) - own
        if leads.sum() > max(_LEAST_LEAD * len(leads), np.sqrt(np.count_nonzero(leads))):
            return False
    return True


def _by_tree(known: Demonstrations, asked: Demonstrations) -> Array:
    return agreement_in_play(TreePolicy.grown(known, LEAVES[1]), asked)


def _by_nearest(known: Demonstrations, asked: Demonstrations) -> Array:
    from scipy.spatial import KDTree

    sensed = known.encoding.without(MEMORY)
    known, asked = (
        known[:: 1 + len(known) // _MOST_NEIGHBOURS].in_columns(sensed),
        asked.in_columns(sensed),
    )
    centre, spread = known.moments()
    scale = np.where(spread > 0, spread, np.inf)
    points, queries = (np.nan_to_num((of.states - centre) / scale) for of in (known, asked))
    return np.asarray(known.labels[KDTree(points).query(queries)[1]] == asked.labels)


def _outline(shown: Demonstrations) -> Message:
    """Names, and roughly how many rows there are and where each feature lies."""
    known, (mean, spread) = (~np.isnan(shown.states)).sum(0), shown.moments()
    spread = np.where(spread > 0, spread, abs(mean) / 64)
    enough = (known >= FEWEST_ROWS) & (spread > 0)
    spread = np.sqrt(_blurred(np.where(enough, spread, 1.0) ** 2))
    teaches = len(shown) >= FEWEST_ROWS
    return {
        "features": list(shown.features),
        "behaviours": list(shown.behaviours) if teaches else [],
        "rows": int(_blurred(len(shown))) * teaches,
        "centre": enough * np.rint(2 * mean / spread) * spread / 2,
        "spread": enough * spread,
        "known": (known >= FEWEST_ROWS) * _blurred(known.clip(min=1)),
    }


def _groups(teachers: Array) -> list[Array]:
    """The rows of each teacher who has shown enough, and then those of all the others as one."""
    names, counts = np.unique(teachers, return_counts=True)
    enough = names[counts >= FEWEST_ROWS]
    groups = [*(teachers == name for name in enough), ~np.isin(teachers, enough)]
    return [rows for rows in groups if rows.sum() >= FEWEST_ROWS]


def _blurred(numbers: Any) -> Array:
    """Positive numbers, each as the nearest power of two.

    >>> _blurred([0.3, 5, 100]).tolist()
    [0.25, 4.0, 128.0]
    """
    return np.asarray(np.exp2(np.rint(np.log2(numbers))))
