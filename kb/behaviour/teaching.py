"""Trains a KB's policies: what they are shown, where training starts, and how it is judged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...errors import InputError, LimitError
from ...grammar.words import name_key
from ...imitation.demonstrations import CORRECTION, Demonstrations
from ...imitation.policy import Policy
from ...imitation.training import adapt, train
from ..names import Names
from .policies import Stored
from .results import HeldOut

MAX_BEHAVIOURS = 200
MAX_WIDTH, MAX_DEPTH = 1024, 8


def combined(old: Stored | None, new: Demonstrations, add: bool) -> Demonstrations:
    """New demonstrations after those that stay: all with `add`, and else the corrections."""
    if old is None:
        return new
    kept = old.shown if add else old.shown[old.shown.episodes == CORRECTION]
    if not len(kept) and not old.shared:
        return new
    columns = {name_key(feature): at for at, feature in enumerate(new.features)}
    if sorted(map(name_key, new.features)) != sorted(map(name_key, kept.features)):
        raise InputError(
            f"{old.name} was taught with the features {', '.join(kept.features)}, not "
            f"{', '.join(new.features)}; use another name, or forget {old.name} first"
        )
    order = [columns[name_key(feature)] for feature in kept.features]
    spellings = Names(name_key, old.policy.behaviours)
    labels = np.array([spellings.spelling(label) or label for label in new.labels.tolist()], str)
    new = replace(new, features=kept.features, states=new.states[:, order], labels=labels)
    known = set(_identities(kept))
    fresh = np.array([identity not in known for identity in _identities(new)])
    return Demonstrations.joined([kept, new[fresh]])


def _identities(shown: Demonstrations) -> Iterator[tuple[object, ...]]:
    """What each row is, and how often it came before, so that adding a table twice adds it once."""
    before: Counter[tuple[object, ...]] = Counter()
    for state, *words in zip(
        shown.states, shown.labels, shown.teachers, shown.episodes, strict=True
    ):
        row = state.tobytes(), *words
        yield row, before[row]
        before[row] += 1


def fitted(
    shown: Demonstrations, shared: Policy | None, hidden: Sequence[int], seed: int
) -> Policy:
    return adapt(shared, shown, seed) if shared else train(shown, hidden, seed)


def check(shown: Demonstrations, shared: Policy | None, hidden: Sequence[int]) -> None:
    """Refuse what no policy can or should be fitted to."""
    behaviours = {*shown.behaviours, *(shared.behaviours if shared else ())}
    if len(behaviours) < 2:
        raise InputError(f"there is no choice to learn: every row shows {min(behaviours)}")
    if len(behaviours) > MAX_BEHAVIOURS:
        raise LimitError(
            f"the labels name {len(behaviours):,} behaviours, and a policy may have at most "
            f"{MAX_BEHAVIOURS}; is --label the right column?"
        )
    if len(hidden) > MAX_DEPTH or not all(0 < width <= MAX_WIDTH for width in hidden):
        raise LimitError(f"a network has at most {MAX_DEPTH} hidden layers of 1 to {MAX_WIDTH}")


def judged(
    shown: Demonstrations, shared: Policy | None, hidden: Sequence[int], seed: int, share: float
) -> HeldOut | None:
    """Train without the latest demonstrations and test on them. Corrections take no part."""
    early, late = shown[shown.episodes != CORRECTION].split(share)
    if not len(late):
        return None
    labels, counts = np.unique(early.labels, return_counts=True)
    return HeldOut(
        "time" if late.episodes[0] in early.episodes else "episode",
        len(late),
        late.accuracy(fitted(early, shared, hidden, seed)),
        float(np.mean(late.labels == labels[counts.argmax()])),
    )
