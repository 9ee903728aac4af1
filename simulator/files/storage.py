"""Bytes on disk or in a stream, plain or compressed, within the limits on size."""

import bz2
import gzip
import io
import lzma
import re
import secrets
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import webencodings

from ldp_common.errors import InputError
from ldp_common.files import MAX_BYTES, MIB, read_limited, text_of

type Readable = str | PathLike[str] | IO[Any]

MAX_EXPANSION = 200  # Edge lists unpack to under 10 times their size, XML to under 100.
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True, eq=False)
class Document:
    """A file's unpacked bytes. `suffix` is in lower case, and is not that of a compression."""

    data: bytes
    suffix: str = ""
    encoding: str | None = None

    @classmethod
    def read(cls, source: Readable, encoding: str | None = None) -> Document:
        if isinstance(source, str | PathLike):
            data = read_bytes(Path(source))
        elif getattr(source, "closed", False):
            raise InputError("it has been closed")
        elif isinstance(source.read(0), str):
            data, encoding = source.read(MAX_BYTES + 1).encode(errors="surrogatepass"), None
            check_unpacked(len(data), MAX_BYTES)
        else:
            data = unpacked(read_limited(source))
        return cls(data, suffix_of(source), encoding)

    @cached_property
    def text(self) -> str:
        return text_of(self.data, self.encoding)

    @cached_property
    def opening(self) -> str:
        """Enough of the start to tell the format by."""
        start: str = webencodings.decode(self.data[: 1 << 16], "utf-8")[0]
        return re.sub(r"\r\n?", "\n", start).lstrip()

    @cached_property
    def members(self) -> list[str]:
        """The files in it, if it is a zip archive. They are never read past their stated sizes."""
        if not self.data.startswith(b"PK\x03\x04"):
            return []
        with parsing("a zip archive"), ZipFile(io.BytesIO(self.data)) as archive:
            check_unpacked(sum(file.file_size for file in archive.infolist()), len(self.data))
            return archive.namelist()


def name_of(source: Readable) -> str:
    name = source if isinstance(source, str | PathLike) else getattr(source, "name", None)
    return str(name) if isinstance(name, str | PathLike) and str(name) else "the file"


def suffix_of(source: Readable) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", name_of(source).lower())).suffix


@contextmanager
def blaming(source: Readable) -> Iterator[None]:
    """Report whatever goes wrong with a file under its name."""
    name = name_of(source)
    try:
        yield
    except (InputError, UnicodeError) as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """For a library's parser, which may raise anything at a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about things that are not read here
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot read it as {kind}: {str(error)[:300]}") from None


def _allowance(packed: int) -> int:
    return min(MAX_BYTES, 16 * MIB + MAX_EXPANSION * packed)


def check_unpacked(size: int, packed: int) -> None:
    if size > (limit := _allowance(packed)):
        raise InputError(f"it unpacks to more than the limit of {limit // MIB:,} MiB")


def unpacked(data: bytes) -> bytes:
    """The limit grows with the input consumed, so a bomb is stopped at its start."""
    packed = io.BytesIO(data)
    for signature, unpack in _COMPRESSIONS.items():
        if re.match(signature, data):
            with parsing("a compressed file, which may be cut short"):
                return read_limited(unpack(packed), lambda: _allowance(packed.tell()))
    return data


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // MIB:,} MiB")
    with path.open("rb") as stream:
        return unpacked(read_limited(stream))  # A pipe has no size to check first.


def lines_of(text: str) -> Iterator[str]:
    """`text.split("\\n")`, a block at a time to save memory."""
    start = 0
    while (end := text.find("\n", start + MIB // 16)) >= 0:
        yield from text[start:end].split("\n")
        start = end + 1
    yield from text[start:].split("\n")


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
