"""Connecting to an MQTT broker, and the topics that one aggregator uses there.

Everything is sent at QoS 0. A broker's acknowledgement proves nothing, so a device repeats a
request until the aggregator itself answers. No topic holds text that a user chose.
"""

import asyncio
import secrets
import socket
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import aiomqtt

from ldp_client.transport.link import LinkError
from ldp_common.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
# A device that stays repeats its request about this often, at the least.
FOLLOW_AGAIN_SECONDS = 60.0


@dataclass(frozen=True)
class Topics:
    public_key: bytes

    def _under(self, *levels: object) -> str:
        return "/".join(map(str, ["ldpgraph", "v1", self.public_key[:8].hex(), *levels]))

    def request(self, method: str, link: str, label: str) -> str:
        return self._under("requests", method, link, label)

    def reply(self, link: str, label: str) -> str:
        return self._under("replies", link, label)


def broker_options(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS[parts.scheme]
        if parts.scheme not in _PORTS or not parts.hostname:
            raise ValueError(url)
    except ValueError, KeyError:
        # The URL may hold a password, so it is not quoted.
        raise InputError("a broker is mqtt://HOST:PORT or mqtts://USER:PASSWORD@HOST") from None
    return {
        "hostname": parts.hostname,
        "port": port,
        "username": parts.username and unquote(parts.username),
        "password": parts.password and unquote(parts.password),
        "tls_context": ssl.create_default_context() if parts.scheme == "mqtts" else None,
    }


@asynccontextmanager
async def broker_client(url: str, timeout: float, queued: int) -> AsyncIterator[aiomqtt.Client]:
    """Sessions are clean: whoever connects subscribes afresh. Any failure is a `LinkError`."""
    if isinstance(asyncio.get_running_loop(), getattr(asyncio, "ProactorEventLoop", ())):
        raise InputError(
            "MQTT cannot use Windows' default event loop; run this on an asyncio.SelectorEventLoop"
        )
    client = aiomqtt.Client(
        **broker_options(url),
        identifier=secrets.token_hex(10),
        timeout=timeout,
        keepalive=300,
        max_queued_incoming_messages=queued,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    )
    client.pending_calls_threshold = sys.maxsize
    try:
        async with client:
            yield client
    except* aiomqtt.MqttError as errors:
        raise LinkError(f"cannot reach the broker: {errors.exceptions[0]}") from None
