"""A cap on what one device downloads in a study: its terms, and each plan that asks it."""

import math
import re
from decimal import Decimal

lazy import numpy as np

from ldp_common.errors import InputError
lazy from ldp_client.core.questions import Study
lazy from ldp_common.arrays import Flags
lazy from ldp_server.engine.contract import Protocol

HELP = "the most that a device downloads, like 256KB, besides the roster (default: no cap)"

_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20}
# Upper bounds. A study has its terms and the notice of its end; a round, a signature and a receipt.
_STUDY_BYTES, ROUND_BYTES = 340, 240
# A protocol with more rounds than this is taken to ask each member in only this many.
USUAL_TURNS = 6


def byte_count(size: str | int) -> int:
    """A user's size, like 256KB or 1.5 MiB, in bytes."""
    match = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?([a-z]*)", str(size).strip().lower())
    count = int(Decimal(match[1]) * _UNITS.get(match[2], 0)) if match else 0
    if 0 < count < 1 << 63:  # the terms hold it in 64 bits
        return count
    raise InputError(f"a download cap is a size above 0, like 256KB or 2MiB, not {size!r}")


class Downloads:
    """The bytes that each member has been sent so far. Without a cap it counts nothing."""

    def __init__(self, study: Study) -> None:
        self._cap = study.max_download
        terms = _STUDY_BYTES + len(study.name.encode()) + len(study.method.encode())
        self._bytes = np.full(study.nodes if self._cap else 0, terms)

    def add(self, plan: bytes, asked: Flags) -> None:
        if self._cap:
            self._bytes[asked] += len(plan) + ROUND_BYTES

    def room(self, asked: Flags | slice = slice(None)) -> float:
        """The longest plan that all of these members can still take."""
        if not self._cap:
            return math.inf
        return self._cap - int(self._bytes[asked].max(initial=0)) - ROUND_BYTES


def check_cap(study: Study, protocol: Protocol) -> None:
    """Refuse a cap that the study might outgrow, before any budget is spent on it."""
    # Even a plan that treats everyone alike grows with the roster: zlib gains at most 1,000-fold.
    plan = study.nodes + 2500 if protocol.groups_everyone else study.nodes // 500 + 100
    needed = min(protocol.max_rounds, USUAL_TURNS) * (plan + len(study.name.encode()) + ROUND_BYTES)
    if protocol.max_rounds > 1:
        needed += study.nodes // 6  # round 2 says who joined, in a little over a bit a member
    if (lacking := needed - Downloads(study).room()) > 0:
        advice = "; cascade can list fewer members" * protocol.groups_everyone
        raise InputError(
            f"for {study.nodes:,} members, {protocol.name} needs a download cap of at least "
            f"{study.max_download + lacking:,} bytes, not {study.max_download:,}{advice}"
        )
