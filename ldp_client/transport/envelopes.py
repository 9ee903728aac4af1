"""A member's requests carry its tag, and only it can open the replies, even through a broker."""

import hmac
import os
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2s

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ldp_client.transport.signing import ForgedError
from ldp_client.transport.submissions import TAG_BYTES
from ldp_client.wire.exchange_pb2 import Visit

HANDLE_BYTES = 8
_NONCE_BYTES = 12


@dataclass(frozen=True, repr=False)
class Credential:
    """One member's key, bound to one study by the digest of its signed terms."""

    key: bytes
    terms_digest: bytes

    @property
    def handle(self) -> bytes:
        return self._derive(b"handle", HANDLE_BYTES)

    def tag(self, request: bytes) -> bytes:
        return self._derive(b"visit", TAG_BYTES, request)

    def made(self, visit: Visit) -> bool:
        return hmac.compare_digest(self.tag(visit.request), visit.tag)

    def seal(self, content: bytes, is_roster: bool = False) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, content, bytes([is_roster]))

    def unseal(self, box: bytes, is_roster: bool = False) -> bytes:
        nonce, sealed = box[:_NONCE_BYTES], box[_NONCE_BYTES:]
        try:
            return self._cipher.decrypt(nonce, sealed, bytes([is_roster]))
        except InvalidTag, ValueError:
            raise ForgedError("a reply was not sealed for this member") from None

    @cached_property
    def _cipher(self) -> AESGCM:
        return AESGCM(self._derive(b"envelope", 32))

    def _derive(self, purpose: bytes, size: int, data: bytes = b"") -> bytes:
        message = self.terms_digest + data
        return blake2s(message, key=self.key, person=purpose, digest_size=size).digest()
