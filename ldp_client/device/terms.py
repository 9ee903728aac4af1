"""A study's terms with their delta, which a device accepts only if its owner allowed one."""

from __future__ import annotations

from dataclasses import replace

from ldp_client.epsilon import DELTA_UNIT
from ldp_client.exchange.attendance import Offer
from ldp_client.questions import Study


def study_of(offer: Offer) -> Study:
    return replace(offer.study, delta=offer.terms.delta)


def describe(offer: Offer) -> str:
    delta = offer.terms.delta / DELTA_UNIT
    return offer.describe() + f"\n  delta:   {delta:g}, with either epsilon" * bool(delta)
