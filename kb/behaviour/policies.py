"""How a policy and its demonstrations are kept in a KB, and how they are asked.

Each policy is a source of its own, so it is listed and forgotten by its name.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import InputError, QueryError
from ...imitation.demonstrations import CORRECTION, Demonstrations
from ...imitation.explanation import SURE, Experience, doubt, effects, sureness
from ...imitation.features import Floats, Value, is_missing
from ...imitation.network import NetworkPolicy
from ...imitation.policy import Policy
from ...imitation.tree import TreePolicy
from ...records.names import Names
from ...spellings import name_key
from ..query.predicate import predicate
from ..storage.journal import Journal
from ..storage.parts import Source, StoredPolicy
from ..storage.world import World
from .results import Decision, Driver, HeldOut, PolicySummary
from .rules import as_prolog

State = Sequence[Value] | Mapping[str, Value]
"""Feature values in order or by name. None and NaN are missing values."""

POLICY = "policy"
_WORDS = ("labels", "teachers", "episodes", "sources")


class Stored:
    """A policy, what it was shown and, if it is shared, the policy that came from other sites."""

    def __init__(self, part: StoredPolicy) -> None:
        self.name, self._part = part.name, part
        self.policy = self._policy("current", part.current)
        self.shared = self._policy("shared", part.shared) if part.shared else None

    def _policy(self, role: str, behaviours: Sequence[str]) -> Policy:
        named = ((name.partition("/"), array) for name, array in self._part.arrays.items())
        arrays = {name: array for (owner, _, name), array in named if owner == role}
        kind = NetworkPolicy if "centre" in arrays else TreePolicy
        features = self._part.features[: len(arrays["centre"]) if "centre" in arrays else None]
        return kind.from_arrays(features, behaviours, arrays)

    @cached_property
    def shown(self) -> Demonstrations:
        part, arrays = self._part, self._part.arrays
        words = {of: np.array(getattr(part, of), str)[arrays[of]] for of in _WORDS}
        lines = arrays["lines"]
        return Demonstrations.of(self.policy.features, arrays["states"], **words, lines=lines)

    @cached_property
    def experience(self) -> Experience:
        return Experience(self._part.arrays["states"])

    @property
    def summary(self) -> PolicySummary:
        corrections = int((self.shown.episodes == CORRECTION).sum())
        return PolicySummary(
            self.name,
            self.policy.encoding.names,
            list(self.policy.behaviours),
            list(self._part.teachers),
            len(self.shown) - corrections,
            corrections,
            self.shared is not None,
            HeldOut(*self._part.held_out) if self._part.held_out else None,
            str(self.policy),
            as_prolog(self.name, self.policy) if isinstance(self.policy, TreePolicy) else None,
        )

    def values(self, state: State) -> dict[str, Value]:
        """A user's state by feature. The policy's memory is missing if it is left out."""
        features = self.policy.encoding
        if isinstance(state, Mapping):
            loose = {name_key(name): value for name, value in state.items()}
            known = set(map(name_key, features.names))
            faults = [f"it has no {name}" for name in state if name_key(name) not in known]
            faults += [f"{n} is not given" for n in features.sensed if name_key(n) not in loose]
            if len(state) > len(features.names) or faults:
                takes = f"{self.name} takes the features {', '.join(features.names)}"
                raise InputError("; ".join([takes, *faults[:3]]))
            state = [state.get(name, loose.get(name_key(name))) for name in features.names]
        values = features.decode(features.encode([state])[0])
        for name, given in zip(features.names, state, strict=False):
            if values[name] is None and not is_missing(given) and given != "nan":
                values[name] = str(given)  # A text that was never shown.
        return values

    def behaviour(self, name: str) -> str:
        """The policy's spelling of one of its behaviours."""
        known = self.policy.behaviours
        if (spelling := Names(name_key, known).spelling(name)) is None:
            raise InputError(f"{self.name} chooses among {', '.join(known)}, not {name!r}")
        return spelling

    def decision(self, state: State, where: str = "") -> Decision:
        policy, features = self.policy, self.policy.encoding
        named = self.values(state)
        values = list(named.values())
        drivers = map(Driver, named, values, effects(policy, features.encode(values)).tolist())
        ranked = policy.ranked(values)
        return Decision(
            ranked[0][0],
            named,
            ranked,
            doubt(policy, self.experience, named),
            sorted(drivers, key=lambda driver: -abs(driver.effect)),
            where,
        )

    def shown_decision(self, row: int) -> Decision:
        """The choice in the state of a demonstration."""
        state = self.policy.encoding.decode(self.shown.states[row])
        return self.decision(state, self.shown.origin(row))

    def unsure_rows(self, states: Floats) -> list[int]:
        """From each run of rows on which the policy is unsure, the row to ask a teacher about.

        The least sure come first, and states that were already corrected are left out.
        """
        sure = sureness(self.policy, self.experience, states)
        for corrected in self.shown.states[self.shown.episodes == CORRECTION]:
            sure[same_states(states, corrected)] = 1
        rows = np.flatnonzero(sure < SURE)
        choices = self.policy.log_chances(states[rows]).argsort(1)[:, -2:].sum(1)
        breaks = np.flatnonzero((np.diff(rows) > 1) | (np.diff(choices) != 0)) + 1
        worst = [int(run[sure[run].argmin()]) for run in np.split(rows, breaks) if len(run)]
        return sorted(worst, key=sure.__getitem__)


