"""Games for a local method: record a real study's plans, then have devices answer them again.

The guesser reads the encoded reports of both ends of each pair, from every round.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.answers import decode_bits
from ldp_client.core.codec.reports import decode_reports, encode_reports
from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Arcs, Counts, Plan, Question, Study
from ldp_client.core.responder import Responder
from ldp_client.core.triangles import STEPS, Triangles, pack_links
from ldp_common.arrays import Flags, Floats, Ints, Rows, ranges
from ldp_server.engine.answers import Answers, gather_answers
from ldp_server.engine.attributes import PLAIN, Attributes
from ldp_server.engine.contract import Protocol
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.service.limits import installed_memory
from simulator.audit.guessing import Clues, Game
from simulator.audit.pairs import FEW_PAIRS, PairKind, describe, pairs_by_kind
from simulator.fleets.memory import run_in_memory
from simulator.fleets.population import Keys, Population
from simulator.social import social_graph

# (nodes, mean degree). On a small dense graph, replays are cheap and thinning hides little.
# The larger graph is for a protocol that did not use all of its rounds on the small one.
GRAPHS = [(512, 128), (12_000, 24)]


def local_games(
    protocol: Protocol, epsilon: int, rng: np.random.Generator, seeded: bool
) -> list[Game]:
    """One game for each kind of pair."""
    games: dict[PairKind, Game] = {}
    for nodes, mean_degree in GRAPHS:
        study = design_study("audit", protocol, nodes, epsilon, memory=installed_memory())
        plans = _recorded_plans(study, protocol, mean_degree, int(rng.integers(1 << 63)))
        questions = [question for plan in plans for question in plan.questions]
        if not questions:
            break
        for kind, pairs in pairs_by_kind(questions, rng).items():
            if kind not in games or games[kind].pairs < min(len(pairs), FEW_PAIRS):
                replay = _Replay(study, plans, pairs, rng if seeded else None)
                games[kind] = Game(describe(kind), len(pairs), replay.clues)
        if len(plans) >= protocol.max_rounds:
            break
    return list(games.values())


def attribute_game(
    protocol: Protocol, epsilon: int, rng: np.random.Generator, seeded: bool, attributes: Attributes
) -> Game:
    """For a study that keeps these attributes: the game on its most plentiful kind of pair."""
    nodes, mean_degree = GRAPHS[0]
    study = design_study("audit", protocol, nodes, epsilon, attributes=attributes)
    plans = _recorded_plans(study, protocol, mean_degree, int(rng.integers(1 << 63)), attributes)
    kinds = pairs_by_kind([question for plan in plans for question in plan.questions], rng)
    kind = max(kinds, key=lambda kind: len(kinds[kind]))
    replay = _Replay(study, plans, kinds[kind], rng if seeded else None)
    return Game(describe(kind), len(kinds[kind]), replay.clues)


def triangles_game(epsilon: int, rng: np.random.Generator) -> Game:
    """Everyone knows member 0, and the secret is member 1. Those two are linked, so the secret
    moves an answer by the question's whole sensitivity."""
    nodes, links = GRAPHS[0][0], pack_links(np.ones((2, 2), bool))
    asked, members = np.arange(nodes) > 1, np.arange(2, nodes)
    question = Triangles(
        epsilon=epsilon, asked=asked, groups=-asked.astype(int), links=links, centre=0
    )
    plan, study = (
        Plan("audit", 1, (question,)),
        Study("audit", "triangles", nodes, epsilon, epsilon),
    )

    def run(present: Flags) -> Clues:
        contacts = Rows.of_sizes(ranges(np.zeros_like(members), present + 1), present + 1)
        reports = Responder(study, members, contacts, rng.bytes(32)).answer(plan)
        [answers] = gather_answers([decode_reports(encode_reports(reports))], plan)
        return Clues(answers.counts > [0, STEPS - 1], answers.counts.astype(np.float32))

    return Game(f"triangles {epsilon / UNIT:.3g} | nothing", len(members), run)


def _recorded_plans(
    study: Study, protocol: Protocol, mean_degree: int, seed: int, attributes: Attributes = PLAIN
) -> list[Plan]:
    engine = Engine(study, protocol, seed, attributes)
    edges = social_graph(study.nodes, seed, mean_degree).edges
    run_in_memory(engine, Population.of(study, edges, Keys.of(seed), items=attributes.items))
    return [past.plan for past in engine.rounds]


