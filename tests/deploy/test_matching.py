"""Whatever roster an aggregator signs, finding contacts in it tells the aggregator nothing."""

import numpy as np

from ldp_client.transport.rosters import _digests, keyed_finder


class CountedReads(bytes):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return super().__getitem__(index)


def test_a_roster_that_crowds_one_name_cannot_make_its_lookup_long():
    nodes, bits, key = 1 << 16, 16, bytes(16)
    high = _digests(["bob"], key, nodes << bits)[0] >> bits
    unary = np.zeros(2 * nodes, bool)
    unary[high : high + nodes] = True
    lows = bytes(nodes * bits // 8)
    roster = CountedReads(key + bytes([bits, 0]) + np.packbits(unary).tobytes() + lows)
    assert keyed_finder(roster, nodes)("bob") is None
    assert roster.reads < 25
