"""Reports on their way to the aggregator, each tagged with its member's key."""

import hmac
import operator
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2s

import numpy as np

from ldp_client.core.codec.messages import parse
from ldp_client.core.codec.reports import Reports
from ldp_client.transport.signing import digest
from ldp_client.wire.exchange_pb2 import Submission
from ldp_common.arrays import Ints, Rows
from ldp_common.errors import MalformedError

KEY_BYTES = 32
# A forger can only guess by sending, and one guess in 2^64 succeeds.
TAG_BYTES = 8
MAX_SUBMISSION_BYTES = 4 << 20


@dataclass(frozen=True, repr=False)
class MemberKeys:
    """The keys of consecutive members, joined."""

    joined: bytes
    first: int = 0

    def part(self, first: int, count: int) -> MemberKeys:
        start = (first - self.first) * KEY_BYTES
        return MemberKeys(self.joined[start : start + count * KEY_BYTES], first)

    def key_of(self, member: int) -> bytes:
        start = (member - self.first) * KEY_BYTES
        return self.joined[start : start + KEY_BYTES]

    def joint_key(self, members: Sequence[int] | Ints) -> bytes:
        """A key that only the holder of all of theirs can have. For one member, it is its own."""
        if len(members) == 1:
            return self.key_of(int(members[0]))
        keys = np.frombuffer(self.joined, np.uint8).reshape(-1, KEY_BYTES)
        return digest(keys[np.asarray(members) - self.first].tobytes())

    def tag(self, context: bytes, member: int, report: bytes) -> bytes:
        return blake2s(context + report, key=self.key_of(member), digest_size=TAG_BYTES).digest()

    def tagged(self, context: bytes, reports: dict[int, bytes]) -> dict[int, bytes]:
        return {member: row + self.tag(context, member, row) for member, row in reports.items()}

    def first_forged(self, context: bytes, rows: Iterable[tuple[int, bytes]]) -> int | None:
        """The first member whose tagged report has the wrong tag."""
        end = self.first + len(self.joined) // KEY_BYTES
        for member, row in rows:
            tag = self.tag(context, member, row[:-TAG_BYTES])
            if not (self.first <= member < end and hmac.compare_digest(tag, row[-TAG_BYTES:])):
                return member
        return None


def round_context(signed_terms: bytes, plan: bytes) -> bytes:
    """Ties a tag to one round of one study of one aggregator."""
    return digest(digest(signed_terms) + plan)


def untagged(tagged: Reports) -> Reports:
    data = tagged.data
    kept = np.ones(len(data.values), bool)
    kept[data.offsets[1:, None] - np.arange(1, TAG_BYTES + 1)] = False
    return replace(tagged, data=Rows.of_sizes(data.values[kept], data.sizes - TAG_BYTES))


def steps_of(members: Collection[int]) -> list[int]:
    return list(map(operator.sub, members, [0, *members], strict=False))


def encode_submission(study: int, round_number: int, tagged: dict[int, bytes]) -> bytes:
    return Submission(
        study=study,
        round=round_number,
        member_steps=steps_of(tagged),
        sizes=list(map(len, tagged.values()))[:-1],
        data=b"".join(tagged.values()),
    ).SerializeToString()


def decode_submission(encoded: bytes) -> tuple[int, int, dict[int, bytes]]:
    """The study's number, the round, and the tagged report of each member, in ascending order."""
    if len(encoded) > MAX_SUBMISSION_BYTES:
        raise MalformedError(f"a submission may have at most {MAX_SUBMISSION_BYTES:,} bytes")
    message = parse(Submission, encoded)
    data, rows, member, start = message.data, {}, 0, 0
    if len(message.member_steps) != len(message.sizes) + 1:
        raise MalformedError("the members and sizes of a submission do not agree")
    sizes = [*message.sizes, len(data) - sum(message.sizes)]
    if min(sizes) < TAG_BYTES:
        raise MalformedError("a report is too short to hold its tag")
    for step, size in zip(message.member_steps, sizes, strict=True):
        member += step
        rows[member] = data[start : start + size]
        start += size
    if len(rows) < len(sizes):
        raise MalformedError("a submission has two reports from one member")
    return message.study, message.round, rows
