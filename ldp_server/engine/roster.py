"""The public list of members."""

import hashlib
from collections.abc import Sequence

import numpy as np

from ldp_common.arrays import Ints


def roster_order(names: Sequence[str]) -> Ints:
    """Indices into `names`, in the order of their SHA-256.

    A file's own order, or its ids, can depend on the edges; a hash of the name cannot.
    """
    digests = b"".join([hashlib.sha256(name.encode()).digest() for name in names])
    return np.argsort(np.frombuffer(digests, "S32"))
