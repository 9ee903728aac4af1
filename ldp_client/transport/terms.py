"""What a device agrees to by joining a study, as the aggregator signed it."""

from dataclasses import dataclass
from functools import cached_property

from ldp_client.core.codec.plans import MAX_ROUNDS
from ldp_client.core.epsilon import DELTA_UNIT, LARGEST, UNIT
from ldp_client.core.labels import MAX_CHOICES
from ldp_client.core.questions import Study
from ldp_client.transport.link import Link
from ldp_client.transport.rosters import MAX_MEMBERS
from ldp_client.transport.signing import ForgedError, digest, read_signed
from ldp_client.wire.exchange_pb2 import UNIT_ARC, UNIT_EDGE, Studies, Terms, Wanted
from ldp_common.errors import MalformedError

# For each unit of privacy: its name, and the secret that it stands for.
UNITS = {
    UNIT_EDGE: ("edge", "whether you and any one other member are in contact"),
    UNIT_ARC: (
        "arc",
        "one direction of one contact; a mutual contact is two, and can lose twice as much",
    ),
}
_ENVELOPE_BYTES = 500  # signatures, a receipt and a round's questions or counts, roughly


@dataclass(frozen=True)
class StudyTerms:
    """A study's signed terms, and the key of the aggregator that signed them."""

    signed: bytes
    public_key: bytes

    @cached_property
    def message(self) -> Terms:
        terms = read_signed(Terms, self.signed, self.public_key)
        if not (
            2 <= terms.nodes <= MAX_MEMBERS
            and 1 <= terms.epsilon_device <= LARGEST * UNIT
            and 1 <= terms.max_rounds <= MAX_ROUNDS
            and terms.method.isprintable()
            and terms.label_epsilon <= LARGEST * UNIT
            and len(set(terms.label_set)) == len(terms.label_set) <= MAX_CHOICES
            and (len(terms.label_set) >= 2 if terms.label_epsilon else not terms.label_set)
        ):
            raise MalformedError(f"the terms of study {terms.study!r} are out of range")
        return terms

    @cached_property
    def study(self) -> Study:
        """No question is answered without this, so it refuses what the device cannot cost."""
        terms = self.message
        if terms.unit not in UNITS:
            raise MalformedError(
                f"study {terms.study!r} has a unit of privacy that this release does not know"
            )
        losses = terms.epsilon_edge, terms.epsilon_device, terms.delta
        labels = tuple(terms.label_set), terms.label_epsilon
        return Study(
            terms.study,
            terms.method,
            terms.nodes,
            *losses,
            terms.max_download,
            *labels,
            terms.unit == UNIT_ARC,
        )

    @cached_property
    def digest(self) -> bytes:
        return digest(self.signed)

    @property
    def name(self) -> str:
        return self.message.study

    @property
    def number(self) -> int:
        return self.message.number

    @property
    def unit(self) -> tuple[str, str]:
        return UNITS.get(self.message.unit, ("unknown unit", "this release cannot take part"))

    def describe(self) -> str:
        """The cost, as far as it is known before any plan."""
        terms, (unit, secret) = self.message, self.unit
        delta = f"\n  delta:   {terms.delta / DELTA_UNIT:g}, with either epsilon"
        label = (
            f"  label:   yours, randomised once, at {terms.label_epsilon / UNIT:g} of the label "
            f"budget; one of {', '.join(map(repr, terms.label_set))}\n"
        )
        cap = f", and {terms.max_download:,} down in all"
        return (
            f"study {terms.study!r}: {terms.method} over {terms.nodes:,} members\n"
            f"  secret:  one {unit}: {secret}\n"
            f"  privacy: up to {terms.epsilon_device / UNIT:g} of a device's budget; one {unit} "
            f"loses up to {terms.epsilon_edge / UNIT:g} if the aggregator is honest\n"
            f"{label if terms.label_epsilon else ''}"
            f"  output:  may name each member who joins, and names no other\n"
            f"  roster:  {terms.roster_bytes:,} bytes, unless it is cached\n"
            f"  rounds:  up to {terms.max_rounds}; each one that asks this device takes up to "
            f"about {terms.nodes + _ENVELOPE_BYTES:,} bytes down and "
            f"{terms.nodes // 8 + _ENVELOPE_BYTES:,} up"
            f"{cap if terms.max_download else ''}{delta if terms.delta else ''}"
        )


@dataclass(frozen=True)
class OpenStudies:
    terms: list[StudyTerms]
    begun: int

    def has_ended(self, study: StudyTerms) -> bool:
        return study.number < self.begun and study not in self.terms


async def fetch_terms(link: Link, public_key: bytes, study: str) -> StudyTerms | None:
    def read(signed: bytes) -> StudyTerms | None:
        if not signed:
            return None
        if (terms := StudyTerms(signed, public_key)).name != study:
            raise ForgedError(f"the terms are not those of study {study!r}")
        return terms

    return await link.fetch(Wanted(terms=study).SerializeToString(), read)


async def fetch_open_studies(link: Link, public_key: bytes) -> OpenStudies:
    wanted = Wanted(studies=True).SerializeToString()
    studies = await link.fetch(wanted, lambda signed: read_signed(Studies, signed, public_key))
    return OpenStudies([StudyTerms(signed, public_key) for signed in studies.open], studies.begun)
