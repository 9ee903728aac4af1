"""Games for what attributes add to a method. Each secret is claimed to lose the audit's epsilon."""

import numpy as np

from ldp_client.core.labels import Label
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Flags, Ints
from ldp_server.engine.answers import gather_answers
from ldp_server.engine.attributes import Attributes, Feature
from ldp_server.engine.contract import Protocol, Setting
from ldp_server.engine.release import Neighbours
from ldp_server.engine.rounds import Engine, design_study
from simulator.audit.central import NODES, central_games
from simulator.audit.guessing import Clues, Game
from simulator.audit.local import GRAPHS, attribute_game
from simulator.central.contract import Labels
from simulator.fleets.population import Keys, Population
from simulator.methods import Method

_LABELS = "a", "b", "c"
_NO_EDGES = np.zeros((0, 2), np.int64)


def attribute_games(
    method: Method, epsilon: int, rng: np.random.Generator, seeded: bool
) -> list[Game]:
    """One game for each feature that a method keeps for single edges."""
    games: list[Game] = []
    is_local = isinstance(method, Protocol)
    nodes = GRAPHS[0][0] if is_local else NODES
    kept = {
        Feature.PUBLIC_LABELS: Attributes(_LABELS, np.arange(nodes) % len(_LABELS)),
        Feature.DIRECTION: Attributes(directed=True),
        Feature.SIDES: Attributes(items=np.arange(nodes) % 2 == 1),
    }
    for feature in method.keeps if method.neighbours is Neighbours.EDGE else ():
        if feature is Feature.PRIVATE_LABELS:
            games.append(_label_game(method, epsilon, rng))
            continue
        if isinstance(method, Protocol):
            game = attribute_game(method, epsilon, rng, seeded, kept[feature])
        else:
            game = central_games(method, epsilon, rng, kept[feature])[0]
        games.append(Game(f"{feature}: {game.name}", game.pairs, game.run))
    return games


def _label_game(method: Method, epsilon: int, rng: np.random.Generator) -> Game:
    """Each member has the first label or the second. The guesser reads reports, or the release."""
    attributes = Attributes(_LABELS, label_epsilon=epsilon)

    def shown(labels: Ints) -> Ints:
        if not isinstance(method, Protocol):
            setting = Setting(NODES, epsilon, rng.spawn(1)[0], attributes=attributes)
            stream, private = RandomStream(rng.bytes(32)), Labels(labels, len(_LABELS))
            return np.asarray(method.synthesise(setting, _NO_EDGES, stream, private).labels)
        study = design_study("audit", method, NODES, epsilon, attributes=attributes)
        engine = Engine(study, method, 0, attributes)
        engine.advance()
        plan = engine.rounds[0].plan
        [everyone] = Population.of(study, _NO_EDGES, Keys(rng.bytes(32)), labels=labels).batches(
            NODES
        )
        answers = gather_answers([everyone.answer(plan)], plan)
        return next(each.counts[:, 0] for each in answers if isinstance(each.question, Label))

    def run(present: Flags) -> Clues:
        signs = shown(present.astype(np.int64))[:, None] == np.arange(len(_LABELS))
        return Clues(signs, signs.astype(np.float32))

    return Game(Feature.PRIVATE_LABELS, NODES, run)
