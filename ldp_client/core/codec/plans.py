"""A plan as a compressed map from members to cells, and small tables over the cells."""

import functools
import zlib

import numpy as np

from ldp_client.core.codec.messages import parse
from ldp_client.core.epsilon import LARGEST, UNIT
from ldp_client.core.labels import Label
from ldp_client.core.questions import KEEP_ALL, Arcs, Bits, Counts, Plan, Question, refine_by_all
from ldp_client.core.triangles import Triangles
from ldp_client.wire import study_pb2
from ldp_common.arrays import Flags, Ints
from ldp_common.errors import MalformedError

MAX_QUESTIONS = 128
MAX_ANSWERS = 16  # from one member to one plan: this bounds a device's work and upload
MAX_GROUPS = 4096
MAX_CELLS = 1 << 16
MAX_ROUNDS = 256


def encode_plan(plan: Plan) -> bytes:
    roles = (2 * (q.groups.astype(np.int32) + 1) + q.asked for q in plan.questions)
    cells, examples = refine_by_all(np.zeros(len(plan.asked), np.int64), roles)
    planes = cells.astype("<u2").view(np.uint8).reshape(-1, 2).T[: _width(len(examples))]
    # The roster is in hash order, so cells have no long repeats for a slower search to find.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return study_pb2.Plan(
        study=plan.study,
        round=plan.round,
        nodes=len(cells),
        cells=packer.compress(planes.tobytes()) + packer.flush(),
        questions=[_question_message(question, examples) for question in plan.questions],
    ).SerializeToString()


@functools.lru_cache(maxsize=2)  # the clients of a simulated fleet all get the same bytes
def decode_plan(encoded: bytes, nodes: int) -> Plan:
    """Read a plan for a roster of this size, refusing anything unknown or out of range."""
    message = parse(study_pb2.Plan, encoded)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    _require(message.ByteSize() == size, "has fields that this version does not know")
    _require(message.nodes == nodes, f"is for {message.nodes} members, not {nodes}")
    _require(1 <= message.round <= MAX_ROUNDS, f"must have a round from 1 to {MAX_ROUNDS}")
    _require(1 <= len(message.questions) <= MAX_QUESTIONS, f"needs 1 to {MAX_QUESTIONS} questions")
    count = len(message.questions[0].groups)
    _require(1 <= count <= min(MAX_CELLS, nodes), "has no cells, or too many")
    cells = _inflate_cells(message.cells, nodes, count)
    questions = tuple(_read_question(question, cells, count) for question in message.questions)
    answers = sum(_asked_cells(question)[:count].astype(int) for question in message.questions)
    _require(np.max(answers) <= MAX_ANSWERS, f"asks a member more than {MAX_ANSWERS} questions")
    return Plan(message.study, message.round, questions)


def _width(cell_count: int) -> int:
    return 1 if cell_count <= 256 else 2


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise MalformedError(f"the plan {complaint}")


def _question_message(question: Question, examples: Ints) -> study_pb2.Question:
    is_bits = isinstance(question, Bits)
    message = study_pb2.Question(
        kind=study_pb2.Question.KIND_BITS if is_bits else study_pb2.Question.KIND_COUNTS,
        epsilon=question.epsilon,
        asked=np.packbits(question.asked[examples], bitorder="little").tobytes(),
        groups=(question.groups[examples].astype(int) + 1).tolist(),
        oriented=question.oriented,
        keep=question.keep if isinstance(question, Bits) else 0,
        gaussian=isinstance(question, Counts) and question.gaussian,
        sparse=isinstance(question, Counts) and question.sparse,
    )
    if isinstance(question, Triangles):
        message.kind = study_pb2.Question.KIND_TRIANGLES
        message.links, message.centre = question.links, question.centre
    if isinstance(question, Arcs):
        kinds = study_pb2.Question
        message.kind = kinds.KIND_MUTUAL if question.mutual else kinds.KIND_ARCS
    if isinstance(question, Label):
        message.kind, message.choices = study_pb2.Question.KIND_LABEL, question.choices
    return message


def _inflate_cells(compressed: bytes, nodes: int, count: int) -> Ints:
    size, inflater = nodes * _width(count), zlib.decompressobj()
    try:
        data = inflater.decompress(compressed, size + 1)
    except zlib.error as error:
        raise MalformedError("the plan's cells are corrupt") from error
    whole = inflater.eof and not inflater.unused_data
    _require(whole and len(data) == size, "does not give one cell a member")
    cells = (256 ** np.arange(_width(count))) @ np.frombuffer(data, np.uint8).reshape(-1, nodes)
    _require(int(cells.max()) < count, "names a cell that it does not describe")
    return cells


def _read_question(message: study_pb2.Question, cells: Ints, count: int) -> Question:
    described = len(message.groups) == count and len(message.asked) == (count + 7) // 8
    _require(described, "has a question that does not describe every cell")
    _require(1 <= message.epsilon <= LARGEST * UNIT, "has an epsilon out of range")
    _require(max(message.groups) <= MAX_GROUPS, f"has more than {MAX_GROUPS} groups")
    asked = _asked_cells(message)[cells]
    groups = (np.array(message.groups, np.int16) - 1)[cells]
    _require(int(groups.max()) >= 0, "has an empty scope")
    epsilon, oriented = message.epsilon, message.oriented
    links, centre = message.links, message.centre
    plain = not (oriented or message.keep or message.gaussian or message.sparse)
    if message.kind == study_pb2.Question.KIND_LABEL:
        _require(plain and not (links or centre), "has a malformed label question")
        return Label(epsilon=epsilon, asked=asked, groups=groups, choices=message.choices)
    _require(not message.choices, "has choices outside a label question")
    if message.kind == study_pb2.Question.KIND_TRIANGLES:
        _require(plain, "has a malformed triangles question")
        return Triangles(epsilon=epsilon, asked=asked, groups=groups, links=links, centre=centre)
    _require(not (links or centre), "has links outside a triangles question")
    if message.kind in (study_pb2.Question.KIND_ARCS, study_pb2.Question.KIND_MUTUAL):
        extras = message.keep or message.gaussian or message.sparse or groups.max()
        _require(not extras, "has a malformed question about arcs")
        mutual = message.kind == study_pb2.Question.KIND_MUTUAL
        return Arcs(epsilon=epsilon, asked=asked, oriented=oriented, groups=groups, mutual=mutual)
    if message.kind == study_pb2.Question.KIND_COUNTS:
        _require(message.keep == 0, "thins a counts question")
        _require(not (message.sparse and message.gaussian), "asks for sparse Gaussian counts")
        return Counts(
            epsilon=epsilon,
            asked=asked,
            oriented=oriented,
            groups=groups,
            gaussian=message.gaussian,
            sparse=message.sparse,
        )
    _require(message.kind == study_pb2.Question.KIND_BITS, "has an unknown kind of question")
    _require(not (message.gaussian or message.sparse), "asks for Gaussian or sparse bits")
    _require(groups.max() == 0 and 1 <= message.keep <= KEEP_ALL, "has a malformed bits question")
    scope = asked if np.array_equal(asked, groups == 0) else groups == 0  # a core's are the same
    return Bits(epsilon=epsilon, asked=asked, oriented=oriented, scope=scope, keep=message.keep)


def _asked_cells(message: study_pb2.Question) -> Flags:
    return np.unpackbits(np.frombuffer(message.asked, np.uint8), bitorder="little").view(bool)
