"""Sharing logs: the server hands each site the noisy tallies that the others have released."""

from __future__ import annotations

from collections.abc import Mapping

from ..kb.sharing import EPSILON_RANGE, Tallies
from .messages import Message, check_names, check_numbers

MODEL = "tallies"
"""What a run's summary calls them."""
_LARGEST_COUNT = 2**31 - 1


def checked(releases: list[Message]) -> list[Tallies]:
    """Releases as they came from another machine. A bad one raises one of `MALFORMED`."""
    tallies = [Tallies(**release) for release in releases]
    for robots, processes, epsilon, counts in tallies:
        check_names(robots)
        check_names(processes)
        if len(set(processes)) < len(processes):
            raise ValueError("a process twice")
        check_numbers(counts, (len(robots), len(processes), 3), -_LARGEST_COUNT, _LARGEST_COUNT)
        if counts.dtype.kind != "i" or not EPSILON_RANGE[0] / 4 <= epsilon <= EPSILON_RANGE[1]:
            raise ValueError("tallies that are not whole, or an epsilon out of range")
    return tallies


def from_others(offers: Mapping[str, Message], site: str) -> list[Message]:
    """The other sites' releases that have a process in common with this site."""
    own = set(offers[site]["processes"])
    return [
        release
        for other, offer in offers.items()
        for release in offer["tallies"]
        if other != site and not own.isdisjoint(release["processes"])
    ]
