"""Bytes and text on disk, plain or gzipped."""

from __future__ import annotations

import gzip
import io
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from ldp_common.errors import InputError
from ldp_common.files import MAX_BYTES, MIB, read_limited
from ldp_common.files import text_of as text_of

MAX_EXPANSION = 200  # Edge lists unpack to under 10 times their size, XML to under 100.


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Report whatever goes wrong with a file under its name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: the file is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def gunzip(data: bytes) -> bytes:
    """The limit grows with the input consumed, so a bomb is stopped at its start."""
    packed = io.BytesIO(data)
    return read_limited(
        gzip.GzipFile(fileobj=packed),
        lambda: min(MAX_BYTES, 16 * MIB + MAX_EXPANSION * packed.tell()),
    )


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // MIB:,} MiB")
    with path.open("rb") as stream:
        data = read_limited(stream, lambda: MAX_BYTES)  # A pipe has no size to check first.
    if data.startswith(b"PK\x03\x04"):
        raise InputError("this is a zip archive or a workbook; unpack it, or save it as CSV")
    return gunzip(data) if data.startswith(b"\x1f\x8b") else data


def lines_of(text: str) -> Iterator[str]:
    """`text.split("\\n")`, a block at a time to save memory."""

    def blocks() -> Iterator[list[str]]:
        start = 0
        while (end := text.find("\n", start + MIB // 16)) >= 0:
            yield text[start:end].split("\n")
            start = end + 1
        yield text[start:].split("\n")

    return chain.from_iterable(blocks())


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes appear at `path` only once they are all written."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
