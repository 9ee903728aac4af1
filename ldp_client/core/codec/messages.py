"""Reading a protobuf message that someone else wrote."""

from __future__ import annotations

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from ldp_common.errors import MalformedError

M = TypeVar("M", bound=Message)


def parse(kind: type[M], encoded: bytes) -> M:
    try:
        return kind.FromString(encoded)
    except (DecodeError, UnicodeDecodeError) as error:
        raise MalformedError(f"not a valid {kind.DESCRIPTOR.name} message") from error
