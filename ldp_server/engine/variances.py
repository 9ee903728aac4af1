"""How much the mechanisms' noise varies, for whoever weighs one answer against another."""

from ldp_client.core.gaussian import deviation_at
from ldp_client.core.noise import decay
from ldp_client.core.questions import Counts, Question


def noise_variance(question: Question) -> float:
    """Of a count, or of an unthinned bit that is rescaled to have the true bit as its mean."""
    if isinstance(question, Counts) and question.gaussian:
        return float(deviation_at(question.epsilon)) ** 2  # a bound, and tight above 1
    ratio = float(decay(question.epsilon))
    return (
        count_variance(ratio) if isinstance(question, Counts) else bit_variance(ratio / (1 + ratio))
    )


def count_variance(ratio: float) -> float:
    """Of two-sided geometric noise, whose chances fall by `ratio` at each step from 0."""
    return 2 * ratio / (1 - ratio) ** 2


def bit_variance(flip: float) -> float:
    """Of a bit that is flipped with this chance, and rescaled to have the true bit as its mean."""
    return flip * (1 - flip) / (1 - 2 * flip) ** 2
