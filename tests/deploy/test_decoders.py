"""Golden bytes, and a seeded fuzz: every decoder gives a value or a clear error, never a crash."""

import asyncio
import random
from contextlib import aclosing, suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ldp_client.transport.envelopes import Credential
from ldp_client.transport.history import Chain
from ldp_client.transport.invites import Invite
from ldp_client.transport.rosters import decode_names, encode_names, encode_roster, keyed_finder
from ldp_client.transport.session import read_notice
from ldp_client.transport.signing import ForgedError, _statement, digest, read_signed, sign
from ldp_client.transport.submissions import MemberKeys, decode_submission, encode_submission
from ldp_client.transport.terms import StudyTerms
from ldp_client.wire.exchange_pb2 import (
    Notice,
    Receipt,
    Record,
    Request,
    Signed,
    Terms,
    Visit,
    Wanted,
)
from ldp_common.errors import LdpError, MalformedError
from ldp_server.service.storage.replay import resume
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
    signed = sign(SIGNER, Notice(plan=b"plan"), b"context")
    golden = "93cb095d9f177016df304f974021acc41d695640778913477017601cf5af952b"
    assert digest(signed).hex() == golden
    assert read_signed(Notice, signed, PUBLIC_KEY, b"context").plan
    for kind, context in [(Notice, b"other"), (Receipt, b"context")]:
        with pytest.raises(ForgedError):
            read_signed(kind, signed, PUBLIC_KEY, context)


def test_fuzz_what_a_device_reads(deployment):
    terms = deployment.start().message
    signed_terms = StudyTerms(sign(SIGNER, terms), PUBLIC_KEY)
    plan = resume(deployment.store, 0).engine.next_step().outcome
    context, path = digest(signed_terms.signed), deployment.invite("ana")

    def read_invite(text):
        path.write_bytes(text)
        return Invite.read(path)

    for decode, valid in [
        (lambda signed: StudyTerms(signed, PUBLIC_KEY).study, signed_terms.signed),
        (
            lambda b: StudyTerms(signed_as(Terms, b), PUBLIC_KEY).describe(),
            terms.SerializeToString(),
        ),
        (
            lambda body: read_notice(signed_terms, signed_as(Notice, body, context)),
            Notice(plan=plan).SerializeToString(),
        ),
        (
            lambda body: read_signed(Receipt, signed_as(Receipt, body), PUBLIC_KEY),
            Receipt(verdicts=b"\0", checkpoint={"records": 3}, refusal="no").SerializeToString(),
        ),
        (lambda signed: Chain(PUBLIC_KEY, []).add(signed), sign(SIGNER, Record(kind=1))),
        (lambda roster: decode_names(roster, 4), encode_names(NAMES)),
        (lambda roster: keyed_finder(roster, 4)("ana"), encode_roster(NAMES, b"key")[0]),
        (read_invite, path.read_bytes()),
    ]:
        assert refusals(decode, valid) > 100


def test_a_device_refuses_a_unit_of_privacy_that_it_does_not_know(deployment):
    terms = deployment.start().message
    assert "one edge: whether" in StudyTerms(sign(SIGNER, terms), PUBLIC_KEY).describe()
    terms.unit = 99
    with pytest.raises(MalformedError, match="unit of privacy"):
        StudyTerms(sign(SIGNER, terms), PUBLIC_KEY).study  # noqa: B018


def test_a_roster_of_names_that_inflates_without_end_or_repeats_one_is_refused():
    for names in (["a" * 10_000_000, "b"], ["a", "a"], ["a"]):
        with pytest.raises(MalformedError):
            decode_names(encode_names(names), 2)


async def test_fuzz_what_an_aggregator_reads(deployment):
    terms, key = deployment.start(), deployment.device("ana").invite.member_key
    credential = Credential(key, terms.digest)

    def visit_with(request):
        return Visit(handle=credential.handle, request=request, tag=credential.tag(request))

    request = Request(purpose=1, skip=[2], member_steps=[1, 2]).SerializeToString()
    visits = [*map(visit_with, mutants(request, 200))]
    wanted = [
        Wanted(terms="s"),
        Wanted(studies=True),
        Wanted(log=1),
        Wanted(visit=visit_with(request)),
    ]
    requests = [mutant for each in wanted for mutant in mutants(each.SerializeToString(), 200)]
    async with deployment.serving() as aggregator:
        live = await opened(aggregator)
        for mutant in requests:
            with suppress(MalformedError):
                await aggregator.fetch(mutant)
        for visit in visits:
            with suppress(MalformedError, TimeoutError):
                async with (
                    aclosing(aggregator.follow(visit.SerializeToString())) as replies,
                    asyncio.timeout(0.002),
                ):
                    await anext(replies)
        aggregator.refusals = 0
        genuine = deployment.submission(live, "ana")
        for mutant in mutants(genuine):
            await aggregator.submit(mutant)
        stored = {report for _, _, report in deployment.counted()}
        assert stored <= set(decode_submission(genuine)[2].values())
        for report in mutants(b"\1\2", 200):
            await aggregator.submit(deployment.submission(live, "ben", report=report))
        assert aggregator.refusals > 400
        assert not live.engine.is_over
