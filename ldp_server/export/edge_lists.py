"""A graph as two tab-separated names a line, as the simulator and `ldp-server` both write it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ldp_common.arrays import Ints, Rows, chunks, ranges

# Opens a written edge list whose names would otherwise pass for a header, a comment or quoting.
VERBATIM = "# ldpgraph edges 1: two tab-separated names a line, exactly as written\n"
# What other programs write in an empty cell.
NO_VALUE = {
    *("NA", "N/A", "<NA>", "NAN", "NULL", "NONE", "INF", "INFINITY", "\\N", "-", "?"),
    *("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"),
}
# In names joined by line feeds: a start that is not read literally, or an end that is trimmed.
_AWKWARD = re.compile(r'\n(?:[\s"#%\ufeff]|(?<=\s\n))')
_BLOCK_BYTES = 1 << 17


def edge_list(names: Sequence[str], edges: Ints, verbatim: bool = False) -> Iterator[bytes]:
    """In blocks. It opens with `VERBATIM` if asked to, or if a name would not be read literally."""
    if (
        verbatim
        or _AWKWARD.search("\n".join(["", *names, ""]))
        or not NO_VALUE.isdisjoint(map(str.upper, names))
    ):
        yield VERBATIM.encode()
    cells = Rows.of_bytes([f"{name}\t".encode() for name in names])
    for part in chunks(cells.sizes[edges].sum(axis=1), _BLOCK_BYTES):
        ends = edges[part].ravel()
        sizes = cells.offsets[ends + 1] - cells.offsets[ends]
        block = cells.values[ranges(cells.offsets[ends], sizes)]
        block[np.cumsum(sizes)[1::2] - 1] = ord("\n")
        yield block.tobytes()
