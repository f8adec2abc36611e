"""The types of the arguments that many features take."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

File = str | os.PathLike[str]

Progress = Callable[[str, float], None]
"""Told the stage in words, and the share of the work that is done."""

Solve = Callable[..., list[dict[str, Any]]]
"""Runs one of crewlog's own goals in a world, with parameters."""
