"""Following an MQTT broker. Nothing is ever published to it."""

from __future__ import annotations

import hashlib
import logging
import os
import secrets
import ssl
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ..errors import InputError
from ..readers.streams import StreamReader
from .feeds import GATHER_SECONDS, StreamFeed
from .fleet import LiveFleet
from .guard import is_loopback

VDA_5050_TOPICS = tuple(
    f"+/{version}/+/+/{topic}"
    for version in ("v2", "v3")
    for topic in ("state", "order", "instantActions", "connection")
)
KEEPALIVE_SECONDS = 15
RECONNECT_SECONDS = 1

_NOT_YET = "not connected yet"
_PORTS = {"mqtt": 1883, "mqtts": 8883}

_log = logging.getLogger(__name__)


class MqttFeed(StreamFeed):
    """The messages of a broker, which keeps those of QoS 1 or 2 while the feed is away.

    Args:
        url: `mqtt://HOST[:PORT]`, or `mqtts://` for TLS.
        topics: Topic filters, in place of `VDA_5050_TOPICS`.
        kb: The KB's file, beside which the feed keeps what the broker knows it by.
        fleet: As for any feed.
        options: As for any feed.

    Raises:
        InputError: The broker's address, a topic filter or a certificate cannot be used.
    """

    def __init__(
        self,
        url: str,
        topics: Sequence[str],
        kb: Path,
        fleet: LiveFleet,
        options: Mapping[str, Any],
    ) -> None:
        scheme, host, port = _address(url)
        shown = f"[{host}]" if ":" in host else host
        super().__init__(f"{scheme}://{shown}:{port}", fleet, options)
        self._topics = topics or VDA_5050_TOPICS
        for topic in self._topics:
            try:
                Client(CallbackAPIVersion.VERSION2).subscribe(topic)  # This only checks it.
            except ValueError:
                cause = f"{topic!r} is no topic filter; + is a whole level, and # the last one"
                raise InputError(cause) from None
        self._client = _client(_client_id(kb, self._topics), scheme == "mqtts", host)
        self._client.connect_async(host, port, KEEPALIVE_SECONDS)
        self._errors["connecting"] = _NOT_YET

    @property
    def is_ready(self) -> bool:
        return self._errors.get("connecting") != _NOT_YET

    def _listen(self, reader: StreamReader) -> None:
        self._client.on_connect, self._client.on_subscribe = self._on_connect, self._on_subscribe
        while not self._stopping.is_set():
            self._why_closed = "the connection was lost; trying again"
            try:
                self._client.reconnect()
            except OSError as error:
                self._why_closed = f"cannot connect: {error}"
            else:
                self._read_until_closed(reader)
            if not self._stopping.is_set():
                self._from_thread(self._set_error, "connecting", self._why_closed)
                self._stopping.wait(RECONNECT_SECONDS)

    def _read_until_closed(self, reader: StreamReader) -> None:
        """The client runs in this thread, so all that it acknowledges is passed on."""
        client, inbox, has_failed = self._client, list[MQTTMessage](), False
        client.on_message = lambda _client, _data, message: inbox.append(message)
        while not (has_failed or self._stopping.is_set()):
            deadline = time.monotonic() + GATHER_SECONDS
            while not has_failed and (left := deadline - time.monotonic()) > 0:
                has_failed = bool(client.loop(left))
            for is_retained, run in groupby(inbox, lambda message: message.retain):
                pairs = [(message.topic, bytes(message.payload)) for message in run]
                # The broker sends a retained message once for each filter that it matches.
                distinct = dict.fromkeys(pairs) if is_retained else pairs
                self._pass_on(self._read(reader.read_messages, distinct), is_retained=is_retained)
            inbox.clear()
        client.disconnect()

    def _on_connect(self, _: Client, _data: Any, _flags: Any, code: ReasonCode, __: Any) -> None:
        if code.is_failure:
            self._why_closed = f"the broker refused the connection: {code}"
        else:
            self._client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(self, _: Client, _data: Any, _id: int, codes: Any, __: Any) -> None:
        if refused := [t for t, code in zip(self._topics, codes, strict=False) if code.is_failure]:
            reason = f"the broker refused the topics {', '.join(refused)}"
            self._from_thread(self._set_error, "connecting", reason)
        else:
            self._from_thread(self._errors.pop, "connecting", None)
            _log.info("Following %s", self.name)


def _client_id(kb: Path, topics: Sequence[str]) -> str:
    """The same in each run with these topics, and unlike that of any other KB or its backup.

    A session keeps its subscriptions, so other topics need another. Any broker takes 23 letters.
    """
    file = kb.with_name(f"{kb.name}-mqtt")
    try:
        if not file.exists():
            file.write_text(secrets.token_hex(16))
        digest = hashlib.sha256(file.read_bytes() + repr(sorted(topics)).encode())
    except OSError as error:
        raise InputError(f"cannot keep the broker's session: {error.strerror}", str(file)) from None
    return f"crewlog{digest.hexdigest()[:16]}"


def _address(url: str) -> tuple[str, str, int]:
    if "@" in url:
        raise InputError(
            "any user of this machine can read a command line; give the broker's user and "
            "password in CREWLOG_MQTT_USERNAME and CREWLOG_MQTT_PASSWORD"
        )
    with suppress(ValueError):
        parts = urlsplit(url)
        is_bare = not (parts.path.strip("/") or parts.query or parts.fragment)
        if parts.scheme in _PORTS and parts.hostname and parts.port != 0 and is_bare:
            parts.hostname.encode("idna")
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    raise InputError(f"{url!r} is no broker; write mqtt://HOST[:PORT], or mqtts:// for TLS")


def _client(client_id: str, is_encrypted: bool, host: str) -> Client:
    """With the account and the certificates that the environment gives."""
    username, password, ca, certificate, key = (
        os.environ.get(f"CREWLOG_MQTT_{name}") or None
        for name in ("USERNAME", "PASSWORD", "CA", "CERT", "KEY")
    )
    client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session=False)
    if password and not username:
        raise InputError("CREWLOG_MQTT_PASSWORD goes with CREWLOG_MQTT_USERNAME")
    if username:
        client.username_pw_set(username, password)
    if not is_encrypted:
        if ca or certificate or key:
            raise InputError("certificates are for TLS; write the broker as mqtts://HOST")
        if password and not is_loopback(host):
            _log.warning("the broker's password travels unencrypted; mqtts:// would protect it")
        return client
    if key and not certificate:
        raise InputError("CREWLOG_MQTT_KEY goes with CREWLOG_MQTT_CERT")
    try:
        context = ssl.create_default_context(cafile=ca)
        if certificate:
            context.load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(f"the certificates for the broker cannot be used: {error}") from error
    client.tls_set_context(context)
    return client
