"""Inner loops, compiled on import for the array types in their annotations, and cached on disk.

Compiling ahead keeps that cost out of a study, and rules out a second copy for a stray type.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba import types

from ldp_common.arrays import Flags, Floats, Ints

Indices: TypeAlias = Annotated[Ints, types.int64[::1]]
Pairs: TypeAlias = Annotated[Ints, types.int64[:, ::1]]
# Unsigned, so that indexing with one needs no check for wrapping around.
Unsigned: TypeAlias = Annotated[Ints, types.uint32[::1]]
Shorts: TypeAlias = Annotated[Ints, types.uint16[::1]]
UnsignedMatrix: TypeAlias = Annotated[Ints, types.uint32[:, ::1]]
Words: TypeAlias = Annotated[Ints, types.uint64[:, ::1]]
Mask: TypeAlias = Annotated[Flags, types.boolean[::1]]
Vector: TypeAlias = Annotated[Floats, types.float64[::1]]
Matrix: TypeAlias = Annotated[Floats, types.float64[:, ::1]]
Singles: TypeAlias = Annotated[Floats, types.float32[:, ::1]]
Generator: TypeAlias = Annotated[np.random.Generator, numba.typeof(np.random.default_rng(0))]

T = TypeVar("T")

_MOST_THREADS = 4  # between kernels, threads wait for the interpreter
_SCALARS = {int: types.int64, float: types.float64}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    hints = inspect.get_annotations(function, eval_str=True)
    del hints["return"]
    signature = tuple(_SCALARS.get(hint) or hint.__metadata__[0] for hint in hints.values())
    compile_ = partial(numba.njit, [signature], fastmath=True, error_model="numpy", nogil=True)
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # nowhere to keep a cache: a user with no home, and a read-only install
        return compile_(cache=False)(function)


def in_threads(function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    """`map` on several cores, for calls that spend their time in kernels and do not interact."""
    threads = min(len(arguments[0]), os.cpu_count() or 1, _MOST_THREADS)
    if threads < 2:
        return list(map(function, *arguments))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, *arguments))
