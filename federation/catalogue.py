"""Which policies a federation learns, and which sites take part in each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..imitation.features import Features
from ..spellings import name_key
from .messages import Array, Message
from .platforms import Platform


class PolicyTask(NamedTuple):
    """W of the paper: one policy, for one set of sensors and one kind of robot."""

    name: str
    features: tuple[str, ...]
    behaviours: tuple[str, ...]
    centre: Array
    scale: Array
    rows: int
    """About how many demonstrations the sites have."""
    sites: list[str]


def catalogue(offers: Mapping[str, Message]) -> list[PolicyTask]:
    """Policies are one task if they have one name and sense the same, on robots that are alike."""
    platforms = {site: Platform(**offer["platform"]) for site, offer in offers.items()}
    groups: dict[tuple[object, ...], list[dict[str, Message]]] = {}
    for site, offer in offers.items():
        for policy in offer["policies"]:
            key = name_key(policy["name"]), Features(policy["features"]).signature
            found = groups.setdefault(key, [])
            alike = (g for g in found if all(platforms[site].resembles(platforms[s]) for s in g))
            if (group := next((g for g in alike if site not in g), None)) is None:
                found.append(group := {})
            group[site] = policy
    tasks = [task for _, found in sorted(groups.items()) for g in found for task in _task(g)]

    # A site that declares a task, and has no policy for it, gets the first that matches.
    for site, platform in platforms.items():
        has = {name_key(policy["name"]) for policy in offers[site]["policies"]}
        for task in tasks if "task" in platform.declared else ():
            fits = platform.does(task.name) and platform.senses(task.features)
            alike_robots = platform.resembles(platforms[task.sites[0]])
            if fits and alike_robots and name_key(task.name) not in has:
                task.sites.append(site)
                has.add(name_key(task.name))
    return tasks


def _task(policies: Mapping[str, Message]) -> Iterator[PolicyTask]:
    """The task of these sites' policies, unless none of them has been shown enough to teach.

    It has the texts that any of the sites has seen, and the memory that any of them uses.
    """
    offers = [offer for offer in policies.values() if offer["rows"]]
    if not offers:
        return
    features = reduce(
        Features.union, (Features(of["features"]) for of in (*offers, *policies.values()))
    )
    behaviours = {name_key(name): name for offer in offers[::-1] for name in offer["behaviours"]}
    names = (
        offers[0]["name"],
        features.columns,
        tuple(map(behaviours.__getitem__, sorted(behaviours))),
    )

    centres, spreads, rows = np.nan_to_num(
        [
            [features.taken_from(Features(of["features"]), of[name][None])[0] for of in offers]
            for name in ("centre", "spread", "known")
        ]
    )
    shares = rows / rows.sum(0).clip(min=1)
    centre = (shares * centres).sum(0)
    scale = np.sqrt((shares * (spreads**2 + (centres - centre) ** 2)).sum(0))
    total = sum(offer["rows"] for offer in offers)
    yield PolicyTask(*names, centre, np.where(scale > 0, scale, 1), total, [*policies])
