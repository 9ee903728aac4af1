import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import KEEP_ALL, Bits, Counts

quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def arrays(elements, size):
    return st.lists(elements, min_size=size, max_size=size).map(np.array)


@st.composite
def questions(draw, nodes, epsilons=None, keeps=None):
    groups = draw(arrays(st.integers(-1, 3), nodes))
    groups[draw(st.integers(0, nodes - 1))] = 0
    shared = {
        "epsilon": draw(st.integers(1, 5 * UNIT) if epsilons is None else epsilons),
        "asked": draw(arrays(st.booleans(), nodes)),
        "oriented": draw(st.booleans()),
    }
    if draw(st.booleans()):
        return Counts(groups=groups, **shared)
    keep = draw(st.integers(1, KEEP_ALL) if keeps is None else keeps)
    return Bits(scope=groups >= 0, keep=keep, **shared)


@st.composite
def question_lists(draw, most_nodes=12, **options):
    nodes = draw(st.integers(2, most_nodes))
    return draw(st.lists(questions(nodes, **options), min_size=1, max_size=5))


def contact_lists(nodes):
    """Every member's list, with repeats, itself, and contacts outside the roster."""
    one = st.lists(st.integers(-2, nodes + 1), max_size=2 * nodes)
    return st.lists(one, min_size=nodes, max_size=nodes).map(lambda lists: dict(enumerate(lists)))
