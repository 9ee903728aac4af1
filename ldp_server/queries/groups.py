"""The edges within and between groups that the analyst names. The plan makes the groups public."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np

from ldp_client.core.questions import OUTSIDE
from ldp_common.errors import InputError
from ldp_common.files import read_names
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.variances import noise_variance
from ldp_server.graphs.pairs import pair_count
from ldp_server.queries import Query
from ldp_server.queries.answer import release_of
from ldp_server.queries.totals import UNKNOWN, Total, counts_question, total_of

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
    if query.statistic != "groups":
        if groups:
            raise InputError(f"the {query.name} takes no groups")
        return {}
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
    return {"groups": group_of, "names": np.array(names)}


def step(setting: Setting, state: State, history: History) -> Outcome:
    question = counts_question(setting, state["groups"])
    if not history:
        return state, [question]
    answers, names, sizes = history[0][0], state["names"], question.group_sizes.tolist()
    noise, own = noise_variance(question), question.groups[answers.members]
    toward = [
        [total_of(column, noise, size) for column in answers.counts[own == group].T]
        for group, size in enumerate(sizes)
    ]
    estimates = []
    for a, b in combinations_with_replacement(range(len(sizes)), 2):
        if a == b:
            within = toward[a][a] * 0.5
            estimates.append(within.estimate(f"within {names[a]}", pair_count(sizes[a])))
        else:
            # Weights from the sizes alone: ones from the counts would bias the result.
            between = _blend(toward[a][b], toward[b][a], sizes[b] / (sizes[a] + sizes[b]))
            name = f"between {names[a]} and {names[b]}"
            estimates.append(between.estimate(name, sizes[a] * sizes[b]))
    return state, release_of(estimates, setting)


def _blend(first: Total, second: Total, weight: float) -> Total:
    known = [total for total in (first, second) if math.isfinite(total.variance)]
    if len(known) < 2:
        return known[0] if known else UNKNOWN
    return first * weight + second * (1 - weight)
