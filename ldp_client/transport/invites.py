"""How to find and recognise an aggregator, and a member's credential for it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ldp_client.transport.link import split_address
from ldp_client.transport.submissions import KEY_BYTES
from ldp_common.errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class Card:
    """`authority` is the PEM certificate that signs the aggregator's TLS certificates."""

    address: str
    broker: str | None
    public_key: bytes
    authority: str

    @classmethod
    def read(cls, path: Path) -> Card:
        """From a card or an invite."""
        fields = _read(path, "address", "broker", "public_key", "authority")
        split_address(fields["address"])
        fields["broker"] = fields["broker"] or None
        return cls(**fields)

    def encode(self, **more: str) -> bytes:
        text = {"broker": self.broker or "", "public_key": self.public_key.hex()}
        fields = {"format": FORMAT} | more | vars(self) | text
        return json.dumps(fields, separators=(",\n ", ": ")).encode()  # `indent` is far slower


@dataclass(frozen=True)
class Invite:
    card: Card
    member: str
    member_key: bytes = field(repr=False)

    @classmethod
    def read(cls, path: Path) -> Invite:
        return cls(Card.read(path), **_read(path, "member", "member_key"))

    def encode(self) -> bytes:
        return self.card.encode(member=self.member, member_key=self.member_key.hex())


def _read(path: Path, *names: str) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
        version = document["format"]
        if version == FORMAT:
            return {name: _field(name, document[name]) for name in names}
    except ValueError, KeyError, TypeError, RecursionError:
        raise InputError(f"{path} is damaged, or was not written by `ldp-server invite`") from None
    raise InputError(f"{path} has format {version!r}, and this release reads format {FORMAT}")


def _field(name: str, value: object) -> str | bytes:
    if not isinstance(value, str):
        raise TypeError(name)
    if not name.endswith("_key"):
        return value
    if len(key := bytes.fromhex(value)) != KEY_BYTES:
        raise ValueError(name)
    return key
