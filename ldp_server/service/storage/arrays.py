"""A protocol's state and its release as bytes: NumPy's .npz format, with no pickles."""

import io
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from ldp_server.engine.contract import State
from ldp_server.engine.release import Guarantee, Neighbours, Release


def encode_state(state: State) -> bytes:
    file = io.BytesIO()
    arrays: dict[str, Any] = state
    np.savez(file, **arrays)
    return file.getvalue()


def decode_state(encoded: bytes) -> State:
    with np.load(io.BytesIO(encoded), allow_pickle=False) as arrays:
        return dict(arrays)


def encode_release(release: Release) -> bytes:
    arrays = {name: value for name, value in vars(release).items() if value is not None}
    arrays["edges"] = release.edges.astype(np.int32)
    return encode_state(arrays | {"guarantee": np.array(json.dumps(asdict(release.guarantee)))})


def decode_release(encoded: bytes) -> Release:
    arrays = decode_state(encoded)
    arrays["edges"] = arrays["edges"].astype(np.int64)
    stated = json.loads(str(arrays.pop("guarantee")))
    fields: dict[str, Any] = {
        n: value if value.ndim else value.item() for n, value in arrays.items()
    }
    return Release(Guarantee(**stated | {"neighbours": Neighbours(stated["neighbours"])}), **fields)
