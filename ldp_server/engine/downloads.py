"""A cap on what one device downloads in a study, the roster aside.

A broker hands every plan to every device, so all of a study's plans must fit the cap together.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from ldp_common.errors import InputError

if TYPE_CHECKING:
    from ldp_client.core.questions import Study
    from ldp_server.engine.contract import Protocol

HELP = "the most that a device downloads, like 256KB, besides the roster (default: no cap)"

_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20}
# Upper bounds. A study has its terms and the notice of its end; a round, a signature and a receipt.
_STUDY_BYTES, ROUND_BYTES = 280, 200


def byte_count(size: str | int) -> int:
    """A user's size, like 256KB or 1.5 MiB, in bytes."""
    match = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?([a-z]*)", str(size).strip().lower())
    count = int(Decimal(match[1]) * _UNITS.get(match[2], 0)) if match else 0
    if 0 < count < 1 << 63:  # the terms hold it in 64 bits
        return count
    raise InputError(f"a download cap is a size above 0, like 256KB or 2MiB, not {size!r}")


def room_after(plans: Sequence[bytes], study: Study) -> float:
    """The bytes that are left for the next plan."""
    spent = _STUDY_BYTES + len(study.name.encode()) + sum(len(plan) + ROUND_BYTES for plan in plans)
    return (study.max_download or math.inf) - spent - ROUND_BYTES


def check_cap(study: Study, protocol: Protocol) -> None:
    """Refuse a cap that the study might outgrow, before any budget is spent on it."""
    # Even a plan that treats everyone alike grows with the roster: zlib gains at most 1,000-fold.
    plan = study.nodes + 2500 if protocol.groups_everyone else study.nodes // 500 + 100
    needed = protocol.max_rounds * (plan + len(study.name.encode()) + ROUND_BYTES)
    if (lacking := needed - room_after([], study)) > 0:
        advice = "; cascade can list fewer members" * protocol.groups_everyone
        raise InputError(
            f"for {study.nodes:,} members, {protocol.name} needs a download cap of at least "
            f"{study.max_download + lacking:,} bytes, not {study.max_download:,}{advice}"
        )
