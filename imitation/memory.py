"""What a policy may remember of its own choices, and playing a policy that does.

In training the memory holds the teacher's choices. In a test it holds the policy's own, or else
repeating the last behaviour would be right nearly every time.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .demonstrations import Demonstrations
from .features import AGE, LAST, MEMORY, Features, Floats, encoded
from .policy import Policy

_STEPS_AHEAD = 64
"""So many steps are decided at once, on the guess that the behaviour stays."""


def with_memory(shown: Demonstrations) -> Demonstrations:
    """Each row with the behaviour before it, and its age. A correction keeps what it was given."""
    last, age = np.full(len(shown), None, object), np.full(len(shown), np.nan)
    for rows in shown.runs():
        labels, steps = shown.labels[rows], np.arange(len(rows))
        began = np.maximum.accumulate(steps * np.append(True, labels[1:] != labels[:-1]))
        last[rows[1:]], age[rows[1:]] = labels[:-1].tolist(), (steps - began + 1)[:-1]
    if np.isnan(age).all():
        return shown
    columns, states = encoded({LAST: last, AGE: age})
    whole = shown.encoding.without(MEMORY).union(Features(columns)).union(shown.encoding)
    shown, remembered = shown.in_columns(whole), whole.taken_from(Features(columns), states)
    return replace(shown, states=np.where(np.isnan(remembered), shown.states, remembered))


def agreement_in_play(policy: Policy, shown: Demonstrations) -> NDArray[np.bool_]:
    """The rows in which a policy chooses as the teacher did, when it is fed its own choices."""
    shown = shown.in_columns(policy.encoding)
    states = shown.states.copy()
    for rows in shown.runs():
        states[rows] = played(policy, states[rows])
    return replace(shown, states=states).agreement(policy)


def played(policy: Policy, states: Floats) -> Floats:
    """Successive states, with the policy's own choices as its memory in all but the first."""
    features, states = policy.encoding, states.copy()
    if LAST not in features.names or not len(states):
        return states
    start, last = features.decode(states[0]), policy.log_chances(states[0]).argmax()
    done, age = 1, 1 + float(start.get(AGE) or 0) * (start[LAST] == policy.behaviours[last])
    while done < len(states):
        ahead = states[done : done + _STEPS_AHEAD]
        ahead[:, features.positions[LAST]] = np.equal(features.texts[LAST], policy.behaviours[last])
        ahead[:, features.positions.get(AGE, [])] = age + np.arange(len(ahead))[:, None]
        choices = policy.log_chances(ahead).argmax(1)
        if len(switches := np.flatnonzero(choices != last)):
            done, last, age = done + switches[0] + 1, choices[switches[0]], 1
        else:
            done, age = done + len(ahead), age + len(ahead)
    return states
