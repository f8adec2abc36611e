"""Following an MQTT broker. Nothing is ever published to it."""

from __future__ import annotations

import asyncio
import logging
import os
import queue
import ssl
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ..errors import InputError
from ..readers.streams import StreamReader
from .feeds import GATHER_SECONDS
from .fleet import LiveFleet
from .guard import is_loopback
from .limits import GRACE_SECONDS
from .stream_feed import StreamFeed

VDA_5050_TOPICS = tuple(
    f"+/{version}/+/+/{topic}"
    for version in ("v2", "v3")
    for topic in ("state", "order", "instantActions", "connection")
)
KEEPALIVE_SECONDS = 15
LONGEST_RECONNECT_SECONDS = 2

_NOT_YET = "not connected yet"
_PORTS = {"mqtt": 1883, "mqtts": 8883}

_log = logging.getLogger(__name__)


class MqttFeed(StreamFeed):
    """The messages of a broker, through any number of lost connections.

    Args:
        url: `mqtt://HOST[:PORT]`, or `mqtts://` for TLS.
        topics: Topic filters, in place of `VDA_5050_TOPICS`.
        fleet: As for any feed.
        options: As for any feed.

    Raises:
        InputError: The broker's address, a topic filter or a certificate cannot be used.
    """

    def __init__(
        self, url: str, topics: Sequence[str], fleet: LiveFleet, options: Mapping[str, Any]
    ) -> None:
        scheme, self._host, self._port = _address(url)
        host = f"[{self._host}]" if ":" in self._host else self._host
        super().__init__(f"{scheme}://{host}:{self._port}", fleet, options)
        self._topics = topics or VDA_5050_TOPICS
        self._client = _client(scheme == "mqtts", self._host)
        for topic in self._topics:
            try:
                self._client.subscribe(topic)  # With no connection, this only checks it.
            except ValueError:
                cause = f"{topic!r} is no topic filter; + is a whole level, and # the last one"
                raise InputError(cause) from None
        self._errors["connecting"] = _NOT_YET

    async def wait_until_listening(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while self._errors.get("connecting") == _NOT_YET and time.monotonic() < deadline:
            await asyncio.sleep(GATHER_SECONDS)

    def _listen(self, reader: StreamReader) -> None:
        client, inbox = self._client, queue.SimpleQueue[MQTTMessage]()
        client.on_message = lambda _client, _data, message: inbox.put(message)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_connect_fail, client.on_disconnect = self._on_connect_fail, self._on_disconnect
        client.connect_async(self._host, self._port, KEEPALIVE_SECONDS)
        client.loop_start()
        try:
            while not self._stopping.wait(GATHER_SECONDS):
                self._read_inbox(reader, inbox)
        finally:
            client.disconnect()
            client.loop_stop()
        self._read_inbox(reader, inbox)

    def _read_inbox(self, reader: StreamReader, inbox: queue.SimpleQueue[MQTTMessage]) -> None:
        messages = [inbox.get() for _ in range(inbox.qsize())]
        for is_retained, run in groupby(messages, lambda message: message.retain):
            pairs = [(message.topic, bytes(message.payload)) for message in run]
            if is_retained:  # The broker sends one for each filter that it matches.
                read = partial(reader.read_messages, dict.fromkeys(pairs))
                self._pass_on(read, stored_at=time.time())
            else:
                self._pass_on(partial(reader.read_messages, pairs))

    # paho calls these in a thread of its own.

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any
    ) -> None:
        if code.is_failure:
            self._fail(f"the broker refused the connection: {code}")
        else:
            client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(
        self, _client: Client, _data: Any, _id: int, codes: list[ReasonCode], _: Any
    ) -> None:
        if refused := [t for t, code in zip(self._topics, codes, strict=False) if code.is_failure]:
            self._fail(f"the broker refused the topics {', '.join(refused)}")
        else:
            self._from_thread(self._errors.pop, "connecting", None)
            self._from_thread(_log.info, "Following %s", self.name)

    def _on_connect_fail(self, _client: Client, _data: Any) -> None:
        self._fail(f"cannot connect: {sys.exception()}")  # paho calls this as it handles the error.

    def _on_disconnect(self, *_: Any) -> None:
        self._from_thread(self._note_disconnection)

    def _note_disconnection(self) -> None:
        """A refusal ends in a disconnection too, and is the better reason."""
        reason = self._errors.get("connecting", "")
        if not self._stopping.is_set() and "refused the connection" not in reason:
            self._set_error("connecting", "the connection was lost; trying again")

    def _fail(self, reason: str) -> None:
        self._from_thread(self._set_error, "connecting", reason)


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


def _client(is_encrypted: bool, host: str) -> Client:
    """With the account and the certificates that the environment gives."""
    username, password, ca, certificate, key = (
        os.environ.get(f"CREWLOG_MQTT_{name}") or None
        for name in ("USERNAME", "PASSWORD", "CA", "CERT", "KEY")
    )
    client = Client(CallbackAPIVersion.VERSION2)
    client.reconnect_delay_set(1, LONGEST_RECONNECT_SECONDS)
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
