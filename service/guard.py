"""Who may ask for what."""

from __future__ import annotations

import hmac
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, Literal
from urllib.parse import urlsplit

from ..errors import InputError
from .operations import OPERATIONS
from .workers import Reply

Role = Literal["writer", "reader", "page", "stranger"]

SHORTEST_TOKEN = 16
"""Characters in a token that other machines may try to guess."""

_OPEN_PATHS = {
    "stranger": {"/health"},
    "page": {"/health", "/", "/status", "/who", "/why_not", "/replay"},
}
WRITING_PATHS = frozenset(f"/{name}" for name, each in OPERATIONS.items() if each.writes)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Refuses requests from other web pages, and those whose token does not allow them.

    Args:
        token: Allows everything.
        read_token: Allows all that changes nothing.
        is_local: Only this machine is served, so any other host name is a rebound one.

    Raises:
        InputError: The tokens are the same, or one is too short.
    """

    def __init__(self, token: str, read_token: str | None, *, is_local: bool) -> None:
        if read_token == token:
            raise InputError("the read-only token is the same as the one that can change the KB")
        if not is_local and min(len(token), len(read_token or token)) < SHORTEST_TOKEN:
            raise InputError(f"a token on a network needs {SHORTEST_TOKEN} characters or more")
        self.page_key = hmac.new(token.encode(), b"report", "sha256").hexdigest()[:32]
        """Opens the report and what it asks for, so the token stays out of a browser's history."""
        self._is_local = is_local
        secrets: dict[Role, Any] = {"writer": token, "page": self.page_key, "reader": read_token}
        self._secrets = [(role, secret.encode()) for role, secret in secrets.items() if secret]

    def role(self, headers: Mapping[bytes, bytes], key: str) -> Role:
        """Whose request it is, by its bearer token or else by the `key` in its address."""
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        is_bearer = scheme.lower() == b"bearer"
        given = token.strip() if is_bearer else key.encode()
        for role, secret in self._secrets:
            if (is_bearer or role == "page") and hmac.compare_digest(given, secret):
                return role
        return "stranger"

    def refusal(self, role: Role, path: str, headers: Mapping[bytes, bytes]) -> Reply | None:
        if _is_foreign(headers.get(b"host", b""), headers.get(b"origin"), self._is_local):
            return Reply.refusal(403, "the service is not open to other hosts' web pages")
        if role == "reader" and path in WRITING_PATHS:
            return Reply.refusal(403, "the read-only token can change nothing")
        if role in ("writer", "reader") or path in _OPEN_PATHS[role]:
            return None
        return Reply.refusal(401, "send the token as `Authorization: Bearer TOKEN`")


@lru_cache(64)
def _is_foreign(host: bytes, origin: bytes | None, is_local: bool) -> bool:
    try:
        is_rebound = is_local and not is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
        return is_rebound or (origin is not None and urlsplit(origin).netloc != host)
    except ValueError:
        return True
