"""What a teacher wants to know of a choice: is the policy sure, and which inputs drove it?"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from .features import MEMORY, Floats, Value, is_missing
from .policy import Policy

SURE = 0.9
"""Below this chance for its first choice, a policy is unsure."""
ORDERS = 32


def effects(policy: Policy, state: Floats) -> Floats:
    """How much each feature adds to the log odds of the choice, against a state with none.

    These are Shapley values, estimated by revealing the features in several seeded orders. They
    sum to the difference between the log odds in this state and with all of them missing.
    """
    groups, chosen = policy.encoding.positions.values(), policy.log_chances(state).argmax()
    owners = np.zeros(len(state), np.intp)
    for feature, positions in enumerate(groups):
        owners[positions] = feature
    rng, total = np.random.default_rng(0), np.zeros(len(groups))
    turns = [rng.permutation(len(groups)) for _ in range(ORDERS // 2)]
    for turn in (*turns, *(len(groups) - 1 - forwards for forwards in turns)):
        is_revealed = turn[owners] < np.arange(len(groups) + 1)[:, None]
        scores = policy.log_chances(np.where(is_revealed, state, np.nan))
        rest = np.logaddexp.reduce(np.delete(scores, chosen, 1), axis=1)
        total += np.diff(scores[:, chosen] - rest)[turn]
    return total / ORDERS


class Experience:
    """The range in which each feature was shown. Beyond it a policy is sure for no reason."""

    def __init__(self, states: Floats) -> None:
        self.low = np.fmin.reduce(states, initial=np.nan)
        self.high = np.fmax.reduce(states, initial=np.nan)
        self._always_known = ~np.isnan(states).any(0) & bool(len(states))

    def novel(self, states: Floats) -> np.ndarray:
        """Which values are well out of range, or missing though they never were."""
        margin = (self.high - self.low) / 10
        beyond = (states < self.low - margin) | (states > self.high + margin)
        return np.where(np.isnan(states), self._always_known, beyond)


def sureness(policy: Policy, experience: Experience, states: Floats) -> Floats:
    """The chance of the first choice in each state, or zero if the state is novel."""
    return np.where(
        experience.novel(states).any(-1), 0.0, np.exp(policy.log_chances(states).max(-1))
    )


def doubt(policy: Policy, experience: Experience, state: Mapping[str, Value]) -> str | None:
    """Why the policy is unsure in a state, if it is."""
    features, values = policy.encoding, list(state.values())
    encoded = features.encode(values)
    is_novel = experience.novel(encoded)
    for name, positions in features.positions.items():
        at = positions[0]
        if is_missing(state[name]):
            if is_novel[at] or name in MEMORY:
                return f"{name} is missing"
        elif name in features.texts:
            if np.isnan(encoded[at]) or is_novel[positions].any():
                return f"{name} was never shown as {state[name]}"
        elif is_novel[at]:
            low, high = experience.low[at], experience.high[at]
            return f"{name} was only ever shown between {low:.4g} and {high:.4g}"
    (_, chance), (second, _), *_ = policy.ranked(values)
    return f"it may be {second}" if chance < SURE else None
