"""Lists of names, and files that must be private and whole."""

from __future__ import annotations

import os
import re
import tempfile
import unicodedata
from pathlib import Path

from ldp_common.errors import InputError

CONTROL_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")


def read_names(path: Path) -> list[str]:
    """One name a line. The list may be private, so no error quotes it."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    # Joining files leaves a byte-order mark at the start of a line.
    names = [name for line in lines if (name := line.lstrip("\ufeff").strip())]
    if CONTROL_CHARACTER.search("".join(names)):
        raise InputError(
            f"{path} must be UTF-8 text with one name a line, but has a tab or control character"
        )
    return names


def spelling(name: str) -> str:
    """The same for two names that differ only in how their accents are encoded."""
    return unicodedata.normalize("NFC", name)


def write_atomically(path: Path, data: bytes, replace: bool = True) -> None:
    """Only the owner can read the file, and it is on disk when this returns."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".unfinished-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        (os.replace if replace else os.link)(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
