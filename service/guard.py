"""Who may ask for what."""

from __future__ import annotations

import hmac
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from .operations import OPERATIONS
from .workers import Reply

Role = Literal["writer", "reader", "page", "stranger"]

_PAGE_PATHS = frozenset({"/", "/status", "/who", "/why_not", "/replay"})
_WRITING_PATHS = frozenset(f"/{name}" for name, each in OPERATIONS.items() if each.writes)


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
    """

    def __init__(self, token: str, read_token: str | None, *, is_local: bool) -> None:
        self.page_key = hmac.new(token.encode(), b"report", "sha256").hexdigest()[:32]
        """Opens the report and what it asks for, so the token stays out of a browser's history."""
        self._is_local = is_local
        self._secrets: list[tuple[Role, bytes]] = [
            ("writer", token.encode()),
            ("page", self.page_key.encode()),
        ]
        if read_token:
            self._secrets.append(("reader", read_token.encode()))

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
            return Reply.error(403, "the service is not open to other hosts' web pages", "Refused")
        if role == "reader" and path in _WRITING_PATHS:
            return Reply.error(403, "the read-only token can change nothing", "Refused")
        if role in ("writer", "reader") or path == "/health":
            return None
        if role == "page" and path in _PAGE_PATHS:
            return None
        return Reply.error(401, "send the token as `Authorization: Bearer TOKEN`", "Refused")


@lru_cache(64)
def _is_foreign(host: bytes, origin: bytes | None, is_local: bool) -> bool:
    try:
        is_rebound = is_local and not is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
        return is_rebound or (origin is not None and urlsplit(origin).netloc != host)
    except ValueError:
        return True
