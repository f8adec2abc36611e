"""The server's side of a run, whatever carries its messages."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from ..aliases import File, Progress
from ..errors import CrewlogError, InputError
from ..tabulation import counted, tabulated
from .messages import MALFORMED, Message, check_offer, decode, encode
from .policy_server import PolicyServer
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

    def __init__(self, settings: Settings | None, state: File | None = None) -> None:
        self._settings, self._path = settings or Settings(), Path(state) if state else None
        self._saved = _load(self._path) if self._path else {}
        if self._saved and (earlier := Settings(**self._saved["settings"])) != self._settings:
            raise InputError(
                f"this holds an unfinished run with {earlier}; "
                "give the same settings to resume it, or delete it",
                str(state),
            )
        self._absences = [Absence(*row) for row in self._saved.get("absences", [])]
        self.sites = list(self._saved.get("offers", ()))
        """Those of the run that is resumed, if one is."""

    def play(
        self, sites: Collection[str], exchange: Exchange, progress: Progress | None = None
    ) -> Summary:
        """Gather the sites' offers, train the policies round by round, and hand out the results."""
        report = progress or (lambda _stage, _done: None)
        if not (offers := self._saved.get("offers")):
            hellos: dict[str, Message] = {site: {"step": "offer"} for site in sites}
            offers = self._ask("the start", hellos, exchange, lambda _, offer: check_offer(offer))
        policies = PolicyServer(offers, self._settings)
        policies.state = self._saved.get("policies", policies.state)
        rounds = self._settings.rounds if policies.tasks else 1

        for number in range(self._saved.get("rounds", 0), rounds):
            report(step := f"round {number + 1}", number / rounds)
            requests = {site: of for site in offers if (of := policies.request(site, number))}
            policies.absorb(self._ask(step, requests, exchange, policies.check), number)
            self._save(offers=offers, rounds=number + 1, policies=policies.state)

        report("storing", 1)
        results = {
            site: {"step": "keep", "sites": list(offers), "rounds": rounds}
            | {"tallies": _tallies_for(site, offers), "policies": policies.result(site)}
            for site in offers
        }
        stored = self._ask("the end", results, exchange, lambda _request, _reply: None)
        if self._path:
            self._path.unlink(missing_ok=True)
        tallied = [site for site, result in results.items() if result["tallies"]]
        models = [Shared("tallies", tallied)] if tallied else []
        models += map(Shared._make, policies.models())
        return Summary(rounds, models, list(stored), self._absences, list(policies.unshared()))

    def _save(self, **state: object) -> None:
        """The file is replaced whole, so a server that is killed leaves the round before."""
        if self._path:
            state |= {"settings": asdict(self._settings), "absences": self._absences}
            with NamedTemporaryFile(dir=self._path.parent, delete=False) as stream:
                stream.write(encode({"crewlog_run": state}))
            Path(stream.name).replace(self._path)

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


def _load(path: Path) -> Message:
    if not path.parent.is_dir():
        raise InputError("no such folder", str(path.parent))
    try:
        return dict(decode(path.read_bytes())["crewlog_run"]) if path.exists() else {}
    except MALFORMED:
        raise InputError("not the state of a run; name another file", str(path)) from None


def _tallies_for(site: str, offers: Mapping[str, Message]) -> list[Message]:
    """The other sites' releases that have a process in common with this site."""
    own = set(offers[site]["processes"])
    releases = (
        each for other, offer in offers.items() if other != site for each in offer["tallies"]
    )
    return [release for release in releases if not own.isdisjoint(release["processes"])]
