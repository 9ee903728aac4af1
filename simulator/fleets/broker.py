"""An embedded MQTT 3.1.1 broker, with only what a fleet uses: QoS 0 and clean sessions.

It listens on loopback and trusts its clients. A deployment uses a real broker. (amqtt can be
embedded too, but scans every subscription for each message, which a large fleet cannot afford.)
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from enum import IntEnum

from paho.mqtt.matcher import MQTTMatcher


class _Packet(IntEnum):
    """The first byte of each kind of packet."""

    CONNECT = 0x10
    CONNACK = 0x20
    PUBLISH = 0x30
    SUBSCRIBE = 0x82
    SUBACK = 0x90
    PINGREQ = 0xC0
    PINGRESP = 0xD0


@asynccontextmanager
async def embedded_broker() -> AsyncIterator[str]:
    """Yields the broker's URL."""
    broker = _Broker()
    async with await asyncio.start_server(broker.serve, "127.0.0.1", 0, backlog=1024) as server:
        try:
            yield f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            await broker.close()


class _Broker:
    def __init__(self) -> None:
        self._subscribers = MQTTMatcher()
        self._clients: dict[asyncio.StreamWriter, asyncio.Task[None] | None] = {}

    async def close(self) -> None:
        for client in self._clients:
            client.transport.abort()
        await asyncio.gather(*filter(None, self._clients.values()))

    async def serve(self, reader: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        self._clients[client] = asyncio.current_task()
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while self._handle(*await _read_packet(reader), client):
                pass
        client.close()
        del self._clients[client]

    def _handle(self, kind: int, body: bytes, client: asyncio.StreamWriter) -> bool:
        """False for DISCONNECT, and for anything that this broker does not do."""
        match kind:
            case _Packet.CONNECT:
                client.write(_packet(_Packet.CONNACK, bytes(2)))
            case _Packet.PINGREQ:
                client.write(_packet(_Packet.PINGRESP, b""))
            case _Packet.SUBSCRIBE:
                self._subscribe(_string(body[2:]), client, packet_id=body[:2])
            case _Packet.PUBLISH:
                self._publish(_string(body), body)
            case _:
                return False
        return True

    def _subscribe(self, pattern: str, client: asyncio.StreamWriter, packet_id: bytes) -> None:
        try:
            self._subscribers[pattern].add(client)
        except KeyError:
            self._subscribers[pattern] = {client}
        client.write(_packet(_Packet.SUBACK, packet_id + bytes(1)))

    def _publish(self, topic: str, body: bytes) -> None:
        packet = _packet(_Packet.PUBLISH, body)
        for clients in self._subscribers.iter_match(topic):
            for client in clients:
                if not client.is_closing():
                    client.write(packet)


async def _read_packet(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    kind, digit = await reader.readexactly(2)
    size, shift = digit & 0x7F, 7
    while digit & 0x80:
        (digit,) = await reader.readexactly(1)
        size, shift = size | (digit & 0x7F) << shift, shift + 7
    return kind, await reader.readexactly(size)


def _packet(kind: int, body: bytes) -> bytes:
    header, size = [kind], len(body)
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + body


def _string(data: bytes) -> str:
    return data[2 : 2 + int.from_bytes(data[:2])].decode()
