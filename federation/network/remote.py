"""`serve` and `join`, which need the extra `crewlog[federate]`."""

from __future__ import annotations

import time
from pathlib import Path

from ...aliases import File
from ...errors import CrewlogError, InputError
from ...extras import require
from ...kb.knowledge_base import KnowledgeBase
from ...kb.sharing import DEFAULT_EPSILON, SharedRun
from ..messages import MALFORMED, Message, decode, encode
from ..rounds import Run, Summary
from ..settings import Settings
from ..site import Say, Site, silent
from .address import DEFAULT, Address
from .link import Nodes, SiteLink

RETRY_SECONDS = 1


def serve(
    sites: int,
    settings: Settings | None = None,
    *,
    address: str = DEFAULT,
    state: File | None = None,
    timeout: float = 300,
    say: Say = silent,
) -> Summary:
    """Wait for so many sites to join, and lead them through one run. Call it in the main thread.

    Args:
        sites: How many to wait for. The server needs no KB of its own.
        settings: How policies are learned.
        address: HOST:PORT, on loopback.
        state: A file in which each round is saved. A run that was cut short resumes from it.
        timeout: Seconds after which a round goes on without a site.
        say: Is told of each site that joins, and of each round.

    Raises:
        InputError: The address is not loopback or is in use, or `state` is not of this run.
        CrewlogError: No site took part in some step.
    """
    place = Address.of(address)
    if sites < 2 or not timeout > 0:
        raise InputError("a run takes at least two sites, and a timeout above 0")
    require("federate")
    from .flower import lead

    run = Run(settings or Settings(), Path(state) if state else None)
    place.check_free()

    def play(nodes: Nodes) -> Summary:
        resuming = f"{', '.join(run.sites)}, to resume the run in {state}"
        say(f"Listening on {place} for {resuming if run.sites else f'{sites} sites'}")
        link = SiteLink(nodes, timeout, run.sites, say)
        return run.play(link.gather(sites), link.exchange, lambda stage, _done: say(stage))

    return lead(place, play)


def join(
    kb: KnowledgeBase,
    address: str = DEFAULT,
    *,
    name: str | None = None,
    epsilon: float = DEFAULT_EPSILON,
    patience: float = 600,
    say: Say = silent,
) -> SharedRun | None:
    """Take part in one run, and store what is learned.

    Args:
        kb: The site's KB.
        address: The server's HOST:PORT, on loopback.
        name: The site's name in the run; by default that of the KB's file.
        epsilon: The most privacy that any execution may cost. See `KnowledgeBase.release`.
        patience: Seconds to wait for a server that is not there yet, or is being restarted.
        say: Is told of each round, and of what stays at the site.

    Returns:
        What was stored, or None if the other sites had nothing for this one.

    Raises:
        CrewlogError: No server answered, it sent this site away, or the results were not stored.
    """
    place = Address.of(address)
    require("federate")
    from .flower import follow

    site, name = Site(kb, epsilon, say), name or (kb.path.stem if kb.path else "memory")
    steps: list[str] = []

    def answer(data: bytes) -> bytes:
        request = decode(data)
        steps.append(request["step"])
        return encode(_answer(site, name, request, say))

    say(f"Joining the run at {place} as {name}")
    heard = time.monotonic()
    while True:
        steps.clear()
        try:
            follow(place, answer)
        except MALFORMED:
            raise CrewlogError(
                f"the server at {place} is not crewlog's, or not this version's"
            ) from None
        if site.has_finished:
            return site.kept
        if "keep" in steps:
            raise CrewlogError("the run's results could not be stored")
        if steps:
            say("Lost the server; trying again")
            heard = time.monotonic()
        if time.monotonic() - heard > patience:
            raise CrewlogError(f"no server at {place} for {patience:g} s")
        time.sleep(RETRY_SECONDS)


def _answer(site: Site, name: str, request: Message, say: Say) -> Message:
    if request["step"] == "name":
        return {"site": name}
    if request["step"] == "leave":
        raise CrewlogError(f"the server says: {request['cause']!r:.300}")
    if request["step"] == "update":
        say(f"round {request['round'] + 1}")
    try:
        return site.answer(request)
    except (CrewlogError, *MALFORMED) as error:
        say(f"Could not answer: {error}")
        # The cause may quote data, so it stays here.
        return {"error": "it could not answer; its own output says why"}
