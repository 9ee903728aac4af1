"""Streams of gRPC messages on one HTTP/2 connection, for either end of a simulated fleet.

This is the part of RFC 9113 that gRPC uses between peers that trust each other: no TLS, padding,
priorities, continued headers or limits. It never faces a network.
"""

from __future__ import annotations

import asyncio
import struct
from collections import deque
from collections.abc import Callable
from typing import cast

from ldp_client.exchange.link import LinkError

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME = struct.Struct("!IBI")  # the length and the type share the first word
_SETTING = struct.Struct("!HI")
_MESSAGE = struct.Struct("!xI")  # gRPC's prefix: not compressed, and this long
_DATA, _HEADERS, _RST_STREAM, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_END_STREAM, _ACK, _END_HEADERS = 1, 1, 4
_INITIAL_WINDOW_SIZE = 4
_LARGEST_FRAME, _FIRST_WINDOW, _OUR_WINDOW = 1 << 14, (1 << 16) - 1, 1 << 30


class Stream:
    """Messages leave as flow control allows, and are kept on arrival until they are read."""

    def __init__(self, connection: Connection, number: int) -> None:
        self._connection, self.number = connection, number
        self.unsent: bytes | memoryview = b""
        self.ending = b""  # the frame that follows the last message
        self.credit = self.unreturned = 0
        self._received, self._is_over = bytearray(), False
        self._messages: deque[bytes] = deque()
        self._reader: asyncio.Future[None] | None = None

    def send(self, message: bytes) -> None:
        self.unsent = memoryview(b"".join([self.unsent, _MESSAGE.pack(len(message)), message]))
        self._connection.flush(self)

    def end(self, trailers: bytes = b"") -> None:
        """Send nothing more. Only a server has `trailers`."""
        kind, flags = (_HEADERS, _END_HEADERS) if trailers else (_DATA, 0)
        self.ending = _frame(kind, flags | _END_STREAM, self.number, trailers)
        self._connection.flush(self)

    async def receive(self) -> bytes:
        while not self._messages:
            if self._is_over:
                raise LinkError("the other end hung up")
            self._reader = self._connection.loop.create_future()
            await self._reader
        return self._messages.popleft()

    def feed(self, data: bytes, is_over: bool) -> None:
        self._received += data
        while len(self._received) >= _MESSAGE.size:
            end = _MESSAGE.size + _MESSAGE.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            self._messages.append(bytes(self._received[_MESSAGE.size : end]))
            del self._received[:end]
        self._is_over |= is_over
        if (self._messages or is_over) and self._reader and not self._reader.done():
            self._reader.set_result(None)


class Connection(asyncio.BufferedProtocol):
    """A server has `on_call`, which is given each new stream and its encoded headers.

    Every read is copied out at once, so all the connections of a loop can share one `buffer`.
    """

    def __init__(
        self, buffer: memoryview, on_call: Callable[[Stream, bytes], None] | None = None
    ) -> None:
        self._buffer, self._on_call = buffer, on_call
        self.loop = asyncio.get_running_loop()
        self._streams: dict[int, Stream] = {}
        self._unread, self._start = b"", len(_PREFACE) if on_call else 0
        self._window = self._stream_window = _FIRST_WINDOW
        self._unreturned = 0
        self._outbox = [
            b"" if on_call else _PREFACE,
            _frame(_SETTINGS, 0, 0, _SETTING.pack(_INITIAL_WINDOW_SIZE, _OUR_WINDOW)),
            _frame(_WINDOW_UPDATE, 0, 0, (_OUR_WINDOW - _FIRST_WINDOW).to_bytes(4)),
        ]
        self._is_flushing = False

    def call(self, headers: bytes) -> Stream:
        stream = self._open(2 * len(self._streams) + 1)
        self.send_headers(stream, headers)
        return stream

    def send_headers(self, stream: Stream, headers: bytes) -> None:
        self._write(_frame(_HEADERS, _END_HEADERS, stream.number, headers))

    def flush(self, stream: Stream) -> None:
        while stream.unsent:
            room = min(self._window, self._stream_window + stream.credit, _LARGEST_FRAME)
            if room <= 0:
                return
            data, stream.unsent = stream.unsent[:room], stream.unsent[room:] or b""
            self._window -= len(data)
            stream.credit -= len(data)
            self._write(_frame(_DATA, 0, stream.number, data))
        if stream.ending:
            self._write(stream.ending)
            stream.ending = b""

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        for stream in self._streams.values():
            stream.feed(b"", is_over=True)

    def get_buffer(self, size_hint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, size: int) -> None:
        data, start = self._unread + self._buffer[:size], self._start
        while len(data) - start >= _FRAME.size:
            word, flags, number = _FRAME.unpack_from(data, start)
            if (end := start + _FRAME.size + (word >> 8)) > len(data):
                break
            self._handle(word & 0xFF, flags, number, data[start + _FRAME.size : end])
            start = end
        self._unread, self._start = data[start:], max(0, start - len(data))

    def _handle(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        if kind == _DATA:
            self._streams[number].feed(payload, bool(flags & _END_STREAM))
            self._return_credit(self._streams[number], len(payload))
        elif kind == _HEADERS and self._on_call:
            self._on_call(self._open(number), payload)
        elif kind == _RST_STREAM or (kind == _HEADERS and flags & _END_STREAM):
            self._streams[number].feed(b"", is_over=True)
        elif kind == _PING and not flags & _ACK:
            self._write(_frame(_PING, _ACK, 0, payload))
        elif kind == _WINDOW_UPDATE or (kind == _SETTINGS and not flags & _ACK):
            self._widen(kind, number, payload)

    def _widen(self, kind: int, number: int, payload: bytes) -> None:
        if kind == _SETTINGS:
            settings = dict(_SETTING.iter_unpack(payload))
            self._stream_window = settings.get(_INITIAL_WINDOW_SIZE, self._stream_window)
            self._write(_frame(_SETTINGS, _ACK, 0, b""))
        elif number:
            self._streams[number].credit += int.from_bytes(payload)
        else:
            self._window += int.from_bytes(payload)
        for stream in self._streams.values():
            self.flush(stream)

    def _return_credit(self, stream: Stream, size: int) -> None:
        stream.unreturned += size
        self._unreturned += size
        if self._unreturned > _OUR_WINDOW // 2:
            self._write(_frame(_WINDOW_UPDATE, 0, 0, self._unreturned.to_bytes(4)))
            self._unreturned = 0
        if stream.unreturned > _OUR_WINDOW // 2:
            self._write(_frame(_WINDOW_UPDATE, 0, stream.number, stream.unreturned.to_bytes(4)))
            stream.unreturned = 0

    def _open(self, number: int) -> Stream:
        stream = self._streams[number] = Stream(self, number)
        if self._transport.is_closing():
            stream.feed(b"", is_over=True)
        return stream

    def _write(self, frame: bytes) -> None:
        """The frames of one turn of the loop share a system call."""
        self._outbox.append(frame)
        if not self._is_flushing:
            self._is_flushing = True
            self.loop.call_soon(self._send_outbox)

    def _send_outbox(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"".join(self._outbox))
        self._outbox, self._is_flushing = [], False


def _frame(kind: int, flags: int, number: int, payload: bytes | memoryview) -> bytes:
    return _FRAME.pack(len(payload) << 8 | kind, flags, number) + payload
