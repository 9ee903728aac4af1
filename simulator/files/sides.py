"""What two columns hold: one kind of node, two kinds, or nodes and their labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ldp_common import headings as usual
from ldp_common.arrays import Flags, Ints
from ldp_common.errors import InputError
from simulator.files.columns import NODE_TABLE, named_ends
from simulator.files.reading import Listing, two_mode
from simulator.files.table import is_count, is_number

_ID_SPACE = re.compile(r".*_ID\((.+)\)$")  # Neo4j's


def _counts(listing: Listing) -> Ints:
    """How often each name is in the first column, and in the second."""
    return np.array([np.bincount(ends, minlength=len(listing.names)) for ends in listing.pairs.T])


def _are_roles(headings: Sequence[str]) -> bool:
    return any(named_ends(h) or usual.are_paired(*h) for h in (headings, headings[::-1]) if h)


def check_not_nodes(listing: Listing, headings: Sequence[str]) -> None:
    """Refuse a column that has each name once, beside values that link none of them.

    Numbered labels do link numbered nodes, but there are few of them, and unlike the parents in a
    tree they leave no root.
    """
    rows = len(listing.pairs)
    if rows < 3 or rows > len(listing.names) or _are_roles(headings):
        return
    counts, loops = _counts(listing), np.equal(*listing.pairs.T)
    numeric, shared = all(map(is_number, listing.names)), counts.all(axis=0).sum()
    for key in np.flatnonzero(counts.max(axis=1) == 1).tolist():
        values = np.count_nonzero(counts[1 - key])
        is_headed = bool(headings) and usual.is_names(headings[key])
        if numeric:
            is_rootless = is_headed or not shared or shared == values or loops.any()
            is_table = key == 0 and 2 * values <= rows and is_rootless
        else:  # A sorted list may start with a few stars, so labels that come first must be few.
            is_table = not shared and (is_headed or key == 0 or 5 * values <= rows)
        if (is_table or loops.all()) and (is_headed or (rows > 5 and values > 1)):
            is_sure = is_headed and not any(map(usual.is_things, headings))
            advice = ". If each row is an edge after all, give --columns A,B" * (not is_sure)
            raise InputError(NODE_TABLE + advice)


def with_sides(listing: Listing, headings: Sequence[str], wanted: bool | None) -> Listing:
    """The listing with its sides kept apart, if that is `wanted`, or else if it has two."""
    if wanted is None:
        is_end = _counts(listing) > 0
        wanted = _are_two_kinds(listing, headings, is_end)
        if not (wanted or is_end.all(axis=0).any()) and is_end.sum(axis=1).min() > 2:
            remark = "No name is in both columns, as in two-mode data."
            return replace(listing, remarks=[*listing.remarks, remark])
    if not wanted:
        return listing
    (tails, first), (heads, second) = (np.unique(c, return_inverse=True) for c in listing.pairs.T)
    sides = [[listing.names[node] for node in side.tolist()] for side in (tails, heads)]
    kinds = [_ID_SPACE.sub(r"\1", heading) for heading in headings]
    return two_mode(replace(listing, pairs=np.column_stack([first, second])), sides, kinds)


def _are_two_kinds(listing: Listing, headings: Sequence[str], is_end: Flags) -> bool:
    """As `userId` and `movieId` are. A mere hint of two kinds is an error."""
    if spaces := {found[1] for found in map(_ID_SPACE.match, headings) if found}:
        return len(spaces) == 2
    shared = [listing.names[node] for node in np.flatnonzero(is_end.all(axis=0))[:100]]
    things, people = (sum(map(test, headings)) for test in (usual.is_things, usual.is_people))
    keys = list(map(usual.column_key, headings))
    if headings:
        short, long = sorted((re.sub("s?(id|name|title)?$", "", key) for key in keys), key=len)
        if short in long or people == 2 or _are_roles(headings):
            return False
    if things and (things + people == 2 or not shared):
        return True
    hinted = things or people or sum(key.endswith("id") for key in keys) == 2
    if shared and all(map(is_number, shared)) and (hinted or _are_numbered_apart(listing, is_end)):
        raise InputError(
            f"{min(shared)} is in both columns, which may each be numbered on their own. Give "
            "--two-mode if they hold two kinds of node, or --no-two-mode if they hold one"
        )
    return False


def _are_numbered_apart(listing: Listing, is_end: Flags) -> bool:
    """Whether one column is numbered with few gaps, and the other often goes beyond its end.

    That alone fits a crawl too. So the longer column must also hold every number, or else the two
    must look independent: either may be the greater, and they are equal as often as by chance.
    """
    names, (tails, heads) = listing.names, listing.pairs.T
    few, many = sorted(is_end, key=np.count_nonzero)
    size, loops = few.sum(), np.count_nonzero(tails == heads)
    is_whole = many.all() and 10 <= size < 0.8 * len(names)
    may_be_ratings = listing.weighted and 3 * size > len(names)  # too few rows for any loop
    is_suspect = is_whole or (size > 3 and (loops or may_be_ratings))
    if not (is_suspect and all(map(is_count, names))):
        return False
    numbers, counts = np.array(names, np.int64), _counts(listing)
    last, by_chance = numbers[few].max(), np.dot(*counts) / len(tails)
    is_independent = (
        counts[:, numbers > last].sum() >= min(12, 2 + len(tails) / 5)
        and (numbers[tails] < numbers[heads]).any()
        and (numbers[tails] > numbers[heads]).any()
        and (by_chance - 3) / 5 <= loops <= 2 * by_chance + 3
    )
    return bool(0.8 * last <= size and (is_whole or is_independent))
