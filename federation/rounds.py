"""The server's side of a run, whatever carries its messages."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from ..aliases import Progress
from ..errors import CrewlogError, InputError
from ..tabulation import counted, tabulated
from . import tallies
from .checkpoint import Checkpoint
from .messages import MALFORMED, Message, check_names
from .policies.server import PolicyServer
from .settings import Settings

Exchange = Callable[[Mapping[str, Message]], Mapping[str, Message]]
"""Gives each site its request, and returns the replies that came in time."""


class Shared(NamedTuple):
    """Something that was shared, and the sites that it was for."""

    model: str
    sites: list[str]


class Absence(NamedTuple):
    """Why a site had no part in a step of the run."""

    step: str
    site: str
    cause: str


@dataclass(frozen=True)
class Summary:
    """How a run went."""

    rounds: int
    """Tallies take one. Only policies take more."""
    models: list[Shared]
    stored: list[str]
    """The sites that took their results, even if there were none for them."""
    absences: list[Absence]
    unshared: list[str]
    """The policies that had no match at another site, or too few demonstrations."""

    def __str__(self) -> str:
        rows = [(model, ", ".join(sites)) for model, sites in self.models]
        idle = [site for site in self.stored if all(site not in of for _, of in self.models)]
        gained = len(self.stored) - len(idle)
        lines = [
            f"{counted(gained, 'site')} stored what {counted(self.rounds, 'round')} "
            f"learned.\n{tabulated(['model', 'sites'], rows)}"
            if rows
            else "Nothing was shared: no site sent tallies or a policy that another can use.",
            *(f"Nothing for {site}: no other site has its models" for site in idle if rows),
            *(f"Not shared, with no match or too few rows: {policy}" for policy in self.unshared),
        ]
        missed: dict[str, list[str]] = {}
        for step, site, cause in self.absences:
            missed.setdefault(f"{site} ({cause})", []).append(step)
        for absentee, steps in missed.items():
            span = steps[0] if len(steps) == 1 else f"{len(steps)} steps, {steps[0]} to {steps[-1]}"
            lines.append(f"Left out of {span}: {absentee}")
        return "\n".join(lines)


class Run:
    """A run from its start, or from the last round that was saved in the file `state`."""

    def __init__(self, settings: Settings, state: Path | None = None) -> None:
        self._settings, self._checkpoint = settings, Checkpoint(state)
        self._saved = self._checkpoint.load()
        if self._saved and Settings(**self._saved["settings"]) != settings:
            raise InputError(
                f"this holds an unfinished run with {Settings(**self._saved['settings'])}; "
                "give the same settings to resume it, or delete it",
                str(state),
            )
        self._absences = [Absence(*row) for row in self._saved.get("absences", [])]

    @property
    def sites(self) -> list[str]:
        """Those of the run that is resumed, if one is."""
        return list(self._saved.get("offers", ()))

    def play(
        self, sites: Collection[str], exchange: Exchange, progress: Progress | None = None
    ) -> Summary:
        """Gather the sites' offers, train the policies round by round, and hand out the results."""
        report = progress or (lambda _stage, _done: None)
        if not (offers := self._saved.get("offers")):
            hellos: dict[str, Message] = {site: {"step": "offer"} for site in sites}
            offers = self._ask("the start", hellos, exchange, _check_offer)
        policies = PolicyServer(offers, self._settings)
        policies.state = self._saved.get("policies", policies.state)
        rounds = self._settings.rounds if policies.tasks else 1

        for number in range(self._saved.get("rounds", 0), rounds):
            report(f"round {number + 1}", number / rounds)
            self._round(number, offers, policies, exchange)
            self._checkpoint.save(
                {
                    "settings": asdict(self._settings),
                    "offers": offers,
                    "rounds": number + 1,
                    "policies": policies.state,
                    "absences": self._absences,
                }
            )

        report("storing", 1)
        results = {
            site: {"step": "keep", "sites": list(offers), "rounds": rounds}
            | {"tallies": tallies.from_others(offers, site), "policies": policies.result(site)}
            for site in offers
        }
        stored = self._ask("the end", results, exchange, lambda _request, _reply: None)
        self._checkpoint.remove()
        tallied = [site for site, result in results.items() if result["tallies"]]
        models = [Shared(tallies.MODEL, tallied)] if tallied else []
        models += map(Shared._make, policies.models())
        return Summary(rounds, models, list(stored), self._absences, list(policies.unshared()))

    def _round(
        self, number: int, sites: Collection[str], policies: PolicyServer, exchange: Exchange
    ) -> None:
        asked = {site: policies.request(site, number) for site in sites}
        requests = {
            site: {"step": "update"} | request for site, request in asked.items() if request
        }
        replies = self._ask(
            f"round {number + 1}",
            requests,
            exchange,
            lambda request, reply: policies.check(request, reply["updates"]),
        )
        policies.absorb({site: reply["updates"] for site, reply in replies.items()}, number)

    def _ask(
        self,
        step: str,
        requests: Mapping[str, Message],
        exchange: Exchange,
        check: Callable[[Message, Message], None],
    ) -> dict[str, Message]:
        """The sound replies, in an order that does not depend on when they came."""
        replies, sound = exchange(requests), {}
        for site in sorted(requests):
            reply = replies.get(site, {"error": "no answer in time"})
            try:
                if "error" in reply:
                    self._absences.append(Absence(step, site, repr(reply["error"])[1:-1][:300]))
                else:
                    check(requests[site], reply)
                    sound[site] = reply
            except MALFORMED as error:
                cause = error if type(error) is ValueError else "a malformed message"
                self._absences.append(Absence(step, site, f"it sent {cause}"))
        # Were the run to stop for one absent site that alone had work left, it could never end.
        if not sound and len(requests) > 1:
            causes = "; ".join(f"{a.site}: {a.cause}" for a in self._absences[-len(requests) :])
            raise CrewlogError(f"no site took part in {step} ({causes})")
        return sound


def _check_offer(_request: Message, offer: Message) -> None:
    check_names(offer["processes"])
    tallies.checked(offer["tallies"])
    PolicyServer.check_offer(offer)
