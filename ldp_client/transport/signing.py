"""The aggregator's signatures."""

import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from google.protobuf.message import Message

from ldp_client.core.codec.messages import parse
from ldp_client.wire.exchange_pb2 import Signed
from ldp_common.errors import MalformedError


class ForgedError(MalformedError):
    """A message is not from whom it claims, or is not about what was asked."""


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def sign(key: Ed25519PrivateKey, message: Message, context: bytes = b"") -> bytes:
    body = message.SerializeToString()
    signature = key.sign(_statement(type(message), context, body))
    return Signed(body=body, signature=signature).SerializeToString()


def read_signed[M: Message](
    kind: type[M], encoded: bytes, public_key: bytes, context: bytes = b""
) -> M:
    try:
        signed = parse(Signed, encoded)
        statement = _statement(kind, context, signed.body)
        Ed25519PublicKey.from_public_bytes(public_key).verify(signed.signature, statement)
    except (InvalidSignature, MalformedError) as error:
        name = kind.DESCRIPTOR.name
        raise ForgedError(f"a {name} message lacks the aggregator's signature") from error
    return parse(kind, signed.body)


def _statement(kind: type[Message], context: bytes, body: bytes) -> bytes:
    return kind.DESCRIPTOR.full_name.encode() + b"\0" + context + digest(body)
