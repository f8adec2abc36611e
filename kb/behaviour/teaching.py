"""Trains a KB's policies: what they are shown, where training starts, and how it is judged."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import CrewlogWarning, InputError, LimitError, SetupError
from ...extras import require
from ...imitation.demonstrations import CORRECTION, Demonstrations
from ...imitation.features import MEMORY, encoded
from ...imitation.memory import agreement_in_play, with_memory
from ...imitation.network import NetworkPolicy
from ...imitation.policy import Policy
from ...imitation.selection import Recipe, best_recipe
from ...records.names import Names
from ...spellings import name_key
from ..storage.parts import StoredPolicy
from ..storage.session import Session
from ..storage.world import World
from .episodes import observed_demonstrations
from .policies import State, Stored, all_stored, same_states, store, stored
from .results import Decision, HeldOut, PolicySummary
from .tables import read_demonstrations

MAX_BEHAVIOURS = 200
MAX_WIDTH, MAX_DEPTH = 1024, 8


def combined(old: Stored | None, new: Demonstrations, add: bool) -> Demonstrations:
    """New demonstrations after those that stay: all with `add`, and else the corrections."""
    if old is None:
        return new
    kept = old.shown if add else old.shown[old.shown.episodes == CORRECTION]
    if not len(kept) and not old.shared:
        return new
    if new.encoding.signature != kept.encoding.signature:
        raise InputError(
            f"{old.name} was taught with the features {', '.join(kept.encoding.sensed)}, not "
            f"{', '.join(new.encoding.sensed)}; use another name, or forget {old.name} first"
        )
    spellings = Names(name_key, old.policy.behaviours)
    labels = np.array([spellings.spelling(label) or label for label in new.labels.tolist()], str)
    new, sensed = replace(new, labels=labels), kept.encoding.union(new.encoding).without(MEMORY)
    known = set(_identities(kept.in_columns(sensed)))
    fresh = np.array([identity not in known for identity in _identities(new.in_columns(sensed))])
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


def fitted(shown: Demonstrations, shared: Policy | None, recipe: Recipe, seed: int) -> Policy:
    """A policy for these demonstrations, adapted from the shared one if there is one."""
    if not isinstance(shared, NetworkPolicy):
        return recipe.fit(shown, seed)
    require("learn")
    from ...imitation.training import adapt

    return adapt(shared, shown, seed)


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
    shown: Demonstrations, fit: Callable[[Demonstrations], Policy], share: float
) -> HeldOut | None:
    """Train without the latest demonstrations and test on them. Corrections take no part."""
    early, late = shown[shown.episodes != CORRECTION].split(share)
    if not len(late):
        return None
    labels, counts = np.unique(early.labels, return_counts=True)
    agrees = agreement_in_play(fit(early), late)
    switches = np.concatenate(
        [run[1:][late.labels[run[1:]] != late.labels[run[:-1]]] for run in late.runs()]
    )
    return HeldOut(
        "time" if late.episodes[0] in early.episodes else "episode",
        len(late),
        float(agrees.mean()),
        float(np.mean(late.labels == labels[counts.argmax()])),
        len(switches),
        float(agrees[switches].mean()) if len(switches) else None,
    )


Trained = tuple[Policy, Demonstrations, Policy | None, HeldOut | None]
"""A trained policy, what it was shown, the shared one that it started from, and how it did."""


def taught(session: Session, name: str, teach: Callable[[Stored | None], Trained]) -> Stored:
    """Train with no lock held, and store the result. Start over if the policy has changed."""

    def version(world: World) -> list[int]:
        return [p.id for p in world.parts(StoredPolicy) if name_key(p.name) == name_key(name)]

    while True:
        with session.reading() as world:
            old, seen = all_stored(world).get(name_key(name)), version(world)
        trained = teach(old)
        with session.writing() as journal:
            if version(journal.world) == seen:
                return store(journal, name, *trained)


def imitate(
    session: Session,
    table: Any,
    *,
    name: str,
    label: str | None,
    teacher: str | None,
    features: Sequence[str],
    ignore: Sequence[str],
    robot_state: bool,
    add: bool,
    held_out: float,
    hidden: Sequence[int] | None,
    seed: int,
) -> PolicySummary:
    """See `KnowledgeBase.imitate`."""
    if not name.strip() or not 0 <= held_out < 1:
        raise InputError("a policy needs a name, and a held-out share from 0 to below 1")
    if table is None and (label or teacher or features or ignore):
        raise InputError("a label, teacher or features can only be chosen in a table")
    if table is not None and robot_state:
        raise InputError("the robots' state comes from observed episodes, not from a table")
    if table is None:
        with session.reading() as world:
            shown = observed_demonstrations(world, robot_state)
    elif isinstance(table, Demonstrations):
        shown = table
    else:
        shown = read_demonstrations(table, label, teacher, features, ignore)
    if not len(shown):
        raise InputError("no row shows a known behaviour")

    def teach(old: Stored | None) -> Trained:
        rows, shared = combined(old, shown, add), old.shared if old else None
        check(rows, shared, hidden or ())
        rows = with_memory(rows)
        corrections = rows[rows.episodes == CORRECTION]
        stated = {
            name
            for name, at in rows.encoding.positions.items()
            if not np.isnan(corrections.states[:, at]).all()
        }

        def chosen(rows: Demonstrations) -> Recipe:
            recipe = Recipe() if shared else best_recipe(rows, hidden, seed)
            return recipe._replace(forgets=tuple(set(recipe.forgets) - stated))

        recipe = chosen(rows)
        try:
            if recipe.mistakes:
                require("learn")
        except SetupError as error:
            notice = f"the decision tree makes mistakes, and no network was tried: {error}"
            warnings.warn(notice, CrewlogWarning, stacklevel=5)
        test = judged(rows, lambda early: fitted(early, shared, chosen(early), seed), held_out)
        return fitted(rows, shared, recipe, seed), rows, shared, test

    return taught(session, name, teach).summary


def correct(session: Session, name: str, state: State, behaviour: str, teacher: str) -> Decision:
    """See `KnowledgeBase.correct`."""

    def teach(kept: Stored | None) -> Trained:
        with session.reading() as world:
            kept = kept or stored(world, name)  # It says which policies there are.
        given = {name: [value] for name, value in kept.values(state).items() if value is not None}
        features, values = encoded(given) if given else ((), np.zeros((1, 0)))
        new = Demonstrations.of(features, values, kept.behaviour(behaviour), teacher, CORRECTION)
        columns = kept.shown.encoding.union(new.encoding)
        old, new = kept.shown.in_columns(columns), new.in_columns(columns)
        overruled = (old.episodes == CORRECTION) & same_states(old.states, new.states[0])
        shown = Demonstrations.joined([old[~overruled], new])
        trained = fitted(shown, kept.shared, Recipe.of(kept.policy), seed=0)
        return trained, shown, kept.shared, kept.summary.held_out

    return taught(session, name, teach).decision(state)
