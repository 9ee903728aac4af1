"""Matrix Market, as SciPy parses it."""

from __future__ import annotations

import inspect
import io
import re

import numpy as np

from ldp_common.errors import InputError
from simulator.files.reading import Listing, check_size
from simulator.files.storage import text_of


def read_matrix_market(data: bytes) -> Listing:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    # SciPy 1.14 lacks this choice, and later ones warn unless it is made.
    as_array = {"spmatrix": False} if "spmatrix" in inspect.signature(mmread).parameters else {}
    # Network Repository's files open with one % where the standard has two.
    data = re.sub(r"\A\s*%+", "%%", text_of(data)).encode() + b"\n"
    if b"\0" in data:
        raise InputError("not valid Matrix Market: the file holds a null character")
    try:
        rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(data))
        check_size(max(rows, columns))
        if rows != columns:
            raise ValueError(f"a graph needs a square matrix, not {rows:,} by {columns:,}")
        if entries > len(data):
            raise ValueError(f"the file is too short for the {entries:,} entries it declares")
        matrix = coo_array(mmread(io.BytesIO(data), **as_array) if entries else (1, 1))
    except (ValueError, OverflowError) as error:
        raise InputError(f"cannot read the matrix: {error}") from None
    pairs = np.column_stack(matrix.coords)
    directed = symmetry == "general"
    return Listing(
        list(map(str, range(1, rows + 1))),
        pairs if directed else pairs[pairs[:, 0] >= pairs[:, 1]],  # SciPy adds the mirror image.
        directed,
        weighted=field != "pattern",
        declared=True,
    )