def same_states(states: Floats, state: Floats) -> np.ndarray:
    """Which rows equal a state exactly. Two missing values are equal."""
    return np.asarray(np.isclose(states, state, rtol=0, atol=0, equal_nan=True).all(1))


def all_stored(world: World) -> dict[str, Stored]:
    """By the key of each name."""
    return world.derived(_read, StoredPolicy)


def _read(world: World) -> dict[str, Stored]:
    return {name_key(part.name): Stored(part) for part in world.parts(StoredPolicy)}


def stored(world: World, name: str) -> Stored:
    """The policy of that name, or an InputError that lists those that the KB has."""
    policies = all_stored(world)
    if name_key(name) not in policies:
        known = ", ".join(policy.name for policy in policies.values())
        hint = f"it has {known}" if known else "`crewlog imitate` trains one"
        raise InputError(f"the KB has no policy {name!r}; {hint}")
    return policies[name_key(name)]


def store(
    journal: Journal,
    name: str,
    policy: Policy,
    shown: Demonstrations,
    shared: Policy | None,
    held_out: HeldOut | None = None,
) -> Stored:
    """Keep a policy in place of any by that name."""
    shown = shown.in_columns(policy.encoding)
    header: dict[str, Any] = {"features": policy.features, "held_out": held_out}
    arrays: dict[str, Any] = {"states": shown.states, "lines": shown.lines.astype(np.int32)}
    for role, network in {"current": policy, "shared": shared}.items():
        if network:
            header[role] = network.behaviours
            arrays |= {f"{role}/{key}": array for key, array in network.arrays().items()}
    for column in _WORDS:
        words, rows = np.unique(getattr(shown, column), return_inverse=True)
        header[column], arrays[column] = words.tolist(), rows.astype(np.int32)
    for source in journal.world.sources:
        if source.kind == POLICY and name_key(source.name) == name_key(name):
            journal.remove_source(source)
            name = source.name
    part = StoredPolicy(**header, arrays=arrays, name=name)
    journal.add_source(Source(POLICY, records=len(shown), name=name), [part])
    return stored(journal.world, name)


def adopt(journal: Journal, name: str, policy: Policy) -> PolicySummary:
    """Store a policy that was learned elsewhere, keeping any demonstrations by its name."""
    old = all_stored(journal.world).get(name_key(name))
    shown = old.shown if old else Demonstrations.of(policy.features, [], [])
    if not len(shown) and shown.encoding.sensed == policy.encoding.sensed:
        shown = shown.in_columns(policy.encoding)  # The others may have changed its memory.
    if shown.encoding.names != policy.encoding.names or set(shown.features) - set(policy.features):
        raise InputError(f"{name} takes the features {', '.join(shown.encoding.names)}")
    if not all(np.isfinite(array).all() for array in policy.arrays().values()):
        raise InputError("a policy's parameters must be finite")
    start = policy if isinstance(policy, NetworkPolicy) else None
    return store(journal, name, policy, shown, start).summary


@predicate("+_", "+_", "process", "_")
def policy(
    world: World, name: Any, features: Any, _behaviour: Any, _chance: Any
) -> Iterator[tuple[Any, ...]]:
    """A learned policy's choices for a list of values, best first."""
    if not isinstance(features, list) or None in features:
        raise QueryError(
            "argument 2 of policy/4 must be a list of numbers and atoms, with nan for none"
        )
    kept = stored(world, str(name))
    for choice, chance in kept.policy.ranked(list(kept.values(features).values())):
        process = world.names["process"].spelling(choice) or world.behaviours.spelling(choice)
        yield name, features, process, chance
