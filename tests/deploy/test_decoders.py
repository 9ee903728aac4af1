"""Golden bytes, and a seeded fuzz: every decoder gives a value or a clear error, never a crash."""

import asyncio
import random
from contextlib import aclosing, suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport.history import Chain
from ldp_client.transport.invites import Invite
from ldp_client.transport.rosters import decode_roster, encode_roster
from ldp_client.transport.session import StudyTerms, _read_notice
from ldp_client.transport.signing import ForgedError, _statement, digest, read_signed, sign
from ldp_client.transport.submissions import MemberKeys, decode_submission, encode_submission
from ldp_client.wire.exchange_pb2 import (
    Notice,
    Receipt,
    Record,
    Signed,
    Subscription,
    Terms,
    Wanted,
)
from ldp_common.errors import LdpError, MalformedError
from tests.deploy.harness import NAMES, opened

SIGNER = Ed25519PrivateKey.from_private_bytes(bytes(32))
PUBLIC_KEY = SIGNER.public_key().public_bytes_raw()


def mutants(valid, count=400):
    rng = random.Random(0)
    for _ in range(count):
        mutant = bytearray(valid)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(mutant) + 1)
            insert = rng.choice([rng.randbytes(1), rng.randbytes(4), b"", b"\xff" * 9 + b"\1"])
            mutant[start : start + rng.choice([0, 1, 1, 1, 5])] = insert
        if mutant != valid:
            yield bytes(mutant)


def refusals(decode, valid):
    decode(valid)
    refused = 0
    for mutant in mutants(valid):
        try:
            decode(mutant)
        except LdpError:
            refused += 1
    return refused


def signed_as(kind, body, context=b""):
    """What a dishonest aggregator could send: any bytes, with a good signature."""
    signature = SIGNER.sign(_statement(kind, context, body))
    return Signed(body=body, signature=signature).SerializeToString()


def test_golden_submission():
    tagged = MemberKeys(bytes(range(128))).tagged(bytes(32), {1: b"\1\4", 3: b"\1\5"})
    encoded = encode_submission(7, 2, tagged)
    golden = "080710021a02010222010a2a1401045cb7a52ed98691650105ef311391e7c77b0d"
    assert encoded.hex() == golden
    study, number, rows = decode_submission(encoded)
    assert (study, number, list(rows), rows[3][:2]) == (7, 2, [1, 3], b"\1\5")


def test_golden_signature_holds_only_for_its_type_and_context():
    signed = sign(SIGNER, Notice(failed=True), b"context")
    golden = "84c6d5425aafdd1c522ab6eff7eea29500932c956c3463afc6c2a0380ea4d0e5"
    assert digest(signed).hex() == golden
    assert read_signed(Notice, signed, PUBLIC_KEY, b"context").failed
    for kind, context in [(Notice, b"other"), (Receipt, b"context")]:
        with pytest.raises(ForgedError):
            read_signed(kind, signed, PUBLIC_KEY, context)


def test_fuzz_what_a_device_reads(deployment):
    terms = deployment.start().terms
    offer = StudyTerms(sign(SIGNER, terms), PUBLIC_KEY)
    plan = deployment.store.resume(0)[1].next_step().outcome
    context, path = digest(offer.signed), deployment.invite("ana")

    def read_invite(text):
        path.write_bytes(text)
        return Invite.read(path)

    for decode, valid in [
        (lambda signed: StudyTerms(signed, PUBLIC_KEY).study, offer.signed),
        (
            lambda b: StudyTerms(signed_as(Terms, b), PUBLIC_KEY).describe(),
            terms.SerializeToString(),
        ),
        (
            lambda body: _read_notice(offer, signed_as(Notice, body, context)),
            Notice(plan=plan).SerializeToString(),
        ),
        (
            lambda body: read_signed(Receipt, signed_as(Receipt, body), PUBLIC_KEY),
            Receipt(verdicts=b"\0", checkpoint={"records": 3}, refusal="no").SerializeToString(),
        ),
        (lambda signed: Chain(PUBLIC_KEY, []).add(signed), sign(SIGNER, Record(kind=1))),
        (lambda roster: decode_roster(roster, 4), encode_roster(NAMES)),
        (read_invite, path.read_bytes()),
    ]:
        assert refusals(decode, valid) > 100


def test_a_roster_of_many_blocks_is_read_whole_or_refused():
    names = [f"Zo\xeb {number**3}" for number in range(20_000)]
    encoded = encode_roster(names)
    assert decode_roster(encoded, len(names)) == names
    repeating = encode_roster([*names[:-1], names[0]])
    for roster, nodes in [
        (encoded, 19_999),
        (encoded, 20_001),
        (encoded[:-1], 20_000),
        (repeating, 20_000),
    ]:
        with pytest.raises(MalformedError):
            decode_roster(roster, nodes)


def test_names_that_share_a_hash_are_still_different(monkeypatch):
    monkeypatch.setattr("ldp_client.transport.rosters.hash", len, raising=False)
    assert decode_roster(encode_roster(["ana", "bob"]), 2) == ["ana", "bob"]
    with pytest.raises(MalformedError, match="different names"):
        decode_roster(encode_roster(["ana", "bob", "ana"]), 3)


def test_a_roster_that_inflates_without_end_or_repeats_a_name_is_refused():
    for names in (["a" * 10_000_000, "b"], ["a", "a"]):
        with pytest.raises(MalformedError):
            decode_roster(encode_roster(names), 2)


async def test_fuzz_what_an_aggregator_reads(deployment):
    offer = deployment.start()
    subscription = Subscription(member_steps=[1, 2])
    wanted = [
        Wanted(terms="s"),
        Wanted(roster=offer.terms.roster_digest),
        Wanted(log=1),
        Wanted(notice=subscription),
    ]
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        for request in wanted:
            for mutant in mutants(request.SerializeToString(), 200):
                with suppress(MalformedError):
                    await aggregator.fetch(mutant)
        for mutant in mutants(subscription.SerializeToString(), 200):
            with suppress(MalformedError, TimeoutError):
                async with aclosing(aggregator.follow(mutant)) as notices, asyncio.timeout(0.002):
                    await anext(notices)
        genuine = deployment.submission(live, "ana")
        for mutant in mutants(genuine):
            await aggregator.submit(mutant)
        stored = {report for _, _, report in deployment.counted()}
        assert stored <= set(decode_submission(genuine)[2].values())
        for report in mutants(b"\1\2", 200):
            await aggregator.submit(deployment.submission(live, "ben", report=report))
        assert aggregator.refusals > 400
        assert not live.is_over
