"""A graph as two tab-separated names a line, as the simulator and `ldp-server` both write it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ldp_common.arrays import Ints, Rows, chunks, ranges
from ldp_common.files import as_cell
from ldp_common.headings import could_be_header

# Opens a written edge list whose names would otherwise pass for a header, a comment or quoting.
VERBATIM = "# ldpgraph edges 2: two tab-separated names a line, unquoted\n"
# What other programs write in an empty cell.
NO_VALUE = {
    *("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "None", "\\N"),
    *("-", "?", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"),
}
# In names joined by line feeds: a start that is not read literally, or an end that is trimmed.
_AWKWARD = re.compile(r'\n(?:[\s"#%*\ufeff(\[{]|(?<=\s\n))')
# In the first names: what marks another format or separator.
_MARKUP = re.compile(r"[<>{\[(#=]|^\d+ +\d|SUID|LEDA|PAR1|BZh", re.MULTILINE)
_LONGEST_CELL = 100_000
_BLOCK_BYTES = 1 << 17


def edge_list(names: Sequence[str], edges: Ints) -> Iterator[bytes]:
    """In blocks. It opens with `VERBATIM` if the bare lines might be read as something else."""
    if len(edges) and (_has_awkward(names) or _opens_doubtfully(names, edges)):
        yield VERBATIM.encode()
    cells = Rows.of_bytes([f"{as_cell(name)}\t".encode() for name in names])
    widths = cells.sizes
    for part in chunks(widths[edges[:, 0]] + widths[edges[:, 1]], _BLOCK_BYTES):
        ends = edges[part].ravel()
        sizes = widths[ends]
        block = cells.values[ranges(cells.offsets[ends], sizes)]
        block[np.cumsum(sizes)[1::2] - 1] = ord("\n")
        yield block.tobytes()


def _has_awkward(names: Sequence[str]) -> bool:
    return (
        bool(_AWKWARD.search("\n".join(["", *names, ""])))
        or not NO_VALUE.isdisjoint(names)
        or max(map(len, names)) > _LONGEST_CELL
    )


def _opens_doubtfully(names: Sequence[str], edges: Ints) -> bool:
    """Whether the first line could pass for a header, a line of counts or another format."""
    start = [names[node] for node in edges[:50].ravel().tolist()]
    first, second = start[:2], start[2:4]
    if _MARKUP.search("\n".join(start)) or could_be_header(first):
        return True
    if 5 < len(edges) < len(names) and not np.isin(*edges.T).any():  # like a table of labels
        return True
    if any(map(str.isdecimal, first)):
        above_words = first == ["0", "1"] and not all(map(str.isdecimal, second))
        return above_words or (len(edges) > 3 and str(len(edges) - 1) in first)
    stands_alone = len(edges) > 4 and np.count_nonzero(np.isin(edges, edges[0])) == 2
    above_numbers = any(re.match(r"[-+.]?\d", name) for name in second)
    return stands_alone or (above_numbers and set(first).isdisjoint(second))
