"""Checking the aggregator's log: every record signed, chained, and as it was seen before."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ldp_client.core.codec.messages import parse
from ldp_client.transport.link import Link
from ldp_client.transport.signing import digest, read_signed
from ldp_client.wire.exchange_pb2 import Checkpoint, LogPage, Record, Signed, Wanted
from ldp_common.errors import InputError, LdpError, MalformedError


class HistoryError(LdpError):
    """The aggregator's history has been altered, cut short or forked."""


def head_of(signed_record: bytes) -> bytes:
    return digest(parse(Signed, signed_record).body)


def format_checkpoint(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.records}:{checkpoint.head.hex()}"


def parse_checkpoint(text: str) -> Checkpoint:
    if not (match := re.fullmatch(r"([0-9]{1,18}):((?:[0-9a-f]{64})?)", text)):
        raise InputError(f"a checkpoint is a number, a colon and 64 hex digits, not {text!r}")
    return Checkpoint(records=int(match[1]), head=bytes.fromhex(match[2]))


class Chain:
    """Takes the log's records in order. Each of `seen` must turn out to lie on it."""

    def __init__(self, public_key: bytes, seen: Iterable[Checkpoint]) -> None:
        self.tip = Checkpoint()
        self._public_key = public_key
        self._seen = defaultdict(set)
        for checkpoint in seen:
            self._seen[checkpoint.records].add(checkpoint.head)

    def add(self, signed: bytes) -> Record:
        position = self.tip.records + 1
        try:
            record = read_signed(Record, signed, self._public_key)
        except MalformedError as error:
            raise HistoryError(f"record {position} is altered: its signature is wrong") from error
        if record.previous != self.tip.head:
            raise HistoryError(f"record {position} is missing, or does not follow the one before")
        self.tip = Checkpoint(records=position, head=head_of(signed))
        if self._seen.get(position, set()) - {self.tip.head}:
            raise HistoryError(f"the log was rewritten or forked at or before record {position}")
        return record

    def finish(self) -> Checkpoint:
        if (furthest := max(self._seen, default=0)) > self.tip.records:
            raise HistoryError(f"the log has {self.tip.records} records, but once had {furthest}")
        return self.tip


async def witness(link: Link, public_key: bytes, seen: Iterable[Checkpoint]) -> Checkpoint:
    """Download the log and check it. Returns a checkpoint to keep for next time."""
    chain = Chain(public_key, seen)
    while True:
        wanted = Wanted(log=chain.tip.records).SerializeToString()
        page = await link.fetch(wanted, lambda encoded: parse(LogPage, encoded))
        if not page.records:
            return chain.finish()
        for signed in page.records:
            chain.add(signed)
