"""Reading a protobuf message that someone else wrote."""

from google.protobuf.message import DecodeError, Message

from ldp_common.errors import MalformedError


def parse[M: Message](kind: type[M], encoded: bytes) -> M:
    try:
        return kind.FromString(encoded)
    except (DecodeError, UnicodeDecodeError) as error:
        raise MalformedError(f"not a valid {kind.DESCRIPTOR.name} message") from error
