"""The groups that an analyst names, between which edges are counted. The plan makes them public."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from ldp_client.core.questions import OUTSIDE
from ldp_common.errors import InputError
from ldp_common.files import read_names
from ldp_server.engine.contract import State
from ldp_server.queries import Query

MAX_GROUPS = 64
Groups = Mapping[str, Collection[str]]


def read_groups(files: Sequence[Path]) -> Groups:
    """Each file lists one group, and names it."""
    groups = {file.stem: read_names(file) for file in files}
    if len(groups) < len(files):
        raise InputError("a group is named after its file, and two of the files have one name")
    return groups


def opening_state(query: Query, groups: Groups, roster: Sequence[str]) -> State:
    """What a query must be told before its first step."""
    # A stored query that lacks this is from version 0.1, whose terms allowed one round.
    state: State = {"many_rounds": np.array(True)}
    if query.statistic != "groups":
        if groups:
            raise InputError(f"the {query.name} takes no groups")
        return state
    if not 1 <= len(groups) <= MAX_GROUPS:
        raise InputError(f"the groups query needs 1 to {MAX_GROUPS} groups, not {len(groups)}")
    places = {name: place for place, name in enumerate(roster)}
    group_of, names = np.full(len(roster), OUTSIDE, np.int16), list(groups)
    for number, (group, members) in enumerate(groups.items()):
        if not (members and group.isprintable()):
            raise InputError(f"the group {group!r} needs a member and a printable name")
        for member in members:
            if member not in places:
                raise InputError(f"{member!r}, of the group {group!r}, is not in the roster")
            if (other := group_of[places[member]]) not in (OUTSIDE, number):
                raise InputError(f"{member!r} is in two groups, {names[other]!r} and {group!r}")
            group_of[places[member]] = number
    return state | {"groups": group_of, "names": np.array(names)}
