"""Pajek networks. networkx's reader skips `*Edgeslist` and needs a label on every vertex."""

from __future__ import annotations

import re

import numpy as np

from ldp_common.errors import InputError
from simulator.files.reading import Listing, check_size, labels_or_ids
from simulator.files.storage import lines_of, text_of

_SECTIONS = {"*network", "*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"}
_LABEL = re.compile(r'\s*\S+\s+(?:"(.*?)"(?!\S)|(\S+))')


def read_pajek(data: bytes) -> Listing:
    labels: list[str] = []
    ends: list[int] = []
    section, matrix_row, directed, weighted = "", 0, False, False

    def vertex(word: str) -> int:
        if not 1 <= (number := int(word)) <= len(labels):
            raise ValueError(f"vertex {word} is not among the {len(labels):,} declared")
        return number - 1

    for line, content in enumerate(lines_of(text_of(data)), 1):
        words = content.split()
        if not words or words[0][0] in "%#":
            continue
        try:
            if words[0][0] == "*":
                section, matrix_row = words[0].lower(), 0
                if section not in _SECTIONS or (section == "*vertices" and labels):
                    raise ValueError(f"{words[0]} is not part of a single network")
                if section == "*vertices":
                    check_size(int(words[1]))
                    labels = [""] * int(words[1])
            elif section in ("*edges", "*arcs"):
                ends += vertex(words[0]), vertex(words[1])
                directed |= section == "*arcs"
                weighted |= len(words) > 2
            elif section in ("*edgeslist", "*arcslist"):
                for word in words[1:]:
                    ends += vertex(words[0]), vertex(word)
                directed |= section == "*arcslist"
            elif section == "*vertices":
                label = _LABEL.match(content)
                labels[vertex(words[0])] = (label[1] or label[2] or "") if label else ""
            elif section == "*matrix":
                if len(words) != len(labels):
                    raise ValueError(f"a row of the matrix needs {len(labels):,} numbers")
                matrix_row += 1
                values = np.array(words, float)
                weighted |= not np.isin(values, (0, 1)).all()
                for other in np.flatnonzero(values).tolist():
                    ends += vertex(str(matrix_row)), other
            else:
                raise ValueError("it comes before *Vertices")
        except IndexError:
            raise InputError(f"line {line} is cut short: a number is missing") from None
        except ValueError as error:
            raise InputError(f"line {line} is not valid Pajek: {error}") from None
    names, remarks = labels_or_ids(labels, list(map(str, range(1, len(labels) + 1))))
    pairs = np.array(ends, np.int64).reshape(-1, 2)
    return Listing(names, pairs, directed, weighted, remarks=remarks, declared=True)
