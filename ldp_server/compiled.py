"""Inner loops, compiled on import for the array types in their annotations, and cached on disk.

Compiling ahead keeps that cost out of a study, and rules out a second copy for a stray type.
"""

import annotationlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

import numba
import numpy as np
from numba import types

from ldp_common.arrays import Flags, Floats, Ints

type Indices = Annotated[Ints, types.int64[::1]]
type Pairs = Annotated[Ints, types.int64[:, ::1]]
# Unsigned, so that indexing with one needs no check for wrapping around.
type Unsigned = Annotated[Ints, types.uint32[::1]]
type Shorts = Annotated[Ints, types.uint16[::1]]
type UnsignedMatrix = Annotated[Ints, types.uint32[:, ::1]]
type Words = Annotated[Ints, types.uint64[:, ::1]]
type Mask = Annotated[Flags, types.boolean[::1]]
type Vector = Annotated[Floats, types.float64[::1]]
type Matrix = Annotated[Floats, types.float64[:, ::1]]
type Singles = Annotated[Floats, types.float32[:, ::1]]
type Generator = Annotated[np.random.Generator, numba.typeof(np.random.default_rng(0))]


_MOST_THREADS = 4  # between kernels, threads wait for the interpreter
_SCALARS = {int: types.int64, float: types.float64}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    hints = annotationlib.get_annotations(function)
    del hints["return"]
    signature = tuple(_SCALARS.get(h) or h.__value__.__metadata__[0] for h in hints.values())
    compile_ = partial(numba.njit, [signature], fastmath=True, error_model="numpy", nogil=True)
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # nowhere to keep a cache: a user with no home, and a read-only install
        return compile_(cache=False)(function)


def in_threads[T](function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    """`map` on several cores, for calls that spend their time in kernels and do not interact."""
    threads = min(len(arguments[0]), os.cpu_count() or 1, _MOST_THREADS)
    if threads < 2:
        return list(map(function, *arguments, strict=False))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, *arguments))
