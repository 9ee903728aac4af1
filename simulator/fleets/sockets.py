"""Bytes on the wire, as the kernel counted them."""

import contextlib
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

# Where struct tcp_info keeps bytes_received, bytes_sent and bytes_retrans, since Linux 4.19.
_COUNTERS = struct.Struct("=128xQ64xQQ")


def traffic_to(port: int) -> dict[int, tuple[int, int]]:
    """The bytes sent and received on each of this process's connections to a port, by local port.

    Empty where the system does not tell.
    """
    if sys.platform != "linux":
        return {}
    traffic = {}
    for entry in list(Path("/proc/self/fd").iterdir()):
        # Most are other kinds of file, or are not connected.
        with contextlib.suppress(OSError, struct.error), _borrowed(int(entry.name)) as connection:
            info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _COUNTERS.size)
            if connection.getpeername()[1] == port:
                received, sent, resent = _COUNTERS.unpack(info)
                traffic[connection.getsockname()[1]] = sent - resent, received
    return traffic


@contextlib.contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    connection = socket.socket(fileno=descriptor)
    try:
        yield connection
    finally:
        connection.detach()
