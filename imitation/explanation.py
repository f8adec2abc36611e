"""What a teacher wants to know of a choice: is the policy sure, and which inputs drove it?"""

from __future__ import annotations

import numpy as np

from .policy import Floats, Policy, logits

SURE = 0.9
"""Below this chance for its first choice, a policy is unsure."""
ORDERS = 32


def effects(policy: Policy, state: Floats) -> Floats:
    """How much each feature adds to the log odds of the choice, against the typical state.

    These are Shapley values, estimated by revealing the features in several seeded orders. They
    sum to the difference between the log odds in this state and in the typical one.
    """
    inputs, chosen = policy.inputs(state), policy.probabilities(state).argmax()
    rng, total = np.random.default_rng(0), np.zeros(len(inputs))
    for _ in range(ORDERS // 2):
        forwards = rng.permutation(len(inputs))
        for turn in (forwards, len(inputs) - 1 - forwards):
            scores = logits(policy.layers, inputs * (turn < np.arange(len(inputs) + 1)[:, None]))
            rest = np.logaddexp.reduce(np.delete(scores, chosen, 1), axis=1)
            total += np.diff(scores[:, chosen] - rest)[turn]
    return total / ORDERS


class Experience:
    """The range in which each feature was shown. Beyond it a network is sure for no reason."""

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
    return np.where(experience.novel(states).any(-1), 0.0, policy.probabilities(states).max(-1))


def doubt(policy: Policy, experience: Experience, state: Floats) -> str | None:
    """Why the policy is unsure in a state, if it is."""
    for at in np.flatnonzero(experience.novel(state)):
        feature, low, high = policy.features[at], experience.low[at], experience.high[at]
        if np.isnan(state[at]):
            return f"{feature} is missing"
        return f"{feature} was only ever shown between {low:.4g} and {high:.4g}"
    (_, chance), (second, _), *_ = policy.ranked(state)
    return f"it may be {second}" if chance < SURE else None
