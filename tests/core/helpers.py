import numpy as np

from ldp_client.core.codec.plans import decode_plan, encode_plan
from ldp_client.core.codec.reports import decode_reports, encode_reports
from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Bits, Counts, Plan, Study
from ldp_client.core.responder import Responder
from ldp_common.arrays import Rows
from ldp_server.engine.answers import check_reports, gather_answers

NOISELESS = 30 * UNIT


def rows(lists):
    values = np.array([value for row in lists for value in row], np.int64)
    return Rows.of_sizes(values, np.array([len(row) for row in lists], np.int64))


def flags(nodes, members=None):
    return np.ones(nodes, bool) if members is None else np.isin(np.arange(nodes), members)


def counts(groups, epsilon=UNIT, asked=None, **options):
    return Counts(
        epsilon=epsilon, asked=flags(len(groups), asked), groups=np.array(groups), **options
    )


def bits(nodes, epsilon=UNIT, asked=None, scope=None, **options):
    return Bits(epsilon=epsilon, asked=flags(nodes, asked), scope=flags(nodes, scope), **options)


def plan_of(*questions, round=1):
    """The plan as a device reads it from the wire."""
    return decode_plan(encode_plan(Plan("s", round, questions)), len(questions[0].asked))


def devices(nodes, lists, key=b"key", limit=1000 * UNIT):
    """`lists` maps members, in ascending order, to their contacts."""
    study = Study("s", "test", nodes, 2 * limit, limit)
    return Responder(study, np.array(list(lists)), rows(list(lists.values())), key)


def heard(plan, lists, key=b"key"):
    """The answers as the aggregator reads them from the wire."""
    reports = decode_reports(encode_reports(devices(len(plan.asked), lists, key).answer(plan)))
    check_reports(reports, plan)
    return gather_answers([reports], plan)


def owns(member, other, nodes):
    """Ownership as the wire format words it."""
    twice_distance = 2 * ((other - member) % nodes)
    return twice_distance < nodes or (twice_distance == nodes and member < other)


def covers(question, member, other):
    mine = not question.oriented or owns(member, other, len(question.asked))
    return bool(member != other and question.asked[member] and question.scope[other] and mine)


def described(question):
    """A question in plain values, as the golden vectors give it."""
    return {
        "kind": type(question).__name__.lower(),
        "epsilon": question.epsilon,
        "asked": np.flatnonzero(question.asked).tolist(),
        "groups": question.groups.tolist(),
        "oriented": question.oriented,
        "keep": getattr(question, "keep", 0),
    }
