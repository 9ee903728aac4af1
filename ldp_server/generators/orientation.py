"""Give a graph's edges directions. `kinds` has three rows: each node's contacts that it only
sends to, that it only receives from, and that it has both ways."""

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import degrees_of, simple_arcs
from ldp_server.graphs.wiring import balanced, ends_between

_ROLE_CUTS = np.array([0.15, 0.5, 0.85])  # in the share of a node's arcs that leave it
_FITS = 12
_LEEWAY = 1.15  # a draft may have this much more between two roles than chance gives


def role_mixing(edges: Ints, kinds: Floats) -> tuple[Ints, Floats]:
    """Each node's role, from sink to source, and the ends between roles. Those are the draft's,
    but not far above what matching tails with heads at random would give."""
    count = len(_ROLE_CUTS) + 1
    roles = np.searchsorted(_ROLE_CUTS, (kinds[0] + kinds[2] / 2) / (kinds.sum(axis=0) + 1e-9))
    out, into, mutual = (np.bincount(roles, row, count) + 1e-9 for row in kinds)
    one_way, draft = np.outer(out, into) / out.sum(), ends_between(edges, roles, count)
    volumes = draft.sum(axis=1) + 1e-9
    neutral = balanced(one_way + one_way.T + np.outer(mutual, mutual) / mutual.sum(), volumes)
    return roles, balanced(np.minimum(draft + 1e-9, _LEEWAY * neutral), volumes)


def oriented(edges: Ints, kinds: Floats, rng: np.random.Generator) -> Ints:
    """Arcs. An edge u-v is u->v, v->u or both with odds a_u b_v : b_u a_v : c_u c_v, and
    proportional fitting sets a, b and c so that each node expects its shares of the three."""
    nodes, (first, second) = kinds.shape[1], np.ascontiguousarray(edges.T)
    wanted = (kinds + 1e-3) * degrees_of(edges, nodes) / (kinds + 1e-3).sum(axis=0) + 1e-9
    factors = np.sqrt(wanted / wanted.sum(axis=0)).astype(np.float32)
    for _ in range(_FITS):
        chances = factors.take(first, axis=1) * factors[[1, 0, 2]].take(second, axis=1) + 1e-30
        chances /= chances.sum(axis=0)
        for kind, reverse in enumerate([1, 0, 2]):
            expected = np.bincount(first, chances[kind], nodes) + 1e-9
            expected += np.bincount(second, chances[reverse], nodes)
            factors[kind] *= (wanted[kind] / expected).clip(0.1, 10) ** 0.7
    draws = rng.random(len(edges))
    backward = draws >= chances[0]
    forward = ~backward | (draws >= chances[0] + chances[1])
    return simple_arcs(*np.concatenate([edges[forward], edges[backward, ::-1]]).T)
