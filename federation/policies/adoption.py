"""Whether a shared policy should replace a site's own.

Teachers whom the others outvote may be careless, or may be right about their own site. Careless
ones disagree with themselves too, so their own demonstrations predict them no better.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...imitation.demonstrations import Demonstrations
from ...imitation.policy import Policy
from ...imitation.selection import LEAVES
from ...imitation.tree import TreePolicy
from ..messages import Array

_MOST_ROWS = 2000
_LEAST_LEAD = 0.05


def suits(policy: Policy, shown: Demonstrations, trust: Mapping[str, float]) -> bool:
    """False if the nearest demonstration, or a tree, plainly predicts the best teachers better.

    Each half of the rows is predicted from the other, as successive rows are nearly alike.
    """
    best = [teacher for teacher, weight in trust.items() if 2 * weight >= max(trust.values())]
    shown = shown[np.isin(shown.teachers, best)]
    early, late = shown[:: 1 + len(shown) // _MOST_ROWS].split(0.5)
    if not len(late):
        return True
    asked = Demonstrations.joined([late, early])
    for rival in (_copied, _by_tree):
        choices = np.concatenate([rival(early, late), rival(late, early)])
        leads = (choices == asked.labels).astype(int) - (asked.choices(policy) == asked.labels)
        if leads.sum() > max(_LEAST_LEAD * len(leads), np.sqrt(np.count_nonzero(leads))):
            return False
    return True


def _by_tree(known: Demonstrations, asked: Demonstrations) -> Array:
    return asked.choices(TreePolicy.grown(known, LEAVES[1]))


def _copied(known: Demonstrations, asked: Demonstrations) -> Array:
    """For each asked state, the behaviour in the nearest known one."""
    from scipy.spatial.distance import cdist

    states = np.ma.masked_invalid(known.states)
    centre, scale = states.mean(0), states.std(0)
    rows, columns = (
        ((np.ma.masked_invalid(of.states) - centre) / scale).filled(0) for of in (asked, known)
    )
    return np.asarray(known.labels[cdist(rows, columns).argmin(1)])
