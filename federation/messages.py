"""What passes between the server and a site: JSON with arrays of numbers among its values.

>>> decode(encode({"round": 1, "update": np.zeros(2)}))
{'round': 1, 'update': array([0., 0.])}
"""

from __future__ import annotations

import io
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kb.sharing import EPSILON_RANGE, Tallies
from .platforms import Platform

Message = dict[str, Any]
Array = NDArray[Any]

MAX_NAMES = 100_000
MALFORMED = (AttributeError, LookupError, MemoryError, RecursionError, TypeError, ValueError)
"""What reading or checking a message raises when it is not as agreed."""


def encode(message: Message) -> bytes:
    """One line of JSON, and then each array in numpy's .npy format, in order of mention."""
    arrays = io.BytesIO()

    def set_aside(array: Array) -> Message:
        np.save(arrays, array, allow_pickle=False)
        return {"$array": True}

    return json.dumps(message, default=set_aside).encode() + b"\n" + arrays.getvalue()


def decode(data: bytes) -> Message:
    """The inverse of `encode`. It raises one of `MALFORMED` on other bytes."""
    stream = io.BytesIO(data)

    def restore(found: Message) -> Any:
        return np.lib.format.read_array(stream) if list(found) == ["$array"] else found

    return dict(json.loads(stream.readline(), object_hook=restore))


def check_names(*lists: Any) -> None:
    for names in lists:
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValueError("names that are not a list of text")
        if len(names) > MAX_NAMES:
            raise ValueError(f"more than {MAX_NAMES:,} names")


def check_count(count: Any, below: int) -> None:
    if type(count) is not int or not 0 <= count < below:
        raise ValueError("a count that is out of range")


def check_numbers(array: Any, shape: tuple[int, ...], low: float, high: float) -> None:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "if" or array.shape != shape:
        raise ValueError("an array of the wrong shape or type")
    if not ((low <= array) & (array <= high)).all():
        raise ValueError("numbers that are not finite, or out of range")


def checked_tallies(releases: list[Message]) -> list[Tallies]:
    """Releases as they came from another machine."""
    tallies = [Tallies(**release) for release in releases]
    for robots, processes, epsilon, counts in tallies:
        check_names(robots, processes)
        if len(set(processes)) < len(processes):
            raise ValueError("a process twice")
        check_numbers(counts, (len(robots), len(processes), 3), 1 - 2**31, 2**31 - 1)
        if counts.dtype.kind != "i" or not EPSILON_RANGE[0] / 4 <= epsilon <= EPSILON_RANGE[1]:
            raise ValueError("tallies that are not whole, or an epsilon out of range")
    return tallies


def check_offer(offer: Message) -> None:
    """A site's first message."""
    check_names(offer["processes"], *Platform(**offer["platform"]))
    checked_tallies(offer["tallies"])
    for policy in offer["policies"]:
        check_names([policy["name"]], policy["features"], policy["behaviours"])
        check_count(policy["rows"], 2**40)
        if not policy["features"] or (policy["rows"] and not policy["behaviours"]):
            raise ValueError("a policy with no features or no behaviours")
        shape = (len(policy["features"]),)
        check_numbers(policy["centre"], shape, -1e100, 1e100)
        check_numbers(policy["spread"], shape, 0, 1e100)
        check_numbers(policy["known"], shape, 0, 2**40)
