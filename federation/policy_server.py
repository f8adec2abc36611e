"""The server's side of learning policies: it asks for updates, and puts the schemes together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np

from ..imitation.features import Features
from ..imitation.network import HIDDEN, NetworkPolicy, random_vector
from ..spellings import name_key
from . import schemes
from .catalogue import catalogue
from .messages import Array, Message, check_count, check_numbers
from .settings import Settings

_WARM_UP = 2
"""Rounds with one model for all, before the teachers are told apart."""


class PolicyServer:
    def __init__(self, offers: Mapping[str, Message], settings: Settings) -> None:
        self._settings, self._offers = settings, offers
        across = {"transfer", "multi-task"} & set(settings.schemes)
        self.tasks = [task for task in catalogue(offers) if len(task.sites) > 1 or across]

        # Tasks start as parts of one network, so that their parameters can be compared.
        self._features = [set(map(name_key, task.features)) for task in self.tasks]
        features = tuple(sorted(set().union(*self._features)))
        behaviours = tuple(sorted({name_key(name) for t in self.tasks for name in t.behaviours}))
        self._start = random_vector((len(features), *HIDDEN, len(behaviours)), settings.seed)
        unused, numbers = np.ones(len(features)), np.arange(len(self._start))
        whole = NetworkPolicy(features, behaviours, unused, unused, numbers)
        self._places = [whole.rearranged(t.features, t.behaviours).vector for t in self.tasks]
        self.state: Message = {
            "centres": [self._start[None, places] for places in self._places],
            "trust": [{} for _ in self.tasks],
        }

    def request(self, site: str, number: int) -> Message:
        tasks = {
            str(index): self._described(index) | {"springs": self._springs(index, number)}
            for index in self._tasks_of(site)
        }
        settings = asdict(self._settings)
        return tasks and {"step": "update", "settings": settings, "round": number, "tasks": tasks}

    def check(self, request: Message, reply: Message) -> None:
        if reply["updates"].keys() != request["tasks"].keys():
            raise ValueError("other policies than those asked for")
        furthest = 3 * schemes.RATE * self._settings.steps  # Adam's steps are hardly longer.
        for key, task in request["tasks"].items():
            (clusters, size), behaviours = task["centres"].shape, len(task["behaviours"])
            for teacher in reply["updates"][key]:
                check_count(teacher["cluster"], clusters)
                check_numbers(teacher["update"], (size,), -furthest, furthest)
                if "teacher-weighting" in self._settings.schemes:
                    check_numbers(teacher["profile"], (behaviours, behaviours), 0, 1)
                if "parameter-weighting" in self._settings.schemes:
                    check_numbers(teacher["sensitivity"], (size,), 2**-4, 2**4)

    def absorb(self, replies: Mapping[str, Message], number: int) -> None:
        for index in range(len(self.tasks)):
            given = {site: reply["updates"].get(str(index)) for site, reply in replies.items()}
            if heard := {site: updates for site, updates in given.items() if updates}:
                trust = self._aggregate(index, [one for of in heard.values() for one in of], number)
                ends = np.cumsum([len(of) for of in heard.values()])
                self.state["trust"][index] |= zip(heard, np.split(trust, ends[:-1]), strict=True)

    def result(self, site: str) -> Message:
        tasks = [
            self._described(index) | {"trust": self.state["trust"][index].get(site, [])}
            for index in self._tasks_of(site)
            if self.state["trust"][index]
        ]
        return {"settings": asdict(self._settings), "tasks": tasks}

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
        chosen, centres = self._settings.schemes, self.state["centres"][index]
        updates = schemes.bounded(np.array([one["update"] for one in heard], float))
        clusters = np.array([one["cluster"] for one in heard])
        trust, sensitivity = np.ones(len(heard)), np.ones((len(heard), 1))
        if "clustering" in chosen and number >= _WARM_UP and len(centres) == 1 < len(heard):
            clusters = schemes.styles(updates, self._settings.clusters)
            centres = np.repeat(centres, clusters.max() + 1, axis=0)
        if "teacher-weighting" in chosen:
            trust = schemes.trust(np.array([one["profile"] for one in heard], float))
        if "parameter-weighting" in chosen:
            sensitivity = np.array([one["sensitivity"] for one in heard], float)
        self.state["centres"][index] = np.array(
            [
                schemes.updated(centre, updates, ((clusters == n) * trust)[:, None] * sensitivity)
                for n, centre in enumerate(centres)
            ],
            np.float32,
        )
        return trust

    def _springs(self, index: int, number: int) -> Array:
        """What the other tasks add to this one's mean loss."""
        chosen, task, own = self._settings.schemes, self.tasks[index], self._features[index]
        models = np.full((len(self.tasks), len(self._start)), np.nan)
        for model, places, centres in zip(models, self._places, self.state["centres"], strict=True):
            model[places] = centres.mean(0) - self._start[places]
        total = np.zeros((2, len(self._start)))
        if "transfer" in chosen and number:
            richer = np.array([other.rows > task.rows for other in self.tasks])
            alike = np.array([2 * len(own & other) >= len(own) for other in self._features])
            total += schemes.transfer(models, index, richer & alike)
        family = np.array([other == own for other in self._features])
        if "multi-task" in chosen and number and family.sum() > 1:
            total += schemes.multi_task(models, index, family)
        stiffness, force = total[:, self._places[index]] / task.rows
        return np.array([stiffness, force + stiffness * self._start[self._places[index]]])

    def _tasks_of(self, site: str) -> list[int]:
        return [index for index, task in enumerate(self.tasks) if site in task.sites]

    def _described(self, index: int) -> Message:
        task = self.tasks[index]._asdict()
        del task["sites"]
        return task | {"centres": self.state["centres"][index]}