class _Replay:
    """The two ends of some pairs of one kind. Those pairs are the only possible edges.

    An answer is a row of cells: a count a group, or a bit a member of the window. Each pair has
    the same number of answers, the first end's and then the second's, each in the order asked.
    """

    def __init__(
        self, study: Study, plans: Sequence[Plan], pairs: Ints, keys: np.random.Generator | None
    ) -> None:
        self._study, self._keys, self._empty_accountant = study, keys, Accountant.empty(study.nodes)
        order = np.argsort(pairs.ravel())
        self._members, sizes = np.unique(pairs, return_counts=True)
        self._possible = Rows.of_sizes(pairs[:, ::-1].ravel()[order], sizes)
        self._pair_of, self._is_first = order // 2, order % 2 == 0
        self._plans = [plan for plan in plans if plan.asked[self._members].any()]

        questions = [question for plan in self._plans for question in plan.questions]
        asked = np.stack([question.asked[pairs] for question in questions], axis=2)
        # These have a row for each pair and a column for each of its answers.
        _, ends, numbers = (index.reshape(len(pairs), -1) for index in np.nonzero(asked))
        self._numbers, self._senders = numbers, np.take_along_axis(pairs, ends, 1)
        subjects, cells = np.take_along_axis(pairs, 1 - ends, 1), np.zeros_like(numbers)
        for number, question in enumerate(questions):
            here = numbers == number
            cells[here] = _cell_of(question, self._senders[here], subjects[here])
            if isinstance(question, Arcs) and not question.mutual:
                cells[here] = ends[here]

        # Every answer is read at the cells that the pair can move in any answer, and beside
        # them, since those are where a noise that was used twice would show.
        self._informative = np.flatnonzero(cells[0] >= 0)
        self._cells = np.hstack([cells[:, self._informative], cells[:, self._informative] + 1])
        self._without_edges = self._moved(self._read(np.zeros(len(pairs), bool)))

    def clues(self, present: Flags) -> Clues:
        values = self._read(present)
        moved = self._moved(values)
        # Noise might also be shared with another member, or with an earlier study.
        elsewhere = [np.roll(moved, 1, axis=0), self._without_edges]
        return Clues(moved > 0, np.hstack([values.reshape(len(values), -1), *elsewhere]))

    def _moved(self, values: Floats) -> Floats:
        return values[:, self._informative, np.arange(len(self._informative))]

    def _read(self, present: Flags) -> Floats:
        """By pair, answer and cell."""
        values = np.zeros((*self._numbers.shape, self._cells.shape[1]), np.float32)
        for number, answers in enumerate(self._answers(present)):
            if len(answers.members):
                pair, column = np.nonzero(self._numbers == number)
                rows = answers.members.searchsorted(self._senders[pair, column])[:, None]
                table, widths = _table(answers)
                values[pair, column] = table[rows, self._cells[pair] % widths[rows]]
        return values

    def _answers(self, present: Flags) -> Iterator[Answers]:
        linked = present[self._pair_of]
        contacts = Rows.of_sizes(self._possible.values[linked], self._possible.sums(linked))
        key = self._keys.bytes(32) if self._keys else None
        senders = None
        if self._study.directed:  # the secret is the arc from a pair's first end to its second
            contacts, senders = (
                Rows.of_sizes(self._possible.values[chosen], self._possible.sums(chosen))
                for chosen in (linked & self._is_first, linked & ~self._is_first)
            )
        devices = Responder(
            self._study, self._members, contacts, key, self._empty_accountant, senders=senders
        )
        for plan in self._plans:
            yield from gather_answers([decode_reports(encode_reports(devices.answer(plan)))], plan)


def _cell_of(question: Question, senders: Ints, subjects: Ints) -> Ints:
    """Where each subject falls in its sender's answer, orientation aside; -1 if out of scope."""
    if isinstance(question, Counts):
        return question.groups[subjects]
    places = question.listed.searchsorted(subjects) - question.windows(senders)[0]
    return np.where(question.scope[subjects], places % len(question.listed), -1)


def _table(answers: Answers) -> tuple[Ints, Ints]:
    """The cells of each answer, and how many it has (at least one)."""
    if isinstance(answers.question, Counts):
        return answers.counts, np.full(len(answers.members), answers.counts.shape[1])
    widths = np.maximum(answers.lengths, 1)
    bits = np.zeros((len(widths), widths.max()), np.int8)
    bits[decode_bits(answers.encoded, answers.lengths)] = 1
    return bits, widths
