"""The clients on each connection. Neighbouring parties work out their answers together.

NumPy takes as long to answer for one member as for hundreds, and a member's noise does not depend
on its company, so this changes no report.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ldp_client.core.questions import Plan
from ldp_client.transport.submissions import MAX_SUBMISSION_BYTES, TAG_BYTES
from ldp_common.arrays import Ints, chunks
from simulator.fleets.population import Batch, Population

_ANSWERING_TOGETHER = 1 << 16


@dataclass(frozen=True, eq=False)
class Party:
    members: Ints
    _cohort: _Cohort
    _place: int

    def answer(self, plan: Plan) -> list[dict[int, bytes]]:
        """The reports of those who are asked and present, in lots that each fit a submission."""
        return self._cohort.lots(plan, self._place)


def parties_of(population: Population, size: int) -> list[Party]:
    parties = []
    for batch in population.batches(size * max(1, _ANSWERING_TOGETHER // size)):
        cohort, members = _Cohort(batch, size), batch.devices.members
        for place, start in enumerate(range(0, len(members), size)):
            parties.append(Party(members[start : start + size], cohort, place))
    return parties


class _Cohort:
    def __init__(self, batch: Batch, party_size: int) -> None:
        self._batch, self._party_size = batch, party_size
        self._lots: dict[tuple[int, int], list[dict[int, bytes]]] = defaultdict(list)

    def lots(self, plan: Plan, place: int) -> list[dict[int, bytes]]:
        if plan.round not in self._batch.devices.charged_rounds:
            self._answer(plan)
        return self._lots.pop((plan.round, place), [])

    def _answer(self, plan: Plan) -> None:
        reports = self._batch.answer(plan)
        places = (reports.members - self._batch.devices.members[0]) // self._party_size
        full = chunks(reports.data.sizes + TAG_BYTES, MAX_SUBMISSION_BYTES // 4)
        cuts = {*np.flatnonzero(np.diff(places, prepend=-1)).tolist(), *(lot.stop for lot in full)}
        members, rows = reports.members.tolist(), reports.data.to_bytes()
        for start, stop in pairwise(sorted(cuts)):
            lot = dict(zip(members[start:stop], rows[start:stop], strict=True))
            self._lots[plan.round, int(places[start])].append(lot)
