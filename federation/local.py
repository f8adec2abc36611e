"""A run with every site on this machine. It takes the same steps as one across machines."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial

from ..aliases import File, Progress
from ..errors import CrewlogError, InputError
from ..kb.knowledge_base import KnowledgeBase
from ..kb.sharing import DEFAULT_EPSILON
from .messages import Message, decode, encode
from .rounds import Exchange, Run, Summary
from .settings import Settings
from .site import Say, Site, silent


def federate(
    kbs: Iterable[KnowledgeBase | File] | Mapping[str, KnowledgeBase | File],
    settings: Settings | None = None,
    *,
    epsilon: float = DEFAULT_EPSILON,
    share_policies: bool = False,
    state: File | None = None,
    progress: Progress | None = None,
    say: Say = silent,
) -> Summary:
    """Let KBs learn from each other, and store the results in each.

    Args:
        kbs: Open KBs or their paths. A mapping names the sites.
        settings: How policies are learned.
        epsilon: The most privacy that any execution may cost. See `KnowledgeBase.release`.
        share_policies: Also send updates of policies, which have no privacy guarantee.
        state: A file in which each round is saved. A run that was cut short resumes from it.
        progress: Is called with each stage and the share that is done.
        say: Is told of executions and policies that stay at their site.

    Raises:
        InputError: There are fewer than two different KBs, or `state` is not of this run.
        CrewlogError: No site took part in some step.
    """
    with ExitStack() as stack:
        opened = [
            kb
            if isinstance(kb, KnowledgeBase)
            else stack.enter_context(KnowledgeBase(kb, create=False))
            for kb in (kbs.values() if isinstance(kbs, Mapping) else kbs)
        ]
        if len(opened) < 2:
            raise InputError("a federation takes at least two KBs")
        if len({kb.path.resolve() if kb.path else id(kb) for kb in opened}) < len(opened):
            raise InputError("the same KB is given twice")
        names = list(kbs) if isinstance(kbs, Mapping) else _names(opened)
        sites = {
            name: Site(kb, epsilon, partial(_say_of, name, say), share_policies=share_policies)
            for name, kb in zip(names, opened, strict=True)
        }
        run = Run(settings, state)
        if strangers := set(sites) - set(run.sites or sites):
            cause = (
                f"this holds an unfinished run without {min(strangers)}; delete it to start anew"
            )
            raise InputError(cause, str(state))
        return run.play(sites, in_process(sites), progress)


def in_process(sites: Mapping[str, Site]) -> Exchange:
    """Messages are encoded and decoded as they would be on the wire."""

    def answer(site: Site, request: Message) -> Message:
        try:
            return decode(encode(site.answer(decode(encode(request)))))
        except CrewlogError as error:
            return {"error": str(error)}

    return lambda requests: {
        name: answer(sites[name], request) for name, request in requests.items() if name in sites
    }


def _say_of(site: str, say: Say, news: str) -> None:
    say(f"{site}: {news}")


def _names(kbs: list[KnowledgeBase]) -> list[str]:
    """Each file's stem, or its path where stems repeat."""
    stems = [kb.path.stem if kb.path else f"memory{n}" for n, kb in enumerate(kbs, 1)]
    return [
        os.path.relpath(kb.path) if kb.path and stems.count(stem) > 1 else stem
        for kb, stem in zip(kbs, stems, strict=True)
    ]
