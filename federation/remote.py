"""`serve` and `join`: runs across machines, which need the extra `crewlog[federate]`.

The transport asks a site for no key, so whoever reaches the port can join. Both therefore use
loopback alone, and between machines an SSH tunnel supplies the keys and the encryption.
"""

from __future__ import annotations

import os
import socket
import time

from ..aliases import File
from ..errors import CrewlogError, InputError
from ..extras import require
from ..kb.knowledge_base import KnowledgeBase
from ..kb.sharing import DEFAULT_EPSILON, SharedRun
from .link import Nodes, SiteLink
from .messages import MALFORMED, Message, decode, encode
from .rounds import Run, Summary
from .settings import Settings
from .site import Say, Site, silent

DEFAULT = "127.0.0.1:9092"
RETRY_SECONDS = 1
_LOOPBACK = {"": "127.0.0.1", "localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "[::1]": "[::1]"}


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
    place = loopback(address)
    if sites < 2 or not timeout > 0:
        raise InputError("a run takes at least two sites, and a timeout above 0")
    require("federate")
    from .flower import lead

    run = Run(settings, state)
    _check_free(place)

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
    share_policies: bool = False,
    patience: float = 600,
    say: Say = silent,
) -> SharedRun | None:
    """Take part in one run, and store what is learned.

    Args:
        kb: The site's KB.
        address: The server's HOST:PORT, on loopback.
        name: The site's name in the run; by default that of the KB's file.
        epsilon: The most privacy that any execution may cost. See `KnowledgeBase.release`.
        share_policies: Also send updates of policies, which have no privacy guarantee.
        patience: Seconds to wait for a server that is not there yet, or is being restarted.
        say: Is told of each round, and of what stays at the site.

    Returns:
        What was stored, or None if the other sites had nothing for this one.

    Raises:
        CrewlogError: No server answered, it sent this site away, or the results were not stored.
    """
    place = loopback(address)
    require("federate")
    from .flower import follow

    site = Site(kb, epsilon, say, share_policies=share_policies)
    name = name or (kb.path.stem if kb.path else "memory")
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


def loopback(address: str) -> str:
    """From HOST:PORT or a port alone. No name is looked up, and any other host is an error.

    >>> loopback("localhost:9092"), loopback("[::1]:9092")
    ('127.0.0.1:9092', '[::1]:9092')
    """
    host, _, port = address.strip().rpartition(":")
    if not (port.isdecimal() and len(port) < 6 and 0 < int(port) < 2**16):
        raise InputError(f"an address is HOST:PORT, such as {DEFAULT}, not {address}")
    if host.lower() not in _LOOPBACK:
        raise InputError(
            f"{host} is not localhost. Whoever reaches a server's port can join its run, "
            "so crewlog uses loopback alone. To reach a server on another "
            f"machine, open a tunnel from each site: ssh -N -L {port}:127.0.0.1:{port} SERVER"
        )
    return f"{_LOOPBACK[host.lower()]}:{int(port)}"


def _check_free(address: str) -> None:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {os.strerror(error.errno or 0)}") from None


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
