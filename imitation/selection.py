"""Choosing a policy on its latest demonstrations: a tree or a network, and what it remembers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..extras import is_installed, require
from .demonstrations import CORRECTION, Demonstrations
from .features import AGE, LAST, MEMORY
from .memory import agreement_in_play
from .network import HIDDEN, NetworkPolicy
from .policy import Policy
from .tree import TreePolicy

LEAVES = (48, 32, 16, 8, 4)
"""The sizes of tree that are tried. A tree stops sooner if it makes no mistake."""
_VALIDATION_SHARE = 0.3
_FEWEST_SAVED = 5
"""Remembering more must save a third of the mistakes, and this many, and one row in 100."""


class Recipe(NamedTuple):
    """How a policy is made."""

    forgets: tuple[str, ...] = MEMORY
    """The features of the memory that it does without."""
    leaves: int = LEAVES[0]
    hidden: Sequence[int] | None = None
    """With these layers it is a network."""
    mistakes: int = 0
    """How many it made on the rows by which it was chosen."""

    @classmethod
    def of(cls, policy: Policy) -> Recipe:
        forgets = tuple(name for name in MEMORY if name not in policy.encoding.names)
        if isinstance(policy, TreePolicy):
            return cls(forgets, leaves=(len(policy.nodes) + 1) // 2)
        return cls(forgets, hidden=policy.hidden if isinstance(policy, NetworkPolicy) else None)

    def fit(self, shown: Demonstrations, seed: int) -> Policy:
        shown = shown.in_columns(shown.encoding.without(self.forgets))
        if self.hidden is None:
            # It takes two leaves to set a correction apart, and one to choose a behaviour at all.
            leaves = max(self.leaves, len(shown.behaviours))
            leaves += 2 * int(np.count_nonzero(shown.episodes == CORRECTION))
            return TreePolicy.grown(shown, leaves, seed)
        require("learn")
        from .training import train

        return train(shown, self.hidden, seed)


def best_recipe(shown: Demonstrations, hidden: Sequence[int] | None, seed: int) -> Recipe:
    """The simplest that does as well as any, trained on the earlier rows and played on the later.

    Args:
        shown: With their memory.
        hidden: The layers of a network, if no tree is wanted.
        seed: Of the training.
    """
    early, late = shown[shown.episodes != CORRECTION].split(_VALIDATION_SHARE)
    if not len(late):
        return Recipe(hidden=hidden)

    def tried(recipe: Recipe) -> Recipe:
        """With its mistakes and, for a tree, the size that makes fewest."""
        policy = recipe.fit(early, seed)
        sizes = {recipe.leaves: policy}
        if isinstance(policy, TreePolicy):
            sizes = {size: policy.pruned(max(size, len(policy.behaviours))) for size in LEAVES}
        mistakes = {size: int((~agreement_in_play(of, late)).sum()) for size, of in sizes.items()}
        size = min(mistakes, key=mistakes.__getitem__)
        return recipe._replace(leaves=size, mistakes=mistakes[size])

    def remembering(recipe: Recipe) -> Recipe:
        """With as much memory as plainly helps."""
        best = tried(recipe)
        for forgets in ((AGE,), ()) if LAST in shown.encoding.names else ():
            most = best.mistakes - max(best.mistakes / 3, _FEWEST_SAVED, len(late) / 100)
            if most >= 0 and (other := tried(recipe._replace(forgets=forgets))).mistakes <= most:
                best = other
        return best

    if hidden is not None:
        return remembering(Recipe(hidden=hidden))
    tree = remembering(Recipe())
    if not tree.mistakes or not is_installed("learn"):
        return tree
    network = remembering(Recipe(hidden=HIDDEN))
    # A tree does as well if it is behind by under one row in 100, and that could be chance.
    margin = min(len(late) / 100, 2 * math.sqrt(tree.mistakes + network.mistakes))
    return tree if tree.mistakes <= network.mistakes + margin else network
