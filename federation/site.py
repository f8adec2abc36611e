"""A KB as a site. What `Site.answer` returns is all that ever leaves it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from ..imitation.policy import Policy
from ..kb.knowledge_base import KnowledgeBase
from ..kb.sharing import DEFAULT_EPSILON, SharedRun, check_epsilon
from ..spellings import name_key
from .messages import Message, checked_tallies
from .platforms import Platform
from .policy_site import PolicySite

Say = Callable[[str], None]
"""Takes news for the user, a line at a time."""


def silent(_news: str) -> None:
    """The `Say` that says nothing."""


class Site:
    """It takes part with the names and policies that the KB holds when it is made.

    Unless `share_policies` is set, nothing of a policy leaves, not even its name.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        epsilon: float = DEFAULT_EPSILON,
        say: Say = silent,
        *,
        share_policies: bool = False,
    ) -> None:
        check_epsilon(epsilon)
        self._kb, self._epsilon, self._say = kb, epsilon, say
        holdings = kb.holdings()
        self._taught = [name for name, shown in holdings.demonstrations.items() if len(shown)]
        if self._taught and not share_policies:
            say(
                f"Policies stay here: {', '.join(self._taught)}. --share-policies would send "
                "updates of them, which have no privacy guarantee"
            )
        platform = Platform.of(holdings)
        self._processes = {
            name: key for name, key in holdings.processes.items() if platform.does(name)
        }
        self._policies = PolicySite(holdings.demonstrations if share_policies else {}, platform)
        self.has_finished = False
        self.kept: SharedRun | None = None
        """What it stored at the end of the run, if anything."""

    def answer(self, request: Message) -> Message:
        match request["step"]:
            case "offer":
                return self._first_offer
            case "update":
                return self._policies.update(request)
            case "keep":
                self._keep(request)
                self.has_finished = True
                return {}
        raise ValueError("the server asked for an unknown step")

    def offer(self, *, dry_run: bool) -> Message:
        """The site's first message, which holds all that leaves of its logs."""
        outgoing = self._kb.release(self._epsilon, self._processes, dry_run=dry_run)
        for note in outgoing.notes:
            self._say(note)
        released = [release._asdict() for release in outgoing.tallies]
        processes = sorted(self._processes.values())
        return {"processes": processes, "tallies": released, **self._policies.offer()}

    @cached_property
    def _first_offer(self) -> Message:
        return self.offer(dry_run=False)

    def _keep(self, result: Message) -> None:
        others = checked_tallies(result["tallies"])
        models = ["tallies"] if others else []
        policies: dict[str, Policy] = {}
        trust = {}
        for name, policy, personal, weights, suits in self._policies.learned(result["policies"]):
            if not weights and name_key(name) in map(name_key, self._taught):
                models.append(f"policy {name} (declined: the one here took no part)")
            elif not suits:
                models.append(f"policy {name} (declined: it does not fit the demonstrations here)")
            else:
                policies |= {name: policy} | {f"{name}@{who}": own for who, own in personal.items()}
                models.append(f"policy {name}")
                trust[name] = weights
        if models:
            run = SharedRun(result["sites"], result["rounds"], models, trust)
            self._kb.keep_shared(run, others, policies)
            self.kept = run
