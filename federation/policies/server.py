"""The server's side of learning policies: it asks for updates, and puts the schemes together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np

from ...imitation.features import Features
from ...spellings import name_key
from ..messages import Array, Message, check_count, check_names, check_numbers
from ..platforms import Platform
from ..settings import Settings
from . import teachers
from .catalogue import catalogue
from .layout import NetworkLayout
from .tasks import Pull, multi_task, transfer

_WARM_UP = 2
"""Rounds with one model for all, before the teachers are told apart."""


class PolicyServer:
    def __init__(self, offers: Mapping[str, Message], settings: Settings) -> None:
        self._settings, self._offers = settings, offers
        across = {"transfer", "multi-task"} & set(settings.schemes)
        self.tasks = [task for task in catalogue(offers) if len(task.sites) > 1 or across]

        # Tasks start as parts of one network, so that their parameters can be compared.
        keyed = [_keyed(task.layout) for task in self.tasks]
        self._whole = NetworkLayout(
            tuple(sorted({name for layout in keyed for name in layout.features})),
            tuple(sorted({name for layout in keyed for name in layout.behaviours})),
        )
        self._places = [layout.places_in(self._whole) for layout in keyed]
        self._start = self._whole.random(settings.seed)
        self._features = [set(layout.features) for layout in keyed]
        self.state: Message = {
            "centres": [self._start[None, places] for places in self._places],
            "trust": [{} for _ in self.tasks],
        }

    @staticmethod
    def check_offer(offer: Message) -> None:
        for layer in Platform(**offer["platform"]):
            check_names(layer)
        for policy in offer["policies"]:
            check_names([policy["name"]])
            check_names(policy["features"])
            check_names(policy["behaviours"])
            check_count(policy["rows"], 2**40)
            if not policy["features"] or (policy["rows"] and not policy["behaviours"]):
                raise ValueError("a policy with no features or no behaviours")
            shape = (len(policy["features"]),)
            check_numbers(policy["centre"], shape, -1e100, 1e100)
            check_numbers(policy["spread"], shape, 0, 1e100)
            check_numbers(policy["known"], shape, 0, 2**40)

    def request(self, site: str, number: int) -> Message:
        tasks = {
            str(index): self._described(index) | self._pull(index, number)._asdict()
            for index in self._tasks_of(site)
        }
        return (
            {"settings": asdict(self._settings), "round": number, "tasks": tasks} if tasks else {}
        )

    def check(self, request: Message, reply: Message) -> None:
        if reply.keys() != request["tasks"].keys():
            raise ValueError("other policies than those asked for")
        furthest = 3 * teachers.RATE * self._settings.steps  # Adam's steps are hardly longer.
        for key, task in request["tasks"].items():
            (clusters, size), behaviours = task["centres"].shape, len(task["behaviours"])
            for teacher in reply[key]:
                check_count(teacher["cluster"], clusters)
                check_numbers(teacher["update"], (size,), -furthest, furthest)
                if "teacher-weighting" in self._settings.schemes:
                    check_numbers(teacher["profile"], (behaviours, behaviours), 0, 1)
                if "parameter-weighting" in self._settings.schemes:
                    check_numbers(teacher["sensitivity"], (size,), 2**-4, 2**4)

    def absorb(self, replies: Mapping[str, Message], number: int) -> None:
        for index in range(len(self.tasks)):
            heard = {site: of[str(index)] for site, of in replies.items() if of.get(str(index))}
            if heard:
                trust = self._aggregate(index, [one for of in heard.values() for one in of], number)
                ends = np.cumsum([len(of) for of in heard.values()])
                self.state["trust"][index] |= zip(heard, np.split(trust, ends[:-1]), strict=True)

    def result(self, site: str) -> Message:
        tasks = [
            self._described(index) | {"trust": self.state["trust"][index].get(site, [])}
            for index in self._tasks_of(site)
            if self.state["trust"][index]
        ]
        return {"settings": asdict(self._settings), "tasks": tasks} if tasks else {}

    def models(self) -> Iterator[tuple[str, list[str]]]:
        for task, trust in zip(self.tasks, self.state["trust"], strict=True):
            if trust:
                yield f"policy {task.name}", task.sites

    def unshared(self) -> Iterator[str]:
        """In words, each policy that a site offered and that was not learned with the others."""
        for site, offer in self._offers.items():
            tasks = {name_key(self.tasks[index].name) for index in self._tasks_of(site)}
            for policy in offer["policies"]:
                if name_key(policy["name"]) not in tasks:
                    features = ", ".join(Features(policy["features"]).names)
                    yield f"policy {policy['name']} of {site}, which takes {features:.200}"

    def _aggregate(self, index: int, heard: list[Message], number: int) -> Array:
        """Equation 8: a round's updates go into a task's models. Returns the teachers' weights."""
        schemes, centres = self._settings.schemes, self.state["centres"][index]
        updates = teachers.bounded(np.array([one["update"] for one in heard], float))
        clusters = np.array([one["cluster"] for one in heard])
        trust, sensitivity = np.ones(len(heard)), np.ones((len(heard), 1))
        if "clustering" in schemes and number >= _WARM_UP and len(centres) == 1 < len(heard):
            clusters = teachers.styles(updates, self._settings.clusters)
            centres = np.repeat(centres, clusters.max() + 1, axis=0)
        if "teacher-weighting" in schemes:
            trust = teachers.trust(np.array([one["profile"] for one in heard], float))
        if "parameter-weighting" in schemes:
            sensitivity = np.array([one["sensitivity"] for one in heard], float)
        self.state["centres"][index] = np.array(
            [
                teachers.updated(centre, updates, ((clusters == n) * trust)[:, None] * sensitivity)
                for n, centre in enumerate(centres)
            ],
            np.float32,
        )
        return trust

    def _pull(self, index: int, number: int) -> Pull:
        """What the other tasks add to this one's mean loss."""
        schemes, task, own = self._settings.schemes, self.tasks[index], self._features[index]
        models = np.full((len(self.tasks), self._whole.size), np.nan)
        for model, places, centres in zip(models, self._places, self.state["centres"], strict=True):
            model[places] = centres.mean(0) - self._start[places]
        total = np.zeros((2, self._whole.size))
        if "transfer" in schemes and number:
            richer = np.array([other.rows > task.rows for other in self.tasks])
            alike = np.array([2 * len(own & other) >= len(own) for other in self._features])
            total += transfer(models, index, richer & alike)
        family = np.array([other == own for other in self._features])
        if "multi-task" in schemes and number and family.sum() > 1:
            total += multi_task(models, index, family)
        stiffness, force = total[:, self._places[index]] / task.rows
        return Pull(stiffness, force + stiffness * self._start[self._places[index]])

    def _tasks_of(self, site: str) -> list[int]:
        return [index for index, task in enumerate(self.tasks) if site in task.sites]

    def _described(self, index: int) -> Message:
        task = self.tasks[index]
        return {
            "name": task.name,
            "features": task.layout.features,
            "behaviours": task.layout.behaviours,
            "centre": task.centre,
            "scale": task.scale,
            "rows": task.rows,
            "centres": self.state["centres"][index],
        }


def _keyed(layout: NetworkLayout) -> NetworkLayout:
    return NetworkLayout(
        tuple(map(name_key, layout.features)), tuple(map(name_key, layout.behaviours))
    )
