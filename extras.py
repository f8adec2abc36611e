"""The optional parts of the install, and what to say when one is missing."""

from __future__ import annotations

import shlex
import sys
from importlib.util import find_spec

from .errors import SetupError

_MODULES = {
    "serve": ("httptools", "orjson", "paho", "prometheus_client", "pydantic", "uvicorn"),
    "mcp": ("mcp", "orjson"),
    "ros": ("rosbags",),
    "learn": ("jax", "optax"),
    "federate": ("flwr", "opendp"),
}


def is_installed(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def require(extra: str, *only: str) -> None:
    """Raise an error that names the command to run, unless the extra is installed.

    `only` names the modules that are needed, if not all of its are.
    """
    if missing := [module for module in only or _MODULES[extra] if not find_spec(module)]:
        raise SetupError(
            f"this needs {', '.join(missing)}, from crewlog's extra `{extra}`. "
            f"Run: {shlex.join([sys.executable, '-m', 'pip', 'install', f'crewlog[{extra}]'])}"
        )
