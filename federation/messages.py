"""What passes between the server and a site: JSON with arrays of numbers among its values.

>>> text, arrays = pack({"round": 1, "update": np.zeros(2)})
>>> text
'{"round": 1, "update": {"$array": "0"}}'
>>> unpack(text, arrays)
{'round': 1, 'update': array([0., 0.])}
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Message = dict[str, Any]
Array = NDArray[Any]

MAX_NAMES = 100_000
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading a message raises when it is not as agreed."""


def pack(message: Message) -> tuple[str, dict[str, Array]]:
    arrays: dict[str, Array] = {}

    def set_aside(array: Array) -> Message:
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(array)
        return {"$array": name}

    return json.dumps(message, default=set_aside), arrays


def unpack(text: str, arrays: Mapping[str, Array]) -> Message:
    def restore(found: Message) -> Any:
        return arrays[found["$array"]] if list(found) == ["$array"] else found

    return dict(json.loads(text, object_hook=restore))


def check_names(names: Any) -> None:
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


def nearest_power(numbers: Any) -> Array:
    """Positive numbers, each blurred to a power of two.

    >>> nearest_power([0.3, 5, 100]).tolist()
    [0.25, 4.0, 128.0]
    """
    return np.asarray(np.exp2(np.rint(np.log2(numbers))))
